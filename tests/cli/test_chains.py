"""A chain yields the same values, coordinates and units via `then`, pipes and files."""

import itertools
import random

import numpy as np
import pytest
from helpers import assert_same, encode_npy, read_arrays, read_meta, write_imagej
from scipy.io import wavfile

# Inputs and their options, which are passed to the first command only.
SIGNALS = [
    "stereo.wav",
    "stereo.wav --channel 2 --start 1ms",
    "years.csv --t0 1950",
    "line.npy",
    "line.npy --fs 50 --start 0.1",
    "columns.npy --axes time,channel --fs 1kHz",
]
RATES = {"stereo": 6000, "years": 5, "line": 60, "columns": 1500}
IMAGES = [
    "plane.npy",
    "plane.npy --spacing 2mm,1mm",
    "cells.tif",
    "movie.tif",
    "movie.tif --axes time,y,x --t0 1h",
    "movie.tif --axes channel,y,x --channel 3,1",
]
MIDDLE_STAGES = [
    ["convert"],
    ["threshold --value 30%"],
    ["conv -k gauss:1"],
    ["conv -k box:2 --mode valid"],
    ["conv -k box:3 --mode full"],
    ["conv -k box:3 -k gauss:0.5"],
    ["cut --where=-1=3:-2"],
    ["reduce --mean=-1 --every 2"],
    ["normalize --zscore"],
    ["normalize --demean --over=-1"],
    ["calc -e a*a-1"],
    ["dwt --wavelet haar --levels 1", "idwt --drop-levels 1"],
    ["dwt --wavelet db2 --levels 2", "threshold --value 1sigma", "idwt"],
    ["dwt --stationary --levels 2", "threshold --rule wiener", "idwt"],
    ["dwt --wavelet starlet --levels 2", "calc -e a/2", "idwt"],
    ["calc -e abs(a)", "deconv -k gauss:1 --iterations 2"],
]
FINAL_STAGES = [
    [],
    ["dwt --levels 1"],
    ["peaks --subpixel"],
    ["find --above 90%"],
    ["regions --above 60%"],
    ["xcorr --max-lag 3"],
    ["xcorr --max-lag 3", "peaks"],
    ["xcorr --peak"],
    ["reduce --median=-1"],
    ["reduce --std all", "calc -e 2*a"],
    ["cut --where=-1=4"],
    ["calc -e log(a)", "reduce --max=-1"],
    ["dwt --levels 2", "reduce --rms=-1"],
    ["dwt --stationary --levels 2", "reduce --argmax=-1"],
]
SIGNAL_FINAL_STAGES = [
    ["cwt --voices 2", "icwt"],
    ["dwt --packets --levels 2", "threshold --rule sure", "idwt"],
    ["stft --window 32", "calc -e a/2", "cut --where time=2:9", "istft"],
    ["stft --window 20 --values power", "normalize --decibels", "ridges --count 2"],
    ["cwt --voices 3 --squeeze", "icwt"],
    ["cwt --voices 2 --norm l2 --significance 0.9", "cut --where time=5:60"],
    ["spectrum --window 50", "peaks --top 2"],
    ["cut --every 30 --overlap 10", "cwt --voices 2", "reduce --itc segment"],
    ["cwt --voices 2", "cut --where time=5:60", "calc -e a/2", "icwt"],
    ["cwt --voices 2", "normalize --baseline median --decibels", "regions --above 3"],
    ["cwt --voices 2 --values power", "conv -k gauss:1", "reduce --mean time", "peaks"],
    ["cwt --voices 2 --values power --step 3"],
    ["cwt --voices 2", "peaks --top 3"],
    ["cwt --voices 2 --values magnitude --step 2", "regions --above 80%"],
]


def write_inputs(directory, rng):
    wavfile.write(directory / "stereo.wav", 8000, rng.integers(-9000, 9000, (400, 2), np.int16))
    rows = "".join(f"{i / 4},{a:.3f}\n" for i, a in enumerate(rng.random(400)))
    (directory / "years.csv").write_text("time,rain\nyear,mm\n" + rows)
    np.save(directory / "line.npy", rng.normal(size=400))
    np.save(directory / "columns.npy", rng.normal(size=(400, 3)))
    np.save(directory / "plane.npy", rng.normal(size=(40, 44)))
    write_imagej(directory / "cells.tif", rng.integers(0, 999, (2, 40, 44), np.uint16), "CYX")
    write_imagej(directory / "movie.tif", rng.random((24, 24, 28), "f4"), "TYX", 0.65, finterval=3)


def assert_close_within_eps(actual, expected, message):
    tolerance = 8 * np.finfo(expected.dtype).eps if expected.dtype.kind == "f" else 0
    np.testing.assert_allclose(actual, expected, 0, tolerance, err_msg=message, strict=True)


@pytest.mark.parametrize("seed", range(160))
def test_chain_is_equivalent_via_then_pipe_and_files(gsig, tmp_path, device, seed):
    chain_rng = random.Random(seed)
    write_inputs(tmp_path, np.random.default_rng(seed))
    source = chain_rng.choice(SIGNALS + IMAGES)
    final_stages = FINAL_STAGES + (2 * SIGNAL_FINAL_STAGES if source in SIGNALS else [])
    stages = [
        *itertools.chain(*chain_rng.sample(MIDDLE_STAGES, chain_rng.randint(1, 3))),
        *chain_rng.choice(final_stages),
    ]
    if source in SIGNALS and source != "line.npy" and seed % 3 == 0:
        stages.insert(
            0, f"resample --rate {next(rate for name, rate in RATES.items() if name in source)}"
        )
    stages[0] += " " + source
    common = ["--device", device, "--to", "npz"]

    chained = gsig(*" then ".join(stages).split(), *common)
    piped = previous_path = None
    for index, stage in enumerate(stages):
        piped = gsig(*stage.split(), *common, stdin=piped and piped.stdout)
        gsig(
            *stage.split(),
            *([previous_path] if previous_path else []),
            *common,
            "-o",
            f"{index}.npz",
        )
        previous_path = f"{index}.npz"

    # Within one process, trials are summed incrementally in groups, which changes the rounding.
    compare = assert_close_within_eps if "reduce --itc segment" in stages else assert_same
    expected = read_arrays(chained)
    for other in piped, gsig("convert", previous_path, "--to", "npz"):
        assert read_meta(other) == read_meta(chained), stages
        for name, array in read_arrays(other).items():
            if name != "meta":
                compare(array, expected[name], f"{name} of {stages}")


@pytest.mark.parametrize("values", ["complex", "magnitude"])
@pytest.mark.parametrize("dtype", ["f4", "c16"])
def test_coefficient_search_runs_on_producing_device(gsig, device, values, dtype):
    x = encode_npy(np.random.default_rng(1).normal(size=(2, 10011)).astype(dtype))
    first, second = ["cwt", "--values", values], ["peaks", "--top", 50, "--device", device]
    chained = gsig(*first, "then", *second, "-v", stdin=x)
    piped = gsig(*second, stdin=gsig(*first, "--device", device, stdin=x).stdout)
    assert chained.stdout == piped.stdout
    assert "MB back" not in chained.stderr
