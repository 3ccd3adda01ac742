"""Displacement fields with masks, in physical units, and on a grid."""

import numpy as np
import pytest
from helpers import assert_same, read_arrays, read_axes, read_table, write_imagej
from PIL import Image
from scipy import ndimage

ROTATION_PER_FRAME = 0.01  # radians, anticlockwise on screen
WINDOWS = ["--window", 24, "--search", 40, "--passes", 2]


@pytest.fixture
def frames(tmp_path):
    scene = 500 + 300 * ndimage.gaussian_filter(
        np.random.default_rng(0).normal(size=(260, 300)), 1.2
    )
    rotated = np.array(
        [
            ndimage.rotate(scene, np.degrees(ROTATION_PER_FRAME * i), reshape=False, mode="mirror")
            for i in range(4)
        ],
        "f4",
    )
    np.save(tmp_path / "a.npy", rotated[0]), np.save(tmp_path / "b.npy", rotated[1])
    return rotated


@pytest.mark.usefixtures("frames")
def test_rigid_rotation_vorticity_is_twice_angular_rate(gsig, device):
    args = [
        "xcorr",
        "a.npy",
        "b.npy",
        *WINDOWS,
        "--axes",
        "y,x",
        "--spacing",
        "0.5mm",
        "--fs",
        100,
        "--device",
        device,
    ]
    process, table = gsig(*args, "--grid"), read_table(gsig(*args))
    grid = read_arrays(process)
    assert list(grid)[1:] == ["vorticity", "dy", "dx", "vy", "vx"]
    assert np.nanmedian(grid["vorticity"]) == pytest.approx(2 * ROTATION_PER_FRAME * 100, rel=0.02)
    np.testing.assert_allclose(
        grid["vorticity"],
        np.gradient(grid["vx"], 6, axis=0) - np.gradient(grid["vy"], 6, axis=1),
        atol=1e-9,
    )
    assert_same(grid["vx"].ravel(), np.where(table["valid"], table["vx"], np.nan))
    np.testing.assert_allclose(table["vy"], 50 * table["dy"])
    y, _ = read_axes(gsig, stdin=process.stdout)
    assert (y["unit"], y["start"], y["step"]) == ("mm", table["y_mm"][0], 6)


@pytest.mark.usefixtures("frames")
def test_netcdf_round_trips_every_grid_array(gsig):
    args = ["xcorr", "a.npy", "b.npy", *WINDOWS, "--grid"]
    gsig(*args, "-o", "x.nc")
    direct, restored = read_arrays(gsig(*args)), read_arrays(gsig("convert", "x.nc", "--to", "npz"))
    for name in "vorticity", "dy", "dx":
        assert_same(restored[name], direct[name])


@pytest.mark.usefixtures("frames")
@pytest.mark.parametrize("name", ["x.nc", "x.npz"])
def test_axis_options_apply_to_every_grid_array(gsig, tmp_path, name):
    gsig("xcorr", "a.npy", "b.npy", *WINDOWS, "--grid", "-o", name)
    direct = read_arrays(gsig("convert", name, "--to", "npz"))
    transposed = read_arrays(gsig("convert", name, "--axes", "x,y", "--to", "npz"))
    assert_same(transposed["dx"], direct["dx"].T)
    binned = read_arrays(gsig("reduce", name, "--spacing", "1mm", "--mean", "x", "--every", "2mm"))
    np.testing.assert_allclose(binned["dx"][:, 1], np.nanmean(direct["dx"][:, 2:4], 1), rtol=1e-5)


@pytest.mark.parametrize("origin", ["next", "pairs"])
def test_velocity_uses_movie_frame_rate(gsig, tmp_path, frames, origin):
    write_imagej(tmp_path / "x.tif", frames, "TYX", finterval=0.25)
    grid = read_arrays(gsig("xcorr", "x.tif", "--with", origin, *WINDOWS, "--grid"))
    np.testing.assert_allclose(
        np.nanmedian(grid["vorticity"], (1, 2)), 8 * ROTATION_PER_FRAME, rtol=0.02
    )
    np.testing.assert_allclose(grid["vx"], grid["dx"] * 0.2 * 4, rtol=1e-6)


def test_mask_excludes_stationary_object(gsig, tmp_path, frames, device):
    mask, pair = (
        np.ones((250, 290), "u1"),
        np.array([frames[0, 5:255, 5:295], frames[0, 5:255, 2:292]]),
    )
    mask[90:160, 100:190] = 0
    pair[:, mask == 0] = 5000 + 900 * np.random.default_rng(1).normal(size=70 * 90)
    np.save(tmp_path / "a.npy", pair[0]), np.save(tmp_path / "b.npy", pair[1])
    Image.fromarray(255 * mask).save(tmp_path / "mask.png")
    table = read_table(
        gsig("xcorr", "a.npy", "b.npy", *WINDOWS, "--mask", "mask.png", "--device", device)
    )
    inside = mask[table["y"].astype(int), table["x"].astype(int)] == 0
    assert not table["valid"][inside].any()
    assert table["valid"][~inside].mean() > 0.95
    assert abs(table["dx"][table["valid"] == 1] - 3).max() < 0.25
    Image.fromarray(mask[1:]).save(tmp_path / "mask.png")
    assert "the mask mask.png is (249, 290)" in gsig.expect_error(
        "xcorr", "a.npy", "b.npy", *WINDOWS, "--mask", "mask.png"
    )


@pytest.mark.usefixtures("frames")
def test_min_ratio_invalidates_vectors_below_it(gsig):
    args = ["xcorr", "a.npy", "b.npy", *WINDOWS]
    table = read_table(gsig(*args))
    min_ratio = np.median(table["ratio"]) + 1e-9
    assert_same(
        read_table(gsig(*args, "--min-ratio", min_ratio))["valid"],
        table["valid"] * (table["ratio"] >= min_ratio),
    )


@pytest.mark.usefixtures("frames")
def test_figure_shows_anticlockwise_vorticity_in_red_with_dark_arrows(gsig, tmp_path):
    gsig("xcorr", "a.npy", "b.npy", *WINDOWS, "--grid", "-o", "x.npz")
    gsig("convert", "x.npz", "--plain", "--size", "600x500", "-o", "x.png")
    pixels = np.asarray(Image.open(tmp_path / "x.png"))
    red, _, blue = np.median(pixels, (0, 1))
    assert red > 2 * blue
    assert 0.005 < (pixels.max(-1) < 60).mean() < 0.1
