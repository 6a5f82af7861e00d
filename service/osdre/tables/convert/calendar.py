"""Numbers that stand for times: epochs, digits such as 20240131093000, and spreadsheets' days."""

import numpy as np

from osdre.arrays import Bools, Floats
from osdre.tables.names import words
from osdre.tables.schema import TimeUnit

FIRST_YEAR, LAST_YEAR = 1900, 2100
DAY = 86_400
YEAR_1980 = 315_532_800
CALENDAR_PARTS = {"hour": 24, "weekday": 7, "month": 12}
YEARS_2_TO_9998 = -62_104_060_800, 253_370_764_800
"""The epoch seconds that Python can show in any time zone."""
DATE_WORDS = frozenset({"date", "datetime", "day", "datum", "fecha"})
MONTH_WORDS = DATE_WORDS | {"month", "period", "yearmonth", "ym", "yyyymm"}
TIME_WORDS = frozenset(
    {"time", "timestamp", "ts", "date", "datetime", "epoch", "unix", "at", "created"}
)

_COUNTER_WORDS = {"step", "steps", "tick", "index", "row", "iteration", "seq", "frame", "counter"}
_DURATION_WORDS = {"s", "sec", "secs", "second", "seconds", "ms", "elapsed"}
_SHEET_1970, _SHEET_1980, _SHEET_2040, _SHEET_9999 = 25_569, 29_221, 51_136, 2_958_465
"""Spreadsheets count days from the end of 1899."""
_LONGEST_SPAN = 15 * 365
"""Days. Under a name that says nothing, values spread wider are taken for something else."""
_EPOCH_TICKS = np.array([1, 1e3, 1e6, 1e9])
_EPOCH_STEPS = 1e11 * _EPOCH_TICKS[:-1]
"""1e11 is the year 5138 in seconds, but 1973 in milliseconds: larger epochs are in a finer unit."""
_CLOCK_DIGITS = (0, 2, 4, 6, 9)
"""After the date come none, or hours, minutes, seconds and milliseconds."""


def epoch_seconds(values: Floats) -> Floats:
    """Epochs in seconds, milliseconds, microseconds or nanoseconds, told apart by their size."""
    sizes = np.abs(values)
    finest = _EPOCH_STEPS.searchsorted(np.fmax.reduce(sizes, initial=0), "right")
    coarsest = _EPOCH_STEPS.searchsorted(np.fmin.reduce(sizes, initial=np.inf), "right")
    if finest == coarsest:  # as is usual, which spares a search for each
        return np.asarray(values / _EPOCH_TICKS[finest])
    return np.asarray(values / _EPOCH_TICKS[_EPOCH_STEPS.searchsorted(sizes, "right")])


