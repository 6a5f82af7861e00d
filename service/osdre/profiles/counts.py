"""A window as counts: each share of each measure, in all its rows and in each segment."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from osdre.arrays import Bools, Floats, Ints
from osdre.drift.features.segments import Segments
from osdre.profiles.metrics import Sample, measures_of
from osdre.profiles.relations import Relations
from osdre.profiles.repeats import repeated
from osdre.stats.linear import FEW_ROWS, TINY
from osdre.tables.schema import Rows, Schema

WHOLE = 0
"""The stratum of all rows. Segment i is stratum i + 1."""
VOLUME, REPEATS = 0, 1
"""The first two measures, and their shares."""
_BLOCKS = 16
_MAX_CELLS = 100_000
"""Of strata by shares, each kept for every hour of the week. Past it, small segments are pooled."""


class Tally(NamedTuple):
    """Two arrays of (strata, shares)."""

    counts: Floats
    trials: Floats
    """The rows of which that share's measure can tell."""
    variances: Floats
    """(2, shares): a row's, as blocks of neighbouring rows show it, and were rows independent."""

    @property
    def shares(self) -> Floats:
        shares: Floats = self.counts / self.trials.clip(1)
        shares[:, VOLUME] = np.log(self.trials[:, VOLUME].clip(1))
        return shares


class Tallier:
    """Counts rows by the measures that suit one reference."""

    def __init__(self, reference: Floats, schema: Schema) -> None:
        self._relations, self.groups = Relations(reference, schema), schema.groups
        self.measures = measures_of(schema, reference, self._relations)
        sizes = np.array([measure.size for measure in self.measures])
        most = _MAX_CELLS // int(sizes.sum()) // max(len(schema.by), 1)
        self.segments = Segments(reference, schema, most)
        self.starts, self.owners = sizes.cumsum() - sizes, np.repeat(np.arange(len(sizes)), sizes)
        """The first share of each measure, and the measure of each share."""
        # Every measure gets its levels, and one before them for -1.
        cumulative = np.array([measure.is_cumulative for measure in self.measures])
        self._ends = np.cumsum(sizes + cumulative + 1)
        self._zeros = self._ends - sizes - cumulative
        within = np.arange(len(self.owners)) - self.starts[self.owners]
        self._from = (self._zeros + cumulative)[self.owners] + within
        self._to = np.where(cumulative[self.owners], self._ends[self.owners], self._from + 1)
        self.columns = _firsts([measure.column or measure for measure in self.measures])
        self.families = _firsts([measure.family for measure in self.measures])
        """For each measure, the first one of its column, and the first of its family."""
        pairs = list(zip(self.starts, self.measures, strict=True))
        self.alarming = np.array([start + i for start, each in pairs for i in each.alarming])
        self.rises_only = np.array([each.rises_only for each in self.measures])[self.owners]
        by = np.array([None, *(segment.column for segment in self.segments.names)])
        # A segment's own column says nothing within it.
        self._counts = (by[:, None] != [each.column or "" for each in self.measures])[
            :, self.owners
        ]
        self._by = by
        self.others = {column: stratum for stratum, column in enumerate(by) if column}
        """For each `by` column, the stratum of its rare, new and missing values."""
        # One that the reference hardly has holds rows of which nothing can be expected.
        rows = np.bincount(self.segments(reference).ravel(), minlength=len(self.segments))
        self._counts[1:] &= rows[:, None] > FEW_ROWS

        again, _ = repeated(reference, None, np.zeros(0, np.uint64))
        self.reference = self.sample(Rows(reference), again, np.zeros_like(again))
        tally = self(self.reference)
        self.usual_burstiness = self.burstiness(tally)
        self.usual = tally.shares
        """What the reference says of each share."""
        for start, each in pairs:
            self.usual[:, start] = each.usual(self.usual[:, start], len(reference))

    def sample(self, rows: Rows, repeated: Bools, stray: Bools) -> Sample:
        return Sample(rows.values, self._relations(rows.values), repeated, stray, rows.unseen)

    def __call__(self, rows: Sample, volume: int = 0) -> Tally:
        """`volume` is the number of rows in the period, if this window ends a whole one."""
        levels = np.array([measure.levels(rows) for measure in self.measures])
        levels += self._zeros[:, None]
        size, strata = len(rows.values), len(self.segments) + 1
        blocks = self._counted(levels, np.arange(size) * _BLOCKS // size, _BLOCKS)
        counted = np.zeros((2, strata, len(self.owners)))
        for own in self.segments(rows.values):
            counted += self._counted(levels, own + 1, strata)
        counted[:, WHOLE] = blocks.sum(axis=1)
        counts, trials = counted * self._counts
        share = counts[WHOLE] / trials[WHOLE].clip(1)
        between = np.sum((blocks[0] - share * blocks[1]) ** 2 / blocks[1].clip(1), axis=0)
        counts[:, VOLUME] = trials[:, VOLUME] = 0
        trials[WHOLE, VOLUME] = volume
        return Tally(counts, trials, np.array([between / (_BLOCKS - 1), share * (1 - share)]))

    def _counted(self, levels: Ints, groups: Ints, count: int) -> Floats:
        """(2, groups, shares): the counts and the trials of each group of rows."""
        width = int(self._ends[-1])
        found = np.bincount((levels + groups * width).ravel(), minlength=count * width)
        below = np.zeros((count, width + 1))
        below[:, 1:] = found.reshape(count, width).cumsum(axis=1)
        trials = (below[:, self._ends] - below[:, self._zeros])[:, self.owners]
        return np.array([below[:, self._to] - below[:, self._from], trials])

    def burstiness(self, tally: Tally) -> Floats:
        """For each measure: its column's variance between blocks, over that of independent rows."""
        shown, due = (np.bincount(self.columns[self.owners], each) for each in tally.variances)
        return (shown / (due + TINY))[self.columns]

    def span(self, measure: int) -> slice:
        """Where its shares lie."""
        return slice(self.starts[measure], self.starts[measure] + self.measures[measure].size)

    def siblings(self, stratum: int) -> list[int]:
        """The segments of its column, itself among them."""
        return [int(each) for each in np.flatnonzero(self._by == self._by[stratum])]

    def within(self, values: Floats, stratum: int) -> Bools:
        if stratum == WHOLE:
            return np.ones(len(values), bool)
        return np.asarray((self.segments(values) == stratum - 1).any(axis=0))


def _firsts(keys: list[Hashable]) -> Ints:
    firsts: dict[Hashable, int] = {}
    return np.array([firsts.setdefault(key, i) for i, key in enumerate(keys)])
