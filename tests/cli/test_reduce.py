"""reduce and normalize, against NumPy and SciPy."""

import io
import warnings

import numpy as np
import pytest
import pywt
from helpers import assert_close, encode_npy, read_arrays, read_axes, read_table
from scipy import signal, stats
from scipy.io import wavfile

NAMES = ["segment", "channel", "time"]
STATISTICS = {
    "mean": np.nanmean,
    "sum": np.nansum,
    "min": np.nanmin,
    "max": np.nanmax,
    "median": np.nanmedian,
    "std": np.nanstd,
    "rms": lambda x, axis: np.sqrt(np.nanmean(abs(x) ** 2, axis)),
}


def run_to_array(gsig, x, *args):
    return np.load(io.BytesIO(gsig(*args, "--to", "npy", stdin=encode_npy(x)).stdout))


def assert_close_with_nans(actual, expected, tolerance=1e-5):
    assert (np.isnan(actual) == np.isnan(expected)).all()
    assert_close(np.nan_to_num(actual), np.nan_to_num(np.asarray(expected)), tolerance)


@pytest.mark.parametrize("seed", range(28))
def test_statistics_equal_numpy_on_random_shapes(gsig, device, seed):
    rng = np.random.default_rng(seed)
    name, dtype = list(STATISTICS)[seed % 7], ["f4", "f8", "i2", "c8"][seed % 4]
    shape = rng.integers(1, [6, 9, 300])
    x = (
        100 * rng.normal(size=shape) + (50j * rng.normal(size=shape) if dtype == "c8" else 0)
    ).astype(dtype)
    if dtype != "i2" and seed % 3:
        x[rng.random(shape) < 0.2] = np.nan
    axes = tuple(sorted(rng.choice(3, rng.integers(1, 4), replace=False)))
    exact = x.astype("c16" if dtype == "c8" else "f8")
    exact = abs(exact) if dtype == "c8" and name in ("min", "max", "median") else exact
    with warnings.catch_warnings(action="ignore"):
        expected = STATISTICS[name](exact, axes)
    args = [
        "reduce",
        f"--{name}",
        ",".join(NAMES[axis] for axis in axes),
        "--axes",
        ",".join(NAMES),
    ]
    actual = run_to_array(gsig, x, *args, "--missing", "keep", "--device", device)
    assert_close_with_nans(actual, expected, 1e-11 if dtype == "f8" else 1e-5)


def test_statistics_apply_in_order_and_sum_in_double(gsig, device):
    x = (1e4 + np.random.default_rng(0).normal(size=(3, 300000))).astype("f4")
    actual = run_to_array(gsig, x, "reduce", "--std", "-1", "--max", "0", "--device", device)
    assert actual == pytest.approx(x.astype("f8").std(1).max(), rel=1e-6)


def test_bins_are_centered_and_remainder_is_reported(gsig, device):
    x = np.random.default_rng(0).normal(size=(2, 1003))
    process = gsig(
        "reduce",
        "--max",
        "time",
        "--every",
        "0.1s",
        "--fs",
        100,
        "--dims",
        1,
        "--device",
        device,
        stdin=encode_npy(x),
    )
    assert_close(read_arrays(process)["data"], x[:, :1000].reshape(2, 100, 10).max(2), 0)
    time = read_axes(gsig, stdin=process.stdout)[1]
    assert (time["start"], time["step"] / time["rate"]) == pytest.approx((0.045, 0.1))
    assert "last 3 of 1003" in process.stderr


def test_pixel_binning_equals_block_mean(gsig, device):
    x = np.random.default_rng(0).normal(size=(3, 13, 20))
    actual = run_to_array(gsig, x, "reduce", "--mean", "y,x", "--every", 4, "--device", device)
    assert_close(actual, x[:, :12].reshape(3, 3, 4, 5, 4).mean((2, 4)), 1e-12)


def test_argmax_yields_coordinate(gsig, device):
    t = np.arange(2000) / 1000
    x = encode_npy(np.cos(2 * np.pi * 50 * t) * np.exp(-(((t - 1.2) / 0.1) ** 2)))
    cwt = ["cwt", "--fs", 1000, "--t0", 5, "--device", device, "then", "reduce"]
    for args, expected in [
        (["--max", "freq", "--argmax", "time"], 6.2),
        (["--rms", "time", "--argmax", "freq"], 50),
    ]:
        assert read_table(gsig(*cwt, *args, stdin=x))["value"] == pytest.approx(
            [expected], rel=0.035 if expected == 50 else 1e-9
        )


