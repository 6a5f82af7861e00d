"""Forgets a monitor's oldest windows, with their alarms and incidents, a few at a time."""

from typing import Any

import sqlalchemy as sql

from osdre.monitors.state import State
from osdre.monitors.store.tables import alarms, evidence, incidents, readings, waiting, windows
from osdre.schemas.incidents import Incident
from osdre.schemas.monitors import Alarm

STEP = 500
"""Records of one kind in one transaction, for which a batch may have to wait."""


def prune(connection: sql.Connection, id: int, state: State, now: float) -> None:
    """What is still open stays, and so does what lasted into a window that does."""
    expiry = state.expiry(now)

    def oldest(table: sql.Table, *columns: str, before: int) -> list[Any]:
        query = sql.select(*table.c[columns]).where(
            table.c.monitor == id, table.c.first_row < before
        )
        return list(connection.execute(query.order_by(table.c.first_row).limit(STEP)))

    def delete(table: sql.Table, which: sql.ColumnElement[bool]) -> None:
        connection.execute(table.delete().where(table.c.monitor == id, which))

    found = oldest(windows, "first_row", "end_time", before=state.rows_seen)
    expired = [each.first_row for each in found if each.end_time < expiry][: STEP - 1]
    if not state.settings.has_windows_of_time:
        # By their number, so that one from a wrong clock neither stays nor takes others with it.
        expired = [each.first_row for each in found[: len(expired)]]
    kept = [each.first_row for each in found if each.first_row not in expired]
    row, count = kept[0] if kept else state.open_row, len(expired)
    for table in windows, waiting:
        delete(table, table.c.first_row.in_(expired))

    raised = [Alarm.model_validate_json(x.record) for x in oldest(alarms, "record", before=row)]
    rows = [
        each.row for each in raised if each.resolved_row is not None and each.resolved_row <= row
    ]
    delete(alarms, alarms.c.first_row.in_(rows))

    opened = [
        Incident.model_validate_json(x.record) for x in oldest(incidents, "record", before=row + 1)
    ]
    # Some kinds end by the service's clock, and not by the rows'.
    ids = [
        each.id
        for each in opened
        if each.end_time
        and each.end_time.timestamp()
        < (now - state.retained_seconds if _is_by_clock(each) else expiry)
    ]
    for table in incidents, evidence, readings:
        delete(table, table.c.id.in_(ids))
    state.pruned_at = 0 if max(count + 1, len(rows), len(ids)) >= STEP else now


def _is_by_clock(incident: Incident) -> bool:
    return incident.kind in ("schema", "silence") or incident.ending in ("new_baseline", "expected")
