"""Reading and writing delimited text."""

import io
import json
from types import SimpleNamespace

import numpy as np
import pytest

VALUES = np.array([[1.5, -2.25, 0.75, 4.0, -1.0], [0.5, 8.0, -3.5, 2.0, 0.25]])


def load_csv(gsig, text, *options):
    """Returns the array, its `meta` fields and the warnings."""
    process = gsig("convert", *options, stdin=text.encode() if isinstance(text, str) else text)
    archive = np.load(io.BytesIO(process.stdout))
    return SimpleNamespace(
        data=archive["data"], notes=process.stderr, **json.loads(archive["meta"][()])
    )


def get_csv_error(gsig, text, *options):
    (gsig.directory / "in.csv").write_text(text)
    return gsig.expect_error("convert", "in.csv", *options, "-o", "out.npy")


def format_rows(template):
    """Formats VALUES as {a} and {b}, with the row index {i} and a time {t} at 4 Hz from 2 s."""
    return "".join(template.format(i=i, t=2 + i / 4, a=a, b=b) for i, (a, b) in enumerate(VALUES.T))


def make_timed_csv(timestamps, header="time"):
    return f"{header},v\n" + "".join(
        f"{timestamp},{i % 3}\n" for i, timestamp in enumerate(timestamps)
    )


DIALECTS = {
    "commas": "t,a,b\n" + format_rows("{t},{a},{b}\n"),
    "semicolons": "t;a;b\n" + format_rows("{t};{a};{b}\n"),
    "tabs": "t\ta\tb\n" + format_rows("{t}\t{a}\t{b}\n"),
    "runs of spaces": "Time (s)   a  b\n" + format_rows("  {t}   {a} \t{b}\n"),
    "spaces after commas": "t, a, b\n" + format_rows("{t}, {a}, {b}\n"),
    "decimal commas": "Zeit;a;b\n" + format_rows("{t};{a};{b}\n").replace(".", ","),
    "decimal commas between spaces": "t a b\n" + format_rows("{t} {a} {b}\n").replace(".", ","),
    "quotes": '"t","a","b"\n' + format_rows('"{t}","{a}",{b}\n'),
    "byte-order mark and CRLF": "\ufefft,a,b\r\n" + format_rows("{t},{a},{b}\r\n"),
    "CR alone": "t,a,b\r" + format_rows("{t},{a},{b}\r"),
    "no last newline": "t,a,b" + format_rows("\n{t},{a},{b}"),
    "blank lines and comments": "# run 3\n\nt,a,b\n" + format_rows("{t},{a},{b}\n\n% 1,2,3\n"),
    "header in a comment": "# t a b\n" + format_rows("{t} {a} {b}\n"),
    "trailing separators": "t,a,b,\n" + format_rows("{t},{a},{b},\n") + ",,,\n",
    "preamble": 'Run 3\nGain =,10,1\n"Inverted = ",NO,NO\nt,a,b\n' + format_rows("{t},{a},{b}\n"),
    "quoted decimal commas": "t,a,b\n" + format_rows('"{t}","{a}","{b}"\n').replace(".", ","),
    "padded title": "Report,,\n,,\nt,a,b\n" + format_rows("{t},{a},{b}\n"),
    "full row above the header": "Site,Oslo,north\nt,a,b\n" + format_rows("{t},{a},{b}\n"),
    "dashes for units": "t,a,b\n-,-,-\n" + format_rows("{t},{a},{b}\n"),
    "units row": "X,a,b\nSecond,Volt,Volt\n" + format_rows("{t},{a},{b}\n"),
    "start and increment": "X,a,b,Start,Increment\nSequence,V,V,2,0.25\n"
    + format_rows("{i},{a},{b}\n"),
    "Fortran exponents": "t,a,b\n" + format_rows("{t:E},{a:E},{b:E}\n").replace("E", "D"),
    "text columns": "site,t,a,state,b\n" + format_rows('"Oslo, NO",{t},{a},ok,{b}\n'),
    "row index": ",t,a,b\n" + format_rows("{i},{t},{a},{b}\n"),
    "bars": "t|a|b\n" + format_rows("{t}|{a}|{b}\n"),
    "true minus signs": "t,a,b\n" + format_rows("{t},{a},{b}\n").replace("-", "\u2212"),
    "time in the last column": "a,b,time\n" + format_rows("{a},{b},{t}\n"),
}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_each_dialect_parses_to_same_table(gsig, dialect):
    table = load_csv(gsig, DIALECTS[dialect])
    np.testing.assert_array_equal(table.data, VALUES, strict=True)
    assert (table.rate, table.start, table.channel_names) == (4, 2, ["a", "b"])
    assert "is time: 4 Hz, from 2 s" in table.notes


