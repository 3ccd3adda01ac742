"""Operands or stages whose files declare different axes, rates or units."""

import os

import numpy as np
import pytest
import tifffile
from helpers import assert_close, read_arrays, read_table
from PIL import Image
from scipy import ndimage, signal
from scipy.io import loadmat, savemat, wavfile


def make_noise(*shape):
    return np.random.default_rng(0).normal(size=shape)


@pytest.fixture
def signal_files(tmp_path):
    """Writes the same samples as WAV (with a rate), npy (no rate) and raw (no header)."""
    samples = (3000 * make_noise(2000)).astype("<i2")
    wavfile.write(tmp_path / "x.wav", 1000, samples)
    np.save(tmp_path / "x.npy", samples)
    samples.tofile(tmp_path / "x.raw")


@pytest.fixture
def volume(tmp_path):
    """Writes a (D, H, W) volume to v.tif, and returns it in MATLAB's (H, W, D) order."""
    pixels = make_noise(12, 20, 28)
    tifffile.imwrite(tmp_path / "v.tif", pixels, photometric="minisblack")
    return pixels.transpose(1, 2, 0)


@pytest.mark.usefixtures("signal_files")
@pytest.mark.parametrize("files", [("x.wav", "x.npy"), ("x.npy", "x.wav")])
@pytest.mark.parametrize("range_option", ["--start", "--duration"])
def test_time_range_requires_rate_on_both_operands(gsig, files, range_option):
    args = ["xcorr", *files, range_option, 1, "--peak"]
    assert "would cut them differently; add --fs" in gsig.expect_error(*args)
    assert abs(read_table(gsig(*args, "--fs", 1000))["lag"]) < 0.01


@pytest.mark.usefixtures("signal_files")
@pytest.mark.parametrize("second", ["x.wav", "x.npy", "x.raw"])
def test_raw_input_is_compared_with_file_that_has_header(gsig, second):
    process = gsig("xcorr", "x.raw", second, "--from", "raw", "--dtype", "int16", "--peak")
    assert abs(read_table(process)["lag"]) < 0.01


@pytest.mark.usefixtures("signal_files")
def test_unreadable_kernel_error_lists_accepted_forms(gsig, tmp_path):
    assert "x.raw: a kernel cannot be raw" in gsig.expect_error("conv", "x.wav", "x.raw")
    np.savetxt(tmp_path / "k.csv", make_noise(5, 2), delimiter=",")
    assert "one row or one column" in gsig.expect_error("conv", "x.wav", "k.csv")


def write_timed_csv(path, time_header):
    path.write_text(f"{time_header},v\n" + "".join(f"{i},{i * i % 7}\n" for i in range(20)))


@pytest.mark.usefixtures("signal_files")
@pytest.mark.parametrize("name", ["x.wav", "ms.csv", "days.csv"])
def test_time_unit_does_not_relabel_declared_unit(gsig, tmp_path, name):
    write_timed_csv(tmp_path / "ms.csv", "time_ms")
    write_timed_csv(tmp_path / "days.csv", "time (days)")
    args = ["convert", name, "--time-unit", "year", "-q"]
    assert "does not convert" in gsig.expect_error(*args)
    piped = gsig("convert", name).stdout
    assert "does not convert" in gsig.expect_error("convert", "--time-unit", "year", stdin=piped)
    assert (
        b'"time_unit": "year"' in gsig("info", "--json", stdin=gsig(*args, "--fs", 4).stdout).stdout
    )


def test_time_unit_sets_undeclared_unit(gsig, tmp_path):
    write_timed_csv(tmp_path / "x.csv", "time")
    process = gsig("convert", "x.csv", "--time-unit", "year", "--to", "csv")
    assert process.stdout.startswith(b"time (year),v\n0,0\n1,1\n")


def test_equal_rates_in_different_units_are_rejected(gsig, tmp_path):
    write_timed_csv(tmp_path / "a.csv", "time (days)")
    write_timed_csv(tmp_path / "b.csv", "time (years)")
    assert "1 per day and that of b.csv is 1 per year" in gsig.expect_error(
        "xcorr", "a.csv", "b.csv", "-q"
    )


def test_rows_with_rate_remain_channels_through_pipe(gsig, tmp_path):
    x = make_noise(3, 200)
    np.save(tmp_path / "x.npy", x)
    first = gsig("convert", "x.npy", "--fs", 100, "--dims", 1)
    process = gsig("conv", "-k", "box:3", stdin=first.stdout)
    assert_close(read_arrays(process)["data"], ndimage.uniform_filter1d(x, 3))
    assert process.stderr == ""


@pytest.mark.parametrize("shape", [(40,), (9, 11), (5, 6, 7), (3, 4, 5, 6)])
def test_bank_axis_is_channel_axis_in_next_stage(run_on_array, shape):
    x = make_noise(*shape)
    result = run_on_array(x, "conv", "-k", "box:1", "-k", "box:3", "then", "conv", "-k", "box:3")
    filtered = ndimage.uniform_filter(x, 3)
    assert_close(result["data"], np.stack([filtered, ndimage.uniform_filter(filtered, 3)]))


