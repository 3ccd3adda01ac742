"""threshold against PyWavelets, scikit-image and the rules' definitions."""

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

pywt = pytest.importorskip("pywt")


def make_noisy_scene(*channels):
    y, x = np.mgrid[:255, :300]
    clean = 110 + 50 * np.sin(x / 17) * np.cos(y / 23) + 40 * (np.hypot(x - 150, y - 120) < 70)
    clean = np.broadcast_to(clean, (*channels, *clean.shape))
    noise = np.random.default_rng(1).normal(size=clean.shape)
    return clean, (clean + 15 * noise).round().clip(0, 255).astype(np.uint8)


def get_detail_bands(bands):
    return {name: band for name, band in bands.items() if name.startswith("detail")}


@pytest.mark.parametrize(
    ("rule", "method"), [("bayes", "BayesShrink"), ("universal", "VisuShrink")]
)
@pytest.mark.parametrize("channels", [(), (3,)])
def test_denoising_matches_scikit_image(gsig, tmp_path, device, rule, method, channels):
    restoration = pytest.importorskip("skimage.restoration")
    clean, noisy = (np.moveaxis(a, 0, -1) if channels else a for a in make_noisy_scene(*channels))
    Image.fromarray(noisy).save(tmp_path / "noisy.png")
    device_args = ["--device", device]
    bands = gsig("dwt", "noisy.png", "--wavelet", "sym4", *device_args).stdout
    shrunk = gsig("threshold", "--rule", rule, *device_args, stdin=bands).stdout
    gsig("idwt", "-o", "clean.png", *device_args, stdin=shrunk)
    actual = np.array(Image.open(tmp_path / "clean.png")).astype(float)
    expected = 255 * restoration.denoise_wavelet(
        noisy,
        wavelet="sym4",
        wavelet_levels=5,
        method=method,
        channel_axis=-1 if channels else None,
    )
    assert np.abs(actual - expected).max() < 0.6
    assert (
        abs(10 * np.log10(np.mean((actual - clean) ** 2) / np.mean((expected - clean) ** 2))) < 0.1
    )

    chain = ["--wavelet", "sym4", "then", "threshold", "--rule", rule, "then", "idwt"]
    gsig("dwt", "noisy.png", *chain, *device_args, "-o", "chained.png")
    assert (tmp_path / "chained.png").read_bytes() == (tmp_path / "clean.png").read_bytes()


@pytest.mark.parametrize("shrink", ["soft", "hard"])
def test_value_threshold_applies_only_to_detail_bands(run_on_array, shrink):
    x = make_noisy_scene()[1].astype(float)
    before = run_on_array(x, "dwt")
    after = run_on_array(x, "dwt", "then", "threshold", "--value", 9, "--shrink", shrink)
    np.testing.assert_array_equal(after["approx"], before["approx"])
    for name, band in get_detail_bands(before).items():
        np.testing.assert_allclose(after[name], pywt.threshold(band, 9, shrink), atol=1e-12)


def test_keep_retains_largest_details_per_channel(run_on_array, device):
    x = np.random.default_rng(0).normal(size=(2, 5000)) * [[1], [100]]
    before, after = (
        np.concatenate(
            list(
                get_detail_bands(
                    run_on_array(x, "dwt", "--dims", 1, "--wavelet", "db4", *extra_args)
                ).values()
            ),
            axis=1,
        )
        for extra_args in ([], ["then", "threshold", "--keep", 0.1, "--device", device])
    )
    minimum = np.sort(np.abs(before))[:, [-round(0.1 * before.shape[1])]]
    np.testing.assert_allclose(after, before * (np.abs(before) >= minimum), rtol=1e-9)


def compute_noise_gain(wavelet, level, letter):
    """Returns the norm of the filter equivalent to the cascade at `level`."""
    equivalent = pywt.Wavelet({"cdf97": "bior4.4", "cdf53": "bior2.2"}.get(wavelet, wavelet))
    scale = 2**0.5 if wavelet.startswith("cdf") else 1
    low, high = np.divide(equivalent.dec_lo, scale), np.multiply(equivalent.dec_hi, scale)
    cascade = high if letter == "d" else low
    for _ in range(level - 1):
        cascade = np.convolve(np.kron(cascade, [1, 0]), low)
    return np.linalg.norm(cascade)


@pytest.mark.parametrize("wavelet", ["cdf97", "cdf53", "bior3.1", "db2"])
def test_universal_threshold_scales_with_band_noise_gain(run_on_array, wavelet):
    x = np.random.default_rng(0).normal(0, 1e5, (200, 300)).round()
    # These spikes exceed the threshold in every band, so their shrinkage equals the threshold.
    x[100, 100:200:37] += 1e9
    options = ["--wavelet", wavelet, "--levels", 3]
    before = run_on_array(x, "dwt", *options)
    after = run_on_array(x, "dwt", *options, "then", "threshold", "--rule", "universal")
    finest = np.abs(before["detail1_dd"])  # bior3.1 gives zeros along a mirrored edge
    sigma = np.median(finest[finest > 1e-3]) / 0.6745 / compute_noise_gain(wavelet, 1, "d") ** 2
    for name, band in get_detail_bands(before).items():
        gain = np.prod([compute_noise_gain(wavelet, int(name[6]), letter) for letter in name[8:]])
        expected = sigma * gain * np.sqrt(2 * np.log(x.size))
        assert np.abs(band - after[name]).max() == pytest.approx(expected, rel=1e-5), name


