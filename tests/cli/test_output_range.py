"""Audio and image writers preserve values, or report that they are out of range."""

import numpy as np
import pytest
import tifffile
from helpers import assert_close, assert_same, load_array
from PIL import Image
from scipy import ndimage, signal
from scipy.io import wavfile

RATE = 8000
LAPLACIAN = np.array([[0, 1, 0], [1, -4, 1], [0, 1, 0]], float)


@pytest.fixture
def tone(tmp_path):
    """Writes tone.wav and echo.npy, a kernel with a gain of 1.9. Returns their convolution."""
    samples = np.rint(26000 * np.sin(2 * np.pi * 400 * np.arange(RATE) / RATE)).astype("i2")
    wavfile.write(tmp_path / "tone.wav", RATE, samples)
    echo = np.zeros(41)
    echo[[0, 40]] = 1, 0.9
    np.save(tmp_path / "echo.npy", echo)
    return signal.convolve(samples / 32768, echo, "same")


@pytest.fixture
def pixels(tmp_path):
    """Writes in.png, and laplacian.npy."""
    values = np.random.default_rng(0).integers(90, 160, (40, 50), np.uint8)
    Image.fromarray(values).save(tmp_path / "in.png")
    np.save(tmp_path / "laplacian.npy", LAPLACIAN)
    return values


def read_png(path):
    with Image.open(path) as image:
        return np.array(image)


def test_filtered_wav_is_floating_point(gsig, tmp_path, tone, device):
    gsig("conv", "tone.wav", "echo.npy", "--device", device, "-o", "out.wav")
    written = wavfile.read(tmp_path / "out.wav")[1]
    assert written.dtype == np.float32
    assert_close(written, tone)


def test_filtered_wav_is_floating_point_after_pipe(gsig, tmp_path, tone):
    gsig("convert", "-o", "out.wav", stdin=gsig("conv", "tone.wav", "echo.npy").stdout)
    assert_close(wavfile.read(tmp_path / "out.wav")[1], tone)


def test_calculated_wav_is_floating_point(gsig, tmp_path, tone):
    gsig("calc", "tone.wav", "-e", "3*a", "-o", "out.wav")
    expected = 3.0 * wavfile.read(tmp_path / "tone.wav")[1] / 32768
    assert_close(wavfile.read(tmp_path / "out.wav")[1], expected)


def test_bits_option_clips_with_warning(gsig, tmp_path, tone):
    process = gsig("conv", "tone.wav", "echo.npy", "--bits", 16, "-o", "out.wav")
    expected = np.clip(tone * 32768, -32768, 32767)
    np.testing.assert_allclose(wavfile.read(tmp_path / "out.wav")[1], expected, atol=0.6)
    assert "samples clipped" in process.stderr


def test_flac_rejects_out_of_range_result(gsig, tmp_path, tone):
    assert "--rescale" in gsig.expect_error("conv", "tone.wav", "echo.npy", "-o", "out.flac")
    assert not (tmp_path / "out.flac").exists()


@pytest.mark.parametrize("options", [["-o", "out.flac"], ["--bits", 16, "-o", "out.wav"]])
def test_measurements_are_not_written_as_pcm(gsig, tmp_path, options):
    np.save(tmp_path / "pressure.npy", 1013 + np.sin(np.arange(500)))
    assert "--rescale" in gsig.expect_error("convert", "pressure.npy", "--fs", 100, *options)


def test_flac_clips_overshoot(gsig, tmp_path):
    values = np.repeat([1.02, -1.02] * 20, 50)
    np.save(tmp_path / "square.npy", values)
    process = gsig("convert", "square.npy", "--fs", RATE, "-o", "out.flac")
    assert "2000 of 2000 samples clipped" in process.stderr
    assert_close(load_array(gsig, "out.flac"), values.clip(-1, 1))


def test_filtered_tiff_is_floating_point(gsig, tmp_path, pixels, device):
    gsig("conv", "in.png", "laplacian.npy", "--device", device, "-o", "out.tif")
    expected = ndimage.convolve(pixels.astype(float), LAPLACIAN, mode="constant")
    assert_close(tifffile.imread(tmp_path / "out.tif"), expected)


