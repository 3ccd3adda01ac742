"""Operands, reduction inputs and joined tables are matched by name, coordinate and unit."""

import io
import itertools

import nibabel
import numpy as np
import pandas
import pytest
import tifffile
import xarray
from helpers import assert_close, get_main_array, read_arrays, read_table, write_imagej
from PIL import Image
from scipy import signal


def make_noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def read_frame(process):
    return pandas.read_csv(io.BytesIO(process.stdout))


@pytest.fixture
def write_csv(tmp_path):
    def write(name, header, *columns):
        rows = np.column_stack(columns)
        np.savetxt(tmp_path / name, rows, delimiter=",", header=header, comments="", fmt="%.15g")

    return write


@pytest.fixture
def write_netcdf(tmp_path):
    def write(name, field):
        field.to_dataset(name=field.name or "v").to_netcdf(tmp_path / name)

    return write


@pytest.fixture
def assert_inputs_match(gsig, device):
    """Asserts that the second file converts to the grid of the first, with values `expected`."""

    def check(first, second, expected):
        total = gsig("calc", first, second, "-e", "a+2*b", "--device", device)
        assert_close(get_main_array(total), 3 * expected)
        for statistic in "--mean", "--median":
            reduced = gsig("reduce", first, second, statistic, "file", "--device", device)
            assert_close(get_main_array(reduced), expected)

    return check


@pytest.fixture
def assert_inputs_refused(gsig):
    def check(first, second, expected_error):
        assert expected_error in gsig("calc", first, second, "-e", "a-b", code=1).stderr
        assert expected_error in gsig("reduce", first, second, "--mean", "file", code=1).stderr

    return check


def make_scan(image_type=nibabel.Nifti1Image, angle=0.0, shift=0.0):
    affine = np.diag([2, 3, 4, 1.0])
    affine[:3, :3] = nibabel.eulerangles.euler2mat(z=angle) @ affine[:3, :3]
    affine[:3, 3] = -10 + shift, 20, 7
    return image_type(make_noise(5, 6, 7).astype("f4"), affine)


@pytest.mark.parametrize("order", list(itertools.permutations(range(3)))[::2])
@pytest.mark.parametrize("signs", [(-1, 1, 1), (1, -1, -1)])
@pytest.mark.parametrize("form_name", ["sform", "qform", "nifti2"])
def test_scan_is_reoriented_by_its_affine(tmp_path, assert_inputs_match, order, signs, form_name):
    scan = make_scan(
        nibabel.Nifti2Image if form_name == "nifti2" else nibabel.Nifti1Image, angle=0.3
    )
    other = scan.as_reoriented(np.column_stack([order, signs]))
    if form_name == "qform":
        other.set_qform(other.affine, code=1)
        other.set_sform(None, code=0)
    nibabel.save(scan, tmp_path / "a.nii")
    nibabel.save(other, tmp_path / "b.nii")
    assert_inputs_match("a.nii", "b.nii", scan.get_fdata().T)


def test_correlation_reorients_scan(gsig, tmp_path, device):
    nibabel.save(make_scan(), tmp_path / "a.nii")
    nibabel.save(make_scan().slicer[:0:-1], tmp_path / "b.nii")
    table = read_table(
        gsig("xcorr", "a.nii", "b.nii", "--normalize", "coeff", "--peak", "--device", device)
    )
    assert [table[name][0] for name in ("dz", "dy", "dx")] == pytest.approx([0] * 3, abs=0.2)


@pytest.mark.parametrize(
    ("change", "expected_error"),
    [({"angle": 0.2}, "parallel to no axis"), ({"shift": 4}, "2 samples after")],
)
def test_scans_on_different_grids_are_rejected(
    gsig, tmp_path, assert_inputs_refused, change, expected_error
):
    nibabel.save(make_scan(), tmp_path / "a.nii")
    nibabel.save(make_scan(**change), tmp_path / "b.nii")
    assert_inputs_refused("a.nii", "b.nii", expected_error)
    assert not get_main_array(gsig("calc", "a.nii", "b.nii", "-e", "a-b", "--spacing", "1mm")).any()


def make_field(latitudes=(10, 5, 0, -5), longitudes=(0, 90, 180, 270)):
    coordinates = {
        "lat": ("lat", np.array(latitudes, float), {"units": "degrees_north"}),
        "lon": ("lon", np.array(longitudes, float), {"units": "degrees_east"}),
    }
    return xarray.DataArray(make_noise(4, 4), coordinates, ("lat", "lon"))