def test_uniform_first_column_is_time_without_header(gsig):
    table = load_csv(gsig, format_rows("{t},{a}\n"))
    assert (table.data.tolist(), table.rate) == (VALUES[0].tolist(), 4)


@pytest.mark.parametrize("header", ["", ",0,1\n", "sample,a,b\n"])
def test_row_index_is_neither_signal_nor_time(gsig, header):
    table = load_csv(gsig, header + format_rows("{i},{a},{b}\n"))
    assert (table.data.tolist(), table.rate) == (VALUES.tolist(), None)
    assert "counts the rows" in table.notes


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1\n2\n3\n4\n5\n", [1, 2, 3, 4, 5]),
        ("1.5,2,-3,4\n", [1.5, 2, -3, 4]),
        ("1,5\n-0,25\n3,05\n", [1.5, -0.25, 3.05]),
        ("7,5\n2,-25\n", [[7, 2], [5, -25]]),
        ("hour,min\n1,05\n2,10\n", [[1, 2], [5, 10]]),
        ("Wert\n21,5\n20,25\n", [21.5, 20.25]),
        ("Spannung, V\n-0,5\n2,25\n", [-0.5, 2.25]),
        ("1,234\t5\n0,125\t6\n", [[1.234, 0.125], [5, 6]]),
        ("1,234;5\n999;6\n", [[1.234, 999], [5, 6]]),
        ("Report,\na,v\n7,5\n2,3\n", [[7, 2], [5, 3]]),
        ("1.5-120 2.0D+00\n-2.5+101 1.0\n", [[1.5e-120, -2.5e101], [2, 1]]),
        ("May 5,12\nMay 6,14\n", [12, 14]),
    ],
)
def test_numbers_without_time_column_are_all_data(gsig, text, expected):
    assert load_csv(gsig, text).data.tolist() == expected


@pytest.mark.parametrize("ramp", [range(10), range(5, 25, 2), [i * i for i in range(10)]])
def test_ramp_with_non_time_name_is_data(gsig, ramp):
    table = load_csv(gsig, make_timed_csv(ramp, "voltage"))
    assert (table.data[0].tolist(), table.rate) == (list(ramp), None)
    assert "--time 1" in table.notes


def test_warning_replaces_control_characters(gsig):
    assert "column 2 (a?b) holds text" in load_csv(gsig, "v,a\vb\n4,on\n2,off\n").notes


def test_time_option_selects_or_disables_time_column(gsig):
    text = "a,clock\n" + format_rows("{a},{t}\n")
    assert load_csv(gsig, text, "--time", "clock").rate == 4
    assert load_csv(gsig, text, "--time", 2).data.tolist() == VALUES[0].tolist()
    assert load_csv(gsig, format_rows("{t},{a}\n"), "--time", "none").data.shape == (2, 5)
    assert "no column 'cloak'" in get_csv_error(gsig, text, "--time", "cloak")


def test_disabled_time_column_is_not_read_as_signal(gsig):
    table = load_csv(gsig, make_timed_csv([0, 1, 2, 7, 8]), "--time", "none", "--fs", 10)
    assert (table.data.tolist(), table.rate) == ([0, 1, 2, 0, 1], 10)


