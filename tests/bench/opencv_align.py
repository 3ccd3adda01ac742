"""Aligns the frames of a TIFF stack with OpenCV. Usage: INPUT OUTPUT THREADS"""

import sys
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import tifffile

if __name__ == "__main__":
    frames = tifffile.imread(sys.argv[1])
    reference_frame = frames[0].astype(np.float32)

    def align_frame(frame):
        (dx, dy), _ = cv2.phaseCorrelate(reference_frame, frame.astype(np.float32))
        matrix = np.float32([[1, 0, -dx], [0, 1, -dy]])
        return cv2.warpAffine(frame, matrix, frame.shape[::-1], borderMode=cv2.BORDER_REPLICATE)

    cv2.setNumThreads(1)
    with ThreadPoolExecutor(int(sys.argv[3])) as pool:
        tifffile.imwrite(sys.argv[2], np.array(list(pool.map(align_frame, frames))))
