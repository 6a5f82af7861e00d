"""The outbox's metrics. A destination is named by its number and scheme, never by its address."""

import time
from collections.abc import Iterator
from contextlib import suppress

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from osdre.errors import StoreError
from osdre.http.monitor_metrics import MonitorMetrics
from osdre.monitors.notifications.dispatcher import REASONS, Dispatcher


class DeliveryMetrics(Collector):
    """What this process has delivered, failed to deliver, withheld and given up."""

    def __init__(self, dispatcher: Dispatcher) -> None:
        self._dispatcher = dispatcher

    def collect(self) -> Iterator[Metric]:
        dispatcher = self._dispatcher
        for name, meaning, counts in (
            ("osdre_notifications_delivered", "Notifications delivered.", dispatcher.delivered),
            ("osdre_notification_failures", "Attempts to deliver that failed.", dispatcher.failed),
            (
                "osdre_notifications_withheld",
                "Kept from a pager, not to page.",
                dispatcher.withheld,
            ),
        ):
            family = CounterMetricFamily(name, meaning, labels=["destination", "scheme"])
            for to in dispatcher.destinations:
                family.add_metric([str(to.number), to.scheme], counts[to])
            yield family
        dropped = CounterMetricFamily(
            "osdre_notifications_dropped", "Notifications given up.", labels=["reason"]
        )
        for reason in REASONS:
            dropped.add_metric([reason], dispatcher.dropped[reason])
        yield dropped


class StoreMetrics(Collector):
    """The monitors' series and the backlog's, which are the same on every replica."""

    def __init__(self, monitors: MonitorMetrics, dispatcher: Dispatcher) -> None:
        self._monitors, self._backlog = monitors, dispatcher.backlog

    def collect(self) -> Iterator[Metric]:
        families = {family.name: family for family in self._monitors.collect()}
        yield from families.values()
        # A second wait for a store that is out of reach would outlast Prometheus's patience.
        if families["osdre_store_up"].samples[0].value:
            with suppress(StoreError):
                count, oldest = self._backlog.size()
                yield GaugeMetricFamily(
                    "osdre_notifications_pending", "Notifications yet to be delivered.", count
                )
                age = 0 if oldest is None else max(time.time() - oldest, 0)
                yield GaugeMetricFamily(
                    "osdre_notification_wait_seconds", "How long the oldest has waited.", age
                )
