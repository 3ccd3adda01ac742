"""EDF and BDF input, against pyEDFlib and MNE."""

import collections
import io

import mne
import numpy as np
import pyedflib
import pytest
from helpers import assert_close, assert_same, load_array, read_info, read_meta

RNG = np.random.default_rng(6)


def write_edf(path, rates=(100, 100), bdf=False, labels=("Fz", "Cz", "Resp")):
    kind = pyedflib.FILETYPE_BDFPLUS if bdf else pyedflib.FILETYPE_EDFPLUS
    full_scale = 2 ** (23 if bdf else 15)
    ranges = {
        "physical_min": -200,
        "physical_max": 300,
        "digital_min": -full_scale,
        "digital_max": full_scale - 1,
    }
    with pyedflib.EdfWriter(str(path), len(rates), kind) as file:
        file.setSignalHeaders(
            [
                {"label": label, "dimension": "uV", "sample_frequency": rate, **ranges}
                for label, rate in zip(labels, rates, strict=False)
            ]
        )
        file.writeSamples([RNG.uniform(-200, 300, 5 * rate) for rate in rates])
        file.writeAnnotation(1.25, 0.5, "blink")
        file.writeAnnotation(3, -1, "Reiz ü")
    with pyedflib.EdfReader(str(path)) as file:
        return [file.readSignal(i) for i in range(len(rates))]


def patch_file(path, *changes):
    data = bytearray(path.read_bytes())
    for offset, text in changes:
        data[offset : offset + len(text)] = text
    path.write_bytes(data)


@pytest.mark.parametrize("bdf", [False, True])
def test_edf_has_physical_values_names_and_events(gsig, tmp_path, bdf):
    signals = write_edf(tmp_path / "x", bdf=bdf)
    assert_close(load_array(gsig, "x"), np.array(signals), 1e-7)
    assert_same(load_array(gsig, (tmp_path / "x").read_bytes()), load_array(gsig, "x"))
    info = read_info(gsig, "x")
    assert (info["rate"], info["channel_names"]) == (100, ["Fz", "Cz"])
    assert info["arrays"][0]["values"]["unit"] == "uV"
    assert [tuple(event.values()) for event in info["events"]] == [
        (1.25, 0.5, "blink"),
        (3, 0, "Reiz ü"),
    ]
    assert (
        read_meta(gsig("convert", stdin=gsig("conv", "x", "box:3").stdout))["events"]
        == info["events"]
    )
    assert_close(load_array(gsig, "x", "--channel", "Cz", "--start", 1.01), signals[1][101:], 1e-7)


def test_mixed_rate_edf_selects_highest_rate_or_requested_channels(gsig, tmp_path):
    signals = write_edf(tmp_path / "x", (100, 10, 100))
    assert "Cz at 10 Hz" in gsig("info", "x").stderr
    assert_close(load_array(gsig, "x"), np.array(signals[::2]), 1e-7)
    for channel in "Cz", 2:
        process = gsig("convert", "x", "--channel", channel)
        assert (read_meta(process)["rate"], process.stderr) == (10, "")
        assert_close(load_array(gsig, "x", "--channel", channel), signals[1], 1e-7)
    assert "one rate" in gsig.expect_error("convert", "x", "--channel", "1,2")


@pytest.mark.parametrize(
    "change",
    [
        (236, b"-1      "),
        (236, b"3       "),
        (236, b"9       "),
        (168, b"1/2/2020"),
        (8, b"J\xf6rg\0\0"),
        (256 + 3 * 104, b"-200,5  "),
        (256 + 3 * 96, b"\xb5V"),
        (192, b"EDF+D"),
    ],
)
def test_nonconforming_edf_matches_mne(gsig, tmp_path, change):
    write_edf(tmp_path / "x.edf")
    patch_file(tmp_path / "x.edf", change)
    expected = mne.io.read_raw_edf(tmp_path / "x.edf", verbose="error").get_data() * 1e6
    assert_close(load_array(gsig, "x.edf"), expected, 1e-7)


def test_truncated_edf_is_rejected(gsig, tmp_path):
    write_edf(tmp_path / "x.edf")
    content = (tmp_path / "x.edf").read_bytes()
    for size in 300, 1100, len(content) - 9:
        assert "truncated" in gsig.expect_error("info", stdin=content[:size])


