"""Lower bounds on a workload's milliseconds, measured in the same run as gsig.

In memory, the bound is the time to move each input and output byte once, on all threads or on the
GPU; or, for a small kernel, the direct sum's arithmetic if that takes longer. For a process, it is
a process that only reads the inputs and writes as many bytes: `cp` or `cat`, or `gsig convert` for
PNG files.
"""

import functools
import os

import measure
import numpy as np
from measure import POOL, THREAD_COUNT

H100_FLOPS_PER_MS = 64e9  # measured with a loop of single-precision FMAs


def allocate_chunks(size):
    return np.array_split(np.ones(size // 4, np.float32), THREAD_COUNT)


@functools.cache
def time_fill(device, size):
    if device == "cuda":
        return measure.time_kernel("fill", device=device, bytes=size)
    targets = [chunk.view(np.uint8) for chunk in allocate_chunks(size)]
    return measure.time_on_cpu(lambda: list(POOL.map(lambda chunk: chunk.fill(1), targets)))


@functools.cache
def time_copy(device, size):
    """Returns the milliseconds to read `size` bytes and write as many."""
    if device == "cuda":
        return measure.time_kernel("copy", device=device, bytes=size)
    targets, sources = allocate_chunks(size), allocate_chunks(size)
    methods = (np.negative, lambda source, target: np.copyto(target, source))  # a loop, or memcpy
    return min(
        measure.time_on_cpu(lambda method=method: list(POOL.map(method, sources, targets)))
        for method in methods
    )


def time_read(device, size):
    return time_copy(device, size) / 2


@functools.cache
def measure_flops_per_ms(device):
    """On the CPU, measures a large matrix product in NumPy's BLAS."""
    if device == "cuda":
        return H100_FLOPS_PER_MS
    order = 4096
    matrix, out = measure.make_noise((order, order)), measure.make_noise((order, order))
    return 2 * order**3 / measure.time_on_cpu(lambda: np.matmul(matrix, matrix, out=out))


def estimate_direct_sum(device, size, product_count):
    return max(time_copy(device, size), 2 * product_count / measure_flops_per_ms(device))


def time_file_copy(source, target, **options):
    return measure.time_process("cp", "-r", "--reflink=never", source, target, **options)


def time_file_read(*paths):
    with open(os.devnull, "w") as sink:
        return measure.time_on_cpu(lambda: measure.run_command("cat", *paths, stdout=sink))


def time_conversion(*args, **options):
    return measure.time_process(measure.GSIG, "convert", *args, "-q", **options)
