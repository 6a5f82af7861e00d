"""Running statistics of a stream. Each is a filter, so a batch costs no loop over its rows."""

from dataclasses import dataclass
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


@dataclass(frozen=True)
class Filters:
    starts: Ints
    """The first feature of each group of Φ."""

    def __call__(self, phi: Floats, gains: Floats, memory: Memory) -> tuple[Floats, Memory]:
        """(statistics, rows): each memory's squared norm of each group's means, then the CUSUM.

        `phi` has mean 0 without drift, and `gains`, which the CUSUM adds up, a mean below 0.
        """
        series = np.ascontiguousarray(phi.T, dtype=float)
        members = self.members(len(series))
        norms, last = [], []
        for weight, before in zip(1 / MEMORIES, memory.means, strict=True):
            means, _ = lfilter([weight], [1, weight - 1], series, zi=(1 - weight) * before[:, None])
            last.append(means[:, -1].copy())
            norms.append(members @ np.square(means, out=means))
        total = memory.cusum + np.cumsum(gains, dtype=float)
        cusum = total - np.minimum.accumulate(total).clip(max=0)
        return np.vstack([*norms, cusum]), Memory(np.array(last), float(cusum[-1]))

    def members(self, features: int) -> Floats:
        """(groups, features): 1 where the feature is in the group."""
        sizes = np.diff(self.starts, append=features)
        return np.repeat(np.eye(len(sizes)), sizes, axis=1)

    def run_length(self, statistic: int, phi: Floats, gains: Floats) -> int:
        """How many of the last rows most likely came after the change that a statistic shows."""
        if statistic == len(MEMORIES) * len(self.starts):
            return int(np.cumsum(gains[::-1]).argmax()) + 1
        sums = np.cumsum(phi[::-1], axis=0, dtype=float)
        group = self.members(phi.shape[1])[statistic % len(self.starts)]
        return int((sums**2 @ group / np.arange(1, len(phi) + 1)).argmax()) + 1
