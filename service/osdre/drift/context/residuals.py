"""One column, changed so that its distribution is the same in every context of the reference.

A number becomes its residual, over the usual spread in its context. A category becomes its
randomised quantile residual (Dunn and Smyth, 1996). A column that needs its cells for more than
their class has some exchanged for others, just often enough to even out the classes' shares: a
maximal coupling. What the context says nothing of stays as it is.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtri

from osdre.arrays import Bools, Floats, Ints
from osdre.drift.context.amounts import best_amount
from osdre.drift.context.design import ContextDesign, Contexts
from osdre.drift.context.shapes import GroupRanks
from osdre.drift.testing.calibration import WINDOWS, longest_window, null_windows
from osdre.stats.evidence import binomial, bonferroni_threshold
from osdre.stats.linear import FEW_ROWS, TINY
from osdre.stats.null import NullDistribution
from osdre.stats.stepwise import Stepwise
from osdre.tables.schema import UNSEEN, Column

_MAX_CLASSES, _FEW_VALUES, _SPIKE_SHARE = 20, 10, 0.2
_LEAST_ROWS, _RARE_SHARE = 30, 0.02
_STUCK = 3
"""Times as often as its contexts predict."""
_SELDOM = 0.001
"""The chance that a column of an ordered window passes for stuck. It is then sure to drift."""

Uniforms = Callable[[int], Floats]
"""Gives a number between 0 and 1 for each row, and another set for another argument."""


class ColumnModel:
    """A column given the context: which class a cell is in and, in the last, what amount it is.

    The classes are missing, each common value, and all the others.
    """

    def __init__(
        self, design: ContextDesign, column: Column, cells: Floats, uniforms: Uniforms
    ) -> None:
        self._is_numeric, self._common = column.kind == "numeric", _common(cells, column)
        blocks, contexts, self._ordered = design.blocks, design.reference, design.ordered
        classes, count = self._classes(cells), len(self._common) + 2
        self._shares = np.bincount(classes, minlength=count) / len(cells)
        is_modelled = (self._shares * len(cells) > FEW_ROWS) & (self._shares < 1)
        is_modelled &= column.part_of is None  # a list is missing as a whole, or not at all
        every = np.ones(len(cells), bool)
        fits = {
            k: Stepwise(blocks, 1.0 * (classes == k), every)
            for k in is_modelled.nonzero()[0].tolist()
        }
        self._chances = {k: fit for k, fit in fits.items() if fit}

        others = classes == count - 1
        self._distinct = distinct = np.unique(cells[others])
        self._step = float(np.median(np.diff(distinct))) if len(distinct) > 1 else 0
        self.amount = None
        if self._is_numeric and others.sum() >= _LEAST_ROWS and self._step:
            self.amount = best_amount(design, self._untied(cells, uniforms), others)
        adjusted, self._shape = cells.copy(), None
        if self.amount:
            own, shape = _shaped(design, self.amount.residuals, others, uniforms)
            adjusted[others], self._shape, self._ranked = own, shape, np.sort(own)
            self._amounts, self._groups = cells[others], self._grouped(contexts)[others]
        order = np.argsort(classes, kind="stable")
        self._donors, self._ends = adjusted[order], np.bincount(classes, minlength=count).cumsum()
        self.is_scored = bool(self._chances) and not self.amount and others.mean() < _RARE_SHARE
        """Whether its classes are all that it has, and it becomes a number."""
        held_out = {k: fit.held_out for k, fit in self._chances.items()}
        self.reference = self._evened(adjusted, classes, held_out, uniforms)

    def __bool__(self) -> bool:
        """Whether the context tells of this column."""
        return bool(self.amount or self._chances)

    def __call__(
        self, cells: Floats, contexts: Contexts, uniforms: Uniforms, is_window: bool
    ) -> Floats:
        classes, adjusted = self._classes(cells), cells
        if self.amount:
            residuals = self._residuals(self._untied(cells, uniforms), contexts, uniforms(5))
            others = classes == len(self._shares) - 1
            if is_window and (stuck := self._stuck(cells, others, contexts)).any():
                residuals[stuck] = np.median(residuals[stuck])
            adjusted = np.where(others, residuals, cells)
        evened = self._evened(adjusted, classes, self._predicted(contexts), uniforms)
        unseen = -ndtri(TINY) if self.is_scored else UNSEEN
        return evened if self._is_numeric else np.where(cells == UNSEEN, unseen, evened)

    def expected(self, contexts: Contexts, uniforms: Uniforms) -> Floats:
        """Cells that might have come in those contexts, had nothing changed."""
        classes = _drawn(self._table(self._predicted(contexts), len(contexts.folds)), uniforms(1))
        cells = self._donated(classes, uniforms(2))
        if not self.amount:
            return cells
        values = self.value(np.nan_to_num(cells), contexts)
        middles = self._distinct[1:] / 2 + self._distinct[:-1] / 2
        return np.where(
            classes == len(self._shares) - 1, self._distinct[middles.searchsorted(values)], cells
        )

    def value(self, residuals: Floats, contexts: Contexts) -> Floats:
        assert self.amount is not None
        if self._shape:
            residuals = self._shape.residuals(residuals, self._grouped(contexts))
        return self.amount.value(residuals, contexts)

    def _residuals(self, cells: Floats, contexts: Contexts, uniforms: Floats) -> Floats:
        assert self.amount is not None
        residuals = self.amount(cells, contexts)
        if not self._shape:
            return residuals
        return self._shape(residuals, self._grouped(contexts), uniforms)

    def _classes(self, cells: Floats) -> Ints:
        is_common = cells.astype(np.float32) == self._common.astype(np.float32)[:, None]
        flags = np.vstack([np.isnan(cells), is_common, np.ones(len(cells), bool)])
        return np.asarray(flags.argmax(axis=0))

    def _stuck(self, cells: Floats, others: Bools, contexts: Contexts) -> Bools:
        """The rows at the commonest value, if their contexts make it far less likely."""
        values, counts = np.unique(cells[others], return_counts=True)
        if counts.max(initial=0) <= FEW_ROWS:
            return others & False
        value, count = values[counts.argmax()], counts.max()
        ends = (np.full(len(cells), value + side * self._step / 2) for side in (-1, 1))
        middle = np.full(len(cells), 1 / 2)
        low, high = (
            self._ranked.searchsorted(self._residuals(end, contexts, middle)[others])
            for end in ends
        )
        chance = max(np.mean(high - low + 1) / len(self._ranked), self._share_of(value, contexts))
        due = min(_STUCK * chance, 1)
        clear = bonferroni_threshold(0)
        is_stuck = count > due * len(low) and binomial(count, np.array(len(low)), due) > clear
        if is_stuck and self._ordered:
            is_stuck = count / len(low) > self._lingering(len(low))
        return np.asarray((cells == value) & is_stuck)

    def _lingering(self, rows: int) -> float:
        """The share of so many ordered rows that their commonest value seldom has by nature.

        A slow column that is rounded stays at one value far longer than independent rows would.
        """
        total = len(self._amounts)
        length = min(rows, longest_window(total, ordered=True))
        stretches = (self._amounts[each] for each in null_windows(total, length, WINDOWS, True))
        shares = np.array([np.unique(x, return_counts=True)[1].max() / len(x) for x in stretches])
        seldom = NullDistribution(shares, least_excess=1 / length).level(_SELDOM)
        # A fitted tail knows no end, and a window that is stuck throughout has to pass.
        return min(seldom, (float(shares.max()) + 1) / 2)

    def _share_of(self, value: float, contexts: Contexts) -> float:
        """In the reference's rows of those groups of contexts."""
        groups, rows = np.unique(self._grouped(contexts), return_counts=True)
        hits, every = np.sort(self._groups[self._amounts == value]), np.sort(self._groups)
        found, total = (
            x.searchsorted(groups, "right") - x.searchsorted(groups) for x in (hits, every)
        )
        return float(np.average(found / total.clip(1), weights=rows))

    def _grouped(self, contexts: Contexts) -> Ints:
        return np.asarray(
            contexts.partitions[self._shape.partition] if self._shape else 0 * contexts.folds
        )

    def _untied(self, cells: Floats, uniforms: Uniforms) -> Floats:
        """Or a count's residuals would come in lumps, which lie elsewhere in each context."""
        return cells + self._step * (uniforms(0) - 1 / 2)

    def _predicted(self, contexts: Contexts) -> dict[int, Floats]:
        return {k: fit(contexts.features, contexts.folds) for k, fit in self._chances.items()}

    def _table(self, predicted: dict[int, Floats], rows: int) -> Floats:
        """(classes, rows): the chance of each."""
        chances = np.tile(self._shares[:, None], rows)
        for k, own in predicted.items():
            chances[k] = own.clip(TINY, 1)
        return np.asarray(chances / chances.sum(axis=0))

    def _evened(
        self, cells: Floats, classes: Ints, predicted: dict[int, Floats], uniforms: Uniforms
    ) -> Floats:
        if not predicted:
            return cells
        chances, own = self._table(predicted, len(cells)), (classes, np.arange(len(cells)))
        if self.is_scored:
            levels = chances.cumsum(axis=0)[own] - uniforms(1) * chances[own]
            return np.where(
                np.isnan(cells) & (not self._shares[0]), np.nan, ndtri(levels.clip(TINY, 1 - TINY))
            )
        stays = uniforms(1) * chances[own] <= self._shares[classes]
        lacking = _drawn((self._shares[:, None] - chances).clip(0), uniforms(2))
        return np.where(stays, cells, self._donated(lacking, uniforms(3)))

    def _donated(self, classes: Ints, uniforms: Floats) -> Floats:
        """For each row, a cell of the reference that is in its class."""
        sizes = np.diff(self._ends, prepend=0)[classes]
        return np.asarray(self._donors[self._ends[classes] - 1 - (uniforms * sizes).astype(int)])


