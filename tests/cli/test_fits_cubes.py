"""Spectral and Stokes axes of FITS cubes, and the beam of a radio image."""

import numpy as np
import pytest
from astropy.io import fits
from astropy.wcs import WCS
from helpers import assert_close, load_array, read_table
from scipy import ndimage

pytestmark = pytest.mark.filterwarnings("ignore::astropy.wcs.FITSFixedWarning")

SKY = {"CTYPE1": "RA---SIN", "CTYPE2": "DEC--SIN", "CRPIX1": 33.0, "CRPIX2": 33.0}
SKY |= {"CDELT1": -1e-4, "CDELT2": 1e-4}
BEAM = {"BMAJ": 8e-4, "BMIN": 5e-4, "BPA": 30.0}


def write_cube(tmp_path, cards, shape=(6, 14, 16)):
    values = np.random.default_rng(0).random(shape, "f4")
    fits.writeto(tmp_path / "x.fits", values, fits.Header(cards))
    return values.astype(float)


@pytest.mark.parametrize(
    ("cards", "sigmas"),
    [
        *(
            ({"CTYPE3": name}, (0, 1, 1))
            for name in ("FREQ", "VRAD", "VOPT-F2W", "VELO-LSR", "velocity", "STOKES", "TIME")
        ),
        ({"CTYPE3": "AWAV", "CUNIT3": "Angstrom", "CDELT3": 1.25}, (0, 1, 1)),
        ({"CUNIT3": "km/s"}, (0, 1, 1)),
        ({"CUNIT3": "GHz"}, (0, 1, 1)),
        (SKY, (0, 1, 1)),
        ({"CTYPE1": "FREQ", "CTYPE2": "RA---SIN", "CTYPE3": "DEC--SIN"}, (1, 1, 0)),
        ({"CTYPE3": "Z"}, (1, 1, 1)),
        ({}, (1, 1, 1)),
    ],
)
def test_blur_spans_only_spatial_axes(gsig, tmp_path, device, cards, sigmas):
    values = write_cube(tmp_path, cards)
    assert not gsig("conv", "x.fits", "gauss:1", "--device", device, "-o", "y.fits").stderr
    result, header = fits.getdata(tmp_path / "y.fits", header=True)
    assert_close(result, ndimage.gaussian_filter(values, sigmas))
    assert all(header[key] == value for key, value in cards.items())


@pytest.mark.parametrize("types", [("FREQ", "STOKES"), ("STOKES", "FREQ")])
@pytest.mark.parametrize("shape", [(2, 3, 14, 16), (3, 1, 14, 16)])
def test_planes_remain_batch_axes_through_pipe(gsig, tmp_path, device, types, shape):
    values = write_cube(tmp_path, {"CTYPE3": types[0], "CTYPE4": types[1]}, shape)
    stored = gsig("convert", "x.fits", "--to", "npz").stdout
    gsig("conv", "-k", "box:3", "--device", device, "-o", "y.fits", stdin=stored)
    assert_close(fits.getdata(tmp_path / "y.fits"), ndimage.uniform_filter(values, (1, 1, 3, 3)))


def test_dims_includes_spectral_axis(gsig, tmp_path, device):
    values = write_cube(tmp_path, {"CTYPE3": "FREQ"})
    gsig("conv", "x.fits", "gauss:2,1,1", "--dims", 3, "--device", device, "-o", "y.npy")
    assert_close(load_array(gsig, "y.npy"), ndimage.gaussian_filter(values, (2, 1, 1)))


def test_peaks_are_found_in_each_plane(gsig, tmp_path, device):
    values = np.zeros((3, 9, 9), "f4")
    values[:, 4, 5] = 1, 3, 2
    fits.writeto(tmp_path / "x.fits", values, fits.Header({"CTYPE3": "FREQ"}))
    table = read_table(gsig("peaks", "x.fits", "--above", 0.5, "--device", device))
    assert sorted(table["value"]) == [1, 2, 3]


def measure_covariance(path):
    """Returns the covariance of the image intensity, in square degrees (east, north)."""
    pixels, header = fits.getdata(path, header=True)
    offsets = WCS(header).pixel_scale_matrix @ np.indices(pixels.shape)[::-1].reshape(2, -1)
    return np.cov(offsets, aweights=pixels.ravel().clip(0), ddof=0)


def get_beam_covariance(header):
    angle = np.radians(header["BPA"])
    directions = np.array([[np.sin(angle), np.cos(angle)], [np.cos(angle), -np.sin(angle)]])
    variances = np.square([header["BMAJ"], header["BMIN"]]) / (8 * np.log(2))
    return directions.T @ np.diag(variances) @ directions


