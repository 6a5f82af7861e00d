"""One monitor's rows that wait for labels, and its labels that wait for rows."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import sqlalchemy as sql
from sqlalchemy import bindparam as param

from osdre.arrays import Bools, Floats, Ints
from osdre.checks.waiting import Waiting
from osdre.errors import TooLargeError
from osdre.monitors.labels import keys_and_labels
from osdre.monitors.state import Changes, State
from osdre.monitors.store.archive import window_fields
from osdre.monitors.store.tables import early_labels, waiting, windows
from osdre.profiles.batch import Batch
from osdre.schemas.monitors import Window
from osdre.tables import Schema
from osdre.tables.convert.calendar import DAY
from osdre.tables.convert.labels import LabelIndex

MAX_EARLY_LABELS = 2_000_000
_KEYS_AT_ONCE, _ROWS_AT_ONCE = 5000, 200_000


@dataclass(frozen=True)
class LabelBook:
    """Both, as one transaction sees them at the moment `now`."""

    connection: sql.Connection
    id: int
    state: State
    now: float

    def matching(self, index: LabelIndex) -> Iterator[list[tuple[Window, Waiting]]]:
        """The windows that have any of those ids, oldest first, and a few at a time."""
        query = sql.select(waiting.c.first_row, waiting.c["keys"]).where(*self._alive(waiting))
        with self.connection.execute(query.execution_options(yield_per=100)) as found:
            keys = ((row, np.frombuffer(content, "<i8")) for row, content in found)
            sizes = sorted((row, len(own)) for row, own in keys if len(index.among(own)))
        starts, group_rows = list[int](), 0
        for place, (row, size) in enumerate(sizes, 1):
            starts, group_rows = [*starts, row], group_rows + size
            if group_rows >= _ROWS_AT_ONCE or len(starts) == _KEYS_AT_ONCE or place == len(sizes):
                yield self._read(waiting.c.first_row.in_(starts))
                starts, group_rows = [], 0

    def rewrite(self, changed: Sequence[tuple[Window, Waiting]]) -> None:
        records = [{"row": w.start_row, **window_fields(w)} for w, _ in changed]
        contents = [{"row": own.start_row, "labels": _bytes(own.labels)} for _, own in changed]
        for table, rows in (windows, records), (waiting, contents):
            own = table.c.monitor == self.id, table.c.first_row == param("row")
            self.connection.execute(table.update().where(*own), rows)

    def of(self, batches: Sequence[Batch], schema: Schema) -> Floats:
        """The label of each of some retained rows, or NaN."""
        parts = zip(*(keys_and_labels(batch.table, schema) for batch in batches), strict=True)
        (keys, labels), columns = map(np.concatenate, parts), waiting.c
        numbers = np.concatenate([batch.numbers for batch in batches])
        if self.state.has_early_labels:
            np.copyto(labels, early := self.early(keys)(keys), where=~np.isnan(early))
        overlaps = columns.first_row <= int(numbers[-1]), columns.end_row > int(numbers[0])
        for _, own in self._read(*overlaps):
            rows = own.start_row + own.expected.places.astype(int)
            inside = np.isin(rows, numbers) & ~np.isnan(own.labels)
            labels[numbers.searchsorted(rows[inside])] = own.labels[inside]
        return np.asarray(labels)

    def of_window(self, start_row: int) -> Waiting | None:
        return next((own for _, own in self._read(waiting.c.first_row == start_row)), None)

    def early(self, keys: Ints) -> LabelIndex:
        query = sql.select(*early_labels.c["key", "label"]).where(*self._alive(early_labels))
        found = [
            row
            for part in _parts(keys.tolist())
            for row in self.connection.execute(query.where(early_labels.c.key.in_(part)))
        ]
        return LabelIndex(np.array([k for k, _ in found], int), np.array([x for _, x in found]))

    def keep_early(self, keys: Ints, labels: Floats, are_matched: Bools) -> None:
        """Keep labels until their rows' window closes. Those of the open window always fit."""
        if not len(keys):
            return
        self._forget_early(keys.tolist())
        count = sql.select(sql.func.count()).where(*self._alive(early_labels))
        room = MAX_EARLY_LABELS - self.connection.execute(count).scalar_one()
        if (unmatched := int(np.sum(~are_matched))) > max(room, 0):
            raise TooLargeError(
                f"{unmatched:,} of these labels have no row yet, and only {MAX_EARLY_LABELS:,} in "
                "all may wait for theirs; send the rows first, or only their labels"
            )
        common = {"monitor": self.id, "created": self.now}
        pairs = zip(keys.tolist(), labels.tolist(), strict=True)
        rows = [common | {"key": key, "label": label} for key, label in pairs]
        self.connection.execute(early_labels.insert(), rows)
        self.state.has_early_labels = True
        self.state.waiting_since = self.state.waiting_since or self.now

    def save(self, changes: Changes) -> None:
        """It changes the state, and so comes before that is saved."""
        state = self.state
        if changes.forgets_labels or (state.labels_expire_at or np.inf) <= self.now:
            self._sweep(sys.float_info.max if changes.forgets_labels else self._oldest)
        self._forget_early(changes.used_labels)
        for part in _parts(sorted(changes.superseded)):
            own = waiting.c.monitor == self.id, waiting.c.first_row.in_(part)
            self.connection.execute(waiting.delete().where(*own))
        if changes.waiting and not changes.forgets_labels:
            state.waiting_since = state.waiting_since or self.now
            self.connection.execute(
                waiting.insert(), list(map(self._row, changes.waiting.values()))
            )

    @property
    def _oldest(self) -> float:
        return self.now - DAY * self.state.settings.label_days

    def _sweep(self, before: float) -> None:
        oldest = []
        for table in waiting, early_labels:
            own = table.c.monitor == self.id
            self.connection.execute(table.delete().where(own, table.c.created <= before))
            oldest.append(
                self.connection.scalar(sql.select(sql.func.min(table.c.created)).where(own))
            )
        self.state.has_early_labels = oldest[1] is not None
        self.state.waiting_since = min(filter(None, oldest), default=None)

    def _row(self, own: Waiting) -> dict[str, object]:
        return {
            "monitor": self.id,
            "first_row": own.start_row,
            "end_row": own.start_row + int(own.expected.places.max()) + 1,
            "created": self.now,
            "keys": own.keys.astype("<i8").tobytes(),
            "labels": _bytes(own.labels),
            "content": own.pack(),
        }

    def _read(self, *conditions: sql.ColumnElement[bool]) -> list[tuple[Window, Waiting]]:
        same = (windows.c.monitor == self.id) & (windows.c.first_row == waiting.c.first_row)
        query = sql.select(windows.c.record, *waiting.c["first_row", "keys", "labels", "content"])
        query = query.join_from(waiting, windows, same).where(*self._alive(waiting), *conditions)
        return [
            _unpacked(*row) for row in self.connection.execute(query.order_by(waiting.c.first_row))
        ]

    def _forget_early(self, keys: list[int]) -> None:
        for part in _parts(keys) if self.state.has_early_labels else ():
            own = early_labels.c.monitor == self.id, early_labels.c.key.in_(part)
            self.connection.execute(early_labels.delete().where(*own))

    def _alive(self, table: sql.Table) -> tuple[sql.ColumnElement[bool], ...]:
        return table.c.monitor == self.id, table.c.created > self._oldest


def _bytes(labels: Floats) -> bytes:
    return labels.astype("<f8").tobytes()


def _unpacked(
    record: str, row: int, keys: bytes, labels: bytes, content: bytes
) -> tuple[Window, Waiting]:
    arrays = np.frombuffer(keys, "<i8"), np.frombuffer(labels, "<f8").copy()
    return Window.model_validate_json(record), Waiting.unpack(row, *arrays, content)


def _parts(keys: list[int]) -> Iterator[list[int]]:
    return (keys[i : i + _KEYS_AT_ONCE] for i in range(0, len(keys), _KEYS_AT_ONCE))
