"""Noise that remembers: white noise over an AR(1), which is ARMA(1, 1)."""

from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter

from osdre.arrays import Floats


class SeriesNoise(NamedTuple):
    """Each row is expected at `pull` times an exponentially weighted mean of those before it.

    A pull of 0 is white noise, and one of 1 a random walk. With no `decay` the mean is the last
    row alone, as in an AR(1). With more, it is a slow swing under white noise.
    """

    pull: float = 0
    decay: float = 0

    @property
    def memory(self) -> float:
        """In rows."""
        return 1 / ((1 - self.pull) * (1 - self.decay))

    def whitened(self, x: Floats) -> Floats:
        """What is left of each row, along the last axis, when its expectation is taken away."""
        kept = self.decay + self.pull * (1 - self.decay)
        return np.asarray(lfilter([1, -kept], [1, -self.decay], x))


def recent_mean(y: Floats, decay: float) -> Floats:
    """The exponentially weighted mean of the rows before each, begun at that of the first rows."""
    first = y[: round(1 / (1 - decay))].mean()
    return np.asarray(first + lfilter([0, 1 - decay], [1, -decay], y - first))