@pytest.mark.parametrize(
    "rotation", [{}, {"CROTA2": 25.0}, {"PC1_1": 0.8, "PC1_2": -0.6, "PC2_1": 0.6, "PC2_2": 0.8}]
)
@pytest.mark.parametrize(
    "stages", ["gauss:2", "gauss:3,1 then conv -k gauss:1", "gauss:6um,2um --spacing 2um"]
)
def test_beam_matches_smoothed_point_source(gsig, tmp_path, device, rotation, stages):
    header = fits.Header(SKY | BEAM | rotation | {"BUNIT": "K"})
    offsets = WCS(header).pixel_scale_matrix @ (np.indices((65, 65))[::-1].reshape(2, -1) - 32)
    exponent = (offsets * np.linalg.solve(get_beam_covariance(header), offsets)).sum(0)
    fits.writeto(tmp_path / "x.fits", np.exp(-exponent / 2).reshape(65, 65), header)
    gsig("conv", "x.fits", *stages.split(), "--device", device, "-o", "y.fits")
    declared = get_beam_covariance(fits.getheader(tmp_path / "y.fits"))
    assert_close(declared, measure_covariance(tmp_path / "y.fits"), 1e-3)


@pytest.mark.parametrize(
    ("stages", "unit", "retains_beam"),
    [
        ("cut --where x=2:", "Jy/beam", True),
        ("reduce --mean z", "Jy/beam", True),
        ("dwt then idwt", "K", True),
        ("conv -k gauss:1", "JY/BEAM", False),
        ("conv -k box:3", "K", False),
        ("conv -k gauss:1 --dims 1", "K", False),
        ("deconv -k gauss:1", "K", False),
        ("reduce --mean y,x --every 2", "K", False),
        ("dwt then threshold --value 0.1 then idwt", "K", False),
    ],
)
def test_beam_is_copied_only_while_valid(gsig, tmp_path, stages, unit, retains_beam):
    history = {"HISTORY": "AIPS   CLEAN BMAJ=  8.0000E-04 BMIN=  5.0000E-04 BPA=  30.00"}
    write_cube(tmp_path, SKY | BEAM | history | {"BUNIT": unit}, (3, 32, 32))
    command, *arguments = stages.split()
    gsig(command, "x.fits", *arguments, "-o", "y.fits")
    header = fits.getheader(tmp_path / "y.fits")
    assert {key: header[key] for key in BEAM if key in header} == (BEAM if retains_beam else {})
    assert ("HISTORY" in header) == retains_beam


@pytest.mark.parametrize("unit", ["Jy/beam", "10**(-20)*erg/s/cm**2/Angstrom" + "*m/m" * 15])
@pytest.mark.parametrize(
    ("stages", "retains_unit"),
    [("pca", True), ("pca --whiten", False), ("regions --above 0.9", False)],
)
def test_unit_of_any_length_propagates_with_values(gsig, tmp_path, unit, stages, retains_unit):
    write_cube(tmp_path, SKY | {"CTYPE3": "WAVE", "BUNIT": unit})
    gsig(*stages.split(), "x.fits", "-o", "y.fits")
    assert fits.getheader(tmp_path / "y.fits").get("BUNIT") == (unit if retains_unit else None)


def test_spectrum_of_cube_lists_its_wavelengths(gsig, tmp_path):
    cards = {"CTYPE3": "WAVE", "CUNIT3": "nm", "CRPIX3": 1.0, "CRVAL3": 500.0, "CDELT3": 2.0}
    values = write_cube(tmp_path, cards)
    table = read_table(gsig("reduce", "x.fits", "--mean", "y,x", "--to", "csv"))
    assert_close(table["z_nm"], 500 + 2.0 * np.arange(6))
    assert_close(table[table.dtype.names[-1]], values.mean((1, 2)))


@pytest.mark.parametrize(
    "step_cards",
    [{"CD3_3": 1.25, "CD1_1": 1.0, "CD2_2": 1.0}, {"PC3_3": 0.5, "CDELT3": 2.5}, {"PC3_3": 1.25}],
)
def test_step_is_read_from_matrix(gsig, tmp_path, step_cards):
    cards = {"CTYPE3": "AWAV", "CUNIT3": "nm", "CRPIX3": 3.0, "CRVAL3": 500.0} | step_cards
    write_cube(tmp_path, cards)
    expected = WCS(fits.Header(cards)).pixel_to_world_values(0, 0, np.arange(6))[2] * 1e9
    table = read_table(gsig("reduce", "x.fits", "--mean", "y,x", "--to", "csv"))
    assert_close(table["z_nm"], expected)
    gsig("reduce", "x.fits", "--mean", "z", "--every", 2, "-o", "y.fits")
    binned = WCS(fits.getheader(tmp_path / "y.fits")).pixel_to_world_values(0, 0, np.arange(3))
    assert_close(binned[2] * 1e9, expected.reshape(3, 2).mean(1))


@pytest.mark.parametrize("channels", ["2,4", "6,5,4,3,2,1"])
def test_selected_planes_drop_spectral_wcs(gsig, tmp_path, channels):
    write_cube(tmp_path, SKY | {"CTYPE3": "FREQ", "CRVAL3": 1e9})
    gsig("convert", "x.fits", "--channel", channels, "-o", "y.fits")
    header = fits.getheader(tmp_path / "y.fits")
    assert "CRVAL3" not in header
    assert all(header[key] == value for key, value in SKY.items())


def test_three_planes_are_not_colors(gsig, tmp_path):
    write_cube(tmp_path, {"CTYPE3": "FREQ"}, (3, 14, 16))
    gsig("convert", "x.fits", "-o", "y.png")
    assert load_array(gsig, "y.png").shape != (3, 14, 16)
