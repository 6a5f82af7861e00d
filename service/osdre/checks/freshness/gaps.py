"""How long a stream usually goes without rows, and which of its gaps are silences."""

from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from osdre.arrays import Floats, Ints
from osdre.profiles.periods import YEAR
from osdre.tables.convert.calendar import DAY

MARGIN = 3
"""A silence is so many times the usual gap."""
KEPT_DAYS = 28
LEAST_SECONDS, _PATIENT_SECONDS = 5, 60
_LONGEST = 100 * DAY
"""A longer gap is never usual."""
_LEAST_BATCHES = 5
"""Fewer are a trial, and no stream."""
JOB_SECONDS, _NIGHT_SECONDS = 3 * 3600, 1.5 * DAY
"""Batches that have come for less than the first may be one run of a job that is due tomorrow."""
_UNITS = (("days", DAY), ("hours", 3600), ("minutes", 60), ("seconds", 1))


class Gap(NamedTuple):
    """A time without rows."""

    start: float
    end: float
    row: int
    """The one after it."""
    usual: float

    def __str__(self) -> str:
        length, usual = duration(self.end - self.start), duration(self.usual)
        return f"no rows for {length}; the usual gap is up to {usual}"


class Gaps(BaseModel):
    """The two longest gaps of each recent day, by one clock.

    The usual gap is the second longest of all. So nights and weekends count, and one outage not.
    """

    last: float | None = None
    """When the latest row came."""
    longest: dict[int, tuple[float, float]] = {}

    @property
    def usual(self) -> float:
        return sorted([0.0, 0.0, *(gap for pair in self.longest.values() for gap in pair)])[-2]

    def add(self, gap: float, end: float, *, is_normal: bool) -> None:
        """Note a gap. One that `is_normal` is usual at once."""
        if not 0 < gap < _LONGEST:
            return
        day = int(end // DAY)
        own = sorted([*self.longest.pop(day, (0.0, 0.0)), gap, gap * is_normal])
        self.longest[day] = own[-2], own[-1]
        if len(self.longest) > KEPT_DAYS:
            del self.longest[next(iter(self.longest))]


class Cadence(BaseModel):
    """When a stream's batches have arrived, and when its rows are dated."""

    arrivals: Gaps = Gaps()
    times: Gaps = Gaps()
    batches: int = 0
    first_arrival: float = 0
    is_silent: bool = False

    @property
    def usual(self) -> float:
        """The usual gap. Replayed rows tell of nights that the wall clock has not seen yet."""
        return max(self.arrivals.usual, self.times.usual)

    def beat(self, now: float, is_learning: bool) -> None:
        """Note that a live batch has come."""
        if self.arrivals.last is None:
            self.first_arrival = now
        else:
            is_normal = (is_learning or self._may_be_one_job) and not self.is_silent
            self.arrivals.add(now - self.arrivals.last, now, is_normal=is_normal)
        self.arrivals.last, self.is_silent = now, False
        self.batches += 1

    def patience(self, window_seconds: float | None, is_learning: bool) -> float:
        """How long after a batch the stream is silent."""
        least = max(2 * window_seconds, LEAST_SECONDS) if window_seconds else _PATIENT_SECONDS
        if self._may_be_one_job:
            least = least if window_seconds else _NIGHT_SECONDS
        elif not is_learning:
            least = min(least, _PATIENT_SECONDS)
        return max(MARGIN * self.usual, least)

    def deadline(self, patience: float) -> float | None:
        """When the stream will be silent, if no batch comes."""
        if self.is_silent or self.batches < _LEAST_BATCHES or self.arrivals.last is None:
            return None
        return self.arrivals.last + patience

    def is_silence(self, gap: float, window_seconds: float | None) -> bool:
        """Whether a gap in the rows' times is one. Under a period it is a matter of volume."""
        usual, period = self.times.usual, window_seconds or _PATIENT_SECONDS
        skips_a_period = window_seconds is not None and usual <= period <= gap - usual
        return gap < YEAR and (skips_a_period or gap > max(MARGIN * usual, period))

    def longest_gap(self, times: Floats, rows: Ints) -> Gap:
        """The longest gap among a window's own times, or since those of the window before."""
        order = np.argsort(times, kind="stable")
        ends = np.r_[times[order[0]] if self.times.last is None else self.times.last, times[order]]
        gaps, self.times.last = np.diff(ends), float(ends[-1])
        place = int(np.argmax(gaps * (gaps < YEAR)))
        start, end = ends[place : place + 2].tolist()
        return Gap(start, end, int(rows[order[place]]), self.times.usual)

    @property
    def _may_be_one_job(self) -> bool:
        return (self.arrivals.last or 0) - self.first_arrival < JOB_SECONDS


def duration(seconds: float) -> str:
    """Some seconds in words, in a unit that suits them."""
    name, size = next((unit for unit in _UNITS if seconds >= 2 * unit[1]), _UNITS[-1])
    return f"{seconds / size:,.1f}".removesuffix(".0") + f" {name}"
