"""Each cell as one of a few levels: a bin of scores, a category, a rare category or missing."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import digamma

from osdre.arrays import Bools, Floats, Ints

BINS = 21
_BINS_PER_SCORE = 3
"""The bins span ±3.5, and 0, where a constant column lies, is the middle of one."""

_MAX_CATEGORIES = 256
_MIN_CATEGORY_ROWS = 5
"""Rarer categories share a level with unseen ones, which tells how often those are due."""


@dataclass(frozen=True)
class Levels:
    """Levels are numbered through all columns. A column's last one is for missing values."""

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
            frequent = np.argsort(-counts, kind="stable")[:_MAX_CATEGORIES]
            frequent = frequent[counts[frequent] >= _MIN_CATEGORY_ROWS]
            levels[frequent] = 1 + np.arange(len(frequent))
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
        """Each column's KL, from the two sides' counts.

        Digammas in place of logarithms remove most of the bias of small counts, and keep a level
        that the reference never showed finite.
        """
        n, m = window[: self.starts[1]].sum(), reference[: self.starts[1]].sum()
        log_ratio = digamma(np.maximum(window, 1)) - digamma(reference + 1)
        terms = window / n * (log_ratio - digamma(n) + digamma(m + 1))
        return np.add.reduceat(terms, self.starts[:-1])
