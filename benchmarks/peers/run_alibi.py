"""The row at which alibi-detect's online MMD first alarms, in each stream of a .npz file."""

import json
import sys
import time

import numpy as np
import torch
from alibi_detect.cd import MMDDriftOnline

np.random.seed(0)  # noqa: NPY002, it draws from the global generator
torch.manual_seed(0)
arrays = dict(np.load(sys.argv[1]))
detector = MMDDriftOnline(
    arrays.pop("reference").astype(np.float32),
    ert=float(sys.argv[2]),
    window_size=50,
    backend="pytorch",
    n_bootstraps=10_000,
    verbose=False,
)
rows, seconds = 0, 0.0


def first_alarm(stream):
    global rows, seconds
    detector.reset_state()
    start = time.perf_counter()
    alarms = (i for i, row in enumerate(stream) if detector.predict(row)["data"]["is_drift"])
    found = next(alarms, len(stream))
    rows, seconds = rows + min(found + 1, len(stream)), seconds + time.perf_counter() - start
    return found


answer = {name: [*map(first_alarm, runs.astype(np.float32))] for name, runs in arrays.items()}
print(json.dumps({**answer, "rows_a_second": rows / seconds}))
