"""cwt's norms, listed rows, Mexican hat, significance and squeezing, against float64 NumPy."""

import numpy as np
import pytest
from helpers import assert_close, assert_same, encode_npy
from PIL import Image
from scipy import signal
from test_cwt import TOLERANCES, Wavelet, compute_reference, make_noise

# Short signals use one transform; long signals are processed per row or per window.
LENGTHS = [600, 20_011]


def get_scales(result, peak):
    return peak / (2 * np.pi * result["freq"])


def make_red_noise(shape, lag1):
    return signal.lfilter([1], [1, -lag1], make_noise(*shape, dtype=float))


@pytest.mark.parametrize("samples", LENGTHS)
@pytest.mark.parametrize("name", ["morse", "amor", "bump"])
def test_l2_rows_are_scaled_by_sqrt_of_scale(run_on_array, device, name, samples):
    x, wavelet = make_noise(samples), Wavelet(name)
    cfs = run_on_array(x, "cwt", "--wavelet", name, "--norm", "l2", "--device", device)["cfs"]
    scales, energy = (
        wavelet.compute_scales(samples),
        wavelet.compute_integral(lambda w: wavelet(w) ** 2),
    )
    gains = np.sqrt(scales * 2 * np.pi / energy)[:, None]
    assert_close(cfs, compute_reference(x, wavelet, scales) * gains, 2e-6)


@pytest.mark.parametrize("name", ["morse", "amor", "bump", "mexh"])
def test_mean_l2_power_of_white_noise_equals_variance(run_on_array, name):
    options = ["--wavelet", name, "--norm", "l2", "--values", "power", "--fmin", 0.02]
    power = run_on_array(3 * make_noise(1_000_000), "cwt", *options, "--step", 10, "--fmax", 0.1)[
        "cfs"
    ]
    np.testing.assert_allclose(power.mean(1), 9, rtol=0.06)


@pytest.mark.parametrize("options", ["--norm l2", "--squeeze", "--wavelet mexh --norm l2"])
@pytest.mark.parametrize("samples", LENGTHS)
def test_icwt_inverts_each_variant(run_on_array, device, options, samples):
    x = make_noise(2, samples)
    result = run_on_array(x, "cwt", *options.split(), "then", "icwt", "--device", device)
    assert_close(result["data"], x, 1e-5)


def test_band_inverse_is_independent_of_norm(run_on_array, device):
    band = ["then", "icwt", "--fmin", 0.02, "--fmax", 0.1, "--device", device]
    x = make_noise(3000)
    assert_close(
        run_on_array(x, "cwt", "--norm", "l2", *band)["data"], run_on_array(x, "cwt", *band)["data"]
    )


@pytest.mark.parametrize("samples", LENGTHS)
@pytest.mark.parametrize(
    ("options", "freq", "cycles"),
    [
        ("--freqs 8,30,4.5", [30, 8, 4.5], 6),
        ("--freqs 4:40:6 --cycles 3", np.arange(40, 3, -6), 3),
        ("--freqs 5,10,45 --cycles 2:10", [45, 10, 5], np.array([10, 3, 2])),
    ],
)
def test_listed_rows_and_cycles_equal_definition(
    run_on_array, device, options, freq, cycles, samples
):
    x = make_noise(2, samples)
    result = run_on_array(
        x, "cwt", "--wavelet", "amor", "--fs", 200, *options.split(), "--device", device
    )
    np.testing.assert_allclose(result["freq"], freq, rtol=1e-12)
    scales = cycles * 200 / (2 * np.pi * np.array(freq))
    expected = compute_reference(x, lambda w: 2 * np.exp(-((w - np.c_[cycles]) ** 2) / 2), scales)
    assert_close(result["cfs"], expected, 2e-6)


@pytest.mark.parametrize("samples", LENGTHS)
@pytest.mark.parametrize("precision", TOLERANCES)
def test_mexican_hat_is_real_and_equals_definition(run_on_array, device, precision, samples):
    x = make_noise(samples)
    result = run_on_array(
        x, "cwt", "--wavelet", "mexh", "--precision", precision, "--device", device
    )
    w = np.outer(get_scales(result, 2**0.5), 2 * np.pi * np.fft.rfftfreq(2 * samples))
    spectrum = np.fft.rfft(np.r_[x, x[::-1]].astype(float))
    expected = np.fft.irfft(spectrum * np.e / 2 * w**2 * np.exp(-(w**2) / 2))[:, :samples]
    assert result["cfs"].dtype.kind == "f"
    assert_close(result["cfs"], expected, TOLERANCES[precision])


