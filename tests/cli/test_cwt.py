"""cwt and icwt against the definition, in float64 NumPy."""

import io
import json
import math

import numpy as np
import pytest
from scipy import integrate, optimize
from scipy.io import wavfile

TOLERANCES = {"single": 2e-6, "double": 1e-11}


class Wavelet:
    def __init__(self, name, gamma=3.0, time_bandwidth=60.0):
        self.name, self.gamma, self.beta = name, gamma, time_bandwidth / gamma
        self.peak = {"morse": (self.beta / gamma) ** (1 / gamma), "amor": 6, "bump": 5}[name]
        self.spread = {"amor": math.sqrt(2), "bump": 5.8477}.get(
            name
        ) or self.compute_morse_spread()
        cutoff = 2 * (0.5 if name == "morse" else 0.1)
        edge = optimize.brentq(lambda w: self(w) - cutoff, self.peak, 9 * self.peak, xtol=1e-15)
        self.smallest_scale = edge / np.pi

    def __call__(self, w):
        if self.name == "morse":
            gamma, peak = self.gamma, self.peak
            return 2 * np.exp(self.beta * np.log(w / peak) - w**gamma + peak**gamma)
        if self.name == "amor":
            return 2 * np.exp(-((w - 6) ** 2) / 2)
        inside = np.maximum(1 - ((w - 5) / 0.6) ** 2, 1e-300)
        return 2 * np.exp(1 - 1 / inside)

    def compute_integral(self, function):
        return integrate.quad(function, 1e-3, 9 * self.peak, points=[self.peak], limit=200)[0]

    def compute_morse_spread(self):
        def compute_slope(w):
            return self(w) * (self.beta / w - self.gamma * w ** (self.gamma - 1))

        energy = self.compute_integral(lambda w: self(w) ** 2)
        return self.peak * math.sqrt(
            self.compute_integral(lambda w: compute_slope(w) ** 2) / energy
        )

    def compute_scales(self, samples, voices=10):
        largest = max(samples // (2 * self.spread), self.smallest_scale)
        count = math.floor(voices * math.log2(largest / self.smallest_scale)) + 1
        return self.smallest_scale * 2 ** (np.arange(count) / voices)


def compute_reference(x, wavelet, scales, boundary="symmetric"):
    x = np.asarray(x, np.result_type(x, np.float64))
    n = x.shape[-1]
    tail = {"symmetric": x[..., ::-1], "zero": 0 * x, "periodic": x[..., :0]}[boundary]
    spectrum = np.fft.fft(np.concatenate([x, tail], axis=-1))
    period = spectrum.shape[-1]
    bins = np.arange(1, period // 2 + 1)
    bank = wavelet(np.outer(scales, 2 * np.pi * bins / period))

    def compute_plane(bin_indices):
        product = np.zeros((*x.shape[:-1], len(scales), period), complex)
        product[..., bin_indices] = spectrum[..., None, bin_indices] * bank
        return np.fft.ifft(product)[..., :n]

    return (
        np.stack([compute_plane(bins), compute_plane(-bins)], axis=-3) / 2
        if np.iscomplexobj(x)
        else compute_plane(bins)
    )


def compute_relative_error(actual, expected):
    assert actual.shape == expected.shape
    return np.abs(actual - expected).max() / np.abs(expected).max()


def make_noise(*shape, dtype=np.float32):
    values = np.random.default_rng(shape).normal(size=(2, *shape))
    return (values[0] + 1j * values[1] if np.dtype(dtype).kind == "c" else values[0]).astype(dtype)


def make_two_tones():
    t = np.arange(100_000) / 1000
    low = np.cos(2 * np.pi * 32 * t) * ((t > 10) & (t <= 50))
    high = np.cos(2 * np.pi * 64 * t) * ((t >= 60) & (t < 90))
    return (low + high + 0.2 * make_noise(t.size)).astype(np.float32)


@pytest.mark.parametrize("boundary", ["symmetric", "periodic", "zero"])
@pytest.mark.parametrize("name", ["morse", "amor", "bump"])
@pytest.mark.parametrize(("samples", "precision"), [(9973, "single"), (1500, "double")])
def test_coefficients_equal_definition(run_on_array, device, name, boundary, samples, precision):
    x, wavelet = make_noise(samples), Wavelet(name)
    options = ["--wavelet", name, "--boundary", boundary, "--precision", precision]
    result = run_on_array(x, "cwt", *options, "--fs", 250, "--device", device)
    scales = wavelet.compute_scales(samples)
    assert (
        compute_relative_error(result["cfs"], compute_reference(x, wavelet, scales, boundary))
        <= TOLERANCES[precision]
    )
    assert result["cfs"].dtype == {"single": np.complex64, "double": np.complex128}[precision]
    freq = 250 * wavelet.peak / (2 * np.pi * scales)
    np.testing.assert_allclose(result["freq"], freq, rtol=1e-12)
    distance = np.minimum(np.arange(1, samples + 1), np.arange(samples, 0, -1))
    coi = np.minimum(freq[0], 250 * wavelet.peak * wavelet.spread / (2 * np.pi * distance))
    np.testing.assert_allclose(result["coi"], coi, rtol=1e-8)


def test_two_tones_are_within_tolerance_on_every_device(run_on_array, device):
    x, wavelet = make_two_tones(), Wavelet("morse")
    cfs = run_on_array(x, "cwt", "--device", device)["cfs"]
    assert cfs.shape == (137, 100_000)
    assert (
        compute_relative_error(cfs, compute_reference(x, wavelet, wavelet.compute_scales(x.size)))
        <= 2e-6
    )
    if device == "cuda":
        assert np.abs(cfs - run_on_array(x, "cwt", "--device", "cpu")["cfs"]).max() <= 7.3e-7


def test_frequency_bounds_match_matlab_manual(run_on_array):
    freq = run_on_array(make_noise(1000), "cwt", "--voices", 400)["freq"]
    assert (round(freq[-1], 4), round(freq[0], 4)) == (0.0033, 0.4341)


@pytest.mark.parametrize("samples", [4, 5, 11, 12, 31])
def test_very_short_signals_equal_definition(run_on_array, samples):
    x, wavelet = make_noise(samples, dtype=float), Wavelet("morse")
    assert (
        compute_relative_error(
            run_on_array(x, "cwt")["cfs"],
            compute_reference(x, wavelet, wavelet.compute_scales(samples)),
        )
        <= 1e-11
    )


@pytest.mark.parametrize("dtype", [np.float32, np.complex64])
def test_channel_and_plane_axes_are_leading(run_on_array, device, dtype):
    x, wavelet = make_noise(2, 3, 700, dtype=dtype), Wavelet("morse", 2, 16)
    options = ["--gamma", 2, "--time-bandwidth", 16, "--voices", 4, "--device", device]
    assert (
        compute_relative_error(
            run_on_array(x, "cwt", *options)["cfs"],
            compute_reference(x, wavelet, wavelet.compute_scales(700, 4)),
        )
        < 2e-6
    )


@pytest.mark.parametrize("sign", [1, -1])
def test_unit_exponential_has_unit_magnitude_in_matching_plane(run_on_array, sign):
    x = np.exp(sign * 2j * np.pi * np.arange(1000) / 8)
    first_row = np.abs(
        run_on_array(x, "cwt", "--fmax", 0.125, "--boundary", "periodic")["cfs"][:, 0]
    )
    np.testing.assert_allclose(first_row[::sign], [np.ones(1000), np.zeros(1000)], atol=1e-10)


def test_fmin_and_fmax_select_rows(run_on_array):
    result = run_on_array(
        make_noise(5000), "cwt", "--fs", 1000, "--fmin", 25, "--fmax", 100, "--voices", 2
    )
    np.testing.assert_allclose(result["freq"], [100, 100 / 2**0.5, 50, 50 / 2**0.5, 25])


@pytest.mark.parametrize(
    ("values", "reference"),
    [("magnitude", np.abs), ("power", lambda z: np.abs(z) ** 2), ("phase", np.angle)],
)
def test_values_and_step_select_from_coefficients(run_on_array, values, reference):
    x, wavelet = make_noise(1000, dtype=float), Wavelet("morse")
    result = run_on_array(x, "cwt", "--values", values, "--step", 7)
    assert (
        compute_relative_error(
            result["cfs"],
            reference(compute_reference(x, wavelet, wavelet.compute_scales(1000))[:, ::7]),
        )
        < 1e-8
    )
    np.testing.assert_array_equal(result["coi"], run_on_array(x, "cwt")["coi"][::7])


def test_output_is_independent_of_thread_count(run_on_array):
    x = make_noise(70_000)
    expected = run_on_array(x, "cwt", "--device", "cpu")["cfs"]
    for threads in (1, 5):
        assert (
            run_on_array(x, "cwt", "--device", "cpu", "-j", threads)["cfs"].tobytes()
            == expected.tobytes()
        )


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex64])
def test_inverse_restores_signal(run_on_array, device, dtype):
    x = make_noise(2, 3001, dtype=dtype) + 5
    restored = run_on_array(x, "cwt", "--device", device, "then", "icwt")["data"]
    assert restored.dtype == dtype
    assert compute_relative_error(restored, x) <= max(np.finfo(dtype).eps, 1e-14)


