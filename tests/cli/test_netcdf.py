"""NetCDF input and output, against xarray."""

import io

import numpy as np
import pandas
import pytest
import xarray
from helpers import (
    assert_close,
    assert_same,
    load_array,
    read_arrays,
    read_axes,
    read_info,
    run_with_file_limit,
)

RNG = np.random.default_rng(8)


@pytest.fixture
def climate():
    coordinates = {
        "time": pandas.date_range("2001-01-01", periods=24, freq="MS"),
        "depth": ("depth", [0, 10, 50.0], {"units": "m", "positive": "down"}),
        "lat": ("lat", np.arange(40, 38, -0.25, "f4"), {"units": "degrees_north"}),
        "lon": ("lon", (10 + 0.1 * np.arange(9)).astype("f4"), {"units": "degrees_east"}),
    }
    values = RNG.normal(280, 5, (24, 3, 8, 9)).astype("f4")
    variable = (list(coordinates), values, {"units": "K", "long_name": "temperature"})
    return xarray.Dataset({"t2": variable}, coordinates, {"title": "a test"})


@pytest.mark.parametrize("kind", ["NETCDF3_CLASSIC", "NETCDF3_64BIT", "NETCDF4_CLASSIC", "NETCDF4"])
@pytest.mark.parametrize("unlimited", [[], ["time"]])
def test_netcdf_round_trips_with_metadata(gsig, tmp_path, climate, kind, unlimited):
    climate.to_netcdf(tmp_path / "x.nc", format=kind, unlimited_dims=unlimited)
    data = (tmp_path / "x.nc").read_bytes()
    assert_same(load_array(gsig, data), climate.t2.values)
    time, z, y, x = read_axes(gsig, "x.nc")
    assert (time["rate"], time["start"], time["unit"], z["name"]) == (12, 2001, "year", "z")
    assert (y["start"], y["step"], x["step"], x["unit"]) == (40, -0.25, 0.1, "degrees_east")
    piped = gsig("convert", "--to", "nc", stdin=gsig("convert", "x.nc").stdout).stdout
    (tmp_path / "y.nc").write_bytes(piped)
    with xarray.open_dataset(tmp_path / "y.nc") as new:
        xarray.testing.assert_allclose(new, climate)
        assert (new.t2.attrs, new.depth.attrs, new.title) == (
            climate.t2.attrs,
            climate.depth.attrs,
            "a test",
        )
    assert "truncated" in gsig.expect_error("info", stdin=data[:-8])


@pytest.mark.parametrize("offset", [4, 12, 16, 24])
def test_netcdf_header_with_oversized_count_is_rejected(gsig, climate, offset):
    data = bytes(climate.to_netcdf(engine="scipy", unlimited_dims=["time"]))
    corrupted = data[:offset] + b"\x7f\xff\xff\x00" + data[offset + 4 :]
    assert "truncated" in gsig.expect_error("info", stdin=corrupted)


def test_crop_updates_coordinates(gsig, tmp_path, climate):
    climate.to_netcdf(tmp_path / "x.nc")
    gsig("conv", "x.nc", "box:3", "--mode", "valid", "-o", "y.nc")
    expected = climate.rolling(depth=3, lat=3, lon=3, center=True).mean().t2[:, 1:-1, 1:-1, 1:-1]
    with xarray.open_dataset(tmp_path / "y.nc") as new:
        xarray.testing.assert_allclose(new.t2, expected)


@pytest.mark.parametrize(
    "encoding",
    [
        {"dtype": "i2", "scale_factor": 0.01, "add_offset": 280, "_FillValue": -32767},
        {"dtype": "i2", "scale_factor": np.float32(0.5), "missing_value": -1, "zlib": True},
        {"_FillValue": -9.99e8},
        {},
    ],
)
def test_packing_and_fill_values_are_decoded(gsig, tmp_path, climate, encoding):
    climate.t2[2, 1, 3] = np.nan
    climate.to_netcdf(tmp_path / "x.nc", encoding={"t2": encoding})
    assert "--missing" in gsig.expect_error("convert", "x.nc")
    with xarray.open_dataset(tmp_path / "x.nc") as old:
        np.testing.assert_allclose(load_array(gsig, "x.nc", "--missing", "keep"), old.t2, 1e-7)


def test_station_dimension_is_channel_axis_and_variables_are_listed(gsig, tmp_path):
    x = RNG.normal(size=(100, 2))
    times = pandas.date_range("2020-01-01", periods=100, freq="20ms")
    data = xarray.Dataset(
        {"u": (["time", "station"], x), "v": ("time", x[:, 0])},
        {"time": times, "station": ["a", "b"]},
    )
    data.to_netcdf(tmp_path / "x.nc")
    assert [array["name"] for array in read_info(gsig, "x.nc")["arrays"]] == ["u", "v"]
    assert "(u, v)" in gsig.expect_error("convert", "x.nc")
    assert_same(load_array(gsig, "x.nc", "--array", "u", "--channel", "b"), x[:, 1])
    assert read_info(gsig, "x.nc", "--array", "u")["rate"] == 50
    gsig("convert", "x.nc", "--array", "u", "--start", 1, "-o", "y.nc")
    with xarray.open_dataset(tmp_path / "y.nc") as new:
        xarray.testing.assert_equal(new.u, data.u[50:].T)


@pytest.mark.parametrize(
    "command",
    [
        "convert",
        "cwt",
        "cwt --values power --step 3",
        "dwt --levels 2",
        "dwt --dims 2 --levels 1",
        "xcorr --max-lag 9",
        "peaks",
        "find --above 99",
        "regions --above 1",
    ],
)
def test_any_result_opens_in_xarray_and_in_gsig(gsig, tmp_path, command):
    np.save(tmp_path / "x.npy", RNG.normal(size=(2, 300)).astype("f4"))
    args = [*command.split(), "x.npy", "--axes", "channel,time", "--fs", 44100, "--t0", 2]
    gsig(*args, "-o", "y.nc")
    expected, actual = read_arrays(gsig(*args, "--to", "npz")), read_arrays(gsig("convert", "y.nc"))
    assert actual.keys() == expected.keys()
    with xarray.open_dataset(tmp_path / "y.nc", auto_complex=True) as opened:
        for name in expected.keys() - {"meta"}:
            assert_same(actual[name], expected[name])
            assert_same(opened[name].values, expected[name])
    assert read_info(gsig, "y.nc")["rate"] == 44100


def test_scalogram_has_coordinates_and_is_invertible(gsig, tmp_path):
    x = RNG.normal(size=500)
    np.save(tmp_path / "x.npy", x)
    gsig("cwt", "x.npy", "--fs", 100, "-o", "y.nc")
    with xarray.open_dataset(tmp_path / "y.nc") as opened:
        assert opened.cfs.dims == ("freq", "time", "complex")
        assert (opened.freq.units, opened.time.units) == ("Hz", "s")
        np.testing.assert_allclose(opened.time, np.arange(500) / 100)
    assert_close(np.load(io.BytesIO(gsig("icwt", "y.nc", "--to", "npy").stdout)), x, 1e-10)


def test_netcdf_on_full_disk_leaves_no_output(gsig, tmp_path):
    np.save(tmp_path / "x.npy", np.ones(100_000))
    code, stderr = run_with_file_limit(gsig, 50_000, "convert", "x.npy", "-o", "y.nc")
    assert (code, stderr) == (1, "gsig: y.nc: cannot write: File too large\n")
    assert [path.name for path in tmp_path.iterdir()] == ["x.npy"]
