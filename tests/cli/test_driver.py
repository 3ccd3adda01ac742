"""Driver behavior common to all stages: pipes, chains, device selection and output checks."""

import io
import json
import os
import pty

import numpy as np
import pytest
from helpers import run_into_closed_pipe, run_with_streams
from scipy.io import wavfile

AUTO = {"GSIG_DEVICE": ""}
NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}


@pytest.fixture(autouse=True)
def signal(tmp_path):
    samples = np.random.default_rng(0).uniform(-0.5, 0.5, 4000).astype(np.float32)
    wavfile.write(tmp_path / "x.wav", 1000, samples)
    return samples


@pytest.fixture
def terminal():
    leader, follower = pty.openpty()
    yield follower
    os.close(leader)
    os.close(follower)


def test_output_format_defaults_to_npz(gsig, tmp_path, signal):
    gsig("convert", "x.wav", "-o", "bare")
    gsig("convert", "x.wav", "-o", "y.dat", "--to", "npy")
    gsig("convert", "x.wav", "-o", "y.NPY")
    assert np.array_equal(np.load(io.BytesIO(gsig("convert", "x.wav").stdout))["data"], signal)
    assert np.array_equal(np.load(tmp_path / "bare")["data"], signal)
    assert np.array_equal(np.load(tmp_path / "y.dat"), signal)
    assert np.array_equal(np.load(tmp_path / "y.NPY"), signal)


def test_chain_equals_same_commands_in_pipe(gsig, device):
    forward = ["cwt", "x.wav", "--fmin", 5, "--device", device]
    inverse = ["icwt", "--fmin", 20, "--fmax", 90, "--to", "npy"]
    piped = gsig(*inverse, stdin=gsig(*forward).stdout).stdout
    assert gsig(*forward, "then", *inverse).stdout == piped


def test_only_last_stage_drops_arrays_unsupported_by_format(gsig, signal):
    restored = gsig("cwt", "x.wav", "then", "icwt", "--to", "raw").stdout
    np.testing.assert_allclose(np.frombuffer(restored, np.float32), signal, atol=1e-5)


@pytest.mark.parametrize(
    ("dtype", "flags", "result"),
    [
        ("int16", [], "complex64"),
        ("int32", [], "complex128"),
        ("float64", [], "complex128"),
        ("float64", ["--precision", "single"], "complex64"),
        ("float32", ["--precision", "double"], "complex128"),
    ],
)
def test_precision_defaults_to_input_dtype(gsig, tmp_path, dtype, flags, result):
    np.save(tmp_path / "x.npy", np.arange(100, dtype=dtype))
    gsig("cwt", "x.npy", *flags, "-o", "y.npy")
    assert np.load(tmp_path / "y.npy").dtype == result


def test_convert_widens_to_requested_precision(gsig, signal):
    widened = gsig("convert", "x.wav", "--precision", "double", "--to", "raw").stdout
    assert widened == signal.astype(np.float64).tobytes()


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_output_path_equal_to_input_is_rejected(gsig, tmp_path, link):
    before = (tmp_path / "x.wav").read_bytes()
    link(tmp_path / "x.wav", tmp_path / "alias.wav")
    assert "is the input" in gsig.expect_error("convert", "x.wav", "-o", "alias.wav", code=2)
    assert (tmp_path / "x.wav").read_bytes() == before


def test_output_path_equal_to_redirected_stdin_is_rejected(gsig, tmp_path):
    with open(tmp_path / "x.wav", "rb") as source:
        code, message = run_with_streams(gsig, "convert", "-o", "x.wav", stdin=source)
    assert code == 2
    assert "is the input" in message


def test_terminal_output_accepts_text_but_not_binary(gsig, terminal):
    code, message = run_with_streams(gsig, "cwt", "x.wav", stdout=terminal)
    assert code == 2
    assert "-o FILE" in message
    args = ["convert", "x.wav", "--duration", 0.01, "--to", "csv"]
    assert run_with_streams(gsig, *args, stdout=terminal) == (0, "")


