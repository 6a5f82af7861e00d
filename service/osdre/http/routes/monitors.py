"""Routes for monitors."""

import time
from functools import partial
from typing import Annotated, Any

import orjson
from anyio import to_thread
from fastapi import APIRouter, Body, Depends, Header, Path, Query, Response
from pydantic import BaseModel, Field, Json

from osdre.http import examples
from osdre.http.bodies import TABLE_SPEC, Table
from osdre.http.events.joining import release
from osdre.http.routes.models import ModelInfo
from osdre.http.state import Service, State, settle
from osdre.monitors.queries import rows_numbered, weights_toward
from osdre.monitors.skipping import sift_labels, sift_rows
from osdre.monitors.store.receipts import Receipt
from osdre.reweighting.weights import MIN_CURRENT_ROWS, Weights
from osdre.schemas.monitors import (
    Alarms,
    Flush,
    Ingested,
    Joined,
    Moment,
    Monitor,
    MonitorPut,
    MonitorSettings,
    Page,
    Rebase,
    RowPage,
    WindowPage,
    Windows,
)
from osdre.schemas.offsets import Offsets, Progress
from osdre.tables.read.formats.arrow import ARROW, write_arrow

router = APIRouter(tags=["monitors"], dependencies=[Depends(settle)])

Name = Annotated[
    str, Path(description="Any printable text without a slash.", openapi_examples=examples.MONITOR)
]
IdempotencyKey = Annotated[
    str | None,
    Header(
        pattern=r"^[ -~]{1,255}$",
        description="For a day, the same batch with the same key gets its first answer again.",
    ),
]
Replace = Annotated[
    Moment | None,
    Query(description="Empty the period that holds this time, and give it this batch instead."),
]
SkipBad = Annotated[
    bool,
    Query(
        description="Of JSON Lines, leave out bad records. The header Osdre-Skipped counts them."
    ),
]
LastRows = Annotated[
    int | None,
    Query(
        ge=MIN_CURRENT_ROWS,
        description="How many of the latest rows are current. By default those since the open "
        "alarm's change, or else all that are retained, up to 20,000.",
    ),
]


class MonitorList(BaseModel):
    """Every monitor, by name."""

    monitors: list[Monitor]


class RetainedRows(BaseModel):
    """A page of a monitor's retained rows."""

    columns: list[str]
    data: list[list[float | str | list[float | None] | None]]
    first_row: int | None = Field(description="The number of the first row in `data`.")
    numbers: list[int] | None = Field(
        default=None, description="Those of all its rows, if replaced or unplaced rows leave gaps."
    )
    next: int | None = Field(description="The `after` of the next page, if there is one.")


_ROWS_SPEC: dict[int | str, dict[str, Any]] = {200: {"content": {ARROW: {}}}}


def with_token(service: State, monitor: Monitor) -> Monitor:
    """Only these routes show a monitor's `events_token`."""
    return _with_own(service.monitors.read_tokens(), monitor)


def _with_own(tokens: dict[str, str], monitor: Monitor) -> Monitor:
    return monitor.model_copy(update={"events_token": tokens.get(monitor.name)})


@router.get("/v1/monitors")
def list_monitors(service: Service) -> MonitorList:
    """Every monitor, by name."""
    monitors, tokens = service.monitors.all(), service.monitors.read_tokens()
    return MonitorList(monitors=[_with_own(tokens, monitor) for monitor in monitors])


@router.put("/v1/monitors/{name}")
def put_monitor(
    name: Name,
    body: Annotated[MonitorPut, Body(openapi_examples=examples.SETTINGS)],
    service: Service,
) -> Monitor:
    """Make or change a monitor. Another model, or a new version of it, starts a new baseline."""
    settings = MonitorSettings(**body.model_dump(exclude={"version"}, exclude_unset=True))
    return with_token(service, service.monitors.put(name, settings, body.version))


@router.post("/v1/monitors/{name}/rebase")
async def rebase_monitor(
    name: Name,
    service: Service,
    body: Annotated[Rebase | None, Body(openapi_examples=examples.REBASE)] = None,
) -> Monitor:
    """Make a new baseline of the retained rows. An alarm resolves, and what was learnt stays."""
    since_row = body.since_row if body else None
    return await to_thread.run_sync(
        lambda: with_token(service, service.monitors.rebase(name, since_row)),
        limiter=service.analyses,
    )


@router.post("/v1/monitors/{name}/reference", openapi_extra=examples.REFERENCE_SPEC)
async def post_reference(name: Name, table: Table, service: Service) -> Monitor:
    """Make a new baseline of these rows, such as a training set. What was learnt stays."""
    return await to_thread.run_sync(
        lambda: with_token(service, service.monitors.set_reference(name, table.read)),
        limiter=service.analyses,
    )


@router.get("/v1/monitors/{name}")
def describe_monitor(name: Name, service: Service) -> Monitor:
    """A monitor's settings and state."""
    return with_token(service, service.monitors.get(name))


@router.post("/v1/monitors/{name}/events_token")
def renew_events_token(name: Name, service: Service) -> Monitor:
    """Give a monitor a new `events_token`. The old one is refused from then on."""
    return with_token(service, service.monitors.renew_token(name))


