"""Routes that ask a model, and keep no state."""

from functools import partial
from typing import Annotated, Self

from anyio import to_thread
from fastapi import APIRouter, Header, Path, Query, Response
from pydantic import BaseModel

from osdre.engines.engine import Engine
from osdre.errors import TooLargeError
from osdre.http import examples
from osdre.http.answers import WRITERS, writer_for
from osdre.http.bodies import TABLE_SPEC, Table
from osdre.http.scored_rows import MONITOR_HEADER, ScoredRows
from osdre.http.state import Service
from osdre.model.manifest import Manifest
from osdre.model.scores import Scores
from osdre.schemas.drift import ALPHA, MIN_KL, Drift
from osdre.tables.read.bodies import weight

router = APIRouter(tags=["models"])

_MAX_EXPLAINED = 2_000_000
"""Rows × columns × the model's width. Each column's share scores the whole row many times."""

ModelName = Annotated[
    str, Path(description="The name of a bundle's folder.", openapi_examples=examples.MODEL)
]


class ModelInfo(Manifest, frozen=True):
    """A model's manifest, with its name, its version and the device that it runs on."""

    name: str
    version: str
    device: str

    @classmethod
    def of(cls, name: str, model: Engine) -> Self:
        version, device = model.bundle.version, model.device
        return cls(name=name, version=version, device=device, **dict(model.manifest))


class BrokenBundle(BaseModel):
    """A folder that could not be loaded, and why."""

    name: str
    error: str


class ModelList(BaseModel):
    """The models that are served, and the bundles that could not be."""

    models: list[ModelInfo]
    broken: list[BrokenBundle]


@router.get("/v1/models")
async def list_models(service: Service) -> ModelList:
    """The models that are served, and the bundles that could not be."""
    return ModelList(
        models=[ModelInfo.of(name, model) for name, model in service.models.models.items()],
        broken=[BrokenBundle(name=name, error=why) for name, why in service.models.broken.items()],
    )


@router.get("/v1/models/{model}")
async def describe_model(model: ModelName, service: Service) -> ModelInfo:
    """A model's kind, columns, version, held-out diagnostics and device."""
    return ModelInfo.of(model, service.models[model])


@router.post(
    "/v1/models/{model}/score",
    response_model=Scores,
    openapi_extra=TABLE_SPEC,
    responses={200: {"content": {kind: {} for kind in WRITERS}}},
)
async def score(
    model: ModelName,
    table: Table,
    service: Service,
    accept: Annotated[str, Header(include_in_schema=False)] = "",
    explain: Annotated[bool, Query(description="Add each column's share of the score.")] = False,
    monitor: Annotated[
        str | None,
        Query(description="Give the rows to this monitor too. Its faults never fail the score."),
    ] = None,
    idempotency_key: Annotated[str | None, Header(include_in_schema=False)] = None,
) -> Response:
    """Each row's log-ratio and, without a target, its log-density, percentile and outlier score."""
    engine = service.models[model]
    engine.manifest.require_network("scoring")
    watched = None
    if monitor is not None:
        watched = ScoredRows(body=table, engine=engine, key=idempotency_key)
    read, write = watched.rows if watched else partial(table.rows, engine), writer_for(accept)

    def explained() -> Response:
        rows, manifest = read(), engine.manifest
        most = max(_MAX_EXPLAINED // (len(manifest.groups) * len(manifest.columns)), 1)
        if len(rows) > most:
            raise TooLargeError(
                f"one request can explain {most:,} rows of this model, and this has {len(rows):,}; "
                "send only the unusual ones, or use `osdre score --explain`",
                code="too_much_work",
            )
        service.metrics.models.observe(model, (scores := engine.explain(rows)).log_ratio)
        return write(scores)

    if explain:
        response = await to_thread.run_sync(explained, limiter=service.analyses)
    else:
        size = weight(table.content, table.content_type.lower())
        response = await service.scorer.score(model, engine, size, read, write)
    if watched and monitor is not None:
        response.headers[MONITOR_HEADER] = watched.hand_over(service.backlog, monitor)
    return response


@router.post("/v1/models/{model}/drift", openapi_extra=examples.WINDOW_SPEC)
async def drift(
    model: ModelName,
    table: Table,
    service: Service,
    alpha: Annotated[float, Query(gt=0, lt=1, description="`drifted` needs p below this.")] = ALPHA,
    min_kl: Annotated[float, Query(ge=0, description="And at least this KL.")] = MIN_KL,
) -> Drift:
    """KL(window ‖ reference) for a window of at least 20 rows, in all and for each column."""
    engine = service.models[model]
    return await to_thread.run_sync(
        lambda: engine.table_drift(table.read(engine.manifest), alpha, min_kl),
        limiter=service.analyses,
    )
