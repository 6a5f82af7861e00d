"""False alarms and spurious KL on windows without drift."""

from functools import partial

import numpy as np
import pandas as pd

from benchmarks.common import data_file, print_table
from benchmarks.windows import autoregressive, drift_against

SIZES = (100, 300, 1000, 5000)
SEEDS = 10
WINDOWS = 40


def generated(phi, rng):
    draw = partial(autoregressive, phi=phi, rng=rng)
    return drift_against(draw(20_000), ordered=phi > 0), draw


def real(name, rng):
    table = pd.read_csv(data_file(name)).sample(frac=1, random_state=rng)
    reference, pool = table[: len(table) // 2], table[len(table) // 2 :]
    return drift_against(reference), lambda n: pool.sample(min(n, len(pool)), random_state=rng)


CASES = {
    "Independent normal": partial(generated, 0),
    "AR(1), φ = 0.5, declared": partial(generated, 0.5),
    "AR(1), φ = 0.9, declared": partial(generated, 0.9),
    "Adult": partial(real, "adult_train.csv"),
    "Taxi (3,200 rows a side)": partial(real, "nyc_taxi.csv"),
}


def measure():
    for name, case in CASES.items():
        results = {size: [] for size in SIZES}
        for seed in range(SEEDS):
            drift, draw = case(np.random.default_rng(seed))
            for size, found in results.items():
                found += [drift(draw(size)) for _ in range(WINDOWS)]
        for found in results.values():
            p, kl, drifted = np.array([(r.p_value, r.kl, r.drifted) for r in found]).T
            yield (
                name,
                found[0].rows,
                f"{np.mean(p < 0.05):.1%}",
                f"{drifted.mean():.1%}",
                kl.mean(),
            )


if __name__ == "__main__":
    print_table(["Rows", "Window", "p < 0.05", "Drifted", "Mean KL"], measure())
