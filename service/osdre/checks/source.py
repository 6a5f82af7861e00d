"""The check of messages that their source lost before a monitor had them."""

from pydantic import BaseModel

from osdre.alerts.tracker import Finding
from osdre.checks.check import Check
from osdre.checks.events import ClosedWindow
from osdre.schemas.offsets import Progress
from osdre.tables.messages import quoted

_OPEN_SECONDS = 3600
"""A loss is over at once, and cannot be repaired. It stays open long enough to be seen."""


class SourceState(BaseModel):
    """When a topic was last found to have lost messages."""

    lost_at: float = 0


class SourceCheck(Check[SourceState]):
    """Keeps one `source` incident open for a while after each loss."""

    name, state_type = "source", SourceState

    def on_window(self, closed: ClosedWindow) -> None:
        """No window can show a loss, or its end."""

    def on_messages(self, progress: Progress, is_live: bool) -> None:
        now = self.tracker.now
        if progress.lost or progress.is_remade:
            self.state.lost_at = now.timestamp()
            if not self.open_incidents:
                finding = Finding("source", None, None, _describe(progress))
                self.open(finding, self.monitor.rows_seen, now)
            self.tracker.confirm(self.open_incidents)
        elif now.timestamp() - self.state.lost_at >= _OPEN_SECONDS:
            for state in self.open_incidents:
                self.tracker.end(state, now)


def _describe(progress: Progress) -> str:
    causes = []
    if progress.is_remade:
        causes.append("it was made anew, so whatever it held unread is lost")
    if progress.lost:
        causes.append(f"{progress.lost:,} messages expired before they were read")
    return f"topic {quoted(progress.topic)}: {', and '.join(causes)}; what remains is being read"
