"""Rules over a table of any size, wherever it lies."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from osdre.model.manifest import Manifest
from osdre.rules.records import Record, record_of
from osdre.rules.rulebook import Rulebook, needed_columns, reading_schema
from osdre.rules.tally import Tally
from osdre.schemas.rules import Breach, Constraint, Rule
from osdre.tables import TableLike, as_source
from osdre.tables.names import find, is_among
from osdre.tables.read.sources import Place, Source
from osdre.tables.read.spark import Distributed, struct_fields


def ruled_source(
    table: TableLike, model: Manifest, rules: Sequence[Rule], categories: Collection[str] = ()
) -> Source:
    """A table with the columns that a model and some rules read, as they need them.

    If the model has versions, any column that it does not leave out may be one's own.
    """
    reads = needed_columns(model, rules)

    def needs(name: str) -> bool:
        return reads(name) or bool(model.model_version and not is_among(name, model.left_out))

    return as_source(table, reading_schema(model, rules), needs, categories)


def tally_of(book: Rulebook, piece: pa.Table, *, with_keys: bool = True) -> Tally:
    """That of a table in memory, whose rows are numbered from 0."""
    if not book.names:
        return Tally()
    examined = book.examine(book.excerpt(piece), with_keys=with_keys)
    return examined.tally(slice(None), np.arange(len(piece)))


def with_repeats(book: Rulebook, tallies: Iterable[Tally], source: Source) -> list[Tally]:
    """Tallies of a source's rows, settled. A row that repeats a key takes another pass."""
    tallies = list(tallies)
    keyed = {key for tally in tallies for key in tally.keys}
    settled = [tally.settled(book.constraints) for tally in tallies]
    rows = {each.row for x in settled for key, each in x.breaches.items() if key in keyed}
    wanted = sorted(row for row in rows if row is not None)

    def fetch(piece: pa.Table, place: Place) -> list[tuple[int, Record]]:
        first = place.offset + place.first
        own = [row for row in wanted if first <= row < first + len(piece)]
        return [
            (row, record_of(book.excerpt(piece), row - first, tuple(book.names))) for row in own
        ]

    records = dict(source.total(fetch)) if wanted else {}
    return [tally.with_examples(keyed, records.get) for tally in settled]


def repeats_in_spark(book: Rulebook, source: Distributed) -> dict[str, Breach]:
    """The breach of each `unique` constraint, which Spark counts with no key leaving it."""
    frame, found = source._frame, {}
    columns = dict(struct_fields(frame.schema))
    for each in (each for each in book.constraints if each.test == "unique"):
        positions = find(each.columns, list(columns))
        names = [list(columns.values())[x] for x in positions if x is not None]
        if len(names) == len(positions):
            found[each.key] = _repeats(book, each, frame, names)
    return found


def _repeats(book: Rulebook, unique: Constraint, frame: Any, names: list[str]) -> Breach:
    from pyspark.sql import functions as sql

    key = [sql.col(name).alias(f"key{i}") for i, name in enumerate(names)]
    keys = frame.select(key).dropna()
    for name in keys.columns:
        keys = keys.where(sql.trim(sql.col(name).cast("string")) != "")
    repeated = keys.groupBy(keys.columns).count().where(sql.col("count") > 1)
    rows, first = repeated.agg(
        sql.sum(sql.col("count") - 1), sql.min(sql.struct(keys.columns))
    ).first()
    if not rows:
        return Breach(rows=0)
    for name, cell in zip(names, first, strict=True):
        frame = frame.where(sql.col(name) == sql.lit(cell))
    example = book.excerpt(frame.limit(1).toArrow())
    return Breach(
        rows=rows, example=record_of(example, 0, unique.columns) if len(example) else None
    )
