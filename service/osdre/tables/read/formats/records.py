"""Python's lists and dicts → an Arrow table."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import chain
from numbers import Real
from types import NoneType
from typing import Any

import numpy as np
import pyarrow as pa

from osdre.errors import InputError
from osdre.tables.convert.cells import MISSING, TEXT, TEXTS
from osdre.tables.limits import check_columns
from osdre.tables.messages import BadRowError, quoted
from osdre.tables.names import by_position, fold
from osdre.tables.nested.marks import of_records
from osdre.tables.nested.paths import LENGTH, Paths
from osdre.tables.nested.spelling import NESTED, as_text, spell
from osdre.tables.schema import Schema

_ROWS = (list, tuple, np.ndarray)
_ARROW_KEEPS = ({str}, {bool}, {int}, {float}, {int, float})
"""Mixtures that Arrow converts faithfully. Among floats, it would read True as 1.0."""
_NOT_CONVERTIBLE = (pa.ArrowException, OverflowError, TypeError)
_MANY_KEYS, _RARE_SHARE = 200, 0.01
"""More keys than that, which a model lacks and so few records have, are data, such as ids."""


def from_rows(rows: Sequence[Any], names: list[str] | None, schema: Schema | None) -> pa.Table:
    """Records, or lists of cells under `names`, which default to the schema's."""
    if not rows:
        names = names or (list(schema.groups) if schema else [])
        check_columns(len(names))
        return pa.table([pa.nulls(0)] * len(names), names=names)
    if names is None and isinstance(rows[0], Mapping):
        return _from_records(rows, schema)

    _check_rows(rows, _ROWS, "a list of cells" if names else "a record or a list of cells")
    width = len(rows[0] if names is None else names)
    check_columns(width)
    for i, row in enumerate(rows):
        if len(row) != width:
            raise BadRowError(
                f"has {len(row):,} cells and the table has {width:,} columns; "
                "give one for each, with null where it is missing",
                row=i,
            )
    names = by_position(width, schema) if names is None else names
    return pa.table([to_column([row[i] for row in rows]) for i in range(width)], names=names)


def from_columns(columns: Mapping[Any, Any], schema: Schema | None = None) -> pa.Table:
    """A dict of columns or, where its values are single cells, one record."""
    if not columns or not all(map(_is_column, columns.values())) or _has_lists(columns, schema):
        return _from_records([columns])
    first, rows = next((name, len(cells)) for name, cells in columns.items())
    check_columns(len(columns))
    for name, cells in columns.items():
        if len(cells) != rows:
            raise InputError(
                f"column {quoted(name)} has {len(cells):,} rows and column {quoted(first)} has "
                f"{rows:,}; give every column the same number",
                column=str(name),
            )
    return pa.table(list(map(to_column, columns.values())), names=list(map(str, columns)))


def keys_of(rows: Sequence[Any], schema: Schema | None) -> list[Any]:
    """The keys of the records among some rows, but for ever new ones that a model does not read."""
    records = [row for row in rows if isinstance(row, (dict, Mapping))]
    keys = list(dict.fromkeys(chain.from_iterable(records)))
    if len(keys) <= _MANY_KEYS or schema is None or not (paths := Paths.of(schema)).needed:
        return keys
    counts, elements = Counter(chain.from_iterable(records)), set(map(fold, schema.names))
    rare = {key for key in keys if counts[key] < _RARE_SHARE * len(records)}
    rare = {key for key in rare if not (paths.knows(str(key)) or fold(str(key)) in elements)}
    return [key for key in keys if key not in rare] if len(rare) > _MANY_KEYS else keys


def _has_lists(record: Mapping[Any, Any], schema: Schema | None) -> bool:
    """Whether what could be columns of single values are one row's cells, of a model's lists."""
    if schema is None or not (schema.lists or Paths.of(schema).below):
        return False
    paths = Paths.of(schema)
    lists = (
        cells
        for name, cells in record.items()
        if name in schema.lists or paths.knows(f"{name}.{LENGTH}")
    )
    return any(
        isinstance(cells, list)
        and all(x is not None and not _is_column(x) for x in cells)
        and (bool(cells) or len(record) == 1 or any(map(len, record.values())))
        for cells in lists
    )


