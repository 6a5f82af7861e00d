"""A stream's latest rows, wherever they are: in the store, or in the batch at hand."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from osdre.arrays import Floats, Ints, chosen
from osdre.profiles.batch import Batch
from osdre.schemas.naming import MIN_NAMED_ROWS
from osdre.tables import Rows, Schema
from osdre.tables.convert.binding import UNSEEN_LETTERS
from osdre.tables.convert.categories import Labelled

MAX_SAMPLE_CELLS = 4_000_000
"""32 MB as numbers. The largest window is whole up to 40 columns."""
_LOOSE_PARTS = 64
"""An earlier release stored each batch apart, and a table of one row costs far more than it."""

Stored = Callable[[int, int], Iterable[Batch]]
"""Gives the rows from a first up to an end, in consecutive parts of any size."""


@dataclass(frozen=True)
class Sample:
    """A stretch of a stream or, if that is too large to hold, some of its rows, in order."""

    batch: Batch
    numbers: Ints
    """The place in the stream of each row of `batch`."""
    start: int
    all_times: Floats
    """Of every row of the stretch, from `start` on."""

    def bound(self, schema: Schema) -> Rows:
        return replace(self.batch.bound(schema), times=self.batch.times, numbers=self.numbers)

    def without_rare_names(self, rows: Rows) -> Rows:
        """Its bound `rows`, with no name for a new category that only a few of them have.

        Such a value may be a cell of another column, like an address, and must not reach a pager.
        """
        unseen = {}
        for column, names in rows.unseen.items():
            counts = Labelled.read(column, self.batch.table[column]).counts()
            common = {name[:UNSEEN_LETTERS] for name in counts if counts[name] >= MIN_NAMED_ROWS}
            unseen[column] = [name if name in common else "" for name in names]
        return replace(rows, unseen=unseen)

    def last(self, rows: int) -> "Sample":
        """Of a stretch that is whole."""
        batch, numbers = self.batch[-rows:], self.numbers[-rows:]
        return Sample(batch, numbers, int(numbers[0]), batch.times)


@dataclass
class Recent:
    """Reads stretches of a stream, one stored part at a time."""

    stored: Stored
    first_new: int
    new: Batch
    """The rows from `first_new` on, which are not stored yet."""

    def whole(self, start: int, end: int) -> Sample:
        return self._read(start, end, end - start)

    def sample(self, start: int, end: int, schema: Schema) -> Sample:
        """Which rows it has depends only on the length of the stretch."""
        return self._read(start, end, MAX_SAMPLE_CELLS // len(schema.columns))

    def _read(self, start: int, end: int, most: int) -> Sample:
        places, first = chosen(end - start, most), 0
        joined, loose, times = [], [], []
        for part in self._parts(start, end):
            low, high = np.searchsorted(places, [first, first + len(part)])
            loose.append(part if high - low == len(part) else part.take(places[low:high] - first))
            times.append(part.times.copy())  # or it would hold the whole part in memory
            first += len(part)
            if len(loose) == _LOOSE_PARTS:
                batch, loose = Batch.join(loose), []
                joined.append(Batch(batch.table.combine_chunks(), batch.times))
        return Sample(Batch.join(joined + loose), start + places, start, np.concatenate(times))

    def _parts(self, start: int, end: int) -> Iterator[Batch]:
        if start < self.first_new:
            yield from self.stored(start, min(end, self.first_new))
        if end > self.first_new:
            yield self.new[max(start - self.first_new, 0) : end - self.first_new]