def write_records(path, signals, annotations=(), kind="", record_seconds=1):
    """Writes EDF that pyEDFlib cannot. Each signal is unscaled, of shape (records, samples)."""
    width = 3 if path.suffix == ".bdf" else 2
    rows = {
        label: [
            b"".join(int(x).to_bytes(width, "little", signed=True) for x in row) for row in data
        ]
        for label, data in signals.items()
    }
    if annotations:
        rows["EDF Annotations"] = [text.encode().ljust(120, b"\0") for text in annotations]
    count = len(rows)
    records = list(zip(*rows.values(), strict=True))
    header = f"{'X':160}01.01.2100.00.00{256 * (count + 1):<8}{kind:44}"
    header += f"{len(records):<8}{record_seconds:<8}{count:<4}"
    header += "".join(f"{label:16}" for label in rows) + " " * 80 * count
    header += "".join(f"{field:<8}" * count for field in ("uV", -1000, 1000, -1000, 1000))
    header += " " * 80 * count + "".join(f"{len(part) // width:<8}" for part in records[0])
    magic = b"\xffBIOSEMI" if width == 3 else b"0       "
    body = b"".join(b"".join(record) for record in records)
    path.write_bytes(magic + (header + " " * 32 * count).encode() + body)


def format_annotation(onset, text=""):
    return f"+{onset}\x14{text}\x14\0"


def read_events(gsig, path, *options):
    return [(event["time"], event["label"]) for event in read_info(gsig, path, *options)["events"]]


def read_segments(gsig, path, *options):
    process = gsig("cut", path, "--span=0s:0.2s", *options, "--to", "npy")
    return np.load(io.BytesIO(process.stdout)).tolist()


RAMP = np.arange(40).reshape(4, 10)


def test_highest_rate_channels_are_read_even_if_minority(gsig, tmp_path):
    signals = write_edf(tmp_path / "x", (1, 100, 1))
    assert_close(load_array(gsig, "x"), signals[1], 1e-7)


@pytest.mark.parametrize("kind", ["EDF+D", "EDF+C"])
@pytest.mark.parametrize("labels", [["Cz"], ["Cz", "Pz"]], ids=len)
def test_edf_records_preserve_their_times_across_gaps(gsig, tmp_path, kind, labels):
    annotations = [format_annotation(onset) for onset in (0.25, 1.25, 7.25, 9.75)]
    annotations[2] += format_annotation(7.55, "tone")
    write_records(tmp_path / "x.edf", dict.fromkeys(labels, RAMP), annotations, kind)
    expected = np.full(105, np.nan, "f4")
    expected[np.r_[0:20, 70:80, 95:105]] = RAMP.ravel()
    assert_same(np.atleast_2d(load_array(gsig, "x.edf", "--missing", "keep"))[-1], expected)
    assert np.ravel(read_segments(gsig, "x.edf", "--at", "events")).tolist() == [23, 24] * len(
        labels
    )
    assert "--missing" in gsig.expect_error("spectrum", "x.edf")
    assert "--missing" in gsig.expect_error("cut", "x.edf", "--where", "time=1s:3s")


def test_overlapping_edf_records_are_rejected(gsig, tmp_path):
    annotations = [format_annotation(onset) for onset in (0, 1, 1.5, 3)]
    write_records(tmp_path / "x.edf", {"Cz": RAMP}, annotations, "EDF+D")
    assert "record 3 starts at 1.5 s" in gsig.expect_error("info", "x.edf")


def test_annotation_labels_are_trimmed(gsig, tmp_path):
    annotations = [format_annotation(onset) for onset in range(4)]
    annotations[1] += format_annotation(1, " lights off    ") + format_annotation(1.5, "   ")
    annotations[2] += "\0\0" + format_annotation(2, "lights off")
    write_records(tmp_path / "x.edf", {"Cz": RAMP}, annotations, "EDF+C")
    assert len(read_events(gsig, "x.edf")) == 2
    segments = read_segments(gsig, "x.edf", "--at", "events", "--label", "lights off")
    assert segments == [[10, 11], [20, 21]]


def test_annotation_labels_are_decoded_with_given_encoding(gsig, tmp_path):
    path = tmp_path / "x.edf"
    write_records(path, {"Cz": RAMP[:1]}, [format_annotation(0) + format_annotation(0.5, "T?r")])
    path.write_bytes(path.read_bytes().replace(b"T?r", "Tür".encode("cp1252")))
    assert read_events(gsig, "x.edf", "--encoding", "CP1252") == [(0.5, "Tür")]
    assert "--encoding" in read_events(gsig, "x.edf")[0][1]


