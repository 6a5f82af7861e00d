"""One monitor's windows and alarms, what is kept to draw them, and queries over a long history."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sql

from osdre.monitors.state import Changes
from osdre.monitors.store.tables import alarms, binnings, evidence, incidents, readings, windows
from osdre.schemas.incidents import Incident
from osdre.schemas.monitors import Alarm, Window
from osdre.snapshots.brief import gravity
from osdre.snapshots.evidence import Evidence, Reading
from osdre.snapshots.histograms import BINNINGS, Binning, Counts

_KEYS_AT_ONCE = 1000
_ROW_LIMIT = 2**41
"""A window's gravity and its first row make one number, whose maximum then names the window."""


def window_fields(window: Window) -> dict[str, object]:
    figures = {"end_time": window.end_time.timestamp(), "gravity": gravity(window)}
    return {"record": window.model_dump_json(), "sequence": window.sequence, **figures}


def _with_counts(
    records: Mapping[int, Mapping[str, object]], counts: Mapping[int, Counts]
) -> list[dict[str, object]]:
    return [{"first_row": row, "counts": counts[row].pack(), **records[row]} for row in records]


@dataclass(frozen=True)
class Archive:
    """One monitor's past, as one transaction sees it. A window is named by its first row."""

    connection: sql.Connection
    id: int

    def save(self, changes: Changes) -> None:
        alerts, exhibits = changes.alerts, changes.exhibits
        if alarm := alerts.resolved:
            own_row = self._own(alarms), alarms.c.first_row == alarm.row
            record = {"record": alarm.model_dump_json()}
            self.connection.execute(alarms.update().where(*own_row), record)
        raised = {row: {"record": a.model_dump_json()} for row, a in alerts.raised.items()}
        self._insert(alarms, _with_counts(raised, exhibits.alarm_counts))

        self._delete(windows, windows.c.first_row, changes.superseded)
        self._delete(readings, readings.c.first_row, changes.superseded - changes.windows.keys())
        closed = {row: window_fields(window) for row, window in changes.windows.items()}
        self._insert(windows, _with_counts(closed, changes.window_counts))
        self._delete(binnings, binnings.c.version, changes.binnings)
        for version, own in changes.binnings.items():
            record = {"record": BINNINGS.dump_json(own).decode()}
            self._insert(binnings, [{"version": version, **record}])

        self._delete(incidents, incidents.c.id, alerts.incidents)
        found = alerts.incidents.values()
        records = [
            {"id": x.id, "first_row": x.start_row, "record": x.model_dump_json()} for x in found
        ]
        self._insert(incidents, records)
        shown = exhibits.evidence.items()
        self._insert(evidence, [{"id": id, "record": each.model_dump_json()} for id, each in shown])
        if changes.superseded:
            self._delete(readings, sql.tuple_(*readings.c["id", "first_row"]), exhibits.readings)
        self._insert(
            readings, [{"id": id, **x._asdict()} for (id, _), x in exhibits.readings.items()]
        )

    def windows_within(self, start: float, end: float) -> list[Window]:
        """The windows that begin in a stretch of time, and end by its end."""
        starts = self.connection.scalars(self._starts(windows.c.end_time.between(start, end))).all()
        return [each for each in self.windows(starts) if start <= each.start_time.timestamp() < end]

    def window_at(self, row: int, *, back: int = 0) -> int | None:
        """The last that starts at or before a row, or one that is so many further back."""
        query = self._starts(windows.c.first_row <= row).order_by(windows.c.first_row.desc())
        return self._first(query.offset(back))

    def window_after(self, row: int, *, skip: int = 0) -> int | None:
        query = self._starts(windows.c.first_row > row).order_by(windows.c.first_row)
        return self._first(query.offset(skip))

    def window_of_time(self, time: float) -> int | None:
        """The one that ends soonest after it or, if none does, the last."""
        query = self._starts(windows.c.end_time > time)
        found = self._first(query.order_by(windows.c.end_time, windows.c.first_row))
        return self.window_at(_ROW_LIMIT) if found is None else found

    def gravest(self, rows: range, most: int) -> tuple[list[int], int]:
        """The windows that start in those rows or, of many, the gravest of each stretch of rows.

        With them comes how many there are in all.
        """
        first_row = windows.c.first_row
        inside = first_row >= rows.start, first_row < rows.stop
        few = self.connection.scalars(self._starts(*inside).limit(most + 1)).all()
        if len(few) <= most:
            return list(few), len(few)
        # A power of two, so that the stretches hold still while windows come.
        stretch = sql.literal_column(str(1 << (len(rows) // most).bit_length()), sql.BigInteger)
        key = sql.func.max(windows.c.gravity * sql.literal(_ROW_LIMIT, sql.BigInteger) + first_row)
        query = sql.select(key, sql.func.count()).where(self._own(windows), *inside)
        found = self.connection.execute(query.group_by(first_row // stretch)).all()
        return [best % _ROW_LIMIT for best, _ in found], sum(count for _, count in found)

    def windows(self, starts: Sequence[int]) -> list[Window]:
        query = sql.select(windows.c.record).where(
            self._own(windows), windows.c.first_row.in_(starts)
        )
        texts = self.connection.scalars(query.order_by(windows.c.first_row))
        return list(map(Window.model_validate_json, texts))

    def alarms(self, rows: range, most: int) -> list[Alarm]:
        """The latest of those raised in these rows, and the one before, which may have lasted."""
        query = sql.select(alarms.c.record).where(self._own(alarms))
        query = query.order_by(alarms.c.first_row.desc())
        inside = query.where(alarms.c.first_row >= rows.start, alarms.c.first_row < rows.stop)
        before = query.where(alarms.c.first_row < rows.start)
        texts = [
            text
            for each in (inside.limit(most), before.limit(1))
            for text in self.connection.scalars(each)
        ]
        return list(map(Alarm.model_validate_json, reversed(texts)))

    def incidents(self, rows: range, most: int, also: Collection[int]) -> list[Incident]:
        """The latest of those that began in these rows, and those whose ids are given."""
        query = sql.select(incidents.c.record).where(self._own(incidents))
        inside = query.where(incidents.c.first_row >= rows.start, incidents.c.first_row < rows.stop)
        latest = inside.order_by(incidents.c.first_row.desc()).limit(most)
        queries = latest, query.where(incidents.c.id.in_(also))
        texts = {text for each in queries for text in self.connection.scalars(each)}
        return sorted(map(Incident.model_validate_json, texts), key=lambda each: each.id)

    def counts(self, table: sql.Table, rows: range, most: int = 1) -> list[Counts]:
        """Of the first windows, or alarms, in those rows. An earlier release stored none."""
        inside = table.c.first_row >= rows.start, table.c.first_row < rows.stop
        query = sql.select(table.c.counts).where(self._own(table), *inside)
        found = self.connection.scalars(query.order_by(table.c.first_row).limit(most))
        return [Counts.unpack(content) for content in found if content]

    def binnings(self, version: str) -> list[Binning]:
        return BINNINGS.validate_json(self._record(binnings, version) or "[]")

    def evidence(self, id: int) -> Evidence | None:
        text = self._record(evidence, id)
        return Evidence.model_validate_json(text) if text else None

    def readings(self, id: int) -> list[Reading]:
        query = sql.select(*readings.c[Reading._fields])
        query = query.order_by(readings.c.time, readings.c.first_row)
        found = self.connection.execute(query.where(self._own(readings), readings.c.id == id))
        return [Reading(*row) for row in found]

    def _own(self, table: sql.Table) -> sql.ColumnElement[bool]:
        return table.c.monitor == self.id

    def _starts(self, *conditions: sql.ColumnElement[bool]) -> Any:
        return sql.select(windows.c.first_row).where(self._own(windows), *conditions)

    def _first(self, query: Any) -> int | None:
        row: int | None = self.connection.scalar(query.limit(1))
        return row

    def _record(self, table: sql.Table, key: object) -> str | None:
        query = sql.select(table.c.record).where(self._own(table), table.c[1] == key)
        text: str | None = self.connection.scalar(query)
        return text

    def _delete(self, table: sql.Table, key: sql.ColumnElement[Any], keys: Collection[Any]) -> None:
        rows = list(keys)
        for start in range(0, len(rows), _KEYS_AT_ONCE):
            some = key.in_(rows[start : start + _KEYS_AT_ONCE])
            self.connection.execute(table.delete().where(self._own(table), some))

    def _insert(self, table: sql.Table, rows: list[dict[str, Any]]) -> None:
        if rows:
            self.connection.execute(table.insert(), [row | {"monitor": self.id} for row in rows])
