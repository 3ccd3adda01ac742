"""Benchmarks of detection. Each array peer runs on both NumPy/SciPy and CuPy."""

import functools

import floors
import image_peers
import measure
import numpy as np
from rows import Row, time_peers
from scipy import ndimage

THRESHOLD = 1.5
VERIFICATION_SIZE = 300  # a large image has ties, where the peers report one peak twice


@functools.cache
def make_blob_image(size):
    noise = np.random.default_rng(0).standard_normal((size, size), np.float32)
    smooth = ndimage.gaussian_filter(noise, 3)
    return smooth / smooth.std()


def find_peaks(xp, filters, x):
    inner = ((filters.maximum_filter(x, 3) == x) & (x > THRESHOLD))[1:-1, 1:-1]
    rows, columns = (axis + 1 for axis in xp.nonzero(inner))
    return {"y": rows, "x": columns, "value": x[rows, columns]}


def find_above_threshold(xp, _, x):
    rows, columns = xp.nonzero(x > THRESHOLD)
    return {"y": rows, "x": columns, "value": x[rows, columns]}


def measure_regions(xp, filters, x):
    """Omits maxima and bounding boxes. bincount is much faster than ndimage's measurements."""
    mask = x > THRESHOLD
    labels, _ = filters.label(mask, np.ones((3, 3)))
    rows, columns = xp.nonzero(mask)
    region_indices, values = labels[rows, columns] - 1, x[rows, columns].astype(xp.float64)
    table = {"area": xp.bincount(region_indices), "sum": xp.bincount(region_indices, values)}
    for name, axis in (("y", rows), ("x", columns)):
        table[name] = xp.bincount(region_indices, axis.astype(xp.float64)) / table["area"]
        table[f"weighted_{name}"] = xp.bincount(region_indices, axis * values) / table["sum"]
    return table


PEERS = {"peaks": find_peaks, "find": find_above_threshold, "regions": measure_regions}


def find_peaks_opencv(cv2, x):
    is_peak = cv2.compare(cv2.dilate(x, None), x, cv2.CMP_EQ) & cv2.compare(
        x, THRESHOLD, cv2.CMP_GT
    )
    columns, rows = cv2.findNonZero(is_peak[1:-1, 1:-1]).reshape(-1, 2).T + 1
    return {"y": rows, "x": columns, "value": x[rows, columns]}


def measure_regions_opencv(cv2, x):
    """Computes areas, centroids and bounding boxes, but no column that depends on the values."""
    _, _, stats, centres = cv2.connectedComponentsWithStats(cv2.compare(x, THRESHOLD, cv2.CMP_GT))
    return {"area": stats[1:, cv2.CC_STAT_AREA], "y": centres[1:, 1], "x": centres[1:, 0]}


def verify_table(directory, search, table):
    """Compares sorted columns, because OpenCV numbers regions in a different order."""
    arguments = [search, "--above", THRESHOLD, "--device=cpu"]
    expected = measure.compute_with_gsig(
        directory, make_blob_image(VERIFICATION_SIZE), *arguments, to="npz"
    )
    for name, column in table.items():
        measure.assert_close(np.sort(column), np.sort(expected[name]), 1e-9)


def time_searches(directory, x, cases, device):
    x.astype(np.float32).tofile(directory / "data.raw")
    shape = "x".join(map(str, x.shape))
    jobs = [("detect", case) for case in cases]
    return measure.time_kernels(
        jobs, device=device, file=directory / "data.raw", shape=shape, above=THRESHOLD
    )


def bench_detect_gpu(directory, search, table):
    """gsig and the peer both keep the table on the GPU, or both download it to pinned memory."""
    x, should_download = make_blob_image(8192), table == "downloaded"
    (gsig_ms,) = time_searches(
        directory, x, [{"search": search, "downloads": int(should_download)}], "cuda"
    )

    def time_peer():
        import cupy
        import cupyx
        from cupyx.scipy import ndimage as filters

        def search_and_download(data):
            columns = PEERS[search](cupy, filters, data).items()
            return {name: a.get(out=cupyx.empty_pinned(a.shape, a.dtype)) for name, a in columns}

        verify_table(
            directory, search, search_and_download(cupy.asarray(make_blob_image(VERIFICATION_SIZE)))
        )
        workload = (
            search_and_download
            if should_download
            else functools.partial(PEERS[search], cupy, filters)
        )
        return measure.time_on_gpu(functools.partial(workload, cupy.asarray(x)))

    workload = f"`{search}` 8192²{', with the download' if should_download else ''}"
    return Row(
        workload, gsig_ms, time_peers({"CuPy": time_peer}), floors.time_read("cuda", x.nbytes)
    )


def bench_detect_cpu(directory, search):
    x = make_blob_image(4096)
    (gsig_ms,) = time_searches(directory, x, [{"search": search}], "cpu")
    opencv_search = {"peaks": find_peaks_opencv, "regions": measure_regions_opencv}[search]

    def time_run(workload, *libraries):
        verify_table(directory, search, workload(*libraries, make_blob_image(VERIFICATION_SIZE)))
        return measure.time_on_cpu(functools.partial(workload, *libraries, x))

    peers = {
        "SciPy": lambda: time_run(PEERS[search], np, ndimage),
        "OpenCV": lambda: time_run(opencv_search, image_peers.import_opencv()),
    }
    return Row(f"`{search}` 4096²", gsig_ms, time_peers(peers), floors.time_read("cpu", x.nbytes))


def generate_hard_images(size):
    y, x = np.ogrid[:size, :size]
    ring = np.minimum(np.minimum(y, size - 1 - y), np.minimum(x, size - 1 - x))
    yield "a spiral", (ring % 2 == 1) != ((ring > 0) & (y == ring + 1) & (x == ring))
    yield "a checkerboard", (x + y) % 2
    yield "a full image", np.ones((size, size))
    yield "a full signal", np.ones(size * size)
    yield "percolating noise", np.random.default_rng(0).random((size, size)) < 0.41


def bench_detect_hard_cases(directory):
    searches = ["peaks", "regions"]
    for name, mask in generate_hard_images(4096):
        for device in ["cpu", "cuda"] if measure.has_gpu() else ["cpu"]:
            cases = [{"search": search, "runs": 5} for search in searches]
            times = time_searches(directory, 2 * mask, cases, device)
            for search, gsig_ms in zip(searches, times, strict=True):
                yield Row(f"`{search}` of {name}, 2²⁴ elements, {device}", gsig_ms)


CASES = [
    *((bench_detect_cpu, search) for search in ("peaks", "regions")),
    *((bench_detect_gpu, search, "resident") for search in PEERS),
    *((bench_detect_gpu, search, "downloaded") for search in ("find", "regions")),
]
DIAGNOSTICS = [bench_detect_hard_cases]
