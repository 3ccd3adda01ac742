from functools import partial

import cwt_peers
import floors
import inputs
import measure
import numpy as np
import scipy_scalogram
from measure import GSIG
from rows import Row, make_process_peer, time_peers
from scipy.io import wavfile


def bench_cwt_process(directory):
    """The floor is a labelled line plot of the same signal at the same image size."""
    wav, png = inputs.write_two_tones(directory), directory / "out.png"
    gsig_ms = measure.time_process(GSIG, "cwt", wav, "--wavelet", "morse", "--fs", 1000, "-o", png)

    def check():
        x = wavfile.read(wav)[1]
        expected = measure.compute_with_gsig(directory, x, "cwt", "--values=magnitude")
        measure.assert_close(scipy_scalogram.compute_magnitudes(x)[1], expected, 1e-4)

    script = make_process_peer(
        "matplotlib", measure.make_script_command("scipy_scalogram.py", wav, png), check=check
    )
    peers = time_peers({"SciPy and Matplotlib": script})
    return Row(
        "Two-tone WAV to a labelled PNG", gsig_ms, peers, floors.time_conversion(wav, "-o", png)
    )


def bench_cwt_cpu(directory):
    x = wavfile.read(inputs.write_two_tones(directory))[1]
    arrays = measure.compute_with_gsig(directory, x, "cwt", to="npz")
    freq, coefficients = arrays["freq"], arrays["cfs"]
    gsig_ms = measure.time_kernel("cwt", samples=x.size)

    def check_ridges(result):
        for tone in (slice(20_000, 40_000), slice(65_000, 85_000)):
            peer_result, expected = (
                abs(rows[:, tone]).mean(1).argmax() for rows in (result, coefficients)
            )
            assert abs(peer_result - expected) <= 1, (
                f"a tone is in row {peer_result}, not {expected}"
            )

    peer_arguments = x, freq, partial(measure.assert_close, expected=coefficients, tolerance=1e-4)
    peers = {
        "SciPy FFT": partial(cwt_peers.time_scipy_fft, *peer_arguments),
        "ssqueezepy": partial(cwt_peers.time_ssqueezepy_cpu, *peer_arguments),
        "ssqueezepy with pyFFTW": partial(cwt_peers.time_ssqueezepy_fftw, *peer_arguments),
        "fCWT": partial(cwt_peers.time_fcwt, x, freq, check_ridges, directory),
    }
    title = f"`cwt` {x.size:,} samples, {len(freq)} rows"
    return Row(title, gsig_ms, time_peers(peers), floors.time_fill("cpu", coefficients.nbytes))


def bench_cwt_gpu(directory, sample_count):
    x, step = np.random.default_rng(0).standard_normal(sample_count, np.float32), 101
    arrays = measure.compute_with_gsig(directory, x, "cwt", "--step", step, to="npz")
    freq = arrays["freq"]
    gsig_ms = measure.time_kernel("cwt", device="cuda", samples=sample_count)

    def check(result):
        measure.assert_close(result[:, ::step].cpu().numpy(), arrays["cfs"], 1e-4)

    peers = {
        "PyTorch": partial(cwt_peers.time_pytorch, x, freq, check),
        "ssqueezepy": partial(cwt_peers.time_ssqueezepy_gpu, x, freq, check),
    }
    title = f"`cwt` {sample_count:,} samples, {len(freq)} rows"
    return Row(
        title, gsig_ms, time_peers(peers), floors.time_fill("cuda", 8 * sample_count * len(freq))
    )


def bench_trials_gpu(directory, result):
    x = np.random.default_rng(0).standard_normal((200, 64, 1024), np.float32)
    options = ["--fs", 256, "--fmin", 4, "--fmax", 64]
    arrays = measure.compute_with_gsig(directory, x[:2], "cwt", *options, to="npz")
    is_mean = result == "mean"
    gsig_ms = measure.time_kernel("trials", device="cuda", mean=int(is_mean))
    peer = partial(cwt_peers.time_pytorch_trials, x, arrays["freq"] / 256, is_mean, arrays["cfs"])
    title = "`cwt` of 200\N{MULTIPLICATION SIGN}64\N{MULTIPLICATION SIGN}1024, 41 rows"
    if is_mean:
        return Row(f"{title}, as their mean power", gsig_ms, time_peers({"PyTorch": peer}))
    return Row(
        title, gsig_ms, time_peers({"PyTorch": peer}), floors.time_fill("cuda", 8 * 41 * x.size)
    )


def bench_cwt_long_recordings(directory):
    wav = directory / "long.wav"
    pcm = np.random.default_rng(0).integers(-9000, 9000, 28_800_017, np.int16)
    wavfile.write(wav, 48_000, pcm)
    for device in ["cpu", "cuda"] if measure.has_gpu() else ["cpu"]:
        command = [GSIG, "cwt", wav, "--device", device]
        png_command = [*command, "-o", directory / "out.png"]
        title = f"Ten minutes at 48 kHz to a PNG, {device}"
        yield Row(title, measure.time_process(*png_command))
        yield Row(title, measure.measure_peak_megabytes(*png_command), unit="MB")
        npz_command = [*command, "--duration", 70, "--to", "npz", "-o", "/dev/null"]
        yield Row(
            f"5 GB of coefficients, {device}",
            measure.measure_peak_megabytes(*npz_command),
            unit="MB",
        )


CASES = [(bench_cwt_process,), (bench_cwt_cpu,), (bench_cwt_gpu, 100_000), (bench_cwt_gpu, 2**22)]
CASES += [(bench_trials_gpu, "complex"), (bench_trials_gpu, "mean")]
DIAGNOSTICS = [bench_cwt_long_recordings]
