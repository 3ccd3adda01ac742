"""The examples in the README and docs/ run, and their links resolve.

A page's code blocks run in order in one directory, so a block may use the outputs of earlier
blocks. The directory initially contains only the files from tools/example_inputs.py.
"""

import csv
import io
import os
import re
import shlex
import shutil
import subprocess
import sys

import nibabel
import numpy as np
import pytest
import tifffile
import xarray
from astropy.io import fits
from conftest import ROOT, TIMEOUT_SECONDS, Gsig
from helpers import assert_close
from PIL import Image
from scipy.io import loadmat, savemat, wavfile

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
MIGRATING = ROOT / "docs" / "migrating.md"
FENCED_BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)

# Exemptions, with reasons. A block or command that matches no rule fails its page's test.
EXEMPT_PAGES = {"clusters.md": "test_clusters.py runs it under the real launchers"}
EXEMPT_LANGUAGES = {
    "text": "no program",
    "json": "no program",
    "matlab": "needs MATLAB",
    "c": "tests/library builds it against the installed library",
}
EXEMPT_COMMANDS = {
    r"make\b|git\b|micromamba\b": "builds gsig",
    r"sudo\b|apt(-get)?\b|dpkg\b": "changes the machine",
    r"(\.venv|build|tools|fuzzer)/|python3 tests/": "needs the source tree, or another build",
}
SHELL_COMMANDS = {"gsig", "sox", "echo", "cut"}
OPTIONAL_PROGRAMS = ["sox", "octave-cli"]

LOADERS = {
    ".png": lambda path: np.asarray(Image.open(path)),
    ".tif": tifffile.imread,
    ".wav": lambda path: wavfile.read(path)[1],
    ".npy": np.load,
    ".npz": lambda path: dict(np.load(path)),
    ".mat": loadmat,
    ".txt": lambda path: path.read_text().splitlines()[1:],
    ".gz": lambda path: nibabel.load(path).get_fdata(),
    ".fits": fits.getdata,
    ".nc": xarray.load_dataset,
    ".csv": lambda path: list(csv.reader(path.read_text().splitlines()))[1:],
}


def get_page_name(page):
    return page.name


@pytest.fixture(scope="session")
def inputs(tmp_path_factory):
    directory = tmp_path_factory.mktemp("inputs")
    subprocess.run([sys.executable, ROOT / "tools" / "example_inputs.py", directory], check=True)
    return directory


@pytest.fixture
def runner(inputs, tmp_path):
    shutil.copytree(inputs, tmp_path / "work")
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / "gsig").write_text(f'#!/bin/sh\nexec {shlex.quote(str(Gsig.path))} "$@"\n')
    (tmp_path / "bin" / "gsig").chmod(0o755)
    return ExampleRunner(tmp_path / "work", tmp_path / "bin")


class ExampleRunner:
    """Runs a page's examples in a shell."""

    def __init__(self, directory, bin_directory):
        self.directory = directory
        self.env = os.environ | {"PATH": f"{bin_directory}:{os.environ['PATH']}"}

    def run_program(self, *args):
        for program in OPTIONAL_PROGRAMS:
            if program in " ".join(args).split() and not shutil.which(program):
                pytest.skip(f"the rest of this page needs {program}")
        process = subprocess.run(
            args,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            cwd=self.directory,
            env=self.env,
            timeout=TIMEOUT_SECONDS,
            check=False,
        )
        assert process.returncode == 0, (args[-1], process.stderr.decode(errors="replace"))
        return process.stdout.decode(errors="replace")

    def run_command(self, line):
        """Returns the stdout of `line`, or None if it is exempt."""
        tokens = shlex.split(line, comments=True)
        without_env = re.sub(r"^(\w+=\S* +)*", "", line.strip())
        if not tokens or any(re.match(rule, without_env) for rule in EXEMPT_COMMANDS):
            return None
        assert without_env.split()[0] in SHELL_COMMANDS, f"no rule runs or exempts: {line}"
        outputs = [tokens[i + 1] for i, token in enumerate(tokens) if token in ("-o", ">")]
        for output in outputs:
            for stale in self.glob_outputs(output):
                stale.unlink()
        stdout = self.run_program("bash", "-o", "pipefail", "-c", line)
        for output in outputs:
            assert self.glob_outputs(output), f"{line} wrote no {output}"
            for path in self.glob_outputs(output) if "gsig" in tokens else []:
                assert len(LOADERS[path.suffix](path)), f"{line} left {path.name} empty"
        return stdout

    def glob_outputs(self, output):
        return list(self.directory.glob(re.sub(r"\{\w*\}|(?<=/)$", "*", output)))

    def run_block(self, language, text):
        if language == "sh":
            for line in text.replace("\\\n", " ").splitlines():
                self.run_command(line)
        elif language == "console":
            for step in re.split(r"^\$ ", text.replace("\\\n", " "), flags=re.MULTILINE)[1:]:
                line, _, expected_output = step.partition("\n")
                if (stdout := self.run_command(line)) is not None:
                    assert parse_fields(stdout, float) == parse_fields(
                        expected_output, make_approx
                    ), line
        elif language == "python":
            self.run_program(sys.executable, "-c", text)
        elif language == "octave":
            self.run_program("octave-cli", "--norc", "--no-history", "--eval", text)
        else:
            assert language in EXEMPT_LANGUAGES, f"no rule runs or exempts a '{language}' block"


