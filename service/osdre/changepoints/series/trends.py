"""The slopes that a column surely has, and whether they add up to a trend."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from osdre.arrays import Floats, Ints
from osdre.changepoints.series.lines import line
from osdre.changepoints.series.noise import SeriesNoise
from osdre.changepoints.series.shapes import WhitenedSpan

_LEAST_RISE = 0.5
"""Of a trend that is worth naming, beside the column's spread."""


def trend(
    y: Floats,
    rows: Ints,
    edges: Sequence[int],
    finer: Sequence[int],
    noise: SeriesNoise,
    bar: float,
) -> tuple[Floats, float]:
    """What the segments' slopes add to each cell; and their whole rise, if all go one way.

    A slope has to show between the `finer` edges too, or a few small steps would pass for one.
    """
    found = []
    for start, end in pairwise(edges):
        whole, of_whole = _slope(y, rows, [start, end], noise)
        parts, of_parts = _slope(y, rows, [e for e in finer if start <= e <= end], noise)
        found.append((np.median([0, whole, parts]), min(of_whole, of_parts)))
    slopes, evidence = np.transpose(found)
    is_trend = evidence.sum() > bar + len(slopes) and slopes.min() * slopes.max() > 0
    sure = np.repeat(slopes * (is_trend | (evidence > bar)), np.diff(edges))
    tilt = np.cumsum(sure * np.diff(rows, prepend=rows[0]))
    return tilt, float(tilt[-1]) if is_trend and abs(tilt[-1]) > _LEAST_RISE else 0


def _slope(y: Floats, rows: Ints, edges: list[int], noise: SeriesNoise) -> tuple[float, float]:
    """The mean slope of some segments, and the evidence that they are not level."""
    slopes, evidence = [], 0.0
    for start, end in pairwise(edges):
        level, sloped = WhitenedSpan(y[start:end], noise).unchanged
        evidence += (end - start - 3) * np.log(level / sloped)
        slopes.append(line(rows[start:end], y[start:end]).slope)
    return float(np.average(slopes, weights=np.diff(edges))), evidence
