"""The fast path from a body to a model's rows, for bodies in which nothing needs cleaning.

It gives what `read_body` and `bind` would, or nothing. So it has no errors of its own.
"""

import io
import struct
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain
from operator import itemgetter
from types import NoneType
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc
from numpy.lib import format as npy

from osdre.arrays import Floats
from osdre.errors import OsdreError
from osdre.tables.convert.numeric import is_in_range
from osdre.tables.limits import MAX_BODY_ROWS, MAX_COLUMNS
from osdre.tables.names import locate
from osdre.tables.nested.paths import Paths
from osdre.tables.read.formats.arrow import ARROW, read_arrow
from osdre.tables.read.formats.arrow_matrix import find_matrix
from osdre.tables.read.formats.json import check_depth
from osdre.tables.schema import Rows, Schema

_MAX_JSON_BYTES = 2 * MAX_BODY_ROWS
"""No body this short is over a limit on rows or cells."""
_NPY_MAGIC = npy.magic(1, 0)
_NUMBERS = {float, int, NoneType}
_ARROW_NUMBERS = {pa.float64(), pa.float32(), pa.int64(), pa.int32()}


class NeedsCleaningError(ValueError):
    """The body needs the full reader."""


class FastPathReader:
    """Reads one model's rows straight from a body, or gives None if it needs cleaning."""

    def __init__(self, schema: Schema) -> None:
        self._schema, self._names = schema, schema.names
        self._has_lists = bool(schema.lists)
        self._numeric = schema.positions("numeric")
        self._codes = {
            i: _codes_by_type(schema.columns[i].categories) for i in schema.positions("categorical")
        }
        self._labels = {i: pa.array(schema.columns[i].categories, pa.string()) for i in self._codes}
        self._positions = lru_cache(maxsize=8)(self._locate)

    def read(self, body: bytes, content_type: str) -> Rows | None:
        try:
            if content_type == "application/x-npy" and not self._codes:
                return Rows(self._npy(body))
            if self._has_lists:
                return None
            if content_type == ARROW:
                return Rows(self._arrow(body))
            if content_type == "application/json" and len(body) <= _MAX_JSON_BYTES:
                return Rows(self._json(body))
        except (LookupError, OsdreError, TypeError, ValueError):
            pass
        return None

    def _npy(self, body: bytes) -> Floats:
        start = len(_NPY_MAGIC) + 2 + int.from_bytes(body[8:10], "little")
        (rows, columns), dtype = _npy_layout(body[:start])
        _require(columns == len(self._names) and rows <= MAX_BODY_ROWS and len(body) < 10**8)
        values = np.ndarray((rows, columns), dtype, body, start)
        return _in_range(values.astype(float, copy=False))

    def _arrow(self, body: bytes) -> Floats:
        if not self._codes and (matrix := find_matrix(body)):
            values = matrix.view(body).take(self._positions(matrix.names), axis=1)
            return _in_range(values.astype(float, copy=False))
        (batch,) = read_arrow(body).to_batches()
        positions, types = self._positions(tuple(batch.schema.names)), batch.schema.types
        numeric = [positions[i] for i in self._numeric]
        _require({types[position] for position in numeric} <= _ARROW_NUMBERS)
        numbers = batch.select(numeric).to_tensor(null_to_nan=True) if numeric else 0.0
        if not self._codes:
            return _in_range(np.asarray(numbers, float))
        values = np.empty((len(batch), len(positions)))
        values[:, self._numeric] = numbers
        for i, labels in self._labels.items():
            cells = batch.column(positions[i])
            _require(cells.type in (pa.string(), pa.large_string()))
            codes = pc.index_in(cells, labels)
            _require(codes.null_count == cells.null_count)
            values[:, i] = codes.to_numpy(zero_copy_only=False)
        return _in_range(values)

    def _json(self, body: bytes) -> Floats:
        document = orjson.loads(body)
        is_records = isinstance(document, list)
        rows = document if is_records else document["data"]
        header = tuple(rows[0] if is_records else document.get("columns", self._names))
        _require(set(map(type, rows)) == {dict if is_records else list})
        _require(set(map(len, rows)) == {len(header)})
        _require(is_records or isinstance(document.get("columns", []), list))
        keys: Sequence[Any] = self._positions(header)
        keys = [header[i] for i in keys] if is_records else keys
        if len(header) > len(keys) or not (is_records or document.keys() <= {"columns", "data"}):
            check_depth(body)  # of what is not read below
        if not self._codes:
            return _numbers(rows, keys)
        values = np.empty((len(rows), len(keys)))
        if self._numeric:
            values[:, self._numeric] = _numbers(rows, [keys[i] for i in self._numeric])
        for i, codes in self._codes.items():
            cells = list(map(itemgetter(keys[i]), rows))
            (kind,) = set(map(type, cells)) - {NoneType} or {str}
            values[:, i] = list(map(codes[kind].__getitem__, cells))
        return values

    def _locate(self, header: tuple[str, ...]) -> list[int]:
        _require(len(header) <= MAX_COLUMNS and sum(map(len, header)) <= 64 * MAX_COLUMNS)
        _require(not any(map(Paths.of(self._schema).is_parent, header)))
        return locate(self._names, header, known=self._schema.left_out)


def _codes_by_type(categories: tuple[str, ...]) -> dict[type, dict[Any, float]]:
    """Apart, because in one dict True would find the code of 1."""
    text: dict[Any, float] = {label: code for code, label in enumerate(categories)}
    whole = {
        int(k): code for k, code in text.items() if len(k) < 19 and k.isascii() and k.isdigit()
    }
    flags = {flag: text[k] for flag, k in ((True, "true"), (False, "false")) if k in text}
    by_type: dict[type, dict[Any, float]] = {str: text, int: whole, bool: flags}
    return {kind: codes | {None: np.nan} for kind, codes in by_type.items()}


@lru_cache(maxsize=64)
def _npy_layout(header: bytes) -> tuple[tuple[int, ...], np.dtype[Any]]:
    _require(header.startswith(_NPY_MAGIC) and len(header) <= 256)
    try:
        shape, by_column, dtype = npy.read_array_header_1_0(io.BytesIO(header[len(_NPY_MAGIC) :]))
    except Exception as error:  # it parses Python, and fails in as many ways
        raise NeedsCleaningError from error
    _require(not by_column and dtype in (np.float32, np.float64))
    return shape, dtype


def _numbers(rows: list[Any], keys: Sequence[Any]) -> Floats:
    picked = rows if keys == list(range(len(rows[0]))) else map(itemgetter(*keys), rows)
    cells = list(chain.from_iterable(picked) if picked is rows or len(keys) > 1 else picked)
    try:
        values = np.frombuffer(struct.pack(f"{len(cells)}d", *cells))
    except struct.error:  # on null or text
        _require(set(map(type, cells)) <= _NUMBERS)
        values = np.array(cells, float)
    # Only a cell that came out as 0 or 1 can have been a flag.
    suspects = ((values == 0) | (values == 1)).nonzero()[0].tolist()
    _require(bool not in map(type, map(cells.__getitem__, suspects)))
    return _in_range(values.reshape(len(rows), -1))


def _in_range(values: Floats) -> Floats:
    _require(is_in_range(values))
    return values


def _require(condition: bool) -> None:
    if not condition:
        raise NeedsCleaningError
