"""The check of each window against what its stream's own past predicts."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
from pydantic import BaseModel

from osdre.alerts.tracker import LASTING_DAYS, IncidentState
from osdre.arrays import Bools, Floats
from osdre.checks.check import Check
from osdre.checks.events import ClosedWindow
from osdre.checks.forecast.anomalies import Anomalies, Anomaly, Sampled
from osdre.checks.forecast.causes import Cause, Diagnosis
from osdre.checks.forecast.descriptions import describe
from osdre.checks.forecast.evidence import evidence_of
from osdre.checks.forecast.following import (
    NEWS_SHARE,
    is_new,
    is_overlaid,
    is_repaired,
    look_for_repair,
    news_beside,
    weigh,
)
from osdre.checks.forecast.history import Compared, FalseRate, History
from osdre.checks.forecast.journal import Entry, Journal
from osdre.checks.forecast.last_hours import over_last_hours, with_last_hours
from osdre.checks.forecast.lesson import Lesson, Occasion
from osdre.checks.forecast.residuals import Residuals
from osdre.checks.versions.blame import with_version
from osdre.checks.versions.counting import in_shared_columns
from osdre.profiles.counts import REPEATS, VOLUME, WHOLE
from osdre.profiles.metrics import Categories, Missing, NewCategories, Repeats
from osdre.profiles.repeats import chance_of_repeat, made_alike, repeated, share_of_tied_times
from osdre.tables.convert.calendar import DAY
from osdre.tables.names import fold

_RULE_SLACK = 2
"""A cause that has moved more than so many times a broken rule's rows is a fault of its own."""


class ForecastState(BaseModel):
    """The cause of each incident, by its id. The history itself is in blobs."""

    causes: dict[int, Cause] = {}
    broken_until: dict[str, int] = {}
    """By column, the `end_row` of the latest window in which it had an incident."""