@pytest.mark.parametrize(
    ("header", "rate", "start", "unit"),
    [
        ("time_ms", 500, 0.01, "s"),
        ("Time (µs)", 500e3, 1e-5, "s"),
        ("t [min]", 1 / 120, 600, "s"),
        ("year", 0.5, 10, "year"),
        ("age (kyr)", 0.5, 10, "kyr"),
    ],
)
def test_header_sets_time_unit(gsig, header, rate, start, unit):
    table = load_csv(gsig, make_timed_csv(range(10, 30, 2), header))
    assert (table.rate, table.start, table.time_unit) == (rate, start, unit)


def test_iso_timestamps_set_rate_and_start(gsig):
    timestamps = np.datetime64("2024-02-29T23:59:59.500") + np.arange(200) * np.timedelta64(
        10, "ms"
    )
    table = load_csv(
        gsig, make_timed_csv([f"{timestamp}+01:00" for timestamp in timestamps], "when")
    )
    assert (table.rate, table.start) == (100, timestamps[0].astype(int) / 1000 - 3600)


@pytest.mark.parametrize(
    ("rate", "style"), [(44100, ".6f"), (360, ".3f"), (22050, "g"), (256, ".4f"), (1 / 0.003, "g")]
)
def test_rounded_timestamps_yield_nominal_rate(gsig, rate, style):
    assert load_csv(gsig, make_timed_csv(format(i / rate, style) for i in range(5000))).rate == rate


@pytest.mark.parametrize("header", ["time", "x"])
@pytest.mark.parametrize(
    "timestamps",
    [
        [*range(50), *range(51, 200)],
        [*range(50), *range(49, 200)],
        [*range(50), *range(150)],
        [*range(50), 50.6, *range(51, 200)],
    ],
    ids=["gap", "repeat", "restart", "late"],
)
def test_nonuniform_time_is_rejected_with_line_number(gsig, timestamps, header):
    message = get_csv_error(
        gsig, make_timed_csv([timestamp / 1000 for timestamp in timestamps], header)
    )
    assert "in.csv:52: " in message
    assert "--time none" in message


def test_change_of_rate_is_rejected(gsig):
    assert "uneven" in get_csv_error(
        gsig, make_timed_csv([*range(0, 1000, 10), *range(1000, 2000, 11)])
    )


@pytest.mark.parametrize(
    ("text", "location", "expected_error"),
    [
        ("a,b\n1,2\n3\n5,6\n", ":3:", "ends before column 2 (b)"),
        ("a,b\n1\n3,4\n5,6\n", ":2:", "ends before column 2 (b)"),
        ("a,b\n1,2\n3,4\n5", ":4:", "ends before column 2 (b)"),
        ("a,b\n1,2\n3,4,5\n" + "5,6\n" * 100, ":3:", "column 3"),
        ("a,b\n1,2\n3,oops\n5,6\n", ":3:", "column 2 (b) holds 'oops'"),
        ("a,b\noops,2\n3,4\n5,6\n", ":2:", "column 1 (a) holds 'oops'"),
        ("a,b\n1,2\n" + "3,ERR\n" * 100, ":3:", "holds 'ERR'"),
        ("a\n1\n#DIV/0!\n3\n", ":3:", "holds '#DIV/0!'"),
        ("a\n#DIV/0!\n1\n3\n", ":2:", "holds '#DIV/0!'"),
        ("t,a\n0,1\n,2\n2,3\n", ":3:", "time in column 1 (t) is empty"),
        ("t,a\n0,1\nnan,2\n2,3\n", ":3:", "time in column 1 (t) is nan"),
        ("t,a\n2023-02-28,1\nNaN,2\n2023-03-02,3\n", ":3:", "time in column 1 (t) is NaN"),
        ("t,a\n2023-02-28,1\n2023-02-29,2\n2023-03-02,3\n", ":3:", "not a time stamp"),
        ("index,a\n0,1\n1,5\n2,3\n4,2\n5,7\n", ":5:", "the index in column 1 (index) is uneven"),
        ("1.5,2.5\n3.5,4.5\n5.5\n", ":3:", "ends before column 2"),
        ("a,b\nERR,2\nERR,3\n4,5\n6,1\n", ":2:", "column 1 (a) holds 'ERR'"),
        ("a,b\n1,5,2,5\n3,25,4,5\n", ":1:", "names 2 columns and the rows have 4"),
        ("a\tb\n1\t2\n\t\n5\t6\n", ":3:", "column 1 (a) is empty"),
        ("a\tb\n1\t\n\t5\n7\t\n", ":2:", "column 2 (b) is empty"),
        ("1\n2\n3\nERR\n", ":4:", "holds 'ERR'"),
        ("a,b\n1,2\n3,\n5,6\n", ":3:", "--missing"),
        ("a,b\n1,9\n,7\n5,8\n", ":3:", "column 1 (a) is empty"),
        ("1,9\n,7\n5,-8\n", ":2:", "column 1 is empty"),
        ("a\tb\n999\t6\n1,234\t5\n", ":3:", "'1,234' may mark decimals or thousands"),
        ('v\n"1,234"\n999\n', ":2:", "thousands"),
        ('a,b\n1,"1,234"\n2,"2,345"\n', ":2:", "thousands"),
        ('a,b\n1,2\n3,"4\n5,6\n', ":3:", "quote"),
        ("1,2,x,4,5\n", ":1:", "column 3 holds 'x'"),
        ("1+2j\n3-4j\n", ":2:", "complex"),
        ("Dear reader,\nhello.\n", ": ", "no rows of numbers"),
        ("time,a\n", ": ", "no rows of numbers"),
        ("time\n1\n2\n3\n", ": ", "besides time"),
    ],
)
def test_malformed_table_error_has_location_and_cause(gsig, text, location, expected_error):
    message = gsig.expect_error("convert", "-q", stdin=text.encode())
    assert f"standard input{location}" in message
    assert expected_error in message


