"""What can be asked of monitors. Each call writes in one transaction, whole or not at all."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from http import HTTPStatus
from typing import TypeVar
from weakref import WeakValueDictionary

import numpy as np
import pyarrow as pa
from sqlalchemy import Connection

from osdre.arrays import Floats
from osdre.engines.engine import Engine
from osdre.engines.registry import Registry
from osdre.errors import BusyError, NotFoundError, OsdreError, StoreError
from osdre.model.manifest import Manifest
from osdre.monitors.brief import Brief
from osdre.monitors.engines import Engines
from osdre.monitors.labels import keys_and_labels
from osdre.monitors.mutes import check_mutes
from osdre.monitors.notifications.outbox import Outbox
from osdre.monitors.offsets import advanced, is_history
from osdre.monitors.periods import as_datetime
from osdre.monitors.rebase import is_made_of, new_baseline, rows_to_use
from osdre.monitors.state import State
from osdre.monitors.store import catalogue, tables
from osdre.monitors.store.database import ConflictError, Database, after_commit
from osdre.monitors.store.repository import Receipt, Repository
from osdre.monitors.store.retention import prune
from osdre.monitors.stream import Stream, farewell, warnings_for
from osdre.profiles.batch import Batch
from osdre.schemas.events import Event, Occurrence
from osdre.schemas.incidents import Acknowledgement, Incident, Incidents, Mute
from osdre.schemas.monitors import (
    Alarm,
    Alarms,
    IncidentPage,
    Ingested,
    Joined,
    Monitor,
    MonitorSettings,
    Page,
    Window,
    Windows,
    check_monitor_name,
)
from osdre.schemas.offsets import SENT_AT, Progress
from osdre.tables import Rows, Schema
from osdre.tables.convert.cells import simplify
from osdre.tables.convert.labels import LabelIndex, labels_schema, read_late_labels
from osdre.tables.convert.numeric import to_numbers
from osdre.tables.gaps import marked_as_read_by
from osdre.tables.limits import MAX_BODY_CELLS
from osdre.tables.messages import quoted

_ATTEMPTS = 10
_TURN_SECONDS = 20

Result = TypeVar("Result")

logger = logging.getLogger("osdre")


class Monitors:
    """The monitors of one store, as one process of the service reads and changes them."""

    def __init__(self, database: Database, models: Registry, outbox: Outbox | None = None) -> None:
        self._database, self._models, self._outbox = database, models, outbox or Outbox()
        self._listening_since = time.time()
        self._engines = Engines(models)
        self._turns: WeakValueDictionary[str, threading.RLock] = WeakValueDictionary()
        self._turns_lock = threading.Lock()

    def put(self, name: str, settings: MonitorSettings, version: str | None = None) -> Monitor:
        """`version`, if given, must be the monitor's own or the served model's."""
        check_monitor_name(name)
        with suppress(NotFoundError):
            self.engine(name).warm_up_for_windows()

        def work(connection: Connection) -> Monitor:
            repository = Repository.open(connection, name, lock=True)
            engine = self._engines.choose(name, settings.model, version, repository)
            engine.check_calibrated()
            check_mutes(settings.mute, engine, repository.state if repository else None)
            catalogue.keep_bundle(connection, engine.bundle)
            if repository is None:
                state = State(
                    settings=settings,
                    version=engine.bundle.version,
                    created_at=as_datetime(time.time()),
                    warnings=warnings_for(settings, engine),
                )
                catalogue.add(connection, name, state)
                return state.record(name)
            stream, before = self._stream(name, repository), repository.state.record(name)
            stream.configure(settings.over(repository.state.settings), engine)
            self._save(name, repository, stream)
            catalogue.drop_unused_bundles(connection)
            after = repository.state.record(name)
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

        def read(repository: Repository) -> tuple[State, Manifest, range, list[Batch], Floats]:
            model = self._engines.of(name, repository).manifest
            rows = rows_to_use(repository.state, model, since_row)
            batches = repository.batches(rows.start, rows.stop)
            return (
                repository.state,
                model,
                rows,
                batches,
                repository.labels.of(rows, batches, model),
            )

        before, model, rows, batches, labels = self.read(name, read)
        if is_made_of(before, model, rows, labels):
            return before.record(name)
        engine = self._models.open_engine(new_baseline(model, rows, batches, labels))
        engine.warm_up_for_streams()
        self.engine(name).warm_up_for_windows()  # the old baseline measures the open one

        def write(repository: Repository) -> Monitor:
            state = repository.state
            if (state.created_at, state.version) != (before.created_at, before.version):
                raise BusyError("the monitor has just changed its model; try again")
            replaced = state.replaced_versions or [state.version]
            if served := self._models.models.get(state.settings.model):
                replaced = list(dict.fromkeys([*replaced, served.bundle.version]))
            catalogue.keep_bundle(repository.connection, engine.bundle)
            stream = self._stream(name, repository)
            stream.configure(state.settings, engine)
            state.rebased_since_row, state.replaced_versions = rows.start, replaced
            self._save(name, repository, stream)
            catalogue.drop_unused_bundles(repository.connection)
            return state.record(name)

        monitor = self._write(name, write)
        self._engines.latest[name] = engine
        fields = {"monitor": name, "since_row": rows.start, "version": monitor.version}
        logger.info('monitor "%s" has a new baseline', name, extra={"fields": fields})
        return monitor

    def ingest(
        self,
        name: str,
        read: Callable[[Schema], pa.Table],
        receipt: Receipt | None = None,
        *,
        is_replay: bool = False,
        progress: Progress | None = None,
    ) -> Ingested:
        """`read` gives the batch, from the monitor's columns. It runs outside the lock."""

        def work(
            engine: Engine, table: pa.Table | OsdreError, repository: Repository
        ) -> Ingested | OsdreError | None:
            if receipt and (earlier := repository.earlier_answer(receipt)):
                return earlier
            if repository.state.version != engine.bundle.version:
                return None
            answer = self._take(name, repository, table, is_replay, progress)
            if receipt and isinstance(answer, Ingested):
                repository.keep_answer(receipt, answer, time.time())
            return answer

        # The model is nearly always that of the last batch, so the store is not asked first.
        engine = self._engines.latest.get(name) or self.engine(name)
        for _ in range(_ATTEMPTS):
            engine.warm_up_for_streams()
            try:
                table = read(engine.manifest)
            except OsdreError as error:  # it counts only once that guess has been confirmed
                table = error
            if isinstance(answer := self._write(name, partial(work, engine, table)), OsdreError):
                raise answer
            if answer:
                return answer
            engine = self.engine(name)
        raise BusyError("the monitor keeps changing its model; try again")

    def flush(self, name: str) -> Ingested:
        """Close the open window, if it has rows."""
        self.engine(name).warm_up_for_windows()
        return self._change(name, lambda stream: stream.close_window("flush"))

    def add_labels(self, name: str, read: Callable[[Schema | None], pa.Table]) -> Joined:
        """`read` gives the table of ids and labels. It runs outside the lock."""
        engine = self.engine(name)
        schema = engine.manifest
        keys, labels = read_late_labels(read(labels_schema(schema)), schema)

        def work(repository: Repository) -> Joined:
            state, index, book = repository.state, LabelIndex(keys, labels), repository.labels
            if state.version != engine.bundle.version:
                raise BusyError("the monitor has just changed its model; try again")
            stream = self._stream(name, repository)
            in_closed, in_open = np.zeros((2, len(index.keys)), bool)
            for group in book.matching(index):
                for window, waiting in group:
                    stream.labels.join(window, waiting, index)
                    in_closed[index.among(waiting.keys)] = True
                book.rewrite(group)
            if state.window.rows:
                for part in repository.parts(state.window_row, state.rows_seen):
                    in_open[index.among(keys_and_labels(part.table, schema)[0])] = True
            waits = in_open | ~in_closed
            book.keep_early(index.keys[waits], index.labels[waits], in_open[waits])
            self._save(name, repository, stream)
            return Joined(**index.tally(in_closed | in_open))

        return self._write(name, work)

    def keep_time(self) -> None:
        """Close windows, report silences and lift mutes, though no row has come to say so."""
        try:
            names = self._transact(lambda connection: catalogue.due(connection, time.time()))
        except StoreError:  # senders are being turned away, and are not silent
            self._listening_since = time.time()
            raise
        for name in names:
            try:
                self.engine(name).warm_up_for_windows()
                self._write(name, partial(self._keep_time, name))
            except (NotFoundError, BusyError):
                continue
            except StoreError:
                raise
            except Exception:  # the other monitors' silences must still be heard
                logger.exception('the clock failed for the monitor "%s"', name)

    def _keep_time(self, name: str, repository: Repository) -> None:
        (stream := self._stream(name, repository)).keep_time(self._listening_since)
        if (due := repository.state.prunes_at) is not None and due <= (now := time.time()):
            prune(repository.connection, repository.id, repository.state, now)
        self._save(name, repository, stream)

    def acknowledge(self, name: str, number: int, said: Acknowledgement) -> Incident:
        def work(repository: Repository) -> Incident:
            if not (incident := repository.incidents(number, number).get(number)):
                raise NotFoundError(
                    f"the monitor {quoted(name)} has no incident {number}; its ids are in the "
                    "list of its incidents",
                    code="unknown_incident",
                )
            stream = self._stream(name, repository)
            incident = stream.incidents.acknowledge(incident, said)
            self._save(name, repository, stream)
            return incident

        return self._write(name, work)

    def mute(self, name: str, mute: Mute) -> Monitor:
        def work(repository: Repository) -> Monitor:
            (stream := self._stream(name, repository)).mute(mute)
            self._save(name, repository, stream)
            return repository.state.record(name)

        return self._write(name, work)

    def delete(self, name: str) -> Monitor:
        def work(repository: Repository) -> Monitor:
            last = repository.state.record(name)
            self._tell(name, repository, farewell(repository.state, time.time()))
            catalogue.remove(repository.connection, name)
            catalogue.drop_unused_bundles(repository.connection)
            self._engines.latest.pop(name, None)
            return last

        return self._write(name, work)

    def states(self) -> dict[str, State]:
        states = self._transact(catalogue.states)
        for name in self._engines.latest.keys() - states.keys():  # deleted through another replica
            self._engines.latest.pop(name, None)
        return states

    @property
    def fault(self) -> str | None:
        return self._database.fault

    def briefs(self) -> dict[str, Brief]:
        return self._transact(catalogue.briefs)

    def all(self) -> list[Monitor]:
        return [state.record(name) for name, state in self.states().items()]

    def get(self, name: str) -> Monitor:
        return self.read(name, lambda repository: repository.state.record(name))

    def engine(self, name: str) -> Engine:
        return self.read(name, lambda repository: self._engines.of(name, repository))

    def windows(self, name: str, page: Page) -> Windows:
        def work(repository: Repository) -> Windows:
            texts, more = repository.records(tables.windows, page)
            found = [Window.model_validate_json(text) for text in texts]
            ids = [incident.id for window in found for incident in window.incidents]
            latest = repository.incidents(min(ids), max(ids)) if ids else {}
            return Windows(windows=[window.with_latest(latest) for window in found], next=more)

        return self.read(name, work)

    def incidents(self, name: str, page: IncidentPage) -> Incidents:
        def work(repository: Repository) -> tuple[list[str], int | None]:
            only = (
                [case.incident.id for case in repository.state.casebook.open] if page.open else None
            )
            return repository.records(tables.incidents, page, only)

        texts, more = self.read(name, work)
        return Incidents(incidents=list(map(Incident.model_validate_json, texts)), next=more)

    def alarms(self, name: str, page: Page) -> Alarms:
        found, more = self.read(name, lambda repository: repository.records(tables.alarms, page))
        return Alarms(alarms=[Alarm.model_validate_json(text) for text in found], next=more)

    def rows(self, name: str, page: Page) -> tuple[pa.Table, range, int | None]:
        """A page of the retained rows, their numbers, and the `after` of the next page."""

        def work(repository: Repository) -> tuple[pa.Table, range, int | None]:
            schema = self._engines.of(name, repository).manifest
            names = [*schema.groups, schema.time] if schema.time else list(schema.groups)
            cells = len(schema.columns) + bool(schema.time)
            left = page.following(range(repository.state.retained_row, repository.state.rows_seen))
            shown = left[: min(page.limit, MAX_BODY_CELLS // 10 // cells)]
            if not shown:
                return pa.table({column: [] for column in names}), shown, None
            start, last = sorted([shown[0], shown[-1]])
            parts = [part.without_answers() for part in repository.parts(start, last + 1)]
            table = Batch.join(parts).table.take(np.array(shown) - start)
            table = marked_as_read_by(table, schema)
            return table, shown, shown[-1] if len(shown) < len(left) else None

        return self.read(name, work)

    def latest(self, name: str, count: int) -> Rows:
        """Up to `count` of the last retained rows, of those under the present baseline."""

        def work(repository: Repository) -> Rows:
            state, schema = repository.state, self._engines.of(name, repository).manifest
            start = max(state.rows_seen - count, state.retained_row, state.baseline_row)
            if start == state.rows_seen:
                return Rows(np.empty((0, len(schema.columns))))
            return repository.rows(start, state.rows_seen).bound(schema)

        return self.read(name, work)

    def _stream(self, name: str, repository: Repository) -> Stream:
        return Stream(repository.state, self._engines.of(name, repository), repository, time.time())

    def _take(
        self,
        name: str,
        repository: Repository,
        table: pa.Table | OsdreError,
        is_replay: bool,
        progress: Progress | None,
    ) -> Ingested | OsdreError:
        """A refusal is returned and not raised, since its incident is to be committed."""
        stream = self._stream(name, repository)
        offsets, sent_at = None, None
        if progress:
            offsets = advanced(repository.state, progress)
            is_replay |= is_history(repository.state, progress)
        try:
            if isinstance(table, OsdreError):
                raise table
            if progress and SENT_AT in table.column_names:
                sent_at = to_numbers(SENT_AT, simplify(SENT_AT, table[SENT_AT]))
                table = table.drop_columns(SENT_AT)
            stream.ingest(table, is_replay=is_replay, sent_at=sent_at)
        except OsdreError as error:
            if error.status >= HTTPStatus.INTERNAL_SERVER_ERROR or len(stream.changes.rows):
                raise
            stream.incidents.refused(error, is_replay)
            self._save(name, repository, stream)
            return error
        if progress and offsets:
            repository.state.offsets[progress.topic] = offsets
            stream.incidents.consumed(progress, is_replay)
        return self._save(name, repository, stream)

    def _change(self, name: str, change: Callable[[Stream], None]) -> Ingested:
        def work(repository: Repository) -> Ingested:
            change(stream := self._stream(name, repository))
            return self._save(name, repository, stream)

        return self._write(name, work)

    def _save(self, name: str, repository: Repository, stream: Stream) -> Ingested:
        repository.save(stream.changes)
        self._tell(name, repository, stream.changes.events)
        return stream.answer()

    def _tell(self, name: str, repository: Repository, occurrences: list[Occurrence]) -> None:
        if events := [Event.of(name, each) for each in occurrences]:
            self._outbox.add(repository.connection, events)
            after_commit(repository.connection, partial(_log, events))

    def read(self, name: str, work: Callable[[Repository], Result]) -> Result:
        return self._transact(lambda connection: work(_find(connection, name, lock=False)))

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
        for _ in range(_ATTEMPTS):
            with suppress(ConflictError), self._database.transaction() as connection:
                return work(connection)
        raise StoreError("other processes keep changing this monitor; try again")


def _log(events: list[Event]) -> None:
    for event in (each for each in events if not each.resolved):
        name = event.monitor
        if alarm := event.alarm:
            fields = {"monitor": name, "row": alarm.row, "change_row": alarm.change_row}
            logger.info('monitor "%s" alarms at row %d', name, alarm.row, extra={"fields": fields})
        elif found := event.incident:
            fields = {"monitor": name, "incident": found.id, "kind": found.kind}
            logger.info('monitor "%s" has incident %d', name, found.id, extra={"fields": fields})


def _find(connection: Connection, name: str, *, lock: bool) -> Repository:
    if name.isprintable() and (repository := Repository.open(connection, name, lock=lock)):
        return repository
    raise NotFoundError(
        f"there is no monitor {quoted(name)}; make it with a PUT to its address",
        code="unknown_monitor",
    )
