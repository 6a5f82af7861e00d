"""Read a request's body, in the format that its Content-Type gives."""

from contextlib import suppress
from email.message import Message

import pyarrow as pa
import pyarrow.parquet as pq

from osdre.errors import UnreadableError, UnsupportedFormatError
from osdre.tables import limits
from osdre.tables.convert import lists
from osdre.tables.convert.sizes import text_bytes
from osdre.tables.messages import quoted
from osdre.tables.names import fold
from osdre.tables.nested.flatten import flatten
from osdre.tables.nested.paths import Paths
from osdre.tables.read.formats.arrow import read_arrow, stated_size
from osdre.tables.read.formats.decimals import DecimalMark
from osdre.tables.read.formats.delimited import read_csv
from osdre.tables.read.formats.json import read_json_body, read_json_lines
from osdre.tables.read.formats.npy import read_npy
from osdre.tables.read.formats.parquet import read_parquet_body
from osdre.tables.read.formats.text import decode
from osdre.tables.read.totals import check_no_total
from osdre.tables.schema import Schema

MEDIA_TYPES = (
    "application/json",
    "application/x-ndjson",
    "text/csv",
    "application/vnd.apache.arrow.stream",
    "application/vnd.apache.parquet",
    "application/x-npy",
)


def read_body(
    body: bytes,
    content_type: str,
    schema: Schema | None = None,
    *,
    decimal: DecimalMark | None = None,
) -> pa.Table:
    """Read a table within the limits on a body. `decimal` is for CSV."""
    table = _read(body, content_type, schema, decimal)
    limits.check_body_shape(*table.shape)
    # A missing list or key takes no room in a body, and its whole length in a model's matrix.
    cells = len(schema.columns) if schema else sum(map(lists.width, table.columns))
    limits.check_body(table.num_rows * cells, limits.MAX_BODY_CELLS, "cells")
    if schema:
        _check_text(table, schema)  # before any of it is parsed as JSON
        if (flat := flatten(table, schema)) is not table:
            _check_text(table := flat, schema)
    return table


def _check_text(table: pa.Table, schema: Schema) -> None:
    limits.check_body(_text_size(table, schema), limits.MAX_BODY_TEXT_BYTES, "bytes of text")


def _text_size(table: pa.Table, schema: Schema) -> int:
    """The bytes of text in the columns that a model reads, with each repetition counted."""
    texts = [i for i, kind in enumerate(table.schema.types) if not pa.types.is_primitive(kind)]
    sizes = {i: sum(int(text_bytes(chunk).sum()) for chunk in table[i].chunks) for i in texts}
    if (total := sum(sizes.values())) <= limits.MAX_BODY_TEXT_BYTES:
        return total
    read = {fold(name) for name in (*schema.groups, *schema.in_roles)}
    read |= Paths.of(schema).below.keys()
    return sum(size for i, size in sizes.items() if fold(table.field(i).name) in read)


def weight(body: bytes, content_type: str) -> int:
    """The bytes of text that would take as much memory to answer. Two formats may be compressed."""
    cells = size = 0
    with suppress(Exception):  # reading it will say what is wrong
        if "parquet" in content_type:
            metadata = pq.read_metadata(pa.BufferReader(body))
            cells = metadata.num_rows * metadata.num_columns
            groups = map(metadata.row_group, range(metadata.num_row_groups))
            size = sum(group.total_byte_size for group in groups)
        elif "arrow" in content_type:
            cells, size = stated_size(body)
    share = max(cells / limits.MAX_BODY_CELLS, size / limits.MAX_BODY_BYTES)
    return max(len(body), int(min(share, 1) * limits.MAX_BODY_BYTES))


def _read(
    body: bytes, content_type: str, schema: Schema | None, decimal: DecimalMark | None
) -> pa.Table:
    if not body:
        raise UnreadableError("the body is empty; send a table in it")
    header = Message()
    header["Content-Type"] = " ".join(content_type.split())
    charset = header.get_content_charset() or "utf-8"
    match header.get_content_type():
        case "application/json":
            return read_json_body(decode(body, charset), schema)
        case "application/x-ndjson" | "application/jsonl":
            return read_json_lines(decode(body, charset), schema, is_body=True)
        case "text/csv" | "text/tab-separated-values":
            table = read_csv(decode(body, charset), schema, decimal, is_body=True)
            check_no_total(table, schema)
            return table
        case "application/vnd.apache.arrow.stream":
            return read_arrow(body)
        case "application/vnd.apache.parquet":
            return read_parquet_body(body, is_for_model=schema is not None)
        case "application/x-npy":
            return read_npy(body, schema, is_body=True)
    raise UnsupportedFormatError(
        f"the Content-Type {quoted(content_type)} is not that of a table; "
        f"set it to one of {', '.join(MEDIA_TYPES)}"
    )
