"""The little of a monitor that a list of a thousand shows."""

from datetime import datetime
from typing import Literal, Self, get_args

from pydantic import BaseModel

from osdre.alerts.tracker import gravest_first
from osdre.monitors.state import State
from osdre.schemas.incidents import Incident
from osdre.snapshots.brief import Json, in_brief

Condition = Literal["incident", "drifting", "stale", "ok", "waiting"]
CONDITIONS: tuple[Condition, ...] = get_args(Condition)
"""The most urgent first."""
STALE_SECONDS = 3600
"""As in the alert rule OsdreMonitorStale."""
_SHOWN = 3


class Brief(BaseModel, frozen=True):
    """How a monitor stands. It is stored beside the state, which takes far longer to read."""

    paging: int
    """Open incidents that are waiting for a person."""
    is_refusing: bool = False
    """Whether live rows are being turned away, though someone may have seen that."""
    incidents: list[Incident]
    """The first few that are open: those, and then the others."""
    alarm: Json | None
    kl: float | None
    last_row_at: datetime | None
    window_seconds: float | None

    @classmethod
    def of(cls, state: State) -> Self:
        paging, alarm = state.alerts.paging(), state.alerts.alarm
        incidents = sorted(gravest_first(state.alerts.open), key=lambda each: each not in paging)
        return cls(
            paging=len(paging),
            is_refusing=any(each.is_refusal and not each.is_past for each in state.alerts.open),
            incidents=incidents[:_SHOWN],
            alarm=in_brief(alarm) if alarm else None,
            kl=state.last_window.kl if state.last_window else None,
            last_row_at=state.last_row_at,
            window_seconds=state.settings.window_seconds,
        )

    def condition(self, now: float) -> Condition:
        if self.paging or self.is_refusing:
            return "incident"
        if self.alarm:
            return "drifting"
        if self.last_row_at is None:
            return "waiting"
        # A stream that is sent once a window is not stale between two.
        patience = max(STALE_SECONDS, 2 * (self.window_seconds or 0))
        return "stale" if now - self.last_row_at.timestamp() > patience else "ok"
