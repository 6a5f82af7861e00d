"""One monitor's retained rows, in chunks of rising numbers. Replaced rows leave gaps in them."""

from collections.abc import Iterator
from dataclasses import dataclass

import sqlalchemy as sql
from sqlalchemy import bindparam as param

from osdre.monitors.state import Changes, Replaced, State
from osdre.monitors.store.tables import chunks
from osdre.monitors.windows.book import merging_since
from osdre.profiles.batch import Batch

_CHUNK_CELLS = 2**20
"""The most in one chunk, which is read whole: 8 MB of numbers."""
_CHUNKS_AT_ONCE = 4

# Every batch runs these, and to build a statement takes longer than to run it.
_OWN = chunks.c.monitor == param("own")
_OVERLAPS = _OWN, chunks.c.first_row < param("end"), chunks.c.end_row > param("start")
_READ = chunks.select().where(*_OVERLAPS).order_by(chunks.c.first_row)
_READ = _READ.execution_options(yield_per=_CHUNKS_AT_ONCE)
_SINCE = _OWN, chunks.c.first_row >= param("start")
_READ_SINCE = chunks.select().where(*_SINCE).order_by(chunks.c.first_row)
_DELETE_SINCE = chunks.delete().where(*_SINCE)
_FORGET = chunks.delete().where(
    _OWN, chunks.c.first_row < param("row"), chunks.c.end_row <= param("row")
)
_INSERT = chunks.insert()


@dataclass(frozen=True)
class RetainedRows:
    """Those rows, as one transaction sees them."""

    connection: sql.Connection
    id: int

    def parts(self, start: int, end: int) -> Iterator[Batch]:
        """The rows from `start` up to `end`, a few at a time. Each part came under one model."""
        with self.connection.execute(_READ, {"own": self.id, "start": start, "end": end}) as found:
            for chunk in found:
                yield Batch.unpack(chunk.content, chunk.first_row).between(start, end)

    def save(self, state: State, changes: Changes) -> None:
        self.connection.execute(_FORGET, {"own": self.id, "row": state.needed_row})
        if changes.replaced:
            self._remove(changes.replaced)
        if len(rows := changes.rows.between(state.needed_row, state.rows_seen)):
            self._append(rows, state)

    def _append(self, rows: Batch, state: State) -> None:
        most = max(_CHUNK_CELLS // _width(rows), 1)
        if (since := merging_since(state.rows_seen, len(rows), most)) is not None:
            place = {"own": self.id, "start": max(since, state.baseline_row)}
            found = self.connection.execute(_READ_SINCE, place)
            rows = Batch.join([*(Batch.unpack(x.content, x.first_row) for x in found), rows])
            self.connection.execute(_DELETE_SINCE, place)
        for start in range(0, len(rows), most):
            self._insert(rows[start : start + most])

    def _remove(self, replaced: Replaced) -> None:
        place = {"own": self.id, "start": replaced.rows.start, "end": replaced.rows.stop}
        firsts = self.connection.scalars(sql.select(chunks.c.first_row).where(*_OVERLAPS), place)
        for first in firsts.all():
            own = chunks.c.monitor == self.id, chunks.c.first_row == first
            content = self.connection.execute(sql.select(chunks.c.content).where(*own)).scalar_one()
            rows = Batch.unpack(content, first)
            kept = rows.where((rows.times < replaced.start) | (rows.times >= replaced.end))
            if len(kept) < len(rows):
                self.connection.execute(chunks.delete().where(*own))
                self._insert(kept)

    def _insert(self, rows: Batch) -> None:
        if len(rows):
            first, last = int(rows.numbers[0]), int(rows.numbers[-1])
            fields = {"first_row": first, "end_row": last + 1, "content": rows.pack(first)}
            self.connection.execute(_INSERT, fields | {"monitor": self.id})


def _width(rows: Batch) -> int:
    """Cells in a row, with text and lists counted by their size."""
    return max(int(rows.table.nbytes) // (8 * len(rows)), rows.table.num_columns)
