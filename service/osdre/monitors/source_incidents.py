"""Incidents about messages that their source lost before a monitor had them."""

from datetime import datetime

from osdre.alerts.tracker import Case, Cases
from osdre.checks.forecast.descriptions import Description
from osdre.monitors.state import State
from osdre.schemas.offsets import Progress
from osdre.tables.messages import quoted

_OPEN_SECONDS = 3600
"""A loss is over at once, and cannot be repaired. It stays open long enough to be seen."""


class SourceIncidents:
    """Opens and ends a `State`'s `source` incident, as of the moment `now`."""

    def __init__(self, state: State, cases: Cases, now: datetime) -> None:
        self._state, self._cases, self._now = state, cases, now

    def judge(self, progress: Progress) -> Case | None:
        """The incident of the loss that a batch of messages reports, if it reports one."""
        state, now = self._state, self._now.timestamp()
        own = (case for case in state.casebook.open if case.incident.kind == "source")
        case = next(own, None)
        if progress.lost or progress.is_remade:
            state.lost_at = now
            what = Description("source", None, None, _describe(progress))
            return case or self._cases.open(what, state.rows_seen, self._now)
        if case and now - state.lost_at >= _OPEN_SECONDS:
            self._cases.end(case, self._now, "recovered")
        return None


def _describe(progress: Progress) -> str:
    causes = []
    if progress.is_remade:
        causes.append("it was made anew, so whatever it held unread is lost")
    if progress.lost:
        causes.append(f"{progress.lost:,} messages expired before they were read")
    return f"topic {quoted(progress.topic)}: {', and '.join(causes)}; what remains is being read"
