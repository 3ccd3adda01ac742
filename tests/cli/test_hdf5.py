"""HDF5: damaged files, filters, packing, and data stored in external files."""

import h5py
import netCDF4
import numpy as np
import pytest
from helpers import assert_same, list_files, load_array, read_info

RNG = np.random.default_rng(3)
MATLAB_HEADER = b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM"


def write_labelled_file(path, kind):
    """Writes eight values, and one variable-length string in the global heap."""
    if kind == "nc":
        with netCDF4.Dataset(path, "w") as file:
            file.createDimension("x", 8)
            variable = file.createVariable("v", "f8", ("x",))
            variable[:] = np.arange(8.0)
        return
    with h5py.File(path, "w", userblock_size=512 if kind == "mat" else 0) as file:
        dataset = file.create_dataset("v", data=np.arange(8.0))
        dataset.attrs["MATLAB_class" if kind == "mat" else "units"] = "double"
    if kind == "mat":
        with open(path, "r+b") as file:
            file.write(MATLAB_HEADER)


def zero_heap_free_space(path):
    """HDF5 1.10 loops infinitely on a free-space record of size 0."""
    content = bytearray(path.read_bytes())
    offset = content.index(b"GCOL") + 40
    content[offset : offset + 16] = bytes(16)
    path.write_bytes(content)


@pytest.mark.parametrize("kind", ["h5", "nc", "mat"])
def test_library_hang_fails_one_input_of_batch(gsig, tmp_path, kind):
    (tmp_path / "in").mkdir()
    for index in range(6):
        write_labelled_file(tmp_path / "in" / f"f{index}.{kind}", kind)
    zero_heap_free_space(tmp_path / "in" / f"f2.{kind}")
    process = gsig("convert", "in", "-o", "out/", "--to", "npy", "-j", 2, code=1)
    assert f"f2.{kind}: is " in process.stderr
    assert list_files(tmp_path / "out") == [f"f{index}.npy" for index in (0, 1, 3, 4, 5)]
    assert_same(np.load(tmp_path / "out" / "f5.npy"), np.arange(8.0))


def test_library_crash_fails_one_input_of_batch(gsig, tmp_path):
    """A B-tree node that is its own child overflows the stack of HDF5 1.10."""
    for name in ("bad.h5", "good.h5"):
        with h5py.File(tmp_path / name, "w", libver="earliest") as file:
            file.create_dataset("v", data=np.arange(400.0), chunks=(2,))
    content = bytearray((tmp_path / "bad.h5").read_bytes())
    root_offset = content.index(b"TREE\x01\x01")
    header_size, key_size = 24, 24
    child_offset = root_offset + header_size + key_size
    content[child_offset : child_offset + 8] = root_offset.to_bytes(8, "little")
    (tmp_path / "bad.h5").write_bytes(content)
    process = gsig("convert", "bad.h5", "good.h5", "-o", "out/", "--to", "npy", "-j", 1, code=1)
    assert "bad.h5: is damaged" in process.stderr
    assert list_files(tmp_path / "out") == ["good.npy"]


@pytest.mark.parametrize("chunks", [None, (3, 70, 33), (9, 600, 1), (9, 600, 900)])
def test_hyperslab_across_chunks_matches_numpy(gsig, tmp_path, chunks):
    values = RNG.random((9, 600, 900), "f4")
    with h5py.File(tmp_path / "x.h5", "w") as file:
        file.create_dataset("v", data=values, chunks=chunks)
    assert_same(load_array(gsig, "x.h5"), values)
    gsig(
        "cut", "x.h5", "--where", "0=1:9", "--where", "1=5:599", "--where", "2=2:899", "-o", "y.npy"
    )
    assert_same(np.load(tmp_path / "y.npy"), values[1:, 5:599, 2:899])


@pytest.mark.parametrize("dtype", ["<f4", ">f4", "<i2", "f2"])
def test_contiguous_data_is_read_after_user_block(gsig, tmp_path, dtype):
    values = RNG.integers(0, 99, 50).astype(dtype)
    with h5py.File(tmp_path / "x.h5", "w", userblock_size=1024) as file:
        file["v"] = values
        file.create_dataset("unwritten", (50,), dtype, fillvalue=7)
    np.testing.assert_array_equal(load_array(gsig, "x.h5", "--array", "v"), values)
    np.testing.assert_array_equal(load_array(gsig, "x.h5", "--array", "unwritten"), np.full(50, 7))


