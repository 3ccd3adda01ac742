"""align, on frames with known shifts."""

import io

import numpy as np
import pytest
import tifffile
from helpers import (
    assert_close,
    assert_same,
    encode_npy,
    list_files,
    load_array,
    read_arrays,
    read_axes,
    write_imagej,
)
from PIL import Image
from scipy import ndimage


def make_texture(shape, sigma, seed=0):
    values = ndimage.gaussian_filter(
        np.random.default_rng(seed).normal(size=shape), sigma, mode="wrap"
    )
    return values / values.std()


def make_shifted_frames(scene, shifts, margin=24):
    """Returns one frame per shift: `scene` translated by it and cropped by `margin`."""
    inner = (slice(margin, -margin),) * scene.ndim
    spectrum = np.fft.fftn(scene)
    return np.array(
        [np.fft.ifftn(ndimage.fourier_shift(spectrum, shift)).real[inner] for shift in shifts]
    )


def make_shifts(dims, count=5, max_shift=12):
    return np.vstack(
        [np.zeros(dims), np.random.default_rng(1).uniform(-max_shift, max_shift, (count - 1, dims))]
    )


def read_shifts(directory):
    table = np.atleast_1d(
        np.genfromtxt(directory / "shifts.csv", delimiter=",", names=True, dtype=None)
    )
    return table, np.transpose(
        [table[name] for name in ("lag", "dz", "dy", "dx") if name in table.dtype.names]
    )


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(
    ("shape", "sigma"),
    [((9000,), 2), ((150, 161), 1), ((340, 400), 2), ((570, 600), (1, 3)), ((88, 90, 190), 1.5)],
)
def test_shift_estimate_is_robust_to_noise_and_brightness(
    run_on_array, tmp_path, device, shape, sigma, dtype
):
    shifts, rng = make_shifts(len(shape)), np.random.default_rng(2)
    clean = make_shifted_frames(make_texture(shape, sigma), shifts)
    frames = [
        (1 + i / 3) * (frame + 0.2 * rng.normal(size=frame.shape)) + 500 * i
        for i, frame in enumerate(clean)
    ]
    run_on_array(np.array(frames, dtype), "align", "--shifts", "shifts.csv", "--device", device)
    table, actual = read_shifts(tmp_path)
    assert table["valid"].all()
    assert abs(actual - shifts).max() < 0.05


def test_shift_estimate_is_accurate_for_diagonal_texture(run_on_array, tmp_path, device):
    scene = ndimage.convolve(make_texture((300, 300), 1.2), np.eye(9), mode="wrap")
    run_on_array(
        make_shifted_frames(scene, make_shifts(2)),
        "align",
        "--shifts",
        "shifts.csv",
        "--device",
        device,
    )
    assert abs(read_shifts(tmp_path)[1] - make_shifts(2)).max() < 0.03


@pytest.mark.parametrize(
    ("shape", "tolerance"), [((5000,), 1e-3), ((200, 333), 3e-3), ((80, 81, 82), 4e-3)]
)
def test_frames_are_registered_to_first_frame(run_on_array, device, shape, tolerance):
    frames = make_shifted_frames(
        make_texture(shape, 2.5), make_shifts(len(shape), max_shift=5)
    ).astype("f4")
    result = run_on_array(frames, "align", "--device", device)["data"]
    assert_same(result[0], frames[0])
    inner = (slice(None), *[slice(10, -10)] * len(shape))
    assert_close(result[inner], np.broadcast_to(frames[0], frames.shape)[inner], tolerance)


