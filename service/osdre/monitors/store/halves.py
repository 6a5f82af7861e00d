"""The requests that wait for their responses, and the responses that wait for their requests.

A key has one row. So if two processes get the halves of a pair at once, the slower one conflicts,
starts again, and finds the other's.
"""

import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import sqlalchemy as sql
from sqlalchemy import bindparam as param

from osdre.monitors.store.tables import halves, monitors

WAIT_SECONDS = 60
MAX_WAITING_BYTES = 256 * 2**20
"""Of one monitor. Past it, the oldest wait no longer."""
_KEYS_AT_ONCE, _BYTES_AT_ONCE = 500, 16 * 2**20

_OWN = halves.c.monitor == param("own")
_CHOSEN = _OWN, halves.c.key.in_(param("keys", expanding=True))
_FIND, _REMOVE = sql.select(*halves.c["key", "content"]), halves.delete().where(*_CHOSEN)
_FIND = _FIND.where(*_CHOSEN)


@dataclass(frozen=True)
class Halves:
    """Those of one monitor, as one transaction sees them."""

    connection: sql.Connection
    id: int

    def find(self, keys: Collection[int]) -> dict[int, bytes]:
        found = self.connection.execute(_FIND, {"own": self.id, "keys": list(keys)})
        return {row.key: row.content for row in found}

    def add(self, contents: Mapping[int, bytes]) -> None:
        shared = {"monitor": self.id, "created": time.time()}
        # In order, so that two processes cannot each hold a key that the other waits for.
        rows = [{"key": k, "size": len(v), "content": v} for k, v in sorted(contents.items())]
        if rows:
            self.connection.execute(halves.insert(), [shared | row for row in rows])

    def remove(self, keys: Collection[int]) -> None:
        if keys:
            self.connection.execute(_REMOVE, {"own": self.id, "keys": list(keys)})

    def overdue(self, before: float) -> dict[int, bytes]:
        """The oldest few of those that came `before` a time, or for which there is no room."""
        own = {"own": self.id}
        total = self.connection.scalar(sql.select(sql.func.sum(halves.c.size)).where(_OWN), own)
        oldest = sql.select(*halves.c["key", "created", "size"]).where(_OWN)
        oldest = oldest.order_by(halves.c.created).limit(_KEYS_AT_ONCE)
        keys, freed = [], 0
        for key, created, size in self.connection.execute(oldest, own).all():
            has_room = (total or 0) - freed <= MAX_WAITING_BYTES
            if (created > before and has_room) or freed >= _BYTES_AT_ONCE:
                break
            keys.append(key)
            freed += size
        found = self.find(keys)
        return {key: found[key] for key in keys if key in found}


def with_overdue(connection: sql.Connection, before: float) -> list[str]:
    """The monitors for which `Halves.overdue` has any."""
    is_old = sql.func.min(halves.c.created) <= before
    is_full = sql.func.sum(halves.c.size) > MAX_WAITING_BYTES
    query = sql.select(monitors.c.name).join_from(halves, monitors).group_by(monitors.c.name)
    return list(connection.scalars(query.having(is_old | is_full)))
