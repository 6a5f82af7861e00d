"""One monitor's records, inside a transaction."""

import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Self

import sqlalchemy as sql
from sqlalchemy import bindparam as param

from osdre.arrays import Ints
from osdre.checks.check import Blobs
from osdre.checks.waiting import Waiting
from osdre.monitors.brief import Brief
from osdre.monitors.state import Changes, State
from osdre.monitors.store.archive import Archive
from osdre.monitors.store.database import ConflictError
from osdre.monitors.store.halves import Halves
from osdre.monitors.store.label_book import LabelBook
from osdre.monitors.store.periods import PeriodStore
from osdre.monitors.store.receipts import Receipts
from osdre.monitors.store.retained import RetainedRows
from osdre.monitors.store.tables import histories, incidents, monitors
from osdre.profiles.batch import Batch
from osdre.schemas.incidents import Incident
from osdre.schemas.monitors import Page, Window
from osdre.tables.convert.labels import LabelIndex

# Every batch runs these, and to build a statement takes longer than to run it.
_OPEN = sql.select(*monitors.c["id", "revision", "state"]).where(monitors.c.name == param("name"))
_LOCK = _OPEN.with_for_update()
_IS_AS_READ = monitors.c.id == param("own"), monitors.c.revision == param("read")
_SAVE, _CHECK = monitors.update().where(*_IS_AS_READ), sql.select(monitors.c.id).where(*_IS_AS_READ)
_OF_HISTORY = histories.c.monitor == param("own"), histories.c.key == param("name")
_BLOB = sql.select(histories.c.content).where(*_OF_HISTORY)
_REWRITE, _ERASE = histories.update().where(*_OF_HISTORY), histories.delete().where(*_OF_HISTORY)


@dataclass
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

    @property
    def periods(self) -> PeriodStore:
        return PeriodStore(self.connection, self.id, self.check_unchanged)

    @property
    def receipts(self) -> Receipts:
        return Receipts(self.connection, self.id)

    @property
    def halves(self) -> Halves:
        return Halves(self.connection, self.id)

    @property
    def last_batch_at(self) -> float:
        return (self.state.last_row_at or self.state.created_at).timestamp()

    def check_unchanged(self) -> None:
        """Have the work done again, if another process has changed the monitor meanwhile."""
        if not self.connection.scalar(_CHECK, {"own": self.id, "read": self.revision}):
            raise ConflictError

    def early_labels(self, keys: Ints) -> LabelIndex:
        return self.labels.early(keys)

    def waiting(self, start_row: int) -> Waiting | None:
        return self.labels.of_window(start_row)

    def window(self, start_row: int) -> Window | None:
        return next(iter(self.with_latest(self.archive.windows([start_row]))), None)

    def with_latest(self, found: list[Window]) -> list[Window]:
        """Stored windows, with their incidents as these are now."""
        ids = [incident.id for window in found for incident in window.incidents]
        latest = self.incidents(min(ids), max(ids)) if ids else {}
        return [window.with_latest(latest) for window in found]

    def windows_within(self, start: float, end: float) -> list[Window]:
        return self.archive.windows_within(start, end)

    def rows(self, start: int, end: int) -> Batch:
        """The retained rows from `start` up to `end`."""
        return Batch.join(list(self.parts(start, end)))

    def parts(self, start: int, end: int) -> Iterator[Batch]:
        """The same, a few at a time. Each part came under one model."""
        rows = 0
        for part in RetainedRows(self.connection, self.id).parts(start, end):
            rows += len(part)
            if len(part):
                yield part
        if rows < end - start and self.state.rows_seen - start <= self.state.settings.retain_rows:
            self.check_unchanged()

    def records(
        self,
        table: sql.Table,
        page: Page,
        only: Collection[int] | None = None,
        by: str | None = None,
    ) -> tuple[list[str], int | None]:
        """A page of windows, alarms or incidents as JSON, and the `after` of the next one.

        They are in the order of their keys, or of the column `by`.
        """
        key, descending = table.c[by or 1], page.order == "desc"
        query = sql.select(key, table.c.record).where(table.c.monitor == self.id)
        query = query.order_by(key.desc() if descending else key)
        if only is not None:
            query = query.where(key.in_(only))
        if page.after is not None:
            query = query.where(key < page.after if descending else key > page.after)
        found = self.connection.execute(query.limit(page.limit + 1)).all()
        more = found[page.limit - 1][0] if len(found) > page.limit else None
        return [row.record for row in found[: page.limit]], more

    def incidents(self, first: int, last: int) -> dict[int, Incident]:
        inside = incidents.c.monitor == self.id, incidents.c.id.between(first, last)
        found = self.connection.execute(incidents.select().where(*inside))
        return {row.id: Incident.model_validate_json(row.record) for row in found}

    def blob(self, key: str) -> bytes | None:
        content: bytes | None = self.connection.scalar(_BLOB, {"own": self.id, "name": key})
        if content is None:
            self.check_unchanged()
        return content

    def save(self, changes: Changes) -> None:
        self.labels.save(changes)
        fields = as_row(self.state, self.revision + 1) | {"own": self.id, "read": self.revision}
        if not self.connection.execute(_SAVE, fields).rowcount:
            raise ConflictError
        self.revision += 1
        RetainedRows(self.connection, self.id).save(self.state, changes)
        self.periods.save(changes.book)
        self.archive.save(changes)
        self._keep_blobs(changes.blobs)

    def _keep_blobs(self, blobs: Blobs) -> None:
        if blobs.is_cleared:
            self.connection.execute(histories.delete().where(histories.c.monitor == self.id))
        for key, content in blobs.changed.items():
            own = {"own": self.id, "name": key}
            if content is None:
                self.connection.execute(_ERASE, own)
            elif not self.connection.execute(_REWRITE, own | {"content": content}).rowcount:
                fields = {"monitor": self.id, "key": key, "content": content}
                self.connection.execute(histories.insert(), fields)


def as_row(state: State, revision: int) -> dict[str, object]:
    """A monitor's row of the store, without its name."""
    return {
        "version": state.version,
        "basis": state.basis,
        "due": state.wakes_at,
        "revision": revision,
        "state": state.model_dump_json(),
        "brief": Brief.of(state).model_dump_json(),
    }
