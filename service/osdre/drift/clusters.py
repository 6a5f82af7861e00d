"""Clusters of the reference's coordinates."""

import warnings

import numpy as np
from scipy.cluster.vq import kmeans2, vq

from osdre.arrays import Floats, Ints
from osdre.drift.linear import Moments

_SAMPLE_ROWS = 4000
_ROWS_PER_CLUSTER = 100
_MODE_COUNTS = (2, 3, 4, 5, 6, 8, 10, 12, 14, 16)
_MODE_RIDGE = 0.01
"""Without it, a cluster in which one column is constant would have unbounded likelihood."""


def landmarks(z: Floats, most: int, rng: np.random.Generator) -> Floats:
    """Up to `most` distinct rows. Fitted centres would suit their own rows better than new ones."""
    count = min(most, len(z) // _ROWS_PER_CLUSTER)
    chosen = np.unique(z[rng.choice(len(z), count, replace=False)], axis=0) if z.size else z[:0]
    return chosen if len(chosen) > 1 else z[:0]


def find_modes(z: Floats, rng: np.random.Generator) -> Floats:
    """Centres of the separate lumps that the rows fall into, by BIC. None, if they are one."""
    z = z[rng.permutation(len(z))[:_SAMPLE_ROWS]]
    most = min(len(z) // _ROWS_PER_CLUSTER, len(np.unique(z.round(2), axis=0))) if z.size else 0
    choices = [z[:0], *(_k_means(z, count, rng) for count in _MODE_COUNTS if count <= most)]
    return min(choices, key=lambda centres: _bic(z, members(z, centres)))


def members(z: Floats, centres: Floats) -> list[Ints]:
    """The rows nearest to each centre; all rows as one group if there are no centres."""
    if not len(centres):
        return [np.arange(len(z))]
    nearest = vq(z, centres)[0]
    return [np.flatnonzero(nearest == k) for k in range(len(centres))]


def _k_means(z: Floats, count: int, rng: np.random.Generator) -> Floats:
    with warnings.catch_warnings(action="ignore"):  # of empty clusters, which are dropped below
        centres, nearest = kmeans2(z, count, minit="++", rng=rng)
    return np.asarray(centres[np.unique(nearest)])


def _bic(z: Floats, groups: list[Ints]) -> float:
    rows, width = z.shape
    if min(map(len, groups)) < 5 * width + 5:
        return np.inf
    total = len(groups) * (width + 1) * (width + 2) / 2 * np.log(rows)
    for group in groups:
        covariance = Moments.of(z[group]).covariance + _MODE_RIDGE * np.eye(width)
        total += len(group) * (np.linalg.slogdet(covariance)[1] - 2 * np.log(len(group) / rows))
    return float(total)
