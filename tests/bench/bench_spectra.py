"""Benchmarks of stft, spectrum, cwt --squeeze and coherence."""

import shutil

import floors
import measure
import numpy as np
import spectra_peers
from rows import Row, make_process_peer, time_peers
from scipy import fft, signal
from scipy.io import wavfile

WINDOW, HOP = 1024, 256
LENGTHS = {"cpu": (2**24, "2²⁴"), "cuda": (2**26, "2²⁶")}
VERIFICATION_LENGTH = 20_000  # the sample count at which a peer is verified


def prepare_pytorch_stft(x, values, device):
    import torch

    samples, taper = torch.tensor(x, device=device), torch.hann_window(WINDOW, device=device)
    taper *= 2 / taper.sum()

    def transform():
        coefficients = torch.stft(
            samples, WINDOW, HOP, None, taper, True, "constant", return_complex=True
        )
        return coefficients.abs() if values == "magnitude" else coefficients

    return transform


def prepare_scipy_stft(x, values):
    taper = signal.get_window("hann", WINDOW).astype(np.float32) * 4 / WINDOW

    def transform():
        frames = np.lib.stride_tricks.sliding_window_view(np.pad(x, WINDOW // 2), WINDOW)[::HOP]
        coefficients = fft.rfft(frames * taper, overwrite_x=True, workers=measure.THREAD_COUNT).T
        return abs(coefficients) if values == "magnitude" else coefficients

    return transform


def time_stft(directory, values, device):
    count, length_label = LENGTHS[device]
    x = measure.make_noise(count)
    gsig_ms = measure.time_kernel("spectra", device=device, shape=count, values=values)
    expected = measure.compute_with_gsig(
        directory, x[:VERIFICATION_LENGTH], "stft", "--values", values
    )

    def time_pytorch():
        measure.assert_close(
            prepare_pytorch_stft(x[:VERIFICATION_LENGTH], values, device)().cpu().numpy(), expected
        )
        time_run = measure.time_on_cpu if device == "cpu" else measure.time_on_gpu
        return time_run(prepare_pytorch_stft(x, values, device))

    def time_scipy():
        measure.assert_close(prepare_scipy_stft(x[:VERIFICATION_LENGTH], values)(), expected)
        return measure.time_on_cpu(prepare_scipy_stft(x, values))

    peers = {"PyTorch": time_pytorch} | ({"SciPy": time_scipy} if device == "cpu" else {})
    output_bytes = count // HOP * (WINDOW // 2 + 1) * (8 if values == "complex" else 4)
    floor = floors.time_read(device, 4 * count) + floors.time_fill(device, output_bytes)
    return Row(
        f"`stft` of {length_label}, 1024 by 256, {values}", gsig_ms, time_peers(peers), floor
    )


def bench_stft_cpu(directory, values):
    return time_stft(directory, values, "cpu")


def bench_stft_gpu(directory, values):
    return time_stft(directory, values, "cuda")


def time_spectrum(device, peers):
    count, length_label = LENGTHS[device]
    gsig_ms = measure.time_kernel("spectra", device=device, stage="spectrum", shape=count)
    floor = floors.time_read(device, 4 * count)
    return Row(f"`spectrum` of {length_label}, window 1024", gsig_ms, time_peers(peers), floor)


def bench_spectrum_cpu(_):
    def time_peer():
        x = measure.make_noise(LENGTHS["cpu"][0])
        with fft.set_workers(measure.THREAD_COUNT):
            return measure.time_on_cpu(lambda: signal.welch(x, nperseg=WINDOW))

    return time_spectrum("cpu", {"SciPy": time_peer})


def bench_spectrum_gpu(_):
    def time_peer():
        import cupy
        from cupyx.scipy.signal import welch

        x = cupy.asarray(measure.make_noise(LENGTHS["cuda"][0]))
        return measure.time_on_gpu(lambda: welch(x, nperseg=WINDOW))

    return time_spectrum("cuda", {"CuPy": time_peer})


def get_frequencies(directory, x, *arguments):
    return measure.compute_with_gsig(directory, x, *arguments, "--step", x.shape[-1], to="npz")[
        "freq"
    ]


def bench_squeeze_cpu(directory):
    x = measure.make_noise(100_000)
    freq = get_frequencies(directory, x, "cwt")
    return Row(
        f"`cwt --squeeze` of 100,000 samples, {len(freq)} rows",
        measure.time_kernel("spectra", stage="squeeze", shape=x.size),
        time_peers({"ssqueezepy": lambda: spectra_peers.time_ssqueezepy_cpu(x, freq)}),
        floors.time_fill("cpu", 8 * x.size * len(freq)),
    )


def bench_squeeze_gpu(directory):
    x = measure.make_noise(2**20)
    freq = get_frequencies(directory, x, "cwt")

    def time_peer():
        expected = measure.compute_with_gsig(
            directory, x[:VERIFICATION_LENGTH], "cwt", "--squeeze", to="npz"
        )
        peer_result = (
            spectra_peers.prepare_pytorch_squeeze(x[:VERIFICATION_LENGTH], expected["freq"])()[
                ..., 0
            ]
            .cpu()
            .numpy()
        )
        assert np.corrcoef(peer_result.ravel(), expected["cfs"].real.ravel())[0, 1] > 0.999
        return measure.time_on_gpu(spectra_peers.prepare_pytorch_squeeze(x, freq))

    return Row(
        f"`cwt --squeeze` of 2²⁰ samples, {len(freq)} rows",
        measure.time_kernel("spectra", device="cuda", stage="squeeze", shape=x.size),
        time_peers({"PyTorch": time_peer}),
        floors.time_fill("cuda", 8 * x.size * len(freq)),
    )


def bench_coherence_gpu(directory):
    pair, arguments = (
        measure.make_noise((2, 2**20)),
        ["coherence", "--voices", spectra_peers.VOICES],
    )
    freq = get_frequencies(directory, pair, *arguments)

    def time_peer():
        expected = measure.compute_with_gsig(
            directory, pair[:, :VERIFICATION_LENGTH], *arguments, to="npz"
        )
        peer_result = spectra_peers.prepare_pytorch_coherence(
            *pair[:, :VERIFICATION_LENGTH], expected["freq"]
        )()[0]
        measure.assert_close(peer_result.cpu().numpy(), expected["coherence"], 0.01)
        return measure.time_on_gpu(spectra_peers.prepare_pytorch_coherence(*pair, freq))

    return Row(
        f"`coherence` and phase of 2²⁰ samples, {len(freq)} rows",
        measure.time_kernel("spectra", device="cuda", stage="coherence", shape=2**20),
        time_peers({"PyTorch": time_peer}),
        floors.time_fill("cuda", 8 * 2**20 * len(freq)),
    )


def bench_spectrogram_process(directory):
    wav_path = directory / "sound.wav"
    noise = np.random.default_rng(0).standard_normal(600 * 48_000, np.float32)
    wavfile.write(wav_path, 48_000, (3000 * noise).astype(np.int16))
    gsig_ms = measure.time_process(
        measure.GSIG, "stft", wav_path, "--db", "-q", "-o", directory / "ours.png"
    )
    sox = ["sox", wav_path, "-n", "spectrogram", "-o", directory / "peer.png"]
    peers = {"SoX": lambda: measure.time_process(*sox)} if shutil.which("sox") else {}
    return Row(
        "`stft` of ten minutes of sound to a PNG",
        gsig_ms,
        time_peers(peers),
        floors.time_file_read(wav_path),
    )


def bench_coherence_process(directory):
    """The series have the same length as those of Grinsted, Moore and Jevrejeva."""
    np.save(directory / "pair.npy", np.random.default_rng(0).standard_normal((2, 147)))
    arguments = [
        "coherence",
        directory / "pair.npy",
        "--significance",
        0.95,
        "-o",
        directory / "ours.npz",
    ]
    gsig_ms = measure.time_process(measure.GSIG, *arguments)
    time_peer = make_process_peer(
        "pycwt", measure.make_script_command("pycwt_coherence.py", directory)
    )
    return Row(
        "`coherence` of 147 samples with 300 surrogates", gsig_ms, time_peers({"pycwt": time_peer})
    )


CASES = [
    (bench_spectrogram_process,),
    (bench_coherence_process,),
    *(
        (function, kind)
        for function in (bench_stft_cpu, bench_stft_gpu)
        for kind in ("complex", "magnitude")
    ),
    (bench_spectrum_cpu,),
    (bench_spectrum_gpu,),
    (bench_squeeze_cpu,),
    (bench_squeeze_gpu,),
    (bench_coherence_gpu,),
]
DIAGNOSTICS = []
