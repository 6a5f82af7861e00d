"""Windows of time whose periods are read whole from a table, and again whenever they change."""

from dataclasses import replace

import numpy as np

from osdre.monitors.intake import Intake
from osdre.monitors.state import State
from osdre.monitors.versioned_rows import admitted
from osdre.monitors.windows.placing import PlacedWindows
from osdre.profiles.elsewhere import credible_totals
from osdre.profiles.periods import INSTANT, YEAR, Periods
from osdre.profiles.profile import Profile
from osdre.rules.records import record_of
from osdre.rules.tally import Tally
from osdre.schemas.sources import Advance, PeriodReading
from osdre.tables.convert.calendar import YEARS_2_TO_9998

_EMPTY_PATIENCE = 2
"""An empty period waits so many times the usual lateness, since a load may run late."""
_LOADING_SHARE = 0.25
"""Of a period. Rows are taken to be so late, until a table has shown how late they are."""


class ReadPeriods(PlacedWindows):
    """The stream's time is the reader's. It never goes on with the clock, since only the reader
    can tell that a period is empty."""

    def take_period(self, intake: Intake, reading: PeriodReading) -> None:
        """Put a period's rows in the place of those that it had, and judge it."""
        own, number = self.own, self.periods.number(reading.start)
        start, end = self.periods.bounds(number)
        intake, self.state.versions = admitted(intake, self.state)
        self._rewind(reading.now)
        if own.clock.period is None and self.state.rows_seen:
            self._drop_other_windows(start)
        self.is_live, before = not reading.is_history, self._period(number)
        is_new = own.clock.period is None or number > own.clock.period
        if is_new:
            own.clock.reach(number, start, None)
        is_late = number < (own.clock.period or 0) or before.is_checked
        if self.is_live and reading.rows > before.rows:
            lateness = reading.now - end if reading.was_over else None
            own.clock.count(number, reading.rows - before.rows, lateness)
        own.clock.move(max(end, own.clock.time), None)

        self._empty(number)
        if len(intake):
            times = np.nan_to_num(intake.times, nan=start).clip(start, end - INSTANT)
            # The sample has the period's last numbers, so that it is what is retained.
            intake = intake.placed(self.state.rows_seen + reading.rows - len(intake), times)
            self._add(number, intake, reading, is_late)
        self._judge_waiting(self._ripe_until(reading.now), is_flushed=True)
        self._tidy()

    def advance(self, advance: Advance) -> None:
        """Judge what is due, now that every period which has ended has been looked at."""
        clock, last = self.own.clock, self.periods.number(advance.now) - 1
        if clock.period is None:
            return
        self.is_live = not advance.is_history
        self._rewind(advance.now)
        if last > clock.period:
            clock.reach(last, self.periods.bounds(last)[0], None)
        clock.move(max(advance.now, clock.time), None)
        if advance.may_be_loading:
            clock.assume_lateness(_LOADING_SHARE * self.periods.seconds)
        self._judge_waiting(self._ripe_until(advance.now), is_flushed=True)
        self._judge_empty(self.periods.number(advance.now - _EMPTY_PATIENCE * clock.lateness))
        self._tidy()

    def _rewind(self, now: float) -> None:
        """Go back to the latest rows, if an earlier run has taken a later time for now."""
        own, clock = self.own, self.own.clock
        if own.latest is not None and own.latest < self.periods.number(now) <= (clock.period or 0):
            clock.period, clock.time = own.latest, self.periods.bounds(own.latest)[1]
            own.frontier = own.latest + 1
            own.shelf.sealed_until = min(own.shelf.sealed_until, own.latest)

    def _drop_other_windows(self, start: float) -> None:
        """A table is read anew for periods of another length or zone, which replace the old."""
        earlier = self.judge.past.windows_within(start - YEAR, YEARS_2_TO_9998[1])
        self.judge.earlier(
            [each.start_row for each in earlier if each.end_time.timestamp() > start]
        )
        self.own.begins = None

    def _add(self, number: float, intake: Intake, reading: PeriodReading, is_late: bool) -> None:
        state, judge, period = self.state, self.judge, self.own.waiting[number]
        self.book.add(number, period, self._profile(intake, reading), judge.profiler)
        period.new_rows, period.live_rows = reading.rows, reading.rows * self.is_live
        state.rows_seen += reading.rows
        state.pace.rows += reading.rows * (not is_late)
        if not self.is_live:
            state.replayed_row = state.rows_seen
        judge.changes.rows, judge.context.recent.new = intake.whole, intake.whole.between
        arrival = intake.arrival(slice(None), self.is_live, is_late)
        if period.is_timely or self.may_page(number):
            for check in judge.checks:
                check.on_batch()
                check.on_rows(arrival)

    def _profile(self, intake: Intake, reading: PeriodReading) -> Profile:
        profile = intake.profile(slice(None), self.judge.profiler, rate=1)
        profile = replace(profile, tally=self._unnumbered(profile.tally, intake))
        if reading.rows == len(intake):
            return profile
        all_rows = {"rows": reading.rows, "first_row": self.state.rows_seen}
        profile = replace(profile, extent=profile.extent.model_copy(update=all_rows))
        totals = credible_totals(reading.totals, profile, self.judge.context.metrics)
        profile = replace(profile, rate=len(intake) / reading.rows, totals=totals)
        return profile.with_breaches(reading.breaches)

    def _unnumbered(self, tally: Tally, intake: Intake) -> Tally:
        """A row's number would find nothing in the table, so a broken rule has only its example."""
        if intake.ruled is None:
            return tally
        excerpt, book = intake.ruled.excerpt, intake.ruled.book
        settled = tally.settled(book.constraints).with_examples(
            tally.keys, lambda row: record_of(excerpt, row - intake.first_row, tuple(book.names))
        )
        return settled.unnumbered()


def judges_at(state: State) -> float | None:
    """When `ReadPeriods.advance` next has something to judge."""
    own, periods = state.by_time, Periods.of(state.settings)
    if periods is None or own.frontier is None:
        return None
    lateness = own.clock.lateness
    ripe = [periods.bounds(number)[1] + lateness for number in own.waiting]
    return min([*ripe, periods.bounds(own.frontier)[1] + _EMPTY_PATIENCE * lateness])
