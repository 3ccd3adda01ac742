"""The input data that the benchmarks share."""

import os
import shutil
import sys
import wave

import measure
import numpy as np
from measure import GSIG
from PIL import Image
from scipy import ndimage
from scipy.io import wavfile

# GSIG_BENCH_SHARE=0.1 scales each batch and the hour of audio by 0.1, for a quick run.
SIZE_FACTOR = float(os.environ.get("GSIG_BENCH_SHARE", "1"))
BATCH_SIZE = max(1, round(1000 * SIZE_FACTOR))
DENOISE = ("dwt", "--wavelet", "sym4", "then", "threshold", "--rule", "bayes", "then", "idwt")


def write_two_tones(directory):
    path = directory / "two-tone.wav"
    measure.run_command(sys.executable, measure.ROOT / "tools" / "two_tone.py", path)
    return path


def make_photograph(rng, size=1024):
    """Returns a uint8 image with multiscale texture, edges, and noise of standard deviation 15."""
    layers = [
        np.asarray(Image.fromarray(rng.standard_normal((n, n), np.float32)).resize((size, size)))
        / n**0.5
        for n in (4, 16, 64, 256)
    ]
    scene = 110 + 70 * sum(layers) + 40 * (layers[1] > 0)
    return (scene + rng.normal(0, 15, scene.shape)).clip(0, 255).astype(np.uint8)


def write_photograph(path, rng, size=1024):
    Image.fromarray(make_photograph(rng, size)).save(path)


def write_clip(path, rng):
    t = np.arange(16_000) / 16_000
    chirp = np.sin(2 * np.pi * t * (rng.uniform(100, 1000) + rng.uniform(0, 2000) * t))
    wavfile.write(path, 16_000, (8000 * chirp + rng.normal(0, 800, t.size)).astype(np.int16))


def write_stereo(path, rate, seconds):
    one_second = np.random.default_rng(0).integers(-8000, 8000, (rate, 2), np.int16).tobytes()
    with wave.open(str(path), "wb") as file:
        file.setparams((2, 2, rate, rate * seconds, "NONE", ""))
        for _ in range(seconds):
            file.writeframesraw(one_second)


def write_delayed_pair(directory, delay):
    """Writes two one-minute recordings at 48 kHz, `delay` samples apart. Returns the paths."""
    samples = (measure.make_noise(60 * 48_000 + delay) * 20000 - 10000).astype(np.int16)
    files = [directory / "late.wav", directory / "early.wav"]
    wavfile.write(files[0], 48_000, samples[:-delay])
    wavfile.write(files[1], 48_000, samples[delay:])
    return files


def write_particle_frames(directory):
    particles = ndimage.gaussian_filter((measure.make_noise((1024, 1024)) < 0.04) * 1200.0, 1)
    frames = [directory / "a.png", directory / "b.png"]
    for path, shift in zip(frames, [(0, 0), (2.3, -4.6)], strict=True):
        shifted = ndimage.shift(particles, shift, mode="grid-wrap") + 8 * measure.make_noise(
            (1024, 1024)
        )
        Image.fromarray(shifted.clip(0, 255).astype(np.uint8)).save(path)
    return frames


class Batch:
    """Creates directories of any number of inputs, which are hard links to a few distinct files."""

    DISTINCT_COUNT = 24

    def __init__(self, directory, suffix, write):
        self.directory, self.out = directory, directory / "out"
        directory.mkdir(exist_ok=True)
        self.sources = [directory / f"{i}{suffix}" for i in range(self.DISTINCT_COUNT)]
        generators = map(np.random.default_rng, range(self.DISTINCT_COUNT))
        list(measure.POOL.map(write, self.sources, generators))

    def prepare_inputs(self, count):
        directory = self.directory / f"inputs-{count}"
        if not directory.exists():
            directory.mkdir()
            for i in range(count):
                source = self.sources[i % self.DISTINCT_COUNT]
                os.link(source, directory / f"{i}{source.suffix}")
        return directory

    def make_command(self, count, arguments, device="cpu"):
        output = ["-o", f"{self.out}/", "--to", "png", "--device", device, "-q"]
        return [GSIG, arguments[0], self.prepare_inputs(count), *arguments[1:], *output]

    def clear_outputs(self):
        shutil.rmtree(self.out, ignore_errors=True)

    def check_count(self, count):
        assert len(os.listdir(self.out)) == count, "outputs are missing"

    def time_command(self, count, arguments, device="cpu"):
        command = self.make_command(count, arguments, device)
        return measure.time_process(
            *command, setup=self.clear_outputs, check=lambda: self.check_count(count)
        )
