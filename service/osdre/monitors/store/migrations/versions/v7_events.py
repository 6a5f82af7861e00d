"""A token for each monitor's events, and the events that wait for their other half."""

import sqlalchemy as sql
from alembic import op
from sqlalchemy import BigInteger, Column, Double, ForeignKey, Integer, LargeBinary, Text

from osdre.monitors.store.catalogue import renew_token

revision = "7"
down_revision = "6"


def upgrade() -> None:
    op.add_column("monitors", Column("events_token", Text))
    connection = op.get_bind()
    for name in connection.scalars(sql.text("SELECT name FROM monitors")).all():
        renew_token(connection, name)
    op.create_table(
        "halves",
        Column("monitor", Integer, ForeignKey("monitors.id", ondelete="CASCADE"), primary_key=True),
        Column("key", BigInteger, primary_key=True),
        Column("created", Double, nullable=False),
        Column("size", Integer, nullable=False),
        Column("content", LargeBinary, nullable=False),
    )
