"""npy, npz and raw files."""

import io
import json
import zipfile

import numpy as np
import pytest
from helpers import assert_same, encode_npy, encode_npz, get_main_array, load_array, read_arrays

TABLE = b"time (day),a,\xc2\xb0C\n10,1,5\n10.5,3,4\n11,2,6\n"
LARGE_COUNT = 5_000_001  # float32 elements: large enough for chunked reading


def convert_to_arrays(gsig, stored):
    return read_arrays(gsig("convert", stdin=stored))


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize(
    "dtype", ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f4", "f8", "c8", "c16"]
)
def test_every_dtype_is_read_in_either_byte_order(gsig, order, dtype):
    values = np.arange(24).reshape(2, 3, 4) * (5 + 2j if dtype[0] == "c" else 5)
    result = load_array(gsig, encode_npy(values.astype(order + dtype)))
    np.testing.assert_array_equal(result, values.astype(dtype), strict=True)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_every_npy_version_is_read(gsig, version):
    assert load_array(gsig, encode_npy([1.5, 2.5], version)).tolist() == [1.5, 2.5]


def test_fortran_order_is_converted_to_c_order(gsig):
    values = np.arange(60.0).reshape(3, 4, 5)
    np.testing.assert_array_equal(load_array(gsig, encode_npy(np.asfortranarray(values))), values)


def test_every_finite_float16_widens_exactly(gsig):
    halves = np.arange(65536, dtype="u2").view("f2")
    halves = halves[np.isfinite(halves)]
    assert (
        load_array(gsig, encode_npy(halves.astype(">f2"))).tobytes()
        == halves.astype("f4").tobytes()
    )


def test_bool_becomes_zeros_and_ones(gsig):
    np.testing.assert_array_equal(
        load_array(gsig, encode_npy([True, False])), np.uint8([1, 0]), strict=True
    )


