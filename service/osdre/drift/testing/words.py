"""The statistic of a text column's words."""

import math
from functools import cache

import numpy as np
from scipy.special import gammaln

from osdre.arrays import Floats, Ints
from osdre.drift.features.encoder import EncodedRows, Encoder
from osdre.drift.features.terms import TermPlaces
from osdre.drift.testing.statistic import Statistic, Sum, TestStatistics
from osdre.drift.testing.summary import Summary
from osdre.stats.evidence import binomial

_LUCK = 5
"""Among thousands of terms, dozens have this much evidence by chance. Only the excess counts."""
LEAST_ROWS = 3
"""Two rows with one rare term are a person who has asked twice."""
_NORMAL_MEAN, _MOST_ROWS, _TOTALS = 16, 48, 32
"""Of `_chance_table`: a count with this mean is about normal, and is seldom so high."""
_TABLES_PER_OCTAVE = 16
"""Shares that are so close have the same table."""


class Words(Statistic):
    """The terms that more rows have than before, and those that fewer have.

    Each term gets the G-test of the rows that have it (Dunning, 1993). A topic moves several, so
    their evidence is pooled: as the length of the vector of their excesses, less what is usual.
    """

    lead = 2
    """It alone speaks for what the texts say."""

    def __init__(self, encoder: Encoder) -> None:
        self.columns = np.array([each.column for each in encoder.terms.values()], int).repeat(2)
        self.sums = {sum_name(name): _counter(name, own) for name, own in encoder.terms.items()}

    def compare(self, window: Summary, reference: Summary) -> TestStatistics:
        found = [_gains_and_losses(window.sums[name], reference.sums[name]) for name in self.sums]
        evidence = np.concatenate(found)
        # Terms share their rows, so the KL is left to `WordRatio`.
        return TestStatistics(np.zeros_like(evidence), evidence)


def sum_name(column: str) -> str:
    """Of a text column's counts in a summary."""
    return f"terms of {column}"


def _counter(name: str, places: TermPlaces) -> Sum:
    def count(rows: EncodedRows) -> Ints:
        if name not in rows.terms:
            return np.zeros(places.size, int)
        return places.count(rows.terms[name])

    return count


def _gains_and_losses(ours: Ints, theirs: Ints) -> Floats:
    """From two sides' `TermPlaces.count`."""
    n, m = int(ours[-1]), int(theirs[-1])
    if not (n and m):
        return np.zeros(2)
    if n > m:
        return _gains_and_losses(theirs, ours)[::-1]
    share, totals = n / (n + m), ours[:-1] + theirs[:-1]
    counted = np.flatnonzero(totals >= LEAST_ROWS)
    ours, totals = ours[counted], totals[counted]
    may_count = np.flatnonzero((ours >= LEAST_ROWS) | (totals >= LEAST_ROWS / share))
    found = _squared_excess(ours[may_count], totals[may_count], share).sum(axis=1)
    return np.asarray((np.sqrt(found) - np.sqrt(_by_chance(totals, share))).clip(0))


def _squared_excess(ours: Ints, totals: Ints, share: float) -> Floats:
    """(2, ·): of the terms that the side with this `share` of the rows has gained, and has lost."""
    excess = (binomial(ours, totals, share) - _LUCK).clip(0) ** 2
    is_gain = ours > share * totals
    return np.array([excess * (is_gain & (ours >= LEAST_ROWS)), excess * ~is_gain])


def _by_chance(totals: Ints, share: float) -> Floats:
    """The mean sums of `_squared_excess`, if the rows that have each term fall on either side."""
    grid, means = _chance_table(round(math.log2(share) * _TABLES_PER_OCTAVE))
    at_most = np.bincount(totals.clip(max=grid[-1]), minlength=grid[-1] + 1).cumsum()
    return np.asarray(means @ np.diff(at_most[grid], prepend=0))


@cache
def _chance_table(step: int) -> tuple[Ints, Floats]:
    """Some numbers of rows, and the mean `_squared_excess` of a term that so many have."""
    share = 2 ** (step / _TABLES_PER_OCTAVE)
    grid = np.unique(np.geomspace(LEAST_ROWS, _NORMAL_MEAN / share, _TOTALS).round().astype(int))
    places, ours = np.nonzero(np.arange(_MOST_ROWS) <= grid[:, None])
    total = grid[places]
    ways = gammaln(total + 1) - gammaln(ours + 1) - gammaln(total - ours + 1)
    chances = np.exp(ways + ours * np.log(share) + (total - ours) * np.log1p(-share))
    excesses = _squared_excess(ours, total, share)
    return grid, np.array([np.bincount(places, each * chances) for each in excesses])
