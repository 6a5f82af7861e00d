"""The dashboard's routes. They are private, and may change with the page."""

import mimetypes
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.staticfiles import StaticFiles

from osdre.errors import NotFoundError
from osdre.http.dashboard.blame import Blame, Kind, blame
from osdre.http.dashboard.distribution import Distribution, compare, compare_lists
from osdre.http.state import Service

router = APIRouter(include_in_schema=False)

_FILES = StaticFiles(directory=Path(__file__).parent / "static")
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    # The browser then refuses to parse any string as HTML, so a name cannot become markup.
    "require-trusted-types-for 'script'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "X-Content-Type-Options": "nosniff",
    # Checked at each load, so that an upgrade never mixes old modules with new.
    "Cache-Control": "no-cache",
}
_MAX_ROWS = 2000
"""Enough for a smooth histogram, and few enough to read at each refresh."""

# Windows may map it to text/plain, which a browser will not run as a module.
mimetypes.add_type("text/javascript", ".js")


@router.get("/")
async def page(request: Request) -> Response:
    return await static("index.html", request)


@router.get("/ui/static/{path:path}")
async def static(path: str, request: Request) -> Response:
    response = await _FILES.get_response(path, request.scope)
    response.headers.update(_HEADERS)
    return response


@router.get("/ui/columns")
def columns(monitor: str, service: Service) -> list[str]:
    return list(service.monitors.engine(monitor).manifest.groups)


@router.get("/ui/distribution")
def distribution(
    monitor: str,
    position: Annotated[int, Query(ge=0)],
    rows: Annotated[int, Query(ge=1)],
    service: Service,
) -> Distribution:
    """One of `/ui/columns`, in the reference and in up to that many of the latest rows."""
    engine = service.monitors.engine(monitor)
    groups = list(engine.manifest.groups.values())
    if position >= len(groups):
        raise NotFoundError(f'the model of monitor "{monitor}" has no column {position}')
    first, last = groups[position][0], groups[position][-1]
    column = engine.manifest.columns[first]
    latest = service.monitors.latest(monitor, min(rows, _MAX_ROWS))
    sides = engine.reference.values, latest.values
    if column.part_of is not None:
        return compare_lists(column.part_of, *(side[:, first : last + 1] for side in sides))
    reference, current = (side[:, first] for side in sides)
    return compare(column, reference, current, latest.unseen.get(column.name, []))


@router.get("/ui/blame")
def blamed(
    monitor: str, kind: Kind, row: Annotated[int, Query(ge=0, lt=10**15)], service: Service
) -> Blame:
    return blame(service.monitors, monitor, kind, row)
