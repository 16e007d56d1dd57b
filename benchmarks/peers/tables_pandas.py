# /// script
# requires-python = ">=3.11"
# dependencies = ["pandas"]
# ///
"""Read or write a CSV file with pandas: `read FILE`, or `write FILE COPY`."""

import json
import sys
import time

import pandas as pd

began = time.perf_counter()
table = pd.read_csv(sys.argv[2])
if sys.argv[1] == "write":
    began = time.perf_counter()
    table.to_csv(sys.argv[3], index=False)
seconds = time.perf_counter() - began
print(json.dumps({"seconds": seconds, "value": float(table["factor0"].sum())}))
