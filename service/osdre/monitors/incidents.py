"""When a monitor's incidents open and end, and when a person hears of them."""

from collections.abc import Callable
from datetime import datetime

from osdre.arrays import Floats, Ints
from osdre.engine import Engine
from osdre.errors import OsdreError
from osdre.incidents.cases import Case, Cases, Trouble, gravest_first
from osdre.incidents.causes import Description
from osdre.incidents.history import History
from osdre.incidents.judge import Judge
from osdre.incidents.silence import silence_text
from osdre.monitors.observation import ClosedWindow, Coverage
from osdre.monitors.periods import YEAR, as_datetime
from osdre.monitors.pulse import Hole
from osdre.monitors.schema_incidents import SchemaIncidents, troubles_of
from osdre.monitors.state import Changes, State
from osdre.schemas.incidents import Acknowledgement, Incident
from osdre.tables.convert.mending import Faults

Blobs = Callable[[str], bytes | None]
"""Gives a part of the stored history, by its key."""


class IncidentKeeper:
    """Keeps a `State`'s incidents and its history, as of the moment `now`."""

    def __init__(
        self, state: State, changes: Changes, engine: Engine, blobs: Blobs, now: float
    ) -> None:
        self.state, self.changes, self._engine, self._blobs = state, changes, engine, blobs
        self._cases = Cases(state.casebook, changes.incidents, changes.events)
        self._schema, self._now = SchemaIncidents(state, self._cases), as_datetime(now)
        self._in_windows: dict[int, Case] = {}

    def during_batch(self) -> list[Incident]:
        """Those that are open, or were in a window that has closed meanwhile."""
        cases = self._in_windows | {case.incident.id: case for case in self.state.casebook.open}
        return gravest_first(list(cases.values()))

    def accepted(self, is_replay: bool) -> None:
        """A batch of rows is about to be taken in."""
        state = self.state
        self._schema.accepted(self._now)
        if not is_replay:
            self._beat()
            if 0 < state.replayed_row == state.rows_seen:
                state.coverage.resumed_row = state.pulse.silent_row = state.rows_seen

    def refused(self, error: OsdreError, is_replay: bool) -> None:
        case = self._schema.refused(error, self._now)
        if not is_replay:
            self._beat()  # the sender is alive, so this is the one cause
            self._announce([case] if case else [])

    def watch(self, faults: Faults, places: Ints, times: Floats) -> None:
        """Report the open window's new trouble. It is in its last rows, which have those times."""
        state = self.state
        if not (len(places) and (new := self._schema.unknown(troubles_of(state.trouble)))):
            return
        first = min(_first_row(each, faults, places) for each in new)
        row, time = state.rows_seen - len(places) + first, as_datetime(times[first])
        case = self._schema.report(new, row, time)
        self._announce([case] if case else [], time if row < state.replayed_row else None)

    def judge(
        self, closed: ClosedWindow, seconds: float, next_time: float | None
    ) -> list[Incident]:
        """Those that are open in the window, which ends `seconds` after the one before it."""
        state, window, book = self.state, closed.window, self.state.casebook
        self._schema.judge(closed.trouble, window.start_row, window.start_time, self._now)
        hole, has_hole = self._holes(closed, next_time)
        silence = self._open_silence(hole, closed) if hole else None

        if self.changes.history is None:
            self.changes.history = History(self._engine.tallier, self._blobs)
        seen = state.coverage.observe(closed, state.settings, seconds, has_hole)
        judge = Judge(self._engine.tallier, self.changes.history, self._cases)
        judge(seen, state.settings.false_incident_windows)
        state.learning = self.changes.history.is_learning
        self._cases.age(seconds if 0 < seconds < YEAR else 0)

        is_past = window.end_row <= state.replayed_row
        # A window that has only some of a period's rows cannot say that an old incident goes on.
        new = [case for case in book.open if case.incident.start_row >= state.replayed_row]
        self._announce(
            new if seen.is_partial else book.open, window.start_time if is_past else None
        )
        held = list(book.open)
        if silence and hole:
            self._cases.end(silence, as_datetime(hole.end), "recovered")
        self._in_windows |= {case.incident.id: case for case in held}
        return gravest_first(held)

    def fall_silent(self) -> None:
        state, pulse = self.state, self.state.pulse
        assert pulse.arrivals.last is not None
        change = silence_text(self._now.timestamp() - pulse.arrivals.last, pulse.usual)
        what = Description("silence", None, None, change)
        case = self._cases.open(what, state.rows_seen, as_datetime(pulse.arrivals.last))
        pulse.is_silent = True
        pulse.silent_row = state.coverage.resumed_row = state.rows_seen
        self._announce([case])

    def acknowledge(self, incident: Incident, said: Acknowledgement) -> Incident:
        state, is_open = self.state, incident.end_time is None
        by_rows = [case for case in state.casebook.open if case.cause]
        is_by_rows = self._engine.manifest.time and incident in gravest_first(by_rows)
        time = as_datetime(state.closed_until or 0) if is_by_rows else self._now
        if said.expected and incident.kind == "silence" and not incident.acknowledged:
            start, end = incident.start_time, self._now if is_open else incident.end_time
            gap = ((end or start) - start).total_seconds()
            state.pulse.times.add(gap, (end or start).timestamp(), is_normal=True)
        return self._cases.acknowledge(incident, said, time)

    def reconsider(self) -> None:
        """The mutes have changed, or one has run out."""
        self._announce([])

    def start_again(self) -> None:
        """The history is of other measures, or of other windows. A silence is none the less one."""
        state, book = self.state, self.state.casebook
        for case in [each for each in book.open if each.incident.kind != "silence"]:
            self._cases.end(case, self._now, "new_baseline")
        book.settled, state.learning = [], True
        state.coverage = Coverage(resumed_row=state.rows_seen)
        self.changes.history, self.changes.forgets_history = None, True

    def _beat(self) -> None:
        state = self.state
        for case in [each for each in state.casebook.open if each.incident.kind == "silence"]:
            self._cases.end(case, self._now, "recovered")
        state.pulse.beat(self._now.timestamp(), state.learning)

    def _announce(self, shown: list[Case], past: datetime | None = None) -> None:
        """Live rows have `shown` some, unless they are replayed ones of that `past` time."""
        for case in shown:
            case.is_past &= past is not None
        self._cases.announce(self.state.settings.mute, past or self._now)

    def _holes(self, closed: ClosedWindow, next_time: float | None) -> tuple[Hole | None, bool]:
        """A silence that ended in the window; and whether any took a part of its period."""
        state, pulse, seconds = self.state, self.state.pulse, self.state.settings.window_seconds
        is_cut = closed.reason in ("settings", "silence")
        if closed.own_times is None or closed.is_stray.all():
            return None, is_cut
        hole = pulse.read(closed.sample.all_times[~closed.is_stray], seconds, state.learning)
        if closed.period and not state.learning:
            (start, end), last = closed.period, pulse.times.last or 0
            is_cut |= hole is not None and hole.end - max(hole.start, start) > hole.usual
            if closed.reason == "later_row" and pulse.is_hole((next_time or 0) - last, seconds):
                is_cut |= end - last > pulse.times.usual
        return hole, is_cut

    def _open_silence(self, hole: Hole, closed: ClosedWindow) -> Case | None:
        row = closed.sample.start + int((~closed.is_stray).nonzero()[0][hole.place])
        if row == self.state.pulse.silent_row:  # the wall clock has reported it
            return None
        what = Description("silence", None, None, silence_text(hole.end - hole.start, hole.usual))
        return self._cases.open(what, row, as_datetime(hole.start))


def _first_row(trouble: Trouble, faults: Faults, places: Ints) -> int:
    what, name = trouble
    return (
        int(faults.bad[name].mask[places].argmax()) if what == "bad" and name in faults.bad else 0
    )