def test_itc_is_magnitude_of_mean_unit_phasor(gsig, device):
    rng = np.random.default_rng(0)
    x = 1 + rng.normal(size=(30, 50)) + 1j * rng.normal(size=(30, 50))
    x[3] = 0
    expected = abs(np.sign(x).mean(0))
    assert_close(run_to_array(gsig, x, "reduce", "--itc", "0", "--device", device), expected, 1e-12)
    assert "real" in gsig.expect_error("reduce", "--itc", "0", stdin=encode_npy(x.real))


def test_coefficients_are_reduced_incrementally(gsig, device):
    x = np.random.default_rng(0).normal(size=(3, 60000)).astype("f4")
    cwt = ["cwt", "--fs", 100, "--dims", 1, "--values", "power", "--device", device]
    original = read_arrays(gsig(*cwt, stdin=encode_npy(x)))
    for name, axis in [("median", 2), ("std", 0), ("mean", 1)]:
        process = gsig(*cwt, "then", "reduce", f"--{name}", axis, stdin=encode_npy(x))
        arrays = read_arrays(process)
        assert_close(arrays["cfs"], STATISTICS[name](original["cfs"].astype("f8"), axis))
        assert set(arrays) - {"meta", "cfs"} == [{"freq", "coi"}, set(), {"freq"}][axis]


def test_dwt_bands_reduce_to_table_rows(gsig, device):
    x = np.random.default_rng(0).normal(size=500)
    process = gsig(
        "dwt",
        "--wavelet",
        "db2",
        "--levels",
        2,
        "--boundary",
        "symmetric",
        "--device",
        device,
        "then",
        "reduce",
        "--rms",
        "time",
        "then",
        "calc",
        "-e",
        "a^2",
        stdin=encode_npy(x),
    )
    rows = [line.split(",") for line in process.stdout.decode().splitlines()]
    assert rows[0] == ["band", "level", "value"]
    expected = dict(
        zip(["approx", "detail2", "detail1"], pywt.wavedec(x, "db2", level=2), strict=True)
    )
    assert {row[0]: float(row[2]) for row in rows[1:]} == pytest.approx(
        {name: np.mean(band**2) for name, band in expected.items()}
    )


@pytest.fixture
def frames(tmp_path):
    stack = np.random.default_rng(0).normal(size=(9, 20, 30)).astype("f4")
    (tmp_path / "in").mkdir()
    for index, frame in enumerate(stack):
        np.save(tmp_path / "in" / f"{index}.npy", frame)
    return stack.astype("f8")


@pytest.mark.parametrize("name", STATISTICS)
@pytest.mark.parametrize(("names", "axes"), [("file", 0), ("file,y", (0, 1))])
def test_file_axis_reduction_is_independent_of_thread_count(
    gsig, frames, device, name, names, axes
):
    outputs = [
        gsig("reduce", "in", f"--{name}", names, "--to", "npy", "-j", j, "--device", device).stdout
        for j in (1, 4)
    ]
    assert outputs[0] == outputs[1]
    assert_close(np.load(io.BytesIO(outputs[0])), STATISTICS[name](frames, axes))


def test_stages_run_before_and_after_file_reduction(gsig, frames):
    process = gsig(
        "calc",
        "in",
        "-e",
        "a^2",
        "then",
        "reduce",
        "--max",
        "x",
        "--mean",
        "file",
        "--sum",
        "all",
        "then",
        "calc",
        "-e",
        "-a",
    )
    assert read_table(process)["value"] == pytest.approx([-(frames**2).max(2).mean(0).sum()])
    assert_close(
        np.load(io.BytesIO(gsig("reduce", "in", "--argmax", "file", "--to", "npy").stdout)),
        frames.argmax(0) + 1.0,
        0,
    )


