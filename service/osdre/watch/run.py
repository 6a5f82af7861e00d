"""One look at one table: what has changed in it is read, and given to its monitor."""

import logging
import math
from collections.abc import Mapping
from contextlib import suppress
from http import HTTPStatus
from statistics import median
from typing import Any

from pydantic import BaseModel

from osdre.errors import InputError, OsdreError
from osdre.monitors.first_rows import FIRST_ROWS, FIRST_SECONDS, LEAST_ROWS
from osdre.profiles.periods import Periods
from osdre.schemas.columns import ColumnOptions
from osdre.schemas.incidents import Incident
from osdre.schemas.monitors import IncidentPage, Ingested, MonitorSettings
from osdre.schemas.rules import constraints
from osdre.schemas.sources import Advance, Failure, PeriodReading, SourceStanding
from osdre.sql.cells import as_schema, spelled_types
from osdre.sql.fields import flat_columns
from osdre.sql.profiling import DatabaseProfiler
from osdre.sql.table import ChangedError, Fingerprint, Share, TimedTable
from osdre.sql.times import Stretch
from osdre.tables.convert.calendar import DAY
from osdre.tables.messages import quoted
from osdre.watch.file import WatchedTable
from osdre.watch.outcome import Outcome
from osdre.watch.selection import wanted_columns, with_ignored
from osdre.watch.sessions import QUERY_ERRORS, Session, TimedOutError
from osdre.watch.targets import Target

_MAX_HISTORY = 2500
"""Periods. Of hours that is fifteen weeks, which is far more than a monitor needs to learn."""
_BASELINE_CELLS, _LEAST_BASELINE_ROWS = 400_000, 5000
"""Each run fits its baseline anew, in a time and a memory that grow with that."""
_BEGUN_SHARE = 0.1
"""Of a usual period's rows. A table's history begins with the first period that has so many."""

logger = logging.getLogger("osdre")


class Bookmark(BaseModel):
    """How far a table has been read. Its monitor stores this. Periods are named by number."""

    first: float
    history_end: float
    """Earlier periods had ended before the table was watched."""
    end: float
    """The first that has not been looked at."""
    fingerprints: dict[float, Fingerprint] = {}
    """Of the periods that can still be revised, as they were read."""
    types: dict[str, Any] = {}
    """Of the table's columns, so that a look which finds nothing new takes one query."""
    is_watched: bool = False
    """Whether the first run has got to its end."""
    columns: ColumnOptions | None = None
    baseline_due: float | None = None
    """A baseline of less than two weeks is made again once this period has begun."""


def configured(table: WatchedTable, target: Target) -> SourceStanding:
    """How a table's monitor stands, once it exists and has the file's settings."""
    try:
        standing = target.source_standing(table.monitor)
        wanted, fields = table.settings.over(standing.monitor), MonitorSettings.model_fields
        if all(getattr(wanted, name) == getattr(standing.monitor, name) for name in fields):
            return standing
    except OsdreError as error:
        if error.code != "unknown_monitor":
            raise
    target.put(table.monitor, table.settings)
    return target.source_standing(table.monitor)


