"""The little of a monitor that a list of a thousand shows."""

from datetime import datetime
from typing import Literal, Self, get_args

from pydantic import BaseModel

from osdre.alerts.tracker import gravest_first
from osdre.checks.source import unreadable_tables
from osdre.monitors.state import UNSTARTED, State
from osdre.schemas.incidents import Incident, Mute
from osdre.snapshots.brief import Json, in_brief

Condition = Literal[
    "incident",
    "open",
    "unreachable",
    "refusing",
    "halted",
    "undelivered",
    "stale",
    "waiting",
    "unstarted",
    "muted",
    "drifting",
    "learning",
    "ok",
]
CONDITIONS: tuple[Condition, ...] = get_args(Condition)
"""The most urgent first. The dashboard's front.js has the words for each."""
STALE_SECONDS = 3600
"""As in the alert rule OsdreMonitorStale."""
_SHOWN = 3


class Brief(BaseModel, frozen=True):
    """How a monitor stands. It is stored beside the state, which takes far longer to read.

    A new field needs a default, which holds until the monitor is next written.
    """

    paging: int
    """Open incidents that are waiting for a person."""
    open: int = 0
    """All open incidents: also those that are acknowledged, muted or of replayed rows."""
    is_refusing: bool = False
    """Whether live rows are being turned away, though someone may have seen that."""
    is_unreadable: bool = False
    """Whether the table that it watches cannot be read."""
    incidents: list[Incident]
    """The first few that are open, with their latest `note` only. Those that page come first."""
    mutes: tuple[Mute, ...] = ()
    """The few that last longest, so that none is in force once these have ended."""
    notifies_no_one: bool = False
    has_baseline: bool = True
    has_windows: bool = True
    is_learning: bool = False
    alarm: Json | None
    kl: float | None
    last_row_at: datetime | None
    window_seconds: float | None
    timezone: str = "UTC"

    @classmethod
    def of(cls, state: State) -> Self:
        alerts, settings = state.alerts, state.settings
        paging, unreadable = alerts.paging(), unreadable_tables(alerts)
        incidents = sorted(gravest_first(alerts.open), key=lambda each: each not in paging)
        refusals = [each for each in alerts.open if each.is_refusal and not each.is_past]
        return cls(
            paging=len(paging),
            open=len(incidents),
            is_refusing=any(each not in unreadable for each in refusals),
            is_unreadable=bool(unreadable),
            incidents=[each.model_copy(update={"notes": []}) for each in incidents[:_SHOWN]],
            mutes=tuple(sorted(settings.mute, key=lambda mute: -mute.ends)[:_SHOWN]),
            notifies_no_one=settings.notify == [],
            has_baseline=state.version != UNSTARTED,
            has_windows=state.closed_until is not None,
            is_learning=state.learning,
            alarm=in_brief(alerts.alarm) if alerts.alarm else None,
            kl=state.last_window.kl if state.last_window else None,
            last_row_at=state.last_row_at,
            window_seconds=settings.window_seconds,
            timezone=settings.timezone,
        )

    def mutes_in_force(self, now: float) -> list[Mute]:
        return [mute for mute in self.mutes if mute.ends > now]

    def conditions(
        self, now: float, *, is_halted: bool = False, is_undelivered: bool = False
    ) -> list[Condition]:
        """All that hold, the most urgent first. A monitor is "ok" only if no other one does.

        It `is_halted` while the store takes no writes, and `is_undelivered` while a notification
        of it is overdue.
        """
        needs_a_person = bool(self.paging) or self.is_refusing or self.is_unreadable
        has_rows = self.last_row_at is not None
        holds: dict[Condition, bool] = {
            "incident": needs_a_person,
            "open": bool(self.incidents) and not needs_a_person,
            "unreachable": self.is_unreadable,
            "refusing": self.is_refusing,
            "halted": is_halted,
            "undelivered": is_undelivered,
            "stale": self._is_stale(now),
            "waiting": not has_rows,
            "unstarted": not self.has_baseline,
            "muted": self.notifies_no_one or bool(self.mutes and self.mutes_in_force(now)),
            "drifting": self.alarm is not None,
            "learning": self.is_learning and self.has_baseline and has_rows,
        }
        return [condition for condition, is_so in holds.items() if is_so] or ["ok"]

    def _is_stale(self, now: float) -> bool:
        """A stream that is sent once a window is not stale between two."""
        patience = max(STALE_SECONDS, 2 * (self.window_seconds or 0))
        return self.last_row_at is not None and now - self.last_row_at.timestamp() > patience