def test_missing_cells_are_filled_only_on_request(gsig):
    table = load_csv(gsig, "a,b\n,\n1,NA\nnan,6\n2,-inf\n", "--missing", "zero")
    assert table.data.tolist() == [[0, 1, 0, 2], [0, 0, 6, 0]]


def test_missing_timestamp_is_ignored_only_with_time_none(gsig):
    text = make_timed_csv([0, 1, "", 3, 4, 5, 6, 7])
    assert "in.csv:4: time in column 1 (time) is empty" in get_csv_error(
        gsig, text, "--missing", "zero"
    )
    assert load_csv(gsig, text, "--time", "none").data.tolist() == [0, 1, 2, 0, 1, 2, 0, 1]


@pytest.mark.parametrize("row", ["1,,2", "1,2,"], ids=["inner", "last"])
def test_sparsely_filled_column_is_retained(gsig, row):
    text = "a,b,c\n" + f"{row}\n" * 100 + "7,8,9\n" + f"{row}\n" * 100
    assert "in.csv:2: column" in get_csv_error(gsig, text)
    assert load_csv(gsig, text, "--missing", "zero").data[:, 100].tolist() == [7, 8, 9]


def test_settings_columns_in_first_rows_are_ignored(gsig):
    margins = ["Record Length,5,Points", "Sample Interval,0.25,s", "Source,CH1,", ",,", ",,"]
    lines = format_rows("{t},{a},\n").splitlines(keepends=True)
    table = load_csv(
        gsig, "".join(f"{left},{line}" for left, line in zip(margins, lines, strict=True))
    )
    assert (table.data.tolist(), table.rate) == (VALUES[0].tolist(), 4)


@pytest.mark.parametrize("separator", [",", " "])
def test_date_and_time_columns_form_one_time_axis(gsig, separator):
    timestamps = np.datetime64("2023-12-31T23:59:55") + np.arange(10)
    text = make_timed_csv(
        [str(timestamp).replace("T", ",") for timestamp in timestamps], "date,time"
    )
    table = load_csv(gsig, text.replace(",", separator))
    assert (table.data.shape, table.rate, table.start) == ((10,), 1, timestamps[0].astype(int))


