"""Times gsig and its peers with the same method: the median of repeated runs after a warm-up."""

import contextlib
import functools
import gc
import io
import json
import os
import re
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

BENCH_DIRECTORY = Path(__file__).resolve().parent
ROOT = BENCH_DIRECTORY.parents[1]
GSIG = Path(os.environ.get("GSIG", ROOT / "build" / "gsig")).resolve()
THREAD_COUNT = len(os.sched_getaffinity(0))
POOL = ThreadPoolExecutor(THREAD_COUNT)
MIN_TOTAL_MS = 500
time_budget_ms = 3000  # run.py --quick reduces this


@functools.cache
def get_devices():
    return json.loads(subprocess.check_output([GSIG, "devices", "--json"]))


def has_gpu():
    return get_devices()["why_no_gpu"] is None


def parse_shape(text):
    return tuple(int(size) for size in text.split("x"))


def make_noise(shape):
    return np.random.default_rng(0).random(shape, np.float32)


def measure_median(time_run, is_warm=False):
    """Returns the median of up to 51 results of `time_run`, in milliseconds.

    The runs stop at a total of MIN_TOTAL_MS, or of `time_budget_ms` while there are fewer than 3.
    """
    if not is_warm:
        time_run()
    times = []
    while len(times) < 51 and sum(times) < (time_budget_ms if len(times) < 3 else MIN_TOTAL_MS):
        times.append(time_run())
    return statistics.median(times)


def time_once(workload):
    start = time.perf_counter()
    workload()
    return (time.perf_counter() - start) * 1e3


def time_on_cpu(workload, check=None):
    """Returns the median wall time of `workload`. `check` receives the warm-up's result."""
    if check:
        check(workload())
    return measure_median(lambda: time_once(workload), is_warm=bool(check))


def time_on_gpu(workload):
    """Returns the median GPU time of a PyTorch or CuPy `workload` on the default stream."""
    import torch

    def time_run():
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        workload()
        end.record()
        end.synchronize()
        return start.elapsed_time(end)

    return measure_median(time_run)


def free_gpu_caches():
    """Frees the GPU memory that PyTorch and CuPy cache, because gsig shares the device."""
    gc.collect()
    with contextlib.suppress(Exception):  # a peer's CUDA error is already reported
        if torch := sys.modules.get("torch"):
            torch.cuda.empty_cache()
        if cupy := sys.modules.get("cupy"):
            cupy.get_default_memory_pool().free_all_blocks()
            cupy.fft.config.get_plan_cache().clear()


def run_command(*command, **options):
    return subprocess.run(list(map(str, command)), check=True, **options)


def make_script_command(name, *args):
    return [sys.executable, BENCH_DIRECTORY / name, *args]


def time_process(*command, check=None, setup=None):
    """Returns the median wall time of `command`, in milliseconds.

    `check` verifies the warm-up's output files. `setup` runs before each run, and is not timed.
    """

    def time_run():
        if setup:
            setup()
        return time_once(lambda: run_command(*command))

    time_run()
    if check:
        check()
    return measure_median(time_run, is_warm=True)


def time_kernels(cases, **common_settings):
    """Returns the milliseconds of each (name, settings) case, from one gsig-bench process."""
    arguments = []
    for name, settings in cases:
        arguments += [
            name,
            *(f"{key}={value}" for key, value in (common_settings | settings).items()),
        ]
    lines = subprocess.check_output([f"{GSIG}-bench", *arguments]).splitlines()
    return [float(line.split()[-1]) for line in lines]


def time_kernel(name, **settings):
    return time_kernels([(name, settings)])[0]


def time_phases(*args, **options):
    """Returns the milliseconds that gsig -v reports for each phase, summed over repeats."""
    log = run_command(GSIG, *args, "-v", stderr=subprocess.PIPE, text=True, **options).stderr
    times = {}
    for name, milliseconds in re.findall(r"^gsig: ([^:\n]+): ([\d.]+) ms$", log, re.MULTILINE):
        times[name] = times.get(name, 0) + float(milliseconds)
    return times


def measure_peak_megabytes(*command):
    """Runs `command` from a small launcher, because a child inherits its parent's peak RSS."""
    launcher = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    output = subprocess.check_output([sys.executable, "-c", launcher, *map(str, command)])
    return int(output) * 1024 / 1e6


def compute_with_gsig(directory, array, command, *args, to="npy"):
    """Returns gsig's result for `array`, to verify that a peer computes the same."""
    np.save(directory / "in.npy", array)
    process = run_command(
        GSIG, command, directory / "in.npy", *args, "--to", to, stdout=subprocess.PIPE
    )
    return np.load(io.BytesIO(process.stdout))


def assert_close(actual, expected, tolerance=1e-5):
    assert actual.shape == expected.shape, (
        f"the peer's shape is {actual.shape}, not {expected.shape}"
    )
    error = abs(actual - expected).max() / abs(expected).max()
    assert error <= tolerance, f"the peer computes something else: they differ by {error:.2g}"


def assert_same_pixels(actual, expected, levels):
    error = abs(np.asarray(actual, np.int16) - np.rint(expected)).max()
    assert error <= levels, f"the peer computes something else: they differ by {error} levels"