@pytest.mark.parametrize("command", ["cwt -o y.png", "info"])
def test_terminal_stdin_is_rejected_without_blocking(gsig, terminal, command):
    code, message = run_with_streams(gsig, *command.split(), stdin=terminal)
    assert code == 2
    assert "name an input file" in message


@pytest.mark.parametrize("command", ["cwt x.wav", "convert x.wav --to csv", "help cwt"])
def test_closed_pipe_terminates_run_silently(gsig, command):
    assert run_into_closed_pipe(gsig, *command.split()) == (0, "")


def test_info_to_full_disk_fails(gsig):
    with open("/dev/full", "wb") as full:
        code, message = run_with_streams(gsig, "info", "x.wav", stdout=full)
    assert (code, message) == (1, "gsig: standard output: No space left on device\n")


def test_failure_of_stage_names_input_once(gsig, tmp_path):
    message = gsig.expect_error("icwt", "x.wav", "-o", "y.wav")
    assert message.startswith("gsig: x.wav: ")
    assert message.count("x.wav") == 1
    assert not (tmp_path / "y.wav").exists()


def test_newline_in_file_name_is_sanitized_in_error(gsig):
    assert "a?b" in gsig.expect_error("info", "a\nb")


def test_insufficient_memory_error_names_max_memory(gsig):
    assert "--max-memory" in gsig.expect_error("cwt", "x.wav", "--max-memory", "20k", "-o", "y.npz")
    gsig("cwt", "x.wav", "--max-memory", "1GiB", "-o", "y.npz")


def test_cuda_without_gpu_fails_without_fallback(gsig, tmp_path):
    args = ["cwt", "x.wav", "-o", "y.npz"]
    assert "cannot use cuda:0" in gsig.expect_error(*args, "--device", "cuda", env=NO_GPU)
    assert "cannot use cuda:3" in gsig.expect_error(*args, env=NO_GPU | {"GSIG_DEVICE": "cuda:3"})
    assert not (tmp_path / "y.npz").exists()


def test_device_flag_overrides_environment(gsig):
    invalid_env = {"GSIG_DEVICE": "tpu"}
    assert "GSIG_DEVICE" in gsig.expect_error("cwt", "x.wav", code=2, env=invalid_env)
    assert "device: cpu" in gsig("cwt", "x.wav", "--device", "cpu", "-v", env=invalid_env).stderr


def test_small_workload_selects_cpu(gsig):
    log = gsig("cwt", "x.wav", "-v", env=AUTO).stderr
    assert "device: cpu" in log
    assert "too little work" in log


def get_auto_device_log(gsig, *args):
    return gsig(*args, "-vj1", "--device=auto", env=NO_GPU).stderr


THUMBNAIL = ["--plain", "--size=64x64", "-o", "y.png"]


@pytest.mark.parametrize(
    ("samples", "flags", "expects_early_init"),
    [(4000, [], False), (800_000, [], False), (800_000, ["--precision=double"], True)],
)
def test_gpu_initializes_early_only_for_large_workload(
    gsig, tmp_path, samples, flags, expects_early_init
):
    wavfile.write(tmp_path / "x.wav", 8000, np.zeros(samples, np.int16))
    log = get_auto_device_log(gsig, "cwt", "x.wav", *THUMBNAIL, *flags)
    assert ("looking for a GPU" in log.split(": read:")[0]) == expects_early_init
    assert ("too little work" not in log) == expects_early_init
    assert "device: cpu" in log


