"""End-to-end workflows on real recordings, against reference values computed in float64."""

import csv
import shlex

import numpy as np
import pytest
from helpers import list_files, read_arrays, read_meta, read_table
from PIL import Image
from scipy import ndimage


@pytest.fixture
def run_job(gsig, tmp_path, data_directory, device):
    for entry in data_directory.iterdir():
        (tmp_path / entry.name).symlink_to(entry)
    return lambda line: gsig(*shlex.split(line), "--device", device)


TRIALS = """cut eeg/visual.edf --at events --label square --span=-1s:2s
    then cwt --wavelet amor --fmin 4.9 --fmax 40"""


@pytest.mark.parametrize(
    ("remaining_args", "sign", "expected"),
    [
        ("then reduce --itc segment", 1, (0.458, 13.2, 0.219)),
        (
            "--values power then reduce --mean segment "
            "then normalize --baseline=-0.4s:-0.1s --decibels",
            -1,
            (-5.15, 7.58, 0.438),
        ),
    ],
)
def test_eeg_event_related_response_matches_reference(
    run_job, tmp_path, remaining_args, sign, expected
):
    arrays = read_arrays(run_job(f"{TRIALS} {remaining_args}"))
    assert arrays["cfs"].shape == (8, 31, 384)
    first_second = arrays["cfs"][..., 128:256]
    channel, row, column = np.unravel_index(np.argmax(sign * first_second), first_second.shape)
    assert channel == 4
    assert (first_second[channel, row, column], arrays["freq"][row], column / 128) == pytest.approx(
        expected, rel=2e-3
    )
    run_job(f"{TRIALS} {remaining_args} -o figure.png")
    assert Image.open(tmp_path / "figure.png").size == (1200, 700)


def test_birdsong_syllables_are_detected_and_rendered(run_job, tmp_path):
    run_job(
        """cwt finch/ --fmin 500 --fmax 12000 --step 16 then normalize --baseline median --decibels
        then regions --above 12 --min-area 200 --to raven -o tables/"""
    )
    run_job(
        "cut finch/0.wav --at tables/0.txt "
        "then cwt --plain --size 224x224 -o 'calls/{}-{segment}.png'"
    )
    boxes = {
        f"{i}.wav": np.loadtxt(
            tmp_path / f"tables/{i}.txt", delimiter="\t", skiprows=1, usecols=(3, 4)
        )
        for i in (0, 1)
    }
    assert [len(table) for table in boxes.values()] == [31, 52]
    for syllable in csv.DictReader((tmp_path / "finch-syllables.csv").read_text().splitlines()):
        begin, end = boxes[syllable["file"]].T
        assert ((begin < float(syllable["end"])) & (end > float(syllable["begin"]))).any()
    assert set(list_files(tmp_path / "calls")) == {f"0-{i}.png" for i in range(1, 32)}


def test_delay_between_sensors_matches_reference(run_job):
    delay = read_table(
        run_job(
            "xcorr microphones/4.wav microphones/3.wav "
            "--normalize phat --fmin 7000 --fmax 10000 --peak"
        )
    )
    assert delay["seconds"] == pytest.approx([0.0325], abs=5e-5)
    strain_delay = read_table(
        run_job("""normalize ligo/H1.hdf5 --array strain/Strain --fs 4096 --whiten 4s
        then conv -k bandpass:43:300 then cut --where time=16.3s:16.5s
        then xcorr --with ligo/L1.hdf5 --both --normalize pearson --abs --peak""")
    )
    assert strain_delay["seconds"] == pytest.approx([0.0073], abs=3e-4)
    assert strain_delay["value"] < -0.6


NINO = "cwt recordings/nino3.dat --fs 4 --time-unit year --wavelet amor --norm l2 --values power"


def test_nino3_power_peaks_near_four_year_period(run_job, tmp_path):
    line = f"{NINO} --t0 1871 --significance 0.95 --lag1 0.72"
    arrays = read_arrays(run_job(line))
    assert len(arrays["freq"]) == 62
    above = arrays["cfs"] > arrays["significance"][:, None]
    assert above.mean() == pytest.approx(0.061, abs=5e-4)
    (peak,) = read_table(run_job(f"{NINO} then reduce --mean time then peaks --top 1"))
    assert (1 / peak["freq"], peak["value"]) == pytest.approx((3.58, 2.606), rel=1e-3)
    run_job(f"{line} --period -o nino3.png")
    assert Image.open(tmp_path / "nino3.png").size == (1200, 700)


def test_baltic_ice_is_in_antiphase_with_arctic_oscillation(run_job, tmp_path):
    line = "coherence climate/jao.txt climate/jbaltic.txt --time-unit year --significance 0.95"
    process = run_job(line)
    arrays = read_arrays(process)
    assert arrays["coherence"].shape == (52, 147)
    assert read_meta(process)["start"] == 1851
    band = (arrays["freq"] >= 1 / 16) & (arrays["freq"] <= 1 / 8)
    assert arrays["coherence"][band].mean() == pytest.approx(0.643, abs=1e-3)
    mean_phase = np.angle(np.exp(1j * arrays["phase"][band]).mean(), deg=True)
    assert mean_phase == pytest.approx(-179, abs=0.5)
    run_job(f"{line} --period -o coherence.png")
    assert Image.open(tmp_path / "coherence.png").size == (1200, 700)


