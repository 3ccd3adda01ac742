"""Cross-correlation against SciPy, scikit-image and the definitions in float64."""

import io
import json

import numpy as np
import pytest
from helpers import assert_close, read_arrays, read_table
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image
from scipy import fft, signal
from scipy.io import wavfile

RATE = 8000
TOLERANCES = {"single": 1e-5, "double": 1e-11}
LAG_NAMES = {1: ["lag"], 2: ["lag_y", "lag_x"], 3: ["lag_z", "lag_y", "lag_x"]}
SHAPES = [((301,), (40,)), ((300,), (41,)), ((37, 50), (6, 9)), ((9, 12, 17), (4, 3, 6))]


def make_noise(shape, seed=0, dtype=np.float32):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=shape)
    if np.dtype(dtype).kind == "c":
        values = values + 1j * rng.normal(size=shape)
    return values.astype(dtype)


def to_double(x):
    return x.astype(np.result_type(x, np.float64))


def compute_correlation(a, b, mode="full"):
    return signal.correlate(to_double(a), to_double(b), mode, method="direct")


def compute_zncc(scene, template):
    windows = sliding_window_view(to_double(scene), template.shape)
    axes = tuple(range(-template.ndim, 0))
    windows = windows - windows.mean(axes, keepdims=True)
    template = to_double(template) - to_double(template).mean()
    norms = np.sqrt((windows**2).sum(axes) * (template**2).sum())
    return (windows * template).sum(axes) / np.where(norms > 0, norms, np.inf)


def write_pnm(path, pixels):
    """`pixels` is uint8 or uint16, of shape (height, width) or (height, width, 3)."""
    height, width = pixels.shape[:2]
    header = f"P{3 + pixels.ndim} {width} {height} {np.iinfo(pixels.dtype).max}\n"
    path.write_bytes(header.encode() + pixels.astype(pixels.dtype.newbyteorder(">")).tobytes())


@pytest.fixture
def run_xcorr(gsig, tmp_path, device):
    """Returns a function that correlates two arrays and returns the result's arrays or columns."""

    def call(a, b, *flags):
        np.save(tmp_path / "a.npy", a)
        np.save(tmp_path / "b.npy", b)
        process = gsig("xcorr", "a.npy", "b.npy", "--device", device, "--to", "npz", *flags)
        return read_arrays(process)

    return call


@pytest.fixture
def stereo(tmp_path):
    """Writes stereo.wav, left.wav and right.wav. Right lags left by 37 samples."""
    audio = make_noise(4037) / 8
    left, right = audio[37:], audio[:-37]
    wavfile.write(tmp_path / "stereo.wav", RATE, np.column_stack([left, right]))
    wavfile.write(tmp_path / "left.wav", RATE, left)
    wavfile.write(tmp_path / "right.wav", RATE, right)
    return left, right


