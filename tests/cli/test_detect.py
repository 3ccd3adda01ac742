import io
import json

import numpy as np
import pytest
from helpers import encode_npy, read_table
from PIL import Image
from scipy import ndimage, signal
from scipy.io import wavfile


def make_noise(shape, dtype=np.float64):
    return np.random.default_rng(0).standard_normal(shape).astype(dtype)


def make_smooth_noise(shape, dtype=np.float64):
    x = ndimage.gaussian_filter(make_noise(shape), 2)
    return (x / x.std()).astype(dtype)


def make_spiral(side):
    y, x = np.ogrid[:side, :side]
    ring = np.minimum(np.minimum(y, side - 1 - y), np.minimum(x, side - 1 - x))
    return (ring % 2 == 1) != ((ring > 0) & (y == ring + 1) & (x == ring))


def stack_coordinates(table, names="zyx"):
    return np.column_stack([table[name] for name in names if name in table])


def get_stdout_lines(process):
    return process.stdout.decode().splitlines()


@pytest.fixture
def run_to_table(run_on_array, device):
    return lambda x, *args: run_on_array(x, *args, "--device", device, "--to", "npz")


def test_peaks_of_signal_with_plateaus_equal_find_peaks(run_to_table):
    x = np.repeat(
        np.round(make_noise(30_000)), np.random.default_rng(1).choice([1, 1, 2, 70], 30_000)
    )
    actual = run_to_table(x.astype(np.int16), "peaks", "--above", -0.5, "--fs", 100)
    expected = signal.find_peaks(x, height=-0.5)[0]
    np.testing.assert_array_equal(actual["index"], expected, strict=True)
    np.testing.assert_array_equal(actual["time"], expected / 100, strict=True)
    np.testing.assert_array_equal(actual["value"], x[expected].astype(np.float32), strict=True)


@pytest.mark.parametrize("distance", [3, 50, 10**15])
def test_min_distance_equals_find_peaks(run_to_table, distance):
    x = make_noise(20_000)
    expected = signal.find_peaks(x, distance=min(distance, len(x)))[0]
    np.testing.assert_array_equal(
        run_to_table(x, "peaks", "--min-distance", distance)["index"], expected
    )


def test_top_sorts_by_descending_value_per_channel(run_to_table):
    x = make_noise((2, 50_000), np.float32)
    actual = run_to_table(x, "peaks", "--top", 7, "--dims", 1)
    assert list(actual["channel"]) == [1] * 7 + [2] * 7
    for row, indices in zip(x, actual["index"].reshape(2, 7), strict=True):
        assert list(indices) == sorted(signal.find_peaks(row)[0], key=lambda i: -row[i])[:7]


@pytest.mark.parametrize("shape", [(700, 900), (30, 50, 140)])
def test_peaks_are_larger_than_all_their_neighbours(run_to_table, shape):
    x = make_noise(shape, np.float32)
    footprint = np.ones([3] * x.ndim, bool)
    footprint[(1,) * x.ndim] = False
    largest = ndimage.maximum_filter(x, footprint=footprint, mode="constant", cval=np.inf)
    np.testing.assert_array_equal(
        stack_coordinates(run_to_table(x, "peaks")), np.argwhere(x > largest)
    )


def test_peaks_match_scikit_image_local_maxima(run_to_table):
    morphology = pytest.importorskip("skimage.morphology")
    x = np.round(make_smooth_noise((300, 400)) * 2)
    labels, count = ndimage.label(morphology.local_maxima(x, allow_borders=False), np.ones((3, 3)))
    actual = run_to_table(x, "peaks")
    assert sorted(labels[actual["y"], actual["x"]]) == list(range(1, count + 1))


def test_subpixel_peak_equals_gaussian_center(run_to_table):
    z, y, x = np.ogrid[:9, :20, :30]
    bump = np.exp(-((z - 4.2) ** 2 + (y - 7.6) ** 2 + (x - 20.45) ** 2) / 9)
    actual = run_to_table(bump, "peaks", "--subpixel", "--top", 1)
    np.testing.assert_allclose(stack_coordinates(actual), [[4.2, 7.6, 20.45]], atol=1e-9)


