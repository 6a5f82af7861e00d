"""Where a stream is cut into windows. The cuts do not depend on how it is cut into batches."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from osdre.arrays import Floats
from osdre.schemas.monitors import MAX_WINDOW_ROWS, MonitorSettings

_AGREEING_ROWS = 5
"""So many rows in a row, all far from the open window's time, are believed over it."""


@dataclass
class OpenWindow:
    """The count and the period of the rows that no closed window holds yet."""

    rows: int = 0
    period: float = 0
    """Its time over `window_seconds`, rounded down."""
    strays: int = 0
    """Rows of another period."""
    streak: int = 0
    """The last rows that were all far ahead or, if negative, far behind."""
    wary: bool = False
    """Whether a wrong clock has shown itself, so that one row far ahead proves nothing."""

    def is_ended_by(self, period: float) -> bool:
        believed = period == self.period + 1 or not self.wary or self.streak + 1 >= _AGREEING_ROWS
        return self.rows > 0 and period > self.period and believed

    def take(self, period: float, most: int) -> int:
        """Add up to `most` rows of one period, and say how many."""
        if not self.rows:
            self.period = period
        side = 0 if abs(period - self.period) <= 1 else 1 if period > self.period else -1
        taken = 1 if side else most
        self.rows += taken
        self.strays += taken * (period != self.period)
        self.streak = self.streak + side if self.streak * side > 0 else side
        if self.streak <= -_AGREEING_ROWS and 2 * self.strays > self.rows:
            self.period, self.strays = period, self.rows - self.strays
            self.streak, self.wary = 0, True
        return taken

    def following(self) -> "OpenWindow":
        return OpenWindow(wary=self.wary and self.strays > 0)


class Piece(NamedTuple):
    """Rows of a batch that fall in one window, and that window once they are in it."""

    start: int
    end: int
    window: OpenWindow
    closes: bool


def cut(window: OpenWindow, times: Floats, settings: MonitorSettings) -> Iterator[Piece]:
    """A piece has no rows if the batch's first row closes the window before it."""
    capacity, window, start = settings.window_rows or MAX_WINDOW_ROWS, replace(window), 0
    periods = times // settings.window_seconds if settings.window_seconds else 0 * times
    runs = np.flatnonzero(np.diff(periods, prepend=np.nan, append=np.nan)).tolist()
    for row, end in pairwise(runs):
        period = float(periods[row])
        while row < end:
            if not (ended := window.is_ended_by(period)):
                row += window.take(period, min(end - row, capacity - window.rows))
            if ended or window.rows == capacity:
                yield Piece(start, row, window, closes=True)
                start, window = row, window.following()
    if start < len(times):
        yield Piece(start, len(times), window, closes=False)
