"""The SciPy and Matplotlib equivalent of gsig cwt: scipy_scalogram.py INPUT.wav OUTPUT.png"""

import sys

import numpy as np
from scipy import fft
from scipy.io import wavfile

GAMMA, BETA, TIME_SPREAD, MAX_FREQUENCY = 3, 20, 5.5008, 0.43412


def compute_frequencies(sample_count):
    min_frequency = (BETA / GAMMA) ** (1 / GAMMA) / (
        2 * np.pi * (sample_count // (2 * TIME_SPREAD))
    )
    return MAX_FREQUENCY * 2 ** (
        -np.arange(int(10 * np.log2(MAX_FREQUENCY / min_frequency)) + 1) / 10
    )


def make_morse_bank(freq, sample_count, xp=np):
    """Returns gains of shape (rows, bins 1 to Nyquist) for the mirrored signal.

    `xp` is NumPy or PyTorch.
    """
    v = xp.arange(1, sample_count + 1, dtype=freq.dtype) / (2 * sample_count) / freq[:, None]
    return 2 * xp.exp(BETA * (xp.log(v) - (v * v * v - 1) / GAMMA))


def compute_cwt(x, bank):
    spectrum = fft.rfft(np.concatenate([x, x[::-1]]))
    product = np.zeros((len(bank), 2 * x.size), np.complex64)
    np.multiply(bank, spectrum[1:], out=product[:, 1 : x.size + 1])
    return fft.ifft(product, overwrite_x=True, workers=-1)[:, : x.size]


def compute_magnitudes(x):
    freq = compute_frequencies(x.size).astype(np.float32)
    return freq, np.abs(compute_cwt(x, make_morse_bank(freq, x.size)))


if __name__ == "__main__":
    import matplotlib

    matplotlib.use("Agg")
    from matplotlib import pyplot

    rate, x = wavfile.read(sys.argv[1])
    freq, scalogram = compute_magnitudes(x)
    figure, axes = pyplot.subplots(figsize=(12, 7), dpi=100)
    extent = (0, x.size / rate, np.log10(freq[-1] * rate), np.log10(freq[0] * rate))
    figure.colorbar(axes.imshow(scalogram, aspect="auto", extent=extent), label="Magnitude")
    axes.set(title=sys.argv[1], xlabel="Time (s)", ylabel="Frequency (log10 Hz)")
    figure.savefig(sys.argv[2])
