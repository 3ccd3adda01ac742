"""Text tables of events, for cut --at and --mark."""

import numpy as np
import pytest
from helpers import read_table

RAVEN_HEADER = "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)"


@pytest.fixture
def cut_ramp(gsig, tmp_path):
    """Returns a function that cuts a 100 Hz ramp at a table, and returns the segments."""
    np.save(tmp_path / "ramp.npy", np.arange(100.0))

    def cut(content, *options):
        (tmp_path / "t.txt").write_bytes(content.encode() if isinstance(content, str) else content)
        gsig("cut", "ramp.npy", "--fs", 100, "--at", "t.txt", *options, "-o", "o.npy")
        return np.load(tmp_path / "o.npy").tolist()

    return cut


TABLES = {
    "semicolons": "begin;end;label\n0,1;0,12;a\n0,4;0,42;b\n",
    "empty rows": "begin,end,label\n,,\n0.1,0.12,a\n,,\n0.4,0.42,b\n,,\n",
    "milliseconds": "onset (ms),duration (ms),label\n100,20,a\n400,20,b\n",
    "mixed units": "Start Time [s],duration_ms\n0.1,20\n0.4,20\n",
    "row of units": "begin,end\nms,ms\n100,120\n400,420\n",
    "samples": "start_sample,end_sample\n10,12\n40,42\n",
    "clock": "start,stop\n0:00.10,00:00:00.12\n0:00.4,0:00.42\n",
    "audacity with commas": "0,100000\t0,120000\ta\n\\\t5,5\t9,5\n0,400000\t0,420000\tb 2\n",
    "audacity with quotes": '0.1\t0.12\t"a\n0.4\t0.42\tb"\n',
    "comment marks": "label,begin,end\n#1,0.1,0.12\n# a remark\n%x,0.4,0.42\n",
    "numeric labels": "label,begin,end\na,0.1,0.12\n7,0.4,0.42\n",
    "label like a summary": "label,begin,end\na,0.1,0.12\nsum,0.4,0.42\n",
    "commented row": "# begin,end\n0.1,0.12\n#0.2,0.22\n0.4,0.42\n",
    "title and footer": "Start of day 3\n\nonset,offset\n0.1,0.12\n0.4,0.42\nEnd of log\n",
    "spaces": "begin end label\n0.1 0.12 a\n0.4 0.42 b\n",
    "line break in a cell": 'begin,end,notes\r\n0.1,0.12,"loud,\nclose"\r\n0.4,0.42,\r\n',
    "raven sequence": f"{RAVEN_HEADER}\tBegin File\tFile Offset (s)\n"
    "1\tSpectrogram 1\t1\t0.7\t0.72\tother.npy\t0.7\n"
    "2\tSpectrogram 1\t1\t5.1\t5.12\tramp.npy\t0.1\n"
    "3\tSpectrogram 1\t1\t5.4\t5.42\tramp.npy\t0.4\n",
    "raven paths": f"{RAVEN_HEADER}\tBegin Path\tFile Offset (s)\n"
    + "".join(
        f"{number}\t{view} 1\t1\t5.{number}\t5.{number}2\tC:\\birds\\ramp.npy\t0.{number}\n"
        for view in ("Waveform", "Spectrogram")
        for number in (1, 4)
    ),
}


@pytest.mark.parametrize("dialect", TABLES)
def test_each_dialect_yields_same_segments(cut_ramp, dialect):
    assert cut_ramp(TABLES[dialect]) == [[10, 11], [40, 41]]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_encoding_applies_to_events(cut_ramp, encoding):
    content = "begin,end,label\n0.1,0.12,a\n0.4,0.42,mésange\n".encode(encoding)
    assert cut_ramp(content, "--encoding", encoding, "--label", "mésange") == [[40, 41]]


@pytest.mark.parametrize(
    ("text", "line", "expected_error"),
    [
        ("begin,end\n0,1,0,2\n", 2, "4 cells and the header 2"),
        ("begin\tend\n1,500\t2,500\n", 2, "decimals or thousands"),
        ("begin,end\n1:30,1:45\n", 2, "H:MM:SS"),
        ("onset,duration\n0.1,short\n", 2, "'short'"),
        ("file,begin,end\nramp.npy,0.1,0.2\n,0.3,0.4\n", 3, "file is empty"),
        ("label,begin,end\n# of calls,0.1,0.2\n", 2, "may be a comment"),
        (f"{RAVEN_HEADER}\tBegin File\n1\tS\t1\t1\t2\ta\n2\tS\t1\t8\t9\tb\n", 3, "File Offset"),
        (f"{RAVEN_HEADER}\tFile Offset (s)\n1\tS\t1\t8\t9\t0.5\n", 2, "Begin File"),
    ],
)
def test_ambiguous_table_is_rejected_with_line_number(
    gsig, tmp_path, cut_ramp, text, line, expected_error
):
    (tmp_path / "t.txt").write_text(text)
    message = gsig.expect_error("cut", "ramp.npy", "--fs", 100, "--at", "t.txt")
    assert f"t.txt:{line}: " in message
    assert expected_error in message


def test_files_with_same_name_match_rows_by_path(gsig, tmp_path):
    paths = [f"{directory}/x.npy" for directory in "abc"]
    for path in paths:
        (tmp_path / path).parent.mkdir()
        np.save(tmp_path / path, np.arange(100.0))
    rows = "".join(f"{path},{10 * i},{10 * i + 3}\n" for i, path in enumerate(paths))
    (tmp_path / "t.csv").write_text("file,begin,end\n" + rows)
    process = gsig("cut", *paths, "--at", "t.csv", "then", "reduce", "--mean", "all")
    assert read_table(process)["value"].tolist() == [1, 11, 21]


def test_marks_are_identical_for_every_dialect(gsig, tmp_path):
    np.save(tmp_path / "ramp.npy", np.arange(100.0))
    figures = []
    for text in ["begin,end\n0.1,0.25\n", "Start (ms);End (ms)\n100,0;250,0\n", "begin,end\n"]:
        (tmp_path / "t.csv").write_text(text)
        figures.append(gsig("convert", "ramp.npy", "--fs", 100, "--mark", "t.csv", "--to", "png"))
    assert figures[0].stdout == figures[1].stdout != figures[2].stdout
