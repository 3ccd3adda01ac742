"""Fixtures for the end-to-end tests of the gsig binary."""

import functools
import io
import json
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("GSIG", ROOT / "build" / "gsig")).resolve()
TIMEOUT_SECONDS = 300
OMITTED_FEATURE_PATTERN = re.compile(r"requires [\w ]+, which was left out of this build")

pytest.register_assert_rewrite("helpers")


class Gsig:
    """Runs the binary in a fixed working directory."""

    path = BINARY

    def __init__(self, directory):
        self.directory = directory

    def __call__(self, *args, stdin=None, code=0, env=None, skip_if_omitted=True):
        """Asserts that the exit status is `code`. `stdin` is bytes; `env` extends os.environ."""
        process = subprocess.run(
            [self.path, *map(str, args)],
            input=stdin or b"",
            capture_output=True,
            cwd=self.directory,
            env=os.environ | (env or {}),
            timeout=TIMEOUT_SECONDS,
            check=False,
        )
        process.stderr = process.stderr.decode(errors="replace")
        if skip_if_omitted and (omission := OMITTED_FEATURE_PATTERN.search(process.stderr)):
            pytest.skip(omission[0])
        assert process.returncode == code, process.stderr
        return process

    def expect_error(self, *args, code=1, stdin=None, env=None):
        """Asserts a failure with exactly one line on stderr, and returns that line."""
        lines = self(*args, stdin=stdin, code=code, env=env).stderr.splitlines()
        assert len(lines) == 1, lines
        return lines[0]


def pytest_runtest_setup(item):
    if item.get_closest_marker("huge") and not os.environ.get("GSIG_HUGE"):
        pytest.skip("needs a large machine to itself: set GSIG_HUGE=1")


def fail_unexpected_skip(report):
    """If GSIG_MAY_SKIP is set, fails any skipped test whose reason does not match that regex."""
    expected = os.environ.get("GSIG_MAY_SKIP")
    if expected and report.skipped and not re.search(expected, reason := report.longrepr[2]):
        report.outcome, report.longrepr = "failed", f"not an expected skip: {reason}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return fail_unexpected_skip((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return fail_unexpected_skip((yield))


@functools.cache
def get_gpu_unavailable_reason():
    """Returns None if a GPU is available."""
    return json.loads(Gsig(ROOT)("devices", "--json").stdout)["why_no_gpu"]


@pytest.fixture
def gsig(tmp_path):
    return Gsig(tmp_path)


@pytest.fixture
def run_on_array(gsig, tmp_path):
    """Returns a function that runs a command on an array and returns the result's arrays."""

    def call(x, *args):
        np.save(tmp_path / "x.npy", x)
        return dict(np.load(io.BytesIO(gsig(args[0], "x.npy", *args[1:]).stdout)))

    return call


@pytest.fixture
def data_directory():
    """The directory of real recordings and images (GSIG_DATA)."""
    directory = Path(os.environ.get("GSIG_DATA", ROOT.parent / "shared" / "data")).resolve()
    if not directory.is_dir():
        pytest.skip("no sample data: set GSIG_DATA to its folder")
    return directory


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda" and (reason := get_gpu_unavailable_reason()):
        if os.environ.get("GSIG_DEVICE", "").startswith("cuda"):
            pytest.fail(f"GSIG_DEVICE asks for a GPU: {reason}")
        pytest.skip(f"no GPU: {reason}")
    return request.param


@pytest.fixture
def run_line(gsig):
    """Returns a function that runs gsig on a whitespace-separated command line."""
    return lambda text, **options: gsig(*text.split(), **options)


@pytest.fixture
def batch_directory(tmp_path):
    """Writes three signals to d/, and returns `tmp_path`."""
    (tmp_path / "d").mkdir()
    for i in range(3):
        np.save(tmp_path / "d" / f"{i}.npy", np.random.default_rng(i).normal(size=300))
    return tmp_path


@pytest.fixture
def rng():
    return np.random.default_rng(4)
