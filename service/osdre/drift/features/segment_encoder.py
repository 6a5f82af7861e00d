"""Rows encoded by what is usual in their own segment.

The bins of the whole table would be too coarse for a segment that lies in a corner of it. Each
segment's columns are laid side by side as those of one wide table, so that a statistic of columns
judges all segments in one call.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from osdre.arrays import Floats, Ints
from osdre.drift.features.encoder import EncodedRows, Encoder
from osdre.drift.features.levels import LevelLayout, Levels
from osdre.drift.features.phi import STEPS
from osdre.drift.features.scores import BoundedScores
from osdre.tables.schema import Schema

_MAX_COLUMNS = 3000
"""Of all segments together. Past it, a wide table's numbers are read as principal components."""
_MAX_PRODUCTS = 200_000
"""Of two factors, in all segments together. Past it, the last factors are left out."""


@dataclass(frozen=True)
class SegmentRows:
    """Rows in the forms that segments' statistics read. Each array is (rows, `by` columns, ·)."""

    segments: Ints
    """Each row's segment, or -1 for none that is judged."""
    levels: Ints
    scores: Floats
    factors: Floats
    """Bounded scores and then indicators, each centred on the segment's reference."""

    def __len__(self) -> int:
        return len(self.segments)

    def __getitem__(self, rows: Ints | slice) -> "SegmentRows":
        return SegmentRows(*(part[rows] for part in vars(self).values()))


def members(segments: Ints) -> Iterator[tuple[int, int, Ints]]:
    """Of (rows, `by` columns) numbers: each segment that has rows, its column, and those rows."""
    for column, own in enumerate(segments.T):
        order = own.astype(np.int16).argsort(kind="stable")  # so short, they are sorted by radix
        ends = np.bincount(own + 1).cumsum()
        for segment in np.flatnonzero(np.diff(ends)).tolist():
            yield segment, column, order[ends[segment] : ends[segment + 1]]


class SegmentFit:
    """The normal scores and the levels of one segment's reference rows."""

    def __init__(self, table: Floats, numeric: Ints, ordered: bool) -> None:
        self._numeric, self._scores = numeric, BoundedScores(table[:, numeric])
        self.levels = Levels(table, np.isin(np.arange(table.shape[1]), numeric), ordered)

    def scores(self, table: Floats) -> Floats:
        return self._scores(table[:, self._numeric])


class SegmentEncoder:
    """Encodes each row once for each of its segments.

    No `by` column is read, or a change in the mix of one's segments would show in another's.
    """

    def __init__(self, encoder: Encoder, schema: Schema, values: Floats, segments: Ints) -> None:
        """`values` are the encoder's reference rows, and `segments` is (rows, `by` columns)."""
        count, owners = int(segments.max()) + 1, encoder.owners
        is_component = np.isin(owners, encoder.reduced)
        in_list = np.array([column.part_of is not None for column in schema.columns])
        is_read = ~schema.numeric | np.isin(np.arange(len(in_list)), owners[~is_component])
        if fits := count * np.sum(is_read | ~in_list) <= _MAX_COLUMNS:
            is_read |= ~in_list
        is_read[[schema.groups[name][0] for name in schema.by]] = False
        self._read = np.flatnonzero(is_read)
        self._components = np.flatnonzero(is_component & (in_list[owners] | (not fits)))
        of_lists = np.where(in_list[owners], owners, -1)[self._components]
        self.owners = np.r_[self._read, of_lists]
        """The schema's column for each of a segment's, or -1 for a component of several."""
        is_numeric = np.r_[schema.numeric[self._read], np.ones(len(of_lists))]
        self.numbers = np.flatnonzero(is_numeric)
        """Among one segment's columns."""
        self.numeric = np.flatnonzero(np.tile(is_numeric, count))
        """Among those of all segments."""

        most, steps = math.isqrt(_MAX_PRODUCTS // count), len(owners) * len(STEPS)
        self.paired_numbers = min(len(self.numbers), most)
        indicated = steps + np.flatnonzero(np.isin(encoder.factor_owners[steps:], self._read))
        self._indicators = indicated[: most - self.paired_numbers]
        self.factor_columns = np.r_[
            self.numbers[:most], self._read.searchsorted(encoder.factor_owners[self._indicators])
        ]
        """For each factor, its place among a segment's columns."""

        table, groups = self.table(values, encoder.reference), list(members(segments))
        self.fits = [SegmentFit(table[rows], self.numbers, schema.ordered) for _, _, rows in groups]
        self.levels = LevelLayout.joined([fit.levels for fit in self.fits])
        self._centres = np.zeros((count, len(self.factor_columns)), np.float32)
        self.reference = self(values, encoder.reference, segments, own=True)
        for segment, column, rows in groups:
            self._centres[segment] = self.reference.factors[rows, column].mean(axis=0, dtype=float)
            self.reference.factors[rows, column] -= self._centres[segment]

    def __call__(
        self, values: Floats, encoded: EncodedRows, segments: Ints, own: bool = False
    ) -> SegmentRows:
        table, width, paired = self.table(values, encoded), len(self.owners), self.paired_numbers
        # Rows of no segment get a level past the last.
        levels = np.full((*segments.shape, width), self.levels.size, np.int32)
        scores = np.zeros((*segments.shape, len(self.numbers)), np.float32)
        for segment, column, rows in members(segments):
            fit, part = self.fits[segment], table.take(rows, axis=0)
            first = self.levels.first[segment * width]
            scores[rows, column] = own_scores = fit.scores(part)
            levels[rows, column] = fit.levels(part, own_scores, own) + first
        factors = np.empty((*segments.shape, len(self.factor_columns)), np.float32)
        factors[..., :paired] = np.tanh(scores[..., :paired])
        factors[..., paired:] = encoded.factors[:, None, self._indicators]
        factors -= self._centres.take(segments, axis=0)
        return SegmentRows(segments, levels, scores, factors)

    def table(self, values: Floats, encoded: EncodedRows) -> Floats:
        """The columns that a segment is judged on."""
        table = values.take(self._read, axis=1)
        if not len(self._components):
            return table
        return np.hstack([table, encoded.coordinates[:, self._components]])
