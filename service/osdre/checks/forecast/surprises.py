"""What recurs on one day of each month, such as the rows of its end."""

from functools import reduce

import numpy as np

from osdre.arrays import Arrays, Floats, Ints
from osdre.checks.calendar import LOOK_BACK_DAYS
from osdre.checks.forecast.relayout import Relayout

_RECURRENCES = 3
"""What has come on so many of a day's counterparts is expected."""
_MAX_OF_A_DAY, _MAX_SURPRISES = 1000, 10_000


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
        others = ~today & (abs(self._days - day) < LOOK_BACK_DAYS)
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

    @classmethod
    def moved(cls, stored: Arrays, relayout: Relayout) -> Arrays:
        """What was `stored`, in another layout."""
        own = cls(stored)
        cells = relayout.new_places()[own._cells]
        kept = cells >= 0
        own._days, own._cells, own._errors = own._days[kept], cells[kept], own._errors[kept]
        return own.arrays()

    def _of_day(self, day: int, shape: tuple[int, ...]) -> Floats:
        errors, own = np.zeros(shape), self._days == day
        errors.flat[self._cells[own]] = self._errors[own]
        return errors


def widest(first: Floats, second: Floats) -> Floats:
    """The range that holds two others. Each is its lower ends, and then its upper ones."""
    return np.array([np.minimum(first[0], second[0]), np.maximum(first[1], second[1])])
