"""Lag estimation with DC offsets, empty bands, inverted polarity and masks."""

import io

import numpy as np
import pytest
from helpers import assert_close, read_arrays, read_table
from PIL import Image
from scipy import ndimage, signal
from scipy.io import wavfile


@pytest.fixture
def rng():
    return np.random.default_rng(3)


def make_texture(rng, shape, sigma):
    smooth = ndimage.gaussian_filter(rng.normal(size=shape), sigma)
    return smooth / smooth.std()


def compute_pearson(a, b):
    """Returns Pearson's r at every lag of a full correlation, excluding pairs with a NaN."""
    padded = np.pad(a.astype(float), [(k - 1, k - 1) for k in b.shape], constant_values=np.nan)
    windows = np.lib.stride_tricks.sliding_window_view(padded, b.shape)
    out, overlap = np.zeros((2, *windows.shape[: a.ndim]))
    for lag in np.ndindex(out.shape):
        is_valid = ~np.isnan(windows[lag] + b)
        overlap[lag] = is_valid.sum()
        if overlap[lag] > 1:
            out[lag] = np.corrcoef(windows[lag][is_valid], b[is_valid])[0, 1]
    return out * (overlap >= overlap.max() / 4)


def find_peak(gsig, *args):
    process = gsig(*args, "--peak")
    return read_table(process)[0], process.stderr


def save_wavs(directory, rate, **signals):
    for name, samples in signals.items():
        wavfile.write(directory / f"{name}.wav", rate, samples)


@pytest.mark.parametrize("method", ["direct", "fft"])
@pytest.mark.parametrize("operands_with_nan", ["", "a", "b", "ab"])
@pytest.mark.parametrize(
    "shapes", [((700,), (700,)), ((90,), (301,)), ((33, 41), (13, 18)), ((7, 9, 10), (5, 9, 6))]
)
def test_pearson_equals_definition(gsig, tmp_path, rng, device, shapes, operands_with_nan, method):
    operands = {
        name: (1000 + 3 * rng.normal(size=shape)).astype("f4")
        for name, shape in zip("ab", shapes, strict=True)
    }
    for name, operand in operands.items():
        operand[rng.random(operand.shape) < 0.2 * (name in operands_with_nan)] = np.nan
        np.save(tmp_path / f"{name}.npy", operand)
    options = f"--normalize pearson --missing keep --method {method} --device {device} --to npy"
    actual = np.load(io.BytesIO(gsig("xcorr", "a.npy", "b.npy", *options.split()).stdout))
    np.testing.assert_allclose(actual, compute_pearson(**operands), atol=1e-4)


def test_peak_finds_lag_despite_dc_offset(gsig, tmp_path, rng, device):
    smooth_signal = 300 + 10 * make_texture(rng, 1600, 3)
    (
        np.save(tmp_path / "a.npy", smooth_signal[:1500]),
        np.save(tmp_path / "b.npy", smooth_signal[40:1540]),
    )
    args = ["xcorr", "a.npy", "b.npy", "--device", device]
    row, warnings_text = find_peak(gsig, *args)
    assert (row["lag"], row["value"], warnings_text) == (
        pytest.approx(40, abs=0.02),
        pytest.approx(1),
        "",
    )
    assert "--normalize pearson" in find_peak(gsig, *args, "--normalize", "none")[1]


@pytest.mark.parametrize("options", ["", "--normalize zncc"])
def test_peak_finds_shift_between_equal_size_images(gsig, tmp_path, rng, device, options):
    scene = (128 + 25 * make_texture(rng, (100, 100), 2)).astype("u1")
    Image.fromarray(scene[10:90, 10:90]).save(tmp_path / "a.png")
    Image.fromarray(scene[5:85, 12:92]).save(tmp_path / "b.png")
    row, warnings_text = find_peak(
        gsig, "xcorr", "a.png", "b.png", *options.split(), "--device", device
    )
    assert (list(row), warnings_text) == (pytest.approx([-5, 2, 1], abs=0.02), "")


