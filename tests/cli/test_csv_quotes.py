"""Quoted cells, against Python's csv module."""

import csv
import io
import json
import random

import pytest


@pytest.mark.parametrize("separator", ",;\t ")
@pytest.mark.parametrize("seed", range(5))
def test_quoted_names_round_trip(gsig, separator, seed):
    rng = random.Random(seed)
    names = [f"a{''.join(rng.choices(',; b' + chr(34), k=6))}{index}" for index in range(3)]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, quoting=csv.QUOTE_ALL)
    writer.writerows([names, [1, 2, 3], [4, 5, 6]])
    data = text.getvalue().encode()
    assert json.loads(gsig("info", "--json", stdin=data).stdout)["channel_names"] == names
    output = gsig("convert", "--to", "csv", stdin=data).stdout.decode()
    assert list(csv.reader(io.StringIO(output))) == [names, ["1", "2", "3"], ["4", "5", "6"]]


@pytest.mark.parametrize("row", ['"3,4', '"3"x,4', '3"x",4'])
def test_misplaced_quote_is_rejected(gsig, row):
    message = gsig.expect_error("convert", stdin=f"a,b\n1,2\n{row}\n5,6\n".encode())
    assert "quot" in message
