"""Mosaics and figures of a dwt, from coefficient files computed with PyWavelets."""

import io
import json

import numpy as np
import pytest
from helpers import encode_npz
from PIL import Image

pywt = pytest.importorskip("pywt")


def make_noise(*shape):
    return np.random.default_rng(0).normal(size=shape)


def make_dwt_arrays(data, dims, wavelet="db2", levels=2, mode="symmetric", **meta):
    """Returns the arrays of a coefficient file, and PyWavelets' mosaic and slices."""
    axes = tuple(range(data.ndim - dims, data.ndim))
    bands = pywt.wavedecn(data, wavelet, mode, levels, axes)
    transform_meta = {"name": "dwt", "wavelet": wavelet, "boundary": mode, "levels": levels}
    transform_meta |= {"dims": dims, "shape": data.shape, "dtype": data.dtype.name}
    meta |= {"format": 1, "main": "approx", "transform": transform_meta}
    arrays = {"meta": np.array(json.dumps(meta)), "approx": bands[0]}
    for level in range(1, levels + 1):
        for key, band in bands[-level].items():
            arrays[f"detail{level}" + (f"_{key}" if dims > 1 else "")] = band
    return arrays, *pywt.coeffs_to_array(bands, axes=axes)


def convert_arrays(gsig, arrays, kind, *options):
    return gsig("convert", "--to", kind, *options, stdin=encode_npz(**arrays)).stdout


def render_figure(gsig, arrays, *options):
    return np.asarray(Image.open(io.BytesIO(convert_arrays(gsig, arrays, "png", *options)))).astype(
        int
    )


@pytest.mark.parametrize(("wavelet", "mode"), [("db2", "symmetric"), ("db2", "periodization")])
@pytest.mark.parametrize(
    ("shape", "dims"),
    [((101,), 1), ((2, 64), 1), ((37, 50), 2), ((3, 21, 18), 2), ((2, 13, 14, 15), 3)],
)
def test_npy_output_equals_pywavelets_mosaic(gsig, shape, dims, wavelet, mode):
    arrays, mosaic, _ = make_dwt_arrays(make_noise(*shape), dims, wavelet, mode=mode)
    np.testing.assert_array_equal(np.load(io.BytesIO(convert_arrays(gsig, arrays, "npy"))), mosaic)


def test_raw_and_csv_output_equal_mosaic(gsig):
    arrays, mosaic, _ = make_dwt_arrays(make_noise(20, 31), 2)
    assert convert_arrays(gsig, arrays, "raw") == mosaic.tobytes()
    text = io.BytesIO(convert_arrays(gsig, arrays, "csv"))
    np.testing.assert_array_equal(np.loadtxt(text, delimiter=","), mosaic)


def test_mosaic_of_chunked_bands_equals_pywavelets(gsig):
    arrays, mosaic, _ = make_dwt_arrays(make_noise(3, 1_500_001), 1, levels=1)
    np.testing.assert_array_equal(np.load(io.BytesIO(convert_arrays(gsig, arrays, "npy"))), mosaic)


def test_mosaic_of_mixed_dtypes_is_lossless(gsig):
    arrays, mosaic, slices = make_dwt_arrays(make_noise(40), 1)
    arrays["detail1"] = arrays["detail1"].astype(np.int32)
    mosaic[slices[-1]["d"]] = arrays["detail1"]
    np.testing.assert_array_equal(np.load(io.BytesIO(convert_arrays(gsig, arrays, "npy"))), mosaic)


@pytest.mark.parametrize("name", ["approx", "detail1_da"])
def test_array_option_selects_one_band(gsig, name):
    arrays, _, _ = make_dwt_arrays(make_noise(20, 31), 2)
    band = np.load(io.BytesIO(convert_arrays(gsig, arrays, "npy", "--array", name)))
    np.testing.assert_array_equal(band, arrays[name])
    assert render_figure(gsig, arrays, "--array", name).shape == band.shape


@pytest.mark.parametrize("kind", ["npy", "png"])
def test_error_names_missing_band(gsig, kind):
    arrays, _, _ = make_dwt_arrays(make_noise(20, 31), 2)
    del arrays["detail2_ad"]
    assert "'detail2_ad'" in gsig.expect_error("convert", "--to", kind, stdin=encode_npz(**arrays))


def test_audio_output_error_suggests_idwt(gsig):
    arrays, _, _ = make_dwt_arrays(make_noise(100), 1, rate=8000)
    assert "idwt" in gsig.expect_error("convert", "--to", "wav", stdin=encode_npz(**arrays))


