"""Change points of a time series: first those of each column's line, then any in what is left."""

from bisect import insort
from dataclasses import dataclass, field

import numpy as np
from scipy.special import chdtrc

from osdre.arrays import Floats
from osdre.changepoints.budget import Budget
from osdre.changepoints.search import search_blocks
from osdre.changepoints.sequence import MIN_ROWS, Sequence
from osdre.changepoints.series.breaks import SHORTEST, Break, shortest_segment
from osdre.changepoints.series.fit import Fit, fit
from osdre.changepoints.series.lines import line
from osdre.changepoints.series.outliers import middle_range, standardised
from osdre.schemas.changepoints import Kind
from osdre.stats.dependence import most_dependent
from osdre.tables.messages import quoted

_FIT_WIDTH = 200
"""Fitting a column costs as much as reading so many features of each row."""
_MEMORIES = 5
"""Over fewer of its memories, a column differs between any two segments."""
_SLOPED = 0.25
"""The share of a segment's variance from which its slope would hide a step."""
_APART = 5
"""Rows. Changes of two columns that are nearer are one point."""


@dataclass
class SeriesPoint:
    """A point, and the columns whose lines break there. It may have none."""

    row: int
    p_value: float
    kinds: dict[int, Kind] = field(default_factory=dict)
    """By the columns' positions, with the clearest first."""


class OrderedSearch:
    """The points of ordered rows, and what should be said of their columns."""

    def __init__(self, sequence: Sequence, budget: Budget) -> None:
        self._values, self._schema = values, schema = sequence.values, sequence.schema
        self._clock, self._fits = sequence.clock, dict[int, Fit]()
        series = [
            i
            for i in schema.positions("numeric")
            if schema.columns[i].part_of is None and _is_series(values[:, i])
        ]
        self._rest = values.copy()
        for i in series:
            budget.spend(len(values), _FIT_WIDTH)
            found = fit(values[:, i], self._clock, len(series))
            self._rest[:, i] = found.rest
            self._fits[i] = found._replace(rest=self._rest[:, i])

        changes = self._joined()
        others, blocks = search_blocks(self._rest, schema, [c.row for c in changes], budget)
        self.changes = sorted([*changes, *(SeriesPoint(*p) for p in others)], key=lambda c: c.row)
        self._unsettled = blocks.unsettled

    def sides(self, start: int, change: SeriesPoint, end: int) -> list[Floats]:
        """The rows before a point and after it, without what trends and wandering would do."""
        rows, cut = self._values[start:end].copy(), change.row - start
        for i, column in self._fits.items():
            if i not in change.kinds:
                is_slow = change.kinds and _MEMORIES * column.memory > min(cut, len(rows) - cut)
                rows[:, i] = column.rest[start:end] * (not is_slow)
            else:
                rows[:, i] = _levelled(rows[:, i], self._clock[start:end], cut, change.kinds[i])
        return np.split(rows, [cut])

    def warnings(self) -> list[str]:
        found = []
        for i, column in enumerate(self._schema.columns):
            name, own = quoted(column.group), self._fits.get(i)
            if own and own.rise:
                found.append(
                    f"column {name} has a trend, which is no change point: it "
                    f"{'rises' if own.rise > 0 else 'falls'} by about "
                    f"{float(f'{abs(own.rise):.2g}'):,.10g} over the table"
                )
            elif own and own.has_habit:
                found.append(f"column {name} steps so often that its steps are taken for normal")
            elif (own and own.wanders) or (i == self._unsettled and self._is_slow(i)):
                found.append(
                    f"the table is short for how slowly column {name} moves, so a slow swing may "
                    "pass for a change, and a gradual change for a swing"
                )
        return found

    def _is_slow(self, i: int) -> bool:
        """A short table has no room for long blocks, even if its rows are independent."""
        if own := self._fits.get(i):
            return own.memory > 1
        rows = [change.row for change in self.changes]
        return most_dependent(self._rest[:, [i]], self._schema.numeric[[i]], rows) is not None

    def _joined(self) -> list[SeriesPoint]:
        """The columns' breaks as points. One joins a clearer one where that may be its own row."""
        breaks = [(found, i) for i, column in self._fits.items() for found in column.breaks]
        breaks.sort(key=lambda each: (each[0].kind == "slope", -each[0].evidence))
        changes: list[SeriesPoint] = []
        for found, i in breaks:
            near = min(changes, key=lambda change: abs(change.row - found.row), default=None)
            if near and self._may_be_at(found, near.row, alone=i not in near.kinds):
                near.kinds.setdefault(i, found.kind)
            else:
                cells = np.sum(~np.isnan(self._values[:, i])) * len(self._fits)
                p_value = max(float(chdtrc(1, found.evidence) * cells), np.finfo(float).tiny)
                change = SeriesPoint(found.row, p_value, {i: found.kind})
                insort(changes, change, key=lambda each: each.row)
        return changes

    def _may_be_at(self, found: Break, row: int, alone: bool) -> bool:
        if not alone:
            return abs(found.row - row) < _APART // 2 + 1
        # A gradual change has no exact row, and one sensor may lag another.
        slack = max(_APART, np.sqrt(len(self._values)) / 2 * (found.earliest < found.latest))
        return bool(found.earliest - slack < row < found.latest + slack)


def _levelled(cells: Floats, clock: Floats, cut: int, kind: Kind) -> Floats:
    """A step without the slopes beside it; a bend without the slope that came before."""
    levelled, is_after = cells.copy(), np.arange(len(cells)) >= cut
    for side in (~is_after, is_after):
        if (known := side & ~np.isnan(cells)).sum() < 2:
            continue
        y, unit = standardised(cells[known], min(SHORTEST, known.sum() // 2))
        fitted = line(clock[known], y)
        tilt = unit * fitted.slope * (clock - clock[cut])
        if kind == "slope":
            return np.asarray(cells - tilt)
        if fitted(clock[known]).var() > _SLOPED:
            levelled[side] -= tilt[side]
    return levelled


def _is_series(cells: Floats) -> bool:
    """A flag, or a column that nearly always has one value, holds events and no line.

    But if it leaves that value for only one stretch of rows, the stretch is a segment.
    """
    present = cells[~np.isnan(cells)]
    if len(present) < MIN_ROWS:
        return False
    if middle_range(present) and len(np.unique(present)) > 2:
        return True
    is_usual = present == np.quantile(present, 0.5, method="lower")
    runs = np.diff(np.flatnonzero(np.r_[True, np.diff(is_usual), True]))
    return bool(len(runs) in (2, 3) and runs.min() >= shortest_segment(len(present)))
