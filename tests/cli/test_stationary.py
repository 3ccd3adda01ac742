"""Stationary, starlet and packet transforms and their thresholds, against PyWavelets."""

import io

import numpy as np
import pytest
import pywt
from helpers import assert_close, assert_same, encode_npy, load_array, read_arrays, read_table
from PIL import Image
from scipy import ndimage
from test_cwt import make_noise

TOLERANCES = {"f4": 2e-6, "f8": 1e-11}


def name_bands(coefficients):
    """Maps the bands from pywt.swtn to gsig's band names."""
    bands = {"approx": coefficients[0]}
    for level, details in enumerate(coefficients[:0:-1], 1):
        for key, band in details.items():
            bands[f"detail{level}_{key}" if len(key) > 1 else f"detail{level}"] = band
    return bands


def assert_bands(result, expected, tolerance):
    assert set(result) - {"meta"} == set(expected)
    assert_close(
        *(np.concatenate([side[name].ravel() for name in expected]) for side in (result, expected)),
        tolerance,
    )


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize(
    ("shape", "dims", "wavelet", "levels"),
    [
        ((2, 40_000), 1, "db3", 6),
        ((64, 304), 2, "sym4", 4),
        ((3, 8, 16), 2, "haar", 3),
        ((40, 136), 2, "bior4.4", 2),
        ((24, 32), 2, "coif3", 3),
        ((32, 24), 2, "db12", 2),
        ((8, 12, 20), 3, "db2", 2),
    ],
)
def test_periodic_bands_equal_swtn(run_on_array, device, shape, dims, wavelet, levels, dtype):
    x = make_noise(*shape, dtype=dtype)
    command = (
        f"--stationary --boundary periodic --wavelet {wavelet} --levels {levels} --dims {dims}"
    )
    expected = pywt.swtn(x.astype(float), wavelet, levels, axes=range(-dims, 0), trim_approx=True)
    assert_bands(
        run_on_array(x, "dwt", *command.split(), "--device", device),
        name_bands(expected),
        TOLERANCES[dtype],
    )


@pytest.mark.parametrize(
    ("boundary", "mode"), [("symmetric", "symmetric"), ("zero", "constant"), ("reflect", "reflect")]
)
@pytest.mark.parametrize("length", [21, 301])
def test_band_equals_transform_of_padded_signal(gsig, device, length, boundary, mode):
    x = make_noise(length, dtype=float)
    bands = gsig(
        "dwt",
        "--stationary",
        "--wavelet",
        "db4",
        "--levels",
        3,
        "--boundary",
        boundary,
        "--device",
        device,
        stdin=encode_npy(x),
    ).stdout
    actual = load_array(gsig, bands, "--array", "detail3")
    padded_band = pywt.swt(np.pad(x, (256, 768 - length), mode), "db4", 3, trim_approx=True)[1]
    assert (
        min(abs(padded_band[first : first + length] - actual).max() for first in range(230, 280))
        < 1e-11
    )


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("piped", [False, True])
@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((1,), "--stationary"),
        ((1001,), "--stationary --wavelet db5"),
        ((203, 157), "--stationary --levels 3 --wavelet db4"),
        ((33, 1), "--stationary --boundary reflect --wavelet bior2.2"),
        ((37, 41), "--stationary --boundary periodic --wavelet db4"),
        ((5, 31, 23), "--stationary --levels 2 --boundary edge --wavelet db2"),
        ((7, 31, 23), "--wavelet starlet"),
        ((2, 1001), "--packets --dims 1 --wavelet db4"),
        ((777,), "--packets --boundary periodization --wavelet db4"),
    ],
)
def test_any_shape_round_trips(gsig, device, shape, options, piped, dtype):
    x, forward = make_noise(*shape, dtype=dtype), ["dwt", *options.split(), "--device", device]
    if piped:
        process = gsig("idwt", "--device", device, stdin=gsig(*forward, stdin=encode_npy(x)).stdout)
    else:
        process = gsig(*forward, "then", "idwt", stdin=encode_npy(x))
    assert_close(read_arrays(process)["data"], x, TOLERANCES[dtype])


def compute_starlet(x, levels):
    bands = {}
    for level in range(1, levels + 1):
        taps = np.zeros(4 * 2 ** (level - 1) + 1)
        taps[:: 2 ** (level - 1)] = np.array([1, 4, 6, 4, 1]) / 16
        smooth = x
        for axis in range(x.ndim):
            smooth = ndimage.convolve1d(smooth, taps, axis, mode="mirror")
        bands[f"detail{level}"], x = x - smooth, smooth
    return bands | {"approx": x}


