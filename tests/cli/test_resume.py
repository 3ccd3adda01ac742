"""How --resume decides whether an output is up to date."""

import fcntl
import json
import os
import shutil

import numpy as np
import pytest
from helpers import assert_same, build_shim, list_files, read_files

FORMATS = {
    "npy": (3, 50),
    "npz": (3, 50),
    "csv": (50,),
    "wav": (2, 5001),
    "flac": (2, 20_000),
    "png": (30, 40),
    "tiff": (3, 30, 40),
}


@pytest.fixture
def run_resume(gsig, tmp_path):
    """Returns a function that converts with --resume and returns whether the output was reused."""

    def call(name, shape):
        source, output = tmp_path / "x.npy", tmp_path / f"out.{name}"
        if not source.exists():
            np.save(source, np.random.default_rng(1).random(shape, np.float32))
        before = output.stat().st_ino if output.exists() else None
        rate = ["--fs", 8000] if name in ("wav", "flac") else []
        process = gsig("convert", source, *rate, "--resume", "-q", "-o", output)
        assert process.stderr == ""
        return output.stat().st_ino == before

    return call


@pytest.mark.parametrize(("name", "shape"), FORMATS.items())
def test_complete_output_is_skipped_and_truncated_output_is_regenerated(
    run_resume, tmp_path, name, shape
):
    assert not run_resume(name, shape)
    assert run_resume(name, shape)
    output = tmp_path / f"out.{name}"
    content = output.read_bytes()
    size = len(content)
    for length in {0, 5, 20, size // 3, size // 2, size - 30, size - 4, size - 1}:
        if name == "csv" and content[:length].endswith(b"\n"):
            continue  # indistinguishable from a complete CSV
        output.write_bytes(content[:length])
        assert not run_resume(name, shape), length
        assert output.read_bytes() == content


@pytest.mark.parametrize("name", [name for name in FORMATS if name != "npy"])
def test_output_in_wrong_format_is_regenerated(run_resume, tmp_path, name):
    run_resume("npy", FORMATS[name])
    (tmp_path / "out.npy").rename(tmp_path / f"out.{name}")
    assert not run_resume(name, FORMATS[name])


def test_raw_output_is_always_regenerated(run_resume):
    assert not run_resume("raw", (50,))
    assert not run_resume("raw", (50,))


SIGNAL = np.arange(20.0)


@pytest.fixture(scope="module")
def file_shim(tmp_path_factory):
    return build_shim("file_shim", tmp_path_factory.mktemp("shim"))


@pytest.fixture(params=["xattr", "no xattr"])
def run_batch(request, gsig, tmp_path, file_shim):
    """Returns a function that runs a command on in/{a,b,c} and returns the processed stems."""
    (tmp_path / "in").mkdir()
    for index, stem in enumerate("abc"):
        np.save(tmp_path / "in" / f"{stem}.npy", SIGNAL + index)
    environment = {}
    if request.param == "no xattr":
        environment["LD_PRELOAD"] = str(file_shim)
        environment["ASAN_OPTIONS"] = "verify_asan_link_order=0"
        environment["SHIM_NO_XATTR"] = "1"

    def call(command, output="out/{}.npy", options=("--resume",)):
        process = gsig(*command.split(), "-o", output, "--report", "-", *options, env=environment)
        rows = [json.loads(row) for row in process.stdout.splitlines()]
        return "".join(row["input"][3:-4] for row in rows if row["status"] == "ok")

    return call


def overwrite_keeping_mtime(path, write):
    status = path.stat()
    write(path)
    assert path.stat().st_size == status.st_size
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def test_input_replaced_with_same_size_and_mtime_is_reprocessed(run_batch, tmp_path):
    run_batch("convert in", options=())
    assert run_batch("convert in") == ""
    overwrite_keeping_mtime(tmp_path / "in/b.npy", lambda path: np.save(path, -SIGNAL))
    assert run_batch("convert in") == "b"
    assert_same(np.load(tmp_path / "out/b.npy"), -SIGNAL)


def test_copied_outputs_are_regenerated_for_other_options(run_batch, tmp_path):
    run_batch("calc in -e a*2", "first/{}.npy")
    shutil.copytree(tmp_path / "first", tmp_path / "out", copy_function=shutil.copyfile)
    assert run_batch("calc in -e a*3") == "abc"
    np.testing.assert_array_equal(np.load(tmp_path / "out/a.npy"), 3 * SIGNAL)


def test_output_overwritten_in_place_is_regenerated(run_batch, tmp_path):
    run_batch("convert in")
    shutil.copyfile(tmp_path / "out/a.npy", tmp_path / "out/c.npy")
    assert run_batch("convert in") == "c"


def test_moved_output_directory_is_up_to_date(run_batch, tmp_path):
    run_batch("convert in", "first/{}.npy")
    (tmp_path / "first").rename(tmp_path / "out")
    assert run_batch("convert in") == ""


@pytest.mark.parametrize(
    ("line", "changed", "expected"),
    [
        ("conv in -k other/b.npy", "other/b.npy", "abc"),
        ("calc in --with other/ -e a+b", "other/b.npy", "b"),
        ("calc in --with first -e a+b", "in/a.npy", "abc"),
        ("calc in --with next -e a+b", "in/c.npy", "b"),
    ],
)
def test_replaced_operand_makes_outputs_stale(run_batch, tmp_path, line, changed, expected):
    shutil.copytree(tmp_path / "in", tmp_path / "other")
    run_batch(line)
    assert run_batch(line) == ""
    overwrite_keeping_mtime(tmp_path / changed, lambda path: np.save(path, -SIGNAL))
    assert run_batch(line) == expected


def test_removed_frame_makes_its_predecessor_stale(run_batch, tmp_path):
    run_batch("calc in --with next -e b-a")
    (tmp_path / "in/b.npy").unlink()
    assert run_batch("calc in --with next -e b-a") == "a"
    np.testing.assert_array_equal(np.load(tmp_path / "out/a.npy"), np.full(20, 2))


def test_replaced_event_table_makes_segments_stale(run_batch, tmp_path):
    table = tmp_path / "events.csv"
    table.write_text("begin,end\n2,4\n")
    arguments = "cut in --fs 1 --at events.csv", "out/{}-{segment}.npy"
    run_batch(*arguments)
    inode = (tmp_path / "out/a-1.npy").stat().st_ino
    run_batch(*arguments)
    assert (tmp_path / "out/a-1.npy").stat().st_ino == inode
    overwrite_keeping_mtime(table, lambda path: path.write_text("begin,end\n7,9\n"))
    run_batch(*arguments)
    np.testing.assert_array_equal(np.load(tmp_path / "out/a-1.npy"), [7, 8])


def test_stale_output_among_inputs_is_regenerated(run_batch, tmp_path):
    run_batch("convert in", "in/{}-copy.npy")
    np.save(tmp_path / "in/b.npy", -SIGNAL)
    assert run_batch("convert in", "in/{}-copy.npy") == "b"


@pytest.mark.parametrize(
    ("command", "is_skipped"),
    [
        ("conv d --mode same -j 1 -k gauss:1 -k box:2", True),
        ("conv d -k box:2 -k gauss:1 --mode same", False),
        ("conv d -k gauss:2 -k box:2 --mode same", False),
        ("conv d -k gauss:1 -k box:2 --mode same --fs 5", False),
        ("cwt d", False),
    ],
)
def test_resume_regenerates_output_of_different_command(gsig, batch_directory, command, is_skipped):
    gsig(*["conv", "d", "-k", "gauss:1", "-k", "box:2", "--mode", "same", "-o", "r/"])
    assert "user.gsig.recipe" in os.listxattr(batch_directory / "r" / "0.npz")
    stderr = gsig(*command.split(), "-o", "r/", "--resume").stderr
    assert ("already finished" in stderr) == is_skipped
    gsig(*command.split(), "-o", "fresh/")
    assert read_files(batch_directory / "r") == read_files(batch_directory / "fresh")


def test_resume_preserves_locked_temporary_file(gsig, batch_directory):
    shim_env = {
        "LD_PRELOAD": str(build_shim("file_shim", batch_directory)),
        "ASAN_OPTIONS": "verify_asan_link_order=0",
    }
    kill_env = shim_env | {"SHIM_NO_TMPFILE": "1", "SHIM_SIGNAL_AT": "rename", "SHIM_SIGNAL": "9"}
    args = ["convert", "d/0.npy", "-o", "r/"]
    gsig(*args, env=kill_env, code=-9)
    (temporary_name,) = list_files(batch_directory / "r")
    with open(batch_directory / "r" / temporary_name) as locked_file:
        fcntl.flock(locked_file, fcntl.LOCK_EX)
        gsig(*args, "--resume")
        assert list_files(batch_directory / "r") == [temporary_name, "0.npz"]
    gsig(*args, "--resume")
    assert list_files(batch_directory / "r") == ["0.npz"]
