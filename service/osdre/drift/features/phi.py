"""Φ: fixed features of a row, in whose means a change of distribution shows."""

import numpy as np

from osdre.arrays import Floats, Ints
from osdre.drift.features.components import clipped
from osdre.drift.features.levels import Levels
from osdre.stats.clusters import MAX_CLUSTERS, ROWS_PER_CLUSTER, SoftClusters
from osdre.stats.linear import RIDGE, Moments, folds

STEPS = np.array([-1, 0, 1], np.float32)
MAX_PAIRED = 16
"""Beyond this many coordinates, their products would outnumber all other features."""
_MAX_INDICATORS, _MAX_CATEGORIES = 128, 20
"""In all, and of one column. Its counts cover the rest."""


class NumberFeatures:
    """Whitened coordinates with their squares and products, soft clusters and soft steps."""

    def __init__(self, reference: Floats, clustered: bool = True) -> None:
        rows, width = reference.shape
        count = min(MAX_CLUSTERS, rows // (2 * ROWS_PER_CLUSTER)) if width and clustered else 0
        self._clusters = SoftClusters(reference, count) if count > 1 else None
        self._pairs = np.triu_indices(width * (width <= MAX_PAIRED), 1)
        self._moments, self._ridge = Moments.of(reference), RIDGE + width / rows
        self._whitening = self._moments.whitening(self._ridge)

    def __call__(self, z: Floats, own: bool = False) -> dict[str, Floats]:
        """Groups of like features, each (rows, features). `own` rows are those of the fit."""
        y = z
        if self._pairs[0].size:  # whitened, a broken correlation is as plain as a moved mean
            y = clipped(self._cross_whitened(z) if own else z @ self._whitening)
        return {
            "scores": y,
            "squares": y * y,
            "products": y[:, self._pairs[0]] * y[:, self._pairs[1]],
            "clusters": self._clusters(z) if self._clusters else z[:, :0],
            "steps": np.hstack([np.tanh(2 * (z - step)) for step in STEPS]),
        }

    def _cross_whitened(self, z: Floats) -> Floats:
        """Each fold by the others, or these rows would look whiter than any new ones."""
        parts = [z[fold] for fold in folds(len(z))]
        return np.vstack(
            [x @ (self._moments - Moments.of(x)).whitening(self._ridge) for x in parts]
        )


class LevelFeatures:
    """Indicators of common categories, of new ones and of gaps, and one of anything unheard of."""

    def __init__(self, levels: Levels, reference: Ints) -> None:
        counts = levels.count(reference)
        place = np.arange(levels.size) - levels.first[levels.column]
        is_special = np.isin(np.arange(levels.size), [*levels.missing, *levels.first[levels.coded]])
        # A category has to lead the first that is left out by more than luck.
        left_out = levels.first + _MAX_CATEGORIES + 1
        bar = np.where(left_out < levels.missing, counts.take(left_out, mode="clip"), 0)
        leads = (counts > (bar + 3 * np.sqrt(bar))[levels.column]) & (place <= _MAX_CATEGORIES)
        eligible = counts * (is_special | (leads & ~levels.numeric[levels.column]))
        shown = np.argsort(-eligible, kind="stable")[: min(_MAX_INDICATORS, np.sum(eligible > 0))]
        self._shown, self._novel = shown.astype(np.int32), is_special & (counts == 0)
        self.columns = levels.column[shown]
        """Of each indicator."""

    def __call__(self, levels: Ints) -> dict[str, Floats]:
        return {
            "indicators": (levels[:, self.columns] == self._shown).astype(np.float32),
            "novel": self._novel[levels].any(axis=1, keepdims=True).astype(np.float32),
        }
