"""The application, put together."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import metadata

from fastapi import FastAPI

from osdre.http import dashboard
from osdre.http.clock import every
from osdre.http.metrics import MeasureRequests, Metrics
from osdre.http.problems import PROBLEMS, handle_problems
from osdre.http.routes import changepoints, health, models, monitors
from osdre.http.state import State
from osdre.monitors.service import Monitors
from osdre.monitors.store.database import Database
from osdre.registry import Registry

_TICK_SECONDS = 0.5


def create_app(registry: Registry, database: Database) -> FastAPI:
    streams = Monitors(database, registry)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        # In the background, so that /healthz answers while large models load.
        loading = asyncio.create_task(asyncio.to_thread(registry.load))
        ticking = asyncio.create_task(every(_TICK_SECONDS, streams.close_due_windows))
        yield
        ticking.cancel()
        await loading
        database.close()

    package = metadata("osdre")
    app = FastAPI(
        title="osdre",
        summary=package["Summary"],
        version=package["Version"],
        lifespan=lifespan,
        responses=PROBLEMS,
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.osdre = state = State(registry, streams, Metrics(registry, streams))
    app.add_middleware(MeasureRequests, metrics=state.metrics)
    handle_problems(app)
    for router in (
        models.router,
        changepoints.router,
        monitors.router,
        health.router,
        dashboard.router,
    ):
        app.include_router(router)
    return app
