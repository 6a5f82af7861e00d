"""Φ: fixed features of a row, in whose means a change of distribution shows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.cluster.vq import vq
from scipy.special import softmax

from osdre.arrays import Bools, Floats, Ints
from osdre.drift.clusters import find_modes, landmarks
from osdre.drift.components import block_axes, reduced_blocks, unreduced_columns
from osdre.drift.levels import Levels, as_if_new
from osdre.drift.linear import inverse_root
from osdre.drift.spare import SpareRows
from osdre.tables.convert.scores import NormalScores

SCORE_LIMIT = 8.0
"""Scores are clipped here, so that one wild cell cannot carry a window."""

_ROUNDING = 0.1
"""In a constant column, scores under this are its rounding to float32, and not a move."""
_MAX_PRODUCT_COLUMNS = 16
"""Beyond this, pair products would outnumber all else; the search for interactions covers them."""
_WHITENING_RIDGE = 0.01
_STEPS = np.array([-1, 0, 1], np.float32)
_MAX_INDICATORS = 128
_MAX_CATEGORIES = 20
"""Of one column. Its own KL and its own test cover the rest."""
_MAX_CLUSTERS = 32


class Encoded(NamedTuple):
    """Rows in the two forms that the statistics read."""

    coordinates: Floats
    """Clipped normal scores, with 0 for missing; in a wide table, their principal components."""
    levels: Ints

    def take(self, rows: Ints | slice) -> "Encoded":
        return Encoded(self.coordinates[rows], self.levels[rows])


@dataclass(frozen=True)
class Encoder:
    scores: NormalScores
    constant: Bools
    """Of each numeric column."""
    levels: Levels
    axes: Floats
    """(numeric columns, components), scaled to unit variance. Empty unless the table is wide."""
    residual: Floats
    """The mean and the spread of the log of what those components leave out."""
    spare: SpareRows = field(default_factory=SpareRows)
    axis_scores: NormalScores = field(default_factory=lambda: NormalScores.fit(np.empty((0, 0))))
    """What the axes read. Under `scores`, new rows are a little wilder than the reference in each
    column, and hundreds of columns would add that up to drift."""

    @classmethod
    def fit(
        cls, values: Floats, numeric: Bools, spare: Floats, lists: Iterable[Sequence[int]] = ()
    ) -> Self:
        """Components and their scores fit their own rows too well, so they come from `spare` ones.

        `lists` has the positions of each list column's elements.
        """
        scores = NormalScores.fit(values[:, numeric])
        constant = np.asarray(~_clip(scores(values[:, numeric])).any(axis=0))
        levels = Levels.fit(values, numeric)
        if not len(spare):
            return cls(scores, constant, levels, np.empty((0, 0)), np.empty(0))
        among_numbers = np.cumsum(numeric) - 1
        blocks = [among_numbers[list(own)] for own in lists]
        axis_scores = NormalScores.fit(spare[:, numeric])
        axes = block_axes(_clip(axis_scores(spare[:, numeric])), blocks)
        axis_scores = scores.where(unreduced_columns(axes), axis_scores)
        z = _clip(axis_scores(values[:, numeric]))
        axes = axes / ((z @ axes).std(axis=0) + 1e-3)
        residual = _log_residual(z, axes)
        moments = np.array([residual.mean(), residual.std() + 1e-3])
        return cls(scores, constant, levels, axes, moments, axis_scores=axis_scores)

    def remembering(self, values: Floats, spare: Floats) -> Self:
        """An encoder that shows the `spare` rows of its fit as it would if they were new."""
        if not (blocks := reduced_blocks(self.axes)):
            return self
        numbers = (x[:, self.levels.numeric] for x in (spare, values))
        own, others = (self._coordinates(self.axis_scores(x)) for x in numbers)
        return replace(self, spare=SpareRows.of(own, others, np.concatenate(blocks)))

    def of_reference(self, values: Floats) -> Encoded:
        values, categorical = values.copy(), ~self.levels.numeric
        values[:, categorical] = as_if_new(values[:, categorical])
        return self(values)

    @cached_property
    def owners(self) -> Ints:
        """For each coordinate, the column that has most part in it, or -1."""
        columns = np.flatnonzero(self.levels.numeric)
        if not self.axes.size:
            return columns
        owners, blocks = columns[np.abs(self.axes).argmax(axis=0)], reduced_blocks(self.axes)
        return np.append(owners, owners[blocks[0][0]] if len(blocks) == 1 else -1)

    def __call__(self, values: Floats) -> Encoded:
        return self.of_scores(values, self.scores(values[:, self.levels.numeric]))

    def of_scores(self, values: Floats, scores: Floats) -> Encoded:
        apart = self.axis_scores.knots.size
        z = self._coordinates(self.axis_scores(values[:, self.levels.numeric]) if apart else scores)
        if self.axes.size:
            z = _clip(self.spare.as_if_new(z))
        return Encoded(z, self.levels(values, scores))

    def _coordinates(self, scores: Floats) -> Floats:
        z = _clip(scores)
        z[:, self.constant] *= np.abs(z[:, self.constant]) > _ROUNDING
        if not self.axes.size:
            return z
        residual = (_log_residual(z, self.axes) - self.residual[0]) / self.residual[1]
        return np.asarray(np.c_[z @ self.axes, residual])


@dataclass(frozen=True)
class Features:
    whitening: Floats
    """Decorrelates the coordinates, so that a broken correlation is as plain as a moved mean."""
    centres: Floats
    sharpness: float
    """Of the soft membership of each centre's cluster."""
    indicator: Ints
    """For each level, its place among the indicators, or -1."""
    novel: Bools
    """Missing values and categories of a kind that the reference never showed."""
    modes: Floats
    """Centres of the reference's separate lumps, if it has any."""

    @classmethod
    def fit(cls, rows: Encoded, levels: Levels, rng: np.random.Generator) -> Self:
        z = rows.coordinates
        whitening = np.eye(z.shape[1], dtype=np.float32)
        if z.shape[1] <= _MAX_PRODUCT_COLUMNS:
            whitening = inverse_root(z.T @ z / len(z), _WHITENING_RIDGE).astype(np.float32)
        counts = levels.count(rows.levels)
        discrete = ~levels.numeric[levels.column]
        discrete[levels.missing] = True
        eligible = counts * (discrete & _leading(levels, counts))
        chosen = np.argsort(-eligible, kind="stable")[: min(_MAX_INDICATORS, sum(eligible > 0))]
        indicator = np.full(len(counts), -1)
        indicator[chosen] = np.arange(len(chosen))
        centres = landmarks(z, _MAX_CLUSTERS, rng)
        novel = np.zeros(len(counts), bool)
        novel[levels.missing] = novel[levels.starts[:-1][~levels.numeric]] = True
        novel &= counts == 0
        return cls(whitening, centres, _sharpness(z, centres), indicator, novel, find_modes(z, rng))

    def groups(self, rows: Encoded) -> dict[str, Floats]:
        """Φ as (rows, features) blocks of like features."""
        z = rows.coordinates
        y = _clip(z @ self.whitening)
        first, second = np.triu_indices(y.shape[1] * (y.shape[1] <= _MAX_PRODUCT_COLUMNS), 1)
        return {
            "scores": y,
            "squares": y * y,
            "products": y[:, first] * y[:, second],
            "clusters": _memberships(z, self.centres, self.sharpness),
            "novel": self.novel[rows.levels].max(axis=1, keepdims=True).astype(np.float32),
            "steps": np.hstack([np.tanh(2 * (z - step)) for step in _STEPS]),
            "indicators": self._indicators(rows.levels),
        }

    def __call__(self, rows: Encoded) -> Floats:
        return np.hstack(list(self.groups(rows).values()))

    def sources(self, levels: Levels) -> Ints:
        """The column of each of Φ's last features, steps and indicators.

        Principal components are numbered on from the last column.
        """
        stepped = np.flatnonzero(levels.numeric)
        if len(stepped) != len(self.whitening):
            stepped = len(levels.numeric) + np.arange(len(self.whitening))
        shown = np.flatnonzero(self.indicator >= 0)
        columns = levels.column[shown[np.argsort(self.indicator[shown])]]
        return np.concatenate([np.tile(stepped, len(_STEPS)), columns])

    def _indicators(self, levels: Ints) -> Floats:
        ones = np.zeros((len(levels), self.indicator.max() + 2), np.float32)
        np.put_along_axis(ones, self.indicator[levels], 1, axis=1)
        return ones[:, :-1]


