import math
from functools import partial

import floors
import measure
import numpy as np
from measure import POOL, THREAD_COUNT
from rows import Row, time_peers

LEVELS = 5


def map_strips(function, axis, *arrays):
    """PyWavelets is single-threaded but releases the GIL, so strips can run in parallel."""
    strips = (np.array_split(array, THREAD_COUNT, 1 - axis) for array in arrays)
    return list(POOL.map(partial(function, axis=axis), *strips))


def run_wavedec2_threaded(pywt, x, wavelet, mode):
    def split_bands(array, axis):
        subbands = map_strips(partial(pywt.dwt, wavelet=wavelet, mode=mode), axis, array)
        return POOL.map(partial(np.concatenate, axis=1 - axis), zip(*subbands, strict=True))

    levels = []
    for _ in range(LEVELS):
        (x, vertical), (horizontal, diagonal) = (
            split_bands(subband, 1) for subband in split_bands(x, 0)
        )
        levels.insert(0, (horizontal, vertical, diagonal))
    return [x, *levels]


def run_waverec2_threaded(pywt, bands, wavelet, mode):
    def merge_bands(axis, *subbands):
        strips = map_strips(partial(pywt.idwt, wavelet=wavelet, mode=mode), axis, *subbands)
        return np.concatenate(strips, 1 - axis)

    x, *levels = bands
    for horizontal, vertical, diagonal in levels:
        x = x[: diagonal.shape[0], : diagonal.shape[1]]
        x = merge_bands(0, merge_bands(1, x, vertical), merge_bands(1, horizontal, diagonal))
    return x


def bench_dwt_cpu(directory, command, wavelet):
    x = measure.make_noise((4096, 4096))
    gsig_ms = measure.time_kernel("dwt", wavelet=wavelet, inverse=int(command == "idwt"))
    pywt_arguments = ("bior4.4", "periodization") if wavelet == "cdf97" else (wavelet, "symmetric")
    expected = measure.compute_with_gsig(directory, x, "dwt", "--wavelet", wavelet, to="npz")[
        "approx"
    ]

    def check_bands(bands):
        import pywt

        approx, expected_approx = bands[0], expected
        # Only this PyWavelets mode has the same sample grid. Its edges differ.
        if wavelet == "cdf97":
            approx, expected_approx = approx[4:-4, 4:-4] / 2**LEVELS, expected[4:-4, 4:-4]
        measure.assert_close(approx, expected_approx)
        measure.assert_close(pywt.waverec2(bands, *pywt_arguments), x)

    def time_peer(is_threaded):
        import pywt

        if command == "dwt":
            single_threaded = partial(pywt.wavedec2, level=LEVELS)
            forward = partial(run_wavedec2_threaded, pywt) if is_threaded else single_threaded
            return measure.time_on_cpu(partial(forward, x, *pywt_arguments), check_bands)
        bands = pywt.wavedec2(x, *pywt_arguments, level=LEVELS)
        inverse = partial(run_waverec2_threaded, pywt) if is_threaded else pywt.waverec2
        return measure.time_on_cpu(
            partial(inverse, bands, *pywt_arguments), partial(measure.assert_close, expected=x)
        )

    peers = {
        "PyWavelets": partial(time_peer, False),
        "PyWavelets in strips": partial(time_peer, True),
    }
    return Row(
        f"`{command}` 4096², `{wavelet}`",
        gsig_ms,
        time_peers(peers),
        floors.time_copy("cpu", x.nbytes),
    )


def make_gpu_row(title, command, shape, **settings):
    size = math.prod(measure.parse_shape(shape)) * (8 if "precision" in settings else 4)
    inverse = int(command == "idwt")
    gsig_ms = measure.time_kernel("dwt", device="cuda", shape=shape, inverse=inverse, **settings)
    return Row(title, gsig_ms, floor=floors.time_copy("cuda", size))


def bench_dwt_gpu(_, command, wavelet):
    """The published GPU implementations cannot be installed, so the row has only a floor."""
    return make_gpu_row(f"`{command}` 8192², `{wavelet}`", command, "8192x8192", wavelet=wavelet)


def bench_dwt_shapes(_):
    for shape, settings in [
        ("8192x8192", {"wavelet": "db10"}),
        ("8192x8192", {"wavelet": "db20"}),
        ("8192x8192", {"wavelet": "cdf97", "precision": "double"}),
        ("8191x8191", {"wavelet": "cdf97"}),
        ("1021x2039", {"wavelet": "cdf97"}),
        ("1021x2039", {"wavelet": "db4"}),
        ("256x512x512", {"wavelet": "cdf97"}),
        ("256x512x512", {"wavelet": "db4"}),
        ("67108864", {"wavelet": "cdf97"}),
    ]:
        for command in ("dwt", "idwt") if measure.has_gpu() else ():
            title = ", ".join([f"`{command}` {shape}", *settings.values(), "cuda"])
            yield make_gpu_row(title, command, shape, **settings)


CASES = [
    *(
        (bench_dwt_cpu, "dwt", "cdf97"),
        (bench_dwt_cpu, "idwt", "cdf97"),
        (bench_dwt_cpu, "dwt", "db4"),
    ),
    *(
        (bench_dwt_gpu, command, name)
        for name in ("cdf97", "cdf53", "db4")
        for command in ("dwt", "idwt")
    ),
]
DIAGNOSTICS = [bench_dwt_shapes]
