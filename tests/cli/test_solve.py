"""solve, against NumPy."""

import numpy as np
import pytest
from helpers import assert_close, get_main_array
from scipy import io, linalg
from scipy.io import loadmat, savemat


def make_random(shape, dtype="f8", seed=0):
    parts = np.random.default_rng(seed).normal(size=(2, *shape))
    return (parts[0] + 1j * parts[1] if np.dtype(dtype).kind == "c" else parts[0]).astype(dtype)


@pytest.fixture
def run_solve(run_on_array, tmp_path, device):
    def call(a, b=None):
        if b is not None:
            np.save(tmp_path / "b.npy", b)
        return run_on_array(a, "solve", *([] if b is None else ["b.npy"]), "--device", device)[
            "data"
        ]

    return call


def compute_residual(a, x, b):
    a, x = a.astype("c16"), x.astype("c16")
    norm = lambda m: np.linalg.norm(m, axis=(-2, -1))  # noqa: E731
    return (norm(a @ x - b) / norm(a) / norm(x)).max()


@pytest.mark.parametrize("dtype", ["f4", "f8", "c8", "c16"])
@pytest.mark.parametrize(
    ("order", "right_hand_sides"), [(3, 0), (13, 4), (32, 0), (32, 1), (29, 33), (33, 2)]
)
def test_residual_is_within_10x_of_lapack(run_solve, dtype, order, right_hand_sides):
    a = make_random((19, order, order), dtype)
    a[:, 0, 0] = 0
    b = (
        make_random((19, order, right_hand_sides), dtype, 1)
        if right_hand_sides
        else np.eye(order, dtype=dtype)
    )
    x = run_solve(a, b if right_hand_sides else None)
    assert x.dtype == dtype
    assert compute_residual(a, x, b) <= 10 * compute_residual(a, linalg.solve(a, b), b)


@pytest.mark.parametrize("dtype", ["f8", "c16"])
def test_large_matrix_is_inverted(run_solve, dtype):
    a = make_random((300, 300), dtype)
    assert_close(run_solve(a), np.linalg.inv(a), 1e-10)


@pytest.mark.parametrize("order", [5, 40])
@pytest.mark.parametrize(("left", "right"), [((), (7,)), ((7,), ()), ((3, 1), (4,))])
def test_batches_broadcast(run_solve, order, left, right):
    a, b = make_random((*left, order, order)), make_random((*right, order, 2), "c16", 1)
    assert_close(run_solve(a, b), np.linalg.solve(a, b), 1e-10)


def test_right_hand_side_valid_as_vectors_and_matrix_is_ambiguous(gsig, tmp_path, run_solve):
    a, b = make_random((4, 4, 4)), make_random((4, 4), seed=1)
    assert_close(run_solve(a, b[None]), np.linalg.solve(a, b[None]), 1e-11)
    assert_close(run_solve(a, b[..., None]), np.linalg.solve(a, b[..., None]), 1e-11)
    np.save(tmp_path / "b.npy", b)
    assert "ambiguous" in gsig.expect_error("solve", "x.npy", "b.npy")


def test_vector_right_hand_side_is_shared_or_per_matrix(run_solve):
    a, b = make_random((7, 4, 4)), make_random((7, 4), seed=1)
    assert_close(run_solve(a, b[0]), np.linalg.solve(a, b[0]), 1e-11)
    assert_close(run_solve(a, b), np.linalg.solve(a, b[..., None])[..., 0], 1e-11)


@pytest.mark.parametrize("dtype", ["f8", "c16"])
def test_overdetermined_systems_use_least_squares(run_solve, dtype):
    a, b = make_random((3, 50, 4), dtype) * [1, 1e6, 1, 1], make_random((3, 50, 2), dtype, 1)
    assert_close(
        run_solve(a, b), np.array([np.linalg.lstsq(a[i], b[i])[0] for i in range(3)]), 1e-9
    )


@pytest.mark.parametrize(("dtype", "order"), [("f4", 3), ("f8", 20), ("c8", 9), ("f8", 50)])
@pytest.mark.parametrize("fault", ["zero", "sum"])
def test_singular_matrix_is_rejected_with_its_index(gsig, tmp_path, device, dtype, order, fault):
    a = np.round(100 * make_random((2, 9, order, order), dtype))
    a[1, 6, :, 2] = 0 if fault == "zero" else a[1, 6, :, 0] + 3 * a[1, 6, :, 1]
    np.save(tmp_path / "a.npy", a)
    np.save(tmp_path / "b.npy", np.zeros(order))
    for args in [], ["b.npy"]:
        message = gsig.expect_error("solve", "a.npy", *args, "--device", device)
        assert "a.npy: matrix (1, 6) of the batch is singular" in message


