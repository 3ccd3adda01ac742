"""CSV exports of pandas, R, MATLAB, spreadsheets and loggers are parsed correctly or rejected."""

import io
from datetime import UTC, datetime

import numpy as np
import pytest
from helpers import read_arrays, read_axes
from test_csv_spreadsheets import convert_to_csv, get_error

VALUES = [1.5, -2.25, 3.125, 0.5, 7.75, 2.5, -1.5, 4.25, 6.5, 0.25]
NEW_YEAR = datetime(2024, 1, 1, tzinfo=UTC).timestamp()


def make_table(header, row_format):
    rows = [row_format.format(i=i, n=i + 1, v=v) for i, v in enumerate(VALUES)]
    return "\n".join([header, *rows]) + "\n"


def read_columns(gsig, text, *options):
    header, _, rows = convert_to_csv(gsig, text, *options).partition("\n")
    return header, np.loadtxt(io.StringIO(rows), delimiter=",", ndmin=2).T


@pytest.mark.parametrize(
    ("header", "row_format", "start", "step"),
    [
        ("timems,v", "{i},{v}", 0, 1e-3),
        ("time_fs,v", "{i},{v}", 0, 1e-15),
        ("time (hhmmss),v", "120{i}00,{v}", 43200, 60),
        ("time_hhmm,v", "1{i}30,{v}", 37800, 3600),
        ("'Elapsed time','v'\n'hh:mm:ss.mmm','-'", "'0:00.00{i}',{v}", 0, 1e-3),
        ("Zeit [Sek],v", "{i},{v}", 0, 1),
        ("time (100 ns),v", "{i},{v}", 0, 1e-7),
        ("time (10^-3 s),v", "{i},{v}", 0, 1e-3),
        ("time (1/100 s),v", "{i},{v}", 0, 1e-2),
        ("time (UTC),v", "170000000{i},{v}", 1.7e9, 1),
        ("time,v", "1 days 00:00:0{i},{v}", 86400, 1),
        ("TIMESTAMP,v", "202401010{i}00,{v}", NEW_YEAR, 3600),
        ("timestamp,v", "2024010100000{i},{v}", NEW_YEAR, 1),
        ("year,month,day,v", "2024,1,{n},{v}", NEW_YEAR, 86400),
        ("YY MM DD hh mm v", "2024 01 01 00 0{i} {v}", NEW_YEAR, 60),
        ('"t" "v"', '"{n}" 0.{i} {v}', 0, 0.1),
        ("ms,-\ntime,v", "{i},{v}", 0, 1e-3),
        ("time,v\n#ms,-", "{i},{v}", 0, 1e-3),
        ("time,v\nms,-\nremark,left", "{i},{v}", 0, 1e-3),
        ("time_ms v\n------- ---", "{i} {v}", 0, 1e-3),
        ("TIMESTAMP,v\nTS,Deg C\n,Avg", "2024-01-01 00:0{i}:00,{v}", NEW_YEAR, 60),
        ("# dt = 2 ms\nv", "{v}", 0, 2e-3),
    ],
)
def test_time_axis_is_converted_to_seconds(gsig, header, row_format, start, step):
    names, (times, values) = read_columns(gsig, make_table(header, row_format))
    assert names == "time,v"
    np.testing.assert_allclose(times - start, step * np.arange(10), rtol=1e-9, atol=step * 1e-5)
    assert values.tolist() == VALUES


@pytest.mark.parametrize(
    ("header", "row_format", "start", "step"),
    [
        ("time_weeks,v", "{i},{v}", 0, 7),
        ("JD,v", "2459000.{i},{v}", 2459000, 0.1),
        ("time,v", "2024011{i},{v}", NEW_YEAR / 86400 + 9, 1),
    ],
)
def test_time_axis_is_converted_to_days(gsig, header, row_format, start, step):
    names, (times, _) = read_columns(gsig, make_table(header, row_format))
    assert names == "time (day),v"
    np.testing.assert_allclose(times - start, step * np.arange(10), atol=1e-6)


def test_step_number_is_not_sample_interval(gsig):
    assert read_columns(gsig, make_table("# Time step: 100\nv", "{v}"))[0] == "v"


def test_matlab_day_numbers_require_time_unit(gsig):
    text = "time,v\n" + "".join(f"{739000 + i / 24:.8f},{v}\n" for i, v in enumerate(VALUES))
    assert "--time-unit day" in get_error(gsig, text)


@pytest.mark.parametrize("cell", ["#WERT!", "#¡DIV/0!", "#SPILL!", "#NOM?", "#####", "#NV"])
@pytest.mark.parametrize("remaining_args", ["", ",3.5"])
def test_spreadsheet_error_is_not_skipped_as_comment(gsig, cell, remaining_args):
    text = (
        f"1.5{remaining_args}\n2.5{remaining_args}\n{cell}{remaining_args}\n0.5{remaining_args}\n"
    )
    assert ":3: column 1" in get_error(gsig, text)


