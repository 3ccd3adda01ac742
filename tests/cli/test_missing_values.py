"""--missing keep, and sentinel values for missing data."""

import numpy as np
import pytest
import tifffile
from helpers import assert_same, load_array, read_table
from scipy import ndimage

KEEP = ["--missing", "keep"]


@pytest.fixture
def image_with_nans():
    rng = np.random.default_rng(5)
    x = ndimage.gaussian_filter(rng.normal(size=(50, 60)), 1.5)
    x[rng.random(x.shape) < 0.03] = x[20:34, 30:44] = np.nan
    return x


def test_missing_row_is_interpolated_from_its_neighbours(run_on_array):
    ramp = 10.0 * np.mgrid[:6, :4][0]
    with_nans = np.where((ramp == 20) | (ramp == 30), np.nan, ramp)
    np.testing.assert_allclose(
        run_on_array(with_nans, "convert", "--missing", "interpolate")["data"], ramp
    )


@pytest.mark.parametrize("mode", ["same", "valid"])
def test_kernel_is_renormalized_around_missing_values(run_on_array, image_with_nans, device, mode):
    def apply_blur(x):
        return ndimage.gaussian_filter(x, 2, mode="reflect")

    expected = (
        apply_blur(np.nan_to_num(image_with_nans)) / apply_blur(1.0 * ~np.isnan(image_with_nans))
        + 0 * image_with_nans
    )
    options = ["--boundary", "symmetric", "--mode", mode, "--device", device]
    actual = run_on_array(image_with_nans, "conv", "-k", "gauss:2", *KEEP, *options)["data"]
    np.testing.assert_allclose(
        actual, expected[8:-8, 8:-8] if mode == "valid" else expected, atol=1e-9
    )


def test_detection_excludes_missing_values(run_on_array, image_with_nans, device):
    options = [*KEEP, "--device", device, "--to", "npz"]
    level = np.nanquantile(image_with_nans, 0.8)
    labels, count = ndimage.label(image_with_nans > level, np.ones((3, 3)))
    actual = run_on_array(image_with_nans, "regions", "--above", "80%", *options)
    assert_same(actual["labels"], labels.astype("i4"))
    assert count == len(actual["area"]) > 3
    assert (
        len(run_on_array(image_with_nans, "find", *options)["value"])
        == np.isfinite(image_with_nans).sum()
    )

    nan_as_inf = np.nan_to_num(image_with_nans, nan=np.inf)
    is_peak = image_with_nans == ndimage.maximum_filter(nan_as_inf, 3, mode="constant", cval=np.inf)
    assert sorted(run_on_array(image_with_nans, "peaks", *options)["value"]) == sorted(
        image_with_nans[is_peak]
    )


def test_otsu_excludes_missing_values(run_on_array, image_with_nans):
    args = ["regions", "--above", "otsu", "--to", "npz", *KEEP]
    assert (
        run_on_array(image_with_nans, *args)["area"].sum()
        == run_on_array(image_with_nans[~np.isnan(image_with_nans)], *args)["area"].sum()
    )


@pytest.mark.parametrize(
    "command",
    [
        "cwt",
        "dwt",
        "threshold --value 1",
        "xcorr",
        "conv -k sobel-x",
        "convert --to png",
        "convert --to tiff --bits 16",
        "convert --dims 1 --fs 8000 --to wav",
    ],
)
def test_other_stages_and_formats_reject_missing_values(gsig, tmp_path, image_with_nans, command):
    np.save(tmp_path / "x.npy", image_with_nans)
    assert "missing" in gsig.expect_error(*command.split(), "x.npy", *KEEP)


@pytest.mark.parametrize(
    ("dtype", "declared", "stored"),
    [
        ("f4", "-3.39999999999999996e+38", -3.4e38),
        ("f4", "-3.40282e+38", np.finfo("f4").min),
        ("i2", "-9999", -9999),
    ],
)
def test_no_data_value_of_geotiff_is_missing(gsig, tmp_path, dtype, declared, stored):
    x = np.arange(30, dtype=dtype).reshape(5, 6)
    x[1, 2:4] = stored
    tifffile.imwrite(tmp_path / "x.tif", x, extratags=[(42113, "s", 0, declared)])
    assert np.argwhere(np.isnan(load_array(gsig, "x.tif"))).tolist() == [[1, 2], [1, 3]]
    assert_same(load_array(gsig, "x.tif", "--nodata", "none"), x)
    gsig("convert", "x.tif", *KEEP, "-o", "y.tif")
    assert_same(tifffile.imread(tmp_path / "y.tif"), np.where(x < 0, np.nan, x).astype("f4"))


def test_real_geotiff_nodata_is_missing(gsig, data_directory):
    x = load_array(gsig, data_directory / "scans" / "nodata.tif", *KEEP)
    assert (np.isnan(x).sum(), np.nanmin(x), np.nanmax(x)) == (58, 0, pytest.approx(0.25, abs=0.01))


@pytest.mark.parametrize("sentinel", [-99999, 9999, -99.99])
def test_likely_sentinel_is_rejected_until_declared(gsig, tmp_path, sentinel):
    values = 20 + np.arange(100.0) % 7
    values[[30, 31]] = sentinel
    np.savetxt(tmp_path / "x.csv", values, "%g")
    assert f"x.csv:31: column 1 holds {sentinel}" in gsig.expect_error("convert", "x.csv")
    actual = read_table(gsig("find", "x.csv", f"--nodata={sentinel}", *KEEP))
    assert set(range(100)) - set(actual["index"]) == {30, 31}


def test_sentinel_like_value_within_data_range_is_data(gsig, tmp_path):
    np.savetxt(tmp_path / "x.csv", np.arange(1000), "%d")
    assert not gsig("convert", "x.csv").stderr


def test_nodata_pixel_requires_all_color_channels_to_match(gsig, tmp_path):
    x = np.array([[[255, 0, 0], [0, 0, 0]]], "u1")
    tifffile.imwrite(
        tmp_path / "x.tif", x, photometric="rgb", metadata=None, extratags=[(42113, "s", 0, "0")]
    )
    np.testing.assert_array_equal(load_array(gsig, "x.tif")[:, 0].T, [[255, 0, 0], [np.nan] * 3])
