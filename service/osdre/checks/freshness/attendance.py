"""Which times of the week have rows, and so whether an empty period is a fault."""

from statistics import median
from typing import NamedTuple

from pydantic import BaseModel

from osdre.checks.freshness.gaps import KEPT_DAYS, MARGIN
from osdre.tables.convert.calendar import DAY

_HOUR = 3600
_LEAST_VISITS = 8
_TELLING_ROWS, _TELLING_SHARE = 10, 0.1
"""So many rows, and so much of a usual period's, do not all stay away by chance."""


class Visit(NamedTuple):
    """One period or, of shorter ones, all those of one hour."""

    slot: int
    """Its time of the week."""
    fewest_rows: int
    longest_absence: int
    """The most empty periods in a row, up to one of its own."""


class Attendance(BaseModel):
    """The visits of the last four weeks, by their start. Faults are not among them."""

    visits: dict[int, Visit] = {}

    def note(self, start: float, end: float, visit: Visit) -> None:
        """Note one period. A period of an hour or more that is noted again has been revised."""
        key = int(start)
        if end - start < _HOUR:
            key -= key % _HOUR
            if other := self.visits.get(key):
                fewest = min(visit.fewest_rows, other.fewest_rows)
                visit = Visit(visit.slot, fewest, max(visit.longest_absence, other.longest_absence))
        self.visits[key] = visit
        oldest = key - KEPT_DAYS * DAY
        while len(self.visits) > _LEAST_VISITS and (first := next(iter(self.visits))) < oldest:
            del self.visits[first]

    def fewest_rows(self, slot: int) -> int:
        """The fewest rows that a time of the week has had. A new one is like the one before it."""
        own = [visit.fewest_rows for visit in self.visits.values() if visit.slot == slot]
        return min(own or [visit.fewest_rows for visit in self.visits.values()][-1:] or [0])

    def is_fault(self, periods: int, missed_rows: int) -> bool:
        """Whether a run of empty `periods`, which usually have `missed_rows`, is a fault."""
        if not self.visits:
            return False
        usual = median(visit.fewest_rows for visit in self.visits.values())
        longest = max(visit.longest_absence for visit in self.visits.values())
        is_telling = missed_rows >= max(_TELLING_ROWS, _TELLING_SHARE * usual)
        return is_telling or 0 < MARGIN * longest < periods
