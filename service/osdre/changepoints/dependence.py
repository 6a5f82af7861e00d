"""How far the resemblance between neighbouring rows reaches, apart from the changes."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

from osdre.arrays import Bools, Floats, Ints
from osdre.drift.order import supported_correlation

MIN_BLOCKS = 24
"""With fewer, even a clean split could not be told from a lucky shuffle."""

_TIMES = 5
"""Autocorrelation times in a block. Fewer give false points, and more miss short segments."""
_LENGTHS_PER_DOUBLING = 4
_STARTS_PER_BLOCK = 3
_FAR = 16
"""Swings that are slower than this many blocks count as changes."""
_GROWTH = 1.2
"""About what is left to gain past `_TIMES`, where correlation decays geometrically."""
_DOUBT = 4
"""About three standard errors of the log of an autocorrelation time, times √blocks."""
_MEDIAN_SQUARE = 0.455
"""Of a standard normal."""
_BATCH_CELLS = 1_000_000
_LEADING_CATEGORIES = 2


class Dependence(NamedTuple):
    block_rows: int
    """Blocks of this length are close to independent."""
    unsettled: int | None
    """A column that would need longer blocks than the sequence has room for."""


class Correlogram:
    """Each column's autocorrelation time, as blocks of each length show it between `points`."""

    def __init__(self, values: Floats, numeric: Bools, points: Sequence[int] = ()) -> None:
        longest = max(len(values) // MIN_BLOCKS, 2)
        count = 1 + int(_LENGTHS_PER_DOUBLING * np.log2(longest))
        lengths = np.geomspace(longest, min(_TIMES, longest), count)
        self._lengths = np.unique(lengths.round().astype(int))
        starts = [_clear_starts(len(values), length, points) for length in self._lengths]
        self._blocks = np.array([len(own) for own in starts]) / _STARTS_PER_BLOCK
        self._times = np.zeros((len(self._lengths), len(numeric)))
        for columns, series in _series(values, numeric):
            found = _autocorrelation_times(series, self._lengths, starts)
            self._times[:, columns] = np.maximum(self._times[:, columns], found)

    def shortest_block(self, past_swings: bool = False) -> Dependence:
        """One that spans several autocorrelation times and, if asked, any slow swings as well."""
        for length in self._lengths:
            near = self._times[(self._lengths >= length) & (self._lengths <= 2 * length)]
            if length >= _TIMES * near.max() and not (past_swings and self.swings(length)):
                return Dependence(int(length), None)
        return Dependence(int(length), int(self._times[-1].argmax()))

    def swings(self, length: int) -> bool:
        """Whether some column's autocorrelation time clearly goes on growing beyond this length.

        A weak but slow swing under much noise does that. So do frequent changes, unless the
        correlogram is taken between them.
        """
        reached = self._times[self._lengths <= length].max(axis=0, initial=1)
        far = (self._lengths > length) & (self._lengths <= _FAR * length) & (self._blocks > 0)
        allowed = _GROWTH * np.exp(_DOUBT / np.sqrt(self._blocks[far]))
        return bool(np.any(self._times[far] > allowed[:, None] * reached))


def neighbour_correlation(values: Floats, numeric: Bools, points: Sequence[int]) -> Floats:
    """Each column's correlation between neighbouring rows, within the segments."""
    found = np.zeros(len(numeric))
    for columns, series in _series(values, numeric):
        for start, end in pairwise([0, *points, len(values)]):
            series[start:end] -= series[start:end].mean(axis=0)
        products = np.delete(series[1:] * series[:-1], [point - 1 for point in points], axis=0)
        found[columns] = np.maximum(found[columns], supported_correlation(series, products))
    return found


def _series(values: Floats, numeric: Bools) -> Iterator[tuple[Ints, Floats]]:
    """Bounded series for a few columns at a time: level and spread, or the leading categories."""
    step = max(_BATCH_CELLS // len(values), 1)
    for first in range(0, len(numeric), step):
        batch = np.arange(first, min(first + step, len(numeric)))
        if len(columns := batch[numeric[batch]]):
            ranks = rankdata(np.nan_to_num(values[:, columns], nan=-np.inf), axis=0)
            ranks = (ranks - 0.5) / len(values) - 0.5
            spread = np.abs(ranks)
            yield from ((columns, ranks), (columns, spread))
        if len(columns := batch[~numeric[batch]]):
            for code in range(_LEADING_CATEGORIES):
                yield columns, (values[:, columns] == code).astype(float)


def _clear_starts(rows: int, length: int, points: Sequence[int]) -> Ints:
    """First rows of pairs of adjacent blocks that have no point inside. None, if they are few."""
    starts = np.arange(0, rows - 2 * length + 1, max(length // _STARTS_PER_BLOCK, 1))
    before, after = (np.searchsorted(points, starts + n, "right") for n in (0, 2 * length - 1))
    clear: Ints = starts[before == after]
    return clear if len(clear) >= min(MIN_BLOCKS, len(starts)) else clear[:0]


def _autocorrelation_times(series: Floats, lengths: Ints, starts: list[Ints]) -> Floats:
    """(lengths, series): the variance of a block's mean, over what independent rows would give.

    It is taken from the median difference of adjacent blocks, which a few changes do not move.
    """
    sums, squares = (np.cumsum(np.r_[0 * x[:1], x], axis=0) for x in (series, series**2))
    times = np.zeros((len(lengths), series.shape[1]))
    for i, (length, first) in enumerate(zip(lengths, starts, strict=True)):
        if not len(first):
            continue
        means = (sums[first + length] - sums[first]) / length
        following = (sums[first + 2 * length] - sums[first + length]) / length
        between = np.median((following - means) ** 2, axis=0) / (2 * _MEDIAN_SQUARE)
        within = np.mean((squares[first + length] - squares[first]) / length - means**2, axis=0)
        times[i] = length * between / (within + between + 1e-9)
    return times
