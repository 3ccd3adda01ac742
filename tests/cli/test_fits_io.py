"""FITS input and output, against Astropy."""

import numpy as np
import pytest
from astropy.io import fits
from astropy.wcs import WCS
from full_range_arrays import TYPES, make_full_range_array
from helpers import assert_same, load_array, read_axes, read_table


def make_celestial_header(matrix):
    header = fits.Header(
        {
            "CTYPE1": "RA---TAN",
            "CTYPE2": "DEC--TAN",
            "CRVAL1": 80.5,
            "CRVAL2": -12.0,
            "CRPIX1": 10.5,
            "CRPIX2": 7.0,
            "BUNIT": "adu",
            "OBJECT": "M 42",
        }
    )
    header.update(matrix)
    header.add_history("flat-fielded")
    return header


@pytest.mark.parametrize("dtype", TYPES)
def test_fits_round_trips_with_header(gsig, tmp_path, dtype):
    x = make_full_range_array(dtype, 3, 20, 30)
    fits.writeto(tmp_path / "x.fits", x, make_celestial_header({}), checksum=True)
    assert_same(load_array(gsig, (tmp_path / "x.fits").read_bytes()), x)
    gsig("convert", "x.fits", "-o", "y.fits")
    with fits.open(tmp_path / "y.fits", checksum=True) as hdus:
        hdus.verify("exception")
        assert_same(hdus[0].data.astype(dtype), x)
        assert all(
            str(hdus[0].header[key]) == str(value)
            for key, value in make_celestial_header({}).items()
        )


@pytest.mark.parametrize(
    "matrix",
    [
        {"CDELT1": -1e-3, "CDELT2": 1e-3},
        {"CD1_1": 1e-4, "CD1_2": 2e-4, "CD2_1": -2e-4, "CD2_2": 1e-4},
        {"CDELT1": 1e-3, "CDELT2": 2e-3, "PC1_1": 0.6, "PC1_2": 0.8, "PC2_1": -0.8, "PC2_2": 0.6},
    ],
)
@pytest.mark.parametrize(
    ("command", "first", "stride"),
    [
        ("conv x.fits box:5 --mode valid", 2, 1),
        ("dwt x.fits --wavelet haar then idwt --drop-levels 1", 0.5, 2),
    ],
)
def test_crop_updates_wcs(gsig, tmp_path, matrix, command, first, stride):
    fits.writeto(
        tmp_path / "x.fits", make_full_range_array("f4", 32, 32), make_celestial_header(matrix)
    )
    gsig(*command.split(), "-o", "y.fits")
    pixels = np.array([[0, 0], [3, 9]])
    old, new = (WCS(fits.getheader(tmp_path / name)) for name in ("x.fits", "y.fits"))
    np.testing.assert_allclose(
        new.all_pix2world(pixels, 0),
        old.all_pix2world(first + stride * pixels, 0),
        atol=1e-11,
        rtol=0,
    )


def test_fits_extensions_scaling_and_blanks_are_decoded(gsig, tmp_path):
    scaled = fits.ImageHDU(make_full_range_array("i2", 6, 7), name="SCI")
    scaled.header.update(BSCALE=0.5, BZERO=3, BLANK=-32768)
    packed = fits.CompImageHDU(make_full_range_array("i4", 40, 50) // 9, name="DQ")
    table = fits.BinTableHDU.from_columns([fits.Column("a", "E", array=[1])])
    fits.HDUList([fits.PrimaryHDU(), table, scaled, packed]).writeto(tmp_path / "x.fits")
    assert "--missing" in gsig.expect_error("convert", "x.fits")
    assert_same(
        load_array(gsig, "x.fits", "--missing", "keep"), fits.getdata(tmp_path / "x.fits", "SCI")
    )
    for name in "dq", 3:
        assert_same(load_array(gsig, "x.fits", "--array", name), packed.data)
    assert "it holds SCI, DQ" in gsig.expect_error("info", "x.fits", "--array", "ERR")
    fits.HDUList([fits.PrimaryHDU(), table]).writeto(tmp_path / "table.fits")
    assert "no image" in gsig.expect_error("info", "table.fits")


def test_signal_preserves_its_time_in_fits(gsig, tmp_path):
    np.save(tmp_path / "x.npy", make_full_range_array("f4", 50))
    gsig("convert", "x.npy", "--fs", 8, "--t0", 3, "-o", "x.fits")
    assert read_axes(gsig, "x.fits") == [{"name": "time", "unit": "s", "start": 3, "step": 0.125}]


def test_truncated_fits_is_rejected(gsig, tmp_path):
    fits.writeto(tmp_path / "x.fits", make_full_range_array("f4", 100, 100))
    for size in 100, 2880, 20_000:
        assert "truncated" in gsig.expect_error(
            "info", stdin=(tmp_path / "x.fits").read_bytes()[:size]
        )


def test_real_sky_image_yields_expected_regions(gsig, data_directory):
    path = data_directory / "scans" / "sky.fits"
    assert load_array(gsig, path)[0, 0] == pytest.approx(7010.52, abs=0.01)
    command = "gauss:1 --boundary symmetric then regions --above 4sigma --min-area 5"
    assert len(read_table(gsig("conv", path, *command.split()))) == 63
