"""pca, against scikit-learn."""

import io

import numpy as np
import pytest
from helpers import assert_close, read_meta
from PIL import Image
from scipy.io import savemat, wavfile


def make_mixture(channels, *shape):
    rng = np.random.default_rng(0)
    return (
        np.tensordot(rng.normal(size=(channels, channels)), rng.normal(size=(channels, *shape)), 1)
        + 1e4
    )


@pytest.mark.parametrize("shape", [(5, 150_000), (12, 30, 20), (520, 900)])
@pytest.mark.parametrize("whiten", [False, True])
def test_components_equal_scikit_learn(run_on_array, device, shape, whiten):
    decomposition = pytest.importorskip("sklearn.decomposition")
    x = make_mixture(*shape)
    model = decomposition.PCA(3, whiten=whiten, svd_solver="full")
    expected = model.fit_transform(x.reshape(len(x), -1).T).T.reshape(3, *shape[1:])
    result = run_on_array(x, "pca", "--count", 3, *["--whiten"] * whiten, "--device", device)
    assert_close(result["data"], expected, 1e-9)
    assert_close(result["vectors"], model.components_, 1e-9)
    assert_close(result["variance"], model.explained_variance_ratio_, 1e-11)


def test_complex_components_are_uncorrelated(run_on_array, device):
    x = make_mixture(4, 2000).astype("f4").view("c8")
    result = run_on_array(x, "pca", "--device", device)
    centred = x - x.mean(1, "c16", keepdims=True)
    assert_close(result["data"], result["vectors"] @ centred, 1e-6)
    assert_close(np.cov(result["data"]), np.diag(np.linalg.eigvalsh(np.cov(centred))[::-1]), 1e-6)


def test_segments_share_their_components(run_on_array):
    x = make_mixture(3, 600)
    unsegmented = run_on_array(x, "pca")["data"]
    segmented = run_on_array(x, "cut", "--dims", 1, "--every", 100, "then", "pca")["data"]
    assert_close(segmented, unsegmented.reshape(3, 6, 100).swapaxes(0, 1), 1e-9)


def test_output_preserves_signal_rate_and_axes(gsig, tmp_path):
    wavfile.write(tmp_path / "x.wav", 500, (99 * (make_mixture(3, 900).T - 1e4)).astype("i2"))
    process = gsig("pca", "x.wav", "--count", 2)
    assert read_meta(process)["rate"] == 500
    assert gsig("convert", "--to", "csv", stdin=process.stdout).stdout.startswith(b"time,pc1,pc2\n")
    assert (
        gsig("cwt", stdin=process.stdout).stdout
        == gsig("pca", "x.wav", "--count", 2, "then", "cwt").stdout
    )


def test_three_components_render_as_figure_not_rgb(gsig, tmp_path):
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (20, 30, 3), "u1")).save(
        tmp_path / "x.png"
    )
    assert Image.open(io.BytesIO(gsig("pca", "x.png", "--to", "png").stdout)).width > 300


def test_tall_unnamed_matrix_is_ambiguous(gsig, tmp_path):
    np.save(tmp_path / "x.npy", make_mixture(3, 50).T)
    assert "--axes time,channel" in gsig.expect_error("pca", "x.npy")
    for axes, channel_count in ("time,channel", 3), ("channel,time", 50):
        process = gsig("pca", "x.npy", "--axes", axes, "--count", 2, "--to", "npz")
        assert np.load(io.BytesIO(process.stdout))["vectors"].shape == (2, channel_count)


def test_pages_of_mat_variable_are_ambiguous(gsig, tmp_path):
    savemat(tmp_path / "x.mat", {"x": np.random.default_rng(0).normal(size=(9, 8, 5))})
    assert "--dims 2" in gsig.expect_error("pca", "x.mat")
    process = gsig("pca", "x.mat", "--dims", 2, "--count", 2, "--to", "npz")
    assert np.load(io.BytesIO(process.stdout))["vectors"].shape == (2, 5)


@pytest.mark.parametrize(
    ("x", "command", "expected_error"),
    [
        (np.arange(9.0), "", "several channels"),
        (make_mixture(3, 9), "--count 4", "do not have 4"),
        (np.full((2, 9), 0.1), "", "constant"),
        (make_mixture(3, 99) - make_mixture(3, 99).mean(0), "--whiten", "use --count 2"),
    ],
)
def test_invalid_request_is_rejected(gsig, tmp_path, x, command, expected_error):
    np.save(tmp_path / "x.npy", x)
    assert expected_error in gsig.expect_error("pca", "x.npy", *command.split())
