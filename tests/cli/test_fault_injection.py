"""Allocation failures, and a GPU that is out of memory or failing."""

import collections
import contextlib
import ctypes
import os
import signal
import subprocess

import numpy as np
import pytest
from helpers import build_shim
from PIL import Image
from scipy.io import wavfile

MAX_TRIALS = int(os.environ.get("GSIG_ALLOCATIONS", "80"))
on_gpu = pytest.mark.parametrize("device", ["cuda"], indirect=True)


@pytest.fixture(scope="session")
def shim(tmp_path_factory):
    return build_shim("fail_allocation", tmp_path_factory.mktemp("shim"))


@pytest.mark.resources
@pytest.mark.parametrize(
    "command",
    [
        "dwt in.png -o out.npz",
        "idwt bands.npz -o out.tif",
        "cwt in.wav --plain --size 30x20 -o out.png",
        "conv in.csv -k box:3 -o out.csv",
        "conv in.wav -k box:3 -o out.flac",
        "xcorr in.png --peak -o out.npz",
        "regions in.png in.png --above 99 -o out.csv",
    ],
)
def test_allocation_failure_leaves_old_or_correct_output(gsig, tmp_path, shim, command):
    rng = np.random.default_rng(0)
    Image.fromarray(rng.integers(0, 256, (20, 30, 3), np.uint8)).save(tmp_path / "in.png")
    wavfile.write(tmp_path / "in.wav", 1000, rng.integers(-999, 999, 200, np.int16))
    (tmp_path / "in.csv").write_text("time,a,b\n0,1,2\n0.5,3,4\n1,5,9\n1.5,0,1\n")
    gsig("dwt", "in.png", "-o", "bands.npz")
    args, output = [*command.split(), "-j1", "-q", "--device=cpu"], tmp_path / command.split()[-1]
    env = os.environ | {"LD_PRELOAD": str(shim), "FAIL_ALLOCATION": "0"}
    # The first allocations register CUDA kernels, before gsig's code runs.
    first, last = (int(gsig(*variant, env=env).stderr) for variant in (["--version"], args))
    expected, files = output.read_bytes(), set(tmp_path.iterdir())
    exit_counts, failures = collections.Counter(), []
    for number in rng.permutation(range(first, last + 1))[:MAX_TRIALS]:
        output.write_bytes(b"old")
        env["FAIL_ALLOCATION"] = str(number)
        process = subprocess.run(
            [gsig.path, *args], cwd=tmp_path, env=env, capture_output=True, check=False
        )
        exit_counts[process.returncode] += 1
        # If one input of a batch fails, the table contains the rows of the other.
        is_acceptable = output.read_bytes() == b"old" or b"1 of 2 inputs failed" in process.stderr
        if not (output.read_bytes() == expected if process.returncode == 0 else is_acceptable):
            failures.append((int(number), process.returncode, process.stderr[:80]))
    assert not failures, str(sorted(failures))
    # FFTW aborts; libarchive and libsndfile segfault when a few small allocations fail.
    assert exit_counts[-signal.SIGSEGV] <= 3
    assert exit_counts[1] > 0
    assert set(tmp_path.iterdir()) == files


@pytest.fixture
def long_job(gsig, tmp_path):
    """Returns a command for which `auto` selects a GPU, and its CPU output."""
    np.save(tmp_path / "x.npy", np.random.default_rng(0).random(4_000_000, np.float32))
    args = ["cwt", "x.npy", "--plain", "--size=64x64", "-j1", "-o", "out.png"]
    gsig(*args, "--device=cpu")
    expected = (tmp_path / "out.png").read_bytes()
    (tmp_path / "out.png").write_bytes(b"old")
    return args, expected


def assert_cpu_fallback(gsig, tmp_path, long_job, expected_error, env=None):
    args, expected = long_job
    assert expected_error in gsig.expect_error(*args, "--device=cuda", env=env)
    assert (tmp_path / "out.png").read_bytes() == b"old"
    stderr = gsig(*args, "--device=auto", env=env).stderr
    assert "using the CPU" in stderr
    assert expected_error in stderr
    assert (tmp_path / "out.png").read_bytes() == expected


@on_gpu
def test_kernel_load_failure_falls_back_to_cpu(gsig, tmp_path, device, long_job):
    env = {"CUDA_FORCE_PTX_JIT": "1", "CUDA_DISABLE_PTX_JIT": "1"}
    assert_cpu_fallback(gsig, tmp_path, long_job, "CUDA failed", env)


def shadow_cufft(directory, content):
    """Returns an environment in which the dynamic loader finds `content` as cuFFT."""
    for version in range(10, 15):
        (directory / f"libcufft.so.{version}").write_bytes(content)
    return {"LD_LIBRARY_PATH": f"{directory}:{os.environ.get('LD_LIBRARY_PATH', '')}"}


@on_gpu
def test_cufft_is_found_without_dynamic_loader(gsig, tmp_path, device, long_job):
    args, _ = long_job
    gsig(*args, "--device=cuda")
    expected = (tmp_path / "out.png").read_bytes()
    (tmp_path / "out.png").unlink()
    gsig(*args, "--device=cuda", env=shadow_cufft(tmp_path, b"damaged"))
    assert (tmp_path / "out.png").read_bytes() == expected


@on_gpu
def test_gpu_failure_during_run_falls_back_to_cpu(gsig, tmp_path, device, long_job, shim):
    env = shadow_cufft(tmp_path, shim.read_bytes())  # loads, but lacks cuFFT's symbols
    assert_cpu_fallback(gsig, tmp_path, long_job, "cuFFT", env)
    os.link(tmp_path / "x.npy", tmp_path / "y.npy")
    batch = ["cwt", "x.npy", "y.npy", *long_job[0][2:-1], "{}.png", "--device=auto"]
    assert gsig(*batch, env=env).stderr.count("using the CPU") == 1
    assert (tmp_path / "y.png").read_bytes() == long_job[1]


@contextlib.contextmanager
def reserve_gpu_memory(free_bytes):
    cuda = ctypes.CDLL("libcuda.so.1")
    context, block, free, total = (ctypes.c_size_t() for _ in range(4))
    assert cuda.cuInit(0) == cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
    try:
        assert cuda.cuCtxSetCurrent(context) == 0
        assert cuda.cuMemGetInfo_v2(ctypes.byref(free), ctypes.byref(total)) == 0
        assert (
            cuda.cuMemAlloc_v2(ctypes.byref(block), ctypes.c_size_t(free.value - free_bytes)) == 0
        )
        yield
    finally:
        cuda.cuDevicePrimaryCtxRelease_v2(0)


@on_gpu
@pytest.mark.huge
@pytest.mark.parametrize("free_bytes", [50 << 20, 560 << 20], ids=["no context", "no buffers"])
def test_gpu_out_of_memory_falls_back_to_cpu(gsig, tmp_path, device, long_job, free_bytes):
    with reserve_gpu_memory(free_bytes=free_bytes):
        assert_cpu_fallback(gsig, tmp_path, long_job, "memory")
