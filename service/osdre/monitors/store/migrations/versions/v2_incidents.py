"""Incidents, what each monitor has learnt of its stream, and the outbox."""

from alembic import op
from sqlalchemy import BigInteger, Column, Double, ForeignKey, Integer, LargeBinary, Text

revision = "2"
down_revision = "1"


def upgrade() -> None:
    op.create_table(
        "incidents",
        _owner(),
        Column("id", BigInteger, primary_key=True),
        Column("record", Text, nullable=False),
    )
    op.create_table(
        "histories",
        _owner(),
        Column("key", Text, primary_key=True),
        Column("content", LargeBinary, nullable=False),
    )
    op.create_table(
        "notifications",
        Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
        *(
            Column(name, Text, nullable=False)
            for name in ("destination", "monitor", "subject", "record")
        ),
        Column("created", Double, nullable=False),
        Column("due", Double, nullable=False),
        Column("attempts", Integer, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_index("notifications_by_due", "notifications", ["destination", "due", "id"])
    op.create_index(
        "notifications_by_subject", "notifications", ["destination", "monitor", "subject", "id"]
    )


def _owner() -> Column[int]:
    owner = ForeignKey("monitors.id", ondelete="CASCADE")
    return Column("monitor", Integer, owner, primary_key=True)
