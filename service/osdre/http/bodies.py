"""Tables in requests, and JSON in answers."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

import orjson
import pyarrow as pa
from fastapi import Depends, Query, Request, Response

from osdre.errors import TooLargeError
from osdre.example import ROW
from osdre.tables import MEDIA_TYPES, read_body
from osdre.tables.limits import MAX_BODY_BYTES
from osdre.tables.schema import Schema


@dataclass(frozen=True)
class TableBody:
    """A body that has arrived. Parsing it is left to a worker thread."""

    content: bytes
    content_type: str
    decimal: Literal[".", ","] | None = None

    def read(self, schema: Schema | None) -> pa.Table:
        return read_body(self.content, self.content_type, schema, decimal=self.decimal)


async def receive_table(
    request: Request,
    decimal: Annotated[
        Literal[".", ","] | None,
        Query(description="The decimal mark of a CSV body, where its numbers leave it in doubt."),
    ] = None,
) -> TableBody:
    return TableBody(await receive(request), request.headers.get("content-type", ""), decimal)


Table = Annotated[TableBody, Depends(receive_table)]


async def receive(request: Request) -> bytes:
    """The body, refused as soon as its declared or its real size passes the limit."""
    _check_size(int(request.headers.get("content-length", 0)))
    chunks, size = [], 0
    async for chunk in request.stream():
        _check_size(size := size + len(chunk))
        chunks.append(chunk)
    return b"".join(chunks)


def _check_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise TooLargeError(
            f"the body is over {MAX_BODY_BYTES >> 20} MiB; send the rows in smaller batches"
        )


def answer(result: object) -> Response:
    """A dataclass of arrays as JSON, without the fields that it does not have."""
    fields = {name: value for name, value in vars(result).items() if value is not None}
    content = orjson.dumps(fields, option=orjson.OPT_SERIALIZE_NUMPY)
    return Response(content, media_type="application/json")


_CELL = {"type": ["number", "string", "boolean", "null"]}
_RECORDS = {"type": "array", "items": {"type": "object", "additionalProperties": _CELL}}
_MATRIX = {
    "type": "object",
    "required": ["data"],
    "properties": {
        "columns": {"type": "array", "items": {"type": "string"}},
        "data": {"type": "array", "items": {"type": "array", "items": _CELL}},
    },
}
TABLE_SPEC: dict[str, Any] = {
    "requestBody": {
        "required": True,
        "description": "A table. The examples fit the model that `osdre demo` serves.",
        "content": {
            **{kind: {"schema": {"type": "string", "format": "binary"}} for kind in MEDIA_TYPES},
            "application/json": {
                "schema": {"oneOf": [_RECORDS, _MATRIX]},
                "examples": {
                    "records": {"value": [ROW]},
                    "matrix": {"value": {"columns": [*ROW], "data": [[*ROW.values()]]}},
                },
            },
            "text/csv": {
                "schema": {"type": "string"},
                "example": f"{','.join(ROW)}\n{','.join(map(str, ROW.values()))}\n",
            },
        },
    }
}
"""What OpenAPI says of a table body, which FastAPI cannot tell from a route's signature."""