def test_filtered_tiff_preserves_full_scale_when_bits_changes(gsig, tmp_path, pixels):
    gsig("conv", "in.png", "gauss:1", "--boundary", "edge", "--bits", 16, "-o", "out.tif")
    expected = 257 * ndimage.gaussian_filter(pixels.astype(float), 1, mode="nearest")
    written = tifffile.imread(tmp_path / "out.tif")
    assert written.dtype == np.uint16
    np.testing.assert_allclose(written, expected, atol=0.6)


@pytest.mark.parametrize(
    "command",
    [["conv", "log:2"], ["conv", "sobel-x"], ["calc", "-e", "a-128"], ["normalize", "--zscore"]],
)
def test_png_rejects_signed_results(gsig, tmp_path, pixels, command):
    assert "--rescale" in gsig.expect_error(command[0], "in.png", *command[1:], "-o", "out.png")
    assert not (tmp_path / "out.png").exists()


def test_png_clips_overshoot_of_sharpening(gsig, tmp_path):
    values = np.zeros((40, 40), np.uint8)
    values[10:30, 10:30] = 250
    Image.fromarray(values).save(tmp_path / "in.png")
    kernel = np.pad([[1.0]], 1) - LAPLACIAN
    np.save(tmp_path / "sharpen.npy", kernel)
    assert "clipped" in gsig("conv", "in.png", "sharpen.npy", "-o", "out.png").stderr
    expected = ndimage.convolve(values.astype(float), kernel).clip(0, 255).astype(np.uint8)
    assert_same(read_png(tmp_path / "out.png"), expected)


def test_png_rejects_out_of_range_integers(gsig, tmp_path):
    np.save(tmp_path / "labels.npy", np.arange(260, dtype=np.int32).reshape(13, 20))
    assert "--rescale" in gsig.expect_error("convert", "labels.npy", "-o", "out.png")


@pytest.mark.parametrize(("name", "bits"), [("out.png", 8), ("out.png", 16), ("out.tif", 8)])
def test_unit_range_maps_to_full_scale(gsig, tmp_path, name, bits):
    values = np.random.default_rng(0).random((20, 30)) * 0.8
    np.save(tmp_path / "in.npy", values)
    assert not gsig("convert", "in.npy", "--bits", bits, "-o", name).stderr
    np.testing.assert_array_equal(read_png(tmp_path / name), np.rint(values * (2**bits - 1)))


def test_fractional_alpha_is_scaled_with_colors(gsig, tmp_path):
    values = np.random.default_rng(0).random((4, 20, 30))
    np.save(tmp_path / "in.npy", values)
    gsig("convert", "in.npy", "-o", "out.png")
    expected = np.moveaxis(np.rint(values * 255), 0, -1)
    np.testing.assert_array_equal(read_png(tmp_path / "out.png"), expected)


def test_comparison_is_black_and_white(gsig, tmp_path, pixels, device):
    gsig("calc", "in.png", "-e", "a>128", "--device", device, "-o", "out.png")
    np.testing.assert_array_equal(read_png(tmp_path / "out.png"), 255 * (pixels > 128))


def test_boolean_array_is_black_and_white(gsig, tmp_path):
    np.save(tmp_path / "mask.npy", np.eye(8, dtype=bool))
    gsig("convert", "mask.npy", "-o", "out.png")
    np.testing.assert_array_equal(read_png(tmp_path / "out.png"), 255 * np.eye(8))


@pytest.mark.parametrize("command", [["convert"], ["conv", "gauss:1", "--boundary", "edge"]])
def test_low_valued_image_is_not_rescaled(gsig, tmp_path, command):
    Image.new("L", (16, 16), 1).save(tmp_path / "in.png")
    gsig(command[0], "in.png", *command[1:], "-o", "out.png")
    assert_same(read_png(tmp_path / "out.png"), np.ones((16, 16), np.uint8))


def test_png_rejects_values_that_all_round_to_black(gsig, tmp_path):
    np.save(tmp_path / "in.npy", 1e-6 * np.eye(8))
    assert "--rescale" in gsig.expect_error("convert", "in.npy", "-o", "out.png")


def test_data_channel_does_not_become_transparency(gsig, tmp_path):
    stack = np.ones((2, 8, 8), np.uint8)
    tifffile.imwrite(tmp_path / "in.tif", stack, imagej=True, metadata={"axes": "CYX"})
    assert "--channel" in gsig.expect_error("convert", "in.tif", "-o", "out.png")
