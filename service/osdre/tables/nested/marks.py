"""Marks on columns, which last when a table is sent or stored as Arrow."""

from collections.abc import Sequence

import pyarrow as pa

from osdre.arrays import Bools
from osdre.tables.convert.cells import TEXT
from osdre.tables.names import fold

KEY = {b"nesting": b"key"}
"""The column is a key of records or of objects, any of which may leave it out."""
UNSENT = {b"nesting": b"unsent"}
"""It is such a key, and none of the table's rows had it."""
WHOLE = {b"nesting": b"whole"}
"""The column's fields have been given columns already, and it is kept beside them."""


def is_key(field: pa.Field) -> bool:
    return field.metadata in (KEY, UNSENT)


def has_records(table: pa.Table) -> bool:
    """Whether a table was made of records, and so has no header that promises any column."""
    return table.num_columns > 0 and is_key(table.field(0))


def with_unsent(table: pa.Table, keys: Sequence[str]) -> pa.Table:
    """A table of records, in which each of some keys that they all lack is missing."""
    if not (lacking := set(keys).difference(table.column_names)):
        return table
    present = set(map(fold, table.column_names))
    names = [key for key in keys if key in lacking and fold(key) not in present]
    fields = [*table.schema, *(pa.field(name, TEXT, metadata=UNSENT) for name in names)]
    gaps = [pa.nulls(len(table), TEXT)] * len(names)
    return pa.table([*table.columns, *gaps], schema=pa.schema(fields))


def with_name_only(table: pa.Table, name: str, has: Bools | None = None) -> pa.Table:
    """With a column whose cells are not read. Of a key, it keeps which rows had it."""
    if has is None:
        return table.append_column(name, pa.nulls(len(table)))
    return table.append_column(pa.field(name, pa.bool_(), metadata=KEY), pa.array(has, mask=~has))


def without_unsent(table: pa.Table) -> pa.Table:
    return table.select([i for i, field in enumerate(table.schema) if field.metadata != UNSENT])


def of_records(columns: list[pa.Array], keys: list[str]) -> pa.Table:
    fields = [pa.field(key, x.type, metadata=KEY) for key, x in zip(keys, columns, strict=True)]
    return pa.Table.from_arrays(columns, schema=pa.schema(fields))
