"""Named kernels and kernel files in gsig conv."""

import functools

import helpers
import numpy as np
import pytest
from PIL import Image
from scipy import ndimage, signal
from scipy.io import wavfile

RATE = 48_000
STOP_BAND = 1e-4  # 80 dB
FILTERS = {
    "gauss:1.3": lambda x: ndimage.gaussian_filter(x, 1.3),
    "gauss:0.1": lambda x: ndimage.gaussian_filter(x, 0.1),
    "log:0.875": lambda x: ndimage.gaussian_laplace(x, 0.875),
    "box:3": lambda x: ndimage.uniform_filter(x, 3),
    "box:4": lambda x: ndimage.uniform_filter(x, 4),
    "sobel-x": lambda x: ndimage.sobel(x, -1),
}

assert_close = functools.partial(helpers.assert_close, tolerance=1e-11)


def make_noise(*shape):
    return np.random.default_rng(shape).standard_normal(shape)


@pytest.fixture
def run_conv(gsig, tmp_path):
    def call(*args, **extra_args):
        gsig("conv", *args, "--precision", "double", "-o", "y.npy", **extra_args)
        return np.load(tmp_path / "y.npy")

    return call


@pytest.mark.parametrize("name", FILTERS)
@pytest.mark.parametrize("shape", [(99,), (20, 31), (7, 8, 9), (5, 6, 7, 8)], ids=str)
def test_named_kernel_equals_ndimage(run_on_array, shape, name):
    x = make_noise(*shape)
    assert_close(run_on_array(x, "conv", name)["data"], FILTERS[name](x))


@pytest.mark.parametrize("shape", [(20, 31), (7, 8, 9)], ids=str)
def test_sobel_y_applies_along_second_to_last_axis(run_on_array, shape):
    x = make_noise(*shape)
    assert_close(run_on_array(x, "conv", "sobel-y")["data"], ndimage.sobel(x, -2))


def test_named_kernel_filters_colors_separately(run_conv, tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (20, 30, 3), np.uint8)
    Image.fromarray(pixels).save(tmp_path / "x.png")
    expected = ndimage.gaussian_filter(pixels / 1.0, (2, 2, 0))
    assert_close(run_conv("x.png", "gauss:2"), expected.transpose(2, 0, 1))


def generate_filter_cases():
    yield from [(0, 4000), (20, None), (995, 1005), (0, 23_900), (23_000, None), (50, 23_950)]
    for low, high in np.sort(np.random.default_rng(0).integers(100, 23_900, (12, 2))).tolist():
        yield from [(0, high), (low, None), (low, high)]


@pytest.mark.parametrize(("low", "high"), list(generate_filter_cases()))
def test_filter_has_80_db_stopband_and_zero_delay(run_on_array, low, high):
    cutoffs = [cutoff for cutoff in (low, high) if cutoff]
    name = ":".join(
        ["bandpass" if low and high else "highpass" if low else "lowpass", *map(str, cutoffs)]
    )
    taps = run_on_array(np.ones(1), "conv", name, "--fs", RATE, "--mode", "full")["data"]
    assert len(taps) % 2 == 1
    assert_close(taps, taps[::-1])
    width = min(cutoffs[0] / 5, RATE / 2 - cutoffs[-1], *np.diff(cutoffs) / 2)
    size = 32 << len(taps).bit_length()
    gain, freq = abs(np.fft.rfft(taps, size)), np.fft.rfftfreq(size, 1 / RATE)
    is_outside_transition = np.all([abs(freq - cutoff) >= width / 2 for cutoff in cutoffs], axis=0)
    ideal = (freq >= low) & (freq <= (high or RATE))
    assert abs(gain - ideal)[is_outside_transition].max() <= STOP_BAND
    assert np.interp(cutoffs, freq, gain) == pytest.approx(0.5, abs=1e-3)


def test_cutoff_without_rate_is_in_cycles_per_sample(run_on_array):
    low_tone, high_tone = (
        np.outer([1, -2, 3], np.sin(2 * np.pi * f * np.arange(2000))) for f in (0.03, 0.2)
    )
    result = run_on_array(low_tone + high_tone, "conv", "lowpass:0.1", "--dims", 1)["data"]
    assert_close(result[:, 300:-300], low_tone[:, 300:-300], tolerance=2 * STOP_BAND)