def test_device_cpu_skips_gpu_discovery(gsig, tmp_path):
    wavfile.write(tmp_path / "x.wav", 8000, np.zeros(800_000, np.int16))
    args = ["cwt", "x.wav", *THUMBNAIL, "--precision=double"]
    assert "GPU" not in gsig(*args, "-vj1", "--device=cpu").stderr


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        ("convert", "no stage gains"),
        ("dwt then idwt", "too little data"),
        ("dwt then idwt then cwt", "too little work"),
    ],
)
def test_small_batch_logs_reason_for_cpu_selection(gsig, tmp_path, command, reason):
    os.link(tmp_path / "x.wav", tmp_path / "y.wav")
    first, *remaining_args = command.split()
    log = get_auto_device_log(gsig, first, "x.wav", "y.wav", *remaining_args, "-o", "out/")
    assert reason in log
    assert ("estimate:" in log) == ("cwt" in remaining_args)


def test_large_batch_of_memory_bound_stages_gets_cost_estimate(gsig, tmp_path):
    for name in "ab":
        np.lib.format.open_memmap(tmp_path / f"{name}.npy", "w+", np.float32, (9_000_000,))
    assert "estimate:" in get_auto_device_log(gsig, "find", "a.npy", "b.npy")


def test_batch_of_unreadable_inputs_logs_no_input_reason(gsig):
    process = gsig("cwt", "a", "b", "-v", "-o", "out/", code=1, env=AUTO)
    assert "no input could be tried" in process.stderr


def test_verbose_logs_thread_count_and_phase_times(gsig):
    log = gsig("cwt", "x.wav", "then", "icwt", "-vj3", "--device", "cpu").stderr
    assert "threads: 3" in log
    phases = [line.split(": ")[1] for line in log.splitlines() if line.endswith(" ms")]
    assert phases[:3] == ["read", "cwt", "icwt"]
    assert phases[3].endswith("write")


def test_thread_limit_applies_to_chunked_input(gsig, tmp_path):
    np.save(tmp_path / "long.npy", np.zeros(4_400_000, np.int32))
    openmp_env = {
        "OMP_NUM_THREADS": "5",
        "OMP_DISPLAY_AFFINITY": "true",
        "OMP_AFFINITY_FORMAT": "%N",
    }
    options = ["--precision", "single", "--device", "cpu", "--fmin", 0.3, "--step", 1000]
    process = gsig("cwt", "long.npy", *options, "-j", 2, "-q", "-o", "c.npy", env=openmp_env)
    log = process.stderr + process.stdout.decode()
    assert max(map(int, log.split())) == 2


def test_devices_reports_reason_for_missing_gpu(gsig):
    info = json.loads(gsig("devices", "--json", env=NO_GPU | {"OMP_NUM_THREADS": "5"}).stdout)
    assert info["cpu"]["threads"] == 5
    assert info["gpus"] == []
    assert f"none: {info['why_no_gpu']}" in gsig("devices", env=NO_GPU).stdout.decode()


def test_info_describes_recording(gsig, tmp_path):
    wavfile.write(tmp_path / "stereo.wav", 8000, np.zeros((4000, 2), np.int16))
    info = json.loads(gsig("info", "stereo.wav", "--json").stdout)
    axes = [{"name": "channel"}, {"name": "time", "unit": "s", "rate": 8000}]
    array = {"name": "data", "dtype": "float32", "shape": [2, 4000], "main": True}
    assert info["arrays"] == [array | {"axes": axes, "values": None}]
    assert (info["format"], info["rate"], info["duration"]) == ("wav", 8000, 0.5)
    assert (info["bits"], info["floating"], info["transform"]) == (16, False, None)
    text = gsig("info", "stereo.wav").stdout.decode()
    assert all(fact in text for fact in ["float32 (2, 4000)", "8000 Hz", "0.5 s", "16-bit"])


def test_info_reports_source_duration_for_coefficients(gsig, tmp_path):
    np.save(tmp_path / "long.npy", np.zeros(4000, np.float32))
    gsig("cwt", "long.npy", "--fs", 100, "--step", 4, "--wavelet", "bump", "-o", "c.npz")
    info = json.loads(gsig("info", "c.npz", "--json").stdout)
    assert (info["transform"]["wavelet"], info["duration"]) == ("bump", 40)
    assert [array["name"] for array in info["arrays"] if array["main"]] == ["cfs"]
