"""What can be asked of monitors. Each call is one transaction, done whole or not at all."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar
from weakref import WeakValueDictionary

import numpy as np
import pyarrow as pa
from sqlalchemy import Connection

from osdre.engine import Engine
from osdre.errors import BusyError, NotFoundError, StoreError
from osdre.monitors.batch import as_datetime
from osdre.monitors.state import State
from osdre.monitors.store import catalogue, tables
from osdre.monitors.store.database import ConflictError, Database
from osdre.monitors.store.ledger import Ledger, Receipt
from osdre.monitors.stream import Stream, warnings_for
from osdre.registry import Registry
from osdre.schemas.monitors import (
    Alarm,
    Alarms,
    Ingested,
    Monitor,
    MonitorSettings,
    Page,
    Window,
    Windows,
    check_monitor_name,
)
from osdre.tables import Rows, Schema
from osdre.tables.limits import MAX_BODY_CELLS
from osdre.tables.messages import quoted

_ATTEMPTS = 10
_TURN_SECONDS = 20

Result = TypeVar("Result")

logger = logging.getLogger("osdre")


class Monitors:
    def __init__(self, database: Database, models: Registry) -> None:
        self._database, self._models = database, models
        self._engines: dict[str, Engine] = {}
        self._turns: WeakValueDictionary[str, threading.RLock] = WeakValueDictionary()
        self._turns_lock = threading.Lock()

    def put(self, name: str, settings: MonitorSettings) -> Monitor:
        check_monitor_name(name)

        def work(connection: Connection) -> Monitor:
            ledger = Ledger.open(connection, name, lock=True)
            engine = self._engine_for(name, settings, ledger)
            engine.baseline.check_calibrated()
            catalogue.keep_bundle(connection, engine.bundle)
            if ledger is None:
                state = State(
                    settings=settings,
                    version=engine.bundle.version,
                    created_at=as_datetime(time.time()),
                    warnings=warnings_for(settings, engine),
                )
                catalogue.add(connection, name, state)
                return state.record(name)
            stream = self._stream(name, ledger)
            stream.configure(settings, engine)
            ledger.save(stream.changes)
            catalogue.drop_unused_bundles(connection)
            return ledger.state.record(name)

        with self._turn(name):
            return self._transact(work)

    def ingest(
        self, name: str, read: Callable[[Schema], pa.Table], receipt: Receipt | None = None
    ) -> Ingested:
        """`read` gives the batch, once the monitor's columns are known."""

        def work(ledger: Ledger) -> Ingested:
            if receipt and (earlier := ledger.earlier_answer(receipt)):
                return earlier
            stream, now = self._stream(name, ledger), time.time()
            stream.ingest(read(self._engine(name, ledger).manifest), now)
            answer = Ingested(
                rows_seen=ledger.state.rows_seen,
                windows=stream.changes.windows,
                alarms=list(stream.changes.raised.values()),
            )
            ledger.save(stream.changes)
            if receipt:
                ledger.keep_answer(receipt, answer, now)
            for alarm in answer.alarms:
                fields = {"monitor": name, "row": alarm.row, "change_row": alarm.change_row}
                logger.info(
                    'monitor "%s" alarms at row %d', name, alarm.row, extra={"fields": fields}
                )
            return answer

        return self._write(name, work)

    def close_due_windows(self) -> None:
        """Close the windows whose time is up, though no row has come to say so."""
        now = time.time()
        for name in self._transact(lambda connection: catalogue.due(connection, now)):

            def work(ledger: Ledger, name: str = name) -> None:
                if ledger.state.due is not None and ledger.state.due <= now:
                    stream = self._stream(name, ledger)
                    stream.close_window()
                    ledger.save(stream.changes)

            with suppress(NotFoundError):
                self._write(name, work)

    def delete(self, name: str) -> Monitor:
        def work(ledger: Ledger) -> Monitor:
            catalogue.remove(ledger.connection, name)
            catalogue.drop_unused_bundles(ledger.connection)
            self._engines.pop(name, None)
            return ledger.state.record(name)

        return self._write(name, work)

    def all(self) -> list[Monitor]:
        states = self._transact(catalogue.states)
        for name in self._engines.keys() - states.keys():  # deleted through another replica
            self._engines.pop(name, None)
        return [state.record(name) for name, state in states.items()]

    def get(self, name: str) -> Monitor:
        return self._read(name, lambda ledger: ledger.state.record(name))

    def engine(self, name: str) -> Engine:
        return self._read(name, lambda ledger: self._engine(name, ledger))

    def windows(self, name: str, page: Page) -> Windows:
        found, more = self._read(name, lambda ledger: ledger.records(tables.windows, page))
        return Windows(windows=[Window.model_validate_json(text) for text in found], next=more)

    def alarms(self, name: str, page: Page) -> Alarms:
        found, more = self._read(name, lambda ledger: ledger.records(tables.alarms, page))
        return Alarms(alarms=[Alarm.model_validate_json(text) for text in found], next=more)

    def rows(self, name: str, page: Page) -> tuple[pa.Table, range, int | None]:
        """A page of the retained rows, their numbers, and the `after` of the next page."""

        def work(ledger: Ledger) -> tuple[pa.Table, range, int | None]:
            schema = self._engine(name, ledger).manifest
            names = [*schema.groups, schema.time] if schema.time else list(schema.groups)
            cells = len(schema.columns) + bool(schema.time)
            left = page.following(range(ledger.state.retained_row, ledger.state.rows_seen))
            shown = left[: min(page.limit, MAX_BODY_CELLS // 10 // cells)]
            if not shown:
                return pa.table({column: [] for column in names}), shown, None
            start, last = sorted([shown[0], shown[-1]])
            table = ledger.rows(start, last + 1).table.take(np.array(shown) - start)
            return table, shown, shown[-1] if len(shown) < len(left) else None

        return self._read(name, work)

    def latest(self, name: str, count: int) -> Rows:
        """Up to `count` of the last retained rows, of those under the present baseline."""

        def work(ledger: Ledger) -> Rows:
            state, schema = ledger.state, self._engine(name, ledger).manifest
            start = max(state.rows_seen - count, state.retained_row, state.baseline_row)
            if start == state.rows_seen:
                return Rows(np.empty((0, len(schema.columns))))
            return ledger.rows(start, state.rows_seen).bound(schema)

        return self._read(name, work)

    def _engine_for(self, name: str, settings: MonitorSettings, ledger: Ledger | None) -> Engine:
        """The served model, or the monitor's own copy of one that has left the folder."""
        try:
            return self._models[settings.model]
        except NotFoundError:
            if ledger is None or ledger.state.settings.model != settings.model:
                raise
            return self._engine(name, ledger)

    def _engine(self, name: str, ledger: Ledger) -> Engine:
        version, engine = ledger.state.version, self._engines.get(name)
        if engine is None or engine.bundle.version != version:
            loaded = [*self._models.models.values(), *self._engines.values()]
            engine = next((other for other in loaded if other.bundle.version == version), None)
            engine = engine or self._models.open_engine(
                catalogue.read_bundle(ledger.connection, version)
            )
            self._engines[name] = engine
        return engine

    def _stream(self, name: str, ledger: Ledger) -> Stream:
        return Stream(ledger.state, self._engine(name, ledger), ledger.rows)

    def _read(self, name: str, work: Callable[[Ledger], Result]) -> Result:
        return self._transact(lambda connection: work(_find(connection, name, lock=False)))

    def _write(self, name: str, work: Callable[[Ledger], Result]) -> Result:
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
        for _ in range(_ATTEMPTS):
            with suppress(ConflictError), self._database.transaction() as connection:
                return work(connection)
        raise StoreError("other processes keep changing this monitor; try again")


def _find(connection: Connection, name: str, *, lock: bool) -> Ledger:
    if name.isprintable() and (ledger := Ledger.open(connection, name, lock=lock)):
        return ledger
    raise NotFoundError(
        f"there is no monitor {quoted(name)}; make it with a PUT to its address",
        code="unknown_monitor",
    )
