"""Batch runs. Each output is compared with that of a single-input run."""

import csv
import io
import json
import os
import re
import signal
import subprocess
import time

import numpy as np
import pytest
from helpers import list_files, read_files, run_into_closed_pipe
from PIL import Image
from scipy import ndimage
from scipy.io import wavfile

DENOISE = ["then", "threshold", "--rule", "bayes", "then", "idwt"]


def save_image(path, seed=0, shape=(40, 56)):
    path.parent.mkdir(parents=True, exist_ok=True)
    smooth = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), 1.5)
    pixels = (smooth * 200 + 120).clip(0, 255).astype(np.uint8)
    Image.fromarray(pixels).save(path, format="png")
    return pixels


def save_clip(path, seed=0, shape=900, rate=8000):
    path.parent.mkdir(parents=True, exist_ok=True)
    wavfile.write(path, rate, np.random.default_rng(seed).integers(-9000, 9000, shape, np.int16))


@pytest.fixture
def frames(tmp_path):
    """Writes frames of two sizes, and returns their names in natural sort order."""
    names = [f"f{number}.png" for number in (1, 2, 9, 10, 11, 100)]
    for seed, name in enumerate(names):
        save_image(tmp_path / "in" / name, seed, (33, 47) if seed % 3 == 2 else (40, 56))
    return names


def parse_csv_rows(text):
    return list(csv.reader(io.StringIO(os.fsdecode(text), newline="")))


@pytest.mark.parametrize(
    "args",
    [
        ["dwt", *DENOISE, "--to", "png"],
        ["conv", "-k", "gauss:2", "-k", "log:3", "--method", "fft", "--to", "npy"],
        ["xcorr", "--normalize", "phat", "--to", "npz"],
    ],
    ids=lambda args: args[0],
)
def test_batch_output_equals_single_input_output(gsig, tmp_path, frames, device, args):
    gsig(args[0], "in", *args[1:], "--device", device, "-j", 2, "-o", "out/")
    assert list_files(tmp_path / "out") == sorted(name.replace("png", args[-1]) for name in frames)
    for name in frames[1::2] + frames[2:3]:
        single_result = gsig(args[0], f"in/{name}", *args[1:], "--device", device, "-j", 2).stdout
        assert (tmp_path / "out" / name.replace("png", args[-1])).read_bytes() == single_result


@pytest.mark.parametrize(
    "args",
    [
        ["cwt", "--to", "npz"],
        ["cwt", "--to", "png", "--fmax", "900"],
        ["conv", "-k", "lowpass:900", "--to", "npz"],
    ],
    ids=["cwt", "scalogram", "lowpass"],
)
def test_cached_plans_adapt_to_each_clip(gsig, tmp_path, device, args):
    clips = [(900, 8000), (900, 8000), (900, 4000), (1200, 8000), ((900, 2), 8000), (900, 8000)]
    for seed, (shape, rate) in enumerate(clips):
        save_clip(tmp_path / "in" / f"{seed}.wav", seed, shape, rate)
    arguments = [*args[1:], "--device", device, "-j", 1]
    gsig(args[0], "in", *arguments, "-o", "out/{}")
    for seed in range(1, len(clips)):
        assert (tmp_path / f"out/{seed}").read_bytes() == gsig(
            args[0], f"in/{seed}.wav", *arguments
        ).stdout


def test_output_is_independent_of_worker_count(gsig, tmp_path, device):
    for seed in range(90):
        save_clip(tmp_path / "in" / f"{seed}.wav", seed, 3000 + seed % 3)
    for threads in (1, 8):
        gsig(
            "cwt",
            "in",
            "--plain",
            "--size=64x64",
            "--device",
            device,
            "-j",
            threads,
            "-o",
            f"{threads}/{{}}.png",
        )
    assert len(set(read_files(tmp_path / "1").values())) == 90
    assert read_files(tmp_path / "1") == read_files(tmp_path / "8")