@pytest.mark.parametrize("source", ["v.tif", "v.mat"])
@pytest.mark.parametrize("kernel", [(3, 5, 7), (5, 5, 3)])
def test_mat_operand_of_volume_has_its_depth_last(gsig, tmp_path, volume, source, kernel):
    gsig("convert", "v.tif", "-o", "v.mat")
    savemat(tmp_path / "k.mat", {"k": make_noise(*kernel)})
    gsig("conv", source, "k.mat", "-o", "r.mat")
    expected = signal.convolve(volume, make_noise(*kernel), "same")
    assert_close(loadmat(tmp_path / "r.mat")["data"], expected, 1e-11)
    savemat(tmp_path / "t.mat", {"t": volume[4:9, 10:15, 2:7]})
    (peak,) = read_table(gsig("xcorr", source, "t.mat", "--normalize", "zncc", "--peak"))
    assert np.round([peak["dz"], peak["dy"], peak["dx"]]).tolist() == [2, 4, 10]


@pytest.mark.parametrize("command", ["conv", "xcorr"])
def test_volume_is_rejected_as_operand_of_mat_array(gsig, tmp_path, volume, command):
    savemat(tmp_path / "a.mat", {"a": volume})
    assert "v.tif: it is a volume" in gsig.expect_error(command, "a.mat", "v.tif")


@pytest.mark.parametrize("channels", [2, 3, 4])
def test_gray_rejects_channels_that_are_not_colors(gsig, tmp_path, channels):
    pixels = np.ones((channels, 6, 7), np.uint8)
    tifffile.imwrite(tmp_path / "x.tif", pixels, imagej=True, metadata={"axes": "CYX"})
    assert "pick with --channel" in gsig.expect_error("convert", "x.tif", "--gray")


def test_threshold_rejects_single_band_but_accepts_selected_source_array(gsig, tmp_path):
    np.savez(tmp_path / "x.npz", a=make_noise(64), b=make_noise(64))
    gsig("dwt", "x.npz", "--array", "a", "then", "threshold", "--value", 1, "-o", "bands.npz")
    message = gsig.expect_error("threshold", "bands.npz", "--array", "detail1", "--value", 1)
    assert "leave out --array" in message


@pytest.mark.parametrize("command", ["conv", "xcorr"])
def test_resume_regenerates_output_older_than_second_operand(gsig, tmp_path, command):
    np.save(tmp_path / "x.npy", make_noise(30))
    np.save(tmp_path / "k.npy", make_noise(3))
    args = [command, "x.npy", "k.npy", "-o", "y.npy", "--resume"]
    gsig(*args)
    assert "already finished" in gsig(*args).stderr
    newer_mtime = (tmp_path / "y.npy").stat().st_mtime + 1
    os.utime(tmp_path / "k.npy", (newer_mtime, newer_mtime))
    assert gsig(*args).stderr == ""


def test_bank_preserves_mat_axis_order_through_pipe(gsig, tmp_path):
    a, k = make_noise(12, 14, 16), make_noise(3, 5, 7)
    savemat(tmp_path / "a.mat", {"a": a})
    savemat(tmp_path / "k.mat", {"k": k})
    copies = gsig("conv", "a.mat", "-k", "box:1", "-k", "box:1").stdout
    gsig("conv", "-k", "k.mat", "-o", "r.mat", stdin=copies)
    expected = np.stack([signal.convolve(a, k, "same")] * 2, axis=-1)
    assert_close(loadmat(tmp_path / "r.mat")["data"], expected, 1e-11)


def test_2d_kernel_is_rejected_for_3d_mat_array(gsig, tmp_path):
    savemat(tmp_path / "a.mat", {"a": make_noise(8, 9, 5)})
    np.savetxt(tmp_path / "k.csv", make_noise(3, 3), delimiter=",")
    assert "give --dims 2" in gsig.expect_error("conv", "a.mat", "k.csv")


@pytest.mark.usefixtures("signal_files")
@pytest.mark.parametrize("name", ["x.wav", "x.npy"])
def test_header_read_as_raw_triggers_warning(gsig, name):
    raw = ["--from", "raw", "--dtype", "int16"]
    assert "takes that header for samples" in gsig("convert", name, *raw).stderr
    assert gsig("convert", "x.raw", *raw).stderr == ""


def test_stereo_impulse_response_on_matrix_requires_dims(gsig, tmp_path):
    np.save(tmp_path / "x.npy", make_noise(2, 100))
    wavfile.write(tmp_path / "h.wav", 1000, make_noise(5, 2))
    assert "--dims 1" in gsig.expect_error("conv", "x.npy", "h.wav")


@pytest.mark.parametrize("unit", ["day", "days", "d"])
def test_time_unit_may_equal_declared_unit(gsig, tmp_path, unit):
    write_timed_csv(tmp_path / "x.csv", "time (days)")
    process = gsig("convert", "x.csv", "--time-unit", unit, "--to", "csv")
    assert process.stdout.startswith(b"time (day),v\n0,0\n1,1\n")


def test_gray_rejects_colors_in_another_order(gsig, tmp_path):
    Image.new("RGB", (8, 8), "red").save(tmp_path / "x.png")
    reordered = gsig("convert", "x.png", "--channel", "3,2,1").stdout
    assert "--gray is for colours" in gsig.expect_error("convert", "--gray", stdin=reordered)
