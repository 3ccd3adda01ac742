"""Stages distinguish power, amplitude, signed values and phase."""

import numpy as np
import pytest
from helpers import assert_close, get_main_array, read_arrays, read_table
from tone_inputs import CWT_POWER, write_tone_inputs


@pytest.fixture(autouse=True)
def input_files(tmp_path):
    write_tone_inputs(tmp_path)


@pytest.mark.parametrize("expression", ["abs(a)*abs(b)", "a*conj(b)", "abs(a*b)"])
def test_cross_power_uses_power_decibels(run_line, expression):
    run_line("stft tone.wav -o c.npz")
    expected = 20 * np.log10(abs(get_main_array(run_line("convert c.npz"))))
    levels = run_line(f"calc c.npz c.npz -e {expression} then normalize --decibels")
    assert_close(get_main_array(levels), expected)


@pytest.mark.parametrize(
    ("values", "expression", "factor"),
    [
        ("power", "a*3", 10),
        ("power", "a/(a+1e-3)", 10),
        ("power", "where(a>0, a+1e-9, 0)*(time+1)", 10),
        ("power", "sqrt(a)", 20),
        ("magnitude", "a^2", 10),
        ("magnitude", "2*a", 20),
        ("complex", "real(a*conj(a))", 10),
        ("complex", "abs(a)^2/2", 10),
    ],
)
def test_calc_infers_power_or_amplitude_quantity(run_line, values, expression, factor):
    chain = f"cwt tone.wav --values {values} then calc -e {expression.replace(' ', '')}"
    expected = factor * np.log10(get_main_array(run_line(chain)))
    assert_close(get_main_array(run_line(chain + " then normalize --decibels")), expected)


def test_ridge_tracks_maximum_of_signed_values(run_line):
    table = read_table(run_line(CWT_POWER + " --fmin 20 --step 50 then calc -e a-5 then ridges"))
    assert np.median(table["freq"]) == pytest.approx(50, rel=0.02)


def test_phase_mean_and_resampling_are_circular(run_line, tmp_path):
    phases = np.pi + np.random.default_rng(1).normal(0, 0.3, 500)
    np.save(tmp_path / "z.npy", np.exp(1j * phases))
    angles = "calc z.npy --fs 100 -e angle(a) then "
    mean = read_table(run_line(angles + "reduce --mean time"))["value"]
    assert mean == pytest.approx(np.angle(np.exp(1j * phases).mean()))
    assert abs(get_main_array(run_line(angles + "resample --rate 50"))).min() > 2
    assert "wrap at pi" in run_line(angles + "conv -k gauss:2", code=1).stderr


def test_normalizing_coherence_preserves_phase(run_line):
    plain = read_arrays(run_line("coherence pair.wav"))
    levels = read_arrays(run_line("coherence pair.wav then normalize --zscore"))
    np.testing.assert_array_equal(levels["phase"], plain["phase"])
