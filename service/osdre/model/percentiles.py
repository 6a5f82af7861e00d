"""Where an outlier score stands among the reference's."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from osdre.arrays import Floats

_NOISE = 2e-6
"""Of the terms that a score sums. Its place in a batch moves it by about a tenth of this."""
_NETWORK_TERMS = 10
"""Nats allowed for the network's terms, which may cancel. Each column's is allowed one more."""
_WIDEST_TIE = 8
"""In margins. A longer run of close values is a dense part of a continuum, and keeps its order."""


@dataclass(frozen=True)
class Percentiles:
    """A step function: the percentage of reference rows whose score is no lower than a row's.

    Float32 sums depend on a row's place in its batch, so a step exactly at a reference value would
    count a row's copies in one batch and not in the next. Values that are too close to tell apart
    therefore share one step, which lies a margin above them and at least as far below the rest.
    """

    steps: Floats
    """Negated scores, rising."""
    heights: Floats
    """The percentile below the first step, and then from each step on."""

    @classmethod
    def fit(cls, scores: Floats, columns: int) -> Self:
        values = np.sort(-scores).astype(float)
        margin = _NOISE * (np.abs(values) + _NETWORK_TERMS + columns)
        starts_run = np.diff(values, prepend=-np.inf) > 2 * margin
        run = np.cumsum(starts_run) - 1
        first, last = values[starts_run][run], values[np.roll(starts_run, -1)][run]
        is_tied = last - first <= _WIDEST_TIE * margin
        lowered = (values - margin).astype(np.float32)
        steps, rows = np.unique(
            np.where(is_tied, lowered[starts_run][run], lowered), return_counts=True
        )
        heights = 100 * np.cumsum(np.r_[0, rows]) / len(values)
        return cls(steps, heights.astype(np.float32))

    def __call__(self, scores: Floats) -> Floats:
        # Searches in rising order take under half the time, the sort included.
        order = (values := -scores).argsort()
        percentile = np.empty(len(order), np.float32)
        percentile[order] = self.heights[self.steps.searchsorted(values[order], "right")]
        return percentile
