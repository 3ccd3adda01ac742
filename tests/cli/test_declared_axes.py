"""Operators apply along the declared axes, at any axis position."""

import io

import numpy as np
import pytest
import tifffile
from helpers import assert_close, assert_same
from PIL import Image
from scipy import ndimage, signal

RNG = np.random.default_rng(0)
LAYOUTS = ["time,y,x", "y,time,x", "time,none", "channel,time,y,x"]


def load_result(process):
    return dict(np.load(io.BytesIO(process.stdout)))


def save_with_axes(gsig, layout):
    """Writes in.npz, and returns its values and the index of its time axis."""
    names = layout.split(",")
    values = RNG.standard_normal([128 if name == "time" else 2 + i for i, name in enumerate(names)])
    np.save(gsig.directory / "in.npy", values)
    gsig("convert", "in.npy", "--axes", layout, "--fs", 10, "-o", "in.npz")
    return values, names.index("time")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_spectrum_applies_along_time_axis(gsig, device, layout):
    values, time_axis = save_with_axes(gsig, layout)
    result = load_result(gsig("spectrum", "in.npz", "--window", 32, "--device", device))
    frequencies, expected = signal.welch(np.moveaxis(values, time_axis, -1), 10, nperseg=32)
    assert_close(result["freq"], frequencies, 1e-12)
    assert_close(result["data"], expected, 1e-10)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("command", "inverse"), [("cwt", "icwt"), ("stft --window 16", "istft")])
def test_transform_applies_along_time_and_inverse_restores_layout(
    gsig, device, layout, command, inverse
):
    values, time_axis = save_with_axes(gsig, layout)
    np.save(gsig.directory / "rows.npy", np.moveaxis(values, time_axis, -1))
    expected = load_result(gsig(*command.split(), "rows.npy", "--fs", 10, "--device", device))
    process = gsig(*command.split(), "in.npz", "--device", device)
    assert_close(load_result(process)["cfs"], expected["cfs"], 1e-10)
    assert_close(load_result(gsig(inverse, stdin=process.stdout))["data"], values, 1e-9)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_frequency_filter_applies_along_time_and_preserves_layout(gsig, device, layout):
    values, time_axis = save_with_axes(gsig, layout)
    np.save(gsig.directory / "rows.npy", np.moveaxis(values, time_axis, -1))
    expected = load_result(gsig("conv", "rows.npy", "lowpass:2", "--fs", 10))["data"]
    actual = load_result(gsig("conv", "in.npz", "lowpass:2", "--device", device))["data"]
    assert_close(actual, np.moveaxis(expected, -1, time_axis), 1e-10)


def test_coherence_uses_time_axis_of_both_operands(gsig, device):
    save_with_axes(gsig, "time,none")
    result = load_result(gsig("coherence", "in.npz", "in.npz", "--device", device))
    assert result["coherence"].shape[::2] == (3, 128)
    assert_close(result["coherence"], np.ones_like(result["coherence"]), 1e-5)


def apply_blur(values, axes):
    return ndimage.gaussian_filter(values.astype(float), 1, axes=axes)


BLUR = ["gauss:1", "--boundary", "symmetric"]


def test_movie_frames_are_batch_axis(gsig, tmp_path, device):
    movie = RNG.random((5, 12, 14), np.float32)
    tifffile.imwrite(tmp_path / "m.tif", movie, imagej=True, metadata={"axes": "TYX"})
    result = load_result(gsig("conv", "m.tif", *BLUR, "--device", device))
    assert_close(result["data"], apply_blur(movie, (1, 2)), 1e-5)


@pytest.mark.parametrize(
    ("shape", "options", "axes"),
    [((3, 50), [], (1,)), ((2, 6, 50), [], (2,)), ((2, 6, 50), ["--dims", 2], (1, 2))],
)
def test_rate_implies_time_axis_in_unnamed_array(run_on_array, device, shape, options, axes):
    values = RNG.random(shape)
    result = run_on_array(values, "conv", *BLUR, "--fs", 100, *options, "--device", device)
    assert_close(result["data"], apply_blur(values, axes), 1e-10)


