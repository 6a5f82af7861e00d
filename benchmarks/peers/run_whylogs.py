"""Seconds that whylogs takes to profile batches, with one profile for each window.

The arguments are a folder with a folder of Arrow streams for each window, and the name of the time
column. The first window warms up. Reading the batches is not timed, and the profiles have no
segments and are not stored. The time column is left out: it only says which profile a row is for,
and whylogs would spend nearly as long on it as on ten other columns.
"""

import sys
import time
from pathlib import Path

import pyarrow as pa
from whylogs.core import DatasetProfile


def seconds_to_profile(window, time_column):
    tables = [pa.ipc.open_stream(file.read_bytes()).read_all() for file in sorted(window.iterdir())]
    frames = [table.drop_columns(time_column).to_pandas() for table in tables]
    start = time.perf_counter()
    profile = DatasetProfile()
    for frame in frames:
        profile.track(pandas=frame)
    profile.view()
    return time.perf_counter() - start


folder, time_column = sys.argv[1:]
seconds = [seconds_to_profile(window, time_column) for window in sorted(Path(folder).iterdir())]
print(sum(seconds[1:]))