@pytest.mark.parametrize("shape", [(999,), (50, 131), (9, 20, 17)])
def test_starlet_equals_its_definition(run_on_array, device, shape):
    x = make_noise(*shape)
    result = run_on_array(x, "dwt", "--wavelet", "starlet", "--levels", 4, "--device", device)
    assert_bands(result, compute_starlet(x.astype(float), 4), 2e-6)


@pytest.mark.parametrize("mode", ["symmetric", "periodization", "smooth"])
def test_packets_equal_last_level_in_order_of_frequency(run_on_array, device, mode):
    x = make_noise(1003, dtype=float)
    nodes = pywt.WaveletPacket(x, "db3", mode, 4).get_level(4, "freq")
    result = run_on_array(
        x,
        "dwt",
        "--packets",
        "--wavelet",
        "db3",
        "--levels",
        4,
        "--boundary",
        mode,
        "--device",
        device,
    )
    assert list(result)[1:] == [f"node_{node.path}" for node in nodes]
    assert_bands(result, {f"node_{node.path}": node.data for node in nodes}, 1e-11)


@pytest.mark.parametrize(
    "options", ["--stationary", "--stationary --boundary periodic", "--wavelet starlet"]
)
@pytest.mark.parametrize("position", [30, 500])
def test_impulse_is_time_aligned_in_every_band(gsig, options, position):
    x = np.eye(1, 1000, position)[0]
    args = ["dwt", "--wavelet", "db6", "--levels", 3, *options.split(), "--fs", 1]
    energies = np.load(io.BytesIO(gsig(*args, "--to", "npy", stdin=encode_npy(x)).stdout)) ** 2
    assert energies[:, 4:] @ np.arange(4, 1000) / energies[:, 4:].sum(1) == pytest.approx(
        position, abs=2
    )
    table = read_table(
        gsig(
            *args,
            "then",
            "calc",
            "-e",
            "abs(a)",
            "then",
            "reduce",
            "--argmax",
            "time",
            stdin=encode_npy(x),
        )
    )
    assert_same(table["value"], energies.argmax(1).astype(float))


def wiener(band, sigma):
    variance = np.maximum(ndimage.uniform_filter(band**2, 7) - sigma**2, 0)
    return band * variance / (variance + sigma**2)


def sure(band, sigma):
    magnitudes, count = np.sort(abs(band.ravel())) / sigma, band.size
    threshold, count_above = np.sqrt(2 * np.log(count)), np.arange(count)[::-1]
    if (magnitudes**2).mean() - 1 > np.log2(count) ** 1.5 / np.sqrt(count):
        risks = np.cumsum(magnitudes**2) + count_above * magnitudes**2 + 2 * count_above
        best = np.where(magnitudes < threshold, risks, np.inf).argmin()
        threshold = magnitudes[best] if risks[best] < 2 * count else 0
    return pywt.threshold(band, threshold * sigma)


def make_structured_signal(*shape):
    return make_noise(*shape, dtype=float) + 30 * ndimage.gaussian_filter(
        np.random.default_rng(1).normal(size=shape), 2
    )


@pytest.mark.parametrize("rule", [wiener, sure])
@pytest.mark.parametrize("sigma", [None, 1.3])
@pytest.mark.parametrize(
    ("shape", "kind"),
    [
        ((5000,), "--stationary"),
        ((70, 300), "--stationary"),
        ((20, 21, 22), "--boundary=zero"),
        ((2, 90), "--levels=3"),
    ],
)
def test_threshold_rules_equal_definitions(run_on_array, device, shape, kind, sigma, rule):
    x, forward = (
        make_structured_signal(*shape),
        ["dwt", "--wavelet", "db2", "--levels", 3, kind, "--dims", len(shape), "--device", device],
    )
    bands = run_on_array(x, *forward)
    del bands["meta"]
    options = ["--sigma", sigma] if sigma else []
    finest = abs(list(bands.values())[-1])
    sigma = sigma or np.median(finest[finest > 1e-12]) / 0.6745
    expected = {
        name: band if name == "approx" else rule(band, sigma) for name, band in bands.items()
    }
    assert_bands(
        run_on_array(x, *forward, "then", "threshold", "--rule", rule.__name__, *options),
        expected,
        1e-10,
    )


