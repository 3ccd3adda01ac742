"""gsig conv against SciPy: shapes, modes, boundaries, methods, banks, tiles and streams."""

import io
import itertools
import json

import numpy as np
import pytest
from helpers import assert_close, encode_npy, read_table
from scipy import ndimage, signal
from scipy.io import wavfile

MODES = ["same", "full", "valid"]
METHODS = ["auto", "direct", "fft"]
PADDINGS = {
    "zero": "constant",
    "edge": "edge",
    "symmetric": "symmetric",
    "reflect": "reflect",
    "periodic": "wrap",
}
TOLERANCES = {"single": 1e-5, "double": 1e-11}
MAX_SIZES = {
    1: (3000, 200),
    2: (90, 12),
    3: (20, 6),
    4: (9, 4),
}  # (data, kernel) for each dimension count
SETTINGS = list(itertools.product(MAX_SIZES, MODES, PADDINGS, METHODS))


def compute_reference(x, kernel, mode="same", boundary="zero"):
    x, kernel = (a.astype(np.result_type(a, np.float64)) for a in (x, kernel))
    if boundary == "zero" or mode == "valid":
        return signal.convolve(x, kernel, mode)
    widths = [(k - 1, k - 1) if mode == "full" else (k // 2, (k - 1) // 2) for k in kernel.shape]
    for axis, width in enumerate(widths):
        x = x.take(np.pad(np.arange(x.shape[axis]), width, PADDINGS[boundary]), axis)
    return signal.convolve(x, kernel, "valid")


def compute_broadcast_reference(x, kernel, dims, *settings):
    batch = np.broadcast_shapes(x.shape[:-dims], kernel.shape[:-dims])
    x, kernel = (np.broadcast_to(a, batch + a.shape[-dims:]) for a in (x, kernel))
    results = [compute_reference(x[i], kernel[i], *settings) for i in np.ndindex(batch)]
    return np.reshape(results, batch + results[0].shape)


def make_noise(rng, shape, is_complex=False):
    """Has a nonzero mean, so that a single-element result does not cancel to zero."""
    real = (rng.standard_normal(shape) + 0.5).astype(np.float32)
    return real + 1j * make_noise(rng, shape) if is_complex else real


@pytest.fixture
def run_conv(run_on_array, tmp_path):
    def call(x, kernels, *args):
        for i, kernel in enumerate(kernels):
            np.save(tmp_path / f"k{i}.npy", kernel)
        return run_on_array(x, "conv", *(f"-kk{i}.npy" for i in range(len(kernels))), *args)["data"]

    return call


def check_random_case(conv, seed, device):
    rng = np.random.default_rng(seed)
    dims, mode, boundary, method = SETTINGS[seed]
    shape, taps = (rng.integers(1, side + 1, dims) for side in MAX_SIZES[dims])
    if rng.random() < 0.2:
        shape[rng.integers(dims)] = 1
    if rng.random() < 0.2:
        shape, taps = taps, shape
    if mode == "valid":
        shape, taps = np.maximum(shape, taps), np.minimum(shape, taps)
    data_batch, kernel_batch = [((), ()), ((), ()), ((3,), ()), ((2, 1), (3,))][rng.integers(4)]
    x = make_noise(rng, (*data_batch, *shape), rng.random() < 0.25)
    is_complex, bank = rng.random() < 0.25, rng.choice([1, 1, 3])
    kernels = [make_noise(rng, (*kernel_batch, *taps), is_complex) for _ in range(bank)]
    precision = rng.choice(list(TOLERANCES))
    options = f"--dims {dims} --mode {mode} --boundary {boundary} --method {method}"
    result = conv(x, kernels, *options.split(), "--precision", precision, "--device", device)
    expected = np.array([compute_broadcast_reference(x, k, dims, mode, boundary) for k in kernels])
    assert_close(result, expected if bank > 1 else expected[0], TOLERANCES[precision])
    assert np.iscomplexobj(result) == np.iscomplexobj(expected)
    assert result.real.dtype == (np.float32 if precision == "single" else np.float64)


@pytest.mark.parametrize("seed", range(len(SETTINGS)), ids=lambda seed: str(SETTINGS[seed]))
def test_every_setting_equals_scipy(run_conv, seed):
    check_random_case(run_conv, seed, "cpu")


# CUDA initialization is slow. A prime stride still covers every value of every setting.
@pytest.mark.parametrize("seed", range(1, len(SETTINGS), 13))
def test_each_device_equals_scipy(run_conv, device, seed):
    check_random_case(run_conv, seed, device)


@pytest.mark.parametrize("method", ["direct", "fft"])
def test_impulse_input_yields_centered_unflipped_kernel(run_conv, device, method):
    x, expected = np.zeros((2, 9, 9))
    x[4, 4] = 1
    kernel = np.arange(1.0, 13).reshape(3, 4) ** 2
    expected[3:6, 3:7] = kernel
    assert_close(
        run_conv(x, [kernel], "--method", method, "--device", device),
        expected,
        TOLERANCES["double"],
    )


@pytest.mark.parametrize("boundary", PADDINGS)
@pytest.mark.parametrize("shape", [(500,), (40, 50), (12, 13, 14), (6, 7, 8, 9)], ids=str)
def test_separable_kernel_equals_scipy(run_conv, shape, boundary):
    rng = np.random.default_rng(1)
    x, kernel = make_noise(rng, shape), np.array(1.0)
    for side in [5, 4, 7, 3][: len(shape)]:
        kernel = np.multiply.outer(kernel, make_noise(rng, side))
    result = run_conv(x, [kernel], "--boundary", boundary, "--mode", "full")
    assert_close(result, compute_reference(x, kernel, "full", boundary))


@pytest.mark.parametrize("method", ["direct", "fft"])
def test_bank_of_unequal_kernels_centers_each_kernel(run_conv, device, method):
    rng = np.random.default_rng(2)
    x, kernels = make_noise(rng, (50, 60)), [make_noise(rng, s) for s in [(3, 8), (6, 1), (5, 5)]]
    result = run_conv(x, kernels, "--boundary", "reflect", "--method", method, "--device", device)
    assert_close(result, np.array([compute_reference(x, k, "same", "reflect") for k in kernels]))


def test_lower_rank_kernel_applies_to_last_axes(run_conv):
    rng = np.random.default_rng(3)
    x, kernel = make_noise(rng, (5, 6, 40)), make_noise(rng, 4)
    assert_close(
        run_conv(x, [kernel], "--mode", "full"), compute_reference(x, kernel[None, None], "full")
    )


def test_integers_are_convolved_as_real_numbers(run_conv):
    x, kernel = np.full((4, 9), 250, np.uint8), np.array([[100, -3, 120]], np.int8)
    assert_close(run_conv(x, [kernel]), compute_reference(x, kernel))


def test_positional_kernel_and_chained_conv_equal_reference(run_on_array, tmp_path):
    rng = np.random.default_rng(4)
    x, first, second = make_noise(rng, 300), make_noise(rng, 6), make_noise(rng, 9)
    np.save(tmp_path / "a.npy", first)
    np.save(tmp_path / "b.npy", second)
    result = run_on_array(x, "conv", "a.npy", "--mode", "full", "then", "conv", "-k", "b.npy")[
        "data"
    ]
    assert_close(result, compute_reference(compute_reference(x, first, "full"), second))


@pytest.mark.parametrize(("mode", "start"), [("same", 0), ("full", -0.02), ("valid", 0.02)])
def test_start_time_depends_on_mode(run_on_array, mode, start):
    meta = run_on_array(np.ones(50), "conv", "box:5", "--fs", 100, "--mode", mode)["meta"]
    assert json.loads(str(meta))["start"] == pytest.approx(start)


@pytest.mark.parametrize(
    ("shape", "taps", "method"),
    [
        ((3_000_000,), (301,), "auto"),
        ((2000, 1500), (6, 7), "direct"),
        ((300, 100, 100), (5, 4, 3), "fft"),
    ],
)
def test_tiled_result_equals_untiled_result(run_conv, device, shape, taps, method):
    rng = np.random.default_rng(5)
    x, kernel = make_noise(rng, shape), make_noise(rng, taps)
    options = ["--boundary", "periodic", "--method", method]
    expected = run_conv(x, [kernel], *options, "--device", "cpu")
    # The input takes 12 MB, so the input and the result together exceed the limit.
    assert_close(
        run_conv(x, [kernel], *options, "--device", device, "--max-memory", "22M"), expected
    )


@pytest.mark.parametrize("boundary", PADDINGS)
@pytest.mark.parametrize("mode", MODES)
def test_piped_wav_equals_same_samples_as_array(gsig, run_conv, mode, boundary):
    rng = np.random.default_rng(6)
    x, kernel = make_noise(rng, (2, 400_001)), make_noise(rng, 600)
    options = ["--mode", mode, "--boundary", boundary]
    materialized = run_conv(x, [kernel], "--dims", 1, *options)
    wav = io.BytesIO()
    wavfile.write(wav, 8000, x.T)
    gsig("conv", "-k", "k0.npy", *options, "-o", "y.wav", stdin=wav.getvalue())
    streamed = wavfile.read(gsig.directory / "y.wav")[1].T
    assert_close(streamed, materialized)
    assert_close(streamed, compute_broadcast_reference(x, kernel, 1, mode, boundary))


def test_clipping_is_counted(gsig, tmp_path):
    x = np.zeros(1000, np.int16)
    x[100:137] = 20_000
    wavfile.write(tmp_path / "x.wav", 8000, x)
    np.save(tmp_path / "k.npy", [2.0])
    warning = gsig("conv", "x.wav", "k.npy", "--bits", 16, "-o", "y.wav").stderr
    assert "clip" in warning
    assert " 37 " in warning
    assert np.array_equal(wavfile.read(tmp_path / "y.wav")[1], np.where(x, 32767, 0))


@pytest.mark.parametrize(
    ("shape", "kernels", "options", "expected_parts"),
    [
        ((4, 9), [(5, 3)], "--mode valid", ["(4, 9)", "(5, 3)"]),
        ((4,), [(9,)], "--mode valid", ["(4,)", "(9,)"]),
        ((2, 9), [(3, 4)], "--dims 1", ["(2, 9)", "(3, 4)"]),
        ((9,), [(3,), (4,)], "--mode full", ["(3,)", "(4,)"]),
        ((2, 2, 2, 2, 2), [(2,)], "", ["x.npy", "--dims"]),
    ],
)
def test_error_names_incompatible_shapes(gsig, tmp_path, shape, kernels, options, expected_parts):
    np.save(tmp_path / "x.npy", np.ones(shape))
    for i, taps in enumerate(kernels):
        np.save(tmp_path / f"k{i}.npy", np.ones(taps))
    flags = [f"-kk{i}.npy" for i in range(len(kernels))]
    message = gsig.expect_error("conv", "x.npy", *flags, *options.split())
    assert all(word in message for word in expected_parts), message


@pytest.mark.parametrize("shape", [(3, 1501, 2003), (9_000_001,), (130, 257, 259)])
def test_large_result_is_identical_written_in_tiles_or_chained(gsig, tmp_path, shape):
    dims = 2 if shape[0] == 3 else len(shape)
    x = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    np.save(tmp_path / "x.npy", x)
    blur_args = [
        "conv",
        "x.npy",
        "-k",
        "gauss:1.5",
        "--dims",
        dims,
        "--boundary=edge",
        "--device=cpu",
    ]
    assert "in tiles" in gsig(*blur_args, "-v", "-o", "written.npy").stderr
    gsig(*blur_args, "then", "threshold", "--value", "0", "-o", "handed.npy")
    written = np.load(tmp_path / "written.npy")
    axes = tuple(range(-dims, 0))
    assert_close(written, ndimage.gaussian_filter(x.astype(float), 1.5, mode="nearest", axes=axes))
    assert np.array_equal(written, np.load(tmp_path / "handed.npy"))


@pytest.mark.parametrize("boundary", ["zero", "periodic", "reflect"])
@pytest.mark.parametrize("dtype", ["u1", "u2"])
def test_integer_pixel_blur_equals_float_blur(gsig, tmp_path, dtype, boundary):
    pixels = np.random.default_rng(0).integers(0, np.iinfo(dtype).max + 1, (2, 1001, 777), dtype)
    np.save(tmp_path / "x.npy", pixels)
    gsig("conv", "x.npy", "gauss:1.5", "--dims", 2, "--boundary", boundary, "-o", "y.npy")
    mode = {"zero": "constant", "periodic": "wrap", "reflect": "mirror"}[boundary]
    expected = ndimage.gaussian_filter(pixels.astype(float), 1.5, mode=mode, axes=(1, 2))
    assert_close(np.load(tmp_path / "y.npy"), expected, 1e-6)


@pytest.mark.parametrize("stages", ["conv -k box:3", "dwt then idwt", "cwt then icwt"])
def test_denormal_input_is_not_flushed_to_zero(gsig, tmp_path, stages):
    signal_values = (1e-39 * np.sin(np.arange(100_000) / 300)).astype("f4")
    np.save(tmp_path / "x.npy", signal_values)
    first, *remaining_args = stages.split()
    gsig(first, "x.npy", *remaining_args, "-o", "y.npy")
    assert abs(np.load(tmp_path / "y.npy") - signal_values)[1:-1].max() < 1e-42


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("method", ["auto", "direct", "fft"])
def test_fft_rounding_noise_yields_no_detections(gsig, tmp_path, device, method, dtype):
    dots, disk = np.zeros((400, 500), dtype), 1.0 * (np.hypot(*np.mgrid[-9:10, -9:10]) <= 9)
    dots[50, 70] = dots[333, 401] = 200
    np.save(tmp_path / "dots.npy", dots), np.save(tmp_path / "disk.npy", disk)
    np.save(tmp_path / "click.npy", np.eye(1, 600_000, 4000, dtype)[0])
    options = ["--method", method, "--device", device, "then"]
    actual = read_table(gsig("conv", "dots.npy", "disk.npy", *options, "regions"))
    assert list(actual["area"]) == [disk.sum()] * 2
    assert list(read_table(gsig("conv", "click.npy", "gauss:20", *options, "peaks"))["index"]) == [
        4000
    ]


@pytest.mark.parametrize(
    "extra_args", ["", "--boundary zero", "--mode full --boundary zero", "-k gauss:1"]
)
def test_wide_named_kernel_equals_scipy(run_on_array, rng, device, extra_args):
    x = rng.normal(size=(12, 30, 25))
    actual = run_on_array(x, "conv", "-k", "gauss:9", *extra_args.split(), "--device", device)[
        "data"
    ]
    mode = "constant" if "zero" in extra_args else "reflect"
    expected = ndimage.gaussian_filter(np.pad(x, 36 * ("full" in extra_args)), 9, mode=mode)
    assert_close(actual[0] if "-k" in extra_args else actual, expected, 1e-10)


def test_wide_kernel_runs_under_memory_limit(run_on_array, rng):
    x = rng.random((30, 60, 60)).astype("f4")
    actual = run_on_array(x, "conv", "-k", "gauss:50", "--max-memory", "20M")["data"]
    assert_close(actual, ndimage.gaussian_filter(x, 50, mode="reflect"))


def test_small_sample_survives_rounding_noise_suppression(run_on_array, device):
    x = np.zeros(40_000, "f4")
    x[[1000, 20_000]] = 1e6, 1
    actual = run_on_array(x, "conv", "-k", "box:101", "--method", "fft", "--device", device)["data"]
    assert actual[20_000] == pytest.approx(1 / 101, 0.1)


def test_analytic_kernel_yields_band_and_its_envelope(gsig, device):
    t = np.arange(8000) / 1000
    envelope = 1 + 0.5 * np.cos(2 * np.pi * 3 * t)
    x = encode_npy(envelope * np.cos(2 * np.pi * 150 * t) + np.cos(2 * np.pi * 30 * t))
    band, analytic = (
        np.load(
            io.BytesIO(
                gsig(
                    "conv",
                    "-k",
                    f"{name}:100:200",
                    "--fs",
                    1000,
                    "--to",
                    "npy",
                    "--device",
                    device,
                    stdin=x,
                ).stdout
            )
        )
        for name in ["bandpass", "analytic"]
    )
    assert_close(analytic.real, band, 1e-11)
    assert_close(analytic[500:-500], (envelope * np.exp(2j * np.pi * 150 * t))[500:-500], 3e-4)
