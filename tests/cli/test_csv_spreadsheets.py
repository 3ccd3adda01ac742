"""CSV files from spreadsheets, loggers and manual editing are parsed correctly or rejected."""

import io

import numpy as np
import pytest
from helpers import read_axes, read_table
from test_csv import load_csv


def get_error(gsig, text, *options):
    return gsig.expect_error("convert", "-q", *options, stdin=text.encode())


def convert_to_csv(gsig, text, *options):
    return gsig("convert", "--to", "csv", *options, stdin=text.encode()).stdout.decode()


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("time,v\ns,mV", "time,v (mV)"),
        ("time,v (mV)", "time,v (mV)"),
        ("time,v [m/s^2]", "time,v (m/s^2)"),
        ("time,v\ns,Jy/beam", "time,v [Jy/beam]"),
        ('time,"v\n(mV)"', "time,v (mV)"),
    ],
)
def test_value_unit_round_trips(gsig, header, expected):
    written = convert_to_csv(gsig, f"{header}\n0,4\n1,2\n")
    assert written == f"{expected}\n0,4\n1,2\n"
    assert convert_to_csv(gsig, written) == written
    assert load_csv(gsig, written).channel_names == ["v"]


@pytest.mark.parametrize("names", [["a (V)", "b (mV)"], ["a (left)", "b (left)"], ["a[0]", "b[0]"]])
def test_bracket_suffix_is_preserved_unless_common_unit(gsig, names):
    assert load_csv(gsig, ",".join(names) + "\n4,5\n1,9\n").channel_names == names


@pytest.mark.parametrize("selection", ["b", "b (V)"])
def test_channel_is_selected_with_or_without_its_unit(gsig, selection):
    table = load_csv(gsig, "a (V),b (V)\n4,5\n1,9\n", "--channel", selection)
    assert table.data.ravel().tolist() == [5, 9]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_encoding_option_decodes_names(gsig, encoding):
    content = "time,T (°C),U (µV)\r\n0,4,5\r\n1,2,9\r\n".encode(encoding)
    table = load_csv(gsig, content, "--encoding", encoding)
    assert table.channel_names == ["T (°C)", "U (µV)"]
    assert table.data.tolist() == [[4, 2], [5, 9]]
    assert "--encoding" in gsig.expect_error("convert", "-q", stdin=content)


@pytest.mark.parametrize(
    "text",
    [
        "time,v\n0,1\n1,5\n2,3\nEnd of log\n",
        "time v\n0 1\n1 5\n2 3\nEnd of log\n",
        "time,v\n0,1\n1,5\n2,3\n,\nTotal,9\nMax,5\nExported by logger v1.2\n",
        "name,v\na,1\nb,5\nc,3\nTotal,9\n",
        "1\n5\n3\nEnd of data\n",
        "time;v\n0;1\n1;5\n2;3\n" + ";\n" * 100,
        "time,v\n,\n0,1\n,\n1,5\n2,3\n",
        "name,v\na,1\n#3,5\n%x,3\n",
        "name,v\n#1,1\n#2,5\n# a comment\n#3,3\n",
        "time,v\n0,1\n#0.5,7\n1,5\n2,3\n",
        "v\n\n1\n\n5\n\n3\n\n",
        'v,note\n1,"two\nlines"\n5,\n3,ok\n',
    ],
)
def test_only_data_rows_become_samples(gsig, text):
    assert load_csv(gsig, text).data.tolist() == [1, 5, 3]


@pytest.mark.parametrize(
    ("text", "line", "expected"),
    [
        ("v\n1\n2\n\n4\n", 4, [1, 2, np.nan, 4]),
        ("1\r\n\r\n\r\n4\r\n", 2, [1, np.nan, np.nan, 4]),
        ("v\n\n2\n4\n", 2, [np.nan, 2, 4]),
        ("time,v\n0,20\n1,-9999\n2,21\n", 3, [20, np.nan, 21]),
        ("v\n20\n21\n9999\n-9999\n22\n", 4, [20, 21, np.nan, np.nan, 22]),
        ("20,-999.25,21.5\n", 1, [20, np.nan, 21.5]),
    ],
)
def test_blank_cell_or_sentinel_is_missing_value(gsig, text, line, expected):
    message = get_error(gsig, text)
    assert f"input:{line}: " in message
    assert "--missing" in message
    np.testing.assert_array_equal(load_csv(gsig, text, "--missing", "keep").data, expected)


