"""Seconds that Evidently's drift preset takes for each window in a .npz file."""

import json
import sys
import time

import numpy as np
import pandas as pd
from evidently import Report
from evidently.presets import DataDriftPreset

arrays = np.load(sys.argv[1])
reference = pd.DataFrame(arrays["reference"]).add_prefix("x")
seconds = []
for rows in arrays["windows"]:
    window = pd.DataFrame(rows).add_prefix("x")
    start = time.perf_counter()
    Report([DataDriftPreset()]).run(window, reference)
    seconds.append(time.perf_counter() - start)
print(json.dumps(seconds))
