"""The share of the 50 blamed rows that are strangers, when a tenth of a window is."""

import numpy as np
import pandas as pd

from benchmarks.common import data_file, print_table
from benchmarks.windows import baseline_of, ratio_of
from osdre.schemas.drift import MAX_BLAMED_ROWS

SEEDS, WINDOW, STRANGERS = 5, 1000, 100


def apart(name, is_stranger, hidden=()):
    """Strangers are the rows with some property. The columns that state it may be hidden."""

    def split(rng):
        table = pd.read_csv(data_file(name)).sample(frac=1, random_state=rng)
        strange, table = is_stranger(table), table.drop(columns=list(hidden))
        return table[~strange], table[strange]

    return split


def altered(name, alter):
    def split(rng):
        table = pd.read_csv(data_file(name)).sample(frac=1, random_state=rng)
        return table[STRANGERS:], alter(table[:STRANGERS], rng)

    return split


def normal(alter):
    return lambda rng: map(pd.DataFrame, (rng.normal(size=(11_000, 10)), alter(rng)))


def shuffled(rows, rng):
    return rows.apply(lambda column: rng.permutation(column.to_numpy()))


CASES = {
    "Ten normals: one mean + 3 sd": normal(lambda rng: rng.normal(np.eye(10)[0] * 3, 1, (100, 10))),
    "Ten normals: every mean + 1 sd": normal(lambda rng: rng.normal(1, 1, (100, 10))),
    "Ten normals: every sd × 2": normal(lambda rng: rng.normal(0, 2, (100, 10))),
    "Adult: people over 60, against the rest": apart("adult_train.csv", lambda t: t.age > 60),
    "Adult: hours doubled": altered(
        "adult_train.csv", lambda t, _: t.assign(hours_per_week=2 * t.hours_per_week)
    ),
    "Adult: each column shuffled": altered("adult_train.csv", shuffled),
    "NOAA: each column shuffled": altered("noaa_weather.csv", shuffled),
    "Beijing: November to March among the rest, without dates": apart(
        "beijing_pm25.csv", lambda t: ~t.month.between(4, 10), ["No", "year", "month", "day"]
    ),
    "Taxi: green cabs among yellow, without the colour": apart(
        "nyc_taxi.csv", lambda t: t.color == "green", ["color"]
    ),
}


def hits(split, seed):
    own, strangers = split(np.random.default_rng(seed))
    baseline, bound, _ = baseline_of(own[WINDOW:][:10_000], seed)
    window = pd.concat([strangers[:STRANGERS], own[: WINDOW - STRANGERS]])
    blamed = ratio_of(baseline, bound(window).values).typical_rows()
    return np.sum(blamed < STRANGERS) / MAX_BLAMED_ROWS


if __name__ == "__main__":
    found = ((name, [hits(case, seed) for seed in range(SEEDS)]) for name, case in CASES.items())
    rows = ((name, f"{np.mean(shares):.0%}", f"{min(shares):.0%}") for name, shares in found)
    print_table(["Strangers", "Of the top 50", "Worst seed"], rows)
