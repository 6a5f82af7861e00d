"""A window's counts, without what is some version's own."""

import numpy as np

from osdre.checks.check import Context
from osdre.checks.events import ClosedWindow
from osdre.model.versions import Versions, own_columns
from osdre.profiles.counts import MetricCounts
from osdre.profiles.metrics import AtOdds, Metric, MetricRows, Missing


def in_shared_columns(
    counted: MetricCounts, rows: MetricRows, closed: ClosedWindow, context: Context
) -> MetricCounts:
    """The counts of a window's `rows`, in which no change of versions shows.

    A column's gaps are counted only in the versions that send it. All must send predictions.
    """
    model, metric_set = context.engine.manifest, context.metrics
    if not model.model_version:
        return counted
    own, versions = own_columns(model), Versions.of(closed.profile.sample.table, model)
    lacks = context.monitor.versions.told(versions, model).lacks
    recounted: dict[frozenset[str], MetricCounts] = {}
    for number, metric in enumerate(metric_set.metrics):
        span = metric_set.span(number)
        if _is_own(metric, own, model.answers):
            counted.counts[:, span] = counted.trials[:, span] = counted.variances[:, span] = 0
        elif isinstance(metric, Missing):
            if not (lacking := frozenset(x for x in lacks if metric.column in lacks[x])):
                continue
            if lacking not in recounted:
                recounted[lacking] = metric_set.count(rows.where(~versions.rows_of(lacking)))
            for ours, theirs in zip(counted[:-1], recounted[lacking], strict=False):
                ours[:, span] = theirs[:, span] * (metric.column not in closed.unknown_columns)
            counted.weights[span] = closed.profile.rows / np.maximum(len(rows.values), 1)
    return counted


def _is_own(metric: Metric, own: frozenset[str], predictions: tuple[str, ...]) -> bool:
    if isinstance(metric, Missing) and metric.column in predictions:
        return False
    partners = metric.partners if isinstance(metric, AtOdds) else []
    return not own.isdisjoint([metric.column, *partners])
