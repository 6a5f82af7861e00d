"""A table → its rows in the order in which they happened."""

from collections import abc
from dataclasses import dataclass, replace
from datetime import date
from itertools import compress
from typing import Self

import numpy as np
import pyarrow as pa

from osdre.arrays import Bools, Floats, Ints
from osdre.drift.explain.warnings import empty_groups
from osdre.errors import InputError
from osdre.model.manifest import Manifest
from osdre.tables import Schema, bind, infer_schema, read_times
from osdre.tables.infer.caller import Caller
from osdre.tables.infer.types import declared_options
from osdre.tables.messages import listed, quoted
from osdre.tables.names import fold, is_among, locate
from osdre.tables.nested.paths import with_fields
from osdre.tables.nested.reference import flatten_reference

MIN_ROWS = 15

_CALLER = Caller(
    options=("ignore", "categorical", "numeric", "time"),
    table="the table",
    purpose="search",
    has_later_rows=False,
)
_OF_MODEL = Caller(table="the model")
_EVEN = 1.2
"""A clock's longest step over its shortest, at most: months are not quite alike."""


@dataclass(frozen=True)
class Options:
    """What a user says of a table's columns and of its order."""

    time: str | None = None
    ordered: bool | None = None
    ignore: abc.Sequence[str] = ()
    categorical: abc.Sequence[str] = ()
    numeric: abc.Sequence[str] = ()

    def applied(self, model: Schema) -> Schema:
        """A model's schema without the columns to ignore, or the one that is now the time."""
        if self.categorical or self.numeric:
            raise InputError(
                "a model gives its columns' types; leave out the model, or else --categorical and "
                "--numeric"
            )
        names = [*model.groups, *model.left_out]
        ignored = with_fields(_as_list(self.ignore), names)
        dropped = tuple(declared_options(names, {"ignore": ignored}, _OF_MODEL))
        unread = {*map(fold, dropped), self.time and fold(self.time)}
        columns = tuple(column for column in model.columns if fold(column.group) not in unread)
        if not columns:
            raise InputError(
                f"none of the model's columns ({listed(list(model.groups))}) is left to search; "
                "keep at least one that is neither ignored nor the time"
            )
        schema = Schema(columns=columns, left_out=(*model.left_out, *dropped))
        if self.time is not None and not (model.time and fold(model.time) == fold(self.time)):
            return schema.model_copy(update={"time": self.time, "ordered": True})
        is_ordered = bool(model.time) or (model.ordered if self.ordered is None else self.ordered)
        order = {name: getattr(model, name) for name in ("time", "time_unit", "day_first")}
        order |= {"time": self.time or model.time, "ordered": is_ordered}
        return schema.model_copy(update=order)

    def inheriting(self, model: Schema | None) -> Self:
        """With the model's order, where the user has given one to the model and not to the call."""
        is_independent = isinstance(model, Manifest) and model.declared_order is False
        return replace(self, ordered=False) if is_independent and self.ordered is None else self


