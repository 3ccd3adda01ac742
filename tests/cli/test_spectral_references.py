"""Agreement with librosa, MNE, pycwt and ssqueezepy, as documented in docs/migrating.md."""

import librosa
import mne
import numpy as np
import pycwt
import pytest
import ssqueezepy
from helpers import assert_close
from scipy import signal
from test_cwt import make_noise


def make_interior_mask(result):
    """Selects the cells at least twice as far from the edges as the cone of influence."""
    return result["freq"][:, None] > 2 * result["coi"]


def test_stft_equals_librosa(run_on_array):
    x = make_noise(5000, dtype=float)
    assert_close(run_on_array(x, "stft")["cfs"], librosa.stft(x, n_fft=1024) / 256, 1e-11)


@pytest.mark.parametrize(("options", "band"), [("", {}), ("--fmin 300 --fmax 3400", (300, 3400))])
def test_mel_bands_equal_librosa(run_on_array, options, band):
    x, band = make_noise(5000, dtype=float), dict(zip(["fmin", "fmax"], band, strict=False))
    expected = librosa.feature.melspectrogram(
        y=x, sr=16000, n_fft=1024, hop_length=256, n_mels=40, **band
    )
    result = run_on_array(x, "stft", "--fs", 16000, "--mel", 40, *options.split())
    assert_close(result["cfs"], expected / 256**2, 1e-6)


def test_morlet_rows_equal_mne(run_on_array):
    x, freq = make_noise(2000, dtype=float), np.arange(40.0, 4, -5)
    cycles = np.interp(freq, [5, 40], [5, 9])
    options = "--fs 250 --wavelet amor --freqs 5:40:5 --cycles 5:9 --boundary zero --norm l2"
    expected = mne.time_frequency.tfr_array_morlet(
        x[None, None], 250, freq, cycles, zero_mean=False
    )
    assert_close(run_on_array(x, "cwt", *options.split())["cfs"], expected[0, 0] / np.sqrt(2), 1e-4)


def test_power_and_significance_equal_pycwt(run_on_array):
    x = signal.lfilter([1], [1, -0.7], make_noise(1024, dtype=float))
    options = "--wavelet amor --norm l2 --values power --boundary periodic --significance 0.95"
    result = run_on_array(x, "cwt", *options.split(), "--lag1", 0.7, "--fmax", 0.25)
    scales, wavelet = 3 / np.pi / result["freq"], pycwt.Morlet(6)
    cfs, *_ = pycwt.cwt(x - x.mean(), 1, freqs=1 / (wavelet.flambda() * scales))
    assert_close(result["cfs"], abs(cfs) ** 2, 1e-6)
    levels, _ = pycwt.significance(x.var(), 1, scales, 0, 0.7)
    np.testing.assert_allclose(result["significance"], levels, rtol=0.03)


def test_coherence_matches_pycwt_with_same_smoothing(run_on_array):
    a, b = make_noise(2, 1024, dtype=float)
    b += np.roll(a, 1)
    result, wavelet = run_on_array(np.array([a, b]), "coherence"), pycwt.Morlet(6)
    wavelet.deltaj0 = 0.375  # 9 rows wide, instead of the default 14
    rows = {"s0": 3 / np.pi / result["freq"][0], "J": len(result["freq"]) - 1}
    expected = pycwt.wct(a, b, 1, sig=False, wavelet=wavelet, **rows)[0]
    assert abs(expected - result["coherence"])[make_interior_mask(result)].mean() < 0.01


def test_squeezed_chirp_matches_ssqueezepy(run_on_array):
    x = signal.chirp(np.arange(4096), 0.02, 4096, 0.15)
    result = run_on_array(x, "cwt", "--squeeze", "--voices", 16)
    freq, wavelet = result["freq"], ("gmw", {"gamma": 3, "beta": 20, "dtype": "float64"})
    scales = (20 / 3) ** (1 / 3) / (2 * np.pi * freq)
    squeezed, *_ = ssqueezepy.ssq_cwt(x, wavelet, scales, ssq_freqs=freq[::-1].copy())
    actual, expected = (abs(cfs[:, 200:-200]) for cfs in (result["cfs"], squeezed))
    assert (actual.argmax(0) == expected.argmax(0)).mean() > 0.99
    assert np.corrcoef(actual.ravel(), expected.ravel())[0, 1] > 0.99