class ForecastCheck(Check[ForecastState]):
    """Opens and ends the incidents that are judged by a stream's history, and keeps that."""

    name, state_type = "forecast", ForecastState

    def on_window(self, closed: ClosedWindow) -> None:
        history, journal = self._history, self._journal
        history.rate = self._rate
        time, former = closed.window.start_time.timestamp(), None
        if journal and closed.is_late and not journal.reaches(time):
            self._judge_without_learning(closed)
            return
        if journal:
            former = journal.seek(time)
            if not closed.is_late:
                journal.abandon()

        lesson, sampled = self._lesson(closed, former)
        compared = history.compare(lesson)
        found = self._anomalies(closed, compared.window, sampled)
        pooled = self._pooled_anomalies(closed, compared, sampled)
        causes, unreported = self._judge(closed, found, pooled, former)
        lesson.held = self._metrics(self._held(closed), [*causes.values(), *unreported])
        opened = [x for x in self.open_incidents if x.incident.start_row == closed.window.start_row]
        lesson.opened = self._metrics(opened)
        for state in self.open_incidents:
            self.state.broken_until[state.incident.column or ""] = closed.window.end_row
        if not closed.is_late:
            lesson.adopted_last = self._adopt()
            forgotten = [each for each in self._settled_here if each.is_forgotten]
            lesson.forgotten = self._metrics(forgotten)
            self.tracker.dismiss(forgotten, "lasted")
        if journal:
            journal.learn(Entry(lesson, causes), compared)
        else:
            history.learn(lesson, compared)
        if closed.is_latest:
            self.monitor.learning = history.is_learning

    def on_new_model(self) -> None:
        """Move the history at once, so that the incidents of columns that are gone end now."""
        self._close()
        _ = self._journal

    def on_new_windows(self) -> None:
        self.tracker.dismiss([*self.open_incidents, *self.settled_incidents], "new_baseline")
        self.monitor.learning = True
        for name in "_history", "_journal":
            vars(self).pop(name, None)

    def save(self) -> None:
        self._close()
        kept = [each.id for each in [*self.open_incidents, *self.settled_incidents]]
        self.state.causes = {id: self.state.causes[id] for id in kept}
        super().save()

    def _close(self) -> None:
        if journal := vars(self).pop("_journal", None):
            journal.save()
        if history := vars(self).pop("_history", None):
            self.monitor.learning = history.is_learning

    @property
    def _rate(self) -> FalseRate:
        return FalseRate(self.monitor.false_incident_windows, self.monitor.false_incident_days)

    @cached_property
    def _history(self) -> History:
        history = History(self.context.metrics, self.context.blobs, self._rate)
        if history.relayout:
            for state in [*self.open_incidents, *self.settled_incidents]:
                if cause := history.relayout.cause(self.state.causes[state.id]):
                    self.state.causes[state.id] = cause
                else:
                    self.tracker.dismiss([state], "new_baseline")
        return history

    @cached_property
    def _journal(self) -> Journal | None:
        """Only windows of time are ever judged again."""
        history, settings = self._history, self.monitor.settings
        if not settings.has_windows_of_time:
            return None
        return Journal(history, self.context.blobs)

    def _lesson(self, closed: ClosedWindow, former: Entry | None) -> tuple[Lesson, Sampled]:
        metric_set, sample = self.context.metrics, closed.profile.sample
        is_bound = metric_set.schema.columns == self.context.engine.manifest.columns
        is_bound &= closed.window.version == self.context.engine.bundle.version
        if is_bound and closed.measured is sample:
            bound = closed.rows
        else:
            bound = sample.coerced(metric_set.schema)
        # A row that is sent again has the same time, and so joins the same window of time.
        has_memory = not (self._journal and closed.has_own_times)
        memory = self._history.recent_rows[: None if has_memory else 0]
        unmarked = np.zeros(len(bound), bool)
        rows = metric_set.rows(sample.without_rare_names(bound), unmarked, closed.is_stray)
        again, remembered = repeated(metric_set.identities(rows), _own_times(closed), memory)
        rows = rows._replace(repeated=again)
        counted = metric_set.count(rows, closed.profile, closed.volume, closed.unknown_columns)
        counted = in_shared_columns(counted, rows, closed, self.context)

        none = self._metrics([])
        lesson = Lesson(counted, Occasion.of(closed, self.monitor), none, none, none, none, none)
        lesson.remembered = remembered[: None if has_memory else 0]
        if former:
            lesson.adopted_first = former.lesson.adopted_first
            lesson.adopted_last = former.lesson.adopted_last
            lesson.forgotten = former.lesson.forgotten
        elif not closed.is_late:
            lesson.adopted_first = self._adopt(is_before_window=True)
        return lesson, Sampled(sample, rows, closed.profile.rows / max(len(sample), 1))

    def _judge_without_learning(self, closed: ClosedWindow) -> None:
        """A window from before the journal can still end incidents, by today's forecast."""
        assert self._journal
        self._journal.seek(np.inf)
        lesson, sampled = self._lesson(closed, None)
        found = self._anomalies(closed, self._history.compare(lesson, False).window, sampled)
        for state in self.open_incidents:
            self._follow(state, found, closed)

    def _anomalies(self, closed: ClosedWindow, window: Residuals, sampled: Sampled) -> Anomalies:
        """Those of a window, but for the ones that other incidents account for.

        What has become normal has a new noise and new seasons, which take a while to learn.
        """
        found = Anomalies(self.context.metrics, window, sampled)
        if REPEATS in found.of_family and self._are_repeats_by_chance(found, _own_times(closed)):
            del found.of_family[REPEATS]
        for state in self._held():
            for family in self._gaps(state):
                found.of_family.pop(family, None)
        for state in [each for each in self.settled_incidents if each.is_adopted]:
            least = NEWS_SHARE * state.severity * window.threshold
            for family in found.of_family.keys() & self._families(state):
                top = found.of_family[family][0]
                if top.score < least and not is_new(top, window, self._history.forecast):
                    del found.of_family[family]
        return found

    def _pooled_anomalies(
        self, closed: ClosedWindow, compared: Compared, sampled: Sampled
    ) -> Anomalies | None:
        """Those of the last hours. What has just become normal has not shown all its hours yet."""
        if not (compared.pooled and compared.pooled.is_judged):
            return None
        if (pooled := compared.pooled.residuals).scores.max() <= pooled.threshold:
            return None
        # The sums start again after an incident, whose rows must not be quoted for the next.
        lead = self.context.metrics.metrics[pooled.scores.max(axis=0).argmax()]
        first_row = self.state.broken_until.get(lead.column or "", 0)
        sampled = with_last_hours(sampled, closed, self.context, first_row)
        found = self._anomalies(closed, pooled, sampled)
        for state in [x for x in self.settled_incidents if x.seconds < LASTING_DAYS * DAY]:
            for family in self._families(state):
                found.of_family.pop(family, None)
        return found

    def _judge(
        self, closed: ClosedWindow, found: Anomalies, pooled: Anomalies | None, former: Entry | None
    ) -> tuple[dict[int, Cause], list[Cause]]:
        """Follow and open incidents. It gives the window's causes that have one, and the others."""
        window, all_causes, followed = closed.window, self.state.causes, self.open_incidents
        news = self._news(found)
        if not closed.is_partial or closed.is_late:
            leads = [all_causes[state.id].lead for state in followed]
            for number, state in enumerate(followed):
                if not is_overlaid(leads[number], [*leads[number + 1 :], *news], found):
                    self._follow(state, found, closed)
        own = [each for each in self._held(closed) if each.check == self.name]
        causes = {state.id: all_causes[state.id] for state in own}
        upset = {*found.of_family, *(pooled.of_family if pooled else ())}
        if former:
            closed.standing -= former.causes.keys()
            causes |= {
                id: cause
                for id, cause in former.causes.items()
                if id not in causes and cause.family in upset
            }
            closed.standing |= causes.keys()
        for state in own:
            if state in self.settled_incidents and not closed.is_late:
                weigh(state, causes[state.id], found, window.start_time.timestamp())
                causes[state.id].windows += 1
        later = [all_causes[each.id] for each in self.open_incidents if each.id not in causes]

        unreported = list(later)
        known = [*causes.values(), *later]
        for anomalies in filter(None, [found, pooled]):
            for cause in Diagnosis(anomalies).new_causes(known, news):
                known.append(cause)
                if opened := self._open(cause, anomalies, closed):
                    causes[opened.id] = cause
                    self._exhibit_evidence(opened.id, anomalies)
                else:
                    unreported.append(cause)
        charted = former.causes if former else {}
        self._exhibit_readings(charted | {each.id: all_causes[each.id] for each in followed})

        # Part of a period cannot say that an incident of the past goes on.
        is_whole = not (closed.is_partial or closed.is_late)
        shown = [
            x for x in self.open_incidents if is_whole or x.incident.start_row == window.start_row
        ]
        self.shown(shown, closed.is_live, window.start_time)
        return causes, [cause for cause in unreported if cause.family in upset]

    def _news(self, found: Anomalies) -> set[Anomaly]:
        """The anomalies that are faults of their own, though their family has an open incident."""
        news, causes = set(), self.state.causes
        for family, anomalies in found.of_family.items():
            states = [each for each in self.open_incidents if causes[each.id].family == family]
            news |= news_beside(states, anomalies, found.window, self._history.forecast)
        return news

    def _open(self, cause: Cause, found: Anomalies, closed: ClosedWindow) -> IncidentState | None:
        finding, window = describe(cause, found, self.context), closed.window
        finding = with_version(finding, cause.lead, found, self.context)
        if found.is_pooled:
            finding = finding._replace(change=over_last_hours(finding.change))
        cause.shift = found.window.error(*cause.lead.cell)
        cause.rows = found.window.counted.trials[cause.lead.cell]
        cause.shown_at = window.start_time.timestamp()
        if _is_broken_rule(cause, found, closed):
            return None
        if closed.is_early and _may_be_incomplete(cause, found):
            closed.is_undecided = True
            return None
        if not closed.may_page:
            window.warnings.append(f"found too late to page for: {finding.change}")
            return None
        if state := self.open(finding, window.start_row, window.start_time):
            self.state.causes[state.id] = cause
        return state

    def _follow(self, state: IncidentState, found: Anomalies, closed: ClosedWindow) -> None:
        """Weigh what a window says of an open incident, unless a later one has shown it."""
        cause, start = self.state.causes[state.id], closed.window.start_time
        if closed.is_late and start.timestamp() < cause.shown_at:
            return
        look_for_repair(cause, found, self._history.forecast)
        cause.windows += not closed.is_late
        weigh(state, cause, found, start.timestamp())
        if is_repaired(cause, looks=self.monitor.pace.windows_in(LASTING_DAYS)):
            self.tracker.end(state, start)
        elif state.has_lasted and not closed.is_late:
            self.tracker.end(state, start, "lasted")

    def _exhibit_evidence(self, id: int, found: Anomalies) -> None:
        """Keep what the page of a new incident shows, with the windows before it."""
        cause, exhibits = self.state.causes[id], self.context.exhibits
        cause.watched = cause.lead.cell
        exhibits.evidence[id] = evidence_of(cause, found, self.context)
        for reading in self._history.trail.readings(cause.watched, only_last=False):
            exhibits.readings[id, reading.first_row] = reading

    def _exhibit_readings(self, causes: dict[int, Cause]) -> None:
        """Keep the latest window's reading of each of some incidents."""
        for id, cause in causes.items():
            cell = cause.watched or cause.lead.cell
            for reading in self._history.trail.readings(cell, only_last=True):
                self.context.exhibits.readings[id, reading.first_row] = reading

    def _held(self, closed: ClosedWindow | None = None) -> list[IncidentState]:
        """The incidents whose metrics stay out of the history, as of now or of a late window."""
        alerts = self.tracker.alerts
        held = [*alerts.open, *(each for each in alerts.settled if not each.is_adopted)]
        if closed and not closed.is_latest:
            return [each for each in held if each.incident.start_time < closed.window.end_time]
        return held

    @property
    def _settled_here(self) -> list[IncidentState]:
        """The settled incidents of any check, but for those that another forecast follows."""
        settled, name = self.tracker.alerts.settled, ForecastCheck.name
        if self.name != name:
            return self.settled_incidents
        return [x for x in settled if x.check == name or not x.check.startswith(name)]

    def _adopt(self, is_before_window: bool = False) -> Bools:
        """Mark the settled incidents as normal, and give the metrics of those that were not yet.

        One waits until a whole window has shown its size, and for any other that is in its metrics.
        """
        is_open, new = self._metrics(self.open_incidents), []
        for state in self.settled_incidents if is_before_window else self._settled_here:
            is_sized = state.check != self.name or self.state.causes[state.id].windows > 1
            if is_sized and not (state.is_adopted or is_open[self._families(state)].any()):
                new.append(state)
        for state in new:
            state.is_adopted = True
        return self._metrics(new)

    def _are_repeats_by_chance(self, found: Anomalies, times: Floats | None) -> bool:
        """Whether most of the repeats are rows that only a broken column used to tell apart."""
        alerts, metric_set, rows = self.tracker.alerts, self.context.metrics, found.rows
        families = set(found.of_family)
        for state in [*alerts.open, *alerts.settled]:
            families.update(self._families(state))
        broken = {metric_set.metrics[family].column for family in families}
        columns = metric_set.identity_columns(broken)
        values, reference = map(metric_set.identities, (rows, metric_set.reference))
        alike = made_alike(values, reference, columns)
        most = found.window.excess(WHOLE, REPEATS) / found.window.counted.weights[REPEATS] / 2
        if np.sum(alike & rows.repeated) <= most:
            return False
        chance = chance_of_repeat(reference, without=columns)
        if times is not None:
            chance *= share_of_tied_times(values, times)
        return bool(chance * np.sum(alike) > most)

    def _gaps(self, state: IncidentState) -> list[int]:
        """The metrics of the missing cells that another check's incident accounts for."""
        metrics = enumerate(self.context.metrics.metrics) if state.gaps else ()
        return [i for i, each in metrics if isinstance(each, Missing) and each.column in state.gaps]

    def _families(self, state: IncidentState) -> list[int]:
        if state.check == self.name:
            return self.state.causes[state.id].families
        return self._gaps(state)

    def _metrics(self, states: Iterable[IncidentState], causes: Iterable[Cause] = ()) -> Bools:
        """For each metric, whether one of those incidents or causes has upset its family."""
        flags = np.zeros(len(self.context.metrics.metrics), bool)
        for families in [*map(self._families, states), *(cause.families for cause in causes)]:
            flags[families] = True
        return flags[self.context.metrics.families]


