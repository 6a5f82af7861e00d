"""A batch as a monitor's rules see it."""

from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

from osdre.arrays import Ints
from osdre.errors import OsdreError
from osdre.rules.rulebook import Examined, Rulebook
from osdre.tables.convert.cells import TEXTS, simplify
from osdre.tables.convert.coercion import Faults
from osdre.tables.names import fold

_MANY_ROWS = 10_000
"""Fewer are tested in about the time that it takes to hand them to a thread."""


@dataclass(frozen=True)
class RuledRows:
    """The columns of a batch that rules read or quote, with their cells as they came."""

    book: Rulebook
    excerpt: pa.Table
    _started: list[Future[Examined]] = field(default_factory=list, init=False)

    @classmethod
    def of(cls, table: pa.Table, book: Rulebook, faults: Faults) -> Self | None:
        """None if no rule reads a column. A bad cell that was kept is missing for rules too."""
        if not book.names:
            return None
        excerpt = book.excerpt(table)
        bad = {fold(name): cells.mask for name, cells in faults.bad.items()}
        for i, name in enumerate(excerpt.column_names if bad else ()):
            if name in book.names and fold(name) in bad:
                with suppress(pa.ArrowException):  # from a type that has no nulls to put in
                    cells = pc.if_else(bad[fold(name)], None, excerpt.column(i))
                    excerpt = excerpt.set_column(i, name, cells)
        return cls(book, excerpt)

    def start_examining(self) -> None:
        """Have a large batch tested on another core, while the monitor does its other work."""
        if len(self.excerpt) >= _MANY_ROWS and not self._started:
            pool = ThreadPoolExecutor(1)
            self._started.append(pool.submit(self.book.examine, self.excerpt))
            pool.shutdown(wait=False)

    @cached_property
    def examined(self) -> Examined:
        return self._started[0].result() if self._started else self.book.examine(self.excerpt)

    def take(self, places: Ints | slice) -> Self:
        return replace(self, excerpt=_at(self.excerpt, places))

    def kept_beside(self, kept: pa.Table, places: Ints | slice) -> pa.Table:
        """The table that a monitor keeps of some rows, with the columns that only rules read."""
        present = set(self.excerpt.column_names) - set(kept.column_names)
        for name in (name for name in self.book.others if name in present):
            if (cells := keepable(name, _at(self.excerpt[name], places))) is not None:
                kept = kept.append_column(name, cells)
        return kept


def keepable(name: str, cells: pa.ChunkedArray) -> pa.Array | None:
    """A column that the model does not read, as a monitor keeps it. Lists are not kept."""
    with suppress(OsdreError):
        return _in_a_common_type(cells if cells.type in TEXTS else simplify(name, cells))
    return None


def _at(cells: pa.Table | pa.ChunkedArray, places: Ints | slice) -> pa.Table | pa.ChunkedArray:
    return cells[places] if isinstance(places, slice) else cells.take(places)


def _in_a_common_type(cells: pa.Array) -> pa.Array:
    """So that the batches of senders that write a column differently can be joined."""
    if pa.types.is_timestamp(cells.type):
        return cells.cast(pa.timestamp("us", "UTC"), safe=False)
    if pa.types.is_floating(cells.type):
        return cells.cast(pa.float64())
    is_text = cells.type in (*TEXTS, pa.uint64())
    return cells.cast(pa.string() if is_text else pa.int64())
