"""Incidents, and what each monitor has learnt of its stream."""

from alembic import op
from sqlalchemy import BigInteger, Column, ForeignKey, Integer, LargeBinary, Text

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


def _owner() -> Column[int]:
    owner = ForeignKey("monitors.id", ondelete="CASCADE")
    return Column("monitor", Integer, owner, primary_key=True)