@pytest.mark.parametrize(
    "name",
    [
        "gauss",
        "gauss:",
        "gauss:0",
        "gauss:-1",
        "gauss:nan",
        "gauss:1:2",
        "log:2px",
        "box:2.5",
        "box:0",
        "sobel-x:3",
        "lowpass:4k",
        "bandpass:5",
        "bandpass:9:3",
        "bandpass:3:3",
    ],
)
def test_malformed_name_is_rejected_before_input_is_read(gsig, name):
    assert f"not '{name}'" in gsig.expect_error("conv", "absent.wav", "-k", name, code=2)


@pytest.mark.parametrize(
    ("options", "expected_parts"),
    [
        ("lowpass:4000 --fs 8000", ["cut-off, 4000", "4000 Hz"]),
        ("bandpass:10:5000 --fs 8000", ["cut-off, 5000", "4000 Hz"]),
        ("highpass:20", ["cut-off, 20", "0.5 cycles per sample", "--fs"]),
        ("sobel-y", ["two axes"]),
        ("gauss:1e300", ["gauss:1e300", "limits"]),
        ("lowpass:1e-300", ["lowpass:1e-300", "limit"]),
        ("sobel-x --normalize-kernel", ["sums to zero"]),
        ("log:2 --normalize-kernel", ["sums to zero"]),
        ("highpass:0.1 --normalize-kernel", ["sums to zero"]),
        ("absent.csv", ["gsig: absent.csv: "]),
    ],
)
def test_invalid_kernel_parameters_report_cause(gsig, tmp_path, options, expected_parts):
    np.save(tmp_path / "x.npy", make_noise(50))
    message = gsig.expect_error("conv", "x.npy", *options.split())
    assert all(word in message for word in expected_parts), message


@pytest.mark.parametrize(
    ("text", "shape", "kernel"),
    [
        ("1,2,4\n", (50,), [1, 2, 4]),
        ("0\n1\n2\n3\n", (50,), [0, 1, 2, 3]),
        ("7\n", (50,), [7]),
        ("0,5,1\n1,7,2\n2,3,9\n", (8, 9), [[0, 5, 1], [1, 7, 2], [2, 3, 9]]),
        ("1 2 4\n", (8, 9), [[1, 2, 4]]),
        ("1\n2\n4\n", (8, 9), [[1], [2], [4]]),
        ("1,2\n3,5\n", (4, 8, 9), [[[1, 2], [3, 5]]]),
    ],
)
def test_csv_kernel_has_dimensions_of_input(run_on_array, tmp_path, text, shape, kernel):
    (tmp_path / "k.csv").write_text(text)
    x = make_noise(*shape)
    assert_close(run_on_array(x, "conv", "k.csv")["data"], signal.convolve(x, kernel, "same"))


@pytest.mark.parametrize(("channels", "responses"), [(1, 2), (2, 2), (2, 1)])
def test_impulse_response_broadcasts_over_channels(run_conv, tmp_path, channels, responses):
    x, response = make_noise(channels, 500), make_noise(responses, 40)
    wavfile.write(tmp_path / "x.wav", RATE, x.T)
    wavfile.write(tmp_path / "room.wav", RATE, response.T)
    expected = signal.fftconvolve(x, response, axes=1)
    assert_close(run_conv("x.wav", "room.wav", "--mode", "full"), expected)


def test_image_kernel_is_normalized(run_on_array, tmp_path):
    x, spot = make_noise(20, 30), np.arange(12, dtype=np.uint8).reshape(3, 4)
    Image.fromarray(spot).save(tmp_path / "spot.png")
    result = run_on_array(x, "conv", "spot.png", "--normalize-kernel")["data"]
    assert_close(result, signal.convolve(x, spot / 66, "same"))


def test_each_channel_of_complex_kernel_is_normalized(run_on_array, tmp_path):
    x, kernel = make_noise(2, 50), np.array([[1, 2j, 3], [-4, 1, 1j]])
    np.save(tmp_path / "k.npy", kernel)
    result = run_on_array(x, "conv", "k.npy", "--dims", 1, "--mode", "full", "--normalize-kernel")[
        "data"
    ]
    assert_close(result, signal.fftconvolve(x, kernel / kernel.sum(1, keepdims=True), axes=1))


