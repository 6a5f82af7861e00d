"""The shares of one window that stand out."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from osdre.checks.forecast.residuals import Surprise
from osdre.profiles.counts import WHOLE, Tallier
from osdre.profiles.metrics import (
    Categories,
    Measure,
    Missing,
    NewCategories,
    Sample,
    Spikes,
)
from osdre.schemas.drift import Segment

DOMINANT = 3
"""So many times the rest: a segment's change, for it to be named, or one value's, to be stuck."""


class Finding(NamedTuple):
    """A share that stands out."""

    stratum: int
    share: int
    score: float

    @property
    def cell(self) -> tuple[int, int]:
        return self.stratum, self.share


class Findings:
    """One window's findings, with what they were found in."""

    def __init__(self, tallier: Tallier, window: Surprise, rows: Sample) -> None:
        self.tallier, self.window, self.rows = tallier, window, rows
        over = np.argwhere(window.scores > window.threshold).tolist()
        found = sorted((self.at(*each) for each in over), key=lambda each: -each.score)
        # New or missing values of a `by` column flood its last segment with rows of another kind.
        floods = (
            m.column for m in map(self.measure, found) if isinstance(m, NewCategories | Missing)
        )
        flooded = {tallier.others.get(column) for column in floods}
        self.of_family: dict[int, list[Finding]] = defaultdict(list)
        """The highest first."""
        for each in found:
            if each.stratum not in flooded:
                self.of_family[self.family(each)].append(each)

    def at(self, stratum: int, measure: int) -> Finding:
        window, span = self.window, self.tallier.span(measure)
        sizes = window.sizes[stratum, span]
        if isinstance(self.tallier.measures[measure], Spikes) and sizes.max() > -sizes.min() / 2:
            sizes = sizes.clip(0)  # what one value gains, others lose
        share = int(span.start + np.abs(sizes).argmax())
        return Finding(stratum, share, float(window.scores[stratum, measure]))

    def measure(self, finding: Finding) -> Measure:
        measure: Measure = self.tallier.measures[self.tallier.owners[finding.share]]
        return measure

    def family(self, finding: Finding) -> int:
        return int(self.tallier.families[self.tallier.owners[finding.share]])

    def is_spike(self, finding: Finding) -> bool:
        window, span = self.window, self.tallier.span(self.tallier.owners[finding.share])
        rises = (window.observed - window.expected)[finding.stratum].clip(0) ** 2
        return bool(rises[finding.share] > DOMINANT * (rises[span].sum() - rises[finding.share]))

    def as_segment(self, finding: Finding) -> Segment | None:
        """The segment whose number of rows this share is, if it is one."""
        tallier = self.tallier
        measure = tallier.measures[number := tallier.owners[finding.share]]
        if finding.stratum != WHOLE or not isinstance(measure, Categories):
            return None
        place = measure.column, measure.category(finding.share - tallier.starts[number])
        return next((s for s in tallier.segments.names if (s.column, s.value) == place), None)