def to_column(cells: Any) -> pa.Array | pa.ChunkedArray:
    """A list, an array or a series. Cells of mixed types become text, as they are in CSV."""
    if isinstance(cells, pa.Array | pa.ChunkedArray):
        return cells
    if hasattr(cells, "dtype") and not isinstance(cells.dtype, np.dtypes.ObjectDType):
        # Periods and intervals have Arrow types, but their text says more than what those store.
        with suppress(*_NOT_CONVERTIBLE):
            typed = pa.array(cells, from_pandas=True)
            if not isinstance(getattr(typed.type, "value_type", typed.type), pa.ExtensionType):
                return typed

    cells = cells.tolist() if np.ma.isMaskedArray(cells) else list(cells)
    kinds = set(map(type, cells)) - {NoneType}
    if kinds in _ARROW_KEEPS:
        with suppress(*_NOT_CONVERTIBLE):
            return pa.array(cells)
    if kinds - {float} == {str}:  # pandas marks a gap with NaN
        with suppress(*_NOT_CONVERTIBLE):
            return pa.array(cells, TEXT, from_pandas=True)
    if any(issubclass(kind, NESTED) for kind in kinds):
        return _nested(cells)
    if any(issubclass(kind, bytes) for kind in kinds):
        mixed = [cell if isinstance(cell, bytes) else as_text(cell) for cell in cells]
        return pa.array(mixed, pa.large_binary())
    return pa.array(list(map(as_text, cells)), TEXT)


def _nested(cells: list[Any]) -> pa.Array:
    if not (lists := sum(isinstance(cell, _ROWS) for cell in cells)):
        return spell(cells)
    rows = list(map(_as_list, cells))
    present = [row for row in rows if row is not None]
    elements = _flattened(present) if lists * 2 > len(present) else None
    if elements is None or (lists < len(present) and elements.type in TEXTS):
        return spell(cells)
    offsets = np.cumsum([0, *(0 if row is None else len(row) for row in rows)])
    missing = pa.array([row is None for row in rows])
    return pa.LargeListArray.from_arrays(offsets, elements, mask=missing)


def _as_list(cell: Any) -> Any:
    """A lone value among lists becomes a list of one, which is then refused for its length."""
    if isinstance(cell, _ROWS) and getattr(cell, "shape", None) != ():
        return cell
    return None if cell is None or str(cell).strip() in MISSING else [cell]


def _flattened(rows: list[Any]) -> pa.Array | None:
    """The elements of all rows, unless they are nested further."""
    if all(type(row) is np.ndarray and row.ndim == 1 and row.dtype.kind in "fiu" for row in rows):
        return pa.array(np.concatenate(rows, dtype=float))
    cells = list(chain.from_iterable(rows))
    if str in map(type, cells):
        cells = [None if type(cell) is str and cell.strip() in MISSING else cell for cell in cells]
    kinds = set(map(type, cells)) - {NoneType}
    if any(issubclass(kind, NESTED) for kind in kinds):
        return None
    if bool not in kinds and all(issubclass(kind, Real) for kind in kinds):
        with suppress(OverflowError):
            return pa.array(np.array(cells, float))
    return to_column(cells)


def _from_records(records: Sequence[Any], schema: Schema | None = None) -> pa.Table:
    _check_rows(records, (Mapping,), "a record like the first")
    keys = keys_of(records, schema)
    check_columns(len(keys))
    columns = [to_column([record.get(key) for record in records]) for key in keys]
    return of_records(columns, list(map(str, keys)))


def _check_rows(rows: Sequence[Any], kinds: tuple[type, ...], expected: str) -> None:
    if not all(issubclass(kind, kinds) for kind in set(map(type, rows))):
        i = next(i for i, row in enumerate(rows) if not isinstance(row, kinds))
        raise BadRowError(f"is {quoted(rows[i])}; write it as {expected}", row=i)


def _is_column(cells: object) -> bool:
    return hasattr(cells, "__len__") and not isinstance(cells, str | bytes | Mapping)
