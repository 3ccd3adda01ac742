"""Axis metadata propagates through every stage, pipe and file."""

import io
import json

import numpy as np
import pytest
import tifffile
from helpers import (
    assert_same,
    encode_npy,
    encode_npz,
    load_array,
    read_arrays,
    read_axes,
    read_meta,
    read_table,
    write_imagej,
)
from PIL import Image
from scipy import ndimage
from scipy.io import wavfile

PULSE = np.exp(-(((np.arange(1000) - 500) / 20) ** 2))
MICRONS = {"unit": "um", "step": 0.2}


def make_texture(*shape):
    return 1000 + 2000 * ndimage.gaussian_filter(np.random.default_rng(5).normal(size=shape), 1.5)


@pytest.fixture
def movie(tmp_path):
    """Each frame is the previous one shifted up by 3 pixels and left by 1."""
    scene = make_texture(90, 90)
    frames = np.array([scene[3 * i :, i:][:64, :64] for i in range(4)]).astype("u2")
    write_imagej(tmp_path / "movie.tif", frames, "TYX", finterval=30)
    return frames


def test_start_in_samples_converts_to_seconds_when_rate_is_added(gsig):
    cropped = gsig("conv", "-k", "gauss:10", "--mode", "valid", stdin=encode_npy(PULSE)).stdout
    assert read_table(gsig("peaks", "--fs", 100, stdin=cropped))["time"] == pytest.approx([5])


@pytest.mark.parametrize("wavelet", ["cdf97", "haar", "db4", "sym5", "bior2.2"])
@pytest.mark.parametrize(("rate", "start"), [([], 100), (["--fs", 50], 2)])
def test_drop_levels_preserves_source_time_axis(gsig, wavelet, rate, start):
    command = f"--start {start} --wavelet {wavelet} then idwt --drop-levels 2 then peaks --subpixel"
    table = read_table(gsig("dwt", *rate, *command.split(), "--top", 1, stdin=encode_npy(PULSE)))
    assert table["time"] * (50 if rate else 1) == pytest.approx([500], abs=0.1)


@pytest.mark.parametrize("wavelet", ["cdf97", "haar", "sym4"])
def test_selected_band_uses_source_time_axis(gsig, wavelet):
    bands = gsig("dwt", "--fs", 100, "--wavelet", wavelet, "--levels", 3, stdin=encode_npy(PULSE))
    table = read_table(
        gsig("peaks", "--array", "approx", "--top", 1, "--subpixel", stdin=bands.stdout)
    )
    assert table["time"] == pytest.approx([5], abs=0.02)
    detail = read_arrays(bands)["detail1"]
    actual = read_table(gsig("find", "--array", "detail1", "--above", 1e-6, stdin=bands.stdout))
    assert actual["index"].tolist() == np.flatnonzero(detail > 1e-6).tolist() != []


@pytest.mark.parametrize("mode", ["full", "same", "valid"])
def test_impulse_response_is_causal(gsig, tmp_path, mode):
    wavfile.write(tmp_path / "click.wav", 8000, (np.arange(16000) == 4000).astype("f4"))
    wavfile.write(tmp_path / "room.wav", 8000, np.exp(-np.arange(2000) / 300).astype("f4"))
    process = gsig("conv", "click.wav", "room.wav", "--mode", mode, "then", "peaks", "--top", 1)
    assert read_table(process)["time"] == pytest.approx([0.5])


def test_impulse_response_may_begin_before_time_zero(gsig, tmp_path):
    gsig("convert", "--fs", 100, "--t0=-20ms", "-o", "k.npz", stdin=encode_npy(np.eye(9)[5]))
    process = gsig(
        "conv", "-k", "k.npz", "--fs", 100, "then", "peaks", "--top", 1, stdin=encode_npy(PULSE)
    )
    assert read_table(process)["time"] == pytest.approx([5.03])


def test_movie_frames_are_correlated_with_first_frame(gsig, movie):
    process = gsig(
        "xcorr", "movie.tif", "--dims", 2, "--with-channel", 1, "--normalize", "phat", "--peak"
    )
    table = read_table(process)
    assert table["dy"] == pytest.approx([0, -3, -6, -9], abs=0.1)
    assert table["dx_um"] == pytest.approx([0, -0.2, -0.4, -0.6], abs=0.03)


def test_named_time_axis_remains_batch_axis_through_pipe(gsig, movie):
    annotated = gsig("convert", "movie.tif", "--axes", "time,y,x").stdout
    table = read_table(gsig("peaks", "--top", 1, stdin=annotated))
    assert table["time"].tolist() == [0, 30, 60, 90]
    assert table["x_um"] == pytest.approx(0.2 * table["x"])


def test_filter_bank_tiff_preserves_separate_colors(gsig, tmp_path):
    tifffile.imwrite(tmp_path / "red.tif", np.tile(np.array([200, 0, 0], "u1"), (40, 40, 1)))
    gsig("conv", "red.tif", "-k", "gauss:1", "-k", "gauss:2", "-o", "bank.tif")
    blurred = read_arrays(gsig("conv", "bank.tif", "gauss:1"))["data"]
    assert blurred[:, :, 20, 20] == pytest.approx(np.array([[200, 0, 0]] * 2), abs=1e-3)