def test_kernel_is_read_from_pipe_or_file_without_extension(run_conv, tmp_path):
    x = make_noise(50)
    np.save(tmp_path / "x.npy", x)
    (tmp_path / "taps").write_text("1,2,4\n")
    assert_close(run_conv("x.npy", "taps"), np.convolve(x, [1, 2, 4], "same"))
    assert_close(run_conv("x.npy", "-", stdin=b"3,1,2\n"), np.convolve(x, [3, 1, 2], "same"))


@pytest.mark.parametrize(
    ("data", "kernel", "expected_parts"),
    [
        ("stereo.wav", "slow.wav", ["44100", "48000"]),
        ("stereo.wav", "matrix.csv", ["(2, 3)", "one row or one column"]),
        ("stereo.wav", "gray.png", ["(2, 4)", "(2, 50)"]),
        ("gray.png", "volume.npy", ["(3, 5, 6)", "(2, 4)"]),
        ("gray.png", "colour.png", ["(3, 2, 4)", "(2, 4)"]),
        ("volume.npy", "colour.png", ["(3, 2, 4)", "(3, 5, 6)"]),
        ("gray.png", "nan.npy", ["(1, 0)", "NaN"]),
        ("gray.png", "gap.csv", ["(1, 1)", "empty"]),
    ],
)
def test_error_names_incompatible_kernel_file(gsig, tmp_path, data, kernel, expected_parts):
    wavfile.write(tmp_path / "stereo.wav", RATE, make_noise(50, 2))
    wavfile.write(tmp_path / "slow.wav", 44_100, make_noise(5))
    (tmp_path / "matrix.csv").write_text("1,2,3\n4,5,6\n")
    (tmp_path / "gap.csv").write_text("1,2,3\n4,,6\n7,8,9\n")
    Image.new("L", (4, 2), 9).save(tmp_path / "gray.png")
    Image.new("RGB", (4, 2), (1, 2, 3)).save(tmp_path / "colour.png")
    np.save(tmp_path / "volume.npy", make_noise(3, 5, 6))
    np.save(tmp_path / "nan.npy", [[1, 2], [np.nan, 4]])
    message = gsig.expect_error("conv", data, kernel)
    assert f": {kernel}: " in message
    assert all(word in message for word in expected_parts), message


def test_output_must_not_overwrite_kernel(gsig, tmp_path):
    np.save(tmp_path / "x.npy", make_noise(50))
    np.save(tmp_path / "k.npy", make_noise(3))
    message = gsig.expect_error(
        "conv", "x.npy", "-k", "box:3", "-k", "k.npy", "-o", "./k.npy", code=2
    )
    assert "the output is the input" in message
    assert np.array_equal(np.load(tmp_path / "k.npy"), make_noise(3))


@pytest.mark.parametrize(
    ("kernel", "expected"),
    [
        ("gauss:0,1,2.5", lambda x: ndimage.gaussian_filter(x, (0, 1, 2.5))),
        ("gauss:4mm,1,1mm", lambda x: ndimage.gaussian_filter(x, (2, 1, 2))),
        (
            "gauss:fwhm=3mm",
            lambda x: ndimage.gaussian_filter(x, np.array([1.5, 3, 6]) / np.sqrt(8 * np.log(2))),
        ),
        ("box:1,3,5", lambda x: ndimage.uniform_filter(x, (1, 3, 5))),
        (
            "dog:1:1,2,3",
            lambda x: ndimage.gaussian_filter(x, 1) - ndimage.gaussian_filter(x, (1, 2, 3)),
        ),
    ],
)
def test_kernel_accepts_per_axis_sizes(run_on_array, kernel, expected):
    x = np.random.default_rng(0).normal(size=(12, 20, 30))
    options = ["--axes", "z,y,x", "--spacing", "2mm,1mm,0.5mm", "--boundary", "symmetric"]
    np.testing.assert_allclose(
        run_on_array(x, "conv", kernel, *options)["data"], expected(x), atol=1e-12
    )
