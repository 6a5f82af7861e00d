"""What a batch does to a monitor. Nothing here knows of SQL or HTTP."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import islice

import numpy as np
import pyarrow as pa

from osdre.arrays import Floats
from osdre.drift.null import MIN_WINDOW_ROWS
from osdre.drift.online.blame import MAX_BLAMED, blame
from osdre.drift.online.detector import BLOCK_ROWS, unsupported_rate
from osdre.drift.result import ColumnDrift
from osdre.engine import Engine
from osdre.errors import TooLargeError
from osdre.monitors.batch import Batch, as_datetime
from osdre.monitors.state import LOOK_BACK_ROWS, State
from osdre.monitors.windowing import OpenWindow, cut
from osdre.records import Alarm, MonitorSettings, Window
from osdre.tables import Rows

MAX_WINDOWS_PER_BATCH = 10_000

_WINDOW_SHARE = 0.1
"""The share of false alarms left to windows, which can see changes that the detector cannot."""
_QUIET_WINDOWS = 2
"""This many without drift resolve an alarm, even if a change too small to matter goes on."""


@dataclass
class Changes:
    """What is to be stored, beside the new state."""

    windows: list[Window] = field(default_factory=list)
    raised: dict[int, Alarm] = field(default_factory=dict)
    resolved: Alarm | None = None
    """An alarm that was open before."""
    chunks: dict[int, Batch] = field(default_factory=dict)
    """Rows by their first row. A closed window's take the place of its earlier pieces."""


