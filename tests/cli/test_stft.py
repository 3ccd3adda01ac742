"""stft, istft and spectrum against their definitions, in float64."""

import io

import numpy as np
import pytest
from helpers import (
    assert_close,
    assert_same,
    encode_npy,
    encode_wav,
    read_arrays,
    read_axes,
    read_table,
)
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image
from scipy import signal
from scipy.io import wavfile
from test_cwt import TOLERANCES, make_noise

SCIPY_TAPERS = {"hann": "hann", "hamming": "hamming", "blackman": "blackman", "rect": "boxcar"}
VALUES = {"magnitude": np.abs, "power": lambda c: np.abs(c) ** 2}


def compute_reference(x, window=1024, hop=256, taper="hann"):
    x = np.asarray(x, np.result_type(x, np.float64))
    weights = signal.get_window(SCIPY_TAPERS[taper], window)
    padded = np.pad(x, [(0, 0)] * (x.ndim - 1) + [(window // 2, window)])
    starts = hop * np.arange(1 + x.shape[-1] // hop)
    frames = padded[..., starts[:, None] + np.arange(window)] * weights / weights.sum()
    bins = (
        np.fft.fftshift(np.fft.fft(frames), -1) if np.iscomplexobj(x) else 2 * np.fft.rfft(frames)
    )
    return bins.swapaxes(-1, -2)


@pytest.mark.parametrize("dtype", ["f4", "c8", "f8"])
@pytest.mark.parametrize(
    ("window", "hop", "taper"),
    [
        (1024, 256, "hann"),
        (512, 101, "hamming"),
        (8192, 3000, "blackman"),
        (997, 250, "hann"),
        (2, 1, "rect"),
        (30, 77, "rect"),
    ],
)
def test_frames_equal_definition(run_on_array, device, window, hop, taper, dtype):
    x = make_noise(2, 9001, dtype=dtype)
    options = ["--window", window, "--hop", hop, "--taper", taper, "--fs", 500, "--device", device]
    result = run_on_array(x, "stft", *options)
    tolerance = TOLERANCES["double" if dtype == "f8" else "single"]
    assert_close(result["cfs"], compute_reference(x, window, hop, taper), tolerance)
    two_sided = np.fft.fftshift(np.fft.fftfreq(window, 1 / 500))
    freq = two_sided if dtype == "c8" else np.fft.rfftfreq(window, 1 / 500)
    np.testing.assert_allclose(result["freq"], freq, rtol=1e-12)


def test_unit_cosine_has_magnitude_one(run_on_array):
    result = run_on_array(np.cos(2 * np.pi * np.arange(8000) / 16), "stft", "--values", "magnitude")
    np.testing.assert_allclose(result["cfs"][64, 2:-2], 1, rtol=1e-10)


@pytest.mark.parametrize("window", [1024, 1000])
@pytest.mark.parametrize("values", VALUES)
def test_band_limits_select_matching_rows(run_on_array, device, values, window):
    x = make_noise(20_000)
    options = ["--fs", window, "--window", "1s", "--fmin", 40, "--fmax", 300, "--device", device]
    result = run_on_array(x, "stft", *options, "--values", values)
    assert_same(result["freq"], np.arange(40.0, 301))
    assert_close(
        result["cfs"], VALUES[values](compute_reference(x, window, window // 4))[40:301], 2e-6
    )


def test_mel_bands_are_triangles_of_unit_area(run_on_array, device):
    x, step = make_noise(2, 9000), np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(8) / step, 32)
    corners = np.where(mels < 15, mels * 200 / 3, 1000 * np.exp(step * (mels - 15)))
    bins, triples = np.fft.rfftfreq(1024, 1 / 16000), sliding_window_view(corners, 3)
    filters = [np.interp(bins, triple, [0, 2 / (triple[2] - triple[0]), 0]) for triple in triples]
    result = run_on_array(x, "stft", "--fs", 16000, "--mel", 30, "--device", device)
    np.testing.assert_allclose(result["freq"], corners[1:-1], rtol=1e-12)
    assert_close(result["cfs"], np.array(filters) @ abs(compute_reference(x)) ** 2, 2e-6)


def test_phase_equals_angle_of_coefficients(run_on_array, device):
    x = make_noise(5000)
    phase, exact = (
        run_on_array(x, "stft", "--values", "phase", "--device", device)["cfs"],
        compute_reference(x),
    )
    assert_close(np.abs(exact) * np.exp(1j * phase), exact, 2e-6)


def test_long_file_streams_under_memory_limit(gsig, tmp_path, device):
    samples = np.random.default_rng(0).integers(-9000, 9000, (1_500_000, 2), np.int16)
    wavfile.write(tmp_path / "long.wav", 8000, samples)
    options = ["long.wav", "--device", device, "--max-memory", "8M"]
    cfs = read_arrays(gsig("stft", *options, "--hop", 1000, "--fmax", 100))["cfs"]
    assert_close(cfs, compute_reference(samples.T / 32768, hop=1000)[:, :13], 2e-6)
    density = read_arrays(gsig("spectrum", *options, "--window", 1024))["data"]
    assert_close(density, signal.welch(samples.T / 32768, 8000, nperseg=1024)[1], 2e-6)


def test_result_has_frequency_and_time_axes(gsig, tmp_path):
    wavfile.write(tmp_path / "x.wav", 8000, make_noise(4000))
    gsig("stft", "x.wav", "--window", "25ms", "--hop", "10ms", "-o", "x.npz")
    freq, time = read_axes(gsig, "x.npz")
    assert (freq["name"], freq["unit"], time["name"], time["unit"]) == ("freq", "Hz", "time", "s")
    assert np.load(tmp_path / "x.npz")["cfs"].shape == (101, 51)


def test_burst_is_found_at_its_time_and_frequency(gsig):
    t = np.arange(16_000) / 8000
    x = np.exp(-(((t - 1.28) / 0.05) ** 2)) * np.cos(2 * np.pi * 1000 * t)
    (peak,) = read_table(
        gsig("stft", "--fs", 8000, "then", "peaks", "--top", 1, stdin=encode_npy(x))
    )
    assert (peak["time"], peak["freq"]) == pytest.approx((1.28, 1000))


@pytest.mark.parametrize("dtype", ["f4", "c8", "f8"])
@pytest.mark.parametrize(
    "options",
    [
        "",
        "--window 333 --hop 100 --taper blackman",
        "--window 64 --hop 32 --taper rect",
        "--window 4096 --taper hamming",
    ],
)
def test_istft_restores_signal_and_length(run_on_array, device, options, dtype):
    x = make_noise(2, 10_007, dtype=dtype)
    result = run_on_array(x, "stft", *options.split(), "then", "istft", "--device", device)
    assert_close(result["data"], x, TOLERANCES["double" if dtype == "f8" else "single"])


def test_wav_round_trips_exactly_through_stft_file(gsig, tmp_path, device):
    audio = encode_wav(np.random.default_rng(0).integers(-30000, 30000, (9001, 2)))
    gsig("stft", "-o", "x.npz", "--device", device, stdin=audio)
    gsig("istft", "x.npz", "-o", "x.wav", "--device", device)
    assert_same(wavfile.read(tmp_path / "x.wav")[1], wavfile.read(io.BytesIO(audio))[1])


@pytest.mark.parametrize(
    ("edit", "reference_edit"),
    [
        (
            ["then", "calc", "-e", "where(freq<0.1,a,0)"],
            lambda c: c * (np.arange(65)[:, None] < 12.8),
        ),
        (
            ["then", "threshold", "--value", 0.2, "--shrink", "hard"],
            lambda c: c * (np.abs(c) > 0.2),
        ),
        (["--fmax", 0.1], lambda c: c * (np.arange(65)[:, None] < 12.8)),
    ],
)
def test_inverse_of_edited_frames_equals_scipy(run_on_array, device, edit, reference_edit):
    x = make_noise(4096, dtype=float)
    result = run_on_array(x, "stft", "--window", 128, *edit, "then", "istft", "--device", device)
    edited = reference_edit(compute_reference(x, 128, 32)) / 2
    assert_close(result["data"], signal.istft(edited, nperseg=128, noverlap=96)[1], 1e-11)


@pytest.mark.parametrize(
    ("command", "expected_error"),
    [
        ("stft --window 4000", "3000 samples are fewer than the window's 4000"),
        ("spectrum --window 4000", "3000 samples are fewer than the window's 4000"),
        ("stft --window 1", "a window needs 2 samples"),
        ("stft --window 1s", "--fs"),
        ("stft --fmax 3", "not below the Nyquist frequency"),
        ("stft --window 8 --fmin 0.01 --fmax 0.02", "holds no bin"),
        ("stft --mel 20", "--fs"),
        ("stft --hop 1024 then istft", "a hop of 1024 leaves sample 512 under no hann window"),
        ("stft --window 16 --hop 20 --taper rect then istft", "--hop 4"),
        ("stft --values power then istft", "needs --values complex"),
        ("stft then cut --where freq=:0.1 then istft", "with all their rows"),
        ("istft", "not the coefficients of an stft"),
    ],
)
def test_invalid_request_fails_with_one_line_error(gsig, command, expected_error):
    assert expected_error in gsig.expect_error(*command.split(), stdin=encode_npy(make_noise(3000)))


@pytest.mark.parametrize(
    ("change", "expected_error"),
    [
        (lambda arrays: {"cfs": arrays["cfs"][:, :3]}, "does not fit"),
        (lambda arrays: {"cfs": np.abs(arrays["cfs"])}, "not complex"),
        (lambda arrays: {"freq": 2 * arrays["freq"]}, "consecutive bins"),
    ],
)
def test_inconsistent_edited_frames_are_rejected(
    gsig, run_on_array, tmp_path, change, expected_error
):
    arrays = run_on_array(make_noise(3000), "stft")
    np.savez(tmp_path / "edited.npz", **arrays | change(arrays))
    assert expected_error in gsig.expect_error("istft", "edited.npz")


@pytest.mark.parametrize("dtype", ["f4", "c8", "f8"])
@pytest.mark.parametrize(
    ("window", "taper"), [(None, "hann"), (1024, "hann"), (255, "blackman"), (4, "rect")]
)
def test_spectrum_equals_welch(run_on_array, device, window, taper, dtype):
    x = make_noise(3, 30_011, dtype=dtype) + 40
    options = ["--window", window] if window else []
    result = run_on_array(
        x, "spectrum", *options, "--taper", taper, "--fs", 250, "--device", device
    )
    widened = x.astype(np.result_type(x, np.float64))
    freq, density = signal.welch(
        widened, 250, SCIPY_TAPERS[taper], window or 30_011, return_onesided=dtype != "c8"
    )
    order = np.argsort(freq)
    np.testing.assert_allclose(result["freq"], freq[order], rtol=1e-12)
    assert_close(
        result["data"], density[:, order], TOLERANCES["double" if dtype == "f8" else "single"]
    )


@pytest.mark.parametrize("taper", SCIPY_TAPERS)
def test_amplitude_spectrum_equals_cosine_amplitude(gsig, device, taper):
    x = 3 * np.cos(2 * np.pi * 50 * np.arange(8000) / 1000 + 1)
    options = ["--fs", 1000, "--window", "1s", "--taper", taper, "--values", "amplitude"]
    process = gsig(
        "spectrum", *options, "then", "peaks", "--top", 1, "--device", device, stdin=encode_npy(x)
    )
    (peak,) = read_table(process)
    assert (peak["freq"], peak["value"]) == pytest.approx((50, 3))


@pytest.mark.parametrize(
    "command",
    ["stft", "stft --values phase", "stft --mel 20", "stft then istft", "spectrum --window 512"],
)
def test_zero_input_yields_zeros(gsig, device, command):
    options = ["--fs", 8000, "--device", device, "--to", "npy"]
    process = gsig(*command.split(), *options, stdin=encode_npy(np.zeros(5000, "f4")))
    assert not np.load(io.BytesIO(process.stdout)).any()


def test_spectrogram_preserves_subpixel_impulse(gsig, tmp_path, device):
    x = np.zeros(1_000_000, "f4")
    x[705_024] = 1
    options = ["--window", 512, "--plain", "--size", "100x20", "--cmap", "gray", "--device", device]
    gsig("stft", *options, "-o", "x.png", stdin=encode_npy(x))
    pixels = np.asarray(Image.open(tmp_path / "x.png").convert("L"))
    assert (pixels[:, 70] == 255).all()
    assert not np.delete(pixels, 70, 1).any()


def test_spectrogram_has_high_frequencies_at_top(gsig, tmp_path, device):
    x = np.cos(2 * np.pi * 0.375 * np.arange(20_000))
    options = ["--plain", "--size", "10x100", "--cmap", "gray", "--device", device]
    gsig("stft", *options, "-o", "x.png", stdin=encode_npy(x))
    assert np.asarray(Image.open(tmp_path / "x.png").convert("L"))[:, 5].argmax() in (24, 25)


@pytest.mark.parametrize(("window", "hop"), [(1024, 512), (400, 200), (512, 200)])
@pytest.mark.parametrize("shortfall", [1, 30])
def test_istft_does_not_amplify_edit_at_signal_end(run_on_array, device, window, hop, shortfall):
    samples = np.random.default_rng(2).normal(size=21 * hop - shortfall).astype("f4")
    forward = ["stft", "--window", window, "--hop", hop, "--device", device, "then"]
    np.testing.assert_allclose(run_on_array(samples, *forward, "istft")["data"], samples, atol=1e-5)
    actual = run_on_array(
        samples, *forward, "calc", "-e", "where(freq<0.063, a, 0)", "then", "istft"
    )["data"]
    framing = {"nperseg": window, "noverlap": window - hop}
    freq, _, spectra = signal.stft(samples, **framing)
    expected = signal.istft(spectra * (freq < 0.063)[:, None], **framing)[1]
    np.testing.assert_allclose(actual, expected[: len(samples)], atol=1e-5)