@dataclass(frozen=True)
class Sequence:
    """A table's rows, bound to a schema and put in time order."""

    schema: Schema
    values: Floats
    order: Ints
    """For each of those rows, its place in the table."""
    clock: Floats
    """When each came: its time, or else its place."""
    times: pa.ChunkedArray | None
    warnings: list[str]
    climbing: Floats
    """The columns that were left out for moving one way in uneven steps, as a sort's key does."""

    @classmethod
    def of(cls, table: pa.Table, model: Schema | None, options: Options) -> Self:
        """Without a `model`, the columns are inferred."""
        if table.num_rows < MIN_ROWS:
            raise InputError(
                f"change points need at least {MIN_ROWS} rows, and this table has {table.num_rows}",
                code="too_few_rows",
            )
        if model:
            schema, warnings = _adapted(table, model, options)
            climbing = np.empty((table.num_rows, 0))
        else:
            ignored, typed = _as_list(options.ignore), _as_list(options.categorical)
            table = flatten_reference(table, typed, ignored, [*filter(None, [options.time])])
            options = replace(options, ignore=with_fields(ignored, table.column_names))
            schema, warnings, climbing = _inferred(table, options)
        rows = bind(table, schema)
        warnings += [
            f"column {quoted(name)} has categories that the model lacks, such as "
            f"{quoted(unseen[0])}; they count as one"
            for name, unseen in rows.unseen.items()
        ]
        empty = empty_groups(np.atleast_1d(np.isnan(rows.values).all(axis=0)), schema)
        warnings += [f"column {quoted(n)} is all missing" for n in schema.groups if n in empty]
        if schema.time is None:
            order: Ints = np.arange(len(rows))
            return cls(schema, rows.values, order, order.astype(float), None, warnings, climbing)

        seconds, order = _time_order(table, schema, schema.time)
        if (np.diff(order) < 0).any():
            warnings.append(
                f"the rows were sorted by {quoted(schema.time)}; each point's row is its place in "
                "the table as it was given"
            )
        header = table.column_names
        (position,) = locate([schema.time], header, known=header if schema.time in header else ())
        times = table.column(position)
        return cls(schema, rows.values[order], order, seconds[order], times, warnings, climbing)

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


def _time_order(table: pa.Table, schema: Schema, time: str) -> tuple[Floats, Ints]:
    """Each row's time in seconds, and the rows from the earliest on."""
    seconds = read_times(table, time, schema.time_unit, schema.day_first)
    return seconds, np.argsort(seconds, kind="stable")


def _adapted(table: pa.Table, model: Schema, options: Options) -> tuple[Schema, list[str]]:
    schema = options.applied(model)
    if options.time is None and schema.time and not is_among(schema.time, table.column_names):
        warning = f"there is no time column {quoted(schema.time)}, so the rows are taken as given"
        return schema.model_copy(update={"time": None}), [warning]
    return schema, []


def _inferred(table: pa.Table, options: Options) -> tuple[Schema, list[str], Floats]:
    schema, warnings = infer_schema(table, **vars(options), caller=_CALLER)
    values = bind(table, schema).values
    clocks = _clocks(values, schema, evenly=schema.ordered)
    if schema.time is not None:
        clocks |= _clocks(values[_time_order(table, schema, schema.time)[1]], schema, evenly=True)
    clocks[[is_among(name, _as_list(options.numeric)) for name in schema.names]] = False
    if clocks.all():
        return schema, warnings, np.empty((len(values), 0))
    remedy = "" if schema.ordered else ", or as a trend with --ordered"
    warnings += [
        f"column {quoted(name)} is left out: it moves the same way in every row, like a clock; "
        f"{_CALLER.to_keep(name, 'numeric')}{remedy}"
        for name in compress(schema.names, clocks)
    ]
    columns = tuple(compress(schema.columns, ~clocks))
    left_out = (*schema.left_out, *compress(schema.names, clocks))
    kept = schema.model_copy(update={"columns": columns, "left_out": left_out})
    return kept, warnings, values[:, clocks & ~_clocks(values, schema, evenly=True)]


def _clocks(values: Floats, schema: Schema, evenly: bool) -> Bools:
    """The columns that only rise or only fall or, if asked, that do so `evenly`.

    Among ordered rows a total such as a population is a series like any other. But where segments
    cannot slope, it would be cut into as many steps as there is room for.
    """
    steps = np.diff(values, axis=0)
    found: Bools = ((steps > 0).all(axis=0) | (steps < 0).all(axis=0)) & schema.numeric
    if evenly:
        found &= np.abs(steps).max(axis=0) <= _EVEN * np.abs(steps).min(axis=0)
    for own in (*schema.lists.values(), *schema.texts.values()):
        found[own] = False
    return found


def _as_list(names: abc.Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(map(str, names))
