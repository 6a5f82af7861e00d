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


@dataclass(frozen=True)
class OutlierScore:
    """A row's unusualness, in nats on the scale of −log_density.

    The distance is brought to that scale by the line that matches their medians and upper
    quartiles, on rows that were left out of the fit.
    """

    extent: Extent
    distance_slope: float
    distance_offset: float
    excess_weight: float

    @classmethod
    def fit(cls, extent: Extent, log_density: Floats, left_out: Remoteness) -> Self:
        median, spread = _median_and_spread(-log_density, _LEAST_SPREAD)
        usual, own_spread = _median_and_spread(left_out.distance, extent.least_distance / 4)
        slope = spread / own_spread
        return cls(extent, slope, median - slope * usual, _EXCESS_SPREADS * spread)

    def __call__(self, log_density: Floats, remoteness: Remoteness) -> Floats:
        distance = self.distance_slope * remoteness.distance + self.distance_offset
        lesser, greater = np.sort([-log_density, distance], axis=0)
        both = LESSER_SHARE * lesser + (1 - LESSER_SHARE) * greater
        return np.asarray(both + self.excess_weight * remoteness.excess)


def _median_and_spread(values: Floats, least: float) -> tuple[float, float]:
    median, quartile = np.quantile(values, [0.5, 0.75]).tolist()
    return median, max(quartile - median, least)
