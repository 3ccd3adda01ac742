"""Scalograms and line plots, verified from their pixels."""

import io

import numpy as np
import pytest
from helpers import encode_npy, encode_npz, read_arrays
from PIL import Image
from scipy import ndimage
from scipy.io import wavfile

RATE = 1000
# Maps values from 0 to 1 linearly to gray levels.
GRAY_UNIT_SCALE = ("--cmap", "gray", "--clim", "0:1")


def make_tone(frequency, samples=8000):
    return np.cos(2 * np.pi * frequency * np.arange(samples) / RATE)


def make_noise(*shape):
    return np.random.default_rng(0).normal(size=shape)


def decode_png(png):
    return np.asarray(Image.open(io.BytesIO(png)).convert("RGB")).astype(int)


def render_scalogram(gsig, signal, *options):
    return decode_png(
        gsig("cwt", "--fs", RATE, "--to", "png", *options, stdin=encode_npy(signal)).stdout
    )


def render_figure(gsig, data, *options):
    return decode_png(gsig("convert", "--to", "png", *options, stdin=data).stdout)


def compute_coefficients(gsig, signal, *options):
    process = gsig("cwt", "--fs", RATE, "--to", "npz", *options, stdin=encode_npy(signal))
    return read_arrays(process)


def make_cwt_arrays(gsig, matrix, values="magnitude"):
    """Returns cwt arrays with `matrix` as coefficients, and log-spaced row frequencies."""
    rows, columns = matrix.shape
    return {
        "meta": compute_coefficients(gsig, make_noise(64), "--values", values)["meta"],
        "freq": np.geomspace(400, 4, rows),
        "coi": np.full(columns, 4.0),
        "cfs": matrix,
    }


def find_frames(image):
    """Returns the (rows, columns) slices inside each wide plot frame, top first."""
    foreground = (np.ptp(image, axis=2) == 0) & (image[..., 0] < 40)
    interiors, _ = ndimage.label(ndimage.binary_fill_holes(foreground) & ~foreground)
    boxes = ndimage.find_objects(interiors)
    return [box for box in boxes if box[1].stop - box[1].start > image.shape[1] / 3]


def extract_panels(image):
    return [image[box] for box in find_frames(image)]


def compute_luma(image):
    return image @ [0.299, 0.587, 0.114]


def find_major_ticks(image, side):
    """Returns the major tick offsets, in pixels from the left or top edge of the only panel."""
    ((rows, columns),) = find_frames(image)
    line = (
        image[rows.stop + 6, : columns.stop + 1]
        if side == "bottom"
        else image[:, columns.start - 7]
    )
    return np.flatnonzero(compute_luma(line) < 40) - (columns if side == "bottom" else rows).start


