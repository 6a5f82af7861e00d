"""The check of a monitor's rules. It needs no history, and what it finds never becomes normal."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from pydantic import BaseModel

from osdre.alerts.tracker import Finding, IncidentState
from osdre.checks.check import Check
from osdre.checks.events import ClosedWindow, EmptyPeriod
from osdre.checks.waiting import Waiting
from osdre.performance.losses import MIN_LABELS
from osdre.profiles.periods import as_datetime
from osdre.rules.breaking import (
    broken_metric,
    broken_rules,
    broken_size,
    tally_warnings,
    without_cells,
)
from osdre.rules.records import Record, record_of
from osdre.rules.tally import Tally
from osdre.schemas.incidents import Incident
from osdre.schemas.monitors import Window
from osdre.schemas.rules import MAX_RULES, BrokenRule, Rule, constraints

_KEPT_ENDED = 100
"""Incidents that have ended, whose windows may be judged again and are then no news."""


class Broken(BaseModel):
    """The key of an incident's rule, and the latest window that broke it."""

    rule: str
    shown_at: float
    """That window's start: a time or, among windows of rows, a row."""


class RuleState(BaseModel):
    """What each incident is about, by its id; and the first row of each rule that was added."""

    incidents: dict[int, Broken] = {}
    first_rows: dict[str, int] = {}
    judged_rows: int = 0
    """Those that were judged as batches, before the monitor had a baseline."""
    former_columns: list[str] = []
    """Those of rules that have been removed. Senders go on sending them, which is no news."""


