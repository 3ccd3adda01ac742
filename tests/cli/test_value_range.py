"""Values near the limits of single precision."""

import io

import numpy as np
import pytest
from helpers import assert_close, encode_npy
from scipy import signal
from scipy.io import wavfile
from tone_inputs import RATE

TONE = np.sin(2 * np.pi * 100 * np.arange(2048) / 1024).astype(np.float32)
TINY_SCALE = np.float32(1e-25)


def assert_is_periodogram(process, values):
    expected = signal.periodogram(values.astype(float), 1024, "hann")[1]
    actual = np.load(io.BytesIO(process.stdout))["data"]
    for actual_row, expected_row in zip(
        np.atleast_2d(actual), np.atleast_2d(expected), strict=True
    ):
        assert_close(actual_row, expected_row, 1e-5)


@pytest.mark.parametrize("values", [TONE * TINY_SCALE, np.stack([TONE, TONE * TINY_SCALE])])
@pytest.mark.parametrize("source", ["npy", "wav", "piped wav"])
def test_spectrum_of_tiny_values_does_not_underflow(gsig, tmp_path, device, values, source):
    (tmp_path / "x.npy").write_bytes(encode_npy(values))
    wavfile.write(tmp_path / "x.wav", 1024, values.T)
    args = ["spectrum", "--fs", 1024, "--device", device]
    if source == "piped wav":
        process = gsig(*args, stdin=(tmp_path / "x.wav").read_bytes())
    else:
        process = gsig(*args, f"x.{source}")
    assert_is_periodogram(process, values)


def test_rms_of_tiny_values_does_not_underflow(run_on_array):
    actual = run_on_array(TONE * TINY_SCALE, "reduce", "--rms", "all", "--to", "npz")["data"]
    assert actual == pytest.approx(1e-25 / np.sqrt(2), rel=1e-6, abs=0)


@pytest.mark.resources
def test_large_magnitude_input_does_not_affect_next_input(gsig, tmp_path):
    rng = np.random.default_rng(0)
    np.save(tmp_path / "a.npy", rng.random(100, np.float32) * np.float32(1e15))
    np.save(tmp_path / "b.npy", rng.random(300_000, np.float32))
    args = "--values magnitude then peaks --top 1 --max-memory 30M -j 1 --device cpu".split()
    single_result = gsig("cwt", "b.npy", *args).stdout.splitlines()[1]
    assert gsig("cwt", "a.npy", "b.npy", *args).stdout.splitlines()[2] == b"b.npy," + single_result


def test_huge_kernel_overflows_for_every_input(gsig, tmp_path):
    for name in "ab":
        np.save(tmp_path / f"{name}.npy", np.full(50, 1e10, np.float32))
    np.save(tmp_path / "kernel.npy", np.full(3, 1e30, np.float32))
    process = gsig("conv", "a.npy", "b.npy", "-k", "kernel.npy", "-j1", "-o", "out/", code=1)
    assert "2 of 2 inputs failed" in process.stderr


def test_decaying_tail_triggers_no_underflow_warning(run_line, tmp_path):
    pulse = np.exp(-(((np.arange(40000) - 9000) / 1200) ** 2)).astype("f4")
    np.save(tmp_path / "pulse.npy", pulse)
    wavfile.write(tmp_path / "pulse.wav", RATE, pulse)
    assert 0 < pulse[:1024].max() < 1e-15
    assert not run_line("spectrum pulse.npy").stderr + run_line("spectrum pulse.wav").stderr


@pytest.mark.parametrize(
    ("size", "dtype", "count", "command"),
    [
        (1e17, "f4", 50_000, "xcorr x.npy then peaks --top 1"),
        (1e25, "f4", 500, "cwt x.npy --values power"),
        (1e50, "f8", 500, "cwt x.npy --precision single"),
        (1e50, "f8", 500, "dwt x.npy --precision single"),
        (1e50, "f8", 500, "conv x.npy box:3 --precision single"),
        (1e50, "f8", 3_000_000, "conv x.npy box:3 --precision single"),
    ],
)
def test_overflow_is_rejected_unless_precision_is_double(
    gsig, tmp_path, rng, device, size, dtype, count, command
):
    np.save(tmp_path / "x.npy", (size * rng.normal(size=count)).astype(dtype))
    args = [*command.split(), "--device", device, "-o", "out.npy"]
    assert "--precision double" in gsig.expect_error(*args)
    assert not (tmp_path / "out.npy").exists()
    gsig(*args, "--precision", "double")
    assert np.isfinite(np.load(tmp_path / "out.npy")).all()


@pytest.mark.parametrize("scale", [1e-30, 1, 1e15, 1e30])
def test_otsu_does_not_depend_on_scale(run_on_array, rng, device, scale):
    x = rng.normal(1, 0.05, (100, 100))
    x[10:40, 10:40] += 2
    x[60:80, 50:90] += 2
    actual = run_on_array(
        (scale * x).astype("f4"), "regions", "--above", "otsu", "--device", device, "--to", "npz"
    )
    assert list(actual["area"][actual["area"] > 1]) == [900, 800]
