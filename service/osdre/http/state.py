"""What the routes share."""

from dataclasses import dataclass
from typing import Annotated

from anyio import CapacityLimiter
from fastapi import Depends, Request

from osdre.engines.registry import Registry
from osdre.http.backlog import Backlog
from osdre.http.metrics import Metrics
from osdre.http.scorer import MainScorer
from osdre.http.workers.pool import Pool
from osdre.monitors.service import Monitors


@dataclass(frozen=True)
class State:
    """The parts of a running service that its routes call."""

    models: Registry
    monitors: Monitors
    metrics: Metrics
    scorer: MainScorer
    analyses: CapacityLimiter
    """Threads for drift, which must wait neither for the store nor for scoring."""
    backlog: Backlog
    workers: Pool

    def check_ready(self) -> None:
        self.models.check_ready()
        self.workers.check_ready()


async def _state(request: Request) -> State:
    state: State = request.app.state.osdre
    return state


Service = Annotated[State, Depends(_state)]


async def settle(request: Request, service: Service) -> None:
    """Have a route see the rows that earlier requests left in the backlog."""
    await service.backlog.settle(request.path_params.get("name"))