def test_wav_round_trips_exactly_through_pipe(gsig, tmp_path):
    pcm = (make_noise(4000, 2) * 5000).astype(np.int16)
    wavfile.write(tmp_path / "in.wav", 8000, pcm)
    gsig("icwt", "-o", "out.wav", stdin=gsig("cwt", "in.wav").stdout)
    rate, restored = wavfile.read(tmp_path / "out.wav")
    assert rate == 8000
    np.testing.assert_array_equal(restored, pcm, strict=True)


@pytest.mark.parametrize(("name", "tolerance"), [("morse", 1e-6), ("amor", 2e-6), ("bump", 0.05)])
def test_band_limited_inverse_recovers_tone(run_on_array, name, tolerance):
    t = np.arange(40_000)
    window = np.exp(-(((t - 20_000) / 3000) ** 2))
    expected, other = window * np.cos(0.1 * t), window * np.cos(1.9 * t)
    restored = run_on_array(
        expected + other, "cwt", "--wavelet", name, "then", "icwt", "--fmax", 0.12
    )["data"]
    assert compute_relative_error(restored, expected) <= tolerance


def test_coefficients_edited_in_numpy_are_invertible(gsig, run_on_array, tmp_path):
    x = make_noise(2000, dtype=float)
    arrays = run_on_array(x, "cwt")
    wavelet = Wavelet("morse")
    constant = 10 / (2 * np.log(2)) * wavelet.compute_integral(lambda w: wavelet(w) / w)
    expected = x - arrays["cfs"][:20].real.sum(axis=0) / constant
    arrays["cfs"][:20] = 0
    np.savez_compressed(tmp_path / "edited.npz", **dict(reversed(arrays.items())))
    gsig("icwt", "edited.npz", "-o", "back.npy")
    assert compute_relative_error(np.load(tmp_path / "back.npy"), expected) <= 1e-9