@pytest.mark.parametrize(
    "options",
    ["--wavelet starlet", "--stationary --wavelet bior4.4", "--packets --wavelet rbio3.1 --dims 1"],
)
def test_noise_level_is_scaled_per_band(run_on_array, options):
    x = 5 * make_noise(*((300_000,) if "packets" in options else (600, 600)), dtype=float)
    result = run_on_array(
        x, "dwt", "--levels", 3, *options.split(), "then", "threshold", "--value", "2sigma"
    )
    for band in list(result.values())[2:]:
        assert (band != 0).mean() == pytest.approx(0.0455, abs=0.008)


def make_color_image():
    shapes = ndimage.gaussian_filter(make_noise(150, 180, dtype=float), 6) > 0
    return np.stack([80 + 90 * shapes, 70 + 100 * shapes, 100 + 70 * shapes], -1)


@pytest.mark.parametrize("kind", ["--stationary", "--wavelet=starlet"])
@pytest.mark.parametrize("rule", ["--rule=wiener", "--rule=bayes", "--value=30", "--keep=0.1"])
def test_fused_chain_equals_pipe(gsig, tmp_path, device, kind, rule):
    Image.fromarray((make_color_image() + 10 * make_noise(150, 180, 3)).astype("u1")).save(
        tmp_path / "x.png"
    )
    env, data = {"GSIG_DEVICE": device}, None
    for args in [["dwt", "x.png", kind], ["threshold", rule], ["idwt"]]:
        data = gsig(*args, stdin=data, env=env).stdout
    chained = gsig("dwt", "x.png", kind, "then", "threshold", rule, "then", "idwt", env=env)
    assert_same(read_arrays(chained)["data"], np.load(io.BytesIO(data))["data"])


def test_color_channels_are_denoised_jointly(gsig, run_on_array, tmp_path, device):
    noisy = (make_color_image() + 15 * make_noise(150, 180, 3)).round().astype("u1")
    Image.fromarray(noisy).save(tmp_path / "x.png")
    args = "--stationary --levels 3 --dims 2 then threshold --rule wiener then idwt".split()
    args += ["--device", device]
    results = (
        read_arrays(gsig("dwt", "x.png", *args)),
        run_on_array(noisy.transpose(2, 0, 1), "dwt", *args),
    )
    joint, separate = (
        ((result["data"] - make_color_image().transpose(2, 0, 1)) ** 2).mean() for result in results
    )
    assert 10 * np.log10(separate / joint) > 1


def test_fused_denoise_fits_in_less_memory_than_all_bands(gsig, tmp_path, device):
    np.save(tmp_path / "x.npy", make_noise(1000, 1000))
    args = [
        "dwt",
        "x.npy",
        "--stationary",
        "--wavelet",
        "haar",
        "--max-memory",
        "45M",
        "--device",
        device,
    ]
    assert "memory" in gsig.expect_error(*args)
    assert (
        read_arrays(gsig(*args, "then", "threshold", "--rule", "wiener", "then", "idwt"))[
            "data"
        ].std()
        < 0.3
    )


@pytest.mark.parametrize(
    ("shape", "options", "size"),
    [
        ((30, 40), "--stationary", (160, 90)),
        ((30, 40), "--wavelet=starlet", (120, 60)),
        ((999,), "--stationary", (1200, 700)),
        ((999,), "--packets", (1200, 700)),
    ],
)
def test_each_transform_renders_figure_of_expected_size(gsig, tmp_path, shape, options, size):
    gsig("dwt", options, "--levels", 3, "-o", "x.png", stdin=encode_npy(make_noise(*shape)))
    assert Image.open(tmp_path / "x.png").size == size


@pytest.mark.parametrize(
    ("command", "code", "expected_error"),
    [
        ("dwt --stationary --packets", 2, "does not go with"),
        ("dwt --stationary --wavelet cdf97", 2, "bior4.4"),
        ("dwt --stationary --boundary smooth", 2, "takes --boundary"),
        ("dwt --packets --levels 11", 2, "10 --levels at most"),
        ("dwt --packets", 1, "is for signals"),
        ("dwt --stationary then idwt --drop-levels 1", 1, "halves each level"),
        ("dwt then threshold --keep 0.1 --sigma 2", 2, "--sigma is for --rule"),
        ("dwt then threshold --rule wiener --shrink hard", 2, "leave out --shrink"),
    ],
)
def test_invalid_request_fails_with_one_line_error(gsig, command, code, expected_error):
    assert expected_error in gsig.expect_error(
        *command.split(), code=code, stdin=encode_npy(make_noise(40, 40))
    )
