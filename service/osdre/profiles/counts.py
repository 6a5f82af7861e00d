"""A window as counts: each share of each metric, in all its rows and in each segment."""

import json
import zlib
from collections.abc import Collection, Hashable, Mapping
from typing import NamedTuple

import numpy as np

from osdre.arrays import Bools, Floats, Ints
from osdre.drift.features.segments import Segments
from osdre.model.manifest import Manifest
from osdre.profiles.batch import Batch
from osdre.profiles.metrics import METRICS, Basis, MetricRows
from osdre.profiles.profile import Profile, Totals
from osdre.profiles.relations import Relations
from osdre.profiles.repeats import repeated
from osdre.profiles.strata import MAX_WATCHED_VALUES, watched_columns
from osdre.stats.linear import FEW_ROWS, TINY
from osdre.tables.convert.text.vocabulary import Vocabulary
from osdre.tables.convert.text.words import Terms
from osdre.tables.schema import Rows

WHOLE = 0
"""The stratum of all rows. Segment i is stratum i + 1."""
VOLUME, REPEATS = 0, 1
"""The first two metrics, and their shares."""
BLOCKS = 16
_MAX_CELLS = 100_000
"""Of strata by shares, each kept for every hour of the week. Past it, small segments are pooled."""
_CACHED_ROWS = 32_768
"""So many rows of one column stay in the processor's cache while they are counted."""


class MetricCounts(NamedTuple):
    """What the metrics count in one window."""

    counts: Floats
    """(strata, shares): the rows that are in each share."""
    trials: Floats
    """(strata, shares): the rows of which that share's metric can tell."""
    variances: Floats
    """(2, shares): a row's, as blocks of neighbouring rows show it, and were rows independent."""
    weights: Floats
    """(shares): how many of the window's rows each counted row stands for."""

    @property
    def shares(self) -> Floats:
        shares: Floats = self.counts / self.trials.clip(1)
        shares[:, VOLUME] = np.log(self.trials[:, VOLUME].clip(1))
        return shares


class Layout(NamedTuple):
    """What the rows and columns of an array of (strata, shares) stand for, by stable keys."""

    strata: list[str]
    metrics: list[str]
    sizes: list[int]
    """The number of shares of each metric."""


