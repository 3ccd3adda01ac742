"""Decimal and thousands separators in CSV input."""

import numpy as np
import pytest
from test_csv import get_csv_error, load_csv

POINT, COMMA, NONE = "--decimal point", "--decimal comma", "--separator none"


@pytest.mark.parametrize(
    ("text", "line", "interpretations"),
    [
        ("21,5\n21,7\n20,25\n", 1, {POINT: [[21, 21, 20], [5, 7, 25]], COMMA: [21.5, 21.7, 20.25]}),
        ("1,5\n2,7\n9,1\n", 1, {POINT: [[1, 2, 9], [5, 7, 1]], COMMA: [1.5, 2.7, 9.1]}),
        ("# run\n21,5\n22\n", 2, {COMMA: [21.5, 22]}),
        ("v\n999\n1,234\n", 3, {POINT: [999, 1234], COMMA: [999, 1.234]}),
        ('v\n"1,234"\n999\n', 2, {POINT: [1234, 999], COMMA: [1.234, 999]}),
        ("a\tb\n9\t6\n1,234\t5\n", 3, {POINT: [[9, 1234], [6, 5]], COMMA: [[9, 1.234], [6, 5]]}),
        ("a;b\n9;6\n1.234;5\n", 3, {POINT: [[9, 1.234], [6, 5]], COMMA: [[9, 1234], [6, 5]]}),
        ("a\tb\n2,000\t6.25\n1,234\t5.125\n", 2, {POINT: [[2000, 1234], [6.25, 5.125]]}),
        ("a;b\n2.000;6,25\n1.234;5,125\n", 2, {COMMA: [[2000, 1234], [6.25, 5.125]]}),
        ("2 000\n1 234\n", 1, {"--separator space": [[2, 1], [0, 234]], NONE: [2000, 1234]}),
        ("2 000,5\n1 234,5\n987,5\n", 1, {f"{COMMA} {NONE}": [2000.5, 1234.5, 987.5]}),
    ],
)
def test_ambiguous_separator_error_lists_disambiguating_flags(gsig, text, line, interpretations):
    message = get_csv_error(gsig, text)
    assert f"in.csv:{line}: " in message
    for flags, expected in interpretations.items():
        assert flags in message
        assert load_csv(gsig, text, *flags.split()).data.tolist() == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0,512\n1,498\n2,505\n3,7\n", [512, 498, 505, 7]),
        ("1 512\n2 498\n3 505\n4 700\n", [512, 498, 505, 700]),
        ("Wert\n21,5\n20,25\n", [21.5, 20.25]),
        ("v\n2,000.25\n1,234.5\n", [2000.25, 1234.5]),
        ("21,5\n20,05\n", [21.5, 20.05]),
    ],
)
def test_index_header_or_padding_determines_separators(gsig, text, expected):
    assert load_csv(gsig, text).data.tolist() == expected


@pytest.mark.parametrize(
    ("separator", "group", "decimal"),
    [(";", group, ",") for group in " .\u00a0\u202f"]
    + [("\t", group, ".") for group in " ,'"]
    + [(",", " ", ".")],
)
def test_grouped_thousands_are_read(gsig, separator, group, decimal):
    marks = str.maketrans({"|": separator, ",": group, ".": decimal})
    text = "a|b\n-1,234,567.25|2,000\n12.5|-31,000.5\n".translate(marks)
    assert load_csv(gsig, text).data.tolist() == [[-1234567.25, 12.5], [2000, -31000.5]]


@pytest.mark.parametrize("cell", ["1 23", "1234 567", "0 123", "1 234'567", "1,5 000"])
def test_misplaced_group_is_not_number(gsig, cell):
    assert f"in.csv:3: column 2 (b) holds '{cell}'" in get_csv_error(
        gsig, f"a;b\n1,5;2,5\n2,5;{cell}\n0,5;3,5\n"
    )


def test_decimal_comma_is_detected_before_many_integers(gsig):
    assert load_csv(gsig, "a;b\n1,5;2\n" + "0;0\n" * 100).data[:, 0].tolist() == [1.5, 2]


def test_decimal_option_applies_to_kernel(gsig, tmp_path):
    np.save(tmp_path / "x.npy", [0.0, 1, 0])
    (tmp_path / "k.csv").write_text("0,25\n0,5\n0,75\n")
    gsig("conv", "x.npy", "k.csv", "--decimal", "comma", "-o", "out.npy")
    np.testing.assert_allclose(np.load(tmp_path / "out.npy"), [0.25, 0.5, 0.75])