def _shaped(
    design: ContextDesign, residuals: Floats, known: Bools, uniforms: Uniforms
) -> tuple[Floats, GroupRanks | None]:
    """The reference's known residuals: as ranks in their groups, where those differ in shape."""
    own, centred = residuals[known], design.folds.centred(residuals, known)[known]
    partitions, folds = design.reference.partitions[:, known], design.reference.folds[known]
    if not (shape := GroupRanks.best(centred, partitions, folds)):
        return own, None
    groups, tie_breakers = partitions[shape.partition], uniforms(5)[known]
    if not design.folds.are_turns:
        return shape(own, groups, tie_breakers), shape
    for fold in np.unique(folds):  # or a turn would be ranked largely among its own rows
        held = folds == fold
        others = GroupRanks(centred[~held], groups[~held], shape.partition)
        own[held] = others(own[held], groups[held], tie_breakers[held])
    return own, shape


def _common(cells: Floats, column: Column) -> Floats:
    values, counts = np.unique(cells[~np.isnan(cells)], return_counts=True)
    has_levels = column.kind == "categorical" or len(values) <= _FEW_VALUES
    least = FEW_ROWS if has_levels else _SPIKE_SHARE * len(cells)
    order = np.argsort(-counts, kind="stable")[: min(np.sum(counts > least), _MAX_CLASSES)]
    return np.asarray(values[order])


def _drawn(weights: Floats, uniforms: Floats) -> Ints:
    """For each column of (classes, rows) weights, a class."""
    sums = weights.cumsum(axis=0)
    return np.asarray((sums < uniforms * sums[-1]).sum(axis=0))
