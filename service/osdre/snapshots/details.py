"""What each kind of report needs beyond its result, taken while the rows are at hand."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pyarrow as pa

from osdre.arrays import Floats
from osdre.drift.features.segments import Segments
from osdre.model.manifest import Manifest
from osdre.schemas.changepoints import ChangePoints
from osdre.schemas.drift import ALPHA, Drift
from osdre.snapshots.curves import Curve, Curves, even_cuts
from osdre.snapshots.distribution import Distribution, across, between
from osdre.snapshots.evidence import Evidence, Reading
from osdre.snapshots.histograms import Binning, Counts
from osdre.tables.convert.binding import UNSEEN_NAMED, pick
from osdre.tables.convert.categories import Labelled
from osdre.tables.names import is_among, locate_one
from osdre.tables.schema import Rows, Schema

_DRAWN_SEGMENTS, _DRAWN_POINTS, _COLUMNS_OF_A_POINT = 6, 100, 3
_CURVES, _STRETCHES = 6, 400
_LEAST_REACH, _STRETCHES_OF_A_SIDE = 60, 30
_LEAST_DATE = 1e8
"""Seconds. A time column that stays so near to 1970 counts steps, and has no dates."""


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
class ChangePointDetails:
    """The columns that changed: along the whole sequence, and on both sides of each point."""

    overview: Curves = field(default_factory=Curves)
    places: Sequence[float] = ()
    """Of the points, on the axis. A point's `row` is in the table, whose order may be another."""
    timezone: str | None = None
    """If there is one, the axis is of seconds. Otherwise it is of rows of the sequence."""
    close_ups: Sequence[Curves] = ()
    distributions: Sequence[Sequence[Distribution]] = ()

    @property
    def curves(self) -> Sequence[Curve]:
        return self.overview.curves

    @classmethod
    def of(
        cls,
        result: ChangePoints,
        schema: Schema,
        values: Floats,
        rows: list[int],
        clock: Floats,
        timezone: str,
    ) -> Self:
        """`values` are in the order of their `clock`, and the points are at those `rows`."""
        points, size = result.changepoints, len(values)
        is_dated = bool(schema.time and np.ptp(clock) and np.abs(clock).max() > _LEAST_DATE)
        axis = clock if is_dated else np.arange(size, dtype=float)
        close_ups, distributions = [], []
        edges = [0, *rows, size]
        for point, start, row, end in zip(
            points[:_DRAWN_POINTS], edges, rows, edges[2:], strict=False
        ):
            own = [column.name for column in point.columns[:_COLUMNS_OF_A_POINT]]
            before, after = values[start:row], values[row:end]
            distributions.append([across(before, after, schema, name) for name in own])
            # Far enough to show both ends of a short segment, with what is usual around it.
            reach = max(min(3 * min(row - start, end - row), size // 8), _LEAST_REACH)
            left = even_cuts(max(row - reach, 0), row, _STRETCHES_OF_A_SIDE)
            right = even_cuts(row, min(row + reach, size), _STRETCHES_OF_A_SIDE)
            close_ups.append(Curves.of(values, axis, schema, own, np.r_[left, right[1:]]))
        moved = sorted((c for point in points for c in point.columns), key=lambda c: -c.kl)
        names = list(dict.fromkeys([c.name for c in moved] or schema.groups))[:_CURVES]
        overview = Curves.of(values, axis, schema, names, even_cuts(0, size, _STRETCHES))
        zone = timezone if is_dated else None
        return cls(overview, axis[rows].tolist(), zone, close_ups, distributions)

    def without_extremes(self) -> Self:
        close_ups = [each.without_extremes() for each in self.close_ups]
        return replace(self, overview=self.overview.without_extremes(), close_ups=close_ups)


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
