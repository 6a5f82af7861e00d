"""Rows as a monitor keeps them: the model's columns, cleaned, any ids and labels, and the times."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from osdre.arrays import Bools, Floats, Ints
from osdre.errors import InputError
from osdre.schemas.naming import MIN_NAMED_ROWS
from osdre.tables import Rows, Schema, bind
from osdre.tables.convert.binding import UNSEEN_LETTERS, pick
from osdre.tables.convert.categories import Labelled
from osdre.tables.convert.coercion import coerce
from osdre.tables.convert.lists import from_matrix
from osdre.tables.convert.stacking import stack
from osdre.tables.convert.text.characters import read_texts
from osdre.tables.read.formats.arrow import write_arrow

_ANSWER = {b"role": b"answer"}
"""Marks a label or an outcome, which a later model may not know of."""
_NUMBERS = {b"role": b"numbers"}
"""Marks the rows' numbers, which are stored only if they do not follow from the first."""
_NUMBER_BYTES = 8


@dataclass(frozen=True)
class Batch:
    """Some rows of a stream, with their times and their numbers in it."""

    table: pa.Table
    times: Floats
    """Seconds since 1970: from the model's time column, or else when the rows arrived."""
    numbers: Ints

    @classmethod
    def empty(cls) -> Self:
        return cls(pa.table({}), np.empty(0), np.empty(0, int))

    @classmethod
    def join(cls, batches: Sequence["Batch"]) -> "Batch":
        """Rows from before a change of model may have other columns, or other types."""
        filled = [batch for batch in batches if len(batch)] or [*batches, cls.empty()][:1]
        if len(filled) == 1:
            return filled[0]
        return cls(
            stack([batch.table for batch in filled]),
            np.concatenate([batch.times for batch in filled]),
            np.concatenate([batch.numbers for batch in filled]),
        )

    @classmethod
    def unpack(cls, content: bytes | pa.Buffer | pa.NativeFile, first_row: int = 0) -> Self:
        table = pa.ipc.open_stream(content).read_all()
        numbers = np.arange(first_row, first_row + len(table))
        if table.field(last := table.num_columns - 1).metadata == _NUMBERS:
            numbers, table = table.column(last).to_numpy(), table.remove_column(last)
        last = table.num_columns - 1
        return cls(table.remove_column(last), table.column(last).to_numpy(), numbers)

    def pack(self, first_row: int = 0) -> bytes:
        """An Arrow stream. `unpack` must be given the same `first_row`."""
        table = self.table.append_column("", pa.array(self.times))
        if not np.array_equal(self.numbers, np.arange(first_row, first_row + len(self))):
            field = pa.field("", pa.int64(), metadata=_NUMBERS)
            table = table.append_column(field, pa.array(self.numbers, pa.int64()))
        return write_arrow(table.combine_chunks())

    def without_answers(self) -> "Batch":
        shown = [field.name for field in self.table.schema if field.metadata != _ANSWER]
        return replace(self, table=self.table.select(shown))

    def bound(self, schema: Schema) -> Rows:
        if not len(self):
            values = np.empty((0, len(schema.columns)))
            texts = dict.fromkeys(schema.texts, pa.array([], pa.large_string()))
            return Rows(values, times=self.times, numbers=self.numbers, texts=texts)
        return replace(bind(self.table, schema), times=self.times, numbers=self.numbers)

    def coerced(self, schema: Schema) -> Rows:
        """Bound, though they may have come under another model. What does not fit is missing."""
        with suppress(InputError):
            return self.bound(schema)
        return replace(self, table=coerce(self.table, schema)[0]).bound(schema)

    def without_rare_names(self, rows: Rows) -> Rows:
        """Its bound `rows`, with no name for a new category that only a few of them have.

        Such a value may be a cell of another column, like an address, and must not reach a pager.
        """
        unseen = {}
        for column, names in rows.unseen.items():
            counts = Labelled.read(column, self.table[column]).counts()
            common = {name[:UNSEEN_LETTERS] for name in counts if counts[name] >= MIN_NAMED_ROWS}
            unseen[column] = [name if name in common else "" for name in names]
        return replace(rows, unseen=unseen)

    def row_bytes(self) -> Ints:
        """What each row takes in the store, with its time."""
        sizes = np.full(len(self), _NUMBER_BYTES * (self.table.num_columns + 1))
        for column in self.table.columns:
            if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
                sizes += pc.binary_length(column).fill_null(0).to_numpy()
            elif pa.types.is_large_list(column.type):
                sizes += _NUMBER_BYTES * pc.list_value_length(column).fill_null(0).to_numpy()
        return sizes

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, rows: slice) -> "Batch":
        return Batch(self.table[rows], self.times[rows], self.numbers[rows])

    def between(self, start: int, end: int) -> "Batch":
        """The rows numbered from `start` up to `end`, of a batch whose numbers rise."""
        return self[slice(*self.numbers.searchsorted([start, end]).tolist())]

    def take(self, places: Ints) -> "Batch":
        return Batch(self.table.take(places), self.times[places], self.numbers[places])

    def where(self, kept: Bools) -> "Batch":
        return self if kept.all() else self.take(np.flatnonzero(kept))


def kept_table(
    table: pa.Table,
    values: Floats,
    schema: Schema,
    times: Floats | None,
    beside: Mapping[str, pa.Array],
) -> pa.Table:
    """The table of a `Batch`. `values` is `table`, bound, and `times` are the rows' own, if any."""
    found, columns = pick(table, schema), {}
    for name, own in schema.groups.items():
        column = schema.columns[own[0]]
        if name in schema.texts:
            columns[name] = read_texts(name, found[name][1])
        elif name == column.part_of:
            columns[name] = from_matrix(values[:, own])
        elif column.kind == "numeric":
            columns[name] = pa.array(values[:, own[0]], from_pandas=True)
        else:
            labelled = Labelled.read(name, found[name][1])
            columns[name] = pa.array(labelled.labels, pa.string()).take(labelled.indices)
    if times is not None and schema.time:
        ticks = np.rint(np.nan_to_num(times) * 1e6).astype(np.int64)
        stamps = pa.array(ticks, pa.timestamp("us", "UTC"), mask=np.isnan(times))
        columns.setdefault(schema.time, stamps)
    kept = pa.table(columns)
    for name, cells in beside.items():
        marks = None if name in (schema.id, schema.model_version) else _ANSWER
        kept = kept.append_column(pa.field(name, cells.type, metadata=marks), cells)
    return kept
