"""When a score is news: a change that has been reported, and goes on, is not."""

from dataclasses import dataclass

import numpy as np

from osdre.arrays import Floats
from osdre.drift.online.detector import Detector
from osdre.drift.online.filters import moving_average

_MEMORY = 500
"""Rows over which the level is averaged: several times the detector's longest memory."""
_SETTLED = 0.4
"""Without drift the level is about 0.2, and seldom this high."""


@dataclass
class AlarmHysteresis:
    """Raises the detector's threshold by a change that is known, for as long as that lasts.

    It works on heights, the roots of the scores above calm. A score is a squared norm, so in those
    units a lasting shift and the noise at most add up.
    """

    height: float = 0
    """Of the last row."""
    level: float = 0
    """The recent mean height."""
    tolerated: float = 0
    """The height of a known change, by which the threshold is raised."""

    def first_over(self, scores: Floats, detector: Detector, false_alarm_rows: float) -> int | None:
        """Take in more scores, and give the place of the first that calls for an alarm."""
        heights = np.sqrt((scores - detector.calm).clip(0))
        bar = np.sqrt(max(detector.threshold(false_alarm_rows) - detector.calm, 0)) + self.tolerated
        levels = moving_average(heights, _MEMORY, np.array(self.level))
        self.height, self.level = float(heights[-1]), float(levels[-1])
        return int(np.argmax(heights > bar)) if heights.max() > bar else None

    def tolerate(self) -> None:
        """Accept whatever change remains."""
        self.tolerated = np.inf
        self.relax()

    def relax(self) -> None:
        """Lower the threshold again, as that change fades."""
        # The 1 allows for a level that is still rising when it is read.
        remaining = max(self.level, self.height) + 1 if self.level > _SETTLED else 0
        self.tolerated = min(self.tolerated, remaining)
