"""miniSEED input, against ObsPy."""

import io
import struct

import numpy as np
import obspy
import pytest
from helpers import assert_same, load_array, read_info

RNG = np.random.default_rng(6)


def patch_file(path, *changes):
    data = bytearray(path.read_bytes())
    for offset, text in changes:
        data[offset : offset + len(text)] = text
    path.write_bytes(data)


def make_trace(channel, data, start=0.0, rate=50):
    time = obspy.UTCDateTime(2020, 3, 1) + start
    return obspy.Trace(
        data,
        {
            "network": "XX",
            "station": "A",
            "channel": channel,
            "starttime": time,
            "sampling_rate": rate,
        },
    )


@pytest.mark.parametrize(
    ("dtype", "encoding"),
    [("i4", "STEIM2"), ("i4", "STEIM1"), ("f4", "FLOAT32"), ("f8", "FLOAT64")],
)
def test_miniseed_traces_are_channels(gsig, tmp_path, dtype, encoding):
    x = RNG.normal(0, 1e4, (3, 2000)).astype(dtype)
    traces = [make_trace(f"HH{name}", row, 0.25) for name, row in zip("ZNE", x, strict=True)]
    obspy.Stream(traces).write(tmp_path / "x", "MSEED", encoding=encoding, reclen=512)
    data = (tmp_path / "x").read_bytes()
    assert_same(load_array(gsig, data), x)
    info = read_info(gsig, "x")
    assert (info["rate"], info["start"]) == (50, 1583020800.25)
    assert info["channel_names"] == [item.id for item in traces]
    assert "truncated" in gsig.expect_error("info", stdin=data[:-100])


def test_miniseed_gaps_are_missing_and_other_rates_are_reported(gsig, tmp_path):
    x = RNG.integers(-999, 999, 900, "i4")
    parts = [
        make_trace("HHZ", x[600:], 14),
        make_trace("HHZ", x[:600]),
        make_trace("HHN", x, 1),
        make_trace("LHZ", x[:20], rate=1),
    ]
    obspy.Stream(parts).write(tmp_path / "x", "MSEED")
    assert "--missing" in gsig("convert", "x", code=1).stderr
    expected = np.full((2, 1000), np.nan)
    expected[0, :600], expected[0, 700:], expected[1, 50:950] = x[:600], x[600:], x
    assert_same(load_array(gsig, "x", "--missing", "keep"), expected)
    assert_same(load_array(gsig, "x", "--channel", "XX.A..LHZ"), x[:20])


def encode_traces(*traces, **options):
    buffer = io.BytesIO()
    obspy.Stream(list(traces)).write(buffer, "MSEED", reclen=512, **options)
    return buffer.getvalue()


COUNTS = np.arange(1000, dtype="i4")


def test_miniseed_is_cropped_to_common_time_range(gsig, tmp_path):
    (tmp_path / "x").write_bytes(
        encode_traces(make_trace("HHZ", COUNTS), make_trace("HHN", COUNTS, 2))
    )
    for options in [], ["--channel", "1,2"]:
        assert_same(load_array(gsig, "x", *options), np.array([COUNTS[100:], COUNTS[:900]]))
    assert read_info(gsig, "x")["start"] == 1583020802
    assert "share 18 of its 22 s" in gsig("convert", "x").stderr
    assert_same(load_array(gsig, "x", "--channel", 1), COUNTS)


def test_traces_without_time_overlap_are_rejected(gsig):
    content = encode_traces(make_trace("HHZ", COUNTS), make_trace("HHN", COUNTS, 30))
    assert "share no time" in gsig.expect_error("convert", stdin=content)
    assert b"XX.A..HHN" in gsig("info", stdin=content).stdout
    assert load_array(gsig, content, "--missing", "zero").shape == (2, 2500)


def test_real_traces_with_different_start_times_are_filtered(gsig, data_directory, device):
    path = data_directory / "machine" / "unterhaching.mseed"
    first, second, third = (item.data for item in obspy.read(path))
    np.testing.assert_array_equal(load_array(gsig, path), [first[:-1], second[:-1], third[1:]])
    gsig("conv", path, "bandpass:10:20", "--device", device)


