"""Outcomes without labels, on tilts of real tables."""

import numpy as np
import pandas as pd

from benchmarks.common import data_file, print_table, tilt
from benchmarks.tilts import TILTS
from benchmarks.windows import baseline_of, ratio_of
from osdre.reweighting.bounded import BoundedRatio
from osdre.reweighting.outcomes import OutcomeModel
from osdre.tables import as_table
from osdre.tables.convert.outcomes import read_outcome

OUTCOMES = {
    "adult_train.csv": "income",
    "beijing_pm25.csv": "DEWP",
    "noaa_weather.csv": "target",
    "nyc_taxi.csv": "tip",
}
_GIVEAWAYS = ["total"]
"""The taxi's total is its fare plus its tip."""
WINDOW = 2000


def on_tilts(seeds):
    for name, outcome in OUTCOMES.items():
        table, found = pd.read_csv(data_file(name)), []
        for seed in range(seeds):
            rng = np.random.default_rng(seed)
            rows = table.sample(frac=1, random_state=rng).reset_index(drop=True)
            known = read_outcome(as_table(rows), outcome)[1]
            rows = rows.drop(columns=[outcome, *_GIVEAWAYS], errors="ignore")
            reference, pool = rows[::2], rows[1::2]
            baseline, bound, kept = baseline_of(reference, seed)
            model = OutcomeModel(baseline, known[::2][kept])
            for _, _, weight in TILTS[name]:
                window = tilt(pool, weight(pool), rng)[0][:WINDOW]
                result = model.estimate(BoundedRatio(ratio_of(baseline, bound(window).values)))
                truth, (low, high) = known[window.index].mean(), result.interval
                errors = np.abs(np.array([result.estimate, result.reference]) - truth)
                found.append((*errors, low <= truth <= high))
        ours, unchanged, covered = np.mean(found, axis=0)
        figures = f"{ours:.4f}", f"{unchanged:.4f}", ours / unchanged
        yield name, outcome, *figures, f"{covered:.0%} of {len(found)}"


if __name__ == "__main__":
    print_table(["Table", "Outcome", "Error", "Of no change", "Ratio", "Covered"], on_tilts(10))
