"""A table with bad cells or absent columns → one that binds, in which those are missing."""

from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from osdre.arrays import Bools, Floats
from osdre.errors import OsdreError
from osdre.tables.convert import calendar, lists
from osdre.tables.convert.binding import wanted_columns
from osdre.tables.convert.cells import SPELLED, TEXT, distinct, is_shared_text, is_text, simplify
from osdre.tables.convert.numeric import usable_numbers
from osdre.tables.convert.sizes import check_cells
from osdre.tables.convert.times import Times, usable_times
from osdre.tables.names import find
from osdre.tables.schema import Schema, TimeUnit

_EXAMPLE_LETTERS = 80


@dataclass(frozen=True)
class BadColumn:
    """A column as it came, and which of its cells are bad."""

    cells: pa.ChunkedArray
    mask: Bools
    is_free_text: bool = False
    """Such cells may hold personal data, and are shown only among example rows."""

    def text(self, row: int) -> str:
        cell = _spelled(self.cells)[row]
        with suppress(ValueError, OverflowError, pa.ArrowException):
            return str(cell.as_py())[:_EXAMPLE_LETTERS] if cell.is_valid else ""
        return str(cell.type)[:_EXAMPLE_LETTERS]  # Python has no value for it


@dataclass
class Faults:
    """What had to be counted as missing in a table."""

    absent: list[str] = field(default_factory=list)
    bad: dict[str, BadColumn] = field(default_factory=dict)
    keys: dict[str, Bools] = field(default_factory=dict)
    """For each key of records that is not read, the rows that have it."""

    def note(
        self, name: str, cells: pa.ChunkedArray, mask: Bools, is_free_text: bool = False
    ) -> None:
        if mask.any():
            self.bad[name] = BadColumn(cells, mask, is_free_text)


def coerce(table: pa.Table, schema: Schema) -> tuple[pa.Table, Faults]:
    """The schema's columns, in which bad cells and absent columns are missing, and which those are.

    Two columns that could be the same one are still refused.
    """
    wanted, faults, coerced = wanted_columns(table.column_names, schema), Faults(), {}
    positions = find(list(wanted), table.column_names, known=schema.left_out)
    for (name, own), position in zip(wanted.items(), positions, strict=True):
        if position is None:
            faults.absent.append(name)
            coerced[name] = pa.nulls(len(table), TEXT)
            continue
        column, cells = schema.columns[own[0]], table.column(position)
        check_cells(name, cells)
        if name in schema.lists:
            matrix, bad = lists.usable_matrix(_spelled(cells), len(own))
            coerced[name] = lists.from_matrix(matrix)
        elif column.kind == "numeric" and name not in schema.texts:
            numbers, bad = _numbers(name, cells)
            coerced[name] = pa.array(numbers)
        elif is_text(cells):  # any text is a category, or free text
            coerced[name], bad = cells, np.zeros(len(cells), bool)
        else:
            coerced[name], bad = _single_values(name, cells)
        faults.note(name, cells, bad, name in schema.texts)
    return pa.table(coerced), faults


def coerce_times(
    table: pa.Table, name: str, unit: TimeUnit | None, day_first: bool | None, faults: Faults
) -> Times:
    """NaN for each time that is missing or bad, which is added to `faults`."""
    header = table.column_names
    (position,) = find([name], header, known=header if name in header else ())
    if position is None:
        faults.absent.append(name)
        return Times(np.full(len(table), np.nan), day_first)
    cells = table.column(position)
    times = usable_times(name, _single_values(name, cells)[0], unit, day_first)
    first, last = calendar.YEARS_2_TO_9998
    times.seconds[(times.seconds < first) | (times.seconds > last)] = np.nan
    faults.note(name, cells, np.isnan(times.seconds))
    return times


def _numbers(name: str, column: pa.ChunkedArray) -> tuple[Floats, Bools]:
    """`usable_numbers` of a column as it came. Text that rows share is parsed once."""
    if is_shared_text(column):
        values, indices = distinct(name, column)
        numbers, bad = usable_numbers(values)
        return numbers[indices], bad[indices]
    cells, is_not_single = _single_values(name, column)
    numbers, bad = usable_numbers(cells)
    return numbers, bad | is_not_single


def _single_values(name: str, column: pa.ChunkedArray) -> tuple[pa.Array, Bools]:
    """Simplified cells, and which of them were lists, objects or otherwise beyond reading."""
    with suppress(OsdreError):
        return simplify(name, column), np.zeros(len(column), bool)
    bad = np.asarray(column.is_valid())
    if (text := _spelled(column)) is column:
        return pa.nulls(len(column), TEXT), bad
    return pc.if_else(bad, None, simplify(name, text)), bad


def _spelled(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """The text of each cell, if records had both single values and objects in this column."""
    if column.type != SPELLED:
        return column
    return pa.chunked_array([chunk.field(0) for chunk in column.chunks], TEXT)
