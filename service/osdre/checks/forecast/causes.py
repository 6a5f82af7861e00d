"""From a window's surprises to their few causes: which column, and which segment."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np

from osdre.arrays import Bools
from osdre.checks.forecast.anomalies import DOMINANT, Anomalies, Anomaly
from osdre.checks.forecast.residuals import angle
from osdre.profiles.counts import REPEATS, VOLUME, WHOLE
from osdre.profiles.metrics import (
    AtOdds,
    MetricRows,
    Missing,
    NewCategories,
    Spikes,
    Strays,
    TextMetric,
    TextQuantiles,
    WholeNumbers,
)
from osdre.stats.evidence import bonferroni_threshold
from osdre.stats.linear import TINY

MAX_NEW_CAUSES = 4
"""More at once are no coincidence, and count as one."""


@dataclass
class Cause:
    """Anomalies that belong together, and the one by which they are told and followed."""

    lead: Anomaly
    strata: list[int]
    """The strata in which it accounts for anomalies of its family. `WHOLE` stands for all."""
    family: int
    """The family of the lead's metric. See `MetricSet.families`."""
    correlated: dict[int, float] = field(default_factory=dict)
    """The other families that it has upset, each with its highest score."""
    shift: float = 0
    rows: float = 0
    """How far the lead has been from its forecast, and in how many rows that was seen."""
    windows: int = 1
    """Those that it has lasted for."""
    cusum: float = 0
    """The log-likelihood ratio of a repair, over the windows since."""
    run_rows: float = 0
    run_excess: float = 0
    """The lead's rows in those windows, and how many more than forecast were in its share."""
    shown_at: float = 0
    """The start of the latest window in which it stood out."""
    watched: tuple[int, int] | None = None
    """The stratum and the share that its page draws."""

    @property
    def families(self) -> list[int]:
        return [self.family, *self.correlated]


