"""The check of the form of rows. It needs no history, and so does not wait for a window."""

from typing import Literal

from pydantic import BaseModel

from osdre.alerts.tracker import CERTAIN, Finding, IncidentState
from osdre.checks.check import Check
from osdre.checks.events import Arrival, ClosedWindow
from osdre.checks.refusals import Refusal
from osdre.errors import OsdreError
from osdre.profiles.periods import as_datetime
from osdre.profiles.violations import SchemaViolations
from osdre.schemas.drift import MIN_WINDOW_ROWS
from osdre.schemas.offsets import Progress
from osdre.tables.messages import listed, quoted

Violation = tuple[Literal["absent", "bad", "extra", "refused"], str]
"""What is wrong with the form of rows, and in which column. A refusal may name none."""

_STRAY_RECORDS, _STRAY_SHARE = 10, 0.01
"""Skipped records page once they are so many more than that share of the rows."""


class Violated(BaseModel):
    """What one incident is about, and the latest rows that showed it."""

    violations: list[Violation]
    end_row: int = 0
    time: float = 0


class SchemaState(BaseModel):
    """The violations of each incident, by its id, and how batches have been refused."""

    incidents: dict[int, Violated] = {}
    closed_row: int = 0
    """The end of the latest window."""
    refused_row: int | None = None
    """Where a batch was last refused, until a whole window has come without that."""
    is_refusing_again: bool = False
    """Whether batches have been taken between those refusals."""
    strays: float = 0
    strays_row: int = 0
    """The skipped records beyond `_STRAY_SHARE` of the rows, as they stood at that row."""


