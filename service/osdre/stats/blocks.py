"""Blocks of rows that differ in their means, as where files or classes follow one another."""

import numpy as np

from osdre.arrays import Bools, Floats, Ints
from osdre.stats.evidence import bernstein, bonferroni_threshold
from osdre.stats.linear import TINY

_MOST_SERIES = 8
"""Blocks move many series at once, so those that they move most show where they start."""


def find_steps(series: Floats, is_first: Bools, most: int) -> list[int]:
    """The rows at which some series clearly steps, inside the runs that `is_first` starts.

    Blocks that alternate hide each other's steps. So the rows are cut `most` times, each where
    that explains most, and only then are the cuts that are not clear taken back.
    """
    clear = bonferroni_threshold(series.size)
    series = series[:, _least_steady(series, is_first, 2 * most)]
    is_first, points = is_first.copy(), []
    for _ in range(most):
        evidence = _evidence_of_cuts(series, is_first)
        if evidence.max(initial=0) <= 1:
            break
        points.append(int(evidence.argmax()))
        is_first[points[-1]] = True
    while points:
        evidence = _evidence_of_steps(series, is_first, points)
        if evidence.min() > clear:
            break
        is_first[points.pop(evidence.argmin())] = False
    return sorted(points)


def run_residuals(series: Floats, is_first: Bools) -> tuple[Floats, Ints]:
    """Each row less the mean of its run of rows, and the length of that run."""
    starts = np.flatnonzero(is_first)
    sizes = np.diff(starts, append=len(series))
    # From each run's first row, so that a constant run leaves exact zeros.
    moved = series - np.repeat(series[starts], sizes, axis=0)
    means = np.add.reduceat(moved, starts) / sizes[:, None]
    return moved - np.repeat(means, sizes, axis=0), np.repeat(sizes, sizes)


def _least_steady(series: Floats, is_first: Bools, parts: int) -> Ints:
    """The series whose means differ most among so many equal parts of the rows."""
    residuals, _ = run_residuals(series, is_first)
    sums = np.add.reduceat(residuals, np.arange(0, len(series), max(len(series) // parts, 1)))
    ratios = np.square(sums).sum(axis=0) / (np.square(residuals).sum(axis=0) + TINY)
    return np.argsort(-ratios)[:_MOST_SERIES]


def _evidence_of_cuts(series: Floats, is_first: Bools) -> Floats:
    """For each row, that the means of its run differ before it and from it on."""
    residuals, sizes = run_residuals(series, is_first)
    before = np.arange(len(series)) - np.flatnonzero(is_first)[is_first.cumsum() - 1]
    weights = np.maximum(before * (sizes - before) / sizes, 1 / 2)[:, None]
    sums = residuals.cumsum(axis=0) - residuals  # each whole run adds up to zero
    return _clearest(sums / weights, weights, residuals)


def _evidence_of_steps(series: Floats, is_first: Bools, points: list[int]) -> Floats:
    """For each point, that the means of the runs on its two sides differ."""
    residuals, sizes = run_residuals(series, is_first)
    means, rows = series - residuals, np.array(points)
    weights = 1 / (1 / sizes[rows] + 1 / sizes[rows - 1])[:, None]
    return _clearest(means[rows] - means[rows - 1], weights, residuals)


def _clearest(jumps: Floats, weights: Floats, residuals: Floats) -> Floats:
    evidence = bernstein(jumps, residuals.var(axis=0), weights, np.abs(residuals).max(axis=0))
    return np.asarray(evidence.max(axis=1, initial=0))
