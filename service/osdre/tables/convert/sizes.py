"""The bytes of text in cells, measured without writing out what they share."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from osdre.arrays import Ints
from osdre.errors import TooLargeError
from osdre.tables import limits
from osdre.tables.messages import RowError

_PLAIN = pa.string(), pa.large_string(), pa.binary(), pa.large_binary()


class LongCellError(RowError, TooLargeError):
    """A cell is past the limit."""


def check_cells(name: str, column: pa.ChunkedArray) -> None:
    """Refuse a column that has a cell of more than `MAX_CELL_BYTES`."""
    if pa.types.is_primitive(column.type) or pa.types.is_nested(column.type):
        return
    first = 0
    for chunk in column.chunks:
        if _may_have_long_cell(chunk):
            sizes = text_bytes(chunk)
            if len(rows := np.flatnonzero(sizes > limits.MAX_CELL_BYTES)):
                raise LongCellError(
                    f"the cell has {sizes[rows[0]]:,} bytes and the limit is "
                    f"{limits.MAX_CELL_BYTES:,}; shorten it, or leave its column out of the model",
                    column=name,
                    row=first + int(rows[0]),
                )
        first += len(chunk)


def check_text_size(table: pa.Table) -> None:
    """Dictionaries, views and runs hold a text once, however many rows repeat it."""
    columns = (
        table[i] for i, kind in enumerate(table.schema.types) if not pa.types.is_primitive(kind)
    )
    chunks = (chunk for column in columns for chunk in column.chunks)
    limits.check_expanded(sum(map(_total_bytes, chunks)))


def text_bytes(cells: pa.Array) -> Ints:
    """For each cell, the bytes of its text or binary data. Lists and objects count as none."""
    if isinstance(cells, pa.ExtensionArray):
        return text_bytes(cells.storage)
    if cells.type in _PLAIN or pa.types.is_fixed_size_binary(cells.type):
        sizes = pc.binary_length(cells)
    elif isinstance(cells, pa.StringViewArray | pa.BinaryViewArray) and len(cells):
        views = np.frombuffer(cells.buffers()[1], "<i4", 4 * len(cells), 16 * cells.offset)
        sizes = pa.array(views[::4], mask=np.asarray(cells.is_null()))
    elif isinstance(cells, pa.DictionaryArray):
        sizes = pa.array(text_bytes(cells.dictionary)).take(cells.indices)
    else:
        return np.zeros(len(cells), np.int64)
    return np.asarray(sizes.fill_null(0), np.int64)


def _may_have_long_cell(cells: pa.Array) -> bool:
    """A test that is far cheaper than `text_bytes`, and clears nearly every column."""
    if isinstance(cells, pa.DictionaryArray):
        cells = cells.dictionary
    if cells.get_total_buffer_size() <= limits.MAX_CELL_BYTES:
        return False
    if cells.type not in _PLAIN:
        return True
    return (pc.max(pc.binary_length(cells)).as_py() or 0) > limits.MAX_CELL_BYTES


def _total_bytes(cells: pa.Array) -> int:
    """The bytes of all the text in an array, at any depth."""
    if isinstance(cells, pa.ExtensionArray):
        return _total_bytes(cells.storage)
    if pa.types.is_primitive(cells.type):
        return 0
    if isinstance(cells, pa.StructArray | pa.UnionArray):
        return sum(_total_bytes(cells.field(i)) for i in range(cells.type.num_fields))
    if isinstance(cells, pa.RunEndEncodedArray):
        return int(np.diff(cells.run_ends, prepend=0).astype(float) @ text_bytes(cells.values))
    if pa.types.is_nested(cells.type):  # lists and maps
        return _total_bytes(cells.values)
    return int(text_bytes(cells).sum())