def test_unnamed_color_array_preserves_its_colors_and_layout(gsig, run_on_array, tmp_path, device):
    pixels = RNG.integers(0, 256, (16, 20, 3), np.uint8)
    assert_close(
        run_on_array(pixels, "conv", *BLUR, "--device", device)["data"],
        apply_blur(pixels, (0, 1)),
        1e-5,
    )
    bands = gsig("dwt", "x.npy", "--device", device).stdout
    assert_close(load_result(gsig("idwt", stdin=bands))["data"], pixels, 1e-5)
    assert_same(run_on_array(pixels, "convert", "--channel", "green")["data"], pixels[..., 1])
    assert_close(run_on_array(pixels, "reduce", "--mean", "0")["data"], pixels.mean(0), 1e-6)
    assert not run_on_array(pixels, "calc", "x.npy", "-e", "a-b")["data"].any()
    gsig("convert", "x.npy", "-o", "x.png")
    assert (
        gsig("convert", "x.npy", "--to", "csv").stdout
        == gsig("convert", "x.png", "--to", "csv").stdout
    )
    assert_same(np.asarray(Image.open(tmp_path / "x.png")), pixels)
    aligned = load_result(gsig("align", "x.png", "--with", "x.png"))["data"]
    assert_same(
        run_on_array(pixels, "align", "--with", "x.npy")["data"], np.moveaxis(aligned, 0, 2)
    )


def test_color_arrays_are_correlated_by_luma(gsig, tmp_path):
    pixels = RNG.integers(0, 256, (16, 20, 3), np.uint8)
    np.save(tmp_path / "a.npy", pixels)
    result = load_result(gsig("xcorr", "a.npy", "a.npy", "--max-lag", 2))
    assert result["data"].shape == (5, 5)
    assert result["data"].argmax() == 12


def test_dims_treats_color_array_as_volume(run_on_array):
    values = RNG.random((16, 20, 3))
    assert_close(
        run_on_array(values, "conv", *BLUR, "--dims", 3)["data"], apply_blur(values, None), 1e-10
    )


@pytest.mark.parametrize(
    ("shape", "command", "expected_hint"),
    [
        ((600, 2), "conv x.npy gauss:1", "--axes time,channel"),
        ((600, 16), "spectrum x.npy", "--axes time,channel"),
        ((2, 600), "peaks x.npy", "--dims 1"),
    ],
)
def test_narrow_unnamed_matrix_is_ambiguous(gsig, tmp_path, shape, command, expected_hint):
    np.save(tmp_path / "x.npy", RNG.random(shape))
    assert expected_hint in gsig.expect_error(*command.split())
    gsig(*command.split(), "--dims", 1)


def test_spectrum_accepts_correlation(run_on_array, device):
    values = RNG.standard_normal(200)
    result = run_on_array(values, "xcorr", "--fs", 50, "--device", device, "then", "spectrum")
    frequencies, expected = signal.periodogram(signal.correlate(values, values), 50, "hann")
    assert_close(result["freq"], frequencies, 1e-12)
    assert_close(result["data"], expected, 1e-9)


def project_on_first_component(variables):
    centred = variables - variables.mean(1, keepdims=True)
    return np.linalg.svd(centred, full_matrices=False)[0][:, 0] @ centred


def test_pca_uses_spectrogram_bands_as_variables(run_on_array, device):
    values = RNG.standard_normal(2000)
    args = ["stft", "--fs", 8000, "--window", 128, "--mel", 10, "--device", device]
    expected = project_on_first_component(run_on_array(values, *args)["cfs"])
    actual = run_on_array(values, *args, "then", "pca", "--count", 2)["data"]
    assert actual.shape == (2, len(expected))
    assert_close(abs(actual[0]), abs(expected), 1e-9)


def test_pca_excludes_masked_cells(run_on_array, device):
    frames = RNG.standard_normal((6, 9, 8))
    frames[:, :2] = frames[3, 5, 5] = np.nan
    is_valid = np.isfinite(frames).all(0)
    actual = run_on_array(frames, "pca", "--count", 1, "--missing", "keep", "--device", device)[
        "data"
    ][0]
    assert np.isnan(actual[~is_valid]).all()
    assert_close(abs(actual[is_valid]), abs(project_on_first_component(frames[:, is_valid])), 1e-9)


