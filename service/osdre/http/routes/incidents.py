"""Routes for a monitor's incidents."""

from typing import Annotated

from fastapi import APIRouter, Body, Depends, Path, Query

from osdre.http import examples
from osdre.http.routes.monitors import Name, with_token
from osdre.http.state import Service, settle
from osdre.schemas.incidents import Acknowledgement, Incident, Incidents, Mute
from osdre.schemas.monitors import IncidentPage, Monitor

router = APIRouter(tags=["incidents"], dependencies=[Depends(settle)])


@router.get("/v1/monitors/{name}/incidents")
def list_incidents(
    name: Name, page: Annotated[IncidentPage, Query()], service: Service
) -> Incidents:
    """Incidents, open and ended. `after` is an incident's `id`."""
    return service.monitors.incidents(name, page)


@router.post("/v1/monitors/{name}/incidents/{id}/acknowledge")
def acknowledge_incident(
    name: Name,
    id: Annotated[int, Path(ge=0, le=10**15, openapi_examples=examples.INCIDENT)],
    service: Service,
    body: Annotated[Acknowledgement | None, Body(openapi_examples=examples.ACKNOWLEDGEMENT)] = None,
) -> Incident:
    """Mark an incident as seen. With `expected` it ends, and the change counts as normal."""
    return service.monitors.acknowledge(name, id, body or Acknowledgement())


@router.post("/v1/monitors/{name}/mute")
def mute_incidents(
    name: Name, body: Annotated[Mute, Body(openapi_examples=examples.MUTE)], service: Service
) -> Monitor:
    """Add to the setting `mute`, in place of any with the same fields. A past `until` lifts it."""
    return with_token(service, service.monitors.mute(name, body))