@pytest.mark.parametrize("method", ["direct", "fft"])
@pytest.mark.parametrize("mode", ["full", "same", "valid"])
@pytest.mark.parametrize("shapes", SHAPES, ids=str)
def test_values_and_lags_equal_scipy(run_xcorr, shapes, mode, method):
    a, b = make_noise(shapes[0]), make_noise(shapes[1], 1)
    result = run_xcorr(a, b, "--mode", mode, "--method", method)
    assert result["data"].dtype == np.float32
    assert_close(result["data"], compute_correlation(a, b, mode))
    for name, n, k in zip(LAG_NAMES[a.ndim], a.shape, b.shape, strict=True):
        # correlation_lags is off by one in "same" for odd N and even K.
        same_lags = signal.correlation_lags(n, k)[(k - 1) // 2 :][:n]
        lags = same_lags if mode == "same" else signal.correlation_lags(n, k, mode)
        assert np.array_equal(result[name], lags)


@pytest.mark.parametrize("precision", TOLERANCES)
@pytest.mark.parametrize("types", ["FF", "Ff", "fF", "ff"])
@pytest.mark.parametrize("shapes", SHAPES[1:], ids=str)
def test_second_operand_is_conjugated(run_xcorr, shapes, types, precision):
    a, b = make_noise(shapes[0], 0, types[0]), make_noise(shapes[1], 1, types[1])
    result = run_xcorr(a, b, "--precision", precision)
    assert_close(result["data"], compute_correlation(a, b), TOLERANCES[precision])


@pytest.mark.parametrize("mode", ["full", "same", "valid"])
def test_second_operand_may_be_longer(run_xcorr, mode):
    a, b = make_noise(30), make_noise(101, 1)
    result = run_xcorr(a, b, "--mode", mode)
    assert_close(result["data"], compute_correlation(a, b, mode))
    assert_close(result["data"], compute_correlation(a, b)[result["lag"] + 100])


@pytest.mark.parametrize(("first", "second"), ["fd", "df"])
def test_first_input_determines_precision(run_xcorr, first, second):
    assert run_xcorr(make_noise(50, 0, first), make_noise(9, 1, second))["data"].dtype == np.dtype(
        first
    )


@pytest.mark.parametrize("flags", [[], ["--with", "self"]], ids=str)
def test_one_input_is_correlated_with_itself(run_on_array, device, flags):
    x = make_noise(200)
    assert_close(
        run_on_array(x, "xcorr", "--device", device, *flags)["data"], compute_correlation(x, x)
    )


@pytest.mark.parametrize("name", ["biased", "unbiased", "coeff", "phat"])
@pytest.mark.parametrize("dtype", ["f", "F"])
@pytest.mark.parametrize("shapes", SHAPES[1:], ids=str)
def test_normalization_matches_definition(run_xcorr, shapes, dtype, name):
    a, b = make_noise(shapes[0], 0, dtype), make_noise(shapes[1], 1, dtype)
    expected = compute_correlation(a, b)
    if name == "phat":
        size = [fft.next_fast_len(n, real=True) for n in expected.shape]
        cross = fft.fftn(to_double(a), size) * fft.fftn(to_double(b), size).conj()
        lags = [np.arange(1 - k, n) for n, k in zip(*shapes, strict=True)]
        expected = fft.ifftn(cross / np.abs(cross))[np.ix_(*lags)]
    else:
        expected /= {
            "biased": a.size,
            "unbiased": compute_correlation(np.ones(a.shape), np.ones(b.shape)),
            "coeff": np.linalg.norm(to_double(a)) * np.linalg.norm(to_double(b)),
        }[name]
    assert_close(run_xcorr(a, b, "--normalize", name)["data"], expected)


@pytest.mark.parametrize("max_lag", [0, 3, 45, 10**18])
@pytest.mark.parametrize("shapes", SHAPES[1:], ids=str)
def test_max_lag_is_slice_of_full_result(run_xcorr, shapes, max_lag):
    a, b = make_noise(shapes[0]), make_noise(shapes[1], 1)
    result = run_xcorr(a, b, "--max-lag", max_lag)
    lags = [signal.correlation_lags(n, k) for n, k in zip(*shapes, strict=True)]
    lag_masks = [np.abs(axis) <= max_lag for axis in lags]
    full = compute_correlation(a, b)
    np.testing.assert_allclose(
        result["data"], full[np.ix_(*lag_masks)], 0, 1e-5 * np.abs(full).max()
    )
    for name, axis, mask in zip(LAG_NAMES[a.ndim], lags, lag_masks, strict=True):
        assert np.array_equal(result[name], axis[mask])


@pytest.mark.resources
def test_max_lag_does_not_allocate_other_lags(run_xcorr):
    a, b = make_noise(1 << 20), make_noise(1 << 20, 1)
    # The operands take 8.4 MB. The full result would take 8.4 MB more, and its lags 17 MB.
    result = run_xcorr(a, b, "--max-lag", 2, "--max-memory", "24M")
    padded = np.pad(to_double(a), 2)
    expected = np.array([padded[i : i + a.size] @ to_double(b) for i in range(5)])
    assert_close(result["data"], expected)


@pytest.mark.parametrize("precision", TOLERANCES)
@pytest.mark.parametrize(("area", "template_size"), [(26, 20), (16, 8), (13, 12), (40, 5)])
def test_batch_of_small_pairs_matches_definition(run_xcorr, area, template_size, precision):
    areas, templates = (
        make_noise((203, area, area)),
        make_noise((203, template_size, template_size), 1),
    )
    result = run_xcorr(areas, templates, "--dims", 2, "--mode", "valid", "--precision", precision)
    windows = sliding_window_view(to_double(areas), (template_size, template_size), (1, 2))
    expected = np.einsum("byxij,bij->byx", windows, to_double(templates))
    assert_close(result["data"], expected, TOLERANCES[precision])


def test_batch_axes_broadcast(run_xcorr):
    a, b = make_noise((3, 1, 60)), make_noise((2, 11), 1)
    expected = np.array([[compute_correlation(row[0], other) for other in b] for row in a])
    assert_close(run_xcorr(a, b, "--dims", 1)["data"], expected)


@pytest.mark.parametrize("shapes", SHAPES[1:], ids=str)
def test_zncc_equals_pearson_coefficient_per_full_window(run_xcorr, shapes):
    scene, template = make_noise(shapes[0]) + 5, make_noise(shapes[1], 1) - 2
    assert_close(
        run_xcorr(scene, template, "--normalize", "zncc")["data"], compute_zncc(scene, template)
    )


def make_low_contrast_scene():
    return (60_000 + np.random.default_rng(0).integers(0, 6, (90, 120))).astype(np.uint16)


@pytest.mark.parametrize("method", ["direct", "fft"])
@pytest.mark.parametrize("dark_corner", [False, True])
def test_zncc_resolves_low_contrast_on_large_offset(run_xcorr, method, dark_corner):
    scene = make_low_contrast_scene()
    scene[:20, :20] *= not dark_corner
    template = scene[40:56, 70:91]
    actual = run_xcorr(scene, template, "--normalize", "zncc", "--method", method)["data"]
    assert_close(actual, compute_zncc(scene, template), 1e-4)
    assert np.abs(actual).max() <= 1


@pytest.mark.parametrize(
    "scene", [make_low_contrast_scene(), make_noise((20, 30, 40))], ids=["16-bit", "volume"]
)
def test_zncc_equals_scikit_image(run_xcorr, scene):
    feature = pytest.importorskip("skimage.feature")
    template = scene[(slice(7, 18),) * scene.ndim]
    expected = feature.match_template(to_double(scene), to_double(template))
    assert_close(run_xcorr(scene, template, "--normalize", "zncc")["data"], expected, 1e-4)


def test_zncc_pads_with_zeros(run_xcorr):
    scene, template = make_noise((30, 41)) + 2, make_noise((7, 10), 1)
    actual = run_xcorr(scene, template, "--normalize", "zncc", "--mode", "full")["data"]
    assert_close(actual, compute_zncc(np.pad(scene, [(6, 6), (9, 9)]), template))


def test_flat_window_yields_zero(run_xcorr):
    scene = make_noise((40, 60))
    scene[:, 30:] = 0.1
    actual = run_xcorr(scene, scene[5:13, 5:13], "--normalize", "zncc")["data"]
    assert not actual[:, 30:].any()
    assert actual[5, 5] == pytest.approx(1, abs=1e-5)
    assert not run_xcorr(scene, scene[:8, 40:48], "--normalize", "zncc")["data"].any()


@pytest.mark.parametrize("name", ["none", "biased", "unbiased", "coeff", "zncc", "phat"])
def test_zero_input_yields_zero(run_xcorr, name):
    for a, b in [(np.zeros(200, "f"), make_noise(50)), (make_noise(200), np.zeros(50, "f"))]:
        assert not run_xcorr(a, b, "--normalize", name)["data"].any()
        peak = run_xcorr(a, b, "--normalize", name, "--peak")
        assert peak["value"] == 0
        assert np.isfinite(peak["lag"])


@pytest.mark.parametrize("name", ["none", "coeff", "phat"])
def test_lag_is_positive_when_first_is_later(gsig, stereo, device, name):
    for files, lag in [(["right.wav", "left.wav"], 37), (["left.wav", "right.wav"], -37)]:
        (row,) = read_table(
            gsig("xcorr", *files, "--peak", "--normalize", name, "--device", device)
        )
        assert row.dtype.names == ("lag", "seconds", "value")
        assert row["lag"] == pytest.approx(lag, abs=0.1)
        assert row["seconds"] == pytest.approx(row["lag"] / RATE, rel=1e-12)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex64])
