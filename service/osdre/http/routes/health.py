"""Routes for orchestrators and for Prometheus."""

import asyncio

from fastapi import APIRouter, Response
from prometheus_client import generate_latest

from osdre.errors import NotReadyError
from osdre.http.state import Service

router = APIRouter(tags=["health"])


class Exposition(Response):
    """An answer in Prometheus's text format."""

    media_type = "text/plain; version=0.0.4"


@router.head("/healthz", include_in_schema=False)
@router.get("/healthz")
async def health() -> dict[str, str]:
    """The process is alive."""
    return {"status": "ok"}


@router.head("/readyz", include_in_schema=False)
@router.get("/readyz")
async def readiness(service: Service) -> dict[str, str]:
    """The models are loaded and warm, and the store is not read-only, full or gone."""
    service.check_ready()
    if fault := service.monitors.fault:
        raise NotReadyError(f"the store is {fault}, so monitors take no rows; models still answer")
    return {"status": "ready"}


@router.get("/metrics", response_class=Exposition)
async def metrics(service: Service) -> Response:
    """Metrics in Prometheus's text format."""
    return Exposition(await asyncio.to_thread(generate_latest, service.metrics.registry))