def test_missing_value_is_interpolated_along_time(gsig, tmp_path):
    np.save(tmp_path / "x.npy", [[0, 50], [np.nan, 60], [2, 70]])
    gsig("convert", "x.npy", "--axes", "time,none", "--missing", "keep", "-o", "x.npz")
    result = load_result(gsig("convert", "x.npz", "--missing", "interpolate"))
    assert result["data"].tolist() == [[0, 50], [1, 60], [2, 70]]


MOVIE_LAYOUTS = ["time,y,x", "y,time,x", "y,x,time"]


@pytest.mark.parametrize("layout", MOVIE_LAYOUTS)
def test_blur_treats_time_as_batch_axis_at_any_position(gsig, device, layout):
    values, time_axis = save_with_axes(gsig, layout)
    actual = load_result(gsig("conv", "in.npz", "gauss:1", "--device", device))["data"]
    sigmas = [axis != time_axis for axis in range(3)]
    assert_close(actual, ndimage.gaussian_filter(values, np.float64(sigmas)), 1e-11)


@pytest.mark.parametrize("layout", MOVIE_LAYOUTS)
def test_kernel_size_in_seconds_applies_along_time(gsig, device, layout):
    values, time_axis = save_with_axes(gsig, layout)
    actual = load_result(gsig("conv", "in.npz", "gauss:0.2s", "--device", device))["data"]
    assert_close(actual, ndimage.gaussian_filter1d(values, 2, time_axis), 1e-11)


@pytest.mark.parametrize("layout", MOVIE_LAYOUTS)
def test_pca_accepts_time_axis_at_any_position(gsig, layout):
    values, time_axis = save_with_axes(gsig, layout)
    frames = np.moveaxis(values, time_axis, 0).reshape(128, -1)
    variances = np.linalg.eigvalsh(np.cov(frames))[::-1]
    actual = load_result(gsig("pca", "in.npz", "--count", 2, "--to", "npz"))["variance"]
    assert_close(actual, variances[:2] / variances.sum(), 1e-9)


@pytest.mark.parametrize("layout", MOVIE_LAYOUTS)
def test_align_accepts_time_axis_at_any_position(gsig, device, layout):
    scene = ndimage.gaussian_filter(RNG.standard_normal((60, 60)), 2)
    frames = np.array([scene[5 + dy :, 5 - dy :][:48, :48] for dy in (0, 2, -3)])
    np.save(gsig.directory / "in.npy", np.moveaxis(frames, 0, layout.split(",").index("time")))
    gsig("align", "in.npy", "--axes", layout, "--shifts", "s.csv", "--device", device)
    shifts = np.genfromtxt(gsig.directory / "s.csv", delimiter=",", names=True)
    np.testing.assert_allclose([shifts["dy"], shifts["dx"]], [[0, -2, 3], [0, 2, -3]], atol=0.1)


@pytest.mark.parametrize("layout", MOVIE_LAYOUTS)
def test_xcorr_accepts_time_axis_at_any_position(gsig, layout):
    values, time_axis = save_with_axes(gsig, layout)
    expected = [signal.correlate(frame, frame) for frame in np.moveaxis(values, time_axis, 0)]
    assert_close(load_result(gsig("xcorr", "in.npz", "in.npz"))["data"], np.array(expected), 1e-11)


SINE = np.sin(np.arange(2000) * np.pi / 10)


@pytest.mark.parametrize(("command", "columns"), [("peaks", 1), ("cwt", 5)])
def test_tall_unnamed_matrix_is_rejected_as_ambiguous(gsig, tmp_path, command, columns):
    np.save(tmp_path / "x.npy", SINE.reshape(-1, columns))
    assert "--axes time,channel" in gsig.expect_error(command, "x.npy")
    assert not gsig(command, "x.npy", "--axes", "time,channel").stderr
