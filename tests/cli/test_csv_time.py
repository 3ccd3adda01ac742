"""Timestamp formats of loggers and data archives."""

import datetime as dt

import numpy as np
import pytest
from helpers import load_array, read_info

VALUES = np.sin(np.arange(400) / 3).round(3)


@pytest.fixture
def inspect_csv(gsig, tmp_path):
    """Returns a function that writes x.csv and returns its (rate, time unit, shape)."""

    def call(lines, *options):
        (tmp_path / "x.csv").write_text("\n".join(lines) + "\n")
        info = read_info(gsig, "x.csv", *options)
        return info["rate"], info["time_unit"], info["arrays"][0]["shape"]

    return call


def make_timed_lines(name, timestamps):
    return [
        f"{name},v",
        *(f"{timestamp},{value}" for timestamp, value in zip(timestamps, VALUES, strict=False)),
    ]


def format_dates(count, pattern, step=1, start=dt.datetime(2023, 2, 20)):
    return [(start + dt.timedelta(step * i)).strftime(pattern) for i in range(count)]


@pytest.mark.parametrize(
    ("line", "rate"),
    [
        ("# Sampling Rate (Hz):= 360.00", 360),
        ("%Sample Rate = 250 Hz", 250),
        ("# sample_rate: 44.1 kHz", 44100),
        ("# SampleRate,2.5 MSa/s", 2.5e6),
        ("# Sample Interval: 4e-06", 250_000),
        ("# Sampling period = 2 ms", 500),
        ("# fs=128", 128),
        ("# Sample rate: 1,000 Hz", None),
        ("# Sample rate: 12 per minute", None),
        ("# Heart rate: 60", None),
        ("# Sample rate: unknown, run 3", None),
    ],
)
def test_rate_is_read_from_header_comment(inspect_csv, line, rate):
    assert inspect_csv([line, *map(str, VALUES)])[0] == rate
    assert inspect_csv([line, *map(str, VALUES)], "--time", "none")[0] is None


def test_index_with_offset_uses_declared_increment(inspect_csv):
    rows = [f"{i + 250},{value}," for i, value in enumerate(VALUES)]
    assert inspect_csv(["X,CH1,Start,Increment,", "Sequence,Volt,0,2e-05,", *rows]) == (
        50_000,
        "s",
        [400],
    )


def test_decimal_commas_are_parsed_after_preamble(gsig, inspect_csv):
    header = ["Name,", "Sample Rate,256 hertz", "", "Unit,µV", ""]
    values = (90 * VALUES + 1.234).round(3)
    assert inspect_csv(header + [f"{v:.3f}".replace(".", ",") for v in values]) == (256, "s", [400])
    np.testing.assert_array_equal(load_array(gsig, "x.csv"), values)


def test_serial_monitor_log_is_parsed(gsig, inspect_csv):
    assert inspect_csv(f"09:01:{i / 20:06.3f} -> {i % 9},{i % 5}" for i in range(400)) == (
        20,
        "s",
        [2, 400],
    )
    np.testing.assert_array_equal(load_array(gsig, "x.csv")[0], np.arange(400) % 9)


@pytest.mark.parametrize(
    ("name", "rate", "unit", "shape"),
    [
        ("empty-x.lvm", 25600, "s", [2, 10]),
        ("repeated-x.lvm", 4000, "s", [3, 4]),
        ("ecg.txt", 1000, "s", [2006]),
        ("openbci.txt", 250, "s", [23, 500]),
        ("co2-months.csv", 12, "year", [5, 820]),
        ("co2-weeks.csv", 1 / 7, "day", [2284]),
    ],
)
def test_real_instrument_files_have_expected_rate_and_shape(
    inspect_csv, data_directory, name, rate, unit, shape
):
    lines = (data_directory / "instruments" / name).read_text().splitlines()
    assert inspect_csv(lines) == (pytest.approx(rate), unit, shape)


def test_jitter_is_reported(gsig, inspect_csv):
    jitter = np.random.default_rng(0).uniform(0, 0.002, 400)
    assert inspect_csv(make_timed_lines("time", (np.arange(400) / 80 + jitter).round(6))) == (
        80,
        "s",
        [400],
    )
    assert "jitter" in gsig("info", "x.csv").stderr


