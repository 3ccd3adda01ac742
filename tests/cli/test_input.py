"""Opening inputs and detecting their format."""

import gzip
import json
import zipfile

import numpy as np
import obspy
import pytest
from PIL import Image

# Parsed as CSV, the scalar would be misread as a fourth sample.
OCTAVE_TEXT = (
    b"# Created by Octave 7.3.0\n# name: x\n# type: matrix\n# rows: 3\n# columns: 1\n 1\n 2\n 3\n"
    b"\n\n# name: fs\n# type: scalar\n1000\n"
)


def test_format_is_detected_by_content_not_extension(gsig, tmp_path):
    with open(tmp_path / "array.WAV", "wb") as file:
        np.save(file, np.zeros(4))
    assert json.loads(gsig("info", "array.WAV", "--json").stdout)["format"] == "npy"


def test_error_names_missing_file(gsig):
    assert "absent.wav: No such file" in gsig.expect_error("info", "absent.wav")


def test_error_names_empty_standard_input(gsig):
    assert "standard input: is empty" in gsig.expect_error("info", "-")


@pytest.mark.parametrize(
    ("content", "expected_error"),
    [
        (b"", "is empty"),
        (bytes(range(256)), "--from raw"),
        (gzip.compress(b"1\n2\n"), "gzip"),
        ("1\n2\n".encode("utf-16"), "UTF-16"),
        (b'{"a": [1,\n2,\n3]}', "JSON"),
        (OCTAVE_TEXT, "Octave's text format; save it with -v7"),
    ],
    ids=["empty", "binary", "gzip", "utf-16", "json", "octave"],
)
def test_unsupported_file_type_is_rejected_with_cause(gsig, tmp_path, content, expected_error):
    (tmp_path / "in.csv").write_bytes(content)
    message = gsig.expect_error("info", "in.csv")
    assert "in.csv: " in message
    assert expected_error in message


def test_error_names_unsupported_image_format(gsig, tmp_path):
    Image.new("L", (8, 8)).save(tmp_path / "picture", "GIF")
    assert "picture: is a GIF image" in gsig.expect_error("info", "picture")


def test_empty_directory_is_rejected(gsig, tmp_path):
    (tmp_path / "folder").mkdir()
    assert "folder: holds no input" in gsig.expect_error("info", "folder")


def test_unsupported_formats_are_rejected_with_hint(gsig, tmp_path):
    obspy.Trace(np.ones(99, "f4")).write(str(tmp_path / "x.sac"), "SAC")
    with zipfile.ZipFile(tmp_path / "x.xlsx", "w") as workbook:
        workbook.writestr("[Content_Types].xml", "<Types/>")
    files = {
        "x.dcm": bytes(128) + b"DICM",
        "x.mp4": b"\0\0\0\x18ftypmp42",
        "x.avi": b"RIFF\0\0\0\0AVI LIST",
        "100.hea": b"100 2 360 650000\n100.dat 212 200\n",
        "100.dat": b"\xe3\x33\xf3\0",
    }
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    expected_hints = {
        "x.sac": "sac2mseed",
        "x.xlsx": "as CSV",
        "x.dcm": "dcm2niix",
        "x.mp4": "ffmpeg",
        "x.avi": "ffmpeg",
        "100.hea": "WFDB",
        "100.dat": "WFDB",
    }
    for name, hint in expected_hints.items():
        assert hint in gsig.expect_error("info", name)
