"""NumPy arrays, and the .npy format."""

import io
import math
from collections.abc import Iterator
from typing import IO, Any

import numpy as np
import pyarrow as pa
from numpy.lib import format as npy
from numpy.typing import NDArray

from osdre.errors import InputError, UnreadableError
from osdre.tables.limits import check_body_shape, check_columns
from osdre.tables.messages import reading
from osdre.tables.names import by_position
from osdre.tables.read.formats.records import to_column
from osdre.tables.schema import Schema


def read_npy(content: bytes, schema: Schema | None, *, is_body: bool = False) -> pa.Table:
    with reading("the .npy array", "write it with numpy.save"):
        _header(io.BytesIO(content), is_body=is_body)
        return from_numpy(np.load(io.BytesIO(content), allow_pickle=False), schema)


def npy_pieces(stream: IO[bytes], schema: Schema | None, size: int) -> Iterator[pa.Table]:
    """Of about `size` bytes each. They are read and not mapped, which would count as memory."""
    shape, is_fortran, dtype = _header(stream)
    (rows, *rest), start = shape, stream.tell()
    width = math.prod(rest)
    step = max(size // max(width * dtype.itemsize, 1), 1)

    def cells(first: int, count: int) -> NDArray[Any]:
        stream.seek(start + first * dtype.itemsize)
        return np.frombuffer(stream.read(count * dtype.itemsize), dtype)

    for first in range(0, rows, step):
        count = min(step, rows - first)
        if is_fortran:
            array = np.array([cells(i * rows + first, count) for i in range(width)]).T
        else:
            array = cells(first * width, count * width)
        yield from_numpy(array.reshape(count, *(rest or [1] * (not dtype.names))), schema)


def _header(
    stream: IO[bytes], *, is_body: bool = False
) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    is_first_version = npy.read_magic(stream) == (1, 0)
    read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    shape, is_fortran, dtype = read_header(stream)
    if dtype.hasobject:
        raise UnreadableError(
            "the .npy array holds Python objects, which are never unpickled; "
            "save numbers or a structured array, or use Parquet"
        )
    columns = math.prod(shape[1:]) * len(dtype.names or [None])
    check_columns(columns)
    if is_body:
        check_body_shape(shape[0] if shape else 1, columns)
    # NumPy would allocate what the header claims before it looks for the data.
    start = stream.tell()
    if math.prod(shape) * max(dtype.itemsize, 1) > stream.seek(0, io.SEEK_END) - start:
        raise UnreadableError(f"the .npy array of shape {shape} is cut short; save it again")
    stream.seek(start)
    return shape, is_fortran, dtype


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
