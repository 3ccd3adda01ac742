"""coherence against its definition, in float64 NumPy."""

import numpy as np
import pytest
from helpers import assert_same, encode_npy, read_arrays
from PIL import Image
from scipy import ndimage, signal
from test_cwt import Wavelet, compute_reference, make_noise


def smooth_scalogram(rows, scales, voices):
    samples = rows.shape[-1]
    gaussians = np.exp(-((np.arange(1 - samples, samples) / scales[:, None]) ** 2) / 2)
    gaussians /= scales[:, None] * np.sqrt(2 * np.pi)
    time_smoothed = signal.fftconvolve(rows, gaussians, axes=1)[:, samples - 1 : 2 * samples - 1]
    weights = np.clip(0.3 * voices + 1 - np.abs(np.arange(-voices, voices + 1)), 0, 1)
    return ndimage.convolve1d(time_smoothed, weights, 0, mode="constant")


def compute_coherency(a, b, freq, voices=12):
    """Returns complex coherency: its squared magnitude is the coherence, its angle the phase."""
    scales = 6 / (2 * np.pi * freq)
    first, second = (compute_reference(x, Wavelet("amor"), scales) for x in (a, b))
    powers = smooth_scalogram(abs(first) ** 2, scales, voices) * smooth_scalogram(
        abs(second) ** 2, scales, voices
    )
    return smooth_scalogram(first * second.conj(), scales, voices) / np.sqrt(powers)


def make_correlated_pair(samples, dtype="f4"):
    a, b = make_noise(2, samples, dtype=dtype)
    return np.array([a, np.roll(a, 2) + b])


def assert_coherency(coherence, phase, expected):
    assert 0 <= coherence.min() <= coherence.max() <= 1
    assert np.abs(coherence - abs(expected) ** 2).max() < 1e-3
    assert np.abs(np.sqrt(coherence) * np.exp(1j * phase) - expected).max() < 2e-3


@pytest.mark.parametrize(
    ("samples", "voices", "step", "dtype"),
    [
        (16, 12, 1, "f8"),
        (147, 12, 1, "f8"),
        (1000, 1, 1, "f4"),
        (2049, 40, 3, "f4"),
        (3000, 10, 1, "f8"),
        (9001, 12, 1, "f4"),
        (12_000, 12, 1, "f4"),
        (20_011, 5, 50, "f8"),
    ],
)
def test_coherence_and_phase_equal_definition(run_on_array, device, samples, voices, step, dtype):
    x = make_correlated_pair(samples, dtype)
    result = run_on_array(x, "coherence", "--voices", voices, "--step", step, "--device", device)
    np.testing.assert_allclose(
        result["freq"], 3 / np.pi / Wavelet("amor").compute_scales(samples, voices)
    )
    expected = compute_coherency(*x, result["freq"], voices)[:, ::step]
    assert_coherency(result["coherence"], result["phase"], expected)


def test_result_is_correct_under_memory_limit(run_on_array, device):
    x = make_correlated_pair(100_000)
    options = ["--fmin", 0.002, "--voices", 4, "--max-memory", "24M", "--device", device]
    result = run_on_array(x, "coherence", *options)
    assert_coherency(result["coherence"], result["phase"], compute_coherency(*x, result["freq"], 4))


@pytest.mark.parametrize("samples", [500, 6000])
def test_every_channel_is_compared_with_one_reference(gsig, tmp_path, device, samples):
    channels, reference = make_noise(3, samples), make_noise(samples)
    np.save(tmp_path / "b.npy", 1e-20 * reference)
    options = ["--with", "b.npy", "--device", device]
    result = read_arrays(gsig("coherence", *options, stdin=encode_npy(1e15 * channels)))
    for coherence, phase, x in zip(result["coherence"], result["phase"], channels, strict=True):
        assert_coherency(coherence, phase, compute_coherency(x, reference, result["freq"]))


def test_phase_is_positive_where_input_leads(run_on_array, device):
    t = np.arange(2000) / 20
    x = np.array([np.sin(2 * np.pi * t + 1), np.sin(2 * np.pi * t)])
    result = run_on_array(x, "coherence", "--fmax", 0.05, "--fmin", 0.04, "--device", device)
    np.testing.assert_allclose(result["phase"][:, 300:-300], 1, atol=1e-3)
    np.testing.assert_allclose(result["coherence"][:, 300:-300], 1, atol=1e-3)