def test_tables_join_in_natural_order(gsig, frames, device):
    chain = ["-k", "gauss:1", "then", "regions", "--above", 130, "--device", device]
    header, *rows = parse_csv_rows(gsig("conv", "in", *chain, "-j", 4).stdout)
    assert list(dict.fromkeys(row[0] for row in rows)) == [f"in/{name}" for name in frames]
    single_result = parse_csv_rows(gsig("conv", "in/f9.png", *chain, "-j", 4).stdout)
    assert header == ["file", *single_result[0]]
    assert [row[1:] for row in rows if row[0] == "in/f9.png"] == single_result[1:]


def test_explicit_and_listed_inputs_are_sorted(gsig, tmp_path, frames):
    paths = [f"in/{name}" for name in reversed(frames)]
    expected = gsig("peaks", "in").stdout
    assert gsig("peaks", *paths).stdout == expected
    (tmp_path / "list").write_bytes("\r\n".join([*paths, ""]).encode())
    assert gsig("peaks", "--files-from", "list").stdout == expected
    listed = "\0".join(paths).encode()
    assert gsig("peaks", "--files-from", "-", "-0", stdin=listed).stdout == expected
    assert "add -0" in gsig.expect_error("peaks", "--files-from", "-", stdin=listed)


def test_recursion_preserves_tree_and_excludes_output_directory(gsig, tmp_path):
    for name in ("a.png", "x/a.png", "x/y/b.c.png"):
        save_image(tmp_path / "in" / name)
    (tmp_path / "in/x/loop").symlink_to("..")
    assert "1 directory (-r" in gsig("convert", "in", "-o", "flat/{}.npy").stderr
    assert list_files(tmp_path / "flat") == ["a.npy"]
    for _ in range(2):
        gsig("convert", "in", "-r", "-o", "in/out/", "--to", "npy")
        assert list_files(tmp_path / "in/out") == ["a.npy", "x/a.npy", "x/y/b.c.npy"]


def test_single_output_is_written_into_existing_directory(gsig, tmp_path):
    pixels = save_image(tmp_path / "in/a.png")
    gsig("convert", "in/a.png", "-o", ".")
    assert np.array_equal(np.load(tmp_path / "a.npz")["data"], pixels)


def test_non_data_files_are_skipped_and_counted(gsig, tmp_path):
    directory = tmp_path / "in"
    save_image(directory / "wrong.extension")
    save_image(directory / ".hidden.png")
    np.savetxt(directory / "record.txt", np.arange(9.0) ** 2)
    for name in ("README", "notes.txt"):
        (directory / name).write_text("Frames of run 3, taken in 2026.\n")
    (directory / "Thumbs.db").write_bytes(bytes(range(256)))
    (directory / "done").touch()
    os.mkfifo(directory / "pipe.png")
    assert "skipped 6 files" in gsig("convert", "in", "-o", "out/").stderr
    assert list_files(tmp_path / "out") == ["record.npz", "wrong.npz"]


def test_failed_inputs_are_reported_in_order_and_batch_continues(gsig, tmp_path, frames):
    (tmp_path / "in/f3.png").write_bytes((tmp_path / "in/f1.png").read_bytes()[:200])
    (tmp_path / "in/f20.png").write_bytes(bytes(50))
    (tmp_path / "in/f30.png").symlink_to("nowhere")
    process = gsig("convert", "in", "-o", "out/{}.png", "--report", "report.jsonl", "-j", 4, code=1)
    lines = process.stderr.splitlines()
    assert [line.split(": ")[1] for line in lines] == [
        "in/f3.png",
        "in/f20.png",
        "in/f30.png",
        "3 of 9 inputs failed",
    ]
    assert list_files(tmp_path / "out") == sorted(frames)
    report = [json.loads(line) for line in (tmp_path / "report.jsonl").read_text().splitlines()]
    assert [line["status"] for line in report].count("ok") == 6
    assert report[0] | {"seconds": 0} == {
        "input": "in/f1.png",
        "output": "out/f1.png",
        "status": "ok",
        "error": None,
        "seconds": 0,
    }
    assert f"gsig: {report[2]['error']}" == lines[0]
    gsig("peaks", "in", "-o", "peaks.csv", code=1)
    assert len({row[0] for row in parse_csv_rows((tmp_path / "peaks.csv").read_bytes())[1:]}) == 6


