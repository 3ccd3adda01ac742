"""Records a build's results for a sample of the matrix, for tests/cli/test_release.py.

Usage: record.py GSIG
"""

import json
import random
import re
import sys
import tempfile
from pathlib import Path

import matrix

SUCCESS_COUNT, FAILURE_COUNT = 520, 60
# Rounding error determines the peaks of a nearly constant residual, and of tied sums in hyper.tif.
DEPENDS_ON_ROUNDING = re.compile(r"peaks --array residual|hyper\.tif .*box:3 .*\| peaks")


def main(program):
    lines = [
        command
        for command in matrix.generate_command_lines()
        if not DEPENDS_ON_ROUNDING.search(command)
    ]
    random.Random(1).shuffle(lines)
    remaining = {True: SUCCESS_COUNT, False: FAILURE_COUNT}
    records = []
    with tempfile.TemporaryDirectory() as directory:
        matrix.write_inputs(Path(directory))
        for command in lines:
            code, output, _ = matrix.run_pipeline(Path(program).resolve(), command, directory)
            if remaining[code == 0]:
                remaining[code == 0] -= 1
                arrays, metadata = (
                    ({}, {}) if code else matrix.decode_output(output, command.split()[-1])
                )
                arrays = {name: matrix.compute_fingerprint(array) for name, array in arrays.items()}
                records.append({"line": command, "exit": code, "arrays": arrays, "facts": metadata})
            if not any(remaining.values()):
                break
    matrix.RESULTS_PATH.write_text("".join(sorted(json.dumps(record) + "\n" for record in records)))


if __name__ == "__main__":
    main(sys.argv[1])
