import io

import numpy as np
import pytest
from helpers import assert_close, encode_npy, read_arrays, read_axes
from scipy.io import wavfile


def run_resample(gsig, x, old_rate, new_rate, *options):
    process = gsig(
        "resample",
        "--fs",
        old_rate,
        "--rate",
        new_rate,
        "--to",
        "npy",
        *options,
        stdin=encode_npy(x),
    )
    return np.load(io.BytesIO(process.stdout))


@pytest.mark.parametrize(
    ("old_rate", "new_rate"),
    [(44100, 16000), (8000, 44100), (1000, 250), (360, 360.5), (48000, 100)],
)
def test_passband_has_zero_delay_and_aliases_are_suppressed(gsig, device, old_rate, new_rate):
    nyquist, count = min(old_rate, new_rate) / 2, int(600 * max(1, old_rate / new_rate))
    passband = np.linspace(0, 0.9, 7) * nyquist
    stopband = np.linspace(new_rate / 2, old_rate / 2, 9) if new_rate < old_rate else []
    x = np.cos(
        2 * np.pi * np.outer([*passband, *stopband], np.arange(count) / old_rate) + 1
    ).astype("f4")
    y = run_resample(gsig, x, old_rate, new_rate, "--dims", 1, "--device", device)
    assert y.shape[1] == np.ceil(count * new_rate / old_rate)
    inside = slice(y.shape[1] // 4, -y.shape[1] // 4)
    expected = np.cos(2 * np.pi * np.outer(passband, np.arange(y.shape[1]) / new_rate) + 1)
    assert abs(y[:7] - expected)[:, inside].max() < 3e-5
    assert abs(y[7:, inside]).max(initial=0) < 1e-5


@pytest.mark.parametrize("rate", [16000, 48000, 300])
def test_streamed_result_equals_in_memory_result(gsig, tmp_path, device, rate):
    x = np.random.default_rng(0).normal(size=(300007, 2)).astype("f4")
    wavfile.write(tmp_path / "x.wav", 44100, x)
    expected = run_resample(gsig, x.T.copy(), 44100, rate, "--dims", 1, "--device", "cpu")
    for source, stdin in [(["x.wav"], None), ([], (tmp_path / "x.wav").read_bytes())]:
        gsig("resample", *source, "--rate", rate, "-o", "y.wav", "--device", device, stdin=stdin)
        declared, y = wavfile.read(tmp_path / "y.wav")
        assert declared == rate
        assert_close(y.T, expected)


def test_dc_offset_is_preserved_at_boundaries(gsig):
    assert_close(run_resample(gsig, np.full(50, 7.0), 100, 30), np.full(15, 7.0), 1e-12)


def test_complex_frames_are_resampled_along_time(gsig, device):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(90, 3, 4)) + 1j * rng.normal(size=(90, 3, 4))
    process = gsig(
        "resample",
        "--axes",
        "time,y,x",
        "--fs",
        30,
        "--t0",
        2,
        "--rate",
        20,
        "--device",
        device,
        stdin=encode_npy(x),
    )
    rows = x.reshape(90, 12).T
    parts = [
        run_resample(gsig, part.copy(), 30, 20, "--dims", 1) for part in (rows.real, rows.imag)
    ]
    assert_close(
        read_arrays(process)["data"], (parts[0] + 1j * parts[1]).T.reshape(60, 3, 4), 1e-11
    )
    time = read_axes(gsig, stdin=process.stdout)[0]
    assert (time["start"], time["rate"]) == (2, 20)


def test_rate_mismatch_error_suggests_working_resample(gsig, tmp_path):
    for rate in 100, 200:
        wavfile.write(
            tmp_path / f"{rate}.wav",
            rate,
            np.exp(-(((np.arange(4 * rate) / rate - rate / 100) / 0.05) ** 2)),
        )
    assert "'resample --rate 200 then'" in gsig.expect_error(
        "xcorr", "100.wav", "200.wav", "--peak"
    )
    process = gsig(
        "resample", "100.wav", "--rate", 200, "then", "xcorr", "--with", "200.wav", "--peak"
    )
    assert float(process.stdout.split()[1].split(b",")[1]) == pytest.approx(-1, abs=1e-4)
    assert "--fs" in gsig.expect_error("resample", "--rate", 5, stdin=encode_npy(np.ones(9)))
