"""NumPy arrays, and the .npy format."""

import io
import math
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.lib import format as npy
from numpy.typing import NDArray

from osdre.errors import InputError, UnreadableError
from osdre.tables.limits import check_columns, check_shape
from osdre.tables.messages import reading
from osdre.tables.names import by_position
from osdre.tables.read.formats.records import to_column
from osdre.tables.schema import Schema


def read_npy(content: bytes, schema: Schema | None, *, is_body: bool) -> pa.Table:
    with reading("the .npy array", "write it with numpy.save"):
        stream = io.BytesIO(content)
        is_first_version = npy.read_magic(stream) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
        shape, _, dtype = read_header(stream)
        if dtype.hasobject:
            raise UnreadableError(
                "the .npy array holds Python objects, which are never unpickled; "
                "save numbers or a structured array, or use Parquet"
            )
        columns = math.prod(shape[1:]) * len(dtype.names or [None])
        check_shape(shape[0] if shape else 1, columns, is_body=is_body)
        # NumPy would allocate what the header claims before it looks for the data.
        if math.prod(shape) * max(dtype.itemsize, 1) > len(content) - stream.tell():
            raise UnreadableError(f"the .npy array of shape {shape} is cut short; save it again")
        return from_numpy(np.load(io.BytesIO(content), allow_pickle=False), schema)


def from_numpy(array: NDArray[Any], schema: Schema | None) -> pa.Table:
    if isinstance(array, np.matrix):
        array = np.asarray(array)
    if array.dtype.names and array.ndim <= 1:
        names = list(array.dtype.names)
        return pa.table([_column(np.atleast_1d(array)[name]) for name in names], names=names)
    if array.ndim == 1:
        is_one_row = schema is not None and len(schema.columns) == len(array)
        array = array[None, :] if is_one_row else array[:, None]
    if array.ndim != 2:
        raise InputError(f"the array has shape {array.shape}; reshape it to (rows, columns)")
    check_columns(array.shape[1])
    return pa.table(list(map(_column, array.T)), names=by_position(array.shape[1], schema))


def _column(cells: NDArray[Any]) -> pa.Array:
    if not cells.dtype.isnative:
        cells = cells.astype(cells.dtype.newbyteorder("="))
    return to_column(cells)
