"""A long history in a moment: a monitor's stored windows and alarms, repeated."""

from datetime import timedelta

from osdre.monitors.store import tables
from osdre.monitors.store.archive import window_fields
from osdre.monitors.store.database import Database
from osdre.monitors.store.repository import Repository, as_row
from osdre.schemas.monitors import Alarm, Window


def repeat(store, name, times):
    """The monitor must have no open window. It takes no rows afterwards."""
    database = Database(store)
    with database.transaction() as connection:
        repository = Repository.open(connection, name, lock=True)
        state, found = repository.state, {}
        for table, kind in (tables.windows, Window), (tables.alarms, Alarm):
            rows = connection.execute(table.select().where(table.c.monitor == repository.id))
            found[table] = [(row._asdict(), kind.model_validate_json(row.record)) for row in rows]
        first = min(window.start_time for _, window in found[tables.windows])
        span = timedelta(seconds=state.closed_until - first.timestamp())
        for table, records in found.items():
            for i in range(1, times) if records else ():
                moved = [_later(*each, i * state.rows_seen, i * span) for each in records]
                connection.execute(table.insert(), moved)
        state.rows_seen = state.forgotten_rows = times * state.rows_seen
        if state.by_time.frontier is not None:
            periods = span.total_seconds() / state.settings.window_seconds
            state.by_time.frontier += (times - 1) * periods
        own = tables.monitors.update().where(tables.monitors.c.id == repository.id)
        connection.execute(own, as_row(state, repository.revision + 1))
    database.close()


def _later(stored, record, rows, time):
    steps = {"row": rows, "time": time}
    later = record.model_copy(
        update={
            key: value + steps[unit]
            for key, value in record
            if (unit := key.rpartition("_")[2]) in steps and value is not None
        }
    )
    fields = window_fields(later) if "gravity" in stored else {"record": later.model_dump_json()}
    if isinstance(later, Alarm):
        fields["time_ms"] = tables.milliseconds(later.time)
    return stored | fields | {"first_row": stored["first_row"] + rows}