def test_existing_table_is_preserved_if_every_input_fails(gsig, tmp_path):
    (tmp_path / "peaks.csv").write_text("old")
    gsig("peaks", "a.png", "b.png", "-o", "peaks.csv", code=1)
    assert (tmp_path / "peaks.csv").read_text() == "old"


@pytest.mark.parametrize(
    ("command", "expected_error"),
    [
        ("convert in other/f1.png -o out/", "in/f1.png and other/f1.png would both"),
        ("convert other -o out/", "would both be written to out/f1.npz"),
        ("convert in -o in/{}.png", "the output is an input"),
        ("conv in -k other/f1.png -o other/{}.png", "the output is an input"),
        ("convert in -o out/ --report in/f2.png", "the output is an input"),
        ("convert in -o out/ --report out/f2.npz", "also an output"),
        ("convert in -o out.png", "-o DIR/"),
        ("convert in", "-o DIR/"),
        ("peaks in -o out.npy", "only as CSV"),
        ("peaks in --resume", "name them with -o"),
        ("peaks in - -o out/", "standard input"),
        ("convert -o out/", "no name"),
        ("peaks in -0", "--files-from"),
        ("peaks in --shard 1/2 -o all.csv", "{shard}"),
        ("convert in --shard 1/2 -o out/ --report all.jsonl", "{shard}"),
        ("conv in -k - -o out/", "more than once"),
        ("xcorr in/f1.png --with next", "two inputs"),
        ("dwt in then threshold then idwt -o out/", "--rule"),
        ("peaks in then dwt -o out/", "makes a table"),
    ],
)
def test_usage_errors_are_detected_before_processing(
    gsig, tmp_path, frames, command, expected_error
):
    save_image(tmp_path / "other/f1.png")
    save_image(tmp_path / "other/f1.tif")
    before = read_files(tmp_path)
    assert expected_error in gsig.expect_error(*command.split(), code=2)
    assert read_files(tmp_path) == before
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("flags", [[], ["--resume"]], ids=str)
def test_list_of_inputs_is_not_overwritten(gsig, tmp_path, frames, flags):
    (tmp_path / "f1.csv").write_text("in/f1.png\n")
    args = ["peaks", "--files-from", "f1.csv", "-o", "{}.csv", *flags]
    assert "the output is an input" in gsig.expect_error(*args, code=2)


def test_special_file_names_are_supported_and_formula_escaped(gsig, tmp_path):
    names = [
        "=1+1.png",
        "+a.png",
        "-b.png",
        "@c.png",
        'q"u,o;te.png',
        "new\nline.png",
        "{}.png",
        "é ü.png",
        "\udcff.png",
    ]
    for name in names:
        save_clip(tmp_path / name)
    cells = {row[0] for row in parse_csv_rows(gsig("peaks", "--top=1", "--", *names).stdout)[1:]}
    assert {os.path.normpath(cell) for cell in cells} == set(names)
    assert not any(cell[0] in "=+-@" for cell in cells)
    gsig("cwt", "-o", "out/{}.png", "--report", "report.jsonl", "--", *names)
    assert list_files(tmp_path / "out") == sorted(names)
    report = (tmp_path / "report.jsonl").read_text().split("\n")[:-1]
    assert {json.loads(entry)["input"] for entry in report} == {*names[:-1], "\\xff.png"}


