"""eigs and sparse matrix formats, against NumPy, SciPy and scikit-learn."""

import io
from itertools import pairwise

import numpy as np
import pytest
from helpers import assert_close
from scipy import sparse, spatial
from scipy.io import mmwrite, savemat


def make_hermitian(shape, dtype="f8"):
    parts = np.random.default_rng(0).normal(size=(2, *shape))
    a = parts[0] + 1j * parts[1] if np.dtype(dtype).kind == "c" else parts[0]
    return (a + a.conj().swapaxes(-1, -2)).astype(dtype)


def make_random_sparse(order, dtype="f8"):
    is_nonzero = np.random.default_rng(1).random((order, order)) < 4 / order
    return sparse.csr_array(make_hermitian((order, order), dtype) * (is_nonzero | is_nonzero.T))


def make_knn_graph(points):
    nearest = spatial.KDTree(points).query(points, 11)[1][:, 1:]
    starts = np.arange(0, nearest.size + 1, 10)
    graph = sparse.csr_array((np.ones(nearest.size), nearest.ravel(), starts), (len(points),) * 2)
    return (graph + graph.T) / 2


def compute_laplacian(graph):
    return (sparse.diags_array(graph.sum(1)) - graph).tocsr()


def make_path_graph(order):
    return sparse.diags_array([1.0, 1.0], offsets=[-1, 1], shape=(order, order)).tocsr()


def make_star_graph(order):
    hub = sparse.csr_array(([30.0] * order, ([0] * order, range(order))), (order, order))
    return hub + hub.T + make_random_sparse(order)


def assert_eigenpairs(result, a, count, smallest=False, tolerance=1e-9):
    expected = np.linalg.eigvalsh(a.astype("c16" if np.iscomplexobj(a) else "f8"))
    values, vectors, scale = result["values"], result["vectors"], max(abs(expected).max(), 1)
    expected = (expected if smallest else expected[..., ::-1])[..., :count]
    np.testing.assert_allclose(values, expected, 0, tolerance * scale)
    np.testing.assert_allclose(a @ vectors, vectors * values[..., None, :], 0, tolerance * scale)
    assert abs(vectors.conj().swapaxes(-1, -2) @ vectors - np.eye(count)).max() < tolerance
    assert (vectors.real.max(-2) >= abs(vectors).max(-2) - tolerance).all()


@pytest.fixture
def run_eigs(gsig, tmp_path, device):
    def call(a, *args):
        name = "a.npz" if sparse.issparse(a) else "a.npy"
        (sparse.save_npz if sparse.issparse(a) else np.save)(tmp_path / name, a)
        process = gsig("eigs", name, *args, "--device", device, "--to", "npz")
        return dict(np.load(io.BytesIO(process.stdout)), notes=process.stderr)

    return call


@pytest.mark.parametrize("dtype", ["f4", "c16"])
@pytest.mark.parametrize("shape", [(1, 1), (2, 3, 9, 9), (2, 70, 70)])
@pytest.mark.parametrize("smallest", [False, True])
def test_dense_eigenpairs_equal_numpy(run_eigs, dtype, shape, smallest):
    a = make_hermitian(shape, dtype)
    result = run_eigs(a, *["--smallest"] * smallest)
    assert result["vectors"].dtype == dtype
    assert_eigenpairs(result, a, min(6, shape[-1]), smallest, 1e-6 if dtype == "f4" else 1e-12)


SPARSE = {
    "scattered": (make_random_sparse(500), 8, False),
    "complex": (make_random_sparse(300, "c16"), 3, True),
    "many": (make_random_sparse(300), 50, True),
    "tiny": (make_random_sparse(5), 5, False),
    "all but spanned": (make_random_sparse(17), 8, False),
    "path": (compute_laplacian(make_path_graph(700)), 4, True),
    "grid, with repeats": (
        compute_laplacian(sparse.kronsum(make_path_graph(25), make_path_graph(25))),
        10,
        True,
    ),
    "five pieces": (compute_laplacian(sparse.block_diag([make_path_graph(60)] * 5)), 8, True),
    "more pieces than vectors": (
        compute_laplacian(sparse.block_diag([make_path_graph(12)] * 50)),
        4,
        True,
    ),
    "hub": (make_star_graph(600), 5, False),
    "low rank": (sparse.diags_array([3.0, 2] + [0] * 200).tocsr(), 4, False),
    "identity": (sparse.eye_array(100, format="csr"), 3, False),
    "zero": (sparse.csr_array((40, 40)), 2, False),
    "graded": (sparse.diags_array(np.logspace(0, -9, 300)).tocsr() * 1e40, 20, False),
}


