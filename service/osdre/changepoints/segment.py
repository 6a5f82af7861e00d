"""A run of rows, with features that are fitted to it alone.

Fitting anew for each segment keeps a large change elsewhere from hiding a small one here. The fit
takes no notice of the rows' order, so a permutation test on these features stays valid.
"""

from collections.abc import Iterator

import numpy as np

from osdre.arrays import Bools, Floats, Ints
from osdre.drift.features.encoder import Encoder
from osdre.drift.features.phi import MAX_PAIRED
from osdre.stats.clusters import FIT_ROWS
from osdre.stats.linear import FEATURE_LIMIT, Standardiser
from osdre.tables.schema import Schema

_TAIL = 0.01
"""The share of each end of a column that is drawn in, where its values are used as they are."""


class EncodedSegment:
    """Some consecutive rows, and their features: Φ, and what a search needs beside it."""

    def __init__(self, values: Floats, schema: Schema, rng: np.random.Generator) -> None:
        self.values, self._numeric = values, (numeric := schema.numeric)
        sample = values[rng.choice(len(values), min(len(values), FIT_ROWS // 2), replace=False)]
        self._encoder = Encoder(sample, schema)
        self._low, self._middle, self._high = _ranges(sample[:, numeric])
        self._pairs = _mixed_pairs(numeric)
        self._halfway = np.zeros(len(numeric))  # the code of a column's most frequent category
        self._halfway[numeric] = self._middle
        self._share_below = (sample <= self._halfway).mean(axis=0, dtype=np.float32)
        plain, products = self._extra(sample)
        self._standardise = Standardiser(np.hstack([plain, products]))
        ends = np.cumsum([self._encoder.reference.phi.shape[1], plain.shape[1], products.shape[1]])
        self.starts, self.width = np.union1d(self._encoder.starts, ends)[:-1], int(ends[-1])
        """The first of each group of like features, and how many features there are."""

    def features(self, rows: Ints | slice) -> Floats:
        """Standardised, and so bounded in each one and in all that no wild row is a change."""
        values, limit = self.values[rows], FEATURE_LIMIT - 1
        extra = self._standardise(np.hstack(self._extra(values)))
        phi = np.hstack([self._encoder(values).phi, extra])
        size = np.einsum("ij,ij->i", phi, phi) / phi.shape[1]
        phi *= np.sqrt(limit / np.maximum(size, limit))[:, None]
        return phi

    def chunks(self, start: int, end: int) -> Iterator[tuple[int, Floats]]:
        """The features of a range of rows, in parts, each with its first row."""
        for first in range(start, end, FIT_ROWS):
            yield first, self.features(slice(first, min(first + FIT_ROWS, end)))

    def blocks(self, edges: Ints) -> Floats:
        """Centred sums of Φ between the edges, scaled as one row is if rows are independent."""
        sums = np.zeros((len(edges) - 1, self.width), np.float32)
        for first, phi in self.chunks(0, len(self.values)):
            low = np.searchsorted(edges, first, "right") - 1
            high = np.searchsorted(edges, first + len(phi))
            sums[low:high] += np.add.reduceat(phi, (edges[low:high] - first).clip(0))
        sizes = np.diff(edges).astype(np.float32)[:, None]
        sums -= sizes * (sums.sum(axis=0, dtype=float) / edges[-1]).astype(np.float32)
        return np.asarray(sums / np.sqrt(sizes))

    def _extra(self, values: Floats) -> list[Floats]:
        # Ranks close the gap between two levels, and principal components lose a single column.
        plain = values[:, self._numeric].clip(self._low, self._high) / 2 - self._middle / 2
        plain /= np.maximum(self._high / 2 - self._low / 2, np.finfo(float).tiny)
        halves = (values <= self._halfway) - self._share_below
        return [
            np.nan_to_num(plain).astype(np.float32),
            halves[:, self._pairs[0]] * halves[:, self._pairs[1]],
        ]


def _mixed_pairs(numeric: Bools) -> Ints:
    """(2, pairs) of columns with a categorical one among them, which Φ has no products of."""
    pairs = np.array(np.triu_indices(len(numeric) * (len(numeric) <= 2 * MAX_PAIRED), 1))
    return pairs[:, ~numeric[pairs].all(axis=0)]


def _ranges(values: Floats) -> Floats:
    """(3, columns): a low quantile, the median and a high one, of the values that are present."""
    last = (np.sum(~np.isnan(values), axis=0) - 1).clip(0)
    tail = np.minimum(np.ceil(_TAIL * last).astype(int), last // 2)
    places = np.array([tail, last // 2, last - tail])
    return np.nan_to_num(np.take_along_axis(np.sort(values, axis=0), places, axis=0))
