"""The dashboard's routes. They are private, and may change with the page."""

import time
from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic_core import to_json

from osdre.errors import NotFoundError
from osdre.http.dashboard.history import stretch
from osdre.http.dashboard.overview import overview
from osdre.http.dashboard.subjects import Kind, blame, compared
from osdre.http.state import Service
from osdre.monitors.brief import Brief
from osdre.monitors.store.repository import Repository
from osdre.snapshots.brief import Json

router = APIRouter(prefix="/ui", include_in_schema=False)

Number = Annotated[int, Query(ge=0, lt=10**15)]
Row = Annotated[int | None, Query(ge=0, lt=10**15)]


@router.get("/overview")
def front_page(service: Service, filter: str = "", limit: Number = 50) -> Response:
    registry, found = service.models, overview(service.monitors, filter, limit)
    found["broken"] = list(registry.broken.items())
    if not found["counts"]:  # for the steps to a first monitor
        vacancy = registry.vacancy
        found["model"] = next(iter(registry.models), vacancy.name)
        found["vacancy"] = None if registry.models else str(vacancy)
    return _json(found)


@router.get("/monitor")
def head(monitor: str, service: Service) -> Response:
    """It is polled. Its `revision` changes whenever anything of the monitor does."""
    given = service.monitors.engine(monitor).manifest.given

    def read(repository: Repository) -> Json:
        state = repository.state
        added = {"condition": Brief.of(state).condition(time.time()), "given": given}
        return (
            dict(state.record(monitor)) | added | {"revision": (repository.id, repository.revision)}
        )

    return _json(service.monitors.read(monitor, read))


@router.get("/timeline")
def timeline(
    monitor: str, service: Service, start: Row = None, end: Row = None, chosen: Row = None
) -> Response:
    labels = service.monitors.engine(monitor).manifest.outcome_labels
    return _json(service.monitors.read(monitor, lambda it: stretch(it, labels, start, end, chosen)))


@router.get("/window")
def window_of_time(
    monitor: str, time: Annotated[float, Query(allow_inf_nan=False)], service: Service
) -> Response:
    return _json(
        {"row": service.monitors.read(monitor, lambda it: it.archive.window_of_time(time))}
    )


@router.get("/blame")
def blamed(monitor: str, kind: Kind, row: Number, service: Service) -> Response:
    return _json(blame(service.monitors, monitor, kind, row))


@router.get("/distribution")
def distribution(
    monitor: str,
    service: Service,
    column: str | None = None,
    kind: Kind | None = None,
    row: Number = 0,
) -> Response:
    engine = service.monitors.engine(monitor)
    return _json(service.monitors.read(monitor, lambda it: compared(it, engine, column, kind, row)))


@router.get("/incident")
def incident(monitor: str, id: Number, service: Service) -> Response:
    def read(repository: Repository) -> Json:
        if not (found := repository.incidents(id, id).get(id)):
            raise NotFoundError(f"there is no incident {id}", code="unknown_incident")
        archive, mutes = repository.archive, repository.state.settings.mute
        is_closed = found.start_row < repository.state.open_row
        refusals = [each.id for each in repository.state.alerts.open if each.is_refusal]
        return {
            "incident": found,
            "can_be_expected": found.end_time is None and id not in refusals,
            "evidence": archive.evidence(id),
            "readings": archive.readings(id),
            "window": archive.window_at(found.start_row) if is_closed else None,
            "mutes": [each for each in mutes if each.matches(found) and each.ends > time.time()],
        }

    return _json(service.monitors.read(monitor, read))


def _json(data: Json) -> Response:
    return Response(to_json(data, inf_nan_mode="null"), media_type="application/json")