@pytest.mark.parametrize("shape", [(150_001,), (300, 333), (40, 37, 45)], ids=str)
def test_large_blocks_are_correct_for_any_thread_count(run_xcorr, shape, dtype):
    a, b = make_noise(shape, 0, dtype), make_noise([size - 3 for size in shape], 1, dtype)
    flags = ["--dims", str(len(shape)), "--mode", "full"]
    one_thread, three_threads = (run_xcorr(a, b, *flags, "-j", threads)["data"] for threads in "13")
    tolerance = TOLERANCES["double" if dtype == np.float64 else "single"]
    assert_close(one_thread, signal.correlate(to_double(a), to_double(b), method="fft"), tolerance)
    np.testing.assert_array_equal(one_thread, three_threads)


@pytest.mark.parametrize("shift", [[3.3], [-2.25, 4.4], [1.2, -0.5, 2.7]], ids=str)
def test_peak_has_subsample_accuracy(run_xcorr, shift):
    # The correlation of two Gaussians is Gaussian, so a three-point fit is exact.
    grid = np.moveaxis(np.indices((28,) * len(shift)), 0, -1) - 13.0
    a, b = (np.exp(-((grid - centre) ** 2).sum(-1) / 6) for centre in (shift, 0))
    result = run_xcorr(a, b, "--peak", "--normalize", "none")
    names = ["lag"] if len(shift) == 1 else ["dz", "dy", "dx"][-len(shift) :]
    np.testing.assert_allclose([result[name][0] for name in names], shift, atol=1e-6)
    assert result["value"] == pytest.approx(signal.correlate(a, b).max(), rel=1e-9)


