"""Tables in requests."""

from typing import Annotated, Any, Literal

import pyarrow as pa
from fastapi import Depends, Query, Request

from osdre.example import ROW
from osdre.http.table_body import TableBody
from osdre.schemas.offsets import SENT_AT
from osdre.tables import MEDIA_TYPES
from osdre.tables.names import is_among
from osdre.tables.nested.flatten import flatten_by
from osdre.tables.nested.paths import Paths


def dated(table: pa.Table, time_column: str | None, seconds: float) -> pa.Table:
    """Rows that do not say their time get that one, in the monitor's time column or beside it."""
    name = time_column or SENT_AT
    if is_among(name, flatten_by(table, Paths(optional=(name,))).column_names):
        return table
    stamp = pa.scalar(round(seconds * 1e6), pa.timestamp("us", "UTC")) if time_column else seconds
    return table.append_column(name, pa.repeat(stamp, len(table)))


async def receive_table(
    request: Request,
    decimal: Annotated[
        Literal[".", ","] | None,
        Query(description="The decimal mark of a CSV body, where its numbers leave it in doubt."),
    ] = None,
) -> TableBody:
    return TableBody(request.scope["body"], request.headers.get("content-type", ""), decimal)


Table = Annotated[TableBody, Depends(receive_table)]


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
