"""MAT files, against SciPy for versions 4 and 5, and hdf5storage for 7.3."""

import io
import json
import re
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
import pywt
import scipy.io
import scipy.signal
import scipy.sparse
from helpers import assert_close, assert_same, load_array, run_with_file_limit, run_with_rusage
from PIL import Image
from scipy.io import loadmat, savemat, wavfile

VERSIONS = ["5", "7", "7.3"]
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
TYPES = [*INTEGERS, "float32", "float64", "complex64", "complex128", "bool"]
SCIPY_SAMPLES = Path(scipy.io.__file__).parent / "matlab" / "tests" / "data"


def make_noise(*shape, dtype="float64"):
    real, imaginary = np.random.default_rng(1).uniform(0, 100, (2, *shape))
    kind = np.dtype(dtype).kind
    return {"c": real + 1j * imaginary, "b": real > 50}.get(kind, real).astype(dtype)


@pytest.fixture
def save_mat(tmp_path):
    """Returns a function that writes x.mat and returns its path."""

    def call(version="5", **variables):
        path = tmp_path / "x.mat"
        path.unlink(missing_ok=True)
        if version == "7.3":
            hdf5storage = pytest.importorskip("hdf5storage")
            hdf5storage.savemat(str(path), variables, store_python_metadata=False)
        else:
            kind = "4" if version == "4" else "5"
            savemat(path, variables, format=kind, do_compression=version == "7")
        return path

    return call


def run_to_archive(gsig, *args):
    arrays = dict(np.load(io.BytesIO(gsig(*args, "--to", "npz").stdout)))
    return json.loads(arrays.pop("meta").item()), arrays


def load_variables(file):
    return {name: value for name, value in loadmat(file).items() if not name.startswith("__")}


def run_to_mat(gsig, *args):
    return load_variables(io.BytesIO(gsig(*args, "--to", "mat").stdout))


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("dtype", TYPES)
def test_every_class_preserves_its_values_and_indices(gsig, save_mat, version, dtype):
    x = make_noise(35, 4, 70, dtype=dtype)
    assert_same(
        load_array(gsig, save_mat(version, x=x)), x.astype("uint8") if dtype == "bool" else x
    )


@pytest.mark.parametrize("version", ["4", *VERSIONS])
def test_piped_mat_is_detected_by_content(gsig, save_mat, tmp_path, version):
    x = make_noise(5, 7, dtype="complex128")
    data = save_mat(version, x=x).read_bytes()
    process = gsig("convert", "--to", "npy", stdin=data, env={"TMPDIR": str(tmp_path)})
    assert_same(np.load(io.BytesIO(process.stdout)), x)
    assert [path.name for path in tmp_path.iterdir()] == ["x.mat"]


@pytest.mark.parametrize("name", ["matrix", "3dmatrix", "complex", "double", "minus"])
def test_matlab_files_are_read_in_either_byte_order(gsig, name):
    paths = sorted(SCIPY_SAMPLES.glob(f"test{name}_*.mat"))
    if not paths:
        pytest.skip("this SciPy has no sample files")
    for path in paths:
        expected = loadmat(path)[f"test{name}"]
        np.testing.assert_array_equal(load_array(gsig, path).squeeze(), expected.squeeze())


def test_matlab_hdf5_file_is_read(gsig):
    path = SCIPY_SAMPLES / "testhdf5_7.4_GLNX86.mat"
    if not path.exists():
        pytest.skip("this SciPy has no sample files")
    np.testing.assert_allclose(load_array(gsig, path), np.arange(9) * np.pi / 4)


def test_complex_integers_widen(gsig, save_mat):
    path = save_mat(x=np.array([1 + 2j, 3 - 4j], "complex64"))
    data = bytearray(path.read_bytes())
    data[144] = 10  # sets the array class to int16
    path.write_bytes(data)
    assert_same(load_array(gsig, path), np.array([1 + 2j, 3 - 4j], "complex64"))


@pytest.mark.parametrize("version", ["4", *VERSIONS])
@pytest.mark.parametrize("shape", [(1, 50), (50, 1)])
def test_vector_with_fs_scalar_is_read_as_signal(gsig, save_mat, version, shape):
    path = save_mat(version, gain=2.0, y=make_noise(*shape), Fs=8192.0)
    meta, arrays = run_to_archive(gsig, "convert", path)
    assert (meta["content"], meta["rate"], list(arrays)) == ("signal", 8192, ["y"])
    assert_same(arrays["y"], make_noise(*shape).ravel())
    assert "'Fs' gives the sample rate, 8192" in gsig("info", path).stderr


