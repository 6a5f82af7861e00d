"""Principal components, which stand in for the many numbers of a wide table or of a list."""

from collections.abc import Iterable, Sequence

import numpy as np
from scipy.spatial import KDTree

from osdre.arrays import Floats, Ints
from osdre.stats.clusters import SoftClusters, counts_to_try
from osdre.stats.linear import RIDGE, TINY
from osdre.tables.convert.scores import NormalScores

WIDE = 64
"""With more numeric columns than this, features are built on principal components."""
SCORE_LIMIT = 8
"""Scores are clipped here, so that one wild cell cannot carry a window."""

_LIST_COMPONENTS = 96
"""Shared by all the lists. Each component costs five features, and a window their cube."""
_SOFTNESS = 2.5
"""Of the clusters' borders. Hard ones would count the rows near them as noise."""


class Components:
    """The leading principal components of some columns' scores, and the size of what they omit.

    Components and clusters suit their own rows too well, so they are fitted on `held_out` rows,
    which take no other part. Those come back whenever the reference is weighted, replayed or
    compared with itself, and then get the values of ordinary rows of like rank.
    """

    def __init__(self, held_out: Floats, reference: Floats, columns: Ints, count: int) -> None:
        self.columns = columns
        self._scores = NormalScores.fit(held_out[:, columns])
        z = clipped(self._scores(held_out[:, columns]))
        self._axes = np.linalg.svd(z - z.mean(axis=0), full_matrices=False).Vh[:count].T
        own, others = self._project(held_out), self._project(reference)
        self._mean, self._spread = others.mean(axis=0), others.std(axis=0) + np.float32(RIDGE)
        own, others = (own - self._mean) / self._spread, (others - self._mean) / self._spread

        ranks = (2 * own.argsort(axis=0).argsort(axis=0) + 1) * len(others) // (2 * len(own))
        excess = own - np.take_along_axis(np.sort(others, axis=0), ranks, axis=0)
        # Fitting moves no component's mean, so those stay: in a time series they may truly differ.
        excess[:, :-1] -= excess[:, :-1].mean(axis=0)
        directions = self._directions(clipped(own - excess))
        counts = counts_to_try(len(reference))[2:]
        self._clusters = [SoftClusters(directions, count, _SOFTNESS) for count in counts]

        # A row may recur, as one of zeros does. It gets the same values wherever it does.
        distinct = np.unique(z, axis=0, return_index=True)[1]
        self._held_out, self._excess = KDTree(own[distinct]), excess[distinct]
        self.reference = self._ordinary(others)
        """The coordinates of those rows."""

    def __call__(self, values: Floats) -> Floats:
        return self._ordinary((self._project(values) - self._mean) / self._spread)

    def _ordinary(self, coordinates: Floats) -> Floats:
        # The bound allows for the rounding of a row that was saved again.
        distance, nearest = self._held_out.query(coordinates, distance_upper_bound=RIDGE)
        returned = np.isfinite(distance)
        coordinates[returned] -= self._excess[nearest[returned]]
        return clipped(coordinates)

    def memberships(self, coordinates: Floats) -> list[Floats]:
        """Of clusters of several sizes, one of which may hold a topic or a class of rows."""
        directions = self._directions(coordinates)
        return [clusters(directions) for clusters in self._clusters]

    def _project(self, values: Floats) -> Floats:
        z = clipped(self._scores(values[:, self.columns]))
        inside = z @ self._axes
        outside = np.square(z).sum(axis=1) - np.square(inside).sum(axis=1)
        return np.asarray(np.c_[inside, np.log(outside.clip(RIDGE))])

    def _directions(self, coordinates: Floats) -> Floats:
        # Halfway to their own scales: leading components say most about kinds, but not all.
        weighted = (coordinates * np.sqrt(self._spread))[:, :-1]
        return np.asarray(weighted / (np.linalg.norm(weighted, axis=1, keepdims=True) + TINY))


def wide_blocks(numeric: Ints, lists: Iterable[Sequence[int]]) -> list[tuple[Ints, int]]:
    """The groups of columns that get components, and how many. None reaches across two lists.

    A few ordinary columns stay as they are: among hundreds of others they would not be heard.
    """
    groups = [np.array(own) for own in lists] if len(numeric) > WIDE else []
    share = int(np.clip(_LIST_COMPONENTS // max(len(groups), 1), 1, WIDE // 2))
    ordinary = np.setdiff1d(numeric, np.concatenate([[], *groups]))
    blocks = [(own, share) for own in groups if len(own) > share]
    return blocks + [(ordinary, WIDE // 2)] * (len(ordinary) > WIDE)


def clipped(scores: Floats) -> Floats:
    """Within the limit, and 0 where they are missing."""
    result = scores.clip(-SCORE_LIMIT, SCORE_LIMIT).astype(np.float32, order="C")
    result[np.isnan(result)] = 0
    return result
