"""A row as a small record, to show as an example."""

import math
from collections.abc import Mapping
from contextlib import suppress
from datetime import date
from decimal import Decimal
from itertools import islice
from typing import Any

import pyarrow as pa
from pydantic import JsonValue

from osdre.tables.convert.cells import SPELLED, is_opaque
from osdre.tables.messages import encodable

MAX_CELLS = 50
_LETTERS = 80
_EXACT = 2**53
"""JavaScript rounds a larger whole number of JSON, such as a long id. So that is given as text."""

Record = dict[str, JsonValue]


def record_of(table: pa.Table, row: int, first: tuple[str, ...] = ()) -> Record:
    """A row's single values, of which the columns `first` are sure to be among the few kept."""
    header = table.column_names
    order = sorted(range(len(header)), key=lambda i: header[i] not in first)
    cells: dict[str, Any] = {}
    for i in sorted(order[:MAX_CELLS]):
        column = table.column(i)
        if column.type == SPELLED:
            cells[header[i]] = column[row : row + 1].combine_chunks().field(0)[0].as_py()
        elif header[i] in first or not (is_opaque(column.type) or column.type == pa.null()):
            cells[header[i]] = _python_value(column[row])
    return small_record(cells)


def small_record(cells: Mapping[str, Any]) -> Record:
    """A few cells, cut short, as JSON can hold them."""
    return {name: _json_value(cell) for name, cell in islice(cells.items(), MAX_CELLS)}


def _python_value(cell: pa.Scalar) -> object:
    if cell.is_valid and cell.type == pa.float32():
        return float(cell.cast(pa.string()).as_py())  # without the digits of its error
    with suppress(ValueError, OverflowError, LookupError, pa.ArrowException):
        return cell.as_py()
    return str(cell.type)  # Python has no value for it


def _json_value(cell: object) -> JsonValue:
    if isinstance(cell, Decimal):
        cell = int(cell) if cell.is_finite() and cell == int(cell) else float(cell)
    if cell is None or (isinstance(cell, int) and abs(cell) <= _EXACT):
        return cell
    if isinstance(cell, float) and not math.isinf(cell):
        return None if math.isnan(cell) else cell
    text = cell.isoformat() if isinstance(cell, date) else encodable(str(cell))
    return text if len(text) <= _LETTERS else f"{text[:_LETTERS]}…"
