"""How one process reaches monitors: in transactions, one writer at a time, with warm engines."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar
from weakref import WeakValueDictionary

from sqlalchemy import Connection

from osdre.engines.engine import Engine
from osdre.engines.registry import Registry
from osdre.errors import BusyError, NotFoundError, StoreError
from osdre.monitors.engines import EngineCache
from osdre.monitors.store.database import ConflictError, Database
from osdre.monitors.store.repository import Repository
from osdre.schemas.rules import Rule
from osdre.tables.messages import quoted

ATTEMPTS = 10
_TURN_SECONDS = 20

Result = TypeVar("Result")


class MonitorAccess:
    """The transactions and the engines of one store's monitors."""

    def __init__(self, database: Database, models: Registry) -> None:
        self._database, self._models = database, models
        self._engines = EngineCache(models)
        self._versions: dict[str, tuple[str, str]] = {}
        """Those of each monitor's model and basis, as last seen. It may have moved since."""
        self._rules: dict[str, list[Rule]] = {}
        """The same of its rules, which say how a body of text is read."""
        self._turns: WeakValueDictionary[str, threading.RLock] = WeakValueDictionary()
        self._turns_lock = threading.Lock()
        self.tokens: dict[str, str] = {}
        """Each monitor's `events_token`, as last read, so that events come in without the store."""
        self._tokens_lock = threading.Lock()

    @property
    def fault(self) -> str | None:
        return self._database.fault

    def engine(self, name: str) -> Engine:
        return self.read(name, lambda repository: self._engine(name, repository))

    def read(self, name: str, work: Callable[[Repository], Result]) -> Result:
        """A transaction without the monitor's lock. Of all it has, only `halves` may be changed."""
        return self._transact(lambda connection: work(_find(connection, name, lock=False)))

    def _engine(self, name: str, repository: Repository) -> Engine:
        self._versions[name] = repository.state.version, repository.state.basis
        self._rules[name] = repository.state.settings.rules
        return self._engines.of(repository.connection, repository.state.version)

    def _forget(self, name: str) -> None:
        self._versions.pop(name, None)
        self._rules.pop(name, None)
        self.tokens.pop(name, None)

    def _warm(self, name: str, guesses: bool = False) -> Engine:
        """A monitor's engine, with all that it would otherwise fit while it holds its lock.

        If it `guesses`, the monitor is taken to be on the versions that were last seen.
        """

        def read(repository: Repository) -> list[Engine]:
            basis = self._engines.of(repository.connection, repository.state.basis)
            return [self._engine(name, repository), basis]

        versions = self._versions.get(name, ()) if guesses else ()
        found = list(filter(None, map(self._engines.find, versions)))
        engine, basis = found if len(found) == 2 else self.read(name, read)
        engine.warm_up_for_windows()
        _ = basis.metrics
        return engine

    def _write(self, name: str, work: Callable[[Repository], Result]) -> Result:
        with self._turn(name):
            return self._transact(lambda connection: work(_find(connection, name, lock=True)))

    @contextmanager
    def _turn(self, name: str) -> Iterator[None]:
        """This process's writers to a monitor wait here, where they hold no connection."""
        with self._turns_lock:
            turn = self._turns.setdefault(name, threading.RLock())
        if not turn.acquire(timeout=_TURN_SECONDS):
            raise BusyError(f"the monitor has been busy for {_TURN_SECONDS} s; try again")
        try:
            yield
        finally:
            turn.release()

    def _transact(self, work: Callable[[Connection], Result]) -> Result:
        for _ in range(ATTEMPTS):
            with suppress(ConflictError), self._database.transaction() as connection:
                return work(connection)
        raise StoreError("other processes keep changing this monitor; try again")


def _find(connection: Connection, name: str, *, lock: bool) -> Repository:
    if name.isprintable() and (repository := Repository.open(connection, name, lock=lock)):
        return repository
    raise NotFoundError(
        f"there is no monitor {quoted(name)}; make it with a PUT to its address",
        code="unknown_monitor",
    )
