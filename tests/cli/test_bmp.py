"""Every uncompressed BMP layout, from files built according to the specification."""

import struct

import numpy as np
import pytest
from helpers import assert_same, load_array

HEIGHT, WIDTH = 5, 11


def make_bmp(rows, depth, palette=b"", masks=(), header_bytes=40, is_top_down=False):
    """`rows` holds the stored bytes of each row, top row first."""
    pixels = b"".join(row + bytes(-len(row) % 4) for row in (rows if is_top_down else rows[::-1]))
    height = -HEIGHT if is_top_down else HEIGHT
    header = struct.pack("<IiiHHI20x", header_bytes, WIDTH, height, 1, depth, 3 if masks else 0)
    header = (header + struct.pack(f"<{len(masks)}I", *masks)).ljust(header_bytes, b"\0")
    offset = 14 + len(header) + len(palette)
    return struct.pack("<2sI4xI", b"BM", offset + len(pixels), offset) + header + palette + pixels


@pytest.mark.parametrize("is_top_down", [False, True])
@pytest.mark.parametrize("depth", [1, 4, 8])
def test_palette_is_applied(gsig, depth, is_top_down):
    rng = np.random.default_rng(depth)
    palette = rng.integers(0, 256, (2**depth, 4), np.uint8)
    indices = rng.integers(0, 2**depth, (HEIGHT, WIDTH, 1), np.uint8)
    bits = np.unpackbits(indices, axis=2)[:, :, 8 - depth :]
    rows = [np.packbits(row).tobytes() for row in bits]
    data = make_bmp(rows, depth, palette.tobytes(), is_top_down=is_top_down)
    assert_same(load_array(gsig, data), np.moveaxis(palette[indices[..., 0], 2::-1], 2, 0))


@pytest.mark.parametrize(
    ("depth", "masks", "header_bytes"),
    [
        (16, (0x7C00, 0x3E0, 0x1F), None),
        (16, (0xF800, 0x7E0, 0x1F), 40),
        (16, (0xF00, 0xF0, 0xF, 0xF000), 56),
        (24, (0xFF0000, 0xFF00, 0xFF), None),
        (32, (0xFF0000, 0xFF00, 0xFF, 0xFF000000), None),
        (32, (0xFF000000, 0xFF0000, 0xFF00), 40),
        (32, (0xFF, 0xFF00, 0xFF0000, 0xFF000000), 124),
    ],
)
def test_bit_fields_expand_to_8_bits(gsig, depth, masks, header_bytes):
    """If `header_bytes` is None, the masks are the defaults and are not stored."""
    pixels = np.random.default_rng(0).integers(0, 2**depth, (HEIGHT, WIDTH, 1)).astype("<u4")
    rows = [row[:, : depth // 8].tobytes() for row in pixels.view(np.uint8)]
    data = make_bmp(
        rows, depth, masks=masks if header_bytes else (), header_bytes=header_bytes or 40
    )
    expected = np.array([(pixels[..., 0] & mask) / mask * 255 for mask in masks])
    actual = load_array(gsig, data)
    assert actual.shape == expected.shape
    assert np.abs(actual - expected).max() < 1


@pytest.mark.parametrize("padding", [0, 255])
def test_constant_fourth_byte_is_not_alpha(gsig, padding):
    actual = load_array(gsig, make_bmp([bytes([3, 2, 1, padding] * WIDTH)] * HEIGHT, 32))
    assert actual.shape == (3, HEIGHT, WIDTH)
    assert actual[:, 0, 0].tolist() == [1, 2, 3]


def test_index_beyond_palette_is_rejected(gsig):
    data = make_bmp([bytes([2] * WIDTH)] * HEIGHT, 8, bytes(8))
    assert "not in its palette" in gsig.expect_error("convert", stdin=data)


@pytest.mark.parametrize("mask", [0, 0x3FF00000, 0x50000])
def test_unsupported_mask_is_rejected(gsig, mask):
    data = make_bmp([bytes(4 * WIDTH)] * HEIGHT, 32, masks=(mask, 0xFF00, 0xFF))
    assert "is not 1 to 8 adjacent bits" in gsig.expect_error("convert", stdin=data)
