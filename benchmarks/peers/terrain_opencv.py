# /// script
# requires-python = ">=3.11"
# dependencies = ["numpy", "opencv-python-headless"]
# ///
"""Find exact distances to marked cells with OpenCV: `terrain_opencv.py MARKED.npy STEP`."""

import json
import os
import sys
import time

import cv2
import numpy as np

cv2.setNumThreads(int(os.environ["SLIPMAP_THREADS"]))
unmarked, step = (~np.load(sys.argv[1])).astype(np.uint8), int(sys.argv[2])
seconds = float("inf")
for _ in range(3):
    began = time.perf_counter()
    cells = cv2.distanceTransform(unmarked, cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    seconds = min(seconds, time.perf_counter() - began)
print(json.dumps({"seconds": seconds, "value": cells.ravel()[::step].tolist()}))
