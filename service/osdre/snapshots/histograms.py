"""Rows counted in bins that the reference has fixed. Counts add, and so can stand in for rows."""

import math
import zlib
from collections import Counter
from collections.abc import Callable
from itertools import pairwise
from typing import Literal, Self

import numpy as np
from pydantic import BaseModel, TypeAdapter

from osdre.arrays import Floats, strided
from osdre.schemas.naming import MAX_COUNTED_NAMES
from osdre.tables.convert.binding import UNSEEN_NAMED
from osdre.tables.schema import UNSEEN, Rows, Schema

MAX_BARS = 10
"""Categories, or distinct numbers, that get a bar each."""
_MAX_BINS = 24
_TAIL = 0.01
"""The share of the reference that may lie past each end of a histogram, in an open bin."""
_MAX_VECTORS = 5000


class Binning(BaseModel, frozen=True):
    """One column's bins. After those of its form comes one for other values, and one for gaps."""

    column: str
    form: Literal["ranges", "values", "categories"]
    numbers: list[float] = []
    """The edges between ranges, or the single values."""
    categories: tuple[str, ...] = ()
    distances: bool = False
    """The values are each list's distance from the reference's mean vector."""
    lengths: bool = False
    """The values are each text's length, in characters."""
    reference: list[int] = []

    def count(self, cells: Floats) -> list[int]:
        if self.form == "categories":
            present, size = cells[~np.isnan(cells)], len(self.categories)
            of_codes = np.bincount(present.astype(int) - UNSEEN, minlength=size + 1)
            return [*np.roll(of_codes, UNSEEN).tolist(), len(cells) - len(present)]
        # To sort is several times as fast as to look up each cell's bin.
        rising = np.sort(cells)
        *below, known = rising.searchsorted([*self.numbers, np.nan]).tolist()
        if self.form == "ranges":
            counts = [end - start for start, end in pairwise([0, *below, known])]
        else:
            counts = (rising.searchsorted(self.numbers, side="right") - below).tolist()
        return [*counts, known - sum(counts), len(cells) - known]


BINNINGS = TypeAdapter(list[Binning])


class Counts(BaseModel, frozen=True):
    """Some rows, in the bins of each column."""

    version: str = ""
    """Of the model whose bins they are."""
    columns: list[list[int]]
    unseen: dict[str, list[str]] = {}
    """Each column's new categories. Of counts that were stored, only the first few."""
    least_unseen: dict[str, int] = {}
    """Where not all were stored: how many new categories a column has had at least."""

    def __add__(self, other: "Counts") -> "Counts":
        pairs = zip(self.columns, other.columns, strict=True)
        return Counts(
            version=self.version,
            columns=[np.add(ours, theirs).tolist() for ours, theirs in pairs],
            unseen=joined_names(self.unseen, other.unseen),
            least_unseen=Counter(self.least_unseen) | Counter(other.least_unseen),
        )

    def pack(self) -> bytes:
        few = {name: labels[:UNSEEN_NAMED] for name, labels in self.unseen.items()}
        cut = {name: len(labels) for name, labels in self.unseen.items() if labels != few[name]}
        least = dict(Counter(self.least_unseen) | Counter(cut))
        stored = self.model_copy(update={"unseen": few, "least_unseen": least})
        return zlib.compress(stored.model_dump_json().encode(), 1)

    @classmethod
    def unpack(cls, content: bytes) -> Self:
        return cls.model_validate_json(zlib.decompress(content))


def joined_names(first: dict[str, list[str]], second: dict[str, list[str]]) -> dict[str, list[str]]:
    """Each column's new categories in two parts of a table, each named once."""
    joined = {}
    for column in first | second:
        names = dict.fromkeys([*first.get(column, ()), *second.get(column, ())])
        joined[column] = list(names)[:MAX_COUNTED_NAMES]
    return joined


class ColumnHistogram:
    """Counts one of the user's columns, in bins made for its reference values."""

    def __init__(self, reference: Floats, schema: Schema, name: str) -> None:
        own = schema.groups[name]
        column, is_list = schema.columns[own[0]], name in schema.lists
        self.cells: Callable[[Floats], Floats] = lambda values: values[:, own[0]]
        if is_list:
            reference = strided(reference, _MAX_VECTORS)
            self.cells = _distance_from_mean(reference, slice(own[0], own[-1] + 1))
        cells = self.cells(reference)
        if column.kind == "categorical":
            empty = Binning(column=name, form="categories", categories=column.categories)
        elif len(distinct := np.unique(present := cells[~np.isnan(cells)])) <= MAX_BARS:
            empty = Binning(column=name, form="values", numbers=distinct.tolist())
        else:
            empty = Binning(column=name, form="ranges", numbers=_edges(present))
        self.binning = empty.model_copy(
            update={
                "reference": empty.count(cells),
                "distances": is_list,
                "lengths": name in schema.texts,
            }
        )

    def __call__(self, values: Floats) -> list[int]:
        return self.binning.count(self.cells(values))


class Histograms:
    """Counts all of a schema's columns."""

    def __init__(self, reference: Floats, schema: Schema) -> None:
        self._each = [ColumnHistogram(reference, schema, name) for name in schema.groups]
        self.binnings = [each.binning for each in self._each]

    def __call__(self, rows: Rows, version: str = "") -> Counts:
        columns = [each(rows.values) for each in self._each]
        return Counts.model_construct(version=version, columns=columns, unseen=rows.unseen)


def _distance_from_mean(reference: Floats, own: slice) -> Callable[[Floats], Floats]:
    """A list with a missing element counts as missing."""
    complete = reference[~np.isnan(reference[:, own]).any(axis=1), own]
    mean = (complete / max(len(complete), 1)).sum(axis=0)

    def distances(values: Floats) -> Floats:
        with np.errstate(over="ignore"):
            found = np.linalg.norm(values[:, own] - mean, axis=1)
        return np.asarray(np.minimum(found, np.finfo(float).max))

    return distances


def _edges(values: Floats) -> list[float]:
    """Round and evenly spaced numbers around the bulk of values that are not all the same."""
    low, high = map(float, np.quantile(values, [_TAIL, 1 - _TAIL], method="nearest"))
    if low == high:
        low, high = float(values.min()), float(values.max())
    # Bins of a fraction would be empty by turns in a column of whole numbers.
    finest = 1.0 if (values == np.floor(values)).all() else float(np.finfo(float).tiny)
    least = max(high / _MAX_BINS - low / _MAX_BINS, finest)
    power = 10.0 ** math.floor(math.log10(least))
    step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least)
    multiples = range(math.floor(low / step), math.floor(high / step) + 2)
    # Through their text, so that 0.3 falls in the bin that is labelled as beginning at 0.3.
    edges = {float(f"{multiple * step:.15g}") for multiple in multiples}
    return sorted(filter(math.isfinite, edges)) or [0.0]
