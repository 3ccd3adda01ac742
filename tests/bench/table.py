"""The registry of benchmark cases and diagnostics, by name."""

import bench_algebra
import bench_batch
import bench_blur
import bench_chains
import bench_conv
import bench_cwt
import bench_detect
import bench_dwt
import bench_files
import bench_phases
import bench_restoration
import bench_scaling
import bench_shaping
import bench_spectra
import bench_xcorr
from rows import GROUPS

MODULES = [
    bench_cwt,
    bench_spectra,
    bench_dwt,
    bench_conv,
    bench_blur,
    bench_xcorr,
    bench_restoration,
    bench_algebra,
    bench_detect,
    bench_shaping,
    bench_batch,
    bench_chains,
]


def get_benchmark_name(function):
    return function.__name__.removeprefix("bench_")


# A case is a function and its arguments. The function takes a scratch directory first, and returns
# a row or None.
CASES = {
    "-".join([get_benchmark_name(function), *map(str, args)]): (group, function, args)
    for group in GROUPS
    for module in MODULES
    for function, *args in module.CASES
    if function.__name__.endswith(f"_{group}")
}
# A diagnostic takes a scratch directory, and yields rows or preformatted lines.
DIAGNOSTICS = {
    get_benchmark_name(function): function
    for module in [*MODULES, bench_files, bench_scaling, bench_phases]
    for function in module.DIAGNOSTICS
}