@pytest.mark.parametrize("frequency", [5, 32, 200])
def test_tone_position_matches_logarithmic_frequency_axis(gsig, frequency):
    freq = compute_coefficients(gsig, make_tone(frequency))["freq"]
    (panel,) = extract_panels(render_scalogram(gsig, make_tone(frequency)))
    column = compute_luma(panel[:, panel.shape[1] // 2])
    expected = np.log(freq[0] / frequency) / np.log(freq[0] / freq[-1]) * len(column)
    assert abs(column.argmax() - expected) <= len(column) / len(freq) / 2 + 2


def test_frequency_ticks_mark_round_frequencies(gsig):
    freq = compute_coefficients(gsig, make_tone(50), "--fmin", 8, "--fmax", 300)["freq"]
    image = render_scalogram(gsig, make_tone(50), "--fmin", 8, "--fmax", 300)
    fractions = find_major_ticks(image, "left") / (extract_panels(image)[0].shape[0] - 1)
    tick_frequencies = freq[0] * (freq[-1] / freq[0]) ** fractions
    np.testing.assert_allclose(tick_frequencies, [200, 100, 50, 20, 10], rtol=0.01)


def test_time_ticks_mark_integer_seconds(gsig):
    image = render_scalogram(gsig, make_noise(7500))
    seconds = find_major_ticks(image, "bottom") / extract_panels(image)[0].shape[1] * 7.5
    np.testing.assert_allclose(seconds, np.arange(8), atol=0.02)


def test_step_does_not_change_time_axis(gsig):
    undecimated, decimated = (
        render_scalogram(gsig, make_noise(7500), "--step", step) for step in (1, 5)
    )
    np.testing.assert_array_equal(
        find_major_ticks(decimated, "bottom"), find_major_ticks(undecimated, "bottom")
    )


@pytest.mark.parametrize("position", [0, 0.3137, 1])
def test_single_sample_impulse_is_visible_in_long_signal(gsig, position):
    signal = 1e-3 * make_noise(2_000_000).astype(np.float32)
    signal[round(position * (len(signal) - 1))] = 1
    (panel,) = extract_panels(render_scalogram(gsig, signal))
    # An impulse is strongest in the top rows, above the white outline of the cone of influence.
    brightest = compute_luma(panel[:50]).max(axis=0)
    assert abs(brightest.argmax() - position * (len(brightest) - 1)) <= 1
    assert brightest.max() > np.median(brightest) + 150


def test_downsampling_uses_max_pooling(gsig):
    matrix = np.zeros((300, 1000))
    matrix[151, 333] = 0.75
    data = encode_npz(**make_cwt_arrays(gsig, matrix))
    gray = render_figure(gsig, data, "--plain", "--size", "50x20", *GRAY_UNIT_SCALE)[..., 0]
    assert np.argwhere(gray).tolist() == [[10, 16]]
    assert gray.max() == 192


def test_upsampling_interpolates_both_axes(gsig):
    matrix = np.add.outer(np.linspace(0, 0.3, 3), np.linspace(0, 0.7, 5))
    data = encode_npz(**make_cwt_arrays(gsig, matrix))
    gray = render_figure(gsig, data, "--plain", "--size", "401x201", *GRAY_UNIT_SCALE)[..., 0]
    plane = np.add.outer(np.linspace(0, 0.3, 201), np.linspace(0, 0.7, 401))
    np.testing.assert_allclose(gray, 255 * plane, atol=1.01)


def test_phase_interpolation_wraps_around(gsig):
    data = encode_npz(**make_cwt_arrays(gsig, np.array([[3.0, -3.0], [-3.0, 3.0]]), "phase"))
    gray = render_figure(gsig, data, "--plain", "--size", "40x40", "--cmap", "gray")[..., 0]
    assert np.all((gray < 8) | (gray > 247))
    assert np.ptp(render_figure(gsig, data, "--plain", "--size", "40x40"), axis=(0, 1)).max() < 25


@pytest.mark.parametrize("samples", [4, 5, 13, 50])
def test_short_signal_is_interpolated_smoothly(gsig, samples):
    gray = render_scalogram(gsig, make_noise(samples), "--plain", "--cmap", "gray")[..., 0]
    assert gray.max() == 255
    assert max(np.abs(np.diff(gray, axis=axis)).max() for axis in (0, 1)) <= 12


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (("--clim", "0:1"), 0.5),
        (("--clim", "0:2"), 0.25),
        (("--clim", "0:1", "--values", "power"), 0.25),
        (("--clim=-20:0", "--db"), 1 + np.log10(0.5)),
        (("--clim=-20:0", "--db", "--values", "power"), 1 + np.log10(0.5)),
    ],
)
def test_clim_sets_value_to_color_mapping(gsig, options, expected):
    image = render_scalogram(
        gsig, make_tone(50) / 2, "--fmax", 50, "--plain", "--cmap", "gray", *options
    )
    assert abs(image[0, 600, 0] - 255 * expected) <= 1.5


def test_decibel_range_is_60_db_below_peak(gsig):
    data = encode_npz(**make_cwt_arrays(gsig, np.array([[7.0, 0.7, 0.07, 0.007, 0]])))
    gray = render_figure(gsig, data, "--plain", "--size", "5x1", "--cmap", "gray", "--db")[0, :, 0]
    np.testing.assert_allclose(gray, [255, 170, 85, 0, 0], atol=1)


@pytest.mark.parametrize(
    ("options", "end_colors"),
    [
        ((), [[68, 1, 84], [253, 231, 37]]),
        (("--cmap", "magma"), [[0, 0, 4], [252, 253, 191]]),
        (("--cmap", "jet"), [[0, 0, 128], [128, 0, 0]]),
    ],
)
def test_colormap_endpoints_match_published_values(gsig, options, end_colors):
    data = encode_npz(**make_cwt_arrays(gsig, np.array([[0.0, 1.0]])))
    assert render_figure(gsig, data, "--plain", "--size", "2x1", *options)[0].tolist() == end_colors


