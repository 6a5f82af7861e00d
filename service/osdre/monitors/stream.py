"""What a batch does to a monitor. Nothing here knows of SQL or HTTP."""

from collections.abc import Iterable
from itertools import islice
from typing import Protocol

import numpy as np
import pyarrow as pa

from osdre.alerts.tracker import Cases
from osdre.arrays import Floats, Ints
from osdre.drift.features.encoder import EncodedRows
from osdre.drift.online.detector import BLOCK_ROWS, unsupported_rate
from osdre.drift.online.hysteresis import AlarmHysteresis
from osdre.engines.engine import Engine
from osdre.errors import TooLargeError
from osdre.monitors.alarms import AlarmKeeper, resolved
from osdre.monitors.evidence import counted
from osdre.monitors.footprint import row_bytes
from osdre.monitors.incidents import IncidentKeeper
from osdre.monitors.intake import Intake
from osdre.monitors.labels import LabelKeeper
from osdre.monitors.measure import measure
from osdre.monitors.mutes import check_mutes, with_mute
from osdre.monitors.periods import Periods, as_datetime
from osdre.monitors.recent import Recent
from osdre.monitors.state import Changes, State
from osdre.monitors.windowing import OpenWindow, Piece, Reason, cut
from osdre.profiles.batch import Batch
from osdre.profiles.violations import SchemaViolations
from osdre.schemas.events import Occurrence
from osdre.schemas.incidents import Mute
from osdre.schemas.monitors import Ingested, MonitorSettings
from osdre.tables import Rows, Schema
from osdre.tables.convert.labels import LabelIndex

MAX_WINDOWS_PER_BATCH = 10_000
_GRACE_SECONDS = 60


class Past(Protocol):
    """What has been stored of a monitor, beside its state."""

    def parts(self, start: int, end: int) -> Iterable[Batch]: ...

    def blob(self, key: str) -> bytes | None: ...

    def early_labels(self, keys: Ints) -> LabelIndex: ...


