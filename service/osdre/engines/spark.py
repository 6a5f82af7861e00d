"""Scores and weights as columns of a Spark DataFrame, made on its executors."""

import uuid
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import pyarrow as pa

from osdre.arrays import Arrays
from osdre.engines.engine import Engine
from osdre.errors import InputError
from osdre.model.bundle import Bundle
from osdre.tables import Rows
from osdre.tables.messages import RowError, listed, without_row
from osdre.tables.names import is_among
from osdre.tables.read.spark import empty_table, joined

Columns = Callable[[pa.Table], Arrays]

_MAX_KEPT = 4
_kept: dict[str, tuple[Engine, Columns]] = {}
"""In each of an executor's Python workers, which Spark keeps from task to task."""


def scored(engine: Engine, frame: Any, explain: bool) -> Any:
    def prepare(own: Engine) -> Columns:
        scores = own.explain if explain else own.score
        return lambda piece: scores(own.bind_scored(piece)).flat()

    engine.bind_scored(empty_table(frame))  # so that an absent column is found now
    example = (engine.explain if explain else engine.score)(engine.reference.rows.take(slice(1)))
    types = dict.fromkeys(example.flat(), "float")
    return _with_columns(engine, frame, types, prepare, f"{engine.bundle.version} {explain}")


def weighted(engine: Engine, frame: Any, current: Rows) -> Any:
    def prepare(own: Engine) -> Columns:
        weigher = own.weigher(current)
        return lambda piece: {"weight": weigher(own.bind(piece))}

    engine.bind(empty_table(frame))  # likewise
    return _with_columns(engine, frame, {"weight": "double"}, prepare, uuid.uuid4().hex)


def _with_columns(
    engine: Engine,
    frame: Any,
    types: dict[str, str],
    prepare: Callable[[Engine], Columns],
    key: str,
) -> Any:
    from pyspark.sql.types import StructType

    if taken := [name for name in types if is_among(name, frame.columns)]:
        raise InputError(f"the DataFrame has the columns {listed(taken)} already; rename them")
    bundle, fields = engine.bundle, StructType(list(frame.schema.fields))
    for name, kind in types.items():
        fields.add(name, kind)

    def add_columns(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        _, columns = _prepared(key, bundle, prepare)
        for piece in joined(batches):
            try:
                added = columns(piece)
            except RowError as error:
                raise InputError(without_row(error), code=error.code) from None
            for name, kind in types.items():
                piece = piece.append_column(name, pa.array(added[name]).cast(kind))
            yield from piece.to_batches()

    return frame.mapInArrow(add_columns, fields)


def _prepared(
    key: str, bundle: Bundle, prepare: Callable[[Engine], Columns]
) -> tuple[Engine, Columns]:
    if key not in _kept:
        if len(_kept) == _MAX_KEPT:
            del _kept[next(iter(_kept))]
        engine = Engine(bundle, threads=1)
        _kept[key] = engine, prepare(engine)
    return _kept[key]
