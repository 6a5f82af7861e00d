"""The level that a stream without drift passes once in so many rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from osdre.arrays import Floats

_CALM_SHARE = 0.75
"""After an alarm the score must come down among this share of normal rows to raise another."""
_MIN_COUNTED = 30
"""Levels that fewer peaks pass are read from a fitted tail, not counted."""
_MAX_FITTED = 100
_MIN_EXCESS = 0.7
"""Each statistic is scaled to a tail of e^-s, and their largest falls little faster."""
_POINTS = 32


@dataclass(frozen=True)
class Thresholds:
    calm: float
    intervals: Floats
    """Mean rows between the peaks that pass each of `levels`."""
    levels: Floats
    excess: float
    """The mean by which the highest peaks pass the lowest among them."""
    peaks: int
    """How many peaks that mean rests on."""

    @classmethod
    def fit(cls, scores: Floats) -> Self:
        """A peak is the highest score between two calm rows, so it stands for one alarm."""
        calm = float(np.quantile(scores, _CALM_SHARE))
        peaks = np.maximum.reduceat(scores, np.flatnonzero(scores <= calm))
        peaks = np.r_[np.sort(peaks[peaks > calm])[::-1], calm]
        counted = int(np.clip(len(peaks) // 3, 1, _MIN_COUNTED))
        fitted = int(np.clip(len(peaks) // 8, counted, _MAX_FITTED))
        ranks = np.unique(np.geomspace(counted, len(peaks), _POINTS).round().astype(int))[::-1]
        excess = max(float(peaks[:fitted].mean() - peaks[fitted - 1]), _MIN_EXCESS)
        return cls(calm, len(scores) / ranks, peaks[ranks - 1], excess, max(fitted, _MIN_COUNTED))

    def at(self, false_alarm_rows: float) -> float:
        counted = np.interp(np.log(false_alarm_rows), np.log(self.intervals), self.levels)
        # The tail is exponential. Averaging over the doubt in its rate gives a Lomax curve.
        rarer = max(false_alarm_rows / self.intervals[-1], 1)
        return float(counted + self.excess * self.peaks * (rarer ** (1 / self.peaks) - 1))
