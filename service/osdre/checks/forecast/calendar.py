"""What the date says of a window: holidays, and what recurs on one day of each month."""

from collections.abc import Callable, Container
from datetime import date, timedelta
from functools import lru_cache, reduce

import numpy as np

from osdre.arrays import Arrays, Floats, Ints
from osdre.schemas.holidays import public_holidays
from osdre.schemas.monitors import MonitorSettings

_ONE_DAY = timedelta(days=1)
_SATURDAY = 5
_MONTHS, _RECURRENCES = 4, 3
"""What has come on such a day in three of the last four months is expected."""
_KEPT_DAYS = 250
"""The 31st comes four times in so many."""
_MAX_OF_A_DAY, _MAX_SURPRISES = 1000, 10_000


class Calendar:
    """The working days and the holidays of a monitor's settings."""

    def __init__(self, holidays: Container[date] = ()) -> None:
        self._holidays = holidays
        self.counterparts = lru_cache(1)(self._counterparts)

    @staticmethod
    def of(settings: MonitorSettings) -> "Calendar":
        given = settings.holidays
        return _calendar(given if isinstance(given, str) else frozenset(given or ()))

    def is_holiday(self, day: date) -> bool:
        """So is a bridge day: the one working day between a holiday and other days off."""
        neighbours = day - _ONE_DAY, day + _ONE_DAY
        is_bridge = self._is_working(day) and not any(map(self._is_working, neighbours))
        return day in self._holidays or is_bridge

    def _counterparts(self, day: date) -> list[list[int]]:
        """For each part that a day has in its month: the last days that had it, as ordinals."""
        parts: list[Callable[[date], bool]] = [
            lambda other: other.day == day.day,
            lambda other: (other + _ONE_DAY).day == 1,
            self._is_last_working_day,
        ]
        before = [day - _ONE_DAY * back for back in range(1, min(_KEPT_DAYS, day.toordinal()))]
        return [
            [each.toordinal() for each in filter(has_part, before)][:_MONTHS]
            for has_part in parts
            if has_part(day)
        ]

    def _is_working(self, day: date) -> bool:
        return day.weekday() < _SATURDAY and day not in self._holidays

    def _is_last_working_day(self, day: date) -> bool:
        following = day + _ONE_DAY
        while following.month == day.month and not self._is_working(following):
            following += _ONE_DAY
        return self._is_working(day) and following.month != day.month


@lru_cache(maxsize=64)
def _calendar(holidays: str | frozenset[date]) -> Calendar:
    return Calendar(public_holidays(holidays) if isinstance(holidays, str) else holidays)


class Surprises:
    """The errors that made the incidents of the last months, by day, to tell which ones recur.

    A cell is one place in a flat array of (strata, shares).
    """

    def __init__(self, stored: Arrays) -> None:
        self._days, self._cells = stored["surprise places"].reshape(2, -1)
        self._errors = stored["surprise errors"]

    @staticmethod
    def fresh() -> Arrays:
        return {"surprise places": np.zeros(0, np.int32), "surprise errors": np.zeros(0, "f4")}

    def arrays(self) -> Arrays:
        places = np.array([self._days, self._cells], np.int32)
        return {"surprise places": places, "surprise errors": self._errors.astype(np.float32)}

    def add(self, day: int, cells: Ints, errors: Floats) -> None:
        """The `cells` come with the clearest first. Each keeps its largest error of the day."""
        today = self._days == day
        cells, errors = np.r_[self._cells[today], cells], np.r_[self._errors[today], errors]
        cells, errors = cells[: 2 * _MAX_OF_A_DAY], errors[: 2 * _MAX_OF_A_DAY]
        largest = np.argsort(-np.abs(errors), kind="stable")
        own = np.sort(largest[np.unique(cells[largest], return_index=True)[1]])[:_MAX_OF_A_DAY]
        others = ~today & (abs(self._days - day) < _KEPT_DAYS)
        self._days = np.r_[self._days[others], np.full(len(own), day)][-_MAX_SURPRISES:]
        self._cells = np.r_[self._cells[others], cells[own]][-_MAX_SURPRISES:]
        self._errors = np.r_[self._errors[others], errors[own]][-_MAX_SURPRISES:]

    def recurring(self, counterparts: list[list[int]], shape: tuple[int, ...]) -> Floats | None:
        """The least and the greatest errors that are normal on a day, if any has recurred."""
        known, found = set(np.unique(self._days).tolist()), []
        for days in counterparts:
            if len(known.intersection(days)) >= _RECURRENCES:
                errors = np.array([self._of_day(day, shape) for day in days])
                has_recurred = np.sum([errors < 0, errors > 0], axis=1) >= _RECURRENCES
                found.append(has_recurred * np.array([errors.min(axis=0), errors.max(axis=0)]))
        return reduce(widest, found) if found else None

    def move(self, new_cells: Ints) -> None:
        """Give each cell its place in another layout, where -1 is none."""
        cells = new_cells[self._cells]
        kept = cells >= 0
        self._days, self._cells, self._errors = self._days[kept], cells[kept], self._errors[kept]

    def _of_day(self, day: int, shape: tuple[int, ...]) -> Floats:
        errors, own = np.zeros(shape), self._days == day
        errors.flat[self._cells[own]] = self._errors[own]
        return errors


def widest(first: Floats, second: Floats) -> Floats:
    """The range that holds two others. Each is its lower ends, and then its upper ones."""
    return np.array([np.minimum(first[0], second[0]), np.maximum(first[1], second[1])])