class Diagnosis:
    """The causes of one window's surprises."""

    def __init__(self, found: Anomalies) -> None:
        self._found, self._metric_set, self._window = found, found.metric_set, found.window

    def new_causes(self, known: Sequence[Cause], news: Collection[Anomaly]) -> list[Cause]:
        """The causes that the `known` ones do not account for. Others join them as correlated.

        No known cause accounts for the `news`.
        """
        candidates = []
        for family, found in self._found.of_family.items():
            left = [
                each
                for each in found
                if each in news or not any(self._covers(cause, family, each) for cause in known)
            ]
            if left:
                candidates.append(self._cause(left))
        new: list[Cause] = []
        for cause in sorted(candidates, key=self._precedence):
            earlier = (c for c in [*known, *new] if self._explains(c, cause, c in new))
            if explanation := next(earlier, None):
                explanation.correlated[cause.family] = cause.lead.score
            else:
                new.append(cause)
            if len(new) > MAX_NEW_CAUSES:
                others = (each for each in candidates if each is not new[0])
                new[0].correlated = {each.family: each.lead.score for each in others}
                return new[:1]
        return new

    def _covers(self, cause: Cause, family: int, anomaly: Anomaly) -> bool:
        """A broken segment also shows in the whole, and in the segments of other columns."""
        if family != cause.family:  # a far stronger anomaly may be a fault of its own
            return anomaly.score < DOMINANT * cause.correlated.get(family, 0)
        if WHOLE in cause.strata or not self._found.metric(anomaly).is_segmented:
            return True
        if anomaly.stratum != WHOLE:
            siblings = self._metric_set.siblings(cause.lead.stratum)
            return anomaly.stratum in cause.strata or anomaly.stratum not in siblings
        excess = [self._window.excess(each, anomaly.share) for each in (WHOLE, *cause.strata)]
        left = (excess[0] - sum(excess[1:])) / (abs(excess[0]) + TINY)
        return abs(left) < 1 / 2 or anomaly.score * left**2 < self._window.threshold

    def _cause(self, anomalies: list[Anomaly]) -> Cause:
        score, family = anomalies[0].score, self._found.family(anomalies[0])
        # Only what is counted in segments can say whether a fault is confined to one.
        anomalies = [x for x in anomalies if self._found.metric(x).is_segmented] or anomalies
        top = anomalies[0]
        stratum, siblings = top.stratum, self._metric_set.siblings(top.stratum)
        flagged = {f.stratum for f in anomalies if f.stratum in siblings}
        if whole := next((f for f in anomalies if f.stratum == WHOLE), None):
            rivals = {f.stratum for f in anomalies if f.score > top.score / DOMINANT} & flagged
            stratum = self._confined(whole.share) or (top.stratum if len(rivals) == 1 else WHOLE)
            if self._found.is_pooled:  # a few rows may have tipped it, so its slice must say where
                stratum = WHOLE
        strata = sorted({stratum} | (flagged & set(self._metric_set.siblings(stratum))))
        lead = self._plainest(family, stratum, whole if whole and stratum == WHOLE else top)
        return Cause(lead._replace(score=score), strata, family)

    def _confined(self, share: int) -> int:
        """The segment outside which that share has hardly moved, or else the whole."""
        window, trials = self._window, self._window.counted.trials[:, share]
        observed, expected = window.observed[:, share], window.expected[:, share]
        moves = angle(observed) - angle(expected)
        gains = trials * moves**2 * (moves * moves[WHOLE] > 0)
        if len(gains) == 1 or share == VOLUME:
            return WHOLE
        best = 1 + int(gains[1:].argmax())
        rest = [each for each in self._metric_set.siblings(best) if each != best]
        rows = trials[rest].sum()
        now, usual = (angle(x[rest] @ trials[rest] / max(rows, 1)) for x in (observed, expected))
        could_show = 2 * rows * moves[best] ** 2 > bonferroni_threshold(0)
        is_most = gains[best] > max(rows * (now - usual) ** 2 * DOMINANT, gains[WHOLE] / 2)
        is_apart = abs(moves[best]) > DOMINANT * abs(now - usual)
        return best if could_show and is_most and is_apart else WHOLE

    def _plainest(self, family: int, stratum: int, fallback: Anomaly) -> Anomaly:
        """Of the metrics that a fault has upset, the one that a person would name."""
        metric_set, window = self._metric_set, self._window
        own = np.flatnonzero(metric_set.families == family).tolist()
        found = [self._found.at(stratum, metric) for metric in own]
        found = [f for f in found if f.score > window.threshold / 2]
        # It may be the whole in which a segment's fault shows.
        of_whole = [each for each in self._found.of_family[family] if each.stratum == WHOLE]
        if stratum != WHOLE:
            of_whole = [each for each in of_whole if self._found.metric(each).is_segmented]
        found += [each._replace(stratum=stratum) for each in of_whole]

        def plainness(anomaly: Anomaly) -> tuple[int, float]:
            metric = self._found.metric(anomaly)
            excess = window.excess(stratum, anomaly.share)
            if isinstance(metric, Spikes):
                return (1, 3 / 2 * excess) if self._found.is_spike(anomaly) else (0, abs(excess))
            if isinstance(metric, WholeNumbers) and excess < 0:  # as after any change of units
                excess /= 2 * DOMINANT
            if isinstance(metric, TextMetric):
                excess *= metric.plainness
            if isinstance(metric, TextQuantiles):  # which any broken text moves, as chance does
                excess /= DOMINANT
            is_new = isinstance(metric, NewCategories) and excess > 0
            return 1 + is_new, abs(excess)

        return max(found or [fallback], key=plainness)

    def _precedence(self, cause: Cause) -> tuple[int, float]:
        """What may be the cause of others comes before them."""
        share = cause.lead.share
        follows = share == VOLUME or isinstance(self._found.metric(cause.lead), AtOdds)
        rank = 0 if share == REPEATS else 1 if self._found.as_segment(cause.lead) else 2 + follows
        return rank, -cause.lead.score

    def _explains(self, cause: Cause, other: Cause, is_new: bool) -> bool:
        first, second = cause.lead, other.lead
        ours, theirs = self._found.metric(first), self._found.metric(second)
        if cause.family == other.family or first.share == VOLUME:
            return False
        if first.share == REPEATS and (
            is_new or second.share == VOLUME or isinstance(theirs, Strays)
        ):
            return True
        if isinstance(theirs, AtOdds) and not isinstance(ours, Missing):
            is_related = ours.column in (theirs.column, *theirs.partners)
            return is_related or self._moves(first, second, False)
        if isinstance(ours, AtOdds) and ours.column == theirs.column:
            return not isinstance(theirs, Missing) and second.score < DOMINANT * first.score
        if second.share == VOLUME:
            excess = (self._window.excess(f.stratum, f.share) for f in (first, second))
            return bool(self._found.as_segment(first)) and next(excess) * next(excess) > 0
        if not is_new and second.score > DOMINANT * self._window.threshold:
            return False  # so strong an effect would have shown from the start
        is_alike = is_new and isinstance(ours, Missing) and isinstance(theirs, Missing)
        return self._moves(first, second, is_alike)

    def _moves(self, first: Anomaly, second: Anomaly, is_alike: bool) -> bool:
        """Whether the rows that one share has gained, or lost, are half of the other's change.

        Two changes in every row would explain each other. That counts only if they are `alike`.
        """
        window = self._window
        gained, wanted = (window.excess(f.stratum, f.share) for f in (first, second))
        rows = self._found.rows if gained > 0 else self._metric_set.reference
        ours, theirs = self._members(rows, first), self._members(rows, second)
        inside = self._metric_set.within(rows.values, second.stratum)
        if not (ours & inside).any() or not (is_alike or (inside & ~ours).any()):
            return False
        usual = window.expected[second.cell] if is_alike else theirs[inside & ~ours].mean()
        lift = theirs[ours & inside].mean() - usual
        return bool(gained * inside[ours].mean() * lift * wanted > wanted**2 / 2)

    def _members(self, rows: MetricRows, anomaly: Anomaly) -> Bools:
        metric_set = self._metric_set
        number = metric_set.owners[anomaly.share]
        members = metric_set.metrics[number].members(
            rows, anomaly.share - metric_set.starts[number]
        )
        return np.asarray(members & metric_set.within(rows.values, anomaly.stratum))
