"""A table to write to, only to learn whether the store takes writes."""

from alembic import op
from sqlalchemy import Column, LargeBinary

revision = "5"
down_revision = "4"


def upgrade() -> None:
    op.create_table("probes", Column("content", LargeBinary, nullable=False))
