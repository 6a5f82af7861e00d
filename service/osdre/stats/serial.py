"""Whether rows are a time series, or independent rows that may have been sorted.

A sort makes neighbours alike too, in its keys and in every column that goes with them. But it
leaves rows exchangeable where their keys tie, and nearly so where their keys are close. Each test
here looks for dependence among such rows alone. A few blocks, such as files that were joined, are
allowed for in the same way: a window will show them all, as it will a sort.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from osdre.arrays import Bools, Floats, Ints
from osdre.stats.blocks import find_steps, run_residuals
from osdre.stats.dependence import DEPENDENT, centred_ranks
from osdre.stats.evidence import bonferroni_threshold, chi_square
from osdre.stats.linear import TINY
from osdre.stats.sorting import FEW_BLOCKS, find_sorting, interleaving

_CAUTION = 10
"""Times the number of tests, so that under one independent table in 1,000 passes for a series."""
_INFLATED = (1 + DEPENDENT) / (1 - DEPENDENT)
"""How much more a long mean varies, where neighbours have that correlation."""
_BLOCK_GROWTH, _LEAST_BLOCKS = 4, 4
_FAR = 4
"""Rows. So few apart, the smooth effect of a key has hardly changed, and steps are rare."""
_SLOPE_ROWS = 32
"""Over so many rows, the effect of a key is taken to be a straight line."""
_CLOSE = 0.03
"""Keys are close if no more than this share of the rows lies between them."""
_COPY = 0.999
"""The rank correlation from which a column is a key over again, as a price with its tax is."""
_LEAST_STEPS = 3
"""A curve follows one or two small steps about as well as they do."""
_SMOOTH = 0.08
"""The mean contrast of far and near steps at a correlation of about 0.3 between neighbours."""


class Neighbours:
    """Some rows in their order. Each test gives the column that shows dependence best, or None."""

    def __init__(
        self, values: Floats, numeric: Bools, others: Floats, groups: Ints | None = None
    ) -> None:
        """`others` has more columns, which may be keys but are not tested."""
        self._values, self._numeric, self._others = values, numeric, others
        every = np.column_stack([values, others])
        self._ranks = np.column_stack([centred_ranks(cells) for cells in every.T])
        groups = np.zeros(len(values), int) if groups is None else groups
        is_number = np.r_[numeric, np.ones(others.shape[1], bool)]
        self._sorting = find_sorting(every, self._ranks, is_number, groups)

    @property
    def is_sorted(self) -> bool:
        return bool(self._sorting.keys.any())

    def regrouped(self, points: Sequence[int] = ()) -> "Neighbours | None":
        """Series that are interleaved, one after another. None, if no column takes turns."""
        if (column := interleaving(self._ranks)) is None:
            return None
        turns = np.unique(self._ranks[:, column], return_inverse=True)[1]
        blocks = np.searchsorted(points, np.arange(len(turns)), "right")
        groups = np.unique(turns * (len(points) + 1) + blocks, return_inverse=True)[1]
        order = np.argsort(groups, kind="stable")
        return Neighbours(self._values[order], self._numeric, self._others[order], groups[order])

    def steps(self) -> list[int]:
        """The rows that start a block, if the table is made of a few."""
        points = find_steps(self._series, self._firsts(()), 2 * FEW_BLOCKS)
        return points if len(points) < FEW_BLOCKS else []

    def correlated(self, points: Sequence[int] = ()) -> int | None:
        """By the correlation of neighbours whose keys tie, and that have no point between them."""
        residuals, sizes = run_residuals(self._series, is_first := self._firsts(points))
        products = (residuals[1:] * residuals[:-1])[~is_first[1:]]
        squares = np.square(residuals)
        # Taking out a group's mean takes this much from the products of its rows, in any order.
        total = products.sum(axis=0) + (1 / sizes) @ squares
        # Rows that alternate, like pairs of male and female, only make means steadier.
        is_strong = total > DEPENDENT * squares.sum(axis=0)
        return self._clearest(is_strong * _evidence(total, np.square(products).sum(axis=0)))

    def swinging(self, points: Sequence[int] = ()) -> int | None:
        """By how much the means of blocks vary: a slow swing, which noise hides from neighbours."""
        residuals, _ = run_residuals(self._series, self._firsts(points))
        sums, squares = residuals, np.square(residuals)
        evidence = np.zeros(residuals.shape[1])
        while len(sums) >= _BLOCK_GROWTH * _LEAST_BLOCKS:
            starts = np.arange(0, len(sums), _BLOCK_GROWTH)
            sums, squares = np.add.reduceat(sums, starts), np.add.reduceat(squares, starts)
            total = squares.sum(axis=0) + TINY
            ratio = np.square(sums).sum(axis=0) / total
            # Where a few blocks hold all of a column's odd cells, only those blocks count.
            freedom = total**2 / (np.square(squares).sum(axis=0) + TINY)
            evidence = np.maximum(evidence, (ratio > _INFLATED) * chi_square(ratio, freedom))
        return self._clearest(evidence)

    def smooth(self, points: Sequence[int] = ()) -> int | None:
        """By whether a row is nearer to the next than to one a little further on.

        That needs no ties in the keys, and a few steps do not move it, however large.
        """
        keys = self._ranks[:, self._sorting.keys]
        near_keys, far_keys = _steps(keys)
        is_fair = ((near_keys == 0) == (far_keys == 0)) & (np.abs(far_keys) <= _CLOSE)
        _, crossed = _steps(np.searchsorted(points, np.arange(len(keys)), "right").astype(float))
        near, far = (each[is_fair.all(axis=1) & (crossed == 0)] for each in _steps(self._series))
        if not len(near):
            return None
        evidence = _smoothness(near, far)
        if self.is_sorted and evidence.any():  # a column that all but follows a key climbs with it
            parts = np.array_split(far / _FAR, max(len(far) // _SLOPE_ROWS, 1))
            slope = np.repeat([np.median(x, axis=0) for x in parts], list(map(len, parts)), axis=0)
            evidence = np.minimum(evidence, _smoothness(near - slope, far - _FAR * slope))
            evidence[self._follow(keys)] = 0
        return self._clearest(evidence)

    def sloping(self, points: Sequence[int]) -> int | None:
        """By whether the segments between points slope the way that they step, as on a trend."""
        if self.is_sorted or not points:
            return None
        is_first = self._firsts(points)
        residuals, _ = run_residuals(self._series, is_first)
        places, _ = run_residuals(np.arange(len(is_first), dtype=float)[:, None], is_first)
        means = (self._series - residuals)[is_first]
        padded = np.r_[means[:1], means, means[-1:]]
        directions = np.sign(padded[2:] - padded[:-2])[is_first.cumsum() - 1]
        terms = directions * places * residuals
        total = terms.sum(axis=0).clip(0)
        return self._clearest(_evidence(total, np.square(terms).sum(axis=0)))

    def trending(self, points: Sequence[int]) -> int | None:
        """By whether one straight line fits the column that steps most as well as its steps do."""
        if self.is_sorted or not points:
            return None
        residuals, _ = run_residuals(self._series, self._firsts(points))
        explained = 1 - (residuals.var(axis=0) + TINY) / (self._series.var(axis=0) + TINY)
        best = explained.argmax()
        line = np.corrcoef(self._series[:, best], np.arange(len(residuals)))[0, 1]
        return self._owner(best) if line**2 >= explained[best] else None

    def curving(self, points: Sequence[int]) -> int | None:
        """By whether a smooth curve fits as well as a column's steps, given as many parameters."""
        if self.is_sorted or len(points) < _LEAST_STEPS:
            return None
        from scipy.interpolate import CubicSpline  # slow to import, and drift does not need it

        residuals, sizes = run_residuals(self._series, is_first := self._firsts(points))
        variances, rows = residuals.var(axis=0) + TINY, len(residuals)
        jumps = np.diff((self._series - residuals)[is_first], axis=0)
        inverse_sizes = 1 / sizes[is_first][1:] + 1 / sizes[is_first][:-1]
        evidence = jumps**2 / 2 / np.outer(inverse_sizes, variances)
        # Only a column that the points are about counts. Faint steps in others are easy to fit.
        leads = (evidence == evidence.max(axis=1, keepdims=True, initial=0)).sum(axis=0)
        counts = (evidence > bonferroni_threshold(0)).sum(axis=0) * (leads >= _LEAST_STEPS)
        gains = np.zeros(len(counts))
        for count in np.unique(counts[counts >= _LEAST_STEPS]):
            knots = np.linspace(0, rows - 1, 2 * count + 1)  # a step has a row and a level
            basis = CubicSpline(knots, np.eye(len(knots)))(np.arange(rows))
            series = self._series[:, own := counts == count]
            errors = series - basis @ np.linalg.lstsq(basis, series)[0]
            # Each step's row was the best of many, which flatters it by a further unit at least.
            gains[own] = rows + count - np.square(errors).sum(axis=0) / variances[own]
        return self._owner(gains.argmax()) if gains.max(initial=0) > 0 else None

    def _follow(self, keys: Floats) -> Bools:
        """The series of columns that are near copies of a key, and so share its uneven steps."""
        numbers, categories = self._tested
        ranks = self._ranks[:, numbers]
        lengths = np.outer(np.linalg.norm(keys, axis=0), np.linalg.norm(ranks, axis=0))
        is_copy = (np.abs(keys.T @ ranks) > _COPY * lengths).any(axis=0)
        return np.concatenate([is_copy, is_copy, np.zeros(2 * len(categories), bool)])

    def _firsts(self, points: Sequence[int]) -> Bools:
        """The rows that are points, or that differ in a key from the row before."""
        is_first: Bools = np.diff(self._sorting.groups, prepend=-1) != 0
        is_first[list(points)] = True
        return is_first

    @cached_property
    def _tested(self) -> tuple[Ints, Ints]:
        """The numeric and the categorical columns that are neither keys nor clocks."""
        is_free = ~(self._sorting.keys | self._sorting.clocks)[: len(self._numeric)]
        return np.flatnonzero(is_free & self._numeric), np.flatnonzero(is_free & ~self._numeric)

    @cached_property
    def _series(self) -> Floats:
        """Bounded series: each number's level and spread, and the two leading categories."""
        numbers, categories = self._tested
        ranks, codes = self._ranks[:, numbers], self._values[:, categories]
        return np.column_stack([ranks, np.abs(ranks), codes == 0, codes == 1])

    def _clearest(self, evidence: Floats) -> int | None:
        is_sure = evidence.max(initial=0) > bonferroni_threshold(_CAUTION * len(evidence))
        return self._owner(evidence.argmax()) if is_sure else None

    def _owner(self, series: np.intp) -> int:
        numbers, categories = self._tested
        return int(np.r_[numbers, numbers, categories, categories][series])


