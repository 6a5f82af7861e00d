"""When a monitor's incidents open and end, and when a person hears of them."""

from collections.abc import Callable, Iterable
from datetime import datetime

from osdre.alerts.tracker import Case, Cases, Trouble, gravest_first
from osdre.arrays import Floats, Ints
from osdre.checks.forecast.check import Judge
from osdre.checks.forecast.history import History
from osdre.engines.engine import Engine
from osdre.errors import OsdreError
from osdre.monitors.evidence import EvidenceKeeper
from osdre.monitors.observation import ClosedWindow, Coverage
from osdre.monitors.performance_incidents import PerformanceIncidents
from osdre.monitors.periods import as_datetime
from osdre.monitors.recent import Recent
from osdre.monitors.refusals import Refusal
from osdre.monitors.schema_incidents import SchemaIncidents, troubles_of
from osdre.monitors.silence_incidents import SilenceIncidents
from osdre.monitors.source_incidents import SourceIncidents
from osdre.monitors.state import Changes, State
from osdre.monitors.waiting import Waiting
from osdre.schemas.incidents import Acknowledgement, Incident
from osdre.schemas.monitors import Window
from osdre.schemas.offsets import Progress
from osdre.tables.convert.calendar import DAY
from osdre.tables.convert.coercion import Faults
from osdre.tables.messages import quoted

Blobs = Callable[[str], bytes | None]
"""Gives a part of the stored history, by its key."""


