"""The life of incidents: they open, are told to someone, are acknowledged, and end."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel

from osdre.checks.forecast.causes import Cause
from osdre.checks.forecast.descriptions import Description
from osdre.schemas.events import Occurrence
from osdre.schemas.incidents import Acknowledgement, Ending, Incident, Kind, Mute
from osdre.tables.convert.calendar import DAY

Trouble = tuple[Literal["absent", "bad", "extra", "refused"], str]
"""What is wrong with the form of rows, and in which column. A refusal may name none."""

PLAIN = 1e9
"""The strength of an incident that is a fact, and no estimate."""
MAX_OPEN = 50
_MAX_LASTING_DAYS, _SETTLED_DAYS = 7, 28
_WINDOWS_A_DAY, _MAX_LASTING_WINDOWS = 24, 2000
"""A stream of short windows, or one without a clock, need not wait for days."""
_CHANGE_LETTERS = 500


class Loss(BaseModel):
    """By how much a metric was worse than expected, and the latest window that showed it."""

    metric: str
    size: float
    row: int


class Case(BaseModel):
    """An incident, with what is needed to follow it."""

    incident: Incident
    strength: float = PLAIN
    """Its highest score, over the threshold."""
    windows: int = 0
    seconds: float = 0
    """Its age in the stream. That starts again when it is settled."""
    is_past: bool = False
    """Whether only replayed rows have shown it."""
    is_announced: bool = False
    is_adopted: bool = False
    """Whether the forecast has taken it for normal."""
    cause: Cause | None = None
    watched: tuple[int, int] | None = None
    """The stratum and the share that its page draws."""
    troubles: list[Trouble] = []
    loss: Loss | None = None

    @property
    def is_refusal(self) -> bool:
        """Whether it is about rows that were turned away. Lost rows never become normal."""
        return any(what == "refused" for what, _ in self.troubles)

    @property
    def has_lasted(self) -> bool:
        """One that is barely an incident takes a day, and one twice as strong four."""
        days = self.strength**2
        if self.windows >= min(_WINDOWS_A_DAY * days, _MAX_LASTING_WINDOWS):
            return True
        return self.windows > 1 and self.seconds >= min(days, _MAX_LASTING_DAYS) * DAY

    @property
    def is_forgotten(self) -> bool:
        return self.seconds > _SETTLED_DAYS * DAY or self.windows > _SETTLED_DAYS * _WINDOWS_A_DAY


class Casebook(BaseModel):
    """A monitor's incidents that still matter. It is part of the monitor's stored state."""

    open: list[Case] = []
    settled: list[Case] = []
    """Those that have become normal. When one is repaired after all, that is no new incident."""
    totals: dict[Kind, int] = {}
    repaired: list[Case] = []
    """The last few losses that have ended. In late labels of earlier windows they are no news."""
    judged_row: int = 0
    """Labels of windows before this row, such as an earlier model's, open no incident."""

    def paging(self) -> list[Incident]:
        """Those that are waiting for a person."""
        live = (case.incident for case in self.open if not case.is_past)
        return [incident for incident in live if not (incident.muted or incident.acknowledged)]


def gravest_first(cases: Sequence[Case]) -> list[Incident]:
    return [case.incident for case in sorted(cases, key=lambda case: -case.strength)]


class Cases:
    """Changes a casebook in place, and notes what is to be stored and what is to be told."""

    def __init__(
        self, book: Casebook, changed: dict[int, Incident], events: list[Occurrence]
    ) -> None:
        self.book, self._changed, self._events = book, changed, events

    def open(self, what: Description, row: int, time: datetime, **details: object) -> Case:
        """`details` are fields of the case. It is past until a live row has shown it."""
        totals = self.book.totals
        totals[what.kind] = totals.get(what.kind, 0) + 1
        incident = Incident(id=sum(totals.values()), start_row=row, start_time=time, **_told(what))
        case = Case.model_validate({"incident": incident, "is_past": True, **details})
        self.book.open.append(case)
        self._changed[incident.id] = incident
        return case

    def redescribe(self, case: Case, what: Description) -> None:
        self._update(case, **_told(what))

    def announce(self, mutes: Sequence[Mute], now: datetime) -> None:
        """Tell of each open incident once, unless it is muted, seen already, or of the past."""
        for case in self.book.open:
            if (muted := any(m.covers(case.incident, now) for m in mutes)) != case.incident.muted:
                self._update(case, muted=muted)
            if not (case.is_announced or case.is_past or muted or case.incident.acknowledged):
                case.is_announced = True
                self._events.append(("incident.opened", case.incident))

    def age(self, seconds: float) -> None:
        """By one window."""
        for case in [*self.book.open, *self.book.settled]:
            case.windows += 1
            case.seconds += seconds

    def end(self, case: Case, time: datetime, ending: Ending) -> None:
        self._update(case, end_time=max(time, case.incident.start_time), ending=ending)
        self.book.open.remove(case)
        if ending in ("expected", "lasted") and (case.cause or case.troubles or case.loss):
            case.windows, case.seconds = 0, 0
            self.book.settled = [*self.book.settled[-MAX_OPEN:], case]
        if case.is_announced:
            self._events.append(("incident.resolved", case.incident))

    def acknowledge(self, incident: Incident, said: Acknowledgement, time: datetime) -> Incident:
        """`incident` is as it is stored. It may have ended already.

        To expect a refusal does not make the rows acceptable, so that incident stays open.
        """
        is_it = (case for case in self.book.open if case.incident.id == incident.id)
        case = next(is_it, None) or Case(incident=incident)
        self._update(case, acknowledged=True, note=said.note or incident.note)
        if said.expected and incident.end_time is None and not case.is_refusal:
            self.end(case, time, "expected")
        return case.incident

    def _update(self, case: Case, **fields: object) -> None:
        case.incident = self._changed[case.incident.id] = case.incident.model_copy(update=fields)


def _told(what: Description) -> dict[str, Any]:
    return what._replace(change=what.change[:_CHANGE_LETTERS])._asdict()
