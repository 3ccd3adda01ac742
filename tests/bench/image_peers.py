"""In-memory filters with OpenCV and libvips. Each peer is timed after `check` verifies it."""

from itertools import pairwise

import measure
import numpy as np
from measure import POOL, THREAD_COUNT


def import_opencv(thread_count=THREAD_COUNT):
    import cv2

    cv2.setNumThreads(thread_count)
    return cv2


def make_opencv_peers(name, function, x, halo, check, reuse_outputs=True):
    """Returns a full-image and a strip-parallel peer, as some OpenCV functions use one thread.

    `function(cv2, image, out)` reads `halo` rows above and below a pixel. The strips overlap by
    that, and joining them is not timed. With `reuse_outputs`, each run writes to the previous run's
    arrays.
    """

    def time_run(strip_count):
        cv2 = import_opencv(THREAD_COUNT // strip_count)
        strip_starts = np.linspace(0, len(x), strip_count + 1, dtype=int)
        spans = [(max(top - halo[0], 0), top, end) for top, end in pairwise(strip_starts)]
        strips = [x[start : end + halo[1]] for start, _, end in spans]
        outputs = [None] * strip_count

        def filter_strips():
            results = list(POOL.map(function, [cv2] * strip_count, strips, outputs))
            if reuse_outputs:
                outputs[:] = results
            return results

        def check_joined(results):
            pairs = zip(results, spans, strict=True)
            check(
                np.concatenate([out[top - start : end - start] for out, (start, top, end) in pairs])
            )

        return measure.time_on_cpu(filter_strips, check_joined)

    return {name: lambda: time_run(1), f"{name} in strips": lambda: time_run(THREAD_COUNT)}


def time_libvips(function, x, check):
    """`function(pyvips, image)` builds a pipeline, which is evaluated into a new buffer."""
    import pyvips

    pyvips.cache_set_max(0)  # otherwise repeated runs come from the cache
    image = pyvips.Image.new_from_array(x)
    return measure.time_on_cpu(
        lambda: function(pyvips, image).write_to_memory(),
        lambda memory: check(np.frombuffer(memory, x.dtype).reshape(x.shape)),
    )
