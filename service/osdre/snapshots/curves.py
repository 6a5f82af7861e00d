"""Columns along a sequence of rows, as the report of its change points draws them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Self

import numpy as np

from osdre.arrays import Floats, Ints
from osdre.schemas.naming import MIN_NAMED_ROWS
from osdre.snapshots.histograms import ColumnHistogram
from osdre.tables.schema import Schema

_QUANTILES = np.array([0.5, 0.1, 0.9, 0, 1])
_GAP = 3
"""A time without rows is drawn as a gap if it is as long as so many usual stretches."""


@dataclass(frozen=True)
class Curve:
    """One column, with a figure for each stretch of rows. That of one without values is NaN."""

    name: str
    category: str | None = None
    """If it has one, `middle` is that category's share. Otherwise it is the median."""
    middle: list[float] = field(default_factory=list)
    band: list[list[float]] = field(default_factory=list)
    """The 10% and the 90% quantiles."""
    extremes: list[list[float]] = field(default_factory=list)
    """The least and the greatest values."""
    missing: list[float] = field(default_factory=list)
    """The share of missing values, if there are any."""


@dataclass(frozen=True)
class Curves:
    """Some columns over the same stretches of rows."""

    stretches: Sequence[float] = ()
    """Where on the axis the middle row of each is."""
    ends: Sequence[float] = ()
    """Where the first row and the last are."""
    breaks: Sequence[int] = ()
    """The stretches after which comes a time without rows."""
    curves: Sequence[Curve] = ()

    @classmethod
    def of(
        cls, values: Floats, axis: Floats, schema: Schema, names: Sequence[str], cuts: Ints
    ) -> Self:
        """`axis` has each row's place. The stretches lie between the `cuts`, which are rows."""
        values, axis, cuts = values[cuts[0] : cuts[-1]], axis[cuts[0] : cuts[-1]], cuts - cuts[0]
        middles = (cuts[:-1] + cuts[1:]) // 2
        steps, breaks = np.diff(axis[middles]), []
        if steps.any():
            longest = np.maximum.reduceat(np.diff(axis[: middles[-1] + 1]), middles[:-1])
            breaks = np.flatnonzero(longest > _GAP * np.median(steps[steps > 0])).tolist()
        curves = [_curve(values, schema, name, cuts) for name in names]
        return cls(axis[middles].tolist(), axis[[0, -1]].tolist(), breaks, curves)

    def without_extremes(self) -> Self:
        """An extreme is one row's value."""
        return replace(self, curves=[replace(curve, extremes=[]) for curve in self.curves])


def even_cuts(start: int, end: int, most: int) -> Ints:
    """The ends of up to `most` stretches. A curve through shorter ones would be the rows."""
    count = min(max((end - start) // MIN_NAMED_ROWS, 1), most)
    return start + np.arange(count + 1) * (end - start) // count


def _curve(values: Floats, schema: Schema, name: str, cuts: Ints) -> Curve:
    column = schema.columns[schema.groups[name][0]]
    histogram = ColumnHistogram(values, schema, name)
    bins, cells, categories = histogram.binning, histogram.cells(values), column.categories
    if is_flag := (bins.form, bins.numbers) == ("values", [0, 1]):  # its median would say little
        categories = "0", "1"
    parts = [part[~np.isnan(part)] for part in (cells[a:b] for a, b in pairwise(cuts))]
    sizes = np.array([len(part) for part in parts])
    gaps = 1 - sizes / np.diff(cuts)
    missing = gaps.round(3).tolist() if gaps.any() else []
    if column.kind == "numeric" and not is_flag:
        figures = np.transpose([_quantiles(part) for part in parts])
        middle, *band = _short(figures[:3])
        return Curve(name, None, middle, band, _short(figures[3:]), missing)
    size = len(categories)
    counts = np.array([np.bincount(x[x >= 0].astype(int), minlength=size) for x in parts])
    if not len(codes := np.flatnonzero(counts.sum(axis=0) >= MIN_NAMED_ROWS)):
        return Curve(name, missing=missing)
    shares = counts[:, codes] / np.where(sizes, sizes, np.nan)[:, None]
    # The category whose running total strays furthest from a steady one.
    strays = np.abs(np.nancumsum(shares - np.nanmean(shares, axis=0), axis=0)).max(axis=0)
    place = -1 if is_flag else int(strays.argmax())
    middle = shares[:, place].round(3).tolist()
    return Curve(name, categories[codes[place]], middle, missing=missing)


def _quantiles(cells: Floats) -> Floats:
    if not len(cells):
        return np.full(len(_QUANTILES), np.nan)
    ranks = _QUANTILES * (len(cells) - 1)
    # Towards the middle, so that one spike among few rows stays out of the band.
    places = np.where(_QUANTILES < 0.5, np.ceil(ranks), ranks).astype(int)
    return np.asarray(np.sort(cells)[places])


def _short(figures: Floats) -> list[list[float]]:
    """With the digits that a chart can show: four, after those that all the figures share."""
    known, shared = figures[~np.isnan(figures)], 0
    if len(known) and (half_range := known.max() / 2 - known.min() / 2):
        shared = int(np.log10(np.abs(known).max() / half_range))
    return [[float(f"{x:.{4 + shared}g}") for x in row] for row in figures.tolist()]
