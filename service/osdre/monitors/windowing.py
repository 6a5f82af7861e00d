"""Where a stream is cut into windows. The cuts do not depend on how it is cut into batches."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from osdre.arrays import Floats
from osdre.records import MAX_WINDOW_ROWS, MonitorSettings

_MAX_LATE_LEAD = 100
"""A window in which late rows lead by this many was opened by a wrong clock, and is closed."""


class OpenWindow(BaseModel, frozen=True):
    rows: int = 0
    period: float = 0
    """Of its first row: the time over `window_seconds`, rounded down."""
    late: int = 0
    """Rows from an earlier period."""


class Piece(NamedTuple):
    """Rows of a batch that fall in one window, and that window once they are in it."""

    start: int
    end: int
    window: OpenWindow
    closes: bool


def cut(window: OpenWindow, times: Floats, settings: MonitorSettings) -> Iterator[Piece]:
    """A piece has no rows if the batch's first row closes the window before it."""
    capacity = settings.window_rows or MAX_WINDOW_ROWS
    periods = times // settings.window_seconds if settings.window_seconds else 0 * times
    start = 0
    while start < len(times):
        period = window.period if window.rows else periods[start]
        ahead = periods[start : start + capacity - window.rows]
        taken = np.argmax(np.r_[ahead > period, True])
        late = window.late + np.r_[0, np.cumsum(ahead[:taken] < period)]
        overrun = 2 * late - window.rows - np.arange(taken + 1) >= _MAX_LATE_LEAD
        taken = overrun.argmax() if overrun.any() else taken
        window = OpenWindow(rows=window.rows + int(taken), period=period, late=int(late[taken]))
        closes = bool(taken < len(ahead) or overrun.any() or window.rows == capacity)
        yield Piece(start, start + int(taken), window, closes)
        start += int(taken)
        window = OpenWindow() if closes else window
