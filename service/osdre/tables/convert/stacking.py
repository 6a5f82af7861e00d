"""Tables put one after another, whatever their columns."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

import pyarrow as pa

from osdre.tables.convert import lists
from osdre.tables.convert.cells import SPELLED, is_opaque
from osdre.tables.nested.spelling import spelled

_NUMBERS = {pa.null(), pa.int64(), pa.float64()}


def stack(tables: Sequence[pa.Table]) -> pa.Table:
    """A column that a table lacks is missing there. One whose type differs becomes text,
    unless it is of whole numbers and of floats."""
    if any(table.schema != tables[0].schema for table in tables[1:]):
        tables = _without_empty(tables)
        kinds = defaultdict(set)
        for field in (field for table in tables for field in table.schema):
            kinds[field.name].add(field.type)
        mixed = {name for name, types in kinds.items() if len(types - {pa.null()}) > 1}
        numbers = {name for name in mixed if kinds[name] <= _NUMBERS}
        with suppress(pa.ArrowInvalid):  # from an integer that no float can hold
            tables, mixed = [_as(pa.float64(), table, numbers) for table in tables], mixed - numbers
        nested = {name for table in tables for name in _nested(table) if name in mixed}
        tables = [_as_text(_spelled(table, nested), mixed - nested) for table in tables]
    return pa.concat_tables(tables, promote_options="default")


def _without_empty(tables: Sequence[pa.Table]) -> list[pa.Table]:
    """A column that is all missing in one table has no type to set against another's."""
    filled, found = set[str](), list(tables)
    for table in tables:
        filled.update(
            f.name
            for f, x in zip(table.schema, table.columns, strict=True)
            if x.null_count < len(x)
        )
    for place, table in enumerate(tables):
        for i, name in enumerate(table.column_names):
            cells = table.column(i)
            if name in filled and cells.null_count == len(table) and cells.type != SPELLED:
                field = table.field(i).with_type(pa.null()).with_nullable(True)
                found[place] = found[place].set_column(i, field, pa.nulls(len(table)))
    return found


def _nested(table: pa.Table) -> list[str]:
    """The columns of objects, or of lists that are not of numbers."""
    columns = zip(table.column_names, table.columns, strict=True)
    return [name for name, x in columns if is_opaque(x.type) and not lists.holds_numbers(x)]


def _spelled(table: pa.Table, names: set[str]) -> pa.Table:
    for i, field in enumerate(table.schema):
        if field.name in names:
            table = table.set_column(i, field.with_type(SPELLED), spelled(table.column(i)))
    return table


def _as_text(table: pa.Table, names: set[str]) -> pa.Table:
    for i, field in enumerate(table.schema):
        if field.name in names and lists.holds_numbers(table.column(i)):
            table = table.set_column(i, field.name, lists.as_text(table.column(i)))
    return _as(pa.string(), table, names)


def _as(kind: pa.DataType, table: pa.Table, names: set[str]) -> pa.Table:
    fields = [f.with_type(kind) if f.name in names else f for f in table.schema]
    return table.cast(pa.schema(fields))