@pytest.mark.parametrize(
    ("stored", "expected_error"),
    [
        (encode_npy(np.array([1, None])), "Python objects"),
        (encode_npy(np.zeros(3, [("shape", "f4"), ("y", "i2")])), "records"),
        (encode_npy(["one", "two"]), "strings"),
        (encode_npy(np.zeros(3, "M8[s]")), "dates"),
        (encode_npy(np.zeros((2, 0))), "is empty"),
        (encode_npy(np.zeros((1,) * 9)), "axes"),
        (encode_npy(np.zeros(100))[:-1], "truncated"),
        (encode_npy(np.zeros(100))[:40], "truncated"),
        (encode_npy(np.zeros(100)) * 2, "after its array"),
        (
            encode_npy(np.zeros(1)).replace(b"(1,), }" + b" " * 20, b"(1" + b"0" * 20 + b",), }"),
            "truncated",
        ),
        (encode_npy(np.zeros(1)).replace(b"shape", b"shade"), "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_npy_error_names_file_and_cause(gsig, tmp_path, stored, expected_error):
    (tmp_path / "in.npy").write_bytes(stored)
    message = gsig.expect_error("info", "in.npy")
    assert "in.npy: " in message
    assert expected_error in message


def test_raw_dtype_and_shape_come_from_options(gsig):
    values = np.arange(-6, 6, dtype="<i2")
    raw = ["--from", "raw", "--dtype", "int16"]
    np.testing.assert_array_equal(load_array(gsig, values.tobytes(), *raw), values, strict=True)
    assert load_array(gsig, values.tobytes(), *raw, "--shape", "3,4")[1].tolist() == [-2, -1, 0, 1]
    assert "--shape" in gsig.expect_error("info", *raw, "--shape", "5,2", stdin=values.tobytes())
    assert "--dtype" in gsig.expect_error("info", *raw, stdin=b"odd")


def test_raw_output_has_no_header(gsig):
    values = np.arange(6, dtype="<f4").reshape(2, 3)
    assert gsig("convert", "--to", "raw", stdin=encode_npy(values)).stdout == values.tobytes()


def test_npz_is_uncompressed_with_fixed_date_and_meta_first(gsig):
    stored = gsig("convert", stdin=TABLE, env={"TZ": "UTC"}).stdout
    members = zipfile.ZipFile(io.BytesIO(stored)).infolist()
    assert [member.filename for member in members] == ["meta.npy", "data.npy"]
    assert {member.compress_type for member in members} == {zipfile.ZIP_STORED}
    assert {member.date_time for member in members} == {(1980, 1, 1, 0, 0, 0)}
    assert gsig("convert", stdin=TABLE, env={"TZ": "JST-9"}).stdout == stored


def test_meta_has_documented_keys(gsig):
    assert json.loads(convert_to_arrays(gsig, TABLE)["meta"].item()) == {
        "format": 1,
        "main": "data",
        "content": "signal",
        "rate": 2,
        "start": 10,
        "time_unit": "day",
        "bits": None,
        "floating": False,
        "channel_names": ["a", "°C"],
        "transform": None,
        "axes": {
            "data": [
                {"name": "channel", "labels": ["a", "°C"]},
                {"name": "time", "unit": "day", "start": 10, "rate": 2},
            ]
        },
        "values": {},
    }


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz_resaved_by_numpy_preserves_meta(gsig, save):
    first = convert_to_arrays(gsig, TABLE)
    meta = json.dumps(json.loads(first["meta"].item()) | {"later": 1}, ensure_ascii=False)
    second = convert_to_arrays(gsig, encode_npz(save, extra=[1], data=first["data"] * 2, meta=meta))
    reloaded = json.loads(second["meta"].item())
    del reloaded["axes"]["extra"]
    assert reloaded == json.loads(first["meta"].item())
    assert second["data"].tolist() == [[2, 6, 4], [10, 8, 12]]


@pytest.mark.parametrize(
    ("meta", "expected_error"),
    [
        ('{"format": 2}', "format 2"),
        ('{"format": 1, "main": "cfs"}', "no array 'cfs'"),
        ('{"format": 1, "main": "data", "rate": "fast"}', '"rate"'),
        ('{"format": 1, "main": "data", "channel_names": [1]}', '"channel_names"'),
        ('{"format": 1, "main": ', "not JSON"),
    ],
)
def test_invalid_meta_error_names_key(gsig, meta, expected_error):
    assert expected_error in gsig.expect_error("info", stdin=encode_npz(meta=meta, data=[1.0]))


def test_foreign_npz_is_read_when_array_is_unambiguous(gsig):
    assert load_array(gsig, encode_npz(x=[1, 2], label="trial")).tolist() == [1, 2]
    pair = encode_npz(x=[1, 2], y=[3])
    assert load_array(gsig, pair, "--array", "y").tolist() == [3]
    assert "(x, y); choose one with --array" in gsig.expect_error("convert", stdin=pair)
    assert "no array 'z'; it holds x, y" in gsig.expect_error("convert", "--array", "z", stdin=pair)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_large_members_are_read_in_any_order(gsig, save):
    ramp = np.arange(LARGE_COUNT, dtype="f4") % 1001
    meta = '{"format": 1, "main": "second"}'
    result = convert_to_arrays(
        gsig, encode_npz(save, first=ramp, second=(-ramp).astype(">f4"), meta=meta)
    )
    np.testing.assert_array_equal(result["first"], ramp)
    np.testing.assert_array_equal(result["second"], -ramp)


@pytest.mark.parametrize("count", [1000, LARGE_COUNT])
def test_flipped_bit_in_npz_is_rejected(gsig, tmp_path, count):
    stored = bytearray(encode_npz(data=np.zeros(count, "f4")))
    stored[len(stored) // 2] ^= 1
    (tmp_path / "in.npz").write_bytes(stored)
    message = gsig.expect_error("convert", "in.npz", "-o", "out.npy")
    assert "in.npz: is damaged" in message
    assert not (tmp_path / "out.npy").exists()


@pytest.mark.parametrize(
    "method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA]
)
def test_checksum_is_verified_for_every_compression_method(gsig, method):
    ramp = np.arange(1000.0)
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", method) as archive:
        archive.writestr("data.npy", encode_npy(ramp))
        archive.comment = bytes(15_000)
        checksum = archive.getinfo("data.npy").CRC.to_bytes(4, "little")
    np.testing.assert_array_equal(load_array(gsig, stream.getvalue()), ramp)
    damaged = stream.getvalue().replace(checksum, b"1234")
    assert "is damaged at data.npy: ZIP bad CRC" in gsig.expect_error("convert", stdin=damaged)


@pytest.mark.parametrize("byte_count", [10, 4000, -10])
def test_truncated_npz_is_rejected(gsig, byte_count):
    assert "truncated" in gsig.expect_error(
        "info", stdin=encode_npz(data=np.zeros(1000))[:byte_count]
    )


def test_other_zip_archives_are_rejected(gsig, tmp_path):
    with zipfile.ZipFile(tmp_path / "book.xlsx", "w") as archive:
        archive.writestr("sheet.xml", "<sheet/>")
    assert "not an npz" in gsig.expect_error("info", "book.xlsx")


def test_npz_with_foreign_format_key_is_not_sparse(run_line, tmp_path):
    np.savez(tmp_path / "own.npz", offsets=np.arange(9.0), format="v2")
    assert get_main_array(run_line("convert own.npz")).tolist() == [*range(9)]


LABELS = np.pad(np.array([[1, 1, 0, 2, 2, 2]] * 3, "u1"), 4)


@pytest.mark.parametrize("meta", ['{"subject": 3}', "my notes", ["a", "b"], '{"format": "EEG"}'])
def test_foreign_npz_meta_is_ignored(gsig, tmp_path, meta):
    np.savez(tmp_path / "x.npz", x=LABELS, meta=meta)
    assert_same(load_array(gsig, "x.npz"), LABELS)
