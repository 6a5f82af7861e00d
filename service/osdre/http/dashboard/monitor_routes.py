"""The private routes of a monitor's page: what it watches, and what a new baseline would be."""

from typing import Annotated

from fastapi import APIRouter, Query

from osdre.http.dashboard.rebasing import preview, starts
from osdre.http.dashboard.routes import Number
from osdre.http.dashboard.watching import watching
from osdre.http.state import Service
from osdre.snapshots.brief import Json

router = APIRouter(prefix="/ui", include_in_schema=False)


@router.get("/watching")
def what_is_watched(monitor: str, service: Service) -> Json:
    return watching(service.monitors, monitor)


@router.get("/baseline/starts")
def baseline_starts(monitor: str, service: Service, search: bool = True) -> Json:
    return starts(service.monitors, monitor, search)


@router.get("/baseline")
def baseline_preview(
    monitor: str,
    service: Service,
    since_row: Number = 0,
    since_time: Annotated[float | None, Query(allow_inf_nan=False)] = None,
) -> Json:
    return preview(service.monitors, monitor, since_row, since_time)
