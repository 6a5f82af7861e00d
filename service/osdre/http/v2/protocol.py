"""The protocol's JSON objects. They check what comes, and describe it in OpenAPI."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, StrictBool, WithJsonSchema, model_validator

from osdre.errors import InputError
from osdre.tables.limits import MAX_COLUMNS
from osdre.tables.messages import quoted

JSON_LENGTH = "Inference-Header-Content-Length"
"""The header that says where a body's JSON ends and its binary tensors begin."""

Datatype = Literal[
    "FP64", "FP32", "FP16",
    "INT64", "INT32", "INT16", "INT8",
    "UINT64", "UINT32", "UINT16", "UINT8",
    "BOOL", "BYTES",
]  # fmt: skip

_OTHER_EXTENSIONS = ("shared_memory_", "classification")
_CELL = {"type": ["number", "string", "boolean", "null"]}
_DATA = {"type": "array", "items": {"anyOf": [_CELL, {"type": "array", "items": _CELL}]}}

_Size = Annotated[int, Field(strict=True, ge=0, lt=2**63)]
# A limit also makes pydantic refuse halves of characters, which could not be sent back.
_Text = Annotated[str, Field(max_length=4096)]


class _Parameters(BaseModel, frozen=True):
    """Hints such as `priority` are ignored. What would move or change a tensor is refused."""

    @model_validator(mode="before")
    @classmethod
    def _refuse_other_extensions(cls, given: Any) -> Any:
        for name in given if isinstance(given, dict) else ():
            if name.startswith(_OTHER_EXTENSIONS):
                raise InputError(
                    f"the parameter {quoted(name)} is of an extension that this service lacks; "
                    "leave it out, and exchange tensors in the body",
                    code="unsupported_extension",
                )
        return given


class InputParameters(_Parameters, frozen=True):
    """What a request says about how an input's data is sent."""

    binary_data_size: _Size | None = Field(None, description="Its bytes after the JSON.")


class OutputParameters(_Parameters, frozen=True):
    """How a request wants one output sent."""

    binary_data: StrictBool | None = Field(None, description="Overrides `binary_data_output`.")


class RequestParameters(_Parameters, frozen=True):
    """How a request wants all its outputs sent."""

    binary_data_output: StrictBool | None = Field(None, description="Answer in binary tensors.")


class Input(BaseModel):
    """One tensor of a request: a whole matrix, or one column."""

    name: _Text
    shape: list[_Size] = Field(min_length=1, max_length=2)
    datatype: Datatype
    parameters: InputParameters | None = None
    data: Annotated[list[Any], WithJsonSchema(_DATA)] | None = Field(
        None, description="Row by row, flat or nested. A binary tensor has none."
    )

    @property
    def binary_size(self) -> int | None:
        return self.parameters.binary_data_size if self.parameters else None

    def error(self, problem: str) -> InputError:
        return InputError(f"input {quoted(self.name)} {problem}", code="bad_tensor")


class RequestedOutput(BaseModel):
    """A score that a request asks for."""

    name: _Text
    parameters: OutputParameters | None = None


class InferenceRequest(BaseModel):
    """Rows to score as tensors, and the outputs that are wanted."""

    id: _Text | None = None
    parameters: RequestParameters | None = None
    inputs: list[Input] = Field(min_length=1, max_length=MAX_COLUMNS, fail_fast=True)
    outputs: Annotated[list[RequestedOutput], Field(max_length=64, fail_fast=True)] | None = None


class TensorMetadata(BaseModel):
    """The name, type and shape of a model's input or output."""

    name: str
    datatype: Datatype
    shape: list[int]


class Output(TensorMetadata):
    """One score of every row, as a tensor."""

    data: list[float]


class InferenceResponse(BaseModel):
    """The scores of a request, and the model that gave them."""

    model_name: str
    model_version: str
    id: str | None = Field(None, description="The request's, if it had one.")
    parameters: dict[str, str] = Field(description="The `numerator` and the `denominator`.")
    outputs: list[Output]


class ModelMetadata(BaseModel):
    """A model's version, input and outputs."""

    name: str
    versions: list[str]
    platform: str
    inputs: list[TensorMetadata]
    outputs: list[TensorMetadata]


class ModelReady(BaseModel):
    """Whether a model can answer."""

    name: str
    ready: bool


class ServerMetadata(BaseModel):
    """The service's version, and the protocol's extensions that it has."""

    name: str
    version: str
    extensions: list[str]
