"""Lengths, positions and levels with units, and table columns with units."""

import numpy as np
import pytest
import pywt
from helpers import assert_close, assert_same, encode_npy, load_array, read_arrays, read_table
from scipy import ndimage, signal, stats

NOISE = np.random.default_rng(3).normal(size=(3, 2000)) * [[1], [5], [0.1]] + [[0], [40], [-3]]
STACK = np.random.default_rng(4).random((9, 20, 24))


@pytest.mark.parametrize(
    ("command", "with_unit", "unitless"),
    [
        ("peaks", "--min-distance 0.2s", "--min-distance 50"),
        ("peaks", "--min-distance 201ms", "--min-distance 51"),
        ("xcorr", "--max-lag 43ms", "--max-lag 10"),
        ("regions --above 0", "--min-area 12ms", "--min-area 3"),
        ("convert", "--start 0.05min --duration 500ms", "--start 3 --duration 0.5"),
        ("conv", "-k gauss:10ms", "-k gauss:2.5"),
        ("conv", "-k box:0.02s", "-k box:5"),
        ("conv", "-k bandpass:0.02kHz:40Hz", "-k bandpass:20:40"),
        ("cwt", "--fmin 2000mHz --fmax 0.1kHz", "--fmin 2 --fmax 100"),
        ("find", "--above -20dB", "--above 0.1"),
        ("threshold", "--value -20dB", "--value 0.1"),
        ("cwt --values power then find", "--above -10dB", "--above 0.1"),
    ],
)
def test_value_with_unit_equals_unitless_equivalent(gsig, command, with_unit, unitless):
    unit_result = gsig(*f"{command} {with_unit} --fs 0.25kHz".split(), stdin=encode_npy(NOISE[0]))
    assert (
        unit_result.stdout
        == gsig(*f"{command} {unitless} --fs 250".split(), stdin=encode_npy(NOISE[0])).stdout
    )


def test_min_distance_in_seconds_equals_scipy(gsig):
    table = read_table(
        gsig("peaks", "--fs", 250, "--min-distance", "0.2s", stdin=encode_npy(NOISE[0]))
    )
    assert table["index"].tolist() == signal.find_peaks(NOISE[0], distance=50)[0].tolist()


def test_min_distance_in_time_applies_across_frequencies(gsig):
    args = ["cwt", "--fs", "250", "then", "peaks", "--min-distance", "0.5s"]
    times = np.sort(read_table(gsig(*args, stdin=encode_npy(NOISE[0])))["time"])
    assert len(times) > 5
    assert np.diff(times).min() >= 0.5 - 1e-9


def test_min_distance_uses_per_axis_spacing(gsig):
    x = np.zeros((20, 30))
    x[5, 5], x[8, 5], x[5, 12], x[5, 20] = 4, 3, 2, 1
    table = read_table(
        gsig("peaks", "--spacing", "4um,1um", "--min-distance", "10um", stdin=encode_npy(x))
    )
    assert list(zip(table["y_um"], table["x_um"], strict=True)) == [(20, 5), (20, 20), (32, 5)]


def test_gaussian_in_millimetres_uses_per_axis_spacing(run_on_array, device):
    actual = run_on_array(
        STACK, "conv", "-k", "gauss:2mm", "--spacing", "4mm,2mm,1mm", "--device", device
    )
    assert_close(actual["data"], ndimage.gaussian_filter(STACK, (0.5, 1, 2), mode="reflect"), 1e-12)


def test_laplacian_is_per_square_sample_of_last_axis(run_on_array):
    x, sigmas = STACK[0], (1, 2)
    second_derivative_y, second_derivative_x = (
        ndimage.gaussian_filter(x, sigmas, order, mode="reflect") for order in [(2, 0), (0, 2)]
    )
    actual = run_on_array(x, "conv", "-k", "log:2mm", "--spacing", "2mm,1mm")
    assert_close(actual["data"], second_derivative_y / 4 + second_derivative_x, 1e-12)


@pytest.mark.parametrize("command", ["find", "peaks", "regions"])
@pytest.mark.parametrize("level", ["2.5sigma", "97.3%"])
def test_level_is_computed_per_channel(gsig, device, command, level):
    thresholds = np.percentile(NOISE, 97.3, axis=1)
    if level.endswith("sigma"):
        thresholds = (
            np.median(NOISE, axis=1) + 2.5 * stats.median_abs_deviation(NOISE, axis=1) / 0.6745
        )
    table = read_table(
        gsig(command, "--dims", 1, "--above", level, "--device", device, stdin=encode_npy(NOISE))
    )
    for channel, (row, threshold) in enumerate(zip(NOISE, thresholds, strict=True), 1):
        actual = table[table["channel"] == channel]["first" if command == "regions" else "index"]
        expected = {
            "find": np.flatnonzero(row > threshold),
            "peaks": signal.find_peaks(row, height=threshold)[0],
            "regions": np.flatnonzero(np.diff(1 * (row > threshold), prepend=0) == 1),
        }[command]
        assert actual.tolist() == expected.tolist() != []


