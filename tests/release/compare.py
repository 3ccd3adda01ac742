"""Lists the command lines of the test matrix on which two builds are not bit-identical.

Usage: compare.py OLD-GSIG NEW-GSIG [SUBSTRING]

Appended arrays and columns, and new meta keys, do not count as differences.
"""

import os
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import matrix
import numpy as np


def describe_difference(old_output, new_output, line):
    kind = line.split()[-1]
    (old, old_metadata), (new, new_metadata) = (
        matrix.decode_output(o, kind) for o in (old_output, new_output)
    )
    if [name for name in new if name in old] != list(old):
        return f"arrays {list(old)} became {list(new)}"
    for name, array in old.items():
        if (array.shape, array.dtype) != (new[name].shape, new[name].dtype):
            return f"{name} {array.dtype} {array.shape} became {new[name].dtype} {new[name].shape}"
        if not np.array_equal(array, new[name], equal_nan=True):
            return f"values of {name}"
    changed = [
        key
        for key in old_metadata
        if not matrix.is_superset(new_metadata, {key: old_metadata[key]})
    ]
    return ", ".join(f"{key} {old_metadata[key]} became {new_metadata.get(key)}" for key in changed)


def compare_builds(programs, directory, line):
    old, new = (matrix.run_pipeline(program, line, directory) for program in programs)
    if old[0] != new[0]:
        return f"exit {old[0]} became {new[0]}: {(old[2] + new[2]).strip()}"
    differences = "" if old[0] or old[1] == new[1] else describe_difference(old[1], new[1], line)
    return differences or (f"said {old[2]!r}, says {new[2]!r}" if old[2] != new[2] else "")


def main(old, new, substring=""):
    os.environ["OMP_NUM_THREADS"] = "1"
    lines = [line for line in matrix.generate_command_lines() if substring in line]
    with tempfile.TemporaryDirectory() as directory, ProcessPoolExecutor() as pool:
        matrix.write_inputs(Path(directory))
        compare_line = partial(
            compare_builds, [Path(old).resolve(), Path(new).resolve()], directory
        )
        results = zip(lines, pool.map(compare_line, lines, chunksize=50), strict=True)
        differences = [f"{line}: {result}" for line, result in results if result]
    print(*differences, f"{len(differences)} of {len(lines)} lines differ", sep="\n")
    return bool(differences)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
