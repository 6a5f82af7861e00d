"""Monitors, with their bundles, windows, alarms, rows and receipts."""

from typing import Any

from alembic import op
from sqlalchemy import BigInteger, Column, Double, ForeignKey, Integer, LargeBinary, Text

revision = "1"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "bundles",
        Column("version", Text, primary_key=True),
        *(Column(name, LargeBinary, nullable=False) for name in ("manifest", "graph", "arrays")),
    )
    op.create_table(
        "monitors",
        Column("id", Integer, primary_key=True),
        Column("name", Text, nullable=False, unique=True),
        Column("version", Text, ForeignKey("bundles.version"), nullable=False),
        Column("revision", BigInteger, nullable=False),
        Column("due", Double),
        Column("state", Text, nullable=False),
        sqlite_autoincrement=True,
    )
    for name in ("windows", "alarms"):
        _of_monitor(
            name,
            Column("first_row", BigInteger, primary_key=True),
            Column("record", Text, nullable=False),
        )
    _of_monitor(
        "chunks",
        Column("first_row", BigInteger, primary_key=True),
        Column("end_row", BigInteger, nullable=False),
        Column("content", LargeBinary, nullable=False),
    )
    _of_monitor(
        "receipts",
        Column("key", Text, primary_key=True),
        Column("digest", Text, nullable=False),
        Column("answer", Text, nullable=False),
        Column("expires", Double, nullable=False),
    )
    op.create_index("receipts_by_expiry", "receipts", ["monitor", "expires"])


def _of_monitor(name: str, *columns: Column[Any]) -> None:
    owner = ForeignKey("monitors.id", ondelete="CASCADE")
    op.create_table(name, Column("monitor", Integer, owner, primary_key=True), *columns)
