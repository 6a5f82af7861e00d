"""What the dashboard draws from: briefs, counts, incidents' evidence, and an index of windows."""

import json
from datetime import datetime

import sqlalchemy as sql
from alembic import op
from sqlalchemy import BigInteger, Column, Double, ForeignKey, Integer, LargeBinary, Text

revision = "4"
down_revision = "3"

_WINDOWS_AT_ONCE = 2000


def upgrade() -> None:
    op.add_column("monitors", Column("brief", Text))
    op.add_column("alarms", Column("counts", LargeBinary))
    op.add_column("windows", Column("counts", LargeBinary))
    op.add_column("windows", Column("end_time", Double))
    op.add_column("windows", Column("gravity", BigInteger))
    op.add_column("incidents", Column("first_row", BigInteger))
    _describe_windows()
    _place_incidents()
    op.create_index("windows_in_brief", "windows", ["monitor", "first_row", "gravity", "end_time"])
    for name, key in ("binnings", ("version", Text)), ("evidence", ("id", BigInteger)):
        record = Column("record", Text, nullable=False)
        op.create_table(name, _owner(), Column(*key, primary_key=True), record)
    figures = "time", "observed", "expected", "low", "high"
    op.create_table(
        "readings",
        _owner(),
        Column("id", BigInteger, primary_key=True),
        Column("first_row", BigInteger, primary_key=True),
        *(Column(name, Double, nullable=False) for name in figures),
    )


def _describe_windows() -> None:
    connection, last = op.get_bind(), {"monitor": -1, "row": -1}
    read = sql.text(
        "SELECT monitor, first_row, record FROM windows WHERE (monitor, first_row) > "
        f"(:monitor, :row) ORDER BY monitor, first_row LIMIT {_WINDOWS_AT_ONCE}"
    )
    write = sql.text(
        "UPDATE windows SET end_time = :end_time, gravity = :gravity "
        "WHERE monitor = :monitor AND first_row = :row"
    )
    while found := connection.execute(read, last).all():
        rows = [{"monitor": id, "row": row, **_figures(text)} for id, row, text in found]
        connection.execute(write, rows)
        last = rows[-1]


def _place_incidents() -> None:
    connection = op.get_bind()
    write = sql.text("UPDATE incidents SET first_row = :row WHERE monitor = :monitor AND id = :id")
    for monitor, id, text in connection.execute(
        sql.text("SELECT monitor, id, record FROM incidents")
    ).all():
        connection.execute(
            write, {"monitor": monitor, "id": id, "row": json.loads(text)["start_row"]}
        )


def _figures(record: str) -> dict[str, float]:
    window = json.loads(record)
    millinats = min(max(round(1000 * (window["kl"] or 0)), 0), 2**20 - 1)
    return {
        "end_time": datetime.fromisoformat(window["end_time"]).timestamp(),
        "gravity": millinats + 2**20 * bool(window.get("incidents")),
    }


def _owner() -> Column[int]:
    owner = ForeignKey("monitors.id", ondelete="CASCADE")
    return Column("monitor", Integer, owner, primary_key=True)
