"""WCS coordinates of FITS outputs, against Astropy's evaluation of the source header."""

import numpy as np
import pytest
from astropy.io import fits
from astropy.wcs import WCS

pytestmark = pytest.mark.filterwarnings("ignore::astropy.wcs.FITSFixedWarning")

SKY = {"CTYPE1": "RA---TAN", "CTYPE2": "DEC--TAN", "CRVAL1": 150.0, "CRVAL2": 2.0}
REFERENCE = {"CRPIX1": 20.5, "CRPIX2": 11.0}
CDELT = {"CDELT1": -3e-4, "CDELT2": 2e-4}
CD = {"CD1_1": -3e-4, "CD1_2": 1e-4, "CD2_1": 1e-4, "CD2_2": 3e-4}
ROTATION = {"PC1_1": 0.8, "PC1_2": -0.6, "PC2_1": 0.6, "PC2_2": 0.8}
FREQUENCY = {"CTYPE3": "FREQ", "CUNIT3": "Hz", "CRVAL3": 1.4e9, "CRPIX3": 2.0, "CDELT3": 1e6}
STOKES = {"CTYPE4": "STOKES", "CRVAL4": 1.0, "CRPIX4": 1.0, "CDELT4": 1.0}
SIP = {"CTYPE1": "RA---TAN-SIP", "CTYPE2": "DEC--TAN-SIP", "A_ORDER": 3, "B_ORDER": 3}
SIP |= {"A_2_0": 5e-4, "A_1_2": 1e-5, "A_0_2": 2e-4, "B_0_2": 5e-4, "B_2_1": -1e-5}
TPV = {"CTYPE1": "RA---TPV", "CTYPE2": "DEC--TPV"}
TPV |= {"PV1_1": 1.0, "PV1_4": 0.5, "PV2_1": 1.0, "PV2_5": -0.4}
PLATE = {"PLTRAH": 10, "PLTRAM": 0, "PLTRAS": 0.0, "PLTDECSN": "+", "PLTDECD": 2}
PLATE |= {"PLTDECM": 0, "PLTDECS": 0.0, "XPIXELSZ": 25.0, "YPIXELSZ": 25.0}
PLATE |= {"CNPIX1": 7000, "CNPIX2": 6500}
PLATE |= {f"PPO{i}": 177000.0 * (i in (3, 6)) for i in range(1, 7)}
PLATE |= {f"AMD{a}{i}": {1: 67.0, 4: 0.01}.get(i, 0.0) for a in "XY" for i in range(1, 21)}

PLANE_HEADERS = {
    "cdelt": SKY | REFERENCE | CDELT,
    "default_crpix_and_cdelt": {"CTYPE1": "X", "CTYPE2": "Y"},
    "cd": SKY | REFERENCE | CD,
    "pc": SKY | REFERENCE | CDELT | ROTATION,
    "default_pc_diagonal": SKY | REFERENCE | CDELT | {"PC1_1": -1.0},
    "pc_shear_only": SKY | REFERENCE | CDELT | {"PC2_1": 0.3},
    "legacy_pc": SKY | REFERENCE | CDELT | {"PC001001": 0.8, "PC001002": 0.6, "PC002001": -0.6},
    "crota": SKY | REFERENCE | CDELT | {"CROTA2": 30.0},
    "sip": SKY | REFERENCE | CD | SIP,
    "tpv": SKY | REFERENCE | CD | TPV,
    "plate": PLATE,
}
# Values: (source position of the first output pixel, stride), in FITS axis order.
PLANE_STAGES = {
    "cut --where x=7:30 --where y=5:": ([7, 5], [1, 1]),
    "reduce --mean y,x --every 4": ([1.5, 1.5], [4, 4]),
    "cut --where y=3: then reduce --mean y --every 3": ([0, 4], [1, 3]),
}


def write_source(tmp_path, cards, shape=(36, 48)):
    values = np.random.default_rng(0).random(shape, "f4")
    fits.writeto(tmp_path / "x.fits", values, fits.Header(cards))


def run_stages(gsig, stages, *options):
    command, *arguments = stages.split()
    return gsig(command, "x.fits", *arguments, *options, "-o", "y.fits")


def assert_same_world(tmp_path, first, stride, key=" "):
    old, new = (WCS(fits.getheader(tmp_path / name), key=key) for name in ("x.fits", "y.fits"))
    pixels = np.outer([0, 1, 2.5, 7], np.arange(len(first), 0, -1))
    expected = old.all_pix2world(np.add(first, np.multiply(stride, pixels)), 0)
    np.testing.assert_allclose(new.all_pix2world(pixels, 0), expected, rtol=1e-12, atol=1e-10)
    with fits.open(tmp_path / "y.fits") as hdus:
        hdus.verify("exception")


@pytest.mark.parametrize("stages", PLANE_STAGES)
@pytest.mark.parametrize("convention", PLANE_HEADERS)
def test_pixels_retain_sky_position(gsig, tmp_path, convention, stages):
    write_source(tmp_path, PLANE_HEADERS[convention])
    assert not run_stages(gsig, stages).stderr
    assert_same_world(tmp_path, *PLANE_STAGES[stages])


@pytest.mark.parametrize("stages", PLANE_STAGES)
def test_alternate_wcs_is_updated_in_its_convention(gsig, tmp_path, stages):
    alternates = {f"{key}A": value for key, value in PLANE_HEADERS["cdelt"].items()}
    alternates |= {f"{key}P": value for key, value in (SKY | CD).items()}
    write_source(tmp_path, PLANE_HEADERS["pc"] | alternates)
    run_stages(gsig, stages)
    for key in " AP":
        assert_same_world(tmp_path, *PLANE_STAGES[stages], key)


