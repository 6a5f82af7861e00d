"""A canary in 10% of 2,000 labelled rows a window: when a live monitor names it, and when it pages.

`python -m benchmarks.canary [RUNS]`. Each run has its own reference, which is a training set with
no column of versions.
"""

import logging
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit, logit

import osdre
from benchmarks.common import print_table
from osdre.engines.registry import Registry
from osdre.monitors.service import Monitors
from osdre.monitors.store.database import Database
from osdre.schemas.monitors import IncidentPage, MonitorSettings
from osdre.tables import as_table

ROLES = {"id": "id", "label": "label", "prediction": ["risk"], "model_version": "model"}
ROWS, SHARE = 2000, 0.1


def served(rng, rows=ROWS, share=0.0, canary=None, is_hard=False, is_regression=False):
    """Rows of the version v1 but for a `share`, whose predictions are `canary(rng, table)`.

    v1 is 85% accurate. A canary whose traffic `is_hard` gets the rows nearest to its boundary.
    """
    table = pd.DataFrame(rng.normal(size=(rows, 4)), columns=list("abcd"))
    table["shop"] = rng.choice(["north", "south", "east"], rows)
    odds = 2.6 * table.a + 1.9 * table.b + 0.8 * table.c * table.a + (table.shop == "east")
    if is_regression:
        table["risk"], table["label"] = odds, odds + rng.normal(size=rows)
    else:
        table["risk"], table["label"] = expit(odds), 1 * (rng.random(rows) < expit(odds))
    keys = abs(odds) + rng.normal(size=rows) / 2 if is_hard else rng.random(rows)
    is_new = np.argsort(np.argsort(np.asarray(keys))) < share * rows
    if canary:
        table["risk"] = table.risk.where(~is_new, canary(rng, table))
    return table.assign(id=rng.integers(2**52, size=rows), model=np.where(is_new, "v2", "v1"))


def noisy(rng, table):
    return expit(logit(table.risk.clip(1e-9, 1 - 1e-9)) + 2.9 * rng.normal(size=len(table)))


def flipped(rng, table):
    return table.risk.where(rng.random(len(table)) > 0.145, 1 - table.risk)


def weaker(rng, table):
    """It has lost the column b, and is as unsure as it should be."""
    return expit((2.6 * table.a + 0.8 * table.c * table.a + (table.shop == "east")) / 1.54)


def surer(rng, table):
    return expit(3 * logit(table.risk.clip(1e-4, 1 - 1e-4)))


def wider(rng, table):
    return table.risk + 0.8 * rng.normal(size=len(table))


SOUND = {
    "The same model": {},
    "The same decisions, from surer scores": {"canary": surer},
    "The same model, on the hardest rows": {"is_hard": True},
    "The same regression": {"is_regression": True},
}
WORSE = {
    "Noisy scores": {"canary": noisy},
    "Flipped predictions": {"canary": flipped},
    "Weaker, but calibrated": {"canary": weaker},
    "A regression with more error": {"canary": wider, "is_regression": True},
}


def incidents_of(monitors, rng, case, windows, calm, lag):
    """The incidents up to the first, and the canary's windows by then. Labels are `lag` late."""
    monitors.put("m", MonitorSettings(model="m", window_rows=ROWS))
    late = []
    for window in range(-calm, windows + lag):
        rows = served(rng, share=SHARE * (window >= 0), **case)
        table = as_table(rows.drop(columns="label") if lag else rows)
        monitors.ingest("m", lambda _, table=table: table)
        late.append(as_table(rows[["id", "label"]]))
        if lag and len(late) > lag:
            monitors.add_labels("m", lambda _: late[-1 - lag])
        if found := monitors.incidents("m", IncidentPage()).incidents:
            return found, window + 1 - lag
    return [], None


def run(case, seed, windows):
    """Runs take turns: the canary is there at once or comes later, and labels are late or not."""
    rng = np.random.default_rng(seed)
    reference = served(rng, 10_000, is_regression=case.get("is_regression", False))
    with tempfile.TemporaryDirectory() as folder:
        osdre.baseline(reference.drop(columns="model"), **ROLES).save(Path(folder, "m"))
        registry, database = Registry(Path(folder)), Database(f"sqlite:///{folder}/store.db")
        registry.load()
        calm, lag = 3 * (seed % 2), 2 * (seed % 4 in (1, 2))
        found = incidents_of(Monitors(database, registry), rng, case, windows, calm, lag)
        database.close()
    return found


def loss_of(case):
    table = served(np.random.default_rng(0), 200_000, 0.5, **case)
    if case.get("is_regression"):
        errors = abs(table.label - table.risk).groupby(table.model).mean()
        return f"MAE {errors.v1:.2f} → {errors.v2:.2f}"
    right = ((table.risk >= 0.5) == table.label).groupby(table.model).mean()
    return f"accuracy {right.v1:.3f} → {right.v2:.3f}"


def main(runs):
    logging.disable(logging.WARNING)
    rows = []
    for name, case in SOUND.items():
        kinds = [x.kind for seed in range(runs) for x in run(case, seed, 50)[0][:1]]
        rows.append([name, f"{kinds.count('performance')} of {runs}", len(kinds)])
    print_table(["A sound canary, for 50 windows", "Blamed", "Runs with any incident"], rows)
    rows = []
    for name, case in WORSE.items():
        found = [run(case, seed, 10) for seed in range(2 * runs)]
        named = [
            window
            for incidents, window in found
            if [each.segment and each.segment.value for each in incidents] == ["v2"]
        ]
        in_time = f"{sum(window <= 5 for window in named)} of {2 * runs}"
        rows.append([name, loss_of(case), in_time, np.median(named), max(named, default=None)])
    print_table(["A worse canary", "Its loss", "Named within 5", "Median window", "Latest"], rows)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 2)
