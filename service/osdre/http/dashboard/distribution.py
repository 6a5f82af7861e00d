"""One column's reference and current values, counted in the same bins."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from osdre.arrays import Floats, Ints, strided
from osdre.tables.schema import UNSEEN, Column

_MAX_BARS = 10
"""Categories, or distinct numbers, that get a bar each."""
_MAX_BINS = 24
_TAIL = 0.01
"""The share of the reference that may lie past each end of a histogram, in an open bin."""
_MAX_VECTORS = 5000
"""Of a list column's reference. They are read at each refresh, and may be 4,096 wide."""


class Bin(BaseModel, frozen=True):
    """A range or a single value, with each side's share in it."""

    label: str
    reference: float
    """The share of that side's rows, as is `current`."""
    current: float
    edge: str | None = None
    """Where a histogram's bin begins."""
    special: bool = False
    """The label is a description, such as "missing", and not a value of the column."""


class Distribution(BaseModel, frozen=True):
    """One column in the reference and in the latest rows, ready to draw."""

    column: str
    reference_rows: int
    current_rows: int
    reference_median: float | None
    current_median: float | None
    histogram: list[Bin]
    """Ranges of numbers, in order. Empty for a column of categories or of few numbers."""
    bars: list[Bin]
    """Single values, and whatever else the histogram leaves out."""
    distances: bool = False
    """The values are each list's distance from the reference's mean vector."""


class _Sides(NamedTuple):
    """One column's reference values and current values."""

    reference: Floats
    current: Floats

    def bin(
        self, label: str, counts: Ints, edge: str | None = None, *, special: bool = False
    ) -> Bin:
        reference, current = self.shares(counts[:, None])[:, 0]
        return Bin(label=label, reference=reference, current=current, edge=edge, special=special)

    def shares(self, counts: Ints) -> Floats:
        """Of (2, bins) counts."""
        return np.asarray(counts / [[max(len(side), 1)] for side in self])

    def present(self) -> list[Floats]:
        return [side[~np.isnan(side)] for side in self]


def compare(
    column: Column, reference: Floats, current: Floats, unseen: Sequence[str] = ()
) -> Distribution:
    """Each side's shares add up to 1, unless it has no rows. `unseen` names new categories."""
    sides = _Sides(reference, current)
    histogram: list[Bin] = []
    bars: list[Bin] = []
    if column.kind == "categorical":
        bars = _categories(sides, column.categories, unseen)
    elif len(distinct := np.unique(sides.present()[0])) <= _MAX_BARS:
        bars = _values(sides, distinct)
    else:
        histogram = _histogram(sides)
    bars.append(sides.bin("missing", np.array([np.isnan(s).sum() for s in sides]), special=True))
    medians = [
        float(np.quantile(side, 0.5, method="lower"))
        if column.kind == "numeric" and len(side)
        else None
        for side in sides.present()
    ]
    return Distribution(
        column=column.name,
        reference_rows=len(reference),
        current_rows=len(current),
        reference_median=medians[0],
        current_median=medians[1],
        histogram=histogram,
        bars=[bar for bar in bars if bar.reference or bar.current],
    )


def compare_lists(name: str, reference: Floats, current: Floats) -> Distribution:
    """Of (rows, elements) sides. A list with a missing element counts as missing."""
    reference = strided(reference, _MAX_VECTORS)
    complete = reference[~np.isnan(reference).any(axis=1)]
    with np.errstate(over="ignore"):
        mean = (complete / len(complete)).sum(axis=0)
        before, now = (
            np.minimum(np.linalg.norm(side - mean, axis=1), np.finfo(float).max)
            for side in (reference, current)
        )
    result = compare(Column(name=name, kind="numeric"), before, now)
    return result.model_copy(update={"distances": True})


def _categories(sides: _Sides, names: Sequence[str], unseen: Sequence[str]) -> list[Bin]:
    """The largest on either side, so that a rare category shows once it is common."""
    codes = [np.where(side == UNSEEN, len(names), side).astype(int) for side in sides.present()]
    counts = np.array([np.bincount(side, minlength=len(names) + 1) for side in codes])
    ranked = np.argsort(-sides.shares(counts[:, :-1]).max(axis=0), kind="stable")
    return [
        *(sides.bin(names[code], counts[:, code]) for code in np.sort(ranked[:_MAX_BARS])),
        sides.bin("other categories", counts[:, ranked[_MAX_BARS:]].sum(axis=1), special=True),
        sides.bin(
            f"new: {', '.join(unseen)}" if unseen else "new categories", counts[:, -1], special=True
        ),
    ]


def _values(sides: _Sides, distinct: Floats) -> list[Bin]:
    counts = np.array([(side[:, None] == distinct).sum(axis=0) for side in sides])
    others = np.array([len(side) for side in sides.present()]) - counts.sum(axis=1)
    return [
        *(sides.bin(_text(value), pair) for value, pair in zip(distinct, counts.T, strict=True)),
        sides.bin("other values", others, special=True),
    ]


def _histogram(sides: _Sides) -> list[Bin]:
    """Its edges come from the reference alone, so they hold still while rows arrive."""
    present = sides.present()
    edges = _edges(present[0])
    bins = [np.searchsorted(edges, side, side="right") for side in present]
    counts = np.array([np.bincount(side, minlength=len(edges) + 1) for side in bins])
    texts = [_text(edge) for edge in edges]
    labels = [f"{low} to under {high}" for low, high in pairwise(texts)]
    labels = [f"under {texts[0]}", *labels, f"{texts[-1]} or more"]
    return [
        sides.bin(label, pair, edge)
        for label, pair, edge in zip(labels, counts.T, [None, *texts], strict=True)
    ]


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
    return sorted({float(_text(multiple * step)) for multiple in multiples})


def _text(number: float) -> str:
    return f"{number:.15g}"
