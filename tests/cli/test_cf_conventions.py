"""NetCDF's masks, calendars, longitudes and projections, against netCDF4, cftime and xarray."""

import cftime
import h5py
import netCDF4
import numpy as np
import pytest
import xarray
from helpers import assert_same, load_array, read_axes, read_table

CALENDARS = ["standard", "proleptic_gregorian", "julian", "noleap", "all_leap", "360_day"]
DAY_UNITS = "days since 1850-01-01"


def write_variable(path, values, coordinates, dtype="f8", **attributes):
    """`coordinates` maps dimension to (values, attributes). `values` may fill only a prefix."""
    with netCDF4.Dataset(path, "w") as file:
        for name, (positions, axis_attributes) in coordinates.items():
            file.createDimension(name, len(positions))
            coordinate = file.createVariable(name, "f8", (name,))
            coordinate.setncatts(axis_attributes)
            coordinate[:] = positions
        variable = file.createVariable("v", dtype, tuple(coordinates))
        variable.set_auto_maskandscale(False)
        variable.setncatts(attributes)
        variable[: len(values)] = values


def write_series(path, values, times, units=DAY_UNITS, calendar="standard", **options):
    coordinates = {"time": (times, {"units": units, "calendar": calendar})}
    write_variable(path, values, coordinates, **options)


@pytest.mark.parametrize(
    ("dtype", "attributes"),
    [
        ("i2", {"valid_range": np.int16([2, 100]), "scale_factor": np.float32(0.5)}),
        ("i2", {"scale_factor": 0.01}),
        ("i2", {}),
        ("u2", {}),
        ("i4", {"valid_min": np.int32(2)}),
        ("i8", {}),
        ("f4", {"valid_max": np.float32(3)}),
    ],
)
def test_invalid_and_unwritten_values_are_missing(gsig, tmp_path, dtype, attributes):
    write_series(tmp_path / "x.nc", [1, 2, 3, 250], np.arange(6), dtype=dtype, **attributes)
    with netCDF4.Dataset(tmp_path / "x.nc") as file:
        expected = file["v"][:].astype("f8").filled(np.nan)
    np.testing.assert_allclose(load_array(gsig, "x.nc", "--missing", "keep"), expected)


def test_integers_preserve_their_type_unless_default_fill_occurs(gsig, tmp_path):
    write_series(tmp_path / "x.nc", [1, 2, 3], np.arange(3), dtype="i2")
    assert_same(load_array(gsig, "x.nc"), np.int16([1, 2, 3]))
    write_series(tmp_path / "x.nc", [1, -32767, 3], np.arange(3), dtype="i2")
    assert_same(load_array(gsig, "x.nc", "--missing", "keep"), np.float32([1, np.nan, 3]))


def test_integers_written_by_gsig_have_no_default_fill(gsig, tmp_path):
    np.save(tmp_path / "x.npy", np.uint16([0, 65535, 65535]))
    gsig("convert", "x.npy", "-o", "x.nc")
    assert_same(load_array(gsig, "x.nc"), np.uint16([0, 65535, 65535]))


def test_floating_point_range_of_packed_integers_is_in_unpacked_units(gsig, tmp_path):
    packing = {"scale_factor": 0.5, "add_offset": 200.0, "valid_range": np.float32([150, 250])}
    write_series(tmp_path / "x.nc", [-100, 0, 100, 101], np.arange(4), dtype="i2", **packing)
    assert_same(load_array(gsig, "x.nc", "--missing", "keep"), np.array([150, 200, 250, np.nan]))


