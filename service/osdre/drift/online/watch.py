"""When a score is news: a change that has been reported, and goes on, is not."""

from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter

from osdre.arrays import Floats
from osdre.drift.online.thresholds import Thresholds

_MEMORY = 500
"""Rows over which the level is averaged: several times the detector's longest memory."""
_SETTLED = 0.4
"""Without drift the level is about 0.2, and seldom this high."""
_MARGIN = 1.0
"""For a level that is still rising when it is read."""


@dataclass
class Watch:
    """It works on heights, the roots of the scores above calm.

    A score is a squared norm, so in those units a lasting shift and the noise at most add up.
    """

    height: float = 0
    """Of the last row."""
    level: float = 0
    """The recent mean height."""
    tolerated: float = 0
    """The height of a known change, by which the threshold is raised."""

    def first_over(
        self, scores: Floats, thresholds: Thresholds, false_alarm_rows: float
    ) -> int | None:
        """Take in more scores, and give the place of the first that calls for an alarm."""
        heights = np.sqrt((scores - thresholds.calm).clip(0))
        bar = np.sqrt(max(thresholds.at(false_alarm_rows) - thresholds.calm, 0)) + self.tolerated
        keep = 1 - 1 / _MEMORY
        levels, _ = lfilter([1 - keep], [1, -keep], heights, zi=[keep * self.level])
        self.height, self.level = float(heights[-1]), float(levels[-1])
        return int(np.argmax(heights > bar)) if heights.max() > bar else None

    def tolerate(self) -> None:
        """Accept whatever change remains."""
        self.tolerated = np.inf
        self.relax()

    def relax(self) -> None:
        """Lower the threshold again, as that change fades."""
        remaining = max(self.level, self.height) + _MARGIN if self.level > _SETTLED else 0
        self.tolerated = min(self.tolerated, remaining)
