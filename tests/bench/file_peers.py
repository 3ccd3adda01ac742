"""Processes image files on all cores. Usage: file_peers.py LIBRARY WORKLOAD SOURCE TARGET

SOURCE is a file or a directory. Imports are deferred until needed, because they are timed.
"""

import math
import os
import sys

SIGMA, RADIUS = 2, 8


def blur_with_opencv(cv2, image, out=None):
    size = (2 * RADIUS + 1,) * 2
    return cv2.GaussianBlur(image, size, SIGMA, dst=out, borderType=cv2.BORDER_REPLICATE)


def blur_with_libvips(pyvips, image):
    """gaussblur truncates at a smaller radius. uint8 uses the vector path, accurate to 3 levels."""
    weights = [1000 * math.exp(-((i / SIGMA) ** 2) / 2) for i in range(-RADIUS, RADIUS + 1)]
    is_integer = image.format == "uchar"
    weights = [round(weight) for weight in weights] if is_integer else weights
    mask = pyvips.Image.new_from_list([weights], scale=sum(weights))
    return image.convsep(mask, precision="integer" if is_integer else "float")


def denoise_image(_, image):
    """Applies BayesShrink, with the noise estimated from the finest diagonal band."""
    import numpy as np
    import pywt

    approx, *levels = pywt.wavedec2(image.astype(np.float32), "sym4", level=5)
    variance = (float(np.median(np.abs(levels[-1][2]))) / 0.6745) ** 2

    def shrink(band):
        signal_variance = max(float(np.square(band).mean()) - variance, 1e-30)
        threshold = variance / signal_variance**0.5
        return band - np.clip(band, -threshold, threshold)  # faster than pywt.threshold

    result = pywt.waverec2([approx, *(tuple(map(shrink, bands)) for bands in levels)], "sym4")
    return np.rint(result[: image.shape[0], : image.shape[1]]).clip(0, 255).astype(np.uint8)


def convert_with_opencv(workload, source, target):
    import cv2

    image = cv2.imread(source, cv2.IMREAD_UNCHANGED)
    if workload != "recode":
        image = {"blur": blur_with_opencv, "denoise": denoise_image}[workload](cv2, image)
    # OpenCV's PNG defaults favour speed, but its TIFFs are compressed by default.
    options = [cv2.IMWRITE_TIFF_COMPRESSION, 1] if target.endswith(".tif") else []
    if not cv2.imwrite(target, image, options):
        raise OSError(f"cannot write {target}")


def convert_with_libvips(workload, source, target):
    import pyvips

    image = pyvips.Image.new_from_file(source, access="sequential")
    if workload == "blur":
        image = blur_with_libvips(pyvips, image)
    options = {"compression": 1, "filter": "sub"} if target.endswith(".png") else {}
    image.write_to_file(target, **options)


def convert_directory(convert, workload, source, target):
    import multiprocessing

    os.environ.update(VIPS_CONCURRENCY="1", OPENCV_FOR_THREADS_NUM="1", OPENBLAS_NUM_THREADS="1")
    os.mkdir(target)
    jobs = [(workload, f"{source}/{name}", f"{target}/{name}") for name in os.listdir(source)]
    with multiprocessing.get_context("fork").Pool(len(os.sched_getaffinity(0))) as pool:
        pool.starmap(convert, jobs, 4)


if __name__ == "__main__":
    convert = {"cv2": convert_with_opencv, "pyvips": convert_with_libvips}[sys.argv[1]]
    if os.path.isdir(sys.argv[3]):
        convert_directory(convert, *sys.argv[2:])
    else:
        convert(*sys.argv[2:])
