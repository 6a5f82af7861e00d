"""What a fault is: which rows it reaches, and what it does to them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.random import Generator

from osdre.arrays import Bools, Ints
from osdre.tables.convert.lists import from_matrix

CellChange = Callable[[Any, Generator], Any]
"""Gives new values for an array of cells, or one value for all of them."""


def emptied(cells: Any, rng: Generator) -> float:
    """The change that makes cells missing."""
    return np.nan


def shuffled(cells: Any, rng: Generator) -> Any:
    """The change that gives each cell the value of another row, as a wrong join does."""
    return rng.permutation(np.asarray(cells))


def replaced_by(value: float | str) -> CellChange:
    """A change that gives all cells one value."""
    return lambda cells, rng: value


def multiplied_by(factor: float) -> CellChange:
    """A change of unit."""
    return lambda cells, rng: cells * factor


def rounded_to(step: float) -> CellChange:
    """A change that rounds numbers to multiples of a step."""
    return lambda cells, rng: np.round(cells / step) * step


def prefixed_with(letters: str) -> CellChange:
    """A change that renames categories. No cell may be missing."""
    return lambda cells, rng: letters + cells


def rewritten(change: Callable[[str], str]) -> CellChange:
    """A change of each text that is not missing."""
    return lambda cells, rng: [text and change(text) for text in cells]


class Reach(NamedTuple):
    """The rows that a fault hits. They are drawn at random, from all rows or from a segment's."""

    share: float = 1
    segment: tuple[str, str] | None = None
    """A column of categories, and the one that those rows have."""
    how_many: int | None = None
    """A number of rows, in the place of a share."""

    def rows(self, table: Any, rng: Generator) -> Bools:
        """For each row of an Arrow table or a data frame, whether it is hit."""
        draws = rng.random(len(table))
        is_inside = np.ones(len(table), bool)
        if self.segment:
            column, value = self.segment
            is_inside = np.asarray(table[column], object) == value
        if self.how_many is None:
            return is_inside & (draws < self.share)
        inside = np.flatnonzero(is_inside)
        is_hit = np.zeros(len(table), bool)
        is_hit[inside[np.argsort(draws[inside])[: self.how_many]]] = True
        return is_hit


_ALL_ROWS = Reach()


class Broken(NamedTuple):
    """A table with a fault in it."""

    table: pa.Table
    origins: Ints
    """For each row, the place that it had before."""


@dataclass(frozen=True)
class Fault:
    """One way in which rows can break.

    >>> in_cents = Fault("cents in 10% of rows", "price", multiplied_by(100), Reach(0.1))
    >>> lost = Fault("half the rows lost", None, reach=Reach(0.5), copies=0)
    """

    name: str
    """In plain words, with its size."""
    column: str | None
    """Where an incident should open. None is whole rows."""
    change: CellChange | None = None
    """What becomes of that column's cells, in the rows that are hit."""
    reach: Reach = _ALL_ROWS
    copies: int = 1
    """How many times each of those rows comes."""

    def put(self, table: pa.Table, rng: Generator) -> Broken | None:
        """Break a table that is in the form of a `Batch`'s. It is None if nothing would change."""
        is_hit = self.reach.rows(table, rng)
        origins = np.repeat(np.arange(len(table)), np.where(is_hit, self.copies, 1))
        broken = table
        if self.column is not None and self.change:
            cells = _changed(table[self.column], is_hit, self.change, rng)
            broken = table.set_column(table.column_names.index(self.column), self.column, cells)
        if len(origins) != len(table):
            broken = broken.take(origins)
        return None if broken.equals(table) else Broken(broken, origins)


def _changed(
    column: pa.ChunkedArray, is_hit: Bools, change: CellChange, rng: Generator
) -> pa.Array:
    is_list = pa.types.is_large_list(column.type)
    cells = _matrix(column) if is_list else column.to_numpy().copy()
    with np.errstate(over="ignore"):
        cells[is_hit] = change(cells[is_hit], rng)
    return from_matrix(cells) if is_list else pa.array(cells, column.type, from_pandas=True)


def _matrix(lists: pa.ChunkedArray) -> Any:
    """Lists of one length as the rows of a matrix. One that is missing is a row of NaN."""
    is_present = lists.is_valid().to_numpy()
    width = pc.max(pc.list_value_length(lists)).as_py() or 1
    matrix = np.full((len(lists), width), np.nan)
    matrix[is_present] = pc.list_flatten(lists).to_numpy().reshape(-1, width)
    return matrix
