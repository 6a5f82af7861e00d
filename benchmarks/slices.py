"""Slices: faults in one value or a pair, found with no `--by`, and what the search costs.

Name some of `flights`, `noise`, `retail` and `speed` to run only those.
"""

import logging
import sys
import time
from datetime import datetime, timedelta
from itertools import combinations, cycle
from typing import NamedTuple
from unittest import mock

import numpy as np
import pandas as pd

import osdre
from benchmarks import faults
from benchmarks.common import print_table
from osdre.checks.forecast import check
from osdre.monitors.judging import Judge

DAY, LEAST_ROWS, BROKEN_EVERY = 86400, 20, 5
SHAPES = {
    "One value": (1, 1),
    "A pair": (2, 1),
    "Everywhere": (0, 1),
    "Everywhere, in a twentieth of the rows": (0, 0.05),
}
"""The number of values that a fault's slice has, and the share of its rows that are broken."""


class Kind(NamedTuple):
    """`change` gives a column's broken cells from its sound ones. None drops the rows."""

    name: str
    column: str | None
    change: object


FLIGHT_KINDS = [
    Kind("kilometres", "distance", lambda cells: cells * 1.609),
    Kind("missing", "air_time", lambda cells: cells * np.nan),
    Kind("stuck at 0", "arr_delay", lambda cells: cells * 0),
    Kind("seconds", "air_time", lambda cells: cells * 60),
    Kind("Celsius", "temp", lambda cells: (cells - 32) / 1.8),
    Kind("with a K", "dest", lambda cells: "K" + cells),
    Kind("no rows", None, None),
]
RETAIL_KINDS = [
    Kind("pence", "UnitPrice", lambda cells: cells * 100),
    Kind("missing", "Quantity", lambda cells: cells * np.nan),
    Kind("stuck at 9.99", "UnitPrice", lambda cells: cells * 0 + 9.99),
    Kind("negative", "Quantity", lambda cells: -cells),
]


class Planted(NamedTuple):
    """One day's fault, and the values in whose rows it lies."""

    day: pd.Timestamp
    kind: Kind
    values: dict[str, str]


def slices_of(rows, columns, size):
    """The slices of so many values that have enough rows, and that no simpler one nearly equals."""
    found = []
    for names in combinations(columns, size):
        for values, count in rows.value_counts(list(names), sort=False).items():
            named = dict(zip(names, values, strict=True))
            wider = [(rows[x] == named[x]).sum() for x in names] if size == 2 else [len(rows)]
            if LEAST_ROWS <= count <= min(wider) - 5:
                found.append(named)
    return found


def plant(traffic, kinds, columns, size, seed, share=1):
    """The table with every fifth day broken in a slice of `size` values, and those faults."""
    rng, table, planted = np.random.default_rng(seed), traffic.table.copy(), []
    numbers = [kind.column for kind in kinds if kind.column and kind.column not in columns]
    table = table.astype(dict.fromkeys(numbers, float))
    is_kept = np.ones(len(table), bool)
    kinds = [kind for kind in kinds if kind.change or size]
    for day, kind in zip(traffic.judged[seed % BROKEN_EVERY :: BROKEN_EVERY], cycle(kinds)):
        rows, values = (traffic.day == day).to_numpy(), {}
        if size:
            others = [name for name in columns if name != kind.column]
            if not (choices := slices_of(table[rows], others, size)):
                continue
            values = choices[rng.integers(len(choices))]
        if share < 1:
            rows = rows & (rng.random(len(rows)) < share)
        for column, value in values.items():
            rows = rows & (table[column] == value).to_numpy()
        if kind.change:
            table.loc[rows, kind.column] = kind.change(table.loc[rows, kind.column])
        else:
            is_kept &= ~rows
        planted.append(Planted(day, kind, values))
    return table[is_kept], planted


def incidents_of(model, table):
    return model.backtest(table, window_seconds=DAY).incidents


def outcome(fault, incidents):
    """Whether an incident of its column began on its day, and whether that has its very slice."""
    own = [each for each in incidents if faults.day_begun(each) == fault.day]
    own = [each for each in own if fault.kind.column in (None, each.column)]
    return bool(own), bool(own) and {x.column: x.value for x in own[0].slice} == fault.values


def of(flags):
    return f"{sum(flags)} of {len(flags)} ({np.mean(flags):.0%})" if flags else ""


