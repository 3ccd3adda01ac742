"""Stages after cwt consume its coefficients in tiles, and equal the materialized result."""

import numpy as np
import pytest
from helpers import assert_close, read_arrays, read_table
from scipy import ndimage

SAMPLE_COUNT = 300_001
CWT = ["--voices", "2", "--fs", "1000"]
# Smaller than the magnitudes of one channel.
MEMORY_LIMIT = ["--max-memory", "30M"]


@pytest.fixture
def signal(tmp_path):
    samples = np.random.default_rng(18).standard_normal((2, SAMPLE_COUNT)).astype("f4")
    samples[1, 100_000:220_000] += 3 * np.sin(np.arange(120_000) / 20)
    np.save(tmp_path / "two.npy", samples)
    np.save(tmp_path / "one.npy", samples[1])
    np.save(tmp_path / "trials.npy", samples[:, :299_520].reshape(-1, 256))


def run_tiled_and_materialized(gsig, device, source, values, stages, *output):
    """Returns the results of a memory-limited chain, and of a run on a full coefficient file."""
    first = ["cwt", source, *CWT, "--values", *values.split(), "--device", device]
    limit = ["--max-memory", "56M"] if "bump" in values else MEMORY_LIMIT  # bump uses longer blocks
    tiled = gsig(*first, "then", *stages.split(), *limit, *output)
    gsig(*first, "-o", "all.npz")
    command, *remaining_args = stages.split()
    return tiled, gsig(command, "all.npz", *remaining_args, "--device", device, *output)


QUANTIZE = "calc -e (a>0.3)+(a>0.6)+(a>0.9)+(a>1.2) then"
MASK_WITH_NAN = "calc -e where(a>1.2,nan,a) then"


@pytest.mark.parametrize(
    ("source", "values", "stages"),
    [
        ("one.npy", "magnitude", "peaks"),
        ("two.npy", "complex", "peaks --top 7 --subpixel"),
        ("one.npy", "power", "peaks --above 0.3 --min-distance 5 --subpixel"),
        ("one.npy", "magnitude", "peaks --min-distance 70s"),
        ("two.npy", "magnitude", "peaks --min-distance 0.4s --top 20"),
        ("one.npy", "magnitude", "peaks --minima --top 30"),
        ("one.npy", "magnitude", "peaks --dims 1 --top 3"),
        ("one.npy", "magnitude", "peaks --dims 1 --prominence 1.2"),
        ("one.npy", "magnitude", f"{QUANTIZE} peaks"),
        ("one.npy", "magnitude", f"{MASK_WITH_NAN} peaks --top 50"),
        ("one.npy", "magnitude", f"{MASK_WITH_NAN} find --above 99.9%"),
        ("two.npy", "phase", "find --above 3.14"),
        ("two.npy", "magnitude --fmin 30", "find --above 5sigma"),
        ("one.npy", "magnitude", f"{QUANTIZE} regions --above 80%"),
        ("two.npy", "magnitude", "regions --above 1.3"),
        ("one.npy", "complex", "regions --above 0.05 --min-area 500"),
        ("one.npy", "magnitude", "regions --above 0.2 --connectivity 4 --min-area 200"),
        ("one.npy", "magnitude", "regions --above otsu --min-area 50"),
        ("one.npy", "magnitude", "regions --dims 1 --above 1.5"),
        ("one.npy", "magnitude --wavelet bump --fmin 1", "regions --above 0.8"),
        ("one.npy", "power", "normalize --baseline median --decibels then regions --above 11"),
        ("one.npy", "magnitude", "normalize --zscore --baseline 10s:20s then regions --above 9"),
        ("one.npy", "magnitude", "calc -e a*time/sqrt(freq) then peaks --top 9"),
        ("trials.npy", "power", "peaks --top 1"),
        ("trials.npy", "magnitude", "regions --above 1.6"),
    ],
)
def test_tiled_search_equals_materialized_search(gsig, signal, device, source, values, stages):
    actual, expected = map(
        read_table, run_tiled_and_materialized(gsig, device, source, values, stages)
    )
    assert actual.dtype == expected.dtype
    assert len(actual) == len(expected) > 0
    for column in expected.dtype.names:
        np.testing.assert_allclose(actual[column], expected[column], 1e-11, err_msg=column)


def test_regions_across_tile_boundaries_equal_scipy(gsig, signal, device):
    first = ["cwt", "one.npy", *CWT, "--values", "magnitude", "--device", device]
    magnitudes = read_arrays(gsig(*first, "--to", "npz"))["cfs"]
    table = read_table(gsig(*first, "then", "regions", "--above", "0.5", *MEMORY_LIMIT))
    labels, count = ndimage.label(magnitudes > 0.5, np.ones((3, 3)))
    boxes = ndimage.find_objects(labels)
    assert table["area"].tolist() == np.bincount(labels.ravel())[1:].tolist()
    assert table["left"].tolist() == [box[1].start for box in boxes]
    assert table["right"].tolist() == [box[1].stop - 1 for box in boxes]
    assert (table["right"] - table["left"]).max() > 100_000
    assert_close(table["sum"], ndimage.sum_labels(magnitudes, labels, range(1, count + 1)))


@pytest.mark.parametrize(
    ("source", "values", "stages"),
    [
        ("two.npy", "magnitude", "normalize --zscore"),
        ("one.npy", "complex", "normalize --demean --baseline 1s:30s"),
        ("one.npy", "power", "normalize --detrend then reduce --max time"),
        ("two.npy", "complex", "cut --where time=100s:101.001s"),
        ("one.npy", "magnitude --step 3", "cut --where time=7s:9s"),
        ("one.npy", "magnitude", "reduce --median time"),
        ("trials.npy", "power", "normalize --baseline 0:20 --decibels"),
    ],
)
def test_tiled_normalize_cut_and_reduce_equal_materialized_result(
    gsig, signal, device, source, values, stages
):
    actual, expected = run_tiled_and_materialized(
        gsig, device, source, values, stages, "--to", "npz"
    )
    assert_close(read_arrays(actual)["cfs"], read_arrays(expected)["cfs"], 1e-6)
