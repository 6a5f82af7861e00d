"""Queries over a long history, in the order in which a timeline shows it.

Each window, alarm and incident has a *place*. With windows of rows, that is a row's number. With
windows of time, rows come in any order and may be replaced, so it is a time, in milliseconds.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import sqlalchemy as sql

from osdre.monitors.store.tables import alarms, incidents, milliseconds, windows
from osdre.schemas.incidents import Incident
from osdre.schemas.monitors import Alarm, Window
from osdre.snapshots.histograms import Counts

PLACE_LIMIT = 10**15
"""No place is so far from 0."""
_ROW_LIMIT = 2**41
"""A window's gravity and its first row make one number, whose maximum then names the window."""


class Mark(NamedTuple):
    """Where a window begins, and the first row under which it is stored."""

    place: int
    row: int


class Thinned(NamedTuple):
    """The windows that stand for a stretch of history, by their first rows."""

    rows: list[int]
    total: int
    """How many windows the stretch has."""
    step: int
    """Each is the gravest of so many places. It is 0 if none was left out."""


@dataclass(frozen=True)
class History:
    """One monitor's windows, alarms and incidents by their places, as one transaction sees them."""

    connection: sql.Connection
    id: int
    by_time: bool

    def place_of(self, record: Window | Alarm | Incident) -> int:
        """Where a window or an incident begins, or where an alarm was raised."""
        if isinstance(record, Alarm):
            return milliseconds(record.time) if self.by_time else record.row
        return milliseconds(record.start_time) if self.by_time else record.start_row

    def end_of(self, record: Window | Alarm) -> int:
        """Where a window ends, or where an alarm was resolved. An open one has `PLACE_LIMIT`."""
        if isinstance(record, Window):
            return milliseconds(record.end_time) if self.by_time else record.end_row
        if not self.by_time:
            return record.resolved_row or PLACE_LIMIT
        return milliseconds(record.resolved_time) if record.resolved_time else PLACE_LIMIT

    def window_at(self, place: int, *, back: int = 0) -> Mark | None:
        """The last window that begins at or before a place, or one that is so many further back."""
        query = self._marks(self._place(windows) <= place, latest_first=True)
        return self._first(query.offset(back))

    def window_after(self, place: int, *, skip: int = 0) -> Mark | None:
        """The first window that begins after a place, or one that is so many further on."""
        return self._first(self._marks(self._place(windows) > place).offset(skip))

    def window_of_time(self, time: float) -> Mark | None:
        """The window that ends soonest after a time or, if none does, the last."""
        query = self._marks(windows.c.end_time > time).order_by(None)
        found = self._first(query.order_by(windows.c.end_time, windows.c.first_row))
        return found or self.window_at(PLACE_LIMIT)

    def gravest(self, places: range, most: int) -> Thinned:
        """The windows that begin in those places or, of too many, the gravest of each step."""
        inside = self._inside(windows, places)
        few = self.connection.execute(self._marks(*inside).limit(most + 1)).all()
        if len(few) <= most:
            return Thinned([row for _, row in few], len(few), 0)
        # A power of two, so that the steps hold still while windows come.
        step = 1 << (len(places) // most).bit_length()
        group = self._place(windows) // sql.literal_column(str(step), sql.BigInteger)
        key = windows.c.gravity * sql.literal(_ROW_LIMIT, sql.BigInteger) + windows.c.first_row
        query = sql.select(sql.func.max(key), sql.func.count()).where(self._own(windows), *inside)
        found = self.connection.execute(query.group_by(group)).all()
        return Thinned([best % _ROW_LIMIT for best, _ in found], sum(n for _, n in found), step)

    def counted_windows(self, places: range, most: int) -> Iterator[tuple[Window, Counts]]:
        """The last windows that begin in those places, the last first, each with its counts."""
        query = self._marks(*self._inside(windows, places), latest_first=True).limit(most)
        query = query.with_only_columns(windows.c.record, windows.c.counts)
        for record, counts in self.connection.execute(query).all():
            if counts is not None:
                yield Window.model_validate_json(record), Counts.unpack(counts)

    def alarms(self, places: range, most: int) -> list[Alarm]:
        """The latest alarms raised in those places, and the one before if it lasted into them."""
        query = self._latest_records(alarms)
        inside = query.where(*self._inside(alarms, places)).limit(most)
        before = query.where(self._place(alarms) < places.start).limit(1)
        texts = [*self.connection.scalars(inside), *self.connection.scalars(before)]
        found = map(Alarm.model_validate_json, reversed(texts))
        return [
            alarm
            for alarm in found
            if self.place_of(alarm) in places or self.end_of(alarm) > places.start
        ]

    def incidents(self, places: range, most: int, also: Collection[int]) -> list[Incident]:
        """The latest incidents that began in those places, and those whose ids are given."""
        query = self._latest_records(incidents)
        inside = query.where(*self._inside(incidents, places)).limit(most)
        given = query.order_by(None).where(incidents.c.id.in_(also))
        texts = {*self.connection.scalars(inside), *self.connection.scalars(given)}
        found = map(Incident.model_validate_json, texts)
        return sorted(found, key=lambda each: (self.place_of(each), each.id))

    def _place(self, table: sql.Table) -> sql.ColumnElement[int]:
        return table.c.time_ms if self.by_time else table.c.first_row

    def _own(self, table: sql.Table) -> sql.ColumnElement[bool]:
        return table.c.monitor == self.id

    def _inside(self, table: sql.Table, places: range) -> list[sql.ColumnElement[bool]]:
        return [self._place(table) >= places.start, self._place(table) < places.stop]

    def _marks(self, *conditions: sql.ColumnElement[bool], latest_first: bool = False) -> Any:
        place, row = self._place(windows), windows.c.first_row
        keys = [place, row] if self.by_time else [row]
        query = sql.select(place.label("place"), row).where(self._own(windows), *conditions)
        return query.order_by(*(key.desc() if latest_first else key for key in keys))

    def _latest_records(self, table: sql.Table) -> Any:
        query = sql.select(table.c.record).where(self._own(table))
        return query.order_by(self._place(table).desc())

    def _first(self, query: Any) -> Mark | None:
        found = self.connection.execute(query.limit(1)).first()
        return None if found is None else Mark(*found)
