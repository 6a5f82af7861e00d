"""What changes monitors. Each call writes in one transaction, whole or not at all."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import date
from functools import partial
from http import HTTPStatus
from typing import NamedTuple

import pyarrow as pa
from sqlalchemy import Connection

from osdre.checks.schema import SchemaCheck
from osdre.engines.engine import Engine
from osdre.errors import (
    BusyError,
    NotFoundError,
    OsdreError,
    StoreError,
    UnstartedError,
)
from osdre.monitors.access import ATTEMPTS
from osdre.monitors.baselines import Baselines
from osdre.monitors.intake import without_sent_at
from osdre.monitors.mutes import check_mutes
from osdre.monitors.offsets import advanced, is_history
from osdre.monitors.sourced import SourcedMonitors
from osdre.monitors.starting import HeldBatch, Sending, Starter
from osdre.monitors.state import UNSTARTED, State
from osdre.monitors.store import catalogue
from osdre.monitors.store.receipts import Receipt
from osdre.monitors.store.repository import Repository
from osdre.monitors.store.retention import prune
from osdre.monitors.stream import Stream, farewell, warnings_for
from osdre.profiles.periods import as_datetime
from osdre.rules.rulebook import reading_schema, reading_schema_without_model
from osdre.schemas.incidents import Acknowledgement, Incident, Mute
from osdre.schemas.monitors import (
    Ingested,
    Monitor,
    MonitorSettings,
    check_monitor_name,
)
from osdre.schemas.offsets import Progress
from osdre.schemas.rules import Rule
from osdre.tables import Schema
from osdre.tables.messages import quoted

_MISUSES = "bad_parameter", "outside_period"
"""Errors of a call, and not of the stream's rows. They open no incident."""


logger = logging.getLogger("osdre")


class Terms(NamedTuple):
    """How a batch is taken that the service has put together itself."""

    may_page: bool = True
    """Whether a refusal is an incident."""
    claim: Callable[[Repository], None] = lambda _: None
    """It runs in the batch's transaction, and may raise to call that off."""


_USUAL_TERMS = Terms()


