"""The version in whose rows alone a shared column has broken."""

import numpy as np

from osdre.alerts.tracker import Finding
from osdre.checks.check import Context
from osdre.checks.forecast.anomalies import Anomalies, Anomaly
from osdre.model.versions import OTHERS, Versions
from osdre.profiles.counts import VOLUME
from osdre.schemas.change import Change
from osdre.schemas.drift import Segment
from osdre.schemas.naming import MIN_NAMED_ROWS
from osdre.stats.evidence import binomial, bonferroni_threshold

_LEFT_OVER = 1 / 3
"""Of an anomaly. Without the rows of the version that is to blame, no more may remain."""
_LEAST_SHARE = 1e-4


def with_version(finding: Finding, lead: Anomaly, found: Anomalies, context: Context) -> Finding:
    """A finding that names the version to blame, if there is one."""
    column, change = context.engine.manifest.model_version, finding.change
    if not (column and isinstance(change, Change)) or lead.share == VOLUME:
        return finding
    if (value := _broken_version(lead, found, context)) is None:
        return finding
    change = change._replace(remark=f"{change.remark}; only in the rows of {column} {value}")
    values = [Segment(column=column, value=value), *(finding.slice or ())][:2]
    return finding._replace(change=change, slice=values)


def _broken_version(lead: Anomaly, found: Anomalies, context: Context) -> str | None:
    """The one whose share has moved clearly further than the others', which are near the usual."""
    model, metric_set, metric = context.engine.manifest, found.metric_set, found.metric(lead)
    versions = context.monitor.versions.told(Versions.of(found.sample.table, model), model)
    lacking = [value for value, lacks in versions.lacks.items() if metric.column in lacks]
    is_counted = metric_set.within(found.rows.values, lead.stratum) & ~versions.rows_of(lacking)
    is_counted &= metric.levels(found.rows) >= 0
    share = lead.share - metric_set.starts[metric_set.owners[lead.share]]
    is_member = metric.members(found.rows, share)
    expected, error = found.window.expected[lead.cell], found.window.error(*lead.cell)
    for value, rows in versions:
        own, rest = is_member[is_counted & rows], is_member[is_counted & ~rows]
        if value == OTHERS or min(len(own), len(rest)) < MIN_NAMED_ROWS:
            continue
        # Either side's share is as uncertain as its own rows make it.
        pooled = float(np.clip(is_member[is_counted].mean(), _LEAST_SHARE, 1 - _LEAST_SHARE))
        apart = sum(binomial(side.sum(), np.array(len(side)), pooled) for side in (own, rest))
        is_clear = apart > bonferroni_threshold(metric_set.starts[-1] * len(versions.values))
        own_error, rest_error = (np.sign(error) * (x.mean() - expected) for x in (own, rest))
        if is_clear and abs(rest_error) < _LEFT_OVER * own_error:
            return value
    return None
