"""What the service tells Prometheus."""

import threading
import time
from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString
from starlette.routing import BaseRoute, Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from osdre.arrays import Floats, Ints
from osdre.engines.registry import Registry
from osdre.http.monitor_metrics import MonitorMetrics
from osdre.http.notification_metrics import DeliveryMetrics, StoreMetrics
from osdre.monitors.notifications.dispatcher import Dispatcher
from osdre.monitors.service import Monitors

_LOG_RATIO_BOUNDS = np.array([-20, -10, -5, -2, -1, -0.5, 0, 0.5, 1, 2, 5, 10, 20, np.inf], "f4")
_REFUSALS = 400, 401, 403, 404, 413, 415, 422
_SECONDS_BOUNDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)


class ModelMetrics(Collector):
    """Counts whole batches at once: the library's histogram would take a call for each row."""

    def __init__(self, models: Registry) -> None:
        self._models = models
        self._lock = threading.Lock()
        self._below: dict[str, Ints] = {}

    def observe(self, model: str, log_ratio: Floats) -> None:
        below = np.sort(log_ratio).searchsorted(_LOG_RATIO_BOUNDS, side="right")
        with self._lock:
            self._below[model] = self._below.get(model, 0) + below

    def collect(self) -> Iterator[Metric]:
        info = GaugeMetricFamily(
            "osdre_model_info", "1 for each model served.", labels=["model", "version", "device"]
        )
        rows = CounterMetricFamily("osdre_rows_scored", "Rows scored.", labels=["model"])
        ratios = HistogramMetricFamily("osdre_log_ratio", "Rows' log-ratios.", labels=["model"])
        bounds = [floatToGoString(bound) for bound in _LOG_RATIO_BOUNDS]  # type: ignore[no-untyped-call]
        for name, model in self._models.models.items():
            below = self._below.get(name, np.zeros(len(bounds), int)).tolist()
            info.add_metric([name, model.bundle.version, model.device], 1)
            rows.add_metric([name], below[-1])
            # Prometheus has no sum for a histogram of values that can be negative.
            ratios.add_metric([name], list(zip(bounds, below, strict=True)), sum_value=None)
            ratios.add_sample("osdre_log_ratio_count", {"model": name}, below[-1])
        broken = GaugeMetricFamily(
            "osdre_model_broken", "1 for each bundle that could not be loaded.", labels=["model"]
        )
        for name in self._models.broken:
            broken.add_metric([name], 1)
        yield from (info, rows, ratios, broken)


class Metrics:
    """Every series of one service, in a registry of its own."""

    def __init__(self, models: Registry, monitors: Monitors, dispatcher: Dispatcher) -> None:
        self.registry = CollectorRegistry()
        self.models = ModelMetrics(models)
        self.registry.register(self.models)
        self.registry.register(StoreMetrics(MonitorMetrics(monitors), dispatcher))
        self.registry.register(DeliveryMetrics(dispatcher))
        ProcessCollector(registry=self.registry)
        self.requests = Counter(
            "osdre_http_requests", "Requests answered.", ["route", "status"], registry=self.registry
        )
        # Or Prometheus would see no rise in a first refusal.
        for status in _REFUSALS:
            self.requests.labels("/v1/monitors/{name}/rows", status)
        self.deliveries = Counter(
            "osdre_monitor_deliveries",
            "Scored requests and events for monitors, by what became of them.",
            ["monitor", "source", "outcome"],
            registry=self.registry,
        )
        self.backlog = Gauge(
            "osdre_backlog_bytes", "Of those that are yet to be stored.", registry=self.registry
        )
        self.durations = Histogram(
            "osdre_http_request_duration_seconds",
            "Time from a request's headers to the end of its answer.",
            ["route"],
            buckets=_SECONDS_BOUNDS,
            registry=self.registry,
        )


class MeasureRequests:
    """ASGI middleware. It labels by a route's pattern, so that callers cannot add series."""

    def __init__(self, app: ASGIApp, metrics: Metrics, routes: Sequence[BaseRoute]) -> None:
        self._app, self._metrics = app, metrics
        self._patterns = {
            route.path: route.path_regex for route in routes if isinstance(route, Route)
        }
        self._series = cache(self._look_up)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        start, status = time.perf_counter(), 500

        async def note_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, note_status)
        finally:
            path = scope["path"]
            matching = (route for route, pattern in self._patterns.items() if pattern.match(path))
            requests, durations = self._series(next(matching, "other"), status)
            requests.inc()
            durations.observe(time.perf_counter() - start)

    def _look_up(self, route: str, status: int) -> tuple[Counter, Histogram]:
        return self._metrics.requests.labels(route, status), self._metrics.durations.labels(route)