def test_annotation_only_edf_is_event_table(gsig, tmp_path):
    write_records(tmp_path / "x.edf", {"Cz": RAMP})
    text = format_annotation(0) + format_annotation(0.5, "N1") + format_annotation(3, "N2")
    write_records(tmp_path / "stages.edf", {}, [text], "EDF+C", record_seconds=0)
    assert read_segments(gsig, "x.edf", "--at", "stages.edf") == [[5, 6], [30, 31]]
    assert "cut --at" in gsig.expect_error("convert", "stages.edf")


def test_edf_without_record_duration_has_no_rate(gsig, tmp_path):
    status = np.where(RAMP == 25, 3, 0)
    write_records(tmp_path / "x.bdf", {"Cz": RAMP, "Status": status}, record_seconds=0)
    assert not read_info(gsig, "x.bdf").get("rate")
    assert read_events(gsig, "x.bdf", "--fs", 50) == [(0.5, "3")]


@pytest.mark.parametrize(
    ("name", "label"), [("x.bdf", "Status"), ("x.bdf", "STATUS"), ("x.edf", "Trigger")]
)
def test_trigger_channel_is_data_only_on_request(gsig, tmp_path, device, name, label):
    status = np.where(RAMP == 12, 9, 0)
    write_records(tmp_path / name, {"C3": RAMP, label: status, "C4": RAMP + 8})
    process = gsig("normalize", name, "--demean", "--over", "channel", "--device", device)
    assert_close(np.load(io.BytesIO(process.stdout))["data"], np.full((2, 40), [[-4], [4]]))
    assert process.stderr == ""
    assert read_events(gsig, name) == [(1.2, "9")]
    for channel in label, 2:
        assert_same(load_array(gsig, name, "--channel", channel), status.ravel().astype("f4"))


@pytest.mark.parametrize(
    ("idle", "codes", "expected"),
    [
        (0xFF00, [202, 202, 0, 7], [(1.0, "202"), (1.3, "7")]),
        (0xFF00, [256, 256, 0, 7], [(1.0, "256"), (1.3, "7")]),  # An active-low button.
        (0x0080, [3, 3], [(1.0, "3")]),
        (0, [4, 5, 5, 5, 1], [(1.1, "5")]),
        (0, [4, 6, 7, 7], [(1.2, "7")]),
        (0, [4, 4, 6, 2, 2], [(1.0, "4"), (1.3, "2")]),
        (0, [4, 0, 300], [(1.0, "4"), (1.2, "300")]),
        (0, [5] * 30, [(1.0, "5")]),
    ],
)
def test_trigger_codes_exclude_idle_lines_and_transients(gsig, tmp_path, idle, codes, expected):
    status = np.zeros(40, int)
    status[10 : 10 + len(codes)] = codes
    status = (status ^ idle | 0x140000).reshape(4, 10)
    write_records(tmp_path / "x.bdf", {"Cz": RAMP, "Status": status})
    assert read_events(gsig, "x.bdf") == expected


def test_triggers_of_biosemi_are_events(gsig, tmp_path):
    status = np.zeros(200, "i4")
    status[[50, 51, 130]] = 7, 7, 2
    header = {
        "label": "Status",
        "sample_frequency": 100,
        "digital_min": -(2**23),
        "digital_max": 2**23 - 1,
    }
    with pyedflib.EdfWriter(str(tmp_path / "x"), 1, pyedflib.FILETYPE_BDF) as file:
        file.setSignalHeader(0, header)
        file.writeSamples([status + 0x100000], digital=True)
    assert [(e["time"], e["label"]) for e in read_info(gsig, "x")["events"]] == [
        (0.5, "7"),
        (1.3, "2"),
    ]


@pytest.mark.parametrize(
    ("name", "counts"),
    [("visual", {"square": 80, "rt": 74}), ("motor", {"T0": 15, "T1": 8, "T2": 7})],
)
def test_real_eeg_matches_mne(gsig, data_directory, name, counts):
    path = data_directory / "eeg" / f"{name}.edf"
    raw, info = mne.io.read_raw_edf(path, verbose="error"), read_info(gsig, path)
    assert_close(load_array(gsig, path), raw.get_data() * 1e6, 1e-7)
    assert (info["rate"], info["channel_names"]) == (raw.info["sfreq"], raw.ch_names)
    labels = collections.Counter(event["label"] for event in info["events"])
    assert {label: labels[label] for label in counts} == counts
    np.testing.assert_allclose([event["time"] for event in info["events"]], raw.annotations.onset)
