"""A monitor's exact metrics, counted by a database in one query."""

from collections.abc import Iterator

import ibis
import numpy as np
import pyarrow as pa

from osdre.arrays import Ints
from osdre.schemas.sources import CountingPlan, Recipe
from osdre.sql.cells import as_number, is_among, is_written_gap
from osdre.sql.table import TimedTable
from osdre.tables.convert.categories import Labelled

_MAX_COUNTS = 600
"""Databases limit the columns of a query, PostgreSQL to 1,664. Missing cells come first."""


class MetricTotals:
    """The groups and the counts that a `CountingPlan` comes to, and the totals that they give.

    A metric is left out if its column's type in the database does not suit it, as where numbers
    are stored as text, or if there are too many. The monitor then reads it from the sample.
    """

    def __init__(self, table: TimedTable, plan: CountingPlan) -> None:
        self._table, self._plan = table, plan
        self.groups: dict[str, ibis.Value] = {}
        """For each column that has strata, a row's value if that is a common one."""
        self.nullable: dict[str, ibis.Value] = {}
        """The columns whose nulls are counted in every group."""
        self.conditions: dict[str, ibis.Value] = {}
        """So are the rows for which each of these holds, which are mostly few."""
        self.broadest: list[ibis.Value] = []
        """A row for which none of these holds meets no condition."""
        self._counted: dict[str, list[str]] = {}
        """For each metric, the names of its counts: of nulls, of other gaps, and of each level."""
        self._in_json: set[str] = set()
        columns = [table.column(name) for name in plan.segments]
        if all(column is not None for column in columns):
            for i, (column, values) in enumerate(zip(columns, plan.segments.values(), strict=True)):
                self.groups[f"segment{i}"] = ibis.cases((is_among(column, values), column))
            for key, recipe in plan.recipes.items():
                self._add(key, recipe)

    def totals(self, groups: pa.Table) -> dict[str, list[list[int]]]:
        """Each metric's rows by stratum and level, from the groups of one period."""
        strata, rows = list(self._strata(groups)), np.asarray(groups["rows"], np.int64)
        found = {}
        for key, names in self._counted.items():
            nulls, gaps, *at_least = (np.asarray(groups[name], np.int64) for name in names)
            gaps = gaps + nulls
            if at_least:  # the level -1 is that of a gap
                levels = [gaps, *-np.diff([rows - gaps, *at_least, 0 * rows], axis=0)]
            else:
                levels = [0 * rows, rows - gaps, gaps]
            totals = np.zeros((self._plan.strata, len(levels)), np.int64)
            for own in strata:
                np.add.at(totals, own, np.transpose(levels))
            # A monitor may find a field where a database does not, as under a key in another case.
            is_unfound = key in self._in_json and (gaps == rows).all()
            if (totals >= 0).all() and not is_unfound:
                found[key] = totals.tolist()
        return found

    def _add(self, key: str, recipe: Recipe) -> None:
        column = self._table.column(recipe.column)
        if column is None or len(self.nullable) + len(self.conditions) > _MAX_COUNTS:
            return
        kind, words = column.type(), self._plan.gaps.get(recipe.column)
        if self._table.field(recipe.column) is not None:
            self._in_json.add(key)
            column = as_number(column) if words is None else column
        elif words is None and not (kind.is_numeric() or kind.is_array()):
            return
        gap = is_written_gap(column, self._table.dialect, words or ())
        levels = [~column.between(low, high) for low, high in recipe.fences]
        if recipe.known is not None:
            levels = [column.notnull() & ~is_among(column, recipe.known)]
        # A gap that is written is outside all fences, and is no known category.
        self.broadest = [each for each in self.broadest if not (levels and each.equals(gap))]
        self.broadest.append(levels[0] if levels else gap)
        conditions = [gap, *(level & ~gap for level in levels)]
        names = [_named(self.conditions, "count", condition) for condition in conditions]
        self._counted[key] = [_named(self.nullable, "nulls", column), *names]

    def _strata(self, groups: pa.Table) -> Iterator[Ints]:
        """Each group's stratum: in the whole, and by each column that has segments."""
        yield np.zeros(len(groups), int)
        for group, (name, known) in zip(self.groups, self._plan.segments.items(), strict=False):
            values, other = Labelled.read(name, groups[group]), self._plan.others[name]
            yield np.array([known.get(x or "", other) for x in values.labels])[values.indices]


def _named(values: dict[str, ibis.Value], prefix: str, value: ibis.Value) -> str:
    """Add a value to some others, unless another metric has already."""
    for name, known in values.items():
        if known.equals(value):
            return name
    values[name := f"{prefix}{len(values)}"] = value
    return name