@pytest.mark.parametrize("dtype", [np.uint8, np.int32, np.float32, np.complex64, np.complex128])
def test_find_equals_argwhere(run_to_table, dtype):
    x = np.round(abs(make_noise((5, 60, 70)))).astype(dtype)
    x = x * dtype(3 + 4j) if x.dtype.kind == "c" else x
    actual = run_to_table(x, "find")
    np.testing.assert_array_equal(stack_coordinates(actual), np.argwhere(x))
    np.testing.assert_array_equal(actual["value"], abs(x[x != 0]))


@pytest.mark.parametrize(
    ("values", "dtype", "above"),
    [
        ([2**30, 2**30 + 1], np.int32, 2**30),
        ([2**53 - 1, 2**53], np.int64, 2**53 - 1),
        ([1, 1 + 2**-52], np.float64, 1),
        ([-4, -3], np.int8, -3.0000000001),
        ([4, 5], np.float32, 4.9999999999),
    ],
)
def test_thresholds_are_exact(run_to_table, values, dtype, above):
    actual = run_to_table(
        np.array(values, dtype), "find", "--above", above, "--precision", "single"
    )
    assert list(actual["index"]) == [1]


@pytest.mark.parametrize(
    ("shape", "connectivity", "rank"),
    [
        ((600, 700), 8, 2),
        ((600, 700), 4, 1),
        *(((30, 40, 130), n, r) for n, r in [(6, 1), (18, 2), (26, 3)]),
    ],
)
def test_regions_equal_scipy(run_to_table, shape, connectivity, rank):
    x = make_smooth_noise(shape) + 0.3 * make_noise(shape)
    actual = run_to_table(x, "regions", "--above", 0.5, "--connectivity", connectivity)
    labels, count = ndimage.label(x > 0.5, ndimage.generate_binary_structure(x.ndim, rank))
    label_ids = np.arange(1, count + 1)
    np.testing.assert_array_equal(actual["labels"], labels, strict=True)
    np.testing.assert_array_equal(actual["label"], label_ids, strict=True)
    np.testing.assert_array_equal(actual["area"], np.bincount(labels.ravel())[1:])
    np.testing.assert_array_equal(actual["max"], ndimage.maximum(x, labels, label_ids))
    np.testing.assert_allclose(actual["sum"], ndimage.sum_labels(x, labels, label_ids), 1e-11)
    np.testing.assert_allclose(
        stack_coordinates(actual), ndimage.center_of_mass(x > 0.5, labels, label_ids), 1e-11
    )
    weighted = stack_coordinates(actual, [f"weighted_{name}" for name in "zyx"])
    np.testing.assert_allclose(weighted, ndimage.center_of_mass(x, labels, label_ids), 1e-11)
    boxes = [
        [s.start for s in box] + [s.stop - 1 for s in box] for box in ndimage.find_objects(labels)
    ]
    box_columns = ["front", "top", "left", "back", "bottom", "right"]
    np.testing.assert_array_equal(stack_coordinates(actual, box_columns), boxes)


@pytest.mark.parametrize("name", ["spiral", "checkerboard", "full", "percolating"])
@pytest.mark.parametrize("rank", [1, 2])
def test_labels_of_pathological_shapes_equal_scipy(run_to_table, name, rank):
    mask = {
        "spiral": make_spiral(1025),
        "checkerboard": np.indices((500, 777)).sum(0) % 2 == 1,
        "full": np.ones((1500, 1500), bool),
        "percolating": make_noise((1000, 1000)) > [-0.24, 0.23][rank - 1],
    }[name]
    actual = run_to_table(mask.astype(np.uint8), "regions", "--connectivity", rank)
    labels, _ = ndimage.label(mask, ndimage.generate_binary_structure(2, rank))
    np.testing.assert_array_equal(actual["labels"], labels)
    np.testing.assert_array_equal(actual["area"], np.bincount(labels.ravel())[1:])


def test_regions_output_is_independent_of_thread_count(run_to_table):
    x = make_noise((900, 900), np.float32)
    first, second = (
        run_to_table(x, "regions", "--above", 0.1, "-j", threads) for threads in (1, 3)
    )
    assert all(first[name].tobytes() == second[name].tobytes() for name in first)


