"""ridges against an exhaustive search and against known frequencies."""

import numpy as np
import pytest
from helpers import encode_npy, read_table
from PIL import Image
from scipy import signal
from test_cwt import make_noise

TIME = np.arange(8000) / 1000
CHIRP = signal.chirp(TIME, 40, 8, 200)


def find_optimal_path(power, penalty):
    rows = np.arange(len(power))
    gains, jumps = np.log(power + 1e-10 * power.max()), penalty * (rows[:, None] - rows) ** 2
    score, sources = gains[:, 0], []
    for gain in gains.T[1:]:
        sources.append((score - jumps).argmax(1))
        score = (score - jumps).max(1) + gain
    path = [score.argmax()]
    for source in reversed(sources):
        path.append(source[path[-1]])
    return np.array(path[::-1])


@pytest.mark.parametrize("penalty", [0, 0.05, 2, 300])
@pytest.mark.parametrize("transform", ["cwt --step 5", "stft --window 64 --values power"])
def test_ridge_equals_optimal_path(gsig, run_on_array, device, transform, penalty):
    x, args = make_noise(3000, dtype=float), [*transform.split(), "--device", device]
    cfs = np.abs(run_on_array(x, *args)["cfs"])
    table = read_table(gsig(*args, "then", "ridges", "--penalty", penalty, stdin=encode_npy(x)))
    path = find_optimal_path(cfs if "power" in args else cfs**2, penalty)
    np.testing.assert_allclose(table["value"], cfs[path, np.arange(len(path))], rtol=1e-9)


@pytest.mark.parametrize(
    "transform",
    [
        "cwt --wavelet amor --cycles 10 --fmin 20",
        "cwt --time-bandwidth 120 --voices 16 --step 10 --values magnitude",
        "stft --window 256 --hop 16",
        "stft --window 256 then normalize --decibels",
    ],
)
def test_noisy_chirp_ridge_is_within_1_percent(gsig, device, transform):
    args = [*transform.split(), "then", "ridges", "--fs", 1000, "--device", device]
    table = read_table(gsig(*args, stdin=encode_npy(CHIRP + 0.1 * make_noise(8000))))
    assert table.dtype.names == ("ridge", "time", "freq", "value")
    inner = table[(table["time"] > 0.3) & (table["time"] < 7.7)]
    np.testing.assert_allclose(inner["freq"], 40 + 20 * inner["time"], rtol=0.01)


def test_ridges_are_sorted_by_strength_per_channel(gsig, device):
    low, high = np.cos(2 * np.pi * 33 * TIME), np.cos(2 * np.pi * 120 * TIME)
    args = ["cwt", "--fs", 1000, "--axes", "channel,time", "--step", 100, "--device", device]
    x = np.array([low + high / 3, low / 3 + high])
    table = read_table(gsig(*args, "then", "ridges", "--count", 2, stdin=encode_npy(x)))[40::80]
    assert table[["channel", "ridge"]].tolist() == [(1, 1), (1, 2), (2, 1), (2, 2)]
    np.testing.assert_allclose(table["freq"], [33, 120, 120, 33], rtol=0.003)


def test_zero_input_yields_zero_valued_ridge(gsig, device):
    table = read_table(
        gsig("cwt", "then", "ridges", "--device", device, stdin=encode_npy(np.zeros(500)))
    )
    assert np.isfinite(table["freq"]).all()
    assert not table["value"].any()


@pytest.mark.parametrize("transform", ["cwt", "stft --window 256"])
def test_figure_overlays_ridge_on_transform(gsig, tmp_path, transform):
    args = [*transform.split(), "--fs", 1000]
    gsig(*args, "-o", "bare.png", stdin=encode_npy(CHIRP))
    gsig(*args, "then", "ridges", "-o", "ridge.png", stdin=encode_npy(CHIRP))
    plain, ridge = (np.asarray(Image.open(tmp_path / name)) for name in ("bare.png", "ridge.png"))
    rows, columns = np.nonzero((plain != ridge).any(2))
    assert np.ptp(columns) > 900
    assert np.corrcoef(rows, columns)[0, 1] < -0.9


@pytest.mark.parametrize(
    ("command", "expected_error"),
    [("ridges", "'cwt then'"), ("cwt --values phase then ridges", "a phase")],
)
def test_unsupported_input_is_rejected(gsig, command, expected_error):
    assert expected_error in gsig.expect_error(*command.split(), stdin=encode_npy(CHIRP))