@pytest.mark.parametrize("noise_level", [0, 0.01])
@pytest.mark.parametrize("delay", [0, 3, -2.4])
def test_peak_of_tone_is_nearest_period(gsig, tmp_path, rng, device, delay, noise_level):
    a, b = (np.sin(2 * np.pi * 440 * (np.arange(4000) - lag) / 8000) for lag in (delay, 0))
    save_wavs(tmp_path, 8000, a=(a + rng.normal(0, noise_level, 4000)).astype("f4"), b=b)
    row, _ = find_peak(gsig, "xcorr", "a.wav", "b.wav", "--device", device)
    assert row["lag"] == pytest.approx(delay, abs=0.05)


def make_background(kind, shape):
    y, x = np.indices(shape) / np.array(shape)[:, None, None] - 0.5
    backgrounds = {
        "vignette": np.exp(-(y**2 + x**2) / (2 * 0.35**2)),
        "gradient": 1 + x + 0.5 * y,
        "lamp": np.exp(-((y - 0.3) ** 2 + (x + 0.4) ** 2) / (2 * 0.4**2)),
    }
    return backgrounds[kind]


def save_illuminated_pair(directory, rng, kind, shape, shift):
    scene = 1000 + 30 * make_texture(rng, np.add(shape, 64), 2)
    for name, (y, x) in {"a": (0, 0), "b": shift}.items():
        view = scene[32 + y :, 32 + x :][: shape[0], : shape[1]]
        image = make_background(kind, shape) * view + rng.normal(0, 2, shape)
        np.save(directory / f"{name}.npy", image.astype("f4"))


@pytest.mark.parametrize("kind", ["vignette", "gradient", "lamp"])
@pytest.mark.parametrize("shape", [(64, 80), (128, 128), (300, 400)])
@pytest.mark.parametrize("shift", [(0, 0), (3, -2), (-11, 17)])
def test_peak_ignores_fixed_illumination(gsig, tmp_path, rng, device, kind, shape, shift):
    save_illuminated_pair(tmp_path, rng, kind, shape, shift)
    row, warnings_text = find_peak(gsig, "xcorr", "a.npy", "b.npy", "--device", device)
    assert (row["dy"], row["dx"]) == pytest.approx(shift, abs=0.3)
    assert not warnings_text


@pytest.mark.parametrize("options", ["--max-lag 8", "--mask mask.npy", "--abs", "--mode same"])
def test_peak_ignores_vignette_with_options(gsig, tmp_path, rng, device, options):
    save_illuminated_pair(tmp_path, rng, "vignette", (128, 128), (-5, 4))
    np.save(tmp_path / "mask.npy", (make_background("vignette", (128, 128)) > 0.4).astype("u1"))
    row, _ = find_peak(gsig, "xcorr", "a.npy", "b.npy", *options.split(), "--device", device)
    assert (row["dy"], row["dx"]) == pytest.approx((-5, 4), abs=0.3)


def test_peak_ignores_vignette_in_each_frame(gsig, tmp_path, rng, device):
    save_illuminated_pair(tmp_path, rng, "vignette", (96, 96), (6, 6))
    np.save(tmp_path / "both.npy", [np.load(tmp_path / f"{name}.npy") for name in "aba"])
    rows = read_table(gsig("xcorr", "both.npy", "b.npy", "--dims", 2, "--peak", "--device", device))
    np.testing.assert_allclose([rows["dy"], rows["dx"]], [[6, 0, 6]] * 2, atol=0.3)


@pytest.mark.parametrize("noise_width", [0.1, 2])
def test_peak_of_smooth_scene_is_robust_to_noise(gsig, tmp_path, rng, device, noise_width):
    y, x = np.indices((128, 128)) - 64
    for name, (dy, dx) in {"a": (0, 0), "b": (4, -7)}.items():
        blob = np.exp(-((y + dy) ** 2 + (x + dx) ** 2) / (2 * 15**2))
        np.save(tmp_path / f"{name}.npy", blob + 0.02 * make_texture(rng, blob.shape, noise_width))
    row, _ = find_peak(gsig, "xcorr", "a.npy", "b.npy", "--device", device)
    assert (row["dy"], row["dx"]) == pytest.approx((4, -7), abs=0.6)


