# /// script
# requires-python = ">=3.11"
# dependencies = ["numpy", "richdem2"]
# ///
"""Fill a DEM and accumulate its flow with RichDEM: `terrain_richdem.py DEM.npy d8|multiple`."""

import json
import sys
import time

import numpy as np
import richdem

heights = richdem.rdarray(np.load(sys.argv[1]), no_data=-9999, geotransform=[0, 1, 0, 0, 0, -1])
method = {"method": "D8"} if sys.argv[2] == "d8" else {"method": "Freeman", "exponent": 1.1}
began = time.perf_counter()
richdem.FillDepressions(heights, epsilon=True, in_place=True)
cells = richdem.FlowAccumulation(heights, **method)
seconds = time.perf_counter() - began
print("\n" + json.dumps({"seconds": seconds, "value": float(np.asarray(cells).max())}))
