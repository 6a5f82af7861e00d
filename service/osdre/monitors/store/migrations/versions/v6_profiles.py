"""Windows of time as profiles, a state for each check, and small receipts."""

import zlib
from typing import Any

import sqlalchemy as sql
from alembic import op
from sqlalchemy import BigInteger, Column, Double, ForeignKey, Integer, LargeBinary, Text

from osdre.monitors.store.migrations.state_of_5 import upgrade_monitor
from osdre.monitors.store.receipts import Receipt

revision = "6"
down_revision = "5"


def upgrade() -> None:
    op.add_column("monitors", Column("basis", Text))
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
    _shrink_receipts()
    connection = op.get_bind()
    for id in connection.scalars(sql.text("SELECT id FROM monitors")).all():
        upgrade_monitor(connection, id)


def _number_windows() -> None:
    """Each was judged once, in the order of its rows, so these serve as its `sequence`."""
    op.add_column("windows", Column("sequence", BigInteger))
    op.execute(
        "UPDATE windows SET sequence = first_row + 1, "
        "record = substr(record, 1, length(record) - 1)"
        """ || ',"sequence": ' || CAST(first_row + 1 AS TEXT) || '}'"""
    )
    op.create_index("windows_by_sequence", "windows", ["monitor", "sequence"])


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
