"""What an incident's page shows of the window in which it opened."""

import numpy as np

from osdre.arrays import Bools, Floats, chosen
from osdre.checks.check import Context
from osdre.checks.forecast.anomalies import Anomalies
from osdre.checks.forecast.causes import Cause
from osdre.checks.forecast.descriptions import segment_of, told_column
from osdre.checks.forecast.places import deviation_in, place_of, rows_before
from osdre.checks.forecast.slices import within
from osdre.profiles.batch import Batch
from osdre.profiles.counts import VOLUME
from osdre.schemas.drift import MIN_REFERENCE_ROWS
from osdre.snapshots.distribution import between
from osdre.snapshots.evidence import Evidence, Traced
from osdre.snapshots.excerpts import Excerpt, excerpt

_EXAMPLES = 10


def evidence_of(cause: Cause, found: Anomalies, context: Context) -> Evidence:
    """Its readings are of the cause's stratum, and its distribution and examples of the slice."""
    sample = found.sample
    lead, metric_set, schema = cause.lead, found.metric_set, found.metric_set.schema
    metric, traced = found.metric(lead), deviation_in(lead.stratum, lead, found)
    quantity = metric.quantity(traced)
    if lead.share != VOLUME and traced.counted < 1:
        quantity += ", among those that can show it"
    evidence = Evidence(
        quantity=quantity,
        is_share=lead.share != VOLUME,
        is_complement=metric.is_complement(traced),
        traced=Traced(column=metric.column, segment=segment_of(lead.stratum, found)),
    )

    place, retain_rows = place_of(lead, found, context), context.monitor.settings.retain_rows
    column = told_column(lead, found, place)
    # A column's own value would leave one bar, and no other to compare it with.
    others = frozenset(each for each in place.slice if schema.columns[each[0]].name != column)

    def is_inside(values: Floats) -> Bools:
        return within(values, others) & metric_set.within(values, place.stratum)

    inside = is_inside(found.rows.values)
    added: dict[str, object] = {}
    if column and column in schema.groups:
        usual = rows_before(int(sample.numbers.min()), retain_rows, context).values
        usual, reference = usual[is_inside(usual)], metric_set.reference.values
        if len(usual) < MIN_REFERENCE_ROWS[False] and is_inside(reference).sum() > len(usual):
            usual, added["is_beside_reference"] = reference[is_inside(reference)], True
        added["distribution"] = between(usual, sample.coerced(schema).take(inside), schema, column)
    if retain_rows and lead.share != VOLUME and column == metric.column:
        added["examples"] = _examples(sample, inside & _odd(cause, found), column)
    return evidence.model_copy(update=added)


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
