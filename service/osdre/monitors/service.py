"""What changes monitors. Each call writes in one transaction, whole or not at all."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import date
from functools import partial
from http import HTTPStatus
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from sqlalchemy import Connection

from osdre.arrays import Floats
from osdre.engines.engine import Engine
from osdre.engines.registry import Registry
from osdre.errors import BusyError, InputError, NotFoundError, OsdreError, StoreError
from osdre.model.bundle import Bundle
from osdre.model.manifest import Manifest
from osdre.monitors.access import ATTEMPTS
from osdre.monitors.labels import keys_and_labels
from osdre.monitors.mutes import check_mutes
from osdre.monitors.notifications.outbox import Outbox
from osdre.monitors.offsets import advanced, is_history
from osdre.monitors.reading import MonitorReader
from osdre.monitors.rebase import (
    baseline_of_table,
    is_made_of,
    new_baseline,
    rows_to_use,
    unwatched,
)
from osdre.monitors.state import State
from osdre.monitors.store import catalogue
from osdre.monitors.store.database import Database, after_commit
from osdre.monitors.store.receipts import Receipt
from osdre.monitors.store.repository import Repository
from osdre.monitors.store.retention import prune
from osdre.monitors.stream import Stream, farewell, warnings_for
from osdre.profiles.batch import Batch
from osdre.profiles.periods import as_datetime
from osdre.profiles.profiler import as_sampling_keys
from osdre.schemas.events import Event, Occurrence
from osdre.schemas.incidents import Acknowledgement, Incident, Mute
from osdre.schemas.monitors import (
    Ingested,
    Joined,
    Monitor,
    MonitorSettings,
    check_monitor_name,
)
from osdre.schemas.offsets import SENT_AT, Progress
from osdre.tables import Schema
from osdre.tables.convert.labels import LabelIndex, labels_schema, read_late_labels
from osdre.tables.convert.numeric import read_numbers
from osdre.tables.messages import quoted

_MISUSES = "bad_parameter", "outside_period"
"""Errors of a call, and not of the stream's rows. They open no incident."""


logger = logging.getLogger("osdre")


class _Sending(NamedTuple):
    """What a sender says of a batch."""

    is_replay: bool
    replace: date | None
    progress: Progress | None