class RuleCheck(Check[RuleState]):
    """Keeps one `rule` incident open for each rule that windows break."""

    name, state_type = "rules", RuleState

    def on_window(self, closed: ClosedWindow) -> None:
        window = closed.window
        # To expect a broken rule excuses the windows so far, and no later one.
        self.tracker.dismiss(self.settled_incidents, "expected")
        rules = [rule for rule in self._rules_of(window) if not rule.metric]
        if not rules:
            return
        tally = self._settled(closed, rules)
        window.warnings.extend(tally_warnings(tally))
        id, size = self.context.engine.manifest.id, self._size(closed)
        for rule in rules:
            if rule.names:
                broken = next(iter(broken_rules([rule], tally, window.rows, {}, id)), None)
            elif size is not None:
                broken = broken_size(rule, size)
            else:
                continue
            if broken:
                broken = broken if self.monitor.settings.retain_rows else without_cells(broken)
                window.broken_rules.append(broken)
            self._judge(rule, broken, closed)

    def on_empty(self, periods: Iterable[EmptyPeriod], is_live: bool) -> None:
        """Where a silence or a refusal is open, that is the one cause of the lacking rows."""
        rules = [rule for rule in self.monitor.settings.rules if rule.min_rows]
        if not rules or any(map(_explains_absence, self.tracker.alerts.open)):
            return
        for period in periods:
            for rule in rules if not self._is_holiday(period.start, period.end) else ():
                start = as_datetime(period.start)
                state = self._follow(rule, broken_size(rule, 0), period.row, start)
                if state:
                    state.is_silence = True
                self.shown([state], is_live, start)

    def on_labels(self, window: Window, waiting: Waiting, is_live: bool) -> list[Incident]:
        shown = []
        window.broken_rules[:] = [each for each in window.broken_rules if not each.rule.metric]
        for rule in (rule for rule in self._rules_of(window) if rule.metric):
            metric = window.performance.get(str(rule.metric))
            if metric is None or metric.realised is None or metric.labelled_rows < MIN_LABELS:
                continue
            broken = broken_metric(rule, window.performance)
            window.broken_rules.extend(filter(None, [broken]))
            is_news = not self._reported(rule, {each.id for each in window.incidents})
            shown.append(self._follow(rule, broken, window.start_row, window.start_time, is_news))
        self.shown(shown, is_live, window.start_time)
        return [state.incident for state in shown if state]

    def on_new_windows(self) -> None:
        for broken in self.state.incidents.values():
            broken.shown_at = 0

    def change_rules(self, rules: Sequence[Rule]) -> None:
        """Other rules are about to hold. A new one judges no window that has rows already."""
        before, keys = {rule.key for rule in self.monitor.settings.rules}, [x.key for x in rules]
        first_rows = self.state.first_rows | dict.fromkeys(
            set(keys) - before, self.monitor.rows_seen
        )
        self.state.first_rows = {key: first_rows[key] for key in keys if first_rows.get(key)}
        former = (name for rule in self.monitor.settings.rules for name in rule.names)
        names = dict.fromkeys([*self.state.former_columns, *former])
        kept = {name for rule in rules for name in rule.names}
        self.state.former_columns = [name for name in names if name not in kept][-MAX_RULES:]
        gone = [x for x in self.open_incidents if self.state.incidents[x.id].rule not in keys]
        self.tracker.dismiss([*gone, *self.settled_incidents], "deleted")
        self.tracker.announce()

    def save(self) -> None:
        is_open, incidents = {each.id for each in self.open_incidents}, self.state.incidents
        for id in sorted(incidents.keys() - is_open)[:-_KEPT_ENDED]:
            del incidents[id]
        super().save()

    def _rules_of(self, window: Window) -> list[Rule]:
        first_rows, rules = self.state.first_rows, dict.fromkeys(self.monitor.settings.rules)
        if not first_rows:
            return list(rules)
        return [rule for rule in rules if window.start_row >= first_rows.get(rule.key, 0)]

    def _settled(self, closed: ClosedWindow, rules: list[Rule]) -> Tally:
        """A window's tally. The example of a repeated key is its whole row, if that is kept."""
        tally, names = closed.profile.tally, tuple(name for x in rules for name in x.names)

        def kept_row(number: int) -> Record | None:
            sample = closed.profile.sample
            found = sample.where(sample.numbers == number)
            found = found if len(found) else self.context.recent.whole(number, number + 1)
            return record_of(found.without_answers().table, 0, names) if len(found) else None

        return tally.settled(constraints(rules)).with_examples(tally.keys, kept_row)

    def _size(self, closed: ClosedWindow) -> int | None:
        """The rows that `min_rows` and `max_rows` judge, unless the window says nothing of that."""
        if closed.reason in ("settings", "silence"):
            return None
        if closed.period and self._is_holiday(*closed.period):
            return None
        if self.monitor.settings.has_windows_of_time:
            return closed.window.rows
        if closed.period:  # which several windows of rows may share
            return closed.volume or None
        is_end_of_history = closed.reason == "flush" and not closed.is_live
        return None if is_end_of_history else closed.window.rows

    def _is_holiday(self, start: float, end: float) -> bool:
        calendar = self.monitor.calendar
        return calendar.is_holiday(calendar.day(start, end))

    def _judge(self, rule: Rule, broken: BrokenRule | None, closed: ClosedWindow) -> None:
        """Follow a rule through one window, and tell the checks after this one what it explains."""
        window, reported = closed.window, self._reported(rule, closed.standing)
        if broken and closed.is_early and broken.rows < (rule.min_rows or 0):
            closed.is_undecided = True  # the rows that are usually late may make up for it
            return
        is_judged = not closed.is_live and window.end_row <= self.state.judged_rows
        is_news = closed.may_page and not (reported or is_judged)
        state = self._follow(rule, broken, window.start_row, window.start_time, is_news)
        if not broken:
            closed.standing -= reported
            return
        if state:
            state.is_silence = False
            closed.standing.add(state.id)
            self.shown([state], closed.is_live and closed.may_page, window.start_time)
        if state or reported:
            closed.broken_rules.append(broken)

    def _reported(self, rule: Rule, ids: set[int]) -> set[int]:
        """Those of some incidents that are of a rule."""
        incidents = self.state.incidents
        return {id for id in ids & incidents.keys() if incidents[id].rule == rule.key}

    def _follow(
        self, rule: Rule, broken: BrokenRule | None, row: int, start: datetime, is_news: bool = True
    ) -> IncidentState | None:
        """Open, keep or end a rule's incident, by one window. It gives one that is shown."""
        own, settings = self.state.incidents, self.monitor.settings
        place = start.timestamp() if settings.has_windows_of_time else row
        state = next((each for each in self.open_incidents if own[each.id].rule == rule.key), None)
        if broken is None:
            if state and place >= own[state.id].shown_at:
                self.tracker.end(state, start)
            return None
        # A window from a wrong clock must not keep an incident open until its time comes.
        place = min(place, self.tracker.now.timestamp()) if settings.has_windows_of_time else place
        finding = Finding("rule", broken.column, None, broken.summary)
        if state:
            own[state.id].shown_at = max(own[state.id].shown_at, place)
            if state.incident.start_time == start and state.incident.change != broken.summary:
                self.tracker.redescribe(state, finding)
        elif is_news and (state := self.open(finding, row, start)):
            own[state.id] = Broken(rule=rule.key, shown_at=place)
        return state


def _explains_absence(state: IncidentState) -> bool:
    return state.incident.kind == "silence" or state.is_refusal
