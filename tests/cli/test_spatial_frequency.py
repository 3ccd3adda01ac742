"""Transforms along a spatial axis report frequencies in cycles per unit length."""

import json

import numpy as np
import pytest
from helpers import assert_close, encode_npz, read_arrays, read_axes, write_imagej
from scipy import signal

SPACING = 0.2  # um
FREQUENCY = 0.625  # cycles per um


@pytest.fixture
def grating(tmp_path):
    pixels = np.tile(np.cos(2 * np.pi * FREQUENCY * SPACING * np.arange(512)), (20, 1))
    write_imagej(tmp_path / "x.tif", pixels.astype("f4"), "YX", SPACING)
    return pixels


@pytest.mark.parametrize("command_line", ["cwt", "cwt --fmin 0.3 --fmax 2", "stft --window 12.8um"])
def test_frequency_scales_with_pixel_spacing(gsig, grating, device, command_line):
    command, *options = command_line.split()
    process = gsig(command, "x.tif", *options, "--to", "npz", "--device", device)
    result = read_arrays(process)
    strongest = abs(result["cfs"]).mean(axis=(0, 2)).argmax()
    assert result["freq"][strongest] == pytest.approx(FREQUENCY, rel=0.04)
    assert [axis["unit"] for axis in read_axes(gsig, stdin=process.stdout)] == ["um", "1/um", "um"]


def test_spectrum_is_density_per_unit_of_length(gsig, grating, device):
    result = read_arrays(gsig("spectrum", "x.tif", "--window", 64, "--device", device))
    freq, density = signal.welch(grating, 1 / SPACING, nperseg=64)
    assert_close(result["freq"], freq)
    assert_close(result["data"], density)


@pytest.mark.parametrize(("forward", "inverse"), [("cwt", "icwt"), ("stft --window 64", "istft")])
def test_inverse_restores_spatial_axes(gsig, grating, forward, inverse):
    process = gsig(
        inverse, "--to", "npz", stdin=gsig(*forward.split(), "x.tif", "--to", "npz").stdout
    )
    assert_close(read_arrays(process)["data"], grating, 1e-3)
    assert read_axes(gsig, stdin=process.stdout) == read_axes(gsig, "x.tif")


def test_stored_per_sample_frequencies_have_no_unit(gsig, grating):
    arrays = read_arrays(gsig("cwt", "x.tif", "--to", "npz"))
    meta = json.loads(arrays["meta"].item())
    del meta["transform"]["uses_spacing"]
    stored = encode_npz(**arrays | {"meta": np.array(json.dumps(meta))})
    assert not read_axes(gsig, stdin=stored)[1].get("unit")
