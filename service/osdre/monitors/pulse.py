"""The gaps in a stream, and which of them are silences."""

from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from osdre.arrays import Floats, Ints
from osdre.checks.gaps import MARGIN, Gaps
from osdre.monitors.periods import YEAR

_LEAST_BATCHES = 5
"""Fewer are a trial, and no stream."""
_LEAST_SECONDS, _PATIENT_SECONDS = 5, 60


class Gap(NamedTuple):
    """A time without rows."""

    start: float
    end: float
    row: int
    """The one after it."""
    usual: float


class Pulse(BaseModel):
    """When a stream's batches have arrived, and when its rows are dated."""

    arrivals: Gaps = Gaps()
    times: Gaps = Gaps()
    batches: int = 0
    break_row: int | None = None
    """The first row after the last silence, refusal or replay. A gap there is accounted for."""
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

    def is_silence(self, gap: float, window_seconds: float | None) -> bool:
        """By the rows' times. Under a period is a matter of volume, and a year one of clocks."""
        usual, period = self.times.usual, window_seconds or _PATIENT_SECONDS
        skips_a_period = window_seconds is not None and usual <= period <= gap - usual
        return gap < YEAR and (skips_a_period or gap > max(MARGIN * usual, period))

    def longest_gap(self, times: Floats, rows: Ints) -> Gap:
        """Among a window's own times, and between them and those of the window before."""
        order = np.argsort(times, kind="stable")
        ends = np.r_[times[order[0]] if self.times.last is None else self.times.last, times[order]]
        gaps, self.times.last = np.diff(ends), float(ends[-1])
        place = int(np.argmax(gaps * (gaps < YEAR)))
        start, end = ends[place : place + 2].tolist()
        return Gap(start, end, int(rows[order[place]]), self.times.usual)
