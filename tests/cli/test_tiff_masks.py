"""Pixels that a TIFF declares to be missing, by a mask page or by a no-data value of NaN."""

import numpy as np
import pytest
import tifffile
from helpers import assert_same, load_array

REDUCED, MASK = 1, 4
GDAL_NODATA = 42113
GENERATOR = np.random.default_rng(0)
IS_VALID = GENERATOR.random((2, 20, 27)) > 0.2


def write_mask(file, is_valid, kind=MASK, **options):
    file.write(is_valid, photometric="mask", subfiletype=kind, metadata=None, **options)


@pytest.mark.parametrize("options", [{}, {"tile": (16, 16), "compression": "zlib"}])
@pytest.mark.parametrize("sample_shape", [(), (3,)])
def test_masked_pixels_are_missing(gsig, tmp_path, sample_shape, options):
    pixels = GENERATOR.integers(0, 256, (20, 27, *sample_shape), np.uint8)
    with tifffile.TiffWriter(tmp_path / "in.tif") as file:
        file.write(pixels, metadata=None, **options)
        file.write(pixels[::2, ::2], subfiletype=REDUCED, metadata=None)
        write_mask(file, IS_VALID[0], **options)
        write_mask(file, IS_VALID[0, ::2, ::2], MASK | REDUCED)
    planes = pixels.transpose(2, 0, 1) if sample_shape else pixels
    assert_same(load_array(gsig, "in.tif"), np.where(IS_VALID[0], planes, np.nan).astype("f4"))
    assert_same(load_array(gsig, "in.tif", "--nodata", "none"), planes)


def test_mask_is_applied_per_page(gsig, tmp_path):
    pixels = GENERATOR.random(IS_VALID.shape, "f4")
    with tifffile.TiffWriter(tmp_path / "in.tif") as file:
        for page, is_valid in zip(pixels, IS_VALID, strict=True):
            file.write(page, metadata=None)
            write_mask(file, is_valid)
    assert_same(load_array(gsig, "in.tif"), np.where(IS_VALID, pixels, np.float32("nan")))


def test_mask_of_another_size_is_rejected(gsig, tmp_path):
    with tifffile.TiffWriter(tmp_path / "in.tif") as file:
        file.write(np.ones((8, 8), np.uint8), metadata=None)
        write_mask(file, IS_VALID[0])
    assert "mask of 27x20" in gsig.expect_error("convert", "in.tif", "-o", "out.npy")


def test_declared_nan_is_preserved_as_missing(gsig, tmp_path):
    pixels = np.where(IS_VALID[0], np.float32(2), np.float32("nan"))
    tifffile.imwrite(tmp_path / "in.tif", pixels, extratags=[(GDAL_NODATA, "s", 0, "nan", True)])
    gsig("convert", "in.tif", "-o", "out.tif")
    assert_same(load_array(gsig, "out.tif"), pixels)
