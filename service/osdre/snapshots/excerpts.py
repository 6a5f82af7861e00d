"""A few rows of a table, cut down to what a page can show."""

import math
from collections.abc import Sequence
from datetime import datetime

import pyarrow as pa
from pydantic import BaseModel

MAX_COLUMNS = 30
"""A model may have thousands, and those that moved come first."""
_MAX_LETTERS = 200
_LIST_HEAD = 3


class ListCell(BaseModel, frozen=True):
    """The first elements of a list, and how many it has."""

    head: list[float | None]
    length: int


Cell = float | str | ListCell | None


class Excerpt(BaseModel, frozen=True):
    """Some rows, each with its number and its cells."""

    columns: list[str]
    moved: int
    """So many of the first columns are those that the rows are shown for."""
    more_columns: int
    rows: list[tuple[int, list[Cell]]]


def excerpt(rows: pa.Table, numbers: Sequence[int], moved: Sequence[str]) -> Excerpt:
    first = [name for name in dict.fromkeys(moved) if name in rows.column_names]
    names = list(dict.fromkeys([*first, *rows.column_names]))
    cells = [list(map(_cell, for_python(rows[name]).to_pylist())) for name in names[:MAX_COLUMNS]]
    return Excerpt(
        columns=names[:MAX_COLUMNS],
        moved=len(first),
        more_columns=len(names[MAX_COLUMNS:]),
        rows=[(number, [each[i] for each in cells]) for i, number in enumerate(numbers)],
    )


def for_python(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Without pandas, Arrow refuses to hand over a time that has nanoseconds."""
    if not pa.types.is_timestamp(column.type):
        return column
    return column.cast(pa.timestamp("us", column.type.tz), safe=False)


def _cell(value: object) -> Cell:
    if value is None or (isinstance(value, float) and not math.isfinite(value)):
        return None
    if isinstance(value, float):
        return value
    if isinstance(value, list):
        head = [each if isinstance(each, int | float) else None for each in value[:_LIST_HEAD]]
        return ListCell(head=head, length=len(value))
    text = value.isoformat(" ", "seconds") if isinstance(value, datetime) else str(value)
    half = _MAX_LETTERS // 2
    return text if len(text) <= _MAX_LETTERS else f"{text[:half]}…{text[-half:]}"