class MetricSet:
    """The metrics that suit one table of rows, the `Basis`, and the counting of rows by them."""

    def __init__(
        self, reference: Floats, schema: Manifest, words: Mapping[str, Vocabulary]
    ) -> None:
        self.schema, self._relations = schema, Relations(reference, schema)
        basis = Basis(schema, reference, self._relations, words)
        self.metrics = [metric for kind in METRICS for metric in kind.of(basis)]
        sizes = np.array([metric.size for metric in self.metrics])
        self.segments = _segments(reference, schema, _MAX_CELLS // int(sizes.sum()))
        """Those of the `by` columns or, if there are none, of columns that it has chosen."""
        keys = [metric.key(basis) for metric in self.metrics]
        self.layout = Layout(self._keys_of_strata(), keys, sizes.tolist())
        self.starts, self.owners = sizes.cumsum() - sizes, np.repeat(np.arange(len(sizes)), sizes)
        """The first share of each metric, and the metric of each share."""
        self._lay_out_levels(sizes)
        self.columns = _firsts([metric.column or metric for metric in self.metrics])
        self.families = _firsts([metric.family for metric in self.metrics])
        """For each metric, the first one of its column, and the first of its family."""
        pairs = list(zip(self.starts, self.metrics, strict=True))
        self.alarming = np.array([start + i for start, each in pairs for i in each.alarming])
        self.rises_only = np.array([each.rises_only for each in self.metrics])[self.owners]
        self.comes_in_bursts = np.array([x.comes_in_bursts for x in self.metrics])[self.owners]
        self.memories = np.array([each.memory for each in self.metrics], np.float32)[self.owners]
        self._lay_out_strata(reference)

        unmarked = np.zeros(len(reference), bool)
        rows = self.rows(Rows(reference), unmarked, unmarked)
        rows = rows._replace(terms={name: each.terms for name, each in words.items()})
        again, _ = repeated(self.identities(rows), None, np.zeros(0, np.uint64))
        self.reference = rows._replace(repeated=again)
        counts = self.count(self.reference)
        self.usual_burstiness = self.burstiness(counts)
        self.usual = counts.shares
        """What the basis says of each share."""
        for start, each in pairs:
            self.usual[:, start] = each.usual(self.usual[:, start], len(reference))

    def _keys_of_strata(self) -> list[str]:
        keys = [json.dumps([each.column, each.value]) for each in self.segments.names]
        # A chosen column pools more of its values than it would as a `by` column.
        for column, number in self.segments.others.items():
            if column not in self.schema.by:
                keys[number] = json.dumps([column, None])
        return ["", *keys]

    def _lay_out_levels(self, sizes: Ints) -> None:
        """All metrics' levels lie in one row. Each metric has one more, before its own, for -1."""
        cumulative = np.array([metric.is_cumulative for metric in self.metrics])
        self._ends = np.cumsum(sizes + cumulative + 1)
        self._zeros = self._ends - sizes - cumulative
        within = np.arange(len(self.owners)) - self.starts[self.owners]
        self._from = (self._zeros + cumulative)[self.owners] + within
        self._to = np.where(cumulative[self.owners], self._ends[self.owners], self._from + 1)
        # Totals are by segment, so those that were counted in other segments must not be used.
        strata = zlib.crc32("".join(self.layout.strata).encode())
        self.exact = {
            f"{key} {strata}": number
            for number, key in enumerate(self.layout.metrics)
            if self.metrics[number].is_exact
        }
        """The numbers of the metrics that have totals, by the keys of those."""

    def _lay_out_strata(self, reference: Floats) -> None:
        self._by = np.array([None, *(segment.column for segment in self.segments.names)])
        self.others: dict[str | None, int] = {
            column: number + 1 for column, number in self.segments.others.items()
        }
        """For each column that has strata, the stratum of its rare, new and missing values."""
        # A segment's own column says nothing within it.
        is_other_column = self._by[:, None] != [each.column or "" for each in self.metrics]
        is_other_column[1:] &= [each.is_segmented for each in self.metrics]
        self._is_counted = is_other_column[:, self.owners]
        # A segment that the basis hardly has holds rows of which nothing can be expected.
        rows = np.bincount(self.segments(reference).ravel(), minlength=len(self.segments))
        self._is_counted[1:] &= rows[:, None] > FEW_ROWS

    def rows(self, rows: Rows, repeated: Bools, stray: Bools) -> MetricRows:
        at_odds = self._relations(rows.values)
        terms = {name: Terms.of(texts) for name, texts in rows.texts.items()}
        return MetricRows(rows.values, at_odds, repeated, stray, rows.unseen, terms, rows.texts)

    def identities(self, rows: MetricRows) -> Floats:
        """The values by which a repeated row is known. A text is one column, of its words too.

        Many texts have one shape, and would pass for copies of each other.
        """
        if not (texts := self.schema.texts):
            return rows.values
        columns = [rows.values[:, : min(own[0] for own in texts.values())]]
        for name, own in texts.items():
            words = rows.terms[name].fingerprints() if name in rows.terms else 0
            columns.append((words + rows.values[:, own].sum(axis=1))[:, None])
        return np.hstack(columns)

    def identity_columns(self, names: Collection[str | None]) -> list[int]:
        """Where some of the user's columns begin among the `identities`."""
        places, place = [], 0
        for name, own in self.schema.groups.items():
            if name in names:
                places.append(place)
            place += 1 if name in self.schema.texts else len(own)
        return places

    def totals(self, values: Floats) -> Totals:
        """The exact metrics' counts of rows that are bound to the `schema`."""
        strata, nothing = len(self.layout.strata), np.zeros(0, bool)
        widths = {key: self._ends[i] - self._zeros[i] + 1 for key, i in self.exact.items()}
        totals = {key: np.zeros((strata, width), np.int64) for key, width in widths.items()}
        for start in range(0, len(values), _CACHED_ROWS):
            part = values[start : start + _CACHED_ROWS]
            rows = MetricRows(part, np.zeros(0, int), nothing, nothing, {}, {}, {})
            groupings = self.segments(part) + 1 if strata > 1 else np.zeros((1, len(part)), int)
            for key, number in self.exact.items():
                levels = self.metrics[number].levels(rows)
                for groups in groupings:
                    totals[key] += _cross_table(groups, levels, totals[key].shape)
        if strata > 1:
            for counts in totals.values():
                counts[WHOLE] = counts[self.siblings(1)].sum(axis=0)
        return totals

    def totals_of_batch(self, batch: Batch) -> Totals:
        """There are none of rows that came with other columns."""
        if not self.schema.groups.keys() <= set(batch.table.column_names):
            return {}
        return self.totals(batch.coerced(self.schema).values)

    def count(
        self,
        rows: MetricRows,
        profile: Profile | None = None,
        volume: int = 0,
        unknown: Collection[str | None] = (),
    ) -> MetricCounts:
        """Count the `rows` of a `profile`'s sample, and take its totals where it has them.

        `volume` is the number of rows in the period, if this window ends a whole one. Nothing is
        counted in the `unknown` columns.
        """
        levels = np.array([metric.levels(rows) for metric in self.metrics], int)
        levels += self._zeros[:, None]
        size, strata = len(rows.values), len(self.layout.strata)
        by_block = self._histogram(levels, np.arange(size) * BLOCKS // max(size, 1), BLOCKS)
        by_stratum = np.zeros((strata, by_block.shape[1]))
        for own in self.segments(rows.values):
            by_stratum += self._histogram(levels, own + 1, strata)
        by_stratum[WHOLE] = by_block.sum(axis=0)

        weights = np.full(len(self.metrics), profile.rows / max(size, 1) if profile else 1.0)
        weights[VOLUME] = 1
        for key in self.exact.keys() & (profile.totals.keys() if profile else ()):
            number = self.exact[key]
            assert profile
            by_stratum[:, self._zeros[number] - 1 : self._ends[number]] = profile.totals[key]
            weights[number] = 1

        is_known = np.array([metric.column not in unknown for metric in self.metrics])
        counts, trials = self._shares(by_stratum) * (self._is_counted & is_known[self.owners])
        counts[:, VOLUME] = trials[:, VOLUME] = 0
        trials[WHOLE, VOLUME] = volume * is_known[VOLUME]
        return MetricCounts(counts, trials, self._variances(by_block), weights[self.owners])

    def segment_rows(self, profile: Profile) -> dict[tuple[str, str], int]:
        """The rows of each segment, by its column and value, if the profile's totals show them."""
        key = next((key for key in self.exact if key in profile.totals), None)
        if key is None:
            return {}
        rows = profile.totals[key][1:].sum(axis=1).tolist()
        return {(s.column, s.value): n for s, n in zip(self.segments.names, rows, strict=True)}

    def _histogram(self, levels: Ints, groups: Ints, count: int) -> Ints:
        width = int(self._ends[-1])
        found = np.bincount((levels + groups * width).ravel(), minlength=count * width)
        return found.reshape(count, width)

    def _shares(self, histogram: Floats | Ints) -> Floats:
        """(2, groups, shares): the counts and the trials of each group of rows."""
        below = np.zeros((len(histogram), histogram.shape[1] + 1))
        below[:, 1:] = histogram.cumsum(axis=1)
        trials = (below[:, self._ends] - below[:, self._zeros])[:, self.owners]
        return np.array([below[:, self._to] - below[:, self._from], trials])

    def _variances(self, by_block: Ints) -> Floats:
        counts, trials = self._shares(by_block)
        share = counts.sum(axis=0) / trials.sum(axis=0).clip(1)
        between = np.sum((counts - share * trials) ** 2 / trials.clip(1), axis=0)
        return np.array([between / (BLOCKS - 1), share * (1 - share)])

    def burstiness(self, counts: MetricCounts) -> Floats:
        """For each metric: its column's variance between blocks, over that of independent rows."""
        shown, due = map(self.by_column, counts.variances)
        return shown / (due + TINY)

    def by_column(self, values: Floats) -> Floats:
        """For each metric, the sum of some values over all the shares of its column."""
        return np.asarray(np.bincount(self.columns[self.owners], values)[self.columns], float)

    def shares_by_group(self, metric: int, levels: Ints, groups: Ints, count: int) -> Floats:
        """(2, groups, shares): one metric's counts and trials in so many groups of rows."""
        own = self.metrics[metric]
        table = _cross_table(groups, levels, (count, own.size + own.is_cumulative + 1))[:, 1:]
        trials = table.sum(axis=1, keepdims=True)
        counts = trials - table.cumsum(axis=1)[:, :-1] if own.is_cumulative else table
        return np.array([counts, np.broadcast_to(trials, counts.shape)], np.float32)

    def span(self, metric: int) -> slice:
        """Where a metric's shares lie."""
        return slice(self.starts[metric], self.starts[metric] + self.metrics[metric].size)

    def siblings(self, stratum: int) -> list[int]:
        """The segments of a stratum's column, itself among them."""
        return [int(each) for each in np.flatnonzero(self._by == self._by[stratum])]

    def within(self, values: Floats, stratum: int) -> Bools:
        if stratum == WHOLE:
            return np.ones(len(values), bool)
        return np.asarray((self.segments(values) == stratum - 1).any(axis=0))


def _segments(reference: Floats, schema: Manifest, room: int) -> Segments:
    """The segments that are strata, of which there is `room` for about so many."""
    if schema.by:
        return Segments(reference, schema, room // len(schema.by))
    columns = watched_columns(reference, schema)
    for most in range(MAX_WATCHED_VALUES, 0, -1):
        if len(segments := Segments(reference, schema, most, columns)) <= room:
            return segments
    return Segments(reference, schema)


def _cross_table(groups: Ints, levels: Ints, shape: tuple[int, ...]) -> Ints:
    """The rows of each group at each level, of which the first is -1."""
    if shape[0] == 1 and not levels.any():  # as for the gaps of most columns
        return np.eye(1, shape[1], 1, int) * len(levels)
    cells = levels + 1 if shape[0] == 1 else groups * shape[1] + 1 + levels
    return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)


def _firsts(keys: list[Hashable]) -> Ints:
    firsts: dict[Hashable, int] = {}
    return np.array([firsts.setdefault(key, i) for i, key in enumerate(keys)])
