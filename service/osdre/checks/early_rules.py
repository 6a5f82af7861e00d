"""The rules of a monitor that has no baseline yet, and so no windows."""

from collections.abc import Sequence

import pyarrow as pa

from osdre.alerts.tracker import AlertTracker, Finding
from osdre.checks.check import Exhibits, Standing
from osdre.checks.rules import Broken, RuleCheck, RuleState
from osdre.profiles.periods import Periods, as_datetime
from osdre.rules.breaking import broken_rules
from osdre.rules.rulebook import Rulebook
from osdre.rules.sources import tally_of, with_repeats
from osdre.schemas.columns import ColumnOptions
from osdre.schemas.rules import BrokenRule, Rule
from osdre.snapshots.evidence import Evidence
from osdre.snapshots.excerpts import excerpt
from osdre.tables import Schema
from osdre.tables.read.sources import Loaded


class EarlyRules:
    """Judges single batches by the rules that tolerate no row, which any part of a window shows.

    Its incidents are those of `RuleCheck`, which follows them from the first window on. No window
    has their example rows yet, so those are kept as their evidence.
    """

    def __init__(self, monitor: Standing, tracker: AlertTracker, exhibits: Exhibits) -> None:
        self._monitor, self._tracker, self._exhibits = monitor, tracker, exhibits
        self._state = RuleState.model_validate_json(monitor.checks.get(RuleCheck.name, "{}"))

    def judge(self, table: pa.Table, time: float, is_rerun: bool) -> None:
        """Judge a live batch of about that `time`, whose rows are about to be counted."""
        settings, first_row = self._monitor.settings, self._monitor.rows_seen
        if not settings.rules:
            return
        columns = settings.columns or ColumnOptions()
        roles = Schema(columns=(), id=columns.id, time=columns.time)  # which an example shows
        book = Rulebook(list(filter(_is_strict, settings.rules)), roles)
        (tally,) = with_repeats(book, [tally_of(book, table)], Loaded(table))
        tally = tally.shifted(first_row)
        found = {each.rule.key: each for each in broken_rules(book.rules, tally, len(table), {})}
        place = start = time
        if periods := Periods.of(settings):
            place = start = periods.bounds(periods.number(time))[0]
        if settings.window_rows:
            place = first_row - first_row % settings.window_rows

        for state in [each for each in self._tracker.alerts.open if each.check == RuleCheck.name]:
            own = self._state.incidents[state.id]
            if found.pop(own.rule, None):
                own.shown_at = max(own.shown_at, place)
            elif place > own.shown_at or (is_rerun and place == own.shown_at):
                self._tracker.end(state, as_datetime(start))
        for key, broken in found.items():
            finding = Finding("rule", broken.column, None, broken.summary)
            if opened := self._tracker.open(RuleCheck.name, finding, first_row, as_datetime(start)):
                self._state.incidents[opened.id] = Broken(rule=key, shown_at=place)
                self._tracker.confirm([opened])
                if settings.retain_rows and (evidence := _evidence(broken)):
                    self._exhibits.evidence[opened.id] = evidence
        self._state.judged_rows = first_row + len(table)
        self._monitor.checks[RuleCheck.name] = self._state.model_dump_json()

    def change_rules(self, rules: Sequence[Rule]) -> None:
        """End the incidents of the rules that are no more."""
        keys, own = {rule.key for rule in rules}, self._state.incidents
        states = [each for each in self._tracker.alerts.open if each.check == RuleCheck.name]
        self._tracker.dismiss([each for each in states if own[each.id].rule not in keys], "deleted")


def _evidence(broken: BrokenRule) -> Evidence | None:
    """A broken rule's example row, if it has one. It has no readings."""
    if not broken.example or broken.row is None:
        return None
    examples = excerpt(pa.Table.from_pylist([broken.example]), [broken.row], broken.rule.names)
    return Evidence(quantity="", is_share=False, examples=examples)


def _is_strict(rule: Rule) -> bool:
    return bool(rule.names) and not (rule.tolerate or rule.tolerate_rows or rule.max_missing)
