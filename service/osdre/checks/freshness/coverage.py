"""Whether a window has seen all of its period, so that its number of rows can be judged."""

from pydantic import BaseModel

from osdre.checks.events import ClosedWindow

_SLACK = 0.1
"""Of a period: rows that begin or end within so much of their usual time cover it."""
_COMPLETE = 0.98
"""Of a window's rows: a flush that finds so many has come after the last of them."""
_KEPT_PERIODS = 64


class SharedCoverage(BaseModel):
    """How much of the latest period has been seen, where several windows of rows may share one."""

    period: float | None = None
    """Its start."""
    rows: int = 0
    is_counted: bool = False
    is_broken: bool = False
    was_flushed: bool = False

    def volume(self, closed: ClosedWindow, period: tuple[float, float]) -> int:
        """The period's rows, if this window ends it and none of it was lost, and otherwise 0.

        A job that flushes after each period's rows has thereby said that the period is over.
        """
        (start, end), is_new = period, period[0] != self.period
        if is_new:
            self.period, self.rows, self.is_counted, self.is_broken = start, 0, False, False
        self.rows += round(closed.window.rows * (1 - float(closed.is_stray.mean())))
        self.is_broken |= closed.is_partial
        reach = (closed.window.end_time.timestamp() - start) / (end - start)
        is_over = closed.reason in ("later_row", "clock") or (
            closed.reason == "flush" and (reach > 1 - _SLACK or (is_new and self.was_flushed))
        )
        self.was_flushed = closed.reason == "flush"
        is_due = is_over and not (self.is_counted or self.is_broken)
        self.is_counted |= is_over
        return self.rows * is_due


class PeriodCoverage(BaseModel):
    """How far the rows of a window of time usually reach, and which periods a break has cut."""

    lead: float = 0
    tail: float = 0
    """The shares of the latest period that lay before its first row, and after its last."""
    cut: list[float] = []
    """The starts of the latest periods that were not seen whole."""
    flushed: tuple[float, int] | None = None
    """The start of the latest period that was flushed, and the rows that its first flush found."""
    is_flush_final: bool | None = None
    """Whether that was all of the period before it. None if that one was not flushed."""
    grown_rows: int = 0
    """The rows that the flushed period has by now."""

    def observe(self, closed: ClosedWindow, follows_break: bool, precedes_break: bool) -> None:
        """Set whether a window `is_partial`, or `is_early`."""
        assert closed.period
        (start, end), extent = closed.period, closed.profile.extent
        lead, tail = (
            (extent.earliest - start) / (end - start),
            (end - extent.latest) / (end - start),
        )
        is_flushed = closed.reason == "flush"
        if not closed.is_late:
            starts_late, ends_soon = lead > self.lead + _SLACK, tail > self.tail + _SLACK
            if (
                closed.is_partial
                or (follows_break and starts_late)
                or (precedes_break and ends_soon)
            ):
                self.cut = [*self.cut[-_KEPT_PERIODS:], start]
            found = self.flushed[1] if self.flushed else None
            self.is_flush_final = None if found is None else found >= _COMPLETE * self.grown_rows
            self.flushed = (start, extent.rows) if is_flushed else None
        if closed.is_latest and start not in self.cut:
            self.lead, self.tail = lead, tail
        if closed.is_latest:
            self.grown_rows = extent.rows
        closed.is_partial = start in self.cut
        is_over = tail < _SLACK if self.is_flush_final is None else self.is_flush_final
        closed.is_early |= is_flushed and not is_over
