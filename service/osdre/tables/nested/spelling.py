"""Cells that hold objects, as JSON. In that form they take one column, whatever their keys."""

import ast
import json
from collections.abc import Mapping
from contextlib import suppress
from datetime import timedelta
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
from pydantic_core import from_json

from osdre.tables.convert.cells import MISSING, SPELLED, TEXT, is_opaque
from osdre.tables.limits import MAX_CELL_BYTES

LISTS = (list, tuple, np.ndarray, set, frozenset)
NESTED = (*LISTS, Mapping)
_OPTIONS = orjson.OPT_NON_STR_KEYS | orjson.OPT_PASSTHROUGH_DATETIME


def as_text(cell: object) -> str | None:
    if isinstance(cell, str):
        return cell
    text = str(cell)
    return None if text in MISSING else text  # None, NaN, and pandas's NA and NaT


def spell(cells: list[Any]) -> pa.Array:
    """Python's values as a `SPELLED` column."""
    kinds = {kind for kind in set(map(type, cells)) if issubclass(kind, NESTED)}
    text = [_as_json(cell) if type(cell) in kinds else as_text(cell) for cell in cells]
    is_single = pa.array([type(cell) not in kinds for cell in cells], pa.bool_())
    return pa.StructArray.from_arrays([pa.array(text, TEXT)], fields=list(SPELLED), mask=is_single)


def spelled(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """A column of any type as a `SPELLED` one."""
    if column.type == SPELLED:
        return column
    cells = column.to_pylist()
    if is_opaque(column.type):
        cells = [_with_dicts(cell, column.type) for cell in cells]
    return pa.chunked_array([spell(cells)])


def parsed(text: str | None) -> Any:
    """The object or the list that a text spells, as JSON or as pandas writes it. Else the text."""
    if text is None or not (written := text.strip()).startswith(("{", "[")):
        return text
    with suppress(ValueError):
        return from_json(written, allow_inf_nan=True)
    with suppress(ValueError, RecursionError):  # it takes an emoji that was cut in half
        return json.loads(written)
    if len(written) <= MAX_CELL_BYTES and "'" in written:
        with suppress(ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
            return ast.literal_eval(written)
    return text


def _as_json(cell: object) -> bytes:
    with suppress(TypeError):  # from a very long integer, or half a character
        written = orjson.dumps(cell, _plain, _OPTIONS)
        if b"null" not in written:  # which may stand for an infinity
            return written
    try:
        return _ENCODER.encode(cell).encode()
    except TypeError:  # from a key such as a date
        return orjson.dumps(cell, _plain, _OPTIONS)


def _plain(value: object) -> object:
    """What JSON has in the place of one of Python's other values."""
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, np.ndarray | np.number | np.bool_):
        return value.tolist()
    if isinstance(value, LISTS):
        return list(value)
    return float(value) if isinstance(value, float) else as_text(value)


_ENCODER = json.JSONEncoder(default=_plain)


def _with_dicts(cell: Any, kind: pa.DataType) -> Any:
    """Arrow gives a map as a list of pairs."""
    if cell is not None and pa.types.is_map(kind):
        return {str(key): _with_dicts(value, kind.item_type) for key, value in cell}
    if cell is not None and pa.types.is_struct(kind):
        return {each.name: _with_dicts(cell[each.name], each.type) for each in kind}
    return cell