@pytest.mark.parametrize(("dtype", "order"), [("f4", 4), ("f4", 7), ("f8", 9)])
def test_near_singular_matrix_triggers_warning(gsig, tmp_path, device, dtype, order):
    a = np.array([np.eye(order), linalg.hilbert(order + 1)[1:, 1:]], dtype)
    np.save(tmp_path / "a.npy", a)
    process = gsig("solve", "a.npy", "-o", "x.npy", "--device", device)
    assert "matrix (1,) of the batch is near singular" in process.stderr
    assert_close(np.load(tmp_path / "x.npy"), np.linalg.inv(a.astype("f8")), 1e-2)


@pytest.mark.parametrize("order", [6, 40])
def test_row_or_column_scaling_triggers_no_warning(gsig, tmp_path, device, order):
    a, scales = make_random((order, order)) + 9 * np.eye(order), np.logspace(-8, 8, order)
    np.save(tmp_path / "a.npy", np.array([a * scales, a * scales[:, None]], "f4"))
    assert gsig("solve", "a.npy", "--device", device).stderr == ""


def test_matlab_page_layout_is_preserved(gsig, tmp_path):
    a, b = make_random((4, 4, 3)), make_random((4, 1, 3), seed=1)
    savemat(tmp_path / "system.mat", {"A": a, "b": b})
    gsig("solve", "system.mat", "--array", "A", "--with-array", "b", "-o", "x.mat")
    x = loadmat(tmp_path / "x.mat")["data"]
    assert_close(np.einsum("ijk,jlk->ilk", a, x), b, 1e-12)
    assert "no array 'c'" in gsig.expect_error(
        "solve", "system.mat", "--array", "A", "--with-array", "c"
    )


@pytest.mark.parametrize("right_hand_sides", ["5\n11\n17.5\n", "5,11,17.5\n"])
def test_sequential_first_column_is_not_time(gsig, tmp_path, right_hand_sides):
    (tmp_path / "a.csv").write_text("1,2,0\n2,3,1\n3,2,3.5\n")
    (tmp_path / "b.csv").write_text(right_hand_sides)
    text = gsig("solve", "a.csv", "b.csv", "--to", "csv").stdout.decode()
    assert_close(np.array(text.replace(",", " ").split(), float), np.arange(1.0, 4), 1e-13)


@pytest.mark.parametrize(
    ("a", "b", "expected_error"),
    [
        (np.ones(3), None, "needs a matrix"),
        (make_random((4, 3)), None, "no inverse"),
        (make_random((3, 4)), np.ones(3), "fewer equations"),
        (make_random((3, 3)), np.ones((4, 3)), "a row for each"),
        (make_random((2, 3, 3)), np.ones((5, 3, 1)), "broadcast"),
        (np.ones((5, 2)), np.ones(5), "depend on each other"),
        (np.eye(2), [1, np.nan], "b.npy"),
        (np.eye(2, dtype="f4") * 1e-39, None, "--precision double"),
    ],
)
def test_invalid_system_is_rejected(gsig, tmp_path, a, b, expected_error):
    np.save(tmp_path / "a.npy", a)
    np.save(tmp_path / "b.npy", [] if b is None else b)
    assert expected_error in gsig.expect_error("solve", "a.npy", *([] if b is None else ["b.npy"]))


def test_solve_preserves_matrix_orientation(gsig, run_line, tmp_path):
    pages = np.random.default_rng(6).normal(size=(3, 3, 3))
    np.savetxt(tmp_path / "a.csv", pages[0], delimiter=",")
    io.savemat(tmp_path / "a.mat", {"a": pages})
    inverses = {"csv": np.linalg.inv(pages[0]), "mat": np.linalg.inv(np.moveaxis(pages, 2, 0))}
    for kind, inverse in inverses.items():
        assert "--dims 2" in gsig.expect_error("solve", stdin=run_line(f"convert a.{kind}").stdout)
        piped = gsig("solve", stdin=run_line(f"convert a.{kind} --dims 2").stdout)
        assert_close(get_main_array(piped), inverse)
        assert_close(get_main_array(run_line(f"calc a.{kind} -e a then solve")), inverse)
    assert "--dims 2" in gsig.expect_error("solve", "a.mat", "--dims", 1)
    assert "--dims 2" in gsig.expect_error("pca", "a.mat")


def test_design_matrix_retains_t_column_and_drops_index(run_line, tmp_path):
    (tmp_path / "a.csv").write_text(",one,t\n" + "".join(f"{i},1,{i / 2}\n" for i in range(9)))
    (tmp_path / "b.csv").write_text("y\n" + "".join(f"{3 + i}\n" for i in range(9)))
    assert get_main_array(run_line("solve a.csv b.csv")).ravel() == pytest.approx([3, 2])
