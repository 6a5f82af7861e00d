"""A context as features: a curve for each of its columns, and their products in pairs."""

from itertools import combinations, permutations
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from osdre.arrays import Bools, Floats, Ints
from osdre.drift.context.folds import Folds
from osdre.stats.linear import FEATURE_LIMIT, FEW_ROWS, ROUNDING, TINY, inverse_root
from osdre.stats.stepwise import Blocks
from osdre.tables.convert.scores import NormalScores

_TAILS = ndtr(np.array([-3, -2.6, -2.2, -1.8]))
_KNOTS = np.r_[0, _TAILS, np.arange(1, 13) / 13, 1 - _TAILS, 1]
"""Quantiles. A context that moves brings many rows to where the reference has few."""
_MAX_STEPS, _MAX_CATEGORIES, _MAX_PAIRED, _MAX_PAIR_FEATURES = 32, 384, 8, 700
_STRETCHES, _GROUPS, _ROWS_A_CODE = 8, 8, 10
_BUMPS = np.arange(-8, 9)[:, None] / 2
"""In normal scores: the centres of bumps, which follow a smooth curve better than a broken line."""
_EDGE_ROWS, _SLACK = 10, 0.05
"""Past the last few rows nothing can be predicted. A share of the range past all is outside."""


class Contexts(NamedTuple):
    """The contexts of some rows."""

    features: Floats
    """(features, rows)"""
    partitions: Ints
    """(·, rows): ways to sort them into groups."""
    folds: Ints
    """For each row, the part of the reference without which it is predicted."""


class _Number:
    """A numeric column of the context."""

    def __init__(self, cells: Floats) -> None:
        present = np.sort(cells[~np.isnan(cells)]) if not np.isnan(cells).all() else np.zeros(1)
        self._has_gaps = np.isnan(cells).sum() > FEW_ROWS
        self._scores, distinct = NormalScores.fit(present[:, None]), np.unique(present)
        many = np.unique(np.quantile(present, _KNOTS, method="nearest"))
        self._knots = distinct if len(distinct) <= _MAX_STEPS else many
        is_coded = _MAX_STEPS < len(distinct) <= min(_MAX_CATEGORIES, len(present) / _ROWS_A_CODE)
        self._codes = distinct[: len(distinct) * is_coded, None]
        """Numbers that recur so often may be labels."""
        is_fine = len(distinct) > _MAX_STEPS and not is_coded
        self._cuts = np.quantile(present, np.arange(1, _GROUPS) / _GROUPS) if is_fine else distinct
        edge = int(min(_EDGE_ROWS, len(present) ** 0.5 / 4))
        self._bulk = present[[edge, -1 - edge]]
        self._mean, self._spread = present.mean(), present.std() + TINY

    def covers(self, cells: Floats, thinly: bool) -> Bools:
        low, high = self._knots[[0, -1]] if thinly else self._bulk
        slack = (_SLACK if thinly else ROUNDING) * (high - low)
        slack += np.finfo(np.float32).eps * max(abs(low), abs(high))
        is_near = abs(cells - cells.clip(low, high)) <= slack
        return np.asarray(np.where(np.isnan(cells), self._has_gaps, is_near))

    def blocks(self, cells: Floats) -> list[Floats]:
        """What others are multiplied by comes first, and what is multiplied last."""
        gaps = np.isnan(cells)
        cells = np.where(gaps, self._mean, cells).clip(*self._knots[[0, -1]])
        score = self._scores(cells[:, None]).T.clip(-FEATURE_LIMIT, FEATURE_LIMIT)
        line = (cells[None] - self._mean) / self._spread
        ramps = ((cells - self._knots[:-1, None]) / np.diff(self._knots)[:, None]).clip(0, 1)
        is_smooth = len(self._knots) > 2 * _MAX_PAIRED
        bumps = np.exp(-np.square(score - _BUMPS) / (2 * 0.6**2)) if is_smooth else score[:0]
        return [
            score,
            line,
            np.vstack([line, line**2]),
            gaps[None][: int(self._has_gaps)],
            cells == self._codes,
            bumps,
            ramps,
        ]

    def groups(self, cells: Floats) -> Ints:
        return np.where(np.isnan(cells), len(self._cuts) + 1, self._cuts.searchsorted(cells))