def test_peak_next_to_negative_value_uses_parabolic_fit(run_xcorr):
    a = np.array([0, 0, -1, 4, 2, 0.0])
    square, linear, _ = np.polyfit([2, 3, 4], a[2:5], 2)
    assert run_xcorr(a, np.ones(1), "--peak")["lag"] == pytest.approx(-linear / (2 * square))


def test_template_is_found_at_its_top_left_corner(gsig, tmp_path, device):
    scene = np.random.default_rng(0).integers(0, 256, (80, 100, 3), np.uint8)
    write_pnm(tmp_path / "scene.ppm", scene)
    write_pnm(tmp_path / "part.ppm", scene[21:45, 58:90])
    flags = ["--normalize", "zncc", "--peak", "--device", device]
    (row,) = read_table(gsig("xcorr", "scene.ppm", "part.ppm", *flags))
    assert row.dtype.names == ("dy", "dx", "value")
    assert list(row) == pytest.approx([21, 58, 1], abs=0.1)


def test_color_is_converted_to_luma_unless_channel_is_selected(gsig, tmp_path):
    colors = np.random.default_rng(0).integers(0, 256, (12, 15, 3), np.uint8)
    write_pnm(tmp_path / "c.ppm", colors)
    write_pnm(tmp_path / "g.pgm", colors[:5, :6, 0])
    luma, red, green = np.rint(colors @ [0.299, 0.587, 0.114]), colors[..., 0], colors[..., 1]

    def run_to_data(*args):
        return read_arrays(gsig(*args))["data"]

    assert_close(run_to_data("xcorr", "c.ppm", "c.ppm"), compute_correlation(luma, luma), 1e-4)
    assert_close(
        run_to_data("xcorr", "c.ppm", "--channel", "1-3")[1], compute_correlation(green, green)
    )
    assert_close(
        run_to_data("xcorr", "c.ppm", "g.pgm", "--channel", 2),
        compute_correlation(green, red[:5, :6]),
    )
    selected = run_to_data("xcorr", "c.ppm", "--channel", "red", "--with-channel", "green")
    assert_close(selected, compute_correlation(red, green))
    bank = run_to_data("conv", "g.pgm", *["-k", "box:1"] * 3, "then", "xcorr")
    assert_close(bank, np.array([compute_correlation(red[:5, :6], red[:5, :6])] * 3))


