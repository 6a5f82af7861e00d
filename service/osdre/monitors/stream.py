"""What each call does to a monitor. Nothing here knows of SQL or HTTP."""

import dataclasses

import numpy as np
import pyarrow as pa

from osdre.alerts.tracker import AlertTracker, gravest_first
from osdre.arrays import Floats
from osdre.checks.check import Blobs
from osdre.checks.freshness.check import FreshnessCheck
from osdre.checks.performance import PerformanceCheck
from osdre.checks.rules import RuleCheck
from osdre.drift.online.detector import unsupported_rate
from osdre.engines.engine import Engine
from osdre.errors import OsdreError
from osdre.model.bundle import Bundle
from osdre.model.manifest import Manifest
from osdre.monitors.intake import Intake
from osdre.monitors.judging import Judge
from osdre.monitors.mutes import check_mutes, with_mute
from osdre.monitors.state import Changes, Engines, Past, RowWindowState, State
from osdre.monitors.versioned_rows import admitted
from osdre.monitors.windows.book import PeriodBook
from osdre.monitors.windows.by_rows import RowWindows
from osdre.monitors.windows.placing import PlacedWindows
from osdre.performance.metrics import metrics_of
from osdre.profiles.basis import added_columns, carried_over
from osdre.profiles.periods import as_datetime
from osdre.schemas.events import Occurrence
from osdre.schemas.incidents import Acknowledgement, Incident, Mute
from osdre.schemas.monitors import Ingested, MonitorSettings
from osdre.schemas.offsets import Progress
from osdre.tables import Schema
from osdre.tables.convert.calendar import DAY
from osdre.tables.messages import quoted
from osdre.tables.names import is_among

_STARTING_SECONDS = 60
"""A service that has just started gives senders up to so long, before it calls them silent."""
_DATED_CHECKS = "forecast", "performance", "rules"
"""Their incidents begin and end by the rows' times, and others' by the wall clock."""


class Stream:
    """Moves a `State` on, in place, by at most one batch, which arrives `now`.

    After `finish`, the state and the `changes` are ready to be stored.
    """

    def __init__(self, state: State, past: Past, engines: Engines, now: float) -> None:
        self.state, self._engines, self._now = state, engines, now
        self.tracker = AlertTracker(state.alerts, state.settings.mute, as_datetime(now))
        blobs = Blobs(past.blob)
        book = PeriodBook(past.periods, state.by_time.shelf, blobs)
        self.changes = Changes(self.tracker.changes, blobs, book)
        self.judge = Judge(state, self.changes, past, engines, self.tracker)
        self.windows = self._windows()

    def read(self, table: pa.Table, sent_at: Floats | None = None, is_mixed: bool = True) -> Intake:
        """Check a batch. If the model has no time column, `sent_at` dates its rows."""
        state, schema = self.state, self.judge.context.engine.manifest
        sent_at = None if sent_at is None else np.fmin(sent_at, self._now)
        intake = Intake.of(table, schema, state.settings, state.day_first, sent_at)
        if intake.ruled:
            intake.ruled.start_examining()
        former = self.judge.check(RuleCheck).state.former_columns
        extra = [name for name in intake.extra if not is_among(name, former)]
        return dataclasses.replace(intake, is_mixed=is_mixed, extra=extra)

    def ingest(self, intake: Intake, *, is_live: bool, replace: float | None = None) -> None:
        """Take a batch in. One that is refused leaves the state as it was."""
        state, known = self.state, self.state.versions
        intake, state.versions = admitted(intake, state)
        try:
            self.windows.take(intake, is_live, replace)
        except OsdreError:
            state.versions = known
            raise
        state.day_first = intake.day_first
        if len(intake):
            self.note_rows()

    def note_rows(self) -> None:
        """Note that rows have just come, and the room that the retained ones take."""
        state, rows = self.state, self.changes.rows
        state.last_row_at = as_datetime(self._now)
        state.footprint.add(rows.numbers, rows.row_bytes(), state.settings.retain_rows)

    def refuse(self, error: OsdreError, is_live: bool) -> None:
        for check in self.judge.checks:
            check.on_refusal(error, is_live)

    def consume(self, progress: Progress, is_live: bool) -> None:
        """Report the messages that were lost or skipped on the way to a batch."""
        for check in self.judge.checks:
            check.on_messages(progress, is_live)

    def keep_time(self, started: float) -> None:
        """Do what is due by the clock. A service that has just `started` has heard no silence."""
        freshness = self.judge.check(FreshnessCheck)
        is_listening = self._now - started >= min(freshness.patience, _STARTING_SECONDS)
        if (
            is_listening
            or not self.state.settings.has_windows_of_time
            or self.state.by_time.is_punctual
        ):
            self.windows.keep_time()
        if is_listening and (freshness.silent_at or np.inf) <= self._now:
            self.windows.close("silence")
            freshness.fall_silent()
        self.tracker.announce()

    def acknowledge(self, incident: Incident, said: Acknowledgement) -> Incident:
        state, time = self.tracker.find(incident.id), self.tracker.now
        is_dated = state and state.check.startswith(_DATED_CHECKS)
        if is_dated and self.judge.context.engine.manifest.time:
            time = as_datetime(self.state.closed_until or 0)
        for check in self.judge.checks if said.expected else ():
            check.on_expected(incident)
        return self.tracker.acknowledge(incident, said, time)

    def mute(self, mute: Mute) -> None:
        state = self.state
        check_mutes([mute], self.judge.context.engine, state)
        self.tracker.mutes = mutes = with_mute(state.settings.mute, mute, self._now)
        state.settings = state.settings.model_copy(update={"mute": mutes})
        self.tracker.announce()

    def basis_for(self, model: Bundle) -> Bundle:
        """The basis that the monitor will have under another model."""
        broken = {each.incident.column for each in self.state.alerts.open}
        return carried_over(self._engines(self.state.basis).bundle, model, broken)

    def configure(self, settings: MonitorSettings, engine: Engine, basis: Engine) -> None:
        """Take other settings, or another model. Only other windows make it learn anew."""
        state, old, context = self.state, self.state.settings, self.judge.context
        before, after = context.engine.manifest, engine.manifest
        is_recut = _cutting(old, before) != _cutting(settings, after)
        if is_recut:
            self._start_again(
                keeps_periods=_cutting(old, before)[1:] == _cutting(settings, after)[1:]
            )
        state.forgotten_rows, state.pruned_at = state.retained_row, 0
        if settings.rules != old.rules:
            self.judge.check(RuleCheck).change_rules(settings.rules)
        state.settings = settings
        state.warnings = warnings_for(settings, engine, state.is_zone_assumed)
        if (settings.model, engine.bundle.version) != (old.model, state.version):
            state.version, state.basis = engine.bundle.version, basis.bundle.version
            context.engine, context.metrics = engine, basis.metrics
            self._move(before, after)
        self.windows, self.tracker.mutes = self._windows(), settings.mute
        if settings.mute != old.mute:
            self.tracker.announce()

    def finish(self) -> Ingested:
        """Put the checks' state into the monitor's, and say what has come of the call."""
        state, changes, freshness = self.state, self.changes, self.judge.check(FreshnessCheck)
        state.held_seconds = max(state.by_time.clock.patience, state.by_time.clock.first_patience)
        for check in self.judge.checks:
            check.save()
        moments = [each for each in (self.windows.due, freshness.silent_at) if each is not None]
        state.due, state.silent_after = min(moments, default=None), freshness.patience
        latest = changes.alerts.incidents
        state.last_window = state.last_window and state.last_window.with_latest(latest)
        incidents = self.judge.seen | {each.id: each for each in state.alerts.open}
        return Ingested(
            rows_seen=state.rows_seen,
            windows=[window.with_latest(latest) for window in changes.windows.values()],
            alarms=list(changes.alerts.raised.values()),
            incidents=gravest_first(incidents.values()),
        )

    def _windows(self) -> RowWindows | PlacedWindows:
        kind = PlacedWindows if self.state.settings.has_windows_of_time else RowWindows
        return kind(self.judge, self._now)

    def _start_again(self, keeps_periods: bool) -> None:
        """Judge the open windows as they are, and forget what was learnt of such windows."""
        latest = self.windows.latest_time
        self.windows.close("settings")
        self.state.by_time.begins = latest and min(latest, self._now)
        if not keeps_periods:
            self.state.by_rows = RowWindowState()
        for check in self.judge.checks:
            check.on_new_windows()
        self.changes.blobs.clear()

    def _move(self, before: Schema, after: Schema) -> None:
        state = self.state
        state.baseline_row, state.last_window = state.rows_seen, None
        state.rebased_since_row, state.replaced_versions = None, []
        if (added := added_columns(before, after)) or added_columns(after, before):
            state.reshaped_row, state.added_columns = state.rows_seen, added
        if _task(before) != _task(after):
            self.changes.forgets_labels, state.realised = True, {}
            self.judge.check(PerformanceCheck).forget()
        for check in self.judge.checks:
            check.on_new_model()


