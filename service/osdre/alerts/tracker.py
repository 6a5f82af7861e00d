"""The one place where incidents and alarms open, are told to someone, are muted, and end."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from pydantic import BaseModel

from osdre.drift.features.segments import OTHER
from osdre.errors import InputError
from osdre.schemas.change import Change
from osdre.schemas.drift import Segment
from osdre.schemas.events import Occurrence
from osdre.schemas.incidents import MAX_NOTES, Acknowledgement, Ending, Incident, Kind, Mute, Note
from osdre.schemas.monitors import Alarm
from osdre.tables.convert.calendar import DAY

CERTAIN = 1e9
"""The severity of an incident that is a fact, and no estimate."""
_MAX_OPEN = 50
LASTING_DAYS, _SETTLED_DAYS = 7, 28
_CHANGE_LETTERS = 500


class Finding(NamedTuple):
    """Something that a check has found to be broken."""

    kind: Kind
    column: str | None
    segment: Segment | None
    change: Change | str
    """Plain words where there are no figures to compare."""
    severity: float = CERTAIN
    """For an estimate, its score over the threshold."""
    slice: Sequence[Segment] | None = None
    """The values in whose rows the fault lies. Where no search was made, its segment gives them."""

    def told(self) -> dict[str, object]:
        """The fields that it gives to its incident."""
        place = {"kind": self.kind, "column": self.column, "segment": self.segment}
        values = self.slice
        if values is None:
            values = [self.segment] if self.segment and self.segment.value != OTHER else []
        return place | {"slice": list(values), "change": str(self.change)[:_CHANGE_LETTERS]}


class IncidentState(BaseModel):
    """An incident, with what is needed to follow it."""

    incident: Incident
    check: str
    """The name of the check that found it."""
    severity: float = CERTAIN
    """The highest of its findings'."""
    windows: int = 0
    seconds: float = 0
    """Its age in the stream. That starts again when it is settled."""
    is_past: bool = True
    """Whether only replayed rows have shown it."""
    is_announced: bool = False
    is_refusal: bool = False
    """Whether it is about rows that were turned away. Lost rows never become normal."""
    is_silence: bool = False
    """Whether it reports, under another kind, that no rows come. A silence then pages no one."""
    is_adopted: bool = False
    """Whether the forecast has taken it for normal."""
    gaps: list[str] = []
    """The columns whose missing cells it accounts for."""

    @property
    def id(self) -> int:
        return self.incident.id

    @property
    def has_lasted(self) -> bool:
        """Whether it is normal by now. Missing cells never are, unasked, nor is a broken rule."""
        if self.gaps or self.incident.kind in ("missing", "rule"):
            return False
        return self.windows > 1 and self.seconds >= LASTING_DAYS * DAY

    @property
    def is_forgotten(self) -> bool:
        return self.seconds > _SETTLED_DAYS * DAY

    def restart_age(self) -> None:
        self.windows, self.seconds = 0, 0


class Alerts(BaseModel):
    """A monitor's incidents and its alarm, as far as they still matter. It is stored."""

    open: list[IncidentState] = []
    settled: list[IncidentState] = []
    """Those that have become normal. When one is repaired after all, that is no new incident."""
    totals: dict[Kind, int] = {}
    alarm: Alarm | None = None
    is_alarm_announced: bool = False
    alarms_total: int = 0
    normal_row: int = 0
    """Where the stream was last found normal. A new change cannot have begun earlier."""

    def paging(self) -> list[Incident]:
        """The incidents that are waiting for a person."""
        live = (each.incident for each in self.open if not each.is_past)
        return [incident for incident in live if not (incident.muted or incident.acknowledged)]


def gravest_first(states: Iterable[IncidentState]) -> list[Incident]:
    return [each.incident for each in sorted(states, key=lambda each: -each.severity)]


@dataclass
class AlertChanges:
    """What a tracker has done: the records to store, and the events to tell of."""

    incidents: dict[int, Incident] = field(default_factory=dict)
    raised: dict[int, Alarm] = field(default_factory=dict)
    """By their rows."""
    resolved: Alarm | None = None
    """An alarm that was open before."""
    events: list[Occurrence] = field(default_factory=list)


