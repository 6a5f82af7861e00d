"""A closed window → what incidents are judged by: its time of the week, and its period's volume."""

from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

from pydantic import BaseModel

from osdre.arrays import Bools, Floats
from osdre.checks.forecast.check import Observation
from osdre.monitors.periods import YEAR, as_datetime
from osdre.monitors.recent import Sample
from osdre.monitors.windowing import Reason
from osdre.performance.expectations import Expectations
from osdre.profiles.violations import SchemaViolations
from osdre.schemas.monitors import MonitorSettings, Window
from osdre.tables import Rows

_HOUR, _WEEK_HOURS = 3600, 168
_SLOT_HOURS = (_WEEK_HOURS, 24, 6)
_NEARLY_ALL = 0.9


@dataclass(frozen=True)
class ClosedWindow:
    """All that is known of a window as it closes. Only `window` is stored."""

    window: Window
    sample: Sample
    """Its rows, with their times and numbers: all, unless it has too many cells."""
    rows: Rows
    """Those of `sample`, bound."""
    own_times: Floats | None
    """Those of `sample`, unless rows are dated by their arrival."""
    is_stray: Bools
    """Of each of all its rows, whether its time is of another period, or far from the rest."""
    period: tuple[float, float] | None
    """The bounds of its whole period, which other windows may share. None without periods."""
    reason: Reason
    trouble: SchemaViolations
    expected: Expectations | None
    """Of its labels, if the model has some."""


class Coverage(BaseModel):
    """How much of the latest period a monitor has seen. Several windows may share one."""

    period: float | None = None
    """Its start."""
    rows: int = 0
    is_counted: bool = False
    is_broken: bool = False
    was_flushed: bool = False
    resumed_row: int = 0
    """The first after a break, such as a silence. Its period has not been seen whole."""

    def observe(
        self, closed: ClosedWindow, settings: MonitorSettings, seconds: float, has_hole: bool
    ) -> Observation:
        """`seconds` have passed since the end of the window before."""
        window, volume = closed.window, 0
        if closed.period:
            has_hole |= window.start_row <= self.resumed_row or abs(seconds) > YEAR
            volume = self._volume(closed, closed.period, has_hole)
        return Observation(
            rows=closed.sample.without_rare_names(closed.rows),
            times=closed.own_times,
            stray=closed.is_stray[closed.sample.numbers - closed.sample.start],
            volume=volume,
            is_partial=closed.period is not None and has_hole,
            slot=_slot(closed, settings),
            start_row=window.start_row,
            start_time=window.start_time,
        )

    def _volume(self, closed: ClosedWindow, period: tuple[float, float], has_hole: bool) -> int:
        """A job that flushes after each period's rows has thereby said that the period is over."""
        (start, end), is_new = period, period[0] != self.period
        if is_new:
            self.period, self.rows, self.is_counted, self.is_broken = start, 0, False, False
        self.rows += int((~closed.is_stray).sum())
        self.is_broken |= has_hole
        reach = (closed.window.end_time.timestamp() - start) / (end - start)
        is_over = closed.reason in ("later_row", "clock") or (
            closed.reason == "flush" and (reach > _NEARLY_ALL or (is_new and self.was_flushed))
        )
        self.was_flushed = closed.reason == "flush"
        is_due = is_over and not (self.is_counted or self.is_broken)
        self.is_counted |= is_over
        return self.rows * is_due


def _slot(closed: ClosedWindow, settings: MonitorSettings) -> int:
    """Its hour of the week. Windows that do not recur at the same hours get coarser slots."""
    window, seconds = closed.window, settings.window_seconds
    start = as_datetime(closed.period[0]) if closed.period else window.start_time
    hour = _hour_of_week(start.astimezone(ZoneInfo(settings.timezone)))
    if seconds and _WEEK_HOURS * _HOUR % seconds == 0:
        return hour
    span = seconds or (window.end_time - start).total_seconds()
    hours = next((each for each in _SLOT_HOURS if each * _HOUR <= 2 * span), 1)
    return (hours - 1) * _WEEK_HOURS + hour // hours


def _hour_of_week(time: datetime) -> int:
    return 24 * time.weekday() + time.hour
