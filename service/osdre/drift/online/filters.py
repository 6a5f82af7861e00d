"""Running statistics of a stream. Each is a filter, so a batch costs no loop over its rows."""

from typing import NamedTuple, Self

import numpy as np
from scipy.signal import lfilter

from osdre.arrays import Floats, Ints

MEMORIES = np.array([8, 32, 128])
"""In rows. The short one is quick on large changes, and the long one finds small ones."""


class Memory(NamedTuple):
    """All that the filters keep of the rows so far."""

    means: Floats
    """(memories, features), weighted exponentially."""
    cusum: float = 0.0

    @classmethod
    def empty(cls, features: int) -> Self:
        return cls(np.zeros((len(MEMORIES), features)))


class Filters:
    """The moving means of each group of Φ (a multivariate EWMA chart), and Page's CUSUM."""

    def __init__(self, starts: Ints, features: int) -> None:
        """`starts` has the first feature of each group."""
        self._members = np.repeat(np.eye(len(starts)), np.diff(starts, append=features), axis=1)

    def __call__(self, phi: Floats, gains: Floats, memory: Memory) -> tuple[Floats, Memory]:
        """(statistics, rows): each memory's squared norm of each group's means, then the CUSUM.

        `phi` has mean 0 without drift, and `gains`, which the CUSUM adds up, a mean below 0.
        """
        series, norms, last = np.ascontiguousarray(phi.T, dtype=float), [], []
        for rows, before in zip(MEMORIES, memory.means, strict=True):
            means = moving_average(series, rows, before)
            last.append(means[:, -1].copy())
            norms.append(self._members @ np.square(means, out=means))
        total = memory.cusum + np.cumsum(gains, dtype=float)
        cusum = total - np.minimum.accumulate(total).clip(max=0)
        return np.vstack([*norms, cusum]), Memory(np.array(last), float(cusum[-1]))

    def run_length(self, statistic: int, phi: Floats, gains: Floats) -> int:
        """How many of the last rows most likely came after the change that a statistic shows."""
        if statistic == len(MEMORIES) * len(self._members):
            return int(np.cumsum(gains[::-1]).argmax()) + 1
        sums = np.cumsum(phi[::-1], axis=0, dtype=float)
        group = self._members[statistic % len(self._members)]
        return int((sums**2 @ group / np.arange(1, len(phi) + 1)).argmax()) + 1


def moving_average(series: Floats, rows: int, before: Floats) -> Floats:
    """Along the last axis, with exponential weights, going on from its value `before`."""
    keep = 1 - 1 / rows
    return np.asarray(lfilter([1 - keep], [1, -keep], series, zi=keep * before[..., None])[0])