@pytest.mark.parametrize(
    "date_format",
    ["%Y-%m-%d", "%Y/%m/%d %-H:%M", "%Y-%m-%d %H:%M:%S UTC", '"%Y-%m-%dT%H:%M:%S,0+0000"'],
)
def test_dates_are_consecutive_over_four_centuries(gsig, date_format):
    days = np.arange("1800-01-01", "2201-01-01", dtype="datetime64[D]")
    table = load_csv(gsig, make_timed_csv(day.strftime(date_format) for day in days.tolist()))
    assert (table.rate, table.start) == (1 / 86400, days[0].astype(int) * 86400)


@pytest.mark.parametrize("per_second", [10**3, 10**6, 10**9])
def test_epoch_timestamp_unit_is_inferred_from_magnitude(gsig, per_second):
    timestamps = [1700000000 * per_second + i * per_second // 100 for i in range(50)]
    table = load_csv(gsig, make_timed_csv(timestamps, "timestamp"))
    assert (table.rate, table.start) == (100, 1700000000)


def test_dims_2_reads_matrix(gsig):
    matrix = load_csv(gsig, format_rows("{i},{a},{b}\n"), "--dims", 2).data
    np.testing.assert_array_equal(matrix, np.column_stack([range(5), *VALUES]))


@pytest.mark.parametrize("style", [".3f", ".9g", ".15g", ".16g", ".17g", ".18e", ".25e"])
def test_numbers_parse_to_nearest_double(gsig, style):
    rng = np.random.default_rng(0)
    values = rng.normal(size=20000) * 10.0 ** rng.integers(-30, 30, 20000)
    cells = [format(value, style) for value in [*values, 5e-324, 1e300]]
    assert load_csv(gsig, "\n".join(cells)).data.tolist() == [float(cell) for cell in cells]


def test_halfway_cases_round_like_python(gsig):
    rng = np.random.default_rng(0)
    ties = [(2 * int(m) + 1) << k for k in range(10) for m in rng.integers(2**52, 2**53, 200)]
    cells = [str(tie + step) for tie in ties for step in (-1, 0, 1)]
    mantissas, powers = rng.integers(1, 10**18, 50000), rng.integers(-345, 290, 50000)
    cells += [f"{mantissa}e{power}" for mantissa, power in zip(mantissas, powers, strict=True)]
    cells += ["1.7976931348623158e308", "2.2250738585072011e-308", "-0", "1e-99999", "1e00005"]
    assert (
        load_csv(gsig, "\n".join(cells)).data.tobytes() == np.array([*map(float, cells)]).tobytes()
    )


@pytest.mark.parametrize("threads", [1, 3])
def test_large_file_preserves_every_row_in_order(gsig, threads):
    values = np.random.default_rng(0).normal(size=(2, 100000))
    lines = [f"{a!r},{b!r}\n" for a, b in values.T.tolist()]
    lines[::997] = [f"{line_number}\n# 1,2\n" for line_number in lines[::997]]
    np.testing.assert_array_equal(load_csv(gsig, "".join(lines), "-j", threads).data, values)
    lines[50000] = lines[90000] = "1,oops\n"
    line_number = "".join(lines[:50000]).count("\n") + 1
    assert f"in.csv:{line_number}: column 2" in get_csv_error(gsig, "".join(lines), "-j", threads)


@pytest.mark.parametrize("title", ["", "Run 3\n"])
@pytest.mark.parametrize("separator", [",", "; ", "\t", "  "])
def test_long_row_is_one_signal(gsig, title, separator):
    values = np.random.default_rng(0).normal(size=3000).tolist()
    cells = [*map(repr, values)]
    assert load_csv(gsig, f"{title}{separator.join(cells)}{separator}\r\n").data.tolist() == values
    cells[2000] = "oops"
    assert "column 2001 holds 'oops'" in get_csv_error(gsig, title + separator.join(cells))


def test_few_long_rows_are_channels_unless_read_as_matrix(gsig):
    matrix = np.random.default_rng(0).normal(size=(11, 3000))
    text = "".join(",".join(map(repr, row)) + "\n" for row in matrix.tolist())
    table = load_csv(gsig, text)
    np.testing.assert_array_equal(table.data, matrix)
    assert "each row is read as a signal" in table.notes
    np.testing.assert_array_equal(load_csv(gsig, text, "--dims", 2).data, matrix)


def test_short_rows_before_wide_rows_use_bounded_memory(gsig):
    text = "1\n" * 100000 + ("1.5," * 5000 + "\n") * 4
    assert "in.csv:1: the row ends" in get_csv_error(gsig, text, "--max-memory", "10M")


def test_signal_round_trips_through_csv_columns(gsig, tmp_path):
    data = np.random.default_rng(0).normal(size=(2, 3000))
    np.save(tmp_path / "in.npy", data)
    text = gsig("convert", "in.npy", "--fs", 44100, "--to", "csv").stdout
    assert text.startswith(b"time,ch1,ch2\n")
    columns = np.loadtxt(io.BytesIO(text), delimiter=",", skiprows=1).T
    np.testing.assert_array_equal(columns, [np.arange(3000) / 44100, *data])
    table = load_csv(gsig, text)
    assert (table.data.tolist(), table.rate) == (data.tolist(), 44100)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_number_formatting_matches_printf(gsig, tmp_path, dtype):
    rng, limits = np.random.default_rng(0), np.finfo(dtype)
    random_values = np.frombuffer(rng.bytes(400000), dtype)
    powers_of_ten = np.array([float(f"1e{power}") for power in range(-37, 38)], dtype)
    short = rng.integers(-99999, 99999, 9000) / np.repeat([1, 1e3, 1e8, 1e-12, 2**15, 2**22], 1500)
    edges = [0, -0.0, limits.max, limits.tiny, limits.smallest_subnormal]
    neighbors = [np.nextafter(powers_of_ten, 0), np.nextafter(powers_of_ten, np.inf)]
    values = np.concatenate(
        [random_values[np.isfinite(random_values)], powers_of_ten, *neighbors, short, edges],
        dtype=dtype,
    )
    np.save(tmp_path / "in.npy", values)

    def format_expected(x):
        if dtype == "f4":
            return f"{x:.9g}"
        return f"{x:.15g}" if float(f"{x:.15g}") == x else f"{x:.17g}"

    written = gsig("convert", "in.npy", "--to", "csv").stdout.decode().split()
    assert written == [*map(format_expected, values.tolist())]


def test_channel_names_and_time_unit_round_trip(gsig):
    text = b'time (year),"a, ""b""",c\n1871,0.1,3\n1871.25,-2,1\n1871.5,7,2\n'
    assert gsig("convert", "--to", "csv", stdin=text).stdout == text


@pytest.mark.parametrize("dtype", ["u1", "i4", "i8", "u8", "f4", "f8", "c8", "c16"])
def test_matrix_is_written_without_header_for_numpy(gsig, tmp_path, dtype):
    rng = np.random.default_rng(0)
    if dtype[0] in "iu":
        matrix = rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, (3, 7), dtype)
    else:
        matrix = rng.normal(size=(3, 14)).view(complex if dtype[0] == "c" else float)
    np.save(tmp_path / "in.npy", matrix.astype(dtype))
    gsig("convert", "in.npy", "-o", "out.csv")
    written = np.loadtxt(tmp_path / "out.csv", dtype, delimiter=",")
    np.testing.assert_array_equal(written, matrix.astype(dtype))


@pytest.mark.parametrize(
    ("name", "shape", "rate", "start"),
    [
        ("scope/units-row.csv", (2, 600), 500e3, -0.6e-3),
        ("scope/start-increment.csv", (2, 1400), 200e3, -3.5e-3),
        ("scope/preamble.csv", (2, 8192), 500e6, 0),
        ("scope/no-header.csv", (4000,), 40e9, -52.4e-9),
        ("recordings/nino3.dat", (504,), None, 0),
    ],
)
def test_real_exports_have_expected_shape_rate_and_start(
    gsig, data_directory, name, shape, rate, start
):
    table = load_csv(gsig, (data_directory / name).read_bytes())
    assert (table.data.shape, table.rate, table.start) == (shape, rate, start)
