"""--column: a column of a table, or an array of a result, as a stage's input."""

import numpy as np
import pytest
from helpers import assert_close, assert_same, read_arrays, read_info, read_meta, read_table

pytestmark = pytest.mark.usefixtures("signals")


@pytest.fixture
def signals(tmp_path):
    time = np.arange(2000) / 100
    np.save(tmp_path / "x.npy", np.sin(2 * np.pi * 1.3 * time) * (1 + time))
    np.save(tmp_path / "y.npy", np.sin(2 * np.pi * 0.7 * time) * (30 - time))


def read_main_array(process):
    arrays = read_arrays(process)
    return arrays[read_meta(process)["main"]]


def test_column_of_table_is_reduced_in_chain(gsig, device):
    peaks = read_table(gsig("peaks", "x.npy"))
    args = ["peaks", "x.npy", "then", "reduce", "--column", "value", "--mean", "all"]
    mean = read_table(gsig(*args, "--device", device))
    assert mean["value"] == pytest.approx([peaks["value"].mean()])


@pytest.mark.parametrize("pipe_format", ["csv", "npz", "mat"])
def test_column_of_table_is_read_from_pipe(gsig, pipe_format):
    expected = read_table(gsig("peaks", "x.npy"))["value"]
    table = gsig("peaks", "x.npy", "--to", pipe_format).stdout
    assert_close(read_main_array(gsig("convert", "--column", "value", stdin=table)), expected)


@pytest.mark.parametrize(
    ("first", "name"),
    [
        ("cwt x.npy", "coi"),
        ("cwt x.npy", "freq"),
        ("cwt x.npy", "cfs"),
        ("cwt x.npy", "residual"),
        ("coherence x.npy y.npy", "phase"),
        ("dwt x.npy", "detail2"),
        ("regions x.npy --above 1", "labels"),
    ],
)
def test_result_array_is_identical_in_chain_and_pipe(gsig, device, first, name):
    first = [*first.split(), "--fs", 100, "--device", device]
    saved = gsig(*first, "--to", "npz")
    expected = read_arrays(saved)[name]
    chained = gsig(*first, "then", "convert", "--column", name)
    piped = gsig("convert", "--column", name, stdin=saved.stdout)
    assert_same(read_main_array(chained), expected)
    assert_same(read_main_array(piped), expected)


@pytest.mark.parametrize(
    ("first", "name", "unit"),
    [("peaks", "time", "s"), ("cwt", "coi", "Hz")],
    ids=["table", "result"],
)
def test_column_preserves_its_unit(gsig, first, name, unit):
    gsig(first, "x.npy", "--fs", 100, "then", "convert", "--column", name, "-o", "column.npz")
    (array,) = read_info(gsig, "column.npz")["arrays"]
    assert array["values"]["unit"] == unit


def test_column_of_csv_signal_preserves_its_rate(gsig, tmp_path):
    (tmp_path / "s.csv").write_text("time,u,v\n0,1,4\n0.5,,5\n1,3,6\n")
    gsig("convert", "s.csv", "--column", "v", "-o", "v.npz")
    assert_same(np.load(tmp_path / "v.npz")["data"], np.array([4.0, 5, 6]))
    assert read_info(gsig, "v.npz")["rate"] == 2
    assert "--missing" in gsig("convert", "s.csv", "--column", "u", code=1).stderr


def test_input_options_apply_to_first_stages_column(gsig):
    values = read_table(gsig("peaks", "x.npy"))["value"]
    table = gsig("peaks", "x.npy", "--to", "npz").stdout
    process = gsig("convert", "--column", "value", "--fs", 2, "--start", 3, stdin=table)
    assert_close(read_main_array(process), values[6:])


def test_columns_of_batch_are_joined_or_reduced_over_files(gsig):
    values = [read_table(gsig("peaks", name))["value"] for name in ("x.npy", "y.npy")]
    args = ["peaks", "x.npy", "y.npy", "then", "reduce", "--column", "value", "--mean"]
    assert read_table(gsig(*args, "all"))["value"] == pytest.approx([v.mean() for v in values])
    pooled = read_table(gsig(*args, "file,0"))["value"]
    assert pooled == pytest.approx([np.concatenate(values).mean()])


def test_both_applies_column_to_second_operand(gsig):
    residuals = [read_arrays(gsig("cwt", name))["residual"] for name in ("x.npy", "y.npy")]
    second = ["calc", "--column", "residual", "--with", "y.npy", "--both", "-e", "a-b"]
    process = gsig("cwt", "x.npy", "then", *second)
    assert_close(read_main_array(process), residuals[0] - residuals[1])


def test_table_without_column_is_rejected(gsig):
    assert "--column NAME" in gsig.expect_error("peaks", "x.npy", "then", "cwt", code=2)
    table = gsig("peaks", "x.npy", "--fs", 100).stdout
    message = gsig.expect_error("cwt", stdin=table)
    assert message.endswith("--column NAME takes one of its columns: index, time, value")


@pytest.mark.parametrize(
    ("first", "names"), [("peaks", "index, time, value"), ("cwt", "freq, coi, cfs, residual")]
)
def test_unknown_column_error_lists_available_columns(gsig, first, names):
    expected = f"--column: there is no column or array 'level'; choose one of {names}"
    args = [first, "x.npy", "--fs", 100]
    assert gsig.expect_error(*args, "then", "convert", "--column", "level").endswith(expected)
    assert gsig.expect_error("convert", "--column", "level", stdin=gsig(*args).stdout).endswith(
        expected
    )


def test_empty_column_is_rejected(gsig):
    args = ["peaks", "x.npy", "--above", 1e9, "then", "convert", "--column", "value"]
    assert "'value' is empty" in gsig.expect_error(*args)


def test_column_must_follow_command(gsig):
    assert "goes after the command" in gsig.expect_error(
        "--column", "a", "convert", "x.npy", code=2
    )