def test_image_of_one_row_is_denoised_as_that_signal(run_on_array):
    x = np.random.default_rng(0).normal(size=3000) + 30 * np.sin(np.arange(3000) / 3)
    chain = ["dwt", "then", "threshold", "--rule", "universal", "then", "idwt"]
    np.testing.assert_allclose(
        run_on_array(x[None], *chain)["data"][0], run_on_array(x, *chain)["data"], atol=1e-9
    )


def test_plain_and_complex_data_shrink_by_magnitude(run_on_array):
    z = np.array([3 + 4j, -0.3j, 0, -2])
    np.testing.assert_allclose(
        run_on_array(z, "threshold", "--value", 1)["data"], [2.4 + 3.2j, 0, 0, -1]
    )
    np.testing.assert_array_equal(
        run_on_array(z, "threshold", "--keep", 0.5)["data"], [3 + 4j, 0, 0, -2]
    )
    np.testing.assert_array_equal(
        run_on_array(z.real, "threshold", "--value", 2)["data"], [1, 0, 0, 0]
    )


def test_zero_input_yields_zeros(run_on_array):
    restored = run_on_array(
        np.zeros(64), "dwt", "then", "threshold", "--rule", "bayes", "then", "idwt"
    )["data"]
    np.testing.assert_array_equal(restored, np.zeros(64))


@pytest.mark.parametrize(
    ("args", "code", "expected_error"),
    [
        ([], 2, "one of --value"),
        (["--value", 1, "--keep", 0.5], 2, "one of --value"),
        (["--keep", 10], 2, "write 0.1"),
        (["--rule", "bayes"], 1, "gsig dwt"),
    ],
)
def test_invalid_threshold_options_are_rejected(gsig, tmp_path, args, code, expected_error):
    np.save(tmp_path / "x.npy", np.ones(9))
    assert expected_error in gsig.expect_error(
        "threshold", "x.npy", *args, "-o", "out.npy", code=code
    )


def test_largest_integer_detail_preserves_its_sign(gsig, tmp_path, run_on_array, device):
    bands = run_on_array(np.arange(8), "dwt", "--wavelet", "cdf53", "--levels", 1)
    np.savez(tmp_path / "edited.npz", **bands | {"detail1": np.full(4, 2**63 - 1)})
    options = ["--value", 1, "--shrink", "hard", "--device", device]
    gsig("threshold", "edited.npz", *options, "-o", "out.npz")
    assert np.load(tmp_path / "out.npz")["detail1"].tolist() == [2**63 - 1] * 4


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_keep_ranks_coefficients_by_synthesis_energy(run_on_array, rng, device, dtype):
    x = ndimage.gaussian_filter(rng.normal(size=(96, 128)), 1.5).astype(dtype)
    args = ["dwt", "--levels", 3, "--device", device]
    before, after = (
        run_on_array(x, *args),
        run_on_array(x, *args, "then", "threshold", "--keep", 0.1),
    )

    def compute_gain(level, letter):
        """Returns the norm of one coefficient's synthesis function, with JPEG 2000 band scaling."""
        bands = pywt.wavedec(np.zeros(512), "bior4.4", "periodization", level)
        bands[letter == "d"][20] = 2 ** ((level - 2 * (letter == "d")) / 2)
        return np.linalg.norm(pywt.waverec(bands, "bior4.4", "periodization"))

    names = [name for name in before if name.startswith("detail")]
    magnitudes = np.concatenate(
        [
            np.abs(before[n]).ravel()
            * compute_gain(int(n[6]), n[8])
            * compute_gain(int(n[6]), n[9])
            for n in names
        ]
    )
    retained = np.concatenate([after[name].ravel() != 0 for name in names])
    assert retained.sum() == round(0.1 * retained.size)
    assert magnitudes[retained].min() > magnitudes[~retained].max() * (1 - 1e-6)


def test_keep_reaches_expected_psnr_on_photograph(gsig, data_directory, tmp_path):
    photo = data_directory / "images" / "camera.png"
    gsig("convert", photo, "-o", "a.npy")
    gsig("dwt", photo, *["then", "threshold", "--keep", "0.05", "then", "idwt", "-o", "b.npy"])
    error = np.load(tmp_path / "b.npy") - np.load(tmp_path / "a.npy")
    assert 10 * np.log10(255**2 / (error**2).mean()) > 31
