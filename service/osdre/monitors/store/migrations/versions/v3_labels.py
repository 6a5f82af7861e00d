"""Rows that wait for their labels, and labels that wait for their rows."""

from alembic import op
from sqlalchemy import BigInteger, Column, Double, ForeignKey, Integer, LargeBinary

revision = "3"
down_revision = "2"


def upgrade() -> None:
    op.create_table(
        "waiting",
        _owner(),
        Column("first_row", BigInteger, primary_key=True),
        Column("end_row", BigInteger, nullable=False),
        Column("created", Double, nullable=False),
        Column("keys", LargeBinary, nullable=False),
        Column("labels", LargeBinary, nullable=False),
        Column("content", LargeBinary, nullable=False),
    )
    op.create_table(
        "early_labels",
        _owner(),
        Column("key", BigInteger, primary_key=True),
        Column("label", Double, nullable=False),
        Column("created", Double, nullable=False),
    )


def _owner() -> Column[int]:
    owner = ForeignKey("monitors.id", ondelete="CASCADE")
    return Column("monitor", Integer, owner, primary_key=True)