def test_integer_shifts_copy_samples_and_replicate_edge(gsig, tmp_path, device):
    scene = (1000 + 200 * make_texture((140, 140), 2)).astype("u2")
    frames = np.array([scene[10 + 3 * i :, 10 + i :][:96, :96] for i in range(4)])
    write_imagej(tmp_path / "movie.tif", frames, "TYX", finterval=30)
    args = ["align", "movie.tif", "--with", "first", "--device", device]
    assert not gsig(*args, "--shifts", "shifts.csv", "-o", "steady.tif").stderr
    table, actual = read_shifts(tmp_path)
    assert table.dtype.names == ("frame", "dy", "dx", "value", "valid", "dy_um", "dx_um")
    assert_same(actual, np.outer(np.arange(4), [-3, -1]))
    assert_same(
        tifffile.imread(tmp_path / "steady.tif")[3],
        np.pad(frames[3], ((9, 0), (3, 0)), "edge")[:96, :96],
    )
    gsig(*args, "--crop", "-o", "cropped.tif")
    assert_same(tifffile.imread(tmp_path / "cropped.tif"), np.array([frames[0, 9:, 3:]] * 4))
    assert read_axes(gsig, stdin=gsig(*args, "--crop").stdout)[1]["start"] == pytest.approx(1.8)


@pytest.mark.parametrize(
    ("size", "sigma", "contrast"), [(128, 2, 30), (128, 1, 5), (128, 2, 200), (400, 4, 20)]
)
@pytest.mark.parametrize("origin", ["first", "next"])
def test_stationary_illumination_does_not_bias_shifts(
    run_on_array, tmp_path, device, size, sigma, contrast, origin
):
    shifts = np.array([(0, 0), (-3, 2), (5.5, -4), (-6, -6.3)])
    profile = np.exp(-((np.arange(size) / size - 0.5) ** 2) / (2 * 0.35**2))
    scenes = 1000 + contrast * make_shifted_frames(make_texture((size + 48,) * 2, sigma), shifts)
    frames = np.outer(profile, profile) * scenes + np.random.default_rng(2).normal(
        0, 2, scenes.shape
    )
    run_on_array(
        frames.astype("f4"), "align", "--with", origin, "--shifts", "shifts.csv", "--device", device
    )
    table, actual = read_shifts(tmp_path)
    assert table["valid"].all()
    assert abs(actual - shifts + shifts[0 if origin == "first" else -1]).max() < 0.15


def test_delay_estimate_is_robust_to_common_baseline_drift(run_on_array, tmp_path, device):
    channels = make_shifted_frames(make_texture((3048,), 2), [(0,), (17,)]) + 200 * np.hanning(3000)
    run_on_array(channels, "align", "--shifts", "shifts.csv", "--device", device)
    assert abs(read_shifts(tmp_path)[1].ravel() - (0, 17)).max() < 0.05


def test_shift_estimate_is_robust_to_fixed_vignette(gsig, tmp_path, device):
    detail = ndimage.laplace(ndimage.laplace(make_texture((400, 400), 0.7)))
    vignette = np.outer(*[np.hanning(352)] * 2)
    frames = make_shifted_frames(detail / detail.std(), [(0, 0), (15, -11)]) + 8 * vignette
    np.save(tmp_path / "b.npy", frames[0])
    gsig(
        "align",
        "--with",
        "b.npy",
        "--shifts",
        "shifts.csv",
        "--device",
        device,
        stdin=encode_npy(frames[1]),
    )
    assert abs(read_shifts(tmp_path)[1] - (15, -11)).max() < 0.05


@pytest.mark.parametrize("sigma", [0.5, 3, 10])
@pytest.mark.parametrize("origin", ["first", "next"])
def test_unmatched_frame_is_unchanged_and_marked_invalid(gsig, tmp_path, device, sigma, origin):
    shifts = make_shifts(2, 8).round()
    frames = make_shifted_frames(make_texture((250, 250), sigma), shifts)
    frames[2], frames[4], frames[5] = (
        7,
        make_texture((202, 202), sigma, 5),
        make_texture((202, 202), 0.1, 6),
    )
    process = gsig(
        "align",
        "--with",
        origin,
        "--shifts",
        "shifts.csv",
        "--device",
        device,
        stdin=encode_npy(frames),
    )
    assert "3 of its 8 frames" in process.stderr
    table, actual = read_shifts(tmp_path)
    valid = table["valid"] == 1
    assert list(np.flatnonzero(~valid)) == [2, 4, 5]
    assert (
        abs(actual - valid[:, None] * (shifts - shifts[0 if origin == "first" else -1])).max()
        < 0.05
    )
    assert_same(read_arrays(process)["data"][~valid], frames[~valid])


