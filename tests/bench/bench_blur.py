"""Benchmarks of a Gaussian blur, which image libraries optimize, especially for 8 bits."""

from functools import partial

import file_peers
import floors
import image_peers
import inputs
import measure
import numpy as np
from PIL import Image
from rows import Row, make_process_peer, time_peers

BLUR = ("conv", "-k", f"gauss:{file_peers.SIGMA}", "--boundary=edge")
# Each library's module, and the maximum error of its fixed-point sums, in 8-bit levels.
LIBRARIES = {"OpenCV": ("cv2", 1), "libvips": ("pyvips", 3)}


def bench_blur_cpu(directory, dtype):
    """Both gsig and the peers allocate a new result array."""
    x = inputs.make_photograph(np.random.default_rng(0), 4096).astype(dtype)
    expected = measure.compute_with_gsig(directory, x, *BLUR)
    gsig_ms = measure.time_kernel("blur", dtype=dtype, sigma=file_peers.SIGMA)

    def make_check(library):
        if dtype == "uint8":
            return partial(
                measure.assert_same_pixels, expected=expected, levels=LIBRARIES[library][1]
            )
        return partial(measure.assert_close, expected=expected)

    peers = image_peers.make_opencv_peers(
        "OpenCV",
        file_peers.blur_with_opencv,
        x,
        [file_peers.RADIUS] * 2,
        make_check("OpenCV"),
        reuse_outputs=False,
    )
    peers["libvips"] = partial(
        image_peers.time_libvips, file_peers.blur_with_libvips, x, make_check("libvips")
    )
    title = f"`gauss:2` of 4096², {dtype}"
    return Row(title, gsig_ms, time_peers(peers), floors.time_copy("cpu", x.nbytes))


def bench_blur_process(directory, suffix):
    source, target = directory / f"in.{suffix}", directory / f"out.{suffix}"
    pixels = inputs.make_photograph(np.random.default_rng(0), 4096)
    remove_output = partial(target.unlink, missing_ok=True)
    if suffix == "png":
        Image.fromarray(pixels).save(source, compress_level=1)
        title, floor = (
            "A grey PNG of 4096²",
            floors.time_conversion(source, "-o", target, setup=remove_output),
        )
    else:
        Image.fromarray(np.tile(np.dstack([pixels, pixels.T, ~pixels]), (2, 2, 1))).save(source)
        title, floor = (
            "An RGB TIFF of 8192²",
            floors.time_file_copy(source, target, setup=remove_output),
        )
    gsig_ms = measure.time_process(
        measure.GSIG, *BLUR, source, "--device=cpu", "-o", target, setup=remove_output
    )

    def sample_pixels():
        return np.asarray(Image.open(target))[::7, ::7]

    expected = sample_pixels()

    def make_peer(module, levels):
        return make_process_peer(
            module,
            measure.make_script_command("file_peers.py", module, "blur", source, target),
            setup=remove_output,
            check=lambda: measure.assert_same_pixels(sample_pixels(), expected, levels),
        )

    peers = time_peers({name: make_peer(*library) for name, library in LIBRARIES.items()})
    return Row(f"{title} blurred", gsig_ms, peers, floor)


CASES = [
    (bench_blur_process, "png"),
    (bench_blur_process, "tif"),
    (bench_blur_cpu, "uint8"),
    (bench_blur_cpu, "float32"),
]
DIAGNOSTICS = []