@pytest.mark.parametrize("lag1", [None, 0, 0.72])
def test_significance_level_matches_red_noise_spectrum(run_on_array, lag1):
    x = make_red_noise((2, 900), 0.5) * [[1], [5]] + 7
    lag1_args = [] if lag1 is None else ["--lag1", lag1]
    options = ["--norm", "l2", "--values", "power", "--significance", 0.9, *lag1_args]
    result = run_on_array(x, "cwt", "--wavelet", "amor", *options)
    y = x - x.mean(1, keepdims=True)
    a = np.c_[(y[:, 1:] * y[:, :-1]).sum(1) / (y * y).sum(1) if lag1 is None else lag1]
    spectrum = (1 - a * a) / (1 + a * a - 2 * a * np.cos(2 * np.pi * result["freq"]))
    np.testing.assert_allclose(result["significance"], np.c_[x.var(1)] * spectrum * np.log(10))


@pytest.mark.parametrize(
    "options",
    [
        "--wavelet amor --norm l2 --values power",
        "--values magnitude",
        "--wavelet bump",
        "--wavelet mexh --values power",
    ],
)
@pytest.mark.parametrize("is_complex", [False, True])
def test_red_noise_false_positive_rate_is_5_percent(run_on_array, device, options, is_complex):
    x = make_red_noise((2, 12, 4000), 0.6)
    x = x[0] + 1j * x[1] if is_complex and "mexh" not in options else x[int(is_complex)]
    result = run_on_array(x, "cwt", *options.split(), "--significance", 0.95, "--device", device)
    above = np.abs(result["cfs"]) > result["significance"][..., None]
    assert above[..., result["freq"][:, None] > result["coi"]].mean() == pytest.approx(0.05, 0.1)


def test_contour_encloses_significant_region(gsig, tmp_path):
    t = np.arange(2000)
    x = make_noise(2000) + 4 * np.cos(t / 4) * (abs(t - 1500) < 200)
    for name, options in ("with", ["--significance", 0.999999]), ("without", []):
        gsig("cwt", *options, "-o", f"{name}.png", stdin=encode_npy(x))
    first, second = (
        np.asarray(Image.open(tmp_path / f"{name}.png")) for name in ("with", "without")
    )
    columns = np.flatnonzero((first != second).any((0, 2))) / first.shape[1]
    assert (columns.min(), columns.max()) == pytest.approx((0.6, 0.77), abs=0.04)


def compute_squeezed_reference(x, wavelet, scales, voices):
    plain = compute_reference(x, wavelet, scales)
    derivative = compute_reference(x, lambda w: 1j * w * wavelet(w), scales) / scales[:, None]
    frequency = np.abs((derivative / plain).imag)
    rows, columns = np.indices(plain.shape)
    nearest = np.rint(voices * np.log2(wavelet.peak / scales[0] / frequency))
    is_reassigned = np.abs(plain) > 1e-5 * np.abs(x - x.mean()).max()
    result = np.zeros_like(plain)
    targets = np.where(is_reassigned, nearest.clip(0, len(scales) - 1), rows).astype(int)
    np.add.at(result, (targets, columns), plain)
    return result / (voices / np.log(2) * wavelet.compute_integral(lambda w: wavelet(w) / w) / 2)


@pytest.mark.parametrize("samples", LENGTHS)
@pytest.mark.parametrize(("name", "voices"), [("morse", 10), ("amor", 24), ("bump", 16)])
def test_squeezing_equals_definition(run_on_array, device, name, voices, samples):
    x = make_noise(samples) + 2 * signal.chirp(np.arange(samples), 0.01, samples, 0.2).astype("f4")
    options = ["--wavelet", name, "--voices", voices, "--squeeze", "--device", device]
    cfs, wavelet = run_on_array(x, "cwt", *options)["cfs"], Wavelet(name)
    expected = compute_squeezed_reference(
        x, wavelet, wavelet.compute_scales(samples, voices), voices
    )
    assert_close(cfs.sum(0, dtype=complex), expected.sum(0), 2e-6)
    assert np.quantile(np.abs(cfs - expected), 0.999) <= 1e-4 * np.abs(expected).max()


