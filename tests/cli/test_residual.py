"""Editing cwt coefficients treats the residual as a row at 0 Hz."""

import numpy as np
import pytest
from helpers import assert_close

RATE = 100
SIGNAL = 1013 + np.random.default_rng(0).normal(size=(2, 600))
TIME = np.arange(600) / RATE


def invert_edit(run, signal, device, *edit, options=()):
    args = ["cwt", "--fs", RATE, *options, "then", *edit, "then", "icwt", "--device", device]
    return run(signal, *args)["data"]


@pytest.mark.parametrize("options", [(), ("--wavelet", "mexh"), ("--squeeze",), ("--norm", "l2")])
def test_gain_scales_signal_including_residual(run_on_array, device, options):
    actual = invert_edit(run_on_array, SIGNAL, device, "calc", "-e", "a*time", options=options)
    assert_close(actual, SIGNAL * TIME)


def test_gain_scales_complex_signal(run_on_array, device):
    signal = SIGNAL[0] + 1j * SIGNAL[1]
    assert_close(invert_edit(run_on_array, signal, device, "calc", "-e", "a*2j"), 2j * signal)


def test_gain_scales_batch_with_unnamed_axes(run_on_array, device):
    signal = SIGNAL.reshape(2, 3, 200)
    args = ["cwt", "--dims", 1, "then", "calc", "-e", "a*2", "then", "icwt", "--device", device]
    assert_close(run_on_array(signal, *args)["data"], 2 * signal)


def test_gain_scales_long_signal(run_on_array, device):
    signal = 5 + np.random.default_rng(1).normal(size=20000).astype("f4")
    assert_close(invert_edit(run_on_array, signal, device, "calc", "-e", "a*3"), 3 * signal, 1e-4)


@pytest.mark.parametrize("edit", [("calc", "-e", "a*0"), ("threshold", "--value", "1e6")])
def test_zeroed_coefficients_invert_to_zeros(run_on_array, device, edit):
    assert not invert_edit(run_on_array, SIGNAL, device, *edit).any()


def test_frequency_mask_determines_whether_mean_is_retained(run_on_array, device):
    high = invert_edit(run_on_array, SIGNAL, device, "calc", "-e", "where(freq>5, a, 0)")
    low = invert_edit(run_on_array, SIGNAL, device, "calc", "-e", "where(freq>5, 0, a)")
    assert abs(high.mean()) < 0.05
    assert_close(high + low, SIGNAL)


def test_expression_undefined_at_zero_frequency_stays_finite(run_on_array, device):
    assert np.isfinite(invert_edit(run_on_array, SIGNAL, device, "calc", "-e", "a/freq")).all()


def test_binary_calc_combines_both_residuals(run_on_array, tmp_path, device):
    other = 400 + np.random.default_rng(2).normal(size=SIGNAL.shape)
    np.save(tmp_path / "b.npy", other)
    actual = invert_edit(
        run_on_array, SIGNAL, device, "calc", "--with", "b.npy", "--both", "-e", "a-b"
    )
    assert_close(actual, SIGNAL - other)


@pytest.mark.parametrize("lowest_gain", [0, 1])
def test_residual_uses_lowest_mask_row(run_on_array, tmp_path, device, lowest_gain):
    original = run_on_array(SIGNAL[0], "cwt")
    mask = np.full(original["cfs"].shape, 0.5)
    mask[original["freq"].argmin()] = lowest_gain
    np.save(tmp_path / "b.npy", mask)
    edit = ["calc", "--with", "b.npy", "-e", "a*b", "--device", device]
    actual = run_on_array(SIGNAL[0], "cwt", "then", *edit)["residual"]
    np.testing.assert_allclose(actual, lowest_gain * original["residual"])