class Monitors(MonitorReader):
    """The monitors of one store, as one process of the service reads and changes them."""

    def __init__(self, database: Database, models: Registry, outbox: Outbox | None = None) -> None:
        super().__init__(database, models)
        self._outbox, self._listening_since = outbox or Outbox(), time.time()

    def record(self, name: str, state: State) -> Monitor:
        """A monitor as its callers see it, with a warning of each destination that has gone."""
        monitor = super().record(name, state)
        monitor.warnings.extend(self._outbox.routing.warnings(monitor.notify))
        return monitor

    def put(self, name: str, settings: MonitorSettings, version: str | None = None) -> Monitor:
        """Make or change a monitor. `version`, if given, must be its own or the served model's."""
        check_monitor_name(name)
        with suppress(NotFoundError):
            self._warm(name)

        def work(connection: Connection) -> Monitor:
            repository = Repository.open(connection, name, lock=True)
            engine = self._engines.choose(settings.model, version, repository)
            engine.check_calibrated()
            check_mutes(settings.mute, engine, repository.state if repository else None)
            stored = repository.state.settings.notify if repository else None
            self._outbox.routing.check(settings.notify, stored)
            if repository is None:
                return self.record(name, _add(connection, name, settings, engine))
            before = self.record(name, repository.state)
            if settings.gives_zone:
                repository.state.is_zone_assumed = False
            self._configure(name, repository, settings.over(repository.state.settings), engine)
            after = self.record(name, repository.state)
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
            model = self._engine(name, repository).manifest
            rows = rows_to_use(repository.state, model, since_row)
            if not (batches := list(repository.parts(rows.start, rows.stop))):
                raise InputError("none of those rows is retained; send more", code="too_few_rows")
            return repository.state, model, rows, batches, repository.labels.of(batches, model)

        before, model, rows, batches, labels = self.read(name, read)
        if is_made_of(before, model, rows, labels):
            return self.record(name, before)
        return self._move(name, before, new_baseline(model, rows, batches, labels), rows.start)

    def set_reference(self, name: str, read: Callable[[Schema], pa.Table]) -> Monitor:
        """Move a monitor to a baseline of a table, which `read` gives from its columns."""
        before, engine = self.read(name, lambda it: (it.state, self._engine(name, it)))
        baseline = baseline_of_table(engine.manifest, table := read(engine.manifest))
        if baseline.version == before.version:
            return self.record(name, before)
        after = self._move(name, before, baseline, None)
        after.warnings.extend(unwatched(engine.manifest, table))
        return after

    def _move(self, name: str, before: State, baseline: Bundle, since_row: int | None) -> Monitor:
        engine = self._engines.open(baseline)
        engine.warm_up_for_streams()
        self._engines.keep(engine)  # which is larger now

        def write(repository: Repository) -> Monitor:
            state = repository.state
            if (state.created_at, state.version) != (before.created_at, before.version):
                raise BusyError("the monitor has just changed its model; try again")
            replaced = state.replaced_versions or [state.version]
            if served := self._models.models.get(state.settings.model):
                replaced = list(dict.fromkeys([*replaced, served.bundle.version]))
            self._configure(name, repository, state.settings, engine, (since_row, replaced))
            return self.record(name, state)

        monitor = self._write(name, write)
        fields = {"monitor": name, "since_row": since_row, "version": monitor.version}
        logger.info('monitor "%s" has a new baseline', name, extra={"fields": fields})
        return monitor

    def _configure(
        self,
        name: str,
        repository: Repository,
        settings: MonitorSettings,
        engine: Engine,
        origin: tuple[int | None, list[str]] | None = None,
    ) -> None:
        """The `origin` of a monitor's own baseline is its first row, and what it stands in for."""
        state, connection = repository.state, repository.connection
        stream, basis = self._stream(name, repository), self._engines.of(connection, state.basis)
        if engine.bundle.version != state.version:
            basis = self._engines.open(stream.basis_for(engine.bundle))
        for bundle in engine.bundle, basis.bundle:
            catalogue.keep_bundle(connection, bundle)
        stream.configure(settings, engine, basis)
        if origin:
            state.rebased_since_row, state.replaced_versions = origin
        self._save(name, repository, stream)
        catalogue.drop_unused_bundles(connection)

    def ingest(
        self,
        name: str,
        read: Callable[[Schema], pa.Table],
        receipt: Receipt | None = None,
        *,
        is_replay: bool = False,
        replace: date | None = None,
        progress: Progress | None = None,
    ) -> Ingested:
        """Add a batch. `read` gives it from the monitor's columns, and runs outside the lock."""
        sending = _Sending(is_replay, replace, progress)

        def work(
            engine: Engine, table: pa.Table | OsdreError, repository: Repository
        ) -> Ingested | OsdreError | None:
            state = repository.state
            if receipt and (earlier := repository.receipts.answer(receipt)):
                return earlier
            if state.version != engine.bundle.version:
                return None
            previous = (state.last_row_at or state.created_at).timestamp()
            answer = self._take(name, repository, table, sending)
            if receipt and isinstance(answer, Ingested):
                repository.receipts.keep(receipt, answer, time.time(), previous)
            return answer

        for attempt in range(ATTEMPTS):
            # The model is nearly always that of the last batch, so the store is not asked first.
            engine = self._warm(name, guesses=attempt == 0)
            engine.warm_up_for_streams()
            try:
                table = read(engine.manifest)
            except OsdreError as error:  # it counts only once that guess has been confirmed
                table = error
            if isinstance(answer := self._write(name, partial(work, engine, table)), OsdreError):
                raise answer
            if answer:
                return answer
        raise BusyError("the monitor keeps changing its model; try again")

    def flush(self, name: str, until: date | None = None) -> Ingested:
        """Judge every window that has rows waiting, and every period that ends by `until`."""
        self._warm(name)

        def work(repository: Repository) -> Ingested:
            stream = self._stream(name, repository)
            stream.windows.flush(repository.state.settings.seconds(until) if until else None)
            return self._save(name, repository, stream)

        return self._write(name, work)

    def add_labels(self, name: str, read: Callable[[Schema | None], pa.Table]) -> Joined:
        """Add labels. `read` gives their table, and runs outside the lock."""
        engine = self._warm(name)
        schema = engine.manifest
        keys, labels = read_late_labels(read(labels_schema(schema)), schema)

        def work(repository: Repository) -> Joined:
            index, book = LabelIndex(keys, labels), repository.labels
            if repository.state.version != engine.bundle.version:
                raise BusyError("the monitor has just changed its model; try again")
            stream = self._stream(name, repository)
            in_closed, in_open = np.zeros((2, len(index.keys)), bool)
            for group in book.matching(index):
                for window, waiting in group:
                    stream.judge.labels.join(window, waiting, index)
                    in_closed[index.among(waiting.keys)] = True
                book.rewrite(group)
            for part in stream.windows.waiting_rows():
                in_open[index.among(keys_and_labels(part.table, schema)[0])] = True
            may_come = as_sampling_keys(index.keys) < stream.windows.sampling_rate
            waits = in_open | (~in_closed & may_come)
            book.keep_early(index.keys[waits], index.labels[waits], in_open[waits])
            self._save(name, repository, stream)
            return Joined(**index.tally(in_closed | in_open))

        return self._write(name, work)

    def keep_time(self) -> None:
        """Close windows, report silences and lift mutes, though no row has come to say so."""
        self._engines.evict()
        try:
            names = self._transact(lambda connection: catalogue.due(connection, time.time()))
        except StoreError:  # senders are being turned away, and are not silent
            self._listening_since = time.time()
            raise
        for name in names:
            try:
                self._warm(name)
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
            incident = stream.acknowledge(incident, said)
            self._save(name, repository, stream)
            return incident

        return self._write(name, work)

    def mute(self, name: str, mute: Mute) -> Monitor:
        def work(repository: Repository) -> Monitor:
            (stream := self._stream(name, repository)).mute(mute)
            self._save(name, repository, stream)
            return self.record(name, repository.state)

        return self._write(name, work)

    def delete(self, name: str) -> Monitor:
        def work(repository: Repository) -> Monitor:
            last = self.record(name, repository.state)
            resolutions = farewell(repository.state, time.time())
            self._tell(repository, self._addressed(name, repository.state, resolutions))
            catalogue.remove(repository.connection, name)
            catalogue.drop_unused_bundles(repository.connection)
            self._versions.pop(name, None)
            return last

        return self._write(name, work)

    def _stream(self, name: str, repository: Repository) -> Stream:
        engines = partial(self._engines.of, repository.connection)
        return Stream(repository.state, repository, engines, time.time())

    def _take(
        self, name: str, repository: Repository, table: pa.Table | OsdreError, sending: _Sending
    ) -> Ingested | OsdreError:
        """Take a batch. A refusal is returned and not raised, since its incident is committed."""
        state, stream, progress = repository.state, self._stream(name, repository), sending.progress
        offsets, sent_at, rows_seen = progress and advanced(state, progress), None, state.rows_seen
        is_live = not (sending.is_replay or (progress and is_history(state, progress)))
        try:
            if isinstance(table, OsdreError):
                raise table
            if progress and SENT_AT in table.column_names:
                sent_at = read_numbers(SENT_AT, table[SENT_AT])
                table = table.drop_columns(SENT_AT)
            replace = state.settings.seconds(sending.replace) if sending.replace else None
            is_shared = bool(offsets and offsets.positions)
            stream.ingest(
                stream.read(table, sent_at, is_mixed=not is_shared),
                is_live=is_live,
                replace=replace,
            )
        except OsdreError as error:
            is_of_rows = (
                error.status < HTTPStatus.INTERNAL_SERVER_ERROR and error.code not in _MISUSES
            )
            if not is_of_rows or state.rows_seen != rows_seen:
                raise
            stream.refuse(error, is_live)
            self._save(name, repository, stream)
            return error
        if progress and offsets:
            state.offsets[progress.topic] = offsets
            stream.consume(progress, is_live)
        return self._save(name, repository, stream)

    def _save(self, name: str, repository: Repository, stream: Stream) -> Ingested:
        answer = stream.finish()
        events = self._addressed(name, repository.state, stream.changes.alerts.events)
        repository.save(stream.changes)
        if None in stream.changes.book.judged.values():  # it may have been the last on its version
            catalogue.drop_unused_bundles(repository.connection)
        self._tell(repository, events)
        return answer

    def _addressed(self, name: str, state: State, occurrences: list[Occurrence]) -> list[Event]:
        """Events with their recipients, whom the state notes, so it is to be saved afterwards."""
        routing, notify = self._outbox.routing, state.settings.notify
        return [routing.addressed(Event.of(name, x), notify, state.notified) for x in occurrences]

    def _tell(self, repository: Repository, events: list[Event]) -> None:
        if events:
            self._outbox.add(repository.connection, events)
            after_commit(repository.connection, partial(_log, events))


def _add(connection: Connection, name: str, settings: MonitorSettings, engine: Engine) -> State:
    version, settings = engine.bundle.version, settings.with_default_zone(engine.manifest.timezone)
    is_zone_assumed = not settings.gives_zone
    state = State(
        settings=settings,
        version=version,
        basis=version,
        created_at=as_datetime(time.time()),
        warnings=warnings_for(settings, engine, is_zone_assumed),
        is_zone_assumed=is_zone_assumed,
    )
    catalogue.keep_bundle(connection, engine.bundle)
    catalogue.add(connection, name, state)
    return state


def _log(events: list[Event]) -> None:
    for event in (each for each in events if not each.resolved):
        name = event.monitor
        if alarm := event.alarm:
            fields = {"monitor": name, "row": alarm.row, "change_row": alarm.change_row}
            logger.info('monitor "%s" alarms at row %d', name, alarm.row, extra={"fields": fields})
        elif found := event.incident:
            fields = {"monitor": name, "incident": found.id, "kind": found.kind}
            logger.info('monitor "%s" has incident %d', name, found.id, extra={"fields": fields})
