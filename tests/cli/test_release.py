"""Each recorded command line yields the same arrays, columns, images and exit status.

Regenerate tests/release/results.jsonl only for a change listed in CHANGELOG.md, after checking each
difference. Then add a dedicated test for the new result.
"""

import json

import matrix
import pytest
from conftest import BINARY

RECORDS = [json.loads(line) for line in matrix.RESULTS_PATH.read_text().splitlines()]


@pytest.fixture(scope="module")
def input_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("inputs")
    matrix.write_inputs(directory)
    return directory


@pytest.mark.parametrize("record", RECORDS, ids=lambda record: record["line"])
def test_command_matches_recorded_result(input_directory, record, monkeypatch):
    # Another device's rounding may reorder peaks of equal height.
    monkeypatch.setenv("GSIG_DEVICE", "cpu")
    code, output, messages = matrix.run_pipeline(BINARY, record["line"], input_directory)
    assert code == record["exit"], messages
    if code:
        return
    arrays, metadata = matrix.decode_output(output, record["line"].split()[-1])
    assert matrix.is_superset(metadata, record["facts"]), metadata
    assert [name for name in arrays if name in record["arrays"]] == list(record["arrays"])
    for name, (dtype, shape, norm, weighted) in record["arrays"].items():
        actual = matrix.compute_fingerprint(arrays[name])
        assert actual[:2] == [dtype, shape]
        # Another CPU may round a few pixels or samples differently.
        tolerance = 1e-3 if "int" in dtype else 2e-5
        # An autocorrelation peak differs from lag 0 only by rounding error.
        floor = 1e-5 if "--peak" in record["line"] else 1e-9
        assert actual[2:] == pytest.approx([norm, weighted], abs=tolerance * norm + floor)
