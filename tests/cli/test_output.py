"""Outputs are written atomically."""

import os
import stat

import numpy as np
import pytest
from helpers import list_files, run_into_closed_pipe, run_with_file_limit

FORMATS = ["npz", "npy", "raw", "csv", "wav", "flac", "png"]
SIGNAL = np.random.default_rng(0).uniform(-0.9, 0.9, 100_000).astype("f4")
CONVERT = ["convert", "in.npy", "--fs", "8000"]


@pytest.fixture(autouse=True)
def input_file(tmp_path):
    np.save(tmp_path / "in.npy", SIGNAL)


@pytest.mark.parametrize("format_name", FORMATS)
def test_file_and_pipe_output_are_identical(gsig, tmp_path, format_name):
    gsig(*CONVERT, "-o", f"out.{format_name}")
    piped = gsig(*CONVERT, "--to", format_name).stdout
    assert piped == (tmp_path / f"out.{format_name}").read_bytes()
    assert list_files(tmp_path) == ["in.npy", f"out.{format_name}"]


@pytest.mark.parametrize("format_name", FORMATS)
@pytest.mark.parametrize("fraction", [0.3, 1], ids=["midway", "last byte"])
def test_failed_write_preserves_existing_output(gsig, tmp_path, format_name, fraction):
    limit = int(len(gsig(*CONVERT, "--to", format_name).stdout) * fraction) - 1
    output = tmp_path / f"out.{format_name}"
    output.write_text("old")
    exit_result = run_with_file_limit(gsig, limit, *CONVERT, "-o", output.name)
    assert exit_result == (1, f"gsig: {output.name}: cannot write: File too large\n")
    assert output.read_text() == "old"
    assert list_files(tmp_path) == ["in.npy", output.name]


@pytest.mark.parametrize("format_name", FORMATS)
def test_full_device_fails_with_one_line_error(gsig, format_name):
    message = gsig.expect_error(*CONVERT, "--to", format_name, "-o", "/dev/full")
    assert message == "gsig: /dev/full: cannot write: No space left on device"


@pytest.mark.parametrize("format_name", FORMATS)
def test_closed_pipe_terminates_run_silently(gsig, format_name):
    assert run_into_closed_pipe(gsig, *CONVERT, "--to", format_name) == (0, "")


def test_error_names_missing_directory(gsig):
    assert "absent/out.npy: cannot write: No such" in gsig.expect_error(
        *CONVERT, "-o", "absent/out.npy"
    )


@pytest.mark.skipif(os.geteuid() == 0, reason="root may write anywhere")
def test_read_only_directory_preserves_old_output(gsig, tmp_path):
    directory = tmp_path / "locked"
    directory.mkdir()
    (directory / "out.npy").write_text("old")
    directory.chmod(0o555)
    assert "Permission denied" in gsig.expect_error(*CONVERT, "-o", "locked/out.npy")
    assert (directory / "out.npy").read_text() == "old"


def test_replaced_file_preserves_its_mode(gsig, tmp_path):
    output = tmp_path / "out.raw"
    output.write_text("old")
    output.chmod(0o640)
    gsig(*CONVERT, "-o", output)
    assert output.read_bytes() == SIGNAL.tobytes()
    assert stat.S_IMODE(output.stat().st_mode) == 0o640


@pytest.mark.parametrize("target_exists", [True, False])
def test_link_is_followed_not_replaced(gsig, tmp_path, target_exists):
    (tmp_path / "links").mkdir()
    (tmp_path / "links/out.raw").symlink_to("../target")
    if target_exists:
        (tmp_path / "target").write_text("old")
    gsig(*CONVERT, "-o", "links/out.raw")
    assert (tmp_path / "links/out.raw").is_symlink()
    assert (tmp_path / "target").read_bytes() == SIGNAL.tobytes()


def test_fifo_is_written_directly(gsig, tmp_path):
    os.mkfifo(tmp_path / "out.raw")
    reader = os.open(tmp_path / "out.raw", os.O_RDONLY | os.O_NONBLOCK)
    gsig("convert", "in.npy", "--duration", 100, "-o", "out.raw")
    received = os.read(reader, 4096)
    os.close(reader)
    assert received == SIGNAL[:100].tobytes()
    assert (tmp_path / "out.raw").is_fifo()