def _may_be_incomplete(cause: Cause, found: Anomalies) -> bool:
    """Whether rows that are on their way could undo a cause: a lack of rows, or of some kinds."""
    metric = found.metric(cause.lead)
    if cause.lead.share == VOLUME:
        return cause.shift < 0
    leads = (found.metric(anomalies[0]) for anomalies in found.of_family.values())
    is_lopsided = any(isinstance(each, Categories) for each in leads)
    return is_lopsided and not isinstance(metric, Missing | NewCategories | Repeats)


def _is_broken_rule(cause: Cause, found: Anomalies, closed: ClosedWindow) -> bool:
    """Whether the rows that break a rule are most of those that a cause has moved."""
    metric, moved = found.metric(cause.lead), found.window.excess(*cause.lead.cell)
    for broken in closed.broken_rules:
        if not broken.rule.names:
            is_short = broken.rows < (broken.rule.min_rows or 0)
            if cause.lead.share == VOLUME and is_short == (moved < 0):
                return True
        elif abs(moved) <= _RULE_SLACK * broken.rows:
            is_same_column = fold(metric.column or "") == fold(broken.column or "")
            if is_same_column or (isinstance(metric, Repeats) and broken.rule.unique):
                return True
    return False


def _own_times(closed: ClosedWindow) -> Floats | None:
    return closed.profile.sample.times if closed.has_own_times else None