FIELD_CHANGES = {
    "ascending": lambda field: field.sortby("lat"),
    "transposed": lambda field: field.sortby("lon", ascending=False).T,
    "rolled": lambda field: field.assign_coords(
        lon=field.lon.copy(data=(field.lon.values + 180) % 360 - 180)
    ).sortby("lon"),
}


@pytest.mark.parametrize("change", FIELD_CHANGES)
@pytest.mark.parametrize("latitudes", [(10, 5, 0, -5), (60, 20, 5, 0)])
def test_fields_pair_by_coordinate(write_netcdf, assert_inputs_match, change, latitudes):
    field = make_field(latitudes)
    write_netcdf("a.nc", field)
    write_netcdf("b.nc", FIELD_CHANGES[change](field))
    assert_inputs_match("a.nc", "b.nc", field.values)


@pytest.mark.parametrize(
    ("latitudes", "expected_error"),
    [((20, 15, 10, 5), "2 samples before"), ((10, 8, 6, 4), "step"), ((10, 5, 1, -5), "lacks")],
)
def test_fields_on_different_grids_are_rejected(
    write_netcdf, assert_inputs_refused, latitudes, expected_error
):
    write_netcdf("a.nc", make_field())
    write_netcdf("b.nc", make_field(latitudes))
    assert_inputs_refused("a.nc", "b.nc", expected_error)


def test_common_crops_reversed_fields_to_their_overlap(gsig, write_netcdf, device):
    first, second = make_field(), make_field((5, 10, 15, 20))
    write_netcdf("a.nc", first)
    write_netcdf("b.nc", second)
    process = gsig("calc", "a.nc", "b.nc", "-e", "a-b", "--common", "--device", device)
    assert_close(get_main_array(process), (first - second).sel(lat=[10, 5]).values)


def test_dimensions_pair_by_name(gsig, write_netcdf, assert_inputs_match):
    coordinates = {"station": ["a", "b", "c"]}
    field = xarray.DataArray(make_noise(3, 3, 3), coordinates, ("station", "member", "run"))
    write_netcdf("a.nc", field)
    write_netcdf("b.nc", field.isel(station=[2, 0, 1]).T)
    write_netcdf("mean.nc", field.mean("run"))
    assert_inputs_match("a.nc", "b.nc", field.values)
    anomaly = get_main_array(gsig("calc", "a.nc", "mean.nc", "-e", "a-b"))
    assert_close(anomaly, (field - field.mean("run")).values)


@pytest.mark.parametrize(("calendar", "days"), [("standard", 366), ("noleap", 365)])
def test_time_axes_with_different_epochs_pair_by_date(gsig, write_netcdf, calendar, days):
    values = make_noise(400)
    for name, year, part in ("a.nc", 2000, values), ("b.nc", 2001, values[days:]):
        attributes = {"units": f"days since {year}-01-01", "calendar": calendar}
        time = ("time", np.arange(len(part), dtype=float), attributes)
        write_netcdf(name, xarray.DataArray(part, {"time": time}, "time"))
    assert_close(get_main_array(gsig("calc", "a.nc", "b.nc", "-e", "a+b")), 2 * values[days:])


@pytest.mark.parametrize("start", [0.5, 0.503, 100])
@pytest.mark.parametrize("operand", [["b.csv"], ["b.csv", "--with", "next"]])
def test_peak_lag_accounts_for_start_times(gsig, write_csv, device, start, operand):
    values, time = make_noise(1050), np.arange(1000) / 100
    write_csv("a.csv", "time,v", time, values[:1000])
    write_csv("b.csv", "time,v", time + start, values[50:])
    table = read_frame(gsig("xcorr", "a.csv", *operand, "--peak", "--device", device))
    assert table["seconds"][0] == pytest.approx(0.5 - start, abs=5e-4)


def test_max_lag_is_centred_on_equal_times(gsig, write_csv, device):
    values, time = make_noise(250), np.arange(200) / 100
    write_csv("a.csv", "time,v", time, values[:200])
    write_csv("b.csv", "time,v", time + 0.5, values[50:])
    result = read_arrays(gsig("xcorr", "a.csv", "b.csv", "--max-lag", 5, "--device", device))
    assert result["lag"].tolist() == list(range(-5, 6))
    assert_close(result["data"], signal.correlate(values[:200], values[50:])[244:255])


