"""What each kind of report needs beyond its result, taken while the rows are at hand."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Self

import numpy as np
import pyarrow as pa

from osdre.arrays import Floats, Ints
from osdre.drift.features.segments import Segments
from osdre.model.manifest import Manifest
from osdre.schemas.changepoints import ChangePoints
from osdre.schemas.drift import ALPHA, Drift
from osdre.schemas.naming import MIN_NAMED_ROWS
from osdre.snapshots.distribution import Distribution, across, between
from osdre.snapshots.evidence import Evidence, Reading
from osdre.snapshots.histograms import Binning, ColumnHistogram, Counts
from osdre.tables.convert.binding import UNSEEN_NAMED, pick
from osdre.tables.convert.categories import Labelled
from osdre.tables.names import is_among, locate_one
from osdre.tables.schema import Rows, Schema

_DRAWN_SEGMENTS, _DRAWN_POINTS, _COLUMNS_OF_A_POINT = 6, 100, 3
_CURVES, _STRETCHES = 6, 600


@dataclass(frozen=True)
class DriftDetails:
    """A drift's distributions, and the cells of the rows that it blames."""

    alpha: float = ALPHA
    given: Sequence[str] = ()
    outcome_labels: Mapping[str, str | None] = field(default_factory=dict)
    binnings: Sequence[Binning] = ()
    counts: Counts | None = None
    of_segments: Sequence[Distribution | None] = ()
    """For each of the first segments, its leading column, if it has drifted."""
    blamed: pa.Table | None = None
    header: Sequence[str] = ()
    """Of the current table."""
    rows_of_new: Sequence[tuple[str, int]] = ()
    """The new categories that words may name, each with its rows in the table or its sample."""

    @classmethod
    def of(
        cls,
        drift: Drift,
        alpha: float,
        model: Manifest,
        reference: Floats,
        binnings: Sequence[Binning],
        counts: Counts,
        table: pa.Table,
        rows: Rows,
    ) -> Self:
        """`rows` is `table`, bound."""
        return cls(
            alpha,
            model.given,
            model.outcome_labels,
            binnings,
            counts,
            _of_segments(drift, model, reference, rows),
            _blamed(drift.blamed_rows, model, table) if drift.blamed_rows else None,
            table.column_names,
            list(_rows_of_new(model, table, rows)),
        )

    def rows_of_categories(self) -> Iterator[tuple[str, int]]:
        """Each column's categories, with their rows on the side that has more."""
        yield from self.rows_of_new
        if self.counts:
            for bins, current in zip(self.binnings, self.counts.columns, strict=True):
                yield from zip(bins.categories, map(max, bins.reference, current), strict=False)


@dataclass(frozen=True)
class BacktestDetails:
    """What a monitor would have stored for its incidents' pages, by their ids."""

    has_times: bool = True
    is_learning: bool = False
    outcome_labels: Mapping[str, str | None] = field(default_factory=dict)
    evidence: Mapping[int, Evidence] = field(default_factory=dict)
    readings: Mapping[int, Sequence[Reading]] = field(default_factory=dict)
    unplanted: Sequence[str] = ()
    """Why faults that were asked for have not been planted."""


@dataclass(frozen=True)
class Curve:
    """One column along a sequence, in stretches of rows."""

    name: str
    category: str | None
    """If it has one, the figures are that category's share. Otherwise they are quantiles."""
    middle: list[float]
    low: list[float]
    high: list[float]