class Stream:
    """Moves a `State` on, in place, by at most one batch, which arrives `now`."""

    def __init__(self, state: State, engine: Engine, past: Past, now: float) -> None:
        self.state, self.changes, self._engine, self._now = state, Changes(), engine, now
        self._recent = Recent(past.parts, state.rows_seen, self.changes.rows)
        self.incidents = IncidentKeeper(state, self.changes, engine, past.blob, self._recent, now)
        self.labels, self._past = LabelKeeper(state, self.changes, engine, self.incidents), past
        self._alarms = AlarmKeeper(state, self.changes, engine, self._recent)
        self._last_block: tuple[Rows | None, EncodedRows] | None = None

    def ingest(
        self, table: pa.Table, *, is_replay: bool = False, sent_at: Floats | None = None
    ) -> None:
        """Take a batch in. One that is refused leaves the state as it was.

        If the model has no time column, rows are dated by `sent_at`, or else by their arrival.
        """
        state, schema, now = self.state, self._engine.manifest, self._now
        sent_at = None if sent_at is None else np.fmin(sent_at, now)
        intake = Intake.of(table, schema, state.settings, state.day_first, sent_at)
        sizes = row_bytes(intake.batch.table)
        times, pieces = self._cut(intake.batch.times, sizes, now)
        self.changes.rows = self._recent.new = Batch(intake.batch.table, times)
        state.day_first, rows, periods = intake.day_first, intake.rows, Periods.of(state.settings)
        if len(rows):
            self.incidents.accepted(is_replay)
            state.replayed_row = state.rows_seen + len(rows) if is_replay else state.replayed_row
        for piece in pieces:
            places = intake.places[piece.start : piece.end]
            state.trouble = state.trouble.adding(intake.extra, intake.faults, places)
            for start in range(piece.start, piece.end, BLOCK_ROWS):
                own = slice(start, min(start + BLOCK_ROWS, piece.end))
                numbers = state.rows_seen + np.arange(own.stop - start)
                block = Rows(rows.values[own], times=times[own], numbers=numbers)
                # The names of new categories are the whole batch's, and not the block's.
                self._last_block = None if rows.unseen else block, self._alarms.watch(block)
                state.rows_seen += len(block)
            state.window = piece.window
            self.incidents.watch(intake.faults, places, times[piece.start : piece.end])
            if piece.closes:
                self.close_window(piece.closes, times[piece.end] if piece.end < len(rows) else None)
        if not len(rows):
            return
        state.last_row_at, state.last_time = as_datetime(now), float(times[-1])
        state.footprint.add(state.rows_seen - len(rows), sizes, state.settings.retain_rows)
        if periods and state.window.rows and not schema.time:
            end = periods.bounds(state.window.period)[1]
            # The rest of the period's rows will be as long on their way as the last one, or longer.
            lag = 0 if sent_at is None else now - state.last_time + _GRACE_SECONDS
            state.due = end + lag

    def close_window(self, reason: Reason, next_time: float | None = None) -> None:
        """Measure the open window, if it has rows. `next_time` is that of the row after it."""
        state = self.state
        if not state.window.rows:
            return
        sample = self._recent.sample(state.window_row, state.rows_seen, self._engine.manifest)
        block = self._last_block  # which need not be read again, if it is the whole window
        is_whole = block and len(block[1]) == len(sample.batch) == state.window.rows
        bound, encoded = block if block and is_whole else (None, None)
        closed = measure(self._engine, state, sample, reason, bound, encoded)
        window, periods = closed.window, Periods.of(state.settings)
        before = window.start_time.timestamp() if state.closed_until is None else state.closed_until
        state.closed_until = window.end_time.timestamp()
        if periods and next_time is not None and next_time - state.closed_until > periods.far:
            window.warnings.append(
                f"the next row is dated {as_datetime(next_time):%Y-%m-%d}; either it or these "
                f"{window.rows:,} rows may have come from a wrong clock"
            )
        state.window, state.due, state.trouble = state.window.following(), None, SchemaViolations()
        self.labels.close(closed, self._past.early_labels)
        window.incidents.extend(
            self.incidents.judge(closed, state.closed_until - before, next_time)
        )
        self.changes.windows.append(window)
        state.pruned_at = 0
        counts = counted(closed.rows, state, self.changes, self._engine)
        self.changes.window_counts[window.start_row] = counts
        if window.p_value is not None:
            state.last_window = window
        self._alarms.judge(closed)

    def keep_time(self, started: float) -> None:
        """Do what is due by the clock. A service that has just `started` has heard no silence."""
        state, now = self.state, self._now
        if state.due is not None and state.due <= now:
            self.close_window("clock")
        if state.silent_at is not None and state.silent_at <= now:
            patience = state.pulse.patience(state.settings.window_seconds, state.learning)
            if now - started >= min(patience, _GRACE_SECONDS):
                self.close_window("silence")
                self.incidents.fall_silent()
        self.incidents.reconsider()

    def mute(self, mute: Mute) -> None:
        state = self.state
        check_mutes([mute], self._engine, state)
        mutes = with_mute(state.settings.mute, mute, self._now)
        state.settings = state.settings.model_copy(update={"mute": mutes})
        self.incidents.reconsider()

    def answer(self) -> Ingested:
        return Ingested(
            rows_seen=self.state.rows_seen,
            windows=[window.with_latest(self.changes.incidents) for window in self.changes.windows],
            alarms=list(self.changes.raised.values()),
            incidents=self.incidents.during_batch(),
        )

    def configure(self, settings: MonitorSettings, engine: Engine) -> None:
        """Rows that came under the old settings are measured under them."""
        state, old = self.state, self.state.settings
        rebased = (settings.model, engine.bundle.version) != (old.model, state.version)
        renumbered = (settings.window_seconds, settings.timezone) != (
            old.window_seconds,
            old.timezone,
        )
        if rebased or renumbered or settings.window_rows != old.window_rows:
            self.close_window("settings")
            self.incidents.start_again()
        if renumbered:
            state.window = OpenWindow()
        if rebased:
            self._alarms.resolve()
            self.changes.forgets_labels = _task(self._engine.manifest) != _task(engine.manifest)
            state.realised = {} if self.changes.forgets_labels else state.realised
            state.baseline_row, state.last_window = state.rows_seen, None
            state.hysteresis, state.means, state.cusum = AlarmHysteresis(), b"", 0
            state.rebased_since_row, state.replaced_versions = None, []
        state.forgotten_rows, state.pruned_at = state.retained_row, 0
        state.settings, state.version = settings, engine.bundle.version
        state.warnings = warnings_for(settings, engine)
        if settings.mute != old.mute:
            self.incidents.reconsider()

    def _cut(self, own_times: Floats, sizes: Ints, now: float) -> tuple[Floats, list[Piece]]:
        """A time for every row, and the batch's pieces.

        A row without a time is dated by its arrival or, if windows are cut by the rows' own times,
        by the row before it, within the period of the window that it joins.
        """
        state, periods, undated = self.state, Periods.of(self.state.settings), np.isnan(own_times)
        joins = periods is not None and self._engine.manifest.time and undated.any()
        times = cut_by = np.where(undated, now, own_times)
        if joins:
            first = state.last_time if state.last_time is not None else times[undated.argmin()]
            latest = np.maximum.accumulate(np.where(undated, 0, np.arange(1, len(times) + 1)))
            times, cut_by = np.r_[first, own_times][latest], own_times.copy()
            if state.window.is_first and not state.window.rows:
                cut_by[0] = times[0]
        cuts = cut(state.window, cut_by, sizes, state.settings)
        pieces = list(islice(cuts, MAX_WINDOWS_PER_BATCH + 1))
        if len(pieces) > MAX_WINDOWS_PER_BATCH:
            raise TooLargeError(
                f"the batch spans more than {MAX_WINDOWS_PER_BATCH:,} windows; send the rows in "
                "smaller batches, or use longer windows"
            )
        if periods and joins:
            for start, end, window, _ in pieces:
                places = start + np.flatnonzero(undated[start:end])
                outside = periods.numbers(times[places]) != window.period
                times[places[outside]] = periods.bounds(window.period)[0]
        return times, pieces


def _task(schema: Schema) -> object:
    """Stored labels mean the same to two models that agree in this."""
    return schema.id, schema.label, schema.classes, bool(schema.predictions)


def warnings_for(settings: MonitorSettings, engine: Engine) -> list[str]:
    """Why this monitor's alarms may not come at the rate asked for."""
    rate = unsupported_rate(engine.watched, settings.false_alarm_rows)
    return [*engine.manifest.diagnostics.warnings, *rate]


def farewell(state: State, now: float) -> list[Occurrence]:
    """The resolutions that keep nothing of a deleted monitor open in a pager."""
    events: list[Occurrence] = []
    cases = Cases(state.casebook, {}, events)
    for case in list(state.casebook.open):
        cases.end(case, as_datetime(now), "deleted")
    if state.open_alarm and state.is_alarm_announced:
        events.append(("alarm.resolved", resolved(state.open_alarm, state)))
    return events
