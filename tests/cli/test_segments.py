"""The segment axis that cut creates, as later stages process it."""

import numpy as np
import pytest
from helpers import get_main_array, read_arrays, read_table
from scipy.io import wavfile
from tone_inputs import RATE, TIME, write_tone_inputs


@pytest.fixture(autouse=True)
def input_files(tmp_path):
    write_tone_inputs(tmp_path)


def test_segmented_input_preserves_channel_axis(run_line):
    table = read_table(
        run_line("cut pair.wav --every 1s then xcorr --channel 1 --with-channel 2 --peak")
    )
    assert table["segment"].tolist() == [0, 1, 2, 3]
    assert table["lag"] == pytest.approx([7] * 4, abs=0.1)
    assert get_main_array(run_line("cut pair.wav --every 1s then coherence")).shape[::2] == (
        4,
        1000,
    )
    assert "one channel" in run_line("cut tone.wav --every 2s then coherence", code=1).stderr


@pytest.mark.parametrize("search", ["peaks --top 1", "regions --above 2", "cwt then ridges"])
def test_table_has_separate_segment_and_channel_columns(run_line, search):
    cut_prefix = "cut pair.wav --at events.csv --span 0s:0.9s then "
    table = read_table(run_line(cut_prefix + search))
    assert set(table["segment"]) == {1, 2, 3}
    assert set(table["channel"]) == {1, 2}
    assert "from each segment" in run_line(cut_prefix + search + " --to raven", code=1).stderr


@pytest.mark.parametrize("channels", ["1,2 --with-channel 2", "2 --with-channel 1,2"])
def test_single_channel_segments_broadcast_against_other_operand(run_line, channels):
    table = read_table(run_line(f"cut pair.wav --every 2s then xcorr --peak --channel {channels}"))
    assert table["segment"].tolist() == [0, 0, 2, 2]
    assert table["channel"].tolist() == [1, 2, 1, 2]
    assert abs(table["lag"]) == pytest.approx([7, 0, 7, 0], abs=0.1)
    chain = (
        f"cut pair.wav --every 1s then coherence --channel {channels} then reduce --min time,freq"
    )
    assert get_main_array(run_line(chain))[:, 1] == pytest.approx([1] * 4)


def test_segments_of_mono_and_stereo_join_in_one_table(run_line, tmp_path):
    run_line("cut tone.wav pair.wav --every 2s then peaks --top 1 -o all.csv")
    table = np.genfromtxt(tmp_path / "all.csv", delimiter=",", names=True)
    assert table["channel"].tolist() == [1, 2, 1, 2, 1, 1]
    assert table["segment"].tolist() == [0, 0, 2, 2, 0, 2]


@pytest.mark.parametrize(
    "stage", ["cwt", "stft --window 64", "spectrum", "xcorr", "coherence --fmin 50"]
)
def test_event_times_propagate_through_transform(run_line, stage):
    chain = f"cut pair.wav --at events.csv --span 0s:0.9s then {stage} then cut --where segment=go"
    assert read_arrays(run_line(chain))["segment"].tolist() == [0.5, 3]


def test_noncontiguous_segments_preserve_times(run_line):
    chain = "cut tone.wav --every 1s then cut --where segment=2,4 then reduce --rms time --to csv"
    assert read_table(run_line(chain))["segment"].tolist() == [1, 3]


def test_peaks_along_segment_axis_report_segment_times(gsig, tmp_path):
    wavfile.write(tmp_path / "burst.wav", RATE, 1.0 * ((TIME >= 2) & (TIME < 2.5)))
    chain = "cut burst.wav --every 0.5s then reduce --rms time then peaks"
    assert read_table(gsig(*chain.split()))["time"] == 2
