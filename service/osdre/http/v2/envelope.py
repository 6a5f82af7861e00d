"""A body → the request in its JSON, and the binary tensors that follow."""

from typing import Any

from pydantic import ValidationError

from osdre.errors import InputError, UnreadableError
from osdre.http.v2.protocol import JSON_LENGTH, InferenceRequest
from osdre.tables.messages import reading
from osdre.tables.read.formats.json import parse_body

_REMEDY = f"send one JSON object and, if binary tensors follow it, its length as {JSON_LENGTH}"


def open_body(body: bytes, json_length: int | None) -> tuple[InferenceRequest, list[memoryview]]:
    """The request, and a view of each input's bytes: empty where its data is in the JSON."""
    start = len(body) if json_length is None else json_length
    if start > len(body):
        raise UnreadableError(
            f"{JSON_LENGTH} is over the {len(body):,} bytes of the body; {_REMEDY}"
        )
    with reading("the request", _REMEDY):
        document = parse_body(body[:start])
    request = _validate(document)
    sizes = [tensor.binary_size or 0 for tensor in request.inputs]
    if sum(sizes) != len(body) - start:
        raise UnreadableError(
            f"the inputs' binary_data_size adds up to {sum(sizes):,} bytes, and "
            f"{len(body) - start:,} follow the JSON; correct the sizes or {JSON_LENGTH}"
        )
    view = memoryview(body)
    return request, [view[start : (start := start + size)] for size in sizes]


def _validate(document: Any) -> InferenceRequest:
    try:
        return InferenceRequest.model_validate(document)
    except ValidationError as error:
        fault = error.errors(include_input=False)[0]
        place = ".".join(map(str, ("request", *fault["loc"])))
        cause = "Input should be an object" if fault["type"] == "model_type" else fault["msg"]
        raise InputError(f"{place}: {cause}", code="bad_inference_request") from None