def test_default_peak_finds_lag_of_inverted_channel(gsig, tmp_path, rng, device):
    source = make_texture(rng, 2100, 2)
    np.save(tmp_path / "a.npy", [source[25:2025], -source[25:2025]])
    np.save(tmp_path / "b.npy", source[100:])
    process = gsig("xcorr", "a.npy", "b.npy", "--dims", 1, "--peak", "--device", device)
    rows = read_table(process)
    np.testing.assert_allclose([rows["lag"], rows["value"]], [[75, 75], [1, -1]], atol=0.01)
    assert not process.stderr


def test_peak_finds_lag_with_short_overlap(gsig, tmp_path, rng, device):
    x = rng.normal(size=7200)
    np.save(tmp_path / "a.npy", x[:4000]), np.save(tmp_path / "b.npy", x[3200:])
    assert round(find_peak(gsig, "xcorr", "a.npy", "b.npy", "--device", device)[0]["lag"]) == 3200


def test_peak_locates_constant_template(gsig, tmp_path, rng, device):
    x = rng.normal(0, 0.01, 500)
    x[200:220] += 1
    np.save(tmp_path / "a.npy", x), np.save(tmp_path / "b.npy", np.ones(20))
    assert round(find_peak(gsig, "xcorr", "a.npy", "b.npy", "--device", device)[0]["lag"]) == 200


def test_exact_match_of_short_pulse_has_integer_lag(gsig, tmp_path, device):
    pulse = np.array([0.0, 1, 2, 1, 0, 0, 0])
    np.save(tmp_path / "a.npy", np.roll(pulse, 2)), np.save(tmp_path / "b.npy", pulse)
    assert find_peak(gsig, "xcorr", "a.npy", "b.npy", "--device", device)[0]["lag"] == 2


def test_peak_of_complex_data_is_normalized_by_energy(gsig, tmp_path, rng, device):
    x = rng.normal(size=520) + 1j * rng.normal(size=520)
    a, b = x[:500], x[20:]
    np.save(tmp_path / "a.npy", a), np.save(tmp_path / "b.npy", b)
    row, _ = find_peak(gsig, "xcorr", "a.npy", "b.npy", "--device", device)
    expected = abs(signal.correlate(a, b)).max() / np.linalg.norm(a) / np.linalg.norm(b)
    assert (round(row["lag"]), row["value"]) == (20, pytest.approx(expected))


def test_transparent_pixels_are_excluded_from_plain_correlation(gsig, tmp_path, rng, device):
    scene, template = rng.integers(0, 256, (20, 20), "u1"), rng.integers(0, 256, (6, 6), "u1")
    opaque = rng.random((6, 6)) < 0.5
    Image.fromarray(scene).save(tmp_path / "scene.png")
    Image.fromarray(np.dstack([template, 255 * opaque]).astype("u1")).save(tmp_path / "sprite.png")
    process = gsig("xcorr", "scene.png", "sprite.png", "--device", device)
    assert_close(
        read_arrays(process)["data"], signal.correlate(scene / 1.0, template * opaque / 1.0)
    )
    assert not process.stderr


def test_phat_warns_of_empty_bands_unless_band_limited(gsig, tmp_path, rng, device):
    sections = signal.butter(12, [2000, 5000], "band", fs=44100, output="sos")
    audio = (9000 * signal.sosfilt(sections, rng.normal(size=26000))).astype("i2")
    save_wavs(tmp_path, 44100, a=audio[3000:23000], b=audio[3029:23029])
    args = ["xcorr", "a.wav", "b.wav", "--normalize", "phat", "--device", device]
    assert "--fmin" in find_peak(gsig, *args)[1]
    row, warnings_text = find_peak(gsig, *args, "--fmin", "2kHz", "--fmax", 5000)
    assert (row["lag"], warnings_text) == (pytest.approx(29, abs=0.1), "")


@pytest.fixture
def delayed_pair(tmp_path, rng):
    noise = rng.normal(0, 0.1, 9075).astype("f4")
    save_wavs(tmp_path, 8000, near=noise[75:], far=noise[:-75], inverted=-noise[:-75])


