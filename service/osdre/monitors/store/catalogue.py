"""Which monitors there are, and the bundles that they use."""

import secrets
from functools import lru_cache

import sqlalchemy as sql

from osdre.errors import InputError
from osdre.model.bundle import FILES, Bundle
from osdre.monitors.brief import Brief
from osdre.monitors.state import UNSTARTED, State
from osdre.monitors.store.database import ConflictError
from osdre.monitors.store.repository import as_row
from osdre.monitors.store.tables import bundles, monitors, periods

MAX_MONITORS = 1000
"""Each is read at every scrape, and adds a few dozen series to Prometheus."""

_FILE_COLUMNS = ("manifest", "graph", "arrays")


def states(connection: sql.Connection) -> dict[str, State]:
    rows = sorted(connection.execute(sql.select(*monitors.c["name", "state"])))
    return {name: State.model_validate_json(state) for name, state in rows}


def briefs(connection: sql.Connection) -> dict[str, Brief]:
    rows = connection.execute(sql.select(*monitors.c["name", "brief"]))
    return {name: _brief(text) for name, text in rows}


@lru_cache(maxsize=2 * MAX_MONITORS)
def _brief(text: str) -> Brief:
    """Every open front page asks every two seconds, and few monitors change between."""
    return Brief.model_validate_json(text)


def due(connection: sql.Connection, now: float) -> list[str]:
    return list(connection.scalars(sql.select(monitors.c.name).where(monitors.c.due <= now)))


def add(connection: sql.Connection, name: str, state: State) -> None:
    connection.execute(monitors.insert(), {"name": name, **as_row(state, 0)})
    renew_token(connection, name)
    count = connection.execute(sql.select(sql.func.count(monitors.c.id))).scalar_one()
    if count > MAX_MONITORS:
        raise InputError(
            f"the store has {MAX_MONITORS:,} monitors, which is the limit; delete one",
            code="too_many_monitors",
        )


def tokens(connection: sql.Connection) -> dict[str, str]:
    """Each monitor's `events_token`. It is kept out of the state, which many things show."""
    rows = connection.execute(sql.select(*monitors.c["name", "events_token"]))
    return {row.name: row.events_token for row in rows}


def renew_token(connection: sql.Connection, name: str) -> None:
    own = monitors.update().where(monitors.c.name == name)
    connection.execute(own, {"events_token": secrets.token_urlsafe(24)})


def remove(connection: sql.Connection, name: str) -> None:
    connection.execute(monitors.delete().where(monitors.c.name == name))


def keep_bundle(connection: sql.Connection, bundle: Bundle | None) -> None:
    """Monitors that have none yet refer to an empty one."""
    version, own = (bundle.version, bundle.files) if bundle else (UNSTARTED, {})
    if not connection.scalar(sql.select(sql.exists().where(bundles.c.version == version))):
        contents = (own.get(name, b"") for name in FILES)  # a baseline has no graph
        files = dict(zip(_FILE_COLUMNS, contents, strict=True))
        connection.execute(bundles.insert(), {"version": version, **files})


def read_bundle(connection: sql.Connection, version: str) -> Bundle:
    query = sql.select(*bundles.c[_FILE_COLUMNS]).where(bundles.c.version == version)
    if (files := connection.execute(query).first()) is None:
        raise ConflictError
    return Bundle.read(dict(zip(FILES, files, strict=True)).__getitem__)


def drop_unused_bundles(connection: sql.Connection) -> None:
    columns = monitors.c.version, monitors.c.basis, periods.c.version
    used = sql.union(*(sql.select(each).where(each.is_not(None)) for each in columns))
    connection.execute(bundles.delete().where(bundles.c.version.not_in(used)))
