"""`osdre mi` on tables whose mutual information is known, with KSG beside it.

python -m benchmarks.mutual_information {shapes,wide,coverage} [--seeds 1] [--only TEXT]
"""

import argparse
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.spatial import KDTree
from scipy.special import digamma
from scipy.stats import rankdata, special_ortho_group

from benchmarks.common import print_table
from osdre_training.mutual_information.estimate import MutualInformation, mutual_information

ROWS, COVERAGE_ROWS = 50_000, 1000
PAIRS, HALF_NAT = 20, np.sqrt(1 - 1 / np.e)
"""Twenty pairs with this correlation hold 10 nats."""


@dataclass(frozen=True)
class Sample:
    x: np.ndarray
    y: np.ndarray
    truth: float


Task = Callable[[int, np.random.Generator], Sample]


def gaussian(rho: float, rows: int, rng, pairs: int = 1, bend: Callable = np.asarray) -> Sample:
    x, noise = rng.normal(size=(2, rows, pairs))
    y = rho * x + np.sqrt(1 - rho**2) * noise
    return Sample(bend(x), bend(y), pairs * np.log(1 / (1 - rho**2)) / 2)


def half_cube(x: np.ndarray) -> np.ndarray:
    return np.sign(x) * np.abs(x) ** 1.5


def additive_noise(eps: float, rows: int, rng) -> Sample:
    x = rng.random((rows, 1))
    truth = eps - np.log(2 * eps) if eps <= 0.5 else 1 / (4 * eps)
    return Sample(x, x + rng.uniform(-eps, eps, x.shape), truth)


def gamma_exponential(rho: float, rows: int, rng) -> Sample:
    x = rng.gamma(rho, size=(rows, 1))
    return Sample(x, rng.exponential(1 / x), digamma(rho + 1) - np.log(rho))


def disguised(rows: int, rng) -> Sample:
    """Each group is bent, rotated and bent again. That keeps the information, and leaves no
    map of single columns that makes the table normal."""
    plain = gaussian(HALF_NAT, rows, rng, PAIRS, half_cube)
    x, y = (
        np.sinh(z @ special_ortho_group.rvs(PAIRS, random_state=rng)) for z in (plain.x, plain.y)
    )
    return Sample(x, y, plain.truth)


def noisy_label(kept: float, rows: int, rng, labels: int = 4) -> Sample:
    """y is x with probability `kept`, and otherwise drawn anew."""
    x, other = rng.integers(labels, size=(2, rows, 1))
    shares = (1 - kept) / labels + kept * (np.arange(labels) == 0)
    y = np.where(rng.random(x.shape) < kept, x, other)
    return Sample(x, y, shares @ np.log(labels * shares))


SHAPES: dict[str, Task] = {
    **{f"half-cube, ρ = {r}": partial(gaussian, r, bend=half_cube) for r in (-0.9, 0.1, 0.5)},
    **{f"asinh, ρ = {r}": partial(gaussian, r, bend=np.arcsinh) for r in (-0.9, 0.1, 0.5)},
    **{f"additive noise, ε = {e}": partial(additive_noise, e) for e in (0.1, 0.5, 0.9)},
    **{f"gamma-exponential, ρ = {r}": partial(gamma_exponential, r) for r in (1.0, 1.2, 1.8)},
}
WIDE: dict[str, Task] = {
    "20 normal pairs": partial(gaussian, HALF_NAT, pairs=PAIRS),
    "the same, disguised": disguised,
}
COVERAGE: dict[str, Task] = {
    "independent": partial(gaussian, 0.0),
    "normal, ρ = 0.8": partial(gaussian, 0.8),
    "noisy label": partial(noisy_label, 0.5),
    "additive noise, ε = 0.1": partial(additive_noise, 0.1),
}


def ksg(sample: Sample, neighbours: int = 3, rows: int | None = None) -> float:
    """Kraskov, Stögbauer and Grassberger's first estimator, on each column's ranks."""
    rng = np.random.default_rng(0)
    x, y = (rankdata(z[:rows], axis=0) + rng.random(z[:rows].shape) for z in (sample.x, sample.y))
    both = np.c_[x, y]
    radius = KDTree(both).query(both, [neighbours + 1], p=np.inf)[0][:, 0] * (1 - 1e-9)
    inside = (KDTree(z).query_ball_point(z, radius, p=np.inf, return_length=True) for z in (x, y))
    return digamma(neighbours) + digamma(len(x)) - sum(digamma(n).mean() for n in inside)


def runs(task: Task, rows: int, seeds: int) -> Iterator[tuple[Sample, MutualInformation]]:
    for seed in range(seeds):
        sample = task(rows, np.random.default_rng(seed))
        x, y = np.array([f"x{i}" for i in range(2 * sample.x.shape[1])]).reshape(2, -1).tolist()
        table = np.c_[sample.x, sample.y].astype(float)
        yield sample, mutual_information(table, x, y, seed=seed, progress=False)


def accuracy(name: str, task: Task, seeds: int, ksg_rows: int) -> list[object]:
    start = time.process_time()
    samples, results = zip(*runs(task, ROWS, seeds), strict=True)
    seconds = (time.process_time() - start) / seeds
    row: list[object] = [name, float(samples[0].truth)]
    for figures in ([r.mi for r in results], [ksg(s, rows=ksg_rows) for s in samples]):
        error = np.mean(np.square(np.array(figures) - samples[0].truth))
        row += [", ".join(f"{figure:.3f}" for figure in figures), f"{error:.5f}"]
    return [*row, f"{sum(map(covers, samples, results))} of {seeds}", round(seconds)]


def covers(sample: Sample, result: MutualInformation) -> bool:
    return bool(result.interval[0] <= sample.truth <= result.interval[1])


def coverage(name: str, task: Task, seeds: int) -> list[object]:
    samples, results = zip(*runs(task, COVERAGE_ROWS, seeds), strict=True)
    mean, low, high = np.mean([(r.mi, *r.interval) for r in results], axis=0)
    covered = sum(map(covers, samples, results))
    return [name, float(samples[0].truth), mean, high - low, f"{covered} of {seeds}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["shapes", "wide", "coverage"])
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--only", default="", help="Run the tasks with this in their name.")
    options = parser.parse_args()
    header = ["Estimate", "Squared error", "KSG", "Squared error", "Covered", "CPU seconds"]
    tasks, measure, header = {
        "shapes": (SHAPES, partial(accuracy, ksg_rows=ROWS), header),
        # In 40 dimensions a tree is no faster than comparing every two rows.
        "wide": (WIDE, partial(accuracy, ksg_rows=5000), header),
        "coverage": (COVERAGE, coverage, ["Mean estimate", "Mean width", "Covered"]),
    }[options.part]
    chosen = {name: task for name, task in tasks.items() if options.only in name}
    print_table(
        ["Task", "True", *header], (measure(*task, options.seeds) for task in chosen.items())
    )


if __name__ == "__main__":
    main()
