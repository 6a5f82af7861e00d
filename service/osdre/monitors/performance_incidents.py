"""Incidents about labels that are worse than the columns explain."""

from typing import NamedTuple

import numpy as np

from osdre.alerts.tracker import MAX_OPEN, Case, Cases, Loss
from osdre.arrays import Bools
from osdre.checks.forecast.anomalies import DOMINANT
from osdre.checks.forecast.descriptions import Description
from osdre.drift.explain.changes import numbers
from osdre.monitors.state import State
from osdre.monitors.waiting import Waiting
from osdre.performance.losses import MIN_LABELS, Gap, judged_metrics
from osdre.schemas.drift import Segment
from osdre.schemas.monitors import Window

_LOOKS = 10
"""A window is judged again whenever labels come, and so has about this many chances to page."""
_KEPT_REPAIRS = 4
_SURELY_BETTER = 2
"""Standard errors."""


class _Found(NamedTuple):
    """A metric's gap in a window, or in one of its segments."""

    segment: Segment | None
    gap: Gap


class PerformanceIncidents:
    """Opens and ends a `State`'s `performance` incidents, as its windows get their labels."""

    def __init__(self, state: State, cases: Cases, label: str | None) -> None:
        self._state, self._cases, self._book, self._label = state, cases, state.casebook, label

    def judge(self, window: Window, waiting: Waiting) -> Case | None:
        """The open incident that this window shows, if any."""
        book, found = self._book, self._clearest(window, waiting)
        if window.start_row < book.judged_row:
            return None
        for case in [each for each in (*book.open, *book.settled) if each.loss]:
            if not (found and case in book.open and _is_about(case, found)):
                self._end_if_repaired(case, window, waiting)
        if not found:
            return None
        for case in book.open:
            if case.loss and _is_about(case, found):
                case.loss.row = max(case.loss.row, window.start_row)
                return case
        known = [
            *book.settled,
            *(c for c in book.repaired if c.loss and window.start_row < c.loss.row),
        ]
        if accepted := next((case for case in known if _accounts_for(case, found, waiting)), None):
            accepted.windows, accepted.seconds = 0, 0
            return None
        return self._open(found, window) if len(book.open) < MAX_OPEN else None

    def _open(self, found: _Found, window: Window) -> Case:
        segment, gap = found
        subject = gap.metric + (f", {segment.column} {segment.value}" if segment else "")
        change = "{}: {} → {} on {:,} labelled rows, which their columns do not explain".format(
            subject, *numbers(gap.expected, gap.realised), gap.rows
        )
        what = Description("performance", self._label, segment, change)
        loss = Loss(metric=gap.metric, size=gap.loss, row=window.start_row)
        return self._cases.open(what, window.start_row, window.start_time, loss=loss)

    def _end_if_repaired(self, case: Case, window: Window, waiting: Waiting) -> None:
        loss, segment = case.loss, case.incident.segment
        if not loss or window.start_row < loss.row:
            return
        if not (found := _gap(waiting, loss.metric, segment)):
            return
        if found.gap.loss < min(loss.size / 2, loss.size - _SURELY_BETTER * found.gap.error):
            loss.row = window.start_row
            self._book.repaired = [*self._book.repaired[-_KEPT_REPAIRS:], case]
            if case in self._book.open:
                self._cases.end(case, window.start_time, "recovered")
            else:
                self._book.settled.remove(case)

    def _clearest(self, window: Window, waiting: Waiting) -> _Found | None:
        """A segment is named if the other rows have lost little, or if only it shows the loss."""
        metrics = judged_metrics(waiting.expected.classes, waiting.labels)
        tests = len(metrics) * (1 + len(waiting.segments))
        level = 1 / (self._state.settings.false_incident_windows * _LOOKS)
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
                is_apart = rest and DOMINANT * rest.loss < best.gap.loss
                return best if is_apart else clear[0]
            return best
        return None


def _is_clear(gap: Gap, tests: int, level: float) -> bool:
    p_value = gap.loss_p_value(tests)
    return p_value is not None and p_value < level


def _is_about(case: Case, found: _Found) -> bool:
    return case.incident.segment in (None, found.segment)


def _accounts_for(case: Case, found: _Found, waiting: Waiting) -> bool:
    """Whether a loss is no more than one that is known."""
    if not (case.loss and _is_about(case, found)):
        return False
    own = _gap(waiting, case.loss.metric, case.incident.segment)
    return own is not None and own.gap.loss < 2 * case.loss.size + own.gap.error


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
