"""The protocol's routes."""

from collections.abc import Callable
from importlib.metadata import version
from typing import Annotated, Any

from fastapi import APIRouter, Header, Request, Response

from osdre.errors import UnsupportedFormatError
from osdre.http.state import Service
from osdre.http.v2.model import Model
from osdre.http.v2.protocol import (
    JSON_LENGTH,
    InferenceResponse,
    ModelMetadata,
    ModelReady,
    ServerMetadata,
)
from osdre.http.v2.spec import BINARY_ANSWER, INFERENCE_BODY, VERSION

router = APIRouter(tags=["open inference protocol"])

_SERVER = ServerMetadata(name="osdre", version=version("osdre"), extensions=["binary_tensor_data"])

_Endpoint = Callable[..., Any]
_JsonLength = Annotated[
    int | None,
    Header(alias=JSON_LENGTH, gt=0, description="The JSON's length, if binary tensors follow it."),
]


def _model_route(method: str, suffix: str, **options: Any) -> Callable[[_Endpoint], _Endpoint]:
    """Adds a route twice: under a model, and under a version of it."""

    def add(endpoint: _Endpoint) -> _Endpoint:
        router.add_api_route(f"/v2/models/{{model}}{suffix}", endpoint, methods=[method], **options)
        extra = {**options.get("openapi_extra", {}), "parameters": [VERSION]}
        router.add_api_route(
            f"/v2/models/{{model}}/versions/{{version}}{suffix}",
            endpoint,
            methods=[method],
            name=f"{endpoint.__name__}_at_version",
            **{**options, "openapi_extra": extra},
        )
        return endpoint

    return add


@_model_route(
    "POST",
    "/infer",
    response_model=InferenceResponse,
    responses=BINARY_ANSWER,
    openapi_extra=INFERENCE_BODY,
)
async def infer(model: Model, request: Request, json_length: _JsonLength = None) -> Response:
    """Each row's scores, from one matrix as `model.onnx` takes it, or a tensor for each column."""
    if request.headers.get("content-encoding", "").lower() not in ("", "identity"):
        raise UnsupportedFormatError("the body is compressed; send it with no Content-Encoding")
    return await model.infer(request.scope["body"], json_length)


@_model_route("GET", "")
async def model_metadata(model: Model) -> ModelMetadata:
    """A model's version, its input and its outputs."""
    return model.metadata()


@_model_route("GET", "/ready")
async def model_ready(model: Model) -> ModelReady:
    """The model is loaded and warm."""
    return ModelReady(name=model.name, ready=True)


@router.get("/v2/", include_in_schema=False)
@router.get("/v2")
async def server_metadata() -> ServerMetadata:
    """The service's version, and the extensions of the protocol that it has."""
    return _SERVER


@router.get("/v2/health/live")
async def server_live() -> dict[str, bool]:
    """The process is alive."""
    return {"live": True}


@router.get("/v2/health/ready")
async def server_ready(service: Service) -> dict[str, bool]:
    """The models are loaded and warm."""
    service.check_ready()
    return {"live": True, "ready": True}
