"""The columns that flattening finds, and the table that they make."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from osdre.tables.convert.cells import first_row, is_opaque
from osdre.tables.convert.stacking import stack
from osdre.tables.limits import check_columns
from osdre.tables.messages import BadRowError, quoted, reading
from osdre.tables.names import fold
from osdre.tables.nested.marks import UNSENT
from osdre.tables.nested.values import Cells

Marks = dict[bytes, bytes] | None


class Found(NamedTuple):
    """A column of the flat table."""

    name: str
    cells: Cells
    marks: Marks = None


def reading_column(name: str) -> AbstractContextManager[None]:
    return reading(f"column {quoted(name)}", "give objects whose keys and texts are valid", name)


def joined(found: Iterable[Found]) -> pa.Table:
    """A table of some columns. A field that also came flat, as `user.age`, is one column."""
    columns: list[Found] = []
    places: dict[str, int] = {}
    for each in found:
        place = places.setdefault(each.name, len(columns))
        if place < len(columns) and "." in each.name:
            first = columns[place]
            marks = each.marks if first.marks == UNSENT else first.marks
            columns[place] = Found(each.name, _merged(each.name, first.cells, each.cells), marks)
        else:
            columns.append(each)
            check_columns(len(columns))
    sent = {fold(each.name) for each in columns if each.marks != UNSENT}
    columns = [x for x in columns if x.marks != UNSENT or fold(x.name) not in sent]
    fields = [pa.field(name, cells.type, metadata=marks) for name, cells, marks in columns]
    return pa.table([each.cells for each in columns], schema=pa.schema(fields))


def _merged(name: str, first: Cells, second: Cells) -> Cells:
    rows = len(first)
    if first.null_count == rows or second.null_count == rows:
        return first if second.null_count == rows else second
    both = stack([pa.table([first], [name]), pa.table([second], [name])]).column(0)
    first, second = both[:rows], both[rows:]
    if is_opaque(both.type):
        differs = pc.and_(first.is_valid(), second.is_valid())
    else:
        differs = pc.not_equal(first, second)
    if (row := first_row(differs)) >= 0:
        raise BadRowError(
            "it has one value as a nested field and another under its whole path; send only one",
            code="duplicate_column",
            column=name,
            row=row,
        )
    return both.take(np.arange(rows) + rows * np.asarray(first.is_null()))