@pytest.mark.parametrize(("name", "rate", "digits"), [("X", 400_000, 5), ("time", 26, 0)])
def test_repeated_rounded_timestamps_yield_nominal_rate(inspect_csv, name, rate, digits):
    assert inspect_csv(make_timed_lines(name, (f"{i / rate:.{digits}f}" for i in range(400)))) == (
        rate,
        "s",
        [400],
    )


def test_interleaved_sensors_are_rejected(gsig, tmp_path):
    rows = [f"{i // 3},{i % 3},{value}" for i, value in enumerate(VALUES[:300])]
    (tmp_path / "x.csv").write_text("\n".join(["time,sensor,v", *rows]))
    assert "uneven" in gsig.expect_error("info", "x.csv")


def test_nanoseconds_since_boot_require_time_scale(gsig, inspect_csv):
    lines = make_timed_lines("timestamp", 77_000_000_000_123 + 10_000_000 * np.arange(400))
    assert inspect_csv(lines, "--time-scale", "1e-9")[0] == 100
    assert "--time-scale" in gsig.expect_error("info", "x.csv")
    inspect_csv(make_timed_lines("timestamp", 1_700_000_000 + 3600 * np.arange(400)))
    assert "--time-scale" not in gsig("info", "x.csv").stderr


@pytest.mark.parametrize(
    ("timestamps", "rate", "unit"),
    [
        ([f"{2001 + i // 12}-{i % 12 + 1:02}" for i in range(40)], 12, "year"),
        ([f"{2001 + i // 12}-{i % 12 + 1:02}-15" for i in range(40)], 12, "year"),
        ([f"{2001 + i // 12}{i % 12 + 1:02}" for i in range(40)], 12, "year"),
        ([f"01.{i % 4 * 3 + 1:02}.{2001 + i // 4}" for i in range(40)], 4, "year"),
        (format_dates(40, "%Y%m%d", 7), 1 / 7, "day"),
        (format_dates(40, "%m/%d/%Y"), 1, "day"),
        (format_dates(40, "%d/%m/%Y"), 1, "day"),
        (format_dates(40, "%d-%b-%Y"), 1, "day"),
        (format_dates(40, "%m/%d/%Y %I:%M:%S %p", 1 / 24), 1 / 3600, "s"),
        (list(range(45000, 45040)), 1, "day"),
    ],
)
@pytest.mark.parametrize("order", [1, -1])
def test_calendar_dates_yield_rate_in_either_order(
    gsig, inspect_csv, timestamps, rate, unit, order
):
    header, *rows = make_timed_lines("Date", timestamps)
    assert inspect_csv([header, *rows[::order]]) == (pytest.approx(rate), unit, [40])
    assert ("newest" in gsig("info", "x.csv").stderr) == (order < 0)
    np.testing.assert_array_equal(load_array(gsig, "x.csv"), VALUES[:40])


def test_ambiguous_day_month_order_requires_time_format(gsig, inspect_csv):
    lines = make_timed_lines("Date", [f"01/{i:02}/2020" for i in range(1, 13)])
    assert inspect_csv(lines, "--time-format", "%d/%m/%Y")[:2] == (12, "year")
    assert inspect_csv(lines, "--time-format", "%m/%d/%Y")[:2] == (1, "day")
    assert "--time-format '%d/%m/%Y' or '%m/%d/%Y'" in gsig.expect_error("info", "x.csv")
    assert "no column" in gsig.expect_error("info", "x.csv", "--time-format", "%Y")


@pytest.mark.parametrize(("row_index", "row"), [(1, "19.02.2023,about 3"), (21, "later,5.5")])
def test_invalid_row_among_dates_is_rejected_with_line_number(gsig, tmp_path, row_index, row):
    lines = make_timed_lines("Date", format_dates(20, "%d.%m.%Y"))
    lines.insert(row_index, row)
    (tmp_path / "x.csv").write_text("\n".join(lines))
    assert f"x.csv:{row_index + 1}: " in gsig.expect_error("info", "x.csv")


