"""Coefficient files written by a release must be readable by every later version.

The files in format1/ are never regenerated. A failure here means that the reader broke
compatibility with existing files: fix the reader. Add a table entry for a new file kind, and a
directory for a new format version.
"""

import io
import json
import re
from pathlib import Path

import numpy as np
import pytest
import pywt
from conftest import ROOT
from helpers import assert_close

FIXTURE_DIRECTORY = Path(__file__).parent / "format1"
SPECIFICATION = ROOT / "docs" / "coefficient-file.md"


def make_pattern(*shape):
    """Returns integers from 0 to 250, with no symmetry."""
    n = np.arange(np.prod(shape)).reshape(shape)
    return (7 * n * n + 13 * n + 5) % 251


def compute_thresholded():
    approx, *details = pywt.wavedec(make_pattern(32).astype(float), "haar", level=2)
    return pywt.waverec([approx, *(pywt.threshold(d, 40, "soft") for d in details)], "haar")


MONO = (make_pattern(40) - 125) / 128  # in 16-bit WAVs at 8 kHz
STEREO = (make_pattern(2, 24) - 125) / 128

# File name: (command that wrote it, expected inverse).
INVERTIBLE = {
    "cwt-real": ("cwt sound.wav --voices 4", MONO),
    "cwt-channels": ("cwt stereo.wav --voices 4 --wavelet amor --boundary zero", STEREO),
    "cwt-complex": ("cwt complex.npy --voices 4", make_pattern(24) + 1j * make_pattern(24)[::-1]),
    "cwt-double": ("cwt years.csv --voices 4 --wavelet bump --boundary periodic", make_pattern(32)),
    "dwt-signal": ("dwt sound.wav --levels 3", MONO),
    "dwt-colour": ("dwt colour.png --levels 2", make_pattern(3, 7, 9)),
    "dwt-volume": ("dwt signed.tif --levels 1", make_pattern(3, 5, 6) - 125),
    "dwt-cdf53-image": ("dwt colour.png --levels 2 --wavelet cdf53", make_pattern(3, 7, 9)),
    "dwt-cdf53-sound": ("dwt sound.wav --levels 2 --wavelet cdf53", MONO),
    "dwt-bank": ("dwt years.csv --levels 2 --wavelet db2 --boundary smooth", make_pattern(32)),
    "dwt-thresholded": (
        "dwt years.csv --levels 2 --wavelet haar then threshold --value 40",
        compute_thresholded(),
    ),
    # Added in 1.1.0.
    "cwt-l2": ("cwt sound.wav --voices 4 --wavelet amor --norm l2 --significance 0.95", MONO),
    "cwt-mexh": ("cwt sound.wav --voices 4 --wavelet mexh", MONO),
    "cwt-squeezed": ("cwt sound.wav --voices 4 --squeeze", MONO),
    "stft": ("stft stereo.wav --window 8", STEREO),
    "dwt-stationary": (
        "dwt colour.png --levels 1 --stationary --wavelet db2",
        make_pattern(3, 7, 9),
    ),
    "dwt-starlet": ("dwt sound.wav --levels 2 --wavelet starlet", MONO),
    "dwt-packets": ("dwt sound.wav --levels 2 --packets --wavelet db2", MONO),
    "dwt-movie": ("dwt movie.tif --levels 1", make_pattern(4, 5, 6)),
    "cwt-rows": ("cwt rows.png --fs 100 --voices 4", make_pattern(3, 24)),
}
NON_INVERTIBLE = {
    "cwt-magnitude": "cwt sound.wav --voices 4 --values magnitude --step 3",
    "xcorr-signal": "xcorr sound.wav --max-lag 5 --normalize coeff",
    "xcorr-image": "xcorr colour.png --max-lag 2",
    "xcorr-peak": "xcorr stereo.wav --with-channel 1 --peak",
    "flow": "xcorr grey.png moved.png --window 4 --overlap 0",
    "peaks": "peaks sound.wav",
    "find": "find grey.png --above 240",
    "regions": "regions grey.png --above otsu",
    "plain": "convert years.csv",
    "bank": "conv complex.npy -k box:1 -k box:3",
    # Added in 1.1.0.
    "cwt-listed": "cwt sound.wav --wavelet amor --freqs 1000,2000 --cycles 3:5",
    "mel": "stft sound.wav --window 16 --mel 3",
    "spectrum": "spectrum stereo.wav --window 8",
    "coherence": "coherence stereo.wav --voices 2 --significance 0.9 --surrogates 10",
    "ridges": "stft sound.wav --window 8 then ridges",
    "segments": "cut stereo.wav --at events.csv --span 0:8",
    "gaps": "calc sound.wav -e where(a>0,a,nan)",
    "bands": "dwt sound.wav --levels 2 then reduce --rms time",
    "grid": "xcorr grey.png moved.png --window 4 --overlap 0 --grid --spacing 2mm --fs 10",
    "eigs": "eigs symmetric.npy --count 2",
    "clusters": "eigs symmetric.npy --clusters 2",
    "pca": "pca stereo.wav",
}
NAMES = [*INVERTIBLE, *NON_INVERTIBLE]


