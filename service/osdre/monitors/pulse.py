"""A monitor's `silence` incidents: by the wall clock as they happen, and by its rows' own times."""

from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from osdre.arrays import Floats
from osdre.incidents.silence import MARGIN, Gaps
from osdre.monitors.periods import YEAR

_LEAST_BATCHES = 5
"""Fewer are a trial, and no stream."""
_LEAST_SECONDS, _PATIENT_SECONDS = 5, 60


class Hole(NamedTuple):
    """A silence between two rows, by their own times."""

    start: float
    end: float
    place: int
    """That of the row after it, among the times."""
    usual: float


class Pulse(BaseModel):
    """When a stream's batches have arrived, and when its rows are dated."""

    arrivals: Gaps = Gaps()
    times: Gaps = Gaps()
    batches: int = 0
    silent_row: int | None = None
    """The row for which the wall clock last waited in vain."""
    is_silent: bool = False

    @property
    def usual(self) -> float:
        """Replayed rows tell of nights and weekends that the wall clock has not seen yet."""
        return max(self.arrivals.usual, self.times.usual)

    def beat(self, now: float, is_learning: bool) -> None:
        """A live batch has come."""
        if self.arrivals.last is not None:
            is_normal = is_learning and not self.is_silent
            self.arrivals.add(now - self.arrivals.last, now, is_normal=is_normal)
        self.arrivals.last, self.is_silent = now, False
        self.batches += 1

    def patience(self, window_seconds: float | None, is_learning: bool) -> float:
        """How long after a batch the stream is silent."""
        least = max(2 * window_seconds, _LEAST_SECONDS) if window_seconds else _PATIENT_SECONDS
        return max(MARGIN * self.usual, least if is_learning else min(least, _PATIENT_SECONDS))

    def deadline(self, window_seconds: float | None, is_learning: bool) -> float | None:
        if self.is_silent or self.batches < _LEAST_BATCHES or self.arrivals.last is None:
            return None
        return self.arrivals.last + self.patience(window_seconds, is_learning)

    def is_hole(self, gap: float, window_seconds: float | None) -> bool:
        """Less than a period is a matter of volume, and a year or more one of clocks."""
        return max(MARGIN * self.times.usual, window_seconds or _PATIENT_SECONDS) < gap < YEAR

    def read(self, times: Floats, window_seconds: float | None, is_learning: bool) -> Hole | None:
        """Take in a window's own times. Give their longest gap, if that is a silence."""
        order = np.argsort(times, kind="stable")
        ends = np.r_[times[order[0]] if self.times.last is None else self.times.last, times[order]]
        gaps = np.diff(ends)
        place = int(np.argmax(gaps * (gaps < YEAR)))
        start, end = ends[place : place + 2].tolist()
        hole = Hole(start, end, int(order[place]), self.times.usual)
        is_hole = not is_learning and self.is_hole(end - start, window_seconds)
        self.times.last = float(ends[-1])
        if 0 < end - start < YEAR:
            self.times.add(end - start, end, is_normal=is_learning)
        return hole if is_hole else None
