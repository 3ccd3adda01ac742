"""Noise estimates exclude padding and masks, and zeros map to a finite decibel level."""

import re

import numpy as np
import pytest
from helpers import assert_close, read_meta

SIGMA = 20


def make_masked_noise(dims, side, mean=500):
    inside = np.linalg.norm(np.indices([side] * dims) - side / 2, axis=0) < 0.42 * side
    return inside * np.random.default_rng(dims).normal(mean, SIGMA, inside.shape), inside


def estimate_sigma(gsig, values, device, *options):
    np.save(gsig.directory / "x.npy", values)
    args = ["dwt", "x.npy", "--dims", values.ndim, "--levels", 2, *options, "then", "threshold"]
    process = gsig(*args, "--rule", "bayes", "then", "idwt", "-v", "--device", device)
    return float(re.search(r"sigma of the noise: (\S+)", process.stderr)[1])


@pytest.mark.parametrize(("dims", "side"), [(1, 20000), (2, 160), (3, 48)])
@pytest.mark.parametrize(
    "options", ["--wavelet db2", "--wavelet haar", "--stationary", "--wavelet starlet", ""]
)
def test_dwt_measures_noise_inside_mask(gsig, device, dims, side, options):
    values, _ = make_masked_noise(dims, side)
    assert estimate_sigma(gsig, values, device, *options.split()) == pytest.approx(SIGMA, rel=0.1)


@pytest.mark.parametrize(("dims", "side", "radius"), [(2, 128, 16), (2, 48, 20), (3, 48, 20)])
@pytest.mark.parametrize("wavelet", ["sym8", "db8"])
@pytest.mark.parametrize("mean", [0, 500])
def test_long_wavelet_measures_noise_in_small_mask(gsig, device, dims, side, radius, wavelet, mean):
    inside = np.linalg.norm(np.indices([side] * dims) - side / 2, axis=0) < radius
    samples = np.random.default_rng(0).normal(mean, SIGMA, (4, *inside.shape))
    sigmas = [estimate_sigma(gsig, inside * x, device, "--wavelet", wavelet) for x in samples]
    assert np.mean(sigmas) == pytest.approx(SIGMA, rel=0.2)


@pytest.mark.parametrize("options", ["--wavelet sym8", "--packets"])
def test_dwt_measures_noise_before_padding(gsig, device, options):
    values = np.r_[np.random.default_rng(0).normal(0, SIGMA, 4000), np.zeros(9000)]
    assert estimate_sigma(gsig, values, device, *options.split()) == pytest.approx(SIGMA, rel=0.1)


@pytest.mark.parametrize("options", ["--wavelet db2", "--wavelet sym8", "--stationary"])
def test_dwt_finds_no_noise_in_clean_disc(gsig, device, options):
    _, inside = make_masked_noise(2, 160)
    assert estimate_sigma(gsig, 200.0 * inside, device, *options.split()) < 1e-6


@pytest.mark.parametrize(("dims", "side"), [(1, 20000), (2, 160), (3, 48)])
@pytest.mark.parametrize("mean", [0, 500])
def test_sigma_level_is_measured_inside_mask(gsig, device, dims, side, mean):
    values, inside = make_masked_noise(dims, side, mean)
    np.save(gsig.directory / "x.npy", values)
    process = gsig("find", "x.npy", "--above", "4sigma", "--to", "npz", "--device", device)
    median = np.median(values[inside])
    expected = median + 4 * np.median(abs(values[inside] - median)) / 0.6745
    assert read_meta(process)["transform"]["thresholds"] == pytest.approx([expected], abs=1)


def test_threshold_in_sigmas_ignores_padding(run_on_array, device):
    noise = np.random.default_rng(0).normal(0, SIGMA, 4000)
    values = np.r_[noise, np.zeros(9000)]
    level = 2 * np.median(abs(noise)) / 0.6745
    actual = run_on_array(values, "threshold", "--value", "2sigma", "--device", device)["data"]
    np.testing.assert_allclose(actual, np.sign(values) * np.maximum(abs(values) - level, 0))


def test_threshold_in_sigmas_measures_each_channel(run_on_array, device):
    values = np.random.default_rng(0).normal(0, [[1], [100]], (2, 500))
    levels = 2 * np.median(abs(values), axis=1, keepdims=True) / 0.6745
    actual = run_on_array(values, "threshold", "--value", "2sigma", "--fs", 1, "--device", device)[
        "data"
    ]
    np.testing.assert_allclose(actual, np.sign(values) * np.maximum(abs(values) - levels, 0))


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([10, 0, 0.1], [20, -100, -20]),
        ([1e-8, 0, 1e-9], [-160, -180, -180]),
        ([0, 0], [-100, -100]),
        ([1, 0, np.nan], [0, -100, np.nan]),
    ],
)
def test_zero_maps_to_finite_decibel_floor(run_on_array, device, values, expected):
    args = ["normalize", "--decibels", "--missing", "keep", "--device", device]
    np.testing.assert_allclose(
        run_on_array(np.array(values, "f4"), *args)["data"], expected, atol=1e-4
    )


@pytest.mark.parametrize("baseline", [(), ("--baseline", "0s:0.4s")])
def test_mel_spectrogram_of_padding_is_finite_in_decibels(run_on_array, device, baseline):
    values = np.r_[np.random.default_rng(0).normal(0, 0.1, 4000), np.zeros(4000)]
    args = ["stft", "--fs", 8000, "--window", "25ms", "--hop", "10ms", "--mel", 40]
    power = run_on_array(values, *args)["cfs"]
    actual = run_on_array(
        values, *args, "then", "normalize", "--decibels", *baseline, "--device", device
    )
    if baseline:
        power = power / power[:, :40].mean(axis=1, keepdims=True)
    levels = 10 * np.log10(power[power > 0])
    np.testing.assert_allclose(actual["cfs"][power > 0], levels, atol=1e-6)
    np.testing.assert_allclose(actual["cfs"][power == 0], min(-100, levels.min()))


@pytest.mark.parametrize("border", [0, 255])
def test_constant_border_is_excluded_from_noise_estimate(gsig, run_on_array, rng, device, border):
    clean = np.full((256, 256), border, "f4")
    inner = np.s_[40:200, 60:220]
    clean[inner], clean[80:150, 100:170] = 100, 160
    noisy = clean.copy()
    noisy[inner] += rng.normal(0, 15, (160, 160))
    args = f"dwt --wavelet sym4 --device {device} then threshold --rule bayes then idwt".split()
    assert np.sqrt(((run_on_array(noisy, *args)["data"] - clean)[inner] ** 2).mean()) < 7
    stderr = gsig(args[0], "x.npy", *args[1:], "-v").stderr
    assert float(stderr.split("sigma of the noise: ")[1].split()[0]) == pytest.approx(15, abs=1.6)


def test_noise_free_image_is_unchanged_by_threshold(gsig, run_on_array):
    square = np.pad(np.full((51, 51), 9.0), 101)
    args = "dwt --wavelet db2 then threshold --rule universal then idwt".split()
    assert_close(run_on_array(square, *args)["data"], square)
    assert "--value" in gsig(args[0], "x.npy", *args[1:]).stderr


def test_noise_free_steps_are_unchanged_by_threshold(run_on_array):
    steps = np.repeat(np.arange(100.0) % 5, 21)
    assert_close(
        run_on_array(steps, *"dwt then threshold --rule universal then idwt".split())["data"], steps
    )
