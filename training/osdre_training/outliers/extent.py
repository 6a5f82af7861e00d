"""Where the reference's numbers lie in their own scale, which normal scores do not keep.

Normal scores give a wide gap between two values no more room than a narrow one, and spread a point
mass over values that never came.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from osdre.arrays import Floats, sampled
from osdre.stats.clusters import FIT_ROWS, k_means

MAX_DEVIATIONS = 1e15
"""Standardised values stop here, where the sum of their squares still fits a float32."""
_RESOLUTION = 0.05
"""In standard deviations for each column. A shorter distance is mostly rounding, or the chance
of where a centre fell, and counts as this one."""

_CENTRES = 256
_TAIL_ROWS = 15
"""The rows at each end of a column whose mean excess is that tail's scale."""
_FLOAT32_ERROR = 1e-6
"""Relative, and ample for a few roundings."""
_LEAST_TAIL_SCALE = 1e-12
"""In standard deviations. It is for a bound of 0, which float32 does not round."""
_FAR_FROM_ZERO = 10
"""In standard deviations. Only such a column is centred: in float32 that would merge 0 and −1 in
a column of bytes or cents."""


class Remoteness(NamedTuple):
    """How far each row lies from the reference's numbers."""

    log_distance: Floats
    """To the nearest centre, in standard deviations. A long tail would swamp the plain distance."""
    excess: Floats
    """log(1 + the sum of how far its values lie outside their ranges, in the tails' scales)."""


@dataclass(frozen=True)
class Extent:
    """The reference's numbers, standardised, as centres of clusters and as each column's range."""

    mean: Floats
    deviation: Floats
    centres: Floats
    """(centres, numbers). They stand in for the rows in a search for the nearest neighbour."""
    bounds: Floats
    """(2, numbers): the lowest and the highest values."""
    tail_scales: Floats
    """(2, numbers), negative at the low end. Beyond a point mass, any distance is a long one."""

    @classmethod
    def fit(cls, numbers: Floats) -> Self:
        known = np.ma.masked_invalid(numbers)
        mean = known.mean(axis=0).filled(0)
        deviation = known.std(axis=0).filled(0)
        is_constant = (deviation == 0) | (np.ma.ptp(known, axis=0).filled(0) == 0)
        deviation = np.where(is_constant, np.maximum(abs(mean), 1), deviation)
        rows = _standardised(numbers, mean, deviation)

        kinds = np.unique(sampled(rows, FIT_ROWS), axis=0)
        centres = k_means(kinds, _CENTRES, "points") if len(kinds) > _CENTRES else kinds

        count, ranked = min(_TAIL_ROWS, math.isqrt(len(rows))), np.sort(rows, axis=0)
        tails = np.array([ranked[: count + 1], ranked[::-1][: count + 1]])
        bounds, excesses = tails[:, 0], abs(tails[:, :-1] - tails[:, -1:]).mean(axis=1)
        # A value that was rounded to float32, before or after it was standardised, stays in range.
        rounded_by = _FLOAT32_ERROR * (abs(bounds) + abs(_origin(mean, deviation)) / deviation)
        scales = np.maximum(excesses, rounded_by + _LEAST_TAIL_SCALE) * [[-1], [1]]
        return cls(mean, deviation, centres, bounds, scales.astype(np.float32))

    @property
    def origin(self) -> Floats:
        return _origin(self.mean, self.deviation)

    @property
    def least_distance(self) -> float:
        return _RESOLUTION * math.sqrt(len(self.mean))

    @property
    def mean_row(self) -> Floats:
        """The mean, standardised. A row with no numbers lies there."""
        return _standardised(self.mean, self.mean, self.deviation)

    def __call__(self, numbers: Floats) -> Remoteness:
        rows = _standardised(numbers, self.mean, self.deviation)
        outside = ((rows[:, None] - self.bounds) * (1 / self.tail_scales)).max(axis=1, initial=0)
        rows, centres = rows.astype(float), self.centres.astype(float)
        nearest = ((centres**2).sum(axis=1) - 2 * rows @ centres.T).min(axis=1)
        squares = np.maximum((rows**2).sum(axis=1) + nearest, self.least_distance**2)
        return Remoteness(np.log(squares) / 2, np.log1p(outside.sum(axis=1)))

    def distance_error(self, numbers: Floats) -> Floats:
        """How far float32 may put each row's log-distance out, as it subtracts large squares."""
        rows = _standardised(numbers, self.mean, self.deviation).astype(float) - self.mean_row
        squares = np.exp(2 * self(numbers).log_distance)
        return np.asarray(_FLOAT32_ERROR * (1 + (rows**2).sum(axis=1) / squares))


def _origin(mean: Floats, deviation: Floats) -> Floats:
    return np.where(abs(mean) > _FAR_FROM_ZERO * deviation, mean, 0)


def _standardised(numbers: Floats, mean: Floats, deviation: Floats) -> Floats:
    """In float32, rounded as the graph does it. A missing value counts as the mean."""
    filled = np.where(np.isnan(numbers), mean, numbers)
    scaled = (filled - _origin(mean, deviation)) * (1 / deviation)
    return np.asarray(scaled.clip(-MAX_DEVIATIONS, MAX_DEVIATIONS), np.float32)