@pytest.mark.parametrize(
    "command",
    [
        "xcorr stereo.wav --channel 2 --with-channel 1",
        "xcorr --channel 2 --with-channel 1",
        "xcorr stereo.wav left.wav --channel 2",
        "xcorr right.wav stereo.wav --with-channel 1",
        "xcorr right.wav --with - --with-channel 1",
        "conv stereo.wav box:1 then xcorr --channel 2 --with-channel 1",
    ],
)
def test_channel_options_select_per_operand(gsig, tmp_path, stereo, command):
    left, right = stereo
    process = gsig(*command.split(), stdin=(tmp_path / "stereo.wav").read_bytes())
    assert_close(read_arrays(process)["data"], compute_correlation(right, left))


def test_every_channel_is_correlated_with_reference(gsig, stereo):
    table = read_table(gsig("xcorr", "stereo.wav", "--with-channel", 1, "--peak"))
    assert list(table["channel"]) == [1, 2]
    assert table["lag"] == pytest.approx([0, 37], abs=0.1)


def test_start_and_duration_crop_both_operands_but_not_template(gsig, tmp_path, stereo):
    left, right = stereo
    span = ["--start", 0.1, "--duration", 0.2]
    expected = compute_correlation(right[800:2400], left[800:2400])
    for command in ["right.wav left.wav", "stereo.wav --channel 2 --with-channel 1"]:
        assert_close(read_arrays(gsig("xcorr", *command.split(), *span))["data"], expected)
    wavfile.write(tmp_path / "call.wav", RATE, left[1000:1100])
    actual = read_arrays(gsig("xcorr", "left.wav", "call.wav", "--normalize", "zncc", *span))
    assert_close(actual["data"], compute_zncc(left[800:2400], left[1000:1100]))


def test_csv_options_apply_to_second_operand(gsig, tmp_path):
    (tmp_path / "a.csv").write_text("time,v\n0,1\n0.5,2\n1,4\n1.5,8\n")
    (tmp_path / "b.csv").write_text("time,v\n0,3\n0.5,\n1,5\n")
    assert gsig("xcorr", "a.csv", "b.csv", "-q", code=1).stderr.startswith("gsig: b.csv:3")
    table = read_table(gsig("xcorr", "a.csv", "b.csv", "--missing", "interpolate", "--to", "csv"))
    assert table.dtype.names == ("lag", "seconds", "value")
    assert list(table["seconds"]) == [-1, -0.5, 0, 0.5, 1, 1.5]
    assert_close(table["value"], signal.correlate([1, 2, 4, 8], [3, 4, 5]), 1e-11)


def test_csv_operand_of_image_is_matrix(gsig, tmp_path):
    image = np.arange(30, dtype=np.uint8).reshape(5, 6)
    write_pnm(tmp_path / "a.pgm", image)
    (tmp_path / "b.csv").write_text("1,2,0\n4,-1,3\n")
    expected = compute_correlation(image, np.array([[1, 2, 0], [4, -1, 3]]))
    assert_close(read_arrays(gsig("xcorr", "a.pgm", "b.csv"))["data"], expected)


def test_array_and_rate_may_apply_to_one_operand(gsig, tmp_path, stereo):
    left, right = stereo
    np.savez(tmp_path / "both.npz", left=left, right=right)
    (row,) = read_table(gsig("xcorr", "both.npz", "left.wav", "--array", "right", "--peak"))
    assert row["seconds"] == pytest.approx(37 / RATE, rel=0.01)


def test_csv_has_column_for_each_channel(gsig, stereo):
    left, right = stereo
    args = ["xcorr", "stereo.wav", "left.wav", "--max-lag", 50]
    process = gsig(*args, "--to", "csv")
    table = read_table(process)
    assert table.dtype.names == ("lag", "seconds", "ch1", "ch2")
    assert np.array_equal(table["lag"], np.arange(-50, 51))
    assert np.array_equal(table["seconds"], np.arange(-50, 51) / RATE)
    assert_close(table["ch2"], compute_correlation(right, left)[3949:4050])
    assert gsig("convert", "--to", "csv", stdin=gsig(*args).stdout).stdout == process.stdout


