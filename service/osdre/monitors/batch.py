"""Rows as a monitor keeps them: the model's columns, cleaned, and last each row's time."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Self

import numpy as np
import pyarrow as pa

from osdre.arrays import Floats
from osdre.tables import Rows, Schema, bind, read_times
from osdre.tables.convert.binding import pick
from osdre.tables.convert.categories import Labelled
from osdre.tables.convert.cells import simplify
from osdre.tables.convert.lists import from_matrix
from osdre.tables.convert.stacking import stack
from osdre.tables.messages import cell_error
from osdre.tables.names import is_among
from osdre.tables.read.formats.arrow import write_arrow

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_YEARS_2_TO_9998 = -62_104_060_800, 253_370_764_800


@dataclass(frozen=True)
class Batch:
    """Consecutive rows of a stream, with their times."""

    table: pa.Table
    times: Floats
    """Seconds since 1970: from the model's time column, or else when the rows arrived."""

    @classmethod
    def of(cls, table: pa.Table, rows: Rows, schema: Schema, now: float, timed: bool) -> Self:
        """`rows` is `table`, bound. If windows are `timed`, a model's time column must be there."""
        found, columns = pick(table, schema), {}
        for name, own in schema.groups.items():
            column = schema.columns[own[0]]
            if name == column.part_of:
                columns[name] = from_matrix(rows.values[:, own])
            elif column.kind == "numeric":
                columns[name] = pa.array(rows.values[:, own[0]], from_pandas=True)
            else:
                columns[name] = _labels(simplify(name, found[name][1]))
        times: Floats = np.full(len(rows), now)
        if schema.time and len(rows) and (timed or is_among(schema.time, table.column_names)):
            times = _event_times(table, schema.time, schema)
            stamps = pa.array(np.rint(times * 1e6).astype(np.int64), pa.timestamp("us", "UTC"))
            columns.setdefault(schema.time, stamps)
        return cls(pa.table(columns), times)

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

    def bound(self, schema: Schema) -> Rows:
        return bind(self.table, schema)

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, rows: slice) -> "Batch":
        return Batch(self.table[rows], self.times[rows])


def as_datetime(seconds: float) -> datetime:
    return _EPOCH + timedelta(seconds=float(seconds))


def _labels(cells: pa.Array) -> pa.Array:
    labelled = Labelled.of(cells)
    return pa.array(labelled.labels, pa.string()).take(labelled.indices)


def _event_times(table: pa.Table, name: str, schema: Schema) -> Floats:
    times = read_times(table, name, schema.time_unit)
    outside = (times < _YEARS_2_TO_9998[0]) | (times > _YEARS_2_TO_9998[1])
    if outside.any():
        problem = "the time is outside the calendar; correct it or remove the row"
        raise cell_error(name, int(outside.argmax()), problem)
    return times