def test_mono_and_stereo_rows_share_one_table_header(gsig, tmp_path):
    for name, shape in [('a,"\n.wav', 50), ("b.wav", (50, 2)), ("c.wav", 50)]:
        save_clip(tmp_path / "in" / name, shape=shape)
    gsig("peaks", "in", "--top=1", "-o", "peaks.csv")
    rows = parse_csv_rows((tmp_path / "peaks.csv").read_bytes())
    assert [row[:2] for row in rows] == [
        ["file", "channel"],
        ['in/a,"\n.wav', "1"],
        ["in/b.wav", "1"],
        ["in/b.wav", "2"],
        ["in/c.wav", "1"],
    ]
    assert len({len(row) for row in rows}) == 1
    assert "in/b.wav: it has several channels" in gsig("peaks", "in", code=1).stderr
    save_image(tmp_path / "in/d.png")
    assert (
        "in/d.png: its columns are y,x,value"
        in gsig("peaks", "in", "-o", "peaks.csv", code=1).stderr
    )


def test_with_next_pairs_frames_per_directory(gsig, tmp_path, device):
    scene = save_image(tmp_path / "scene.png", shape=(90, 90))
    for name, top in [("1", 0), ("2", 2), ("2a/1", 9), ("2a/2", 8), ("10", 5)]:
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(scene[top : top + 64, :64]).save(tmp_path / f"in/{name}.png")
    for first in (["xcorr", "in"], ["conv", "in", "-k", "log:1", "then", "xcorr"]):
        process = gsig(*first, "-r", "--with", "next", "--window", 32, "--device", device)
        header, *rows = parse_csv_rows(process.stdout)
        shifts = [(row[0], round(float(row[header.index("dy")]))) for row in rows]
        assert shifts == [("in/1.png", -2), ("in/2.png", -3), ("in/2a/1.png", 1)]


def test_template_is_matched_in_every_frame(gsig, tmp_path):
    scene = save_image(tmp_path / "scene.png", shape=(60, 60))
    Image.fromarray(scene[20:30, 25:40]).save(tmp_path / "part.png")
    (tmp_path / "in").mkdir()
    for top in range(4):
        Image.fromarray(scene[top:]).save(tmp_path / f"in/{top}.png")
    rows = parse_csv_rows(gsig("xcorr", "in", "part.png", "--normalize=zncc", "--peak").stdout)[1:]
    assert [round(float(row[1])) for row in rows] == [20, 19, 18, 17]


def test_shards_partition_inputs(gsig, tmp_path, frames):
    for shard in range(1, 5):
        gsig("peaks", "in", "--top=1", "--shard", f"{shard}/4", "-o", "{shard}.csv")
        rows = parse_csv_rows((tmp_path / f"{shard}.csv").read_bytes())[1:]
        assert [row[0] for row in rows] == [f"in/{name}" for name in frames[shard - 1 :: 4]]
    assert "has none" in gsig("convert", "in", "--shard", "7/7", "-o", "none/").stderr
    assert list_files(tmp_path / "none") == []


@pytest.mark.parametrize("kind", ["png", "npz", "npy", "tiff", "csv"])
def test_resume_regenerates_missing_partial_or_stale_outputs(gsig, tmp_path, frames, kind):
    args = ["conv", "in", "-k", "box:3", "-o", f"out/{{}}.{kind}", "-q"]
    gsig(*args)
    expected = read_files(tmp_path / "out")
    outputs = [tmp_path / "out" / name.replace("png", kind) for name in frames]
    outputs[0].unlink()
    outputs[1].write_bytes(outputs[1].read_bytes()[:-9])
    outputs[2].write_bytes(b"")
    os.utime(outputs[3], (0, 0))
    gsig(*args, "--resume", "--report", "report.jsonl")
    report = (tmp_path / "report.jsonl").read_text().splitlines()
    assert [json.loads(args)["status"] for args in report] == ["ok"] * 4 + ["skipped"] * 2
    assert read_files(tmp_path / "out") == expected


