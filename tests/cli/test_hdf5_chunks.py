"""Chunked HDF5 and NetCDF variables, with each chunk index and filter combination."""

import zlib

import h5py
import netCDF4
import numpy as np
import pytest
from helpers import assert_same, load_array

VALUES = np.random.default_rng(5).integers(0, 100, (5, 90, 130))
FILTERS = {
    "none": {},
    "shuffle": {"shuffle": True},
    "deflate": {"compression": "gzip"},
    "shuffle_deflate": {"shuffle": True, "compression": "gzip"},
    "checksum": {"shuffle": True, "compression": "gzip", "fletcher32": True},
}


@pytest.mark.parametrize("filters", FILTERS)
@pytest.mark.parametrize("libver", ["earliest", "v110"])
@pytest.mark.parametrize(
    ("dtype", "chunks", "maxshape"),
    [
        ("u1", (1, 7, 9), None),
        ("i2", (2, 90, 130), (None, 90, 130)),
        ("f4", (3, 50, 70), (5, None, 130)),
        ("f4", (3, 50, 70), (None, None, 130)),
        ("f8", (5, 90, 130), None),
        (">f4", (1, 45, 130), None),
    ],
)
def test_chunks_match_written_values(gsig, tmp_path, filters, libver, dtype, chunks, maxshape):
    values = VALUES.astype(dtype)
    with h5py.File(tmp_path / "x.h5", "w", libver=(libver, "v110")) as file:
        file.create_dataset("v", data=values, chunks=chunks, maxshape=maxshape, **FILTERS[filters])
    assert_same(load_array(gsig, "x.h5"), values.astype(values.dtype.newbyteorder("=")))


@pytest.mark.parametrize("filters", ["none", "shuffle_deflate"])
@pytest.mark.parametrize("userblock_size", [0, 512])
def test_unwritten_chunks_read_as_fill_value(gsig, tmp_path, filters, userblock_size):
    with h5py.File(tmp_path / "x.h5", "w", userblock_size=userblock_size) as file:
        dataset = file.create_dataset(
            "v", (3000, 1000), "f4", chunks=(100, 1000), fillvalue=7, **FILTERS[filters]
        )
        dataset[:2500] = np.arange(2_500_000).reshape(2500, 1000) % 251
        expected = dataset[:]
    assert_same(load_array(gsig, "x.h5"), expected)


def test_chunk_with_filter_mask_is_read_unfiltered(gsig, tmp_path):
    values = np.arange(200.0)
    with h5py.File(tmp_path / "x.h5", "w") as file:
        dataset = file.create_dataset("v", (200,), "f8", chunks=(100,), compression="gzip")
        dataset.id.write_direct_chunk((0,), zlib.compress(values[:100].tobytes()))
        dataset.id.write_direct_chunk((100,), values[100:].tobytes(), filter_mask=1)
    assert_same(load_array(gsig, "x.h5"), values)


@pytest.mark.parametrize("chunk", [b"not deflate", zlib.compress(bytes(80))])
def test_damaged_chunk_fails_one_input_of_batch(gsig, tmp_path, chunk):
    values = np.arange(200.0)
    for name in ("good.h5", "bad.h5"):
        with h5py.File(tmp_path / name, "w") as file:
            dataset = file.create_dataset("v", data=values, chunks=(100,), compression="gzip")
            if name == "bad.h5":
                dataset.id.write_direct_chunk((100,), chunk)
    process = gsig("convert", "bad.h5", "good.h5", "-o", "out/", "--to", "npy", "-j", 1, code=1)
    assert "bad.h5: is damaged" in process.stderr
    assert_same(np.load(tmp_path / "out" / "good.npy"), values)


@pytest.mark.parametrize("is_compressed", [False, True])
def test_large_packed_variable_with_chunked_coordinates_is_decoded(gsig, tmp_path, is_compressed):
    stored = np.resize(VALUES, (20, 500, 500)).astype("i2")
    with netCDF4.Dataset(tmp_path / "x.nc", "w") as file:
        for name, size in zip(("time", "y", "x"), stored.shape, strict=True):
            file.createDimension(name, None if name == "time" else size)
            file.createVariable(name, "f8", (name,), zlib=True)[:] = np.arange(size)
        variable = file.createVariable(
            "v", "i2", ("time", "y", "x"), zlib=is_compressed, chunksizes=(3, 200, 300)
        )
        variable[:] = stored
        variable.scale_factor = np.float32(0.5)
    expected = stored * np.float32(0.5)
    assert_same(load_array(gsig, "x.nc"), expected)
    gsig("cut", "x.nc", "--where", "y=150:470", "--where", "x=1:499", "-o", "y.npy")
    assert_same(np.load(tmp_path / "y.npy"), expected[:, 150:470, 1:499])
