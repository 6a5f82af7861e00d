"""The check of labels that are worse than the columns explain."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from osdre.alerts.tracker import Finding, IncidentState
from osdre.arrays import Bools
from osdre.checks.check import Check
from osdre.checks.events import ClosedWindow
from osdre.checks.versions.record import TrackRecord, TrackRecords
from osdre.checks.waiting import Waiting
from osdre.model.versions import OTHERS
from osdre.performance.lineup import Standoff, pooled_gap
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

_SUSPECT = 2
"""Standard errors. A version that is so much worse is left out of the whole, lest both page."""
_RECORDS = "track records"


class Loss(BaseModel):
    """By how much a metric was worse than expected, and the latest window that showed it."""

    metric: str
    segment: Segment | None
    size: float
    row: int
    version: str | None = None
    """If it is one version's beside the others, over many windows. `row` is then the first's."""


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
            version = self.state.losses[state.id].version
            if version and not self.monitor.versions.is_serving(version):
                self._record(version).restart(closed.window.start_row)
                self.tracker.end(state, closed.window.start_time)
            elif state.has_lasted:
                self.tracker.end(state, closed.window.start_time, "lasted")

    def on_labels(self, window: Window, waiting: Waiting, is_live: bool) -> list[Incident]:
        states, rest = self._judge_versions(window, waiting)
        if not np.isnan(rest.labels).all() and (state := self._judge(window, rest)):
            states.append(state)
        if states:
            self.shown(states, is_live, window.start_time)
        return [state.incident for state in states]

    def forget(self) -> None:
        """The labels mean something else from now on."""
        self.tracker.dismiss([*self.open_incidents, *self.settled_incidents], "new_baseline")
        self.state = PerformanceState()
        self._records.of_version.clear()

    def save(self) -> None:
        kept = [each.id for each in [*self.open_incidents, *self.settled_incidents]]
        self.state.losses = {id: self.state.losses[id] for id in kept}
        if records := vars(self).get("_records"):
            known = self.monitor.versions.known
            records.of_version = {k: x for k, x in records.of_version.items() if k in known}
            self.context.blobs[_RECORDS] = records.model_dump_json().encode()
        super().save()

    @property
    def _level(self) -> float:
        return 1 / (self.monitor.false_incident_windows * _LOOKS)

    @cached_property
    def _records(self) -> TrackRecords:
        return TrackRecords.model_validate_json(self.context.blobs[_RECORDS] or "{}")

    def _record(self, version: str) -> TrackRecord:
        return self._records.of_version.setdefault(version, TrackRecord())

    def _of_version(self, states: list[IncidentState], version: str | None) -> list[IncidentState]:
        return [each for each in states if self.state.losses[each.id].version == version]

    def _judge_versions(
        self, window: Window, waiting: Waiting
    ) -> tuple[list[IncidentState], Waiting]:
        """The open incidents of a window's versions, and its labels without the worse versions'."""
        expected, lineup = waiting.expected, waiting.expected.lineup
        if not lineup or len(self.monitor.versions.known) < 2:
            return [], waiting
        standoffs = lineup.standoffs(expected.predictions, waiting.labels, expected.classes)
        standoffs.pop(OTHERS, None)
        shown, labels = [], waiting.labels.copy()
        for version in standoffs:
            self._follow_version(version, standoffs[version], window)
            if self._judge_version(version, standoffs, window, waiting):
                labels[lineup.rows(version)] = np.nan
            shown += self._of_version(self.open_incidents, version)
        return shown, replace(waiting, labels=labels)

    def _follow_version(self, version: str, own: dict[str, Standoff], window: Window) -> None:
        """Add a window to a version's record, and end its incident if it has recovered."""
        record = self._record(version)
        record.note(window.start_row, own)
        for state in self._of_version([*self.open_incidents, *self.settled_incidents], version):
            loss = self.state.losses[state.id]
            if record.has_recovered(loss.metric, loss.row, loss.size):
                record.restart(window.start_row)
                self._end(state, window)

    def _judge_version(
        self,
        version: str,
        standoffs: dict[str, dict[str, Standoff]],
        window: Window,
        waiting: Waiting,
    ) -> bool:
        """Open a version's incident if it is clearly worse. Say whether it accounts for a loss."""
        record, own, lineup = self._record(version), standoffs[version], waiting.expected.lineup
        is_known = self._of_version([*self.open_incidents, *self.settled_incidents], version)
        if is_known or window.start_row < record.since_row:
            return True
        is_alone = all(each.is_alone for each in own.values())
        if is_alone and lineup and version == lineup.described:
            return False
        if not (run := record.clearest(len(standoffs), self._level)):
            return not is_alone and any(pooled_gap(x, [own[x]]).z > _SUSPECT for x in own)
        if is_alone and self._is_of_rows(window, waiting):
            return False
        if self.monitor.versions.is_serving(version):
            self._open_version(version, *run, window, is_alone)
        return True

    def _is_of_rows(self, window: Window, waiting: Waiting) -> bool:
        """Whether the loss of a version that serves alone is known already, or is a segment's."""
        if self._of_version([*self.open_incidents, *self.settled_incidents], None):
            return True
        return bool((found := self._clearest(window, waiting)) and found.segment)

    def _open_version(
        self, version: str, row: int, gap: Gap, window: Window, is_alone: bool
    ) -> None:
        """`row` is the first of the windows that show the `gap`."""
        model = self.context.engine.manifest
        segment = Segment(column=str(model.model_version), value=version)
        rival = "the baseline" if is_alone else "the other versions"
        change = Change(
            "",
            gap.expected,
            gap.realised,
            subject=f"{gap.metric}, {segment.column} {version}",
            remark=f" on {gap.rows:,} labelled rows, beside {rival} on such rows",
        )
        finding = Finding("performance", model.label, segment, change)
        if state := self.open(finding, window.start_row, window.start_time):
            self.state.losses[state.id] = Loss(
                metric=gap.metric, segment=segment, size=gap.loss, row=row, version=version
            )

    def _end(self, state: IncidentState, window: Window) -> None:
        if state in self.open_incidents:
            self.tracker.end(state, window.start_time)
        else:
            self.tracker.dismiss([state], "recovered")

    def _judge(self, window: Window, waiting: Waiting) -> IncidentState | None:
        """The open incident that this window shows, if any."""
        losses, found = self.state.losses, self._clearest(window, waiting)
        opened = self._of_version(self.open_incidents, None)
        settled = self._of_version(self.settled_incidents, None)
        about = [each for each in opened if found and _is_about(losses[each.id], found)]
        for state in [*opened, *settled]:
            if state not in about:
                self._end_if_repaired(state, window, waiting)
        if not found:
            return None
        if about:
            loss = losses[about[0].id]
            loss.row = max(loss.row, window.start_row)
            return about[0]
        for state in self._of_version(self.settled_incidents, None):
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
            self._end(state, window)

    def _clearest(self, window: Window, waiting: Waiting) -> _Found | None:
        """A segment is named if the other rows have lost little, or if only it shows the loss."""
        metrics = judged_metrics(waiting.expected.classes, waiting.labels)
        tests = len(metrics) * (1 + len(waiting.segments))
        level = self._level
        for metric in metrics:
            # The window has the whole's p-value already, and seldom gives cause to look again.
            p_value = window.performance[metric].concept_p_value
            whole = [None] if p_value is not None and p_value < 2 * level / tests else []
            gaps = (_gap(waiting, metric, each) for each in [*whole, *waiting.segments])
            if not (clear := [each for each in gaps if each and each.gap.is_clear(tests, level)]):
                continue
            best = max(clear, key=lambda each: (each.segment is not None, each.gap.z))
            if best.segment and clear[0].segment is None:
                rest = waiting.expected.gap(metric, waiting.labels, ~_rows(waiting, best.segment))
                is_apart = rest and _CONFINED * rest.loss < best.gap.loss
                return best if is_apart else clear[0]
            return best
        return None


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
