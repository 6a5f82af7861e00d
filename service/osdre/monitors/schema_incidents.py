"""Incidents about the form of rows. They need no history, and so do not wait for a window."""

from collections.abc import Iterable
from datetime import datetime

from osdre.alerts.tracker import MAX_OPEN, PLAIN, Case, Cases, Trouble
from osdre.checks.forecast.descriptions import Description
from osdre.monitors.refusals import Refusal
from osdre.monitors.state import State
from osdre.profiles.violations import SchemaViolations
from osdre.tables.messages import listed


class SchemaIncidents:
    """Opens and ends a `State`'s `schema` incidents."""

    def __init__(self, state: State, cases: Cases) -> None:
        self._state, self._cases, self._book = state, cases, state.casebook

    def unknown(self, troubles: Iterable[Trouble]) -> list[Trouble]:
        """Those that no incident accounts for."""
        cases = [*self._book.open, *self._book.settled]
        return [each for each in troubles if not any(each in case.troubles for case in cases)]

    def report(self, new: list[Trouble], row: int, time: datetime) -> Case | None:
        """What begins in one window has one cause, as when a column is renamed."""
        troubles = troubles_of(self._state.trouble)
        case = next((each for each in self._book.open if self._is_growing(each)), None)
        own = [each for each in troubles if each in new or (case and each in case.troubles)]
        what = Description("schema", own[0][1], None, _describe(own))
        if case:
            self._cases.redescribe(case, what)
        elif len(self._book.open) < MAX_OPEN:
            case = self._cases.open(what, row, time)
        else:
            return None
        # An added column breaks nothing, and soon is normal.
        case.troubles, case.strength = own, 1 if own[0][0] == "extra" else PLAIN
        return case

    def refused(self, what: str, refusal: Refusal, time: datetime) -> Case | None:
        """Rows have been turned away. `what` says which, and opens the incident's sentence."""
        state = self._state
        trouble: Trouble = "refused", refusal.column or ""
        state.is_refusing_again |= state.refused_row not in (None, state.rows_seen)
        state.refused_row = state.rows_seen
        for case in self._book.open:
            if trouble in case.troubles:
                return case
        if len(self._book.open) >= MAX_OPEN:
            return None
        told = Description("schema", refusal.column, None, f"{what}: {refusal.words}")
        return self._cases.open(told, state.rows_seen, time, troubles=[trouble])

    def accepted(self, time: datetime) -> None:
        """Where good and bad batches alternate, it takes a whole window to show a repair."""
        if not self._state.is_refusing_again:
            for case in [each for each in self._book.open if each.is_refusal]:
                self._cases.end(case, time, "recovered")

    def judge(
        self, trouble: SchemaViolations, start_row: int, start: datetime, now: datetime
    ) -> None:
        """A window has closed, with that `trouble`."""
        state, seen = self._state, set(troubles_of(trouble))
        if state.refused_row is not None and state.refused_row <= start_row:
            state.refused_row, state.is_refusing_again = None, False

        def goes_on(case: Case) -> bool:
            is_refusing = case.is_refusal and state.refused_row is not None
            return is_refusing or not seen.isdisjoint(case.troubles)

        for case in [each for each in self._book.open if each.troubles]:
            if not goes_on(case):
                self._cases.end(case, now if case.is_refusal else start, "recovered")
            elif case.has_lasted and not case.is_refusal:
                self._cases.end(case, start, "lasted")
        for case in [each for each in self._book.settled if each.troubles]:
            if goes_on(case):
                case.windows, case.seconds = 0, 0

    def _is_growing(self, case: Case) -> bool:
        is_recent = case.incident.start_row >= self._state.window_row
        is_seen = case.incident.acknowledged or case.incident.muted or case.is_refusal
        return bool(case.troubles) and is_recent and not is_seen


def troubles_of(trouble: SchemaViolations) -> list[Trouble]:
    """The gravest first."""
    found: list[Trouble] = [("absent", name) for name in trouble.absent]
    found += [("bad", name) for name in trouble.bad]
    return found + [("extra", name) for name in trouble.extra]


def _describe(troubles: list[Trouble]) -> str:
    """It names columns and no cells, since an incident's words leave the service."""
    parts = []
    for kind, words in ("absent", "absent:"), ("bad", "bad cells in"), ("extra", "added:"):
        if names := [name for what, name in troubles if what == kind]:
            parts.append(f"{words} {listed(names)}")
    return "; ".join(parts)
