"""Incidents about the form of rows. They need no history, and so do not wait for a window."""

from collections.abc import Iterable
from datetime import datetime

from osdre.errors import OsdreError
from osdre.incidents.cases import MAX_OPEN, PLAIN, Case, Cases, Trouble
from osdre.incidents.descriptions import Description
from osdre.monitors.state import State
from osdre.monitors.trouble import SchemaTrouble
from osdre.tables.messages import encodable, listed, quoted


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
        state, troubles = self._state, troubles_of(self._state.trouble)
        case = next((each for each in self._book.open if self._is_growing(each)), None)
        own = [each for each in troubles if each in new or (case and each in case.troubles)]
        what = Description("schema", own[0][1], None, _describe(own, state.trouble))
        if case:
            self._cases.redescribe(case, what)
        elif len(self._book.open) < MAX_OPEN:
            case = self._cases.open(what, row, time)
        else:
            return None
        # An added column breaks nothing, and soon is normal.
        case.troubles, case.strength = own, 1 if own[0][0] == "extra" else PLAIN
        return case

    def refused(
        self, error: OsdreError, time: datetime, what: str = "batches are refused"
    ) -> Case | None:
        state, trouble = self._state, _refusal(error)
        state.is_refusing_again |= state.refused_row not in (None, state.rows_seen)
        state.refused_row = state.rows_seen
        for case in [*self._book.open, *self._book.settled]:
            if trouble in case.troubles:
                return case
        if len(self._book.open) >= MAX_OPEN:
            return None
        told = Description("schema", trouble[1] or None, None, encodable(f"{what}: {error}"))
        return self._cases.open(told, state.rows_seen, time, troubles=[trouble])

    def accepted(self, time: datetime) -> None:
        """Where good and bad batches alternate, it takes a whole window to show a repair."""
        if not self._state.is_refusing_again:
            for case in [each for each in self._book.open if _is_refusal(each)]:
                self._cases.end(case, time, "recovered")

    def judge(self, trouble: SchemaTrouble, start_row: int, start: datetime, now: datetime) -> None:
        """A window has closed, with that `trouble`."""
        state, seen = self._state, set(troubles_of(trouble))
        if state.refused_row is not None and state.refused_row <= start_row:
            state.refused_row, state.is_refusing_again = None, False

        def goes_on(case: Case) -> bool:
            is_refusing = _is_refusal(case) and state.refused_row is not None
            return is_refusing or not seen.isdisjoint(case.troubles)

        for case in [each for each in self._book.open if each.troubles]:
            if not goes_on(case):
                self._cases.end(case, now if _is_refusal(case) else start, "recovered")
            elif case.has_lasted and not _is_refusal(case):  # lost rows never become normal
                self._cases.end(case, start, "lasted")
        for case in [each for each in self._book.settled if each.troubles]:
            if goes_on(case):
                case.windows, case.seconds = 0, 0
            elif _is_refusal(case):
                self._book.settled.remove(case)

    def _is_growing(self, case: Case) -> bool:
        is_recent = case.incident.start_row >= self._state.window_row
        is_seen = case.incident.acknowledged or case.incident.muted or _is_refusal(case)
        return bool(case.troubles) and is_recent and not is_seen


def troubles_of(trouble: SchemaTrouble) -> list[Trouble]:
    """The gravest first."""
    found: list[Trouble] = [("absent", name) for name in trouble.absent]
    found += [("bad", name) for name in trouble.bad]
    return found + [("extra", name) for name in trouble.extra]


def _refusal(error: OsdreError) -> Trouble:
    return "refused", encodable(error.column or "")[:200]


def _is_refusal(case: Case) -> bool:
    return any(what == "refused" for what, _ in case.troubles)


def _describe(troubles: list[Trouble], found: SchemaTrouble) -> str:
    absent, bad, extra = (
        [name for what, name in troubles if what == each] for each in ("absent", "bad", "extra")
    )
    parts = [f"absent: {listed(absent)}"] if absent else []
    for name in bad:
        example = found.bad[name].example
        parts.append(
            f"bad cells in {quoted(name)}" + f", such as {quoted(example)}" * bool(example)
        )
    return "; ".join([*parts, *[f"added: {listed(extra)}"] * bool(extra)])
