"""Which times of the week have rows, and so whether an empty period is a fault."""

from collections import defaultdict
from statistics import fmean, median, variance
from typing import NamedTuple

from pydantic import BaseModel

from osdre.checks.freshness.gaps import MARGIN

_HOUR = 3600
_KEPT_VISITS = 4
_TELLING_EVENTS, _TELLING_SHARE = 10, 0.1
"""So many bursts of rows, and so much of a usual period's rows, do not stay away by chance."""
_TELLING_SECONDS = 6 * _HOUR
"""Nor do the rows of so long a time, in whatever bursts they come."""


class Visit(NamedTuple):
    """One period or, of shorter ones, all those of one hour."""

    slot: int
    """Its time of the week."""
    fewest_rows: int
    longest_absence: int
    """The most empty periods in a row, up to one of its own."""


class Attendance(BaseModel):
    """The last four visits to each time of the week, by their start. Faults are not among them."""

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
        own = sorted(start for start, each in self.visits.items() if each.slot == visit.slot)
        for old in own[:-_KEPT_VISITS]:
            del self.visits[old]

    def fewest_rows(self, slot: int) -> int:
        """The fewest rows that a time of the week has had. A new one is like the one before it."""
        own = [visit.fewest_rows for visit in self.visits.values() if visit.slot == slot]
        return min(own or [visit.fewest_rows for visit in self.visits.values()][-1:] or [0])

    def is_fault(self, periods: int, missed_rows: int, missed_seconds: float) -> bool:
        """Whether a run of empty `periods` is a fault.

        In other weeks it has had at least `missed_rows`, which came in `missed_seconds` of it.
        """
        if not self.visits:
            return False
        usual = median(visit.fewest_rows for visit in self.visits.values())
        longest = max(visit.longest_absence for visit in self.visits.values())
        if missed_rows < max(_TELLING_EVENTS, _TELLING_SHARE * usual):
            return 0 < MARGIN * longest < periods
        return missed_seconds >= _TELLING_SECONDS or missed_rows >= _TELLING_EVENTS * self._burst()

    def _burst(self) -> float:
        """How many rows come as one, as the lines of an invoice do.

        It is the variance of a slot's rows over their mean (the Fano factor), in the median slot.
        """
        of_slot: dict[int, list[int]] = defaultdict(list)
        for visit in self.visits.values():
            of_slot[visit.slot].append(visit.fewest_rows)
        ratios = [variance(x) / fmean(x) for x in of_slot.values() if len(x) > 1 and any(x)]
        return median(ratios or [1])
