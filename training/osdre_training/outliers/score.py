"""One score of a row's density, its distance from the reference, and its values' ranges."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from osdre.arrays import Floats
from osdre_training.outliers.extent import Extent, Remoteness

LESSER_SHARE = 0.25
"""The weight of whichever of density and distance finds a row less unusual. Either alone can then
mark a row, and the score still rises with both."""

_EXCESS_SPREADS = 2
"""What a row gains each time that its excess over the ranges grows by a factor e."""
_LEAST_SPREAD = 0.5
"""In nats, about that of one normal column. A flat density has none of its own."""
_LEAST_LOG_SPREAD = 0.05
"""The same for the log-distance, which has none if most rows lie on a centre."""
_HEADROOM = 1000.0
"""Nats above the lower quartile at which the density stops counting. It falls with the square of a
normal score, and in float32 would soon drown the terms that tell far from further."""


@dataclass(frozen=True)
class OutlierScore:
    """A row's unusualness, in nats on the scale of its surprise, which is −log_density.

    The log-distance is brought to that scale by the line that matches their medians and upper
    quartiles, on rows that were left out of the fit.
    """

    extent: Extent
    most_surprise: float
    distance_slope: float
    distance_offset: float
    excess_weight: float

    @classmethod
    def fit(cls, extent: Extent, log_density: Floats, left_out: Remoteness) -> Self:
        most = float(np.quantile(-log_density, 0.25)) + _HEADROOM
        median, spread = _median_and_spread(np.minimum(-log_density, most), _LEAST_SPREAD)
        usual, own_spread = _median_and_spread(left_out.log_distance, _LEAST_LOG_SPREAD)
        slope = spread / own_spread
        return cls(extent, most, slope, median - slope * usual, _EXCESS_SPREADS * spread)

    def __call__(self, log_density: Floats, remoteness: Remoteness) -> Floats:
        distance = self.distance_slope * remoteness.log_distance + self.distance_offset
        lesser, greater = np.sort([np.minimum(-log_density, self.most_surprise), distance], axis=0)
        both = LESSER_SHARE * lesser + (1 - LESSER_SHARE) * greater
        return np.asarray(both + self.excess_weight * remoteness.excess)


def _median_and_spread(values: Floats, least: float) -> tuple[float, float]:
    median, quartile = np.quantile(values, [0.5, 0.75]).tolist()
    return median, max(quartile - median, least)
