"""One monitor's records, inside a transaction."""

import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import sqlalchemy as sql
from sqlalchemy import bindparam as param

from osdre.arrays import Ints
from osdre.errors import InputError
from osdre.monitors.brief import Brief
from osdre.monitors.state import Changes, State
from osdre.monitors.store.archive import Archive
from osdre.monitors.store.database import ConflictError
from osdre.monitors.store.label_book import LabelBook
from osdre.monitors.store.tables import (
    chunks,
    histories,
    incidents,
    monitors,
    receipts,
)
from osdre.profiles.batch import Batch
from osdre.schemas.incidents import Incident
from osdre.schemas.monitors import Ingested, Page
from osdre.tables.convert.labels import LabelIndex

RECEIPT_SECONDS = 24 * 3600

_CHUNK_CELLS = 2**20
"""The most in one chunk, which is read whole: 8 MB of numbers."""
_TIERS = (1024, 128, 16)
"""At each multiple of so many rows, small chunks since the last become one. A chunk has a cost for
each column, whatever its rows, and this way a row is written at most four times."""
_CHUNKS_AT_ONCE = 4

# Every batch runs these, and to build a statement takes longer than to run it.
_OPEN = sql.select(*monitors.c["id", "revision", "state"]).where(monitors.c.name == param("name"))
_LOCK = _OPEN.with_for_update()
_SAVE = monitors.update().where(monitors.c.id == param("own"), monitors.c.revision == param("read"))
_REPLACE = chunks.delete().where(
    chunks.c.monitor == param("own"), chunks.c.first_row >= param("row")
)
_FORGET = chunks.delete().where(
    chunks.c.monitor == param("own"),
    chunks.c.first_row < param("row"),
    chunks.c.end_row <= param("row"),
)
_OF_HISTORY = histories.c.monitor == param("own"), histories.c.key == param("name")
_BLOB = sql.select(histories.c.content).where(*_OF_HISTORY)
_REWRITE = histories.update().where(*_OF_HISTORY)


class Receipt(NamedTuple):
    """What makes a batch the same as an earlier one."""

    key: str
    digest: str


