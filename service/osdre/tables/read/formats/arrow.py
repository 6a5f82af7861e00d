"""Arrow streams. A body is measured from its metadata before any of it is decompressed."""

import struct
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from osdre.tables.convert.sizes import check_text_size
from osdre.tables.limits import check_body_shape, check_columns, check_expanded
from osdre.tables.messages import reading
from osdre.tables.read.formats.arrow_matrix import find_matrix

ARROW = "application/vnd.apache.arrow.stream"

# Field numbers in the format's Message.fbs. PyArrow gives the metadata only as bytes.
_MESSAGE_HEADER = 2
_DICTIONARY_DATA = 1
_BATCH_LENGTH, _BATCH_BUFFERS, _BATCH_COMPRESSION = 0, 2, 3


def read_arrow(content: bytes) -> pa.Table:
    with reading("the Arrow stream", "write it with pyarrow.ipc.new_stream"):
        reader = pa.ipc.open_stream(content)
        columns = len(reader.schema.names)
        check_columns(columns)
        rows = size = 0
        for message in pa.ipc.MessageReader.open_stream(content):
            if message.type != "schema":
                more_rows, more_bytes = _measure(message)
                rows, size = rows + more_rows, size + more_bytes
                check_body_shape(rows, columns)
                check_expanded(size)
        table = reader.read_all()
        # The reader trusts offsets and indices, and a wrong one would crash the process later.
        table.validate(full=True)
        check_text_size(table)
        return table


def stated_size(content: bytes) -> tuple[int, int]:
    """The cells of a stream, and its bytes once decompressed, as its metadata gives them."""
    if matrix := find_matrix(content):
        return matrix.rows * len(matrix.names), len(content)
    columns = len(pa.ipc.open_stream(content).schema)
    messages = pa.ipc.MessageReader.open_stream(content)
    measures = [_measure(each) for each in messages if each.type != "schema"]
    return columns * sum(rows for rows, _ in measures), sum(size for _, size in measures)


def arrow_batches(stream: Any) -> Iterator[pa.Table]:
    """At least one, of a file in either of Arrow's layouts, which go by the same names."""
    is_feather = stream.read(6) == b"ARROW1"
    stream.seek(0)
    reader = pa.ipc.open_file(stream) if is_feather else pa.ipc.open_stream(stream)
    check_columns(len(reader.schema.names))
    batch = None
    for batch in map(reader.get_batch, range(reader.num_record_batches)) if is_feather else reader:
        batch.validate(full=True)
        yield pa.Table.from_batches([batch])
    if batch is None:
        yield reader.schema.empty_table()


def write_arrow(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return bytes(sink.getvalue())


def _measure(message: pa.Message) -> tuple[int, int]:
    """The rows that a message adds to the table, and its bytes once decompressed."""
    metadata = message.metadata.to_pybytes()
    batch = _follow(metadata, _field(metadata, _follow(metadata, 0), _MESSAGE_HEADER))
    rows = 0
    if message.type == "dictionary":
        batch = _follow(metadata, _field(metadata, batch, _DICTIONARY_DATA))
    elif length := _field(metadata, batch, _BATCH_LENGTH):
        rows = max(_read("<q", metadata, length), 0)
    if not _field(metadata, batch, _BATCH_COMPRESSION):
        return rows, len(message.body or b"")

    vector = _follow(metadata, _field(metadata, batch, _BATCH_BUFFERS))
    buffers = np.frombuffer(metadata, "<i8", 2 * _read("<I", metadata, vector), vector + 4)
    # A compressed buffer begins with its full length, or with -1 if it is stored as it is.
    sizes = (
        max(_read("<q", message.body, offset), stored)
        for offset, stored in buffers.reshape(-1, 2).tolist()
        if stored
    )
    return rows, sum(sizes)


def _field(metadata: bytes, table: int, number: int) -> int:
    """Where a field of a FlatBuffers table lies, or 0 if it is not set."""
    layout = table - _read("<i", metadata, table)
    entry = 4 + 2 * number
    offset = _read("<H", metadata, layout + entry) if entry < _read("<H", metadata, layout) else 0
    return offset and table + offset


def _follow(metadata: bytes, position: int) -> int:
    return position + _read("<I", metadata, position)


def _read(code: str, buffer: bytes, position: int) -> int:
    return int(struct.unpack_from(code, buffer, position)[0])
