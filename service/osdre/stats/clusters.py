"""Clusters by k-means, with hard or soft borders."""

import warnings
from typing import Literal

import numpy as np
import scipy

from osdre.arrays import Floats, Ints, sampled
from osdre.stats.linear import RIDGE, Moments

MAX_CLUSTERS = 32
FIT_ROWS = 4000
"""More rows would hardly move a fit of a few hundred parameters."""
ROWS_PER_CLUSTER = 50

# They are dropped. `catch_warnings` is not safe in threads.
warnings.filterwarnings("ignore", "One of the clusters is empty", UserWarning)


class SoftClusters:
    """Each row's membership of each cluster, as in a mixture of equal, round normals."""

    def __init__(self, rows: Floats, count: int, softness: float = 1) -> None:
        """`softness` multiplies the variance around a centre."""
        rows = sampled(rows, FIT_ROWS)
        centres = k_means(rows, count)
        variance = float(np.mean(scipy.cluster.vq.vq(rows, centres)[1] ** 2)) / rows.shape[1]
        self._slopes = centres / np.float32(softness * variance + RIDGE)
        self._offsets = (centres * self._slopes).sum(axis=1, keepdims=True) / 2

    def __call__(self, rows: Floats) -> Floats:
        closeness = self._slopes @ rows.T - self._offsets
        memberships = np.exp(closeness - closeness.max(axis=0))
        return np.asarray((memberships / memberships.sum(axis=0)).T)


def k_means(rows: Floats, count: int, start: Literal["++", "points"] = "++") -> Floats:
    """Up to `count` centres, each the nearest to some row.

    They start spread out, which takes SciPy time in the square of `count`, or at random "points".
    """
    with np.errstate(invalid="ignore"):  # as when there are fewer kinds of row than `count`
        centres, nearest = scipy.cluster.vq.kmeans2(
            rows, count, minit=start, rng=0, check_finite=False
        )
    return np.asarray(centres[np.unique(nearest)])


def counts_to_try(rows: int) -> list[int]:
    """Nothing says how many kinds of row there are, so several numbers are tried."""
    counts = np.unique(np.geomspace(2, MAX_CLUSTERS, 11).round().astype(int))
    return [int(count) for count in counts if count * ROWS_PER_CLUSTER <= 2 * rows]


def find_modes(rows: Floats) -> Floats:
    """Centres of the separate lumps that the rows fall into, by BIC."""
    rows = sampled(rows, FIT_ROWS)
    counts = [count for count in counts_to_try(len(rows)) if count <= MAX_CLUSTERS // 2]
    choices = [rows[:1], *(k_means(rows, count) for count in counts)]
    return min(choices, key=lambda centres: _bic(rows, members(rows, centres)))


def members(rows: Floats, centres: Floats) -> list[Ints]:
    """The rows nearest to each centre."""
    nearest = scipy.cluster.vq.vq(rows, centres, check_finite=False)[0]
    return [np.flatnonzero(nearest == k) for k in range(len(centres))]


def _bic(rows: Floats, groups: list[Ints]) -> float:
    count, width = rows.shape
    if len(groups) > 1 and min(map(len, groups)) < ROWS_PER_CLUSTER + 2 * width:
        return np.inf
    total = len(groups) * (width + 1) * (width + 2) / 2 * np.log(count)
    for group in groups:
        covariance = Moments.of(rows[group]).covariance + RIDGE * np.eye(width)
        total += len(group) * (np.linalg.slogdet(covariance)[1] - 2 * np.log(len(group) / count))
    return float(total)
