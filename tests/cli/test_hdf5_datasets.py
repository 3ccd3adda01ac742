"""Selecting and streaming HDF5 datasets, against h5py."""

import h5py
import numpy as np
import pytest
from helpers import assert_same, load_array, read_info

RNG = np.random.default_rng(8)


@pytest.mark.parametrize("dtype", ["u1", ">i2", "i8", "f2", ">f4", "f8", "c8", "c16", "?"])
def test_hdf5_dataset_is_selected_by_path(gsig, tmp_path, dtype):
    x = RNG.uniform(0, 99, (4, 50)).astype(dtype)
    with h5py.File(tmp_path / "x.h5", "w", userblock_size=512) as file:
        file.create_dataset("run/1/x", data=x, compression="gzip").attrs["units"] = "mV"
        file["other"], file["text"], file["gain"] = np.arange(3), "words", 2.5
    assert [array["name"] for array in read_info(gsig, "x.h5")["arrays"]] == [
        "gain",
        "other",
        "run/1/x",
    ]
    np.testing.assert_array_equal(
        load_array(gsig, (tmp_path / "x.h5").read_bytes(), "--array", "/run/1/x"), x
    )
    assert read_info(gsig, "x.h5", "--array", "run/1/x")["arrays"][0]["values"]["unit"] == "mV"
    assert "gain, other, run/1/x" in gsig.expect_error("convert", "x.h5", "--array", "x")
    assert "no dataset of numbers" in gsig.expect_error("convert", "x.h5", "--array", "text")
    gsig("convert", "x.h5", "--array", "run/1/x", "-o", "y.mat")


@pytest.mark.parametrize("chunks", [None, (7, 100, 33)])
def test_large_hdf5_streams_in_slabs(gsig, tmp_path, chunks):
    x = RNG.integers(0, 999, (30, 500, 401)).astype("f4")
    with h5py.File(tmp_path / "x.h5", "w") as file:
        file.create_dataset("x", data=x, chunks=chunks)
    gsig("convert", "x.h5", "--max-memory", "12M", "-o", "y.nc")
    assert_same(load_array(gsig, "y.nc", "--max-memory", "12M"), x)


def test_unreadable_hdf5_reports_cause(gsig, tmp_path):
    with h5py.File(tmp_path / "x.h5", "w") as file:
        file.create_dataset("vast", (1 << 20, 1 << 20), "f4", chunks=True)
    assert "memory" in gsig.expect_error("dwt", "x.h5", "--array", "vast", "--max-memory", "99M")
    assert "truncated" in gsig.expect_error("info", stdin=(tmp_path / "x.h5").read_bytes()[:-9])


def test_real_hdf5_strain_and_mat_struct_are_read(gsig, data_directory):
    with h5py.File(data_directory / "ligo" / "H1.hdf5") as file:
        assert_same(
            load_array(gsig, file.filename, "--array", "strain/Strain"), file["strain/Strain"][:]
        )
    assert load_array(
        gsig, data_directory / "machine" / "outer-race.mat", "--array", "bearing.gs"
    ).shape == (146_484,)
