"""What can be asked of monitors. Each call writes in one transaction, whole or not at all."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import TypeVar
from weakref import WeakValueDictionary

import numpy as np
import pyarrow as pa
from sqlalchemy import Connection

from osdre.engine import Engine
from osdre.errors import BusyError, NotFoundError, OsdreError, StoreError
from osdre.model.manifest import Manifest
from osdre.monitors.batch import Batch
from osdre.monitors.periods import as_datetime
from osdre.monitors.rebase import is_made_of, new_baseline, rows_to_use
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
    """The monitors of one store, as one process of the service reads and changes them."""

    def __init__(self, database: Database, models: Registry) -> None:
        self._database, self._models = database, models
        self._engines: dict[str, Engine] = {}
        self._turns: WeakValueDictionary[str, threading.RLock] = WeakValueDictionary()
        self._turns_lock = threading.Lock()

    def put(self, name: str, settings: MonitorSettings, version: str | None = None) -> Monitor:
        """`version`, if given, must be the monitor's own or the served model's."""
        check_monitor_name(name)
        with suppress(NotFoundError):
            self.engine(name).warm_up_for_windows()

        def work(connection: Connection) -> Monitor:
            ledger = Ledger.open(connection, name, lock=True)
            engine = self._engine_for(name, settings.model, version, ledger)
            engine.check_calibrated()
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
            stream, before = self._stream(name, ledger), ledger.state.record(name)
            stream.configure(settings, engine)
            ledger.save(stream.changes)
            catalogue.drop_unused_bundles(connection)
            after = ledger.state.record(name)
            if version is None and before.model == after.model and before.version != after.version:
                after.warnings.append(
                    f"the model {quoted(after.model)} has changed from version {before.version} to "
                    f"{after.version}, so a new baseline starts at row {after.rows_seen:,}; to "
                    "stay on a version, give it as `version`"
                )
            return after

        with self._turn(name):
            return self._transact(work)

    def rebase(self, name: str, since_row: int | None = None) -> Monitor:
        """Move a monitor to a baseline of its retained rows. Batches go on while it is fitted."""

        def read(ledger: Ledger) -> tuple[State, Manifest, range, list[Batch]]:
            model = self._engine(name, ledger).manifest
            rows = rows_to_use(ledger.state, model, since_row)
            return ledger.state, model, rows, ledger.batches(rows.start, rows.stop)

        before, model, rows, batches = self._read(name, read)
        if is_made_of(before, model, rows):
            return before.record(name)
        engine = self._models.open_engine(new_baseline(model, rows, batches))
        engine.warm_up_for_streams()
        self.engine(name).warm_up_for_windows()  # the old baseline measures the open one

        def write(ledger: Ledger) -> Monitor:
            state = ledger.state
            if (state.created_at, state.version) != (before.created_at, before.version):
                raise BusyError("the monitor has just changed its model; try again")
            replaced = state.replaced_versions or [state.version]
            if served := self._models.models.get(state.settings.model):
                replaced = list(dict.fromkeys([*replaced, served.bundle.version]))
            catalogue.keep_bundle(ledger.connection, engine.bundle)
            stream = self._stream(name, ledger)
            stream.configure(state.settings, engine)
            state.rebased_since_row, state.replaced_versions = rows.start, replaced
            ledger.save(stream.changes)
            catalogue.drop_unused_bundles(ledger.connection)
            return state.record(name)

        monitor = self._write(name, write)
        self._engines[name] = engine
        fields = {"monitor": name, "since_row": rows.start, "version": monitor.version}
        logger.info('monitor "%s" has a new baseline', name, extra={"fields": fields})
        return monitor

    def ingest(
        self, name: str, read: Callable[[Schema], pa.Table], receipt: Receipt | None = None
    ) -> Ingested:
        """`read` gives the batch, from the monitor's columns. It runs outside the lock."""

        def work(engine: Engine, table: pa.Table | OsdreError, ledger: Ledger) -> Ingested | None:
            if receipt and (earlier := ledger.earlier_answer(receipt)):
                return earlier
            if ledger.state.version != engine.bundle.version:
                return None
            if isinstance(table, OsdreError):
                raise table
            stream, now = self._stream(name, ledger), time.time()
            stream.ingest(table, now)
            answer = _answer(stream)
            ledger.save(stream.changes)
            if receipt:
                ledger.keep_answer(receipt, answer, now)
            _log_alarms(name, answer)
            return answer

        # The model is nearly always that of the last batch, so the store is not asked first.
        engine = self._engines.get(name) or self.engine(name)
        for _ in range(_ATTEMPTS):
            engine.warm_up_for_streams()
            try:
                table = read(engine.manifest)
            except OsdreError as error:  # it counts only once that guess has been confirmed
                table = error
            if answer := self._write(name, partial(work, engine, table)):
                return answer
            engine = self.engine(name)
        raise BusyError("the monitor keeps changing its model; try again")

    def flush(self, name: str) -> Ingested:
        """Close the open window, if it has rows."""

        def work(ledger: Ledger) -> Ingested:
            stream = self._stream(name, ledger)
            stream.close_window("flush")
            ledger.save(stream.changes)
            return _answer(stream)

        self.engine(name).warm_up_for_windows()
        answer = self._write(name, work)
        _log_alarms(name, answer)
        return answer

    def close_due_windows(self) -> None:
        """Close the windows whose time is up, though no row has come to say so."""
        now = time.time()
        for name in self._transact(lambda connection: catalogue.due(connection, now)):

            def work(ledger: Ledger, name: str = name) -> None:
                if ledger.state.due is not None and ledger.state.due <= now:
                    stream = self._stream(name, ledger)
                    stream.close_window("clock")
                    ledger.save(stream.changes)

            with suppress(NotFoundError):
                self.engine(name).warm_up_for_windows()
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

    def _engine_for(
        self, name: str, model: str, version: str | None, ledger: Ledger | None
    ) -> Engine:
        """The served model, unless the monitor is to stay on its own copy, or its own baseline."""
        own = ledger if ledger and ledger.state.settings.model == model else None
        if own and version == own.state.version:
            return self._engine(name, own)
        try:
            served = self._models[model]
        except NotFoundError:
            if own is None or version is not None:
                raise
            return self._engine(name, own)
        if version not in (None, served.bundle.version):
            raise NotFoundError(
                f"model {quoted(model)} is at version {served.bundle.version}, not "
                f"{quoted(version)}; ask for that one, or for none",
                code="unknown_version",
            )
        if own and version is None and served.bundle.version in own.state.replaced_versions:
            return self._engine(name, own)
        return served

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
        return Stream(ledger.state, self._engine(name, ledger), ledger.parts)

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


def _answer(stream: Stream) -> Ingested:
    alarms = list(stream.changes.raised.values())
    return Ingested(rows_seen=stream.state.rows_seen, windows=stream.changes.windows, alarms=alarms)


def _log_alarms(name: str, answer: Ingested) -> None:
    for alarm in answer.alarms:
        fields = {"monitor": name, "row": alarm.row, "change_row": alarm.change_row}
        logger.info('monitor "%s" alarms at row %d', name, alarm.row, extra={"fields": fields})


def _find(connection: Connection, name: str, *, lock: bool) -> Ledger:
    if name.isprintable() and (ledger := Ledger.open(connection, name, lock=lock)):
        return ledger
    raise NotFoundError(
        f"there is no monitor {quoted(name)}; make it with a PUT to its address",
        code="unknown_monitor",
    )
