"""Input options: rate, channels, time range and missing values."""

import json

import numpy as np
import pytest
from helpers import load_array


@pytest.fixture
def convert_array(gsig, tmp_path):
    """Passes an array through `gsig convert` with the given flags."""

    def call(array, *flags):
        np.save(tmp_path / "x.npy", array)
        return load_array(gsig, "x.npy", *flags)

    return call


@pytest.fixture
def table(tmp_path):
    rows = "".join(f"{5 + n / 10},{n},{100 + n},{200 + n}\n" for n in range(50))
    (tmp_path / "x.csv").write_text("time,north,east,up\n" + rows)


def get_converted_info(gsig, *args):
    return json.loads(gsig("info", "--json", stdin=gsig("convert", *args).stdout).stdout)


@pytest.mark.parametrize("shape", [(5, 40), (5, 3, 40)])
@pytest.mark.parametrize(
    ("flags", "index"),
    [
        ("--channel 2", np.s_[1]),
        ("--channel 5,1-3,1", np.s_[[4, 0, 1, 2, 0]]),
        ("--start 7", np.s_[..., 7:]),
        ("--duration 1", np.s_[..., :1]),
        ("--fs 10 --start 0.3 --duration 0.7 --channel 3-4", np.s_[2:4, ..., 3:10]),
    ],
)
def test_selection_equals_slicing(convert_array, shape, flags, index):
    array = np.arange(np.prod(shape), dtype=np.int16).reshape(shape)
    assert np.array_equal(convert_array(array, *flags.split()), array[index])


def test_selection_from_chunked_input_equals_slice(gsig, tmp_path):
    array = np.arange(3 * 7_000_001, dtype=np.int32).reshape(3, -1)
    np.savez(tmp_path / "x.npz", data=array)
    part = gsig("convert", "x.npz", "--channel", "3,1", "--start", 11, "--to", "raw").stdout
    assert part == array[[2, 0], 11:].tobytes()


@pytest.mark.usefixtures("table")
def test_selection_preserves_names_and_shifts_start(gsig):
    info = get_converted_info(gsig, "x.csv", "--channel", "up,1", "--start", 1.5, "--duration", 2)
    assert info["channel_names"] == ["up", "north"]
    assert (info["start"], info["duration"]) == pytest.approx((6.5, 2))


def test_unnamed_channels_preserve_their_numbers(gsig, tmp_path):
    np.save(tmp_path / "x.npy", np.zeros((4, 9)))
    info = get_converted_info(gsig, "x.npy", "--channel", "4,2")
    assert info["channel_names"] == ["Channel 4", "Channel 2"]


@pytest.mark.usefixtures("table")
@pytest.mark.parametrize(
    ("flags", "expected_error"),
    [
        ("--channel 2-4", "no channel 4; it has 3"),
        ("--channel nroth", "no channel 'nroth'; did you mean 'north'?"),
        ("--start 5", "--start 5 is past its end: it lasts 5 s"),
        ("--start 1e300", "--start 1e+300 is past its end: it lasts 5 s"),
        ("--duration 0.01", "--duration 0.01 is less than one sample"),
    ],
)
def test_selection_outside_input_is_rejected(gsig, flags, expected_error):
    assert (
        gsig.expect_error("convert", "x.csv", *flags.split(), "-q")
        == f"gsig: x.csv: {expected_error}"
    )


@pytest.mark.usefixtures("table")
def test_duration_past_end_is_clamped_with_warning(gsig):
    process = gsig("convert", "x.csv", "--channel", 1, "--start", 4, "--duration", 9, "--to", "raw")
    assert np.array_equal(np.frombuffer(process.stdout), np.arange(40, 50))
    assert "only 1 s" in process.stderr


@pytest.mark.usefixtures("table")
@pytest.mark.parametrize("flag", ["--channel", "--start", "--duration", "--fs"])
def test_coefficients_reject_selection_and_rate_options(gsig, flag):
    gsig("cwt", "x.csv", "-o", "c.npz")
    assert "to cwt" in gsig.expect_error("icwt", "c.npz", flag, 1)


