"""Segments: false alarms, power, the accuracy of KL, and what they cost.

Name some of `calm`, `shifts`, `ingestion` and `flights` to run only those.
"""

import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import osdre
from benchmarks.common import data_file, print_table
from benchmarks.windows import autoregressive, baseline_of
from osdre.drift.segments import SegmentBaseline
from osdre.drift.window import segment_drifts
from osdre.schemas.drift import ALPHA, MIN_KL
from tests.processes import serving

SEGMENTS, REFERENCE_ROWS = 20, 20_000
SEEDS, WINDOWS = 3, 100
EQUAL = np.full(SEGMENTS, 1 / SEGMENTS)
SKEWED = 1 / np.arange(1, SEGMENTS + 1) / np.sum(1 / np.arange(1, SEGMENTS + 1))
NAMES = [f"x{i}" for i in range(10)]


def traffic(rows, rng, shares=EQUAL, phi=0.0, change=None):
    """Each segment has means and spreads of its own. `change` alters segment 0's noise."""
    segment, noise = rng.choice(SEGMENTS, rows, p=shares), autoregressive(rows, phi, rng)
    noise[:, 9] = 0.8 * noise[:, 8] + 0.6 * noise[:, 9]
    if change:
        noise[segment == 0] = change(noise[segment == 0])
    means, spreads = np.random.default_rng(0).normal(size=(2, SEGMENTS, 10))
    table = pd.DataFrame(2 * means[segment] + np.exp(spreads[segment] / 2) * noise, columns=NAMES)
    return table.assign(shop=segment)


def segments_against(reference, **options):
    """A function from a window to its segments, which spares the work on the whole."""
    baseline, bound, _ = baseline_of(reference, **options)
    segments = SegmentBaseline.of(baseline)

    def judge(window):
        rows = bound(window)
        return segment_drifts(segments, rows, baseline.encoder(rows.values), ALPHA, MIN_KL)

    return judge


def generated(rng, before=EQUAL, now=None, phi=0.0, rows=REFERENCE_ROWS):
    judge = segments_against(traffic(rows, rng, before, phi), by=["shop"], ordered=phi > 0)
    return judge, partial(traffic, rng=rng, shares=before if now is None else now, phi=phi)