def test_each_band_is_normalized_within_its_mosaic_region(gsig):
    arrays, mosaic, slices = make_dwt_arrays(make_noise(200, 301), 2)
    arrays["detail1_ad"] *= 1e-4
    arrays["detail1_dd"][0, 0] = 1e6
    gray = render_figure(gsig, arrays)
    assert gray.shape == mosaic.shape
    approx = arrays["approx"]
    rescaled = 255 * (approx - approx.min()) / np.ptp(approx)
    np.testing.assert_allclose(gray[slices[0]], rescaled, atol=1)
    for band_slice in (band_slice for level in slices[1:] for band_slice in level.values()):
        band = mosaic[band_slice]
        expected = np.clip(128 + 128 * band / np.quantile(np.abs(band), 0.99), 0, 255)
        assert np.quantile(np.abs(gray[band_slice] - expected), 0.999) < 10


def test_rounding_noise_of_constant_image_renders_gray(gsig):
    arrays, _, _ = make_dwt_arrays(
        np.full((64, 64), 200, np.float32), 2, "db4", mode="periodization"
    )
    assert np.abs(render_figure(gsig, arrays) - 128).max() <= 3


def test_figure_preserves_color_and_omits_alpha(gsig):
    image = make_noise(4, 32, 32) * np.reshape([1, 0, 0, 99], (4, 1, 1))
    arrays, _, slices = make_dwt_arrays(image, 2, content="image")
    details = render_figure(gsig, arrays)[slices[-1]["dd"][1:]]
    assert details.shape[2] == 3
    assert details[..., 0].std() > 30
    assert np.all(details[..., 1:] == 128)


def test_cmap_applies_to_bands_of_grayscale_image(gsig):
    arrays, _, _ = make_dwt_arrays(make_noise(32, 32), 2)
    highest = np.unravel_index(arrays["approx"].argmax(), arrays["approx"].shape)
    assert render_figure(gsig, arrays, "--cmap", "viridis")[highest].tolist() == [253, 231, 37]


@pytest.mark.parametrize(
    ("shape", "dims", "options", "code", "expected_error"),
    [
        ((20, 20), 2, "--size 99x99", 2, "--size"),
        ((20, 20), 2, "--title x", 2, "--title"),
        ((20, 20), 2, "--bits 16", 2, "--bits"),
        ((3, 20, 20), 2, "--cmap jet", 2, "--gray"),
        ((5, 20, 20), 2, "", 1, "--channel"),
        ((20, 20, 20), 3, "", 1, "3-D"),
        ((99,), 1, "--db", 2, "--db"),
        ((9, 99), 1, "", 1, "--channel"),
    ],
)
def test_invalid_figure_request_is_rejected(gsig, shape, dims, options, code, expected_error):
    data = encode_npz(**make_dwt_arrays(make_noise(*shape), dims)[0])
    assert expected_error in gsig.expect_error(
        "convert", "--to", "png", *options.split(), stdin=data, code=code
    )


@pytest.mark.parametrize("mode", ["zero", "periodization"])
@pytest.mark.parametrize("wavelet", ["haar", "db10", "sym8"])
def test_impulse_is_time_aligned_in_every_band(gsig, wavelet, mode):
    signal = np.zeros(1000)
    signal[300] = 1
    arrays, _, _ = make_dwt_arrays(signal, 1, wavelet, 4, mode)
    arrays |= {name: band**2 for name, band in arrays.items() if name != "meta"}
    foreground = render_figure(gsig, arrays, "--plain", "--size", "1000x500")[..., 0] < 200
    for panel, spacing in zip(np.split(foreground, 5), [16, 16, 8, 4, 2], strict=True):
        top_rows = panel.argmax(axis=0)
        energy = top_rows[-1] - top_rows
        assert abs(np.average(np.arange(1000), weights=energy) - 300) <= spacing


def test_fifteen_stereo_levels_render_in_two_colors(gsig):
    arrays, _, _ = make_dwt_arrays(make_noise(2, 2**15), 1, "haar", 15, rate=48000)
    rendered = render_figure(gsig, arrays)
    frame_lines = np.all(rendered[:, 200:1000] < 40, axis=(1, 2))
    assert frame_lines.sum() == 2 * 16
    blueness = rendered[..., 2] - rendered[..., 0]
    assert blueness.min() < -80 < 80 < blueness.max()


def test_info_groups_bands_by_level_and_reports_source_duration(gsig):
    volume = gsig(
        "info", stdin=encode_npz(**make_dwt_arrays(make_noise(32, 32, 32), 3, "haar", 5)[0])
    ).stdout
    assert volume.count(b"float64 (") == 6
    signal = gsig(
        "info", "--json", stdin=encode_npz(**make_dwt_arrays(make_noise(500), 1, rate=100)[0])
    ).stdout
    assert json.loads(signal)["duration"] == 5
