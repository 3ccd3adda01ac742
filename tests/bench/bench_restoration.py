"""Benchmarks of the stationary transform, deconv and align."""

import floors
import measure
import numpy as np
import tifffile
from rows import Row, make_process_peer, time_peers
from scipy import fft, ndimage, signal, special

LEVELS = 4
TIMES_SIGN = "\N{MULTIPLICATION SIGN}"


def bench_stationary_cpu(directory):
    x = measure.make_noise((2048, 2048))

    def denoise(image):
        import pywt

        bands = pywt.swt2(image, "sym4", LEVELS, trim_approx=True)
        variance = (np.median(abs(bands[-1][-1])) / 0.6745) ** 2

        def shrink(band):
            return pywt.threshold(band, variance / np.sqrt(max((band**2).mean() - variance, 1e-30)))

        return pywt.iswt2([bands[0], *(tuple(map(shrink, level)) for level in bands[1:])], "sym4")

    def time_peer():
        crop = ndimage.uniform_filter(x[:256, :256], 2)
        arguments = (
            f"--stationary --levels {LEVELS} --boundary periodic then threshold --rule bayes"
        )
        measure.assert_close(
            denoise(crop),
            measure.compute_with_gsig(directory, crop, "dwt", *arguments.split(), "then", "idwt"),
            1e-4,
        )
        return measure.time_on_cpu(lambda: denoise(x))

    gsig_ms = measure.time_kernel("stationary", shape="2048x2048", denoise=1)
    return Row(
        "Stationary denoising of 2048², `sym4`, 4 levels",
        gsig_ms,
        time_peers({"PyWavelets": time_peer}),
        floors.time_copy("cpu", x.nbytes),
    )


def bench_stationary_gpu(_):
    def time_peer():
        import cupy
        import pywt
        from cupyx.scipy.ndimage import convolve1d

        x, wavelet = cupy.asarray(measure.make_noise((4096, 4096))), pywt.Wavelet("sym4")
        banks = [
            cupy.asarray(
                np.kron([wavelet.dec_lo, wavelet.dec_hi], np.eye(1, 2**level))[
                    :, : 7 * 2**level + 1
                ],
                "f4",
            )
            for level in range(LEVELS)
        ]

        def transform():
            bands = [x]
            for bank in banks:
                subbands = [convolve1d(bands[0], taps, 0, mode="wrap") for taps in bank]
                bands[:1] = [
                    convolve1d(subband, taps, 1, mode="wrap")
                    for subband in subbands
                    for taps in bank
                ]

        return measure.time_on_gpu(transform)

    size = 4 * 4096**2
    floor = floors.time_read("cuda", size) + floors.time_fill("cuda", (3 * LEVELS + 1) * size)
    return Row(
        "`dwt --stationary` of 4096², `sym4`, 4 levels",
        measure.time_kernel("stationary", device="cuda"),
        time_peers({"CuPy": time_peer}),
        floor,
    )


def bench_deconv_gpu(_):
    def time_peer():
        import torch

        shape = (128, 1080, 1080)
        y, x = (torch.rand(shape, device="cuda") + 1 for _ in range(2))
        gain = torch.fft.rfftn(torch.rand((31,) * 3, device="cuda") * 2 / 31**3, shape)
        adjoint = gain.conj().resolve_conj()

        def blur(values, spectrum):
            return torch.fft.irfftn(torch.fft.rfftn(values).mul_(spectrum), shape, norm="forward")

        return measure.time_on_gpu(lambda: x * blur(y / blur(x, gain), adjoint))

    return Row(
        f"A `deconv` step, 96{TIMES_SIGN}1024² by a dense 31³",
        measure.time_kernel("deconv", device="cuda"),
        time_peers({"PyTorch": time_peer}),
    )


