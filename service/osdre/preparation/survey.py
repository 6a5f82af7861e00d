"""A second pass over a reference that was typed from a sample of its rows.

It checks every cell and counts every category. Of ordered rows it takes unbroken stretches, in
place of the sample.
"""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from osdre.arrays import Floats
from osdre.drift.testing.calibration import MIN_STRETCHES
from osdre.order import HEAD_ROWS
from osdre.tables import Schema, bind, read_times
from osdre.tables.convert.binding import pick
from osdre.tables.convert.categories import Labelled
from osdre.tables.infer.caller import TRAINING
from osdre.tables.infer.column import as_categories
from osdre.tables.limits import MAX_CATEGORIES
from osdre.tables.read.samples import Drawn, Sample
from osdre.tables.read.sources import Place, Source


@dataclass(frozen=True)
class Survey:
    """What all the rows show, beyond a sample."""

    categories: dict[str, Counter[str]]
    head: pa.Table | None
    """The first rows, which are neighbours."""
    stretches: Sample | None

    @classmethod
    def of(cls, source: Source, drawn: Drawn, schema: Schema, seed: int) -> "Survey":
        bounds = _stretches(drawn, schema) if schema.ordered else None

        def summarise(piece: pa.Table, place: Place) -> "Survey":
            bind(piece, schema)  # which checks every cell
            stretches = None
            if bounds is not None:
                numbers = place.offset + place.first + np.arange(len(piece))
                is_inside = bounds.searchsorted(_order(piece, numbers, schema), "right") % 2 == 1
                stretches = Sample.of(piece, place._replace(total=0), seed, is_inside)
            is_first = place.offset + place.first == 0 and len(piece)
            head = piece.take(np.arange(min(len(piece), HEAD_ROWS))) if is_first else None
            return cls(_categories(piece, schema), head, stretches)

        return source.total(summarise)

    def __add__(self, other: "Survey") -> "Survey":
        for name, counts in self.categories.items():
            counts.update(other.categories[name])
            if len(counts) > MAX_CATEGORIES:
                as_categories(name, counts, TRAINING)  # which refuses them
        stretches = self.stretches and other.stretches and self.stretches + other.stretches
        return Survey(self.categories, other.head if self.head is None else self.head, stretches)


def with_categories(schema: Schema, *sides: dict[str, Counter[str]]) -> Schema:
    """Its own stay, since they may be another table's."""
    columns = list(schema.columns)
    for i in schema.positions("categorical"):
        name, counts = columns[i].name, Counter(columns[i].categories)
        found = as_categories(name, sum((side[name] for side in sides), counts), TRAINING)
        columns[i] = columns[i].model_copy(update={"categories": found.categories})
    return schema.model_copy(update={"columns": tuple(columns)})


def _categories(table: pa.Table, schema: Schema) -> dict[str, Counter[str]]:
    return {
        name: Labelled.read(name, cells).counts()
        for name, (own, cells) in pick(table, schema).items()
        if schema.columns[own[0]].kind == "categorical"
    }


def _order(table: pa.Table, numbers: np.ndarray, schema: Schema) -> Floats:
    if schema.time is None or not len(table):
        return numbers.astype(float)
    return read_times(table, schema.time, schema.time_unit, schema.day_first)


def _stretches(drawn: Drawn, schema: Schema) -> Floats:
    """The start and the end of each. Together they hold about as many rows as the sample."""
    order = np.sort(_order(drawn.table, drawn.numbers, schema))
    length = max(int(0.9 * len(order) ** 2 / drawn.rows / MIN_STRETCHES), 1)
    starts = np.linspace(0, len(order) - 1 - length, MIN_STRETCHES).astype(int)
    ends = np.nextafter(order[starts + length], np.inf)
    # Where many rows share a time, one stretch may reach into the next.
    return np.maximum.accumulate(np.column_stack([order[starts], ends]).ravel())
