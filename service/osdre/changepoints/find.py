"""The one function behind the command, the route and the Python calls."""

import math
from collections import abc

import numpy as np

from osdre.changepoints.budget import Budget
from osdre.changepoints.contrast import contrast
from osdre.changepoints.ordered import OrderedSearch, SeriesPoint
from osdre.changepoints.reading import read_sequence
from osdre.changepoints.sequence import Options
from osdre.drift.explain.warnings import shortened
from osdre.schemas.changepoints import ChangePoint, ChangePoints
from osdre.snapshots.details import ChangePointDetails
from osdre.tables import Schema, TableLike, as_table
from osdre.tables.convert.zones import zone_of


def find_changepoints(
    table: TableLike,
    model: Schema | None = None,
    *,
    time: str | None = None,
    ordered: bool | None = None,
    ignore: abc.Sequence[str] = (),
    categorical: abc.Sequence[str] = (),
    numeric: abc.Sequence[str] = (),
    work: float = math.inf,
    for_report: bool = True,
) -> ChangePoints:
    """Where a table's rows changed, in a model's columns or else in all that measure something.

    A search that would cost more than `work` is refused. `for_report` keeps with the result the
    curves and distributions that its HTML report draws.
    """
    options, budget = Options(time, ordered, ignore, categorical, numeric), Budget(work)
    arrow = as_table(table, model and options.applied(model))
    sequence, points = read_sequence(arrow, model, options.inheriting(model), budget)
    schema, values = sequence.schema, sequence.values
    series = OrderedSearch(sequence, budget) if schema.ordered else None
    changes = series.changes if series else [SeriesPoint(*point) for point in points]

    rows = [change.row for change in changes]
    found = []
    for start, change, end in zip([0, *rows], changes, [*rows[1:], len(values)], strict=False):
        budget.spend(end - start, len(schema.columns))
        before, after = (
            series.sides(start, change, end)
            if series
            else np.split(values[start:end], [change.row - start])
        )
        kl, columns, kind = contrast(before, after, schema, [schema.names[i] for i in change.kinds])
        row = int(sequence.order[change.row])
        found.append(
            ChangePoint(
                row=row,
                kind=next(iter(change.kinds.values()), kind),
                p_value=change.p_value,
                kl=kl,
                columns=columns,
                time=sequence.time_of(row),
            )
        )

    of_series = series.warnings() if series else []
    warnings = shortened(of_series + sequence.warnings)
    result = ChangePoints(
        rows=len(values), ordered=schema.ordered, changepoints=found, warnings=warnings
    )
    if for_report:
        zone = (schema.time and zone_of(arrow, schema.time)) or "UTC"
        details = ChangePointDetails.of(result, schema, values, rows, sequence.clock, zone)
        return result._with_details(details)
    return result