@pytest.mark.parametrize("options", [{}, {"shuffle": True, "fletcher32": True}])
def test_lzf_is_decoded(gsig, tmp_path, options):
    values = np.r_[np.arange(5000), np.zeros(5000), RNG.integers(0, 9, 5000), RNG.random(5000)]
    with h5py.File(tmp_path / "x.h5", "w") as file:
        file.create_dataset("v", data=values, compression="lzf", chunks=(3000,), **options)
    assert_same(load_array(gsig, "x.h5"), values)


def test_error_names_missing_filter(gsig, tmp_path):
    with h5py.File(tmp_path / "x.h5", "w") as file:
        dataset = file.create_dataset(
            "v", (8,), "f8", chunks=(8,), compression=399, allow_unknown_filter=True
        )
        dataset.id.write_direct_chunk((0,), bytes(9))
    message = gsig.expect_error("convert", "x.h5")
    assert "filter 399" in message
    assert "hdf5plugin" in message


def test_cf_attributes_apply(gsig, tmp_path):
    stored = np.array([100, 200, -32768, 9000], "i2")
    with h5py.File(tmp_path / "x.h5", "w") as file:
        file.create_dataset("v", data=stored).attrs.update(
            _FillValue=np.int16(-32768), scale_factor=0.01, add_offset=5.0, valid_max=np.int16(999)
        )
    assert_same(load_array(gsig, "x.h5", "--missing", "keep"), np.array([6, 7, np.nan, np.nan]))
    np.testing.assert_allclose(load_array(gsig, "x.h5", "--nodata", "none"), stored * 0.01 + 5)


def write_external_data_file(directory, kind):
    """Writes master.h5, whose data is stored in the file `part`, and returns the values."""
    directory.mkdir()
    values = np.arange(1.0, 9.0)
    with h5py.File(directory / "part", "w") as file:
        file["group/data"] = values
    with h5py.File(directory / "master.h5", "w") as file:
        if kind == "storage":
            values.tofile(directory / "part")
            file.create_dataset("v", (8,), "f8", external=[("part", 0, h5py.h5f.UNLIMITED)])
        elif kind == "link":
            file["v"] = h5py.ExternalLink("part", "group/data")
        elif kind == "group link":
            file["v"] = h5py.ExternalLink("part", "group")
        else:
            layout = h5py.VirtualLayout((8,), "f8")
            layout[:] = h5py.VirtualSource("part", "group/data", (8,))
            dataset = file.create_virtual_dataset("v", layout)
            if kind == "virtual with a scale":
                file["x"] = np.arange(8.0)
                file["x"].make_scale()
                dataset.dims[0].attach_scale(file["x"])
    return values


@pytest.mark.parametrize(
    "kind", ["virtual", "virtual with a scale", "link", "group link", "storage"]
)
def test_values_in_another_file_are_read_or_rejected(gsig, tmp_path, kind):
    values = write_external_data_file(tmp_path / "data", kind)
    assert_same(load_array(gsig, "data/master.h5"), values)
    message = gsig.expect_error("convert", stdin=(tmp_path / "data" / "master.h5").read_bytes())
    assert "'part', which cannot be located from a pipe" in message
    (tmp_path / "data" / "part").unlink()
    assert "'part', which is missing" in gsig.expect_error("convert", "data/master.h5")


def test_virtual_source_without_its_dataset_is_rejected(gsig, tmp_path):
    write_external_data_file(tmp_path / "data", "virtual")
    h5py.File(tmp_path / "data" / "part", "w").close()
    assert "'group/data' in 'part'" in gsig.expect_error("convert", "data/master.h5")


def test_truncated_external_storage_is_rejected(gsig, tmp_path):
    write_external_data_file(tmp_path / "data", "storage")
    (tmp_path / "data" / "part").write_bytes(bytes(63))
    assert "truncated" in gsig.expect_error("convert", "data/master.h5")


def test_broken_link_leaves_other_datasets_readable_by_name(gsig, tmp_path):
    with h5py.File(tmp_path / "x.h5", "w") as file:
        file["frames"] = h5py.ExternalLink("absent.h5", "data")
        file["mask"] = np.arange(4)
    assert "absent.h5" in gsig.expect_error("convert", "x.h5")
    assert_same(load_array(gsig, "x.h5", "--array", "mask"), np.arange(4))
    assert read_info(gsig, "x.h5")["arrays"][0]["name"] == "mask"
