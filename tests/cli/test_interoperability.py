"""Interoperability of outputs with crowsetta, nibabel, Astropy and xarray."""

import crowsetta
import nibabel
import numpy as np
import pytest
import xarray
from astropy.io import fits
from astropy.wcs import WCS
from helpers import encode_npy, read_table

BURSTS = np.sin(np.arange(8000) * 0.8) * np.isin(np.arange(8000) // 1000, [2, 5])
SCALOGRAM = ["cwt", "--fs", 8000, "--values", "magnitude", "then"]


@pytest.mark.parametrize(("kind", "reader"), [("raven", "raven"), ("audacity", "aud-bbox")])
def test_crowsetta_reads_boxes(gsig, tmp_path, kind, reader):
    chain = [*SCALOGRAM, "regions", "--above", 0.5]
    table = read_table(gsig(*chain, stdin=encode_npy(BURSTS)))
    gsig(*chain, "--to", kind, "-o", "t.txt", stdin=encode_npy(BURSTS))
    boxes = crowsetta.formats.by_name(reader).from_file(tmp_path / "t.txt").to_bbox()
    assert len(boxes) == 2
    for box, row in zip(boxes, table, strict=True):
        assert [box.onset, box.offset, box.low_freq, box.high_freq] == pytest.approx(
            [row[name] for name in ["begin", "end", "low", "high"]]
        )


def test_crowsetta_reads_time_only_labels(gsig, tmp_path):
    gsig(
        *SCALOGRAM,
        "reduce",
        "--max",
        "freq",
        "then",
        "regions",
        "--above",
        0.5,
        "--to",
        "audacity",
        "-o",
        "t.txt",
        stdin=encode_npy(BURSTS),
    )
    labels = crowsetta.formats.by_name("aud-seq").from_file(tmp_path / "t.txt").to_seq()
    assert labels.onsets_s == pytest.approx([0.25, 0.625], abs=0.002)


def test_nifti_slice_preserves_world_position(gsig, tmp_path):
    affine = np.array([[0, -2, 0.1, 9], [3, 0, 0, -7], [0, 0.05, 4, 5], [0, 0, 0, 1]])
    scan = nibabel.Nifti1Image(np.arange(120, dtype="f4").reshape(4, 5, 6), affine)
    scan.to_filename(tmp_path / "a.nii")
    for selections, index in [
        ("z=3 x=1:", np.s_[1:, :, 3:4]),
        ("y=2", np.s_[:, 2:3]),
        ("x=3", np.s_[3:4]),
    ]:
        piped = gsig("cut", "a.nii", *(f"--where={selection}" for selection in selections.split()))
        gsig("convert", "-o", "b.nii", stdin=piped.stdout)
        part, expected = nibabel.load(tmp_path / "b.nii"), scan.slicer[index]
        np.testing.assert_allclose(part.affine, expected.affine, atol=1e-5)
        np.testing.assert_array_equal(np.atleast_3d(part.get_fdata()), expected.get_fdata())


def test_cube_slice_preserves_celestial_wcs(gsig, tmp_path):
    wcs = WCS(naxis=3)
    wcs.wcs.ctype, wcs.wcs.crval, wcs.wcs.cdelt, wcs.wcs.crpix = (
        ["RA---TAN", "DEC--TAN", "FREQ"],
        [10, 20, 1e9],
        [-0.01, 0.01, 1e6],
        [3, 4, 1],
    )
    fits.writeto(tmp_path / "a.fits", np.zeros((5, 8, 9), "f4"), wcs.to_header())
    gsig("cut", "a.fits", "--where", "0=3", "--where", "x=2:", "-o", "b.fits")
    with pytest.warns(match="more axes"):
        part = WCS(fits.getheader(tmp_path / "b.fits"))
    assert np.ravel(part.wcs_pix2world(0, 0, 0, 0)) == pytest.approx(
        np.ravel(wcs.wcs_pix2world(2, 0, 3, 0))
    )


def test_stages_equal_xarray_by_name_and_coordinate(gsig, tmp_path):
    rng = np.random.default_rng(0)
    values = np.where(rng.random((12, 4, 7, 8)) < 0.1, np.nan, rng.normal(size=(12, 4, 7, 8)))
    coordinates = {
        "time": ("time", np.arange(12.0), {"units": "days"}),
        "level": ("level", [1000.0, 850, 500, 200], {"units": "hPa"}),
        "lat": ("lat", np.linspace(60, -60, 7), {"units": "degrees_north"}),
        "lon": ("lon", np.arange(8) * 45.0, {"units": "degrees_east"}),
    }
    field = xarray.DataArray(values, coordinates, list(coordinates), "t")
    field.to_netcdf(tmp_path / "a.nc")
    cases = {
        "cut --where lat=-20deg:41deg --where level=850hPa": field.sel(
            lat=slice(40, -20), level=850
        ),
        "cut --where level=400hPa:900hPa then reduce --std time,lon": field.sel(
            level=[850, 500]
        ).std(["time", "lon"]),
        "reduce --mean time --every 3day": field.coarsen(time=3).mean(),
        "normalize --demean then calc -e a*cos(lat*pi/180)": (field - field.mean("time"))
        * np.cos(np.radians(field.lat)),
    }
    for command_line, expected in cases.items():
        command, *remaining_args = command_line.split()
        gsig(command, "a.nc", *remaining_args, "--missing", "keep", "-o", "b.nc")
        actual = xarray.load_dataset(tmp_path / "b.nc", decode_timedelta=False)["t"]
        xarray.testing.assert_allclose(actual, expected.reset_coords(drop=True))
