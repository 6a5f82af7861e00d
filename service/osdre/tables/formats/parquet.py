"""Parquet. A body is measured from its metadata before any of it is decompressed."""

import pyarrow as pa
import pyarrow.parquet as pq

from osdre.tables.formats.arrow import check_text_size
from osdre.tables.limits import MAX_BODY_CELLS, check_body, check_expanded, check_shape
from osdre.tables.messages import reading


def read_parquet(content: bytes, *, is_body: bool) -> pa.Table:
    with reading("the Parquet table", "check that it is whole, and is Parquet"):
        file = pq.ParquetFile(pa.BufferReader(content))
        check_shape(file.metadata.num_rows, file.metadata.num_columns, is_body=is_body)
        table = _read_within_limits(content, file) if is_body else file.read()
        table.validate(full=True)
        _ = table.column_names  # Names are decoded on first use, and may not be UTF-8.
        return table


def _read_within_limits(content: bytes, file: pq.ParquetFile) -> pa.Table:
    metadata = file.metadata
    cells = size = 0
    repeated_text = set()
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        for i in range(group.num_columns):
            chunk, fixed_length = group.column(i), max(file.schema.column(i).length, 0)
            cells += chunk.num_values
            size += max(chunk.total_uncompressed_size, chunk.num_values * fixed_length)
            if chunk.physical_type == "BYTE_ARRAY" and chunk.has_dictionary_page:
                repeated_text.add(chunk.path_in_schema)
    check_body(cells, MAX_BODY_CELLS, "cells")
    check_expanded(size)

    # The metadata counts a repeated text once. As a dictionary it can be measured in full.
    table = pq.ParquetFile(pa.BufferReader(content), read_dictionary=list(repeated_text)).read()
    table.validate(full=True)
    check_text_size(table)
    columns = [
        column.cast(field.type) if pa.types.is_dictionary(column.type) else column
        for column, field in zip(table.columns, file.schema_arrow, strict=True)
    ]
    return pa.table(columns, names=table.column_names)