@pytest.mark.parametrize("normalization", ["none", "coeff", "pearson", "phat"])
def test_only_inverted_polarity_triggers_warning(gsig, delayed_pair, device, normalization):
    options = ["near.wav", "--normalize", normalization, "--device", device]
    row, warnings_text = find_peak(gsig, "xcorr", "far.wav", *options)
    assert (round(row["lag"]), warnings_text) == (75, "")
    assert "--abs" in find_peak(gsig, "xcorr", "inverted.wav", *options)[1]
    abs_row, warnings_text = find_peak(gsig, "xcorr", "inverted.wav", *options, "--abs")
    assert (round(abs_row["lag"]), abs_row["value"], warnings_text) == (
        75,
        pytest.approx(-row["value"], 1e-4),
        "",
    )


@pytest.mark.parametrize("flag", ["", "--common", "--both"])
def test_lag_accounts_for_start_times(gsig, delayed_pair, flag):
    args = "conv far.wav lowpass:1000 --mode valid then xcorr --with near.wav".split()
    row, warnings_text = find_peak(gsig, *args, *flag.split())
    assert (row["lag"], warnings_text) == (pytest.approx(75, abs=0.05), "")


def test_peak_at_max_lag_triggers_warning(gsig, delayed_pair):
    args = ["xcorr", "far.wav", "near.wav", "--normalize", "coeff", "--max-lag"]
    assert "--max-lag" in find_peak(gsig, *args, 75)[1]
    assert not find_peak(gsig, *args, 76)[1]


@pytest.mark.parametrize(
    "options", ["", "--normalize zncc", "--normalize pearson", "--mask mask.png"]
)
def test_masked_template_pixels_are_ignored(gsig, tmp_path, rng, device, options):
    scene, template = (
        150 + 25 * make_texture(rng, (120, 140), 2),
        90 + 25 * make_texture(rng, (28, 28), 1),
    )
    inside = np.hypot(*(np.mgrid[:28, :28] - 13.5)) < 10
    scene[50:78, 31:59][inside] = template[inside]
    layers = (
        template * inside if "mask" in options else np.dstack([template * inside, 255 * inside])
    )
    for name, pixels in ("scene", scene), ("sprite", layers), ("mask", 255 * inside):
        Image.fromarray(pixels.round().astype("u1")).save(tmp_path / f"{name}.png")
    row, _ = find_peak(
        gsig, "xcorr", "scene.png", "sprite.png", *options.split(), "--device", device
    )
    assert list(row) == pytest.approx([50, 31, 1], abs=0.15)


def test_vectors_in_pure_noise_are_invalid(gsig, tmp_path, rng, device):
    spots = ndimage.gaussian_filter(1500.0 * (rng.random((256, 260)) < 0.04), 1.2)
    for name, left in ("a", 3), ("b", 0):
        frame = spots[:, left:][:, :256] * (np.arange(256) < 128) + rng.normal(10, 2, (256, 256))
        np.save(tmp_path / f"{name}.npy", frame.astype("f4"))
    field = read_table(gsig("xcorr", "a.npy", "b.npy", "--window", 32, "--device", device))
    assert field["valid"][field["x"] > 150].mean() < 0.05
    assert field["valid"][field["x"] < 110].mean() > 0.97


def test_batch_reports_repeated_warning_once_with_count(gsig, delayed_pair, tmp_path):
    (tmp_path / "all").mkdir()
    for i in range(4):
        (tmp_path / "all" / f"{i}.wav").write_bytes((tmp_path / "inverted.wav").read_bytes())
    warnings_text = gsig(
        "xcorr", "all", "--with", "near.wav", "--peak", "--normalize", "coeff"
    ).stderr
    assert warnings_text.count("--abs") == 1
    assert "3 more like" in warnings_text


@pytest.mark.parametrize(
    ("offset", "delay", "normalization", "flag"),
    [(300, 50, "none", "pearson"), (0, 3200, "pearson", "coeff")],
)
def test_dc_offset_and_short_overlap_trigger_warnings(
    gsig, tmp_path, rng, offset, delay, normalization, flag
):
    x = rng.normal(size=7200)
    np.save(tmp_path / "a.npy", x[:4000] + offset), np.save(tmp_path / "b.npy", x[delay:][:4000])
    assert flag in find_peak(gsig, "xcorr", "a.npy", "b.npy", "--normalize", normalization)[1]
    assert round(find_peak(gsig, "xcorr", "a.npy", "b.npy", "--normalize", flag)[0]["lag"]) == delay
