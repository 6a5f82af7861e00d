"""One input's data, JSON or binary → its cells, row by row."""

import math
import struct
from itertools import chain
from types import NoneType
from typing import Any, get_args

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from osdre.http.v2.protocol import Datatype, Input
from osdre.tables.convert.cells import TEXT
from osdre.tables.messages import quoted, reading

_DTYPES: dict[str, np.dtype[Any]] = {
    name: np.dtype(name.lower().replace("fp", "float")).newbyteorder("<")
    for name in get_args(Datatype)
}
_JSON_TYPES: dict[str, set[type]] = {
    "f": {float, int, NoneType},
    "i": {int, NoneType},
    "u": {int, NoneType},
    "b": {bool, NoneType},
    "S": {str, NoneType},
}
"""What a cell may be, for each of NumPy's kinds. Null is missing."""
_LENGTH = struct.Struct("<I")


def cells_of(tensor: Input, binary: memoryview) -> NDArray[Any] | pa.Array:
    """Flat. Binary numbers are a view of the body."""
    if (tensor.data is None) == (tensor.binary_size is None):
        raise tensor.error('needs either "data" or the parameter "binary_data_size", and not both')
    if tensor.data is not None:
        return _from_json(tensor, _flatten(tensor, tensor.data))
    if tensor.datatype == "BYTES":
        return _binary_text(tensor, binary)
    dtype = _DTYPES[tensor.datatype]
    if len(binary) != (size := math.prod(tensor.shape) * dtype.itemsize):
        raise tensor.error(
            f"has {len(binary):,} bytes, and {tensor.datatype} of shape {tensor.shape} has {size:,}"
        )
    return np.frombuffer(binary, dtype)


def _flatten(tensor: Input, data: list[Any]) -> list[Any]:
    if data and isinstance(data[0], list):
        if set(map(type, data)) != {list} or [len(data), *set(map(len, data))] != tensor.shape:
            raise tensor.error(f"is not nested as its shape, {tensor.shape}, says")
        return list(chain.from_iterable(data))
    if len(data) != (count := math.prod(tensor.shape)):
        raise tensor.error(f"has {len(data):,} values, and its shape {tensor.shape} has {count:,}")
    return data


def _from_json(tensor: Input, cells: list[Any]) -> NDArray[Any] | pa.Array:
    dtype = _DTYPES[tensor.datatype]
    if wrong := set(map(type, cells)) - _JSON_TYPES[dtype.kind]:
        i = next(i for i, cell in enumerate(cells) if type(cell) in wrong)
        cell = "a list or an object" if isinstance(cells[i], list | dict) else quoted(cells[i])
        row = i // math.prod(tensor.shape[1:])
        raise tensor.error(f"has {cell} in row {row}, which is not of type {tensor.datatype}")
    try:
        if dtype.kind != "f":
            return pa.array(cells, TEXT if dtype.kind == "S" else pa.from_numpy_dtype(dtype))
        with np.errstate(over="raise"):
            return np.array(cells, dtype)
    except (ArithmeticError, ValueError):
        raise tensor.error(f"has a value that {tensor.datatype} cannot hold") from None


def _binary_text(tensor: Input, binary: memoryview) -> pa.Array:
    """Each cell is its length and then its bytes, so they can only be found in turn."""
    count, cells, end = math.prod(tensor.shape), list[bytes](), 0
    while len(cells) < count and (start := end + _LENGTH.size) <= len(binary):
        end = start + _LENGTH.unpack_from(binary, end)[0]
        cells.append(binary[start:end].tobytes())
    if len(cells) != count or end != len(binary):
        raise tensor.error(
            f"has {len(binary):,} bytes that are not the {count:,} strings of its shape; "
            "write each as a little-endian 4-byte length and then its UTF-8"
        )
    with reading(f"input {quoted(tensor.name)}", "send it as UTF-8 text", tensor.name):
        return pa.array(cells, pa.large_binary()).cast(TEXT)