class IncidentKeeper:
    """Keeps a `State`'s incidents and its history, as of the moment `now`."""

    def __init__(
        self,
        state: State,
        changes: Changes,
        engine: Engine,
        blobs: Blobs,
        recent: Recent,
        now: float,
    ) -> None:
        self._evidence = EvidenceKeeper(state, changes, engine, recent)
        self.state, self.changes, self._engine, self._blobs = state, changes, engine, blobs
        self._now, self._in_windows = as_datetime(now), dict[int, Case]()
        self._cases = Cases(state.casebook, changes.incidents, changes.events)
        self._schema = SchemaIncidents(state, self._cases)
        self._silence = SilenceIncidents(state, self._cases, self._now)

    def during_batch(self) -> list[Incident]:
        """Those that are open, or were in a window that has closed meanwhile."""
        cases = self._in_windows | {case.incident.id: case for case in self.state.casebook.open}
        return gravest_first(list(cases.values()))

    def accepted(self, is_replay: bool) -> None:
        """A batch of rows is about to be taken in."""
        self._schema.accepted(self._now)
        if not is_replay:
            self._silence.heard(is_break=0 < self.state.replayed_row == self.state.rows_seen)

    def refused(self, error: OsdreError, is_replay: bool) -> None:
        refusal = Refusal.of(error.code, error.column, self._engine.manifest, "a batch")
        case = self._schema.refused("batches are refused", refusal, self._now)
        if not is_replay:
            self._silence.heard(is_break=True)  # the sender is alive, so this is the one cause
            self._shown_live([case])

    def consumed(self, progress: Progress, is_replay: bool) -> None:
        """Report the messages that were lost or skipped on the way to a batch."""
        live = [SourceIncidents(self.state, self._cases, self._now).judge(progress)]
        if first := progress.first_skipped:
            what = (
                f"messages of {quoted(progress.topic)} are skipped, from partition "
                f"{first.partition}, offset {first.offset}"
            )
            refusal = Refusal.of(first.code, first.column, self._engine.manifest, "a message")
            case = self._schema.refused(what, refusal, self._now)
            if not is_replay:
                live.append(case)
        if any(live):
            self._shown_live(live)

    def watch(self, faults: Faults, places: Ints, times: Floats) -> None:
        """Report the open window's new trouble. It is in its last rows, which have those times."""
        state = self.state
        if not (len(places) and (new := self._schema.unknown(troubles_of(state.trouble)))):
            return
        first = min(_first_row(each, faults, places) for each in new)
        row, time = state.rows_seen - len(places) + first, as_datetime(times[first])
        case = self._schema.report(new, row, time)
        if row < state.replayed_row:
            self.reconsider(time)
        else:
            self._shown_live([case])

    def judge(
        self, closed: ClosedWindow, seconds: float, next_time: float | None
    ) -> list[Incident]:
        """Those that are open in the window, which ends `seconds` after the one before it."""
        state, window, book = self.state, closed.window, self.state.casebook
        self._schema.judge(closed.trouble, window.start_row, window.start_time, self._now)
        gap, has_hole = self._silence.judge(closed, next_time)
        silence = self._silence.open(gap) if gap else None

        for case in [each for each in book.open if each.loss and each.has_lasted]:
            self._cases.end(case, window.start_time, "lasted")
        history = self._history()
        seen = state.coverage.observe(closed, state.settings, seconds, has_hole)
        judge, before = Judge(self._engine.tallier, history, self._cases), list(book.open)
        found = judge(seen, state.settings.false_incident_windows)
        followed = {case.incident.id: case for case in [*before, *book.open]}
        self._evidence.note(followed.values(), closed, found, history)
        state.learning = history.is_learning
        # No incident is older for a time without rows.
        self._cases.age(min(max(seconds, 0), state.settings.window_seconds or DAY))

        shown = [case for case in book.open if not case.loss]  # only labels can show a loss
        if window.end_row <= state.replayed_row:
            self.reconsider(window.start_time)
        elif seen.is_partial or window.start_row < state.replayed_row:
            # It cannot say that an incident of the past goes on.
            self._shown_live(c for c in shown if c.incident.start_row >= state.replayed_row)
        else:
            self._shown_live(shown)
        held = list(book.open)
        if silence and gap:
            self._cases.end(silence, as_datetime(gap.end), "recovered")
        self._in_windows |= {case.incident.id: case for case in held}
        return gravest_first(held)

    def judge_labels(self, window: Window, waiting: Waiting) -> Incident | None:
        """The open incident that a window's labels show, if any."""
        losses = PerformanceIncidents(self.state, self._cases, self._engine.manifest.label)
        if case := losses.judge(window, waiting):
            if window.end_row <= self.state.replayed_row:
                self.reconsider(window.start_time)
            else:
                self._shown_live([case])
        return case.incident if case else None

    def fall_silent(self) -> None:
        self._shown_live([self._silence.fall_silent()])

    def acknowledge(self, incident: Incident, said: Acknowledgement) -> Incident:
        if said.expected and incident.kind == "silence":
            self._silence.expect(incident)
        of_windows = [case.incident for case in self.state.casebook.open if case.cause or case.loss]
        is_dated = self._engine.manifest.time and incident in of_windows
        time = as_datetime(self.state.closed_until or 0) if is_dated else self._now
        return self._cases.acknowledge(incident, said, time)

    def reconsider(self, time: datetime | None = None) -> None:
        """Apply the mutes as they are now or, to replayed rows, at their `time`."""
        self._cases.announce(self.state.settings.mute, time or self._now)

    def start_again(self) -> None:
        """The history is of other measures, or of other windows. A silence is none the less one."""
        state, book = self.state, self.state.casebook
        for case in [each for each in book.open if each.incident.kind != "silence"]:
            self._cases.end(case, self._now, "new_baseline")
        book.settled, book.repaired, book.judged_row = [], [], state.rows_seen
        state.learning = True
        state.coverage = Coverage(resumed_row=state.rows_seen)
        self.changes.history, self.changes.forgets_history = None, True

    def _history(self) -> History:
        if (history := self.changes.history) is None:
            history = History(self._engine.tallier, self._blobs)
            if history.was_discarded:
                self.start_again()
            self.changes.history = history
        return history

    def _shown_live(self, cases: Iterable[Case | None]) -> None:
        for case in filter(None, cases):
            case.is_past = False
        self.reconsider()


def _first_row(trouble: Trouble, faults: Faults, places: Ints) -> int:
    what, name = trouble
    cells = faults.bad.get(name) if what == "bad" else None
    return int(cells.mask[places].argmax()) if cells else 0