@pytest.mark.parametrize("cell", ["None", "--", "<NA>", "<0.1"])
def test_invalid_first_sample_is_not_header(gsig, cell):
    assert ":2: column 1 (v)" in get_error(gsig, make_table(f"v\n{cell}", "{v}"))


def test_default_pandas_header_is_not_sample(gsig):
    _, columns = read_columns(gsig, make_table("0,1,2", "{v},{v},{v}"))
    assert columns.tolist() == [VALUES] * 3


def test_first_sample_of_zero_and_one_is_not_header(gsig):
    _, (times, values) = read_columns(gsig, make_table("0,1", "{n}0.0,{v}"))
    assert times.tolist() == list(range(0, 110, 10))
    assert values.tolist() == [1, *VALUES]


def test_year_like_header_above_decimals_is_ambiguous(gsig):
    assert "column names or data" in get_error(gsig, make_table("2019,2020", "{v},{v}"))


@pytest.mark.parametrize(
    ("header", "row_format", "footer"),
    [
        ("v", "{v}", "\n{}"),
        ("time,v", "{i},{v}", ",{}"),
        ("name,v", "site{i},{v}", "Razem,{}"),
        ("v,remark", "{v},", "{},all"),
    ],
)
def test_row_of_sums_is_skipped(gsig, header, row_format, footer):
    text = make_table(header, row_format) + footer.format(sum(VALUES)) + "\n"
    assert read_columns(gsig, text)[1][-1].tolist() == VALUES


def test_large_last_sample_is_preserved(gsig):
    assert read_columns(gsig, make_table("v", "{v}") + "23\n")[1][0].tolist() == [*VALUES, 23]


@pytest.mark.parametrize(("labels", "count"), [(["time,", "v,"], 8), (["", ""], 100)])
def test_signals_in_rows_are_transposed(gsig, labels, count):
    expected = np.array([np.arange(count) / 8, np.sin(np.arange(count))])
    text = "".join(
        label + ",".join(map(str, row)) + "\n" for label, row in zip(labels, expected, strict=True)
    )
    names, columns = read_columns(gsig, text)
    assert names.startswith("time,")
    np.testing.assert_array_equal(columns, expected)


@pytest.mark.parametrize("markers", [[-32768], [65535], [-7999], [-9999, -999]])
def test_sentinels_become_missing_values(gsig, markers):
    text = "v\n" + "".join(f"{value}\n" for value in [*markers, *VALUES])
    values = read_columns(gsig, text, "--missing", "keep")[1][0]
    np.testing.assert_array_equal(values, [np.nan] * len(markers) + VALUES)


def test_full_scale_integer_sample_is_not_sentinel(gsig):
    assert convert_to_csv(gsig, "v\n-32768\n20000\n-15000\n3\n").split()[1] == "-32768"


def cut_at_events(gsig, directory, text):
    (directory / "events.csv").write_text(text)
    signal = "time,v\n" + "".join(f"{i / 10},{i}\n" for i in range(100))
    return ("cut", "--at", directory / "events.csv", "--to", "npz"), signal.encode()


@pytest.mark.parametrize(
    "text",
    [
        "Start time in ms,End time in ms\n1000,1200\n3000,3200\n",
        "start,end\n#ms,ms\n1000,1200\n3000,3200\n",
        "start,end\n1000 ms,1200 ms\n3 s,3.2 s\n",
        "tmin\ttext\ttmax\n1\ta\t1.2\n3\tmean\t3.2\n",
        "label,begin,end\na,1,1.2\nb,3,3.2\nMean,2,2.2\n",
        "begin,end,label\n1,1.2,a\n3,3.2,b\n4,4.4,Total\n",
    ],
)
def test_event_table_produces_identical_segments(gsig, tmp_path, text):
    arguments, signal = cut_at_events(gsig, tmp_path, text)
    assert read_arrays(gsig(*arguments, stdin=signal))["data"].tolist() == [[10, 11], [30, 31]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("begin,end\n1,2\n#WERT!,4\n5,6\n", "#WERT!"),
        ("start_min,start_sec,end_min,end_sec\n1,3,1,5\n", "two parts of one time"),
    ],
)
def test_ambiguous_event_table_is_rejected(gsig, tmp_path, text, message):
    arguments, signal = cut_at_events(gsig, tmp_path, text)
    assert message in gsig.expect_error(*arguments, "-q", stdin=signal)


