"""The rows of `score?monitor=`, on their way to that monitor."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Self

import numpy as np
import pyarrow as pa

from osdre.arrays import Floats
from osdre.engines.engine import Engine
from osdre.errors import OsdreError
from osdre.http.backlog import Backlog, Entry
from osdre.http.bodies import dated
from osdre.http.table_body import TableBody
from osdre.monitors.parcels import deliver
from osdre.monitors.reading import Setup
from osdre.monitors.service import Monitors
from osdre.monitors.store.receipts import Receipt, key_of
from osdre.rules.rulebook import reading_schema
from osdre.tables import Rows, Schema
from osdre.tables.nested.marks import of_records
from osdre.tables.read.bodies import weight
from osdre.tables.read.formats.arrow import ARROW
from osdre.tables.read.formats.arrow_matrix import find_matrix

MONITOR_HEADER = "Osdre-Monitor"


@dataclass(kw_only=True)
class ScoredRows(Entry):
    """A body that is scored, and then watched. Parsing costs most, so it is done once if it can."""

    source, linger = "score", 0.2

    body: TableBody
    engine: Engine
    key: str | None
    size: int = 0
    arrived: float = field(default_factory=time.time)
    _parsed: pa.Table | None = None
    _values: Floats | None = None
    """As the fast path has read them, if the body has no other columns."""

    def rows(self) -> Rows:
        """What `TableBody.rows` gives."""
        content, kind, engine = self.body.content, self.body.content_type, self.engine
        self.size = weight(content, kind.lower())
        is_json = kind == "application/json"
        if not is_json or self._is_bare(max(content.count(b"{"), content.count(b"["))):
            rows = engine.fast_path.read(content, kind)
            if rows is not None:
                if self._is_bare(len(rows)) if is_json else self._is_matrix():
                    self._values, self.size = rows.values, self.size + rows.values.nbytes
                return rows
        self._parsed = self.body.read(engine.scored)
        self.size += self._parsed.get_total_buffer_size()
        return engine.bind_scored(self._parsed)

    def hand_over(self, backlog: Backlog, name: str) -> str:
        """Add it to a backlog, and give the value of `MONITOR_HEADER`."""
        backlog.add(name, self)
        fate = "queued" if self.outcome is None else "dropped"
        return f"{fate}; fault={backlog.faults[name]}" if name in backlog.faults else fate

    @classmethod
    def store(cls, monitors: Monitors, name: str, entries: Sequence[Self]) -> None:
        setup = monitors.read(name, partial(monitors.setup, name))
        for entry in entries:
            try:
                table = entry._table(setup)
                entry.table = dated(table, setup.time, entry.arrived) if setup.time else table
            except OsdreError as error:
                entry.table = error
            if entry.key:  # another body under the same key is other rows
                digest = Receipt.of(entry.key, entry.body.content).digest
                entry.receipt = key_of(entry.key, str(digest))
        deliver(monitors, name, entries)

    def _is_bare(self, rows: int) -> bool:
        """Whether JSON of so many rows has too few commas for a column beside the model's."""
        return self.body.content.count(b",") + 1 < rows * (len(self.engine.scored.columns) + 1)

    def _is_matrix(self) -> bool:
        """Whether a binary body that the fast path has read is just the model's numbers."""
        if self.body.content_type != ARROW:
            return True
        matrix = find_matrix(self.body.content)
        return matrix is not None and list(matrix.names) == self.engine.scored.names

    def _of_values(self, values: Floats) -> pa.Table:
        """Records stay records, so that a key which they leave out, such as a text, is missing."""
        columns = _columns(values, self.engine.scored)
        if self.body.content.lstrip().startswith(b"["):
            return of_records(list(columns.values()), list(columns))
        return pa.table(columns)

    def _table(self, setup: Setup) -> pa.Table:
        """Columns that came without names have those of the model that scored them."""
        model, table = self.engine.scored, self._parsed
        if table is None:
            table = self.body.read(model) if self._values is None else self._of_values(self._values)
        has_others = not set(table.column_names) <= {*model.groups, *model.names}
        own = setup.model if setup.model and has_others else model
        schema = reading_schema(own, rules) if (rules := setup.settings.rules) else own
        is_alike = schema is own and (own is model or _reading(own) == _reading(model))
        return table if is_alike else self.body.read(schema)


def _reading(schema: Schema) -> object:
    """Schemas that agree in this read a body alike."""
    return [(column.name, column.kind) for column in schema.columns], schema.in_roles


def _columns(values: Floats, schema: Schema) -> dict[str, pa.Array]:
    columns = {}
    for column, cells in zip(schema.columns, np.ascontiguousarray(values.T), strict=False):
        own = pa.array(cells, from_pandas=True)
        if column.kind == "categorical":
            codes, places = np.unique(cells, return_inverse=True)
            labels = [None if np.isnan(code) else column.categories[int(code)] for code in codes]
            own = pa.array(labels, pa.string()).take(places)
        columns[column.name] = own
    return columns