def test_nodata_none_reads_sentinel_as_data(gsig):
    assert load_csv(gsig, "v\n20\n-9999\n21\n", "--nodata", "none").data.tolist() == [20, -9999, 21]


def test_regrid_does_not_interpolate_sentinel(gsig):
    text = "time,v\n0,1\n1,2\n2.2,-9999\n3,4\n4,5\n7,8\n"
    table = load_csv(gsig, text, "--regrid", "--missing", "interpolate")
    np.testing.assert_allclose(table.data, np.arange(1, 9))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("time,h,v\n0,40%,1\n1,41%,2\n", [[40, 41], [1, 2]]),
        ("time;h\n0;40,5 %\n1;3,25 %\n", [40.5, 3.25]),
        ("h\n40,5%\n3,25%\n", [40.5, 3.25]),
        ('time,price\n0,"$1,200.50"\n1,-$5.00\n', [1200.5, -5]),
        ("time,T\n0,21.5 °C\n1,-3 °C\n", [21.5, -3]),
    ],
)
def test_numbers_with_unit_symbol_are_read(gsig, text, expected):
    assert load_csv(gsig, text).data.tolist() == expected


def make_rows(header, timestamps):
    return f"{header},v\n" + "".join(
        f"{timestamp},{i % 3}\n" for i, timestamp in enumerate(timestamps)
    )


HOURS = [0, 1, 2, 2, *range(3, 11)]
IRREGULAR_TIMES = [0, 0.8, 1.6, 2.4, 3.2, 4, 4.8, 5.4, 6.4, 7.2, 8]
DAY_NUMBERS = [f"{45356 + hour / 24:.9f}" for hour in range(30)]


@pytest.mark.parametrize(
    ("text", "line", "expected_error"),
    [
        (make_rows("date", [f"{day}.03.2024" for day in (13, 14, 15, 20, 21)]), 5, "uneven"),
        (make_rows("date", [f"{day}.03.2024" for day in (13, 14, 15, 14, 15)]), 5, "uneven"),
        (make_rows("time", [f"2024-10-27 {hour:02}:00:00" for hour in HOURS]), 5, "uneven"),
        (make_rows("time", IRREGULAR_TIMES), 9, "uneven"),
        (make_rows("depth (m)", [1, 2, 3, 7, 8]), 5, "uneven"),
        (make_rows("date", [f"03/04/2024 10:0{i}" for i in range(5)]), 2, "day first or month"),
        (make_rows("time", ["10:00", "10:01", "10:02"]), 2, "--time-format"),
        (make_rows("timestamp", DAY_NUMBERS), 2, "--time-unit day"),
        (make_rows("time", DAY_NUMBERS), 2, "--time-unit day"),
        ("time,a,time,b\n0,1,0,2\n1,5,2,3\n2,3,4,4\n", 3, "different times"),
        ("time,h\n0,40%\n1,0.41\n2,30%\n", 3, "numbers in %"),
        ("time,h,v\n0,40%,1\n1,41%,2\n2,ERR,3\n", 4, "'ERR'"),
        ("time,v\n0,1 V\n1,5 mV\n2,3 V\n", 3, "numbers in V"),
        ("name,v\na,1\n# of calls,5\nb,3\n", 3, "may be a comment"),
        ('time,"v\n(V)"\n0,1\n1,oops\n2,3\n', 4, "'oops'"),
    ],
)
def test_ambiguous_or_nonuniform_file_is_rejected_with_line_number(
    gsig, text, line, expected_error
):
    message = get_error(gsig, text)
    assert f"input:{line}: " in message
    assert expected_error in message


