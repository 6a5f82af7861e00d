"""Tables in requests."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

import pyarrow as pa
from fastapi import Depends, Query, Request

from osdre.engines.engine import Engine
from osdre.example import ROW
from osdre.schemas.offsets import SENT_AT
from osdre.tables import MEDIA_TYPES, read_body
from osdre.tables.names import is_among
from osdre.tables.nested.flatten import flatten_by
from osdre.tables.nested.paths import Paths
from osdre.tables.schema import Rows, Schema


@dataclass(frozen=True)
class TableBody:
    """A body that has arrived. It is parsed where it is used, which may be in a thread."""

    content: bytes
    content_type: str
    decimal: Literal[".", ","] | None = None

    def read(self, schema: Schema | None) -> pa.Table:
        return read_body(self.content, self.content_type, schema, decimal=self.decimal)

    def rows(self, engine: Engine) -> Rows:
        rows = engine.fast_path.read(self.content, self.content_type)
        return engine.bind_scored(self.read(engine.scored)) if rows is None else rows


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
