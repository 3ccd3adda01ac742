"""Random arrays that include the minimum and maximum of an integer dtype."""

import numpy as np

RNG = np.random.default_rng(7)
TYPES = ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f4", "f8"]


def make_full_range_array(dtype, *shape):
    x = RNG.uniform(0, 100, shape).astype(dtype)
    if x.dtype.kind in "iu":
        x.flat[:2] = np.iinfo(dtype).min, np.iinfo(dtype).max
    return x