@pytest.mark.parametrize("header", [",0,1", "n,440,nan", "n,1e3,b"])
@pytest.mark.parametrize("rate", [[], ["--fs", 10]])
def test_numeric_channel_names_round_trip_through_csv(gsig, header, rate):
    names = header.split(",")[1:]
    meta = {"format": 1, "main": "data", "content": "signal", "channel_names": names}
    data = np.random.default_rng(0).random((2, 10))
    text = gsig(
        "convert", *rate, "--to", "csv", stdin=encode_npz(data=data, meta=json.dumps(meta))
    ).stdout
    restored = gsig("convert", stdin=text)
    assert_same(read_arrays(restored)["data"], data)
    assert read_meta(restored)["channel_names"] == names


def test_cached_kernel_rate_is_validated_for_every_input(gsig, tmp_path):
    for name, unit in ("a", "s"), ("b", "year"), ("k", "s"):
        gsig(
            "convert",
            "--fs",
            4,
            "--time-unit",
            unit,
            "-o",
            f"{name}.npz",
            stdin=encode_npy(PULSE[495:505]),
        )
    process = gsig("conv", "a.npz", "b.npz", "-k", "k.npz", "-o", "out/", "-j", 1, code=1)
    assert "4 Hz and the input's is 4 per year" in process.stderr
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["a.npz"]


def test_tables_join_with_and_without_pixel_spacing(gsig, tmp_path):
    spot = (np.arange(25) == 12).reshape(5, 5).astype("u1")
    write_imagej(tmp_path / "a.tif", spot, "YX")
    tifffile.imwrite(tmp_path / "b.tif", spot)
    process = gsig("peaks", "a.tif", "b.tif")
    assert process.stdout.decode().split() == [
        "file,y,x,value,y_um,x_um",
        "a.tif,2,2,1,0.4,0.4",
        "b.tif,2,2,1,,",
    ]
    (tmp_path / "a.tif").rename(tmp_path / "c.tif")
    process = gsig("peaks", "b.tif", "c.tif")
    assert process.stdout.decode().split() == ["file,y,x,value", "b.tif,2,2,1", "c.tif,2,2,1"]
    assert "c.tif: y_um is left out" in process.stderr


def render_coefficient_colors(gsig, cfs):
    file = read_arrays(gsig("cwt", "--values", "magnitude", stdin=encode_npy(PULSE)))
    file["cfs"] = np.broadcast_to(np.repeat(cfs, 500), file["cfs"].shape)
    process = gsig(
        "convert", "--plain", "--size", "100x20", "--to", "png", stdin=encode_npz(**file)
    )
    return np.array(Image.open(io.BytesIO(process.stdout)), int)[10, [10, 90]]


def test_edited_scalogram_colors_reflect_sign(gsig):
    (red, _, blue), (other_red, _, other_blue) = render_coefficient_colors(gsig, [-5.0, 5.0])
    assert blue > red + 100
    assert other_red > other_blue + 100
    low_color, high_color = render_coefficient_colors(gsig, [-60.0, -3.0])
    assert high_color.sum() > low_color.sum() + 100


@pytest.mark.parametrize(
    ("names", "order"),
    [
        ("time,channel", (1, 0)),
        ("y,x,channel", (2, 0, 1)),
        ("x,y,z", (2, 1, 0)),
        ("time,x,y,channel", (3, 0, 2, 1)),
    ],
)
@pytest.mark.parametrize("dtype", ["u1", "c16"])
def test_named_axes_are_transposed_to_canonical_order(gsig, names, order, dtype):
    shape = (3, 4, 5, 6)[: len(order)]
    x = np.arange(np.prod(shape)).reshape(shape).astype(dtype)
    x = x * (1 + 2j) if dtype == "c16" else x
    assert_same(load_array(gsig, encode_npy(x), "--axes", names), x.transpose(order))
    actual = [axis["name"] for axis in read_axes(gsig, "--axes", names, stdin=encode_npy(x))]
    assert actual == [names.split(",")[axis] for axis in order]


def test_axis_options_annotate_unlabeled_array(gsig):
    args = ["--axes", "time,z,y,x", "--spacing", "1mm,0.2um,0.2um", "--fs", "2", "--t0", "1min"]
    expected = [
        {"name": "time", "unit": "s", "start": 60, "rate": 2},
        {"name": "z", "unit": "um", "step": 1000},
        {"name": "y", **MICRONS},
        {"name": "x", **MICRONS},
    ]
    data = encode_npy(np.zeros((2, 3, 4, 5)))
    assert read_axes(gsig, *args, stdin=data) == expected
    for kind in "npz", "mat":
        assert (
            read_axes(gsig, stdin=gsig("convert", *args, "--to", kind, stdin=data).stdout)
            == expected
        )
    assert (
        "time, z (step 1000 um), y (step 0.2 um)" in gsig("info", *args, stdin=data).stdout.decode()
    )