def test_shift_beyond_max_lag_is_marked_invalid(gsig, tmp_path, device):
    frames = make_shifted_frames(make_texture((300, 300), 4), [(0, 0), (3, 4), (2, 11)])
    process = gsig(
        "align",
        "--max-lag",
        6,
        "--shifts",
        "shifts.csv",
        "--device",
        device,
        stdin=encode_npy(frames),
    )
    assert "within --max-lag" in process.stderr
    assert list(read_shifts(tmp_path)[0]["valid"]) == [1, 1, 0]


def test_directory_of_color_frames_writes_one_shift_table(gsig, tmp_path, device):
    (tmp_path / "frames").mkdir()
    scene = np.stack(
        [128 + 25 * make_texture((200, 200), 2, seed) for seed in range(3)], -1
    ).astype("u1")
    for i in range(3):
        Image.fromarray(scene[5 * i :, 2 * i :][:150, :150]).save(tmp_path / f"frames/{i}.png")
    gsig(
        "align",
        "frames/",
        "--with",
        "first",
        "--shifts",
        "shifts.csv",
        "-o",
        "steady/{}.png",
        "--device",
        device,
    )
    table, actual = read_shifts(tmp_path)
    assert list(table["file_"]) == [f"frames/{i}.png" for i in range(3)]
    assert_same(actual, np.outer(np.arange(3), [-5, -2]))
    assert list_files(tmp_path / "steady") == ["0.png", "1.png", "2.png"]
    assert_same(np.asarray(Image.open(tmp_path / "steady/2.png"))[10:, 4:], scene[10:150, 4:150])


def test_movie_channels_share_one_shift(gsig, tmp_path, device):
    shifts = make_shifts(2, 3).round()
    frames = make_shifted_frames(make_texture((150, 150), 2), shifts).astype("f4")
    write_imagej(tmp_path / "x.tif", np.stack([frames, 0 * frames, 2 * frames], 1), "TCYX")
    gsig("align", "x.tif", "--shifts", "shifts.csv", "--crop", "-o", "y.tif", "--device", device)
    assert abs(read_shifts(tmp_path)[1] - shifts).max() < 0.01
    result = load_array(gsig, "y.tif")
    assert_close(result, np.broadcast_to(result[:, :1], result.shape))


def test_long_stack_streams_under_memory_limit(gsig, tmp_path, device):
    scene = (3000 + 300 * make_texture((300, 500), 2)).astype("u2")
    tifffile.imwrite(
        tmp_path / "x.tif", np.array([scene[i % 7 :, i % 5 :][:256, :448] for i in range(150)])
    )
    process = gsig(
        "align", "x.tif", "--crop", "--max-memory", "16M", "--to", "npy", "--device", device
    )
    assert (np.load(io.BytesIO(process.stdout)) == scene[6:256, 4:448]).all()


@pytest.mark.parametrize(
    ("options", "code", "expected_error"),
    [
        ("one.png", 1, "it has one frame"),
        ("four.npy two.npy --dims 2", 1, "a reference has one, or one for each"),
        ("four.npy --max-lag 2mm", 1, "--spacing"),
        ("four.npy --shifts four.npy", 2, "written as CSV"),
        ("four.npy --shifts x.csv -o x.csv", 2, "also an output"),
        ("four.npy --shifts x.csv -o x.npy --resume", 2, "--resume skips"),
    ],
)
def test_invalid_request_fails_with_one_line_error(gsig, tmp_path, options, code, expected_error):
    frames = make_texture((4, 30, 30), 1)
    np.save(tmp_path / "four.npy", frames), np.save(tmp_path / "two.npy", frames[:2])
    Image.new("L", (30, 30)).save(tmp_path / "one.png")
    assert expected_error in gsig.expect_error("align", *options.split(), code=code)
