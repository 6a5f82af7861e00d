"""What the service says about monitors, and what the client hands back."""

import re
from collections.abc import Mapping
from datetime import UTC, date, datetime, time
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import BaseModel, BeforeValidator, Field, field_validator, model_validator

from osdre.errors import InputError
from osdre.schemas.columns import ColumnOptions
from osdre.schemas.drift import (
    MIN_KL,
    MIN_WINDOW_ROWS,
    BlamedRows,
    ColumnDrift,
    ContextKl,
    Outcomes,
    OutsideRows,
    Performances,
    SampledRows,
    SegmentDrifts,
    VersionDrifts,
)
from osdre.schemas.holidays import Holidays
from osdre.schemas.incidents import MAX_MUTES, Incident, Mute
from osdre.schemas.rules import BrokenRules, Rules
from osdre.tables.convert.zones import is_time_zone
from osdre.tables.messages import quoted

MAX_NAME_LENGTH = 128
WINDOW_ROWS = 1000
MAX_WINDOW_ROWS = 100_000
MAX_DESTINATIONS = 100
DESTINATION_NAME = re.compile(r"\w[\w.-]{0,63}")
"""It has no colon or slash, so no address can pass for one."""
DESTINATION_NAME_RULE = "a name is up to 64 letters, digits, dots, hyphens and underscores"


def _date_as_date(given: object) -> object:
    """Pydantic would take a date for its midnight."""
    is_date = isinstance(given, str) and re.fullmatch(r"\d{4}-\d\d-\d\d", given)
    return date.fromisoformat(str(given)) if is_date else given


Moment = Annotated[datetime | date, BeforeValidator(_date_as_date)]
"""A time, which is UTC unless it names a zone; or a date, which begins in the monitor's zone."""


class MonitorSettings(BaseModel, frozen=True, allow_inf_nan=False, extra="forbid"):
    """What a monitor compares with, how it cuts windows and how readily it alarms."""

    model: str | None = Field(
        default=None,
        max_length=255,
        examples=["example"],
        description="Without one, the monitor makes its own baseline from its first rows.",
    )
    columns: ColumnOptions | None = Field(
        default=None,
        description="Without a `model`: the column options of that baseline, such as `time`.",
    )
    window_rows: int | None = Field(
        default=None,
        ge=MIN_WINDOW_ROWS,
        le=MAX_WINDOW_ROWS,
        description="Close a window at this many rows. 1,000 unless `window_seconds` is given.",
    )
    window_seconds: float | None = Field(
        default=None, ge=0.1, le=1e9, description="Each period of this length is a window."
    )
    late_days: float = Field(
        default=7,
        ge=0,
        le=3660,
        description="With `window_seconds` alone: for so long after its end, a window takes late "
        "rows and is judged again.",
    )
    false_page_days: float = Field(
        default=90,
        ge=0.01,
        le=36_600,
        description="The mean number of days between false incidents, and between false alarms.",
    )
    false_alarm_rows: float | None = Field(
        default=None,
        ge=100,
        le=1e12,
        description="In place of `false_page_days`: the mean number of rows to a false alarm.",
    )
    min_kl: float = Field(default=MIN_KL, ge=0, description="A `drifted` window has at least this.")
    retain_rows: int = Field(
        default=20_000, ge=0, le=10_000_000, description="How many of the latest rows to keep."
    )
    retain_days: float | None = Field(
        default=None,
        gt=0,
        le=36_600,
        description="How long windows, alarms and incidents are kept. By default for ever.",
    )
    timezone: str = Field(
        # A factory, or clients that are made from the OpenAPI schema would always send UTC.
        default_factory=lambda: "UTC",
        description="An IANA name. `window_seconds` counts on its clock, so days end at its "
        "midnight. By default it is the zone of the model's time column, if that has one, and "
        "otherwise UTC. A PUT that leaves this out keeps the stored one.",
    )
    on_bad_rows: Literal["refuse", "keep"] = Field(
        default="refuse",
        description="With `keep`, a bad cell or an absent column counts as missing.",
    )
    false_incident_windows: float | None = Field(
        default=None,
        ge=2,
        le=1e9,
        description="In place of `false_page_days`: the mean number of normal windows to one with "
        "an incident.",
    )
    holidays: Holidays | None = Field(
        default=None,
        description="Days on which any number of rows is normal: a country's code, such as `US` or "
        "`DE-BY`, or a list of dates.",
    )
    label_days: float = Field(
        default=30,
        gt=0,
        le=3660,
        description="How long a row waits for its label, and a label for its row.",
    )
    mute: list[Mute] = Field(
        default=[],
        max_length=MAX_MUTES,
        description="Incidents that match one of these are recorded, and page no one. A PUT that "
        "leaves this out keeps the stored ones.",
    )
    notify: list[str] | None = Field(
        default=None,
        max_length=MAX_DESTINATIONS,
        description="The names of the destinations that get this monitor's events, as the operator "
        "has given them to `--notify NAME=URL`. With null all do, and with `[]` none.",
    )
    rules: Rules = Field(
        default=[],
        description="What must hold in every window. Each rule that is broken is an incident.",
    )

    @field_validator("notify")
    @classmethod
    def _names_only(cls, names: list[str] | None) -> list[str] | None:
        if names is None:
            return None
        for number, name in enumerate(names, 1):
            if not DESTINATION_NAME.fullmatch(name):
                # What may be an address may hold a secret, and is not repeated.
                shown = f"entry {number}" if re.search(r"[:/@=?]", name) else quoted(name)
                raise ValueError(
                    f"{shown} is not the name of a destination; {DESTINATION_NAME_RULE}, and only "
                    "the operator gives addresses, with `osdre serve --notify NAME=URL`"
                )
        return list(dict.fromkeys(names))

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        if not is_time_zone(name):
            raise ValueError(
                f'{quoted(name)} is not a time zone; give an IANA name, such as "Europe/Paris"'
            )
        return name

    @model_validator(mode="before")
    @classmethod
    def _some_window(cls, given: Any) -> Any:
        if (
            isinstance(given, dict)
            and given.get("window_rows") is given.get("window_seconds") is None
        ):
            return given | {"window_rows": WINDOW_ROWS}
        return given

    @model_validator(mode="after")
    def _model_or_columns(self) -> Self:
        if self.model is not None and self.columns is not None:
            raise ValueError("a model has its columns already; give `model` or `columns`, not both")
        return self

    @property
    def has_windows_of_time(self) -> bool:
        """Whether each period is one window, of any size."""
        return self.window_rows is None

    def seconds(self, moment: date) -> float:
        """A `Moment`, in seconds since 1970."""
        if isinstance(moment, datetime):
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        return datetime.combine(moment, time(), ZoneInfo(self.timezone)).timestamp()

    @property
    def gives_zone(self) -> bool:
        """Whether `timezone` was given or settled, and is not merely the default."""
        return "timezone" in self.model_fields_set

    def with_default_zone(self, zone: str | None) -> Self:
        """These settings in the `zone` of their time column, unless they give another."""
        # A bundle may come from a machine that knows newer zones.
        if self.gives_zone or zone is None or not is_time_zone(zone):
            return self
        return self.model_copy(update={"timezone": zone})

    def over(self, stored: "MonitorSettings") -> Self:
        """These settings, with the `stored` mutes and time zone unless they were given."""
        kept = {"mute", "timezone"} - self.model_fields_set
        return self.model_copy(update={name: getattr(stored, name) for name in kept})