def test_invalid_fs_variable_is_ignored(gsig, save_mat):
    path = save_mat(y=make_noise(9), fs=-1.0)
    assert run_to_archive(gsig, "convert", path)[0]["rate"] is None
    assert "no sample rate" in gsig("info", path).stderr


@pytest.mark.parametrize(("flags", "rate"), [(["--dims", 1], {}), ([], {"fs": 100})])
def test_shorter_dimension_is_channel_axis(gsig, save_mat, flags, rate):
    x = make_noise(2, 90)
    assert_same(load_array(gsig, save_mat(x=x.T, **rate), *flags), x)
    assert "2 channels, one in each column" in gsig("info", "x.mat", *flags).stderr
    assert_same(load_array(gsig, save_mat(x=x, **rate), *flags), x)


def test_tall_matrix_is_samples_by_channels(gsig, save_mat):
    x = make_noise(90, 2)
    assert_same(load_array(gsig, save_mat(x=x)), x.T)
    assert_same(load_array(gsig, "x.mat", "--dims", 2), x)


def test_dims_selects_leading_axes_and_preserves_layout(gsig, save_mat):
    x = make_noise(8, 6, 5)
    result = run_to_mat(gsig, "dwt", save_mat(x=x), "--dims", 2, "--wavelet", "haar", "--levels", 1)
    np.testing.assert_allclose(result["approx"], pywt.dwtn(x, "haar", axes=(0, 1))["aa"])


@pytest.mark.parametrize("shape", [(9, 12), (9, 12, 3)])
def test_uint8_array_round_trips_as_image(gsig, save_mat, tmp_path, shape):
    pixels = make_noise(*shape, dtype="uint8")
    gsig("convert", save_mat(photo=pixels), "-o", "photo.png")
    assert_same(np.asarray(Image.open(tmp_path / "photo.png")), pixels)
    assert_same(run_to_mat(gsig, "convert", "photo.png")["data"], pixels)


@pytest.mark.parametrize("version", VERSIONS)
def test_array_option_selects_variable(gsig, save_mat, version):
    path = save_mat(version, a=make_noise(4), b=make_noise(3, 5), n=1.0)
    assert "several arrays (a, b); choose one with --array" in gsig.expect_error("info", path)
    assert "no array 'c'; it holds a, b" in gsig.expect_error("info", path, "--array", "c")
    assert_same(load_array(gsig, path, "--array", "b"), make_noise(3, 5))


@pytest.mark.parametrize("version", VERSIONS)
def test_unsupported_classes_are_skipped_or_rejected_by_name(gsig, save_mat, version):
    unsupported = {
        "c": (np.array([make_noise(2), "two"], object), "a cell array"),
        "s": ({"field": make_noise(3)}, "a struct"),
        "meta": ("of another program", "text"),
    }
    if version != "7.3":
        unsupported["m"] = (scipy.sparse.csc_array(np.eye(3)), "a sparse matrix")
    path = save_mat(
        version, **{name: value for name, (value, _) in unsupported.items()}, x=make_noise(6)
    )
    assert_same(load_array(gsig, path), make_noise(6))
    warning = gsig("info", path).stderr
    for name, (_, kind) in unsupported.items():
        assert f"'{name}' ({kind})" in warning
        assert f"is {kind}" in gsig.expect_error("convert", path, "--array", name)
    assert "no array of numbers, only 's'" in gsig.expect_error(
        "info", save_mat(version, s={"a": 1.0})
    )


@pytest.mark.parametrize("version", ["4", *VERSIONS])
def test_truncated_file_is_rejected(gsig, save_mat, version):
    path = save_mat(version, x=make_noise(300))
    content = path.read_bytes()
    for length in (60, 131, 150, len(content) // 2, len(content) - 1):
        path.write_bytes(content[:length])
        assert "x.mat: is truncated" in gsig.expect_error("info", path)


def test_gsig_file_truncated_between_variables_is_rejected(gsig, save_mat):
    content = gsig("cwt", save_mat(x=make_noise(64)), "--to", "mat").stdout
    end = 128
    while end < len(content):
        assert "is truncated" in gsig.expect_error("info", stdin=content[:end])
        end += 8 + struct.unpack_from("<I", content, end + 4)[0]


@pytest.mark.parametrize("version", ["7", "7.3"])
def test_damaged_compressed_values_are_rejected(gsig, save_mat, version):
    path = save_mat(version, x=make_noise(20000))
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)
    assert "x.mat: is damaged" in gsig.expect_error("convert", path, "-o", "x.npy")