def test_bearing_envelope_spectrum_peaks_at_outer_race_frequency(run_job):
    process = run_job(
        """conv machine/outer-race.mat analytic:2000:4000 --array bearing.gs --fs 48828
        then calc -e 'abs(a)' then spectrum then cut --where freq=40:500 then peaks --top 1"""
    )
    assert read_table(process)["freq"] == pytest.approx([80.0], abs=0.05)


def test_deconvolved_stack_yields_calibrated_spot_positions(run_job, tmp_path):
    run_job("""deconv scans/spots.tif -k gauss:0.3um,0.12um,0.12um --channel 1
        then peaks --above 5sigma --subpixel -o spots.csv""")
    spots = np.genfromtxt(tmp_path / "spots.csv", delimiter=",", names=True)
    for axis, size in {"z": 0.4, "y": 0.0941, "x": 0.0941}.items():
        np.testing.assert_allclose(spots[f"{axis}_um"], size * spots[axis], rtol=1e-3)
    run_job("reduce scans/spots.tif --channel 1 --max z --mark spots.csv -o spots.png")
    assert Image.open(tmp_path / "spots.png").height == 900


def test_cylinder_wake_velocity_matches_reference(run_job, tmp_path):
    line = """xcorr karman/ --with next --window 32 --passes 3 --mask karman-mask.png
        --spacing 0.288mm --fs 400 --grid then reduce --mean file"""
    field = read_arrays(run_job(line))
    y, x = (32 + 16 * np.arange(size) for size in field["dx"].shape)
    assert np.nanmedian(field["dx"][:, x > 850]) == pytest.approx(-1.64, abs=0.01)
    assert np.nanmedian(field["vx"][:, x > 850]) == pytest.approx(-189, abs=1)
    cylinder = np.asarray(Image.open(tmp_path / "karman-mask.png"))[np.ix_(y, x)] == 0
    assert cylinder.sum() > 30
    assert np.isnan(field["dx"][cylinder]).all()
    run_job(f"{line} -o wake.png")
    assert Image.open(tmp_path / "wake.png").width > 1000


def test_fmri_smoothing_in_millimetres_matches_scipy(run_job, tmp_path):
    nibabel = pytest.importorskip("nibabel")
    run_job("conv scans/fmri.nii.gz gauss:fwhm=6mm --boundary symmetric -o smooth.nii.gz")
    scan, smooth = (
        nibabel.load(tmp_path / name) for name in ("scans/fmri.nii.gz", "smooth.nii.gz")
    )
    sigmas = [*(6 / np.sqrt(8 * np.log(2)) / np.array(scan.header.get_zooms()[:3])), 0]
    np.testing.assert_allclose(
        smooth.get_fdata(), ndimage.gaussian_filter(scan.get_fdata(), sigmas), atol=0.01
    )
    np.testing.assert_allclose(smooth.affine, scan.affine)
    run_job("cut smooth.nii.gz --where time=0 --where z=12 --cmap gray -o slice.png")


def test_detected_stars_match_source_catalog(run_job, tmp_path):
    run_job("""conv scans/sky.fits gauss:1 --boundary symmetric
        then regions --above 4sigma --min-area 5 -o sources.csv""")
    actual, expected = (
        np.genfromtxt(tmp_path / name, delimiter=",", names=True)
        for name in ("sources.csv", "scans/sky-sources.csv")
    )
    assert len(actual) == 63
    distances = np.hypot(actual["y"] - expected["y"][:, None], actual["x"] - expected["x"][:, None])
    assert (distances.min(1) <= 2).sum() >= 55
    run_job("convert scans/sky.fits --clim 1%:99.5% --mark sources.csv -o sky.png")


@pytest.mark.parametrize(("rule", "decibels"), [("wiener", 28.6), ("bayes", 28.3)])
def test_denoising_reaches_expected_psnr(run_job, tmp_path, rule, decibels):
    clean = np.asarray(Image.open(tmp_path / "images/camera.png"), "f4")
    noisy = clean + 25 * np.random.default_rng(0).standard_normal(clean.shape, "f4")
    for directory, image in {"clean": clean, "noisy": noisy}.items():
        (tmp_path / directory).mkdir()
        np.save(tmp_path / directory / "camera.npy", image)
    run_job(
        f"""dwt noisy/ --wavelet sym4 --levels 4 --stationary then threshold --rule {rule} then idwt
        then calc --with clean/ -e '(a-b)^2' then reduce --mean all
        then calc -e '10*log10(255^2/a)' -o psnr.csv"""
    )
    assert float((tmp_path / "psnr.csv").read_text().split(",")[-1]) == pytest.approx(
        decibels, abs=0.1
    )
