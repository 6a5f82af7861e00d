"""The one change between two neighbouring cuts: its row, its kind and its evidence."""

from typing import NamedTuple

import numpy as np

from osdre.arrays import Floats, Ints
from osdre.changepoints.series.likelihood import LEAST_VARIANCE
from osdre.changepoints.series.noise import SeriesNoise
from osdre.changepoints.series.shapes import WhitenedSpan
from osdre.schemas.changepoints import Kind

SHORTEST = 5
"""Rows of a segment, or a fifth of a shorter series."""

_PLAUSIBLE = 8
"""A row may be the true one if its deviance is within this of the best: about 95% are."""
_SLOWER = 2
"""Squares stay alike for longer than their noise model says, so their evidence is divided by it."""
_NEAR = 0.05
"""Within this share of a window, changes of the mean and of the variance are one."""
_OUTWEIGHS = 4
"""Noise often grows with the level. A sure move gives way only to so much more evidence."""


class Break(NamedTuple):
    """A change in one column."""

    row: int
    kind: Kind
    evidence: float
    """On the scale of a χ² with one degree of freedom."""
    earliest: int
    latest: int
    """The range of rows at which it may have come."""
    ramp: int = 0
    """If it is a step that takes all of that range, its rows."""

    def among(self, rows: Ints) -> "Break":
        """In a table, if the column's cells were those of these rows."""
        row, earliest, latest = rows[[self.row, self.earliest, self.latest]].tolist()
        return self._replace(row=row, earliest=earliest, latest=latest)


def shortest_segment(rows: int) -> int:
    return min(SHORTEST, rows // SHORTEST)


def edges_of(breaks: list[Break], rows: int) -> tuple[int, ...]:
    """The ends of the segments."""
    return 0, *(found.row for found in breaks), rows


def best_break(
    y: Floats, span: tuple[int, int, int], noise: SeriesNoise, shortest: int, bar: float
) -> Break:
    """Between the first and the last of `span`. Its middle is where the change is thought to be.

    Evidence above the `bar` will count as sure.
    """
    start, guess, end = span
    window, rows, term = WhitenedSpan(y[start:end], noise), end - start, np.log(len(y))
    cuts = np.arange(shortest, rows - shortest + 1)
    shape = min(window.shapes(), key=lambda s: rows * np.log(s.left[cuts].min()) + term * s.terms)
    found = _placed(shape.kind, deviance := rows * np.log(shape.left[cuts]), cuts)
    residuals, left, terms = window.residuals(found.row), shape.left[cuts].min(), shape.terms
    spread, of_spread = _spread(residuals, cuts)
    # Where the variance changes with the mean, both tell of the row.
    is_one = spread.evidence > bar and abs(spread.row - found.row) <= _NEAR * rows
    if is_one:
        found = _placed(shape.kind, deviance + of_spread, cuts)

    # A change that sets in by degrees is no step and no bend, and they would both be put too late.
    eased = window.residuals(guess - start, eased=True)
    eased_left = eased @ eased + rows * LEAST_VARIANCE
    if rows * np.log(left / eased_left) > term * (WhitenedSpan.EASED_TERMS - terms) + _PLAUSIBLE:
        near = (guess - start + np.array([0, -shortest, shortest])).clip(0, rows - 1).tolist()
        found = Break(near[0], shape.kind, 0, *near[1:])
        residuals, left, terms = eased, eased_left, WhitenedSpan.EASED_TERMS
        spread = _spread(residuals, cuts)[0]

    variance, freedom = left / max(rows - 2 - terms, 1) * _welch(residuals, found.row), rows - 3
    evidence = min(
        freedom * np.log1p(max(unchanged - left, 0) / variance / freedom) + term * (own + 1 - terms)
        for own, unchanged in enumerate(window.unchanged)
    )
    evidence = _with_skew(max(evidence, 0), residuals, min(found.row, rows - found.row))
    found = found._replace(evidence=evidence)
    if evidence <= bar or (not is_one and spread.evidence > _OUTWEIGHS * evidence):
        found = max(found, spread, key=lambda each: each.evidence)
    return found.among(np.arange(start, end))


def _placed(kind: Kind, deviance: Floats, cuts: Ints) -> Break:
    """At the median of the cuts' likelihoods, which errs less than their maximum."""
    excess = deviance - deviance.min()
    weights, plausible = np.exp(-excess / 2).cumsum(), cuts[excess < _PLAUSIBLE].tolist()
    return Break(
        int(cuts[weights.searchsorted(weights[-1] / 2)]), kind, 0, plausible[0], plausible[-1]
    )


def _welch(residuals: Floats, cut: int) -> float:
    """Welch's variance over the pooled one, if it is more: the shorter side's counts for most."""
    squares, share = residuals**2 + LEAST_VARIANCE, cut / len(residuals)
    own = squares[:cut].mean() * (1 - share) + squares[cut:].mean() * share
    return max(float(own / squares.mean()), 1)


def _with_skew(evidence: float, residuals: Floats, rows: int) -> float:
    """As in Bernstein's bound: in skewed noise, the mean of a few rows has a long tail."""
    skew = abs(np.mean(residuals**3)) / (np.mean(residuals**2) + LEAST_VARIANCE) ** 1.5
    sure = max(skew - 2 * np.sqrt(6 / len(residuals)), 0)
    return float(evidence / (1 + sure / 3 * np.sqrt(evidence / rows)))


def _spread(residuals: Floats, cuts: Ints) -> tuple[Break, Floats]:
    """The best change of variance and each cut's deviance, both corrected for long tails."""
    squares, rows = residuals**2 + LEAST_VARIANCE, len(residuals)
    before, after = squares.cumsum()[cuts - 1], squares[::-1].cumsum()[rows - cuts - 1]
    deviance = cuts * np.log(before / cuts) + (rows - cuts) * np.log(after / (rows - cuts))
    found = _placed("spread", deviance, cuts)
    relative = np.concatenate([side / side.mean() for side in np.split(squares, [found.row])])
    gain = rows * np.log(squares.mean()) - deviance.min()
    tails = max(float(relative.var()) / 2, 1)
    return found._replace(evidence=float(gain) / tails / _SLOWER), deviance / tails