def patch_dimensions(path, rows, columns, compress):
    """Overwrites the declared dimensions of the only variable in an uncompressed file."""
    data = bytearray(path.read_bytes())
    struct.pack_into("<ii", data, 160, rows, columns)
    if compress:
        packed = zlib.compress(data[128:])
        data[128:] = struct.pack("<II", 15, len(packed)) + packed
    path.write_bytes(data)


@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize("sizes", [(1, 99), (1, 101), (30000, 30000), (2**31 - 1, 2**31 - 1)])
def test_dimensions_inconsistent_with_data_are_rejected(gsig, save_mat, sizes, compress):
    patch_dimensions(save_mat(x=make_noise(100)), *sizes, compress)
    assert "x.mat: is damaged" in gsig.expect_error("info", "x.mat")


@pytest.mark.resources
@pytest.mark.parametrize("kind", ["numbers", "cells", "7.3"])
def test_huge_declared_size_uses_bounded_time_and_memory(gsig, save_mat, kind):
    if kind == "7.3":
        with pytest.importorskip("h5py").File(save_mat("7.3", n=1.0), "a") as file:
            unwritten = file.create_dataset("x", (20000, 20000), "float64", chunks=(100, 100))
            unwritten.attrs["MATLAB_class"] = np.bytes_("double")
    else:
        patch_dimensions(
            save_mat(x=make_noise(3).astype(object if kind == "cells" else float)),
            20000,
            20000,
            True,
        )
    code, _, seconds, peak_rss = run_with_rusage(gsig, "info", "x.mat")
    assert code == 1
    assert seconds < 1
    assert peak_rss < 100e6


def test_array_above_memory_limit_is_rejected(gsig, save_mat):
    path = save_mat("7", x=np.zeros(2_000_000))
    assert "not enough memory" in gsig.expect_error("convert", path, "--max-memory", "20M")


def test_batch_reads_and_writes_on_several_threads(gsig, save_mat, tmp_path):
    (tmp_path / "in").mkdir()
    for i in range(24):
        data = save_mat(VERSIONS[i % 3], x=make_noise(500) + i).read_bytes()
        (tmp_path / "in" / f"{i}.mat").write_bytes(data[:-9] if i == 23 else data)
    process = gsig("convert", "in", "-o", "out/", "--to", "mat", "-j", 4, code=1)
    assert "23.mat: is truncated" in process.stderr
    assert "HDF5-DIAG" not in process.stderr
    for i in range(23):
        assert_same(loadmat(tmp_path / "out" / f"{i}.mat")["x"][:, 0], make_noise(500) + i)


@pytest.mark.parametrize("dtype", TYPES[:-1])
def test_array_is_written_with_its_class_and_indices(gsig, tmp_path, dtype):
    x = make_noise(35, 4, 70, dtype=dtype)
    np.save(tmp_path / "x.npy", x)
    assert_same(run_to_mat(gsig, "convert", "x.npy")["data"], x)


def test_signal_is_samples_by_channels_with_fs(gsig, tmp_path):
    samples = make_noise(300, 2, dtype="float32") / 100
    wavfile.write(tmp_path / "x.wav", 8000, samples)
    result = run_to_mat(gsig, "convert", "x.wav")
    assert_same(result["data"], samples)
    assert_same(result["fs"], np.array([[8000.0]]))


@pytest.mark.parametrize(
    ("shape", "dtype", "order"),
    [
        ((30000,), "float32", (0, 1)),
        ((3, 200), "float64", (1, 2, 0)),
        ((200,), "complex128", (1, 2, 0)),
        ((3, 200), "complex64", (2, 3, 1, 0)),
    ],
)
def test_cwt_is_frequencies_by_time(gsig, tmp_path, shape, dtype, order):
    np.save(tmp_path / "x.npy", make_noise(*shape, dtype=dtype))
    _, arrays = run_to_archive(gsig, "cwt", "x.npy", "--fs", 50)
    result = run_to_mat(gsig, "cwt", "x.npy", "--fs", 50)
    assert_same(result["cfs"], arrays["cfs"].transpose(order))
    assert_same(result["freq"], arrays["freq"][:, None])
    assert_same(result["coi"], arrays["coi"][:, None])