def test_date_and_time_columns_continue_across_midnight(inspect_csv):
    assert inspect_csv(
        make_timed_lines("Date,Time", format_dates(100, "%d.%m.%Y,%H:%M:%S", 1 / 24))
    )[0] == pytest.approx(1 / 3600)


@pytest.mark.parametrize(("options", "step"), [([], 0.5), (["--fs", 5], 0.2)])
def test_gaps_are_rejected_and_regrid_interpolates(gsig, inspect_csv, options, step):
    timestamps = np.delete(10 + np.arange(100) / 2, [20, 21, 70])
    assert inspect_csv(make_timed_lines("time", timestamps), "--regrid", *options)[0] == 1 / step
    assert "--regrid" in gsig.expect_error("info", "x.csv")
    expected = np.interp(np.arange(10, 59.501, step), timestamps, VALUES[:97])
    np.testing.assert_allclose(load_array(gsig, "x.csv", "--regrid", *options), expected, atol=1e-9)


def test_trading_days_in_text_are_rejected_until_regridded(gsig, inspect_csv):
    lines = make_timed_lines(
        "Date", [day for i, day in enumerate(format_dates(40, "%d.%m.%Y")) if i % 7 < 5]
    )
    assert inspect_csv(lines, "--regrid") == (1, "day", [40])
    assert "--regrid" in gsig.expect_error("info", "x.csv")


def test_formula_like_names_are_escaped_and_round_trip(gsig, inspect_csv):
    names = ["=1+1", "-5V", "@a", "'+b", "plain"]
    inspect_csv(
        ["time," + ",".join(names).replace("'", "''"), *(f"{i},1,2,3,4,{i % 3}" for i in range(9))]
    )
    gsig("convert", "x.csv", "-o", "y.csv")
    assert (
        (gsig.directory / "y.csv")
        .read_text()
        .replace('"', "")
        .startswith("time,'=1+1,'-5V,'@a,''+b,plain\n")
    )
    assert read_info(gsig, "y.csv")["channel_names"] == names


@pytest.mark.parametrize("rate", [2048, 1 / 3600])
def test_regrid_preserves_on_grid_samples(gsig, inspect_csv, rate):
    header, *rows = make_timed_lines("time", np.arange(400) / rate)
    assert inspect_csv([header, *rows[:9], *rows[10:]], "--regrid")[::2] == (
        pytest.approx(rate, 1e-12),
        [400],
    )
    np.testing.assert_allclose(load_array(gsig, "x.csv", "--regrid")[10:], VALUES[10:], atol=1e-9)


def test_regrid_does_not_interpolate_nodata_value(gsig, inspect_csv):
    inspect_csv(["time,v", "0,1", "1,2", "2.2,-9999", "3,4", "4,5", "7,8"], "--regrid")
    actual = load_array(gsig, "x.csv", "--regrid", "--nodata=-9999", "--missing", "interpolate")
    np.testing.assert_allclose(actual, np.arange(1, 9))


def test_year_and_month_columns_form_one_time_axis(inspect_csv):
    assert inspect_csv(
        make_timed_lines("year,month", (f"{1990 + i // 12},{i % 12 + 1}" for i in range(36)))
    ) == (
        12,
        "year",
        [36],
    )


def test_header_rate_does_not_mask_timestamp_gap(gsig, tmp_path):
    lines = make_timed_lines("time", np.delete(np.arange(405), range(200, 205)) / 100)
    (tmp_path / "x.csv").write_text("\n".join(["# Sample rate: 100 Hz", *lines]))
    assert "uneven" in gsig.expect_error("info", "x.csv")


def test_conflicting_header_rates_require_fs(gsig, inspect_csv):
    lines = ["# Original sample rate: 48 kHz", "# Sample rate: 1 kHz", *map(str, VALUES)]
    assert inspect_csv(lines, "--fs", 1000)[0] == 1000
    assert "both 48000 and 1000 Hz" in gsig.expect_error("info", "x.csv")


def test_time_of_day_continues_across_midnight(inspect_csv):
    assert inspect_csv(make_timed_lines("time", format_dates(60, "%H:%M:%S", 1 / 24)))[
        0
    ] == pytest.approx(1 / 3600)