def test_failed_file_is_excluded_and_counted(gsig, tmp_path, frames):
    np.save(tmp_path / "in" / "3.npy", np.zeros((5, 5)))
    (tmp_path / "in" / "5.npy").write_bytes(b"\x93NUMPY")
    process = gsig("reduce", "in", "--mean", "file", "-o", "mean.npy", code=1)
    assert "3.npy: its result is (5, 5)" in process.stderr
    assert "2 of 9 inputs failed" in process.stderr
    assert_close(np.load(tmp_path / "mean.npy"), np.delete(frames, [3, 5], 0).mean(0))


def test_batch_scalars_join_in_one_table(gsig, tmp_path):
    signals = np.random.default_rng(0).normal(size=(2, 100, 2)).astype("f4")
    for name, audio in zip("ab", signals, strict=True):
        wavfile.write(tmp_path / f"{name}.wav", 8000, audio)
    table = read_table(gsig("reduce", "a.wav", "b.wav", "--std", "time"))
    assert table.dtype.names == ("file_", "channel", "value")
    assert_close(table["value"], signals.std(1).ravel())


@pytest.mark.parametrize(
    ("command", "code", "expected_error"),
    [
        ("reduce a.wav --mean freq", 1, "its axes are channel, time"),
        ("reduce a.wav --argmax all", 1, "one axis"),
        ("reduce a.wav --mean time --every 3mm", 1, "3mm does not measure"),
        ("reduce a.wav --mean time --every 9s", 1, "has 100"),
        ("reduce a.wav", 2, "needs a statistic"),
        ("reduce a.wav a.wav --mean file --shard 1/2 -o m.npy", 2, "gsig reduce DIR/"),
        ("reduce a.wav a.wav --mean file -o out/", 2, "one result"),
        ("normalize a.wav --baseline=-1s:0s", 1, "outside its time axis"),
        ("normalize a.wav --baseline 0.5s:2s", 1, "outside its time axis"),
        ("normalize a.wav --whiten 5s", 1, "its length, 100"),
        ("normalize a.wav --decibels then normalize --decibels", 1, "already"),
        ("normalize a.wav --detrend --over all", 1, "one axis"),
        ("normalize a.wav", 2, "needs --demean"),
    ],
)
def test_invalid_request_fails_with_one_line_error(gsig, tmp_path, command, code, expected_error):
    wavfile.write(tmp_path / "a.wav", 100, np.ones((100, 2), "f4"))
    assert expected_error in gsig.expect_error(*command.split(), code=code)


def compute_zscore(x, baseline, axis):
    return (x - np.nanmean(baseline, axis, keepdims=True)) / np.nanstd(
        baseline, axis, keepdims=True
    )


NORMALIZATIONS = {
    "--demean": lambda x: x - np.nanmean(x, 2, keepdims=True),
    "--zscore": lambda x: compute_zscore(x, x, 2),
    "--zscore --over segment,time": lambda x: compute_zscore(x, x, (0, 2)),
    "--zscore --baseline 1s:3s": lambda x: compute_zscore(x, x[..., 10:30], 2),
    "--demean --baseline :2s": lambda x: x - np.nanmean(x[..., :20], 2, keepdims=True),
    "--baseline 1s:3s": lambda x: x / np.nanmean(x[..., 10:30], 2, keepdims=True),
    "--baseline median --over segment": lambda x: x / np.nanmedian(x, 0, keepdims=True),
    "--decibels": lambda x: 20 * np.log10(x),
}


@pytest.mark.parametrize("options", NORMALIZATIONS)
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_normalize_equals_numpy_with_missing_values(gsig, device, options, dtype):
    rng = np.random.default_rng(0)
    x = (1e4 + rng.normal(size=(7, 3, 90))).astype(dtype)
    x[rng.random(x.shape) < 0.05] = np.nan
    args = ["--axes", ",".join(NAMES), "--fs", 10, "--missing", "keep", "--device", device]
    actual = run_to_array(gsig, x, "normalize", *options.split(), *args)
    assert_close_with_nans(
        actual, NORMALIZATIONS[options](x.astype("f8")), 1e-6 if dtype == "f4" else 1e-11
    )


@pytest.mark.parametrize("dtype", ["f8", "c16"])
def test_detrend_equals_scipy(gsig, device, dtype):
    rng = np.random.default_rng(0)
    x = (rng.normal(size=(3, 500)) + np.arange(500) * (0.1 + (dtype == "c16") * 0.3j)).view("c16")
    x = x if dtype == "c16" else x.real
    assert_close(
        run_to_array(gsig, x, "normalize", "--detrend", "--dims", 1, "--device", device),
        signal.detrend(x),
        1e-11,
    )