@pytest.mark.parametrize("drift", [0.3, -0.3, 0.01])
def test_clock_drift_adjusts_sample_rate(gsig, tmp_path, drift):
    starts = np.arange(10) * (100 + drift)
    parts = zip(COUNTS.reshape(10, 100), starts, strict=True)
    content = b"".join(encode_traces(make_trace("LHZ", x, start, rate=1)) for x, start in parts)
    (tmp_path / "x").write_bytes(content)
    assert_same(load_array(gsig, "x"), COUNTS)
    expected_rate = 1 if drift == 0.01 else 100 / (100 + drift)
    assert read_info(gsig, "x")["rate"] == pytest.approx(expected_rate, rel=1e-9)


def test_irregular_drift_preserves_record_start_times(gsig):
    starts = np.arange(10) * 100 + 0.4 * np.array([0, 1, 2, 3, 4, 5, 5, 5, 5, 5])
    parts = zip(COUNTS.reshape(10, 100), starts, strict=True)
    content = b"".join(encode_traces(make_trace("LHZ", x, start, rate=1)) for x, start in parts)
    assert "has a gap" in gsig.expect_error("convert", stdin=content)
    x = load_array(gsig, content, "--missing", "keep")
    assert np.abs(np.flatnonzero(x % 100 == 0) - starts).max() < 1


def test_overlapping_records_must_agree(gsig):
    first = encode_traces(make_trace("HHZ", COUNTS[:600]))
    process = gsig(
        "convert", "--to", "npy", stdin=first + encode_traces(make_trace("HHZ", COUNTS[500:], 10))
    )
    assert_same(np.load(io.BytesIO(process.stdout)), COUNTS)
    assert process.stderr == ""
    conflicting = first + encode_traces(make_trace("HHZ", -COUNTS[500:], 10))
    assert "disagree" in gsig.expect_error("convert", stdin=conflicting)
    expected = np.r_[COUNTS[:500], np.full(100, np.nan), -COUNTS[600:]]
    assert_same(load_array(gsig, conflicting, "--missing", "keep"), expected)


NOISE_RECORD = b"000007".ljust(512)
CONTROL_HEADERS = (
    b"000001V 0100018 2.409~~~".ljust(512)
    + b"000002A 0330020001Network~".ljust(512)
    + b"000003S 050".ljust(512, b"9")
    + b"000004S*".ljust(512, b"9")
)


@pytest.mark.parametrize(
    ("before", "between", "after"),
    [
        (b"", b"", NOISE_RECORD),
        (b"", NOISE_RECORD, b""),
        (b"000001".ljust(4096), b"", b""),
        (b"", b"", bytes(1024)),
        (CONTROL_HEADERS, NOISE_RECORD, b""),
    ],
    ids=["trailing noise", "inner noise", "leading noise", "padding", "full volume"],
)
def test_seed_records_without_samples_are_skipped(gsig, tmp_path, before, between, after):
    content = encode_traces(make_trace("HHZ", COUNTS), encoding="INT32")
    (tmp_path / "x").write_bytes(before + content[:512] + between + content[512:] + after)
    assert_same(load_array(gsig, "x"), COUNTS)


@pytest.mark.parametrize("sample_count", [100, 1000])
def test_records_without_blockette_1000_are_steim1(gsig, sample_count):
    content = bytearray(encode_traces(make_trace("HHZ", COUNTS[:sample_count]), encoding="STEIM1"))
    assert "truncated" in gsig.expect_error("info", stdin=bytes(content[:-256]))
    for offset in range(0, len(content), 512):
        struct.pack_into("B", content, offset + 39, 0)  # The number of blockettes.
        struct.pack_into("18x", content, offset + 46)  # The first blockette's offset and bytes.
    assert_same(load_array(gsig, bytes(content)), COUNTS[:sample_count])


def test_miniseed_3_is_rejected_with_converter_hint(gsig):
    assert "mseedconvert -F 2" in gsig.expect_error("info", stdin=b"MS\3".ljust(512, b"\0"))


def test_damaged_steim_record_is_rejected(gsig, tmp_path):
    make_trace("HHZ", RNG.integers(-99, 99, 2000, "i4")).write(
        str(tmp_path / "x"), "MSEED", reclen=512
    )
    patch_file(tmp_path / "x", (512 + 150, b"\x55\x33"))
    assert "damaged" in gsig.expect_error("info", "x")


def test_real_seismometer_file_is_decoded(gsig, data_directory):
    path = data_directory / "machine" / "seismometer.mseed"
    x = load_array(gsig, path)
    assert (x.shape, x.sum(), read_info(gsig, path)["rate"]) == ((35268,), 86_540_487, 200)
