"""A small file whose header declares a huge size is rejected in bounded time and memory."""

import io
import struct
import zipfile
import zlib

import numpy as np
import pytest
import tifffile
from helpers import encode_image, run_with_rusage
from PIL import Image
from test_containers import (
    FALLING_BITRATE,
    make_aiff,
    make_au,
    make_caf,
    make_rf64,
    make_w64,
    make_wav,
    make_xing_frame,
)
from test_tiff import encode_pages, encode_tiff, patch_tags

pytestmark = pytest.mark.resources

PIXELS = np.zeros((16, 16), "u1")


def patch_bytes(data, offset, struct_format, *values):
    data = bytearray(data)
    struct.pack_into(struct_format, data, offset, *values)
    return bytes(data)


def make_npy(side):
    file = io.BytesIO()
    header = {"descr": "|u1", "fortran_order": False, "shape": (side, side)}
    np.lib.format.write_array_header_1_0(file, header)
    return file.getvalue() + bytes(64)


def make_npz(side, compression):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", compression) as archive:
        with archive.open("data.npy", "w", force_zip64=True) as member:
            member.write(make_npy(side))
        archive.filelist[0].file_size = size = len(make_npy(side)) - 64 + side * side
    return patch_bytes(file.getvalue(), 30 + len("data.npy") + 4, "<Q", size)


def make_png(width, height, interlace=0, padding=0):
    data = patch_bytes(
        encode_image(Image.fromarray(PIXELS), "PNG"), 16, ">IIBBxxB", width, height, 8, 0, interlace
    )
    return patch_bytes(data, 29, ">I", zlib.crc32(data[12:29])) + bytes(padding)


def make_jpeg(side, marker, **options):
    data = encode_image(Image.fromarray(PIXELS), "JPEG", **options)
    return patch_bytes(data, data.index(marker) + 5, ">HH", *[min(side, 65535)] * 2)


def set_tiff_size(side, data):
    return patch_tags(data, ImageWidth=side, ImageLength=side, RowsPerStrip=side)


def make_pillow_tiff(side, compression):
    data = encode_image(Image.fromarray(PIXELS), "TIFF", compression=compression)
    return set_tiff_size(min(side, 65535), data)


def make_tiff_stack(side):
    data = encode_pages(*[(PIXELS, {"metadata": None, "tile": (16, 16)})] * 2)
    for page in tifffile.TiffFile(io.BytesIO(data)).pages:
        for name in ("ImageWidth", "ImageLength", "TileWidth", "TileLength"):
            data = patch_bytes(data, page.tags[name].valueoffset, "<I", side)
    return data


def make_flac(side):
    stream_info = 8000 << 44 | 15 << 36 | min(side * side, 2**36 - 1)
    return b"fLaC\x80\0\0\x22" + struct.pack(">HH6xQ16x", 4096, 4096, stream_info)


FILES = {
    "npy": make_npy,
    "npz": lambda side: make_npz(side, zipfile.ZIP_STORED),
    "deflated npz": lambda side: make_npz(side, zipfile.ZIP_DEFLATED),
    "wav": lambda side: patch_bytes(make_wav(), 40, "<I", min(side * side, 2**32 - 4)),
    "aiff": lambda side: patch_bytes(make_aiff(), 42, ">I", min(side * side, 2**32 - 4)),
    "au": lambda side: make_au(min(side * side, 2**32 - 4)),
    "rf64": lambda side: make_rf64(side * side),
    "w64": lambda side: make_w64(side * side),
    "caf": lambda side: make_caf(side * side),
    "flac": make_flac,
    "mp3": lambda side: make_xing_frame(min(side * side, 2**32 - 1)) + FALLING_BITRATE,
    "png": lambda side: make_png(side, side),
    "long png": lambda side: make_png(side, side, padding=1 << 20),
    "interlaced png": lambda side: make_png(side, side, 1, padding=1 << 20),
    "png of one row": lambda side: make_png(min(side * side, 2**31 - 1), 1, padding=4 << 20),
    "jpeg": lambda side: make_jpeg(side, b"\xff\xc0"),
    "progressive jpeg": lambda side: make_jpeg(side, b"\xff\xc2", progressive=True),
    "long jpeg": lambda side: make_jpeg(side, b"\xff\xc0") + bytes(1 << 20),
    "bmp": lambda side: patch_bytes(
        encode_image(Image.fromarray(PIXELS), "BMP"), 18, "<ii", side, side
    ),
    "pgm": lambda side: b"P5 %d %d 255\n" % (side, side) + bytes(64),
    "tiff": lambda side: set_tiff_size(side, encode_tiff(PIXELS)),
    "deflated tiff": lambda side: set_tiff_size(side, encode_tiff(PIXELS, compression="zlib")),
    "lzma tiff": lambda side: set_tiff_size(side, encode_tiff(PIXELS, compression="lzma")),
    "lzw tiff": lambda side: make_pillow_tiff(side, "tiff_lzw"),
    "packbits tiff": lambda side: make_pillow_tiff(side, "packbits"),
    "jpeg tiff": lambda side: make_pillow_tiff(side, "jpeg"),
    "fax tiff": lambda side: set_tiff_size(
        min(side, 65535), encode_image(Image.new("1", (16, 16)), "TIFF", compression="group4")
    ),
    "tiff tile": lambda side: patch_tags(
        encode_tiff(PIXELS, tile=(16, 16), compression="zlib"), TileWidth=side, TileLength=side
    ),
    "tiff stack": make_tiff_stack,
    "imagej stack": lambda side: encode_tiff(
        PIXELS, description=f"ImageJ=1\nimages={side * side}\n", metadata=None
    ),
}


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("side", [20000, 1 << 24], ids=["beyond the file", "beyond the memory"])
def test_rejection_takes_under_1_second_and_100_mb(gsig, tmp_path, name, side):
    path = tmp_path / "lying"
    path.write_bytes(FILES[name](side))
    code, message, seconds, peak_rss = run_with_rusage(gsig, "info", path)
    assert code == 1
    assert message.startswith(f"gsig: {path}: ")
    assert message.count("\n") == 1
    assert seconds < 1
    assert peak_rss < 100e6
