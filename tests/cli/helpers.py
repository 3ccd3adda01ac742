"""Helper functions shared by the test files. Fixtures are in conftest.py."""

import io
import json
import os
import resource
import shutil
import subprocess
import sys
import wave
from pathlib import Path

import numpy as np
import pytest
import tifffile

# A child inherits its parent's peak RSS, so a minimal Python process spawns gsig.
RUSAGE_SCRIPT = """
import os, sys
child = os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ)
_, status, used = os.wait4(child, 0)
print(os.waitstatus_to_exitcode(status), used.ru_utime + used.ru_stime, used.ru_maxrss * 1024)
"""


def encode_npy(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, np.asanyarray(array), version)
    return file.getvalue()


def encode_npz(save=np.savez, **arrays):
    file = io.BytesIO()
    save(file, **arrays)
    return file.getvalue()


def encode_image(image, image_format, **options):
    """Returns the bytes of `image` as encoded by Pillow."""
    file = io.BytesIO()
    image.save(file, image_format, **options)
    return file.getvalue()


def make_pcm_samples(bits, channels, frames=9001):
    """Returns random integers of shape (frames, channels), including both full-scale values."""
    full_scale = 2 ** (bits - 1)
    samples = np.random.default_rng(bits).integers(-full_scale, full_scale, (frames, channels))
    samples[:2, 0] = -full_scale, full_scale - 1
    return samples


def encode_pcm(samples, bits):
    stored = samples + 128 if bits == 8 else samples
    return stored.astype("<i4").reshape(-1, 1).view("u1")[:, : bits // 8].tobytes()


def encode_wav(samples, bits=16, rate=8000):
    file = io.BytesIO()
    with wave.open(file, "wb") as writer:
        writer.setparams((samples.shape[1], bits // 8, rate, 0, "NONE", ""))
        writer.writeframes(encode_pcm(samples, bits))
    return file.getvalue()


def load_array(gsig, source, *options):
    """Returns the array that gsig decodes from `source`: a path, or bytes for stdin."""
    paths, stdin = ([], source) if isinstance(source, bytes) else ([source], None)
    return np.load(io.BytesIO(gsig("convert", *paths, *options, "--to", "npy", stdin=stdin).stdout))


def load_without_warnings(gsig, data, *options):
    """Returns the array that gsig decodes from `data`, and asserts that stderr is empty."""
    process = gsig("convert", *options, "--to", "npy", stdin=data)
    assert not process.stderr
    return np.load(io.BytesIO(process.stdout))


def read_arrays(process):
    return dict(np.load(io.BytesIO(process.stdout)))


def read_meta(process):
    return json.loads(read_arrays(process)["meta"].item())


def read_info(gsig, *args):
    return json.loads(gsig("info", *args, "--json").stdout)


def read_axes(gsig, *args, stdin=None):
    """Returns the axes of the main array, from `gsig info --json`."""
    arrays = json.loads(gsig("info", *args, "--json", stdin=stdin).stdout)["arrays"]
    return next(array["axes"] for array in arrays if array["main"])


def write_imagej(path, pixels, axes, size=0.2, **metadata):
    """Writes an ImageJ TIFF with a pixel size of `size` micrometres."""
    metadata = {"axes": axes, "unit": "um"} | metadata
    tifffile.imwrite(path, pixels, imagej=True, resolution=(1 / size, 1 / size), metadata=metadata)


def read_table(process):
    return np.atleast_1d(np.genfromtxt(io.BytesIO(process.stdout), delimiter=",", names=True))


def assert_same(actual, expected, message=""):
    """Asserts equal values, shape and dtype."""
    np.testing.assert_array_equal(actual, expected, message, strict=True)


def assert_close(actual, expected, tolerance=1e-5):
    """`tolerance` is relative to the largest magnitude in `expected`."""
    assert actual.shape == expected.shape
    assert np.abs(actual - expected).max() <= tolerance * np.abs(expected).max()


def list_files(directory):
    """Returns sorted relative paths, recursively, including hidden files."""
    return sorted(
        str(path.relative_to(directory)) for path in directory.rglob("*") if path.is_file()
    )


def read_files(directory):
    return {name: (directory / name).read_bytes() for name in list_files(directory)}


def run_with_streams(gsig, *args, **options):
    """Returns (exit status, stderr). `options` are passed to subprocess.run."""
    command = [gsig.path, *map(str, args)]
    process = subprocess.run(
        command, cwd=gsig.directory, stderr=subprocess.PIPE, timeout=60, check=False, **options
    )
    return process.returncode, process.stderr.decode()


def run_into_closed_pipe(gsig, *args):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        return run_with_streams(gsig, *args, stdout=pipe)


def run_with_file_limit(gsig, limit, *args):
    """Runs with RLIMIT_FSIZE set to `limit` bytes, to simulate a full disk."""
    return run_with_streams(
        gsig, *args, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
    )


def run_with_rusage(gsig, *args):
    """Returns (exit status, stderr, CPU seconds, peak RSS in bytes)."""
    command = [sys.executable, "-S", "-c", RUSAGE_SCRIPT, gsig.path, *args]
    process = subprocess.run(
        command, cwd=gsig.directory, capture_output=True, text=True, check=True
    )
    code, seconds, peak = process.stdout.splitlines()[-1].split()
    return int(code), process.stderr, float(seconds), int(peak)


def build_shim(name, directory):
    """Compiles tests/cli/`name`.c into a shared library for LD_PRELOAD."""
    library, source = directory / f"{name}.so", Path(__file__).with_name(f"{name}.c")
    subprocess.run(
        ["cc", "-std=c2x", "-D_GNU_SOURCE", "-shared", "-fPIC", source, "-o", library], check=True
    )
    return library


def write_example_matrices(directory):
    """Writes the matrix files that the examples in the help and the manual use."""
    np.savetxt(directory / "a.csv", [[4, 1, 0], [1, 3, 1], [0, 1, 2]], "%d", ",")
    np.savetxt(directory / "b.csv", [6, 10, 8], "%d")
    np.save(directory / "covariances.npy", np.eye(4) + np.arange(5)[:, None, None])
    edges = "2 1\n3 1\n3 2\n4 3\n5 4\n6 4\n6 5\n"
    banner = "%%MatrixMarket matrix coordinate pattern symmetric"
    (directory / "graph.mtx").write_text(f"{banner}\n6 6 7\n{edges}")


def get_main_array(process):
    return read_arrays(process)[read_meta(process)["main"]]


def require_program(program):
    """Returns a mark that skips the test if `program` is not on PATH."""
    return pytest.mark.skipif(not shutil.which(program), reason=f"no {program}")