@pytest.mark.parametrize("name", SPARSE)
def test_sparse_eigenpairs_equal_numpy(run_eigs, name):
    a, count, smallest = SPARSE[name]
    assert_eigenpairs(
        run_eigs(a, "--count", count, *["--smallest"] * smallest), a.toarray(), count, smallest
    )


def save_mat_73(name, a):
    import h5py

    a = a.tocsc()
    with h5py.File(name, "w", userblock_size=512) as file:
        group = file.create_group("W")
        group.attrs.update(MATLAB_class=np.bytes_("double"), MATLAB_sparse=np.uint64(a.shape[0]))
        pairs = [("real", "f8"), ("imag", "f8")]
        group["data"] = a.data.view(pairs) if np.iscomplexobj(a) else a.data
        group["ir"], group["jc"] = a.indices.astype("u8"), a.indptr.astype("u8")
    with name.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


def make_duplicate_coo(a):
    a = a.tocoo()
    return sparse.coo_array((np.tile(a.data / 2, 2), np.tile(a.coords, 2)), a.shape)


def make_unsorted_csr(a):
    order = np.concatenate([np.tile(np.arange(*ends)[::-1], 2) for ends in pairwise(a.indptr)])
    return sparse.csr_array((a.data[order] / 2, a.indices[order], 2 * a.indptr), a.shape)


WRITERS = {
    "csr.npz": lambda name, a: sparse.save_npz(name, make_unsorted_csr(a)),
    "csc.npz": lambda name, a: sparse.save_npz(name, sparse.csc_matrix(a), compressed=False),
    "coo.npz": lambda name, a: sparse.save_npz(name, make_duplicate_coo(a)),
    "general.mtx": lambda name, a: mmwrite(name, a, "a comment", symmetry="general"),
    "triangle.mtx": lambda name, a: mmwrite(name, a),
    "dense.mtx": lambda name, a: mmwrite(name, a.toarray()),
    "plain.mat": lambda name, a: savemat(name, {"W": a, "k": 3}),
    "packed.mat": lambda name, a: savemat(name, {"W": a}, do_compression=True),
    "field.mat": lambda name, a: savemat(name, {"Problem": {"A": a}}, do_compression=True),
    "hdf5.mat": save_mat_73,
}


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("dtype", ["f8", "c16"])
def test_each_file_format_yields_same_eigenpairs(gsig, tmp_path, name, dtype):
    a = make_random_sparse(60, dtype)
    WRITERS[name](tmp_path / name, a)
    assert_eigenpairs(np.load(io.BytesIO(gsig("eigs", name).stdout)), a.toarray(), 6)


def test_logical_and_pattern_entries_are_read_as_ones(gsig, tmp_path):
    savemat(tmp_path / "a.mat", {"W": make_path_graph(30).astype(bool)})
    mmwrite(tmp_path / "a.mtx", make_path_graph(30), field="pattern")
    for name in "a.mat", "a.mtx":
        assert_eigenpairs(
            np.load(io.BytesIO(gsig("eigs", name).stdout)), make_path_graph(30).toarray(), 6
        )


@pytest.mark.parametrize("sign", [1, -1])
def test_dense_matrix_market_preserves_rows_and_signs(gsig, tmp_path, sign):
    a = np.arange(9.0).reshape(3, 3)
    a = a[:2] if sign > 0 else a - a.T
    mmwrite(tmp_path / "a.mtx", a)
    assert_close(np.load(io.BytesIO(gsig("convert", "a.mtx", "--to", "npy").stdout)), a, 0)


def test_clustering_separates_concentric_rings(run_eigs):
    rng = np.random.default_rng(0)
    ring = rng.permutation(3000) % 2
    points = (1 + ring) * np.exp(2j * np.pi * rng.random(3000))
    graph = make_knn_graph(points.view("f8").reshape(-1, 2) + rng.normal(0, 0.08, (3000, 2)))
    result = run_eigs(graph, "--clusters", 2)
    assert result["index"].tolist() == list(range(3000))
    assert result["cluster"].tolist() == (1 + (ring != ring[0])).tolist()
    assert result["notes"] == ""


@pytest.mark.parametrize("make_matrix", [np.asarray, sparse.csr_array])
def test_clusters_of_connected_blobs_match_scikit_learn(run_eigs, make_matrix):
    cluster = pytest.importorskip("sklearn.cluster")
    rng = np.random.default_rng(0)
    points = 7 * np.eye(4)[rng.integers(0, 4, 200)] + rng.normal(size=(200, 4))
    affinity = np.exp(-spatial.distance.cdist(points, points, "sqeuclidean") / 8)
    expected = cluster.spectral_clustering(affinity, n_clusters=4, random_state=0)
    actual = run_eigs(make_matrix(affinity), "--clusters", 4)["cluster"]
    assert (np.equal.outer(actual, actual) == np.equal.outer(expected, expected)).all()


