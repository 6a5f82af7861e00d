"""A monitor that was given no model, while it holds the rows of its first baseline."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
from pydantic import BaseModel

from osdre.alerts.tracker import AlertTracker, gravest_first
from osdre.arrays import Floats, forward_filled
from osdre.checks.check import Blobs
from osdre.checks.early_rules import EarlyRules
from osdre.errors import InputError, OsdreError, UnstartedError
from osdre.model.bundle import Bundle
from osdre.monitors.first_rows import (
    FIRST_ROWS,
    FIRST_SECONDS,
    LEAST_ROWS,
    STRAY_ROWS,
    count_first,
    times_of,
)
from osdre.monitors.held_labels import joined_labels, with_held_labels
from osdre.monitors.intake import without_sent_at
from osdre.monitors.mutes import with_mute
from osdre.monitors.state import Changes, Past, State
from osdre.monitors.tolerant_start import joined, seldom_sent, start_tolerantly
from osdre.monitors.whole_dates import in_own_days
from osdre.monitors.windows.book import PeriodBook
from osdre.monitors.windows.cutting import MAX_WINDOWS_PER_BATCH
from osdre.profiles.batch import Batch
from osdre.profiles.periods import Periods, as_datetime
from osdre.schemas.columns import ColumnOptions
from osdre.schemas.incidents import Acknowledgement, Incident, Mute
from osdre.schemas.monitors import Ingested, MonitorSettings
from osdre.schemas.offsets import Progress
from osdre.tables.convert.times import read_times
from osdre.tables.messages import cell_error, listed
from osdre.tables.names import is_among, locate
from osdre.tables.nested.flatten import flatten_by
from osdre.tables.nested.marks import has_records, with_unsent, without_unsent
from osdre.tables.nested.paths import Paths, parents_of, with_fields
from osdre.tables.read.formats.arrow import write_arrow

_MAX_BYTES = 256 * 2**20
"""Wide rows, such as embeddings, make a baseline once they take so much room."""
_HELD, _LABELS = "held", "held labels"


class Sending(NamedTuple):
    """What a sender says of a batch."""

    is_replay: bool
    replace: date | None
    progress: Progress | None
    skipped: tuple[int, OsdreError] | None = None
    """How many bad records were left out of it, and the fault of one."""


class HeldBatch(NamedTuple):
    """A table as it came, with the time of each row: its own, or that of its arrival."""

    rows: Batch
    is_live: bool = False
    replaces: tuple[float, float] | None = None
    """The bounds of the period whose earlier rows it replaces."""

    @classmethod
    def of(cls, table: pa.Table, settings: MonitorSettings, sending: Sending, now: float) -> Self:
        """A table is refused now if it lacks what a baseline will need of it."""
        columns, periods = settings.columns or ColumnOptions(), Periods.of(settings)
        table, sent_at = without_sent_at(table)
        times = np.full(len(table), np.nan) if sent_at is None else np.fmin(sent_at, now)
        bounds = None
        if len(table):
            _check_named(table, columns)
        if columns.time and len(table):
            is_strict = settings.on_bad_rows == "refuse"
            timed = flatten_by(table, Paths(optional=(columns.time,)))
            times = (read_times if is_strict else times_of)(timed, columns.time)
            times = in_own_days(timed, columns.time, times, settings.timezone)
        if sending.replace:
            if periods is None or not settings.has_windows_of_time:
                raise InputError("replace needs `window_seconds` alone", code="bad_parameter")
            bounds = periods.bounds(periods.number(now := settings.seconds(sending.replace)))
            if (outside := (times < bounds[0]) | (times >= bounds[1])).any():
                problem = "the time is outside the period that is to be replaced; send its rows"
                error = cell_error(str(columns.time), int(outside.argmax()), problem)
                error.code = "outside_period"
                raise error
        times = np.nan_to_num(forward_filled(times), nan=now)
        return cls(Batch(table, times, np.arange(len(table))), not sending.is_replay, bounds)


def _check_named(table: pa.Table, columns: ColumnOptions) -> None:
    """Any record may leave out a key, but many that all lack an id or a segment show a mistake."""
    usual = [*columns.by, *filter(None, [columns.id])]
    named = list(
        dict.fromkeys(
            [*columns.only, *columns.categorical, *columns.numeric, *columns.text, *usual]
        )
    )
    flat = flatten_by(table, Paths(tuple(named)))
    flat = with_unsent(flat, named) if has_records(table) else flat
    if len(table) > STRAY_ROWS:
        locate(list(dict.fromkeys(usual)), without_unsent(flat).column_names)
    locate(list(dict.fromkeys(with_fields(named, flat.column_names))), flat.column_names)


class _Held(BaseModel):
    """How much a monitor holds. Each batch is a blob, under its number."""

    batches: int = 0
    rows: int = 0
    size: int = 0
    earliest: list[float] = []
    latest: list[float] = []
    """The few times at each end of the rows."""
    replaced: list[tuple[int, float, float]] = []
    """Before the batch with that number, the rows within those bounds are void."""
    label_batches: int = 0
    label_size: int = 0

    def add(self, rows: Batch) -> None:
        self.rows, self.size = self.rows + len(rows), self.size + rows.table.nbytes
        self.earliest = np.sort(np.r_[self.earliest, rows.times])[: STRAY_ROWS + 1].tolist()
        self.latest = np.sort(np.r_[self.latest, rows.times])[-STRAY_ROWS - 1 :].tolist()

    def is_enough(self, until: float | None) -> bool:
        if self.rows < LEAST_ROWS:
            return False
        has_weeks = max(self.latest[0], until or -np.inf) >= self.earliest[-1] + FIRST_SECONDS
        return has_weeks or self.rows >= FIRST_ROWS or self.size >= _MAX_BYTES


class Starter:
    """Stands in for a monitor's `Stream` until it has a baseline."""

    def __init__(self, state: State, past: Past, now: float) -> None:
        self.state, self._now = state, now
        self.tracker = AlertTracker(state.alerts, state.settings.mute, as_datetime(now))
        book = PeriodBook(past.periods, state.by_time.shelf, blobs := Blobs(past.blob))
        self.changes = Changes(self.tracker.changes, blobs, book)
        self.rules = EarlyRules(state, self.tracker, self.changes.exhibits)
        self._held = _Held.model_validate_json(self.changes.blobs[_HELD] or "{}")

    def hold(self, batch: HeldBatch) -> None:
        held, blobs = self._held, self.changes.blobs
        if batch.replaces:
            self._held = held = self._recounted(batch.replaces)
        if len(batch.rows):
            if batch.is_live:
                time = float(np.median(batch.rows.times))
                self.rules.judge(batch.rows.table, time, is_rerun=bool(batch.replaces))
            blobs[f"{_HELD} {held.batches}"] = batch.rows.pack()
            held.batches += 1
            held.add(batch.rows)
            self.state.rows_seen += len(batch.rows)
            self.state.last_row_at = self.tracker.now
        blobs[_HELD] = held.model_dump_json().encode()

    def hold_labels(self, table: pa.Table) -> None:
        held, blobs = self._held, self.changes.blobs
        if held.label_size + table.nbytes > _MAX_BYTES:
            raise UnstartedError(
                f"the monitor has no baseline yet, and holds only {_MAX_BYTES >> 20} MiB of labels "
                "until it has; send it rows, or post a table to its `reference`"
            )
        blobs[f"{_LABELS} {held.label_batches}"] = write_arrow(table)
        held.label_batches, held.label_size = held.label_batches + 1, held.label_size + table.nbytes
        blobs[_HELD] = held.model_dump_json().encode()

    def labels(self) -> pa.Table:
        """Those that it holds."""
        blobs = (self.changes.blobs[f"{_LABELS} {i}"] for i in range(self._held.label_batches))
        return joined_labels([pa.ipc.open_stream(blob).read_all() for blob in blobs])

    def first_batches(self, new: HeldBatch | None, until: float | None) -> list[Batch]:
        """The held batches and a `new` one, if they are enough for a baseline. It changes nothing.

        A flush may say that the stream's time has reached `until`.
        """
        held, more = self._held.model_copy(deep=True), [new.rows] if new else []
        if new and new.replaces:
            held = self._recounted(new.replaces)
        for rows in more:
            held.add(rows)
        return [*self._batches(held.replaced), *more] if held.is_enough(until) else []

    def release(self) -> Iterator[tuple[pa.Table, Floats]]:
        """Forget the held rows, and give them with their times, in slices that a stream takes."""
        batches = self._batches(self._held.replaced) or [Batch.empty()]
        rows = joined(batches, (self.state.settings.columns or ColumnOptions()).time)
        if self.state.settings.has_windows_of_time:
            rows = rows.take(np.argsort(rows.times, kind="stable"))
        self.changes.blobs.clear()
        step = MAX_WINDOWS_PER_BATCH
        slices = (rows[start : start + step] for start in range(0, len(rows), step))
        return ((each.table, each.times) for each in slices)

    def configure(self, settings: MonitorSettings) -> None:
        self.state.settings, self.tracker.mutes = settings, settings.mute
        self.rules.change_rules(settings.rules)
        self.tracker.announce()

    def keep_time(self, started: float) -> None:
        self.tracker.announce()

    def acknowledge(self, incident: Incident, said: Acknowledgement) -> Incident:
        return self.tracker.acknowledge(incident, said, self.tracker.now)

    def mute(self, mute: Mute) -> None:
        settings = self.state.settings
        mutes = with_mute(settings.mute, mute, self._now)
        self.configure(settings.model_copy(update={"mute": mutes}))

    def finish(self) -> Ingested:
        incidents = gravest_first(self.state.alerts.open)
        return Ingested(rows_seen=self.state.rows_seen, windows=[], alarms=[], incidents=incidents)

    def _batches(self, replaced: list[tuple[int, float, float]]) -> list[Batch]:
        batches = []
        for number in range(self._held.batches):
            rows = Batch.unpack(self.changes.blobs[f"{_HELD} {number}"] or b"")
            for start, end in (bounds for before, *bounds in replaced if number < before):
                rows = rows.where((rows.times < start) | (rows.times >= end))
            batches.append(rows)
        return batches

    def _recounted(self, replaces: tuple[float, float]) -> _Held:
        """What is held, once the rows of one more period have been replaced."""
        held = _Held(**self._held.model_dump(include={"batches", "label_batches", "label_size"}))
        held.replaced = [*self._held.replaced, (held.batches, *replaces)]
        for rows in self._batches(held.replaced):
            held.add(rows)
        return held


def first_baseline(batches: list[Batch], labels: pa.Table, columns: ColumnOptions) -> Bundle:
    """The baseline of the first of some batches' rows, with all that was decided as warnings."""
    rows = joined(batches, columns.time)
    order = np.argsort(rows.times, kind="stable")
    table = rows.table.take(order[: count_first(rows.times[order])])
    table = with_held_labels(table, labels, columns)
    kept = [*columns.named, *(parent for name in columns.named for parent in parents_of(name))]
    seldom = [x for x in seldom_sent(batches, columns.model_version) if not is_among(x, kept)]
    columns = replace(columns, ignore=[*columns.ignore, *seldom])
    baseline, notices = start_tolerantly(table, columns)
    if seldom:
        notices.append(f"columns that many rows came without are left out: {listed(seldom)}")
    manifest = baseline.manifest
    warnings = (*notices, *manifest.diagnostics.warnings)
    diagnostics = manifest.diagnostics.model_copy(update={"warnings": warnings})
    manifest = manifest.model_copy(update={"diagnostics": diagnostics})
    return Bundle.build(manifest, b"", baseline.arrays)