@pytest.mark.parametrize("calendar", CALENDARS)
@pytest.mark.parametrize("units", [DAY_UNITS, "hours since 1-1-1 12:00:0.0"])
@pytest.mark.parametrize("phase", [0, 0.5, 0.99])
def test_monthly_times_convert_to_years(gsig, tmp_path, calendar, units, phase):
    dates = [cftime.datetime(1890 + i // 12, i % 12 + 1, 1, calendar=calendar) for i in range(481)]
    edges = cftime.date2num(dates, units, calendar)
    times = edges[:-1] + phase * np.diff(edges)
    write_series(tmp_path / "x.nc", np.sin(2 * np.pi * np.arange(480) / 48), times, units, calendar)
    (axis,) = read_axes(gsig, "x.nc")
    assert (axis["unit"], axis["rate"], axis["start"]) == ("year", 12, 1890)


def test_spectrum_of_model_months_is_per_year(gsig, tmp_path, device):
    values = np.sin(2 * np.pi * np.arange(960) / 48)
    write_series(tmp_path / "x.nc", values, 14 + 30 * np.arange(960), calendar="360_day")
    table = read_table(gsig("spectrum", "x.nc", "--device", device, "then", "peaks", "--top", 1))
    assert table["freq"][0] == pytest.approx(0.25, rel=0.05)


@pytest.mark.parametrize(("calendar", "length"), [("360_day", 360), ("366_day", 366)])
def test_year_length_matches_calendar(gsig, tmp_path, device, calendar, length):
    days = np.arange(10 * length)
    write_series(tmp_path / "x.nc", days // length, days, calendar=calendar)
    gsig("reduce", "x.nc", "--mean", "time", "--every", "1year", "--device", device, "-o", "y.npy")
    np.testing.assert_allclose(np.load(tmp_path / "y.npy"), np.arange(10))
    gsig("cut", "x.nc", "--where", "time=2year:3year", "-o", "y.npy")
    assert_same(np.load(tmp_path / "y.npy"), np.full(length, 2.0))


@pytest.mark.parametrize("order", [1, -1])
def test_uneven_time_is_rejected_or_interpolated(gsig, tmp_path, order):
    times = np.array([0, 1, 2, 3, 7, 8, 9.0])
    write_series(tmp_path / "x.nc", times[::order] ** 2, times[::order])
    message = gsig("peaks", "x.nc", code=1).stderr
    assert "goes from 3 to 7" in message
    assert "--regrid" in message
    expected = np.interp(np.arange(10), times, times**2)
    np.testing.assert_allclose(load_array(gsig, "x.nc", "--regrid"), expected)
    gsig("convert", "x.nc", "--time", "none", "-o", "y.nc")
    assert_same(load_array(gsig, "y.nc"), times[::order] ** 2)
    with netCDF4.Dataset(tmp_path / "y.nc") as file:
        assert_same(file["time"][:].data, times[::order])


def test_repeated_time_is_rejected(gsig, tmp_path):
    write_series(tmp_path / "x.nc", np.arange(5), [0, 1, 2, 2, 3])
    assert "goes from 2 to 2" in gsig.expect_error("convert", "x.nc", "--regrid")


def test_descending_time_is_sorted_ascending(gsig, tmp_path):
    values = np.arange(12, dtype="i2").reshape(2, 6)
    coordinates = {"band": ([1, 2], {}), "time": (np.arange(6)[::-1], {"units": DAY_UNITS})}
    write_variable(tmp_path / "x.nc", values, coordinates, "i2")
    assert_same(load_array(gsig, "x.nc"), values[:, ::-1])


@pytest.mark.parametrize(
    ("longitudes", "selection", "expected"),
    [
        (np.arange(0, 360, 10), "-30deg:30deg", np.arange(-30, 30, 10)),
        (np.arange(0, 361, 10), "330deg:30deg", np.arange(-30, 30, 10)),
        (np.arange(0, 360, 10), "-180deg:180deg", np.arange(-180, 180, 10)),
        (np.arange(0, 360, 10), "-60deg:-30deg", [300, 310, 320]),
        (np.arange(-180, 180, 10), "160deg:-160deg", [160, 170, 180, 190]),
        (np.arange(350, -1, -10), "-20deg:20deg", [10, 0, -10, -20]),
        (np.array([0, 5, 30, 200, 340, 355]), "-30deg:30deg", [-20, -5, 0, 5]),
    ],
)
def test_longitude_range_wraps(gsig, tmp_path, longitudes, selection, expected):
    coordinates = {"lon": (longitudes, {"units": "degrees_east"})}
    write_variable(tmp_path / "x.nc", longitudes % 360, coordinates)
    gsig("cut", "x.nc", "--where", f"lon={selection}", "-o", "y.nc")
    with xarray.open_dataset(tmp_path / "y.nc") as result:
        np.testing.assert_array_equal(result.v, np.mod(expected, 360))
        np.testing.assert_array_equal(result.lon, expected)
        assert result.lon.units == "degrees_east"


def test_single_longitude_wraps(gsig, tmp_path):
    longitudes = np.arange(0, 360, 10)
    write_variable(tmp_path / "x.nc", longitudes, {"lon": (longitudes, {"units": "degrees_east"})})
    for longitude, expected in [(-72, 290), (358, 0), (-8, 350)]:
        gsig("cut", "x.nc", "--where", f"lon={longitude}deg", "-o", "y.npy")
        assert np.load(tmp_path / "y.npy") == expected


@pytest.fixture
def projected_dataset(tmp_path):
    rng = np.random.default_rng(4)
    mapping = {"grid_mapping_name": "transverse_mercator", "GeoTransform": "499985 30 0 -15 0 30"}
    attributes = {
        "units": "m",
        "standard_name": "surface_altitude",
        "grid_mapping": "crs",
        "actual_range": [0.0, 1.0],
    }
    dataset = xarray.Dataset(
        {"height": (("y", "x"), rng.random((12, 16)), attributes), "crs": ((), 0, mapping)},
        {
            "y": ("y", 30.0 * np.arange(12), {"units": "m"}),
            "x": ("x", 5e5 + 30 * np.arange(16), {"units": "m"}),
            "lat": (("y", "x"), rng.random((12, 16)), {"units": "degrees_north"}),
            "level": ((), 2.5, {"units": "m"}),
        },
        {"title": "terrain", "geospatial_lat_min": 0.0},
    )
    dataset.to_netcdf(tmp_path / "x.nc")
    return dataset


def test_filter_preserves_projection(gsig, tmp_path, device, projected_dataset):
    gsig("conv", "x.nc", "gauss:2", "--device", device, "-o", "y.nc")
    gsig("convert", "y.nc", "-o", "z.nc")
    with xarray.open_dataset(tmp_path / "z.nc") as result:
        assert result[result.height.grid_mapping].attrs == projected_dataset.crs.attrs
        assert result.height.standard_name == "surface_altitude"
        assert "actual_range" not in result.height.attrs
        assert result.geospatial_lat_min == 0
        assert result.height.level == 2.5
        xarray.testing.assert_identical(result.height.lat, projected_dataset.lat)


@pytest.mark.parametrize("extension", ["npz", "mat"])
def test_intermediate_file_preserves_auxiliary_coordinates(
    gsig, tmp_path, projected_dataset, extension
):
    gsig("cut", "x.nc", "--where", "x=3:9", "-o", f"y.{extension}")
    (tmp_path / "x.nc").unlink()
    gsig("cut", f"y.{extension}", "--where", "y=2:7", "-o", "z.nc")
    with xarray.open_dataset(tmp_path / "z.nc") as result:
        xarray.testing.assert_identical(result.height.lat, projected_dataset.lat[2:7, 3:9])
        assert "auxiliary" not in result.gsig_meta


def test_pipes_preserve_auxiliary_coordinates(gsig, tmp_path, device, projected_dataset):
    content = (tmp_path / "x.nc").read_bytes()
    filtered = gsig("conv", "-", "gauss:2", "--device", device, "--to", "npz", stdin=content)
    gsig("convert", "-o", "y.nc", stdin=filtered.stdout)
    with xarray.open_dataset(tmp_path / "y.nc") as result:
        xarray.testing.assert_identical(result.height.lat, projected_dataset.lat)


@pytest.mark.parametrize("extension", ["npz", "nc"])
def test_inverse_transform_restores_auxiliary_coordinates(
    gsig, tmp_path, projected_dataset, extension
):
    gsig("dwt", "x.nc", "--wavelet", "haar", "--levels", 1, "-o", f"y.{extension}")
    gsig("idwt", f"y.{extension}", "-o", "z.nc")
    with xarray.open_dataset(tmp_path / "z.nc") as result:
        xarray.testing.assert_identical(result.height.lat, projected_dataset.lat)


def test_only_default_int16_fill_is_missing(gsig, tmp_path):
    with netCDF4.Dataset(tmp_path / "x.nc", "w") as file:
        file.createDimension("x", 3)
        file.createVariable("v", "i2", ("x",))[:2] = [-32768, 5]
    with netCDF4.Dataset(tmp_path / "x.nc") as file:
        expected = file["v"][:].astype("f4").filled(np.nan)
    assert expected[0] == -32768
    np.testing.assert_array_equal(load_array(gsig, "x.nc", "--missing", "keep"), expected)


def test_crop_drops_stale_extents(gsig, tmp_path, projected_dataset):
    gsig("cut", "x.nc", "--where", "x=3:9", "-o", "y.nc")
    with xarray.open_dataset(tmp_path / "y.nc") as result:
        assert result.crs.attrs == {"grid_mapping_name": projected_dataset.crs.grid_mapping_name}
        assert "geospatial_lat_min" not in result.attrs
        xarray.testing.assert_identical(result.height.lat, projected_dataset.lat[:, 3:9])
        assert result.title == "terrain"


@pytest.mark.usefixtures("projected_dataset")
def test_new_quantity_drops_standard_name(gsig, tmp_path):
    gsig("calc", "x.nc", "-e", "a>0.5", "-o", "y.nc")
    with xarray.open_dataset(tmp_path / "y.nc") as result:
        assert "standard_name" not in result.height.attrs
        assert result.height.grid_mapping == "crs"


@pytest.mark.parametrize("kind", ["netcdf", "hdf5"])
@pytest.mark.parametrize(
    ("stored", "attributes", "expected"),
    [
        (np.int16([1, 2, 3]), {"scale_factor": "0.5", "add_offset": "10"}, [10.5, 11, 11.5]),
        (np.float32([1, -999.9, 3]), {"missing_value": "-999.9"}, [1, np.nan, 3]),
        (np.int16([1, 2, 30]), {"valid_range": "2, 9"}, [np.nan, 2, np.nan]),
        (np.int16([1, 2, 9]), {"missing_value": np.int16([9, 8, 7, 6, 5, 2])}, [1, np.nan, np.nan]),
        (np.int8([1, -1, -2]), {"_Unsigned": "true", "missing_value": 255}, [1, np.nan, 254]),
    ],
)
def test_unusual_packing_attribute_forms_are_decoded(
    gsig, tmp_path, kind, stored, attributes, expected
):
    with h5py.File(tmp_path / "x.h5", "w") as file:
        file.create_dataset("v", data=stored).attrs.update(attributes)
        if kind == "netcdf":
            file.create_dataset("x", data=np.arange(3.0)).make_scale()
            file["v"].dims[0].attach_scale(file["x"])
    actual = load_array(gsig, "x.h5", "--from", kind, "--missing", "keep")
    np.testing.assert_array_equal(actual, expected)
