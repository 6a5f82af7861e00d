"""Outcomes without labels: on tilts of real tables, and on the ACS files beside NannyML."""

import argparse

import numpy as np
import pandas as pd

import osdre
from benchmarks.common import data_file, print_table, tilt
from benchmarks.peers import ask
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
ACS_WINDOWS = (2000, 5000, 10_000)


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


def on_acs():
    files = [data_file(f"acs_{part}.parquet") for part in ("reference", "analysis")]
    reference, later = map(pd.read_parquet, files)
    labels = pd.read_parquet(data_file("acs_analysis_labels.parquet")).employed
    correct = (later.prediction == labels).to_numpy()
    reference["correct"] = reference.prediction == reference.employed
    codes = [name for name in reference if name.isupper() and name != "AGEP"]
    options = {"ignore": ["id", "year", "employed"], "categorical": codes, "outcome": ["correct"]}
    model = osdre.baseline(reference, **options)
    for size in ACS_WINDOWS:
        starts = range(0, len(later) - size + 1, size)
        truth = np.array([correct[start : start + size].mean() for start in starts])
        ours = [model.drift(later[start : start + size]).outcomes["correct"] for start in starts]
        theirs = ask("nannyml", *files, size)[: len(truth)]
        guesses = [each.estimate for each in ours], theirs, ours[0].reference
        low, high = np.transpose([each.interval for each in ours])
        errors = (f"{np.abs(guess - truth).mean():.5f}" for guess in guesses)
        yield size, len(truth), *errors, f"{np.mean((low <= truth) & (truth <= high)):.0%}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["tilts", "acs"])
    parser.add_argument("--seeds", type=int, default=10)
    options = parser.parse_args()
    if options.part == "tilts":
        header = ["Table", "Outcome", "Error", "Of no change", "Ratio", "Covered"]
        print_table(header, on_tilts(options.seeds))
    else:
        print_table(["Rows", "Windows", "osdre", "CBPE", "No change", "Covered"], on_acs())
