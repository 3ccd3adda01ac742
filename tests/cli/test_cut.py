"""cut, and its event table inputs."""

import io

import numpy as np
import pytest
import tifffile
from helpers import (
    assert_close,
    assert_same,
    encode_npy,
    list_files,
    read_arrays,
    read_axes,
    read_table,
)
from scipy.io import wavfile

RAMP = np.arange(3000, dtype="f4").reshape(3, 1000)


@pytest.fixture
def ramp(tmp_path):
    """Writes 10 s of three channels as a.wav and a.csv."""
    wavfile.write(tmp_path / "a.wav", 100, RAMP.T)
    rows = "".join(f"{i / 100},{a},{b},{c}\n" for i, (a, b, c) in enumerate(RAMP.T))
    (tmp_path / "a.csv").write_text("time,Fz,Cz,Pz\n" + rows)


def run_to_array(gsig, *args, **options):
    return np.load(io.BytesIO(gsig(*args, "--to", "npy", **options).stdout))


@pytest.mark.parametrize(
    ("selections", "index"),
    [
        ("time=1s:2s", np.s_[:, 100:200]),
        ("time=0.07s:0.29s", np.s_[:, 7:29]),
        ("time=9995ms:", np.s_[:, 1000:]),
        ("time=:50", np.s_[:, :50]),
        ("time=-10:", np.s_[:, -10:]),
        ("time=1:2s", np.s_[:, 100:200]),
        ("time=5s:99s", np.s_[:, 500:]),
        ("time=1.004s", np.s_[:, 100]),
        ("time=-1", np.s_[:, -1]),
        ("channel=2", np.s_[1]),
        ("channel=2:", np.s_[1:]),
        ("channel=Pz", np.s_[2]),
        ("channel=Pz,Fz time=3:4", np.s_[[2, 0], 3:4]),
    ],
)
def test_selection_equals_numpy_slice(gsig, ramp, selections, index):
    args = ["cut", "a.csv", *(f"--where={selection}" for selection in selections.split())]
    if RAMP[index].size:
        assert_close(run_to_array(gsig, *args), RAMP[index], 0)
    else:
        assert "selects nothing" in gsig.expect_error(*args, "-q")


@pytest.mark.parametrize("seed", range(8))
def test_coefficient_selection_preserves_coordinates(gsig, ramp, device, seed):
    rng = np.random.default_rng(seed)
    (low, high), (first, end) = (
        np.sort(rng.uniform(1, 40, 2)) * [1, 1.1],
        np.sort(rng.integers(1, 999, 2)),
    )
    cwt = ["cwt", "a.csv", "--device", device]
    original = read_arrays(gsig(*cwt))
    process = gsig(
        *cwt,
        "then",
        "cut",
        f"--where=freq={low}:{high}",
        f"--where=time={first / 100}s:{end / 100}s",
        "--where=channel=Cz",
    )
    part, rows = read_arrays(process), (original["freq"] >= low) & (original["freq"] < high)
    assert_same(part["cfs"], original["cfs"][1, rows, first:end])
    assert_same(part["freq"], original["freq"][rows])
    assert_same(part["coi"], original["coi"][first:end])
    assert read_axes(gsig, stdin=process.stdout)[1]["start"] == pytest.approx(first / 100)


def test_coefficient_time_range_is_invertible(gsig, ramp, device):
    chain = [
        "cwt",
        "a.csv",
        "--device",
        device,
        "then",
        "cut",
        "--where=time=2s:3s",
        "--where=channel=3",
        "then",
        "icwt",
    ]
    assert_close(run_to_array(gsig, *chain), RAMP[2, 200:300], 1e-11)
    assert read_axes(gsig, stdin=gsig(*chain).stdout)[0]["start"] == 2


@pytest.mark.parametrize("suffix", ["npy", "npz", "tif", "nii", "nii.gz", "wav", "flac"])
def test_selection_from_large_file_equals_slice(gsig, tmp_path, suffix):
    is_audio = suffix in ("wav", "flac")
    x = (
        np.random.default_rng(0)
        .integers(0, 99, (2, 300000) if is_audio else (40, 360, 300))
        .astype("f4")
        / 128
    )
    gsig(
        "convert",
        "--axes",
        "channel,time" if is_audio else "z,y,x",
        *(["--fs", 8000] if is_audio else []),
        "-o",
        f"x.{suffix}",
        stdin=encode_npy(x),
    )
    cases = [({"0": "2", "1": "200001:200500"}, np.s_[1, 200001:200500])]
    if not is_audio:
        cases = [
            ({"0": "31"}, 31),
            ({"0": "3:30", "1": "7:9", "2": "290:"}, np.s_[3:30, 7:9, 290:]),
            ({"2": "5"}, np.s_[..., 5]),
        ]
    for selections, index in cases:
        part = run_to_array(
            gsig,
            "cut",
            f"x.{suffix}",
            *(f"--where={axis}={selection}" for axis, selection in selections.items()),
        )
        assert_close(np.squeeze(part), x[index], 0)