def test_only_region_below_coi_is_shaded(gsig):
    signal = np.zeros(3000)
    arrays = compute_coefficients(gsig, signal)
    (shaded,), (plain,) = (
        extract_panels(render_scalogram(gsig, signal, *flag)) for flag in ((), ("--no-coi",))
    )
    height, width, _ = shaded.shape
    coi = np.interp(np.linspace(0, 2999, width), np.arange(3000), arrays["coi"])
    freq = np.geomspace(arrays["freq"][0], arrays["freq"][-1], height)[:, None]
    lightened = compute_luma(shaded) - compute_luma(plain)
    assert lightened[ndimage.binary_erosion(freq < coi, iterations=3)].min() > 30
    assert not lightened[ndimage.binary_erosion(freq > coi, iterations=3)].any()


def test_channel_panels_share_one_color_scale(gsig):
    stereo = np.stack([make_tone(50), make_tone(50) / 4])
    assert len(extract_panels(render_scalogram(gsig, stereo))) == 2
    gray = render_scalogram(gsig, stereo, "--plain", "--cmap", "gray", "--size", "224x224")[..., 0]
    assert gray.shape == (224, 224)
    np.testing.assert_allclose(gray[112:], gray[:112] / 4, atol=1)


def test_negative_frequencies_are_in_second_panel(gsig):
    signal = np.exp(-2j * np.pi * 50 * np.arange(8000) / RATE)
    image = render_scalogram(gsig, signal, "--no-coi")
    positive, negative = (compute_luma(panel[:, 400]).max() for panel in extract_panels(image))
    assert positive < 40 < 200 < negative


@pytest.mark.parametrize("options", [(), ("--db",)])
def test_zero_input_uses_lowest_color(gsig, options):
    (panel,) = extract_panels(render_scalogram(gsig, np.zeros(1000), "--no-coi", *options))
    assert np.all(panel == [68, 1, 84])


@pytest.mark.parametrize("size", ["300x200", "1200x700", "600x1500", "2400x600"])
@pytest.mark.parametrize("rate", [1e-7, 4, 4e10])
def test_labels_stay_within_figure_bounds(gsig, size, rate):
    options = ("--fs", rate, "--size", size, "--title", "Niño " * 60, "--to", "png")
    image = decode_png(gsig("cwt", *options, stdin=encode_npy(1e-9 * make_noise(2000))).stdout)
    assert f"{image.shape[1]}x{image.shape[0]}" == size
    assert np.all(image[[0, -1]] == 255)
    assert np.all(image[:, [0, -1]] == 255)