@router.delete("/v1/monitors/{name}")
def delete_monitor(name: Name, service: Service) -> Monitor:
    """Delete a monitor with all that it has stored. The answer is how it last stood."""
    tokens = dict(service.monitors.read_tokens())
    return _with_own(tokens, service.monitors.delete(name))


@router.get("/v1/monitors/{name}/model")
def describe_monitor_model(name: Name, service: Service) -> ModelInfo:
    """The monitor's own copy of its model, which the models folder may no longer have."""
    return ModelInfo.of(service.monitors.get(name).model or name, service.monitors.engine(name))


@router.post("/v1/monitors/{name}/rows", openapi_extra=TABLE_SPEC)
async def post_rows(
    name: Name,
    table: Table,
    service: Service,
    response: Response,
    idempotency_key: IdempotencyKey = None,
    osdre_progress: Annotated[Json[Progress] | None, Header(include_in_schema=False)] = None,
    replay: Annotated[bool, Query(description="The rows are of the past: page no one.")] = False,
    replace: Replace = None,
    skip_bad: SkipBad = False,
) -> Ingested:
    """Add rows to a monitor. They are stored before the answer, all of them or none."""

    def answer() -> Ingested:
        receipt = None
        if idempotency_key:
            receipt = Receipt.of(idempotency_key, table.content, str(replace or "").encode())
        ingest = partial(
            service.monitors.ingest, is_replay=replay, replace=replace, progress=osdre_progress
        )
        if not skip_bad:
            return ingest(name, table.read, receipt)
        good = sift_rows(service.monitors, name, table.content, table.content_type)
        response.headers.update(good.headers)
        return ingest(name, good.read, receipt, skipped=good.skipped)

    # For a plain function, FastAPI would wait for a second thread to check the answer.
    return await to_thread.run_sync(answer)


@router.post("/v1/monitors/{name}/labels", openapi_extra=examples.LABELS_SPEC)
def post_labels(
    name: Name, table: Table, service: Service, response: Response, skip_bad: SkipBad = False
) -> Joined:
    """Add labels, as a table of the model's id and label. For each id the last one holds."""
    if not skip_bad:
        return service.monitors.add_labels(name, table.read)
    good = sift_labels(service.monitors, name, table.content, table.content_type)
    response.headers.update(good.headers)
    return service.monitors.add_labels(name, good.read)


@router.post("/v1/monitors/{name}/flush")
def flush_monitor(
    name: Name,
    service: Service,
    body: Annotated[Flush | None, Body(openapi_examples=examples.FLUSH)] = None,
) -> Ingested:
    """Judge every window that has rows waiting and, with `until`, each period that ends by then."""
    release(service.monitors, service.backlog, name, before=time.time())
    return service.monitors.flush(name, body.until if body else None)


@router.post("/v1/monitors/{name}/weights", response_model=Weights, openapi_extra=TABLE_SPEC)
async def weights(
    name: Name, table: Table, service: Service, last_rows: LastRows = None
) -> Response:
    """For each row, an importance weight toward the monitor's current traffic."""

    def answer() -> Response:
        result = weights_toward(service.monitors, name, table.rows, last_rows)
        content = orjson.dumps(result, option=orjson.OPT_SERIALIZE_NUMPY)
        return Response(content, media_type="application/json")

    return await to_thread.run_sync(answer, limiter=service.analyses)


@router.get("/v1/monitors/{name}/offsets")
def describe_offsets(
    name: Name, topic: Annotated[str, Query(openapi_examples=examples.TOPIC)], service: Service
) -> Offsets:
    """How far `osdre consume` has brought the monitor in a Kafka topic."""
    return service.monitors.read(name, lambda it: it.state.offsets.get(topic, Offsets()))


@router.get("/v1/monitors/{name}/windows")
def list_windows(name: Name, page: Annotated[WindowPage, Query()], service: Service) -> Windows:
    """Judged windows. `after` is a window's `start_row`."""
    return service.monitors.windows(name, page, page.changed_after)


@router.get("/v1/monitors/{name}/alarms")
def list_alarms(name: Name, page: Annotated[Page, Query()], service: Service) -> Alarms:
    """Alarms, open and resolved. `after` is an alarm's `row`."""
    return service.monitors.alarms(name, page)


@router.get("/v1/monitors/{name}/rows", response_model=RetainedRows, responses=_ROWS_SPEC)
def list_rows(
    name: Name,
    page: Annotated[RowPage, Query()],
    service: Service,
    accept: Annotated[str, Header(include_in_schema=False)] = "",
) -> Response:
    """The retained rows. As an Arrow stream, `first_row` and `next` are in its metadata."""
    table, numbers, more = (
        (rows_numbered(service.monitors, name, page.row), page.row, None)
        if page.row
        else service.monitors.rows(name, page)
    )
    place: dict[str, object] = {"first_row": numbers[0] if numbers else None, "next": more}
    if numbers and not page.row and abs(numbers[-1] - numbers[0]) >= len(numbers):
        place["numbers"] = numbers
    if ARROW in accept:
        metadata = {key: orjson.dumps(value) for key, value in place.items()}
        return Response(write_arrow(table.replace_schema_metadata(metadata)), media_type=ARROW)
    data = list(zip(*(column.to_pylist() for column in table.columns), strict=True))
    content = orjson.dumps({"columns": table.column_names, "data": data, **place})
    return Response(content, media_type="application/json")
