"""What every check is, and what it is given to work with."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, ClassVar, Generic, TypeVar

from pydantic import BaseModel

from osdre.alerts.tracker import Alerts, AlertTracker, Finding, IncidentState
from osdre.checks.calendar import Calendar
from osdre.checks.events import Arrival, ClosedWindow, EmptyPeriod, Misdated
from osdre.checks.pace import Pace
from osdre.checks.versions.book import VersionBook
from osdre.checks.waiting import Waiting
from osdre.engines.engine import Engine
from osdre.errors import OsdreError
from osdre.profiles.counts import MetricSet
from osdre.profiles.periods import WEEK_HOURS
from osdre.profiles.recent import Recent
from osdre.schemas.incidents import Incident
from osdre.schemas.monitors import MonitorSettings, Window
from osdre.schemas.offsets import Progress
from osdre.snapshots.evidence import Evidence, Reading
from osdre.snapshots.histograms import Counts
from osdre.tables import Rows


class Standing(BaseModel):
    """The part of a monitor's stored state that its checks share."""

    settings: MonitorSettings
    rows_seen: int = 0
    closed_until: float | None = None
    """The `end_time` of the latest window."""
    learning: bool = True
    held_seconds: float = 0
    """How long the sender may be holding its next rows, as a job does until its next run."""
    reshaped_row: int = 0
    """The first row that came with the model's present columns."""
    alerts: Alerts = Alerts()
    checks: dict[str, str] = {}
    """Each check's own state, as JSON, by its name."""
    pace: Pace = Pace()
    versions: VersionBook = VersionBook()
    hours_moved: int = 0
    """How much earlier its day runs than it did, after changes of clocks that its zone lacks."""

    def moved(self, slot: int) -> int:
        """A time of the week by the clock, as the one that the stream has at that time."""
        return (slot + self.hours_moved) % WEEK_HOURS if slot < WEEK_HOURS else slot

    @property
    def false_incident_windows(self) -> float:
        """As it was given, or else as `false_page_days` comes to."""
        settings = self.settings
        return settings.false_incident_windows or self.pace.windows_in(settings.false_page_days)

    @property
    def false_incident_days(self) -> float:
        """The same, in days."""
        days = self.settings.false_page_days
        return days * self.false_incident_windows / self.pace.windows_in(days)

    @property
    def calendar(self) -> Calendar:
        return Calendar.of(self.settings)

    @property
    def false_alarm_rows(self) -> float:
        """As it was given, or else as `false_page_days` comes to."""
        return self.settings.false_alarm_rows or self.pace.rows_in(self.settings.false_page_days)


class Blobs:
    """The state that is too large to load with every batch, by name. Changes wait in memory."""

    def __init__(self, stored: Callable[[str], bytes | None]) -> None:
        self._stored = stored
        self.changed: dict[str, bytes | None] = {}
        """None is to be deleted."""
        self.is_cleared = False

    def __getitem__(self, name: str) -> bytes | None:
        if name in self.changed or self.is_cleared:
            return self.changed.get(name)
        return self._stored(name)

    def __setitem__(self, name: str, content: bytes | None) -> None:
        self.changed[name] = content

    def clear(self) -> None:
        self.changed, self.is_cleared = {}, True


@dataclass
class Exhibits:
    """What is kept for the dashboard, before the rows that show it are forgotten."""

    evidence: dict[int, Evidence] = field(default_factory=dict)
    """By the incident's id."""
    readings: dict[tuple[int, int], Reading] = field(default_factory=dict)
    """By the incident's id and the window's first row."""
    alarm_counts: dict[int, Counts] = field(default_factory=dict)


@dataclass
class Context:
    """A monitor as its checks see it, during one call of the service."""

    monitor: Standing
    engine: Engine
    """Of the present model."""
    metrics: MetricSet
    tracker: AlertTracker
    blobs: Blobs
    recent: Recent
    exhibits: Exhibits
    histograms: Callable[[Engine, Rows], Counts]
    """Counts rows in the dashboard's bins for a model."""


class NoState(BaseModel):
    """The state of a check that needs none."""


StateT = TypeVar("StateT", bound=BaseModel)


class Check(Generic[StateT]):
    """Judges a stream in one respect. A new check is one subclass, named in `CHECKS`.

    A simple one has only `findings`. Each finding is then an incident, for as long as windows show
    it. Others override the `on_…` methods, and call the tracker themselves. Whatever a check puts
    in its `state` is stored with the monitor, and outlives its model.
    """

    name: ClassVar[str]
    """Its state is stored under this, so it never changes."""
    state_type: ClassVar[type[BaseModel]] = NoState

    def __init__(self, context: Context) -> None:
        self.context, self.monitor, self.tracker = context, context.monitor, context.tracker
        stored: Any = self.state_type.model_validate_json(self.monitor.checks.get(self.name, "{}"))
        self.state: StateT = stored

    def findings(self, closed: ClosedWindow) -> Iterable[Finding]:
        """What is broken in a window."""
        return ()

    def on_window(self, closed: ClosedWindow) -> None:
        """A window has closed, or is judged again."""
        window = closed.window
        found = {(each.kind, each.column, each.segment): each for each in self.findings(closed)}
        for state in [*self.open_incidents, *self.settled_incidents]:
            incident = state.incident
            if found.pop((incident.kind, incident.column, incident.segment), None):
                closed.standing |= {state.id} & {each.id for each in self.open_incidents}
            elif state in self.open_incidents and closed.is_latest:
                closed.standing.discard(state.id)
                self.tracker.end(state, window.start_time)
        for finding in found.values() if closed.may_page else ():
            self.open(finding, window.start_row, window.start_time)
        self.shown(self.open_incidents, closed.is_live and closed.may_page, window.start_time)

    def on_batch(self) -> None:
        """A batch has been accepted, and its rows are about to be placed."""

    def on_rows(self, arrival: Arrival) -> None:
        """Rows have joined a window."""

    def on_misdated(self, misdated: Misdated) -> None:
        """Rows have come whose times cannot be right."""

    def on_empty(self, periods: Iterable[EmptyPeriod], is_live: bool) -> None:
        """Consecutive periods are over that have had no rows."""

    def on_labels(self, window: Window, waiting: Waiting, is_live: bool) -> list[Incident]:
        """Labels have met a window's rows. The answer is the open incidents that they show."""
        return []

    def on_refusal(self, error: OsdreError, is_live: bool) -> None:
        """A batch has been refused."""

    def on_messages(self, progress: Progress, is_live: bool) -> None:
        """A batch has come from a topic."""

    def on_expected(self, incident: Incident) -> None:
        """Someone has said that an incident, which may have ended, is normal."""

    def on_new_model(self) -> None:
        """The context has another engine, and perhaps other metrics."""

    def on_new_windows(self) -> None:
        """Windows are cut in another way from now on, and the blobs have been cleared."""

    @property
    def open_incidents(self) -> list[IncidentState]:
        return [each for each in self.tracker.alerts.open if each.check == self.name]

    @property
    def settled_incidents(self) -> list[IncidentState]:
        return [each for each in self.tracker.alerts.settled if each.check == self.name]

    def open(self, finding: Finding, row: int, time: datetime) -> IncidentState | None:
        return self.tracker.open(self.name, finding, row, time)

    def shown(self, states: Iterable[IncidentState | None], is_live: bool, time: datetime) -> None:
        """Rows of that `time` have shown some incidents, which page if the rows are live."""
        if is_live:
            self.tracker.confirm(states)
        elif any(states):
            self.tracker.announce(time)

    def save(self) -> None:
        self.monitor.checks[self.name] = self.state.model_dump_json()
