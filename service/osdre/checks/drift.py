"""The check of whether a stream has left its reference, which raises and resolves alarms."""

import numpy as np
from pydantic import BaseModel, ConfigDict

from osdre.arrays import Floats, chosen
from osdre.checks.check import Check
from osdre.checks.events import ClosedWindow
from osdre.drift.baseline import most_rows
from osdre.drift.comparison import SUSPECT, Comparison
from osdre.drift.explain.changes import with_changes
from osdre.drift.features.encoder import EncodedRows
from osdre.drift.online.filters import MEMORIES, Memory
from osdre.drift.online.hysteresis import AlarmHysteresis
from osdre.drift.window import compare
from osdre.engines.engine import DriftEngine
from osdre.profiles.batch import Batch
from osdre.profiles.periods import as_datetime
from osdre.profiles.recent import LOOK_BACK_ROWS
from osdre.schemas.drift import MAX_BLAMED_COLUMNS, MAX_BLAMED_ROWS, MIN_WINDOW_ROWS, ColumnDrift
from osdre.schemas.monitors import Alarm, Window
from osdre.tables import Rows

_WINDOW_SHARE = 0.1
"""The share of false alarms left to windows, which can see changes that the detector cannot."""
_TELLING_ROWS = 200
"""Fewer rows can miss a change that goes on, so they resolve an alarm only if the score is calm."""


class DriftState(BaseModel):
    """The detector's memory of the rows under the present model."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    quiet_row: int = 0
    """The first row after the last alarm, and after the last drifted window."""
    hysteresis: AlarmHysteresis = AlarmHysteresis()
    means: bytes = b""
    cusum: float = 0
    omitted: list[str] = []
    """The columns that the detector leaves out, since they are some version's own."""