def test_threshold_levels_are_computed_from_magnitudes(run_on_array, device):
    x = NOISE[0]
    sigma = np.median(abs(x)) / 0.6745
    for level, value in ("90%", np.percentile(abs(x), 90)), ("2sigma", 2 * sigma):
        actual = run_on_array(x, "threshold", "--value", level, "--device", device)["data"]
        assert_close(actual, pywt.threshold(x, value), 1e-12)

    _, coarse, fine = pywt.wavedec(x, "haar", level=2)
    args = [
        "--wavelet",
        "haar",
        "--levels",
        "2",
        "then",
        "threshold",
        "--value",
        "2sigma",
        "--device",
    ]
    actual = run_on_array(x, "dwt", *args, device)["detail2"]
    assert_close(actual, pywt.threshold(coarse, 2 * np.median(abs(fine)) / 0.6745), 1e-9)


def test_regions_are_measured_in_micrometres(gsig):
    x = np.zeros((20, 30))
    x[2:6, 3:8], x[10:12, 10:13] = 1, 1
    table = read_table(gsig("regions", "--spacing", "0.5um,0.2um", stdin=encode_npy(x)))
    assert table.dtype.names[-4:] == ("right", "y_um", "x_um", "area_um2")
    assert table[["y_um", "x_um", "area_um2"]].tolist() == [(1.75, 1, 2), (5.25, 2.2, 0.6)]
    for min_area, rows in ("0.6um2", 2), ("610000nm2", 1):
        process = gsig(
            "regions", "--spacing", "0.5um,0.2um", "--min-area", min_area, stdin=encode_npy(x)
        )
        assert len(read_table(process)) == rows


def test_regions_have_time_and_frequency_bounds(gsig):
    x = 1.0 * (abs(np.arange(100) - 29.5) < 10)
    table = read_table(gsig("regions", "--fs", 10, "--t0", 5, stdin=encode_npy(x)))
    assert table[["begin", "end"]].tolist() == [(7, 9)]

    t = np.arange(4000) / 1000
    burst = encode_npy(np.sin(2 * np.pi * 100 * t) * (abs(t - 2) < 0.5))
    file = read_arrays(gsig("cwt", "--fs", 1000, stdin=burst))
    rows, columns = np.nonzero(abs(file["cfs"]) > 0.5)
    table = read_table(gsig("cwt", "--fs", 1000, "then", "regions", "--above", 0.5, stdin=burst))
    expected = t[columns.min()], t[columns.max() + 1], *file["freq"][[rows.max(), rows.min()]]
    assert table[["begin", "end", "low", "high"]].tolist() == [pytest.approx(expected)]


def test_valid_convolution_preserves_physical_coordinates(gsig):
    x = np.zeros((30, 40))
    x[12, 25] = 1
    args = [
        "conv",
        "-k",
        "gauss:1",
        "--mode",
        "valid",
        "--spacing",
        "2mm",
        "then",
        "peaks",
        "--top",
        "1",
    ]
    table = read_table(gsig(*args, stdin=encode_npy(x)))
    assert table[["y", "x", "y_mm", "x_mm"]].tolist() == [(8, 21, 24, 50)]


def test_displacement_field_has_physical_unit_columns(gsig, tmp_path):
    frame = ndimage.gaussian_filter(np.random.default_rng(1).random((64, 64)), 1)
    np.save(tmp_path / "b.npy", np.roll(frame, (1, 2), (0, 1)))
    args = ["xcorr", "--with", "b.npy", "--window", "16", "--spacing", "3mm,2mm"]
    table = read_table(gsig(*args, stdin=encode_npy(frame)))
    for name, step in ("y", 3), ("x", 2), ("dy", 3), ("dx", 2):
        assert table[f"{name}_mm"] == pytest.approx(step * table[name])
    assert np.median(table["dx_mm"]) == pytest.approx(4, abs=0.1)


def test_hertz_cutoff_converts_to_other_time_unit(gsig):
    hours = ["--fs", 3600, "--time-unit", "h"]
    unit_result = gsig("conv", "-k", "lowpass:0.1Hz", *hours, stdin=encode_npy(NOISE[0])).stdout
    unitless = gsig("conv", "-k", "lowpass:360", *hours, stdin=encode_npy(NOISE[0])).stdout
    assert_same(load_array(gsig, unit_result), load_array(gsig, unitless))


@pytest.mark.parametrize(
    ("command", "code", "expected_error"),
    [
        ("peaks --min-distance 2s", 1, "give a rate with --fs"),
        ("conv -k gauss:2mm", 1, "give a --spacing"),
        ("conv -k gauss:2s --spacing 1mm", 1, "2s does not measure its x axis, which is in mm"),
        ("cwt --fmax 1kHz", 1, "give a rate with --fs"),
        ("regions --min-area 2mm3 --spacing 1mm", 1, "--min-area is in mm2"),
        ("find --above 3sigma", 1, "no noise to measure"),
        ("cwt --values phase then find --above 3dB", 1, "a phase has no decibels"),
        ("peaks --min-distance 2.5", 2, "a whole number from 1, or a size"),
        ("peaks --min-distance 2kg", 2, "not '2kg'"),
        ("conv -k lowpass:3mm", 2, "lowpass:HZ"),
        ("find --above 101%", 2, "not '101%'"),
    ],
)
def test_incompatible_unit_is_rejected(gsig, command, code, expected_error):
    assert expected_error in gsig.expect_error(
        *command.split(), stdin=encode_npy(np.eye(40)), code=code
    )
