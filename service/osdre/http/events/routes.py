"""The route that KServe's and Seldon Core's loggers send to."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field

from osdre.errors import OsdreError
from osdre.http import examples
from osdre.http.backlog import is_set_within
from osdre.http.events.envelopes import read_events
from osdre.http.events.joining import Arrival
from osdre.http.routes.monitors import Name
from osdre.http.state import Service

router = APIRouter(tags=["monitors"])

_ANSWER_SECONDS = 2
"""A logger has few workers, and drops events while they all wait."""
_SPEC = {
    "parameters": [
        {
            "name": "token",
            "in": "query",
            "description": "The monitor's `events_token`, in place of the service's key.",
            "schema": {"type": "string"},
        }
    ],
    "requestBody": {
        "required": True,
        "description": "A model's request or response, with `Ce-` headers; or structured events.",
        "content": {"application/json": {"schema": {}, "examples": examples.EVENT}},
    },
}


class Received(BaseModel):
    """What has become of each event of a request."""

    outcomes: list[Literal["taken", "waiting", "repeated", "passed_over", "queued"]] = Field(
        description="`waiting` is for its other half, and `queued` is for the store."
    )


@router.post("/v1/monitors/{name}/events", response_model=Received, openapi_extra=_SPEC)
async def post_events(
    name: Name,
    request: Request,
    service: Service,
    component: Annotated[
        str | None,
        Query(description="The KServe component or Seldon node to watch. By default the model."),
    ] = None,
) -> Response:
    """Take the CloudEvents of KServe's or Seldon's logger, and join requests with responses."""
    backlog = service.backlog
    try:
        events = read_events(request.headers, request.scope["body"])
    except OsdreError as error:
        backlog.report(name, Arrival.source, error)
        raise
    arrivals = [Arrival(size=len(event.data), event=event) for event in events]
    queued = []
    for arrival, event in zip(arrivals, events, strict=True):
        # KServe also logs each GET, with no data.
        if event.kind and event.data and event.is_from(component):
            backlog.add(name, arrival)
            queued.append(arrival)
        else:
            arrival.outcome = "passed_over"
            backlog.count(name, Arrival.source, arrival.outcome)
    for arrival in queued:
        if not await is_set_within(arrival.tried, _ANSWER_SECONDS):
            break
    outcomes = [arrival.outcome or "queued" for arrival in arrivals]
    for outcome in outcomes:
        if isinstance(outcome, OsdreError):
            raise outcome
    # KServe logs any other status than 200 as an error.
    answer = Received.model_validate({"outcomes": outcomes})
    return Response(answer.model_dump_json(), media_type="application/json")
