"""A run of rows, with features that are fitted to it alone.

Fitting anew for each segment keeps a large change elsewhere from hiding a small one here. The fit
takes no notice of the rows' order, so a permutation test on these features stays valid.
"""

from collections.abc import Iterator

import numpy as np

from osdre.arrays import Bools, Floats, Ints
from osdre.drift.components import WIDE
from osdre.drift.features import Encoder, Features

_FIT_ROWS = 2000
_COMPONENT_ROWS = 300
_CHUNK_CELLS = 100_000
"""Φ is made for this much of the table at a time, and never held for all rows."""
_VARIANCE_FLOOR = 1e-3
_FEATURE_LIMIT = 4
_ROW_LIMIT = 3
"""On a row's mean square of standardised features. With these two, no wild row is a change."""
_TAIL = 0.01
"""The share of each end of a column that is drawn in, where its values are used as they are."""
_MAX_PAIRED_COLUMNS = 24
"""Beyond this, products of two columns would outnumber all other features."""


class Segment:
    def __init__(self, values: Floats, numeric: Bools, rng: np.random.Generator) -> None:
        self.values, self._numeric = values, numeric
        sample = values[rng.choice(len(values), min(len(values), _FIT_ROWS), replace=False)]
        self._encoder = Encoder.fit(sample, numeric, sample[: component_rows(numeric)])
        self._features = Features.fit(self._encoder(sample), self._encoder.levels, rng)
        self._low, self._middle, self._high = _ranges(sample[:, numeric])
        self._pairs = _mixed_pairs(numeric)
        self._halfway = np.zeros(len(numeric))  # the code of a column's most frequent category
        self._halfway[numeric] = self._middle
        self._share_below = (sample <= self._halfway).mean(axis=0, dtype=np.float32)
        groups = [group for group in self._groups(sample) if group.shape[1]]
        self.groups: Ints = np.repeat(np.arange(len(groups)), [g.shape[1] for g in groups])
        """For each feature, which group of like features it is in."""
        raw = np.hstack(groups)
        self._mean, self._scale = raw.mean(axis=0), np.sqrt(raw.var(axis=0) + _VARIANCE_FLOOR)

    def features(self, rows: Ints | slice) -> Floats:
        """Standardised and bounded Φ of some rows."""
        phi = np.hstack(self._groups(self.values[rows]))
        phi -= self._mean
        phi /= self._scale
        phi.clip(-_FEATURE_LIMIT, _FEATURE_LIMIT, out=phi)
        size = np.einsum("ij,ij->i", phi, phi) / phi.shape[1]
        phi *= np.sqrt(_ROW_LIMIT / np.maximum(size, _ROW_LIMIT))[:, None]
        return phi

    def chunks(self, start: int, end: int) -> Iterator[tuple[int, Floats]]:
        """The features of a range of rows, in parts, each with its first row."""
        step = max(_CHUNK_CELLS // self.values.shape[1], _COMPONENT_ROWS)
        for first in range(start, end, step):
            yield first, self.features(slice(first, min(first + step, end)))

    def blocks(self, edges: Ints) -> Floats:
        """Centred sums of Φ between the edges, scaled as one row is if rows are independent."""
        sums = np.zeros((len(edges) - 1, len(self.groups)), np.float32)
        for first, phi in self.chunks(0, len(self.values)):
            low = np.searchsorted(edges, first, "right") - 1
            high = np.searchsorted(edges, first + len(phi))
            sums[low:high] += np.add.reduceat(phi, (edges[low:high] - first).clip(0))
        sizes = np.diff(edges).astype(np.float32)[:, None]
        sums -= sizes * (sums.sum(axis=0, dtype=float) / edges[-1]).astype(np.float32)
        return np.asarray(sums / np.sqrt(sizes))

    def _groups(self, values: Floats) -> list[Floats]:
        # Ranks close the gap between two levels, and principal components lose a single column.
        plain = values[:, self._numeric].clip(self._low, self._high) / 2 - self._middle / 2
        plain /= np.maximum(self._high / 2 - self._low / 2, np.finfo(float).tiny)
        halves = (values <= self._halfway) - self._share_below
        return [
            *self._features.groups(self._encoder(values)).values(),
            np.nan_to_num(plain).astype(np.float32),
            halves[:, self._pairs[0]] * halves[:, self._pairs[1]],
        ]


def component_rows(numeric: Bools) -> int:
    """Enough for the leading principal components of a wide table, whose cost is cubic in this."""
    return _COMPONENT_ROWS if numeric.sum() > WIDE else 0


def _mixed_pairs(numeric: Bools) -> Ints:
    """(2, pairs) of columns with a categorical one among them, which Φ has no products of."""
    pairs = np.array(np.triu_indices(len(numeric) * (len(numeric) <= _MAX_PAIRED_COLUMNS), 1))
    return pairs[:, ~numeric[pairs].all(axis=0)]


def _ranges(values: Floats) -> Floats:
    """(3, columns): a low quantile, the median and a high one, of the values that are present."""
    last = (np.sum(~np.isnan(values), axis=0) - 1).clip(0)
    tail = np.minimum(np.ceil(_TAIL * last).astype(int), last // 2)
    places = np.array([tail, last // 2, last - tail])
    return np.nan_to_num(np.take_along_axis(np.sort(values, axis=0), places, axis=0))
