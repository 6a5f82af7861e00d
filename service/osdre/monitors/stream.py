"""What a batch does to a monitor. Nothing here knows of SQL or HTTP."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import islice

import numpy as np
import pyarrow as pa

from osdre.arrays import Floats
from osdre.drift.online.blame import MAX_BLAMED, blame
from osdre.drift.online.detector import BLOCK_ROWS, unsupported_rate
from osdre.drift.online.watch import Watch
from osdre.drift.reweighting.ratio import MAX_BLAMED_ROWS
from osdre.drift.window import window_drift
from osdre.engine import Engine
from osdre.errors import TooLargeError
from osdre.model.mismatches import extra_columns, extra_columns_warning, few_names
from osdre.monitors.batch import Batch, as_datetime
from osdre.monitors.measure import measure
from osdre.monitors.state import LOOK_BACK_ROWS, State
from osdre.monitors.windowing import cut
from osdre.schemas.drift import MIN_WINDOW_ROWS, ColumnDrift
from osdre.schemas.monitors import Alarm, MonitorSettings, Window
from osdre.tables import Rows

MAX_WINDOWS_PER_BATCH = 10_000

_WINDOW_SHARE = 0.1
"""The share of false alarms left to windows, which can see changes that the detector cannot."""
_TELLING_ROWS = 200
"""Fewer rows can miss a change that goes on, so they resolve an alarm only if the score is calm."""
_NORMAL_P_VALUE = 0.05
"""Resolving takes this, or half of `min_kl`, so that a borderline drift does not flap."""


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
        extra = extra_columns(table.column_names, schema)
        for piece in pieces:
            if extra and piece.end > piece.start:
                state.extra_columns = few_names([*state.extra_columns, *extra])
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
        self.changes.windows.append(window := measure(self._engine, state, rows))
        window.warnings.extend(extra_columns_warning(state.extra_columns))
        state.window, state.due, state.extra_columns = state.window.following(), None, []
        if window.p_value is not None:
            state.last_window = window
        if state.open_alarm or state.watch.tolerated:
            state.cusum = 0  # or it would take as long to fall as the drift lasted
        state.watch.relax()
        if window.drifted:
            state.quiet_row = state.rows_seen
        if state.open_alarm and self._is_normal_again(window):
            self._resolve()
        elif not state.open_alarm and self._is_news(window):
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
            state.watch, state.means, state.cusum = Watch(), b"", 0
            state.rebased_since_row, state.replaced_versions = None, []
        state.forgotten_rows = state.retained_row
        state.settings, state.version = settings, engine.bundle.version
        state.warnings = warnings_for(settings, engine)

    def _watch(self, values: Floats) -> None:
        state, detector = self.state, self._engine.detector
        signals = self._engine.signals(values)
        scores, causes, memory = detector.read(signals, state.recall(signals.phi.shape[1]))
        state.remember(memory)
        over = state.watch.first_over(scores, detector.thresholds, state.settings.false_alarm_rows)
        if over is not None and not state.open_alarm:
            self._raise_from_detector(state.rows_seen + over, int(causes[over]))
        state.rows_seen += len(values)

    def _is_news(self, window: Window) -> bool:
        settings = self.state.settings
        if not window.drifted or window.p_value is None or window.kl_interval is None:
            return False
        is_known = self.state.watch.tolerated and window.kl_interval[0] < 2 * settings.min_kl
        rare = _WINDOW_SHARE * window.rows / settings.false_alarm_rows
        return window.p_value < rare and not is_known

    def _is_normal_again(self, window: Window) -> bool:
        """Short windows are judged together, on their rows since the last sign of drift."""
        state, end = self.state, window.end_row
        start = max(state.quiet_row, min(window.start_row, end - LOOK_BACK_ROWS))
        if end - start < (_TELLING_ROWS if state.watch.height else MIN_WINDOW_ROWS):
            return False
        kl, p_value = window.kl, window.p_value
        if start != window.start_row or kl is None or p_value is None:
            schema = self._engine.manifest
            rows = self._rows(start, end).bound(schema)
            pooled = window_drift(self._engine.baseline, schema, rows)
            kl, p_value = pooled.kl, pooled.p_value
        return p_value > _NORMAL_P_VALUE or kl < state.settings.min_kl / 2

    def _raise_from_detector(self, row: int, cause: int) -> None:
        recent = self._rows(max(row + 1 - LOOK_BACK_ROWS, self.state.normal_row), row + 1)
        values = recent.bound(self._engine.manifest).values
        run = self._engine.detector.filters.run_length(cause, *self._engine.signals(values))
        self._raise(row + 1 - run, recent[-run:], self._blame(Rows(values[-run:])))

    def _blame(self, rows: Rows) -> list[ColumnDrift]:
        return blame(self._engine.baseline, self._engine.manifest, rows.values)

    def _raise(self, change_row: int, changed: Batch, columns: list[ColumnDrift]) -> None:
        rows = changed.bound(self._engine.manifest)
        # A few rows are too few to compare, but then each of them is the change.
        typical = self._engine.ratio(rows).typical_rows().tolist() or range(len(rows))[::-1]
        alarm = Alarm(
            row=change_row + len(changed) - 1,
            time=as_datetime(changed.times[-1]),
            change_row=change_row,
            change_time=as_datetime(changed.times[0]),
            columns=self._engine.stated(columns, rows),
            resolved_row=None,
            blamed_rows=[change_row + row for row in typical[:MAX_BLAMED_ROWS]],
        )
        self.state.open_alarm = self.changes.raised[alarm.row] = alarm
        self.state.alarms_total += 1
        self.state.quiet_row = alarm.row + 1

    def _resolve(self) -> None:
        state = self.state
        if state.open_alarm:
            alarm = state.open_alarm.model_copy(update={"resolved_row": state.rows_seen})
            if alarm.row in self.changes.raised:
                self.changes.raised[alarm.row] = alarm
            else:
                self.changes.resolved = alarm
        state.open_alarm, state.normal_row = None, state.rows_seen
        state.watch.tolerate()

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
