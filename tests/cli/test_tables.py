"""Table output in every format. Inputs are written with NumPy, independently of gsig."""

import io
import json

import numpy as np
import pytest
import tifffile
from PIL import Image

COLUMNS = {
    "label": np.array([1, 2, 2**53 - 1]),
    "x": np.array([0.1, 1 / 3, -2.5e-300]),
    "value": np.array([0.1, 16777216, 1e-30], np.float32),
    "valid": np.array([1, 0, 1], np.uint8),
}
EMPTY = {name: column[:0] for name, column in COLUMNS.items()}


@pytest.fixture
def save_table(tmp_path):
    """Returns a function that writes t.npz, with the arrays in reverse column order."""

    def call(columns, labels=None, **changes):
        meta = {"format": 1, "main": "label", "columns": list(columns)}
        arrays = dict(reversed(columns.items()))
        if labels is not None:
            # An 8-bit source must not determine the bit depth of its labels.
            meta |= {"main": "labels", "content": "image", "bits": 8}
            arrays["labels"] = labels
        np.savez(tmp_path / "t.npz", meta=json.dumps(meta | changes), **arrays)

    return call


def test_csv_has_header_and_round_trips(gsig, save_table):
    save_table(COLUMNS)
    header, *rows = gsig("convert", "t.npz", "--to", "csv").stdout.decode().splitlines()
    assert header == "label,x,value,valid"
    cells = zip(*(row.split(",") for row in rows), strict=True)
    for texts, column in zip(cells, COLUMNS.values(), strict=True):
        assert [column.dtype.type(text) for text in texts] == list(column)


def test_empty_table_writes_header_only(gsig, save_table):
    save_table(EMPTY)
    assert gsig("convert", "t.npz", "--to", "csv").stdout == b"label,x,value,valid\n"


@pytest.mark.parametrize("columns", [COLUMNS, EMPTY], ids=["rows", "empty"])
def test_npz_round_trips_as_table(gsig, save_table, columns):
    save_table(columns)
    written = gsig("convert", "t.npz").stdout
    arrays = np.load(io.BytesIO(written))
    assert json.loads(str(arrays["meta"]))["columns"] == list(columns)
    for name, column in columns.items():
        np.testing.assert_array_equal(arrays[name], column, strict=True)
    rows = len(columns["x"])
    info = json.loads(gsig("info", "--json", stdin=written).stdout)
    assert (info["columns"], info["rows"]) == (list(columns), rows)
    assert f"{rows} rows of 4 columns" in gsig("info", stdin=written).stdout.decode()


@pytest.mark.parametrize("columns", [COLUMNS, EMPTY], ids=["rows", "empty"])
def test_npy_and_raw_output_is_matrix(gsig, save_table, columns):
    save_table(columns)
    expected = np.column_stack(list(columns.values())).astype(np.float64)
    matrix = np.load(io.BytesIO(gsig("convert", "t.npz", "--to", "npy").stdout))
    np.testing.assert_array_equal(matrix, expected, strict=True)
    assert gsig("convert", "t.npz", "--to", "raw").stdout == expected.tobytes()


def test_one_column_is_plain_array(gsig, save_table):
    save_table(COLUMNS)
    process = gsig("conv", "t.npz", "box:1", "--array", "x", "--to", "npy")
    np.testing.assert_allclose(np.load(io.BytesIO(process.stdout)), COLUMNS["x"], atol=1e-15)


@pytest.mark.parametrize("shape", [(24,), (4, 6), (2, 3, 4)], ids=str)
def test_labels_preserve_their_values(gsig, save_table, tmp_path, shape):
    labels = np.arange(24, dtype=np.int32).reshape(shape) * 100_000
    save_table(COLUMNS, labels)
    for name in ["l.npy", "l.raw", "l.tif"]:
        assert gsig("convert", "t.npz", "-o", name).stderr == ""
    np.testing.assert_array_equal(np.load(tmp_path / "l.npy"), labels, strict=True)
    assert (tmp_path / "l.raw").read_bytes() == labels.tobytes()
    pages = tifffile.imread(tmp_path / "l.tif")
    np.testing.assert_array_equal(pages, np.atleast_2d(labels), strict=True)


@pytest.mark.parametrize(("max_label", "flags"), [(1, []), (65535, []), (255, ["--bits", 8])])
def test_png_stores_labels_within_bit_depth(gsig, save_table, tmp_path, max_label, flags):
    labels = np.array([[0, 1, 0], [max_label, max_label, 0]], np.int32)
    save_table(COLUMNS, labels)
    assert gsig("convert", "t.npz", *flags, "-o", "l.png").stderr == ""
    pixels = np.array(Image.open(tmp_path / "l.png"))
    assert pixels.dtype == (np.uint8 if flags else np.uint16)
    assert np.array_equal(pixels, labels)


@pytest.mark.parametrize(
    ("labels", "command", "code", "expected_error"),
    [
        (np.full((2, 2), 65536), "convert -o l.png", 1, "up to 65536, and do not fit in 16 bits"),
        (np.full((2, 2), 256), "convert --bits 8 -o l.tif", 1, "do not fit in 8 bits"),
        (np.ones((2, 2, 2), int), "convert -o l.png", 1, "use -o FILE.tif"),
        (np.ones((2, 2), int), "convert --rescale -o l.tif", 2, "would change the labels"),
        (np.ones((2, 2), int), "convert -o l.wav", 2, "a table, which wav cannot hold"),
        (None, "convert -o l.tif", 2, "a table, which tiff cannot hold"),
        (None, "convert -o l.png", 2, "a table, which png cannot hold"),
        (None, "convert --channel 1", 1, "do not select from a table"),
        (None, "cwt", 1, "cwt takes a signal or an image, not a table"),
        (None, "threshold --value 1", 1, "threshold takes a signal or an image, not a table"),
    ],
)
def test_unsupported_table_output_is_rejected(
    gsig, save_table, tmp_path, labels, command, code, expected_error
):
    save_table(COLUMNS, labels)
    message = gsig.expect_error(*command.split(), "t.npz", code=code)
    assert message.startswith("gsig: t.npz: ")
    assert expected_error in message
    assert not list(tmp_path.glob("l.*"))


def test_damaged_table_is_rejected(gsig, save_table):
    save_table(COLUMNS | {"x": np.zeros(2)})
    assert "column 'x' is (2,)" in gsig.expect_error("info", "t.npz")
    save_table(COLUMNS | {"x": np.zeros((3, 1))})
    assert "column 'x' is (3, 1)" in gsig.expect_error("info", "t.npz")


@pytest.mark.parametrize("listed", [["label", "y"], ["label", "label"], 4], ids=str)
def test_columns_in_meta_must_name_arrays(gsig, tmp_path, listed):
    meta = json.dumps({"format": 1, "main": "label", "columns": listed})
    np.savez(tmp_path / "t.npz", meta=meta, **COLUMNS)
    assert "column" in gsig.expect_error("info", "t.npz")
