"""A window's way from its profile, through its drift and the checks, to its record."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from osdre.alerts.tracker import AlertTracker, IncidentState, gravest_first
from osdre.checks.catalogue import CHECKS
from osdre.checks.check import Check, Context
from osdre.checks.drift import DriftCheck
from osdre.checks.events import ClosedWindow, EmptyPeriod
from osdre.drift.features.encoder import EncodedRows
from osdre.engines.engine import Engine
from osdre.engines.version_rows import with_all_rows
from osdre.model.versions import Versions
from osdre.monitors.labels import LabelKeeper
from osdre.monitors.state import Changes, Engines, Past, State
from osdre.performance.expectations import Expectations
from osdre.profiles.basis import added_columns
from osdre.profiles.batch import Batch
from osdre.profiles.periods import as_datetime
from osdre.profiles.profile import Profile
from osdre.profiles.profiler import Profiler
from osdre.profiles.recent import Recent
from osdre.profiles.repeats import row_hashes
from osdre.schemas.drift import ALPHA, MIN_WINDOW_ROWS, SegmentDrift
from osdre.schemas.monitors import Window
from osdre.snapshots.histograms import Counts
from osdre.tables import Rows
from osdre.tables.convert.calendar import DAY

CheckT = TypeVar("CheckT", bound=Check[Any])


class Measured(NamedTuple):
    """A window with its drift. These are the first fields of a `ClosedWindow`."""

    window: Window
    profile: Profile
    measured: Batch
    rows: Rows
    expected: Expectations | None


class Judge:
    """A monitor's checks, during one call of the service, with all that they work on."""

    def __init__(
        self, state: State, changes: Changes, past: Past, engines: Engines, tracker: AlertTracker
    ) -> None:
        self.state, self.changes, self.past, self._engines = state, changes, past, engines
        self.context = Context(
            monitor=state,
            engine=engines(state.version),
            metrics=engines(state.basis).metrics,
            tracker=tracker,
            blobs=changes.blobs,
            recent=Recent(past.parts, state.rows_seen),
            exhibits=changes.exhibits,
            # A method would make a cycle, which holds a batch in memory until it is collected.
            histograms=partial(_histograms, state, changes),
        )
        self.checks = [kind(self.context) for kind in CHECKS]
        self.labels = LabelKeeper(state, changes, past, self.checks)
        self.seen: dict[int, IncidentState] = {}
        """The incidents that were open in a window which has been judged, by their ids."""
        self.measures_drift = True
        """If not, windows get no drift, performance or histograms, and the detector no rows."""

    @property
    def profiler(self) -> Profiler:
        return Profiler(self.context.engine.manifest, self.context.metrics)

    def check(self, kind: type[CheckT]) -> CheckT:
        return next(each for each in self.checks if isinstance(each, kind))

    def watch(self, rows: Rows, is_live: bool) -> EncodedRows | None:
        """Show the detector of alarms some rows, and give them as it has encoded them."""
        if not (self.measures_drift and len(rows)):
            return None
        encoded = self.check(DriftCheck).watch(rows, is_live)
        return None if self.context.engine.manifest.model_version else encoded

    def measure(
        self,
        profile: Profile,
        span: tuple[float, float],
        version: str,
        *,
        ignores_order: bool = False,
        known: tuple[Rows | None, EncodedRows | None] = (None, None),
    ) -> Measured:
        """A profile's drift from one version of the model, as a window of that `span` of time.

        If it `ignores_order`, rows that share a time are put in an order of their values. A caller
        that has bound or encoded the sample says so in `known`, and it is not done again.
        """
        engine, extent = self._engines(version), profile.extent
        batch = self._fitting(profile.sample, engine)
        bound, encoded = known if batch is profile.sample else (None, None)
        rows = bound or batch.coerced(engine.manifest)
        if ignores_order:
            if not np.diff(batch.times).all():
                order = np.lexsort([row_hashes(rows.values), batch.times])
                batch, rows = batch.take(order), rows.take(order)
            rows = Rows(rows.values, rows.unseen, rows.times, texts=rows.texts)
        window = Window(
            start_row=extent.first_row,
            end_row=extent.end_row,
            start_time=as_datetime(span[0]),
            end_time=as_datetime(span[1]),
            version=version,
            rows=extent.rows,
            kl=None,
            kl_interval=None,
            p_value=None,
            drifted=False,
            columns=[],
            warnings=[f"too few rows: drift needs {MIN_WINDOW_ROWS}, and these are {len(rows)}"],
        )
        if not self.measures_drift:
            return Measured(window, profile, batch, rows, None)
        versions, min_kl = None, self.state.settings.min_kl
        if engine.manifest.model_version:
            found = Versions.of(batch.table, engine.manifest)
            versions = self.state.versions.told(found, engine.manifest)
        if len(rows) < MIN_WINDOW_ROWS:
            expected = engine.expectations(rows, None, versions) if len(rows) else None
            if versions:
                window.versions.extend(engine.version_drifts(rows, ALPHA, min_kl, versions))
            return Measured(window, profile, batch, rows, expected)

        drift, expected = engine.measure(rows, ALPHA, min_kl, encoded, versions)
        figures = {"blamed_rows": batch.numbers[drift.blamed_rows].tolist(), "rows": extent.rows}
        window = window.model_copy(update=dict(drift) | figures)
        if len(rows) < extent.rows:
            segments = list(self._with_all_rows(window.segments, profile, len(rows)))
            window = window.model_copy(update={"sampled_rows": len(rows), "segments": segments})
            if versions:
                counts = profile.violations.versions or versions.counts()
                window.versions[:] = with_all_rows(window.versions, counts, extent.rows)
            window.warnings.append(
                f"measured on a sample of {len(rows):,} of these rows, to which counts of cells "
                "refer"
            )
        return Measured(window, profile, batch, rows, expected)

    def judge(
        self, closed: ClosedWindow, earlier: Window | None = None, is_due: bool = True
    ) -> None:
        """Run the checks on a window, and record it in the place of its `earlier` record.

        One that is not yet due is only recorded.
        """
        state, window, alerts = self.state, closed.window, self.state.alerts
        window.warnings.extend(closed.profile.violations.warnings())
        if window.start_row < state.reshaped_row:
            closed.unknown_columns += state.added_columns
        engine = self._engines(window.version)
        waiting = self.labels.close(closed, engine, earlier)
        if is_due:
            before = {each.id for each in alerts.open}
            losses = self.labels.judge(window, waiting, closed.is_live and closed.may_page)
            closed.standing |= {each.id for each in losses}
            for check in self.checks:
                check.on_window(closed)
            if not closed.is_late:
                self._go_on_to(closed)
            is_all = not closed.is_late
            closed.standing |= {x.id for x in alerts.open if is_all or x.id not in before}
            self._list_incidents(closed, earlier)

        state.sequence, state.pruned_at = state.sequence + 1, 0
        revision = earlier.revision + 1 if earlier else 0
        window = window.model_copy(update={"revision": revision, "sequence": state.sequence})
        self.changes.windows[window.start_row] = window
        if self.measures_drift:
            counts = self.context.histograms(engine, closed.rows)
            self.changes.window_counts[window.start_row] = counts
        is_shown = is_due and closed.is_latest and window.version == state.version
        if is_shown and window.p_value is not None:
            state.last_window = window

    def judge_empty(self, periods: Iterable[EmptyPeriod], is_live: bool) -> None:
        found = [each._replace(slot=self.state.moved(each.slot)) for each in periods]
        for check in self.checks if found else ():
            check.on_empty(found, is_live)

    def earlier(self, start_rows: list[int]) -> Window | None:
        """The record of a window that is about to be judged again. It is dropped."""
        changes, found = self.changes, None
        for row in start_rows:
            found = changes.windows.pop(row, None) or self.past.window(row) or found
            changes.superseded.add(row)
        return found

    def _go_on_to(self, closed: ClosedWindow) -> None:
        state, window, period = self.state, closed.window, self.state.settings.window_seconds
        end = window.end_time.timestamp()
        before = window.start_time.timestamp() if state.closed_until is None else state.closed_until
        if closed.is_live or closed.has_own_times:
            state.pace.add_window(max(end - before, 0), period)
        # No incident is older for a time without rows.
        self.context.tracker.age(min(max(end - before, 0), period or DAY))
        state.closed_until = end

    def _list_incidents(self, closed: ClosedWindow, earlier: Window | None) -> None:
        """Give a window those that it shows: the open ones, gravest first, and then the others."""
        shown = [each for each in self.state.alerts.open if each.id in closed.standing]
        self.seen |= {each.id: each for each in shown}
        known = {each.id: each for each in earlier.incidents} if earlier else {}
        known |= self.changes.alerts.incidents
        ended = sorted(closed.standing.intersection(known) - {each.id for each in shown})
        closed.window.incidents.extend([*gravest_first(shown), *(known[id] for id in ended)])
        self.seen |= {id: IncidentState(incident=known[id], check="") for id in ended}

    def _fitting(self, sample: Batch, engine: Engine) -> Batch:
        """The rows that came with a model's columns, if these changed while its window was open."""
        state, present = self.state, self.context.engine.manifest
        is_new = sample.numbers >= state.reshaped_row
        if added_columns(engine.manifest, present) or added_columns(present, engine.manifest):
            return sample.where(~is_new)
        return sample.where(is_new) if state.added_columns else sample

    def _with_all_rows(
        self, segments: list[SegmentDrift], profile: Profile, sampled: int
    ) -> Iterator[SegmentDrift]:
        """Segments with their rows in the whole window: exact, where the totals have them."""
        exact = self.context.metrics.segment_rows(profile)
        for each in segments:
            estimate = round(each.rows * profile.rows / sampled)
            yield each.model_copy(update={"rows": exact.get((each.column, each.value), estimate)})


def _histograms(state: State, changes: Changes, engine: Engine, rows: Rows) -> Counts:
    """Rows in the dashboard's bins, which are stored with the first that are counted in them."""
    if state.binned_version != (version := engine.bundle.version):
        state.binned_version, changes.binnings[version] = version, engine.histograms.binnings
    return engine.histograms(rows, version)