def measure(name, traffic, kinds, columns, seeds=(0, 1)):
    model = osdre.baseline(traffic.reference, time=traffic.time)
    calm = [x for x in incidents_of(model, traffic.table) if faults.day_begun(x) in traffic.judged]
    by_kind = {kind.name: [] for kind in kinds}

    def row(outcomes):
        caught = [is_caught for is_caught, _ in outcomes]
        return of(caught), of([is_right for is_caught, is_right in outcomes if is_caught])

    def shapes():
        for shape, (size, share) in SHAPES.items():
            outcomes = []
            for seed in seeds if size <= len(columns) else ():
                table, planted = plant(traffic, kinds, columns, size, seed, share)
                incidents = incidents_of(model, table)
                for fault in planted:
                    outcomes.append(outcome(fault, incidents))
                    if size:
                        by_kind[fault.kind.name].append(outcomes[-1])
            yield shape, *row(outcomes)

    header = ["Caught", "Of those, with exactly the right slice"]
    print_table([name, *header], shapes())
    print_table(["In a value or a pair", *header], ((k, *row(x)) for k, x in by_kind.items()))
    print(f"\nPages on {len(traffic.judged)} untouched days: {len(calm)}")


def with_noise(traffic, columns=70):
    """Half of the new columns are numbers, and half have from 2 to 2,000 categories."""
    rng, rows, added = np.random.default_rng(0), len(traffic.table), {}
    for number, size in zip(range(columns // 2), cycle([2, 5, 10, 30, 100, 3, 2000])):
        added[f"number {number}"] = rng.normal(size=rows)
        names = [f"v{code}" for code in range(size)]
        added[f"category {number}"] = pd.Categorical.from_codes(
            rng.integers(size, size=rows), names
        )
    table = pd.concat([traffic.table, pd.DataFrame(added, traffic.table.index)], axis=1)
    return faults.Traffic(table, traffic.time, [], [])


def flights():
    measure("Flights", faults.flights(), FLIGHT_KINDS, ["carrier", "origin", "dest"])


def noise():
    traffic = with_noise(faults.flights())
    measure("With 70 columns of noise", traffic, FLIGHT_KINDS, ["carrier", "origin", "dest"])


def retail():
    measure("Retail", faults.retail(), RETAIL_KINDS, ["Country"])


def speed(rows=50_000, columns=100):
    """One pair's numbers lie far outside the reference, which is a fault that needs no history."""

    def timed(owner, name, spent):
        function = getattr(owner, name)

        def wrapper(*arguments, **options):
            start = time.perf_counter()
            try:
                return function(*arguments, **options)
            finally:
                spent.append(time.perf_counter() - start)

        return mock.patch.object(owner, name, wrapper)

    def day(number, categorical, values):
        rng = np.random.default_rng(number)
        table = {f"x{i}": rng.normal(size=rows) for i in range(columns - categorical)}
        for i in range(categorical):
            size = 10 if i < 2 else values
            names = [f"v{code}" for code in range(size)]
            table[f"c{i}"] = pd.Categorical.from_codes(rng.integers(size, size=rows), names)
        start = datetime(2024, 1, 1) + timedelta(days=number)
        times = faults.evenly_timed(start, timedelta(days=1), rows)
        return pd.DataFrame(table | {"at": times.to_numpy()})

    def cases():
        for categorical, values in (10, 10), (50, 10), (50, 2000), (90, 30):
            reference, calm, broken = (day(number, categorical, values) for number in range(3))
            broken.loc[(broken["c0"] == "v1") & (broken["c1"] == "v2"), "x0"] += 1000
            model = osdre.baseline(reference, time="at")
            measuring, judging, searching = [], [], []
            with (
                timed(Judge, "measure", measuring),
                timed(Judge, "judge", judging),
                timed(check, "describe", searching),
            ):
                (incident,) = incidents_of(model, pd.concat([calm, broken]))
            rest = measuring[-1] + judging[-1] - searching[-1]
            yield categorical, values, searching[-1], rest, incident.change

    header = ["Categorical columns of 100", "Values", "Search, s", "Judging without it, s", "Page"]
    print_table(header, cases())


if __name__ == "__main__":
    logging.getLogger("osdre").setLevel(logging.ERROR)
    parts = {part.__name__: part for part in (flights, noise, retail, speed)}
    for chosen in sys.argv[1:] or parts:
        parts[chosen]()
