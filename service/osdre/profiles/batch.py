"""Rows as a monitor keeps them: the model's columns, cleaned, any ids and labels, and the times."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from osdre.arrays import Floats, Ints
from osdre.tables import Rows, Schema, bind
from osdre.tables.convert.binding import pick
from osdre.tables.convert.categories import Labelled
from osdre.tables.convert.lists import from_matrix
from osdre.tables.convert.stacking import stack
from osdre.tables.read.formats.arrow import write_arrow

_ANSWER = {b"role": b"answer"}
"""Marks a label or an outcome, which a later model may not know of."""


@dataclass(frozen=True)
class Batch:
    """Consecutive rows of a stream, with their times."""

    table: pa.Table
    times: Floats
    """Seconds since 1970: from the model's time column, or else when the rows arrived."""

    @classmethod
    def of(
        cls,
        table: pa.Table,
        rows: Rows,
        schema: Schema,
        times: Floats | None,
        beside: Mapping[str, pa.Array] = {},
    ) -> Self:
        """`rows` is `table`, bound. `times` are the rows' own, if they came with any."""
        found, columns = pick(table, schema), {}
        for name, own in schema.groups.items():
            column = schema.columns[own[0]]
            if name == column.part_of:
                columns[name] = from_matrix(rows.values[:, own])
            elif column.kind == "numeric":
                columns[name] = pa.array(rows.values[:, own[0]], from_pandas=True)
            else:
                columns[name] = _labels(Labelled.read(name, found[name][1]))
        if times is None:
            times = np.full(len(rows), np.nan)
        elif schema.time:
            ticks = np.rint(np.nan_to_num(times) * 1e6).astype(np.int64)
            stamps = pa.array(ticks, pa.timestamp("us", "UTC"), mask=np.isnan(times))
            columns.setdefault(schema.time, stamps)
        kept = pa.table(columns)
        for name, cells in beside.items():
            marks = None if name == schema.id else _ANSWER
            kept = kept.append_column(pa.field(name, cells.type, metadata=marks), cells)
        return cls(kept, times)

    @classmethod
    def join(cls, batches: Sequence["Batch"]) -> "Batch":
        """Rows from before a change of model may have other columns, or other types."""
        if len(batches) == 1:
            return batches[0]
        table = stack([batch.table for batch in batches])
        return cls(table, np.concatenate([batch.times for batch in batches]))

    @classmethod
    def unpack(cls, content: bytes) -> Self:
        table = pa.ipc.open_stream(content).read_all()
        last = table.num_columns - 1
        return cls(table.remove_column(last), table.column(last).to_numpy())

    def pack(self) -> bytes:
        return write_arrow(self.table.append_column("", pa.array(self.times)).combine_chunks())

    def without_answers(self) -> "Batch":
        shown = [field.name for field in self.table.schema if field.metadata != _ANSWER]
        return Batch(self.table.select(shown), self.times)

    def bound(self, schema: Schema) -> Rows:
        return bind(self.table, schema)

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, rows: slice) -> "Batch":
        return Batch(self.table[rows], self.times[rows])

    def take(self, places: Ints) -> "Batch":
        return Batch(self.table.take(places), self.times[places])


def _labels(labelled: Labelled) -> pa.Array:
    return pa.array(labelled.labels, pa.string()).take(labelled.indices)
