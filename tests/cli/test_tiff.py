"""TIFF input and output, against tifffile and Pillow."""

import io
import json
import struct

import numpy as np
import pytest
import tifffile
from helpers import assert_same, encode_image, encode_npy, load_without_warnings
from PIL import Image
from scipy import ndimage

TYPES = ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f4", "f8"]
GRAY = {"photometric": "minisblack"}


def make_noise(shape, dtype="u1"):
    rng = np.random.default_rng(7)
    if np.dtype(dtype).kind == "f":
        return rng.normal(0, 100, shape).astype(dtype)
    return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def encode_tiff(x, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, x, **options)
    return file.getvalue()


def encode_pages(*items):
    file = io.BytesIO()
    with tifffile.TiffWriter(file) as writer:
        for x, options in items:
            writer.write(x, **options)
    return file.getvalue()


def write_tiff(gsig, data, *args):
    process = gsig("convert", "--to", "tiff", *args, stdin=data)
    return tifffile.imread(io.BytesIO(process.stdout)), process.stderr


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize(
    "options",
    [
        {"rowsperstrip": 7},
        {"byteorder": ">", "tile": (16, 32)},
        {"bigtiff": True, "compression": "zlib", "rowsperstrip": 10},
        {"bigtiff": True, "byteorder": ">", "compression": "lzma", "tile": (32, 16)},
    ],
)
def test_values_are_read_as_stored(gsig, dtype, options):
    x = make_noise((3, 2, 37, 45), dtype)
    assert_same(load_without_warnings(gsig, encode_tiff(x[0], **GRAY, **options)), x[0])
    assert_same(
        load_without_warnings(
            gsig, encode_tiff(np.moveaxis(x, 0, -1), photometric="rgb", **options)
        ),
        x,
    )
    assert_same(
        load_without_warnings(
            gsig, encode_tiff(x[:, 0], photometric="rgb", planarconfig="separate", **options)
        ),
        x[:, 0],
    )


@pytest.mark.parametrize(
    ("mode", "compression"),
    [("RGBA", "tiff_lzw"), ("LA", "packbits"), ("RGB", "jpeg"), ("YCbCr", "jpeg")],
)
def test_compressed_color_matches_pillow(gsig, mode, compression):
    image = Image.fromarray(make_noise((40, 50, 4))).convert(mode)
    data = encode_image(image, "TIFF", compression=compression)
    expected = Image.open(io.BytesIO(data)).convert("RGB" if mode == "YCbCr" else mode)
    np.testing.assert_allclose(
        load_without_warnings(gsig, data),
        np.moveaxis(np.array(expected, int), -1, 0),
        atol=compression == "jpeg",
    )


@pytest.mark.parametrize(
    ("options", "axes"),
    [({"imagej": True}, "TZCYX"), ({"ome": True}, "ZCTYX"), ({}, "TCZYX"), ({}, "ZCYX")],
)
def test_hyperstack_channel_axis_is_leading(gsig, options, axes):
    x = make_noise((2, 3, 5, 6, 7)[-len(axes) :], "u2")
    data = encode_tiff(x, metadata={"axes": axes}, **GRAY, **options)
    assert_same(load_without_warnings(gsig, data), np.moveaxis(x, axes.index("C"), 0))


@pytest.mark.parametrize("imagej", [True, False])
@pytest.mark.parametrize("byteorder", "<>")
@pytest.mark.parametrize("shape", [(3, 2, 6, 7), (15, 2, 500, 600)], ids=["held", "in pieces"])
def test_stack_with_single_ifd_is_fully_read(gsig, imagej, byteorder, shape):
    x = make_noise(shape, "u2")
    options = {"imagej": imagej, "byteorder": byteorder, "metadata": {"axes": "ZCYX"}}
    data = encode_tiff(x, truncate=True, **GRAY, **options)
    assert len(tifffile.TiffFile(io.BytesIO(data)).pages) == 1
    assert_same(load_without_warnings(gsig, data), x.swapaxes(0, 1))


def test_color_stack_with_single_ifd_is_fully_read(gsig):
    x = make_noise((4, 6, 7, 3))
    assert_same(
        load_without_warnings(
            gsig, encode_tiff(x, imagej=True, truncate=True, metadata={"axes": "ZYXS"})
        ),
        np.moveaxis(x, -1, 0),
    )


@pytest.mark.parametrize(
    ("mode", "compression", "expanded"),
    [("P", "raw", "RGB"), ("1", "raw", "L"), ("1", "group4", "L")],
)
def test_palette_and_single_bits_expand(gsig, mode, compression, expanded):
    image = Image.fromarray(make_noise((21, 37, 3))).convert(mode)
    pixels = load_without_warnings(gsig, encode_image(image, "TIFF", compression=compression))
    assert_same(pixels.T, np.array(image.convert(expanded)).swapaxes(0, 1))


