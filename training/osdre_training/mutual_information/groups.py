"""Two named groups of a table's columns, as one matrix."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
from scipy.stats import rankdata

from osdre.arrays import Bools, Floats, Ints
from osdre.errors import InputError
from osdre.order import TIME_IMPLIES_ORDER, Order, ordered_notice
from osdre.tables import bind, infer_schema, read_times
from osdre.tables.infer.caller import Caller
from osdre.tables.infer.column import infer_column, is_read_as_list
from osdre.tables.messages import listed, quoted
from osdre.tables.names import locate_one
from osdre.tables.nested.reference import flatten_reference
from osdre.tables.schema import Column, Schema

MIN_ROWS = 100
"""Fewer leave too little to train on, to choose a step by and to value."""
APART = 10.0
"""The least distance to a gap or another category. Ranks are never half as far apart."""
_MAX_LEVELS = 50
"""A number with more distinct values stands for a quantity that varies continuously."""
_ROWS_PER_LEVEL = 100
"""With fewer, a value is better learned from its neighbours than by itself."""
_CALLER = Caller(
    options=("categorical", "numeric", "time"),
    table="the table",
    reads_text=False,
    instead_of_ignore="leave the column out",
)
"""Only the columns that are named are read, so there is no --ignore."""


@dataclass(frozen=True)
class Groups:
    """The columns of --x and of --y, bound into one matrix."""

    schema: Schema
    values: Floats
    """(rows, columns), in time order if there is one."""
    in_y: Bools
    """For each column, whether it belongs to the second group."""
    notices: tuple[str, ...] = ()
    """What was decided for the user."""

    @classmethod
    def of(
        cls,
        table: pa.Table,
        x: Sequence[str],
        y: Sequence[str],
        *,
        categorical: Sequence[str],
        numeric: Sequence[str],
        time: str | None,
        ordered: bool | None,
    ) -> Self:
        table = flatten_reference(table, [*categorical, *numeric], wanted=[*x, *y])
        xs, ys, as_categories, as_numbers = (
            _found(table, names) for names in (x, y, categorical, numeric)
        )
        if not xs or not ys:
            raise InputError("a group has no columns; name at least one with each of --x and --y")
        if shared := [name for name in xs if name in ys]:
            raise InputError(
                f"the groups overlap: --x and --y both name {listed(shared)}; give each column to "
                "one of them",
                code="overlapping_groups",
                column=shared[0],
            )
        if len(table) < MIN_ROWS:
            raise InputError(
                f"mutual information needs at least {MIN_ROWS} rows, and the table has "
                f"{len(table)}",
                code="too_few_rows",
            )
        columns = [
            _typed(table, name, name in as_categories, name in as_numbers) for name in xs + ys
        ]
        others = {name.strip() for name in table.column_names} - {*xs, *ys}
        schema = Schema(
            columns=tuple(columns),
            left_out=tuple(others),
            ordered=bool(ordered) or time is not None,
        )
        values = bind(table, schema).values
        if time is not None:
            values = values[np.argsort(read_times(table, _found(table, [time])[0]), kind="stable")]
        notices = (TIME_IMPLIES_ORDER,) if ordered is False and schema.ordered else ()
        is_open = ordered is None and not schema.ordered
        if is_open and (series := Order(table, values, schema).dependent_column()):
            schema, notices = schema.model_copy(update={"ordered": True}), (ordered_notice(series),)
        return cls(schema, values, np.arange(len(columns)) >= len(xs), notices)

    def names(self, chosen: Bools) -> list[str]:
        return [self.schema.columns[i].name for i in np.flatnonzero(chosen)]

    @cached_property
    def levels(self) -> Ints:
        """Each column's count of distinct values. A gap is one."""
        return np.array([len(np.unique(column)) for column in self.values.T])

    def numeric(self) -> Bools:
        return np.array([column.kind == "numeric" for column in self.schema.columns])

    def continuous(self) -> Bools:
        return self.numeric() & (self.levels > _MAX_LEVELS)

    def places(self, rows: Ints, rng: np.random.Generator) -> Floats:
        """Some rows as points: a number is its rank in (0, 1), and a gap or another category lies
        further away than any rank. Noise far finer than the ranks breaks the ties."""
        values = self.values[rows]
        ranks = rankdata(values, axis=0, nan_policy="omit") / len(values)
        places = np.nan_to_num(np.where(self.numeric(), ranks, APART * values), nan=-APART)
        return np.asarray(places + rng.random(places.shape) / (10 * len(values)))

    def with_levels(self) -> Self:
        """With a copy as categories of each number that has few values, and many rows of each.

        That adds no information, and spares the network a sharp edge between every two values.
        """
        common = len(self.values) >= _ROWS_PER_LEVEL * self.levels
        copied = np.flatnonzero(self.numeric() & ~self.continuous() & common & (self.levels > 2))
        codes = [np.unique(self.values[:, i], return_inverse=True)[1] for i in copied]
        copies = (Column(name=self.schema.names[i], kind="categorical") for i in copied)
        schema = self.schema.model_copy(update={"columns": (*self.schema.columns, *copies)})
        in_y = np.r_[self.in_y, self.in_y[copied]]
        return type(self)(schema, np.column_stack([self.values, *codes]), in_y)

    def without(self, dropped: Bools) -> Self:
        kept = np.flatnonzero(~dropped)
        columns = tuple(self.schema.columns[i] for i in kept)
        schema = self.schema.model_copy(update={"columns": columns})
        return type(self)(schema, self.values[:, kept], self.in_y[kept])


def _found(table: pa.Table, names: Sequence[str]) -> list[str]:
    """The names as the table spells them, each once."""
    header = [name.strip() for name in table.column_names]
    return list(dict.fromkeys(header[locate_one(name, header)] for name in names))


def _typed(table: pa.Table, name: str, categorical: bool, numeric: bool) -> Column:
    """As in training, except that a column of numbers is kept however much it looks like a
    counter: it was asked for by name."""
    alone = table.select([locate_one(name, table.column_names)])
    declared = "categorical" if categorical else "numeric" if numeric else None
    if is_read_as_list(name, alone.column(0), declared):
        raise InputError(
            f"column {quoted(name)} holds lists, which mutual information does not take; give "
            "the elements that matter, or their leading principal components, a column each",
            column=name,
        )
    if categorical or numeric:
        schema, _ = infer_schema(
            alone, categorical=[name] * categorical, numeric=[name] * numeric, caller=_CALLER
        )
        return schema.columns[0]
    if columns := infer_column(name, alone.column(0), None, _CALLER).columns:
        return columns[0]
    try:
        return _typed(table, name, categorical=False, numeric=True)
    except InputError as error:
        raise InputError(
            f"column {quoted(name)} cannot be read as numbers or as labels that recur; give "
            f"it as plain numbers, leave it out, or pass --categorical {quoted(name)}",
            column=name,
        ) from error
