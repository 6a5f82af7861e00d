"""A seeded sample of a table's rows, of a bounded size. Samples of pieces add up."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from osdre.arrays import Bools, Floats, Ints
from osdre.tables.convert import lists
from osdre.tables.convert.stacking import stack
from osdre.tables.messages import RowError
from osdre.tables.read.sources import Place, Source

MAX_ROWS, MAX_CELLS = 500_000, 20_000_000
_SLACK = 1.25
"""A sample is thinned only once it is this much too large, since that copies it."""


class Drawn(NamedTuple):
    """Some of a table's rows, in their order, or all of them."""

    table: pa.Table
    numbers: Ints
    rows: int
    """Of the whole table."""

    @classmethod
    def whole(cls, table: pa.Table) -> Self:
        return cls(table, np.arange(len(table)), len(table))

    @property
    def is_whole(self) -> bool:
        return len(self.table) == self.rows

    @contextmanager
    def renumbering(self) -> Iterator[None]:
        """Make an error about one of its rows name the row of the whole table."""
        try:
            yield
        except RowError as error:
            if error.table is None:
                error.row = int(self.numbers[error.row])
            raise


class _Part(NamedTuple):
    """Some rows, each with its number and its key."""

    table: pa.Table
    numbers: Ints
    keys: Floats

    def under(self, rate: float) -> "_Part":
        if len(kept := np.flatnonzero(self.keys < rate)) == len(self.keys):
            return self
        return _Part(self.table.take(kept), self.numbers[kept], self.keys[kept])


@dataclass(frozen=True)
class Sample:
    """Each row has a random key from 0 to 1. Those under the `rate` are kept."""

    parts: tuple[_Part, ...]
    rows: int
    eligible: int
    most: int
    rate: float

    @classmethod
    def of(cls, table: pa.Table, place: Place, seed: int = 0, among: Bools | None = None) -> Self:
        """The keys follow from the rows' places, and not from how the table is cut into pieces."""
        bits = np.random.PCG64([seed, place.partition]).advance(place.first)
        keys = np.random.Generator(bits).random(rows := len(table))
        if among is not None:
            keys[~among] = 1
        eligible = rows if among is None else int(among.sum())
        read = (column for column in table.columns if column.type != pa.null())
        most = min(MAX_ROWS, MAX_CELLS // max(sum(map(lists.width, read)), 1))
        # No partition sees the others, so each sends only its likely share.
        rate = min(most / max(place.total * eligible / max(rows, 1), 1), 1)
        part = _Part(table, np.arange(rows), keys).under(rate)
        return cls((part,), rows, eligible, most, rate)

    def __add__(self, other: "Sample") -> "Sample":
        eligible, most = self.eligible + other.eligible, min(self.most, other.most)
        rate = min(self.rate, other.rate, most / max(eligible, 1))
        new = (each.under(rate) for each in other.parts)
        moved = (each._replace(numbers=each.numbers + self.rows) for each in new)
        parts = (*self.parts, *(each for each in moved if len(each.keys)))
        both = Sample(parts, self.rows + other.rows, eligible, most, rate)
        return both._thinned() if sum(len(x.keys) for x in parts) > _SLACK * most else both

    def drawn(self) -> Drawn:
        tables, numbers, _ = zip(*self._thinned().parts, strict=True)
        table = stack([each for each in tables if len(each)] or tables)
        return Drawn(table.combine_chunks(), np.concatenate(numbers), self.rows)

    def _thinned(self) -> "Sample":
        rate = min(self.rate, self.most / max(self.eligible, 1))
        return replace(self, parts=tuple(each.under(rate) for each in self.parts), rate=rate)


def draw(source: Source, seed: int = 0) -> Drawn:
    if source.small is not None:
        return Drawn.whole(source.small)
    return source.total(lambda piece, place: Sample.of(piece, place, seed)).drawn()
