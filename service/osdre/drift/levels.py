"""Each cell as one of a few levels: a bin of scores, a category, a new category or missing."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import digamma

from osdre.arrays import Bools, Floats, Ints
from osdre.tables.schema import UNSEEN

BINS = 21
_BINS_PER_SCORE = 3
"""The bins span ±3.5, and 0, where a constant column lies, is the middle of one."""

_MAX_CATEGORIES = 256
"""Levels for one column's categories. The rest share them."""
_MIN_CATEGORY_ROWS = 5
"""Rarer categories add one level between them."""


@dataclass(frozen=True)
class Levels:
    """Levels are numbered through all columns. A column's last one is for missing values.

    A categorical column's first is for new categories. The rest follow by falling frequency.
    """

    numeric: Bools
    starts: Ints
    """Each column's first level, and then the number of levels."""
    by_code: Ints
    """(categorical columns, codes + 1): a code's level within its column. -1 finds the last."""

    @classmethod
    def fit(cls, values: Floats, numeric: Bools) -> Self:
        codes = np.nan_to_num(values[:, ~numeric], nan=-1).astype(int)
        by_code = np.zeros((codes.shape[1], codes.max(initial=-1) + 2), np.int16)
        for levels, column in zip(by_code, codes.T, strict=True):
            counts = np.bincount(column[column >= 0])
            ranked = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
            # Dealt back and forth. One level for all the rare ones would gather those that were
            # unlucky in this sample, and every later window would have too many of them.
            there = np.arange(min(_MAX_CATEGORIES, int(np.sum(counts >= _MIN_CATEGORY_ROWS)) + 1))
            levels[ranked] = 1 + np.resize(np.r_[there, there[::-1]], len(ranked))
        sizes = np.full(len(numeric), BINS + 1)
        sizes[~numeric] = by_code.max(axis=1) + 2
        return cls(numeric, np.r_[0, sizes.cumsum()], by_code)

    def __call__(self, values: Floats, scores: Floats) -> Ints:
        """(rows, columns) levels, given the values and the numeric columns' scores."""
        within = np.empty(values.shape, np.int32)
        bins = np.rint(np.nan_to_num(scores) * _BINS_PER_SCORE) + BINS // 2
        within[:, self.numeric] = bins.clip(0, BINS - 1)
        codes = np.nan_to_num(values[:, ~self.numeric]).clip(-1, self.by_code.shape[1] - 1)
        within[:, ~self.numeric] = self.by_code[np.arange(codes.shape[1]), codes.astype(int)]
        return np.where(np.isnan(values), self.missing, within + self.starts[:-1]).astype(np.int32)

    @property
    def missing(self) -> Ints:
        return self.starts[1:] - 1

    @cached_property
    def column(self) -> Ints:
        """The column of each level."""
        return np.repeat(np.arange(len(self.numeric)), np.diff(self.starts))

    def count(self, levels: Ints) -> Ints:
        return np.bincount(levels.ravel(), minlength=self.starts[-1])

    def kl(self, window: Ints, reference: Ints) -> Floats:
        """(2, columns): each column's KL from the two sides' counts, and that of its gaps alone.

        The second lets gaps stand out in a column whose values swing with the seasons.
        """
        n, m = window[: self.starts[1]].sum(), reference[: self.starts[1]].sum()
        whole = np.add.reduceat(_terms(window, n, reference, m), self.starts[:-1])
        ours, theirs = window[self.missing], reference[self.missing]
        return np.array([whole, _terms(ours, n, theirs, m) + _terms(n - ours, n, m - theirs, m)])


def as_if_new(codes: Floats) -> Floats:
    """The reference's (rows, columns) codes, with `UNSEEN` for a category that no other row has.

    That is how those rows would look in a window, so it tells how often new categories are due.
    """
    result = codes.copy()
    for column in result.T:
        _, kind, counts = np.unique(column, return_inverse=True, return_counts=True)
        column[(counts[kind] == 1) & ~np.isnan(column)] = UNSEEN
    return result


def _terms(window: Ints, n: int, reference: Ints, m: int) -> Floats:
    """Digammas for logarithms remove most of the bias of small counts, and keep zeros finite."""
    log_ratio = digamma(np.maximum(window, 1)) - digamma(reference + 1)
    return np.asarray(window / n * (log_ratio - digamma(n) + digamma(m + 1)))
