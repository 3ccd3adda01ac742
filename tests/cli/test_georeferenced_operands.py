"""Operands and masks are aligned by GeoTIFF tags, FITS WCS and affines, or rejected."""

import io

import nibabel
import numpy as np
import pandas
import pytest
import tifffile
import xarray
from astropy.io import fits
from astropy.wcs import WCS
from helpers import assert_close, get_main_array
from PIL import Image
from scipy import ndimage

SCENE = np.random.default_rng(0).normal(size=(80, 90)).astype(np.float32)


def read_frame(process):
    return pandas.read_csv(io.BytesIO(process.stdout))


def write_geotiff(
    path, pixels, west=5e5, north=4e6, size=30.0, epsg=32633, matrix=None, point=False
):
    keys = (1, 1, 0, 3, 1024, 0, 1, 1, 1025, 0, 1, 1 + point, 3072, 0, 1, epsg)
    tags = [(34735, "H", len(keys), keys)]
    if matrix:
        tags += [(34264, "d", 16, (*matrix[0], 0, west, *matrix[1], 0, north, *[0] * 7, 1))]
    else:
        tags += [(33550, "d", 3, (size, size, 0)), (33922, "d", 6, (0, 0, 0, west, north, 0))]
    tifffile.imwrite(path, pixels, extratags=tags)


def write_celestial_fits(path, pixels, **cards):
    header = {"CTYPE1": "RA---TAN", "CTYPE2": "DEC--TAN", "CRVAL1": 80.0, "CRVAL2": 20.0}
    header |= {"CRPIX1": 1.0, "CRPIX2": 1.0}
    if "CD1_1" not in cards:
        header |= {"CDELT1": -1e-4, "CDELT2": 1e-4}
    fits.writeto(path, pixels, fits.Header(header | cards))


@pytest.fixture
def assert_pair_matches(gsig, device):
    def check(first, second, expected):
        total = gsig("calc", first, second, "-e", "a+2*b", "--device", device)
        assert_close(get_main_array(total), 3 * expected)
        mean = gsig("reduce", first, second, "--mean", "file", "--device", device)
        assert_close(get_main_array(mean), expected)

    return check


@pytest.fixture
def assert_pair_refused(gsig):
    def check(first, second, expected_error):
        assert expected_error in gsig("calc", first, second, "-e", "a-b", code=1).stderr
        assert expected_error in gsig("reduce", first, second, "--mean", "file", code=1).stderr
        assert not get_main_array(gsig("calc", first, second, "-e", "a-b", "--spacing", "1m")).any()

    return check


@pytest.mark.parametrize(
    ("pixels", "options"),
    [
        (SCENE[::-1], {"north": 4e6 - 30 * 80, "matrix": [(30, 0), (0, 30)]}),
        (SCENE.T, {"matrix": [(0, 30), (-30, 0)]}),
        (SCENE, {"west": 5e5 + 15, "north": 4e6 - 15, "point": True}),
    ],
)
def test_geotiffs_with_equivalent_grids_are_aligned(tmp_path, assert_pair_matches, pixels, options):
    write_geotiff(tmp_path / "a.tif", SCENE)
    write_geotiff(tmp_path / "b.tif", pixels, **options)
    assert_pair_matches("a.tif", "b.tif", SCENE)


@pytest.mark.parametrize(
    ("options", "expected_error"),
    [
        ({"epsg": 32634}, "32633 and 32634"),
        ({"size": 60.0}, "spans 2 pixels"),
        ({"west": 5e5 + 90}, "starts 3 samples after"),
        ({"matrix": [(24, 18), (18, -24)]}, "rotated by 36.87"),
    ],
)
def test_geotiffs_with_different_grids_are_rejected(
    tmp_path, assert_pair_refused, options, expected_error
):
    write_geotiff(tmp_path / "a.tif", SCENE)
    write_geotiff(tmp_path / "b.tif", SCENE, **options)
    assert_pair_refused("a.tif", "b.tif", expected_error)


def test_geotiff_pairs_with_netcdf_by_position(tmp_path, assert_pair_matches):
    write_geotiff(tmp_path / "a.tif", SCENE)
    coords = {"y": ("y", (4e6 - 15 - 30 * np.arange(80)) / 1000, {"units": "km"})}
    coords["x"] = ("x", (5e5 + 15 + 30 * np.arange(90)) / 1000, {"units": "km"})
    xarray.DataArray(SCENE, coords, ("y", "x"), "v")[::-1].to_netcdf(tmp_path / "b.nc")
    assert_pair_matches("a.tif", "b.nc", SCENE)
    write_geotiff(tmp_path / "c.tif", SCENE)
    assert_pair_matches("b.nc", "c.tif", SCENE[::-1])