class Monitors(Baselines, SourcedMonitors):
    """The monitors of one store, as one process of the service reads and changes them."""

    def put(self, name: str, settings: MonitorSettings, version: str | None = None) -> Monitor:
        """Make or change a monitor. `version`, if given, must be its own or the served model's."""
        check_monitor_name(name)
        with suppress(NotFoundError, UnstartedError):
            self._warm(name)

        def work(connection: Connection) -> tuple[Monitor, bool]:
            repository = Repository.open(connection, name, lock=True)
            stored = repository.state if repository else None
            self._outbox.routing.check(settings.notify, stored.settings.notify if stored else None)
            engine = self._engines.choose(settings.model, version, repository)
            if engine:
                engine.check_calibrated()
                check_mutes(settings.mute, engine, stored, settings.rules)
            if repository is None:
                return self.record(name, _add(connection, name, settings, engine)), False
            state, before = repository.state, self.record(name, repository.state)
            state.is_zone_assumed &= not settings.gives_zone
            merged = _over(settings, state.settings)
            if engine is None:
                (starter := Starter(state, repository, time.time())).configure(merged)
                self._save(name, repository, starter)
            else:
                self._configure(name, repository, merged, engine)
            after = self.record(name, state)
            is_same_model = before.model is not None and before.model == after.model
            if version is None and is_same_model and before.version != after.version:
                after.warnings.append(
                    f"the model {quoted(str(after.model))} has changed from version "
                    f"{before.version} to {after.version}, so a new baseline starts at row "
                    f"{after.rows_seen:,}; to stay on a version, give it as `version`"
                )
            return after, engine is not None and state.has_other_columns

        with self._turn(name):
            monitor, has_other_columns = self._transact(work)
        return self._apply_columns(name) if has_other_columns else monitor

    def ingest(
        self,
        name: str,
        read: Callable[[Schema | None], pa.Table],
        receipt: Receipt | None = None,
        *,
        is_replay: bool = False,
        replace: date | None = None,
        progress: Progress | None = None,
        terms: Terms = _USUAL_TERMS,
        skipped: tuple[int, OsdreError] | None = None,
    ) -> Ingested:
        """Add a batch. `read` gives it from the monitor's columns, and runs outside the lock."""
        sending = Sending(is_replay, replace, progress, skipped)

        for attempt in range(ATTEMPTS):
            # The model is nearly always that of the last batch, so the store is not asked first.
            try:
                engine = self._warm(name, guesses=attempt == 0)
            except UnstartedError:
                if held := self._hold(name, read, receipt, sending, terms):
                    return held
                continue
            engine.warm_up_for_streams()
            rules = self._rules.get(name, [])
            try:
                table = read(reading_schema(engine.manifest, rules))
            except OsdreError as error:  # it counts only once that guess has been confirmed
                table = error
            work = partial(self._ingest, name, (engine, rules), table, receipt, sending, terms)
            if isinstance(answer := self._write(name, work), OsdreError):
                raise answer
            if answer:
                return answer
        raise BusyError("the monitor keeps changing its model; try again")

    def _ingest(
        self,
        name: str,
        read_by: tuple[Engine, list[Rule]],
        table: pa.Table | OsdreError,
        receipt: Receipt | None,
        sending: Sending,
        terms: Terms,
        repository: Repository,
    ) -> Ingested | OsdreError | None:
        """There is no answer if the table was read by a model or rules that no longer hold."""
        state, (engine, rules) = repository.state, read_by
        if receipt and (earlier := repository.receipts.answer(receipt)):
            return earlier
        if (state.version, state.settings.rules) != (engine.bundle.version, rules):
            return None
        previous = repository.last_batch_at
        terms.claim(repository)
        answer = self._take(name, repository, table, sending, terms)
        if receipt and isinstance(answer, Ingested):
            repository.receipts.keep(receipt, answer, time.time(), previous)
        return answer

    def _hold(
        self,
        name: str,
        read: Callable[[Schema | None], pa.Table],
        receipt: Receipt | None,
        sending: Sending,
        terms: Terms,
    ) -> Ingested | None:
        """Keep a batch for a first baseline. There is no answer once the monitor has one."""
        state, earlier = self.read(
            name, lambda it: (it.state, receipt and it.receipts.answer(receipt))
        )
        if earlier:
            return earlier
        table = read(reading_schema_without_model(state.settings.rules, state.settings.columns))
        batch = HeldBatch.of(table, state.settings, sending, time.time())
        self._start_if_ready(name, batch, None)

        def work(repository: Repository) -> Ingested | None:
            if repository.state.version != UNSTARTED:
                return None
            if receipt and (earlier := repository.receipts.answer(receipt)):
                return earlier
            terms.claim(repository)
            (starter := Starter(repository.state, repository, now := time.time())).hold(batch)
            answer = self._save(name, repository, starter)
            if receipt:
                repository.receipts.keep(receipt, answer, now, now)
            return answer

        return self._write(name, work)

    def flush(self, name: str, until: date | None = None) -> Ingested:
        """Judge every window that has rows waiting, and every period that ends by `until`."""
        try:
            self._warm(name)
        except UnstartedError:
            self._start_if_ready(name, None, self.get(name).seconds(until) if until else None)

        def work(repository: Repository) -> Ingested:
            stream = self._stream_or_starter(name, repository)
            end = repository.state.settings.seconds(until) if until else None
            if isinstance(stream, Stream):
                stream.windows.flush(end)
            return self._save(name, repository, stream)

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
                with suppress(UnstartedError):
                    self._warm(name)
                self._write(name, partial(self._keep_time, name))
            except (NotFoundError, BusyError):
                continue
            except StoreError:
                raise
            except Exception:  # the other monitors' silences must still be heard
                logger.exception('the clock failed for the monitor "%s"', name)

    def _keep_time(self, name: str, repository: Repository) -> None:
        (stream := self._stream_or_starter(name, repository)).keep_time(self._listening_since)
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
            stream = self._stream_or_starter(name, repository)
            incident = stream.acknowledge(incident, said)
            self._save(name, repository, stream)
            return incident

        return self._write(name, work)

    def mute(self, name: str, mute: Mute) -> Monitor:
        def work(repository: Repository) -> Monitor:
            (stream := self._stream_or_starter(name, repository)).mute(mute)
            self._save(name, repository, stream)
            return self.record(name, repository.state)

        return self._write(name, work)

    def renew_token(self, name: str) -> Monitor:
        """Give a monitor another `events_token`."""

        def work(repository: Repository) -> Monitor:
            catalogue.renew_token(repository.connection, name)
            return self.record(name, repository.state)

        return self._write(name, work)

    def delete(self, name: str) -> Monitor:
        def work(repository: Repository) -> Monitor:
            last = self.record(name, repository.state)
            resolutions = farewell(repository.state, time.time())
            self._tell(repository, self._addressed(name, repository.state, resolutions))
            catalogue.remove(repository.connection, name)
            catalogue.drop_unused_bundles(repository.connection)
            self._forget(name)
            return last

        return self._write(name, work)

    def _take(
        self,
        name: str,
        repository: Repository,
        table: pa.Table | OsdreError,
        sending: Sending,
        terms: Terms,
    ) -> Ingested | OsdreError:
        """Take a batch. A refusal is returned and not raised, since its incident is committed."""
        state, stream, progress = repository.state, self._stream(name, repository), sending.progress
        offsets, rows_seen = progress and advanced(state, progress), state.rows_seen
        is_live = not (sending.is_replay or (progress and is_history(state, progress)))
        try:
            if isinstance(table, OsdreError):
                raise table
            table, sent_at = without_sent_at(table)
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
            if not (is_of_rows and terms.may_page) or state.rows_seen != rows_seen:
                raise
            stream.refuse(error, is_live)
            self._save(name, repository, stream)
            return error
        if sending.skipped:
            stream.judge.check(SchemaCheck).on_skipped(*sending.skipped, is_live)
        if progress and offsets:
            state.offsets[progress.topic] = offsets
            stream.consume(progress, is_live)
        return self._save(name, repository, stream)


def _add(
    connection: Connection, name: str, settings: MonitorSettings, engine: Engine | None
) -> State:
    now = as_datetime(time.time())
    state = State(settings=settings, version=UNSTARTED, basis=UNSTARTED, created_at=now)
    state.is_zone_assumed = not settings.gives_zone
    if engine:
        state.begin(settings, engine.bundle.version, engine.manifest.timezone)
        state.warnings = warnings_for(state.settings, engine, state.is_zone_assumed)
    catalogue.keep_bundle(connection, engine.bundle if engine else None)
    catalogue.add(connection, name, state)
    return state


def _over(settings: MonitorSettings, stored: MonitorSettings) -> MonitorSettings:
    """New settings with what they keep of the stored ones, such as `columns` that are left out."""
    merged = settings.over(stored)
    if settings.model is None and settings.columns is None:
        return merged.model_copy(update={"columns": stored.columns})
    return merged