def load_archive(file):
    arrays = dict(np.load(file))
    return json.loads(arrays.pop("meta").item()), arrays


def get_expected_meta(name):
    """1.1.0 stored a movie's content as "volume"; it is read as "image", with unchanged axes."""
    meta, _ = load_archive(FIXTURE_DIRECTORY / f"{name}.npz")
    return meta | {"content": "image"} if name == "dwt-movie" else meta


def run_to_archive(gsig, *args):
    return load_archive(io.BytesIO(gsig(*args).stdout))


def test_every_fixture_file_has_table_entry():
    assert sorted(path.stem for path in FIXTURE_DIRECTORY.glob("*.npz")) == sorted(NAMES)


@pytest.mark.parametrize("name", NAMES)
def test_file_loads_with_all_arrays_and_meta(gsig, name):
    meta, arrays = get_expected_meta(name), load_archive(FIXTURE_DIRECTORY / f"{name}.npz")[1]
    new_meta, new_arrays = run_to_archive(gsig, "convert", FIXTURE_DIRECTORY / f"{name}.npz")
    assert meta.pop("format") == 1
    assert {key: new_meta.get(key) for key in meta} == meta
    assert list(new_arrays) == list(arrays)
    for key, array in arrays.items():
        np.testing.assert_array_equal(new_arrays[key], array, strict=True)


@pytest.mark.parametrize("name", INVERTIBLE)
def test_file_inverts_to_its_source(gsig, device, name):
    command, source = INVERTIBLE[name]
    meta, arrays = get_expected_meta(name), load_archive(FIXTURE_DIRECTORY / f"{name}.npz")[1]
    inverse = "i" + command.split()[0]
    new_meta, new_arrays = run_to_archive(
        gsig, inverse, FIXTURE_DIRECTORY / f"{name}.npz", "--device", device
    )
    is_double = arrays[meta["main"]].dtype in (np.float64, np.complex128)
    tolerance = 0 if "cdf53" in name else 1e-11 if is_double else 2e-6
    assert_close(new_arrays["data"], source, tolerance)
    for key in ("content", "rate", "start", "time_unit", "bits", "signed", "channel_names"):
        assert new_meta.get(key) == meta.get(key)


@pytest.mark.parametrize("name", ["cwt-channels", "dwt-colour", "stft", "dwt-stationary"])
def test_mat_file_inverts_to_its_source(gsig, name):
    command, source = INVERTIBLE[name]
    _, arrays = run_to_archive(gsig, "i" + command.split()[0], FIXTURE_DIRECTORY / f"{name}.mat")
    assert_close(arrays["data"], source, 2e-6)


def test_magnitudes_are_rendered_but_not_invertible(gsig):
    file = FIXTURE_DIRECTORY / "cwt-magnitude.npz"
    assert gsig("convert", file, "--to", "png").stdout.startswith(b"\x89PNG")
    assert "holds only the magnitude" in gsig.expect_error("icwt", file)


@pytest.mark.parametrize("name", NAMES)
def test_specification_documents_every_key(name):
    meta, _ = load_archive(FIXTURE_DIRECTORY / f"{name}.npz")
    transform = meta["transform"] or {"name": "transform"}
    documented_keys = set(re.findall(r"`([\w-]+)`", SPECIFICATION.read_text()))
    assert {*meta, *transform, transform["name"]} <= documented_keys