class SchemaCheck(Check[SchemaState]):
    """Reports absent and added columns, bad cells, and refused batches."""

    name, state_type = "schema", SchemaState

    def on_batch(self) -> None:
        """Where good and bad batches alternate, it takes a whole window to show a repair."""
        for state in self.open_incidents:
            if state.is_refusal and not self.state.is_refusing_again:
                self.tracker.end(state, self.tracker.now)

    def on_rows(self, arrival: Arrival) -> None:
        if not (present := _listed(arrival.violations)):
            return
        new = present
        for state in [*self.open_incidents, *self.settled_incidents]:
            own = self.state.incidents[state.id]
            if not set(own.violations).isdisjoint(present):
                own.end_row, own.time = arrival.end_row, max(own.time, arrival.time)
                new = [each for each in new if each not in own.violations]
        if new:
            reported = self._report(new, arrival)
            self.shown([reported], arrival.is_live, as_datetime(arrival.violation_time))

    def on_window(self, closed: ClosedWindow) -> None:
        window = closed.window
        self._note_keys(closed)
        if not closed.is_late:
            self.state.closed_row = window.end_row
            self._end_refusals(window.start_row)
        for incident in [each for each in self.open_incidents if not each.is_refusal]:
            if not self._goes_on(incident, closed):
                self.tracker.end(incident, window.start_time)
            elif incident.has_lasted:
                self.tracker.end(incident, window.start_time, "lasted")
        for incident in self.settled_incidents:
            if self._goes_on(incident, closed):
                incident.restart_age()
        if not closed.is_late:
            shown = [
                each
                for each in self.open_incidents
                if not closed.is_partial or each.incident.start_row >= window.start_row
            ]
            self.shown(shown, closed.is_live, window.start_time)

    def on_refusal(self, error: OsdreError, is_live: bool) -> None:
        refusal = Refusal.of(error.code, error.column, self.context.engine.manifest, "a batch")
        self._refused("batches are refused", refusal, is_live)

    def on_messages(self, progress: Progress, is_live: bool) -> None:
        if first := progress.first_skipped:
            what = (
                f"messages of {quoted(progress.topic)} are skipped, from partition "
                f"{first.partition}, offset {first.offset}"
            )
            schema = self.context.engine.manifest
            self._refused(what, Refusal.of(first.code, first.column, schema, "a message"), is_live)

    def on_skipped(self, count: int, error: OsdreError, is_live: bool) -> None:
        """Bad records have been left out of a batch. A stray one is its sender's to hear of."""
        own, row = self.state, self.monitor.rows_seen
        strays = max(own.strays - _STRAY_SHARE * (row - own.strays_row), 0) + count
        own.strays, own.strays_row = min(strays, _STRAY_RECORDS), row
        if strays >= _STRAY_RECORDS:
            schema = self.context.engine.manifest
            refusal = Refusal.of(error.code, error.column, schema, "a record")
            self._refused("records are skipped", refusal, is_live)
            own.is_refusing_again = True  # the next batch, taken as this one was, shows no repair

    def on_new_model(self) -> None:
        """A column is no longer absent once the model lacks it, nor added once the model has it."""
        schema = self.context.engine.manifest
        columns = {*schema.groups, schema.time, schema.id, schema.label, ""}

        def holds(violation: Violation) -> bool:
            what, name = violation
            if what == "extra":
                return name not in columns and name not in schema.left_out
            return name in columns

        gone = [
            state
            for state in [*self.open_incidents, *self.settled_incidents]
            if not any(map(holds, self.state.incidents[state.id].violations))
        ]
        self.tracker.dismiss(gone, "new_baseline")

    def save(self) -> None:
        kept = [each.id for each in [*self.open_incidents, *self.settled_incidents]]
        self.state.incidents = {id: self.state.incidents[id] for id in kept}
        super().save()

    def _note_keys(self, closed: ClosedWindow) -> None:
        """A new key of records is an added column once most of a window's rows have it."""
        window, least = closed.window, max(closed.window.rows / 2, MIN_WINDOW_ROWS)
        added = [name for name, rows in closed.profile.violations.keys.items() if rows > least]
        if added and closed.may_page:
            row, time = window.start_row, window.start_time.timestamp()
            span, violations = (row, window.end_row, time), SchemaViolations(extra=added)
            self.on_rows(Arrival(*span, closed.is_live, closed.is_late, violations, row, time))

    def _end_refusals(self, start_row: int) -> None:
        """End the refusals, if there has been none in the window that began at that row."""
        state = self.state
        if state.refused_row is not None and state.refused_row <= start_row:
            state.refused_row, state.is_refusing_again = None, False
            for incident in [each for each in self.open_incidents if each.is_refusal]:
                self.tracker.end(incident, self.tracker.now)

    def _goes_on(self, incident: IncidentState, closed: ClosedWindow) -> bool:
        """Whether any row has shown it since a window began, by their numbers or their times."""
        own, window = self.state.incidents[incident.id], closed.window
        is_later = closed.is_late and own.time >= window.end_time.timestamp()
        return is_later or own.end_row > window.start_row

    def _report(self, new: list[Violation], arrival: Arrival) -> IncidentState | None:
        """What begins in one window has one cause, as when a column is renamed."""
        state = next(filter(self._is_growing, self.open_incidents), None)
        earlier = self.state.incidents[state.id].violations if state else []
        own = sorted([*earlier, *new])  # which puts the gravest first
        severity = 1 if own[0][0] == "extra" else CERTAIN  # an added column breaks nothing
        finding = Finding("schema", own[0][1], None, _describe(own), severity)
        if state:
            self.tracker.redescribe(state, finding)
        else:
            state = self.open(finding, arrival.violation_row, as_datetime(arrival.violation_time))
        if state:
            state.gaps = [name for what, name in own if what != "extra"]
            shown = Violated(violations=own, end_row=arrival.end_row, time=arrival.time)
            self.state.incidents[state.id] = shown
        return state

    def _is_growing(self, state: IncidentState) -> bool:
        incident = state.incident
        is_seen = incident.acknowledged or incident.muted or state.is_refusal
        return incident.start_row >= self.state.closed_row and not is_seen

    def _refused(self, what: str, refusal: Refusal, is_live: bool) -> None:
        """Rows have been turned away. `what` says which, and opens the incident's sentence."""
        own, row = self.state, self.monitor.rows_seen
        own.is_refusing_again |= own.refused_row not in (None, row)
        own.refused_row = row
        violations: list[Violation] = [("refused", refusal.column or "")]
        same = (x for x in self.open_incidents if own.incidents[x.id].violations == violations)
        finding = Finding("schema", refusal.column, None, f"{what}: {refusal.words}")
        if state := next(same, None) or self.open(finding, row, self.tracker.now):
            state.is_refusal, own.incidents[state.id] = True, Violated(violations=violations)
            if is_live:
                self.tracker.confirm([state])


def _listed(violations: SchemaViolations) -> list[Violation]:
    found: list[Violation] = [("absent", name) for name in violations.absent]
    found += [("bad", name) for name in violations.bad]
    return found + [("extra", name) for name in violations.extra]


def _describe(violations: list[Violation]) -> str:
    """It names columns and no cells, since an incident's words leave the service."""
    parts = []
    for kind, words in ("absent", "absent:"), ("bad", "bad cells in"), ("extra", "added:"):
        if names := [name for what, name in violations if what == kind]:
            parts.append(f"{words} {listed(names)}")
    return "; ".join(parts)