def test_depth_column_is_spatial_processing_axis(gsig, device):
    depths = 10 + np.arange(64) / 2
    rows = "".join(f"{depth},{np.sin(np.pi * depth / 4)}\n" for depth in depths)
    content = f"depth (m),v\n{rows}".encode()
    axis = read_axes(gsig, stdin=content)[-1]
    assert (axis["name"], axis["unit"]) == ("x", "m")

    def run(*arguments):
        process = gsig(*arguments, "--device", device, "--to", "csv", stdin=content)
        return np.genfromtxt(io.BytesIO(process.stdout), delimiter=",", names=True)

    spectrum = run("spectrum")
    assert spectrum["freq"][spectrum["value"].argmax()] == 1 / 8
    assert run("peaks")["x_m"][-2:].tolist() == [26, 34]
    assert run("regions", "--above", "0.9")["begin"][-2:].tolist() == [33.5, 41.5]
    assert run("resample", "--rate", "1")["depth_m"].tolist() == depths[::2].tolist()
    assert run("cut", "--where", "x=20m:21m")["depth_m"].tolist() == [20, 20.5]
    assert run("conv", "-k", "lowpass:0.5")["depth_m"].tolist() == depths.tolist()


def test_single_quoted_times_continue_past_one_hour(gsig):
    times = ["59:59.000", "59:59.500", "1:00:00.000", "1:00:00.500"]
    text = "'Elapsed time','II'\n'hh:mm:ss.mmm','mV'\n" + "".join(f"'{t}',0.5\n" for t in times)
    names, columns = read_columns(gsig, text)
    assert names == "time,II (mV)"
    assert columns[0].tolist() == [3599, 3599.5, 3600, 3600.5]


def test_hhmmss_times_are_recognized_across_midnight(gsig):
    _, columns = read_columns(gsig, "time,v\n235958,1\n235959,5\n000000,2\n000001,4\n")
    assert columns[0].tolist() == [86398, 86399, 86400, 86401]


def test_ambiguous_hhmmss_times_are_rejected(gsig):
    text = make_table("time,v", "120{i}00,{v}")
    assert "hhmmss" in get_error(gsig, text)
    assert read_columns(gsig, text, "--time-unit", "s")[1][0, 1] == 120100


@pytest.mark.parametrize("header", ["", "v\n"])
@pytest.mark.parametrize(
    "value", ["\uff11\uff12", "\uff11\uff0e\uff15", "1.5x", "1..5", "\u200b1.5"]
)
def test_corrupt_first_value_is_not_header(gsig, header, value):
    assert "not a number" in get_error(gsig, header + make_table(value, "{v}"))


@pytest.mark.parametrize("name", ["A12", "50Hz", "2nd"])
def test_name_with_digits_is_header(gsig, name):
    assert read_columns(gsig, make_table(name, "{v}"))[1][0].tolist() == VALUES


@pytest.mark.parametrize("mean_format", ["%.4f", "%.17g"])
def test_unlabelled_row_of_means_is_skipped(gsig, mean_format):
    samples = np.random.default_rng(1).normal(5, 2, (30, 3)).round(2)
    text = "a,b,c\n" + "".join(f"{a},{b},{c}\n" for a, b, c in samples)
    text += ",".join(mean_format % mean for mean in samples.mean(axis=0)) + "\n"
    np.testing.assert_array_equal(read_columns(gsig, text)[1].T, samples)


@pytest.mark.parametrize("offset", [0, 1.2345])
def test_last_sample_equal_to_mean_is_retained(gsig, offset):
    samples = offset + np.sin(np.outer(np.linspace(0, 2 * np.pi, 41), [1, 2, 3]))
    text = "a,b,c\n" + "".join(f"{a},{b},{c}\n" for a, b, c in samples)
    np.testing.assert_array_equal(read_columns(gsig, text)[1].T, samples)


def write_marker_list(directory, start, duration, time_format):
    np.save(directory / "ramp.npy", np.arange(300.0))
    (directory / "markers.csv").write_text(
        "Name\tStart\tDuration\tTime Format\tType\tDescription\n"
        f"Marker 01\t{start}\t{duration}\t{time_format}\tCue\t\n"
    )
    return ("cut", "ramp.npy", "--fs", 100, "--at", "markers.csv", "--to", "npy")


@pytest.mark.parametrize(
    "marker",
    [
        ("72000", "4800", "48000 Hz"),
        ("0:01.500", "0:00.100", "decimal"),
        ("00:00:01:15", "00:00:00:03", "30 fps"),
    ],
)
def test_audition_time_format_is_applied(gsig, tmp_path, marker):
    process = gsig(*write_marker_list(tmp_path, *marker))
    assert np.load(io.BytesIO(process.stdout)).ravel().tolist() == list(range(150, 160))


def test_audition_drop_frame_timecode_is_rejected(gsig, tmp_path):
    arguments = write_marker_list(tmp_path, "00;00;01;15", "00;00;00;03", "29.97 fps drop")
    assert "Time Format" in gsig.expect_error(*arguments)
