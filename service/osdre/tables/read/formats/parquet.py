"""Parquet. A body is measured from its metadata before any of it is decompressed."""

import pyarrow as pa
import pyarrow.parquet as pq

from osdre.tables import limits
from osdre.tables.convert.cells import is_shared_text
from osdre.tables.convert.sizes import check_text_size
from osdre.tables.messages import reading

_REMEDY = "check that it is whole, and is Parquet"


def read_parquet(content: bytes) -> pa.Table:
    with reading("the Parquet table", _REMEDY):
        file = pq.ParquetFile(pa.BufferReader(content))
        limits.check_columns(file.metadata.num_columns)
        return _validated(file.read())


def read_parquet_body(content: bytes, *, is_for_model: bool) -> pa.Table:
    """For a model, repeated text stays a dictionary, which takes no room for each row.

    Without a model it is written out, since a dictionary would declare a column categorical.
    """
    with reading("the Parquet table", _REMEDY):
        file = pq.ParquetFile(pa.BufferReader(content))
        limits.check_body_shape(file.metadata.num_rows, file.metadata.num_columns)
        table = _read_within_limits(content, file)
        return _validated(_as_stored(table, file.schema_arrow, keeps_text=is_for_model))


def _validated(table: pa.Table) -> pa.Table:
    table.validate(full=True)
    _ = table.column_names  # Names are decoded on first use, and may not be UTF-8.
    return table


def _read_within_limits(content: bytes, file: pq.ParquetFile) -> pa.Table:
    cells = size = 0
    repeated, prefixed = set(), set()
    for group in map(file.metadata.row_group, range(file.num_row_groups)):
        for i in range(group.num_columns):
            chunk, fixed_length = group.column(i), max(file.schema.column(i).length, 0)
            cells += chunk.num_values
            size += max(chunk.total_uncompressed_size, chunk.num_values * fixed_length)
            if "DELTA_BYTE_ARRAY" in chunk.encodings:
                prefixed.add(chunk.path_in_schema)
            elif chunk.physical_type == "BYTE_ARRAY" and "DICTIONARY" in str(chunk.encodings):
                repeated.add(chunk.path_in_schema)
    limits.check_body(cells, limits.MAX_BODY_CELLS, "cells")
    limits.check_expanded(size)
    if prefixed:
        _check_prefixed_text(file, list(prefixed), size)

    # The metadata counts a repeated text once. As a dictionary it can be measured in full.
    coded = list(repeated - prefixed)
    table = pq.ParquetFile(pa.BufferReader(content), read_dictionary=coded).read()
    table.validate(full=True)
    check_text_size(table)
    return table


def _as_stored(table: pa.Table, fields: pa.Schema, *, keeps_text: bool) -> pa.Table:
    """With the file's own types, in place of the dictionaries as which it was measured."""
    columns = [
        column if keeps_text and is_shared_text(column) else column.cast(field.type)
        for column, field in zip(table.columns, fields, strict=True)
    ]
    return pa.table(columns, names=table.column_names)


def _check_prefixed_text(file: pq.ParquetFile, columns: list[str], stored: int) -> None:
    """Text that shares a prefix with the row above has no stated size, so it is read in steps."""
    # No row is longer than all that is stored, so no step goes far past the limit.
    rows = limits.MAX_EXPANDED_BYTES // stored
    size = 0
    for batch in file.iter_batches(rows, columns=columns, use_threads=False):
        size += batch.get_total_buffer_size()
        limits.check_expanded(size)
