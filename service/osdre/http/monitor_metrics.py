"""Monitors' metrics. Each scrape reads the store, so they are right on any replica at any time."""

from collections import Counter
from collections.abc import Iterator
from typing import get_args

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from osdre.errors import StoreError
from osdre.monitors.service import Monitors
from osdre.monitors.state import State
from osdre.schemas.incidents import Kind
from osdre.schemas.monitors import Monitor

MAX_COLUMNS = 20
"""Of a monitor: those with the largest KL in its last window."""
MAX_SEGMENTS = 40
"""Of a monitor: the clearest in its last window."""

_LEAST_STALE_SECONDS = 26 * 3600
"""A monitor that has yet to learn its usual gap may be fed by a nightly job, which may run late."""

_STORE_UP = "osdre_store_up", "1 if the store could be read for this scrape, and takes writes."
_OUTCOME_FIGURES = {
    "reference": "An outcome's mean in the reference.",
    "estimate": "An outcome's estimated mean in the last measured window.",
    "low": "The lower end of that estimate's 90% interval.",
    "high": "The upper end of that estimate's 90% interval.",
}


class MonitorMetrics(Collector):
    """The monitors' series, read from the store at each scrape."""

    def __init__(self, monitors: Monitors) -> None:
        self._monitors = monitors

    def collect(self) -> Iterator[Metric]:
        try:
            states = self._monitors.states()
        except StoreError:
            yield GaugeMetricFamily(*_STORE_UP, value=0)
        else:
            yield GaugeMetricFamily(*_STORE_UP, value=not self._monitors.fault)
            monitors = [state.record(name) for name, state in states.items()]
            yield from _families(monitors)
            yield from _incident_families(states)
            yield _staleness_family(states)
            yield _performance_family(states)
            yield from _outcome_families(monitors)


def _families(monitors: list[Monitor]) -> list[Metric]:
    def gauge(name: str, meaning: str, *labels: str) -> GaugeMetricFamily:
        return GaugeMetricFamily(name, meaning, labels=["monitor", *labels])

    kl = gauge("osdre_drift_kl_nats", "KL of the last measured window from the reference.")
    low = gauge("osdre_drift_kl_low_nats", "The lower end of its 95% interval.")
    high = gauge("osdre_drift_kl_high_nats", "The upper end of its 95% interval.")
    context = gauge("osdre_context_kl_nats", "KL of that window's context.")
    columns = gauge("osdre_column_kl_nats", "KL of that window's most changed columns.", "column")
    segments = gauge("osdre_segment_kl_nats", "KL of that window's segments.", "column", "value")
    alarm = gauge("osdre_drift_alarm", "1 while an alarm is open.")
    began = gauge("osdre_alarm_change_timestamp_seconds", "When its change began.")
    blamed = gauge("osdre_alarm_column_kl_nats", "Rough KL of the columns that it names.", "column")
    last_row = gauge("osdre_monitor_last_row_timestamp_seconds", "When the last row arrived.")
    learning = gauge("osdre_monitor_learning", "1 while it learns, and reports only plain faults.")
    alarms = CounterMetricFamily("osdre_alarms", "Alarms raised.", labels=["monitor"])
    rows = CounterMetricFamily("osdre_monitor_rows", "Rows taken in.", labels=["monitor"])
    for monitor in monitors:
        name, window = [monitor.name], monitor.last_window
        alarm.add_metric(name, monitor.state == "drifting")
        learning.add_metric(name, monitor.learning)
        alarms.add_metric(name, monitor.alarms_total)
        rows.add_metric(name, monitor.rows_seen)
        if monitor.open_alarm:
            began.add_metric(name, monitor.open_alarm.change_time.timestamp())
            for column in monitor.open_alarm.columns:
                blamed.add_metric([*name, column.name], column.kl)
        if monitor.last_row_at:
            last_row.add_metric(name, monitor.last_row_at.timestamp())
        if window and window.kl is not None and window.kl_interval:
            figures = window.kl, *window.kl_interval, window.context_kl
            pairs = zip((kl, low, high, context), figures, strict=True)
            for family, value in ((a, b) for a, b in pairs if b is not None):
                family.add_metric(name, value)
            for column in window.columns[:MAX_COLUMNS]:
                columns.add_metric([*name, column.name], column.kl)
            for segment in window.segments[:MAX_SEGMENTS]:
                segments.add_metric([*name, segment.column, segment.value], segment.kl)
    of_drift = [kl, low, high, context, columns, segments]
    return [*of_drift, alarm, began, blamed, last_row, learning, alarms, rows]


def _incident_families(states: dict[str, State]) -> list[Metric]:
    meaning = "Open incidents that are neither muted, acknowledged nor only replayed."
    paging = GaugeMetricFamily(
        "osdre_incidents_open", meaning, labels=["monitor", "kind", "column"]
    )
    total = CounterMetricFamily("osdre_incidents", "Incidents opened.", labels=["monitor", "kind"])
    for name, state in states.items():
        counts = Counter((each.kind, each.column or "") for each in state.alerts.paging())
        for labels, count in counts.items():
            paging.add_metric([name, *labels], count)
        for kind in get_args(Kind):  # from 0, so that `increase` sees the first
            total.add_metric([name, kind], state.alerts.totals.get(kind, 0))
    return [paging, total]


def _staleness_family(states: dict[str, State]) -> Metric:
    meaning = "How long a monitor may go without rows before it counts as stale."
    family = GaugeMetricFamily("osdre_monitor_stale_after_seconds", meaning, labels=["monitor"])
    for name, state in states.items():
        family.add_metric([name], max(state.silent_after, _LEAST_STALE_SECONDS))
    return family


def _performance_family(states: dict[str, State]) -> Metric:
    meaning = "A watched model's metric: in the reference, as estimated for the last measured "
    meaning += "window, and as realised in the last that has labels."
    family = GaugeMetricFamily("osdre_performance", meaning, labels=["monitor", "metric", "source"])
    for name, state in states.items():
        for metric, found in state.last_window.performance.items() if state.last_window else ():
            for source, value in ("reference", found.reference), ("estimate", found.estimate):
                if value is not None:
                    family.add_metric([name, metric, source], value)
        for metric, value in state.realised.items():
            family.add_metric([name, metric, "realised"], value)
    return family


def _outcome_families(monitors: list[Monitor]) -> list[Metric]:
    families = [
        GaugeMetricFamily(f"osdre_outcome_{name}", meaning, labels=["monitor", "outcome"])
        for name, meaning in _OUTCOME_FIGURES.items()
    ]
    for monitor in monitors:
        for name, found in monitor.last_window.outcomes.items() if monitor.last_window else ():
            figures = found.reference, found.estimate, *found.interval
            for family, value in zip(families, figures, strict=True):
                family.add_metric([monitor.name, name], value)
    return [*families]
