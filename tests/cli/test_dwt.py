"""dwt and idwt against PyWavelets, OpenJPEG and the original data."""

import io
import json
import shutil
import subprocess

import numpy as np
import pytest
from helpers import load_array
from PIL import Image
from scipy.io import wavfile

pywt = pytest.importorskip("pywt")
pytestmark = pytest.mark.filterwarnings("ignore:Level value")


def make_noise(*shape, dtype=np.float64):
    return np.random.default_rng(shape).normal(size=shape).astype(dtype)


def make_pixels(*shape, dtype=np.uint8):
    return np.random.default_rng(shape).integers(0, np.iinfo(dtype).max + 1, shape, dtype)


def name_bands(coefficients):
    """Maps the list from pywt.wavedecn to gsig's band names."""
    bands = {"approx": coefficients[0]}
    for level, details in enumerate(reversed(coefficients[1:]), 1):
        for letters, band in details.items():
            bands[f"detail{level}" + (f"_{letters}" if len(letters) > 1 else "")] = band
    return bands


def assert_bands(actual, expected, tolerance):
    assert set(actual) == {"meta", *expected}
    largest = max(np.abs(band).max() for band in expected.values())
    for name, band in expected.items():
        assert actual[name].shape == band.shape, name
        assert np.abs(actual[name] - band).max() <= tolerance * largest, name


def test_every_wavelet_equals_pywavelets(run_on_array):
    x = make_noise(301)
    for name in pywt.wavelist(kind="discrete"):
        expected = pywt.wavedecn(x, name, level=2)
        assert_bands(
            run_on_array(x, "dwt", "--wavelet", name, "--levels", 2), name_bands(expected), 1e-11
        )
        restored = run_on_array(x, "dwt", "--wavelet", name, "--levels", 2, "then", "idwt")["data"]
        np.testing.assert_allclose(restored, pywt.waverecn(expected, name)[:301], atol=1e-11)


@pytest.mark.parametrize("mode", pywt.Modes.modes)
@pytest.mark.parametrize(
    ("name", "shape"), [("sym5", (13,)), ("db3", (37, 150)), ("bior2.4", (6, 9, 11))]
)
def test_every_mode_equals_pywavelets(gsig, run_on_array, tmp_path, device, mode, name, shape):
    x = make_noise(*shape, dtype=np.float32)
    expected = pywt.wavedecn(x.astype(float), name, mode, level=2)
    bands = run_on_array(
        x, "dwt", "--wavelet", name, "--boundary", mode, "--levels", 2, "--device", device
    )
    assert_bands(bands, name_bands(expected), 2e-6)
    assert bands["approx"].dtype == np.float32

    # Random detail bands, so that matching errors in dwt and idwt cannot cancel.
    for details in expected[1:]:
        details.update({letters: make_noise(*band.shape) for letters, band in details.items()})
    np.savez(tmp_path / "edited.npz", **(bands | name_bands(expected)))
    gsig("idwt", "edited.npz", "--device", device, "-o", "back.npy")
    restored = pywt.waverecn(expected, name, mode)[tuple(map(slice, shape))]
    assert np.abs(np.load(tmp_path / "back.npy") - restored).max() <= 1e-11 * np.abs(restored).max()


def test_dims_treats_leading_axes_as_batch(run_on_array):
    x = make_noise(2, 3, 20, 30)
    expected = pywt.wavedecn(x, "db2", level=5, axes=(2, 3))
    assert_bands(
        run_on_array(x, "dwt", "--wavelet", "db2", "--dims", 2), name_bands(expected), 1e-11
    )


def test_cdf97_is_pywavelets_bior44_rescaled(run_on_array):
    x = make_noise(101)
    low, high = pywt.dwt(x, "bior4.4", "reflect")
    expected = {"approx": low[2:53] / 2**0.5, "detail1": -(2**0.5) * high[2:52]}
    assert_bands(run_on_array(x, "dwt", "--levels", 1), expected, 1e-10)


@pytest.mark.parametrize("shape", [(64, 64), (37, 53), (130, 67), (33, 255)])
@pytest.mark.parametrize("levels", [1, 3])
def test_cdf53_approx_equals_openjpeg_decode(gsig, tmp_path, device, shape, levels):
    if not shutil.which("opj_compress"):
        pytest.skip("OpenJPEG's tools are not installed")
    Image.fromarray(make_pixels(*shape)).save(tmp_path / "a.png")
    for command in (
        ["opj_compress", "-i", "a.png", "-o", "a.j2k", "-n", "4"],
        ["opj_decompress", "-i", "a.j2k", "-o", "small.png", "-r", str(levels)],
    ):
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    expected = np.array(Image.open(tmp_path / "small.png"))
    options = ["--wavelet", "cdf53", "--device", device]
    approx = np.load(io.BytesIO(gsig("dwt", "a.png", *options, "--levels", levels).stdout))[
        "approx"
    ]
    np.testing.assert_array_equal(approx.clip(0, 255), expected)
    gsig("dwt", "a.png", *options, "then", "idwt", "--drop-levels", levels, "-o", "ours.png")
    np.testing.assert_array_equal(np.array(Image.open(tmp_path / "ours.png")), expected)


@pytest.mark.parametrize("wavelet", ["cdf53", "cdf97"])
def test_pngsuite_round_trips_exactly(gsig, data_directory, tmp_path, wavelet):
    paths = sorted((data_directory / "pngsuite").glob("[!x]*.png"))
    assert len(paths) > 100
    for path in paths:
        before = load_array(gsig, path)
        if wavelet == "cdf53" or before.dtype == np.uint8:
            gsig("idwt", "-o", "b.png", stdin=gsig("dwt", path, "--wavelet", wavelet).stdout)
            np.testing.assert_array_equal(
                load_array(gsig, "b.png"), before, strict=True, err_msg=path.name
            )