def test_title_is_antialiased_utf8_and_scales_with_figure(gsig):
    def render_title(text, size="1200x700"):
        image = render_scalogram(gsig, make_noise(100), "--title", text, "--size", size)
        return 255 - image[: find_frames(image)[0][0].start - 8, : image.shape[1] * 3 // 4, 0]

    assert len(np.unique(render_title("Ω"))) > 20
    # The ohm sign (3 bytes in UTF-8) has the same glyph as omega (2 bytes).
    assert render_title("\N{OHM SIGN}").sum() == pytest.approx(render_title("Ω").sum(), rel=0.02)
    assert render_title("Ω", "2400x1400").sum() == pytest.approx(
        4 * render_title("Ω").sum(), rel=0.1
    )


def test_saved_coefficients_render_same_figure(gsig):
    direct = render_scalogram(gsig, make_noise(3000), "--title", "")
    saved = render_figure(
        gsig, encode_npz(**compute_coefficients(gsig, make_noise(3000))), "--title", ""
    )
    assert np.abs(compute_luma(direct) - compute_luma(saved)).max() <= 3


@pytest.mark.parametrize(
    ("name", "edit"),
    [
        ("freq", lambda freq: freq[1:]),
        ("freq", lambda freq: freq[::-1]),
        ("freq", lambda freq: freq - 100),
        ("coi", lambda coi: coi[:10]),
        ("cfs", lambda cfs: cfs[0]),
    ],
)
def test_error_names_inconsistent_edited_array(gsig, name, edit):
    arrays = compute_coefficients(gsig, make_noise(200))
    arrays[name] = edit(arrays[name])
    assert f"'{name}'" in gsig.expect_error("convert", "-o", "out.png", stdin=encode_npz(**arrays))
    assert not (gsig.directory / "out.png").exists()


def test_layout_overflow_error_suggests_option(gsig):
    assert "--channel" in gsig.expect_error(
        "cwt", "-o", "a.png", stdin=encode_npy(make_noise(40, 100))
    )
    assert "--plain" in gsig.expect_error(
        "cwt", "-o", "a.png", "--size", "64x64", stdin=encode_npy(make_noise(100))
    )


def test_scalogram_of_image_error_suggests_dwt(gsig):
    Image.new("L", (64, 64)).save(gsig.directory / "x.png")
    assert "each row of an image as a signal, so try dwt" in gsig.expect_error(
        "cwt", "x.png", "-o", "a.png"
    )


def test_phase_in_decibels_is_usage_error(gsig):
    options = ("--values", "phase", "--db", "-o", "a.png")
    assert "--db" in gsig.expect_error("cwt", *options, stdin=encode_npy(make_noise(100)), code=2)


def test_robin_scalogram_peaks_at_song_frequency(gsig, data_directory):
    path = data_directory / "recordings" / "robin.ogg"
    freq = np.load(io.BytesIO(gsig("cwt", path, "--step", 1000, "--to", "npz").stdout))["freq"]
    options = ("--plain", "--size", f"2000x{len(freq)}", "--cmap", "gray", "--values", "power")
    gray = decode_png(gsig("cwt", path, "--to", "png", *options).stdout)[..., 0]
    assert freq[gray.mean(axis=1).argmax()] == pytest.approx(6769, rel=0.08)


def encode_float_wav(signal):
    buffer = io.BytesIO()
    wavfile.write(buffer, RATE, signal.T.astype(np.float32))
    return buffer.getvalue()


def test_line_joins_samples_of_short_signal(gsig):
    signal = np.array([0, 0.5, -0.5, 0.25, 0.25])
    (panel,) = extract_panels(render_figure(gsig, encode_float_wav(signal), "--clim=-1:1"))
    foreground = 255 - panel[..., 0]
    height, width = foreground.shape
    rendered = 1 - 2 * (np.arange(height) @ foreground / foreground.sum(axis=0)) / (height - 1)
    expected = np.interp((np.arange(width) + 0.5) / width * 4, np.arange(5), signal)
    np.testing.assert_allclose(rendered, expected, atol=0.005)
    assert len(np.unique(foreground)) > 50


def test_line_plot_of_long_signal_preserves_single_samples(gsig):
    stereo = np.zeros((2, 1_000_000))
    stereo[0, 250_001], stereo[1, 750_001] = 1, -1
    left, right = (
        compute_luma(panel) < 200
        for panel in extract_panels(render_figure(gsig, encode_float_wav(stereo)))
    )
    height, width = left.shape
    assert np.flatnonzero(left[height // 10]).mean() == pytest.approx(width / 4, abs=1.5)
    assert np.flatnonzero(right[-height // 10]).mean() == pytest.approx(3 * width / 4, abs=1.5)
    assert not left[-height // 10].any()


def test_complex_signal_is_two_traces(gsig):
    (panel,) = extract_panels(render_figure(gsig, encode_npy(np.full(100, 1 - 1j))))
    blueness = (panel[..., 2] - panel[..., 0]).mean(axis=1)
    assert blueness.argmax() < len(blueness) / 10
    assert blueness.argmin() > len(blueness) * 9 / 10


def test_dense_marks_are_drawn_as_dots(gsig, tmp_path):
    np.save(tmp_path / "dark.npy", np.zeros((100, 100)))
    points = np.random.default_rng(0).random((3000, 3)) * 99
    np.savetxt(tmp_path / "many.csv", points, delimiter=",", header="y,x,value", comments="")
    command = (
        "convert dark.npy --axes y,x --cmap gray --mark many.csv --plain --size 600x600 -o a.png"
    )
    assert "are dots" in gsig(*command.split()).stderr
    assert 0.01 < (np.array(Image.open(tmp_path / "a.png").convert("L")) > 64).mean() < 0.1
