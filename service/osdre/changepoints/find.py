"""The one function behind the command, the route and `Model.changepoints`."""

import math
from collections import abc

import numpy as np

from osdre.changepoints.budget import Budget
from osdre.changepoints.contrast import contrast
from osdre.changepoints.search import search
from osdre.changepoints.sequence import Sequence, with_time
from osdre.drift.explain.warnings import shortened, undeclared_order
from osdre.schemas.changepoints import ChangePoint, ChangePoints
from osdre.stats.dependence import MIN_BLOCKS, Dependence
from osdre.tables import Schema, TableLike, as_table
from osdre.tables.messages import quoted
from osdre.views.details import ChangePointDetails


def find_changepoints(
    table: TableLike,
    model: Schema | None = None,
    *,
    time: str | None = None,
    ordered: bool = False,
    ignore: abc.Sequence[str] = (),
    work: float = math.inf,
) -> ChangePoints:
    """Where a table's rows changed, in a model's columns or else in all that measure something.

    A search that would cost more than `work` is refused.
    """
    arrow = as_table(table, model and with_time(model, time))
    sequence = Sequence.of(arrow, model, time, ordered, ignore)
    schema, values = sequence.schema, sequence.values
    budget = Budget(work)
    points, blocks = search(values, schema, budget)

    rows = [point.row for point in points]
    segments = np.split(values, rows)
    found = []
    for point, before, after in zip(points, segments, segments[1:], strict=False):
        budget.spend(len(before) + len(after), len(schema.columns))
        kl, columns = contrast(before, after, schema)
        row = int(sequence.order[point.row])
        found.append(
            ChangePoint(
                row=row, p_value=point.p_value, kl=kl, columns=columns, time=sequence.time_of(row)
            )
        )

    doubts = _slow_swings(schema, blocks) + undeclared_order(values, schema, rows)
    warnings = shortened(doubts + sequence.warnings)
    result = ChangePoints(
        rows=len(values), ordered=schema.ordered, changepoints=found, warnings=warnings
    )
    if work < math.inf:  # a request, whose answer is only JSON
        return result
    return result._with_details(ChangePointDetails.of(result, schema, values, rows))


def _slow_swings(schema: Schema, blocks: Dependence) -> list[str]:
    if blocks.unsettled is None:
        return []
    return [
        f"the table is short for how slowly column {quoted(schema.columns[blocks.unsettled].group)}"
        f" moves, so a slow swing may pass for a change, and changes within about "
        f"1/{MIN_BLOCKS // 4} of the table of each other may be missed"
    ]
