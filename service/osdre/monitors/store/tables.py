"""The schema as it is today. A change to it needs a file in `migrations/versions`."""

import json
from datetime import datetime
from typing import Any

from sqlalchemy import (
    BigInteger,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
)

from osdre.snapshots.evidence import Reading

metadata = MetaData()


def milliseconds(time: datetime) -> int:
    """A time as the columns `time_ms` have it."""
    return round(1000 * time.timestamp())


def _of_monitor(name: str, *columns: Column[Any], **options: Any) -> Table:
    owner = ForeignKey("monitors.id", ondelete="CASCADE")
    monitor = Column("monitor", Integer, owner, primary_key=True)
    return Table(name, metadata, monitor, *columns, **options)


def _first_row() -> Column[int]:
    return Column("first_row", BigInteger, primary_key=True)


def _incident() -> Column[int]:
    return Column("id", BigInteger, primary_key=True)


def _record() -> Column[str]:
    return Column("record", Text, nullable=False)


def _time_in_record(field: str) -> Column[int]:
    """A copy of one of a record's times, to order by. It is made as the record is inserted."""

    def copy(context: Any) -> int:
        record = json.loads(context.get_current_parameters()["record"])
        return milliseconds(datetime.fromisoformat(record[field]))

    return Column("time_ms", BigInteger, default=copy)


bundles = Table(
    "bundles",
    metadata,
    Column("version", Text, primary_key=True),
    Column("manifest", LargeBinary, nullable=False),
    Column("graph", LargeBinary, nullable=False),
    Column("arrays", LargeBinary, nullable=False),
)
monitors = Table(
    "monitors",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    Column("version", Text, ForeignKey("bundles.version"), nullable=False),
    Column("revision", BigInteger, nullable=False),
    Column("due", Double),
    Column("state", Text, nullable=False),
    Column("brief", Text),
    Column("basis", Text),
    Column("events_token", Text),
    sqlite_autoincrement=True,  # so that a deleted monitor's id is never another's
)
windows = _of_monitor(
    "windows",
    _first_row(),
    _record(),
    Column("counts", LargeBinary),
    Column("end_time", Double),
    Column("gravity", BigInteger),
    Column("sequence", BigInteger),
    Column("time_ms", BigInteger),
)
Index("windows_by_sequence", windows.c.monitor, windows.c.sequence)
Index("windows_in_brief", *windows.c["monitor", "first_row", "gravity", "end_time"])
Index("windows_by_time", *windows.c["monitor", "time_ms", "first_row", "gravity", "end_time"])
alarms = _of_monitor(
    "alarms", _first_row(), _record(), Column("counts", LargeBinary), _time_in_record("time")
)
Index("alarms_by_time", alarms.c.monitor, alarms.c.time_ms)
binnings = _of_monitor("binnings", Column("version", Text, primary_key=True), _record())
chunks = _of_monitor(
    "chunks",
    _first_row(),
    Column("end_row", BigInteger, nullable=False),
    Column("content", LargeBinary, nullable=False),
)
incidents = _of_monitor(
    "incidents",
    _incident(),
    Column("first_row", BigInteger),
    _record(),
    _time_in_record("start_time"),
)
Index("incidents_by_time", incidents.c.monitor, incidents.c.time_ms)
evidence = _of_monitor("evidence", _incident(), _record())
readings = _of_monitor(
    "readings",
    _incident(),
    _first_row(),
    *(Column(name, Double, nullable=False) for name in Reading._fields[1:]),
)
histories = _of_monitor(
    "histories",
    Column("key", Text, primary_key=True),
    Column("content", LargeBinary, nullable=False),
)
waiting = _of_monitor(
    "waiting",
    _first_row(),
    Column("end_row", BigInteger, nullable=False),
    Column("created", Double, nullable=False),
    Column("keys", LargeBinary, nullable=False),
    Column("labels", LargeBinary, nullable=False),
    Column("content", LargeBinary, nullable=False),
)
early_labels = _of_monitor(
    "early_labels",
    Column("key", BigInteger, primary_key=True),
    Column("label", Double, nullable=False),
    Column("created", Double, nullable=False),
)
periods = _of_monitor(
    "periods", Column("period", Double, primary_key=True), Column("version", Text), _record()
)
profiles = _of_monitor(
    "profiles",
    Column("period", Double, primary_key=True),
    Column("position", BigInteger, primary_key=True),
    Column("content", LargeBinary, nullable=False),
)
receipts = _of_monitor(
    "receipts",
    Column("key", BigInteger, primary_key=True),
    Column("digest", Integer, nullable=False),
    Column("rows_seen", BigInteger, nullable=False),
    Column("expires", BigInteger, nullable=False),
    Column("answer", LargeBinary),
    sqlite_with_rowid=False,
)
halves = _of_monitor(
    "halves",
    Column("key", BigInteger, primary_key=True),
    Column("created", Double, nullable=False),
    Column("size", Integer, nullable=False),
    Column("content", LargeBinary, nullable=False),
)
probes = Table("probes", metadata, Column("content", LargeBinary, nullable=False))
# It has no foreign key: what a monitor has said is delivered, though the monitor be deleted.
notifications = Table(
    "notifications",
    metadata,
    Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("destination", Text, nullable=False),
    Column("monitor", Text, nullable=False),
    Column("subject", Text, nullable=False),
    Column("record", Text, nullable=False),
    Column("created", Double, nullable=False),
    Column("due", Double, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("name", Text),  # the destination's, if it has one
    Index("notifications_by_due", "destination", "due", "id"),
    Index("notifications_by_subject", "destination", "monitor", "subject", "id"),
    sqlite_autoincrement=True,  # so that a late dispatcher never settles another's row
)
