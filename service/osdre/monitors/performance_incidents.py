"""Incidents about labels that are worse than the columns explain."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from osdre.arrays import Bools
from osdre.drift.explain.changes import numbers
from osdre.incidents.cases import MAX_OPEN, Case, Cases, Loss
from osdre.incidents.descriptions import Description
from osdre.incidents.findings import DOMINANT
from osdre.monitors.state import State
from osdre.monitors.waiting import Waiting
from osdre.performance.expectations import Gap
from osdre.schemas.drift import MIN_WINDOW_ROWS, Segment
from osdre.schemas.monitors import Window

_LOOKS = 10
"""A window is judged again whenever labels come, and so has about this many chances to page."""
_LEAST_LOSS = 0.15
"""Of the errors that were expected. With many labels, far less is significant."""
_KEPT_REPAIRS = 4
_NEARLY_ALL = 0.9
_SURELY_BETTER = 2
"""Standard errors."""


class _Found(NamedTuple):
    """A metric's gap in a window, or in one of its segments."""

    metric: str
    segment: Segment | None
    gap: Gap

    @property
    def loss(self) -> float:
        return (self.gap.realised - self.gap.expected) * (1 if self.metric == "mae" else -1)

    @property
    def z(self) -> float:
        return self.loss / self.gap.error

    @property
    def matters(self) -> bool:
        errors = self.gap.expected if self.metric == "mae" else 1 - self.gap.expected
        return self.loss > _LEAST_LOSS * errors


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
        segment, (realised, expected, _, rows) = found.segment, found.gap
        subject = found.metric + (f", {segment.column} {segment.value}" if segment else "")
        change = "{}: {} → {} on {:,} labelled rows, which their columns do not explain".format(
            subject, *numbers(expected, realised), rows
        )
        what = Description("performance", self._label, segment, change)
        loss = Loss(metric=found.metric, size=found.loss, row=window.start_row)
        return self._cases.open(what, window.start_row, window.start_time, loss=loss)

    def _end_if_repaired(self, case: Case, window: Window, waiting: Waiting) -> None:
        loss, segment = case.loss, case.incident.segment
        if not loss or window.start_row < loss.row:
            return
        found = _gap(waiting, loss.metric, segment)
        if found and found.loss < min(loss.size / 2, loss.size - _SURELY_BETTER * found.gap.error):
            loss.row = window.start_row
            self._book.repaired = [*self._book.repaired[-_KEPT_REPAIRS:], case]
            if case in self._book.open:
                self._cases.end(case, window.start_time, "recovered")
            else:
                self._book.settled.remove(case)

    def _clearest(self, window: Window, waiting: Waiting) -> _Found | None:
        """A segment is named if the other rows have lost little, or if only it shows the loss."""
        known = waiting.labels[~np.isnan(waiting.labels)]
        if not np.ptp(known) and len(known) < _NEARLY_ALL * len(waiting.labels):
            return None  # one kind of label has come first, as a fraud's does
        metrics = ["accuracy", "roc_auc", "f1"] if waiting.expected.classes else ["mae"]
        tests = len(metrics) * (1 + len(waiting.segments))
        bar = -ndtri(level := 1 / (self._state.settings.false_incident_windows * _LOOKS * tests))
        for metric in metrics:
            p_value = window.performance[metric].concept_p_value
            whole = [None] if p_value is not None and p_value < 2 * level else []
            gaps = (_gap(waiting, metric, each) for each in [*whole, *waiting.segments])
            if not (clear := [each for each in gaps if each and each.z > bar and each.matters]):
                continue
            best = max(clear, key=lambda each: (each.segment is not None, each.z))
            if best.segment and clear[0].segment is None:
                rest = waiting.expected.gap(metric, waiting.labels, ~_rows(waiting, best.segment))
                is_apart = rest and DOMINANT * _Found(metric, None, rest).loss < best.loss
                return best if is_apart else clear[0]
            return best
        return None


def _is_about(case: Case, found: _Found) -> bool:
    return case.incident.segment in (None, found.segment)


def _accounts_for(case: Case, found: _Found, waiting: Waiting) -> bool:
    """Whether a loss is no more than one that is known."""
    if not (case.loss and _is_about(case, found)):
        return False
    own = _gap(waiting, case.loss.metric, case.incident.segment)
    return own is not None and own.loss < 2 * case.loss.size + own.gap.error


def _gap(waiting: Waiting, metric: str, segment: Segment | None) -> _Found | None:
    rows = _rows(waiting, segment) & ~np.isnan(waiting.labels)
    gap = (
        waiting.expected.gap(metric, waiting.labels, rows)
        if rows.sum() >= MIN_WINDOW_ROWS
        else None
    )
    return _Found(metric, segment, gap) if gap else None


def _rows(waiting: Waiting, segment: Segment | None) -> Bools:
    if segment not in waiting.segments:
        return np.full(len(waiting.labels), segment is None)
    return np.asarray((waiting.strata == waiting.segments.index(segment)).any(axis=0))
