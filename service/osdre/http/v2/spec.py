"""What OpenAPI says of the protocol, where FastAPI cannot tell it from a route's signature."""

from typing import Any

from osdre.example import ROW
from osdre.http.v2.inputs import MATRIX
from osdre.http.v2.outputs import BINARY
from osdre.http.v2.protocol import JSON_LENGTH, InferenceRequest


def _inlined(schema: Any, definitions: dict[str, Any]) -> Any:
    """A schema without references, which inside a larger document would point nowhere."""
    match schema:
        case {"$ref": str(path)}:
            return _inlined(definitions[path.rpartition("/")[2]], definitions)
        case dict():
            return {k: _inlined(part, definitions) for k, part in schema.items() if k != "$defs"}
        case list():
            return [_inlined(part, definitions) for part in schema]
    return schema


_REQUEST = InferenceRequest.model_json_schema()
_MATRIX = {"name": MATRIX, "shape": [1, 5], "datatype": "FP64", "data": [42.5, 2, 410, 0, 0]}
_COLUMNS = [
    {"name": k, "shape": [1], "datatype": "BYTES" if isinstance(v, str) else "FP64", "data": [v]}
    for k, v in ROW.items()
]
_BYTES = {
    "schema": {
        "type": "string",
        "format": "binary",
        "description": f"The JSON object, of {JSON_LENGTH} bytes, and then the binary tensors.",
    }
}

VERSION: dict[str, Any] = {
    "name": "version",
    "in": "path",
    "required": True,
    "description": "The bundle's hash. Only the version that is being served answers.",
    "schema": {"type": "string"},
}
INFERENCE_BODY: dict[str, Any] = {
    "requestBody": {
        "required": True,
        "description": "The examples fit the model that `osdre demo` serves.",
        "content": {
            "application/json": {
                "schema": _inlined(_REQUEST, _REQUEST["$defs"]),
                "examples": {
                    "matrix": {"value": {"inputs": [_MATRIX]}},
                    "columns": {"value": {"inputs": _COLUMNS}},
                },
            },
            BINARY: _BYTES,
        },
    }
}
BINARY_ANSWER: dict[int | str, dict[str, Any]] = {
    200: {
        "content": {BINARY: _BYTES},
        "headers": {
            JSON_LENGTH: {
                "description": "The length of the JSON, where binary tensors follow it.",
                "schema": {"type": "integer"},
            }
        },
    }
}
