"""A table → its rows in the order in which they happened."""

from collections import abc
from dataclasses import dataclass
from datetime import date
from itertools import compress
from typing import Self

import numpy as np
import pyarrow as pa

from osdre.arrays import Floats, Ints
from osdre.drift.explain.warnings import empty_groups
from osdre.errors import InputError
from osdre.schemas.drift import MIN_WINDOW_ROWS
from osdre.tables import Schema, bind, infer_schema, read_times
from osdre.tables.infer.caller import Caller
from osdre.tables.messages import quoted
from osdre.tables.names import fold, is_among, locate

_CALLER = Caller(options=("time",), table="the table", purpose="search", has_later_rows=False)


@dataclass(frozen=True)
class Sequence:
    """A table's rows, bound to a schema and put in time order."""

    schema: Schema
    values: Floats
    order: Ints
    """For each of those rows, its place in the table."""
    times: pa.ChunkedArray | None
    warnings: list[str]

    @classmethod
    def of(
        cls,
        table: pa.Table,
        model: Schema | None,
        time: str | None,
        ordered: bool,
        ignore: abc.Sequence[str] = (),
    ) -> Self:
        """Without a `model`, the columns are inferred, but for those to `ignore`."""
        if table.num_rows < MIN_WINDOW_ROWS:
            raise InputError(
                f"change points need at least {MIN_WINDOW_ROWS} rows, and this table has "
                f"{table.num_rows}",
                code="too_few_rows",
            )
        schema, warnings = (
            _inferred(table, time, ordered, ignore)
            if model is None
            else _adapted(table, model, time, ordered)
        )
        rows = bind(table, schema)
        warnings += [
            f"column {quoted(name)} has categories that the model lacks, such as "
            f"{quoted(unseen[0])}; they count as one"
            for name, unseen in rows.unseen.items()
        ]
        empty = empty_groups(np.atleast_1d(np.isnan(rows.values).all(axis=0)), schema)
        warnings += [f"column {quoted(n)} is all missing" for n in schema.groups if n in empty]
        if schema.time is None:
            return cls(schema, rows.values, np.arange(len(rows)), None, warnings)

        order = np.argsort(read_times(table, schema.time, schema.time_unit), kind="stable")
        if (np.diff(order) < 0).any():
            warnings.append(
                f"the rows were sorted by {quoted(schema.time)}; each point's row is its place in "
                "the table as it was given"
            )
        header = table.column_names
        (position,) = locate([schema.time], header, known=header if schema.time in header else ())
        return cls(schema, rows.values[order], order, table.column(position), warnings)

    def time_of(self, row: int) -> str | float | None:
        """The cell of a row of the table in its time column."""
        if self.times is None:
            return None
        cell = self.times[row]
        if pa.types.is_timestamp(cell.type):  # Python's times stop at microseconds
            cell = cell.cast(pa.timestamp("us", cell.type.tz), safe=False)
        value = cell.as_py()
        if isinstance(value, date):
            return value.isoformat()
        return value if isinstance(value, str | int | float) else str(value)


def with_time(model: Schema, time: str | None) -> Schema:
    """A model's schema with another time column, which is then no measurement."""
    if time is None:
        return model
    columns = tuple(column for column in model.columns if fold(column.name) != fold(time))
    if not columns:
        raise InputError(f"{quoted(time)} is the model's only column; name another as the time")
    return Schema(columns=columns, left_out=model.left_out, time=time, ordered=True)


def _adapted(
    table: pa.Table, model: Schema, time: str | None, ordered: bool
) -> tuple[Schema, list[str]]:
    schema = with_time(model, time)
    schema = schema.model_copy(update={"ordered": schema.ordered or ordered})
    if time is None and schema.time and not is_among(schema.time, table.column_names):
        warning = f"there is no time column {quoted(schema.time)}, so the rows are taken as given"
        return schema.model_copy(update={"time": None}), [warning]
    return schema, []


def _inferred(
    table: pa.Table, time: str | None, ordered: bool, ignore: abc.Sequence[str]
) -> tuple[Schema, list[str]]:
    schema, warnings = infer_schema(
        table, ignore=ignore, time=time, ordered=ordered, caller=_CALLER
    )

    # A clock in any unit, or a running total, would be cut into as many steps as there is room for.
    steps = np.diff(bind(table, schema).values, axis=0)
    steady = np.atleast_1d((steps > 0).all(axis=0) | (steps < 0).all(axis=0))
    steady[schema.positions("categorical")] = False
    for own in schema.lists.values():
        steady[own] = False
    if steady.all():
        return schema, warnings
    warnings += [
        f"column {quoted(schema.columns[i].name)} is left out: it moves the same way in every "
        f"row, like a clock; {_CALLER.to_keep(schema.columns[i].name, 'numeric')}"
        for i in np.flatnonzero(steady)
    ]
    columns = tuple(compress(schema.columns, ~steady))
    left_out = (*schema.left_out, *compress(schema.names, steady))
    return schema.model_copy(update={"columns": columns, "left_out": left_out}), warnings
