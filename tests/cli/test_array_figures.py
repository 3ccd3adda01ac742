"""Figures rendered from an array's axis metadata."""

import io

import numpy as np
import pytest
from helpers import encode_npy
from PIL import Image
from scipy import ndimage

BLUE, GREY, RED, MISSING_COLOR = (59, 76, 192), (221, 220, 220), (180, 4, 38), (154, 154, 154)


def render_figure(gsig, x, *args):
    process = gsig(*args, "--to", "png", stdin=encode_npy(x))
    return np.asarray(Image.open(io.BytesIO(process.stdout))).astype(int)


def is_near(pixels, color, tolerance=4):
    return abs(pixels - color).max(-1) <= tolerance


def test_signed_data_uses_diverging_colormap_centered_on_zero(gsig):
    x = np.array([[-4, 0, 1, np.nan]] * 2)
    row = render_figure(gsig, x, "convert", "--title", "", "--plain", "--missing", "keep")[0]
    assert is_near(row[[0, 1, 3]], [BLUE, GREY, MISSING_COLOR]).all()
    asymmetric_row = render_figure(
        gsig, x, "convert", "--clim=-1:3", "--plain", "--missing", "keep"
    )[0]
    assert is_near(asymmetric_row[1], GREY)


def test_percentile_clim_sets_color_range(gsig):
    x = np.random.default_rng(0).exponential(size=(40, 50))
    low, high = np.percentile(x, [5, 90])
    grey = render_figure(gsig, x, "convert", "--clim", "5%:90%", "--cmap", "gray", "--plain")[
        ..., 0
    ]
    assert abs(grey - 255 * np.clip((x - low) / (high - low), 0, 1)).max() < 2


def test_image_is_written_as_raw_pixels_without_figure_options(gsig):
    x = np.arange(60, dtype="u1").reshape(6, 10)
    assert (render_figure(gsig, x, "convert") == x).all()
    figure = render_figure(
        gsig, x, "convert", "--cmap", "magma", "--spacing", "3mm,1mm", "--size", "900x700"
    )
    (rows, columns), _ = ndimage.find_objects(
        ndimage.label(ndimage.binary_opening(figure.sum(2) < 750, np.ones((15, 15))))[0]
    )
    assert (rows.stop - rows.start) / (columns.stop - columns.start) == pytest.approx(1.8, rel=0.02)


def test_marks_are_drawn_at_table_coordinates(gsig, tmp_path):
    (tmp_path / "t.csv").write_text("y,x\n70,130\n")
    args = [
        "cut",
        "--axes",
        "y,x",
        "--where",
        "x=100:",
        "--mark",
        "t.csv",
        "--plain",
        "--cmap",
        "gray",
    ]
    ring = render_figure(gsig, np.zeros((100, 200)), *args)[..., 0]
    assert ndimage.center_of_mass(ring) == pytest.approx((70, 30), abs=0.6)
    assert "no column that places" in gsig.expect_error(
        "convert", "--mark", "t.csv", "--to", "png", stdin=encode_npy(np.ones(9))
    )


def test_boxes_span_their_time_and_frequency_ranges(gsig, tmp_path):
    (tmp_path / "t.txt").write_text("2\t5\tcall\n\\\t4\t16\n")
    args = [
        "cwt",
        "--fs",
        100,
        "--fmin",
        1.99,
        "--fmax",
        32,
        "--plain",
        "--size",
        "500x401",
        "--cmap",
        "gray",
        "--mark",
        "t.txt",
    ]
    rows, columns = np.nonzero(render_figure(gsig, np.zeros(1000), *args)[..., 0] > 128)
    assert [columns.min(), columns.max(), rows.min(), rows.max()] == pytest.approx(
        [100, 250, 100, 300], abs=1.5
    )


def test_many_channels_use_grid_layout(gsig):
    x = np.ones((64, 3, 40))
    figure = render_figure(gsig, x, "convert", "--axes", "channel,segment,time", "--clim", "0:1")
    assert (
        ndimage.label(ndimage.binary_opening(is_near(figure, (253, 231, 37)), np.ones((20, 20))))[1]
        == 64
    )


def test_spectrum_frequency_axis_ascends_and_period_changes_only_labels(gsig):
    x = np.cos(2 * np.pi * 0.2 * np.arange(2000))
    chain = ["cwt", "--fmin", 0.01, "--values", "power", "then", "reduce", "--mean", "time"]
    plot = render_figure(gsig, x, *chain, "--plain", "--size", "1000x200")
    assert np.nonzero(plot[:20, :, 0] < 128)[1].mean() == pytest.approx(
        1000 * np.log(20) / np.log(43), abs=25
    )
    by_frequency, by_period = (
        render_figure(gsig, x, *chain),
        render_figure(gsig, x, *chain, "--period"),
    )
    assert (by_frequency[:600] == by_period[:600]).all()
    assert (by_frequency[600:] != by_period[600:]).any()


@pytest.mark.parametrize(
    ("axes", "expected_error"),
    [
        ("z,y,x", "'cut --where z=0' or 'reduce --max z'"),
        ("time,y,x", "'reduce --mean time'"),
        ("segment,freq,time", "segment=1"),
    ],
)
def test_third_axis_is_rejected_with_hint(gsig, axes, expected_error):
    assert expected_error in gsig.expect_error(
        "convert", "--axes", axes, "--to", "png", stdin=encode_npy(np.ones((3, 8, 8)))
    )


def test_marks_outside_figure_trigger_warning(run_line, tmp_path):
    np.save(tmp_path / "sky.npy", np.eye(200))
    (tmp_path / "spots.csv").write_text("y,x\n5,5\n")
    crop = "cut sky.npy --axes y,x --mark spots.csv -o sky.png --where x="
    assert "none of the marks" in run_line(crop + "100:200").stderr
    assert "corner of the uncut image" in run_line(crop + "2:100").stderr
    assert not run_line(crop + "0:100").stderr