@pytest.mark.parametrize(
    ("stages", "shape", "first", "stride"),
    [
        ("reduce --mean z --every 4", (2, 3, 8, 10), [0, 0, 1.5, 0], [1, 1, 4, 1]),
        ("reduce --mean z", (2, 1, 8, 10), [0, 0, 5.5, 0], [1, 1, 1, 1]),
        ("reduce --mean y,x", (2, 12, 1, 1), [4.5, 3.5, 0, 0], [1, 1, 1, 1]),
        ("cut --where y=3 --where z=2:", (2, 10, 1, 10), [0, 3, 2, 0], [1, 1, 1, 1]),
        ("cut --where 0=1", (12, 8, 10), [0, 0, 0, 1], [1, 1, 1, 1]),
        ("cut --where 0=1 --where z=4", (8, 10), [0, 0, 4, 1], [1, 1, 1, 1]),
    ],
)
def test_cube_axes_retain_their_numbers(gsig, tmp_path, device, stages, shape, first, stride):
    write_source(tmp_path, PLANE_HEADERS["pc"] | FREQUENCY | STOKES, (2, 12, 8, 10))
    run_stages(gsig, stages, "--device", device)
    assert fits.getdata(tmp_path / "y.fits").shape == shape
    assert_same_world(tmp_path, first, stride)


def test_radio_map_with_degenerate_axes_retains_header(gsig, tmp_path, device):
    write_source(
        tmp_path, PLANE_HEADERS["cdelt"] | FREQUENCY | STOKES | {"OBJECT": "M31"}, (1, 1, 16, 16)
    )
    run_stages(gsig, "conv gauss:2", "--device", device)
    assert fits.getval(tmp_path / "y.fits", "OBJECT") == "M31"
    assert fits.getdata(tmp_path / "y.fits").shape == (1, 1, 16, 16)
    assert_same_world(tmp_path, [0] * 4, [1] * 4)


def test_irregular_plane_selection_drops_only_spectral_wcs(gsig, tmp_path):
    write_source(tmp_path, PLANE_HEADERS["pc"] | FREQUENCY, (12, 8, 10))
    assert "CRVAL3" in run_stages(gsig, "convert --axes channel,y,x --channel 2,3,8").stderr
    header = fits.getheader(tmp_path / "y.fits")
    assert [header.get(key) for key in FREQUENCY] == ["CHANNEL", None, None, None, None]
    assert all(header[key] == value for key, value in PLANE_HEADERS["pc"].items())


@pytest.mark.parametrize(
    ("stages", "first", "stride"),
    [
        *((stages, *sampling) for stages, sampling in PLANE_STAGES.items()),
        ("cut --where x=2:47 --where y=2:35 then reduce --mean y,x --every 3", [3, 3], [3, 3]),
    ],
)
def test_spacing_leaves_celestial_wcs_valid(gsig, tmp_path, stages, first, stride):
    write_source(tmp_path, PLANE_HEADERS["sip"])
    assert not run_stages(gsig, stages, "--spacing", "2um").stderr
    assert_same_world(tmp_path, first, stride)


def test_wcs_is_valid_after_repeated_spacing_changes(gsig, tmp_path):
    write_source(tmp_path, PLANE_HEADERS["pc"])
    binning = ["reduce", "--mean", "y,x", "--every", 2]
    first = gsig(*binning, "x.fits", "--to", "npz").stdout
    second = gsig("cut", "--spacing", "3mm", "--where", "x=4:", "--to", "npz", stdin=first).stdout
    gsig(*binning, "--spacing", "5um", "-o", "y.fits", stdin=second)
    assert_same_world(tmp_path, [9.5, 1.5], [4, 4])


def test_declared_time_leaves_spectral_wcs_valid(gsig, tmp_path):
    write_source(tmp_path, PLANE_HEADERS["pc"] | FREQUENCY, (14, 8, 10))
    stages = "cut --where time=2: then reduce --mean time --every 3"
    run_stages(gsig, stages, "--axes", "time,y,x", "--fs", 10, "--t0", 7)
    assert_same_world(tmp_path, [0, 0, 3], [1, 1, 3])


def test_iraf_physical_coordinates_follow_binning(gsig, tmp_path):
    write_source(tmp_path, {"LTV1": -10.0, "LTM1_1": 1.0, "DATASEC": "[1:40,1:36]"})
    process = run_stages(gsig, "cut --where y=4: then reduce --mean y,x --every 2")
    header = fits.getheader(tmp_path / "y.fits")
    physical = [(1 - header[f"LTV{i}"]) / header[f"LTM{i}_{i}"] for i in (1, 2)]
    assert physical == [11.5, 5.5]
    assert "DATASEC" in process.stderr
    assert "DATASEC" not in header


def test_references_to_distortion_tables_are_removed(gsig, tmp_path):
    tables = {"CPDIS1": "Lookup", "DP1": "EXTVER: 1", "D2IMDIS1": "Lookup"}
    write_source(tmp_path, PLANE_HEADERS["cd"] | tables)
    assert "CPDIS1" in run_stages(gsig, "convert").stderr
    header = fits.getheader(tmp_path / "y.fits")
    assert not any(key.startswith(("CPDIS", "DP1", "D2IM")) for key in header)
    assert header["CD1_2"] == CD["CD1_2"]


def test_transposed_image_drops_wcs(gsig, tmp_path):
    write_source(tmp_path, PLANE_HEADERS["cd"] | {"OBJECT": "M31"})
    assert "cannot be updated" in run_stages(gsig, "convert --axes x,y").stderr
    header = fits.getheader(tmp_path / "y.fits")
    assert not set(PLANE_HEADERS["cd"]) & set(header)
    assert header["OBJECT"] == "M31"
