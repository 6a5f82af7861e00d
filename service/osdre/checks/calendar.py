"""What a date says of a stream: whether it is a holiday, and what part it has in its month."""

from collections.abc import Callable, Container
from datetime import date, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

from osdre.profiles.periods import as_datetime
from osdre.schemas.holidays import public_holidays
from osdre.schemas.monitors import MonitorSettings
from osdre.tables.convert.calendar import DAY

_MONTHS, LOOK_BACK_DAYS = 4, 250
"""A day has so many counterparts. Even the 31st has them within so many days."""
_ONE_DAY = timedelta(days=1)
_SATURDAY = 5
_LONGEST_DAY = 25 * 3600


class Calendar:
    """The days of a time zone, with its holidays."""

    def __init__(self, timezone: str, holidays: Container[date]) -> None:
        self._zone, self._holidays = ZoneInfo(timezone), holidays
        self.counterparts = lru_cache(16)(self._counterparts)

    @staticmethod
    def of(settings: MonitorSettings) -> "Calendar":
        given = settings.holidays or ()
        return _calendar(settings.timezone, given if isinstance(given, str) else frozenset(given))

    def day(self, start: float, end: float) -> date | None:
        """The date of a stretch of time, unless it is longer than a day."""
        if end - start > _LONGEST_DAY:
            return None
        return as_datetime((start + end) / 2).astimezone(self._zone).date()

    def is_holiday(self, day: date | None) -> bool:
        """So is a bridge day: the one working day between a holiday and other days off."""
        if day is None:
            return False
        neighbours = day - _ONE_DAY, day + _ONE_DAY
        is_bridge = self._is_working(day) and not any(map(self._is_working, neighbours))
        return day in self._holidays or is_bridge

    def holiday_seconds(self, start: float, end: float) -> float:
        """The length of the holidays on which a stretch of time lies, wholly or in part."""
        first, last = (as_datetime(time).astimezone(self._zone).date() for time in (start, end))
        count = min((last - first).days + 1, LOOK_BACK_DAYS)
        return DAY * sum(self.is_holiday(first + _ONE_DAY * days) for days in range(count))

    def _counterparts(self, day: date) -> list[list[int]]:
        """For each part that a day has in its month: the last days that had it, as ordinals."""
        parts: list[Callable[[date], bool]] = [
            lambda other: other.day == day.day,
            lambda other: (other + _ONE_DAY).day == 1,
            self._is_last_working_day,
        ]
        before = [day - _ONE_DAY * days for days in range(1, LOOK_BACK_DAYS)]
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


@lru_cache(maxsize=256)
def _calendar(timezone: str, holidays: str | frozenset[date]) -> Calendar:
    return Calendar(timezone, public_holidays(holidays) if isinstance(holidays, str) else holidays)
