"""One column in two sets of rows, side by side."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from pydantic import BaseModel

from osdre.arrays import Floats, Ints
from osdre.schemas.naming import new_categories
from osdre.snapshots.histograms import MAX_BARS, Binning, ColumnHistogram
from osdre.stats.evidence import binomial
from osdre.tables.schema import Rows, Schema

OTHER_VALUES, OTHER_CATEGORIES, NEW = "other values", "other categories", "new categories"
_MOST_CHANGED = 4
"""The categories that get a bar however rare they are."""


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
    """One column in the reference and in current rows, ready to draw."""

    column: str
    reference_rows: int
    current_rows: int
    histogram: list[Bin]
    """Ranges of numbers, in order. Empty for a column of categories or of few numbers."""
    bars: list[Bin]
    """Single values, and whatever else the histogram leaves out."""
    distances: bool
    lengths: bool = False


def between(reference: Floats, current: Rows, schema: Schema, name: str) -> Distribution:
    """In bins that are made for just these reference rows."""
    histogram = ColumnHistogram(reference, schema, name)
    return distribution(histogram.binning, histogram(current.values), current.unseen.get(name, ()))


def across(before: Floats, after: Floats, schema: Schema, name: str) -> Distribution:
    """In bins that are made for both sides, since neither is the normal one."""
    count = ColumnHistogram(np.concatenate([before, after]), schema, name)
    return distribution(count.binning.model_copy(update={"reference": count(before)}), count(after))


def distribution(
    bins: Binning, current: Sequence[int], unseen: Sequence[str] = (), least_unseen: int = 0
) -> Distribution:
    """Each side's shares add up to 1, unless it has no rows.

    `unseen` names the new categories or, if there are at least `least_unseen`, some of them.
    """
    counts = np.array([bins.reference, current])
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1)

    def bin_of(label: str, places: Ints | int, edge: str | None = None) -> Bin:
        before, now = shares[:, np.atleast_1d(places)].sum(axis=1)
        return Bin(label=label, reference=before, current=now, edge=edge)

    def described(label: str, places: Ints | int) -> Bin:
        return bin_of(label, places).model_copy(update={"special": True})

    texts, histogram, bars = [f"{number:.15g}" for number in bins.numbers], [], []
    if bins.form == "ranges":
        inner = (f"{low} to under {high}" for low, high in pairwise(texts))
        labels = [f"under {texts[0]}", *inner, f"{texts[-1]} or more"]
        histogram = list(map(bin_of, labels, range(len(labels)), [None, *texts]))
    elif bins.form == "values":
        bars = [*map(bin_of, texts, range(len(texts))), described(OTHER_VALUES, -2)]
    else:
        ranked = _ranked(counts[:, :-1], shares[:, :-2])
        bars = [bin_of(bins.categories[code], code) for code in sorted(ranked[:MAX_BARS])]
        bars.append(described(OTHER_CATEGORIES, ranked[MAX_BARS:]))
        names = new_categories(unseen, least_unseen, spelled=str)
        bars.append(described(f"new: {names}" if names else NEW, -2))
    return Distribution(
        column=bins.column,
        reference_rows=sum(bins.reference),
        current_rows=sum(current),
        histogram=histogram,
        bars=[bar for bar in [*bars, described("missing", -1)] if bar.reference or bar.current],
        distances=bins.distances,
        lengths=bins.lengths,
    )


def _ranked(counts: Ints, shares: Floats) -> Ints:
    """The categories that changed most clearly, as a change's words name them, then the largest.

    `counts` has the new categories too, in its last place.
    """
    sizes = shares.max(axis=0)
    if counts.sum(axis=1).all():
        evidence = binomial(counts[1], counts.sum(axis=0), counts[1].sum() / counts.sum())
        sizes[np.argsort(-evidence[:-1], kind="stable")[:_MOST_CHANGED]] += 1
    return np.argsort(-sizes, kind="stable")
