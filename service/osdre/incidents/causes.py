"""From a window's surprises to their few causes: which column, which segment, and what words."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from osdre.arrays import Bools
from osdre.incidents.measures import (
    AtOdds,
    Categories,
    Change,
    Measure,
    Missing,
    NewCategories,
    Sample,
    Spikes,
    Strays,
    WholeNumbers,
)
from osdre.incidents.surprise import Surprise, angle
from osdre.incidents.tally import REPEATS, VOLUME, WHOLE, Tallier
from osdre.schemas.drift import Segment
from osdre.schemas.incidents import Kind
from osdre.stats.evidence import luck
from osdre.stats.linear import TINY
from osdre.tables.messages import listed

MAX_NEW_CAUSES = 4
"""More at once are no coincidence, and count as one."""
_DOMINANT = 3
"""So many times the rest: a segment's change, for it to be named, or one value's, to be stuck."""


class Finding(NamedTuple):
    """A share that stands out."""

    stratum: int
    share: int
    score: float


class Description(NamedTuple):
    """What an incident says of its cause."""

    kind: Kind
    column: str | None
    segment: Segment | None
    change: str


@dataclass
class Cause:
    """Findings that belong together, and the one by which they are told and followed."""

    lead: Finding
    strata: list[int]
    """Those of the lead's family that it accounts for. With the whole among them, it is all."""
    families: list[int]
    """That of the lead, and then those that it has upset. See `Tallier.families`."""
    shift: float = 0
    """How far the lead was from its forecast, when it last stood out."""
    doubt: float = 0
    """The log-likelihood ratio of a repair, over the windows since."""
    is_adopted: bool = False
    """Whether the forecast has taken it for normal."""


