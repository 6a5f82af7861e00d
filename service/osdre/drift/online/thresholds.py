"""The level that a stream without drift passes once in so many rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from osdre.arrays import Floats

_CALM_SHARE = 0.75
"""The share of normal rows whose scores count as calm."""
_MIN_COUNTED = 30
"""Levels that fewer peaks pass are read from a fitted tail, not counted."""
_MAX_FITTED = 100
_MIN_EXCESS = 0.7
"""Each statistic is scaled to a tail of e^-s, and their largest falls little faster."""
_INTERVALS = np.geomspace(1e2, 1e12, 41)


@dataclass(frozen=True)
class Thresholds:
    calm: float
    intervals: Floats
    """Mean rows between the peaks that pass each of `levels`."""
    levels: Floats

    @classmethod
    def fit(cls, streams: Sequence[Floats]) -> Self:
        """From the scores of one or more streams. The one that asks for most decides."""
        calm = max(float(np.quantile(scores, _CALM_SHARE)) for scores in streams)
        return cls(calm, _INTERVALS, np.max([_levels(scores, calm) for scores in streams], axis=0))

    def at(self, false_alarm_rows: float) -> float:
        return float(np.interp(np.log(false_alarm_rows), np.log(self.intervals), self.levels))


def _levels(scores: Floats, calm: float) -> Floats:
    """A peak is the highest score between two calm rows, so it stands for one alarm."""
    peaks = np.maximum.reduceat(scores, np.flatnonzero(scores <= calm))
    peaks = np.r_[np.sort(peaks[peaks > calm])[::-1], calm]
    counted = int(np.clip(len(peaks) // 3, 1, _MIN_COUNTED))
    fitted = int(np.clip(len(peaks) // 8, counted, _MAX_FITTED))
    excess = max(float(peaks[:fitted].mean() - peaks[fitted - 1]), _MIN_EXCESS)
    ranks = len(scores) / _INTERVALS
    levels = np.interp(ranks.clip(counted), 1 + np.arange(len(peaks)), peaks)
    # The tail is exponential. Averaging over the doubt in its rate gives a Lomax curve.
    seen, rarer = max(fitted, _MIN_COUNTED), (counted / ranks).clip(1)
    return np.asarray(levels + excess * seen * (rarer ** (1 / seen) - 1))
