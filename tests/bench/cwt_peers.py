"""Each peer times a CWT of `x` at the frequencies `freq`, after `check` verifies its result."""

import contextlib
import os
from unittest import mock

import measure
import numpy as np
import scipy_scalogram
from scipy_scalogram import BETA, GAMMA

PLANNING_SECONDS = 5


def time_scipy_fft(x, freq, check):
    bank = scipy_scalogram.make_morse_bank(freq, x.size).astype(np.float32)
    return measure.time_on_cpu(lambda: scipy_scalogram.compute_cwt(x, bank), check)


def time_pytorch(x, freq, check):
    import torch

    with torch.device("cuda"):
        signal = torch.tensor(x)
        bank = scipy_scalogram.make_morse_bank(torch.tensor(freq), x.size, torch).float()
        product = torch.zeros((len(freq), 2 * x.size), dtype=torch.complex64)

    def transform():
        spectrum = torch.fft.rfft(torch.cat([signal, signal.flip(0)]), norm="forward")
        torch.mul(bank, spectrum[1:], out=product[:, 1 : x.size + 1])
        return torch.fft.ifft(product, norm="forward")[:, : x.size]

    check(transform())
    return measure.time_on_gpu(transform)


def time_pytorch_trials(x, freq, is_mean, expected):
    """`expected` contains the coefficients of the first trials."""
    import torch

    sample_count = x.shape[-1]
    signals = torch.from_numpy(x).cuda()
    bank = torch.from_numpy(
        scipy_scalogram.make_morse_bank(freq, sample_count).astype(np.float32)
    ).cuda()
    product = signals.new_zeros((*x.shape[:-1], len(freq), 2 * sample_count), dtype=torch.complex64)

    def transform():
        spectra = torch.fft.rfft(torch.cat([signals, signals.flip(-1)], -1), norm="forward")
        torch.mul(bank, spectra[..., None, 1:], out=product[..., 1 : sample_count + 1])
        return torch.fft.ifft(product, norm="forward")[..., :sample_count]

    measure.assert_close(transform()[: len(expected)].cpu().numpy(), expected, 1e-4)
    return measure.time_on_gpu(
        (lambda: transform().abs().square().mean(0)) if is_mean else transform
    )


def prepare_ssqueezepy(mirrored, freq, **options):
    """Mirrored input gives gsig's boundary, with an FFT no longer than ssqueezepy's padded one."""
    import ssqueezepy

    wavelet = ssqueezepy.Wavelet(("gmw", {"gamma": GAMMA, "beta": BETA, "dtype": "float32"}))
    scales = (BETA / GAMMA) ** (1 / GAMMA) / (2 * np.pi * freq)
    options |= {"padtype": None, "cache_wavelet": True, "nan_checks": False}
    return lambda: ssqueezepy.cwt(mirrored, wavelet, scales, **options)[0][:, : len(mirrored) // 2]


def time_ssqueezepy_cpu(x, freq, check):
    return measure.time_on_cpu(prepare_ssqueezepy(np.concatenate([x, x[::-1]]), freq), check)


def time_ssqueezepy_fftw(x, freq, check):
    import pyfftw  # noqa: F401 (so that its absence is a skip, not a failure)
    from ssqueezepy.utils import FFT_GLOBAL

    FFT_GLOBAL.cache_fft_objects, FFT_GLOBAL.verbose = True, False
    mirrored = np.concatenate([x, x[::-1]])
    return measure.time_on_cpu(
        prepare_ssqueezepy(mirrored, freq, patience=(1, PLANNING_SECONDS)), check
    )


def time_ssqueezepy_gpu(x, freq, check):
    import torch

    with mock.patch.dict(os.environ, SSQ_GPU="1"):
        mirrored = torch.tensor(np.concatenate([x, x[::-1]]), device="cuda")
        transform = prepare_ssqueezepy(mirrored, freq)
        check(transform())
        return measure.time_on_gpu(transform)


@contextlib.contextmanager
def redirect_stdout_to_stderr():
    stdout = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        os.dup2(stdout, 1)
        os.close(stdout)


def time_fcwt(x, freq, check, directory):
    """Computes the same rows with fCWT's only wavelet, the Morlet, using measured FFT plans."""
    import fcwt

    out, morlet = np.zeros((len(freq), x.size), np.complex64), fcwt.Morlet(1.0)
    rate = 1000
    scales = fcwt.Scales(
        morlet, fcwt.FCWT_LOGSCALES, rate, freq[-1] * rate, freq[0] * rate, len(out)
    )
    engine = fcwt.FCWT(morlet, measure.THREAD_COUNT, True, True)
    # fCWT writes its plans to the working directory, and logs that to standard output.
    with contextlib.chdir(directory), redirect_stdout_to_stderr():
        engine.create_FFT_optimization_plan(x.size, "FFTW_MEASURE")
        return measure.time_on_cpu(lambda: engine.cwt(x, scales, out), lambda _: check(out))