def test_tiff_output_is_floating_point(gsig, tmp_path):
    tifffile = pytest.importorskip("tifffile")
    image = np.arange(30, dtype=np.uint8).reshape(5, 6)
    write_pnm(tmp_path / "a.pgm", image)
    gsig("xcorr", "a.pgm", "-o", "c.tif")
    surface = tifffile.imread(tmp_path / "c.tif")
    assert surface.dtype == np.float32
    assert_close(surface, compute_correlation(image, image))


def render_figure(gsig, *args):
    return np.asarray(Image.open(io.BytesIO(gsig(*args, "--to", "png").stdout))).astype(int)


def locate_peak_marker(pixels):
    """Returns the red ring's (y, x) position as fractions of the first panel."""
    rows, columns = np.nonzero(np.abs(pixels - [0xE0, 0x30, 0x1E]).sum(-1) < 60)
    y, x = round(rows.mean()), round(columns.mean())
    foreground = (pixels == 0x1A).all(-1)

    def compute_fraction(profile, index):
        before, after = (
            np.flatnonzero(profile[:index]).max(),
            index + np.flatnonzero(profile[index:]).min(),
        )
        return (index - before - 1) / (after - before - 2)

    return compute_fraction(foreground[:, x], y), compute_fraction(foreground[y], x)


def test_line_plot_marks_peak(gsig, stereo):
    pixels = render_figure(gsig, "xcorr", "right.wav", "left.wav", "--max-lag", 100)
    y_fraction, x_fraction = locate_peak_marker(pixels)
    assert y_fraction < 0.1
    assert x_fraction == pytest.approx(137 / 200, abs=0.003)


def test_heat_map_y_axis_points_down(gsig, tmp_path):
    scene = make_noise((50, 90))
    np.save(tmp_path / "a.npy", scene)
    np.save(tmp_path / "b.npy", scene[10:20, 60:70])
    args = ["xcorr", "a.npy", "b.npy", "--normalize", "zncc"]
    assert locate_peak_marker(render_figure(gsig, *args)) == pytest.approx(
        (10 / 40, 60 / 80), abs=0.005
    )
    plain = render_figure(
        gsig, *args, "--plain", "--size", "81x41", "--cmap", "gray", "--clim=-1:1"
    )
    expected = (compute_zncc(scene, scene[10:20, 60:70]) + 1) * 127.5
    assert np.abs(plain[..., 0] - expected).max() < 2
    small = render_figure(gsig, *args, "--plain", "--size", "9x5", "--cmap", "gray")
    assert np.argwhere(small[..., 0] == 255).tolist() == [[1, 6]]


def test_edited_lags_are_validated(gsig, run_on_array, tmp_path):
    arrays = run_on_array(make_noise(20), "xcorr")
    assert json.loads(str(arrays["meta"]))["transform"]["name"] == "xcorr"
    for lags, expected_error in [
        (arrays["lag"][1:], "needs 39 lags"),
        (arrays["lag"] * 2, "steps of 1"),
    ]:
        np.savez(tmp_path / "c.npz", **arrays | {"lag": lags})
        for output_format in ["csv", "png"]:
            assert expected_error in gsig.expect_error("convert", "c.npz", "--to", output_format)


