"""The application, put together."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from importlib.metadata import metadata

from anyio import CapacityLimiter, to_thread
from fastapi import FastAPI
from starlette.types import ASGIApp

from osdre.engines.registry import Registry
from osdre.http.backlog import Backlog
from osdre.http.clock import every
from osdre.http.dashboard import files as pages
from osdre.http.dashboard import monitor_routes as monitor_page
from osdre.http.dashboard import routes as dashboard
from osdre.http.events import routes as events
from osdre.http.events.joining import release_overdue
from osdre.http.fast_path import FastPath
from osdre.http.gate import Gate
from osdre.http.metrics import MeasureRequests, Metrics
from osdre.http.opening_metrics import MeasuredOutbox
from osdre.http.problems import PROBLEMS, handle_problems
from osdre.http.routes import changepoints, health, incidents, models, monitors, sources
from osdre.http.scorer import MainScorer
from osdre.http.state import State
from osdre.http.v2 import routes as v2
from osdre.http.workers.pool import Pool
from osdre.monitors.notifications.destination import Destination
from osdre.monitors.notifications.dispatcher import Dispatcher
from osdre.monitors.service import Monitors
from osdre.monitors.store.database import Database

_ROUTERS = (
    models.router,
    v2.router,
    changepoints.router,
    monitors.router,
    events.router,
    incidents.router,
    sources.router,
    health.router,
    pages.router,
    dashboard.router,
    monitor_page.router,
)
_TICK_SECONDS = 0.5
_RELOAD_SECONDS = _PROBE_SECONDS = 2
_EVENTS_SECONDS = 1
_WAITING_THREADS = 4
"""A batch that waits for its monitor's turn holds no connection."""


def create_app(
    registry: Registry,
    database: Database,
    pool: Pool,
    *,
    threads: int,
    destinations: Sequence[Destination] = (),
    public_url: str = "",
) -> ASGIApp:
    outbox = MeasuredOutbox(destinations, public_url)
    dispatcher = Dispatcher(database, outbox)
    streams = Monitors(database, registry, outbox)
    metrics = Metrics(registry, streams, dispatcher, pool)
    metrics.registry.register(outbox.openings)
    scorer = MainScorer(metrics.models.observe, threads)
    registry.before_change = pool.announce
    backlog = Backlog(streams, metrics.deliveries)
    metrics.backlog.set_function(lambda: backlog.bytes)
    state = State(registry, streams, metrics, scorer, CapacityLimiter(threads), backlog, pool)

    def tend_events() -> None:
        streams.read_tokens()
        release_overdue(streams, backlog)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        # Routes that are a plain `def` are those that wait for the store.
        to_thread.current_default_thread_limiter().total_tokens = (
            database.connections + _WAITING_THREADS
        )
        # Models load in the background, so that /healthz answers meanwhile.
        chores = (
            (_RELOAD_SECONDS, registry.load),
            (_TICK_SECONDS, streams.keep_time),
            (_PROBE_SECONDS, database.probe),
            (_EVENTS_SECONDS, tend_events),
        )
        tasks = [asyncio.create_task(every(*chore)) for chore in chores]
        async with dispatcher.running():
            yield
            await backlog.close()
        for task in tasks:
            task.cancel()
        database.close()

    package = metadata("osdre")
    app = FastAPI(
        title="osdre",
        summary=package["Summary"],
        version=package["Version"],
        lifespan=lifespan,
        responses=PROBLEMS,
        docs_url=None,
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.osdre = state
    handle_problems(app)
    for router in _ROUTERS:
        app.include_router(router)
    routes = [route for router in _ROUTERS for route in router.routes]
    rules = pool.settings
    gate = Gate(
        FastPath(app, state), rules.key, rules.origins, rules.max_queue, streams, pool.board
    )
    return MeasureRequests(gate, metrics, routes)