@pytest.mark.parametrize("make_matrix", [sparse.csr_array.toarray, sparse.csr_array])
def test_more_components_than_clusters_are_rejected(run_eigs, make_matrix):
    graph = sparse.csr_array(sparse.block_diag([make_path_graph(20)] * 3))
    with pytest.raises(AssertionError, match="more than 2 connected components"):
        run_eigs(make_matrix(graph), "--clusters", 2)


@pytest.mark.parametrize(
    ("a", "command", "expected_error"),
    [
        (np.array([np.eye(3), np.tri(3)]), "", "matrix (1,) of the batch is not symmetric"),
        (np.array([[1, 1j], [1j, 1]]), "", "not Hermitian"),
        (sparse.csr_array(np.tri(3)), "", "not symmetric: compare elements (1, 0) and (0, 1)"),
        (sparse.csr_array([[0.0, 1, 2], [2, 0, 0], [1, 0, 0]]), "", "not symmetric"),
        (np.ones((2, 3)), "", "square"),
        (np.eye(3), "--count 4", "more than its 3 rows"),
        (
            make_path_graph(3000),
            "--iterations 100",
            "0 of the 6 eigenpairs converged in 100 iterations",
        ),
        (sparse.block_diag([make_path_graph(4), [[1]]], "csr"), "--clusters 2", "node 4"),
        (compute_laplacian(make_path_graph(4)), "--clusters 2", "negative"),
        (sparse.eye_array(3, format="dia"), "", ".tocsr()"),
        (make_path_graph(4) * np.nan, "", "NaN"),
    ],
)
def test_invalid_matrix_is_rejected(gsig, tmp_path, a, command, expected_error):
    with (tmp_path / "a").open("wb") as file:
        (sparse.save_npz if sparse.issparse(a) else np.save)(file, a)
    assert expected_error in gsig.expect_error("eigs", "a", *command.split())


@pytest.mark.parametrize(
    ("text", "expected_error"),
    [
        ("real general\n2 2 2\n1 1 1.000000\n", "truncated"),
        ("real general\n2 2 1\n1 1 1\n2 2 1\n", "line 4 is one entry more"),
        ("real general\n2 2 1\n0 1 1\n", "line 3 is outside"),
        ("real general\n2 2 1\n1 1 1,5\n", "line 3 is not 3"),
        ("pattern general\n2 2 1\n1 1 7\n", "line 3 is not 2"),
        ("real symmetric\n2 2 2\n1 2 1\n2 1 1\n", "one triangle"),
        ("real upper\n2 2 0\n", "first line"),
    ],
)
def test_damaged_matrix_market_is_rejected(gsig, text, expected_error):
    assert expected_error in gsig.expect_error(
        "eigs", stdin=f"%%MatrixMarket matrix coordinate {text}".encode()
    )


def test_index_outside_matrix_is_rejected(gsig, tmp_path):
    np.savez(
        tmp_path / "a.npz", format="csr", shape=[2, 2], data=[1], indices=[2], indptr=[0, 1, 1]
    )
    assert "damaged" in gsig.expect_error("eigs", "a.npz")


def test_other_stages_reject_sparse_input(gsig, tmp_path):
    mmwrite(tmp_path / "a.mtx", make_path_graph(4))
    np.save(tmp_path / "x.npy", np.ones(6))
    for command in "cwt a.mtx", "solve a.mtx", "calc x.npy a.mtx -e a+b", "convert a.mtx then eigs":
        assert "only eigs takes" in gsig.expect_error(*command.split())
    assert b"sparse" in gsig("info", "a.mtx").stdout


def test_multiple_variables_require_array_option(gsig, tmp_path):
    savemat(tmp_path / "a.mat", {"W": make_path_graph(9), "D": np.eye(9)})
    assert "--array" in gsig.expect_error("eigs", "a.mat")
    for name, a in ("W", make_path_graph(9).toarray()), ("D", np.eye(9)):
        assert_eigenpairs(np.load(io.BytesIO(gsig("eigs", "a.mat", "--array", name).stdout)), a, 6)


@pytest.mark.parametrize("name", ["a.mtx", "a.npz", "a.mat"])
def test_sparse_formats_share_info_and_error_output(gsig, tmp_path, name):
    matrix = sparse.csr_array(np.diag([1.0, 2, 3, 4]))
    mmwrite(tmp_path / "a.mtx", matrix)
    sparse.save_npz(tmp_path / "a.npz", matrix)
    savemat(tmp_path / "a.mat", {"a": matrix})
    assert b"float64 (4, 4), with 4 entries" in gsig("info", name).stdout
    assert "only eigs takes" in gsig.expect_error("convert", name)