class MonitorPut(MonitorSettings, frozen=True):
    """A monitor's settings and, if it matters, the version of its model."""

    version: str | None = Field(
        default=None,
        max_length=64,
        description="The monitor's present version, to stay on it, or the served one, to move to "
        "it. Any other is refused.",
    )


class Rebase(BaseModel, frozen=True, extra="forbid"):
    """Which of a monitor's retained rows make its new baseline."""

    since_row: int | None = Field(
        default=None,
        strict=True,
        ge=0,
        lt=10**15,
        description="The first row. By default the open alarm's `change_row`, or else the first "
        "since the traffic last changed.",
    )


class Flush(BaseModel, frozen=True, extra="forbid"):
    """How far a monitor is to judge its stream."""

    until: Moment | None = Field(
        default=None,
        description="Also judge each period that ends by then, though it be empty. A date begins "
        "in the monitor's time zone.",
    )


class Window(BaseModel, frozen=True):
    """The drift of one period's rows, or of one stretch of a stream."""

    start_row: int = Field(description="Its first row.")
    end_row: int = Field(description="One past its last. Other windows' rows may lie between.")
    start_time: datetime = Field(
        description="Of its period or, without `window_seconds`, of its earliest row."
    )
    end_time: datetime = Field(
        description="Of its period or, if `window_rows` cut it short, of its latest row."
    )
    version: str = Field(description="Of the model that the rows were compared with.")
    rows: int
    kl: float | None = Field(description="Null, as are the next two, if the rows were too few.")
    kl_interval: tuple[float, float] | None
    p_value: float | None
    drifted: bool
    columns: list[ColumnDrift]
    warnings: list[str]
    mean_log_ratio: float | None = Field(default=None, exclude_if=lambda value: value is None)
    outcomes: Outcomes = {}
    blamed_rows: BlamedRows = []
    segments: SegmentDrifts = []
    context_kl: ContextKl = None
    outside_rows: OutsideRows = None
    performance: Performances = {}
    sampled_rows: SampledRows = None
    broken_rules: BrokenRules = []
    versions: VersionDrifts = []
    incidents: list[Incident] = Field(default=[], description="Those open in it, gravest first.")
    revision: int = Field(default=0, description="How often it has been judged again.")
    sequence: int = Field(default=0, description="It rises with each judging of any window.")

    def with_latest(self, incidents: Mapping[int, Incident]) -> Self:
        """An incident goes on changing after a window has closed."""
        latest = [incidents.get(each.id, each) for each in self.incidents]
        return self.model_copy(update={"incidents": latest}) if latest else self


