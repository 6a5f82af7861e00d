"""The metric of values that are absurd for their column."""

import numpy as np

from osdre.arrays import Ints
from osdre.profiles.metrics.base import Basis, ColumnMetric, Deviation, MetricRows, without_gaps
from osdre.schemas.change import numbers

_WIDTHS = np.array([3, 30])
"""Fences, past the middle 98% of a column and in widths of that."""


class Extremes(ColumnMetric):
    """The shares of a column's values that lie far, and very far, from nearly all others.

    They are so rare that one day cannot say how rare, and hence have a long memory.
    """

    kind, size, rises_only, memory = "values", len(_WIDTHS), True, 50
    types, is_exact, has_bins = ("number",), True, True

    def __init__(self, basis: Basis, position: int) -> None:
        super().__init__(basis, position)
        present = without_gaps(basis.values[:, position])
        ends = np.quantile(present if len(present) else [0], [0.01, 0.99], method="nearest")
        low, high = ends.tolist()
        width = high - low or float(np.abs(present).max(initial=0)) or 1
        self._lows, self._highs = low - _WIDTHS * width, high + _WIDTHS * width

    def levels(self, rows: MetricRows) -> Ints:
        cells = np.ascontiguousarray(self._cells(rows))
        levels = -np.isnan(cells).view(np.int8)
        for low, high in zip(self._lows, self._highs, strict=True):
            levels += ((cells < low) | (cells > high)).view(np.int8)
        return np.asarray(levels)

    def quantity(self, deviation: Deviation) -> str:
        low, high = float(self._lows[deviation.lead]), float(self._highs[deviation.lead])
        cells = self._cells(deviation.rows)
        if not (cells < low).any():
            return "rows above {}".format(*numbers(high))
        if not (cells > high).any():
            return "rows below {}".format(*numbers(low))
        return "rows outside {} to {}".format(*numbers(low, high))