@pytest.mark.parametrize(
    ("edit", "expected_error"),
    [
        (lambda arrays: arrays.pop("residual"), "'residual' is missing"),
        (lambda arrays: arrays.update(cfs=arrays["cfs"][1:]), "does not fit 'freq'"),
        (lambda arrays: arrays.update(cfs=arrays["cfs"][:, 1:]), "'residual' has the shape"),
        (lambda arrays: arrays.update(cfs=np.abs(arrays["cfs"])), "not complex"),
    ],
)
def test_error_names_damaged_coefficient_array(gsig, run_on_array, tmp_path, edit, expected_error):
    arrays = run_on_array(make_noise(500), "cwt")
    edit(arrays)
    np.savez(tmp_path / "damaged.npz", **arrays)
    message = gsig.expect_error("icwt", "damaged.npz", "-o", "back.npy")
    assert "damaged.npz" in message
    assert expected_error in message
    assert not (tmp_path / "back.npy").exists()


@pytest.mark.parametrize(
    ("samples", "args", "expected_error"),
    [
        (3, ["cwt"], "4 samples"),
        (500, ["cwt", "--fmin", 0.45], "holds no row"),
        (500, ["cwt", "--fmin", 40], "cycles per sample (--fs gives a rate)"),
        (500, ["cwt", "--fmax", 1e-4], "holds no row"),
        (500, ["cwt", "--fmax", 0.6], "Nyquist"),
        (500_000, ["cwt", "--max-memory", "3M"], "memory"),
        (500, ["icwt"], "not the coefficients of a cwt"),
        (500, ["cwt", "then", "cwt"], "not a signal"),
        (500, ["cwt", "--step", 2, "then", "icwt"], "--step 2"),
        (500, ["cwt", "--values", "power", "then", "icwt"], "--values complex"),
        (500, ["cwt", "then", "icwt", "--fmin", 0.45], "holds no row"),
    ],
)
def test_invalid_transform_error_names_file_and_cause(
    gsig, tmp_path, samples, args, expected_error
):
    np.save(tmp_path / "x.npy", make_noise(samples))
    message = gsig.expect_error(args[0], "x.npy", *args[1:], "-o", "out.npz")
    assert "x.npy" in message
    assert expected_error in message
    assert not (tmp_path / "out.npz").exists()


@pytest.mark.parametrize(
    ("name", "options", "rows", "peak"),
    [("robin.ogg", [], 130, 6769), ("nino3.dat", ["--fs", 4], 61, 0.2864)],
)
def test_real_recordings_have_expected_peak_frequency(
    gsig, data_directory, device, name, options, rows, peak
):
    process = gsig(
        "cwt", data_directory / "recordings" / name, *options, "--values=power", "--device", device
    )
    result = np.load(io.BytesIO(process.stdout))
    assert len(result["freq"]) == rows
    assert result["freq"][result["cfs"].mean(axis=1).argmax()] == pytest.approx(peak, rel=2e-4)
    assert json.loads(str(result["meta"]))["format"] == 1


SINE = np.sin(np.arange(2000) * np.pi / 10)


def test_cwt_warns_if_signal_is_too_short_for_fmin(gsig, tmp_path):
    np.save(tmp_path / "x.npy", SINE)
    assert not gsig("cwt", "x.npy", "--fmin", 0.005).stderr
    np.save(tmp_path / "x.npy", SINE[:200])
    assert "--fmin 0.005" in gsig("cwt", "x.npy", "--fmin", 0.005).stderr