class Diagnosis:
    """The causes of one window's surprises."""

    def __init__(self, tallier: Tallier, window: Surprise, rows: Sample) -> None:
        self._tallier, self._window, self._rows = tallier, window, rows
        self.findings: dict[int, list[Finding]] = defaultdict(list)
        """Of each family, the highest first."""
        over = np.argwhere(window.scores > window.threshold).tolist()
        for found in sorted((self._finding(*each) for each in over), key=lambda f: -f.score):
            self.findings[self._family(found)].append(found)

    def new_causes(self, known: Sequence[Cause]) -> list[Cause]:
        """Those that `known` causes do not account for. Those that they do join their families."""
        candidates = [
            self._cause(left)
            for family, found in self.findings.items()
            if (left := [f for f in found if not any(self._covers(c, family, f) for c in known)])
        ]
        new: list[Cause] = []
        for cause in sorted(candidates, key=self._precedence):
            earlier = (c for c in [*known, *new] if self._explains(c, cause, c in new))
            if explanation := next(earlier, None):
                explanation.families += cause.families
            else:
                new.append(cause)
            if len(new) > MAX_NEW_CAUSES:
                families = {family: 0 for each in [new[0], *candidates] for family in each.families}
                return [Cause(new[0].lead, new[0].strata, list(families))]
        return new

    def describe(self, cause: Cause) -> Description:
        tallier, window, (stratum, share, _) = self._tallier, self._window, cause.lead
        number = tallier.owners[share]
        measure, span = tallier.measures[number], tallier.span(number)
        sides = (x.where(tallier.within(x, stratum)) for x in (self._rows, tallier.reference))
        shares = window.expected[stratum, span], window.observed[stratum, span]
        kind, words = measure.kind, measure.describe(Change(*shares, share - span.start, *sides))
        segment = tallier.segments.names[stratum - 1] if stratum else None
        place = [measure.column, f"{segment.column} {segment.value}" if segment else None]
        if own := self._as_segment(cause.lead):
            count = window.tally.counts[WHOLE, share]
            kind, segment, place = "volume", own, [f"{own.column} {own.value}"]
            words = f"rows {count - window.excess(WHOLE, share):,.0f} → {count:,.0f}"
        elif isinstance(measure, Spikes) and not self._is_spike(cause.lead):
            kind = "values"
        found = (self._measure(each) for family in cause.families for each in self.findings[family])
        others = dict.fromkeys(each.column for each in found if not isinstance(each, AtOdds))
        if also := [name for name in others if name and name != measure.column]:
            words += f"; with it {listed(also)}"
        subject = ", ".join(filter(None, place))
        change = f"{subject}: {words}" if subject else words
        return Description(kind, measure.column, segment, change)

    def _finding(self, stratum: int, measure: int) -> Finding:
        window, span = self._window, self._tallier.span(measure)
        sizes = window.sizes[stratum, span]
        if isinstance(self._tallier.measures[measure], Spikes) and sizes.max() > -sizes.min() / 2:
            sizes = sizes.clip(0)  # what one value gains, others lose
        share = span.start + int(np.abs(sizes).argmax())
        return Finding(stratum, share, float(window.scores[stratum, measure]))

    def _measure(self, finding: Finding) -> Measure:
        measure: Measure = self._tallier.measures[self._tallier.owners[finding.share]]
        return measure

    def _family(self, finding: Finding) -> int:
        return int(self._tallier.families[self._tallier.owners[finding.share]])

    def _covers(self, cause: Cause, family: int, finding: Finding) -> bool:
        """A broken segment also shows in the whole, and in the segments of other columns."""
        if family not in cause.families:
            return False
        if family != cause.families[0] or WHOLE in cause.strata:
            return True
        if finding.stratum != WHOLE:
            siblings = self._tallier.siblings(cause.lead.stratum)
            return finding.stratum in cause.strata or finding.stratum not in siblings
        excess = [self._window.excess(each, finding.share) for each in (WHOLE, *cause.strata)]
        left = (excess[0] - sum(excess[1:])) / (abs(excess[0]) + TINY)
        return abs(left) < 1 / 2 or finding.score * left**2 < self._window.threshold

    def _cause(self, findings: list[Finding]) -> Cause:
        top, family = findings[0], self._family(findings[0])
        stratum, siblings = top.stratum, self._tallier.siblings(top.stratum)
        flagged = {f.stratum for f in findings if f.stratum in siblings}
        if whole := next((f for f in findings if f.stratum == WHOLE), None):
            rivals = {f.stratum for f in findings if f.score > top.score / _DOMINANT} & flagged
            stratum = self._confined(whole.share) or (top.stratum if len(rivals) == 1 else WHOLE)
        strata = sorted({stratum} | (flagged & set(self._tallier.siblings(stratum))))
        lead = self._plainest(family, stratum, whole if whole and stratum == WHOLE else top)
        return Cause(lead._replace(score=top.score), strata, [family])

    def _confined(self, share: int) -> int:
        """The segment outside which that share has hardly moved, or else the whole."""
        window, trials = self._window, self._window.tally.trials[:, share]
        observed, expected = window.observed[:, share], window.expected[:, share]
        moves = angle(observed) - angle(expected)
        gains = trials * moves**2 * (moves * moves[WHOLE] > 0)
        if len(gains) == 1 or share == VOLUME:
            return WHOLE
        best = 1 + int(gains[1:].argmax())
        rest = [each for each in self._tallier.siblings(best) if each != best]
        rows = trials[rest].sum()
        now, usual = (angle(x[rest] @ trials[rest] / max(rows, 1)) for x in (observed, expected))
        could_show = 2 * rows * moves[best] ** 2 > luck(0)
        is_most = gains[best] > max(rows * (now - usual) ** 2 * _DOMINANT, gains[WHOLE] / 2)
        is_apart = abs(moves[best]) > _DOMINANT * abs(now - usual)
        return best if could_show and is_most and is_apart else WHOLE

    def _plainest(self, family: int, stratum: int, fallback: Finding) -> Finding:
        """Of the measures that a fault has upset, the one that a person would name."""
        tallier, window = self._tallier, self._window
        own = np.flatnonzero(tallier.families == family).tolist()
        found = [self._finding(stratum, measure) for measure in own]
        found = [f for f in found if f.score > window.threshold / 2]
        for each in self.findings[family]:  # it may be the whole in which a segment's fault shows
            found += [each._replace(stratum=stratum)] if each.stratum == WHOLE else []

        def plainness(finding: Finding) -> tuple[int, float]:
            measure = self._measure(finding)
            excess = window.excess(stratum, finding.share)
            if isinstance(measure, Spikes):
                return (1, 3 / 2 * excess) if self._is_spike(finding) else (0, abs(excess))
            if isinstance(measure, WholeNumbers) and excess < 0:  # as after any change of units
                excess /= 2 * _DOMINANT
            is_new = isinstance(measure, NewCategories) and excess > 0
            return -1 if isinstance(measure, AtOdds) else 1 + is_new, abs(excess)

        return max(found or [fallback], key=plainness)

    def _is_spike(self, finding: Finding) -> bool:
        window, span = self._window, self._tallier.span(self._tallier.owners[finding.share])
        rises = (window.observed - window.expected)[finding.stratum].clip(0) ** 2
        return bool(rises[finding.share] > _DOMINANT * (rises[span].sum() - rises[finding.share]))

    def _as_segment(self, finding: Finding) -> Segment | None:
        """The segment whose number of rows this share is, if it is one."""
        tallier = self._tallier
        measure = tallier.measures[number := tallier.owners[finding.share]]
        if finding.stratum != WHOLE or not isinstance(measure, Categories):
            return None
        place = measure.column, measure.category(finding.share - tallier.starts[number])
        return next((s for s in tallier.segments.names if (s.column, s.value) == place), None)

    def _precedence(self, cause: Cause) -> tuple[int, float]:
        """What may be the cause of others comes before them."""
        share = cause.lead.share
        follows = share == VOLUME or isinstance(self._measure(cause.lead), AtOdds)
        rank = 0 if share == REPEATS else 1 if self._as_segment(cause.lead) else 2 + follows
        return rank, -cause.lead.score

    def _explains(self, cause: Cause, other: Cause, is_new: bool) -> bool:
        first, second = cause.lead, other.lead
        ours, theirs = self._measure(first), self._measure(second)
        if cause.families[0] == other.families[0] or first.share == VOLUME:
            return False
        if first.share == REPEATS and (
            is_new or second.share == VOLUME or isinstance(theirs, Strays)
        ):
            return True
        if isinstance(theirs, AtOdds) and not isinstance(ours, Missing):
            return ours.column in theirs.partners or self._moves(first, second, False)
        if second.share == VOLUME:
            excess = (self._window.excess(f.stratum, f.share) for f in (first, second))
            return bool(self._as_segment(first)) and next(excess) * next(excess) > 0
        is_alike = is_new and isinstance(ours, Missing) and isinstance(theirs, Missing)
        return self._moves(first, second, is_alike)

    def _moves(self, first: Finding, second: Finding, is_alike: bool) -> bool:
        """Whether the rows that one share has gained, or lost, are half of the other's change.

        Two changes in every row would explain each other. That counts only if they are `alike`.
        """
        window = self._window
        gained, wanted = (window.excess(f.stratum, f.share) for f in (first, second))
        rows = self._rows if gained > 0 else self._tallier.reference
        ours, theirs = self._members(rows, first), self._members(rows, second)
        inside = self._tallier.within(rows, second.stratum)
        if not (ours & inside).any() or not (is_alike or (inside & ~ours).any()):
            return False
        usual = window.expected[second[:2]] if is_alike else theirs[inside & ~ours].mean()
        lift = theirs[ours & inside].mean() - usual
        return bool(gained * inside[ours].mean() * lift * wanted > wanted**2 / 2)

    def _members(self, rows: Sample, finding: Finding) -> Bools:
        tallier = self._tallier
        number = tallier.owners[finding.share]
        members = tallier.measures[number].members(rows, finding.share - tallier.starts[number])
        return np.asarray(members & tallier.within(rows, finding.stratum))
