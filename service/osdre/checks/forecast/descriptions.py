"""A cause as a finding: its kind, its place and its change."""

from osdre.alerts.tracker import Finding
from osdre.checks.check import Context
from osdre.checks.forecast.anomalies import Anomalies
from osdre.checks.forecast.causes import Cause
from osdre.profiles.counts import WHOLE
from osdre.profiles.metrics import AtOdds, Deviation, Spikes
from osdre.schemas.change import Change
from osdre.schemas.incidents import Kind
from osdre.tables.messages import listed


def deviation_of(cause: Cause, found: Anomalies) -> Deviation:
    """The shares of a cause's leading metric in its stratum, beside their forecast."""
    metric_set, window, (stratum, share) = found.metric_set, found.window, cause.lead.cell
    span = metric_set.span(metric_set.owners[share])
    rows, reference = (
        each.where(metric_set.within(each.values, stratum))
        for each in (found.rows, metric_set.reference)
    )
    levels = found.metric(cause.lead).levels(rows)
    counted = float((levels >= 0).mean()) if len(levels) else 1
    shares = window.expected[stratum, span], window.observed[stratum, span]
    return Deviation(*shares, share - span.start, rows, reference, counted)


def describe(cause: Cause, found: Anomalies, context: Context) -> Finding:
    metric_set, window, (stratum, share) = found.metric_set, found.window, cause.lead.cell
    metric = found.metric(cause.lead)
    if segment := found.as_segment(cause.lead):
        rows = window.counted.counts[WHOLE, share] * window.counted.weights[share]
        kind: Kind = "volume"
        change = Change("rows", rows - window.excess(WHOLE, share), rows, "count")
        subject = []
    else:
        is_spread = isinstance(metric, Spikes) and not found.is_spike(cause.lead)
        kind = "values" if is_spread else metric.kind
        change = metric.describe(deviation_of(cause, found))
        segment = metric_set.segments.names[stratum - 1] if stratum else None
        subject = [metric.column] if metric.column else []
    subject += [f"{segment.column} {segment.value}"] if segment else []
    upset = (metric_set.metrics[family] for family in cause.correlated)
    others = dict.fromkeys(each.column for each in upset if not isinstance(each, AtOdds))
    if also := [name for name in others if name and name != metric.column]:
        change = change._replace(remark=f"; with it {listed(also)}")
    change = change._replace(subject=", ".join(subject))
    return Finding(kind, metric.column, segment, change, cause.lead.score / window.threshold)
