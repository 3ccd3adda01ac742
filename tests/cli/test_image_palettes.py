"""Palettes, lookup tables and ImageJ value calibration in image input."""

import numpy as np
import pytest
import tifffile
from helpers import assert_same, load_array, read_table
from PIL import Image

LABELS = np.pad(np.array([[1, 1, 0, 2, 2, 2]] * 3, "u1"), 4)
FIRE_COLORMAP = np.array([np.arange(256) * 257, np.arange(256) * 100, np.zeros(256)], "u2")


@pytest.mark.parametrize("dtype", ["u1", "u2"])
@pytest.mark.parametrize("photometric", ["palette", "miniswhite"])
def test_imagej_lookup_table_does_not_change_values(gsig, tmp_path, photometric, dtype):
    x = np.stack([LABELS, 2 * LABELS]).astype(dtype)
    colors = (
        {"colormap": np.resize(FIRE_COLORMAP, (3, 256**x.itemsize))}
        if photometric == "palette"
        else {}
    )
    description = "ImageJ=1.54f\nimages=2\nchannels=2\n"
    tifffile.imwrite(
        tmp_path / "x.tif",
        x,
        photometric=photometric,
        metadata=None,
        description=description,
        **colors,
    )
    assert_same(load_array(gsig, "x.tif"), x)


def test_real_files_with_lookup_tables_and_masks_are_decoded(gsig, data_directory):
    scans = data_directory / "scans"
    areas = read_table(gsig("regions", scans / "inverted-lut.tif"))["area"]
    assert (len(areas), areas.sum()) == (2, 4917)
    two_channels = load_array(gsig, scans / "two-channels-lut.tif")
    assert (two_channels.shape, two_channels.max()) == ((2, 254, 182), 57)
    assert load_array(gsig, scans / "mask-page.tif").shape == (3, 542, 542)


@pytest.mark.parametrize(("offset", "gain", "dtype"), [(-32768, 1, "i2"), (-10, 0.5, "f4")])
def test_calibration_of_imagej_is_applied(gsig, tmp_path, offset, gain, dtype):
    stored = np.arange(32568, 33168, dtype="u2").reshape(2, 10, 30)
    description = f"ImageJ=1.54f\nimages=2\ncf=0\nc0={offset}\nc1={gain}\n"
    tifffile.imwrite(tmp_path / "x.tif", stored, metadata=None, description=description)
    assert_same(load_array(gsig, "x.tif"), (stored * float(gain) + offset).astype(dtype))


@pytest.mark.parametrize("name", ["x.png", "x.tif"])
def test_indexed_reads_palette_indices_as_labels(gsig, tmp_path, name):
    image = Image.frombytes("P", LABELS.shape[::-1], LABELS.tobytes())
    image.putpalette([68, 1, 84, 33, 145, 140, 253, 231, 37])
    image.save(tmp_path / name)
    assert not gsig("conv", name, "box:3").stderr
    process = gsig("regions", name, "--indexed")
    assert (list(read_table(process)["area"]), process.stderr) == ([6, 9], "")


def test_stack_with_palette_preserves_its_shape(gsig, tmp_path):
    x = np.tile(LABELS, (2, 5, 1, 1))
    tifffile.imwrite(tmp_path / "grey.tif", x, colormap=FIRE_COLORMAP[[0, 0, 0]])
    tifffile.imwrite(tmp_path / "fire.tif", x, colormap=FIRE_COLORMAP)
    assert_same(load_array(gsig, "grey.tif"), x)
    assert_same(load_array(gsig, "fire.tif"), (FIRE_COLORMAP[:, x] >> 8).astype("u1"))