@pytest.mark.parametrize("samples", [300, 6000])
def test_zero_input_yields_zeros(run_on_array, device, samples):
    x = make_correlated_pair(samples) * [[1], [0]] + 5
    result = run_on_array(
        x, "coherence", "--significance", 0.9, "--surrogates", 3, "--device", device
    )
    assert not result["coherence"].any()
    assert not result["phase"].any()
    assert np.isfinite(result["significance"]).all()


def test_red_noise_false_positive_rate_is_5_percent(gsig, tmp_path, device):
    a, b = signal.lfilter([1], [1, -0.6], make_noise(2, 24, 1000))
    np.save(tmp_path / "b.npy", b)
    options = ["--significance", 0.95, "--surrogates", 50, "--voices", 6, "--device", device]
    result = read_arrays(gsig("coherence", "--with", "b.npy", *options, stdin=encode_npy(a)))
    above = result["coherence"] > result["significance"][..., None]
    assert above[:, result["freq"][:, None] > result["coi"]].mean() == pytest.approx(0.05, 0.15)


def test_significance_depends_on_seed_but_not_thread_count(run_on_array, device):
    def compute_levels(*options):
        args = ["--significance", 0.95, "--surrogates", 20, "--device", device, *options]
        return run_on_array(make_correlated_pair(200), "coherence", *args)["significance"]

    assert_same(compute_levels("--threads", 1), compute_levels("--threads", 3))
    assert (compute_levels("--seed", 1) != compute_levels()).all()


def write_record(path, first_year, values):
    rows = "".join(f"{first_year + i},{value:.17g}\n" for i, value in enumerate(values))
    path.write_text("time,value\n" + rows)


def test_records_are_cropped_to_common_years(gsig, tmp_path):
    a, b = make_correlated_pair(300, "f8")
    write_record(tmp_path / "a.csv", 1700, a[:250])
    write_record(tmp_path / "b.csv", 1760, b[60:])
    process = gsig("coherence", "a.csv", "b.csv", "--time-unit", "year")
    assert "cut to the 190 samples" in process.stderr
    assert "Hz" not in process.stderr
    result = read_arrays(process)
    expected = compute_coherency(a[60:250], b[60:250], result["freq"])
    assert_coherency(result["coherence"], result["phase"], expected)


@pytest.mark.parametrize(
    ("first_year", "expected_error"), [(1900, "no time in common"), (1790, "share 10")]
)
def test_insufficient_time_overlap_is_rejected(gsig, tmp_path, first_year, expected_error):
    write_record(tmp_path / "a.csv", 1700, make_noise(100))
    write_record(tmp_path / "b.csv", first_year, make_noise(100))
    assert expected_error in gsig.expect_error("coherence", "a.csv", "b.csv", "--quiet")


@pytest.mark.parametrize(
    ("x", "expected_error"),
    [
        (make_noise(300), "--with"),
        (make_noise(3, 300), "--with"),
        (make_noise(2, 300, dtype="c8"), "real"),
    ],
)
def test_input_other_than_two_real_signals_is_rejected(gsig, x, expected_error):
    assert expected_error in gsig.expect_error("coherence", stdin=encode_npy(x))


def test_arrow_direction_encodes_phase(gsig, tmp_path):
    def count_dark_pairs(lead):
        """Returns the counts of vertical and of horizontal pairs of dark pixels."""
        a = make_noise(3000, dtype=float)
        x = np.array([(signal.hilbert(a) * np.exp(1j * lead)).real, a])
        gsig("coherence", "-o", "x.png", "--clim", "0:1", stdin=encode_npy(x))
        dark = np.asarray(Image.open(tmp_path / "x.png").convert("L"))[100:300, 300:900] < 140
        return (dark[4:] & dark[:-4]).sum(), (dark[:, 4:] & dark[:, :-4]).sum()

    (vertical, horizontal), (rotated_vertical, rotated_horizontal) = (
        count_dark_pairs(0),
        count_dark_pairs(np.pi / 2),
    )
    assert horizontal > 2 * vertical > 0
    assert rotated_vertical > 2 * rotated_horizontal > 0