@pytest.mark.parametrize("bits", [8, 16, 24, 32])
def test_wav_round_trips_exactly(gsig, tmp_path, device, bits):
    samples = np.random.default_rng(bits).integers(-(2**31), 2**31, (5001, 2)).astype(np.int32)
    wavfile.write(tmp_path / "full.wav", 44100, samples)
    gsig("convert", "full.wav", "--bits", bits, "-o", "a.wav")
    bands = gsig("dwt", "a.wav", "--wavelet", "cdf53", "--device", device).stdout
    assert np.load(io.BytesIO(bands))["approx"].dtype.kind == "i"
    gsig("idwt", "--device", device, "-o", "b.wav", stdin=bands)
    assert (tmp_path / "b.wav").read_bytes() == (tmp_path / "a.wav").read_bytes()


@pytest.mark.parametrize("shape", [(1,), (1, 1), (1, 77), (77, 1), (2, 3, 5), (45, 91)])
@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.uint32])
def test_idwt_restores_odd_shape_and_dtype(run_on_array, shape, dtype):
    x = make_pixels(*shape, dtype=dtype)
    np.testing.assert_array_equal(
        run_on_array(x, "dwt", "--wavelet=cdf53", "then", "idwt")["data"], x, strict=True
    )


@pytest.mark.parametrize("wavelet", ["cdf97", "db4", "sym8", "haar"])
def test_drop_levels_yields_downsampled_source(run_on_array, wavelet):
    y, x = np.mgrid[:203, :160]
    image = 100 + 50 * np.sin(x / 30) * np.cos(y / 25)
    result = run_on_array(image, "dwt", "--wavelet", wavelet, "then", "idwt", "--drop-levels", 2)
    np.testing.assert_allclose(result["data"], image[::4, ::4], atol=5)
    rows = run_on_array(
        image, "dwt", "--wavelet", wavelet, "--fs", 8, "then", "idwt", "--drop-levels", 2
    )
    assert json.loads(rows["meta"].item())["rate"] == 2


@pytest.mark.parametrize(
    ("edit", "expected_error"),
    [
        (lambda bands: bands.pop("detail2_da"), "'detail2_da' is missing"),
        (lambda bands: bands.update(detail1_dd=np.zeros((3, 3))), "'detail1_dd' has the shape"),
        (lambda bands: bands.update(approx=bands["approx"] * 1j), "'approx' is complex"),
        (lambda bands: bands["detail3_ad"].fill(np.nan), "detail3_ad"),
        (lambda bands: bands.update(meta=str(bands["meta"]).replace("cdf97", "x")), "'wavelet'"),
    ],
)
@pytest.mark.parametrize("command", [["idwt"], ["threshold", "--value", 1]])
def test_error_names_damaged_band(gsig, run_on_array, tmp_path, edit, expected_error, command):
    bands = run_on_array(make_noise(40, 50), "dwt")
    edit(bands)
    np.savez(tmp_path / "damaged.npz", **bands)
    message = gsig.expect_error(*command, "damaged.npz", "-o", "out.npz")
    assert "damaged.npz" in message
    assert expected_error in message
    assert not (tmp_path / "out.npz").exists()


def test_error_names_band_with_bad_checksum(gsig, tmp_path):
    np.save(tmp_path / "x.npy", make_noise(40, 50))
    archive = bytearray(gsig("dwt", "x.npy").stdout)
    archive[archive.index(b"detail1_da.npy") + 900] ^= 1
    assert "detail1_da" in gsig.expect_error("idwt", "-o", "out.npy", stdin=bytes(archive))


@pytest.mark.parametrize(
    ("x", "args", "code", "expected_error"),
    [
        (make_noise(33, 9), ["dwt", "--levels", 7], 1, "6 fit at most"),
        (make_noise(9), ["dwt", "--wavelet", "cdf53"], 1, "bior2.2"),
        (np.float32([2**30] * 4), ["dwt", "--wavelet", "cdf53"], 1, "--precision double"),
        (make_noise(9) * 1j, ["dwt"], 1, "real data"),
        (make_noise(2, 2, 2, 2), ["dwt"], 1, "--dims"),
        (make_noise(9), ["dwt", "--dims", 2], 1, "too few axes"),
        (make_noise(9), ["dwt", "--wavelet", "sym44"], 2, "sym2 to sym20"),
        (make_noise(9), ["dwt", "--wavelet", "har"], 2, "'haar'"),
        (make_noise(9), ["dwt", "--boundary", "zero"], 2, "bior4.4"),
        (make_noise(9), ["idwt"], 1, "not the coefficients of a dwt"),
        (make_noise(99), ["cwt", "then", "idwt"], 1, "result of cwt"),
        (make_noise(99), ["dwt", "then", "icwt"], 1, "not the coefficients of a cwt"),
        (make_noise(99), ["dwt", "then", "idwt", "--drop-levels", 6], 1, "its 5 levels"),
    ],
)
def test_invalid_transform_reports_cause(gsig, tmp_path, x, args, code, expected_error):
    np.save(tmp_path / "x.npy", x)
    assert expected_error in gsig.expect_error(
        args[0], "x.npy", *args[1:], "-o", "out.npz", code=code
    )
