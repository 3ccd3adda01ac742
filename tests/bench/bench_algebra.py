"""Benchmarks of solve and eigs."""

import floors
import measure
import numpy as np
from rows import Row, time_peers
from scipy import sparse, spatial

ORDER, EIGENPAIR_COUNT, POINT_COUNT, TOLERANCE = 32, 8, 1_000_000, 1e-11
TIMES_SIGN = "\N{MULTIPLICATION SIGN}"
GRAPH_TITLE = "`eigs`, 8 pairs of the graph of 10⁶ points and their 10 nearest"


def make_solve_row(device, count, rhs_count, peers):
    title = f"`solve` of {count:,}{TIMES_SIGN}32², " + (
        "one side each" if rhs_count else "inverses"
    )
    size = 4 * count * ORDER**2
    floor = floors.time_read(device, size) if rhs_count else floors.time_copy(device, size)
    gsig_ms = measure.time_kernel("solve", device=device, count=count, sides=rhs_count)
    return Row(title, gsig_ms, time_peers(peers), floor)


def bench_solve_cpu(_):
    a, b = measure.make_noise((100_000, ORDER, ORDER)), measure.make_noise((100_000, ORDER, 1))
    return make_solve_row(
        "cpu", 100_000, 1, {"NumPy": lambda: measure.time_on_cpu(lambda: np.linalg.solve(a, b))}
    )


def bench_solve_gpu(_, count, rhs_count):
    def time_peer():
        import torch

        a, b = (torch.rand((count, ORDER, width), device="cuda") for width in (ORDER, 1))
        return measure.time_on_gpu(
            lambda: torch.linalg.solve_ex(a, b) if rhs_count else torch.linalg.inv_ex(a)
        )

    return make_solve_row("cuda", count, rhs_count, {"PyTorch": time_peer})


def write_neighbour_graph(directory):
    points = np.random.default_rng(0).random((POINT_COUNT, 2))
    distances, nearest = (
        array[:, 1:].ravel() for array in spatial.KDTree(points).query(points, 11, workers=-1)
    )
    row_offsets = np.arange(0, nearest.size + 1, 10, "i4")
    weights = np.exp(-((distances / distances.mean()) ** 2) / 2)
    graph = sparse.csr_array(
        (weights, nearest.astype("i4"), row_offsets), (POINT_COUNT, POINT_COUNT)
    )
    graph = graph.maximum(graph.T)
    sparse.save_npz(directory / "graph.npz", graph, compressed=False)
    return graph


def make_eigs_row(directory, device, peers):
    """Each peer returns its time and its eigenvalues. Inputs and results are in host memory."""
    graph = write_neighbour_graph(directory)
    arguments = [
        "eigs",
        directory / "graph.npz",
        "--count",
        EIGENPAIR_COUNT,
        "--device",
        device,
        "-o",
        directory / "e.npz",
    ]
    megabytes = measure.measure_peak_megabytes(measure.GSIG, *arguments)
    (directory / "parts").write_bytes(
        b"".join(map(bytes, (graph.indptr, graph.indices, graph.data)))
    )
    gsig_ms = measure.time_kernel(
        "eigs", device=device, file=directory / "parts", order=POINT_COUNT, entries=graph.nnz
    )

    def time_and_verify(peer):
        milliseconds, values = peer(graph)
        measure.assert_close(np.sort(values)[::-1], np.load(directory / "e.npz")["values"], 1e-9)
        return milliseconds

    return Row(
        f"{GRAPH_TITLE}, in {megabytes:,.0f} MB",
        gsig_ms,
        time_peers({name: lambda peer=peer: time_and_verify(peer) for name, peer in peers.items()}),
    )


def bench_eigs_cpu(directory):
    def time_peer(graph):
        results = []

        def run_eigsh():
            results.extend(sparse.linalg.eigsh(graph, EIGENPAIR_COUNT, which="LA", tol=TOLERANCE))

        return measure.time_once(run_eigsh), results[0]

    return make_eigs_row(directory, "cpu", {"SciPy": time_peer})


def bench_eigs_gpu(directory):
    def time_peer(graph):
        from cupyx.scipy.sparse import csr_matrix, linalg

        def run_eigsh():
            values, vectors = linalg.eigsh(
                csr_matrix(graph), EIGENPAIR_COUNT, which="LA", tol=TOLERANCE
            )
            return values.get(), vectors.get()

        return measure.time_on_cpu(run_eigsh), run_eigsh()[0]

    return make_eigs_row(directory, "cuda", {"CuPy": time_peer})


CASES = [
    (bench_solve_cpu,),
    (bench_eigs_cpu,),
    (bench_solve_gpu, 256, 0),
    (bench_solve_gpu, 100_000, 0),
    (bench_solve_gpu, 100_000, 1),
    (bench_eigs_gpu,),
]
DIAGNOSTICS = []
