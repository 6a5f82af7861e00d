"""What every change to a monitor shares: its stream, and the saving of its state and events."""

import logging
import time
from functools import partial

from osdre.engines.registry import Registry
from osdre.monitors.notifications.outbox import Outbox
from osdre.monitors.reading import MonitorReader
from osdre.monitors.starting import Starter
from osdre.monitors.state import UNSTARTED, State
from osdre.monitors.store import catalogue
from osdre.monitors.store.database import Database, after_commit
from osdre.monitors.store.repository import Repository
from osdre.monitors.stream import Stream
from osdre.schemas.events import Event, Occurrence
from osdre.schemas.monitors import (
    Ingested,
    Monitor,
)

logger = logging.getLogger("osdre")


class MonitorWriter(MonitorReader):
    """Saves what a call has done to a monitor, with the events that come of it."""

    def __init__(self, database: Database, models: Registry, outbox: Outbox | None = None) -> None:
        super().__init__(database, models)
        self._outbox, self._listening_since = outbox or Outbox(), time.time()

    def record(self, name: str, state: State) -> Monitor:
        """A monitor as its callers see it, with a warning of each destination that has gone."""
        monitor = super().record(name, state)
        monitor.warnings.extend(self._outbox.routing.warnings(monitor.notify))
        return monitor

    def _stream(self, name: str, repository: Repository) -> Stream:
        engines = partial(self._engines.of, repository.connection)
        return Stream(repository.state, repository, engines, time.time())

    def _stream_or_starter(self, name: str, repository: Repository) -> Stream | Starter:
        if repository.state.version == UNSTARTED:
            return Starter(repository.state, repository, time.time())
        return self._stream(name, repository)

    def _save(self, name: str, repository: Repository, stream: Stream | Starter) -> Ingested:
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
        events = [Event.of(name, each, state.settings.timezone) for each in occurrences]
        return [routing.addressed(event, notify, state.notified) for event in events]

    def _tell(self, repository: Repository, events: list[Event]) -> None:
        if events:
            self._outbox.add(repository.connection, events)
            after_commit(repository.connection, partial(_log, events))


def _log(events: list[Event]) -> None:
    for event in (each for each in events if not each.resolved):
        name = event.monitor
        if alarm := event.alarm:
            fields = {"monitor": name, "row": alarm.row, "change_row": alarm.change_row}
            logger.info('monitor "%s" alarms at row %d', name, alarm.row, extra={"fields": fields})
        elif found := event.incident:
            fields = {"monitor": name, "incident": found.id, "kind": found.kind}
            logger.info('monitor "%s" has incident %d', name, found.id, extra={"fields": fields})
