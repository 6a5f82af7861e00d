"""Serial dependence: how alike neighbouring rows are, and how far that reaches."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from osdre.arrays import Bools, Floats, Ints
from osdre.stats.evidence import bonferroni_threshold
from osdre.stats.linear import TINY

MIN_BLOCKS = 24
"""With fewer, even a clean split could not be told from a lucky shuffle."""

_TIMES = 5
"""Autocorrelation times in a block. Fewer give false points, and more miss short segments."""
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
DEPENDENT = 0.15
"""From this correlation between neighbours on, p-values for independent rows are clearly off."""


class Dependence(NamedTuple):
    """How long blocks of rows have to be to count as independent."""

    block_rows: int
    """Blocks of this length are close to independent."""
    unsettled: int | None
    """A column that would need longer blocks than the sequence has room for."""


class Correlogram:
    """Each column's autocorrelation time, as blocks of each length show it between `points`."""

    def __init__(self, values: Floats, numeric: Bools, points: Sequence[int] = ()) -> None:
        longest = max(len(values) // MIN_BLOCKS, 2)
        count = 1 + int(_TIMES * np.log(longest))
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


def most_dependent(
    values: Floats, numeric: Bools, points: Sequence[int] = ()
) -> tuple[int, float] | None:
    """The column whose neighbours are most alike between `points`, and their correlation.

    None, if the rows pass for independent.
    """
    found = np.zeros(len(numeric))
    for columns, series in _series(values, numeric):
        for start, end in pairwise([0, *points, len(values)]):
            series[start:end] -= series[start:end].mean(axis=0)
        products = np.delete(series[1:] * series[:-1], [point - 1 for point in points], axis=0)
        # By the products' own spread, or two odd cells that meet by luck would pass for a rule.
        total = products.sum(axis=0)
        is_sure = total**2 > 2 * bonferroni_threshold(2 * len(numeric)) * (products**2).sum(axis=0)
        correlation = is_sure * total / ((series**2).sum(axis=0) + TINY)
        is_stronger = abs(correlation) > abs(found[columns])
        found[columns[is_stronger]] = correlation[is_stronger]
    worst = int(np.abs(found).argmax())
    return (worst, float(found[worst])) if abs(found[worst]) > DEPENDENT else None


def variance_inflation(series: Floats, length: int) -> float:
    """How much more the mean of so many neighbours varies than that of as many strangers."""
    whole = series[: len(series) // length * length]
    means = whole.reshape(-1, length, *series.shape[1:]).mean(axis=1)
    between, within = means.var(axis=0, ddof=1, dtype=float).sum(), series.var(axis=0).sum()
    return max(float(length * between / (within + TINY)), 1)


def _series(values: Floats, numeric: Bools) -> Iterator[tuple[Ints, Floats]]:
    """Bounded series for a few columns at a time: level and spread, or the leading categories."""
    step = max(_BATCH_CELLS // len(values), 1)
    for first in range(0, len(numeric), step):
        batch = np.arange(first, min(first + step, len(numeric)))
        if len(columns := batch[numeric[batch]]):
            ranks = np.apply_along_axis(centred_ranks, 0, values[:, columns])
            yield from ((columns, ranks), (columns, np.abs(ranks)))
        if len(columns := batch[~numeric[batch]]):
            for code in (0, 1):
                yield columns, (values[:, columns] == code).astype(float)


def centred_ranks(column: Floats) -> Floats:
    """Between ±½. Ties share their rank, and so do gaps."""
    _, places, counts = np.unique(column, return_inverse=True, return_counts=True)
    return np.asarray((counts.cumsum() - counts / 2)[places] / len(column) - 1 / 2)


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
        times[i] = length * between / (within + between + TINY)
    return times