def _leading(levels: Levels, counts: Ints) -> Bools:
    """Levels for new and missing values, and for categories that lead by more than luck."""
    first_left_out = levels.starts[:-1] + _MAX_CATEGORIES + 1
    bar = np.where(first_left_out < levels.missing, counts.take(first_left_out, mode="clip"), 0)
    leading: Bools = counts > (bar + 3 * np.sqrt(bar))[levels.column]
    leading &= np.arange(len(counts)) < first_left_out[levels.column]
    leading[levels.missing] = leading[levels.starts[:-1]] = True
    return leading


def _clip(scores: Floats) -> Floats:
    return np.nan_to_num(scores).clip(-SCORE_LIMIT, SCORE_LIMIT).astype(np.float32, order="C")


def _log_residual(z: Floats, axes: Floats) -> Floats:
    inside = z @ (axes / np.linalg.norm(axes, axis=0))
    outside: Floats = (z * z).sum(axis=1) - (inside * inside).sum(axis=1)
    return np.asarray(np.log(outside.clip(1e-2)))


def _memberships(z: Floats, centres: Floats, sharpness: float) -> Floats:
    if not len(centres):
        return np.empty((len(z), 0), np.float32)
    closeness = z @ centres.T - (centres * centres).sum(axis=1) / 2
    return np.asarray(softmax(np.float32(sharpness) * closeness, axis=1))


def _sharpness(z: Floats, centres: Floats) -> float:
    """One over the variance around the nearest centre."""
    if not len(centres):
        return 0.0
    return float(1 / max(np.mean(vq(z, centres)[1] ** 2) / z.shape[1], 0.01))
