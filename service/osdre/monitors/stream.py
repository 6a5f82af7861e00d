"""What a batch does to a monitor. Nothing here knows of SQL or HTTP."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import islice

import numpy as np
import pyarrow as pa

from osdre.arrays import Floats, chosen
from osdre.drift.baseline import most_rows
from osdre.drift.comparison import SUSPECT, Comparison
from osdre.drift.explain.changes import with_changes
from osdre.drift.features.encoder import EncodedRows
from osdre.drift.online.detector import BLOCK_ROWS, unsupported_rate
from osdre.drift.online.hysteresis import AlarmHysteresis
from osdre.drift.window import compare
from osdre.engine import Engine
from osdre.errors import TooLargeError
from osdre.model.mismatches import extra_columns, extra_columns_warning, few_names
from osdre.monitors.batch import Batch, as_datetime
from osdre.monitors.measure import measure
from osdre.monitors.state import LOOK_BACK_ROWS, State
from osdre.monitors.windowing import cut
from osdre.schemas.drift import MAX_BLAMED_COLUMNS, MAX_BLAMED_ROWS, MIN_WINDOW_ROWS, ColumnDrift
from osdre.schemas.monitors import Alarm, MonitorSettings, Window
from osdre.tables import Rows

MAX_WINDOWS_PER_BATCH = 10_000

_WINDOW_SHARE = 0.1
"""The share of false alarms left to windows, which can see changes that the detector cannot."""
_TELLING_ROWS = 200
"""Fewer rows can miss a change that goes on, so they resolve an alarm only if the score is calm."""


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
        self._last_block: tuple[Rows | None, EncodedRows] | None = None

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
                values = rows.values[start : min(start + BLOCK_ROWS, piece.end)]
                encoded = self._watch(values)
                # The names of new categories are the whole batch's, and not the block's.
                self._last_block = (None if rows.unseen else Rows(values)), encoded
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
        block = self._last_block  # which need not be read again, if it is the whole window
        bound, encoded = block if block and len(block[1]) == len(rows) else (None, None)
        window = measure(self._engine, state, rows, bound, encoded)
        self.changes.windows.append(window)
        window.warnings.extend(extra_columns_warning(state.extra_columns))
        state.window, state.due, state.extra_columns = state.window.following(), None, []
        if window.p_value is not None:
            state.last_window = window
        if state.open_alarm or state.hysteresis.tolerated:
            state.cusum = 0  # or it would take as long to fall as the drift lasted
        state.hysteresis.relax()
        if window.drifted:
            state.quiet_row = state.rows_seen
        if state.open_alarm and self._is_normal_again(window):
            self._resolve()
        elif not state.open_alarm and self._is_news(window):
            self._raise(start, rows, [column for column in window.columns if column.kl])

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
            state.hysteresis, state.means, state.cusum = AlarmHysteresis(), b"", 0
            state.rebased_since_row, state.replaced_versions = None, []
        state.forgotten_rows = state.retained_row
        state.settings, state.version = settings, engine.bundle.version
        state.warnings = warnings_for(settings, engine)

    def _watch(self, values: Floats) -> EncodedRows:
        state, engine, detector = self.state, self._engine, self._engine.detector
        encoded, log_ratio = engine.baseline.encoder(values), engine.pair_log_ratio(values)
        before = state.recall(detector.features)
        scores, causes, memory = detector.read(encoded.phi, log_ratio, before)
        state.remember(memory)
        apart = state.settings.false_alarm_rows / (1 - _WINDOW_SHARE)
        over = state.hysteresis.first_over(scores, detector, apart)
        if over is not None and not state.open_alarm:
            self._raise_from_detector(state.rows_seen + over, int(causes[over]))
        state.rows_seen += len(values)
        return encoded

    def _is_news(self, window: Window) -> bool:
        settings = self.state.settings
        if not window.drifted or window.p_value is None or window.kl_interval is None:
            return False
        is_known = self.state.hysteresis.tolerated and window.kl_interval[0] < 2 * settings.min_kl
        rare = _WINDOW_SHARE * window.rows / settings.false_alarm_rows
        return window.p_value < rare and not is_known

    def _is_normal_again(self, window: Window) -> bool:
        """Short windows are judged together, on their rows since the last sign of drift."""
        state, end = self.state, window.end_row
        start = max(state.quiet_row, min(window.start_row, end - LOOK_BACK_ROWS))
        if end - start < (_TELLING_ROWS if state.hysteresis.height else MIN_WINDOW_ROWS):
            return False
        kl, p_value = window.kl, window.p_value
        if start != window.start_row or kl is None or p_value is None:
            rows = self._rows(start, end).bound(self._engine.manifest)
            pooled = compare(self._engine.baseline, rows)
            kl, p_value = pooled.kl, pooled.p_value
        # Well short of `drifted`, so that a borderline drift does not flap.
        return p_value > SUSPECT or kl < state.settings.min_kl / 2

    def _raise_from_detector(self, row: int, cause: int) -> None:
        engine = self._engine
        recent = self._rows(max(row + 1 - LOOK_BACK_ROWS, self.state.normal_row), row + 1)
        values = recent.bound(engine.manifest).values
        phi, log_ratio = engine.baseline.encoder(values).phi, engine.pair_log_ratio(values)
        run = engine.detector.run_length(cause, phi, log_ratio)
        self._raise(row + 1 - run, recent[-run:], [])

    def _raise(self, change_row: int, changed: Batch, columns: list[ColumnDrift]) -> None:
        """Without `columns`, they are those that these rows show."""
        baseline, rows = self._engine.baseline, changed.bound(self._engine.manifest)
        sample = chosen(len(rows), most_rows(rows.values))
        comparison = Comparison(baseline, baseline.encoder(rows.values[sample]), changed=True)
        columns = (columns or comparison.moved())[:MAX_BLAMED_COLUMNS]
        # A few rows are too few to compare, but then each of them is the change.
        typical = sample[comparison.ratio.typical_rows()].tolist() or range(len(rows))[::-1]
        alarm = Alarm(
            row=change_row + len(changed) - 1,
            time=as_datetime(changed.times[-1]),
            change_row=change_row,
            change_time=as_datetime(changed.times[0]),
            columns=with_changes(columns, baseline, rows),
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
        state.hysteresis.tolerate()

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
