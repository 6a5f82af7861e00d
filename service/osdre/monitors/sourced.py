"""The calls by which `osdre watch` gives a monitor the periods of a table."""

from contextlib import suppress
from datetime import UTC, datetime

import pyarrow as pa
from pydantic import BaseModel

from osdre.checks.check import Blobs
from osdre.checks.source import report_reading, unreadable_tables
from osdre.errors import InputError, UnstartedError
from osdre.monitors.starting import Starter
from osdre.monitors.store.repository import Repository
from osdre.monitors.stream import Stream
from osdre.monitors.windows.whole_periods import ReadPeriods, judges_at
from osdre.monitors.writing import MonitorWriter
from osdre.profiles.elsewhere import counting_plan
from osdre.schemas.monitors import Ingested
from osdre.schemas.sources import Advance, CountingPlan, Failure, PeriodReading, SourceStanding

_BOOKMARK = "bookmark"
"""The name of its blob. Other windows clear it, and the table is then read from its start."""
_LAST_READING = "last_reading"


class LastReading(BaseModel, frozen=True):
    """What a monitor's reader reads, and when that last had news."""

    source: str
    time: datetime


def last_reading(repository: Repository) -> LastReading | None:
    """None unless the monitor watches a table."""
    stored = repository.blob(_LAST_READING)
    return LastReading.model_validate_json(stored) if stored else None


def _keep_place(blobs: Blobs, advance: Advance) -> None:
    blobs[_BOOKMARK] = advance.bookmark.encode()
    reading = LastReading(source=advance.source, time=datetime.now(UTC))
    blobs[_LAST_READING] = reading.model_dump_json().encode()


class SourcedMonitors(MonitorWriter):
    """Each period is stored with the reader's bookmark, so a killed run goes on where it was."""

    def source_standing(self, name: str) -> SourceStanding:
        def read(repository: Repository) -> SourceStanding:
            state = repository.state
            return SourceStanding(
                bookmark=(repository.blob(_BOOKMARK) or b"").decode(),
                monitor=self.record(name, state),
                incidents_total=sum(state.alerts.totals.values()),
                is_unreadable=bool(unreadable_tables(state.alerts)),
                judges_at=judges_at(state),
            )

        return self.read(name, read)

    def counting_plan(self, name: str) -> CountingPlan:
        return self.read(name, lambda it: counting_plan(self._stream(name, it).judge.profiler))

    def take_period(self, name: str, sample: pa.Table, reading: PeriodReading) -> Ingested:
        """Replace one period's rows, and judge it. With no baseline yet, only rules do."""
        if len(sample) > reading.rows or (reading.rows and not len(sample)):
            raise InputError("the sample is not one of so many rows", code="bad_parameter")
        with suppress(UnstartedError):
            self._warm(name)

        def work(repository: Repository) -> Ingested:
            if isinstance(starter := self._stream_or_starter(name, repository), Starter):
                _keep_place(starter.changes.blobs, reading)
                if not reading.is_history:
                    starter.rules.judge(sample, reading.start, is_rerun=True)
                return self._save(name, repository, starter)
            stream, periods = self._read_periods(name, repository, reading)
            periods.take_period(stream.read(sample), reading)
            if len(sample):
                stream.note_rows()
            return self._save(name, repository, stream)

        return self._write(name, work)

    def advance(self, name: str, advance: Advance) -> Ingested:
        """Judge the periods that have stayed empty, or have had their time for late rows."""
        self._warm(name)

        def work(repository: Repository) -> Ingested:
            stream, periods = self._read_periods(name, repository, advance)
            periods.advance(advance)
            return self._save(name, repository, stream)

        return self._write(name, work)

    def report_source(self, name: str, failure: Failure) -> Ingested:
        """Open the incident of a table that cannot be read, or end it."""

        def work(repository: Repository) -> Ingested:
            stream = self._stream_or_starter(name, repository)
            report_reading(stream.tracker, repository.state.rows_seen, failure.problem)
            return self._save(name, repository, stream)

        return self._write(name, work)

    def _read_periods(
        self, name: str, repository: Repository, advance: Advance
    ) -> tuple[Stream, ReadPeriods]:
        stream = self._stream(name, repository)
        if not (
            stream.state.settings.has_windows_of_time and stream.judge.context.engine.manifest.time
        ):
            raise InputError(
                "a table is read by periods, so its monitor needs a time column, and "
                "`window_seconds` alone",
                code="bad_parameter",
            )
        _keep_place(stream.changes.blobs, advance)
        stream.windows = periods = ReadPeriods(stream.judge, stream.tracker.now.timestamp())
        return stream, periods