@pytest.mark.parametrize("version", [None, *VERSIONS])
@pytest.mark.parametrize(
    ("command", "shape"),
    [("cwt", (99,)), ("cwt", (2, 99)), ("cwt", (1, 99)), ("dwt", (9, 1, 12)), ("dwt", (33,))],
)
def test_inverse_accepts_original_and_resaved_file(
    gsig, save_mat, tmp_path, version, command, shape
):
    np.save(tmp_path / "x.npy", make_noise(*shape))
    gsig(command, "x.npy", "--fs", 50, "-o", "x.mat")
    if version:
        reloaded = load_variables(tmp_path / "x.mat")
        save_mat(version, **dict(sorted((reloaded | {"meta": reloaded["meta"].item()}).items())))
    meta, arrays = run_to_archive(gsig, f"i{command}", "x.mat")
    np.testing.assert_allclose(arrays["data"], make_noise(*shape), atol=1e-9, strict=True)
    assert meta["rate"] == 50


def test_variable_added_to_gsig_file_has_no_transform(gsig, save_mat):
    reloaded = run_to_mat(gsig, "cwt", save_mat(x=make_noise(64)))
    meta, arrays = run_to_archive(
        gsig, "convert", save_mat(**reloaded, mine=make_noise(3, 4)), "--array", "mine"
    )
    assert meta["transform"] is None
    assert_same(arrays["mine"], make_noise(3, 4))


def test_variable_with_more_axes_than_meta_is_rejected(gsig, save_mat):
    reloaded = run_to_mat(gsig, "convert", save_mat(x=make_noise(64)))
    assert "more axes than its meta" in gsig.expect_error(
        "info", save_mat(**reloaded | {"x": make_noise(64, 2)})
    )


@pytest.mark.parametrize(("above", "indices"), [(0.5, [1, 3]), (6, [3]), (99, [])])
def test_table_round_trips_as_column_vectors(gsig, save_mat, tmp_path, above, indices):
    path = save_mat(x=np.array([0, 5.0, 0, 7, 0]))
    gsig("peaks", path, "--above", above, "-o", "table.mat")
    index = loadmat(tmp_path / "table.mat")["index"]
    assert (index.shape, sorted(index.ravel())) == ((len(indices), 1), indices)
    expected = gsig("peaks", path, "--above", above).stdout
    assert gsig("convert", "table.mat", "--to", "csv").stdout == expected


def test_output_is_deterministic_without_timestamp(gsig, save_mat, tmp_path):
    gsig("dwt", save_mat(x=make_noise(40)), "-o", "bands.mat")
    piped = gsig("dwt", "x.mat", "--to", "mat").stdout
    assert piped == (tmp_path / "bands.mat").read_bytes()
    assert not re.search(rb"\d\d:\d\d", piped[:128])


def test_variable_of_2_gib_is_rejected(gsig, tmp_path):
    np.lib.format.open_memmap(tmp_path / "x.npy", "w+", "uint8", (2, 2**30))
    assert "under 2 GiB; write npz" in gsig.expect_error("convert", "x.npy", "-o", "x.mat")
    assert not (tmp_path / "x.mat").exists()


@pytest.mark.parametrize("name", ["two words", "1st", "meta"])
def test_invalid_variable_name_is_rejected(gsig, tmp_path, name):
    np.savez(tmp_path / "x.npz", **{name: make_noise(4)})
    assert f"named '{name}'" in gsig.expect_error("convert", "x.npz", "-o", "x.mat")


@pytest.mark.parametrize("fraction", [0.001, 0.004, 0.5, 0.99999])
def test_full_disk_preserves_existing_output(gsig, tmp_path, fraction):
    np.save(tmp_path / "x.npy", make_noise(10000))
    limit = int(fraction * len(gsig("convert", "x.npy", "--to", "mat").stdout))
    (tmp_path / "x.mat").write_bytes(b"old")
    exit_result = run_with_file_limit(gsig, limit, "convert", "x.npy", "-o", "x.mat")
    assert exit_result == (1, "gsig: x.mat: cannot write: File too large\n")
    assert (tmp_path / "x.mat").read_bytes() == b"old"


