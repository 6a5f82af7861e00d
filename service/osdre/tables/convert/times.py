"""A time column → UTC epoch seconds."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from osdre.arrays import Bools, Floats
from osdre.tables.convert import calendar
from osdre.tables.convert.cells import (
    TEXT,
    first_row,
    in_seconds,
    is_number,
    share_matching,
    simplify,
    with_ordinary_spaces,
)
from osdre.tables.convert.numeric import NUMBER, to_numbers
from osdre.tables.messages import cell_error, quoted
from osdre.tables.names import locate
from osdre.tables.schema import TimeUnit

_TIMESTAMP = (
    r"(?i)^(?:(?P<year>\d{4})[-/.](?P<month>\d\d?)(?:[-/.](?P<day>\d\d?))?"
    r"|(?P<first>\d\d?)[-/.](?P<second>\d\d?)[-/.](?P<year_last>\d{4}))"
    r"(?:(?:T|,? +)(?P<hours>[01]?\d|2[0-3])(?::(?P<minutes>[0-5]\d)"
    r"(?::(?P<seconds>(?:[0-5]\d|60)(?:\.\d+)?)?)?)? ?(?P<half>[AP]M)?"
    r" ?(?:Z|UTC|GMT)?(?:(?P<sign>[+-])(?P<zone_hours>[01]\d):?(?P<zone_minutes>[0-5]\d)?)?)?$"
)
_USE_ISO = "write times as in 2024-01-31T09:30:00Z, or as epoch seconds"
_COMPACT = r"^(\d{4})(\d\d)(\d\d)[Tt _-](\d\d):?(\d\d)(?::?(\d\d))?"
"""ISO 8601's basic format, as in 20240131T093000Z, and its cousins in file names."""
_ISO_TYPES = pa.timestamp("us"), pa.timestamp("us", "UTC")
_NEARLY_ALL = 0.9
"""Where so many numbers are dates, the rest are wrong dates and not epochs."""


def read_times(table: pa.Table, name: str, unit: TimeUnit | None = None) -> Floats:
    """Each row's time in seconds since 1970. A time with no zone is UTC.

    `unit` is a schema's `time_unit`. Without it, small numbers are days or months only if the
    column's name says so.
    """
    cells = _cells(table, name)
    if pa.types.is_timestamp(cells.type):
        return np.array(in_seconds(cells), dtype=np.float64)
    if not _are_numbers(cells):
        return _from_text(name, with_ordinary_spaces(cells).fill_null(""))
    values = to_numbers(name, cells)
    if not len(values):
        return values
    if (seconds := calendar.in_unit(values, unit or calendar.named_unit(name, values))) is not None:
        return seconds
    seconds = calendar.compact_times(values)
    is_date = ~np.isnan(seconds)
    if is_date.all():
        return seconds
    if is_date.mean() > _NEARLY_ALL:
        row = int(is_date.argmin())
        raise cell_error(name, row, f"{quoted(cells[row].as_py())} is not a date; {_USE_ISO}")
    return calendar.epoch_seconds(values)


def time_unit(reference: pa.Table, name: str) -> TimeUnit | None:
    """The unit in which a reference counts its times, if its later rows need to be told."""
    cells = _cells(reference, name)
    if pa.types.is_timestamp(cells.type) or not _are_numbers(cells):
        return None
    return calendar.likely_unit(name, to_numbers(name, cells))


def _cells(table: pa.Table, name: str) -> pa.Array:
    header = table.column_names
    (position,) = locate([name], header, known=header if name in header else ())
    cells = simplify(name, table.column(position))
    if (row := first_row(cells.is_null(nan_is_null=True))) >= 0:
        raise cell_error(name, row, "the time is missing; fill it in or remove the row")
    return cells


def _are_numbers(cells: pa.Array) -> bool:
    return is_number(cells) or all(share_matching(c, NUMBER) == 1 for c in (cells[:1], cells))


def _from_text(name: str, text: pa.Array) -> Floats:
    # Arrow is 50 times as fast, but takes only ISO 8601 with a zone in every cell or in none, no
    # leap second and no more than microseconds. Nor does it say which row it could not read.
    for kind in _ISO_TYPES:
        with suppress(pa.ArrowInvalid):
            text[:1].cast(kind)  # A failed cast costs a message for every cell.
            return np.array(in_seconds(text.cast(kind)), dtype=np.float64)

    extended = pc.replace_substring_regex(text, _COMPACT, r"\1-\2-\3T\4:\5:\6")
    parts = pc.extract_regex(extended, _TIMESTAMP)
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
    midnight, exists = calendar.midnights(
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
