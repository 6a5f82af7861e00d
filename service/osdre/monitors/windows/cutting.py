"""Where a stream is cut into windows of rows. The cuts do not depend on its batches."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from osdre.arrays import Floats, Ints
from osdre.checks.events import Reason
from osdre.errors import TooLargeError
from osdre.monitors.footprint import MAX_WINDOW_BYTES
from osdre.profiles.periods import Periods
from osdre.schemas.drift import MIN_WINDOW_ROWS
from osdre.schemas.monitors import MAX_WINDOW_ROWS, MonitorSettings

AGREEING_ROWS = 5
"""So many rows in a row, all far from the open window's time, are believed over it."""

MAX_WINDOWS_PER_BATCH = 10_000


def too_many_windows() -> TooLargeError:
    return TooLargeError(
        f"the batch spans more than {MAX_WINDOWS_PER_BATCH:,} windows; send the rows in smaller "
        "batches, or use longer windows"
    )


@dataclass(frozen=True)
class Jump:
    """A leap over whole periods: a gap in the traffic, or a wrong clock that will be set back."""

    left: float
    landed: float
    rows: int = 0
    """Those of the windows that have closed since."""

    def is_undone_by(self, period: float) -> bool:
        return self.left <= period < (self.left + self.landed) / 2

    def is_in_doubt_at(self, period: float) -> bool:
        """It is settled once the stream has gone back, or has gone on for as long as it leapt."""
        return self.landed - 1 <= period <= 2 * self.landed - self.left


@dataclass
class OpenWindow:
    """The count and the period of the rows that no closed window holds yet."""

    rows: int = 0
    size: int = 0
    """Their bytes."""
    period: float = 0
    """Its number among the monitor's `Periods`. Until it has rows, that of the window before."""
    strays: int = 0
    """Rows of another period. After a change of `period` this is an estimate."""
    streak: int = 0
    """The last rows that were all far ahead or, if negative, far behind."""
    wary: bool = False
    """Whether a wrong clock has shown itself, so that one row far ahead proves nothing."""
    is_first: bool = True
    """With no window before it, its time is as doubtful as one after a jump."""
    jump: Jump | None = None
    former: float | None = None
    """A period that it gave up for other rows', and takes again if the stream returns to it."""

    @property
    def misdated(self) -> int:
        """Rows of earlier windows, whose jump this one has shown to be a wrong clock's."""
        return self.jump.rows if self.jump and self.jump.is_undone_by(self.period) else 0

    def is_ended_by(self, period: float) -> bool:
        believed = period == self.period + 1 or not self.wary or self.streak + 1 >= AGREEING_ROWS
        return self.rows > 0 and period > self.period and believed and not self._returns(period)

    def take(self, period: float, most: int) -> int:
        """Add up to `most` rows of one period, and say how many. Those of NaN have no time."""
        if math.isnan(period):
            self.rows += most
            return most
        if not self.rows:
            self._begin(period)
        side = 0 if abs(period - self.period) <= 1 else 1 if period > self.period else -1
        taken = 1 if side else most
        self.rows += taken
        self.strays += taken * (period != self.period)
        self.streak = self.streak + side if self.streak * side > 0 else side
        if self.former is not None and self._returns(period) and abs(self.streak) >= AGREEING_ROWS:
            self._move(self.former)
        elif self._is_set_back_by(period):
            self._move(period)
        return taken

    def following(self) -> "OpenWindow":
        jump = self.jump if self.jump and self.jump.is_in_doubt_at(self.period) else None
        return OpenWindow(
            period=self.period,
            wary=self.wary and self.strays > 0,
            is_first=False,
            jump=jump and replace(jump, rows=jump.rows + self.rows),
        )

    def _begin(self, period: float) -> None:
        is_explained = self.jump and self.jump.is_in_doubt_at(period)
        if period > self.period + 1 and not self.is_first and not is_explained:
            self.jump = Jump(self.period, period)
        self.period = period

    def _returns(self, period: float) -> bool:
        is_far = abs(period - self.period) > 1
        return is_far and self.former is not None and 0 <= period - self.former <= 1

    def _is_set_back_by(self, period: float) -> bool:
        """Late rows must outnumber the window's own, unless there is cause to doubt its time."""
        if self.streak > -AGREEING_ROWS:
            return False
        is_doubted = self.is_first or bool(self.jump and self.jump.is_undone_by(period))
        return 2 * self.strays > self.rows or (is_doubted and -self.streak >= MIN_WINDOW_ROWS)

    def _move(self, period: float) -> None:
        own = self.rows - self.strays
        self.former = self.period if own >= AGREEING_ROWS else self.former
        self.period, self.strays, self.streak, self.wary = period, own, 0, True


class Piece(NamedTuple):
    """Rows of a batch that fall in one window, and that window once they are in it."""

    start: int
    end: int
    window: OpenWindow
    closes: Reason | None


def cut(
    window: OpenWindow, times: Floats, sizes: Ints, settings: MonitorSettings
) -> Iterator[Piece]:
    """Cut a batch whose rows have those `times`, and those `sizes` in bytes.

    A piece has no rows if the batch's first row closes the window before it.
    """
    before = np.r_[0, np.cumsum(sizes)]
    capacity, window, start = settings.window_rows or MAX_WINDOW_ROWS, replace(window), 0
    periods = Periods.of(settings)
    numbers = periods.numbers(times) if periods else np.zeros(len(times))
    steps = np.diff(np.nan_to_num(numbers, nan=0.5), prepend=np.nan, append=np.nan)
    for row, end in pairwise(np.flatnonzero(steps).tolist()):
        period = float(numbers[row])
        while row < end:
            if not (ended := window.is_ended_by(period)):
                full = int(before.searchsorted(before[row] + MAX_WINDOW_BYTES - window.size))
                taken = window.take(period, min(end - row, capacity - window.rows, full - row))
                window.size += int(before[row + taken] - before[row])
                row += taken
            if ended or window.rows == capacity or window.size >= MAX_WINDOW_BYTES:
                yield Piece(start, row, window, "later_row" if ended else "row_cap")
                start, window = row, window.following()
    if start < len(times):
        yield Piece(start, len(times), window, None)
