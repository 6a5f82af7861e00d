"""Reference-only models on new rows of their own source.

How many fall under the percentiles 1 and 5, and how often a broken cell has the largest share.
"""

import argparse
import logging

import numpy as np
import pandas as pd

from benchmarks.common import data_file, print_table
from osdre import example
from osdre_training import fit

ROWS, SMALL, LARGE = 25_000, 500, 5000


def adult(rng):
    return pd.concat(pd.read_csv(data_file(f"adult_{part}.csv")) for part in ("train", "test"))


def taxi(rng):
    return pd.read_csv(data_file("nyc_taxi.csv")).drop(columns=["pickup", "dropoff"])


def weather(rng):
    return pd.read_csv(data_file("noaa_weather.csv"))


def orders(rng):
    return example.orders(ROWS, rng).to_pandas()


def shops(rng):
    """Orders from 3,000 shops with Zipf shares."""
    shares = 1 / np.arange(1, 3001)
    shop = rng.choice(len(shares), ROWS, p=shares / shares.sum())
    return orders(rng).assign(shop=[f"shop {i}" for i in shop])


SOURCES = {"Adult": adult, "Taxi": taxi, "NOAA": weather, "Orders": orders, "Zipf shops": shops}


def split(source, rows, seed):
    """A reference, and other rows of its source."""
    rng = np.random.default_rng(seed)
    table = SOURCES[source](rng).sample(frac=1, random_state=rng).reset_index(drop=True)
    return table[:rows], table[rows:]


def far_out(cells, rng):
    return cells + 6 * cells.std() * rng.choice([-1, 1], len(cells))


BREAKS = {
    # For a number, and for a category.
    "× 100, or a new category": (lambda cells, rng: 100 * cells, lambda cells, rng: "?"),
    "± 6 sd": (far_out, None),
    "Missing": (lambda cells, rng: np.nan, lambda cells, rng: None),
    "Another row's": (lambda cells, rng: rng.permutation(cells.to_numpy()),) * 2,
}


def blamed(model, new, fault, rng):
    """For rows with one cell changed: whether its column's share is largest, and the percentile."""
    found = []
    for column in model.manifest.columns:
        if change := BREAKS[fault][column.kind == "categorical"]:
            rows = new.sample(100, random_state=rng)
            broken = rows.assign(**{column.name: change(rows[column.name], rng)})
            changed = (broken[column.name] != rows[column.name]) & rows[column.name].notna()
            if changed.any():
                scores = model.score(broken[changed], explain=True)
                first = pd.DataFrame(scores.shares).idxmax(axis=1)
                found.append(np.c_[first == column.name, scores.percentile])
    return np.concatenate(found).T


def measure(source, rows, seeds, models):
    found = []
    for seed in range(seeds):
        reference, new = split(source, rows, seed)
        model = fit(reference, seed=seed, progress=False)
        models[source, rows] = model, new
        found.append(model.score(new).percentile)
    return source, rows, *(", ".join(f"{np.mean(x < top):.1%}" for x in found) for top in (1, 5))


def explained(source, model, new):
    cells = []
    for fault in BREAKS:
        is_first, percentile = blamed(model, new, fault, np.random.default_rng(0))
        is_low = percentile < 1
        cells.append(
            f"{is_first.mean():.0%} ({is_first[is_low].mean():.0%} of {is_low.mean():.0%})"
        )
    return source, *cells


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3, help="of the small references")
    options, models = parser.parse_args(), {}
    logging.getLogger("osdre").setLevel(logging.ERROR)
    sizes = {SMALL: options.seeds, LARGE: 1}
    print_table(
        ["Source", "Reference rows", "New rows under 1, by seed", "Under 5"],
        (measure(source, *size, models) for source in SOURCES for size in sizes.items()),
    )
    print_table(["Source", *BREAKS], (explained(x, *models[x, LARGE]) for x in SOURCES))


if __name__ == "__main__":
    main()
