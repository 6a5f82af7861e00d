"""Residuals whose very shape differs between contexts, as two carriers' routes do."""

from typing import Self

import numpy as np
from scipy.special import ndtr, ndtri

from osdre.arrays import Floats, Ints
from osdre.stats.evidence import bonferroni_threshold

_BINS, _LEAST_ROWS = 16, 50


class GroupRanks:
    """A residual as the normal score of its rank in its group of contexts. Small groups are one."""

    def __init__(self, residuals: Floats, groups: Ints, partition: int) -> None:
        self.partition, self._large = partition, _large(groups)
        own = self._pooled(groups)
        self._sorted = {group: np.sort(residuals[own == group]) for group in self._large.tolist()}
        self._sorted[-1] = np.sort(
            residuals[own < 0] if np.sum(own < 0) >= _LEAST_ROWS else residuals
        )

    @classmethod
    def best(cls, residuals: Floats, partitions: Ints, folds: Ints) -> Self | None:
        """By the partition whose groups' histograms best predict held-out rows, if any does."""
        bins = np.quantile(residuals, np.arange(1, _BINS) / _BINS).searchsorted(residuals)
        plain = _held_out_likelihood(bins, 0 * bins, folds)
        gains = [_held_out_likelihood(bins, groups, folds) - plain for groups in partitions]
        if gains[best := int(np.argmax(gains))] < bonferroni_threshold(len(gains)):
            return None
        return cls(residuals, partitions[best], best)

    def __call__(self, residuals: Floats, groups: Ints, uniforms: Floats) -> Floats:
        """Ties are broken at random. Past a group's ends the score goes on with the residual."""
        scores, own = np.empty(len(residuals)), self._pooled(groups)
        for group in np.unique(own).tolist():
            ranked, rows = self._sorted[group], own == group
            x = residuals[rows]
            left, right = (ranked.searchsorted(x, side) for side in ("left", "right"))
            ranks = (left + uniforms[rows] * (right - left + 1)).clip(1 / 4, len(ranked) + 3 / 4)
            scores[rows] = ndtri(ranks / (len(ranked) + 1)) + x - x.clip(ranked[0], ranked[-1])
        return scores

    def residuals(self, scores: Floats, groups: Ints) -> Floats:
        found, own = np.empty(len(scores)), self._pooled(groups)
        for group in np.unique(own).tolist():
            ranked, rows = self._sorted[group], own == group
            found[rows] = ranked[(ndtr(scores[rows]) * (len(ranked) - 1)).round().astype(int)]
        return found

    def _pooled(self, groups: Ints) -> Ints:
        return np.where(np.isin(groups, self._large), groups, -1)


def _large(groups: Ints) -> Ints:
    names, counts = np.unique(groups, return_counts=True)
    return np.asarray(names[(counts >= _LEAST_ROWS) & (names >= 0)])


def _held_out_likelihood(bins: Ints, groups: Ints, folds: Ints) -> float:
    _, own = np.unique(np.where(np.isin(groups, _large(groups)), groups, -1), return_inverse=True)
    counts = np.zeros((folds.max() + 1, own.max() + 1, _BINS))
    np.add.at(counts, (folds, own, bins), 1)
    others = counts.sum(axis=0) - counts + _LEAST_ROWS / _BINS
    return float(np.sum(counts * np.log(others / others.sum(axis=2, keepdims=True))))
