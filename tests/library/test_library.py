"""Tests the installed libgsig from client programs outside the checkout."""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("GSIG", ROOT / "build" / "gsig")).resolve().parent
TEST_NAMES = re.findall(r"^    TEST\((\w+)\)", (ROOT / "tests/library/main.c").read_text(), re.M)
TIMEOUT_SECONDS = 600

pytestmark = pytest.mark.skipif(
    not (BUILD / "cmake_install.cmake").exists(),
    reason="$GSIG is not in a build directory; a bundle has gsig-library-test instead",
)


def run_command(*command, cwd=None, env=None):
    """Asserts that the command succeeds, and returns its standard output."""
    result = subprocess.run(
        command,
        cwd=cwd,
        env=os.environ | (env or {}),
        capture_output=True,
        text=True,
        timeout=TIMEOUT_SECONDS,
        check=False,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def settings():
    """The variables of the build. A sanitized library needs its compiler and flags."""
    return dict(line.split("=", 1) for line in (BUILD / "settings").read_text().splitlines())


@pytest.fixture(scope="module")
def prefix(tmp_path_factory, settings):
    path = tmp_path_factory.mktemp("prefix")
    run_command(settings["CMAKE"], "--install", BUILD, "--prefix", path, "--component", "library")
    return path


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    return shutil.copytree(ROOT / "tests/library", tmp_path_factory.mktemp("client") / "sources")


@pytest.fixture(scope="module")
def compile_program(prefix, settings):
    def compile_with_pkg_config(program, *arguments, is_static=False):
        query = ["pkg-config", "--cflags", "--libs", "gsig", *(["--static"] if is_static else [])]
        flags = run_command(*query, env={"PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig")})
        if is_static:
            flags = flags.replace("-lgsig", "-l:libgsig.a")
        else:
            flags += f" -Wl,-rpath,{prefix}/lib"
        compiler = shlex.split("{CC} {CFLAGS} {LDFLAGS} -Wall -Wextra -Werror".format(**settings))
        run_command(*compiler, "-o", program, *arguments, *shlex.split(flags), "-lm")
        return program

    return compile_with_pkg_config


@pytest.fixture(scope="module")
def client(sources, compile_program):
    flags = ["-std=c2x", "-D_GNU_SOURCE", "-pthread"]
    return compile_program(sources / "client", *flags, *sorted(sources.glob("*.c")))


@pytest.mark.parametrize("name", TEST_NAMES)
def test_client(client, tmp_path, name):
    assert f"ok {name}" in run_command(client, name, cwd=tmp_path)
    assert not list(tmp_path.iterdir())


def test_cmake_project_links_either_library(prefix, sources, settings, tmp_path):
    env = {name: settings[name] for name in ("CC", "CFLAGS", "LDFLAGS")}
    cmake = settings["CMAKE"]
    run_command(
        cmake, "-G", "Ninja", "-S", sources, "-B", tmp_path, f"-Dgsig_ROOT={prefix}", env=env
    )
    run_command(cmake, "--build", tmp_path)
    for name, is_shared in ("uses_gsig", True), ("uses_gsig_static", False):
        assert ("libgsig.so.1" in run_command("readelf", "-d", tmp_path / name)) == is_shared
        assert "ok operators" in run_command(tmp_path / name, "operators", cwd=tmp_path)


@pytest.mark.parametrize(("name", "table"), [("libgsig.so", "-D"), ("libgsig.a", "-g")])
def test_library_exports_exactly_the_functions_of_its_header(prefix, name, table):
    header = (prefix / "include/gsig.h").read_text()
    declared = set(re.findall(r"^GSIG_API [^(]*?(gsig_\w+)\(", header, re.M))
    symbols = run_command("nm", table, "--defined-only", prefix / "lib" / name)
    assert set(re.findall(r"^\w+ \w (\S+)$", symbols, re.M)) == declared


@pytest.mark.parametrize("is_static", [False, True], ids=["shared", "static"])
def test_example_of_the_manual_prints_its_documented_output(compile_program, tmp_path, is_static):
    page = (ROOT / "docs/library.md").read_text()
    code, expected = re.search(r"```c\n(.*?)```.*?```text\n(.*?)```", page, re.S).groups()
    (tmp_path / "example.c").write_text(code)
    program = compile_program(tmp_path / "example", tmp_path / "example.c", is_static=is_static)
    assert run_command(program, cwd=tmp_path) == expected
    assert (tmp_path / "scalogram.png").read_bytes().startswith(b"\x89PNG")