def dependent_column(rows: Neighbours) -> int | None:
    """A column in which the rows depend on each other, beyond what a sort or a few blocks do."""
    found, points = _dependent(rows)
    if found is None and (panel := rows.regrouped(points)):
        found, _ = _dependent(panel)
    return found


def _dependent(rows: Neighbours) -> tuple[int | None, list[int]]:
    """The column, and the steps that were allowed for."""
    if (found := _dependent_between(rows, [])) is None or not (points := rows.steps()):
        return found, []
    return _dependent_between(rows, points), points


def _dependent_between(rows: Neighbours, points: list[int]) -> int | None:
    tests = [rows.correlated, rows.swinging, rows.trending, rows.curving]
    if rows.is_sorted:  # without keys, the correlation of neighbours shows all that this would
        tests.append(rows.smooth)
    return next((found for test in tests if (found := test(points)) is not None), None)


def _steps(series: Floats) -> tuple[Floats, Floats]:
    """From each row to the next, and to a far one."""
    return series[1 : 1 - _FAR] - series[:-_FAR], series[_FAR:] - series[:-_FAR]


def _smoothness(near: Floats, far: Floats) -> Floats:
    contrast = (np.abs(far) - np.abs(near)) / (np.abs(far) + np.abs(near) + TINY)
    evidence = _evidence(contrast.sum(axis=0), np.square(contrast).sum(axis=0))
    return np.asarray((contrast.mean(axis=0) > _SMOOTH) * evidence)


def _evidence(total: Floats, squares: Floats) -> Floats:
    """That terms have a mean. By their own spread, or two odd cells that meet would seem a rule."""
    return np.asarray(total**2 / 2 / (squares + TINY))