def bench_deconv_cpu(directory):
    """Times one unaccelerated iteration of the peer.

    That time is multiplied by the iteration count that matches gsig's 25 iterations, up to 100.
    """
    rng = np.random.default_rng(0)
    kernel = ndimage.gaussian_filter(np.pad([[[1]]], 8).astype("f4"), 2)
    spots = 1e5 * (rng.random((48, 256, 256), "f4") < 1e-3)
    y = rng.poisson(20 + ndimage.gaussian_filter(spots, 2)).astype("f4")
    np.save(directory / "y.npy", y)
    gsig_ms = measure.time_process(
        measure.GSIG,
        "deconv",
        directory / "y.npy",
        "gauss:2",
        "--device",
        "cpu",
        "-q",
        "-o",
        directory / "x.npy",
    )

    def run_iteration():
        with fft.set_workers(measure.THREAD_COUNT):
            return y * signal.fftconvolve(y / signal.fftconvolve(y, kernel, "same"), kernel, "same")

    def compute_divergence(x):
        interior = (slice(8, -8),) * 3
        return special.kl_div(y[interior], ndimage.gaussian_filter(x, 2)[interior]).sum(dtype=float)

    def time_peer():
        gsig_divergence = compute_divergence(np.load(directory / "x.npy"))
        arguments = ["deconv", "gauss:2", "--method", "lucy", "--iterations"]
        equivalent_step_count = next(
            step_count
            for step_count in range(100, 0, -10)
            if gsig_divergence
            <= compute_divergence(measure.compute_with_gsig(directory, y, *arguments, step_count))
        )
        return equivalent_step_count * measure.time_on_cpu(run_iteration)

    peers = {"scikit-image's steps on SciPy": time_peer}
    return Row(
        f"`deconv gauss:2` of 48{TIMES_SIGN}256², with gsig's files", gsig_ms, time_peers(peers)
    )


def bench_align_gpu(_):
    def time_peer():
        import torch

        frames = torch.rand((2000, 512, 512), device="cuda")
        y_frequencies, x_frequencies = (
            torch.fft.fftfreq(512, device="cuda"),
            torch.fft.rfftfreq(512, device="cuda"),
        )

        def align_frames():
            spectra = torch.fft.rfft2(frames)
            peaks = (
                torch.fft.irfft2(spectra * spectra[0].conj()).flatten(1).argmax(1)[:, None, None]
            )
            spectra *= torch.exp(2j * np.pi * (peaks // 512) * y_frequencies[:, None])
            spectra *= torch.exp(2j * np.pi * (peaks % 512) * x_frequencies)
            return torch.fft.irfft2(spectra)

        return measure.time_on_gpu(align_frames)

    peers = time_peers({"PyTorch, circular and to a whole pixel": time_peer})
    return Row(
        f"`align` of 2,000{TIMES_SIGN}512²",
        measure.time_kernel("align", device="cuda"),
        peers,
        floors.time_copy("cuda", 4 * 2000 * 512**2),
    )


def bench_align_process(directory):
    rng = np.random.default_rng(0)
    scene = 3000 + 2000 * ndimage.gaussian_filter(rng.normal(size=(540, 540)), 2)
    frames = [
        scene[i % 23 :, i % 17 :][:512, :512] + rng.integers(-9, 10, (512, 512)) for i in range(500)
    ]
    tifffile.imwrite(directory / "in.tif", np.array(frames, "u2"))
    gsig_ms = measure.time_process(
        measure.GSIG, "align", directory / "in.tif", "-q", "-o", directory / "ours.tif"
    )

    def check():
        peer_frames, gsig_frames = (
            tifffile.imread(directory / name)[:, 30:, 30:] for name in ("peer.tif", "ours.tif")
        )
        assert abs(peer_frames.astype("f4") - gsig_frames).mean() < 30

    script = measure.make_script_command(
        "opencv_align.py", directory / "in.tif", directory / "peer.tif", measure.THREAD_COUNT
    )
    peers = time_peers({"OpenCV": make_process_peer("cv2", script, check=check)})
    return Row(
        f"`align` of a TIFF of 500{TIMES_SIGN}512²",
        gsig_ms,
        peers,
        floors.time_file_copy(directory / "in.tif", directory / "copy.tif"),
    )


CASES = [
    (bench_align_process,),
    (bench_stationary_cpu,),
    (bench_deconv_cpu,),
    (bench_stationary_gpu,),
    (bench_deconv_gpu,),
    (bench_align_gpu,),
]
DIAGNOSTICS = []