def test_min_area_renumbers_labels_per_channel(run_to_table):
    x = np.array([[1, 0, 1, 1, 0, 2, 2, 2], [3, 0, 0, 0, 4, 4, 0, 1]], np.uint8)
    actual = run_to_table(x, "regions", "--min-area", 2, "--dims", 1)
    assert actual["labels"].tolist() == [[0, 0, 1, 1, 0, 2, 2, 2], [0, 0, 0, 0, 1, 1, 0, 0]]
    rows = stack_coordinates(actual, ["channel", "label", "first", "last", "sum"])
    assert rows.tolist() == [[1, 1, 2, 3, 2], [1, 2, 5, 7, 6], [2, 1, 4, 5, 8]]


@pytest.mark.parametrize(
    ("dtype", "scale"),
    [(np.uint8, 20), (np.int16, 3000), (np.int32, 50_000), (np.float32, 1), (np.float64, 1)],
)
def test_otsu_equals_scikit_image_per_channel(run_to_table, dtype, scale):
    filters = pytest.importorskip("skimage.filters")
    x = ((make_smooth_noise((6, 200, 300)) + (6 if dtype == np.uint8 else 0)) * scale).astype(dtype)
    x[-1] = 7
    actual = run_to_table(x, "regions", "--above", "otsu", "--dims", 2)
    expected = np.array([filters.threshold_otsu(plane) for plane in x])
    assert json.loads(str(actual["meta"]))["transform"]["thresholds"] == expected.tolist()
    np.testing.assert_array_equal(actual["labels"] > 0, x > expected[:, None, None])


@pytest.mark.parametrize("dtype", [np.uint8, np.int32, np.float32])
def test_otsu_is_same_on_every_device(run_on_array, run_to_table, dtype):
    x = (abs(make_smooth_noise((3, 200, 300))) * (9000 if dtype == np.int32 else 40)).astype(dtype)
    args = ["regions", "--above", "otsu", "--dims", 2]
    cpu_result = run_on_array(x, *args, "--device", "cpu", "--to", "npz", "-j", 1)
    actual = run_to_table(x, *args)
    assert actual["meta"] == cpu_result["meta"]
    np.testing.assert_array_equal(actual["labels"], cpu_result["labels"])


@pytest.mark.parametrize("step", [1, 4])
def test_cwt_burst_has_expected_time_and_frequency(gsig, tmp_path, device, step):
    t = np.arange(4000) / 1000
    burst = np.exp(-((t - 2.5) ** 2) / 0.02) * np.cos(2 * np.pi * 60 * t)
    wavfile.write(tmp_path / "burst.wav", 1000, burst.astype(np.float32))
    cwt = ["cwt", "burst.wav", "--step", step, "--device", device, "then"]
    for search in (["peaks", "--top", 1, "--subpixel"], ["regions", "--above", 0.5]):
        actual = np.genfromtxt(get_stdout_lines(gsig(*cwt, *search)), delimiter=",", names=True)
        assert actual["time"] == pytest.approx(2.5, abs=0.002)
        assert actual["freq"] == pytest.approx(60, rel=0.02)


@pytest.mark.parametrize(
    ("shift", "names"), [((-7,), ["lag"]), ((3, -5), ["lag_y", "lag_x"])], ids=["signal", "image"]
)
def test_xcorr_peaks_have_lag_columns(run_to_table, tmp_path, shift, names):
    x = make_noise([60] * len(shift))
    np.save(tmp_path / "b.npy", x)
    shifted = np.roll(x, shift, range(x.ndim))
    actual = run_to_table(shifted, "xcorr", "b.npy", "then", "peaks", "--top", 1)
    np.testing.assert_array_equal(stack_coordinates(actual, names), np.array([shift]), strict=True)


def test_color_is_converted_to_luma(gsig, tmp_path):
    pixels = np.zeros((5, 6, 3), np.uint8)
    pixels[2, 3] = 100
    Image.fromarray(pixels).save(tmp_path / "dot.png")
    assert get_stdout_lines(gsig("peaks", "dot.png")) == ["y,x,value", "2,3,100"]


