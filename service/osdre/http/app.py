"""The application, put together."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import metadata

from fastapi import FastAPI

from osdre.http.metrics import MeasureRequests, Metrics
from osdre.http.problems import PROBLEMS, handle_problems
from osdre.http.registry import Registry
from osdre.http.routes import health, models
from osdre.http.state import State


def create_app(registry: Registry) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        # In the background, so that /healthz answers while large models load.
        loading = asyncio.create_task(asyncio.to_thread(registry.load))
        yield
        await loading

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
    app.state.osdre = state = State(registry, Metrics(registry))
    app.add_middleware(MeasureRequests, metrics=state.metrics)
    handle_problems(app)
    for router in (models.router, health.router):
        app.include_router(router)
    return app
