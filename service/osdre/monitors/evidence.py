"""What is kept for the dashboard, before the rows that show it are forgotten."""

from collections.abc import Iterable

import numpy as np

from osdre.alerts.tracker import Case
from osdre.arrays import Bools, chosen
from osdre.checks.forecast.anomalies import Findings
from osdre.checks.forecast.causes import Cause
from osdre.checks.forecast.descriptions import change_of
from osdre.checks.forecast.history import History
from osdre.engines.engine import Engine
from osdre.monitors.observation import ClosedWindow
from osdre.monitors.recent import Recent
from osdre.monitors.state import Changes, State
from osdre.profiles.counts import VOLUME
from osdre.schemas.drift import MIN_REFERENCE_ROWS
from osdre.snapshots.distribution import between
from osdre.snapshots.evidence import Evidence, Reading
from osdre.snapshots.excerpts import Excerpt, excerpt
from osdre.snapshots.histograms import Counts
from osdre.tables import Rows

_EXAMPLES = 10
_USUAL_ROWS = 20_000


def counted(rows: Rows, state: State, changes: Changes, engine: Engine) -> Counts:
    """Their bins are stored with the first rows that are counted in them."""
    if state.binned_version != (version := engine.bundle.version):
        state.binned_version, changes.binnings[version] = version, engine.histograms.binnings
    return engine.histograms(rows, version)


class EvidenceKeeper:
    """Adds to `Changes` the evidence of new incidents, and each window's reading of open ones."""

    def __init__(self, state: State, changes: Changes, engine: Engine, recent: Recent) -> None:
        self._state, self._changes, self._engine, self._recent = state, changes, engine, recent

    def note(
        self, cases: Iterable[Case], closed: ClosedWindow, found: Findings, history: History
    ) -> None:
        for case in cases:
            if case.cause is None:
                continue
            is_new = case.watched is None
            if case.watched is None:
                case.watched = case.cause.lead.cell
                self._changes.evidence[case.incident.id] = self._of(case.cause, closed, found)
            readings = history.trail.readings(case.watched, only_last=not is_new)
            self._changes.readings += [(case.incident.id, Reading(*each)) for each in readings]

    def _of(self, cause: Cause, closed: ClosedWindow, found: Findings) -> Evidence:
        schema, (stratum, share) = self._engine.manifest, cause.lead.cell
        measure = found.measure(cause.lead)
        change = change_of(cause, found)
        quantity = measure.quantity(change)
        if share != VOLUME and change.counted < 1:
            quantity += ", among those that can show it"
        evidence = Evidence(quantity=quantity, is_share=share != VOLUME)
        inside = found.tallier.within(found.rows.values, stratum)
        added: dict[str, object] = {}
        if measure.column and measure.column in schema.groups:
            usual = self._before(closed.window.start_row)
            usual = usual.take(found.tallier.within(usual.values, stratum))
            if len(usual) < MIN_REFERENCE_ROWS[False]:
                usual, added["is_beside_reference"] = self._engine.reference.rows, True
                usual = usual.take(found.tallier.within(usual.values, stratum))
            current = closed.rows.take(inside)
            added["distribution"] = between(usual.values, current, schema, measure.column)
        if self._state.settings.retain_rows and share != VOLUME:
            added["examples"] = self._examples(closed, inside & _odd(cause, found), measure.column)
        return evidence.model_copy(update=added)

    def _before(self, row: int) -> Rows:
        state, schema = self._state, self._engine.manifest
        start = max(state.needed_row, state.baseline_row, row - _USUAL_ROWS)
        if start >= row:
            return Rows(np.empty((0, len(schema.columns))))
        return self._recent.sample(start, row, schema).bound(schema)

    def _examples(self, closed: ClosedWindow, odd: Bools, column: str | None) -> Excerpt | None:
        if not len(places := np.flatnonzero(odd)[chosen(int(odd.sum()), _EXAMPLES)]):
            return None
        rows, numbers = closed.sample.batch.table.take(places), closed.sample.numbers[places]
        return excerpt(rows, numbers.tolist(), [column] if column else [])


def _odd(cause: Cause, found: Findings) -> Bools:
    """The rows of which there are too many. There are none where one value has become rare."""
    measure, tallier, share = found.measure(cause.lead), found.tallier, cause.lead.share
    members = measure.members(found.rows, share - tallier.starts[tallier.owners[share]])
    if found.window.error(*cause.lead.cell) > 0:
        return members
    return ~members & (measure.levels(found.rows) >= 0) & measure.is_cumulative