def test_image_zscore_spans_pixels_and_constant_image_yields_zero(gsig):
    x = np.stack([np.arange(12.0).reshape(3, 4), np.full((3, 4), 0.1)])
    actual = run_to_array(gsig, x, "normalize", "--zscore", "--axes", "channel,y,x")
    assert_close(actual, np.stack([compute_zscore(x[0], x[0], None), np.zeros((3, 4))]), 1e-12)


def test_decibels_of_power_equal_those_of_magnitude(gsig, device):
    x = np.random.default_rng(0).normal(size=999)
    levels = [
        run_to_array(
            gsig,
            x,
            "cwt",
            "--values",
            values,
            "--device",
            device,
            "then",
            "normalize",
            "--baseline",
            "median",
            "--decibels",
        )
        for values in ["power", "magnitude", "complex"]
    ]
    magnitudes = run_to_array(gsig, x, "cwt", "--values", "magnitude")
    for level in levels:
        assert_close(
            level, 20 * np.log10(magnitudes / np.median(magnitudes, 1, keepdims=True)), 1e-8
        )


def test_whitened_noise_is_flat_with_unit_variance(gsig, device):
    noise = np.random.default_rng(0).normal(size=(2, 100003))
    x = 1e-20 * signal.lfilter([1], [1, -0.99], noise)
    white = run_to_array(
        gsig, x, "normalize", "--whiten", "2s", "--fs", 500, "--dims", 1, "--device", device
    )
    assert white[:, 500:-500].var(1) == pytest.approx([1, 1], abs=0.02)
    assert signal.welch(white, nperseg=64)[1][:, 2:-1] == pytest.approx(
        np.full((2, 30), 2), rel=0.1
    )


def test_segments_without_rate_are_numbered_from_one(run_on_array):
    x = np.ones(1000)
    x[300:400] = 9
    segments = ["cut", "--every", 100, "then", "reduce", "--rms", "time"]
    assert run_on_array(x, *segments, "--argmax", "segment", "--to", "npz")["data"] == 4
    assert run_on_array(x, *segments, "then", "calc", "-e", "segment")["data"].tolist() == [
        *range(1, 11)
    ]


def test_channel_bins_are_numbered_from_one(run_on_array):
    x = np.arange(6.0)[:, None] * np.ones(50)
    bins = ["reduce", "--axes", "channel,time", "--mean", "channel", "--every", 2]
    assert (run_on_array(x, *bins, "then", "reduce", "--argmax", "channel")["data"] == 3).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--mean all --std all", "no axis is left"),
        ("--min time --max all", "no axis is left"),
        ("--mean all then reduce --std all", "no axis is left"),
        ("--mean time --std time --every 4", "each bin the time axis"),
    ],
)
def test_second_statistic_of_same_axis_is_rejected(gsig, tmp_path, options, message):
    np.save(tmp_path / "x.npy", np.arange(64.0))
    assert message in gsig.expect_error("reduce", "x.npy", "--fs", 10, *options.split())


@pytest.mark.parametrize("axis", ["channel", "file"])
def test_std_and_median_of_phases_are_circular(gsig, tmp_path, device, axis):
    phases = np.pi + np.random.default_rng(0).normal(0, 0.3, (9, 20))
    points = np.exp(1j * phases)
    inputs = points if axis == "file" else [points]
    names = [f"{index}.npy" for index in range(len(inputs))]
    for name, values in zip(names, inputs, strict=True):
        np.save(tmp_path / name, values)
    args = ["calc", *names, "--fs", 1, "-e", "angle(a)", "--device", device, "then", "reduce"]
    gsig(*args, "--std", axis, "-o", "std.npy")
    np.testing.assert_allclose(np.load(tmp_path / "std.npy"), stats.circstd(phases, axis=0))
    gsig(*args, "--median", axis, "-o", "median.npy")
    expected = np.arctan2(np.median(points.imag, axis=0), np.median(points.real, axis=0))
    np.testing.assert_allclose(np.load(tmp_path / "median.npy"), expected)