def test_samples_at_different_times_are_not_combined(gsig, write_csv):
    for name, start in ("a.csv", 0), ("b.csv", 5), ("half.csv", 0.4):
        write_csv(name, "time (s),v", start + np.arange(20), make_noise(20))
    assert "--common" in gsig("calc", "a.csv", "half.csv", "-e", "a-b", code=1).stderr
    assert "--t0 0" in gsig("reduce", "a.csv", "b.csv", "--mean", "file", code=1).stderr
    mean = gsig("reduce", "a.csv", "b.csv", "--mean", "file", "--t0", 0)
    assert_close(get_main_array(mean), make_noise(20))


def test_channels_pair_by_name(gsig, write_csv, assert_inputs_match, device):
    values, time = make_noise(3, 300), np.arange(300) / 100
    write_csv("a.csv", "time,Cz,Pz,Oz", time, *values)
    write_csv("b.csv", "time,OZ,Cz,Pz", time, *values[[2, 0, 1]])
    assert_inputs_match("a.csv", "b.csv", values)
    table = read_table(gsig("xcorr", "a.csv", "b.csv", "--peak", "--device", device))
    assert table["lag"] == pytest.approx([0] * 3, abs=0.01)
    by_index = gsig("calc", "a.csv", "b.csv", "-e", "a-b", "--with-channel", "1,2,3")
    assert_close(get_main_array(by_index), values - values[[2, 0, 1]])


@pytest.mark.parametrize("header", ["time,i (mA),u (V)", "time,i,u\ns,mA,V"])
def test_channel_with_another_unit_is_rejected(write_csv, assert_inputs_refused, header):
    write_csv("a.csv", "time,u (mV),i (mA)", np.arange(10), *make_noise(2, 10))
    write_csv("b.csv", header, np.arange(10), *make_noise(2, 10))
    assert_inputs_refused("a.csv", "b.csv", "channel 'u' is in mV")


def test_partly_shared_channel_names_are_rejected(write_csv, assert_inputs_refused):
    write_csv("a.csv", "Cz,Pz", *make_noise(2, 10))
    write_csv("b.csv", "Cz,Oz", *make_noise(2, 10))
    assert_inputs_refused("a.csv", "b.csv", "'Pz'")


@pytest.mark.parametrize(
    ("unit", "other_unit", "ratio"),
    [
        ("mV", "uV", 1e3),
        ("µV", "V", 1e-6),
        ("hPa", "Pa", 100),
        ("m s-1", "km/h", 3.6),
        ("mV^2/Hz", "uV^2/Hz", 1e6),
    ],
)
def test_values_are_converted_to_first_unit(
    write_netcdf, assert_inputs_match, unit, other_unit, ratio
):
    field = make_field()
    write_netcdf("a.nc", field.assign_attrs(units=unit))
    write_netcdf("b.nc", (field * ratio).assign_attrs(units=other_unit))
    assert_inputs_match("a.nc", "b.nc", field.values)


def test_different_quantities_multiply_but_do_not_average(gsig, write_csv, assert_inputs_refused):
    values = make_noise(10)
    for name, unit in ("a", "mV"), ("b", "A"), ("kelvin", "K"), ("celsius", "degC"):
        write_csv(f"{name}.csv", f"time,v\ns,{unit}", np.arange(10), values)
    assert_close(get_main_array(gsig("calc", "a.csv", "b.csv", "-e", "a*b")), values**2)
    assert "in mV" in gsig("calc", "a.csv", "b.csv", "-e", "abs(a-b)", code=1).stderr
    assert "in mV" in gsig("reduce", "a.csv", "b.csv", "--mean", "file", code=1).stderr
    assert_inputs_refused("kelvin.csv", "celsius.csv", "degC")


def test_reduction_rejects_differently_named_signals(gsig, write_csv):
    write_csv("a.csv", "time,temperature", np.arange(10), np.full(10, 20))
    write_csv("b.csv", "time,pressure", np.arange(10), np.full(10, 1000))
    arguments = ["reduce", "a.csv", "b.csv", "--mean", "file"]
    assert "'pressure'" in gsig(*arguments, code=1).stderr
    assert_close(get_main_array(gsig(*arguments, "--channel", 1)), np.full(10, 510))