def compact_times(values: Floats) -> Floats:
    """The epoch seconds of 20240131, 2024013109, … 20240131093000123. NaN for any other number."""
    seconds = np.full(len(values), np.nan)
    least, most = np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)
    for digits in _CLOCK_DIGITS:
        low, high = FIRST_YEAR * 10.0 ** (digits + 4), (LAST_YEAR + 1) * 10.0 ** (digits + 4)
        if most < low or least >= high:
            continue
        rows = np.flatnonzero((values >= low) & (values < high))
        date, clock = np.divmod(values[rows], 10.0**digits)
        hours, rest = np.divmod(clock * 10.0 ** (6 - digits), 10_000)
        minutes, rest = np.divmod(rest, 100)
        midnight, exists = midnights(date // 10_000, date // 100 % 100, date % 100)
        # Only seconds have fractions. 60 is a leap second.
        exists &= (hours < 24) & (minutes < 60) & (rest < 61) & ((clock % 1 == 0) | (digits >= 6))
        seconds[rows] = np.where(exists, midnight + 3600 * hours + 60 * minutes + rest, np.nan)
    return seconds


def are_periods(values: Floats, per_year: int) -> bool:
    """Whether each is a year and then a period's number, as 202401 is with 12 or 53 a year."""
    scale = 10 ** len(str(per_year))
    if values.min() < FIRST_YEAR * scale or values.max() >= (LAST_YEAR + 1) * scale:
        return False
    period = values % scale
    return bool(np.all((period >= 1) & (period <= per_year) & (period % 1 == 0)))


def are_day_numbers(name: str, values: Floats) -> bool:
    """Whether the values could be a spreadsheet's dates, and the name does not speak against it."""
    if not _SHEET_1980 <= values.min() <= values.max() <= _SHEET_2040:
        return False
    named = set(words(name))
    if named & (_COUNTER_WORDS | _DURATION_WORDS):
        return False
    return bool(named & DATE_WORDS or np.ptp(values) <= _LONGEST_SPAN)


def named_unit(name: str, values: Floats) -> TimeUnit | None:
    """The unit that a column's name vouches for. A single row is enough to tell."""
    named = set(words(name))
    if named & DATE_WORDS and are_day_numbers(name, values):
        return "days"
    return "months" if named & MONTH_WORDS and are_periods(values, 12) else None


def likely_unit(name: str, values: Floats) -> TimeUnit | None:
    """The unit of a whole reference's times. A batch may be a counter that is passing through."""
    if unit := named_unit(name, values):
        return unit
    # From 2030 on, an epoch here and there also reads as a date and an hour.
    if _have_ten_digits(values) and np.isnan(compact_times(values)).mean() > 0.5:
        return "seconds"
    if are_periods(values, 12) and _COUNTER_WORDS.isdisjoint(words(name)):
        return "months"
    steps = np.unique(np.diff(np.sort(values)))
    counts = len(steps) == 1 and steps[0] % 1 == 0 and TIME_WORDS.isdisjoint(words(name))
    return "days" if are_day_numbers(name, values) and not counts else None


def in_unit(values: Floats, unit: TimeUnit | None) -> Floats | None:
    """Epoch seconds, unless the values cannot be in that unit."""
    if unit == "seconds" and _have_ten_digits(values):
        return values
    if unit == "months" and are_periods(values, 12):
        return midnights(values // 100, values % 100, np.ones_like(values))[0]
    if unit == "days" and values.max() <= _SHEET_9999:
        # Spreadsheets keep milliseconds. Unrounded, 9:00 could fall just short of its hour.
        return np.round((values - _SHEET_1970) * DAY, 3)
    return None


def fit_unit(values: Floats, unit: TimeUnit | None) -> Bools:
    """Which values can be in that unit."""
    if unit == "months":
        year, month = np.divmod(values, 100)
        return (year >= FIRST_YEAR) & (year <= LAST_YEAR) & np.isin(month, range(1, 13))
    return values <= _SHEET_9999 if unit == "days" else np.ones(len(values), bool)


def _have_ten_digits(values: Floats) -> bool:
    return bool(1e9 <= values.min() <= values.max() < 1e10)


def midnights(year: Floats, month: Floats, day: Floats) -> tuple[Floats, Bools]:
    """The epoch seconds of each date, and whether the calendar has it."""
    months = (12 * (year - 1970) + month - 1).astype(np.int64).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (day - 1).astype(np.int64)
    exists = (month >= 1) & (month <= 12) & (days.astype("datetime64[M]") == months)
    return days.astype("datetime64[s]").astype(np.float64), exists


def calendar_part(name: str, seconds: Floats) -> Floats:
    """One of `CALENDAR_PARTS`, in UTC and counted from 0. A week begins on Monday."""
    if name == "month":
        months = np.nan_to_num(seconds).astype("datetime64[s]").astype("datetime64[M]")
        return np.where(np.isnan(seconds), np.nan, months.astype(int) % 12)
    return seconds // 3600 % 24 if name == "hour" else (seconds // DAY + 3) % 7