@pytest.mark.usefixtures("table")
def test_fs_overrides_file_rate_with_warning(gsig):
    assert get_converted_info(gsig, "x.csv", "--fs", 20)["rate"] == 20
    assert "--fs 20" in gsig("convert", "x.csv", "--fs", 20).stderr
    assert "--fs" not in gsig("convert", "x.csv", "--fs", 10).stderr
    assert gsig("convert", "x.csv", "--fs", 20, "-q").stderr == ""


def test_time_unit_propagates_and_requires_rate(gsig, tmp_path):
    np.save(tmp_path / "x.npy", np.zeros(40))
    info = get_converted_info(gsig, "x.npy", "--fs", 4, "--time-unit", "year")
    assert (info["duration"], info["time_unit"]) == (10, "year")
    assert "add --fs" in gsig.expect_error("convert", "x.npy", "--time-unit", "year")


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "complex128"])
@pytest.mark.parametrize("position", [0, 511, 512, 1023, 1200])
def test_error_names_first_missing_value(gsig, tmp_path, dtype, position):
    array = np.full(1201, np.finfo(dtype).max, dtype)
    (array.imag if array.dtype.kind == "c" else array)[position] = -np.inf
    array[position + 600 :] = np.nan
    np.save(tmp_path / "x.npy", array)
    assert f"x.npy: sample {position} is infinite" in gsig.expect_error("convert", "x.npy")


def test_missing_value_index_is_relative_to_file(gsig, tmp_path):
    array = np.zeros((3, 100))
    array[0, 50] = array[2, 5] = array[2, 70] = np.nan
    np.save(tmp_path / "x.npy", array)
    assert "channel 1, sample 50 is NaN" in gsig.expect_error("cwt", "x.npy")
    assert "channel 3, sample 70 " in gsig.expect_error(
        "cwt", "x.npy", "--channel", 3, "--start", 10
    )
    gsig("cwt", "x.npy", "--channel", 2)


def test_rows_of_selected_channel_are_not_reported_as_channels(gsig, tmp_path):
    x = np.zeros((2, 30, 4), np.float32)
    x[1, 29, 3] = np.nan
    np.save(tmp_path / "x.npy", x)
    assert "element (29, 3)" in gsig.expect_error("convert", "x.npy", "--channel=2", "-o", "y.npy")


def test_missing_value_in_late_chunk_leaves_no_output(gsig, tmp_path):
    array = np.zeros((2, 3, 4_000_000), np.float32)
    array[1, 2, -1] = np.nan
    np.savez(tmp_path / "x.npz", data=array)
    message = gsig.expect_error("convert", "x.npz", "--max-memory", "80M", "-o", "y.npy")
    assert "x.npz: element (1, 2, 3999999) of data is NaN" in message
    assert [path.name for path in tmp_path.iterdir()] == ["x.npz"]


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex128"])
def test_missing_values_are_filled_per_channel(convert_array, dtype):
    rng = np.random.default_rng(0)
    array = rng.standard_normal((3, 700)).astype(dtype)
    array *= 1 + 2j if array.dtype.kind == "c" else 1
    is_missing = rng.random(array.shape) < 0.3
    is_missing[0, -3:] = is_missing[1, :2] = True
    array[is_missing] = rng.choice([np.nan, np.inf], is_missing.sum())
    n = np.arange(700)
    expected = [
        np.interp(n, n[~row_mask], row[~row_mask])
        for row, row_mask in zip(array, is_missing, strict=True)
    ]
    np.testing.assert_allclose(
        convert_array(array, "--missing", "interpolate"), expected, atol=1e-6
    )
    assert np.array_equal(convert_array(array, "--missing", "zero"), np.where(is_missing, 0, array))


def test_empty_cells_are_filled_and_counted(gsig):
    process = gsig(
        "convert", "--missing", "interpolate", "--to", "raw", stdin=b"a;b\n1;9\n;7\n5;8\n"
    )
    assert np.frombuffer(process.stdout).tolist() == [1, 3, 5, 9, 7, 8]
    assert "interpolated 1 missing value" in process.stderr


def test_channel_with_no_values_cannot_be_interpolated(gsig, tmp_path):
    np.save(tmp_path / "x.npy", [[1, 2], [np.nan, np.nan]])
    assert "whole channel" in gsig.expect_error("convert", "x.npy", "--missing", "interpolate")
