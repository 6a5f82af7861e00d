"""Incidents about rows that do not come: by the wall clock, and by the rows' own times."""

from datetime import datetime

from osdre.alerts.tracker import Case, Cases
from osdre.checks.forecast.descriptions import Description
from osdre.checks.gaps import silence_text
from osdre.monitors.observation import ClosedWindow
from osdre.monitors.periods import as_datetime
from osdre.monitors.pulse import Gap
from osdre.monitors.state import State
from osdre.schemas.incidents import Incident


class SilenceIncidents:
    """Opens and ends a `State`'s `silence` incidents, as of the moment `now`."""

    def __init__(self, state: State, cases: Cases, now: datetime) -> None:
        self._state, self._pulse, self._cases, self._now = state, state.pulse, cases, now

    def heard(self, *, is_break: bool) -> None:
        """A live batch has come. At a break, a gap in the rows' times has a known cause."""
        for case in [each for each in self._cases.book.open if each.incident.kind == "silence"]:
            self._cases.end(case, self._now, "recovered")
        self._pulse.beat(self._now.timestamp(), self._state.learning)
        if is_break:
            self._pulse.break_row = self._state.rows_seen

    def fall_silent(self) -> Case:
        state, pulse, last = self._state, self._pulse, self._pulse.arrivals.last or 0
        pulse.is_silent = True
        pulse.break_row = state.coverage.resumed_row = state.rows_seen
        return self.open(Gap(last, self._now.timestamp(), state.rows_seen, pulse.usual))

    def expect(self, incident: Incident) -> None:
        start, end = incident.start_time.timestamp(), (incident.end_time or self._now).timestamp()
        self._pulse.times.add(end - start, end, is_normal=True)

    def judge(self, closed: ClosedWindow, next_time: float | None) -> tuple[Gap | None, bool]:
        """A silence that ended in the window, and whether any took a part of its period."""
        state, pulse, seconds = self._state, self._pulse, self._state.settings.window_seconds
        is_cut = closed.reason in ("settings", "silence")
        if closed.own_times is None or closed.is_stray.all():
            return None, is_cut
        own = (~closed.is_stray).nonzero()[0]
        gap = pulse.longest_gap(closed.sample.all_times[own], closed.sample.start + own)
        is_break = pulse.break_row in range(closed.window.start_row, closed.window.end_row)
        is_silence = not state.learning and pulse.is_silence(gap.end - gap.start, seconds)
        if not is_break:
            pulse.times.add(gap.end - gap.start, gap.end, is_normal=state.learning)
        if closed.period:
            (start, end), last = closed.period, pulse.times.last or 0
            is_cut |= (is_silence or is_break) and gap.end - max(gap.start, start) > gap.usual
            if closed.reason == "later_row" and not state.learning:
                is_next = pulse.is_silence((next_time or 0) - last, seconds)
                is_cut |= is_next and end - last > pulse.times.usual
        return gap if is_silence and not is_break else None, is_cut

    def open(self, gap: Gap) -> Case:
        what = Description("silence", None, None, silence_text(gap.end - gap.start, gap.usual))
        return self._cases.open(what, gap.row, as_datetime(gap.start))