@pytest.mark.parametrize("bits", [1, 2, 4, 8])
@pytest.mark.parametrize("photometric", ["minisblack", "miniswhite"])
def test_low_depth_grayscale_matches_pillow(gsig, bits, photometric):
    packed = encode_tiff(make_noise((9, 5)), photometric=photometric, metadata=None)
    data = patch_tags(packed, BitsPerSample=bits, ImageWidth=5 * 8 // bits)
    assert_same(
        load_without_warnings(gsig, data), np.array(Image.open(io.BytesIO(data)).convert("L"))
    )


def test_appended_pages_form_stack_without_thumbnails(gsig):
    x = make_noise((2, 20, 30))
    assert_same(
        load_without_warnings(
            gsig, encode_pages((x[0], {}), (x[0, ::2, ::2], {"subfiletype": 1}), (x[1], {}))
        ),
        x,
    )


def test_stack_is_transformed_as_volume(gsig):
    data = encode_tiff(make_noise((8, 8, 8, 3)), photometric="rgb")
    bands = np.load(io.BytesIO(gsig("dwt", "--levels", 1, stdin=data).stdout))
    assert bands["detail1_ddd"].shape == (3, 4, 4, 4)
    assert json.loads(bands["meta"].item())["content"] == "volume"


def test_slices_are_not_interpreted_as_colors(gsig):
    x = make_noise((3, 5, 6, 3))
    gray = encode_tiff(x[..., 0], **GRAY)
    assert_same(load_without_warnings(gsig, gray, "--gray"), x[..., 0])
    assert "no channel 2" in gsig.expect_error("convert", "--channel", 2, stdin=gray)
    assert "reduce --max z" in gsig.expect_error("convert", "--to", "png", stdin=gray)
    color = encode_tiff(x, photometric="rgb")
    assert_same(load_without_warnings(gsig, color, "--channel", "green"), x[..., 1])
    np.testing.assert_allclose(
        load_without_warnings(gsig, color, "--gray"), x @ [0.299, 0.587, 0.114], atol=0.501
    )


def test_stack_larger_than_memory_streams_by_page(gsig, tmp_path):
    x = make_noise((20, 2, 500, 600), "u2")
    tifffile.imwrite(tmp_path / "in.tif", x, imagej=True, metadata={"axes": "ZCYX"})
    gsig("convert", "in.tif", "--max-memory", "8M", "--bits", 32, "-o", "out.tif")
    assert_same(tifffile.imread(tmp_path / "out.tif"), x.swapaxes(0, 1).astype("f4"))


def patch_tags(data, **values):
    patched = bytearray(data)
    tags = tifffile.TiffFile(io.BytesIO(data)).pages[0].tags
    for name, value in values.items():
        struct.pack_into("<I", patched, tags[name].valueoffset, value)
    return bytes(patched)


SMALL = make_noise((16, 16))
DEFLATED = encode_tiff(SMALL, compression="zlib")
REJECTED_FILES = {
    "12-bit": patch_tags(DEFLATED, BitsPerSample=12),
    "CMYK": encode_image(Image.new("CMYK", (8, 8)), "TIFF"),
    "YCbCr": encode_image(Image.new("YCbCr", (8, 8)), "TIFF"),
    "16-bit min-is-white": encode_tiff(SMALL.astype("u2"), photometric="miniswhite"),
    "16-bit floats": encode_tiff(SMALL.astype("f2")),
    "complex": encode_tiff(SMALL.astype("c8")),
    "several images": encode_pages((SMALL, {}), (SMALL[:8], {})),
    "--array": encode_pages((SMALL, {}), (SMALL.astype("u2"), {})),
    "the 5 images": encode_tiff(make_noise((5, 8, 8)), imagej=True, truncate=True)[:-1],
    "the 2 images": encode_image(
        Image.new("L", (2, 2)), "TIFF", compression="tiff_lzw", description="ImageJ=1\nimages=2\n"
    ),
    "arranges them": encode_tiff(
        make_noise((5, 8, 8)), metadata=None, description="ImageJ=1\nimages=2\n"
    ),
    "volume in one page": encode_tiff(make_noise((16, 16, 16)), volumetric=True, tile=(16, 16, 16)),
    "compression 50002": patch_tags(DEFLATED, Compression=50002),
    "damaged": DEFLATED[:-267] + bytes(267),
    "memory": patch_tags(DEFLATED, ImageWidth=1 << 24, ImageLength=1 << 24, RowsPerStrip=1 << 24),
}


@pytest.mark.parametrize("expected_error", REJECTED_FILES)
def test_unsupported_tiff_is_rejected_with_cause(gsig, tmp_path, expected_error):
    (tmp_path / "in.tif").write_bytes(REJECTED_FILES[expected_error])
    message = gsig.expect_error("convert", "in.tif")
    assert message.startswith("gsig: in.tif: ")
    assert expected_error in message


def test_stack_truncated_at_any_offset_is_rejected(gsig):
    data = encode_pages(*[(x, {"metadata": None}) for x in make_noise((2, 4, 4))])
    for length in range(4, len(data), 3):
        assert "truncated" in gsig.expect_error("convert", stdin=data[:length])


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("shape", [(700, 401), (3, 5, 4), (2, 3, 5, 1), (1, 2, 1, 6)])
def test_array_preserves_its_type_and_shape(gsig, dtype, shape):
    x = make_noise(shape, dtype)
    data = gsig("convert", "--to", "tiff", stdin=encode_npy(x)).stdout
    assert_same(tifffile.imread(io.BytesIO(data)), x)
    assert_same(load_without_warnings(gsig, data), x)


@pytest.mark.parametrize("channels", [3, 4])
def test_color_image_opens_in_pillow(gsig, tmp_path, channels):
    x = make_noise((300, 1000, channels))
    Image.fromarray(x).save(tmp_path / "in.png")
    gsig("convert", "in.png", "-o", "out.tif")
    assert_same(np.array(Image.open(tmp_path / "out.tif")), x)
    assert gsig("convert", "in.png", "--to", "tiff").stdout == (tmp_path / "out.tif").read_bytes()


def test_color_stack_is_written_as_rgb(gsig):
    x = make_noise((5, 6, 7, 3), "u2")
    data = gsig("convert", "--to", "tiff", stdin=encode_tiff(x, photometric="rgb")).stdout
    file = tifffile.TiffFile(io.BytesIO(data))
    assert file.pages[4].photometric == tifffile.PHOTOMETRIC.RGB
    assert_same(file.asarray(), np.moveaxis(x, -1, 1))
    assert_same(load_without_warnings(gsig, data), np.moveaxis(x, -1, 0))


@pytest.mark.parametrize("dtype", ["u1", "i2", "u4", "i4"])
def test_source_bit_depth_is_restored_after_transform(gsig, dtype):
    x = make_noise((9, 10, 11), dtype)
    bands = gsig("dwt", stdin=encode_tiff(x)).stdout
    assert_same(tifffile.imread(io.BytesIO(gsig("idwt", "--to", "tiff", stdin=bands).stdout)), x)


@pytest.mark.parametrize(
    ("source", "bits", "result", "gain"),
    [("u1", 16, "u2", 257), ("u2", 32, "f4", 1), ("i4", 32, "i4", 1), ("i4", 64, "f8", 1)],
)
def test_bits_changes_depth(gsig, source, bits, result, gain):
    x = make_noise((6, 7), source)
    assert_same(write_tiff(gsig, encode_tiff(x), "--bits", bits)[0], x.astype(result) * gain)


def test_clipping_is_counted_and_rescale_avoids_it(gsig):
    data = encode_npy(np.array([[-10, 0.4, 1.6, 500]]))
    clipped, warning = write_tiff(gsig, data, "--bits", 8)
    assert clipped.tolist() == [[0, 0, 2, 255]]
    assert "2 of 4 samples clipped" in warning
    rescaled, warning = write_tiff(gsig, data, "--bits", 8, "--rescale")
    assert (rescaled.tolist(), warning) == ([[0, 5, 6, 255]], "")


def test_tiff_output_rejects_unsupported_data(gsig):
    assert "(5,)" in gsig.expect_error("convert", "--to", "tiff", stdin=encode_npy(np.ones(5)))
    assert "complex" in gsig.expect_error(
        "convert", "--to", "tiff", stdin=encode_npy(SMALL.astype("c8"))
    )
    assert "not 24" in gsig.expect_error("convert", "--to", "tiff", "--bits", 24, code=2)


@pytest.mark.parametrize("shape", [(2401, 2350, 3), (4099, 4101)])
def test_large_uncompressed_page_is_read_and_blurred_as_stored(gsig, tmp_path, shape):
    pixels = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    tifffile.imwrite(tmp_path / "x.tif", pixels, rowsperstrip=7)
    planes = np.moveaxis(np.atleast_3d(pixels), -1, 0).squeeze()
    gsig("convert", "x.tif", "-o", "x.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "x.npy"), planes)
    gsig("conv", "x.tif", "gauss:2", "--boundary", "edge", "-o", "y.npy")
    for rows in slice(0, 700), slice(-60, None):
        part = planes[..., rows, :].astype(float)
        expected = ndimage.gaussian_filter(part, 2, mode="nearest", axes=(-2, -1))
        interior = slice(None, -8) if rows.stop else slice(8, None)
        blurred = np.load(tmp_path / "y.npy")[..., rows, :]
        np.testing.assert_allclose(blurred[..., interior, :], expected[..., interior, :], atol=2e-4)
