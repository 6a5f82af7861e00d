"""Groups of rows that a regression has missed, such as women who work just 40 hours.

A group is where two conditions hold. Its rows may have a level and slopes of their own, which
terms of one column and smooth products can only blur into the rows around it.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from osdre.arrays import Bools, Floats, Ints
from osdre.drift.divergence.design import DesignRows
from osdre.drift.divergence.terms import Term
from osdre.drift.features.encoder import Encoder
from osdre.stats.evidence import bonferroni_threshold
from osdre.stats.regression import Regression

_MAX_COLUMNS = 12
"""Of those that tell most of the response. The search takes the square of their conditions."""
_CUTS = np.linspace(0.1, 0.9, 9)
"""Quantiles."""
_SHORTLIST = 100
_COMMON = 0.03
"""The share of the rows from which one value is a condition by itself."""


class _Condition(NamedTuple):
    """That a column's level lies in a range, ends included."""

    column: int
    low: int
    high: int

    def __call__(self, rows: DesignRows) -> Bools:
        levels = rows.levels[self.column]
        return np.asarray((levels >= self.low) & (levels <= self.high))


class GroupSearch:
    """Looks among some rows for the group in which a regression is most clearly wrong."""

    def __init__(self, encoder: Encoder, rows: DesignRows, response: Floats) -> None:
        self._encoder = encoder
        spreads = [_explained(levels, response) for levels in rows.levels]
        self._columns = np.argsort(np.negative(spreads), kind="stable")[:_MAX_COLUMNS]
        self._conditions = [
            each for column in self._columns for each in self._of_column(column, rows)
        ]
        holds = np.array([each(rows) for each in self._conditions], np.float32)
        self._holds = holds.reshape(len(self._conditions), len(rows))

    def terms(self, fit: Regression) -> list[Term]:
        """Those of the group in which a `fit` of these rows is most wrong, if that is not luck."""
        holds, residuals = self._holds, fit.residuals().astype(np.float32)
        variances = fit.family.curvature(fit.response - residuals).astype(np.float32)
        # This rough score is quick, but too low: the fit has taken up a part of each group.
        rough = (holds * residuals @ holds.T) ** 2 / (holds * variances @ holds.T + 1)
        best = np.argsort(-np.triu(rough), axis=None, kind="stable")[:_SHORTLIST]
        pairs = np.transpose(np.unravel_index(best, rough.shape))
        evidence = fit.evidence(holds[pairs[:, 0]] * holds[pairs[:, 1]])
        if evidence.max(initial=0) < bonferroni_threshold(rough.size // 2):
            return []
        first, second = (self._conditions[i] for i in pairs[evidence.argmax()])

        def group(rows: DesignRows) -> Bools:
            return np.asarray([first(rows) & second(rows)])

        def slope(number: int) -> Term:
            return lambda rows: group(rows) * rows.scores[number]

        numbers = np.flatnonzero(np.isin(self._encoder.numeric, self._columns))
        return [group, *map(slope, numbers.tolist())]

    def _of_column(self, column: int, rows: DesignRows) -> Iterator[_Condition]:
        """Each common value, and for a number each side of some cuts."""
        layout, levels = self._encoder.levels, rows.levels[column]
        for level in np.flatnonzero(np.bincount(levels) >= _COMMON * len(rows)).tolist():
            yield _Condition(column, level, level)
        present = levels[levels != layout.missing[column]]
        if not layout.coded[column] and len(present):
            for cut in np.unique(np.quantile(present, _CUTS, method="lower")):
                yield _Condition(column, layout.first[column], cut)
                yield _Condition(column, cut + 1, layout.missing[column] - 1)


def _explained(levels: Ints, response: Floats) -> float:
    """The sum of squares that a column's levels explain, beyond what chance gives so many."""
    levels = levels - levels.min()
    counts, sums = np.bincount(levels), np.bincount(levels, response - response.mean())
    return float(np.sum(sums**2 / counts.clip(1)) - np.count_nonzero(counts) * response.var())
