"""Windows of time as profiles, a state for each check, an order of time, and small receipts."""

import json
import zlib
from collections.abc import Iterator
from datetime import datetime
from typing import Any

import sqlalchemy as sql
from alembic import op
from sqlalchemy import BigInteger, Column, Double, ForeignKey, Integer, LargeBinary, Text

from osdre.engines.engine import Engine
from osdre.monitors.state import State
from osdre.monitors.store import catalogue
from osdre.monitors.store.migrations.state_of_5 import upgrade_monitor
from osdre.monitors.store.receipts import Receipt
from osdre.monitors.store.retained import RetainedRows
from osdre.monitors.store.tables import milliseconds
from osdre.profiles.batch import Batch
from osdre.profiles.periods import as_datetime
from osdre.snapshots.histograms import BINNINGS

revision = "6"
down_revision = "5"

_RECORDS_AT_ONCE = 2000
_COUNTED_ROWS = 20_000
"""Of a larger window or alarm, the last so many are counted."""


def upgrade() -> None:
    op.add_column("monitors", Column("basis", Text))
    op.add_column("notifications", Column("name", Text))
    _create(
        "periods",
        Column("period", Double, primary_key=True),
        Column("version", Text),
        Column("record", Text, nullable=False),
    )
    _create(
        "profiles",
        Column("period", Double, primary_key=True),
        Column("position", BigInteger, primary_key=True),
        Column("content", LargeBinary, nullable=False),
    )
    _number_windows()
    _order_by_time("windows", "first_row", "start_time", also=["first_row", "gravity", "end_time"])
    _order_by_time("alarms", "first_row", "time", also=[])
    _order_by_time("incidents", "id", "start_time", also=[])
    _date_resolutions()
    _shrink_receipts()
    connection = op.get_bind()
    for id in connection.scalars(sql.text("SELECT id FROM monitors")).all():
        upgrade_monitor(connection, id)
        _count_retained_rows(connection, id)


def _number_windows() -> None:
    """Each was judged once, in the order of its rows, so these serve as its `sequence`."""
    op.add_column("windows", Column("sequence", BigInteger))
    op.execute(
        "UPDATE windows SET sequence = first_row + 1, "
        "record = substr(record, 1, length(record) - 1)"
        """ || ',"sequence": ' || CAST(first_row + 1 AS TEXT) || '}'"""
    )
    op.create_index("windows_by_sequence", "windows", ["monitor", "sequence"])


def _order_by_time(table: str, key: str, field: str, also: list[str]) -> None:
    """Copy one `field` of each record to a column, whose index `also` has some others."""
    op.add_column(table, Column("time_ms", BigInteger))
    write = sql.text(f"UPDATE {table} SET time_ms = :ms WHERE monitor = :id AND {key} = :key")
    for page in _records(table, key):
        rows = [
            {"id": id, "key": own, "ms": milliseconds(datetime.fromisoformat(record[field]))}
            for id, own, record in page
        ]
        op.get_bind().execute(write, rows)
    op.create_index(f"{table}_by_time", table, ["monitor", "time_ms", *also])


def _date_resolutions() -> None:
    """Schemas 1 to 3 stored only the row at which an alarm was resolved, where a window ended."""
    connection = op.get_bind()
    read = sql.text(
        "SELECT end_time FROM windows WHERE monitor = :id AND first_row < :row "
        "ORDER BY first_row DESC LIMIT 1"
    )
    write = sql.text("UPDATE alarms SET record = :record WHERE monitor = :id AND first_row = :row")
    for page in _records("alarms", "first_row"):
        for id, row, alarm in page:
            if alarm["resolved_row"] is None or alarm.get("resolved_time"):
                continue
            end = connection.scalar(read, {"id": id, "row": alarm["resolved_row"]}) or 0
            time = max(as_datetime(end), datetime.fromisoformat(alarm["time"]))
            record = json.dumps(alarm | {"resolved_time": time.isoformat()})
            connection.execute(write, {"id": id, "row": row, "record": record})


def _count_retained_rows(connection: sql.Connection, id: int) -> None:
    """Schemas 1 to 3 stored no counts. Windows and alarms get them, if their rows are retained."""
    text = connection.scalar(sql.text("SELECT state FROM monitors WHERE id = :id"), {"id": id})
    state = State.model_validate_json(text)
    since, spans = max(state.retained_row, state.baseline_row), {}
    for table in "windows", "alarms":
        read = f"SELECT first_row, record FROM {table} WHERE monitor = :id AND counts IS NULL"
        for row, text in connection.execute(sql.text(read), {"id": id}):
            record = json.loads(text)
            start, end = record.get("change_row", row), record.get("end_row", row + 1)
            if end > since:
                spans[table, row] = max(start, end - _COUNTED_ROWS, since), end
    if not spans:
        return

    engine = Engine(catalogue.read_bundle(connection, state.version))
    bins = BINNINGS.dump_json(engine.histograms.binnings).decode()
    connection.execute(
        sql.text("INSERT INTO binnings VALUES (:id, :version, :record) ON CONFLICT DO NOTHING"),
        {"id": id, "version": state.version, "record": bins},
    )
    for (table, row), span in spans.items():
        if len(rows := Batch.join(list(RetainedRows(connection, id).parts(*span)))):
            counts = engine.histograms(rows.coerced(engine.manifest), state.version).pack()
            write = f"UPDATE {table} SET counts = :counts WHERE monitor = :id AND first_row = :row"
            connection.execute(sql.text(write), {"id": id, "row": row, "counts": counts})


def _records(table: str, key: str) -> Iterator[list[tuple[int, int, dict[str, Any]]]]:
    """All of a table's records in pages, each with its monitor and its key."""
    last = {"id": -1, "key": -1}
    read = sql.text(
        f"SELECT monitor, {key}, record FROM {table} WHERE (monitor, {key}) > (:id, :key) "
        f"ORDER BY monitor, {key} LIMIT {_RECORDS_AT_ONCE}"
    )
    while page := op.get_bind().execute(read, last).all():
        yield [(id, own, json.loads(text)) for id, own, text in page]
        last = {"id": page[-1][0], "key": page[-1][1]}


def _shrink_receipts() -> None:
    connection = op.get_bind()
    old = connection.execute(sql.text("SELECT monitor, key, digest, answer, expires FROM receipts"))
    rows = [
        Receipt.of_digest(key, digest)._asdict()
        | {"monitor": id, "rows_seen": 0, "expires": int(expires)}
        | {"answer": zlib.compress(answer.encode(), 1)}
        for id, key, digest, answer, expires in old
    ]
    op.drop_table("receipts")
    receipts = _create(
        "receipts",
        Column("key", BigInteger, primary_key=True),
        Column("digest", Integer, nullable=False),
        Column("rows_seen", BigInteger, nullable=False),
        Column("expires", BigInteger, nullable=False),
        Column("answer", LargeBinary),
        sqlite_with_rowid=False,
    )
    op.bulk_insert(receipts, rows)


def _create(name: str, *columns: Column[Any], **options: Any) -> sql.Table:
    owner = Column(
        "monitor", Integer, ForeignKey("monitors.id", ondelete="CASCADE"), primary_key=True
    )
    return op.create_table(name, owner, *columns, **options)
