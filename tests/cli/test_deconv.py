"""deconv against its definition, in float64."""

import io

import numpy as np
import pytest
import tifffile
from helpers import assert_close, encode_npy, read_arrays
from PIL import Image
from scipy import ndimage, signal
from test_cwt import make_noise


def compute_richardson_lucy(y, kernel, steps, accelerated=False):
    kernel, y = kernel / kernel.sum(), np.maximum(y.astype(float), 0)
    coverage = signal.correlate(np.ones_like(y), kernel)
    estimate = x = np.full(coverage.shape, y.mean())
    for step in range(1, steps + 1):
        correction = signal.correlate(y / signal.convolve(estimate, kernel, "valid"), kernel)
        previous, x = (
            x,
            estimate * np.divide(correction, coverage, np.ones_like(x), where=coverage > 1e-3),
        )
        estimate = np.maximum(x + accelerated * step / (step + 3) * (x - previous), 0.75 * x)
    starts = [(k - 1) // 2 for k in kernel.shape]
    return x[tuple(slice(start, start + n) for start, n in zip(starts, y.shape, strict=True))]


def make_scene(*shape, dtype="f4"):
    return (10 * np.exp(3 * ndimage.gaussian_filter(make_noise(*shape, dtype=float), 1))).astype(
        dtype
    )


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("method", ["lucy", "accelerated"])
@pytest.mark.parametrize(
    ("shape", "taps"),
    [
        ((3000,), (200,)),
        ((60, 71), (5, 4)),
        ((90, 80), (31, 40)),
        ((9, 20, 33), (3, 3, 2)),
        ((53, 60, 64), (27, 16, 21)),
    ],
)
def test_iterations_equal_definition(run_on_array, tmp_path, device, shape, taps, method, dtype):
    y, kernel = make_scene(*shape, dtype=dtype), np.random.default_rng(0).random(taps)
    np.save(tmp_path / "k.npy", kernel)
    result = run_on_array(
        y, "deconv", "k.npy", "--method", method, "--iterations", 5, "--device", device
    )
    assert_close(
        result["data"],
        compute_richardson_lucy(y, kernel, 5, method != "lucy"),
        1e-5 if dtype == "f4" else 1e-11,
    )


def test_kernel_and_mean_are_per_channel(run_on_array, tmp_path, device):
    y, kernels = (
        make_scene(2, 40, 50) * np.float32([[[1]], [[100]]]),
        np.random.default_rng(0).random((2, 5, 5)),
    )
    np.save(tmp_path / "k.npy", kernels)
    result = run_on_array(
        y, "deconv", "k.npy", "--dims", 2, "--method", "lucy", "--device", device
    )["data"]
    for actual, data, kernel in zip(result, y, kernels, strict=True):
        assert_close(actual, compute_richardson_lucy(data, kernel, 25))


@pytest.mark.parametrize(
    ("shape", "taps"), [((5000,), (9,)), ((20, 700), (6, 3)), ((8, 9, 10), (3, 4, 5))]
)
def test_wiener_equals_filter_on_mirrored_data(run_on_array, tmp_path, device, shape, taps):
    y, kernel = make_noise(*shape), np.random.default_rng(0).random(taps)
    np.save(tmp_path / "k.npy", kernel)
    axes, mirrored = (
        tuple(range(y.ndim)),
        np.pad(y.astype(float), [(0, n) for n in shape], "symmetric"),
    )
    padded = np.pad(
        kernel / kernel.sum(), [(0, 2 * n - k) for n, k in zip(shape, taps, strict=True)]
    )
    gain = np.fft.fftn(np.roll(padded, [-(k // 2) for k in taps], axes))
    expected = np.fft.ifftn(gain.conj() * np.fft.fftn(mirrored) / (abs(gain) ** 2 + 0.02)).real
    result = run_on_array(
        y, "deconv", "k.npy", "--method", "wiener", "--balance", 0.02, "--device", device
    )
    assert_close(result["data"], expected[tuple(map(slice, shape))])


def test_accelerated_method_converges_faster_on_photograph(run_on_array, data_directory, device):
    truth = 40.0 * np.asarray(Image.open(data_directory / "images/camera.png"))
    y = np.random.default_rng(0).poisson(ndimage.gaussian_filter(truth, 2)).astype("f4")

    def deconvolve(*options):
        x = run_on_array(y, "deconv", "gauss:2", *options, "--device", device)["data"]
        blurred, data = ndimage.gaussian_filter(x.astype(float), 2)[8:-8, 8:-8], y[8:-8, 8:-8]
        return x, (data * np.log(data / blurred) - data + blurred).sum()

    (accelerated, divergence), (_, plain_divergence) = (
        deconvolve(),
        deconvolve("--method", "lucy", "--iterations", 100),
    )
    assert divergence < plain_divergence
    assert 10 * np.log10((40 * 255) ** 2 / ((accelerated - truth) ** 2).mean()) > 28.35


@pytest.mark.parametrize(
    ("shape", "limit"), [((300_000,), "4M"), ((700, 800), "6M"), ((90, 150, 160), "40M")]
)
def test_tiled_result_has_no_boundary_artifacts(gsig, tmp_path, device, shape, limit):
    np.save(tmp_path / "x.npy", ndimage.gaussian_filter(make_scene(*shape), 1))
    args = ["deconv", "x.npy", "gauss:1", "--device", device]
    tiled = gsig(*args, "--max-memory", limit, "-v")
    assert "tiles:" in tiled.stderr
    assert_close(read_arrays(tiled)["data"], read_arrays(gsig(*args))["data"], 2e-3)


@pytest.mark.parametrize("method", ["accelerated", "wiener"])
def test_zero_input_yields_zeros(run_on_array, device, method):
    assert not run_on_array(
        np.zeros((30, 30)), "deconv", "gauss:2", "--method", method, "--device", device
    )["data"].any()


def test_output_is_not_clipped_to_source_bit_depth(gsig, tmp_path):
    spot = ndimage.gaussian_filter(np.pad([[5000.0]], 20), 2)
    tifffile.imwrite(tmp_path / "x.tif", spot.round().astype("u1"))
    assert not gsig("deconv", "x.tif", "gauss:2", "-o", "y.tif").stderr
    deconvolved = tifffile.imread(tmp_path / "y.tif")
    assert deconvolved.max() == deconvolved[20, 20] > 500


def test_negative_values_are_counted(gsig):
    process = gsig(
        "deconv", "-k", "box:3", "--to", "npy", stdin=encode_npy(np.array([1.0, -2, 3, -1, 5]))
    )
    assert "2 of its 5 values are negative" in process.stderr
    assert_close(
        np.load(io.BytesIO(process.stdout)),
        compute_richardson_lucy(np.array([1, 0, 3, 0, 5]), np.ones(3), 25, True),
        1e-9,
    )


@pytest.mark.parametrize(
    ("options", "code", "expected_error"),
    [
        ("-k sobel-x", 1, "sums to zero"),
        ("-k log:2 --method wiener", 1, "sums to zero"),
        ("-k sharpen.npy", 1, "large negative weights"),
        ("-k gauss:2mm", 1, "--spacing"),
        ("-k gauss:1,2,3", 1, "3 sizes"),
        ("", 2, "needs one kernel"),
        ("-k gauss:1 --balance 1", 2, "is for --method wiener"),
        ("-k gauss:1 --method wiener --iterations 3", 2, "has no --iterations"),
    ],
)
def test_invalid_request_fails_with_one_line_error(gsig, tmp_path, options, code, expected_error):
    np.save(tmp_path / "sharpen.npy", [[-1.0, 3, -1]])
    assert expected_error in gsig.expect_error(
        "deconv", *options.split(), code=code, stdin=encode_npy(make_scene(30, 30))
    )