@pytest.mark.parametrize("name", ["x.npy", "x.wav", "x.tif"])
def test_unselected_range_of_large_file_is_not_read(gsig, tmp_path, name):
    """The whole file exceeds --max-memory, and contains NaNs that would be rejected."""
    x = np.ones(5_000_000, "f4")
    x[:9] = x[-9:] = np.nan
    writers = {
        "npy": np.save,
        "wav": lambda path, x: wavfile.write(path, 100, x),
        "tif": lambda path, x: tifffile.imwrite(path, x.reshape(500, 100, 100)),
    }
    writers[name[2:]](tmp_path / name, x)
    assert (
        run_to_array(gsig, "cut", name, "--where", "0=100:102", "--max-memory", "12M") == 1
    ).all()
    assert "NaN" in gsig.expect_error("cut", name, "--where", "0=:102", "--max-memory", "16M")


def test_every_produces_regular_overlapping_segments(gsig, ramp):
    process = gsig("cut", "a.wav", "--every", "3s", "--overlap", "50%")
    assert_same(
        read_arrays(process)["data"], np.stack([RAMP[:, i : i + 300] for i in range(0, 700, 150)])
    )
    segment, _, time = read_axes(gsig, stdin=process.stdout)
    assert (segment["name"], segment["step"] / segment["rate"], time.get("start", 0)) == (
        "segment",
        1.5,
        0,
    )
    assert "last 100 of 1000" in process.stderr


TABLES = {
    "gsig": "label,time,begin,end\n1,2.2,2.004,2.504\n2,5.2,5,5.5\n",
    "joined": "file,begin,end\nb.wav,1,2\nsome/a.wav,2,2.5\nsome/a.wav,5,5.5\n",
    "bids": "onset\tduration\ttrial_type\n2\t0.5\tgo\n5\t0.5\tstop\n",
    "audacity": '2.000000\t2.500000\tsay "a, b\r\n\\\t20\t40\r\n5\t5.5\t\r\n',
    "raven": "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\n"
    "1\tWaveform 1\t1\t2\t2.5\n1\tSpectrogram 1\t1\t2\t2.5\n2\tWaveform 1\t1\t5\t5.5\n",
}


@pytest.mark.parametrize("kind", TABLES)
@pytest.mark.parametrize("source", ["a.wav", "a.csv"])
def test_segments_are_cut_at_table_rows(gsig, tmp_path, ramp, kind, source):
    (tmp_path / "t.txt").write_text(TABLES[kind].replace("a.wav", source))
    assert_close(
        run_to_array(gsig, "cut", source, "--at", "t.txt"),
        np.stack([RAMP[:, 200:250], RAMP[:, 500:550]]),
        0,
    )


def test_span_is_relative_to_event_and_drops_out_of_range_segments(gsig, tmp_path, ramp, device):
    (tmp_path / "t.csv").write_text("time,label\n0.1,go\n3,go\n4,stop\n7.126,go\n9.9,go\n")
    process = gsig(
        "calc",
        "a.wav",
        "-e",
        "a",
        "--device",
        device,
        "then",
        "cut",
        "--at",
        "t.csv",
        "--label",
        "go",
        "--span=-0.2s:0.5s",
    )
    arrays = read_arrays(process)
    assert_same(arrays["data"], np.stack([RAMP[:, 280:350], RAMP[:, 693:763]]))
    assert arrays["segment"] == pytest.approx([3, 7.13])
    assert read_axes(gsig, stdin=process.stdout)[2]["start"] == -0.2
    assert "2 of 4 segments" in process.stderr


