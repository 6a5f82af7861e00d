"""Seconds that Evidently's drift preset takes on a reference and a current CSV file, once read."""

import sys
import time

import pandas as pd
from evidently import Report
from evidently.presets import DataDriftPreset

reference, current = map(pd.read_csv, sys.argv[1:])
start = time.perf_counter()
Report([DataDriftPreset()]).run(current, reference)
print(time.perf_counter() - start)