@pytest.mark.parametrize(
    ("command", "shape", "header"),
    [
        ("peaks", (2,), "index,time,value"),
        ("peaks", (9, 9, 9), "z,y,x,value"),
        ("find", (9, 9), "y,x,value"),
        ("regions", (9, 9), "label,area,y,x,weighted_y,weighted_x,sum,max,top,left,bottom,right"),
    ],
)
def test_no_detections_yields_header_only(gsig, tmp_path, device, command, shape, header):
    np.save(tmp_path / "x.npy", np.zeros(shape))
    options = ["--subpixel", "--top", 3] if command == "peaks" else []
    assert get_stdout_lines(gsig(command, "x.npy", "--device", device, *options)) == [header]


def test_array_output_format_writes_label_image(gsig, tmp_path, device):
    np.save(tmp_path / "x.npy", np.array([[5.0, 0, -2], [5, 0, 0]]))
    process = gsig("regions", "x.npy", "--device", device, "--to", "npy")
    assert np.load(io.BytesIO(process.stdout)).tolist() == [[1, 0, 2], [1, 0, 0]]


@pytest.mark.parametrize(
    ("x", "args", "code", "message"),
    [
        (np.ones((3, 3)), ["peaks", "--above", "otsu"], 2, "expected a number"),
        (np.ones((3, 3)), ["regions", "--above", "1x"], 2, "a number, otsu, or a level"),
        (np.ones((3, 3)), ["regions", "--connectivity", 5], 2, "4 or 8 for an image"),
        (np.ones((3, 3)), ["regions", "--connectivity", 6], 1, "4 or 8, not 6"),
        (np.ones((3, 3, 3, 3)), ["find"], 1, "3 axes at most"),
        (np.ones(64), ["dwt", "then", "peaks"], 1, "result of dwt"),
        (np.array([2**53 + 1]), ["find"], 1, "beyond 2^53"),
        (np.array([0, 2**30]), ["regions", "--above", "otsu"], 1, "too wide"),
    ],
)
def test_invalid_request_fails_with_one_line_error(gsig, tmp_path, x, args, code, message):
    np.save(tmp_path / "x.npy", x)
    assert message in gsig.expect_error(args[0], "x.npy", *args[1:], code=code)


def test_table_is_rejected_as_input(gsig, tmp_path):
    np.save(tmp_path / "x.npy", np.ones(5))
    actual = gsig("find", "x.npy", "--to", "npz").stdout
    assert "not a table" in gsig.expect_error("peaks", stdin=actual)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("sign", [1, -1])
def test_prominence_and_width_equal_scipy(gsig, device, seed, sign):
    x = np.random.default_rng(seed).normal(size=(2, 3000)).cumsum(1)
    x, distance = (np.round(x), 1) if seed % 2 else (x, 1 + 3 * seed)
    args = [
        "--prominence",
        seed / 2,
        "--min-distance",
        distance,
        "--above=-9",
        *(["--minima"] if sign < 0 else []),
    ]
    table = read_table(gsig("peaks", *args, "--dims", 1, "--device", device, stdin=encode_npy(x)))
    for channel, row in enumerate(x, 1):
        indices, properties = signal.find_peaks(
            sign * row, height=-9 + 1e-9, distance=distance, prominence=seed / 2, width=0
        )
        channel_rows = table[table["channel"] == channel]
        assert list(channel_rows["index"]) == list(indices)
        assert list(channel_rows["value"]) == list(row[indices])
        assert channel_rows["prominence"] == pytest.approx(properties["prominences"])
        assert channel_rows["width"] == pytest.approx(properties["widths"])


def test_top_selects_among_prominent_peaks(gsig):
    x = encode_npy(np.array([0, 9, 8.5, 8.8, 0, 3, 0, 5, 0]))
    assert list(read_table(gsig("peaks", "--prominence", 1, "--top", 2, stdin=x))["index"]) == [
        1,
        7,
    ]
    assert "--dims 1" in gsig.expect_error("peaks", "--prominence", 1, stdin=encode_npy(np.eye(5)))