class Stream:
    """Moves a `State` on, in place. `stored(start, end)` gives rows from before."""

    def __init__(self, state: State, engine: Engine, stored: Callable[[int, int], Batch]) -> None:
        self.state, self.changes = state, Changes()
        self._engine, self._stored = engine, stored
        self._first_new = state.rows_seen
        self._batch = Batch(pa.table({}), np.empty(0))

    def ingest(self, table: pa.Table, now: float) -> None:
        state, schema = self.state, self._engine.manifest
        seconds, rows = state.settings.window_seconds, self._engine.bind(table)
        self._batch = Batch.of(table, rows, schema, now, timed=bool(seconds))
        cuts = cut(state.window, self._batch.times, state.settings)
        pieces = list(islice(cuts, MAX_WINDOWS_PER_BATCH + 1))
        if len(pieces) > MAX_WINDOWS_PER_BATCH:
            raise TooLargeError(
                f"the batch spans more than {MAX_WINDOWS_PER_BATCH:,} windows; send the rows in "
                "smaller batches, or use longer windows"
            )
        for piece in pieces:
            for start in range(piece.start, piece.end, BLOCK_ROWS):
                self._watch(rows.values[start : min(start + BLOCK_ROWS, piece.end)])
            state.window = piece.window
            if piece.closes:
                self.close_window()
            else:
                self.changes.chunks[self._first_new + piece.start] = self._batch[piece.start :]
        if len(rows):
            state.last_row_at = as_datetime(now)
        if seconds and state.window.rows and not schema.time:
            state.due = (state.window.period + 1) * seconds

    def close_window(self) -> None:
        state = self.state
        if not state.window.rows:
            return
        start = state.window_row
        self.changes.chunks[start] = rows = self._rows(start, state.rows_seen)
        self.changes.windows.append(window := self._measure(rows))
        state.window, state.due = OpenWindow(), None
        if not state.armed:
            state.cusum = 0  # or it would take as long to fall as the drift lasted
        if window.p_value is None:
            return
        state.last_window = window
        if state.open_alarm:
            state.quiet_windows = 0 if window.drifted else state.quiet_windows + 1
            if state.quiet_windows >= (1 if state.armed else _QUIET_WINDOWS):
                self._resolve()
        elif window.drifted:
            rare = _WINDOW_SHARE * window.rows / state.settings.false_alarm_rows
            if window.p_value < rare:
                moved = [column for column in window.columns[:MAX_BLAMED] if column.kl]
                self._raise(start, rows, moved or self._blame(rows.bound(self._engine.manifest)))

    def configure(self, settings: MonitorSettings, engine: Engine) -> None:
        """Rows that came under the old settings are measured under them."""
        state, old = self.state, self.state.settings
        rebased = (settings.model, engine.bundle.version) != (old.model, state.version)
        sizes = settings.window_rows, settings.window_seconds
        if rebased or sizes != (old.window_rows, old.window_seconds):
            self.close_window()
        if rebased:
            self._resolve()
            state.baseline_row, state.last_window = state.rows_seen, None
            state.armed, state.means, state.cusum = True, b"", 0
        state.forgotten_rows = state.retained_row
        state.settings, state.version = settings, engine.bundle.version
        state.warnings = warnings_for(settings, engine)

    def _watch(self, values: Floats) -> None:
        state, detector = self.state, self._engine.detector
        scores, causes, memory = detector.read(self._engine.signals(values), state.recall())
        state.remember(memory)
        over = np.flatnonzero(scores > detector.thresholds.at(state.settings.false_alarm_rows))
        calm = np.flatnonzero(scores <= detector.thresholds.calm)
        fresh = over if state.armed else over[over > calm.min(initial=len(values))]
        if len(fresh) and not state.open_alarm:
            self._raise_from_detector(state.rows_seen + int(fresh[0]), int(causes[fresh[0]]))
        if len(over) or len(calm):
            state.armed = bool(calm.max(initial=-1) > over.max(initial=-1))
        state.rows_seen += len(values)

    def _raise_from_detector(self, row: int, cause: int) -> None:
        recent = self._rows(max(row + 1 - LOOK_BACK_ROWS, self.state.normal_row), row + 1)
        values = recent.bound(self._engine.manifest).values
        run = self._engine.detector.filters.run_length(cause, *self._engine.signals(values))
        self._raise(row + 1 - run, recent[-run:], self._blame(Rows(values[-run:])))

    def _blame(self, rows: Rows) -> list[ColumnDrift]:
        return blame(self._engine.baseline, self._engine.manifest, rows.values)

    def _raise(self, change_row: int, changed: Batch, columns: list[ColumnDrift]) -> None:
        alarm = Alarm(
            row=change_row + len(changed) - 1,
            time=as_datetime(changed.times[-1]),
            change_row=change_row,
            change_time=as_datetime(changed.times[0]),
            columns=columns,
            resolved_row=None,
        )
        self.state.open_alarm = self.changes.raised[alarm.row] = alarm
        self.state.alarms_total += 1

    def _resolve(self) -> None:
        state = self.state
        if state.open_alarm:
            alarm = state.open_alarm.model_copy(update={"resolved_row": state.rows_seen})
            if alarm.row in self.changes.raised:
                self.changes.raised[alarm.row] = alarm
            else:
                self.changes.resolved = alarm
        state.open_alarm, state.quiet_windows, state.normal_row = None, 0, state.rows_seen

    def _measure(self, batch: Batch) -> Window:
        state = self.state
        window = Window(
            start_row=state.window_row,
            end_row=state.rows_seen,
            start_time=as_datetime(batch.times.min()),
            end_time=as_datetime(batch.times.max()),
            version=state.version,
            rows=len(batch),
            kl=None,
            kl_interval=None,
            p_value=None,
            drifted=False,
            columns=[],
            warnings=[f"too few rows: drift needs {MIN_WINDOW_ROWS}, and these are {len(batch)}"],
        )
        if len(batch) >= MIN_WINDOW_ROWS:
            rows = batch.bound(self._engine.manifest)
            drift = self._engine.drift(rows, min_kl=state.settings.min_kl)
            window = window.model_copy(update=dict(drift))
        if late := state.window.late:
            window.warnings.append(f"{late:,} of these rows came late, after rows of a later time")
        return window

    def _rows(self, start: int, end: int) -> Batch:
        new = self._first_new
        parts = [self._stored(start, min(end, new))] if start < new else []
        if end > new:
            parts.append(self._batch[max(start - new, 0) : end - new])
        return Batch.join(parts)


def warnings_for(settings: MonitorSettings, engine: Engine) -> list[str]:
    """Why this monitor's alarms may not come at the rate asked for."""
    rate = unsupported_rate(engine.baseline, settings.false_alarm_rows)
    return [*engine.manifest.diagnostics.warnings, *rate]
