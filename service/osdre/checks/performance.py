"""The check of labels that are worse than the columns explain."""

from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from osdre.alerts.tracker import Finding, IncidentState
from osdre.arrays import Bools
from osdre.checks.check import Check
from osdre.checks.events import ClosedWindow
from osdre.checks.waiting import Waiting
from osdre.performance.losses import MIN_LABELS, Gap, judged_metrics
from osdre.schemas.change import Change
from osdre.schemas.drift import Segment
from osdre.schemas.incidents import Incident
from osdre.schemas.monitors import Window

_LOOKS = 10
"""A window is judged again whenever labels come, and so has about this many chances to page."""
_KEPT_REPAIRS = 4
_SURELY_BETTER = 2
"""Standard errors."""
_CONFINED = 3
"""A segment is named if it has lost so many times as much as the other rows."""


class Loss(BaseModel):
    """By how much a metric was worse than expected, and the latest window that showed it."""

    metric: str
    segment: Segment | None
    size: float
    row: int


class PerformanceState(BaseModel):
    """The loss of each incident, by its id."""

    losses: dict[int, Loss] = {}
    repaired: list[Loss] = []
    """The last few losses that have ended. In late labels of earlier windows they are no news."""


class _Found(NamedTuple):
    """A metric's gap in a window, or in one of its segments."""

    segment: Segment | None
    gap: Gap


class PerformanceCheck(Check[PerformanceState]):
    """Opens and ends `performance` incidents, as windows get their labels."""

    name, state_type = "performance", PerformanceState

    def on_window(self, closed: ClosedWindow) -> None:
        for state in self.open_incidents:
            if state.has_lasted:
                self.tracker.end(state, closed.window.start_time, "lasted")

    def on_labels(self, window: Window, waiting: Waiting, is_live: bool) -> Incident | None:
        state = self._judge(window, waiting)
        if state:
            self.shown([state], is_live, window.start_time)
        return state.incident if state else None

    def forget(self) -> None:
        """The labels mean something else from now on."""
        self.tracker.dismiss([*self.open_incidents, *self.settled_incidents], "new_baseline")
        self.state = PerformanceState()

    def save(self) -> None:
        kept = [each.id for each in [*self.open_incidents, *self.settled_incidents]]
        self.state.losses = {id: self.state.losses[id] for id in kept}
        super().save()

    def _judge(self, window: Window, waiting: Waiting) -> IncidentState | None:
        """The open incident that this window shows, if any."""
        losses, found = self.state.losses, self._clearest(window, waiting)
        about = [
            each for each in self.open_incidents if found and _is_about(losses[each.id], found)
        ]
        for state in [*self.open_incidents, *self.settled_incidents]:
            if state not in about:
                self._end_if_repaired(state, window, waiting)
        if not found:
            return None
        if about:
            loss = losses[about[0].id]
            loss.row = max(loss.row, window.start_row)
            return about[0]
        for state in self.settled_incidents:
            if _accounts_for(losses[state.id], found, waiting):
                state.restart_age()
                return None
        repaired_since = (loss for loss in self.state.repaired if window.start_row < loss.row)
        if any(_accounts_for(loss, found, waiting) for loss in repaired_since):
            return None
        return self._open(found, window)

    def _open(self, found: _Found, window: Window) -> IncidentState | None:
        segment, gap = found
        change = Change(
            "",
            gap.expected,
            gap.realised,
            subject=gap.metric + (f", {segment.column} {segment.value}" if segment else ""),
            remark=f" on {gap.rows:,} labelled rows, which their columns do not explain",
        )
        finding = Finding("performance", self.context.engine.manifest.label, segment, change)
        if state := self.open(finding, window.start_row, window.start_time):
            loss = Loss(metric=gap.metric, segment=segment, size=gap.loss, row=window.start_row)
            self.state.losses[state.id] = loss
        return state

    def _end_if_repaired(self, state: IncidentState, window: Window, waiting: Waiting) -> None:
        loss = self.state.losses[state.id]
        if window.start_row < loss.row or not (found := _gap(waiting, loss.metric, loss.segment)):
            return
        if found.gap.loss < min(loss.size / 2, loss.size - _SURELY_BETTER * found.gap.error):
            loss.row = window.start_row
            self.state.repaired = [*self.state.repaired[-_KEPT_REPAIRS:], loss]
            if state in self.open_incidents:
                self.tracker.end(state, window.start_time)
            else:
                self.tracker.dismiss([state], "recovered")

    def _clearest(self, window: Window, waiting: Waiting) -> _Found | None:
        """A segment is named if the other rows have lost little, or if only it shows the loss."""
        metrics = judged_metrics(waiting.expected.classes, waiting.labels)
        tests = len(metrics) * (1 + len(waiting.segments))
        level = 1 / (self.monitor.false_incident_windows * _LOOKS)
        for metric in metrics:
            # The window has the whole's p-value already, and seldom gives cause to look again.
            p_value = window.performance[metric].concept_p_value
            whole = [None] if p_value is not None and p_value < 2 * level / tests else []
            gaps = (_gap(waiting, metric, each) for each in [*whole, *waiting.segments])
            if not (clear := [each for each in gaps if each and _is_clear(each.gap, tests, level)]):
                continue
            best = max(clear, key=lambda each: (each.segment is not None, each.gap.z))
            if best.segment and clear[0].segment is None:
                rest = waiting.expected.gap(metric, waiting.labels, ~_rows(waiting, best.segment))
                is_apart = rest and _CONFINED * rest.loss < best.gap.loss
                return best if is_apart else clear[0]
            return best
        return None


def _is_clear(gap: Gap, tests: int, level: float) -> bool:
    p_value = gap.loss_p_value(tests)
    return p_value is not None and p_value < level


def _is_about(loss: Loss, found: _Found) -> bool:
    return loss.segment in (None, found.segment)


def _accounts_for(loss: Loss, found: _Found, waiting: Waiting) -> bool:
    """Whether what was `found` is no more than a `loss` that is known."""
    if not _is_about(loss, found):
        return False
    own = _gap(waiting, loss.metric, loss.segment)
    return own is not None and own.gap.loss < 2 * loss.size + own.gap.error


def _gap(waiting: Waiting, metric: str, segment: Segment | None) -> _Found | None:
    rows = _rows(waiting, segment) & ~np.isnan(waiting.labels)
    if rows.sum() < MIN_LABELS:
        return None
    gap = waiting.expected.gap(metric, waiting.labels, rows)
    return _Found(segment, gap) if gap else None


def _rows(waiting: Waiting, segment: Segment | None) -> Bools:
    if segment not in waiting.segments:
        return np.full(len(waiting.labels), segment is None)
    return np.asarray((waiting.strata == waiting.segments.index(segment)).any(axis=0))
