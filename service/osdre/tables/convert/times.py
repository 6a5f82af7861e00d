"""A time column → UTC epoch seconds."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from osdre.arrays import Bools, Floats
from osdre.tables.convert.cells import (
    TEXT,
    first_row,
    in_seconds,
    is_number,
    share_matching,
    simplify,
)
from osdre.tables.convert.numeric import NUMBER, to_numbers
from osdre.tables.messages import cell_error, quoted
from osdre.tables.names import locate

_TIMESTAMP = (
    r"(?i)^(?:(?P<year>\d{4})[-/.](?P<month>\d\d?)(?:[-/.](?P<day>\d\d?))?"
    r"|(?P<first>\d\d?)[-/.](?P<second>\d\d?)[-/.](?P<year_last>\d{4}))"
    r"(?:(?:T|,? +)(?P<hours>[01]?\d|2[0-3]):(?P<minutes>[0-5]\d)"
    r"(?::(?P<seconds>(?:[0-5]\d|60)(?:\.\d+)?))? ?(?P<half>[AP]M)?"
    r" ?(?:Z|UTC|GMT)?(?:(?P<sign>[+-])(?P<zone_hours>[01]\d):?(?P<zone_minutes>[0-5]\d)?)?)?$"
)
_USE_ISO = "write times as in 2024-01-31T09:30:00Z, or as epoch seconds"
_LATEST_SECONDS = 1e11
"""The year 5138 in seconds, but 1973 in milliseconds: larger epochs are in a finer unit."""


def read_times(table: pa.Table, name: str) -> Floats:
    """Each row's time in seconds since 1970. A time with no zone is UTC."""
    header = table.column_names
    (position,) = locate([name], header, known=header if name in header else ())
    cells = simplify(name, table.column(position))
    if (row := first_row(cells.is_null(nan_is_null=True))) >= 0:
        raise cell_error(name, row, "the time is missing; fill it in or remove the row")
    if pa.types.is_timestamp(cells.type):
        return np.array(in_seconds(cells), dtype=np.float64)
    if not is_number(cells) and share_matching(cells, NUMBER) < 1:
        return _from_text(name, cells)
    values = to_numbers(name, cells)
    days = compact_dates(values)
    return epoch_seconds(values) if days is None else days


def epoch_seconds(values: Floats) -> Floats:
    """Epochs in seconds, milliseconds, microseconds or nanoseconds, told apart by their size."""
    finer = np.searchsorted(_LATEST_SECONDS * np.array([1, 1e3, 1e6]), np.abs(values), "right")
    return np.asarray(values / 1e3**finer)


def compact_dates(values: Floats) -> Floats | None:
    """The epoch seconds of numbers such as 20240131, if every one of them is a date."""
    if not np.all((values >= 1900_01_01) & (values <= 2100_12_31) & (values % 1 == 0)):
        return None
    seconds, exists = _midnights(values // 10_000, values // 100 % 100, values % 100)
    return seconds if exists.all() else None


def _from_text(name: str, text: pa.Array) -> Floats:
    parts = pc.extract_regex(text, _TIMESTAMP)
    if (row := first_row(parts.is_null())) >= 0:
        raise cell_error(name, row, f"{quoted(text[row].as_py())} is not a time; {_USE_ISO}")

    def number(part: str, default: str = "0") -> Floats:
        digits = parts.field(part)
        filled = pc.if_else(pc.equal(digits, ""), pa.scalar(default, TEXT), digits)
        return np.asarray(filled.cast(pa.float64()))

    def word(part: str, expected: str) -> Bools:
        return np.asarray(pc.equal(pc.utf8_upper(parts.field(part)), expected))

    day, month = _day_and_month(name, text, number("first"), number("second"))
    year_first = word("year_last", "")
    midnight, exists = _midnights(
        number("year") + number("year_last"),
        np.where(year_first, number("month"), month),
        np.where(year_first, number("day", default="1"), day),
    )
    if not exists.all():
        row = int(exists.argmin())
        raise cell_error(name, row, f"{quoted(text[row].as_py())} is not a date; {_USE_ISO}")
    hours = np.where(word("half", ""), number("hours"), number("hours") % 12)
    hours += 12 * word("half", "PM")
    zone = np.where(word("sign", "-"), -1, 1) * (60 * number("zone_hours") + number("zone_minutes"))
    minutes = 60 * hours + number("minutes") - zone
    return np.asarray(midnight + 60 * minutes + number("seconds"))


def _day_and_month(
    name: str, text: pa.Array, first: Floats, second: Floats
) -> tuple[Floats, Floats]:
    """One number above 12, anywhere in the column, settles the order for all of it."""
    if (first > 12).any():
        return first, second
    if (second > 12).any() or (first == second).all():
        return second, first
    row = int((first != second).argmax())
    problem = f"{quoted(text[row].as_py())} could have the day or the month first; {_USE_ISO}"
    raise cell_error(name, row, problem)


def _midnights(year: Floats, month: Floats, day: Floats) -> tuple[Floats, Bools]:
    """The epoch seconds of each date, and whether the calendar has it."""
    months = (12 * (year - 1970) + month - 1).astype(np.int64).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (day - 1).astype(np.int64)
    exists = (month >= 1) & (month <= 12) & (days.astype("datetime64[M]") == months)
    return days.astype("datetime64[s]").astype(np.float64), exists
