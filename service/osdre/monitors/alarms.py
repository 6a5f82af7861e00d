"""When a monitor's alarms are raised, and when they resolve."""

from osdre.arrays import Floats, chosen
from osdre.drift.baseline import most_rows
from osdre.drift.comparison import SUSPECT, Comparison
from osdre.drift.explain.changes import with_changes
from osdre.drift.features.encoder import EncodedRows
from osdre.drift.window import compare
from osdre.engines.engine import Engine
from osdre.monitors.evidence import counted
from osdre.monitors.observation import ClosedWindow
from osdre.monitors.periods import as_datetime
from osdre.monitors.recent import Recent, Sample
from osdre.monitors.state import Changes, State
from osdre.schemas.drift import MAX_BLAMED_COLUMNS, MAX_BLAMED_ROWS, MIN_WINDOW_ROWS, ColumnDrift
from osdre.schemas.monitors import Alarm, Window
from osdre.tables import Rows

_WINDOW_SHARE = 0.1
"""The share of false alarms left to windows, which can see changes that the detector cannot."""
_TELLING_ROWS = 200
"""Fewer rows can miss a change that goes on, so they resolve an alarm only if the score is calm."""


def resolved(alarm: Alarm, state: State) -> Alarm:
    """As of the last window that closed."""
    time = max(as_datetime(state.closed_until or 0), alarm.time)
    return alarm.model_copy(update={"resolved_row": state.rows_seen, "resolved_time": time})


class AlarmKeeper:
    """Keeps a `State`'s alarm and its detector's memory, as rows come and windows close."""

    def __init__(self, state: State, changes: Changes, engine: Engine, recent: Recent) -> None:
        self.state, self.changes, self._engine, self._recent = state, changes, engine, recent

    def watch(self, rows: Rows) -> EncodedRows:
        """Read the rows that follow `rows_seen`."""
        state, detector = self.state, self._engine.detector
        encoded, log_ratio = self._features(rows)
        before = state.recall(detector.features)
        scores, causes, memory = detector.read(encoded.phi, log_ratio, before)
        state.remember(memory)
        apart = state.settings.false_alarm_rows / (1 - _WINDOW_SHARE)
        over = state.hysteresis.first_over(scores, detector, apart)
        if over is not None and not state.open_alarm:
            self._raise_from_detector(state.rows_seen + over, int(causes[over]))
        return encoded

    def judge(self, closed: ClosedWindow) -> None:
        state, window = self.state, closed.window
        if state.open_alarm or state.hysteresis.tolerated:
            state.cusum = 0  # or it would take as long to fall as the drift lasted
        state.hysteresis.relax()
        if window.drifted:
            state.quiet_row = state.rows_seen
        if state.open_alarm and self._is_normal_again(window):
            self.resolve()
        elif not state.open_alarm and self._is_news(window):
            self._raise(closed.sample, [column for column in window.columns if column.kl])
        self._announce(window.end_row - 1)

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
        start = max(state.quiet_row, min(window.start_row, state.look_back(end)))
        if end - start < (_TELLING_ROWS if state.hysteresis.height else MIN_WINDOW_ROWS):
            return False
        kl, p_value = window.kl, window.p_value
        if start != window.start_row or kl is None or p_value is None:
            schema, given = self._engine.manifest, self._engine.given
            rows = self._recent.sample(start, end, schema).bound(schema)
            pooled = (
                given.compare(given.conditioner(rows, is_window=True))
                if given
                else compare(self._engine.baseline, rows)
            )
            if pooled is None:
                return False
            kl, p_value = pooled.kl, pooled.p_value
        # Well short of `drifted`, so that a borderline drift does not flap.
        return p_value > SUSPECT or kl < state.settings.min_kl / 2

    def _raise_from_detector(self, row: int, cause: int) -> None:
        engine = self._engine
        start = max(self.state.look_back(row + 1), self.state.normal_row)
        recent = self._recent.whole(start, row + 1)
        encoded, log_ratio = self._features(recent.bound(engine.manifest))
        run = engine.detector.run_length(cause, encoded.phi, log_ratio)
        changed, given = recent.last(run), engine.given
        # Stand-ins for rows outside the context say nothing of the stream.
        if not given or given.conditioner(changed.bound(engine.manifest)).usual.all(axis=0).any():
            self._raise(changed, [])

    def _features(self, rows: Rows) -> tuple[EncodedRows, Floats | None]:
        engine = self._engine
        encoded = engine.watched.encoder(engine.conditioned(rows).values)
        return encoded, engine.watched_log_ratio(rows.values)

    def _raise(self, changed: Sample, columns: list[ColumnDrift]) -> None:
        """Without `columns`, they are those that these rows show."""
        engine, baseline = self._engine, self._engine.watched
        bound = changed.bound(engine.manifest)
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
            row=changed.start + len(changed.all_times) - 1,
            time=as_datetime(changed.all_times[-1]),
            change_row=changed.start,
            change_time=as_datetime(changed.all_times[0]),
            columns=columns[:MAX_BLAMED_COLUMNS],
            resolved_row=None,
            blamed_rows=[int(changed.numbers[row]) for row in typical[:MAX_BLAMED_ROWS]],
        )
        self.state.open_alarm = self.changes.raised[alarm.row] = alarm
        self.changes.alarm_counts[alarm.row] = counted(bound, self.state, self.changes, engine)
        self.state.alarms_total += 1
        self.state.quiet_row = alarm.row + 1
        self._announce(alarm.row)

    def _announce(self, row: int) -> None:
        """Tell of an alarm that is open at that row, unless the row is of the past."""
        state = self.state
        if state.open_alarm and not state.is_alarm_announced and row >= state.replayed_row:
            state.is_alarm_announced = True
            self.changes.events.append(("alarm.opened", state.open_alarm))

    def resolve(self) -> None:
        state = self.state
        if state.open_alarm:
            alarm = resolved(state.open_alarm, state)
            if alarm.row in self.changes.raised:
                self.changes.raised[alarm.row] = alarm
            else:
                self.changes.resolved = alarm
            if state.is_alarm_announced:
                self.changes.events.append(("alarm.resolved", alarm))
        state.is_alarm_announced = False
        state.open_alarm, state.normal_row = None, state.rows_seen
        state.hysteresis.tolerate()
