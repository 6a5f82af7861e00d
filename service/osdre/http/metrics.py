"""What the service tells Prometheus."""

import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from prometheus_client import CollectorRegistry, Counter, Gauge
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
from osdre.http.tallies import (
    DURATION_CELLS,
    LOG_RATIO_BOUNDS,
    SECONDS_BOUNDS,
    add_duration,
    rows_below_bounds,
)
from osdre.http.workers.board import Board
from osdre.http.workers.heads import ROUTES
from osdre.http.workers.pool import Pool
from osdre.http.workers.process_metrics import ProcessMetrics
from osdre.monitors.notifications.dispatcher import Dispatcher
from osdre.monitors.service import Monitors

_REFUSALS = 400, 401, 403, 404, 413, 415, 422


class ModelMetrics(Collector):
    """The models, and the rows that this process and its workers have scored."""

    def __init__(self, models: Registry, pool: Pool) -> None:
        self._models, self._pool = models, pool
        self._lock = threading.Lock()
        self._below: dict[str, Ints] = {}

    def observe(self, model: str, log_ratio: Floats) -> None:
        below = rows_below_bounds(log_ratio)
        with self._lock:
            self._below[model] = self._below.get(model, 0) + below

    def collect(self) -> Iterator[Metric]:
        info = GaugeMetricFamily(
            "osdre_model_info", "1 for each model served.", labels=["model", "version", "device"]
        )
        rows = CounterMetricFamily("osdre_rows_scored", "Rows scored.", labels=["model"])
        ratios = HistogramMetricFamily("osdre_log_ratio", "Rows' log-ratios.", labels=["model"])
        for name, model in self._models.models.items():
            below = self._rows_below(name)
            info.add_metric([name, model.bundle.version, model.device], 1)
            rows.add_metric([name], below[-1])
            # Prometheus has no sum for a histogram of values that can be negative.
            ratios.add_metric([name], _buckets(LOG_RATIO_BOUNDS, below), sum_value=None)
            ratios.add_sample("osdre_log_ratio_count", {"model": name}, below[-1])
        broken = GaugeMetricFamily(
            "osdre_model_broken", "1 for each bundle that could not be loaded.", labels=["model"]
        )
        for name in self._models.broken:
            broken.add_metric([name], 1)
        yield from (info, rows, ratios, broken)

    def _rows_below(self, name: str) -> list[float]:
        below = np.zeros(len(LOG_RATIO_BOUNDS)) + self._below.get(name, 0)
        if (place := self._pool.model_places.get(name)) is not None:
            below += self._pool.board.log_ratios[:, place].sum(axis=0)
        # A worker may be half way through adding a batch.
        return [*np.maximum.accumulate(below)]


class RequestMetrics(Collector):
    """The requests that this process and its workers have answered."""

    def __init__(self, board: Board) -> None:
        self._board = board
        self._answers: dict[tuple[str, int], float] = defaultdict(float)
        self._durations: dict[str, list[float]] = defaultdict(lambda: [0.0] * DURATION_CELLS)
        # Or Prometheus would see no rise in a first refusal.
        for status in _REFUSALS:
            self._answers["/v1/monitors/{name}/rows", status] = 0

    def observe(self, route: str, status: int, seconds: float) -> None:
        """On the event loop."""
        self._answers[route, status] += 1
        add_duration(self._durations[route], seconds)

    def collect(self) -> Iterator[Metric]:
        answers = self._answers.copy()
        tallies = {route: np.array(tally) for route, tally in self._durations.copy().items()}
        for route, tally in zip(ROUTES, self._board.durations.sum(axis=0), strict=True):
            if tally.any():
                answers[route, 200] += tally[:-1].sum()
                tallies[route] = tallies.get(route, 0) + tally
        requests = CounterMetricFamily(
            "osdre_http_requests", "Requests answered.", labels=["route", "status"]
        )
        for (route, status), count in answers.items():
            requests.add_metric([route, str(status)], count)
        durations = HistogramMetricFamily(
            "osdre_http_request_duration_seconds",
            "Time from a request's headers to the end of its answer.",
            labels=["route"],
        )
        for route, tally in tallies.items():
            durations.add_metric([route], _buckets(SECONDS_BOUNDS, tally[:-1].cumsum()), tally[-1])
        yield from (requests, durations)


def _buckets(bounds: Iterable[float], below: Iterable[float]) -> list[tuple[str, float]]:
    return list(zip(map(floatToGoString, bounds), below, strict=True))


class Metrics:
    """Every series of one service, in a registry of its own."""

    def __init__(
        self, models: Registry, monitors: Monitors, dispatcher: Dispatcher, pool: Pool
    ) -> None:
        self.registry = CollectorRegistry()
        self.models = ModelMetrics(models, pool)
        self.registry.register(self.models)
        self.registry.register(StoreMetrics(MonitorMetrics(monitors), dispatcher))
        self.registry.register(DeliveryMetrics(dispatcher))
        self.registry.register(ProcessMetrics(pool))
        self.requests = RequestMetrics(pool.board)
        self.registry.register(self.requests)
        self.deliveries = Counter(
            "osdre_monitor_deliveries",
            "Scored requests and events for monitors, by what became of them.",
            ["monitor", "source", "outcome"],
            registry=self.registry,
        )
        self.backlog = Gauge(
            "osdre_backlog_bytes", "Of those that are yet to be stored.", registry=self.registry
        )


class MeasureRequests:
    """ASGI middleware. It labels by a route's pattern, so that callers cannot add series."""

    def __init__(self, app: ASGIApp, metrics: Metrics, routes: Sequence[BaseRoute]) -> None:
        self._app, self._metrics = app, metrics
        self._patterns = {
            route.path: route.path_regex for route in routes if isinstance(route, Route)
        }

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
            seconds = time.perf_counter() - start
            self._metrics.requests.observe(next(matching, "other"), status, seconds)
