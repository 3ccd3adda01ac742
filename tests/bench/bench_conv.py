import math
import os
import shutil
import sys
from functools import partial

import floors
import image_peers
import inputs
import measure
import numpy as np
from measure import make_noise, parse_shape
from rows import Row, make_process_peer, time_peers
from scipy import fft, signal
from scipy.io import wavfile

VOLUMES = [("512x512x512", "7x7x7"), ("32x128x128x128", "5x5x5x5")]
# Maps (data shape, kernel shape) to the title, whether the floor includes the direct sum's
# arithmetic, and the peers.
GPU_CASES = {
    ("8192x8192", "3x3"): ("8192², 3²", True, ["NPP", "cuDNN", "CuPy ndimage"]),
    ("8192x8192", "7x7"): ("8192², 7²", True, ["NPP", "cuDNN", "CuPy ndimage"]),
    ("8192x8192", "15x15"): ("8192², 15²", True, ["NPP", "cuDNN", "CuPy FFT"]),
    ("8192x8192", "63x63"): ("8192², 63²", False, ["CuPy FFT", "CuPy overlap-add"]),
    VOLUMES[0]: ("512³, 7³", True, ["CuPy FFT"]),
    VOLUMES[1]: ("32\N{MULTIPLICATION SIGN}128³, 5⁴", True, ["CuPy FFT"]),
    ("67108864", "63"): ("2²⁶ samples, 63 taps", True, ["CuPy overlap-add", "CuPy FFT", "cuDNN"]),
    ("67108864", "1025"): ("2²⁶ samples, 1,025 taps", False, ["CuPy overlap-add", "CuPy FFT"]),
}
SWEEP_KERNEL_SIZES = {1: [15, 63, 127, 255, 1025], 2: [5, 9, 15, 21, 31], 3: [3, 5, 7, 9, 13]}


def convolve_with_gsig(directory, x, kernel, *args):
    np.save(directory / "kernel.npy", kernel)
    return measure.compute_with_gsig(
        directory, x, "conv", directory / "kernel.npy", "--dims", x.ndim, *args
    )


