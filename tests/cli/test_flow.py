"""Displacement fields, against known motions, the definition and OpenPIV."""

import io

import numpy as np
import pytest
from helpers import read_table
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image
from scipy import ndimage

SIDE = 256
COLUMNS = ("y", "x", "dy", "dx", "peak", "ratio", "valid")
BLUE, ORANGE = (-1, 0, 1), (1, 0, -1)  # RGB weights that sum to zero on gray


def make_particle_pair(motion, shape=(SIDE, SIDE)):
    """Returns two 8-bit frames of 3 px Gaussian particles, displaced by motion(y, x)."""
    rng = np.random.default_rng(0)
    count = round(0.04 * (shape[0] + 32) * (shape[1] + 32))
    y, x = (rng.uniform(-16, side + 16, count) for side in shape)
    brightness = rng.uniform(80, 160, count)

    def render_frame(y, x):
        y_profiles, x_profiles = (
            np.exp(-8 * ((np.arange(side)[:, None] - centres) / 3) ** 2)
            for side, centres in zip(shape, (y, x), strict=True)
        )
        return np.rint((y_profiles * brightness) @ x_profiles.T).clip(0, 255).astype(np.uint8)

    dy, dx = motion(y, x)
    return render_frame(y, x), render_frame(y + dy, x + dx)


def compute_vortex_motion(y, x):
    """A Lamb-Oseen vortex that moves particles by up to 4 px, at 54 px from the centre."""
    y, x = y - SIDE / 2, x - SIDE / 2
    squared = y**2 + x**2
    angular_speed = 300 * -np.expm1(-squared / 48**2) / squared
    return angular_speed * x, -angular_speed * y


def compute_rms_error(table, motion):
    dy, dx = motion(table["y"], table["x"])
    return np.sqrt(np.mean((table["dy"] - dy) ** 2 + (table["dx"] - dx) ** 2))


@pytest.fixture
def run_xcorr(gsig, tmp_path):
    """Runs xcorr on two frames."""

    def call(frames, *flags):
        np.save(tmp_path / "a.npy", frames[0])
        np.save(tmp_path / "b.npy", frames[1])
        return gsig("xcorr", "a.npy", "b.npy", *flags)

    return call


@pytest.fixture
def compute_flow(run_xcorr, device):
    return lambda frames, *flags: read_table(run_xcorr(frames, "--device", device, *flags))


@pytest.mark.parametrize("shift", [(0, 0), (0.25, -0.5), (3.3, 1.1), (-5.7, 8.4)], ids=str)
@pytest.mark.parametrize("passes", [1, 3])
def test_xcorr_measures_uniform_shift(compute_flow, shift, passes):
    table = compute_flow(make_particle_pair(lambda y, x: shift), "--window", 32, "--passes", passes)
    assert table.dtype.names == COLUMNS
    assert compute_rms_error(table, lambda y, x: shift) < 0.05
    assert table["valid"].all()


def test_xcorr_resolves_vortex_in_three_passes(compute_flow):
    frames = make_particle_pair(compute_vortex_motion)
    one_pass_error, three_pass_error = (
        compute_rms_error(
            compute_flow(frames, "--window", 32, "--passes", n), compute_vortex_motion
        )
        for n in (1, 3)
    )
    assert three_pass_error < 0.1
    assert three_pass_error < one_pass_error


@pytest.mark.parametrize(
    ("flags", "window", "search", "step"),
    [
        ("--window 16", 16, 32, 8),
        ("--window 20 --search 26 --overlap 0", 20, 26, 20),
        ("--window 9 --search 15 --overlap 2 --normalize zncc", 9, 15, 7),
    ],
)
def test_xcorr_vectors_match_definition(compute_flow, flags, window, search, step):
    # Noise ensures that no window is constant.
    noise = np.random.default_rng(1).uniform(0, 9, (2, 70, 95))
    a, b = (make_particle_pair(lambda y, x: (1.3, -0.6), (70, 95)) + noise).astype(np.float32)
    table = compute_flow((a, b), *flags.split())
    margin = (search - window) // 2
    corners = [(y, x) for y in range(0, 71 - search, step) for x in range(0, 96 - search, step)]
    centres = np.array(corners) + (search - 1) / 2
    assert np.array_equal(np.column_stack([table["y"], table["x"]]), centres)
    for row, (y, x) in zip(table, corners, strict=True):
        template = a[y + margin :, x + margin :][:window, :window].ravel()
        windows = sliding_window_view(b[y : y + search, x : x + search], (window, window))
        surface = np.corrcoef(template, windows.reshape(-1, template.size))[0, 1:]
        surface = surface.reshape(windows.shape[:2])
        top, left = np.unravel_index(surface.argmax(), surface.shape)
        assert row["peak"] == pytest.approx(surface.max(), abs=1e-4)
        assert row["ratio"] >= 1
        for name, profile, peak_index in [
            ("dy", surface[:, left], top),
            ("dx", surface[top], left),
        ]:
            if 0 < peak_index < len(profile) - 1:
                neighborhood = profile[peak_index - 1 : peak_index + 2]
                square, linear, _ = np.polyfit(
                    [-1, 0, 1], np.log(neighborhood) if neighborhood.min() > 0 else neighborhood, 2
                )
                assert row[name] == pytest.approx(
                    peak_index - margin - linear / (2 * square), abs=2e-3
                )


def make_pair_with_outlier():
    """Motion is dy = 2 everywhere, except dx = -6 in the window at row 2, column 3."""
    a, b = make_particle_pair(lambda y, x: (2, 0))
    b[80:112, 106:138] = a[80:112, 112:144]
    return a, b