def test_netcdf_fields_of_different_projections_are_rejected(
    tmp_path, assert_pair_matches, assert_pair_refused
):
    coords = {"y": ("y", np.arange(80.0), {"units": "m"})}
    coords["x"] = ("x", np.arange(90.0), {"units": "m"})
    for name, meridian in {"a": -9.0, "b": np.float32(351), "c": 15.0}.items():
        mapping = {"grid_mapping_name": "transverse_mercator"}
        mapping["longitude_of_central_meridian"] = meridian
        variables = {"v": (("y", "x"), SCENE, {"grid_mapping": "crs"}), "crs": ((), 0, mapping)}
        xarray.Dataset(variables, coords).to_netcdf(tmp_path / f"{name}.nc")
    assert_pair_matches("a.nc", "b.nc", SCENE)
    assert_pair_refused("a.nc", "c.nc", "longitude_of_central_meridian is -9 and 15")


def test_common_crops_geotiffs_to_overlap(gsig, tmp_path, device):
    write_geotiff(tmp_path / "a.tif", SCENE[:60, :70])
    write_geotiff(tmp_path / "b.tif", SCENE[5:, 9:], west=5e5 + 270, north=4e6 - 150)
    process = gsig("calc", "a.tif", "b.tif", "-e", "a+b", "--common", "--device", device)
    assert_close(get_main_array(process), 2 * SCENE[5:60, 9:70])


@pytest.mark.parametrize(
    ("pixels", "cards"),
    [
        (SCENE[:, ::-1], {"CRPIX1": 90.0, "CD1_1": 1e-4, "CD2_2": 1e-4}),
        (SCENE[::-1, ::-1], {"CRPIX1": 90.0, "CRPIX2": 80.0, "CROTA2": 180.0}),
        (SCENE.T[:, ::-1], {"CRPIX1": 80.0, "CROTA2": 90.0}),
        (SCENE.T, {"PC1_1": 0.0, "PC1_2": 1.0, "PC2_1": 1.0, "PC2_2": 0.0}),
    ],
)
def test_fits_images_with_equivalent_grids_are_aligned(
    tmp_path, assert_pair_matches, pixels, cards
):
    write_celestial_fits(tmp_path / "a.fits", SCENE)
    write_celestial_fits(tmp_path / "b.fits", pixels, **cards)
    first, second = (WCS(fits.getheader(tmp_path / name)) for name in ("a.fits", "b.fits"))
    x, y = first.world_to_pixel(second.pixel_to_world(3, 7))
    assert SCENE[round(float(y)), round(float(x))] == pixels[7, 3]
    assert_pair_matches("a.fits", "b.fits", SCENE)


@pytest.mark.parametrize(
    ("cards", "expected_error"),
    [
        ({"CROTA2": 30.0}, "rotated by 30"),
        ({"CD1_1": -2e-4, "CD2_2": 2e-4}, "spans 2 pixels"),
        ({"CTYPE1": "GLON-CAR", "CTYPE2": "GLAT-CAR"}, "'RA---TAN' and 'GLON-CAR'"),
        ({"CRVAL2": 20.0005}, "samples after"),
        ({"A_2_0": 1e-4}, "A_2_0"),
    ],
)
def test_fits_images_with_different_grids_are_rejected(
    tmp_path, assert_pair_refused, cards, expected_error
):
    write_celestial_fits(tmp_path / "a.fits", SCENE)
    write_celestial_fits(tmp_path / "b.fits", SCENE, **cards)
    assert_pair_refused("a.fits", "b.fits", expected_error)


def test_dithered_exposures_pair_by_sky_position(gsig, tmp_path):
    write_celestial_fits(tmp_path / "a.fits", SCENE[:60, :70])
    ra, dec = WCS(fits.getheader(tmp_path / "a.fits")).pixel_to_world_values(9, 5)
    write_celestial_fits(tmp_path / "b.fits", SCENE[5:, 9:], CRVAL1=float(ra), CRVAL2=float(dec))
    process = gsig("calc", "a.fits", "b.fits", "-e", "a+b", "--common")
    assert_close(get_main_array(process), 2 * SCENE[5:60, 9:70])


def test_flat_field_without_coordinates_pairs_by_index(tmp_path, assert_pair_matches):
    write_celestial_fits(tmp_path / "a.fits", SCENE, CROTA2=30.0)
    fits.writeto(tmp_path / "b.fits", SCENE)
    assert_pair_matches("a.fits", "b.fits", SCENE)


