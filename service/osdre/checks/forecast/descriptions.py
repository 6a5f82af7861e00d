"""A cause as a finding: its kind, its place and its change."""

from collections.abc import Sequence

import numpy as np

from osdre.alerts.tracker import Finding
from osdre.checks.check import Context
from osdre.checks.forecast.anomalies import Anomalies, Anomaly
from osdre.checks.forecast.causes import Cause
from osdre.checks.forecast.places import Place, named, place_of
from osdre.profiles.counts import VOLUME, WHOLE
from osdre.profiles.metrics import (
    AtOdds,
    BrokenOff,
    CutAtLength,
    Deviation,
    Garbled,
    Markup,
    Metric,
    Missing,
    RarestWords,
    Scripts,
    Spikes,
    WholeNumbers,
)
from osdre.profiles.metrics.base import without_gaps
from osdre.schemas.change import Change
from osdre.schemas.drift import Segment
from osdre.schemas.incidents import Kind
from osdre.tables.messages import listed

_PASSED_SHARE = 0.75
"""A median has moved if this share of the values now lies on one side of it."""


def describe(cause: Cause, found: Anomalies, context: Context) -> Finding:
    """What is broken, in which rows, and how far."""
    metric_set, window, lead = found.metric_set, found.window, cause.lead
    metric, place = found.metric(lead), place_of(lead, found, context)
    column, values = told_column(lead, found, place), named(place.slice, metric_set.schema)
    counted = found.as_segment(lead)
    segment = (counted or segment_of(lead.stratum, found)) if metric_set.schema.by else None

    if metric_set.schema.by and not segment and (found.is_pooled or not metric.is_segmented):
        segment = next((each for each in values if each in metric_set.segments.names), None)

    if segment and counted and (not values or values == [segment]):
        rows = window.counted.counts[WHOLE, lead.share] * window.counted.weights[lead.share]
        kind: Kind = "volume"
        values = [segment]
        change = Change("rows", rows - window.excess(WHOLE, lead.share), rows, "count")
        change = change._replace(subject=_subject(None, values))
    elif place.lost:
        kind = "volume" if lead.share == VOLUME or (segment and counted) else "categories"
        change = Change("rows", *place.lost, "count", _subject(None, values))
    else:
        is_spread = isinstance(metric, Spikes) and not found.is_spike(lead)
        kind = "values" if is_spread else metric.kind
        change = _change(lead, found, place, kind)

    upset = (metric_set.metrics[family] for family in cause.correlated)
    others = dict.fromkeys(each.column for each in upset if not isinstance(each, AtOdds))
    if also := [name for name in others if name and name != column]:
        change = change._replace(remark=f"{change.remark}; with it {listed(also)}")
    return Finding(kind, column, segment, change, lead.score / window.threshold, values)


def told_column(lead: Anomaly, found: Anomalies, place: Place) -> str | None:
    """An incident's column. Lost rows may show in any, but the fault is in one of their slice's."""
    column = found.metric(lead).column
    names = [each.column for each in named(place.slice, found.metric_set.schema)]
    return names[0] if place.lost and column and column not in names else column


def segment_of(stratum: int, found: Anomalies) -> Segment | None:
    """The segment that a stratum is, unless it is the whole."""
    return None if stratum == WHOLE else found.metric_set.segments.names[stratum - 1]


def _change(lead: Anomaly, found: Anomalies, place: Place, kind: Kind) -> Change:
    """The change of an anomaly's metric in its place."""
    metric, values = found.metric(lead), named(place.slice, found.metric_set.schema)
    change = metric.describe(place.deviation)
    if metric.column in found.metric_set.schema.texts and not isinstance(metric, Missing):
        change = _of_text(change, metric, place.deviation, found)
    if place.is_renamed:
        change = change._replace(remark=f", in place of {_subject(None, values)}")
        values = []
    if isinstance(metric, Spikes | WholeNumbers) and kind == "values":
        median = _moved_median(place.deviation, metric.position)
        change = median._replace(remark=f"; {change}") if median else change
    if segment := segment_of(place.stratum, found):
        values = [segment]
    return change._replace(subject=_subject(metric.column, values))


def _of_text(change: Change, metric: Metric, deviation: Deviation, found: Anomalies) -> Change:
    """A change in a text, as one repeated text or as a median length where that is plainer."""
    own = (each for each in found.metric_set.metrics if each.column == metric.column)
    if words := next((each for each in own if isinstance(each, RarestWords)), None):
        members = metric.members(deviation.rows, deviation.lead)
        if metric.is_complement(deviation):
            members = ~members
        if repeated := words.repeated(deviation, members):
            if isinstance(metric, Garbled | Markup | Scripts):
                return change._replace(remark="; most of them are one repeated text")
            return repeated
    if isinstance(metric, CutAtLength | BrokenOff) and (
        median := _moved_median(deviation, metric.position)
    ):
        return median._replace(quantity="median length", remark=f"; {change}")
    return change


def _moved_median(deviation: Deviation, position: int) -> Change | None:
    """A change of units shows best as lost values or new digits, but is plainest as a median."""
    now, before = (
        without_gaps(x.values[:, position]) for x in (deviation.rows, deviation.reference)
    )
    if not (len(now) and len(before)):
        return None
    usual = float(np.median(before))
    if max(np.mean(now > usual), np.mean(now < usual)) < _PASSED_SHARE:
        return None
    return Change("median", usual, float(np.median(now)))


def _subject(column: str | None, values: Sequence[Segment]) -> str:
    """As in `distance, carrier DL, origin JFK`."""
    words = [column] if column else []
    words += [f"{each.column} {each.value}" for each in values]
    return ", ".join(words)
