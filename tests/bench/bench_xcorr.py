import sys
from functools import partial

import floors
import image_peers
import inputs
import measure
import numpy as np
from measure import GSIG, POOL, THREAD_COUNT, make_noise
from rows import Row, make_process_peer, time_peers
from scipy import fft, signal

PAIRS = {"shape": "100000x26x26", "with": "100000x20x20", "dims": 2}
PAIRS_SHAPES = (100_000, 26, 26), (100_000, 20, 20)
PAIRS_TITLE = "`xcorr` 100,000 pairs, 20² in 26²"
ZNCC = "--normalize=zncc"


def correlate_with_gsig(directory, a, b, *args):
    np.save(directory / "b.npy", b)
    arguments = [directory / "b.npy", "--mode=valid", "--dims=2", "--device=cpu", *args]
    return measure.compute_with_gsig(directory, a, "xcorr", *arguments)


def estimate_pairs_floor(device):
    return floors.estimate_direct_sum(
        device, 2 * 100_000 * (26**2 + 20**2 + 7**2), 100_000 * 20**2 * 7**2
    )


def time_zncc(device, size):
    return measure.time_kernel(
        "xcorr", device=device, normalize="zncc", **{"with": f"{size}x{size}"}
    )


def time_gpu_peer(directory, name, shapes, small_shapes, *args):
    import cupy
    import xcorr_gpu_peers

    peer, small_inputs = (
        getattr(xcorr_gpu_peers, name),
        [make_noise(shape) for shape in small_shapes],
    )
    result = cupy.asarray(peer(*map(cupy.asarray, small_inputs))()).get()
    measure.assert_close(result, correlate_with_gsig(directory, *small_inputs, *args), 1e-3)
    return measure.time_on_gpu(
        peer(*(cupy.random.random(shape, dtype="float32") for shape in shapes))
    )


def bench_pairs_gpu(directory):
    gsig_ms = measure.time_kernel("xcorr", device="cuda", **PAIRS)
    peer = partial(
        time_gpu_peer, directory, "prepare_grouped_conv2d", PAIRS_SHAPES, [(9, 26, 26), (9, 20, 20)]
    )
    return Row(
        PAIRS_TITLE,
        gsig_ms,
        time_peers({"PyTorch grouped `conv2d`": peer}),
        estimate_pairs_floor("cuda"),
    )


def bench_zncc_gpu(directory, size):
    gsig_ms, template_shape = time_zncc("cuda", size), (size, size)
    peer = partial(
        time_gpu_peer,
        directory,
        "prepare_npp_zncc",
        [(4096, 4096), template_shape],
        [(150, 200), template_shape],
        ZNCC,
    )
    floor = floors.estimate_direct_sum("cuda", 4 * 4096**2, (4096 * size) ** 2 if size <= 20 else 0)
    return Row(f"`zncc` 4096², {size}²", gsig_ms, time_peers({"NPP": peer}), floor)


def bench_pairs_cpu(directory):
    gsig_ms = measure.time_kernel("xcorr", **PAIRS)
    areas, patches = map(make_noise, PAIRS_SHAPES)
    expected = correlate_with_gsig(directory, areas[:9], patches[:9])

    def check(surfaces):
        measure.assert_close(np.asarray(surfaces[:9]), expected)

    def run_scipy():
        with fft.set_workers(THREAD_COUNT):
            return signal.fftconvolve(areas, patches[:, ::-1, ::-1], "valid", (1, 2))

    def time_opencv():
        cv2 = image_peers.import_opencv(1)

        def match_template(*chunk):
            return [cv2.matchTemplate(*pair, cv2.TM_CCORR) for pair in zip(*chunk, strict=True)]

        chunks = [np.array_split(array, THREAD_COUNT) for array in (areas, patches)]
        return measure.time_on_cpu(
            lambda: list(POOL.map(match_template, *chunks)), lambda results: check(results[0])
        )

    peers = time_peers(
        {"SciPy FFT": partial(measure.time_on_cpu, run_scipy, check), "OpenCV": time_opencv}
    )
    return Row(PAIRS_TITLE, gsig_ms, peers, estimate_pairs_floor("cpu"))


def bench_zncc_cpu(directory, size):
    gsig_ms, scene, template = (
        time_zncc("cpu", size),
        make_noise((4096, 4096)),
        make_noise((size, size)),
    )
    check = partial(
        measure.assert_close,
        expected=correlate_with_gsig(directory, scene, template, ZNCC),
        tolerance=1e-3,
    )

    def match_template(cv2, image, out):
        return cv2.matchTemplate(image, template, cv2.TM_CCOEFF_NORMED, out)

    peers = time_peers(
        image_peers.make_opencv_peers("OpenCV", match_template, scene, (0, size - 1), check)
    )
    return Row(f"`zncc` 4096², {size}²", gsig_ms, peers, floors.time_copy("cpu", scene.nbytes))


def read_table(path):
    return np.genfromtxt(path, delimiter=",", names=True)


def bench_delay_process(directory):
    delay, out = 123, directory / "delay.csv"
    files = inputs.write_delayed_pair(directory, delay)
    gsig_ms = measure.time_process(GSIG, "xcorr", *files, "--peak", "-o", out)
    assert round(read_table(out)["lag"].item()) == delay
    script = f"""
import sys
from scipy import fft
from scipy.io import wavfile
a, b = (wavfile.read(name)[1].astype("float32") for name in sys.argv[1:])
size = fft.next_fast_len(len(a) + len(b) - 1, real=True)
spectra = fft.rfft([a, b], size, workers=-1)
assert fft.irfft(spectra[0] * spectra[1].conj(), size).argmax() == {delay}
"""
    peers = time_peers(
        {"SciPy FFT": make_process_peer("scipy", [sys.executable, "-c", script, *files])}
    )
    return Row("Delay between two one-minute WAVs", gsig_ms, peers, floors.time_file_read(*files))


def bench_flow_process(directory):
    frames, outputs = (
        inputs.write_particle_frames(directory),
        [directory / "ours.csv", directory / "peer.csv"],
    )
    gsig_ms = measure.time_process(GSIG, "xcorr", *frames, "--window=32", "-o", outputs[0])

    def check():
        a, b = map(read_table, outputs)
        assert np.median(np.hypot(a["dy"] - b["dy"], a["dx"] - b["dx"])) < 0.2

    script = measure.make_script_command("openpiv_field.py", *frames, outputs[1])
    peers = time_peers({"OpenPIV": make_process_peer("openpiv", script, check=check)})
    floor = floors.time_conversion(*frames, "--to=npy", "-o", f"{directory}/decoded/")
    return Row("Displacement field of two 1024² PNGs", gsig_ms, peers, floor)


CASES = [
    *((bench_delay_process,), (bench_flow_process,), (bench_pairs_cpu,), (bench_pairs_gpu,)),
    *((zncc, size) for zncc in (bench_zncc_cpu, bench_zncc_gpu) for size in (20, 64)),
]
DIAGNOSTICS = []