class _Category:
    """A categorical column of the context. Missing is one of its values."""

    def __init__(self, cells: Floats) -> None:
        values, counts = np.unique(np.nan_to_num(cells, nan=-2), return_counts=True)
        self._known = values[np.argsort(-counts, kind="stable")[:_MAX_CATEGORIES]]
        self._common = self._known[: np.sum(counts > FEW_ROWS), None]

    def covers(self, cells: Floats, thinly: bool) -> Bools:
        return np.isin(np.nan_to_num(cells, nan=-2), self._known if thinly else self._common)

    def blocks(self, cells: Floats) -> list[Floats]:
        indicators = (np.nan_to_num(cells, nan=-2) == self._common).astype(np.float32)
        return [indicators[1:_MAX_PAIRED], indicators]

    def groups(self, cells: Floats) -> Ints:
        return np.asarray(np.nan_to_num(cells, nan=-2) + 2, int)


class ContextDesign:
    """The features of a reference's context, and the way to make those of other rows."""

    def __init__(self, context: Floats, numeric: Bools, ordered: bool) -> None:
        kinds = (_Number if each else _Category for each in numeric)
        self._columns = [kind(cells) for kind, cells in zip(kinds, context.T, strict=True)]
        alone = self._alone(context)
        self._means = [[block.mean(axis=1, keepdims=True) for block in own] for own in alone]
        pairs = list(permutations(range(len(alone)), 2))
        sizes = [len(alone[i][0]) * len(alone[j][-1]) for i, j in pairs]
        order = np.argsort(sizes, kind="stable")
        self._pairs = [pairs[i] for i in order[np.sort(sizes).cumsum() <= _MAX_PAIR_FEATURES]]
        blocks = self._blocks(alone)
        features = np.vstack(blocks)
        self._mean = features.mean(axis=1, keepdims=True)
        features -= self._mean
        widths = [len(block) for block in blocks if len(block)] or [0]
        self.folds = Folds(context, ordered)
        self.blocks = Blocks(features, widths, self.folds.of_rows)

        mains = features[: sum(len(block) for own in alone for block in own)]
        gram = (mains @ mains.T).astype(float)
        self._root = inverse_root(gram + np.diag(1 + ROUNDING * gram.diagonal()))
        self.ordered = ordered
        self.reference = Contexts(features, self._partitions(context), self.blocks.folds)

    def __call__(self, context: Floats, uniforms: Floats) -> Contexts:
        features = np.vstack(self._blocks(self._alone(context))) - self._mean
        return Contexts(features, self._partitions(context), self.folds.of_new_rows(uniforms))

    def covers(self, context: Floats, thinly: bool = False) -> Bools:
        """(columns, rows): whether the reference has enough such values or, `thinly`, any."""
        pairs = zip(self._columns, context.T, strict=True)
        return np.array([column.covers(cells, thinly) for column, cells in pairs])

    def variance_inflation(self, features: Floats) -> float:
        """How much more a mean residual of these rows varies than one of the null's windows.

        Where a context has moved, few rows of the reference say what to expect. The variance of a
        mean prediction is the leverage of the mean row.
        """
        rows, reference = features.shape[1], self.blocks.features
        usual = 0.0
        if self.ordered and rows < reference.shape[1]:
            starts = np.linspace(0, reference.shape[1] - rows, _STRETCHES).astype(int)
            usual = float(np.median([self._leverage(reference[:, i : i + rows]) for i in starts]))
        base = 1 / rows + 1 / reference.shape[1]
        return max((base + self._leverage(features)) / (base + usual), 1)

    def _leverage(self, features: Floats) -> float:
        whitened = self._root @ features[: len(self._root)]
        of_sampling = whitened.var(axis=1).sum() / features.shape[1]
        return max(float(np.square(whitened.mean(axis=1)).sum() - of_sampling), 0)

    def _partitions(self, context: Floats) -> Ints:
        """By each column, and by each two."""
        alone = [
            column.groups(cells) for column, cells in zip(self._columns, context.T, strict=True)
        ]
        return np.array([*alone, *(a * 2**24 + b for a, b in combinations(alone, 2))])

    def _alone(self, context: Floats) -> list[list[Floats]]:
        pairs = zip(self._columns, context.T, strict=True)
        return [[each.astype(np.float32) for each in c.blocks(x)] for c, x in pairs]

    def _blocks(self, alone: list[list[Floats]]) -> list[Floats]:
        blocks = [block for own in alone for block in own]
        for i, j in self._pairs:
            first, second = alone[i][0] - self._means[i][0], alone[j][-1] - self._means[j][-1]
            blocks.append(
                (first[:, None] * second).reshape(len(first) * len(second), first.shape[1])
            )
        return blocks