def _cutting(settings: MonitorSettings, schema: Schema) -> tuple[object, ...]:
    """Two monitors that agree in this cut a stream into the same windows."""
    by_time = settings.has_windows_of_time and bool(schema.time)
    return settings.window_rows, settings.window_seconds, settings.timezone, by_time


def _task(schema: Schema) -> object:
    """Stored labels mean the same to two models that agree in this."""
    return schema.id, schema.label, schema.classes, bool(schema.predictions)


def warnings_for(settings: MonitorSettings, engine: Engine, is_zone_assumed: bool) -> list[str]:
    """Why this monitor's alarms and incidents may not come at the rate asked for."""
    asked = settings.false_alarm_rows
    rate = unsupported_rate(engine.watched, asked) if asked else []
    zone = _assumed_zone(settings, engine.manifest) if is_zone_assumed else []
    unchecked = _unchecked_metrics(settings, engine.manifest)
    return [*engine.manifest.diagnostics.warnings, *rate, *zone, *unchecked]


def _unchecked_metrics(settings: MonitorSettings, model: Manifest) -> list[str]:
    known = metrics_of(len(model.classes)) if model.predictions else {}
    return [
        f"the rule of {rule.metric} is not checked, since the model has no such metric; "
        + (f"choose from {', '.join(known)}" if known else "make it with --label and --prediction")
        for rule in settings.rules
        if rule.metric and rule.metric not in known
    ]


def _assumed_zone(settings: MonitorSettings, model: Manifest) -> list[str]:
    """A notice for windows so short that a change of clocks moves their daily cycle."""
    is_short = (settings.window_seconds or DAY) < DAY
    if model.time is None or not is_short or model.timezone == settings.timezone:
        return []
    return [
        f"no zone was known for the times in column {quoted(model.time)}, so hours are counted in "
        "UTC, and a change of clocks may page; if the traffic follows a local clock, set "
        f'`timezone`, as to "{model.timezone or "America/New_York"}", or else set it to "UTC", '
        "which is also right for local times that are written with no offset"
    ]


def farewell(state: State, now: float) -> list[Occurrence]:
    """The resolutions that keep nothing of a deleted monitor open in a pager."""
    tracker = AlertTracker(state.alerts, [], as_datetime(now))
    tracker.dismiss(state.alerts.open, "deleted")
    tracker.resolve_alarm(state.rows_seen, as_datetime(state.closed_until or 0))
    return tracker.changes.events
