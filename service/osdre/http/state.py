"""What the routes share."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request

from osdre.http.metrics import Metrics
from osdre.monitors.service import Monitors
from osdre.registry import Registry


@dataclass(frozen=True)
class State:
    models: Registry
    monitors: Monitors
    metrics: Metrics


async def _state(request: Request) -> State:
    state: State = request.app.state.osdre
    return state


Service = Annotated[State, Depends(_state)]