class DriftCheck(Check[DriftState]):
    """Runs the detector over rows as they come, and reads each window's drift."""

    name, state_type = "drift", DriftState

    def watch(self, rows: Rows, is_live: bool) -> EncodedRows:
        """Show the detector rows that have times and numbers."""
        state, whole = self.state, self.context.engine
        if (omitted := sorted(self.monitor.versions.unshared(whole.manifest))) != state.omitted:
            state.omitted, state.means = omitted, b""
        rows, detector = whole.narrow(rows, self._engine), self._engine.detector
        encoded, log_ratio = self._features(rows)
        before = None
        if state.means:
            means = np.frombuffer(state.means, "<f8").reshape(len(MEMORIES), -1)
            before = Memory(means, state.cusum)
        scores, causes, memory = detector.read(encoded.phi, log_ratio, before)
        state.means, state.cusum = memory.means.astype("<f8").tobytes(), memory.cusum
        if is_live or self.context.engine.manifest.time:
            self.monitor.pace.rows += len(rows)
        apart = self.monitor.false_alarm_rows / (1 - _WINDOW_SHARE)
        over = state.hysteresis.first_over(scores, detector, apart)
        if over is not None and not self.tracker.alerts.alarm:
            self._raise_from_detector(rows.take(slice(over + 1)), int(causes[over]))
            if is_live:
                self.tracker.confirm_alarm()
        return encoded

    def on_window(self, closed: ClosedWindow) -> None:
        state, alerts, window = self.state, self.tracker.alerts, closed.window
        if not closed.is_latest or window.version != self.context.engine.bundle.version:
            return
        if not closed.is_late:
            if alerts.alarm or state.hysteresis.tolerated:
                state.cusum = 0  # or it would take as long to fall as the drift lasted
            state.hysteresis.relax()
        if window.drifted:
            state.quiet_row = max(state.quiet_row, window.end_row)
        if alerts.alarm and self._is_normal_again(window):
            self.tracker.resolve_alarm(window.end_row, window.end_time)
            state.hysteresis.tolerate()
        elif not alerts.alarm and not closed.is_late and self._is_news(window):
            moved = [column for column in window.columns if column.kl]
            self._raise(closed.measured, moved, range(window.start_row, window.end_row))
        if closed.is_live:
            self.tracker.confirm_alarm()

    def on_new_model(self) -> None:
        monitor = self.monitor
        self.tracker.resolve_alarm(monitor.rows_seen, as_datetime(monitor.closed_until or 0))
        self.state = DriftState(quiet_row=monitor.rows_seen)

    @property
    def _engine(self) -> DriftEngine:
        """That of the columns which the detector reads."""
        return self.context.engine.without(self.state.omitted)

    def _is_news(self, window: Window) -> bool:
        settings = self.monitor.settings
        if not window.drifted or window.p_value is None or window.kl_interval is None:
            return False
        if window.start_row < self.tracker.alerts.normal_row:  # as when the model has changed
            return False
        is_known = self.state.hysteresis.tolerated and window.kl_interval[0] < 2 * settings.min_kl
        rare = _WINDOW_SHARE * window.rows / self.monitor.false_alarm_rows
        return (window.p_value < rare or self._has_incident(window)) and not is_known

    def _has_incident(self, window: Window) -> bool:
        """Whether the forecast has found a change in the column that leads a window's drift.

        Both are wrong less often than the forecast alone, whose rate is also that asked of alarms.
        Where the reference has cycles, this finds in hours what drift alone would take days to.
        """
        settings, leading = self.monitor.settings, [each.name for each in window.columns[:1]]
        if settings.false_alarm_rows or settings.false_incident_windows:
            return False
        found = (each.incident for each in self.tracker.alerts.open if each.check == "forecast")
        return any(incident.column in leading for incident in found)

    def _is_normal_again(self, window: Window) -> bool:
        """Short windows are judged together, on their rows since the last sign of drift."""
        state, end = self.state, window.end_row
        start = max(state.quiet_row, min(window.start_row, end - LOOK_BACK_ROWS))
        if end - start < (_TELLING_ROWS if state.hysteresis.height else MIN_WINDOW_ROWS):
            return False
        kl, p_value = window.kl, window.p_value
        is_long = window.rows > LOOK_BACK_ROWS and self.monitor.settings.has_windows_of_time
        if kl is None or p_value is None or not (start == window.start_row or is_long):
            if (pooled := self._compared(start, end)) is None:
                return False
            kl, p_value = pooled.kl, pooled.p_value
        # Well short of `drifted`, so that a borderline drift does not flap.
        return p_value > SUSPECT or kl < self.monitor.settings.min_kl / 2

    def _compared(self, start: int, end: int) -> Comparison | None:
        engine = self._engine
        batch, _ = self.context.recent.sample(start, end, engine.manifest)
        if len(batch) < MIN_WINDOW_ROWS:
            return None
        rows = batch.bound(engine.manifest)
        if given := engine.given:
            return given.compare(given.conditioner(rows, is_window=True))
        return compare(engine.baseline, rows)

    def _raise_from_detector(self, read: Rows, cause: int) -> None:
        """The last of the rows just `read` has passed the threshold."""
        engine, end = self._engine, int(read.places[-1]) + 1
        start = max(end - LOOK_BACK_ROWS, self.tracker.alerts.normal_row)
        if not len(recent := self.context.recent.whole(start, end)):
            return
        encoded, log_ratio = self._features(recent.bound(engine.manifest))
        changed = recent[-engine.detector.run_length(cause, encoded.phi, log_ratio) :]
        # Stand-ins for rows outside the context say nothing of the stream.
        given = engine.given
        if not given or given.conditioner(changed.bound(engine.manifest)).usual.all(axis=0).any():
            self._raise(changed, [], range(int(changed.numbers[0]), end))

    def _features(self, rows: Rows) -> tuple[EncodedRows, Floats | None]:
        engine = self._engine
        encoded = engine.watched.encoder(engine.conditioned(rows).values)
        return encoded, engine.watched_log_ratio(rows.values)

    def _raise(self, changed: Batch, columns: list[ColumnDrift], span: range) -> None:
        """`changed` are rows of that `span`. Without `columns`, they are those that these show."""
        whole, named = self.context.engine, {column.name for column in columns}
        engine = whole.without(set(self.state.omitted) - named)
        baseline, all_columns = engine.watched, changed.coerced(whole.manifest)
        bound = whole.narrow(all_columns, engine)
        discreet = changed.without_rare_names(bound)
        rows = engine.conditioned(discreet)
        sample = chosen(len(rows), most_rows(rows.values))
        comparison = Comparison(baseline, baseline.encoder(rows.values[sample]), changed=True)
        if not columns or discreet.unseen != bound.unseen:
            columns = with_changes(columns or comparison.moved(), baseline, rows)
            if engine.given:
                columns = engine.given.conditioner.restated(columns, discreet)
        # A few rows are too few to compare, but then each of them is the change.
        typical = sample[comparison.ratio.typical_rows()].tolist() or range(len(rows))[::-1]
        alarm = Alarm(
            row=span[-1],
            time=as_datetime(changed.times[-1]),
            change_row=span[0],
            change_time=as_datetime(changed.times[0]),
            columns=columns[:MAX_BLAMED_COLUMNS],
            resolved_row=None,
            blamed_rows=[int(changed.numbers[row]) for row in typical[:MAX_BLAMED_ROWS]],
        )
        self.tracker.raise_alarm(alarm)
        self.context.exhibits.alarm_counts[alarm.row] = self.context.histograms(whole, all_columns)
        self.state.quiet_row = alarm.row + 1