def test_resume_skips_complete_file_and_regenerates_truncated_file(gsig, tmp_path):
    for name in "ab":
        np.save(tmp_path / f"{name}.npy", make_noise(64))
    command = ["cwt", "a.npy", "b.npy", "-o", "out/", "--to", "mat", "--resume"]
    gsig(*command)
    complete, truncated = tmp_path / "out" / "a.mat", tmp_path / "out" / "b.mat"
    before = complete.stat()
    truncated.write_bytes(truncated.read_bytes()[:-8])
    gsig(*command)
    assert (complete.stat().st_ino, complete.stat().st_mtime_ns) == (
        before.st_ino,
        before.st_mtime_ns,
    )
    assert truncated.read_bytes() == complete.read_bytes()


def test_only_mat_files_require_matio(gsig, save_mat, tmp_path):
    binary = gsig.path.read_bytes().replace(b"libmatio.so", b"libnone_.so")
    gsig.path = tmp_path / "gsig"
    gsig.path.write_bytes(binary)
    gsig.path.chmod(0o755)
    np.save(tmp_path / "x.npy", make_noise(9))
    gsig("convert", "x.npy", "-o", "x.npz")
    for command in (["info", save_mat(x=make_noise(9))], ["convert", "x.npy", "-o", "x.mat"]):
        assert "x.mat: MAT requires matio, which cannot be loaded" in gsig.expect_error(*command)


def test_version_5_file_with_7_3_header_is_rejected(gsig, tmp_path):
    file = io.BytesIO()
    scipy.io.savemat(file, {"x": np.arange(9.0)})
    (tmp_path / "x.mat").write_bytes(file.getvalue().replace(b"MATLAB 5.0", b"MATLAB 7.3"))
    assert "two versions" in gsig.expect_error("info", "x.mat")


@pytest.mark.parametrize(
    ("command", "scipy_function"), [("conv", "convolve"), ("xcorr", "correlate")]
)
@pytest.mark.parametrize(
    ("first", "second"),
    [
        ((40, 1), (7, 1)),
        ((40, 1), (1, 7)),
        ((9, 11), (3, 5)),
        ((9, 11), (3, 1)),
        ((9, 11), (1, 3)),
        ((8, 9, 10), (3, 3, 3)),
        ((8, 9, 10), (2, 3, 4)),
    ],
)
def test_second_operand_uses_axis_order_of_first(
    gsig, tmp_path, command, scipy_function, first, second
):
    a, b = make_noise(*first), make_noise(*second)
    savemat(tmp_path / "a.mat", {"a": a})
    savemat(tmp_path / "b.mat", {"b": b})
    gsig(command, "a.mat", "b.mat", "--mode", "full", "-o", "result.npy")
    operands = (a.ravel(), b.ravel()) if first[1] == 1 else (a, b)
    assert_close(
        np.load(tmp_path / "result.npy"), getattr(scipy.signal, scipy_function)(*operands), 1e-11
    )


@pytest.mark.parametrize(
    ("command", "scipy_function"), [("conv", "convolve"), ("xcorr", "correlate")]
)
def test_2d_operand_of_volume_requires_dims(gsig, tmp_path, command, scipy_function):
    a, b = make_noise(8, 9, 10), make_noise(3, 5)
    savemat(tmp_path / "a.mat", {"a": a})
    savemat(tmp_path / "b.mat", {"b": b})
    assert "b.mat: its (3, 5) could lie" in gsig.expect_error(command, "a.mat", "b.mat")
    result = run_to_mat(gsig, command, "a.mat", "b.mat", "--dims", 2, "--mode", "full")
    assert_close(result["data"], getattr(scipy.signal, scipy_function)(a, b[..., None]), 1e-11)


@pytest.mark.parametrize(
    "record", [{"x": np.arange(6.0), "fs": 100.0}, {"fs": 100.0, "eeg": {"x": np.arange(6.0)}}]
)
def test_rate_in_enclosing_struct_overrides_top_level(gsig, tmp_path, record):
    savemat(tmp_path / "x.mat", {"fs": 200.0, "record": record})
    assert json.loads(gsig("info", "x.mat", "--json").stdout)["rate"] == 100
