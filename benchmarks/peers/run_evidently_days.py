"""The columns that Evidently's drift preset flags, for each pair of Parquet row ranges.

The argument is a JSON file of [reference's file, its rows, current file, its rows, columns].
"""

import json
import sys
import time
from functools import cache
from pathlib import Path

import pandas as pd
from evidently import Report
from evidently.presets import DataDriftPreset

read = cache(pd.read_parquet)


def flagged(reference, current):
    metrics = Report([DataDriftPreset()]).run(current, reference).dict()["metrics"]
    found = []
    for metric in metrics:
        if "column" in (config := metric["config"]):
            is_low = metric["value"] < config["threshold"]
            found += [config["column"]] * bool(is_low == ("p_value" in config["method"]))
    assert len(found) == metrics[0]["value"]["count"]
    return found


answers, start = [], time.perf_counter()
for first, before, second, now, columns in json.loads(Path(sys.argv[1]).read_text()):
    sides = read(first)[slice(*before)][columns], read(second)[slice(*now)][columns]
    # It refuses a column that is empty, which a person would take for a flag.
    empty = [name for name in columns if sides[1][name].isna().all()]
    answers.append(empty + flagged(*(side.drop(columns=empty) for side in sides)))
print(json.dumps({"flagged": answers, "seconds": time.perf_counter() - start}))
