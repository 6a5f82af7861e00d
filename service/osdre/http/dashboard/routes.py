"""The dashboard's routes. They are private, and may change with the page."""

import time
from contextlib import suppress
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response
from pydantic_core import to_json

from osdre.errors import NotFoundError, UnstartedError
from osdre.http.dashboard.history import bounds_of, history_of, stretch
from osdre.http.dashboard.overview import overview
from osdre.http.dashboard.subjects import Kind, blame, compared, name_of, record_of
from osdre.http.state import Service
from osdre.model.manifest import Manifest
from osdre.monitors.brief import Brief, Condition
from osdre.monitors.mutes import mutable_columns
from osdre.monitors.notifications.backlog import overdue
from osdre.monitors.store.history import PLACE_LIMIT
from osdre.monitors.store.repository import Repository
from osdre.schemas.incidents import Incident
from osdre.snapshots.brief import Json

router = APIRouter(prefix="/ui", include_in_schema=False)

Number = Annotated[int, Query(ge=0, lt=10**15)]
Key = Annotated[int, Query(gt=-PLACE_LIMIT, lt=PLACE_LIMIT)]
Place = Annotated[int | None, Query(gt=-PLACE_LIMIT, lt=PLACE_LIMIT)]


@router.get("/overview")
def front_page(
    service: Service, filter: str = "", only: Condition | None = None, limit: Number = 50
) -> Response:
    registry, found = service.models, overview(service.monitors, filter, only, limit)
    found["broken"] = list(registry.broken.items())
    if not found["total"]:  # for the steps to a first monitor
        vacancy = registry.vacancy
        found["model"] = next(iter(registry.models), vacancy.name)
        found["vacancy"] = None if registry.models else str(vacancy)
    return _json(found)


@router.get("/monitor")
def head(monitor: str, service: Service) -> Response:
    """It is polled. Its `revision` changes whenever anything of the monitor does."""
    manifest = _manifest(service, monitor)

    def read(repository: Repository) -> Json:
        state = repository.state
        conditions = Brief.of(state).conditions(
            now := time.time(),
            is_halted=bool(service.monitors.fault),
            is_undelivered=monitor in overdue(repository.connection, now),
        )
        return dict(service.monitors.record(monitor, state)) | {
            "condition": conditions[0],
            "conditions": conditions,
            "given": manifest.given if manifest else (),
            "mutes_in_force": [each for each in state.settings.mute if each.ends > time.time()],
            "mutable_columns": mutable_columns(manifest, state),
            "has_own_baseline": bool(state.replaced_versions),
            "revision": (repository.id, repository.revision),
        }

    return _json(service.monitors.read(monitor, read))


@router.get("/timeline")
def timeline(
    monitor: str,
    service: Service,
    start: Place = None,
    end: Place = None,
    kind: Kind | Literal["incident"] | None = None,
    key: Key = 0,
) -> Response:
    """`kind` and `key` name what is to be kept in view, if it exists."""
    labels = manifest.outcome_labels if (manifest := _manifest(service, monitor)) else {}

    def read(repository: Repository) -> Json:
        history, chosen = history_of(repository), None
        with suppress(NotFoundError):
            if kind == "incident":
                chosen = history.place_of(_incident(repository, key))
            elif kind:
                chosen = history.place_of(record_of(repository, kind, key))
        return stretch(repository, labels, start, end, chosen)

    return _json(service.monitors.read(monitor, read))


@router.get("/window")
def window_of_time(
    monitor: str, time: Annotated[float, Query(allow_inf_nan=False)], service: Service
) -> Response:
    def read(repository: Repository) -> Json:
        history = history_of(repository)
        return {"window": name_of(history, history.window_of_time(time))}

    return _json(service.monitors.read(monitor, read))


@router.get("/blame")
def blamed(monitor: str, kind: Kind, key: Key, service: Service) -> Response:
    return _json(blame(service.monitors, monitor, kind, key))


@router.get("/distribution")
def distribution(
    monitor: str,
    service: Service,
    column: str | None = None,
    kind: Kind | None = None,
    key: Key = 0,
    end: Place = None,
) -> Response:
    engine = service.monitors.engine(monitor)
    found = service.monitors.read(monitor, lambda it: compared(it, engine, column, kind, key, end))
    return _json(found)


@router.get("/incident")
def incident(monitor: str, id: Number, service: Service) -> Response:
    def read(repository: Repository) -> Json:
        found, history = _incident(repository, id), history_of(repository)
        archive, mutes = repository.archive, repository.state.settings.mute
        place = history.place_of(found)
        is_judged = place < bounds_of(repository).latest
        refusals = [each.id for each in repository.state.alerts.open if each.is_refusal]
        return {
            "incident": found,
            "can_be_expected": found.end_time is None and id not in refusals,
            "evidence": archive.evidence(id),
            "readings": archive.readings(id),
            "by_time": history.by_time,
            "window": name_of(history, history.window_at(place)) if is_judged else None,
            "mutes": [each for each in mutes if each.matches(found) and each.ends > time.time()],
        }

    return _json(service.monitors.read(monitor, read))


def _manifest(service: Service, monitor: str) -> Manifest | None:
    """None while the monitor waits for the rows of its first baseline."""
    try:
        return service.monitors.engine(monitor).manifest
    except UnstartedError:
        return None


def _incident(repository: Repository, id: int) -> Incident:
    if not (found := repository.incidents(id, id).get(id)):
        raise NotFoundError(f"there is no incident {id}", code="unknown_incident")
    return found


def _json(data: Json) -> Response:
    return Response(to_json(data, inf_nan_mode="null"), media_type="application/json")
