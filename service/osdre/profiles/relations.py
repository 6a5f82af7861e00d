"""Rows in which a column is at odds with the others, as after a wrong join."""

import numpy as np

from osdre.arrays import Floats, Ints
from osdre.stats.linear import FEATURE_LIMIT, FEW_ROWS, RIDGE, TINY, Moments
from osdre.tables.convert.scores import NormalScores
from osdre.tables.schema import Schema

_MAX_COLUMNS = 128
_RELATED = 0.5
"""One column says something of another if its spread moves the prediction by so many residuals'."""
_ODD_SHARE = 0.01


class Relations:
    """The regression of each column on all the others, which one precision matrix gives.

    A number stands as its normal score. A category stands as its rows' mean of the score that the
    column tells most about (Micci-Barreca, 2001).
    """

    def __init__(self, reference: Floats, schema: Schema) -> None:
        scalars = [i for i, column in enumerate(schema.columns) if column.part_of is None]
        # Each version of a model has links of its own to its predictions.
        scalars = [i for i in scalars if schema.columns[i].name not in schema.answers]
        scalars = scalars[:_MAX_COLUMNS]
        self._numbers = [i for i in scalars if schema.columns[i].kind == "numeric"]
        self._scores, self._means = NormalScores.fit(reference[:, self._numbers]), {}
        scores = np.nan_to_num(self._scored(reference))
        for i in scalars if self._numbers else ():
            if categories := len(schema.columns[i].categories):
                self._means[i] = _category_means(reference[:, i], categories, scores)
        self.columns = np.array([*self._numbers, *self._means], int)
        """Their places in the schema."""
        z = self._coordinates(reference)
        whole = np.nan_to_num(z)
        moments = Moments.of(whole)
        spread = np.sqrt(moments.covariance.diagonal() + TINY)
        correlation = moments.covariance / np.outer(spread, spread)
        precision = np.linalg.inv(correlation + RIDGE * np.eye(len(spread)))
        root = np.sqrt(precision.diagonal())
        self._mean, self._weights = moments.mean, precision / root / spread[:, None]
        self._strength = np.abs(precision / root - np.diag(root))
        self._needs = ((self._strength > _RELATED) | np.eye(len(root), dtype=bool)).astype("f4")
        self.predictable = np.flatnonzero(self._needs.sum(axis=0) > 1)
        """Among `columns`."""
        usual = np.quantile(np.nan_to_num(self._residuals(z)), 1 - _ODD_SHARE, axis=0)
        self._usual = usual + TINY

    def __call__(self, values: Floats) -> Ints:
        """(rows, `columns`): 1 where a value is at odds, 2 at twice that, -1 if none can tell."""
        if not len(self.predictable):
            return np.full((len(values), len(self.columns)), -1)
        sizes = self._residuals(self._coordinates(values)) / self._usual
        return np.nan_to_num(sizes, nan=-1).clip(max=2).astype(int)

    def partners(self, column: int) -> list[int]:
        """The columns that say something of this one, those that say most first."""
        if column not in self.columns:
            return []
        strength = self._strength[:, self.columns.tolist().index(column)]
        order = np.argsort(-strength)
        return [int(i) for i in self.columns[order[strength[order] > _RELATED]]]

    def _residuals(self, z: Floats) -> Floats:
        sizes = np.abs(np.nan_to_num(z - self._mean) @ self._weights)
        return np.where(np.isnan(z) @ self._needs > 0, np.nan, sizes)

    def _scored(self, values: Floats) -> Floats:
        return self._scores(values[:, self._numbers]).clip(-FEATURE_LIMIT, FEATURE_LIMIT)

    def _coordinates(self, values: Floats) -> Floats:
        codes = {i: np.nan_to_num(values[:, i], nan=-1).astype(int) for i in self._means}
        means = (self._means[i][own] for i, own in codes.items())
        return np.column_stack([self._scored(values), *means])


def _category_means(codes: Floats, categories: int, scores: Floats) -> Floats:
    """NaN for a category with too few rows to tell, and last for one that is new or missing."""
    places = np.nan_to_num(codes, nan=-1).astype(int) % (categories + 1)
    rows = np.bincount(places, minlength=categories + 1)
    sums = np.array([np.bincount(places, own, categories + 1) for own in scores.T])
    known = np.append(rows[:-1] > FEW_ROWS, False)
    means = sums / rows.clip(1)
    centred = means - scores.mean(axis=0)[:, None]
    return np.where(known, means[np.argmax(centred**2 @ (rows * known))], np.nan)
