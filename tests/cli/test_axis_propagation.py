"""Frequency, lag and time axes propagate through stages and file formats."""

import numpy as np
import pytest
from helpers import assert_close, get_main_array, read_arrays, read_table
from scipy import ndimage, signal
from scipy.io import wavfile
from tone_inputs import CWT_POWER, RATE, write_tone_inputs


@pytest.fixture(autouse=True)
def input_files(tmp_path):
    write_tone_inputs(tmp_path)


def test_netcdf_preserves_power_and_frequencies(run_line):
    run_line(CWT_POWER + " then reduce --mean time -o mean.nc")
    power = get_main_array(run_line("convert mean.nc"))
    assert_close(get_main_array(run_line("normalize mean.nc --decibels")), 10 * np.log10(power))
    assert read_table(run_line("peaks mean.nc --top 1"))["freq"] == pytest.approx(50, rel=0.04)


def test_netcdf_preserves_segment_labels_and_missing_values(run_line):
    run_line("cut tone.wav --at events.csv --span 0s:0.5s -o trials.nc")
    assert get_main_array(run_line("cut trials.nc --where segment=go")).shape == (2, 500)
    run_line("calc tone.wav -e where(time<1,nan,2) -o gaps.nc")
    assert read_table(run_line("reduce gaps.nc --mean time"))["value"] == 2


@pytest.mark.parametrize("time_options", ["--t0 100", "--fs 64"])
def test_events_keep_sample_positions_when_time_axis_changes(run_line, tmp_path, time_options):
    pyedflib = pytest.importorskip("pyedflib")
    with pyedflib.EdfWriter(str(tmp_path / "a.edf"), 1) as edf:
        edf.setSignalHeaders([pyedflib.highlevel.make_signal_header("Cz", sample_frequency=128)])
        edf.writeSamples([np.arange(1280) / 10])
        edf.writeAnnotation(3, 1, "flash")
    segment = get_main_array(run_line(f"cut a.edf --at events {time_options}"))
    assert segment[0] == pytest.approx(np.arange(384, 512) / 10, abs=0.01)


def test_time_frequency_map_writes_csv_rows_and_rejects_wav(run_line):
    chain = CWT_POWER + " --step 100 then normalize --decibels"
    rows = np.loadtxt(run_line(chain + " --to csv").stdout.splitlines(), delimiter=",")
    assert_close(rows, get_main_array(run_line(chain)))
    assert "over frequency" in run_line(chain + " -o no.wav", code=1).stderr


def test_lag_selection_is_in_samples(run_line):
    chain = "xcorr pair.wav --channel 1 --with-channel 2 then cut --where lag=-2:9 --to csv"
    table = read_table(run_line(chain))
    assert table["lag"].tolist() == [*range(-2, 9)]
    assert table["seconds"] == pytest.approx(table["lag"] / RATE)
    assert table["lag"][table["value"].argmax()] == 7


@pytest.mark.parametrize("source", ["spectrum tone.wav", CWT_POWER + " then reduce --mean time"])
@pytest.mark.parametrize(
    "middle_stages", ["dwt --levels 2 then idwt", "deconv -k gauss:0.3 --method wiener"]
)
def test_frequency_axis_propagates_through_stages(run_line, source, middle_stages):
    table = read_table(run_line(f"{source} then {middle_stages} then peaks --top 1"))
    assert table["freq"] == pytest.approx(50, rel=0.04)


def test_thresholded_cwt_can_be_inverted(run_line, tmp_path):
    restored = get_main_array(run_line("cwt tone.wav then threshold --value 0 then icwt"))
    assert_close(restored, wavfile.read(tmp_path / "tone.wav")[1])


def test_transform_along_frequency_warning_names_axis(run_line):
    assert "cwt works along freq" in run_line("spectrum tone.wav then cwt").stderr


def test_spectrum_csv_is_read_as_table(gsig, run_line):
    run_line("spectrum pair.wav -o spectrum.csv")
    assert "not a table" in gsig.expect_error("peaks", "spectrum.csv")


def test_hertz_sizes_apply_to_spectrum(run_line):
    spectrum = "spectrum pair.wav --window 500"
    power = read_arrays(run_line(spectrum))["data"]
    smooth = get_main_array(
        run_line(f"{spectrum} then conv --kernel gauss:6Hz --boundary symmetric")
    )
    assert_close(smooth, ndimage.gaussian_filter1d(power, 3))
    bands = read_arrays(run_line(f"{spectrum} then reduce --mean freq --every 20Hz"))["data"]
    assert_close(bands, power[:, :250].reshape(2, 25, 10).mean(-1))
    peaks = read_table(run_line(f"{spectrum} then peaks --min-distance 30Hz"))
    expected = signal.find_peaks(power[0], distance=15)[0]
    assert sorted(peaks["index"][peaks["channel"] == 1]) == list(expected)


@pytest.mark.parametrize("stage", ["cwt tone.wav", "stft tone.wav --fs 16000 --mel 20"])
def test_hertz_sizes_are_rejected_for_nonuniform_frequencies(run_line, stage):
    process = run_line(f"{stage} --values power then reduce --mean freq --every 2Hz", code=1)
    assert "does not measure its list of frequencies" in process.stderr