def test_segments_are_written_to_separate_files(gsig, tmp_path, ramp):
    (tmp_path / "t.csv").write_text("begin,end,label\n1,2,../up\n3,3.5,call\n4,4.2,call\n")
    gsig(
        "cut",
        "a.wav",
        "--at",
        "t.csv",
        "then",
        "calc",
        "-e",
        "-a",
        "-o",
        "out/{label}/{}-{segment}.npy",
    )
    assert list_files(tmp_path / "out") == ["_._up/a-1.npy", "call/a-2.npy", "call/a-3.npy"]
    assert_same(np.load(tmp_path / "out/call/a-2.npy"), -RAMP[:, 300:350])
    assert "add {segment}" in gsig.expect_error(
        "cut", "a.wav", "--at", "t.csv", "-o", "{label}.wav"
    )
    (tmp_path / "t.csv").write_text("begin,end,label\n1,2,a\n")
    assert "is the input" in gsig.expect_error(
        "cut", "a.wav", "--at", "t.csv", "-o", "{label}.wav", code=2
    )


@pytest.mark.parametrize("kind", ["raven", "audacity", "csv", "npz"])
def test_regions_output_is_accepted_as_event_table(gsig, tmp_path, kind):
    x = np.zeros(1000)
    x[100:150], x[400:420] = 1, 2
    gsig("convert", "--fs", 441, "--t0", 3, "-o", "x.npz", stdin=encode_npy(x))
    gsig("regions", "x.npz", "--to", kind, "-o", "t")
    gsig("cut", "x.npz", "--at", "t", "-o", "{segment}.npy")
    assert [list(np.load(tmp_path / f"{i}.npy")) for i in (1, 2)] == [[1] * 50, [2] * 20]


@pytest.mark.parametrize(
    ("options", "code", "expected_error"),
    [
        ("--where freq=3", 1, "its axes are channel, time"),
        ("--where time=20s:30s", 1, "runs from 0 to 9.99 s"),
        ("--where time=1950:1960", 1, "counts from 0 to 999; a coordinate takes its unit"),
        ("--where time=0.5:2", 1, "no whole number"),
        ("--where time=2mm:3mm", 1, "2mm does not measure"),
        ("--where time=1000", 1, "is outside"),
        ("--where channel=0", 1, "count from 1"),
        ("--where channel=Oz", 1, '["Fz", "Cz", "Pz"]'),
        ("--where time=1 --where time=2", 1, "twice"),
        ("--where time", 2, "time=1s:2s"),
        ("--at events", 1, "no events of its own"),
        ("--at t.csv", 1, "differ in length"),
        ("--at t.csv --label z", 1, "the labels are x, y"),
        ("--at t.csv --span 20s:21s", 1, "no segment"),
        ("--at bad.csv", 1, "bad.csv:3: its begin, 'soon', is not a number"),
        ("--every 20s", 1, "it has 1000"),
        ("--every 1s --overlap 1s", 1, "no step"),
        ("--span 0:1", 2, "add --at"),
    ],
)
def test_invalid_request_fails_with_one_line_error(
    gsig, tmp_path, ramp, options, code, expected_error
):
    (tmp_path / "t.csv").write_text("begin,end,label\n1,2,x\n3,3.5,y\n")
    (tmp_path / "bad.csv").write_text("begin,end\n1,2\nsoon,3\n")
    assert expected_error in gsig.expect_error("cut", "a.csv", *options.split(), "-q", code=code)


def test_channel_option_does_not_select_segment(gsig, ramp):
    trials = gsig("cut", "a.wav", "--every", "1s").stdout
    assert "cut --where" in gsig.expect_error("convert", "--channel", 1, stdin=trials)


def test_scalar_and_spectrum_print_as_tables(gsig, ramp):
    assert gsig("cut", "a.wav", "--where=time=5", "--where=channel=2").stdout == b"value\n1005\n"
    chain = ["cwt", "a.csv", "--values", "power", "then", "reduce", "--mean", "time"]
    arrays, process = read_arrays(gsig(*chain)), gsig(*chain, "--to", "csv")
    table = read_table(process)
    assert table.dtype.names == ("channel", "freq", "value", "name")
    assert_same(table["freq"], np.tile(arrays["freq"], 3))
    assert_same(table["value"], arrays["cfs"].ravel())
    assert process.stdout.endswith(b",Pz\n")


def test_channels_are_selected_by_number_list(run_on_array):
    x = np.arange(4.0)[:, None] * np.ones(40)
    selected = run_on_array(x, "cut", "--axes", "channel,time", "--where", "channel=4,2")
    assert selected["data"][:, 0].tolist() == [3, 1]
