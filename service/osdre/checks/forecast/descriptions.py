"""A cause in words."""

from typing import NamedTuple

from osdre.checks.forecast.anomalies import Findings
from osdre.checks.forecast.causes import Cause
from osdre.profiles.counts import WHOLE
from osdre.profiles.metrics import (
    AtOdds,
    Change,
    Spikes,
)
from osdre.schemas.drift import Segment
from osdre.schemas.incidents import Kind
from osdre.tables.messages import listed


class Description(NamedTuple):
    """What an incident says of its cause."""

    kind: Kind
    column: str | None
    segment: Segment | None
    change: str


def change_of(cause: Cause, found: Findings) -> Change:
    tallier, window, (stratum, share) = found.tallier, found.window, cause.lead.cell
    span = tallier.span(tallier.owners[share])
    rows, reference = (
        each.where(tallier.within(each.values, stratum)) for each in (found.rows, tallier.reference)
    )
    counted = float(window.tally.trials[stratum, share]) / max(len(rows.values), 1)
    shares = window.expected[stratum, span], window.observed[stratum, span]
    return Change(*shares, share - span.start, rows, reference, counted)


def describe(cause: Cause, found: Findings) -> Description:
    tallier, window, (stratum, share) = found.tallier, found.window, cause.lead.cell
    measure = found.measure(cause.lead)
    if segment := found.as_segment(cause.lead):
        count = window.tally.counts[WHOLE, share]
        kind: Kind = "volume"
        words = f"rows {count - window.excess(WHOLE, share):,.0f} → {count:,.0f}"
        subject = []
    else:
        is_spread = isinstance(measure, Spikes) and not found.is_spike(cause.lead)
        kind = "values" if is_spread else measure.kind
        words = measure.describe(change_of(cause, found))
        segment = tallier.segments.names[stratum - 1] if stratum else None
        subject = [measure.column] if measure.column else []
    subject += [f"{segment.column} {segment.value}"] if segment else []
    upset = (tallier.measures[family] for family in cause.echoes)
    others = dict.fromkeys(each.column for each in upset if not isinstance(each, AtOdds))
    if also := [name for name in others if name and name != measure.column]:
        words += f"; with it {listed(also)}"
    change = f"{', '.join(subject)}: {words}" if subject else words
    return Description(kind, measure.column, segment, change)