def bench_conv_gpu(directory, shape, taps):
    title, is_direct, names = GPU_CASES[shape, taps]
    gsig_ms = measure.time_kernel("conv", device="cuda", shape=shape, kernel=taps, runs=21)
    shape, taps, rng = parse_shape(shape), parse_shape(taps), np.random.default_rng(0)
    kernel = rng.standard_normal(taps, np.float32)
    kernel = kernel + np.flip(kernel)  # the kernel's orientation does not affect a peer's time
    small_input = rng.standard_normal(
        [size * (20 if len(taps) == 1 else 3) for size in taps], np.float32
    )
    expected = convolve_with_gsig(directory, small_input, kernel, "--device=cpu")
    # NPP's 3x3 filter differs at the edge.
    interior = tuple(slice(size // 2, -(size // 2)) for size in taps)

    def time_run(name):
        import conv_gpu_peers
        import cupy

        peer, weights = conv_gpu_peers.PEERS[name], cupy.asarray(kernel)
        result = cupy.asarray(peer(cupy.asarray(small_input), weights)()).get()
        measure.assert_close(result[interior], expected[interior], 1e-4)
        return measure.time_on_gpu(peer(cupy.random.random(shape, dtype="float32"), weights))

    peers, count = time_peers({name: partial(time_run, name) for name in names}), math.prod(shape)
    floor = floors.estimate_direct_sum("cuda", 4 * count, count * kernel.size * is_direct)
    return Row(f"`conv` {title}", gsig_ms, peers, floor)


def time_scipy(function, x, kernel, check=None):
    with fft.set_workers(measure.THREAD_COUNT):
        return measure.time_on_cpu(lambda: function(x, kernel, "same"), check)


def time_cpu_conv(shape, taps):
    """Returns gsig's time and the floor, which includes arithmetic if gsig uses the direct sum."""
    case, count = {"shape": shape, "kernel": taps}, math.prod(parse_shape(shape))
    gsig_ms, uses_fft = measure.time_kernels(
        [("conv", case), ("conv", case | {"choice": 1, "runs": 1})]
    )
    return gsig_ms, floors.estimate_direct_sum(
        "cpu", 4 * count, 0 if uses_fft else count * math.prod(parse_shape(taps))
    )


def bench_conv_cpu(directory, size):
    gsig_ms, floor = time_cpu_conv("4096x4096", f"{size}x{size}")
    x, kernel = make_noise((4096, 4096)), make_noise((size, size))
    flipped = np.flip(kernel).copy()

    def run_filter2d(cv2, image, out):
        return cv2.filter2D(image, -1, flipped, dst=out, borderType=cv2.BORDER_CONSTANT)

    def run_vips_conv(pyvips, image):
        return image.conv(pyvips.Image.new_from_list(flipped.tolist()), precision="float")

    def make_check(*args):
        return partial(
            measure.assert_close, expected=convolve_with_gsig(directory, x, kernel, *args)
        )

    check = make_check()
    peers = image_peers.make_opencv_peers("OpenCV", run_filter2d, x, [size // 2] * 2, check)
    if size <= 7:  # libvips has only the direct sum
        peers["libvips"] = partial(
            image_peers.time_libvips, run_vips_conv, x, make_check("--boundary=edge")
        )
    else:
        peers["SciPy `oaconvolve`"] = partial(time_scipy, signal.oaconvolve, x, kernel, check)
    return Row(f"`conv` 4096², {size}²", gsig_ms, time_peers(peers), floor)


def bench_conv_signal_cpu(directory):
    x, kernel = make_noise(2**24), make_noise(1025)
    gsig_ms, floor = time_cpu_conv(str(x.size), str(kernel.size))
    check = partial(measure.assert_close, expected=convolve_with_gsig(directory, x, kernel))
    peers = time_peers(
        {"SciPy `oaconvolve`": partial(time_scipy, signal.oaconvolve, x, kernel, check)}
    )
    return Row("`conv` 2²⁴ samples, 1,025 taps", gsig_ms, peers, floor)


def bench_audio_process(directory):
    if not shutil.which("sox"):
        print("skipped the hour of audio: its peer SoX is not installed", file=sys.stderr)
        return None
    rate, taps = 48_000, 4097
    source, result, kernel = (directory / name for name in ("in.wav", "out.wav", "taps.txt"))
    np.savetxt(kernel, signal.firwin(taps, 4000, fs=rate))
    inputs.write_stereo(source, rate, round(3600 * inputs.SIZE_FACTOR))
    os.sync()
    remove_output = partial(result.unlink, missing_ok=True)
    command = [measure.GSIG, "conv", source, kernel, "--bits=16", "--device=cpu", "-o", result]
    gsig_ms = measure.time_process(*command, setup=remove_output)

    def read_sample_subset():
        return wavfile.read(result, mmap=True)[1][::1009].astype(float)

    expected = read_sample_subset()

    def make_sox_peer(*options):
        return make_process_peer(
            "",
            ["sox", "--no-dither", *options, source, result, "fir", kernel],
            setup=remove_output,
            # allows for 16-bit quantization
            check=lambda: measure.assert_close(read_sample_subset(), expected, 1e-3),
        )

    peers = {
        "SoX": make_sox_peer(),
        "SoX `--multi-threaded`": make_sox_peer("--multi-threaded", "--buffer", 1 << 20),
    }
    title = f"{60 * inputs.SIZE_FACTOR:g} minutes of stereo WAV through {taps:,} taps"
    return Row(
        title,
        gsig_ms,
        time_peers(peers),
        floors.time_file_copy(source, result, setup=remove_output),
    )


def bench_conv_transfers(_):
    for shape, taps in VOLUMES if measure.has_gpu() else []:
        gsig_ms = measure.time_kernel(
            "conv", device="cuda", shape=shape, kernel=taps, transfers=1, runs=3
        )
        peer = time_scipy(
            signal.fftconvolve, make_noise(parse_shape(shape)), make_noise(parse_shape(taps))
        )
        yield Row(f"`conv` {shape}, {taps}, cuda with transfers", gsig_ms, {"SciPy FFT": peer})


def sweep_kernel_sizes(device, shapes):
    cases = [
        (shape, "x".join([str(size)] * len(parse_shape(shape))))
        for shape in shapes
        for size in SWEEP_KERNEL_SIZES[len(parse_shape(shape))]
    ]
    jobs = [
        ("conv", {"shape": shape, "kernel": taps, **settings})
        for shape, taps in cases
        for settings in ({"choice": 1, "runs": 1}, {"method": "direct"}, {"method": "fft"})
    ]
    times = iter(measure.time_kernels(jobs, device=device, runs=15))
    for shape, taps in cases:
        # Timing auto as well would only add the noise of a second measurement.
        chose_fft, direct_ms, fft_ms = next(times), next(times), next(times)
        auto_ms, alternative = (
            (fft_ms, {"direct": direct_ms}) if chose_fft else (direct_ms, {"fft": fft_ms})
        )
        yield Row(f"`conv --method auto` {shape}, {taps}, {device}", auto_ms, alternative)


def bench_conv_auto(_):
    yield from sweep_kernel_sizes("cpu", ["4194304", "2048x2048", "160x160x160"])
    if measure.has_gpu():
        yield from sweep_kernel_sizes("cuda", ["16777216", "4096x4096", "256x256x256"])


CASES = [
    (bench_audio_process,),
    *((bench_conv_cpu, size) for size in (3, 7, 15, 63)),
    (bench_conv_signal_cpu,),
    *((bench_conv_gpu, *case) for case in GPU_CASES),
]
DIAGNOSTICS = [bench_conv_transfers, bench_conv_auto]
