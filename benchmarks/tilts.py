"""Window KL on tilts of real tables."""

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.common import data_file, print_table, tilt
from benchmarks.windows import drift_against

SEEDS = 5
WINDOW = 1000


def rising(column, slope):
    return lambda table: expit(slope * (2 * table[column].rank(pct=True).fillna(0.5) - 1.3))


def favouring(chosen, rest):
    return lambda table: np.where(chosen(table), 1.0, rest)


def evened(first, second, rest):
    """Weights on the xor of two conditions, which leave each one's own share as it was."""

    def weight(table):
        a, b = first(table).to_numpy(), second(table).to_numpy()
        cells = 2 * a + b
        shares = np.bincount(cells) / len(table)
        moved = (1 - rest) * min(shares[0], shares[3]) * np.array([-1, 1, 1, -1])
        ratio = 1 + moved / shares
        return ratio[cells] / ratio.max()

    return weight


TILTS = {
    "adult_train.csv": [
        ("age, smooth", "age", rising("age", 4)),
        ("age above 55", "age", favouring(lambda t: t.age > 55, 0)),
        ("hours_per_week, smooth", "hours_per_week", rising("hours_per_week", 2)),
        ("occupation", "occupation", favouring(lambda t: t.occupation == "Sales", 0.15)),
        ("age xor sex", None, favouring(lambda t: (t.age > 37) ^ (t.sex == "Male"), 0.1)),
        ("age × sex, evened", None, evened(lambda t: t.age > 37, lambda t: t.sex == "Male", 0.1)),
        ("age × fnlwgt, evened", None, evened(lambda t: t.age > 37, lambda t: t.fnlwgt > 2e5, 0.1)),
    ],
    "beijing_pm25.csv": [
        ("pm2.5, smooth", "pm2.5", rising("pm2.5", 4)),
        ("TEMP, smooth", "TEMP", rising("TEMP", 8)),
        ("cbwd", "cbwd", favouring(lambda t: t.cbwd == "NE", 0.2)),
    ],
    "noaa_weather.csv": [
        ("feat_5, smooth", "feat_5", rising("feat_5", 3)),
        (
            "feat_3, top quarter",
            "feat_3",
            favouring(lambda t: t.feat_3.rank(pct=True) > 0.75, 0.05),
        ),
    ],
    "nyc_taxi.csv": [
        ("distance, smooth", "distance", rising("distance", 3)),
        ("payment", "payment", favouring(lambda t: t.payment == "cash", 0.25)),
    ],
}


def measure():
    for name, tilts in TILTS.items():
        table, found = pd.read_csv(data_file(name)), {label: [] for label, _, _ in tilts}
        for seed in range(SEEDS):
            rng = np.random.default_rng(seed)
            shuffled = table.sample(frac=1, random_state=rng)
            drift, pool = drift_against(shuffled[::2], seed), shuffled[1::2]
            for label, column, weight in tilts:
                window, log_ratio = tilt(pool, weight(pool), rng)
                result, truth = drift(window[:WINDOW]), log_ratio[:WINDOW].mean()
                first = result.columns[0].name == column
                found[label].append((truth, result.kl, abs(result.kl / truth - 1), first))
        for label, column, _ in tilts:
            truth, kl, error, first = np.array(found[label]).T
            firsts = f"{first.sum():.0f} of {SEEDS}" if column else ""
            yield name, label, truth.mean(), kl.mean(), f"{error.max():.0%}", firsts


if __name__ == "__main__":
    print_table(["Table", "Tilt", "True", "osdre", "Worst seed's error", "Column first"], measure())