def real(rng, name, by):
    path = data_file(name)
    table = pd.read_csv(path) if path.suffix == ".csv" else pd.read_parquet(path)
    table = table.sample(min(len(table), 200_000), random_state=rng)
    reference, pool = np.split(np.arange(len(table)), [min(len(table) // 2, REFERENCE_ROWS)])
    judge = segments_against(table.iloc[reference], by=by)
    return judge, lambda rows: table.iloc[rng.choice(pool, rows, replace=False)]


CALM = {
    "Equal shares": (generated, 1000),
    "Equal shares, long windows": (generated, 10_000),
    "Skewed shares": (partial(generated, before=SKEWED), 1000),
    "Skewed shares, then reversed": (partial(generated, before=SKEWED, now=SKEWED[::-1]), 1000),
    "Skewed shares, 2,000 reference rows": (partial(generated, before=SKEWED, rows=2000), 5000),
    "AR(1), φ = 0.9": (partial(generated, phi=0.9), 1000),
    "AR(1), φ = 0.99": (partial(generated, phi=0.99), 1000),
    "AR(1), φ = 0.99, skewed, then reversed": (
        partial(generated, before=SKEWED, now=SKEWED[::-1], phi=0.99),
        1000,
    ),
    "Adult, by occupation and race": (
        partial(real, name="adult_train.csv", by=["occupation", "race"]),
        1000,
    ),
    "Taxi, by pickup zone": (partial(real, name="nyc_taxi.csv", by=["pickup_zone"]), 1000),
    "Flights, shuffled, by carrier and origin": (
        partial(real, name="flights_2013.parquet", by=["carrier", "origin"]),
        1000,
    ),
}


def calm():
    def measure():
        for name, (case, rows) in CALM.items():
            found = []
            for seed in range(SEEDS):
                judge, draw = case(np.random.default_rng(seed))
                found += [judge(draw(rows)) for _ in range(WINDOWS)]
            low = np.mean([segments[0].p_value < 0.05 for segments in found])
            drifted = np.mean([any(each.drifted for each in segments) for segments in found])
            judged = np.mean([len(segments) for segments in found])
            yield name, f"{rows:,}", f"{judged:.0f}", f"{low:.1%}", f"{drifted:.1%}"

    print_table(["Rows", "Window", "Segments", "Any p < 0.05", "Any drifted"], measure())


SHIFTS = {
    "One mean by 0.5 sd": (lambda x: x + 0.5 * np.eye(10)[0], 0.125),
    "One mean by 1 sd": (lambda x: x + np.eye(10)[0], 0.5),
    "One mean by 3 sd": (lambda x: x + 3 * np.eye(10)[0], 4.5),
    "Eight means by 0.4 sd": (lambda x: x + 0.4 * (np.arange(10) < 8), 0.64),
    "One spread doubled": (lambda x: x * (1 + np.eye(10)[0]), 1.5 - np.log(2)),
    "A correlation of 0.8 broken": (
        lambda x: np.c_[x[:, :9], np.roll(x[:, 9], 1)],
        1 / 0.36 - 1 + np.log(0.36) / 2,
    ),
}


def shifts():
    rng = np.random.default_rng(0)
    model, draw = (
        osdre.baseline(traffic(REFERENCE_ROWS, rng), by=["shop"]),
        partial(traffic, rng=rng),
    )

    def measure():
        for name, (change, truth) in SHIFTS.items():
            for rows in (1000, 5000):
                found = [model.drift(draw(rows, change=change)) for _ in range(WINDOWS // 3)]
                own = [next(s for s in each.segments if s.value == "0") for each in found]
                shares = ([each.drifted for each in side] for side in (own, found))
                kl = float(np.median([each.kl for each in own]))
                yield name, rows // SEGMENTS, *(f"{np.mean(x):.0%}" for x in shares), truth, kl

    header = ["In one of 20 segments", "Its rows", "Found", "By the whole", "True KL", "Median KL"]
    print_table(header, measure())


def ingestion(batches=200):
    """The two monitors take turns, so that both meet the same load on the machine."""
    rng, seconds = np.random.default_rng(0), {"whole": 0.0, "segments": 0.0}
    reference = traffic(REFERENCE_ROWS, rng).drop(columns="x0")
    with tempfile.TemporaryDirectory() as scratch:
        osdre.baseline(reference, categorical=["shop"]).save(Path(scratch, "models/whole"))
        osdre.baseline(reference, by=["shop"]).save(Path(scratch, "models/segments"))
        options = "--models", Path(scratch, "models"), "--store", f"sqlite:///{scratch}/db"
        with serving("serve", *options) as server, osdre.Client(server.url) as client:
            for name in seconds:
                client.put_monitor(name, name)
                client.ingest(name, reference[:1000])  # the first fits the detector and the null
            for _ in range(batches):
                batch = traffic(1000, rng).drop(columns="x0")
                for name in seconds:
                    start = time.perf_counter()
                    client.ingest(name, batch)
                    seconds[name] += time.perf_counter() - start
    rates = [1000 * batches / each for each in seconds.values()]
    row = *(f"{rate:,.0f}" for rate in rates), rates[1] / rates[0]
    print_table(["Rows a second", "With 20 segments", "Ratio"], [row])


def flights():
    table = pd.read_parquet(data_file("flights_2013.parquet"))
    days = [day for _, day in table.groupby(table["when"].dt.date)]

    def measure():
        for by in ([], ["carrier", "origin"]):
            start = time.process_time()
            model = osdre.baseline(pd.concat(days[:59]), time="when", by=by)
            found = [model.drift(days[59])]
            first = time.process_time() - start
            found += [model.drift(day) for day in days[60:]]
            drifted = np.mean([sum(s.drifted for s in each.segments) for each in found])
            yield " and ".join(by) or "Nothing", first, time.process_time() - start, drifted

    header = ["Flights, by", "CPU seconds to the first day", "For 306", "Drifted segments a day"]
    print_table(header, measure())


if __name__ == "__main__":
    parts = {part.__name__: part for part in (calm, shifts, ingestion, flights)}
    for chosen in sys.argv[1:] or parts:
        parts[chosen]()
