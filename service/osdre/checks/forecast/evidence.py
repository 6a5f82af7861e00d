"""What an incident's page shows of the window in which it opened."""

import numpy as np

from osdre.arrays import Bools, chosen
from osdre.checks.check import Context
from osdre.checks.forecast.anomalies import Anomalies
from osdre.checks.forecast.causes import Cause
from osdre.checks.forecast.descriptions import deviation_of
from osdre.profiles.batch import Batch
from osdre.profiles.counts import VOLUME
from osdre.schemas.drift import MIN_REFERENCE_ROWS
from osdre.snapshots.distribution import between
from osdre.snapshots.evidence import Evidence
from osdre.snapshots.excerpts import Excerpt, excerpt
from osdre.tables import Rows

_EXAMPLES = 10
_USUAL_ROWS = 20_000


def evidence_of(cause: Cause, found: Anomalies, sample: Batch, context: Context) -> Evidence:
    """`sample` has the rows that the anomalies were `found` in."""
    metric_set, (stratum, share) = found.metric_set, cause.lead.cell
    metric, deviation = found.metric(cause.lead), deviation_of(cause, found)
    quantity = metric.quantity(deviation)
    if share != VOLUME and deviation.counted < 1:
        quantity += ", among those that can show it"
    inside = metric_set.within(found.rows.values, stratum)
    added: dict[str, object] = {}
    if metric.column and metric.column in metric_set.schema.groups:
        usual = _before(int(sample.numbers.min()), context).values
        usual = usual[metric_set.within(usual, stratum)]
        if len(usual) < MIN_REFERENCE_ROWS[False]:
            usual, added["is_beside_reference"] = deviation.reference.values, True
        current = sample.coerced(metric_set.schema).take(inside)
        added["distribution"] = between(usual, current, metric_set.schema, metric.column)
    if context.monitor.settings.retain_rows and share != VOLUME:
        added["examples"] = _examples(sample, inside & _odd(cause, found), metric.column)
    return Evidence(quantity=quantity, is_share=share != VOLUME).model_copy(update=added)


def _before(row: int, context: Context) -> Rows:
    """The retained rows before a window, which stand for the usual ones."""
    schema, monitor = context.metrics.schema, context.monitor
    start = max(row - min(_USUAL_ROWS, monitor.settings.retain_rows), monitor.reshaped_row)
    return context.recent.sample(start, row, schema)[0].coerced(schema)


def _examples(sample: Batch, odd: Bools, column: str | None) -> Excerpt | None:
    if not len(places := np.flatnonzero(odd)[chosen(int(odd.sum()), _EXAMPLES)]):
        return None
    rows = sample.take(places)
    return excerpt(rows.table, rows.numbers.tolist(), [column] if column else [])


def _odd(cause: Cause, found: Anomalies) -> Bools:
    """The rows of which there are too many. There are none where one value has become rare."""
    metric, metric_set, share = found.metric(cause.lead), found.metric_set, cause.lead.share
    members = metric.members(found.rows, share - metric_set.starts[metric_set.owners[share]])
    if found.window.error(*cause.lead.cell) > 0:
        return members
    return ~members & (metric.levels(found.rows) >= 0) & metric.is_cumulative