@pytest.mark.parametrize(
    ("header", "timestamps", "step", "start_date"),
    [
        ("date", ["3/13/24", "3/14/24", "3/15/24"], 86400, "2024-03-13"),
        ("Date Time", DAY_NUMBERS, 3600, "2024-03-05"),
        ("Date,Time", [f"13.03.2024,10:0{i}" for i in range(4)], 60, "2024-03-13 10:00"),
        ("Date,Time", [f"2024-03-13,1:0{i} PM" for i in range(4)], 60, "2024-03-13 13:00"),
        ("time", ["01:00.0", "01:00.5", "01:01.0"], 0.5, "1970-01-01 00:01"),
        ("time", ["0 ms", "10 ms", "20 ms"], 0.01, "1970-01-01"),
    ],
)
def test_spreadsheet_times_yield_rate_and_start(gsig, header, timestamps, step, start_date):
    table = load_csv(gsig, make_rows(header, timestamps))
    seconds = {"s": 1, "day": 86400}[table.time_unit]
    assert seconds / table.rate == pytest.approx(step)
    assert table.start * seconds == pytest.approx(
        np.datetime64(start_date, "s").astype(int), abs=1e-3
    )


def test_labview_time_columns_are_not_channels(gsig):
    header = "LabVIEW Measurement\t\n***End_of_Header***\t\nChannels\t2\n***End_of_Header***\n"
    rows = "".join(f"{i / 1000}\t{i % 2}.5\t{i / 1000}\t{i}.25\n" for i in range(3))
    table = load_csv(gsig, header + "X_Value\tForce\tX_Value\tStrain\tComment\n" + rows)
    assert table.data.tolist() == [[0.5, 1.5, 0.5], [0.25, 1.25, 2.25]]
    assert (table.rate, table.channel_names) == (1000, ["Force", "Strain"])


@pytest.mark.parametrize(
    ("name", "unit"), [("depth (m)", "m"), ("x (mm)", "mm"), ("Depth", "unit")]
)
@pytest.mark.parametrize("step", [0.5, 1])
def test_coordinate_column_is_axis(gsig, device, name, unit, step):
    positions, values = np.arange(10) * step, np.arange(10) ** 2 % 7
    rows = "".join(f"{x},{v}\n" for x, v in zip(positions, values, strict=True))
    text = f"{name},v\n{rows}".encode()
    assert read_axes(gsig, stdin=text)[-1]["unit"] == unit
    process = gsig("conv", "-k", "box:3", "--device", device, "--to", "csv", stdin=text)
    assert process.stdout.decode().startswith(f"{name},v\n")
    columns = np.loadtxt(io.BytesIO(process.stdout), delimiter=",", skiprows=1).T
    assert columns[0].tolist() == positions.tolist()
    expected = np.convolve(values, np.ones(3) / 3, "valid")
    np.testing.assert_allclose(columns[1, 1:-1], expected, atol=1e-6)


@pytest.mark.parametrize(
    "text",
    [
        "index,time,value\n" + "".join(f"{360 * time:.0f},{time},1\n" for time in IRREGULAR_TIMES),
        "file,index,time,value\na.wav,3,0.1,0.2\n",
        "label,begin,end\nwren,0.1,0.2\nowl,0.3,0.5\n",
        "y,x,value\n4,7,1\n2,9,0.5\n",
        "freq,value\n0,1\n1,5\n2,3\n",
    ],
)
def test_record_table_round_trips_as_table(gsig, text):
    assert convert_to_csv(gsig, text) == text
    assert "not a table" in gsig.expect_error("cwt", stdin=text.encode())


def test_one_column_of_records_is_array(gsig):
    text = b"index,time,value\n3,0.3,4\n9,0.9,8\n"
    process = gsig("reduce", "--array", "value", "--mean", "all", "--to", "csv", stdin=text)
    assert read_table(process)["value"].tolist() == [6]
