"""A request's table, before it is parsed. Workers use it, so it needs nothing of FastAPI."""

from dataclasses import dataclass
from typing import Literal

import pyarrow as pa

from osdre.engines.engine import Engine
from osdre.tables import read_body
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
