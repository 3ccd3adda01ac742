"""Wavelet coherence and its significance with pycwt. Usage: DIRECTORY"""

import sys
from pathlib import Path

import numpy as np
import pycwt

if __name__ == "__main__":
    directory = Path(sys.argv[1])
    a, b = np.load(directory / "pair.npy")
    coherence, *_, levels = pycwt.wct(a, b, 1, J=51, mc_count=300, progress=False, cache=False)
    np.savez(directory / "peer.npz", coherence=coherence, significance=levels)