@pytest.mark.parametrize("number", [1, 3])
def test_spectral_axes_pair_by_frequency(
    gsig, tmp_path, assert_pair_matches, assert_pair_refused, number
):
    values = SCENE[0, :8] if number == 1 else SCENE.reshape(8, 30, 30)
    files = {"a": (values, 100, 2), "b": (values[::-1], 114, -2), "c": (values, 104, 2)}
    for name, (data, start, step) in files.items():
        cards = {"CTYPE": "FREQ", "CRPIX": 1, "CRVAL": start, "CDELT": step}
        header = fits.Header({f"{key}{number}": value for key, value in cards.items()})
        fits.writeto(tmp_path / f"{name}.fits", data, header)
    assert_pair_matches("a.fits", "b.fits", values)
    assert_pair_refused("a.fits", "c.fits", "starts 2 samples after")
    common = gsig("calc", "a.fits", "c.fits", "-e", "a-b", "--common")
    assert_close(get_main_array(common), values[2:] - values[:-2])


@pytest.mark.parametrize("fraction", [0, 0.25])
def test_displacement_is_relative_to_georeferenced_positions(gsig, tmp_path, device, fraction):
    write_geotiff(tmp_path / "a.tif", SCENE[:70, :70])
    shifted = np.roll(SCENE, (1, 2), axis=(0, 1))
    west = 5e5 + 30 * (12 + fraction)
    write_geotiff(tmp_path / "b.tif", shifted[3:73, 12:82], west=west, north=4e6 - 90)
    process = gsig("xcorr", "a.tif", "b.tif", "--window", 16, "--device", device, "--to", "csv")
    assert np.allclose(read_frame(process)[["dy", "dx"]].median(), (1, 2 + fraction), atol=0.05)


@pytest.fixture
def assert_mask_applies(gsig, tmp_path, device):
    """Asserts that `mask` excludes the same elements of `image` as the array `valid`."""

    def check(image, mask, valid):
        np.save(tmp_path / "valid.npy", valid)
        common = ("xcorr", image, "--max-lag", 2, "--device", device, "--mask")
        actual, expected = (get_main_array(gsig(*common, name)) for name in (mask, "valid.npy"))
        assert_close(actual, expected)

    return check


VALID = np.ones((80, 90), np.uint8)
VALID[10:40, 20:45] = 0


def test_mask_is_reoriented_by_affine(tmp_path, assert_mask_applies):
    volume = ndimage.gaussian_filter(SCENE.reshape(8, 30, 30), 1)
    valid = (volume > volume[:, :, ::-1]).astype(np.uint8)
    nibabel.save(nibabel.Nifti1Image(volume.T, np.eye(4)), tmp_path / "a.nii")
    mask = nibabel.Nifti1Image(valid.T, np.eye(4)).as_reoriented([[1, -1], [0, 1], [2, 1]])
    nibabel.save(mask, tmp_path / "mask.nii")
    assert_mask_applies("a.nii", "mask.nii", valid)


def test_mask_is_aligned_to_descending_coordinates(tmp_path, assert_mask_applies):
    coords = {"lat": ("lat", np.arange(80.0), {"units": "degrees_north"})}
    coords["lon"] = ("lon", np.arange(90.0), {"units": "degrees_east"})
    xarray.DataArray(SCENE, coords, ("lat", "lon"), "v").to_netcdf(tmp_path / "a.nc")
    xarray.DataArray(VALID, coords, ("lat", "lon"), "v")[::-1].to_netcdf(tmp_path / "mask.nc")
    assert_mask_applies("a.nc", "mask.nc", VALID)


def test_mask_is_aligned_by_its_origin(tmp_path, assert_mask_applies):
    write_geotiff(tmp_path / "a.tif", SCENE)
    shifted = np.roll(VALID, (-4, -7), axis=(0, 1))
    write_geotiff(tmp_path / "mask.tif", shifted, west=5e5 + 210, north=4e6 - 120)
    assert_mask_applies("a.tif", "mask.tif", VALID)


def test_mask_is_reoriented_by_exif_orientation(tmp_path, assert_mask_applies):
    np.save(tmp_path / "a.npy", SCENE)
    exif = Image.Exif()
    exif[274] = 3
    Image.fromarray(255 * VALID[::-1, ::-1]).save(tmp_path / "mask.png", exif=exif)
    assert_mask_applies("a.npy", "mask.png", VALID)
