"""All that a monitor carries from one batch to the next, apart from its rows."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import numpy as np
import pyarrow as pa
from pydantic import AliasChoices, BaseModel, ConfigDict, Field, field_validator

from osdre.alerts.tracker import Casebook, gravest_first
from osdre.checks.forecast.history import History
from osdre.drift.online.filters import MEMORIES, Memory
from osdre.drift.online.hysteresis import AlarmHysteresis
from osdre.monitors.footprint import Footprint
from osdre.monitors.observation import Coverage
from osdre.monitors.pulse import Pulse
from osdre.monitors.waiting import Waiting
from osdre.monitors.windowing import OpenWindow
from osdre.profiles.batch import Batch
from osdre.profiles.violations import SchemaViolations
from osdre.schemas.events import Occurrence
from osdre.schemas.incidents import Incident
from osdre.schemas.monitors import Alarm, Monitor, MonitorSettings, Window
from osdre.schemas.offsets import Offsets
from osdre.snapshots.evidence import Evidence, Reading
from osdre.snapshots.histograms import Binning, Counts
from osdre.tables.convert.calendar import DAY

LOOK_BACK_ROWS = 1000
"""How far before an alarm its change is looked for. The longest memory has long forgotten them."""
_PRUNING_SECONDS = 3600


class State(BaseModel):
    """It is stored as JSON, so a change to its fields needs a default or a migration."""

    model_config = ConfigDict(
        ser_json_bytes="base64", val_json_bytes="base64", serialize_by_alias=True
    )

    settings: MonitorSettings
    version: str
    created_at: datetime
    warnings: list[str] = []

    rows_seen: int = 0
    last_row_at: datetime | None = None
    replayed_row: int = 0
    """Rows before this one are of the past, and page no one."""
    baseline_row: int = 0
    """The first row that was compared with this version of the model."""
    rebased_since_row: int | None = None
    """The first row of the baseline, if the service made it from the monitor's own rows."""
    replaced_versions: list[str] = []
    """Those of the served model that such a baseline stands in for. A PUT does not go back."""
    forgotten_rows: int = 0
    """As of the last change of settings. A larger `retain_rows` does not bring them back."""
    footprint: Footprint = Field(default_factory=Footprint)
    window: OpenWindow = OpenWindow()
    trouble: SchemaViolations = Field(
        default=SchemaViolations(), validation_alias=AliasChoices("trouble", "extra_columns")
    )
    """That of the open window's rows."""
    closed_until: float | None = None
    """The `end_time` of the last window that closed."""
    last_time: float | None = None
    """That of the last row."""
    day_first: bool | None = None
    """The order of dates such as 01/12/2024, once a reference or the stream has shown it."""
    due: float | None = None
    """When the clock closes the open window, if its rows have no times of their own."""
    last_window: Window | None = None
    binned_version: str = ""
    """The last version of the model whose bins have been stored."""

    alarms_total: int = 0
    open_alarm: Alarm | None = None
    is_alarm_announced: bool = False
    quiet_row: int = 0
    """The first row after the last alarm, and after the last drifted window."""
    normal_row: int = 0
    """Where the stream was last found normal. A new change cannot have begun earlier."""
    hysteresis: AlarmHysteresis = Field(default=AlarmHysteresis(), alias="watch")
    means: bytes = b""
    cusum: float = 0

    casebook: Casebook = Field(default_factory=Casebook)
    learning: bool = True
    coverage: Coverage = Field(default_factory=Coverage)
    pulse: Pulse = Field(default_factory=Pulse)
    refused_row: int | None = None
    """Where a batch was last refused, until a whole window has come without that."""
    is_refusing_again: bool = False
    """Whether batches have been taken between those refusals."""

    waiting_since: float | None = None
    """When the oldest row or label that waits for the other was stored."""
    has_early_labels: bool = False
    realised: dict[str, float] = {}
    realised_row: int = 0
    """Where the latest window that has labels begins, of which those are the metrics."""

    offsets: dict[str, Offsets] = {}
    """By topic."""
    lost_at: float = 0
    """When a topic was last found to have lost messages."""
    pruned_at: float = 0
    """When nothing was last left to forget. It is 0 while there may be."""

    @field_validator("trouble", mode="before")
    @classmethod
    def _from_extra_columns(cls, stored: Any) -> Any:
        return {"extra": stored} if isinstance(stored, list) else stored

    @property
    def window_row(self) -> int:
        return self.rows_seen - self.window.rows

    @property
    def retained_row(self) -> int:
        wanted = self.rows_seen - self.settings.retain_rows
        return max(wanted, self.forgotten_rows, self.footprint.first_row)

    @property
    def needed_row(self) -> int:
        """Rows before this one may be forgotten."""
        return min(self.retained_row, self.window_row, self.look_back(self.rows_seen))

    def look_back(self, end: int) -> int:
        """The first of the rows before `end` in which an alarm's change is looked for."""
        return max(end - LOOK_BACK_ROWS, self.footprint.first_row)

    @property
    def silent_at(self) -> float | None:
        return self.pulse.deadline(self.settings.window_seconds, self.learning)

    @property
    def labels_expire_at(self) -> float | None:
        """A little late, so that one sweep takes many."""
        return self.waiting_since and self.waiting_since + 1.01 * DAY * self.settings.label_days

    @property
    def retained_seconds(self) -> float:
        return DAY * (self.settings.retain_days or np.inf)

    def expiry(self, now: float) -> float:
        """What ended before this is forgotten. While no rows come, their time goes on as ours."""
        idle = now - (self.last_row_at or self.created_at).timestamp()
        return min((self.closed_until or now) + idle, now) - self.retained_seconds

    @property
    def prunes_at(self) -> float | None:
        if self.settings.retain_days is None:
            return None
        return self.pruned_at + min(self.retained_seconds / 100, _PRUNING_SECONDS)

    @property
    def wakes_at(self) -> float | None:
        """When the clock has work to do, though no batch comes."""
        muted = [case.incident for case in self.casebook.open if case.incident.muted]
        unmuted = (
            max(mute.ends for mute in mutes)
            for incident in muted
            if (mutes := [mute for mute in self.settings.mute if mute.matches(incident)])
        )
        moments = (
            self.due,
            self.silent_at,
            self.labels_expire_at,
            self.prunes_at,
            *(unmuted if self.pulse.batches else ()),
        )
        return min((each for each in moments if each is not None and each < np.inf), default=None)

    def recall(self, features: int) -> Memory | None:
        """None as well if it was kept by a release that had other features."""
        if not self.means or len(self.means) != 8 * len(MEMORIES) * features:
            return None
        return Memory(np.frombuffer(self.means, "<f8").reshape(len(MEMORIES), -1), self.cusum)

    def remember(self, memory: Memory) -> None:
        self.means, self.cusum = memory.means.astype("<f8").tobytes(), memory.cusum

    def record(self, name: str) -> Monitor:
        shown = {key: value for key, value in self if key in Monitor.model_fields}
        state = "drifting" if self.open_alarm else "ok"
        shown["open_incidents"] = gravest_first(self.casebook.open)
        return Monitor.model_validate(
            {**dict(self.settings), **shown, "name": name, "state": state}
        )


@dataclass
class Changes:
    """What is to be stored, beside the new state."""

    windows: list[Window] = field(default_factory=list)
    raised: dict[int, Alarm] = field(default_factory=dict)
    resolved: Alarm | None = None
    """An alarm that was open before."""
    rows: Batch = field(default_factory=lambda: Batch(pa.table({}), np.empty(0)))
    """The new ones, which end at `rows_seen`."""
    incidents: dict[int, Incident] = field(default_factory=dict)
    history: History | None = None
    forgets_history: bool = False
    waiting: list[Waiting] = field(default_factory=list)
    used_labels: list[int] = field(default_factory=list)
    """The keys of early labels that have met their rows."""
    forgets_labels: bool = False
    events: list[Occurrence] = field(default_factory=list)
    binnings: dict[str, list[Binning]] = field(default_factory=dict)
    window_counts: dict[int, Counts] = field(default_factory=dict)
    alarm_counts: dict[int, Counts] = field(default_factory=dict)
    evidence: dict[int, Evidence] = field(default_factory=dict)
    readings: list[tuple[int, Reading]] = field(default_factory=list)
    """Each with its incident's id."""

    @property
    def alarms(self) -> list[Alarm]:
        return [*filter(None, [self.resolved]), *self.raised.values()]