class AlertTracker:
    """Changes a monitor's `Alerts` in place, and notes that in `changes`."""

    def __init__(self, alerts: Alerts, mutes: Sequence[Mute], now: datetime) -> None:
        self.alerts, self.mutes, self.now, self.changes = alerts, mutes, now, AlertChanges()

    def open(self, check: str, found: Finding, row: int, time: datetime) -> IncidentState | None:
        """It pages no one until it is `confirm`ed. None is opened while too many are."""
        alerts = self.alerts
        if len(alerts.open) >= _MAX_OPEN:
            return None
        alerts.totals[found.kind] = alerts.totals.get(found.kind, 0) + 1
        place = {"id": sum(alerts.totals.values()), "start_row": row, "start_time": time}
        incident = Incident.model_validate(place | found.told())
        alerts.open.append(
            state := IncidentState(incident=incident, check=check, severity=found.severity)
        )
        self.changes.incidents[incident.id] = incident
        return state

    def redescribe(self, state: IncidentState, found: Finding) -> None:
        self._update(state, **found.told())
        state.severity = found.severity

    def confirm(self, states: Iterable[IncidentState | None]) -> None:
        """Live rows have shown these incidents, so they page."""
        for state in filter(None, states):
            state.is_past = False
        self.announce()

    def announce(self, time: datetime | None = None) -> None:
        """Tell of each open incident once, unless it is muted, acknowledged or of the past.

        Mutes apply as they are now or, to replayed rows, at their `time`.
        """
        is_silence_told = any(each.is_silence and each.is_announced for each in self.alerts.open)
        for state in self.alerts.open:
            is_muted = any(mute.covers(state.incident, time or self.now) for mute in self.mutes)
            if is_muted != state.incident.muted:
                self._update(state, muted=is_muted)
            if is_silence_told and state.incident.kind == "silence":
                continue
            if not (state.is_announced or state.is_past or is_muted or state.incident.acknowledged):
                state.is_announced = True
                self.changes.events.append(("incident.opened", state.incident))

    def age(self, seconds: float) -> None:
        """Make every incident older by one window."""
        for state in [*self.alerts.open, *self.alerts.settled]:
            state.windows += 1
            state.seconds += seconds

    def end(self, state: IncidentState, time: datetime, ending: Ending = "recovered") -> None:
        self._update(state, end_time=max(time, state.incident.start_time), ending=ending)
        self.alerts.open.remove(state)
        if ending in ("expected", "lasted"):
            state.restart_age()
            self.alerts.settled = [*self.alerts.settled[-_MAX_OPEN:], state]
        if state.is_announced:
            self.changes.events.append(("incident.resolved", state.incident))

    def dismiss(self, states: Iterable[IncidentState], ending: Ending) -> None:
        """End or forget incidents, open or settled, that can no longer be followed."""
        for state in list(states):
            if state in self.alerts.open:
                self.end(state, self.now, ending)
            else:
                self.alerts.settled.remove(state)

    def acknowledge(self, incident: Incident, said: Acknowledgement, time: datetime) -> Incident:
        """`incident` is as it is stored, and may have ended. If expected, it ends at `time`.

        To expect a refusal does not make the rows acceptable, so that incident stays open.
        """
        state = self.find(incident.id) or IncidentState(incident=incident, check="")
        if said.note:
            self._add_note(state, Note(text=said.note, by=said.by or None, time=self.now))
        if not said.note_only:
            self._update(
                state, acknowledged=True, acknowledged_by=said.by or incident.acknowledged_by
            )
        if said.expected and incident.end_time is None and not state.is_refusal:
            self.end(state, time, "expected")
        return state.incident

    def find(self, id: int) -> IncidentState | None:
        """An incident that is open."""
        return next((state for state in self.alerts.open if state.id == id), None)

    def raise_alarm(self, alarm: Alarm) -> None:
        self.alerts.alarm = self.changes.raised[alarm.row] = alarm
        self.alerts.alarms_total += 1

    def confirm_alarm(self) -> None:
        """Live rows have come while the alarm is open, so it is told of, unless it is muted."""
        alarm = self.alerts.alarm
        if alarm and not (self.alerts.is_alarm_announced or self._is_muted(alarm)):
            self.alerts.is_alarm_announced = True
            self.changes.events.append(("alarm.opened", alarm))

    def resolve_alarm(self, row: int, time: datetime) -> None:
        """The stream is normal from that row on."""
        alerts = self.alerts
        if alarm := alerts.alarm:
            ending = {"resolved_row": row, "resolved_time": max(time, alarm.time)}
            alarm = alarm.model_copy(update=ending)
            if alarm.row in self.changes.raised:
                self.changes.raised[alarm.row] = alarm
            else:
                self.changes.resolved = alarm
            if alerts.is_alarm_announced:
                self.changes.events.append(("alarm.resolved", alarm))
        alerts.alarm, alerts.is_alarm_announced, alerts.normal_row = None, False, row

    def _is_muted(self, alarm: Alarm) -> bool:
        """Whether every column in which an alarm has found a change is muted."""
        changed: list[str | None] = [column.name for column in alarm.columns if column.change]
        return all(
            any(mute.covers_drift(name, self.now) for mute in self.mutes)
            for name in changed or [None]
        )

    def _add_note(self, state: IncidentState, note: Note) -> None:
        """A note that repeats the last one is a request that was sent again, and is kept once."""
        notes = state.incident.notes
        if notes and (notes[-1].text, notes[-1].by) == (note.text, note.by):
            return
        if len(notes) >= MAX_NOTES:
            raise InputError(
                f"incident {state.id} has {MAX_NOTES} notes, which is the limit; send no note",
                code="bad_parameter",
            )
        self._update(state, note=note.text, notes=[*notes, note])

    def _update(self, state: IncidentState, **fields: object) -> None:
        state.incident = self.changes.incidents[state.id] = state.incident.model_copy(update=fields)
