"""Cross-file metadata: start times, channel units and linked storage."""

import datetime
import io
import json

import h5py
import numpy as np
import pyedflib
import pytest
from helpers import assert_close, read_arrays

START = datetime.datetime(2020, 12, 31, 23, 59, 58)


def write_edf(path, start=START, units=("uV",), onset=None):
    """Writes a 10 Hz EDF in which each sample equals its index."""
    with pyedflib.EdfWriter(str(path), len(units)) as writer:
        writer.setStartdatetime(start)
        ranges = {"physical_min": 0, "physical_max": 999, "digital_min": 0, "digital_max": 999}
        for index, unit in enumerate(units):
            header = {"label": "uv"[index], "dimension": unit, "sample_frequency": 10}
            writer.setSignalHeader(index, header | ranges)
        writer.writeSamples([np.arange(100.0)] * len(units))
        if onset is not None:
            writer.writeAnnotation(onset, 0.2, "event")


@pytest.mark.parametrize(
    ("start", "options", "expected"),
    [
        (START + datetime.timedelta(seconds=4), (), 70),
        (START - datetime.timedelta(seconds=2), (), 10),
        (START + datetime.timedelta(seconds=4), ("--t0", 0), 30),
        (datetime.datetime(1985, 1, 1), (), 30),
    ],
)
def test_events_of_another_recording_preserve_their_time(gsig, tmp_path, start, options, expected):
    write_edf(tmp_path / "signal.edf")
    write_edf(tmp_path / "events.edf", start, onset=3)
    process = gsig("cut", "signal.edf", "--at", "events.edf", *options, "--to", "npy")
    assert np.load(io.BytesIO(process.stdout)).ravel().tolist() == [expected, expected + 1]


def test_edf_channels_of_different_units_are_not_combined(gsig, tmp_path):
    write_edf(tmp_path / "a.edf", units=("uV", "mV"))
    write_edf(tmp_path / "b.edf", units=("uV", "V"))
    assert "'v' is in mV" in gsig.expect_error("calc", "a.edf", "b.edf", "-e", "a-b")
    process = gsig("reduce", "a.edf", "b.edf", "--mean", "time", "-o", "joined.csv", code=1)
    assert "'v' is in V" in process.stderr


@pytest.mark.parametrize("header", ["t,u ({}),i (A)", "t,u,i\ns,{},A"])
@pytest.mark.parametrize("options", [(), ("--channel", 1)])
def test_joined_table_rejects_channel_in_another_unit(gsig, tmp_path, header, options):
    for name, unit in {"a": "mV", "b": "V", "c": "mV"}.items():
        (tmp_path / f"{name}.csv").write_text(header.format(unit) + "\n0,1,2\n1,3,4\n2,5,6\n")
    inputs = ("a.csv", "b.csv", "c.csv")
    process = gsig("reduce", *inputs, "--mean", "time", *options, "-o", "joined.csv", code=1)
    assert "b.csv: its channel 'u' is in V, and that of the first input in mV" in process.stderr
    rows = (tmp_path / "joined.csv").read_text().splitlines()[1:]
    assert {row.split(",")[0] for row in rows} == {"a.csv", "c.csv"}


def test_difference_of_cwts_with_unnamed_batch_axes_preserves_residual(gsig, tmp_path, device):
    signals = np.random.default_rng(0).normal(size=(2, 2, 3, 128))
    signals[0] += 5
    for name, values in {"a": signals[0], "b": signals[1], "d": signals[0] - signals[1]}.items():
        np.save(tmp_path / f"{name}.npy", values)
        gsig("cwt", f"{name}.npy", "--dims", 1, "-o", f"{name}.npz")
    process = gsig("calc", "a.npz", "b.npz", "-e", "a-b", "--device", device)
    assert_close(read_arrays(process)["residual"], np.load(tmp_path / "d.npz")["residual"])


def write_linking_file(path, kind):
    with h5py.File(path, "w") as file:
        if kind == "link":
            file["x"] = h5py.ExternalLink("source.h5", "x")
            return
        layout = h5py.VirtualLayout((8,), "f8")
        layout[:] = h5py.VirtualSource("source.h5", "x", (8,))
        file.create_virtual_dataset("x", layout)


@pytest.mark.parametrize("kind", ["virtual", "link"])
@pytest.mark.parametrize("operands", [("master.h5", "zeros.npy"), ("zeros.npy", "master.h5")])
def test_resume_tracks_sources_of_hdf5_file(gsig, tmp_path, kind, operands):
    def write_source(value):
        with h5py.File(tmp_path / "source.h5", "w") as file:
            file["x"] = np.full(8, value)

    def run_resume():
        gsig("calc", *operands, "-e", "a+b", "-o", "out.npy", "--resume", "--report", "r.jsonl")
        return json.loads((tmp_path / "r.jsonl").read_text())["status"]

    np.save(tmp_path / "zeros.npy", np.zeros(8))
    write_source(1.0)
    write_linking_file(tmp_path / "master.h5", kind)
    assert [run_resume(), run_resume()] == ["ok", "skipped"]
    write_source(2.0)
    assert run_resume() == "ok"
    assert np.load(tmp_path / "out.npy").tolist() == [2.0] * 8