class Alarm(BaseModel, frozen=True):
    """A report that a stream has left its reference: when, and in which columns."""

    row: int = Field(description="The row that raised it.")
    time: datetime = Field(description="Of that row.")
    change_row: int = Field(description="The likely first row of the change.")
    change_time: datetime
    columns: list[ColumnDrift] = Field(description="Those that moved, the clearest first.")
    resolved_row: int | None = Field(description="Where the stream was normal again, if it is.")
    resolved_time: datetime | None = Field(
        default=None, description="When that was.", exclude_if=lambda value: value is None
    )
    blamed_rows: BlamedRows = []


class Monitor(MonitorSettings, frozen=True, extra="ignore"):
    """A named stream of rows: its settings, and how it stands now."""

    name: str
    version: str = Field(
        description="Of the model, or of the baseline that has taken its place. It is empty while "
        "the monitor waits for the rows of its first baseline."
    )
    rebased_since_row: int | None = Field(
        default=None, description="If the baseline is of the monitor's own rows, their first."
    )
    state: Literal["ok", "drifting"] = Field(description="`drifting` while an alarm is open.")
    rows_seen: int
    unplaced_rows: int = Field(
        default=0, description="Of those, the rows that came too late, or from a wrong clock."
    )
    alarms_total: int
    created_at: datetime
    last_row_at: datetime | None = Field(description="When the latest row arrived.")
    last_window: Window | None = Field(description="The latest that had enough rows for a KL.")
    open_alarm: Alarm | None
    open_incidents: list[Incident] = Field(default=[], description="The gravest first.")
    learning: bool = Field(
        default=True, description="Until it has seen enough of its stream to judge windows by."
    )
    events_token: str | None = Field(
        default=None,
        repr=False,
        exclude_if=lambda token: token is None,
        description="As `?token=`, it allows a POST to this monitor's `events`, and nothing else.",
    )
    warnings: list[str]


class Ingested(BaseModel, frozen=True):
    """What came of adding a batch to a monitor."""

    rows_seen: int
    windows: list[Window] = Field(description="Those that this batch closed, or revised.")
    alarms: list[Alarm] = Field(description="Those that this batch raised.")
    incidents: list[Incident] = Field(
        default=[], description="Those that are open, or were in those windows. The gravest first."
    )


class Joined(BaseModel, frozen=True):
    """What came of sending labels to a monitor."""

    matched: int = Field(description="Labels whose row the monitor has.")
    unmatched: int = Field(description="The others. Each that has an id waits for its row.")
    repeated: int = Field(description="Of all, those that a later one for the same id replaced.")


class Page(BaseModel, frozen=True):
    """Which part of a long list is wanted."""

    after: int | None = Field(
        default=None, ge=-1, le=10**15, description="Go on past this row, in the order asked for."
    )
    limit: int = Field(default=1000, ge=1, le=10_000)
    order: Literal["asc", "desc"] = "asc"

    def following(self, rows: range) -> range:
        """Those of the rows that come after `after`, in order."""
        if self.order == "desc":
            stop = rows.stop if self.after is None else min(self.after, rows.stop)
            return range(rows.start, stop)[::-1]
        return rows if self.after is None else range(max(self.after + 1, rows.start), rows.stop)


class WindowPage(Page, frozen=True):
    """Which windows are wanted. `after` is a window's `start_row`."""

    changed_after: int | None = Field(
        default=None,
        ge=-1,
        le=10**15,
        description="Only those whose `sequence` is higher, in the order of that. `next` is then "
        "the `changed_after` of the next page.",
    )


class IncidentPage(Page, frozen=True):
    """Which incidents are wanted. `after` is an incident's `id`."""

    open: bool = Field(default=False, description="Only those that have not ended.")


class RowPage(Page, frozen=True):
    """Which retained rows are wanted: a page of them, or some by number."""

    limit: int = Field(default=20_000, ge=1, le=1_000_000)
    row: list[Annotated[int, Field(ge=0, lt=10**15)]] = Field(
        default=[], max_length=200, description="Only these rows, in this order, in one page."
    )


class Windows(BaseModel, frozen=True):
    """A page of a monitor's closed windows."""

    windows: list[Window]
    next: int | None = Field(description="The `after` of the next page, if there is one.")


class Alarms(BaseModel, frozen=True):
    """A page of a monitor's alarms."""

    alarms: list[Alarm]
    next: int | None = Field(description="The `after` of the next page, if there is one.")


def check_monitor_name(name: str) -> None:
    """A name must be able to stand as one part of a URL's path."""
    if not name.isprintable() or len(name) > MAX_NAME_LENGTH or "/" in name or not name.strip(". "):
        raise InputError(
            f"a monitor's name is up to {MAX_NAME_LENGTH} printable characters, without a slash, "
            f"and not all dots or spaces; {quoted(name)} is not",
            code="bad_name",
        )