@pytest.mark.parametrize(
    ("command", "code", "expected_error"),
    [
        ("--axes y,x,z", 1, "names 3 axes, and its shape is (4, 5)"),
        ("--axes y,y", 2, "two axes are named y"),
        ("--axes y,tme", 2, "did you mean 'time'"),
        ("--spacing 2", 2, "lengths"),
        ("--spacing 1um,1um,1um", 1, "gives 3 steps, and it has 2"),
        ("--axes channel,time --spacing 1um", 1, "no axis of space"),
        ("--t0 5", 1, "add --fs"),
        ("--axes y,x --fs 1 --t0 5", 1, "no time axis"),
        ("--fs 1kHz --time-unit year", 2, "in Hz"),
    ],
)
def test_incompatible_axis_options_are_rejected(gsig, command, code, expected_error):
    assert expected_error in gsig.expect_error(
        "convert", *command.split(), stdin=encode_npy(np.zeros((4, 5))), code=code
    )


def test_result_meta_describes_axes_and_values(gsig):
    text = b"t,a,b\ns,mV,mV\n" + b"".join(b"%g,%d,1\n" % (2 + i / 8, i % 5) for i in range(64))
    meta = read_meta(gsig("cwt", "--values", "power", "--step", 2, stdin=text))
    assert meta["axes"]["cfs"] == [
        {"name": "channel", "labels": ["a", "b"]},
        {"name": "freq", "unit": "Hz", "positions": "logarithmic"},
        {"name": "time", "unit": "s", "start": 2, "step": 2, "rate": 8},
    ]
    assert meta["values"]["cfs"] == {"quantity": "power", "unit": "mV^2"}
    assert read_meta(gsig("cwt", "then", "icwt", stdin=text))["values"]["data"]["unit"] == "mV"


def override_meta(process, **changes):
    file = read_arrays(process)
    return file | {"meta": json.dumps(read_meta(process) | changes)}


def test_edited_meta_keys_override_axes(gsig):
    process = gsig("convert", "--fs", 100, stdin=encode_npy(PULSE))
    assert read_table(gsig("peaks", stdin=encode_npz(**override_meta(process, rate=10, start=1))))[
        "time"
    ] == [51]

    process = gsig("cwt", "--fs", 100, "--values", "magnitude", stdin=encode_npy(np.eye(1000)[500]))
    file = override_meta(process, transform=read_meta(process)["transform"] | {"step": 4})
    file["cfs"] = file["cfs"][:, ::4]
    table = read_table(gsig("peaks", "--dims", 1, "--top", 1, stdin=encode_npz(**file)))
    assert table["time"][0] == 5


def test_stale_axes_are_dropped_with_warning(gsig, movie):
    file = read_arrays(gsig("convert", "movie.tif"))
    process = gsig("convert", stdin=encode_npz(**file | {"data": file["data"][0]}))
    assert "its spacing is left out" in process.stderr
    assert read_meta(process)["axes"]["data"] == [{"name": "y"}, {"name": "x"}]


@pytest.mark.parametrize(
    "axis", [{"name": "sideways"}, {"step": -1}, {"labels": [1]}, {"unit": 3}, 7]
)
def test_malformed_axis_is_rejected(gsig, axis):
    file = override_meta(gsig("convert", stdin=encode_npy(PULSE)), axes={"data": [axis]})
    assert '"axes" in its meta' in gsig.expect_error("convert", stdin=encode_npz(**file))


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("convert", "--axes none,x,y --spacing 1um,9um", {"y_um": 270, "x_um": 10}),
        ("convert", "--fs 10 --spacing 2um,2um", {"time": 0.5, "x_um": 60}),
        ("convert", "--axes time,y,x --fs 1 --t0 1700000000123ms", {"time": 1700000005.123}),
        ("conv -k box:3 --mode valid --axes z,y,x", "--spacing 2um", {"z_um": 10, "x_um": 60}),
        ("convert --axes z,y,x", "--dims 2 --spacing 1um,2um", {"x_um": 60}),
    ],
)
def test_axis_option_applies_to_named_axis(gsig, first, second, expected):
    x = ndimage.gaussian_filter(1.0 * (np.arange(24000) == 10530).reshape(12, 40, 50), 1)
    process = gsig("peaks", *second.split(), stdin=gsig(*first.split(), stdin=encode_npy(x)).stdout)
    table = read_table(process)
    row = table[table["value"].argmax()]
    assert {name: row[name] for name in expected} == pytest.approx(expected, rel=1e-14)


def test_declared_time_axis_cannot_be_reassigned(gsig):
    text = b"time,a,b\n0,1,2\n1,3,4\n2,5,6\n"
    assert "its time is axis 2" in gsig.expect_error(
        "convert", "-q", "--axes", "time,channel", stdin=text
    )
    assert "--time-unit" in gsig.expect_error("peaks", "-q", "--min-distance", "2year", stdin=text)


def test_renamed_array_preserves_its_axes(gsig, movie):
    process = gsig("convert", "movie.tif")
    file = encode_npz(
        image=read_arrays(process)["data"], meta=override_meta(process, main="image")["meta"]
    )
    assert read_axes(gsig, stdin=file) == read_axes(gsig, "movie.tif")