@dataclass(frozen=True)
class ChangePointDetails:
    """The columns that changed: along the whole sequence, and on both sides of each point."""

    stretches: Sequence[float] = ()
    """The middle of each, in rows of the sequence."""
    places: Sequence[int] = ()
    """Of the points, likewise. A point's `row` is in the table, whose order may be another."""
    curves: Sequence[Curve] = ()
    distributions: Sequence[Sequence[Distribution]] = ()

    @classmethod
    def of(cls, result: ChangePoints, schema: Schema, values: Floats, places: list[int]) -> Self:
        """`values` are in the order of time."""
        points = result.changepoints
        sides = pairwise(np.split(values, places))
        distributions = [
            [across(before, after, schema, c.name) for c in p.columns[:_COLUMNS_OF_A_POINT]]
            for p, (before, after) in zip(points[:_DRAWN_POINTS], sides, strict=False)
        ]
        moved = sorted((c for point in points for c in point.columns), key=lambda c: -c.kl)
        names = list(dict.fromkeys([c.name for c in moved] or schema.groups))[:_CURVES]
        # A curve through shorter stretches would be the rows themselves.
        count = min(max(len(values) // MIN_NAMED_ROWS, 1), _STRETCHES)
        stretches = np.array_split(np.arange(len(values)), count)
        curves = [_curve(values, schema, name, stretches) for name in names]
        return cls([float(each.mean()) for each in stretches], places, curves, distributions)


def _of_segments(
    drift: Drift, model: Schema, reference: Floats, rows: Rows
) -> list[Distribution | None]:
    shown = drift.segments[:_DRAWN_SEGMENTS]
    if not any(each.drifted for each in shown):
        return []
    segments = Segments(reference, model)
    before, now = segments(reference), segments(rows.values)
    numbers = {(each.column, each.value): i for i, each in enumerate(segments.names)}

    def leading(number: int, name: str) -> Distribution:
        ours, theirs = ((side == number).any(axis=0) for side in (now, before))
        return between(reference[theirs], rows.take(ours), model, name)

    return [
        leading(numbers[each.column, each.value], each.columns[0].name)
        if each.columns and (each.column, each.value) in numbers
        else None
        for each in shown
    ]


def _rows_of_new(model: Schema, table: pa.Table, rows: Rows) -> Iterator[tuple[str, int]]:
    for name, (_, cells) in pick(table, model).items():
        if name in rows.unseen:
            counts = Labelled.read(name, cells).counts()
            yield from ((label, counts.get(label, 0)) for label in rows.unseen[name][:UNSEEN_NAMED])


def _blamed(numbers: Sequence[int], model: Schema, table: pa.Table) -> pa.Table:
    """With the columns that name a row, but none that were left out: those may be private."""
    header = table.column_names
    names = [name for name in (model.id, model.time) if name and is_among(name, header)]
    columns = {name: table.column(locate_one(name, header)) for name in names}
    features = {name: cells for name, (_, cells) in pick(table, model).items()}
    columns |= {name: features[name] for name in model.texts} | features  # before any are cut off
    return pa.table(columns).take(numbers)


def _curve(values: Floats, schema: Schema, name: str, stretches: Sequence[Ints]) -> Curve:
    column, cells = (
        schema.columns[schema.groups[name][0]],
        ColumnHistogram(values, schema, name).cells,
    )
    parts = [part[~np.isnan(part)] for part in np.array_split(cells(values), len(stretches))]
    if column.kind == "numeric":
        gap = np.full(3, np.nan)
        figures = [
            np.quantile(x, [0.5, 0.1, 0.9], method="nearest") if len(x) else gap for x in parts
        ]
        return Curve(name, None, *np.transpose(figures).tolist())
    codes = np.arange(min(len(column.categories), 50))
    codes = codes[(np.concatenate(parts)[:, None] == codes).sum(axis=0) >= MIN_NAMED_ROWS]
    shares = np.array([(part[:, None] == codes).sum(axis=0) / max(len(part), 1) for part in parts])
    if not len(codes):
        return Curve(name, None, [], [], [])
    # The category whose running total strays furthest from a steady one.
    place = int(np.abs((shares - shares.mean(axis=0)).cumsum(axis=0)).max(axis=0).argmax())
    return Curve(name, column.categories[codes[place]], shares[:, place].tolist(), [], [])
