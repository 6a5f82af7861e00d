"""A time column → UTC epoch seconds."""

from contextlib import suppress
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from osdre.arrays import Bools, Floats
from osdre.tables.convert import calendar
from osdre.tables.convert.cells import (
    first_row,
    in_seconds,
    is_number,
    matches,
    share_matching,
    simplify,
    with_ordinary_spaces,
    without_gaps,
)
from osdre.tables.convert.dates import Reject, Times, read_dates
from osdre.tables.convert.numeric import NUMBER, to_numbers, usable_numbers
from osdre.tables.convert.sizes import check_cells
from osdre.tables.messages import cell_error, quoted
from osdre.tables.names import locate
from osdre.tables.schema import TimeUnit

__all__ = ["Times", "parse_times", "read_times", "time_unit", "usable_times"]

_USE_ISO = "write times as in 2024-01-31T09:30:00Z, or as epoch seconds"
_ISO_TYPES = pa.timestamp("us"), pa.timestamp("us", "UTC")
_NEARLY_ALL = 0.9
"""Where so many numbers are dates, the rest are wrong dates and not epochs."""


def read_times(
    table: pa.Table, name: str, unit: TimeUnit | None = None, day_first: bool | None = None
) -> Floats:
    """Each row's time in seconds since 1970. A time with no zone is UTC.

    `unit` and `day_first` are a schema's. Without a unit, small numbers are days or months only if
    the column's name says so. Without an order, some date in the column must show it.
    """
    return parse_times(table, name, unit, day_first).seconds


def parse_times(
    table: pa.Table, name: str, unit: TimeUnit | None = None, day_first: bool | None = None
) -> Times:
    """`read_times`, with the order of day and month that was given or found."""
    column = _column(table, name)
    if (seconds := _from_iso(column)) is not None:
        return Times(seconds, day_first)
    cells = _cells(name, column)
    if pa.types.is_timestamp(cells.type):
        return Times(in_seconds(cells), day_first)
    if _are_numbers(cells):
        seconds = _from_numbers(name, to_numbers(name, cells), unit, partial(_refuse, name, cells))
        return Times(seconds, day_first)
    text = with_ordinary_spaces(cells).fill_null("")
    return _from_text(text, day_first, partial(_refuse, name, text))


def usable_times(
    name: str, cells: pa.Array, unit: TimeUnit | None, day_first: bool | None
) -> Times:
    """Of simplified cells, with NaN for each that is missing or is no time."""
    if pa.types.is_timestamp(cells.type):
        return Times(in_seconds(cells), day_first)
    if (seconds := _from_iso(pa.chunked_array([cells]))) is not None:
        return Times(seconds, day_first)
    seconds, values = np.full(len(cells), np.nan), usable_numbers(cells)[0]
    rows = np.flatnonzero(~np.isnan(values))
    rows = rows[calendar.fit_unit(values[rows], unit)]
    seconds[rows] = _from_numbers(name, values[rows], unit, _let_pass)
    if not is_number(cells):
        text = with_ordinary_spaces(cells)
        rows = np.flatnonzero(pc.invert(matches(text, NUMBER)).fill_null(False))
        if len(rows):
            seconds[rows], day_first = _from_text(text.take(rows), day_first, _let_pass)
    return Times(seconds, day_first)


def time_unit(reference: pa.Table, name: str) -> TimeUnit | None:
    """The unit in which a reference counts its times, if its later rows need to be told."""
    cells = _cells(name, _column(reference, name))
    if pa.types.is_timestamp(cells.type):
        # A counter that a monitor has retained is a time in 1970.
        return "dates" if np.median(in_seconds(cells)) > calendar.YEAR_1980 else None
    if not _are_numbers(cells):
        return "dates"
    return calendar.likely_unit(name, to_numbers(name, cells))


def _column(table: pa.Table, name: str) -> pa.ChunkedArray:
    header = table.column_names
    (position,) = locate([name], header, known=header if name in header else ())
    check_cells(name, column := table.column(position))
    return column


def _cells(name: str, column: pa.ChunkedArray) -> pa.Array:
    """Simplified cells, none of which may be missing."""
    cells = without_gaps(simplify(name, column))
    if cells.null_count or pa.types.is_floating(cells.type):
        missing = cells.is_null(nan_is_null=True)
        if missing.true_count:
            problem = "the time is missing; fill it in or remove the row"
            raise cell_error(name, first_row(missing), problem)
    return cells


def _are_numbers(cells: pa.Array) -> bool:
    return is_number(cells) or all(share_matching(c, NUMBER) == 1 for c in (cells[:1], cells))


def _refuse(name: str, cells: pa.Array, bad: Bools, problem: str) -> None:
    if bad.any():
        row = int(bad.argmax())
        raise cell_error(name, row, f"{quoted(cells[row].as_py())} {problem}; {_USE_ISO}")


def _let_pass(bad: Bools, problem: str) -> None:
    pass


def _from_numbers(name: str, values: Floats, unit: TimeUnit | None, reject: Reject) -> Floats:
    if not len(values):
        return values
    if unit == "dates":
        unit = "days" if calendar.are_day_numbers("date", values) else None
    if (seconds := calendar.in_unit(values, unit or calendar.named_unit(name, values))) is not None:
        return seconds
    seconds = calendar.compact_times(values)
    is_date = ~np.isnan(seconds)
    if np.count_nonzero(is_date) <= _NEARLY_ALL * len(values):
        return calendar.epoch_seconds(values)
    reject(~is_date, "is not a date")
    return seconds


def _from_text(text: pa.Array, day_first: bool | None, reject: Reject) -> Times:
    seconds = _from_iso(pa.chunked_array([text]))
    return read_dates(text, day_first, reject) if seconds is None else Times(seconds, day_first)


def _from_iso(column: pa.ChunkedArray) -> Floats | None:
    """The seconds of a column of text, if Arrow can read every cell.

    Arrow is 50 times as fast, but takes only ISO 8601 with a zone in every cell or in none, no
    leap second and no more than microseconds. Nor does it say which row it could not read.
    """
    if column.type not in (pa.string(), pa.large_string()) or column.null_count:
        return None
    for kind in _ISO_TYPES:
        with suppress(pa.ArrowInvalid):
            column[:1].cast(kind)  # A failed cast costs a message for every cell.
            return in_seconds(column.cast(kind).combine_chunks())
    return None