def test_xcorr_marks_outlier_invalid(compute_flow):
    table = compute_flow(make_pair_with_outlier(), "--window", 32, "--overlap", 0)
    (outlier,) = table[(table["y"] == 95.5) & (table["x"] == 127.5)]
    assert (outlier["dy"], outlier["dx"]) == pytest.approx((0, -6), abs=0.1)
    assert not outlier["valid"]
    assert table["valid"].sum() == len(table) - 1


@pytest.mark.parametrize("passes", [1, 2])
def test_xcorr_yields_zero_for_flat_windows(compute_flow, passes):
    a, b = make_particle_pair(lambda y, x: (1, 2))
    a[:, 128:] = b[:, 128:] = 9
    table = compute_flow((a, b), "--window", 32, "--passes", passes)
    assert all(np.isfinite(table[name]).all() for name in COLUMNS)
    flat = table[table["x"] > 128 + 16]
    assert len(flat) > 0
    assert not any(flat[name].any() for name in ["dy", "dx", "peak", "ratio"])


def test_xcorr_tracks_low_contrast_particles_on_large_offset(compute_flow):
    frames = [
        frame // 8 + np.uint16(60_000) for frame in make_particle_pair(lambda y, x: (1.4, -2.2))
    ]
    assert compute_rms_error(compute_flow(frames, "--window", 32), lambda y, x: (1.4, -2.2)) < 0.05


def test_xcorr_assigns_one_channel_per_stacked_pair(compute_flow):
    a, b = make_particle_pair(lambda y, x: (2, -1), (96, 96))
    table = compute_flow((np.stack([a, b]), np.stack([b, a])), "--window", 32, "--dims", 2)
    assert table.dtype.names == ("channel", *COLUMNS)
    assert list(table["channel"]) == [1] * 9 + [2] * 9
    assert table["dy"] == pytest.approx([2] * 9 + [-2] * 9, abs=0.05)


@pytest.fixture
def real_field(gsig, data_directory, device):
    frames = [data_directory / "images" / f"flow_{name}.bmp" for name in "ab"]
    flags = ["--window", 32, "--search", 64, "--overlap", 16, "--device", device]
    return frames, read_table(gsig("xcorr", *frames, *flags))


def test_xcorr_real_pair_has_expected_medians(real_field):
    _, table = real_field
    assert len(table) == 560
    assert np.median(table["dy"]) == pytest.approx(5.20, abs=0.1)
    assert np.median(table["dx"]) == pytest.approx(-0.12, abs=0.1)


def test_xcorr_real_pair_agrees_with_openpiv(real_field):
    pyprocess = pytest.importorskip("openpiv.pyprocess")
    frames, table = real_field
    a, b = (np.asarray(Image.open(path).convert("L"), np.int32) for path in frames)
    # OpenPIV's overlap is that of the search areas.
    dx, dy, _ = pyprocess.extended_search_area_piv(
        a, b, window_size=32, search_area_size=64, overlap=48
    )
    assert dx.size == len(table)
    assert np.median(np.hypot(table["dy"] - dy.ravel(), table["dx"] - dx.ravel())) < 0.2


def decode_png(process):
    return np.asarray(Image.open(io.BytesIO(process.stdout))).astype(int)


def find_arrows(image, color):
    """Returns the (row, column) coordinates of the pixels of each arrow."""
    labels, count = ndimage.label(image @ color > 80, np.ones((3, 3)))
    return [np.argwhere(labels == label) for label in range(1, count + 1)]


def test_xcorr_arrows_start_at_centres_and_point_along_motion(run_xcorr):
    flags = ["--window", 32, "--overlap", 0, "--plain", "--size", "1024x1024", "--to", "png"]
    image = decode_png(run_xcorr(make_pair_with_outlier(), *flags))
    scale = 1023 / 255
    valid, (invalid,) = find_arrows(image, BLUE), find_arrows(image, ORANGE)
    assert len(valid) == 48
    assert valid[0][:, 0].min() == pytest.approx(31.5 * scale, abs=3)
    assert np.ptp(valid[0][:, 0]) > 2 * np.ptp(valid[0][:, 1])
    assert invalid[:, 1].max() == pytest.approx(127.5 * scale, abs=3)
    assert invalid[:, 0].mean() == pytest.approx(95.5 * scale, abs=1)


def test_xcorr_decimates_dense_arrows_and_preserves_aspect_ratio(run_xcorr):
    frames = make_particle_pair(lambda y, x: (0, 1), (128, 256))
    flags = ["--window", 16, "--overlap", 14, "--plain", "--size", "512x512", "--to", "png"]
    image = decode_png(run_xcorr(frames, *flags))
    # Of 49 x 113 vectors at a 4 px pitch, every fourth is drawn along each axis.
    assert len(find_arrows(image, BLUE)) == pytest.approx(13 * 29, rel=0.02)  # a few overlap
    assert list(np.flatnonzero(image[:, 0, 0] < 255)[[0, -1]]) == [128, 383]
    assert np.corrcoef(image[128:148:2, ::2, 0].ravel(), frames[0][:10].ravel())[0, 1] > 0.8


def test_xcorr_saved_field_is_drawn_with_scale_key(gsig, run_xcorr):
    saved = run_xcorr(
        make_pair_with_outlier(), "--window", 32, "--overlap", 0, "--to", "npz"
    ).stdout
    image = decode_png(gsig("convert", "--to", "png", stdin=saved))
    key, *field = (np.ptp(arrow, axis=0).max() for arrow in find_arrows(image, BLUE))
    assert len(field) == 48
    assert key == pytest.approx(np.median(field), rel=0.1)  # both represent 2 px
