"""Expansion of {}, {segment} and {label} in the -o pattern."""

import numpy as np
import pytest

SIGNAL = np.arange(24.0)


def save_inputs(directory, *stems):
    (directory / "in").mkdir()
    for index, stem in enumerate(stems):
        np.save(directory / "in" / f"{stem}.npy", SIGNAL + 100 * index)


def list_outputs(directory):
    return sorted(path.stem for path in (directory / "out").glob("*"))


@pytest.mark.parametrize(
    ("stems", "pattern"),
    [
        (["take1", "take11"], "{}{segment}"),
        (["take", "take2"], "{}{segment}-x"),
        (["a", "2a"], "{segment}{}"),
    ],
)
@pytest.mark.parametrize("options", [[], ["--shard", "2/2"]], ids=["whole", "shard"])
def test_ambiguous_numbering_is_rejected_before_processing(gsig, tmp_path, stems, pattern, options):
    save_inputs(tmp_path, *stems)
    args = ["cut", "in", "--every", 1, "-o", f"out/{pattern}.npy", *options]
    assert "would both be written" in gsig.expect_error(*args, code=2)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("stems", "pattern"),
    [(["take1", "take11"], "{}-{segment}"), (["take1", "take10", "take2"], "{}{segment}")],
)
def test_unambiguous_numbering_writes_every_segment(gsig, tmp_path, stems, pattern):
    save_inputs(tmp_path, *stems)
    gsig("cut", "in", "--every", 2, "-o", f"out/{pattern}.npy")
    assert len(list_outputs(tmp_path)) == 12 * len(stems)


@pytest.mark.parametrize("thread_count", [1, 2])
def test_label_never_overwrites_segment_of_another_input(gsig, tmp_path, thread_count):
    save_inputs(tmp_path, "bird", "bird_song")
    (tmp_path / "events.csv").write_text("begin,end,label\n0,2,song_a\n4,6,a\n")
    args = ["cut", "in", "--fs", 1, "--at", "events.csv", "-o", "out/{}_{label}.npy"]
    message = gsig(*args, "-j", thread_count, code=1).stderr
    assert "out/bird_song_a.npy is also the output" in message
    names = list_outputs(tmp_path)
    assert len(names) == 2
    expected = [0, 1] if "bird_a" in names else [104, 105]
    np.testing.assert_array_equal(np.load(tmp_path / "out/bird_song_a.npy"), expected)


@pytest.mark.parametrize("stem", ["{label}", "{segment}", "{shard}", "{}"])
def test_placeholders_in_names_and_labels_stay_literal(gsig, tmp_path, stem):
    save_inputs(tmp_path, stem)
    (tmp_path / "events.csv").write_text("begin,end,label\n0,2,x{}{segment}\n")
    gsig("cut", "in", "--fs", 1, "--at", "events.csv", "-o", "out/{}-{segment}-{label}.npy")
    assert list_outputs(tmp_path) == [stem + "-1-x{}{segment}"]


def test_long_label_is_truncated_between_characters(gsig, tmp_path):
    save_inputs(tmp_path, "a")
    (tmp_path / "events.csv").write_text(f"begin,end,label\n0,2,{'鳥' * 40}\n")
    gsig("cut", "in/a.npy", "--fs", 1, "--at", "events.csv", "-o", "out/{label}.npy")
    assert list_outputs(tmp_path) == ["鳥" * 33]
