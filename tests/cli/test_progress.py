"""The terminal progress bar, and file cleanup after a signal.

Input comes through pipes that the tests keep open, so each test controls the run's duration.
"""

import contextlib
import os
import pty
import re
import select
import signal
import subprocess
import termios
import time

import numpy as np
import pytest
from helpers import build_shim, encode_wav, list_files

TIMEOUT_SECONDS = 60
BAR_DELAY_SECONDS = 0.9
SAMPLE_COUNT = 2_000_000
COPY = ["convert", "-o", "out.wav"]
SIGNALS = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP]


def make_constant_wav(samples):
    return encode_wav(np.full((samples, 1), 8192))


WAV = make_constant_wav(SAMPLE_COUNT)
FIRST_HALF, SECOND_HALF = WAV[: len(WAV) // 2], WAV[len(WAV) // 2 :]


class Terminal:
    """A pseudo-terminal that accumulates all output written to it."""

    def __init__(self):
        self.master, self.slave = pty.openpty()
        self.text = ""

    def read(self, seconds):
        ready = select.select([self.master], [], [], seconds)[0]
        if ready:
            self.text += os.read(self.master, 1 << 16).decode()
        return ready

    def wait_for_text(self, pattern):
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not (match := re.search(pattern, self.text)):
            assert time.monotonic() < deadline, self.text[-500:]
            self.read(0.1)
        return match

    def wait_for_exit(self, process):
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while process.poll() is None:
            assert time.monotonic() < deadline, self.text[-500:]
            self.read(0.01)
        while self.read(0.05):
            pass
        return process.returncode

    def get_screen_lines(self):
        """Returns the visible lines after applying carriage returns and erase sequences."""
        lines = []
        for written in self.text.split("\n"):
            line = ""
            for segment in written.split("\r"):
                text, clears, after = segment.partition("\033[K")
                line = text + after if clears else text + line[len(text) :]
            lines.append(line)
        return lines if lines[-1] else lines[:-1]


@pytest.fixture
def terminal():
    pseudo_terminal = Terminal()
    yield pseudo_terminal
    os.close(pseudo_terminal.master)
    os.close(pseudo_terminal.slave)


@pytest.fixture
def start_gsig(gsig):
    """Returns a function that starts gsig with piped stdin. Teardown kills each process."""
    with contextlib.ExitStack() as stack:

        def call(*args, env=None, ignoring=None, **streams):
            def set_signals():
                for number in SIGNALS:
                    signal.signal(number, signal.SIG_IGN if number == ignoring else signal.SIG_DFL)

            process = subprocess.Popen(
                [gsig.path, *map(str, args)],
                stdin=subprocess.PIPE,
                bufsize=0,
                cwd=gsig.directory,
                env=os.environ | {"TERM": "xterm"} | (env or {}),
                preexec_fn=set_signals,
                **streams,
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        yield call


@pytest.fixture(scope="module")
def shim_env(tmp_path_factory):
    """The environment variables that preload file_shim.c."""
    library = build_shim("file_shim", tmp_path_factory.mktemp("shim"))
    sanitizer = os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
    return {"LD_PRELOAD": str(library), "ASAN_OPTIONS": sanitizer}


def close_stdin(process, remaining=b""):
    process.stdin.write(remaining)
    process.stdin.close()


def test_long_job_shows_rate_and_eta_then_erases_bar(start_gsig, terminal, tmp_path):
    process = start_gsig(*COPY, stderr=terminal.slave)
    process.stdin.write(FIRST_HALF)
    terminal.wait_for_text(r" 4\d% \[#+-+\] \d+k/2M  [\d.]+[kM]? samples/s  \d+:\d\d left")
    close_stdin(process, SECOND_HALF)
    assert terminal.wait_for_exit(process) == 0
    assert terminal.get_screen_lines() == []
    assert (tmp_path / "out.wav").read_bytes() == WAV


def test_stream_of_unknown_length_shows_count_and_rate(start_gsig, terminal):
    process = start_gsig(
        "convert", "--from", "raw", "--dtype", "float32", "-o", "out.raw", stderr=terminal.slave
    )
    process.stdin.write(bytes(4 * SAMPLE_COUNT))
    terminal.wait_for_text(r"\r1\.\d+M samples  [\d.]+[kM]? samples/s\033")


@pytest.mark.parametrize("columns", [12, 30, 60])
def test_bar_fits_terminal(start_gsig, terminal, columns):
    termios.tcsetwinsize(terminal.slave, (24, columns))
    start_gsig(*COPY, stderr=terminal.slave).stdin.write(FIRST_HALF)
    assert columns // 4 < len(terminal.wait_for_text(r"\r( 4\d%.*?)\033")[1]) < columns


def test_bar_is_disabled_for_log_file_dumb_terminal_or_quiet(start_gsig, terminal, tmp_path):
    with open(tmp_path / "log", "wb") as log:
        processes = [
            start_gsig(*COPY, stderr=log),
            start_gsig(*COPY, stderr=terminal.slave, env={"TERM": "dumb"}),
            start_gsig(*COPY, "-q", stderr=terminal.slave),
        ]
    for process in processes:
        process.stdin.write(FIRST_HALF)
    time.sleep(BAR_DELAY_SECONDS)
    for process in processes:
        close_stdin(process, SECOND_HALF)
        assert terminal.wait_for_exit(process) == 0
    assert terminal.text == (tmp_path / "log").read_text() == ""


def test_bar_is_delayed_by_half_a_second(start_gsig, terminal):
    start_time = time.monotonic()
    start_gsig(*COPY, stderr=terminal.slave).stdin.write(FIRST_HALF)
    terminal.wait_for_text("%")
    assert time.monotonic() - start_time >= 0.5


def test_error_replaces_bar(start_gsig, terminal):
    process = start_gsig(*COPY, stderr=terminal.slave)
    process.stdin.write(FIRST_HALF)
    terminal.wait_for_text("left")
    close_stdin(process)
    assert terminal.wait_for_exit(process) == 1
    [line] = terminal.get_screen_lines()
    assert re.fullmatch(r"gsig: standard input: is truncated[\w :]*", line)


def test_bar_does_not_corrupt_table_on_same_terminal(gsig, start_gsig, terminal):
    audio = make_constant_wav(300_000)
    process = start_gsig("convert", "--to", "csv", stdout=terminal.slave, stderr=terminal.slave)
    process.stdin.write(audio[:-1000])
    terminal.wait_for_text(r"left\033\[K$")
    close_stdin(process, audio[-1000:])
    assert terminal.wait_for_exit(process) == 0
    table = gsig("convert", "--to", "csv", stdin=audio).stdout.decode()
    assert terminal.get_screen_lines() == table.splitlines()


def test_interrupt_erases_bar(start_gsig, terminal):
    process = start_gsig(*COPY, stderr=terminal.slave)
    process.stdin.write(FIRST_HALF)
    terminal.wait_for_text("left")
    process.send_signal(signal.SIGINT)
    assert terminal.wait_for_exit(process) == -signal.SIGINT
    assert terminal.get_screen_lines() == []


@pytest.mark.parametrize("uses_named_temporary", [False, True], ids=["O_TMPFILE", "hidden name"])
@pytest.mark.parametrize("number", SIGNALS, ids=lambda number: number.name)
def test_signal_during_write_leaves_no_file(
    start_gsig, shim_env, tmp_path, number, uses_named_temporary
):
    process = start_gsig(
        *COPY, env=shim_env | {"SHIM_NO_TMPFILE": "1"} if uses_named_temporary else {}
    )
    process.stdin.write(FIRST_HALF)  # exceeds the pipe buffer, so the output is already open
    if uses_named_temporary:
        assert list_files(tmp_path)[0].startswith(".gsig-")
    process.send_signal(number)
    assert process.wait(TIMEOUT_SECONDS) == -number
    assert list_files(tmp_path) == []


@pytest.mark.parametrize(
    ("syscall", "uses_named_temporary"),
    [("open", True), ("rename", True), ("linkat", False), ("rename", False)],
)
def test_signal_during_atomic_replace_leaves_complete_file(
    start_gsig, shim_env, tmp_path, syscall, uses_named_temporary
):
    (tmp_path / "in.wav").write_bytes(WAV)
    (tmp_path / "out.wav").write_bytes(b"old")
    env = shim_env | {"SHIM_SIGNAL_AT": syscall, "SHIM_SIGNAL": str(int(signal.SIGTERM))}
    process = start_gsig(
        *COPY, "in.wav", env=env | ({"SHIM_NO_TMPFILE": "1"} if uses_named_temporary else {})
    )
    assert process.wait(TIMEOUT_SECONDS) == -signal.SIGTERM
    assert list_files(tmp_path) == ["in.wav", "out.wav"]
    assert (tmp_path / "out.wav").read_bytes() in (b"old", WAV)


def test_signal_ignored_at_startup_remains_ignored(start_gsig, tmp_path):
    process = start_gsig(*COPY, ignoring=signal.SIGHUP)
    process.stdin.write(FIRST_HALF)
    process.send_signal(signal.SIGHUP)
    close_stdin(process, SECOND_HALF)
    assert process.wait(TIMEOUT_SECONDS) == 0
    assert (tmp_path / "out.wav").read_bytes() == WAV


def test_concurrent_runs_use_distinct_temporary_files(start_gsig, shim_env, tmp_path):
    processes = [start_gsig(*COPY, env=shim_env | {"SHIM_NO_TMPFILE": "1"}) for _ in range(2)]
    for process in processes:
        process.stdin.write(FIRST_HALF)
    assert len(list_files(tmp_path)) == 2
    for process in processes:
        close_stdin(process, SECOND_HALF)
        assert process.wait(TIMEOUT_SECONDS) == 0
    assert list_files(tmp_path) == ["out.wav"]
    assert (tmp_path / "out.wav").read_bytes() == WAV


@pytest.fixture
def clips(tmp_path):
    """Batch inputs: two files, then a FIFO on which the batch blocks."""
    (tmp_path / "1.wav").write_bytes(make_constant_wav(3))
    (tmp_path / "2.wav").write_bytes(make_constant_wav(4))
    os.mkfifo(tmp_path / "3.wav")
    return ["1.wav", "2.wav", "3.wav"]


def test_batch_bar_counts_inputs_and_does_not_corrupt_messages(
    start_gsig, terminal, clips, tmp_path
):
    process = start_gsig("convert", *clips, "-o", "out/{}.npy", stderr=terminal.slave)
    terminal.wait_for_text(r" 66% \[#+-+\] 2/3  [\d.]+[kM]? inputs/s  \d+:\d\d left")
    (tmp_path / "3.wav").write_bytes(b"")
    assert terminal.wait_for_exit(process) == 1
    assert terminal.get_screen_lines() == ["gsig: 3.wav: is empty", "gsig: 1 of 3 inputs failed"]


def test_inputs_skipped_by_resume_are_excluded_from_rate(gsig, start_gsig, terminal, clips):
    gsig("convert", *clips[:2], "-o", "out/{}.npy")
    start_gsig("convert", *clips, "--resume", "-o", "out/{}.npy", stderr=terminal.slave)
    terminal.wait_for_text(r" 66% \[#+-+\] 2/3\033")


def test_bar_does_not_corrupt_joined_table_on_same_terminal(
    gsig, start_gsig, terminal, clips, tmp_path
):
    process = start_gsig("find", *clips, stdout=terminal.slave, stderr=terminal.slave)
    terminal.wait_for_text(r"2/3")
    (tmp_path / "3.wav").write_bytes(make_constant_wav(5))
    assert terminal.wait_for_exit(process) == 0
    (tmp_path / "3.wav").unlink()
    (tmp_path / "3.wav").write_bytes(make_constant_wav(5))
    assert terminal.get_screen_lines() == gsig("find", *clips).stdout.decode().splitlines()


@pytest.mark.parametrize("syscall", ["open", "rename"])
def test_signal_removes_temporary_files_of_all_workers(start_gsig, shim_env, tmp_path, syscall):
    (tmp_path / "in").mkdir()
    for number in range(32):
        (tmp_path / "in" / f"{number}.wav").write_bytes(make_constant_wav(50_000))
    env = {
        "SHIM_NO_TMPFILE": "1",
        "SHIM_SIGNAL_AT": syscall,
        "SHIM_SIGNAL": str(int(signal.SIGINT)),
    }
    process = start_gsig("convert", "in", "-j", 8, "-o", "out/{}.wav", env=shim_env | env)
    assert process.wait(TIMEOUT_SECONDS) == -signal.SIGINT
    for output in (tmp_path / "out").iterdir():
        assert output.read_bytes() == (tmp_path / "in" / output.name).read_bytes()
    assert not list(tmp_path.rglob(".gsig-*"))


def test_resume_removes_temporary_file_after_sigkill(gsig, start_gsig, shim_env, tmp_path):
    (tmp_path / "in.wav").write_bytes(WAV)
    env = {"SHIM_NO_TMPFILE": "1", "SHIM_SIGNAL_AT": "rename"}
    process = start_gsig(
        *COPY, "in.wav", env=shim_env | env | {"SHIM_SIGNAL": str(int(signal.SIGKILL))}
    )
    assert process.wait(TIMEOUT_SECONDS) == -signal.SIGKILL
    assert list_files(tmp_path)[0].startswith(".gsig-")
    gsig(*COPY, "in.wav", "--resume")
    assert list_files(tmp_path) == ["in.wav", "out.wav"]
