"""Default origin, boundary and axes of a kernel, in conv and deconv."""

import numpy as np
import pytest
import tifffile
from helpers import assert_close, read_arrays, read_axes, read_table
from PIL import Image
from scipy import ndimage, signal
from scipy.io import wavfile

RATE = 8000


def make_noise(*shape):
    return np.random.default_rng(shape).standard_normal(shape)


def design_lowpass(cutoff, width):
    """Returns the documented filter. `cutoff` and transition `width` are in cycles per sample."""
    order = (86 - 7.95) / (2.285 * 2 * np.pi * width)
    tap_count = 2 * int(np.ceil(order / 2)) + 1
    return signal.firwin(tap_count, cutoff, window=("kaiser", signal.kaiser_beta(86)), fs=1)


def apply_lowpass(x, cutoff, width, axes=None):
    taps = design_lowpass(cutoff, width)
    for axis in axes or range(x.ndim):
        padding = [(len(taps) // 2,) * 2 if other == axis else (0, 0) for other in range(x.ndim)]
        axis_kernel = np.expand_dims(taps, [other for other in range(x.ndim) if other != axis])
        x = signal.fftconvolve(np.pad(x, padding, "symmetric"), axis_kernel, "valid", axis)
    return x


FILTERS = {
    "lowpass:0.05": lambda x: apply_lowpass(x, 0.05, 0.01),
    "lowpass:0.3": lambda x: apply_lowpass(x, 0.3, 0.06),
    "highpass:0.05": lambda x: x - apply_lowpass(x, 0.05, 0.01),
    "highpass:0.3": lambda x: x - apply_lowpass(x, 0.3, 0.06),
    "bandpass:0.05:0.2": lambda x: apply_lowpass(x, 0.2, 0.01) - apply_lowpass(x, 0.05, 0.01),
}


@pytest.mark.parametrize("name", FILTERS)
@pytest.mark.parametrize("shape", [(40, 300), (9, 20, 31)], ids=str)
def test_frequency_filter_spans_every_spatial_axis(run_on_array, device, shape, name):
    x = make_noise(*shape)
    axis_names = ",".join("zyx"[-len(shape) :])
    result = run_on_array(x, "conv", name, "--axes", axis_names, "--device", device)["data"]
    assert_close(result, FILTERS[name](x), 1e-9)


def test_frequency_filter_processes_colors_separately(gsig, tmp_path, device):
    pixels = np.random.default_rng(0).integers(0, 256, (30, 40, 3), np.uint8)
    Image.fromarray(pixels).save(tmp_path / "x.png")
    result = read_arrays(gsig("conv", "x.png", "lowpass:0.05", "--device", device))["data"]
    assert_close(result, apply_lowpass(pixels.transpose(2, 0, 1) / 1.0, 0.05, 0.01, (1, 2)))


def test_bank_of_frequency_filters_equals_each_filter(run_on_array, device):
    x = make_noise(20, 31)
    flags = [f"-k{name}" for name in FILTERS]
    result = run_on_array(x, "conv", *flags, "--device", device)["data"]
    assert_close(result, np.array([apply_filter(x) for apply_filter in FILTERS.values()]), 1e-9)


def test_analytic_filter_rejects_image(gsig, tmp_path):
    Image.new("L", (20, 20)).save(tmp_path / "x.png")
    assert "--dims 1" in gsig.expect_error("conv", "x.png", "analytic:0.1:0.2")


def test_cutoff_on_lag_axis_is_in_hertz(gsig, tmp_path, device):
    x = make_noise(2000)
    wavfile.write(tmp_path / "x.wav", RATE, x)
    args = "xcorr x.wav --max-lag 200 then conv -k lowpass:1000 --device".split()
    expected = apply_lowpass(signal.correlate(x, x)[1799:2200], 1000 / RATE, 200 / RATE)
    assert_close(read_arrays(gsig(*args, device))["data"], expected, 1e-9)


@pytest.mark.parametrize("name", ["gauss:3", "gauss:500", "box:4", "lowpass:0.05"])
def test_named_kernel_preserves_constant_image(gsig, tmp_path, device, name):
    Image.new("L", (64, 48), 200).save(tmp_path / "flat.png")
    process = gsig("conv", "flat.png", name, "--device", device)
    assert_close(read_arrays(process)["data"], np.full((48, 64), 200))
    assert not process.stderr


def test_lowpass_preserves_offset_at_ends_of_signal(run_on_array, device):
    x = 1013 + make_noise(1000)
    result = run_on_array(x, "conv", "lowpass:5", "--fs", 100, "--device", device)["data"]
    assert_close(result, apply_lowpass(x, 0.05, 0.01), 1e-11)


def test_mixed_bank_uses_default_boundary_of_each_kernel(run_on_array, tmp_path, device):
    x, kernel = 100 + make_noise(20, 30), make_noise(3, 4)
    np.save(tmp_path / "k.npy", kernel)
    result = run_on_array(x, "conv", "-k", "k.npy", "-k", "gauss:2", "--device", device)["data"]
    expected = [signal.convolve(x, kernel, "same"), ndimage.gaussian_filter(x, 2)]
    assert_close(result, np.array(expected), 1e-11)


def test_full_convolution_with_named_kernel_pads_with_zeros(run_on_array):
    x = make_noise(30)
    assert_close(
        run_on_array(x, "conv", "box:4", "--mode", "full")["data"], np.convolve(x, [0.25] * 4)
    )


@pytest.mark.parametrize("method", ["direct", "fft"])
@pytest.mark.parametrize(("length", "tap_count"), [(2000, 800), (300, 801), (300_000, 100)])
def test_impulse_response_starts_at_its_first_tap(
    gsig, tmp_path, device, length, tap_count, method
):
    x, response = make_noise(length), make_noise(tap_count)
    wavfile.write(tmp_path / "x.wav", RATE, x)
    wavfile.write(tmp_path / "hall.wav", RATE, response)
    process = gsig("conv", "x.wav", "hall.wav", "--method", method, "--device", device)
    assert_close(read_arrays(process)["data"], signal.fftconvolve(x, response)[:length], 1e-11)
    assert read_axes(gsig, stdin=process.stdout)[0].get("start", 0) == 0


@pytest.mark.parametrize("origin", [0, 2])
def test_csv_with_time_column_is_impulse_response(run_on_array, tmp_path, origin):
    x, response = make_noise(50), make_noise(9)
    rows = np.transpose([(np.arange(9) - origin) / 100, response])
    np.savetxt(tmp_path / "h.csv", rows, "%.17g", ",", header="time,h", comments="")
    result = run_on_array(x, "conv", "h.csv", "--fs", 100)["data"]
    assert_close(result, np.convolve(x, response)[origin:][:50], 1e-11)


@pytest.mark.parametrize("name", ["-", "/dev/stdin", "h.dat", "h"])
@pytest.mark.parametrize("has_time", [True, False])
def test_csv_kernel_is_identical_from_any_source(gsig, tmp_path, name, has_time):
    x, response = make_noise(50), make_noise(9)
    np.save(tmp_path / "x.npy", x)
    rows = [f"{i / 100},{tap}" if has_time else f"{tap}" for i, tap in enumerate(response)]
    text = "\n".join(["time,h" if has_time else "h", *rows, ""])
    (tmp_path / "h.dat").write_text(text)
    (tmp_path / "h").write_text(text)
    process = gsig("conv", "x.npy", "-k", name, "--fs", 100, stdin=text.encode())
    expected = np.convolve(x, response)[0 if has_time else 4 :][:50]
    assert_close(read_arrays(process)["data"], expected, 1e-11)


def test_bank_aligns_impulse_responses_with_centred_kernels(gsig, tmp_path, device):
    x, long_taps, short_taps = make_noise(500), make_noise(90), make_noise(31)
    for name, samples in {"x": x, "long": long_taps, "short": short_taps}.items():
        wavfile.write(tmp_path / f"{name}.wav", RATE, samples)
    np.save(tmp_path / "centred.npy", short_taps)
    process = gsig(*"conv x.wav -k long.wav -k centred.npy -k short.wav --device".split(), device)
    expected = [
        np.convolve(x, long_taps)[:500],
        np.convolve(x, short_taps, "same"),
        np.convolve(x, short_taps)[:500],
    ]
    assert_close(read_arrays(process)["data"], np.array(expected), 1e-11)
    assert not process.stderr


@pytest.mark.parametrize("method", ["accelerated", "lucy", "wiener"])
@pytest.mark.parametrize("shape", [(16, 16), (15, 16), (17, 17)], ids=str)
def test_psf_is_centred_at_half_its_size(gsig, tmp_path, device, shape, method):
    impulse = np.zeros((64, 64), "f4")
    impulse[30, 25] = 1000
    rows, columns = (np.arange(size) - size // 2 for size in shape)
    psf = np.exp(-(rows[:, None] ** 2 + columns**2) / 8).astype("f4")
    tifffile.imwrite(tmp_path / "spot.tif", ndimage.gaussian_filter(impulse, 2))
    tifffile.imwrite(tmp_path / "psf.tif", psf)
    command = f"deconv spot.tif psf.tif --method {method} --device {device} then peaks --top 1"
    peak = read_table(gsig(*command.split()))[0]
    assert (peak["y"], peak["x"]) == (30, 25)


@pytest.mark.parametrize("method", ["accelerated", "wiener"])
def test_deconv_removes_echo_of_impulse_response(gsig, tmp_path, device, method):
    impulse, response = np.zeros(4000), np.zeros(400)
    impulse[1000] = 0.5
    response[[0, 300]] = 1, 0.5
    wavfile.write(tmp_path / "x.wav", RATE, np.convolve(impulse, response / 1.5)[:4000])
    wavfile.write(tmp_path / "hall.wav", RATE, response)
    process = gsig("deconv", "x.wav", "hall.wav", "--method", method, "--device", device)
    assert_close(read_arrays(process)["data"], impulse, 0.05)
    assert read_axes(gsig, stdin=process.stdout)[0].get("start", 0) == 0


def test_conv_smooths_every_component_of_displacement_field(gsig, tmp_path, device):
    scene = ndimage.gaussian_filter(make_noise(150, 150), 1.5)
    np.save(tmp_path / "a.npy", scene[:128, :128])
    np.save(tmp_path / "b.npy", scene[2:130, 1:129] + 0.03 * make_noise(128, 128))
    args = f"xcorr a.npy b.npy --window 16 --grid --device {device}".split()
    field = read_arrays(gsig(*args))
    smoothed = read_arrays(gsig(*args, "then", "conv", "-k", "box:3", "--missing", "keep"))
    for name in "dy", "dx", "vorticity":
        valid = np.isfinite(field[name])
        sums = ndimage.uniform_filter(np.where(valid, field[name], 0), 3)
        expected = sums / ndimage.uniform_filter(valid / 1.0, 3)
        assert_close(smoothed[name][valid], expected[valid])
