"""Optimized PyTorch and ssqueezepy versions of squeezing and coherence, at gsig's frequencies."""

import measure
import numpy as np
import scipy_scalogram
from scipy_scalogram import BETA, GAMMA

VOICES = 10


def compute_mirrored_spectrum(signal):
    import torch

    return torch.fft.rfft(torch.cat([signal, signal.flip(0)]), norm="forward")[1:]


def apply_filter_bank(bank, spectrum, product):
    import torch

    torch.mul(bank, spectrum, out=product[:, 1 : len(spectrum) + 1])
    return torch.fft.ifft(product, norm="forward")[:, : len(spectrum)]


def prepare_pytorch_squeeze(x, freq):
    import torch

    with torch.device("cuda"):
        signal, bins = torch.tensor(x), torch.arange(1, x.size + 1) / (2 * x.size * freq[0])
        bank = scipy_scalogram.make_morse_bank(torch.tensor(freq), x.size, torch).float()
        product = torch.zeros((len(freq), 2 * x.size), dtype=torch.complex64)

    def squeeze():
        spectrum = compute_mirrored_spectrum(signal)
        coefficients = apply_filter_bank(bank, spectrum, product)
        ratios = (apply_filter_bank(bank, spectrum * bins, product) / coefficients).real.abs()
        rows = (-VOICES * ratios.log2()).round().nan_to_num().clamp(0, len(freq) - 1).long()
        components = torch.view_as_real(coefficients)
        return torch.zeros_like(components).scatter_add_(
            0, rows[..., None].expand(-1, -1, 2), components
        )

    return squeeze


def prepare_pytorch_coherence(a, b, freq):
    import torch

    sample_count, row = a.size, torch.arange(len(freq), device="cuda")
    with torch.device("cuda"):
        signals, scales = torch.tensor(np.array([a, b])), torch.tensor(3 / np.pi / freq).float()
        omega = scales[:, None] * torch.fft.fftfreq(2 * sample_count).abs() * 2 * np.pi
        bank = 2 * torch.exp(-((omega[:, 1 : sample_count + 1] - 6) ** 2) / 2)
        gaussians = torch.exp(-(omega**2) / 2)
        scale_weights = (0.3 * VOICES + 1 - (row - row[:, None]).abs()).clamp(0, 1)
        product = torch.zeros((len(freq), 2 * sample_count), dtype=torch.complex64)

    def smooth(rows):
        time_smoothed = torch.fft.ifft(torch.fft.fft(rows, 2 * sample_count) * gaussians)[
            :, :sample_count
        ]
        components = scale_weights @ torch.view_as_real(time_smoothed).flatten(1)
        return torch.view_as_complex(components.view(len(freq), sample_count, 2))

    def compute_coherence():
        first, second = (
            apply_filter_bank(bank, compute_mirrored_spectrum(x), product) for x in signals
        )
        cross = smooth(first * second.conj())
        powers = smooth(torch.complex(first.abs().square(), second.abs().square()))
        return cross.abs().square() / (powers.real * powers.imag), cross.angle()

    return compute_coherence


def time_ssqueezepy_cpu(x, freq):
    """Uses a periodic boundary, which is ssqueezepy's fastest."""
    import ssqueezepy

    wavelet = ssqueezepy.Wavelet(("gmw", {"gamma": GAMMA, "beta": BETA, "dtype": "float32"}))
    scales = (BETA / GAMMA) ** (1 / GAMMA) / (2 * np.pi * freq)
    options = {"padtype": None, "cache_wavelet": True, "nan_checks": False}
    return measure.time_on_cpu(
        lambda: ssqueezepy.ssq_cwt(x, wavelet, scales, preserve_transform=False, **options)
    )
