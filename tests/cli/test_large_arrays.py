"""More than 2³¹ elements, and files above 4 GB. Inputs are sparse: zeros and a few markers."""

import io
import subprocess
import zipfile

import numpy as np
import pytest
from helpers import read_table

pytestmark = pytest.mark.huge

SHAPES = [(2**31 + 5001,), (46_349, 46_351), (1291, 1292, 1293)]
AXES = {1: ["index"], 2: ["y", "x"], 3: ["z", "y", "x"]}
parametrize_shapes = pytest.mark.parametrize("shape", SHAPES, ids=lambda shape: f"{len(shape)}-D")


def write_markers(path, shape):
    """Returns the marker indices: one near the start, one beyond element 2³¹."""
    markers = [tuple(9 for _ in shape), tuple(side - 2 for side in shape)]
    assert np.ravel_multi_index(markers[1], shape) > 2**31
    array = np.lib.format.open_memmap(path, "w+", np.uint8, shape)
    array[markers[0]], array[markers[1]] = 100, 200
    array.flush()
    return markers


def assert_markers(table, markers, gain=1):
    assert table[AXES[len(markers[0])]].tolist() == markers
    assert table["value"] == pytest.approx([100 * gain, 200 * gain], rel=1e-4)


@parametrize_shapes
@pytest.mark.parametrize("wavelet", ["cdf97", "db2"])
def test_dwt_threshold_and_idwt_preserve_markers(gsig, tmp_path, device, shape, wavelet):
    markers = write_markers(tmp_path / "x.npy", shape)
    command = (
        f"dwt x.npy --wavelet {wavelet} then threshold --keep 0.001 then idwt then find --above 1"
    )
    assert_markers(read_table(gsig(*command.split(), "--device", device)), markers)


@parametrize_shapes
@pytest.mark.parametrize("method", ["auto", "fft"])
def test_conv_and_peaks_locate_markers(gsig, tmp_path, device, shape, method):
    markers = write_markers(tmp_path / "x.npy", shape)
    kernel = np.random.default_rng(0).random([3] * len(shape))
    kernel[(1,) * len(shape)] = 2
    np.save(tmp_path / "k.npy", kernel)
    command = f"conv x.npy k.npy --method {method} then peaks --above 150"
    assert_markers(read_table(gsig(*command.split(), "--device", device)), markers, gain=2)


def test_template_and_regions_are_found_beyond_2_to_the_31(gsig, tmp_path, device):
    markers = write_markers(tmp_path / "x.npy", SHAPES[1])
    regions = read_table(gsig("regions", "x.npy", "--device", device))
    assert regions[["top", "left"]].tolist() == markers
    array = np.load(tmp_path / "x.npy", "r+")
    array[-3, -3] = 150
    array.flush()
    np.save(tmp_path / "part.npy", array[-4:, -4:])
    args = ["xcorr", "x.npy", "part.npy", "--normalize=zncc", "--peak", "--device", device]
    actual = read_table(gsig(*args))[0]
    assert actual.tolist() == pytest.approx((array.shape[0] - 4, array.shape[1] - 4, 1), abs=1e-4)


def test_npz_of_more_than_4_gb_opens_in_numpy_and_inverts(gsig, tmp_path, device):
    tone = np.cos(np.arange(3_100_000) * 0.3).astype(np.float32)
    np.save(tmp_path / "x.npy", tone)
    gsig("cwt", "x.npy", "--device", device, "-o", "c.npz")
    with zipfile.ZipFile(tmp_path / "c.npz") as archive:
        assert archive.getinfo("cfs.npy").file_size > 2**32
    with np.load(tmp_path / "c.npz") as file:
        row = np.abs(file["freq"] - 0.3 / (2 * np.pi)).argmin()
        assert np.abs(file["cfs"][row, 1_500_000]) == pytest.approx(1, abs=0.05)
        assert file["residual"].shape == tone.shape
    restored = np.load(io.BytesIO(gsig("icwt", "c.npz", "--to=npy").stdout))
    assert np.abs(restored - tone).max() < 1e-5
    (tmp_path / "c.npz").unlink()


def test_cwt_above_2_to_the_31_coefficients_has_correct_last_row(gsig, tmp_path, device):
    """The tone's frequency is that of the last row."""
    count, frequency = 12_000_000, 0.4 / 2**18
    np.save(tmp_path / "x.npy", np.cos(2 * np.pi * frequency * np.arange(count)).astype(np.float32))
    command = (
        f"cwt x.npy --fmax 0.4 --fmin {frequency} --values magnitude --to raw --device {device}"
    )
    with subprocess.Popen(
        [gsig.path, *command.split()], cwd=tmp_path, stdout=subprocess.PIPE
    ) as run:
        for _ in range(181):
            row = np.frombuffer(run.stdout.read(4 * count), np.float32)
        assert run.stdout.read() == b""
    assert 180 * count > 2**31
    assert row[count // 2] == pytest.approx(1, abs=1e-3)
