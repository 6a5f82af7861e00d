"""Statistics of each column alone, from how many rows are at each level.

Bins fit the reference, and new rows fall beyond it. So evidence treats both sides alike, as a
permutation test would, and does not depend on how far out a bin lies.
"""

from typing import Protocol

import numpy as np
from scipy.special import ndtri

from osdre.arrays import Floats, Ints
from osdre.drift.features.levels import LevelLayout
from osdre.drift.testing.statistic import Statistic, TestStatistics
from osdre.drift.testing.summary import Summary
from osdre.stats.evidence import (
    bernstein,
    binomial,
    bonferroni_threshold,
    chi_square,
    log_count_ratio,
)
from osdre.stats.linear import TINY, column_sums


class _Encoder(Protocol):
    """An encoder, of a table or of its segments."""

    @property
    def levels(self) -> LevelLayout: ...
    @property
    def numeric(self) -> Ints: ...


class _OfCounts(Statistic):
    """A statistic with a component for each column. Columns may differ in their number of rows."""

    def __init__(self, encoder: _Encoder) -> None:
        self._levels = levels = encoder.levels
        self.columns = np.arange(len(levels.first))
        self.sums = {"counts": lambda rows: levels.count(rows.levels)}

    def _rows(self, summary: Summary) -> Ints:
        """At least 1, so that it can divide."""
        return np.maximum(np.add.reduceat(summary.sums["counts"], self._levels.first), 1)

    def _gaps(self, summary: Summary) -> Ints:
        return np.asarray(summary.sums["counts"][self._levels.missing])


class Histogram(_OfCounts):
    """The G-test of the counts in a column's bins, among the values that are present."""

    def compare(self, window: Summary, reference: Summary) -> TestStatistics:
        levels = self._levels
        ours, theirs = (levels.binned(side.sums["counts"]) for side in (window, reference))
        n, m = np.add.reduceat([ours, theirs], levels.first_bin, axis=1)
        share = (n / (n + m).clip(1))[levels.column[levels.bins]]
        # A bin that expects under half a row adds less than a degree of freedom.
        freedom = np.sqrt(2 * (ours + theirs) * np.minimum(share, 1 - share)).clip(max=1)
        terms = ours * log_count_ratio(ours, theirs), binomial(ours, ours + theirs, share), freedom
        kl, half_g, freedom = np.add.reduceat(terms, levels.first_bin, axis=1)
        freedom = (freedom - 1).clip(1)
        kl = (kl - n * log_count_ratio(n, m)) / (n + self._gaps(window)).clip(1)
        return TestStatistics(kl, chi_square(2 * half_g / freedom, freedom))


class Missingness(_OfCounts):
    """The G-test of whether a column is missing. Apart, gaps and values do not hide each other."""

    def compare(self, window: Summary, reference: Summary) -> TestStatistics:
        n, m = self._rows(window), self._rows(reference)
        gaps, before = self._gaps(window), self._gaps(reference)
        ours, theirs = np.array([[n - gaps, gaps], [m - before, before]])
        ratios = log_count_ratio(ours, theirs) - log_count_ratio(n, m)
        half_g = binomial(ours, ours + theirs, n / (n + m))
        return TestStatistics((ours * ratios).sum(axis=0) / n, half_g.sum(axis=0))


class Spike(_OfCounts):
    """The level that has gained most on its neighbours: a stuck value in its bin, or a category."""

    def __init__(self, encoder: _Encoder) -> None:
        super().__init__(encoder)
        levels = encoder.levels
        starts = np.union1d(levels.bins[~levels.coded[levels.column[levels.bins]]], levels.first)
        self._starts = np.union1d(starts, levels.missing)
        self._around = self._starts.searchsorted(np.arange(levels.size), "right") - 1
        """For each level, the group of neighbours that it is in."""
        self._tries = np.log(levels.missing - levels.first)

    def compare(self, window: Summary, reference: Summary) -> TestStatistics:
        ours = window.sums["counts"]
        both, at = ours + reference.sums["counts"], np.flatnonzero(ours > 1)
        n, total = (np.add.reduceat(x, self._starts)[self._around[at]] for x in (ours, both))
        gained = np.flatnonzero(ours[at] > n / total * both[at])
        at, n, total = at[gained], n[gained], total[gained]
        ours, both, share, column = ours[at], both[at], n / total, self._levels.column[at]
        half_g = binomial(ours, both, share) + binomial(n - ours, total - both, share)
        excess = half_g - self._tries[column]
        kl, evidence = np.zeros((2, len(self.columns)))
        np.maximum.at(evidence, column, excess)
        if (is_clear := excess > bonferroni_threshold(0)).any():
            gain = _gain(*(x[is_clear] for x in (ours, both, n, total)))
            np.maximum.at(kl, column[is_clear], gain)
        return TestStatistics(kl / self._rows(window), evidence)


def _gain(ours: Ints, both: Ints, n: Ints, total: Ints) -> Floats:
    """The KL of a level's share of the `n` rows around it, times those rows."""
    counts = np.array([ours, n - ours])
    ratios = log_count_ratio(counts, np.array([both, total - both]) - counts)
    return np.asarray((counts * ratios).sum(axis=0) - n * log_count_ratio(n, total - n))


class LocationScale(_OfCounts):
    """The rank tests of van der Waerden (1952) and Klotz (1962), on the bins of a number."""

    def __init__(self, encoder: _Encoder) -> None:
        super().__init__(encoder)
        levels = encoder.levels
        self._binned = np.flatnonzero(~levels.coded)
        self._bins = np.flatnonzero(~levels.coded[levels.column[levels.bins]])
        self._numbers = encoder.numeric.searchsorted(self._binned)
        self.columns = np.tile(self._binned, 2)
        self.sums = {**self.sums, "scores": lambda rows: column_sums(rows.scores)}

    def compare(self, window: Summary, reference: Summary) -> TestStatistics:
        ours, theirs = (
            self._levels.binned(side.sums["counts"])[self._bins].reshape(len(self._binned), -1)
            for side in (window, reference)
        )
        both, n, m = ours + theirs, ours.sum(axis=1) + TINY, theirs.sum(axis=1) + TINY
        z = ndtri((both.cumsum(axis=1) - both / 2 + TINY) / (n + m)[:, None])

        def mean(terms: Floats, counts: Ints, total: Floats) -> Floats:
            return np.asarray((terms * counts).sum(axis=-1) / total)

        terms = np.array([z, z * z])
        terms -= mean(terms, both, n + m)[..., None]
        change = mean(terms, ours, n) - mean(terms, theirs, m)
        variance = mean(terms**2, both, n + m)
        reach = np.abs(mean(terms**2 * terms, both, n + m)) / (variance + TINY)
        size = n * m / (n + m)
        evidence = bernstein(change, variance, size, reach)
        kl = (evidence - 1 / 2) / size.clip(1)
        # Ranks stop at the reference's end. Scores go on, and are about standard normal.
        now, before = (side.sums["scores"][self._numbers] for side in (window, reference))
        shift = now / n - before / m
        far = shift**2 / 2 * ((shift**2 > 2) & (size > 1))
        kl[0], evidence[0] = np.where(far, far, kl[0]), np.maximum(evidence[0], size * far)
        rows = (n + self._gaps(window)[self._binned]).clip(1)
        return TestStatistics(np.ravel(kl * n / rows), evidence.ravel())
