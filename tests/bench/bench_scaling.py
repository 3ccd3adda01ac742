"""Measures how each command's time and memory grow from a typical input size to ten times that.

It also runs the larger input under a memory limit.
"""

import os
import subprocess
import sys

import numpy as np
from measure import GSIG
from PIL import Image
from scipy import ndimage, sparse
from scipy.io import wavfile

SAMPLE_COUNT, IMAGE_SIZE, MEMORY_LIMIT = 400_000, 1024, "64M"
COMMAND_LINES = [
    "cwt sound.wav -o out.png",
    "cwt short.wav -o out.npz",
    "icwt cfs.npz -o out.wav",
    "dwt image.png -o out.npz",
    "threshold bands.npz --rule bayes -o out.npz",
    "idwt bands.npz -o out.png",
    "conv image.png gauss:3 -o out.png",
    "conv sound.wav lowpass:500 -o out.flac",
    "xcorr sound.wav --normalize phat --peak -o out.csv",
    "xcorr image.png part.png --normalize zncc --peak -o out.csv",
    "xcorr image.png image.png --window 32 -o out.csv",
    "peaks image.png --min-distance 5 -o out.csv",
    "find image.png --above 170 -o out.csv",
    "regions image.png --above otsu -o out.csv",
    "stft sound.wav -o out.png",
    "stft sound.wav then istft -o out.wav",
    "spectrum sound.wav --window 4096 -o out.csv",
    "cwt short.wav --squeeze -o out.png",
    "cwt short.wav then ridges -o out.csv",
    "coherence short.wav short.wav -o out.png",
    "dwt image.png --stationary then threshold --rule wiener then idwt -o out.png",
    "deconv image.png -k gauss:2 -o out.tif",
    "align movie.tif -o out.tif",
    "cut sound.wav --every 1000 -o out.npz",
    "reduce movie.tif --median 0 -o out.tif",
    "normalize sound.wav --detrend --zscore -o out.npy",
    "calc image.png -e sqrt(a) -o out.tif",
    "resample sound.wav --rate 44100 -o out.wav",
    "solve matrices.npy -o out.npy",
    "eigs graph.npz --count 4 -o out.npz",
    "pca channels.npy -o out.npy",
    "convert sound.csv -o out.csv",
    "convert image.png -o out.tif",
]
# The launcher measures its child, because a child inherits its parent's peak RSS.
LAUNCHER = """
import resource, subprocess, sys
done = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss, done.returncode)
"""


def write_inputs(directory, scale):
    directory.mkdir()
    rng, size = np.random.default_rng(0), round(IMAGE_SIZE * scale**0.5)
    samples = rng.integers(-9000, 9000, SAMPLE_COUNT * scale, np.int16)
    wavfile.write(directory / "sound.wav", 48_000, samples)
    wavfile.write(directory / "short.wav", 48_000, samples[: len(samples) // 20])
    pixels = ndimage.gaussian_filter(rng.standard_normal((size, size), np.float32), 2) * 200 + 128
    image = Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
    image.save(directory / "image.png", compress_level=1)
    image.crop((90, 90, 122, 122)).save(directory / "part.png")
    frames = [image.crop((i % 7, i % 5, 256 + i % 7, 256 + i % 5)) for i in range(40 * scale)]
    frames[0].save(directory / "movie.tif", save_all=True, append_images=frames[1:])
    np.save(
        directory / "matrices.npy",
        rng.random((4000 * scale, 16, 16), "f4") + 4 * np.eye(16, dtype="f4"),
    )
    np.save(directory / "channels.npy", rng.standard_normal((16, SAMPLE_COUNT * scale // 8), "f4"))
    node_count = 10_000 * scale
    edges = sparse.random_array((node_count, node_count), density=4 / node_count, rng=rng)
    sparse.save_npz(directory / "graph.npz", (edges + edges.T).tocsr(), compressed=False)
    for line in (
        "cwt short.wav -o cfs.npz",
        "dwt image.png -o bands.npz",
        "convert sound.wav -o sound.csv",
    ):
        subprocess.run([GSIG, *line.split()], cwd=directory, check=True)


def measure_usage(directory, line, allowed_statuses=(0,)):
    """Returns the CPU seconds, which are robust to system load, the peak MB and the exit status."""
    command = [sys.executable, "-S", "-c", LAUNCHER, GSIG, *line.split()]
    env = os.environ | {"GSIG_DEVICE": "cpu"}
    runs = [subprocess.check_output(command, cwd=directory, env=env).split() for _ in range(2)]
    if unexpected_statuses := {int(run[2]) for run in runs} - set(allowed_statuses):
        raise RuntimeError(f"{line} exits with {unexpected_statuses}")
    return np.array(runs, float).min(0) * [1, 1024e-6, 1]


def bench_scaling(directory):
    for scale in (1, 10):
        write_inputs(directory / str(scale), scale)
    for line in COMMAND_LINES:
        baseline, large = (
            measure_usage(directory / "1", line),
            measure_usage(directory / "10", line),
        )
        seconds, peak, status = measure_usage(
            directory / "10", f"{line} --max-memory {MEMORY_LIMIT}", (0, 1)
        )
        limited_result = "refused after" if status else f"{peak:.0f} MB in"
        yield (
            f"`{line}`: {large[0] / baseline[0]:.1f} times as long at ten times the size, "
            f"{large[1]:.0f} MB in {large[0]:.2f} s; "
            f"under {MEMORY_LIMIT}, {limited_result} {seconds:.2f} s"
        )


DIAGNOSTICS = [bench_scaling]