@pytest.mark.parametrize("sign", [1, -1, 0])
def test_unit_tone_is_squeezed_into_one_row(run_on_array, device, sign):
    phase = 2 * np.pi * np.arange(4000) / 40
    x = np.exp(1j * sign * phase) if sign else np.cos(phase)
    options = ["--squeeze", "--fmax", 0.2, "--boundary", "periodic", "--values", "magnitude"]
    cfs = run_on_array(x, "cwt", *options, "--device", device)["cfs"]
    actual = cfs[int(sign < 0)] if sign else cfs
    np.testing.assert_allclose(actual[30], 1, rtol=1e-3)
    assert cfs.sum() == pytest.approx(4000, 1e-3)


def test_squeezed_band_inverse_extracts_one_mode(run_on_array, device):
    t = np.arange(8000) / 1000
    mode = np.cos(2 * np.pi * 40 * t + 2 * np.sin(2 * t))
    x = mode + np.cos(2 * np.pi * 90 * t) + np.cos(2 * np.pi * 15 * t)
    band = ["then", "icwt", "--fmin", 35, "--fmax", 45, "--device", device]
    result = run_on_array(x, "cwt", "--fs", 1000, "--squeeze", *band)
    assert_close(result["data"][500:-500], mode[500:-500], 0.01)


def test_squeezing_is_independent_of_memory_limit_and_step(run_on_array, device):
    x, options = make_noise(40_000, dtype=float), ["--squeeze", "--fmin", 0.01, "--device", device]
    expected = run_on_array(x, "cwt", *options)["cfs"]
    assert_close(run_on_array(x, "cwt", *options, "--step", 7)["cfs"], expected[:, ::7], 1e-9)
    assert_close(run_on_array(x, "cwt", *options, "--max-memory", "32M")["cfs"], expected, 1e-9)


def test_multichannel_squeezing_equals_per_channel_result(run_on_array, device):
    x = make_noise(140_000).reshape(2, -1) * np.array([[1], [1000]], "f4")
    options = ["--squeeze", "--fmin", 0.004, "--voices", 7, "--dims", 1, "--device", device]
    joint = run_on_array(x, "cwt", *options)["cfs"]
    for channel, actual in zip(x, joint, strict=True):
        assert_close(actual, run_on_array(channel, "cwt", *options)["cfs"], 1e-6)


@pytest.mark.parametrize("options", ["--squeeze", "--significance 0.95", "--wavelet mexh"])
def test_zero_input_yields_zeros(run_on_array, device, options):
    result = run_on_array(np.zeros(3000, "f4"), "cwt", *options.split(), "--device", device)
    assert not result["cfs"].any()
    assert not result.get("significance", np.zeros(1)).any()


def test_freqs_range_includes_both_endpoints(run_on_array):
    freq = run_on_array(make_noise(3000), "cwt", "--fs", 10, "--freqs", "0.1:0.5:0.1")["freq"]
    assert_same(freq, np.array([0.5, 0.4, 0.3, 0.2, 0.1]))


@pytest.mark.parametrize(
    ("command", "code", "expected_error"),
    [
        ("--freqs 0.1,0.2 then icwt", 1, "--freqs"),
        ("--wavelet amor --cycles 3:9 then icwt", 1, "--cycles"),
        ("--freqs 0.1,0.7", 1, "Nyquist"),
        ("--freqs 0.1,0.1", 2, "different frequencies"),
        ("--freqs 0.1 --fmin 0.05", 2, "--freqs"),
        ("--cycles 5", 2, "amor"),
        ("--squeeze --freqs 0.1,0.2", 2, "--squeeze"),
        ("--squeeze --wavelet mexh", 2, "--squeeze"),
        ("--squeeze --norm l2", 2, "--squeeze"),
        ("--significance 95", 2, "0.95"),
        ("--significance 0.9 --values phase", 2, "--significance"),
        ("--lag1 0.5", 2, "--significance"),
    ],
)
def test_incompatible_options_are_rejected(gsig, command, code, expected_error):
    assert expected_error in gsig.expect_error(
        "cwt", *command.split(), stdin=encode_npy(make_noise(3000)), code=code
    )
