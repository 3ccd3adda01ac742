"""A multi-band result is processed in full, or rejected."""

import numpy as np
import pytest
import pywt
from helpers import assert_close, load_array, read_arrays
from scipy import ndimage

IMAGE = np.random.default_rng(0).normal(size=(64, 64))
DWT = ["dwt", "x.npy", "--wavelet", "haar", "--levels", 2, "then"]
BINNED = [*DWT, "reduce", "--rms", "y,x", "--every", 8]
CUT = [*DWT, "cut", "--where", "x=0:32"]


@pytest.fixture(autouse=True)
def save_image(tmp_path):
    np.save(tmp_path / "x.npy", IMAGE)


@pytest.mark.parametrize("args", [BINNED, CUT])
@pytest.mark.parametrize(
    "output_args",
    ["--to csv", "-o o.npy", "-o o.png", "-o o.tif", "then peaks", "then conv -k gauss:1 -o o.npz"],
)
def test_single_array_consumer_rejects_multiband_result(gsig, args, output_args):
    message = gsig.expect_error(*args, *output_args.split())
    assert "7 bands" in message
    assert "--array" in message


def test_audio_output_rejects_multiband_result(gsig, tmp_path):
    np.save(tmp_path / "x.npy", IMAGE.ravel())
    assert "--array" in gsig.expect_error("dwt", "x.npy", "--fs", 8000, "-o", "o.wav")


def test_later_stage_processes_every_binned_band(gsig, device):
    gsig(*BINNED, "-o", "binned.npz")
    gsig("calc", "binned.npz", "-e", "a^2", "-o", "energy.npz", "--device", device)
    levels = pywt.wavedecn(IMAGE, "haar", level=2)
    for level in (1, 2):
        for code, band in levels[-level].items():
            side = len(band) // 8
            expected = (band**2).reshape(side, 8, side, 8).mean(axis=(1, 3))
            assert_close(
                load_array(gsig, "energy.npz", "--array", f"detail{level}_{code}"), expected
            )


@pytest.mark.parametrize(
    ("edit", "reference"),
    [
        ("calc -e 2*a", lambda values: 2 * values),
        ("calc --with field.npz -e a*b", lambda values: values**2),
    ],
)
def test_calc_processes_every_vector_field_component(gsig, tmp_path, device, edit, reference):
    texture = ndimage.gaussian_filter(np.random.default_rng(1).normal(size=(128, 128)), 1)
    np.save(tmp_path / "a.npy", texture)
    np.save(tmp_path / "b.npy", np.roll(texture, (2, -3), (0, 1)))
    gsig("xcorr", "a.npy", "b.npy", "--window", 32, "--grid", "-o", "field.npz")
    field = np.load(tmp_path / "field.npz")
    command, *options = edit.split()
    actual = read_arrays(gsig(command, "field.npz", *options, "--device", device))
    for name in ("vorticity", "dy", "dx"):
        np.testing.assert_allclose(actual[name], reference(field[name]), rtol=1e-6)
