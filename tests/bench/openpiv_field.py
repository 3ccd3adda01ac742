"""The OpenPIV equivalent of gsig xcorr A B --window 32 -o OUT. Usage: A B OUT."""

import sys

import numpy as np
from openpiv import pyprocess, validation
from PIL import Image
from scipy import fft

a, b = (np.asarray(Image.open(path), np.float32) for path in sys.argv[1:3])
with fft.set_workers(-1):
    dx, dy, ratio = pyprocess.extended_search_area_piv(
        a,
        b,
        window_size=32,
        search_area_size=64,
        overlap=48,
        sig2noise_method="peak2peak",
        use_vectorized=True,
        precision="f32",
    )
x, y = pyprocess.get_coordinates(a.shape, search_area_size=64, overlap=48)
is_outlier = validation.local_norm_median_val(dx, dy, 0.1, 2)
columns = np.stack([y, x, dy, dx, ratio, ~is_outlier], -1).reshape(-1, 6)
np.savetxt(sys.argv[3], columns, delimiter=",", header="y,x,dy,dx,ratio,valid", comments="")
