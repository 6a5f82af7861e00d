"""What can be read of monitors. Nothing here changes one."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from osdre.model.manifest import Manifest
from osdre.monitors.access import MonitorAccess
from osdre.monitors.brief import Brief
from osdre.monitors.notifications.backlog import overdue
from osdre.monitors.state import UNSTARTED, State
from osdre.monitors.store import catalogue, halves, tables
from osdre.monitors.store.repository import Repository
from osdre.profiles.batch import Batch
from osdre.schemas.columns import ColumnOptions
from osdre.schemas.incidents import Incident, Incidents
from osdre.schemas.monitors import (
    Alarm,
    Alarms,
    IncidentPage,
    Monitor,
    MonitorSettings,
    Page,
    Window,
    Windows,
)
from osdre.tables import Rows
from osdre.tables.gaps import marked_as_read_by
from osdre.tables.limits import MAX_BODY_CELLS


class Setup(NamedTuple):
    """What says how rows are read for a monitor. One that has yet to start has no model."""

    settings: MonitorSettings
    model: Manifest | None

    @property
    def time(self) -> str | None:
        return (self.model or self.settings.columns or ColumnOptions()).time


class MonitorReader(MonitorAccess):
    """The states, records and retained rows of one store's monitors."""

    def states(self) -> dict[str, State]:
        states = self._transact(catalogue.states)
        for name in self._versions.keys() - states.keys():  # deleted through another replica
            self._forget(name)
        return states

    def briefs(self) -> dict[str, Brief]:
        return self._transact(catalogue.briefs)

    def undelivered(self, now: float) -> dict[str, tuple[int, float]]:
        return self._transact(lambda connection: overdue(connection, now))

    def all(self) -> list[Monitor]:
        return [self.record(name, state) for name, state in self.states().items()]

    def get(self, name: str) -> Monitor:
        return self.read(name, lambda repository: self.record(name, repository.state))

    def record(self, name: str, state: State) -> Monitor:
        """A monitor as its callers see it."""
        return state.record(name)

    def setup(self, name: str, repository: Repository) -> Setup:
        is_started = repository.state.version != UNSTARTED
        model = self._engine(name, repository).manifest if is_started else None
        return Setup(repository.state.settings, model)

    def read_tokens(self) -> dict[str, str]:
        """Bring `tokens` up to date."""
        with self._tokens_lock:  # or a slow reader could bring back one that has been replaced
            self.tokens = self._transact(catalogue.tokens)
            return self.tokens

    def with_overdue_halves(self, before: float) -> list[str]:
        return self._transact(lambda connection: halves.with_overdue(connection, before))

    def windows(self, name: str, page: Page, changed_after: int | None = None) -> Windows:
        """A page of windows by their first rows or, with `changed_after`, by their `sequence`."""
        by = None if changed_after is None else "sequence"
        if by:
            page = Page(after=changed_after, limit=page.limit)

        def work(repository: Repository) -> Windows:
            texts, more = repository.records(tables.windows, page, by=by)
            found = [Window.model_validate_json(text) for text in texts]
            return Windows(windows=repository.with_latest(found), next=more)

        return self.read(name, work)

    def incidents(self, name: str, page: IncidentPage) -> Incidents:
        def work(repository: Repository) -> tuple[list[str], int | None]:
            only = [each.id for each in repository.state.alerts.open] if page.open else None
            return repository.records(tables.incidents, page, only)

        texts, more = self.read(name, work)
        return Incidents(incidents=list(map(Incident.model_validate_json, texts)), next=more)

    def alarms(self, name: str, page: Page) -> Alarms:
        found, more = self.read(name, lambda repository: repository.records(tables.alarms, page))
        return Alarms(alarms=[Alarm.model_validate_json(text) for text in found], next=more)

    def rows(self, name: str, page: Page) -> tuple[pa.Table, list[int], int | None]:
        """A page of the retained rows, their numbers, and the `after` of the next page."""

        def work(repository: Repository) -> tuple[pa.Table, list[int], int | None]:
            state, schema = repository.state, self._engine(name, repository).manifest
            names = [*schema.groups, schema.time] if schema.time else list(schema.groups)
            cells = len(schema.columns) + bool(schema.time)
            left = page.following(range(state.retained_row, state.rows_seen))
            span = left[: min(page.limit, MAX_BODY_CELLS // 10 // cells)]
            more = span[-1] if len(span) < len(left) else None
            start, last = sorted([span[0], span[-1]]) if span else (0, -1)
            rows = Batch.join([x.without_answers() for x in repository.parts(start, last + 1)])
            if not len(rows):
                return pa.table({column: [] for column in names}), [], more
            rows = rows.take(np.arange(len(rows))[:: span.step])
            return marked_as_read_by(rows.table, schema), rows.numbers.tolist(), more

        return self.read(name, work)

    def latest(self, name: str, count: int) -> Rows:
        """Up to `count` of the last retained rows, of those under the present baseline."""

        def work(repository: Repository) -> Rows:
            state, schema = repository.state, self._engine(name, repository).manifest
            start = max(state.rows_seen - count, state.retained_row, state.baseline_row)
            rows = repository.rows(start, state.rows_seen).bound(schema)
            return Rows(rows.values, rows.unseen, texts=rows.texts)

        return self.read(name, work)
