"""One monitor's windows and alarms, and what is kept to draw them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from math import ceil, floor
from typing import Any

import sqlalchemy as sql

from osdre.monitors.state import Changes
from osdre.monitors.store.tables import (
    alarms,
    binnings,
    evidence,
    incidents,
    milliseconds,
    readings,
    windows,
)
from osdre.schemas.monitors import Window
from osdre.snapshots.brief import gravity
from osdre.snapshots.evidence import Evidence, Reading
from osdre.snapshots.histograms import BINNINGS, Binning, Counts

_KEYS_AT_ONCE = 1000


def window_fields(window: Window) -> dict[str, object]:
    return {
        "record": window.model_dump_json(),
        "sequence": window.sequence,
        "time_ms": milliseconds(window.start_time),
        "end_time": window.end_time.timestamp(),
        "gravity": gravity(window),
    }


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
        near = windows.c.time_ms.between(floor(1000 * start), ceil(1000 * end))
        query = sql.select(windows.c.first_row).where(self._own(windows), near)
        starts = self.connection.scalars(query.where(windows.c.end_time <= end)).all()
        return [each for each in self.windows(starts) if start <= each.start_time.timestamp() < end]

    def windows(self, starts: Sequence[int]) -> list[Window]:
        query = sql.select(windows.c.record).where(
            self._own(windows), windows.c.first_row.in_(starts)
        )
        texts = self.connection.scalars(query.order_by(windows.c.first_row))
        return list(map(Window.model_validate_json, texts))

    def counts(self, table: sql.Table, row: int) -> Counts | None:
        """The counts of the window or the alarm that is stored under a row, if it has any."""
        query = sql.select(table.c.counts).where(self._own(table), table.c.first_row == row)
        content = self.connection.scalar(query)
        return None if content is None else Counts.unpack(content)

    def binnings(self, version: str) -> list[Binning]:
        """The bins of a version of the model, in which some rows have been counted."""
        query = sql.select(binnings.c.record).where(self._own(binnings))
        found = self.connection.execute(query.where(binnings.c.version == version))
        return BINNINGS.validate_json(found.scalar_one())

    def evidence(self, id: int) -> Evidence | None:
        query = sql.select(evidence.c.record).where(self._own(evidence), evidence.c.id == id)
        text = self.connection.scalar(query)
        return Evidence.model_validate_json(text) if text else None

    def readings(self, id: int) -> list[Reading]:
        query = sql.select(*readings.c[Reading._fields])
        query = query.order_by(readings.c.time, readings.c.first_row)
        found = self.connection.execute(query.where(self._own(readings), readings.c.id == id))
        return [Reading(*row) for row in found]

    def _own(self, table: sql.Table) -> sql.ColumnElement[bool]:
        return table.c.monitor == self.id

    def _delete(self, table: sql.Table, key: sql.ColumnElement[Any], keys: Collection[Any]) -> None:
        rows = list(keys)
        for start in range(0, len(rows), _KEYS_AT_ONCE):
            some = key.in_(rows[start : start + _KEYS_AT_ONCE])
            self.connection.execute(table.delete().where(self._own(table), some))

    def _insert(self, table: sql.Table, rows: list[dict[str, Any]]) -> None:
        if rows:
            self.connection.execute(table.insert(), [row | {"monitor": self.id} for row in rows])
