"""Principal components, which stand in for the many numbers of a wide table or of a list."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import scipy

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
_WHITENED_AXES = 256
"""Past so many, the variances of axes differ too little to repay their cost."""
_CLUSTERED_ROWS = 1000
_STRETCHES = 4
"""Of an ordered reference. Each is long, so that little of it resembles the rest."""


class Projection(NamedTuple):
    """Some rows of a wide block."""

    coordinates: Floats
    """The components, and last the size of what they omit."""
    remainder: Floats
    """The direction of what they omit: its spatial sign, scaled to a variance of 1 each way."""


class Components:
    """The leading principal components of some columns' scores, and what they omit.

    Components and clusters suit their own rows too well, so they are fitted on `held_out` rows,
    which take no other part. Those come back whenever the reference is weighted, replayed or
    compared with itself, and then get the values of ordinary rows of like rank.
    """

    def __init__(
        self, held_out: Floats, reference: Floats, columns: Ints, count: int, ordered: bool = False
    ) -> None:
        self.columns = columns
        self._scores = NormalScores.fit(held_out[:, columns])
        z, theirs = self._scored(held_out), self._scored(reference)
        axes = np.linalg.svd(z - z.mean(axis=0), full_matrices=False).Vh[:_WHITENED_AXES].T
        self._axes, self._omitted = axes[:, :count], _Omitted(theirs, axes, count)
        own, (others, omitted) = self._project(z)[0], self._project(theirs)
        if ordered:
            others[:, -1] = _sizes_as_new(theirs, axes, count)
        self._mean, self._spread = others.mean(axis=0), others.std(axis=0) + np.float32(RIDGE)
        own, others = (own - self._mean) / self._spread, (others - self._mean) / self._spread

        ranks = (2 * own.argsort(axis=0).argsort(axis=0) + 1) * len(others) // (2 * len(own))
        excess = own - np.take_along_axis(np.sort(others, axis=0), ranks, axis=0)
        # Fitting moves no component's mean, so those stay: in a time series they may truly differ.
        excess[:, :-1] -= excess[:, :-1].mean(axis=0)
        directions = self._directions(clipped(own - excess))
        self._counts = counts_to_try(len(reference))[2:]
        self._clusters = [SoftClusters(directions, count, _SOFTNESS) for count in self._counts]

        # A row may recur, as one of zeros does. It gets the same values wherever it does.
        distinct = np.unique(z, axis=0, return_index=True)[1]
        self._held_out, self._excess = scipy.spatial.KDTree(own[distinct]), excess[distinct]
        self.reference = self._ordinary(others, omitted)

    def __call__(self, values: Floats) -> Projection:
        coordinates, omitted = self._project(self._scored(values))
        return self._ordinary((coordinates - self._mean) / self._spread, omitted)

    def _ordinary(self, coordinates: Floats, omitted: Floats) -> Projection:
        # The bound allows for the rounding of a row that was saved again.
        distance, nearest = self._held_out.query(coordinates, distance_upper_bound=RIDGE)
        returned = np.isfinite(distance)
        coordinates[returned] -= self._excess[nearest[returned]]
        omitted /= np.exp((coordinates[:, -1:] * self._spread[-1] + self._mean[-1]) / 2)
        return Projection(clipped(coordinates), omitted)

    def memberships(self, coordinates: Floats) -> list[Floats]:
        """Of clusters of several sizes, one of which may hold a topic or a class of rows."""
        directions = self._directions(coordinates)
        return [clusters(directions) for clusters in self._clusters]

    def clustered_anew(self, coordinates: Floats, rng: np.random.Generator) -> list[Floats]:
        """The same, of clusters that are each fitted to a random part of the given rows."""
        directions = self._directions(coordinates)
        parts = (rng.permutation(directions)[:_CLUSTERED_ROWS] for _ in self._counts)
        pairs = zip(parts, self._counts, strict=True)
        return [SoftClusters(part, count, _SOFTNESS)(directions) for part, count in pairs]

    def unwhitened(self, coordinates: Floats, remainder: Floats) -> Floats:
        """Rows, or a change in their mean, along all fitted axes, each at its own scale."""
        leading = (coordinates * self._spread)[..., :-1]
        return np.concatenate([leading, remainder @ self._omitted.scaled_axes], axis=-1)

    def _scored(self, values: Floats) -> Floats:
        return clipped(self._scores(values[:, self.columns]))

    def _project(self, z: Floats) -> tuple[Floats, Floats]:
        omitted = self._omitted(z)
        return np.c_[z @ self._axes, self._omitted.log_size(omitted)], omitted

    def _directions(self, coordinates: Floats) -> Floats:
        # Halfway to their own scales: leading components say most about kinds, but not all.
        weighted = (coordinates * np.sqrt(self._spread))[:, :-1]
        return np.asarray(weighted / (np.linalg.norm(weighted, axis=1, keepdims=True) + TINY))


class _Omitted:
    """Whitens what the first `count` axes leave of a row, and keeps it in the columns' own space.

    The axes come from some rows and their variances from others, so no variance is small by luck.
    All directions past the last axis share one variance.
    """

    def __init__(self, reference: Floats, axes: Floats, count: int) -> None:
        self._mean, self._axes = reference.mean(axis=0, dtype=float).astype(np.float32), axes
        width, fitted = axes.shape
        variances = (reference @ axes).var(axis=0)
        rest = (reference.var(axis=0, dtype=float).sum() - variances.sum()) / max(width - fitted, 1)
        self._gain = float(rest + RIDGE) ** -0.5
        gains = (np.arange(fitted) >= count) / np.sqrt(variances + RIDGE)
        self._back = (axes * (gains - self._gain)).T.astype(np.float32)
        self.scaled_axes = (axes * np.sqrt(variances))[:, count:]
        """The omitted ones, each times its standard deviation."""
        # A direction in which the reference hardly varies counts for little.
        shares = np.r_[variances, np.full(width - fitted, rest)][min(count, fitted) :]
        self.rank = max(float(np.sum(shares / (shares + RIDGE))), 1)

    def __call__(self, z: Floats) -> Floats:
        centred = z - self._mean
        return np.asarray(self._gain * centred + centred @ self._axes @ self._back)

    def log_size(self, omitted: Floats) -> Floats:
        size = np.einsum("ij,ij->i", omitted, omitted) / self.rank
        return np.asarray(np.log(size.clip(RIDGE)))


def _sizes_as_new(reference: Floats, axes: Floats, count: int) -> Floats:
    """The log size of what is omitted of a series' rows, with each stretch whitened by the rest.

    A series has few independent rows. Whitened by their own mean and variances they come out
    smaller than any later rows, which would then all seem noisier than the reference.
    """
    sizes = []
    for stretch in np.array_split(np.arange(len(reference)), _STRETCHES):
        rest = _Omitted(np.delete(reference, stretch, axis=0), axes, count)
        sizes.append(rest.log_size(rest(reference[stretch])))
    return np.concatenate(sizes)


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