@pytest.mark.parametrize(
    ("command", "expected_parts"),
    [
        ("left.wav fast.wav", ["left.wav", "8000", "fast.wav", "44100"]),
        ("small.pgm large.pgm --normalize zncc", ["small.pgm", "(8, 9)", "large.pgm", "(20, 30)"]),
        ("large.pgm small.pgm --window 4", ["small.pgm", "(8, 9)", "large.pgm", "(20, 30)"]),
        ("large.pgm large.pgm --window 16", ["large.pgm", "32 does not fit"]),
        ("large.pgm stereo.wav", ["large.pgm", "2-D", "stereo.wav is a signal"]),
        ("left.wav large.pgm", ["left.wav", "1-D", "large.pgm is an image"]),
        ("left.wav right.wav --window 8", ["left.wav", "2 axes"]),
        ("stereo.wav three.npy", ["stereo.wav", "(2, 4000)", "three.npy", "(3, 3, 3)"]),
        ("left.wav absent.wav", ["gsig: absent.wav: "]),
        ("left.wav nan.npy", ["gsig: nan.npy: ", "NaN"]),
        ("left.wav stereo.wav --with-channel 3", ["gsig: stereo.wav: no channel 3"]),
        ("stereo.wav --with-channel 3", ["gsig: stereo.wav: no channel 3"]),
        ("left.wav -o c.wav", ["cannot hold a correlation"]),
        ("three.npy -o c.png", ["3-D has no picture"]),
    ],
)
def test_mismatch_error_names_both_operands(gsig, tmp_path, stereo, command, expected_parts):
    wavfile.write(tmp_path / "fast.wav", 44100, stereo[0])
    write_pnm(tmp_path / "small.pgm", np.ones((8, 9), np.uint8))
    write_pnm(tmp_path / "large.pgm", np.ones((20, 30), np.uint8))
    np.save(tmp_path / "three.npy", np.ones((3, 3, 3)))
    np.save(tmp_path / "nan.npy", [1, np.nan])
    message = gsig.expect_error("xcorr", *command.split())
    assert all(part in message for part in expected_parts), message


def test_second_operand_is_not_overwritten(gsig, stereo):
    assert "is the input" in gsig.expect_error(
        "xcorr", "left.wav", "right.wav", "-o", "right.wav", code=2
    )


# The inputs do not exist, so exit status 2 also shows that validation precedes reading.
@pytest.mark.parametrize(
    ("command", "expected_error"),
    [
        ("a b c", "third argument"),
        ("- -", "only once"),
        ("a --normalize zncx", "did you mean 'zncc'"),
        ("a --max-lag -1", "a whole number from 0"),
        ("a --normalize phat --method direct", "leave out --method"),
        ("a --dims 4", "3 axes at most"),
        ("a --gray --with-channel 1", "give one of them"),
        ("a --peak -o p.wav", "a table, which wav cannot hold"),
        ("a --peak then cwt", "makes a table"),
        ("a b --search 64", "add --window"),
        ("a b --overlap 0", "add --window"),
        ("a b --passes 2", "add --window"),
        ("a --window 32", "second frame"),
        ("a b --window 3", "4 or more"),
        ("a b --window 32 --overlap 32", "below --window 32"),
        ("a b --window 32 --search 33", "34 or more"),
        ("a b --window 32 --passes 0", "from 1"),
        ("a b --window 32 --peak", "--peak does not apply"),
        ("a b --window 32 --mode full", "--mode does not apply"),
        ("a b --window 32 --max-lag 0", "--max-lag does not apply"),
        ("a b --window 32 --normalize none", "always zncc"),
        ("a b --window 32 --dims 3", "always 2-D"),
    ],
)
def test_usage_error_includes_hint(gsig, command, expected_error):
    assert expected_error in gsig.expect_error("xcorr", *command.split(), code=2)


@pytest.mark.parametrize("scale", [1e-25, 1e25])
def test_zncc_and_peak_handle_extreme_float32_scales(gsig, tmp_path, device, scale):
    a = make_noise(300) * np.float32(scale)
    np.save(tmp_path / "a.npy", a)
    np.save(tmp_path / "b.npy", a[70:120])
    args = ("xcorr", "a.npy", "b.npy", "--device", device)
    result = np.load(io.BytesIO(gsig(*args, "--normalize=zncc").stdout))
    assert_close(result["data"], compute_zncc(a, a[70:120]), 1e-4)
    row = read_table(gsig(*args, "--peak", "--normalize=none"))[0]
    assert round(row["lag"]) == 70
    assert row["value"] == pytest.approx((to_double(a[70:120]) ** 2).sum(), rel=1e-5, abs=0)