class Run:
    """One look at a table, as of `now`. Unless that `is_given`, rows may be on their way."""

    def __init__(
        self, table: WatchedTable, target: Target, session: Session, now: float, is_given: bool
    ) -> None:
        self._watched, self._target, self._session = table, target, session
        self._name, self._now, self._is_given = table.monitor, now, is_given
        self._standing = configured(table, target)
        monitor = self._standing.monitor
        self._periods = Periods(monitor.window_seconds or DAY, monitor.timezone)
        self._end = self._periods.number(now)
        """The first period that has not ended."""
        self._outcome = Outcome()
        self._answer: Ingested | None = None

    def __call__(self) -> Outcome:
        """A fault of the table is an incident. Only one of the service is raised."""
        problem = None
        try:
            with suppress(ChangedError):  # the next run finds it as the load has left it
                self._read()
        except OsdreError as error:
            if error.status >= HTTPStatus.INTERNAL_SERVER_ERROR or error.code == "unauthorized":
                raise
            problem = f"{self._subject} cannot be read: {error}"
        except QUERY_ERRORS as error:
            problem = f"{self._subject} cannot be queried: {self._session.cause(error)}"
        if problem or self._standing.is_unreadable:
            self._note(self._target.report_source(self._name, Failure(problem=problem)))
        self._outcome.incidents = self._incidents()
        return self._outcome

    @property
    def _subject(self) -> str:
        name = ".".join(self._watched.name)
        if name:
            return f"table {quoted(name)}"
        return "its query" if self._watched.query else "its source"

    def _read(self) -> None:
        stored = self._standing.bookmark
        stored = stored if self._standing.monitor.version else ""
        mark = Bookmark.model_validate_json(stored) if stored else self._begin()
        if mark is None:
            return
        mark.end = min(mark.end, max(self._end, mark.history_end))  # after a later --until
        late = self._periods.number(self._now - DAY * self._watched.settings.late_days)
        start = max(min(mark.end, late), mark.first)
        table, found = self._surveyed(mark, start, is_known=bool(stored))
        is_due = mark.baseline_due is not None and mark.baseline_due <= self._end
        if is_due or mark.columns != self._watched.settings.columns:
            self._renew_baseline(table, mark, is_first=is_due)
        if changed := self._changed(mark, found, start):
            self._deliver(table, mark, changed, late)
        self._advance(mark, late)

    def _surveyed(
        self, mark: Bookmark, start: float, is_known: bool
    ) -> tuple[TimedTable, dict[float, Fingerprint]]:
        """The table and its fingerprints. Its columns are looked up only after a change."""
        stretch, found = self._stretch(start, self._end), None
        try:
            table = self._table(mark.types)
            found = table.survey(self._session.fetch, stretch, hashes=True)
            if not (is_known and self._changed(mark, found, start)):
                return table, found
        except TimedOutError:
            raise
        except OsdreError:  # as when a column has been dropped
            pass
        types = self._types()
        table = self._table(types)
        if found is None or types != mark.types:
            found, mark.types = table.survey(self._session.fetch, stretch, hashes=True), types
        return table, found

    def _changed(
        self, mark: Bookmark, found: Mapping[float, Fingerprint], start: float
    ) -> dict[float, Fingerprint]:
        """The periods that are new, or differ from when they were read. Some may now be empty.

        Rows that a table drops at its old end, as it keeps only a few days, are no change.
        """
        known = {number for number in mark.fingerprints if start <= number < self._end}
        now = {number: found.get(number, Fingerprint()) for number in known | found.keys()}
        oldest, changed = min(found, default=self._end), {}
        for number, fingerprint in now.items():
            before = mark.fingerprints.get(number, Fingerprint())
            is_at_old_end = number < oldest or start < number == oldest
            has_aged = is_at_old_end and fingerprint.rows < before.rows and number < self._end - 1
            if fingerprint != before and not has_aged:
                changed[number] = fingerprint
        return changed

    def _deliver(
        self, table: TimedTable, mark: Bookmark, changed: dict[float, Fingerprint], late: float
    ) -> None:
        plan, tests = (
            self._target.counting_plan(self._name),
            constraints(self._watched.settings.rules),
        )
        profiler = DatabaseProfiler(table, self._session.fetch, plan, tests)
        for period in profiler.read({number: each.rows for number, each in changed.items()}):
            number, was_over = period.number, period.number < mark.end
            mark.fingerprints[number], mark.end = changed[number], max(mark.end, number + 1)
            reading = PeriodReading(
                now=self._now,
                source=self._watched.in_words,
                is_history=number < mark.history_end and not was_over,
                bookmark=_packed(mark, late),
                start=self._periods.bounds(number)[0],
                rows=period.rows,
                was_over=was_over,
                totals=dict(period.totals),
                breaches=dict(period.breaches),
            )
            self._note(self._target.take_period(self._name, period.sample, reading), reading)

    def _advance(self, mark: Bookmark, late: float) -> None:
        """Tell the monitor how far the table has been looked at, unless that is no news."""
        due = self._standing.judges_at
        is_due = mark.end < self._end or (due is not None and due <= self._now)
        if not (is_due or self._answer or mark.model_dump_json() != self._standing.bookmark):
            return
        is_history = not mark.is_watched and self._end <= mark.history_end
        may_be_loading = not (mark.is_watched or self._is_given)
        mark.end, mark.is_watched = max(mark.end, self._end), True
        advance = Advance(
            now=self._now,
            source=self._watched.in_words,
            is_history=is_history,
            bookmark=_packed(mark, late),
            may_be_loading=may_be_loading,
        )
        self._note(self._target.advance(self._name, advance), advance)

    def _begin(self) -> Bookmark | None:
        """Find a table's history, and make a baseline of its start. It may be too short yet."""
        types, fetch, periods = self._types(), self._session.fetch, self._periods
        table, end = self._table(types), periods.bounds(self._end)[0]
        rows = {}
        if (latest := table.latest_time(fetch, before=end)) is not None:
            oldest = periods.number(latest - DAY * self._watched.reading.history_days)
            oldest = max(oldest, periods.number(latest) - _MAX_HISTORY + 1)
            rows = self._rows_since(table, oldest)
        least = _BEGUN_SHARE * median(rows.values() or [0])
        first = next((number for number in rows if rows[number] >= least), self._end)
        rows = {number: count for number, count in rows.items() if number >= first}
        columns = self._watched.settings.columns
        mark = Bookmark(first=first, history_end=self._end, end=first, types=types, columns=columns)
        if self._standing.monitor.version:
            return mark
        if (total := sum(rows.values())) < LEAST_ROWS:
            logger.warning(
                "%s: a baseline needs %d rows in periods that have ended, and there are %d",
                *(self._name, LEAST_ROWS, total),
            )
            self._judge_rules(table, rows)
            return None
        mark.baseline_due = self._set_baseline(table, rows, first)
        return mark

    def _judge_rules(self, table: TimedTable, rows: dict[float, int]) -> None:
        """Give the latest period to a monitor that has no baseline, for its rules alone.

        Until it has one, the bookmark is only the number of the first period that is no history.
        """
        if not (rows and self._watched.settings.rules):
            return
        number, history_end = max(rows), self._standing.bookmark or str(self._end)
        share = Share(self._periods.bounds(number), rows[number], rows[number])
        sample = table.sample(self._session.fetch, [share]).rows
        reading = PeriodReading(
            now=self._now,
            source=self._watched.in_words,
            is_history=number < float(history_end),
            bookmark=history_end,
            start=share.stretch[0],
            rows=len(sample),
            was_over=False,
        )
        self._note(self._target.take_period(self._name, sample, reading))

    def _renew_baseline(self, table: TimedTable, mark: Bookmark, is_first: bool) -> None:
        """Make it of the first two weeks, now that they are over, or else of the latest two."""
        mark.columns = self._watched.settings.columns
        if mark.columns is None:
            return
        start = mark.first if is_first else max(mark.end - self._first_periods, mark.first)
        mark.baseline_due = self._set_baseline(table, self._rows_since(table, start), start)

    def _set_baseline(
        self, table: TimedTable, rows: dict[float, int], first: float
    ) -> float | None:
        """Sample two weeks from a `first` period on. If they are not over, it gives their end."""
        end, total = first + self._first_periods, 0
        for number, count in rows.items():
            if number >= end and total >= LEAST_ROWS:
                break
            end, total = max(end, number + 1), total + count
        stretch = self._stretch(first, min(end, self._end))
        wanted = min(FIRST_ROWS, max(_BASELINE_CELLS // len(table.names), _LEAST_BASELINE_ROWS))
        sample = table.sample(self._session.fetch, [Share(stretch, total, wanted)]).rows
        reference = with_ignored(sample, self._watched.settings)
        for warning in self._target.set_reference(self._name, lambda _: reference).warnings:
            logger.info("%s: %s", self._name, warning)
        return end if end > self._end else None

    def _rows_since(self, table: TimedTable, first: float) -> dict[float, int]:
        """The rows of each period that has ended, from a `first` one on."""
        found = table.survey(self._session.fetch, self._stretch(first, self._end), hashes=False)
        return {number: each.rows for number, each in found.items()}

    def _stretch(self, first: float, end: float) -> Stretch:
        """The time of the periods from `first` up to `end`."""
        return self._periods.bounds(first)[0], self._periods.bounds(end)[0]

    @property
    def _first_periods(self) -> int:
        return math.ceil(FIRST_SECONDS / self._periods.seconds)

    def _types(self) -> dict[str, Any]:
        database, watched = self._session.database, self._watched
        schema = self._session.ask(lambda: database.schema_of(watched.name, watched.query))
        return spelled_types(schema)

    def _table(self, types: dict[str, Any]) -> TimedTable:
        database, watched, schema = self._session.database, self._watched, as_schema(types)
        columns = watched.settings.columns
        time = columns.time if columns else self._target.counting_plan(self._name).time
        if time is None:
            raise InputError("its model has no time column; make one with --time")
        table = self._session.ask(lambda: database.table(watched.name, watched.query, schema))
        names = wanted_columns(flat_columns(table, database.dialect), watched.settings)
        ruled = [name for rule in watched.settings.rules for name in rule.names]
        return TimedTable(table, database.dialect, names, time, self._periods, ruled)

    def _note(self, answer: Ingested, advance: Advance | None = None) -> None:
        outcome, self._answer = self._outcome, answer
        outcome.windows |= {window.start_time: window for window in answer.windows}
        if advance and advance.is_history:
            outcome.past_incidents = max(
                [outcome.past_incidents, *(x.id for x in answer.incidents)]
            )

    def _incidents(self) -> list[Incident]:
        """Those that are open, and those that have opened since the run began."""
        if not self._answer:
            return self._standing.monitor.open_incidents
        found = {each.id: each for each in self._answer.incidents if each.end_time is None}
        after: int | None = self._standing.incidents_total
        while after is not None:
            page = self._target.incidents(self._name, IncidentPage(after=after))
            found, after = found | {each.id: each for each in page.incidents}, page.next
        return [found[id] for id in sorted(found)]


def _packed(mark: Bookmark, late: float) -> str:
    """A bookmark, without the fingerprints of the periods that can no longer be revised."""
    mark.fingerprints = {x: each for x, each in mark.fingerprints.items() if x >= late}
    return mark.model_dump_json()
