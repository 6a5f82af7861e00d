"""The notifications that wait in the store. Each call is one short transaction."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

import sqlalchemy as sql

from osdre.monitors.store.database import Database
from osdre.monitors.store.tables import notifications

_ROW = notifications.c
_PAUSE = "pause:"
"""Before a destination's key, it marks a row that is no notification: none is sent until `due`."""
_IS_PAUSE = _ROW.destination.startswith(_PAUSE)
_OVERDUE_SECONDS = 60
"""Longer than one attempt takes."""
_earlier = notifications.alias()
_NEXT = (
    sql.select(*_ROW["id", "record", "created", "due", "attempts"])
    .where(
        # So a resolution waits for its opening, and nothing else waits for either.
        ~sql.exists().where(
            *(_earlier.c[name] == _ROW[name] for name in ("destination", "monitor", "subject")),
            _earlier.c.id < _ROW.id,
        ),
    )
    .order_by(_ROW.due, _ROW.id)
    .limit(1)
)


def overdue(connection: sql.Connection, now: float) -> dict[str, tuple[int, float]]:
    """By monitor: how many notifications have failed or waited long, and since when."""
    is_overdue = (_ROW.attempts > 1) | (_ROW.created < now - _OVERDUE_SECONDS)
    query = sql.select(_ROW.monitor, sql.func.count(), sql.func.min(_ROW.created))
    rows = connection.execute(query.where(~_IS_PAUSE, is_overdue).group_by(_ROW.monitor))
    return {monitor: (count, oldest) for monitor, count, oldest in rows}


@dataclass(frozen=True)
class Lease:
    """The sole right, among all replicas and until a time, to deliver one notification."""

    id: int
    record: str
    created: float
    attempts: int
    """With this one. It tells this lease from any later one."""


class Backlog:
    """A row's `due` is when it may next be tried: the end of a lease, or of a backoff."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def lease(
        self, key: str, now: float, seconds: float, names: Collection[str] = ()
    ) -> Lease | float:
        """A destination's next notification, or else how many seconds it is until there is one.

        It also takes those that were written for an earlier address of one of its `names`.
        """
        is_own = _ROW.destination == key
        if names:
            is_own |= _ROW.name.in_(names)
        with self._database.transaction() as connection:
            row = connection.execute(_NEXT.where(is_own)).first()
            if row is None:
                return float("inf")
            pause = sql.select(sql.func.max(_ROW.due)).where(_ROW.destination == _PAUSE + key)
            due = max(row.due, connection.scalar(pause) or 0)
            if due > now:
                return float(due - now)
            unchanged = _ROW.id == row.id, _ROW.attempts == row.attempts, _ROW.due <= now
            take = notifications.update().where(*unchanged)
            lease = Lease(row.id, row.record, row.created, row.attempts + 1)
            taken = connection.execute(take, {"due": now + seconds, "attempts": lease.attempts})
            return lease if taken.rowcount else 0.0  # or another replica was quicker

    def remove(self, lease: Lease) -> None:
        with self._database.transaction() as connection:
            connection.execute(notifications.delete().where(_ROW.id == lease.id))

    def postpone(self, lease: Lease, due: float) -> None:
        held = _ROW.id == lease.id, _ROW.attempts == lease.attempts
        with self._database.transaction() as connection:
            connection.execute(notifications.update().where(*held), {"due": due})

    def pause(self, key: str, now: float, until: float) -> None:
        """Keeps every replica from a destination, also with events that are yet to come."""
        blank = {"monitor": "", "subject": "", "record": "", "attempts": 0}
        row = {"destination": _PAUSE + key, "created": now, "due": until, **blank}
        with self._database.transaction() as connection:
            connection.execute(notifications.insert(), row)

    def size(self) -> tuple[int, float | None]:
        """How many wait, and when the oldest was made."""
        query = sql.select(sql.func.count(), sql.func.min(_ROW.created)).where(~_IS_PAUSE)
        with self._database.transaction() as connection:
            count, oldest = connection.execute(query).one()
        return count, oldest

    def trim(
        self,
        now: float,
        *,
        known: Collection[str],
        names: Collection[str],
        most: int,
        tried: float | None,
    ) -> Counter[tuple[str, str]]:
        """Drops rows, and counts them by destination and reason. A leased row is never dropped.

        A destination's oldest go, beyond `most`. So do all of a destination that is not `known`,
        has none of the `names`, and for which no replica has worked since `tried`.
        """
        dropped: Counter[tuple[str, str]] = Counter()
        figures = sql.func.count(), sql.func.max(_ROW.due)
        summary = sql.select(_ROW.destination, *figures).group_by(_ROW.destination)
        with self._database.transaction() as connection:
            for key, count, latest in connection.execute(summary).all():
                if key.startswith(_PAUSE):
                    over = _ROW.destination == key, _ROW.due <= now
                    connection.execute(notifications.delete().where(*over))
                    continue
                own = _ROW.destination == key
                reasons: dict[str, sql.ColumnElement[bool]] = {}
                if key not in known and tried is not None and latest < tried:
                    is_nameless = _ROW.name.is_(None) | _ROW.name.not_in(names)
                    reasons["removed"] = (_ROW.due < tried) & is_nameless
                if count > most:
                    newest = sql.select(_ROW.id).where(own).order_by(_ROW.id.desc())
                    last = connection.scalar(newest.offset(most).limit(1))
                    reasons["overflow"] = _ROW.id <= (last or 0)
                for reason, condition in reasons.items():
                    drop = notifications.delete().where(own, condition, _ROW.due <= now)
                    dropped[key, reason] = connection.execute(drop).rowcount
        return +dropped
