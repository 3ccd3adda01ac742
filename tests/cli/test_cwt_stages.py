"""Stages applied to cwt results preserve the frequency and time axes."""

import numpy as np
import pytest
from helpers import assert_close, assert_same, encode_npy, read_arrays, read_axes, read_table
from scipy import ndimage

NOISE = np.random.default_rng(0).normal(size=2000)
CWT = ["cwt", "--fs", 100, "--values", "power", "--step", 2]


def test_smoothed_scalogram_preserves_axes(gsig, device):
    original = gsig(*CWT, "--device", device, stdin=encode_npy(NOISE))
    for kernel, sigmas in [("gauss:2", 2), ("gauss:60ms", (0, 3))]:
        process = gsig(
            *CWT, "--device", device, "then", "conv", "-k", kernel, stdin=encode_npy(NOISE)
        )
        arrays, before = read_arrays(process), read_arrays(original)
        assert_close(arrays["cfs"], ndimage.gaussian_filter(before["cfs"], sigmas), 1e-11)
        assert_same(arrays["freq"], before["freq"])
        assert read_axes(gsig, stdin=process.stdout) == read_axes(gsig, stdin=original.stdout)
    assert "--mode same" in gsig.expect_error(
        "conv", "-k", "box:3", "--mode", "full", stdin=original.stdout
    )


def test_spectrum_peak_has_frequency_column_without_time(gsig):
    x = encode_npy(np.cos(2 * np.pi * 7 * np.arange(2000) / 100))
    table = read_table(
        gsig(
            *CWT,
            "then",
            "reduce",
            "--mean",
            "time",
            "then",
            "peaks",
            "--top",
            1,
            "--subpixel",
            stdin=x,
        )
    )
    assert table.dtype.names == ("index", "freq", "value")
    assert table["freq"] == pytest.approx([7], rel=0.005)