def make_approx(word):
    """The last digits of a number depend on the CPU."""
    return pytest.approx(float(word), rel=1e-4)


def parse_fields(text, parse_number):
    words = re.split(r"[,\s]+", text)
    return [parse_number(word) if re.fullmatch(r"-?\d+\.?\d*", word) else word for word in words]


@pytest.mark.parametrize(
    "page", [p for p in PAGES if p.name not in EXEMPT_PAGES], ids=get_page_name
)
def test_examples_run(runner, page):
    blocks = FENCED_BLOCK.findall(page.read_text())
    assert 2 * len(blocks) == page.read_text().count("```")
    for language, text in blocks:
        runner.run_block(language, text)


def read_section(heading):
    return MIGRATING.read_text().split(f"\n## {heading}")[1].split("\n## ")[0]


def read_equivalence_rows(heading):
    """Returns (call, gsig command, last cell) for each table row under `heading`."""
    rows = re.findall(r"^\| `(.*)` \| `gsig (.*?)` \|(.*)\|$", read_section(heading), re.MULTILINE)
    assert len(rows) == read_section(heading).count("`gsig ") > 0
    return [pytest.param(*row, id=row[0]) for row in rows]


@pytest.mark.parametrize(("call", "command", "arrays"), read_equivalence_rows("SciPy"))
def test_python_call_equals_its_command(gsig, monkeypatch, call, command, arrays):
    monkeypatch.chdir(gsig.directory)
    variables = {}
    exec(FENCED_BLOCK.search(read_section("SciPy"))[2], variables)
    expected = eval(call, variables)
    result = np.load(io.BytesIO(gsig(*command.split(), "--to", "npz").stdout))
    names = re.findall(r"`(\w+)`", arrays)
    tolerance = 1e-4 if "denoise_wavelet" in call else 1e-10  # for the rounded 0.6745
    for name, array in zip(names, expected if len(names) > 1 else [expected], strict=True):
        assert_close(result[name], array, tolerance)


@pytest.mark.parametrize(("call", "command", "difference"), read_equivalence_rows("MATLAB"))
def test_command_for_matlab_call_runs(gsig, call, command, difference):
    rng = np.random.default_rng(0)
    for name in "x", "y":
        savemat(gsig.directory / f"{name}.mat", {name: rng.normal(size=(2000, 1)), "fs": 1000})
    savemat(gsig.directory / "S.mat", {"S": np.cov(rng.random((64, 80)))})
    savemat(gsig.directory / "b.mat", {"b": rng.random((64, 1))})
    shapes = {"h": (15, 1), "A": (64, 80), "K": (5, 7), "V": (8, 9, 10), "W": (3, 5, 7)}
    for name, shape in shapes.items():
        savemat(gsig.directory / f"{name}.mat", {name: rng.random(shape)})
    gsig(*command.split(), "-o", "result.mat")
    assert "meta" in loadmat(gsig.directory / "result.mat")


def read_prose(page):
    return FENCED_BLOCK.sub("", page.read_text())


def list_anchors(page):
    """Returns the anchors that GitHub generates from the headings."""
    headings = re.findall(r"^#+ (.*)", read_prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def list_links(page):
    """Yields (path, anchor) for each relative link."""
    for link in re.findall(r"\]\((?!\w+:)([^)]*)\)", read_prose(page)):
        path, _, anchor = link.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


@pytest.mark.parametrize("page", PAGES, ids=get_page_name)
def test_links_resolve(page):
    for path, anchor in list_links(page):
        assert path.exists()
        assert not anchor or anchor in list_anchors(path), f"{path.name} has no #{anchor}"


def test_readme_links_to_every_page():
    assert set(PAGES[1:]) <= {path for path, _ in list_links(PAGES[0])}


def test_every_docs_image_is_referenced():
    linked = {path for page in PAGES for path, _ in list_links(page)}
    assert set((ROOT / "docs" / "pictures").rglob("*.png")) <= linked


def test_every_command_has_example(gsig):
    listing = gsig("help").stdout.decode().split("Formats:")[0]
    commands = set(re.findall(r"^  ([a-z]+) {2,}\w", listing, re.MULTILINE))
    examples = " ".join(
        text for page in PAGES for _, text in FENCED_BLOCK.findall(page.read_text())
    )
    assert "cwt" in commands
    assert commands - {"help"} <= set(re.findall(r"(?:gsig|then) (\w+)", examples))
