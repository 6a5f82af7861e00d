"""Seconds that Evidently takes to write its drift report for two CSV files, once they are read."""

import sys
import time

import pandas as pd
from evidently import Report
from evidently.presets import DataDriftPreset

reference, current = map(pd.read_csv, sys.argv[1:3])
start = time.perf_counter()
Report([DataDriftPreset()]).run(current, reference).save_html(sys.argv[3])
print(time.perf_counter() - start)