@dataclass(frozen=True)
class Repository:
    """One monitor's state, rows, records and history, as one transaction sees them."""

    connection: sql.Connection
    id: int
    revision: int
    state: State

    @classmethod
    def open(cls, connection: sql.Connection, name: str, *, lock: bool) -> Self | None:
        """With `lock`, PostgreSQL makes other writers wait. In SQLite the slower starts again."""
        row = connection.execute(_LOCK if lock else _OPEN, {"name": name}).first()
        if row is None:
            return None
        return cls(connection, row.id, row.revision, State.model_validate_json(row.state))

    @property
    def labels(self) -> LabelBook:
        return LabelBook(self.connection, self.id, self.state, time.time())

    @property
    def archive(self) -> Archive:
        return Archive(self.connection, self.id)

    def early_labels(self, keys: Ints) -> LabelIndex:
        return self.labels.early(keys)

    def rows(self, start: int, end: int) -> Batch:
        """The rows from `start` up to `end`, of which there must be some."""
        return Batch.join(self.batches(start, end))

    def batches(self, start: int, end: int) -> list[Batch]:
        """Those rows in the pieces that are stored, each of which came under one model."""
        return list(self.parts(start, end))

    def parts(self, start: int, end: int) -> Iterator[Batch]:
        """The same, with only a few in memory at a time."""
        query = self._select(chunks, chunks.c.first_row < end, chunks.c.end_row > start)
        query = query.order_by(chunks.c.first_row).execution_options(yield_per=_CHUNKS_AT_ONCE)
        with self.connection.execute(query) as found:
            for chunk in found:
                if chunk.first_row > start:
                    break
                yield Batch.unpack(chunk.content)[start - chunk.first_row : end - chunk.first_row]
                start = chunk.end_row
        if start < end:
            raise ConflictError

    def records(
        self, table: sql.Table, page: Page, only: Collection[int] | None = None
    ) -> tuple[list[str], int | None]:
        """A page of windows, alarms or incidents as JSON, and the `after` of the next one."""
        key, descending = table.c[1], page.order == "desc"
        query = self._select(table).with_only_columns(key, table.c.record)
        query = query.order_by(key.desc() if descending else key)
        if only is not None:
            query = query.where(key.in_(only))
        if page.after is not None:
            query = query.where(key < page.after if descending else key > page.after)
        found = self.connection.execute(query.limit(page.limit + 1)).all()
        more = found[page.limit - 1][0] if len(found) > page.limit else None
        return [row.record for row in found[: page.limit]], more

    def incidents(self, first: int, last: int) -> dict[int, Incident]:
        found = self.connection.execute(
            self._select(incidents, incidents.c.id.between(first, last))
        )
        return {row.id: Incident.model_validate_json(row.record) for row in found}

    def blob(self, key: str) -> bytes | None:
        content: bytes | None = self.connection.scalar(_BLOB, {"own": self.id, "name": key})
        return content

    def earlier_answer(self, receipt: Receipt) -> Ingested | None:
        query = self._select(receipts, receipts.c.key == receipt.key)
        if (earlier := self.connection.execute(query).first()) is None:
            return None
        if earlier.digest != receipt.digest:
            raise InputError(
                "this Idempotency-Key came before with another body; give each batch its own",
                code="key_reused",
            )
        return Ingested.model_validate_json(earlier.answer)

    def keep_answer(self, receipt: Receipt, answer: Ingested, now: float) -> None:
        self._delete(receipts, receipts.c.expires < now)
        fields = {"answer": answer.model_dump_json(), "expires": now + RECEIPT_SECONDS}
        self._insert(receipts, [receipt._asdict() | fields])

    def save(self, changes: Changes) -> None:
        state = self.state
        self.labels.save(changes)
        state.last_window = state.last_window and state.last_window.with_latest(changes.incidents)
        fields = as_row(state, self.revision + 1) | {"own": self.id, "read": self.revision}
        if not self.connection.execute(_SAVE, fields).rowcount:
            raise ConflictError

        self.connection.execute(_FORGET, {"own": self.id, "row": state.needed_row})
        if len(changes.rows):
            self._append(changes.rows)

        self.archive.save(changes)
        self._keep_incidents(changes.incidents)
        self._keep_history(changes)

    def _keep_incidents(self, changed: dict[int, Incident]) -> None:
        if changed:
            self._delete(incidents, incidents.c.id.in_(changed))
            rows: list[dict[str, object]] = [
                {"id": each.id, "first_row": each.start_row, "record": each.model_dump_json()}
                for each in changed.values()
            ]
            self._insert(incidents, rows)

    def _keep_history(self, changes: Changes) -> None:
        if changes.forgets_history:
            self._delete(histories)
        for key, content in changes.history.blobs().items() if changes.history else ():
            fields = {"own": self.id, "name": key, "content": content}
            if not self.connection.execute(_REWRITE, fields).rowcount:
                self._insert(histories, [{"key": key, "content": content}])

    def _append(self, rows: Batch) -> None:
        end, needed = self.state.rows_seen, self.state.needed_row
        start, most = end - len(rows), max(_CHUNK_CELLS // _width(rows), 1)
        # Merging pays only where it makes one chunk of several.
        tiers = (size for size in _TIERS if 4 * len(rows) <= size <= most)
        if size := next((size for size in tiers if end % size < len(rows)), None):
            since = max(end - end % size - size, self.state.baseline_row)
            query = self._select(chunks, chunks.c.first_row >= since).order_by(chunks.c.first_row)
            earlier = [Batch.unpack(chunk.content) for chunk in self.connection.execute(query)]
            self.connection.execute(_REPLACE, {"own": self.id, "row": since})
            rows = Batch.join([*earlier, rows])
            start = end - len(rows)
        for first in range(max(start, needed), end, most):
            part = rows[first - start : first - start + most]
            fields = {"first_row": first, "end_row": first + len(part), "content": part.pack()}
            self._insert(chunks, [fields])

    def _select(self, table: sql.Table, *conditions: sql.ColumnElement[bool]) -> Any:
        return table.select().where(table.c.monitor == self.id, *conditions)

    def _delete(self, table: sql.Table, *conditions: sql.ColumnElement[bool]) -> None:
        self.connection.execute(table.delete().where(table.c.monitor == self.id, *conditions))

    def _insert(self, table: sql.Table, rows: list[dict[str, object]]) -> None:
        if rows:
            self.connection.execute(table.insert(), [row | {"monitor": self.id} for row in rows])


def _width(rows: Batch) -> int:
    """Cells in a row, with text and lists counted by their size."""
    return max(int(rows.table.nbytes) // (8 * len(rows)), rows.table.num_columns)


def as_row(state: State, revision: int) -> dict[str, object]:
    fields = {"version": state.version, "due": state.wakes_at, "revision": revision}
    return {**fields, "state": state.model_dump_json(), "brief": Brief.of(state).model_dump_json()}
