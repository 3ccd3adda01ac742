"""Benchmarks gsig against its peers, and prints the rows as Markdown."""

import argparse
import dataclasses
import importlib.metadata
import json
import re
import sys
import tempfile
import time
from pathlib import Path

import measure
import rows
from table import CASES, DIAGNOSTICS

PACKAGES = """cupy-cuda13x fCWT matplotlib mne numpy opencv-python-headless openpiv pycwt
pyFFTW pyvips-binary PyWavelets scipy ssqueezepy torch"""


def get_hardware():
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    devices = measure.get_devices()
    return {
        "cpu": model[1] if model else "CPU",
        "threads": measure.THREAD_COUNT,
        "simd": devices["cpu"]["simd"],
        "gpu": devices["gpus"][0]["name"] if devices["gpus"] else None,
    }


def get_package_versions():
    versions = {}
    for name in PACKAGES.split():
        for package in importlib.metadata.distributions(name=name):
            versions.setdefault(name, package.version)
    return versions


def save_row(path, name, row):
    """Updates one row in the JSON file `path`, so that an interrupted run keeps its results."""
    saved_rows = json.loads(path.read_text())["rows"] if path.exists() else {}
    saved_rows[name] = {"group": CASES[name][0], **dataclasses.asdict(row)}
    saved_rows = {name: saved_rows[name] for name in CASES if name in saved_rows}
    saved = {"hardware": get_hardware(), "versions": get_package_versions(), "rows": saved_rows}
    rounded = json.loads(json.dumps(saved), parse_float=lambda text: float(f"{float(text):.4g}"))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(rounded, indent=1, ensure_ascii=False) + "\n", "utf-8")


def run_case(name, directory, path):
    group, function, args = CASES[name]
    if row := function(directory, *args):
        print(rows.format_line(f"{row.work} ({group})", *row.format_cells()), flush=True)
        if path:
            save_row(path, name, row)


def run_diagnostic(name, directory):
    for row in DIAGNOSTICS[name](directory):
        print(
            row if isinstance(row, str) else rows.format_line(row.work, *row.format_cells()),
            flush=True,
        )


def select_names(parser, patterns):
    """Returns the names to run. A pattern matches part of a case name, or a diagnostic's name."""
    names = []
    for pattern in patterns or [""]:
        matches = (
            [pattern] if pattern in DIAGNOSTICS else [name for name in CASES if pattern in name]
        )
        if not matches:
            parser.error(f"nothing is called {pattern}; --list gives the names")
        names += matches
    skipped = [name for name in CASES if CASES[name][0] == "gpu" and not measure.has_gpu()]
    if set(names) & set(skipped):
        print(f"skipped the GPU's rows: {measure.get_devices()['why_no_gpu']}", file=sys.stderr)
    # GPU cases run last, because a peer that keeps the GPU initialized would halve gsig's start-up
    # time.
    selected = [name for name in dict.fromkeys(names) if name not in skipped]
    return sorted(selected, key=lambda name: name in CASES and CASES[name][0] == "gpu")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="parts of rows' names, or names of diagnostics")
    parser.add_argument("--save", type=Path, help="a JSON file, in which to update these rows")
    parser.add_argument("--list", action="store_true", help="list the rows and the diagnostics")
    parser.add_argument("--quick", action="store_true", help="time slow work once, not 3 times")
    options = parser.parse_args()
    if options.quick:
        measure.time_budget_ms = measure.MIN_TOTAL_MS
    if options.list:
        print("Rows:", *CASES, "\nDiagnostics:", *DIAGNOSTICS, sep="\n")
        return
    names, path = select_names(parser, options.parts), options.save
    if (
        path
        and path.exists()
        and (saved_hardware := json.loads(path.read_text())["hardware"]) != get_hardware()
    ):
        parser.error(f"{path} is from other hardware: {saved_hardware}; save to a new file")
    print(", ".join(f"{key}: {value}" for key, value in get_hardware().items()), end="\n\n")
    columns = None
    for name in names:
        required_columns = rows.DEVICE_COLUMNS if name.startswith("command_chain") else rows.COLUMNS
        if required_columns != columns:
            print(rows.format_header("Work", *(columns := required_columns)), flush=True)
        start = time.perf_counter()
        with tempfile.TemporaryDirectory() as directory:
            try:
                if name in CASES:
                    run_case(name, Path(directory), path)
                else:
                    run_diagnostic(name, Path(directory))
            except Exception as error:
                rows.report_failure(name, error)
        print(f"{name} took {time.perf_counter() - start:.0f} s", file=sys.stderr)
    if rows.failures:
        sys.exit(f"failed: {'; '.join(rows.failures)}")


if __name__ == "__main__":
    main()