def test_resume_recognizes_its_outputs_among_inputs(gsig, tmp_path, frames):
    args = ["convert", "in", "-o", "in/{}-copy.png"]
    gsig(*args)
    expected = read_files(tmp_path / "in")
    (tmp_path / "in/f2-copy.png").unlink()
    assert "the output is an input" in gsig.expect_error(*args, code=2)
    assert "5 of 6 were already finished" in gsig(*args, "--resume").stderr
    assert read_files(tmp_path / "in") == expected


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGTERM])
def test_resume_after_kill_equals_uninterrupted_run(gsig, tmp_path, frames, signal_number):
    args = ["dwt", *(f"in/{name}" for name in frames), *DENOISE, "-j", "2", "--to", "png", "-o"]
    gsig(*args, "whole/")
    # The run blocks on this FIFO, so it cannot exit before the signal.
    fifo = tmp_path / "in/f9.png"
    fifo.rename(tmp_path / "held")
    os.mkfifo(fifo)
    with subprocess.Popen([gsig.path, *args, "out/"], cwd=tmp_path) as process:
        while not (tmp_path / "out/f10.png").exists() and process.poll() is None:
            time.sleep(0.001)
        process.send_signal(signal_number)
    assert process.returncode == -signal_number
    (tmp_path / "held").replace(fifo)
    gsig(*args, "out/", "--resume")
    assert read_files(tmp_path / "out") == read_files(tmp_path / "whole")


def test_input_above_memory_quota_runs_exclusively(gsig, tmp_path, device):
    sides = [30, 2700, 2700, 30, 30, 30]
    for number, side in enumerate(sides):
        np.save(tmp_path / f"{number}.npy", np.full((side, side), number, np.float32))
    inputs = [f"{number}.npy" for number in range(len(sides))]
    args = [
        "dwt",
        *inputs,
        "then",
        "idwt",
        "then",
        "regions",
        "--above=0.5",
        "-j4",
        "--device",
        device,
    ]
    rows = parse_csv_rows(gsig(*args, "--max-memory=200M").stdout)[1:]
    assert [int(row[2]) for row in rows] == [side**2 for side in sides[1:]]
    assert "2 of 6 inputs failed" in gsig(*args, "--max-memory=20M", code=1).stderr


@pytest.mark.parametrize("kind", ["bmp", "pgm"])
def test_image_decode_above_memory_quota_runs_exclusively(gsig, tmp_path, kind):
    sides = [30, 5000, 30, 30]
    for number, side in enumerate(sides):
        Image.new("L", (side, side)).save(tmp_path / f"{number}.{kind}")
    inputs = [f"{number}.{kind}" for number in range(len(sides))]
    gsig("convert", *inputs, "-j4", "--max-memory=200M", "-o", "out/{}.npy")
    assert np.load(tmp_path / "out/1.npy").shape == (5000, 5000)


def test_closed_pipe_terminates_batch_silently(gsig, tmp_path, frames):
    assert run_into_closed_pipe(gsig, "find", "in") == (0, "")


def test_info_accepts_directory(gsig, frames):
    lines = [json.loads(line) for line in gsig("info", "in", "--json").stdout.splitlines()]
    assert [line["file"] for line in lines] == [f"in/{name}" for name in frames]
    assert "1 of 2 inputs failed" in gsig("info", "in/f1.png", "missing", code=1).stderr


@pytest.mark.parametrize("report", ["./j.csv", "d/../j.csv", "link"])
def test_report_must_not_overwrite_output_table(gsig, batch_directory, report):
    (batch_directory / "link").symlink_to("j.csv")
    assert "also an output" in gsig.expect_error(
        "peaks", "d", "-o", "j.csv", "--report", report, code=2
    )


def test_inputs_sort_numerically_with_leading_zeros(gsig, tmp_path):
    names = ["f8", "f9", "f010", "f011", "f12", "t0.005", "t0.05", "t0.1", "v1.9", "v1.10"]
    for name in names:
        np.save(tmp_path / f"{name}.npy", [0, 1, 0])
    assert re.findall(r"([\w.]+)\.npy", gsig("peaks", ".").stdout.decode()) == names
