"""The notifications that wait in the store. Each call is one short transaction."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

import sqlalchemy as sql

from osdre.monitors.store.database import Database
from osdre.monitors.store.tables import notifications

_ROW = notifications.c
_earlier = notifications.alias()
_NEXT = (
    sql.select(*_ROW["id", "record", "created", "due", "attempts"])
    .where(
        _ROW.destination == sql.bindparam("key"),
        # So a resolution waits for its opening, and nothing else waits for either.
        ~sql.exists().where(
            *(_earlier.c[name] == _ROW[name] for name in ("destination", "monitor", "subject")),
            _earlier.c.id < _ROW.id,
        ),
    )
    .order_by(_ROW.due, _ROW.id)
    .limit(1)
)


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

    def lease(self, key: str, now: float, seconds: float) -> Lease | float:
        """A destination's next notification, or else how many seconds it is until there is one."""
        with self._database.transaction() as connection:
            row = connection.execute(_NEXT, {"key": key}).first()
            if row is None or row.due > now:
                return float(row.due - now if row else "inf")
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

    def size(self) -> tuple[int, float | None]:
        """How many wait, and when the oldest was made."""
        query = sql.select(sql.func.count(), sql.func.min(_ROW.created))
        with self._database.transaction() as connection:
            count, oldest = connection.execute(query).one()
        return count, oldest

    def trim(
        self, now: float, *, known: Collection[str], most: int, born: float, tried: float | None
    ) -> Counter[tuple[str, str]]:
        """Drops rows, and counts them by destination and reason. A leased row is never dropped.

        Those go that were made before `born`, and a destination's oldest beyond `most`. So do all
        of a destination that is not `known`, and for which no replica has worked since `tried`.
        """
        dropped: Counter[tuple[str, str]] = Counter()
        figures = sql.func.count(), sql.func.min(_ROW.created), sql.func.max(_ROW.due)
        summary = sql.select(_ROW.destination, *figures).group_by(_ROW.destination)
        with self._database.transaction() as connection:
            for key, count, oldest, latest in connection.execute(summary).all():
                own = _ROW.destination == key
                reasons: dict[str, sql.ColumnElement[bool]] = {}
                if key not in known and tried is not None and latest < tried:
                    reasons["removed"] = _ROW.due < tried
                if oldest < born:
                    reasons["expired"] = _ROW.created < born
                if count > most:
                    newest = sql.select(_ROW.id).where(own).order_by(_ROW.id.desc())
                    last = connection.scalar(newest.offset(most).limit(1))
                    reasons["overflow"] = _ROW.id <= (last or 0)
                for reason, condition in reasons.items():
                    drop = notifications.delete().where(own, condition, _ROW.due <= now)
                    dropped[key, reason] = connection.execute(drop).rowcount
        return +dropped
