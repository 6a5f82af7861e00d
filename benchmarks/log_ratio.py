"""Pair models against exact log-ratios, with boosted trees beside them.

python -m benchmarks.log_ratio [--seeds 3] [--only TEXT]
"""

import argparse
import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit, logsumexp
from sklearn.ensemble import HistGradientBoostingClassifier

from benchmarks.common import data_file, print_table, tilt
from osdre.model.session import Session
from osdre.tables import as_table, bind
from osdre_training import fit

ROWS, TEST_ROWS, COLUMNS = 16_000, 5_000, 10


@dataclass(frozen=True)
class Task:
    reference: pd.DataFrame
    target: pd.DataFrame
    test: pd.DataFrame
    """Further rows of the target, which neither estimator trains on."""
    truth: np.ndarray


def synthetic(draw_reference: Callable, draw_target: Callable, log_ratio: Callable) -> Task:
    test = draw_target(TEST_ROWS)
    tables = draw_reference(ROWS), draw_target(ROWS), test
    return Task(*(pd.DataFrame(table).add_prefix("x") for table in tables), log_ratio(test))


def gaussian(rng: np.random.Generator, mean: np.ndarray | float = 0.0, scale: float = 1.0) -> Task:
    return synthetic(
        lambda rows: rng.normal(size=(rows, COLUMNS)),
        lambda rows: rng.normal(mean, scale, (rows, COLUMNS)),
        lambda x: ((x**2 - ((x - mean) / scale) ** 2) / 2 - np.log(scale)).sum(axis=1),
    )


def mean_shift(rng: np.random.Generator, kl: float, columns: int) -> Task:
    return gaussian(rng, np.sqrt(2 * kl / columns) * (np.arange(COLUMNS) < columns))


def cluster_weights(rng: np.random.Generator) -> Task:
    centres = rng.normal(0, 1.2, (6, COLUMNS))
    before, after = np.full(6, 1 / 6), np.array([0.6, 0.2, 0.1, 0.05, 0.03, 0.02])

    def draw(weights: np.ndarray, rows: int) -> np.ndarray:
        return rng.normal(centres[rng.choice(6, rows, p=weights)])

    def log_ratio(x: np.ndarray) -> np.ndarray:
        terms = -((x[:, None] - centres) ** 2).sum(axis=2) / 2
        return logsumexp(terms, b=after, axis=1) - logsumexp(terms, b=before, axis=1)

    return synthetic(partial(draw, before), partial(draw, after), log_ratio)


def adult(rng: np.random.Generator, weight: Callable[[pd.DataFrame], np.ndarray]) -> Task:
    rows = pd.concat(pd.read_csv(data_file(f"adult_{part}.csv")) for part in ("train", "test"))
    rows = rows.astype(dict.fromkeys(rows.select_dtypes(exclude="number"), "category"))
    rows = rows.iloc[rng.permutation(len(rows))].reset_index(drop=True)
    kept, truth = tilt(rows[ROWS:], weight(rows[ROWS:]), rng)
    cut = len(kept) * 4 // 5
    return Task(rows[:ROWS], kept[:cut], kept[cut:], truth[cut:])


def four_columns(x: pd.DataFrame) -> np.ndarray:
    work = 0.04 * (x.hours_per_week - 40) + 0.3 * (x.education_num - 10)
    return expit(0.05 * (x.age - 38) + work - 0.8 * (x.sex == "Female"))


TASKS = {
    "Gaussian, all means move, KL 0.5": partial(mean_shift, kl=0.5, columns=COLUMNS),
    "Gaussian, all means move, KL 20": partial(mean_shift, kl=20, columns=COLUMNS),
    "Gaussian, one mean moves, KL 20": partial(mean_shift, kl=20, columns=1),
    "Gaussian, variance × 4": partial(gaussian, scale=2.0),
    "Cluster weights": cluster_weights,
    "Adult, smooth tilt on age": partial(adult, weight=lambda x: expit((x.age - 40) / 8)),
    "Adult, smooth tilt on four columns": partial(adult, weight=four_columns),
    "Adult, age above 37 xor sex": partial(
        adult, weight=lambda x: np.where((x.age > 37) ^ (x.sex == "Male"), 0.9, 0.15)
    ),
}


def network(task: Task, seed: int) -> np.ndarray:
    bundle = fit(task.reference, task.target, seed=seed, progress=False)
    rows = bind(as_table(task.test), bundle.manifest)
    return Session(bundle.graph).run(rows.values, ["log_ratio"])[0]


def trees(task: Task, seed: int) -> np.ndarray:
    sizes = len(task.reference), len(task.target)
    classifier = HistGradientBoostingClassifier(random_state=seed)
    classifier.fit(pd.concat([task.reference, task.target]), np.repeat([0, 1], sizes))
    return classifier.decision_function(task.test) + np.log(sizes[0] / sizes[1])


def measure(name: str, seeds: int) -> list[object]:
    truths, errors, rmses = [], [], []
    for seed in range(seeds):
        task = TASKS[name](np.random.default_rng(seed))
        estimates = np.array([network(task, seed), trees(task, seed)])
        truths.append(task.truth.mean())
        errors.append(estimates.mean(axis=1) / truths[-1] - 1)
        rmses.append(np.sqrt(((estimates - task.truth) ** 2).mean(axis=1)))
    each_seed = ", ".join(f"{ours:+.1%}" for ours, _ in errors)
    of_trees = f"{np.mean(errors, axis=0)[1]:+.1%}"
    return [name, np.mean(truths), each_seed, of_trees, *np.mean(rmses, axis=0)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--only", default="", help="run the tasks whose name has this text")
    options = parser.parse_args()
    logging.getLogger("osdre").setLevel(logging.ERROR)
    print_table(
        ["Target", "True KL", "Error of mean log-ratio, by seed", "Trees", "RMSE", "Trees' RMSE"],
        (measure(name, options.seeds) for name in TASKS if options.only in name),
    )


if __name__ == "__main__":
    main()