def test_different_bit_depths_are_rejected_except_for_mask(gsig, tmp_path, assert_inputs_refused):
    pixels = np.arange(64, dtype="u1").reshape(8, 8)
    pixels16 = pixels.astype("u2") * 257
    Image.fromarray(pixels).save(tmp_path / "a.png")
    Image.fromarray(pixels16).save(tmp_path / "b.png")
    Image.fromarray(pixels % 2).save(tmp_path / "mask.png")
    assert_inputs_refused("a.png", "b.png", "--bits 16")
    masked = gsig("calc", "b.png", "mask.png", "-e", "a*b")
    assert_close(get_main_array(masked), pixels16 * (pixels % 2))


@pytest.mark.parametrize("command", ["conv", "xcorr", "align"])
def test_operand_with_another_pixel_size_is_rejected(gsig, tmp_path, command):
    for name, size in ("a.tif", 0.2), ("b.tif", 0.5):
        write_imagej(tmp_path / name, make_noise(9, 9).astype("f4"), "YX", size)
    assert "0.2 um in a.tif and 0.5 um in b.tif" in gsig.expect_error(
        command, "a.tif", "--with" if command != "conv" else "-k", "b.tif"
    )


def test_segments_broadcast_against_channels(gsig, write_csv, device):
    values = make_noise(2, 50)
    write_csv("a.csv", "v", values.ravel())
    write_csv("b.csv", "u,v", *values)
    chain = ["cut", "a.csv", "--every", 50, "then", "xcorr", "--with", "b.csv"]
    expected = [[signal.correlate(segment, channel) for channel in values] for segment in values]
    assert_close(get_main_array(gsig(*chain, "--device", device)), np.array(expected))


def test_joined_values_share_one_unit(gsig, write_csv):
    impulse = np.eye(10)[5]
    write_csv("a.csv", "time,v\ns,mV", np.arange(10), impulse)
    write_csv("b.csv", "time,v\ns,uV", np.arange(10), 2000 * impulse)
    write_csv("c.csv", "time,v\ns,A", np.arange(10), impulse)
    means = read_frame(gsig("reduce", "a.csv", "b.csv", "--mean", "time"))
    assert means.iloc[:, -1].tolist() == pytest.approx([0.1, 0.2])
    peaks = read_frame(gsig("peaks", "a.csv", "b.csv", "--prominence", 0))
    assert peaks["value"].tolist() == peaks["prominence"].tolist() == [1, 2]
    regions = read_frame(gsig("regions", "a.csv", "b.csv", "--above", 0.5))
    assert regions["sum"].tolist() == regions["max"].tolist() == [1, 2]
    assert "is in A" in gsig("peaks", "a.csv", "c.csv", code=1).stderr


def test_joined_times_share_one_unit(gsig, write_csv):
    impulse = np.eye(10)[5]
    write_csv("a.csv", "time (s),v", np.arange(10), impulse)
    write_csv("b.csv", "time (day),v", np.arange(10), impulse)
    write_csv("c.csv", "v", impulse)
    assert read_frame(gsig("peaks", "a.csv", "b.csv"))["time"].tolist() == [5, 5 * 86400]
    assert "in samples" in gsig("peaks", "a.csv", "c.csv", code=1).stderr


def test_joined_lengths_and_areas_share_one_unit(gsig, tmp_path):
    spot = np.zeros((16, 16), "u1")
    spot[6, 10] = 200
    for name, unit, size in ("a.tif", "um", 0.5), ("b.tif", "nm", 250):
        options = {"resolution": (1 / size, 1 / size), "metadata": {"unit": unit}}
        tifffile.imwrite(tmp_path / name, spot, imagej=True, **options)
    assert read_frame(gsig("peaks", "a.tif", "b.tif"))["x_um"].tolist() == [5, 2.5]
    regions = read_frame(gsig("regions", "a.tif", "b.tif", "--above", 100))
    assert regions["area_um2"].tolist() == [0.25, 0.0625]


def test_joined_channels_are_numbered_as_in_first_input(gsig, write_csv):
    write_csv("a.csv", "u,v", np.full(4, 1), np.full(4, 2))
    write_csv("b.csv", "v,u", np.full(4, 2), np.full(4, 1))
    table = read_frame(gsig("reduce", "a.csv", "b.csv", "--mean", "time"))
    assert table["channel"].tolist() == table["value"].tolist() == [1, 2, 2, 1]
