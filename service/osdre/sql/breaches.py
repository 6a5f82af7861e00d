"""The rows that break rules, counted by a database, with one of them as the example."""

import operator
import re
from collections.abc import Iterable, Sequence
from datetime import datetime

import ibis
import numpy as np
import pyarrow as pa

from osdre.arrays import Ints
from osdre.profiles.periods import Periods
from osdre.rules.rulebook import unreadable_key
from osdre.schemas.rules import BOUNDS, Breach, Constraint
from osdre.sql.cells import as_number, is_among, is_missing
from osdre.sql.hashing import KEYS, row_key
from osdre.sql.table import Fetched, Mark, TimedTable
from osdre.sql.times import TimeColumn
from osdre.tables.convert.calendar import DAY
from osdre.tables.convert.cells import MISSING

_EXAMPLES = 20
"""Of many rows that fail a constraint, about so many are fetched, so that surely one is."""
_MAX_COPIES = 2**31
_POSTGRES = {r"\b": r"\y", r"\B": r"\Y", r"\z": r"\Z"}
_FAILS = {"min": operator.lt, "above": operator.le, "max": operator.gt, "below": operator.ge}


class BreachCounts:
    """The counts that some constraints come to. One whose column is absent has none."""

    def __init__(self, table: TimedTable, constraints: Iterable[Constraint]) -> None:
        self._table = table
        self.conditions: dict[str, ibis.Value] = {}
        """For each test of single rows, whether a row fails it."""
        self._keys: dict[str, list[ibis.Value]] = {}
        """For each test of uniqueness, the cells of a row's key. Missing ones are null."""
        self._positions: dict[str, list[int]] = {}
        self._names: dict[str, str] = {}
        """By the keys of a tally: the names that all of these go by, in queries too."""
        for each in constraints:
            positions = [x for name in each.columns if (x := table.position(name)) is not None]
            if len(positions) < len(each.columns):
                continue
            columns, self._positions[self._name(each.key)] = (
                [table.columns[x] for x in positions],
                positions,
            )
            if each.test == "unique":
                self._keys[self._name(each.key)] = [self._present(column) for column in columns]
            else:
                self.conditions[self._name(each.key)] = self._fails(each, columns[0])
            if each.test in BOUNDS:
                self._add_unreadable(each, columns[0])

    def joined(self, groups: ibis.Table, rows: ibis.Table, period: ibis.Value) -> ibis.Table:
        """Groups of `rows`, each with the repeats in its whole period, and one repeated key.

        That is the key with the fewest copies, as those copies times `KEYS` plus its hash.
        """
        for name, cells in self._keys.items():
            parts = {f"part{i}": cell for i, cell in enumerate(cells)}
            keys = rows.select(of_period=period, **parts).drop_null()
            counted = keys.group_by(keys.columns).aggregate(copies=keys.count())
            again = counted.filter(counted.copies > 1)
            hashed = row_key([again[part] for part in parts], self._table.dialect)
            rarest = ibis.least(again.copies, _MAX_COPIES) * KEYS + hashed
            sums = {name: (again.copies - 1).sum(), f"{name}_key": rarest.min()}
            repeats = again.group_by("of_period").aggregate(**sums)
            groups = groups.left_join(repeats, groups.period == repeats.of_period).drop("of_period")
        return groups

    def counts(self, groups: pa.Table) -> dict[str, int]:
        """The rows that fail each constraint, from the groups of one period."""
        counts = {name: sum(map(int, groups[name].to_pylist())) for name in self.conditions}
        return counts | {name: int(groups[name][0].as_py() or 0) for name in self._keys}

    def marks(self, periods: Sequence[pa.Table]) -> dict[str, Mark]:
        """Those by which a sample of some periods brings examples, from each one's groups."""
        counts, marks = [self.counts(groups) for groups in periods], {}
        for name, condition in self.conditions.items():
            if any(each[name] for each in counts):
                marks[name] = Mark(condition, [_threshold(each[name]) for each in counts])
        for name, cells in self._keys.items():
            rarest = [divmod(int(each[f"{name}_key"][0].as_py() or 0), KEYS) for each in periods]
            if hashes := [hashed for copies, hashed in rarest if copies]:
                condition = row_key(cells, self._table.dialect).isin(hashes)
                marks[name] = Mark(condition, [_threshold(copies) for copies, _ in rarest])
        return marks

    def breaches(self, groups: pa.Table, found: Fetched, period: float) -> dict[str, Breach]:
        """One period's counts, with an example of each where one has come with the sample."""
        breaches, counts = {}, self.counts(groups)
        for key, name in self._names.items():
            rows = counts[name]
            places: Ints = np.flatnonzero(found.marks.get(name, False) & (found.periods == period))
            if name in self._keys:  # another key may have the same hash, and is then alone
                places = _repeated(found.table, places, self._positions[name])
            example = found.table.take(places[:1]).to_pylist()[0] if rows and len(places) else None
            breaches[key] = Breach(rows=rows, example=example)
        return breaches

    def _name(self, key: str) -> str:
        return self._names.setdefault(key, f"rule{len(self._names)}")

    def _add_unreadable(self, bound: Constraint, column: ibis.Column) -> None:
        """A cell that is no number, or no time, breaks a bound too."""
        is_of_times, kind = isinstance(bound.value, datetime), column.type()
        if kind.is_string() or not (is_of_times or kind.is_numeric()):
            is_word = ~column.cast("string").strip().isin(sorted(MISSING))
            is_none = self._times(column).is_timeless if is_of_times else as_number(column).isnull()
            self.conditions[self._name(unreadable_key(bound))] = is_word & is_none

    def _times(self, column: ibis.Column) -> TimeColumn:
        return TimeColumn(column, column.get_name(), self._table.dialect, Periods(DAY))

    def _present(self, column: ibis.Column) -> ibis.Value:
        if column.type().is_string() or column.type().is_floating():
            return ibis.cases((~is_missing(column, self._table.dialect), column))
        return column

    def _fails(self, constraint: Constraint, column: ibis.Column) -> ibis.Value:
        test, value = constraint.test, constraint.value
        is_gap = is_missing(column, self._table.dialect)
        if isinstance(value, tuple):
            is_listed = is_among(column, value)
            return is_gap | is_listed if test == "missing" else ~is_gap & ~is_listed
        text = column.cast("string")
        if isinstance(value, str):
            return ~is_gap & ~text.re_search(_whole(_respelled(value, self._table.dialect)))
        if test in ("min_length", "max_length"):
            length = text.length()
            return ~is_gap & (length < value if test == "min_length" else length > value)
        if isinstance(value, datetime):
            return _FAILS[test](*self._times(column).beside(value))
        if column.type().is_float32():  # or its 0.1 would be more than the bound 0.1
            value = float(np.float32(value))
        return _FAILS[test](as_number(column), value) & ~is_gap


def _respelled(pattern: str, dialect: str) -> str:
    """A pattern of RE2, with what PostgreSQL has in the place of some escapes and named groups."""

    def respell(found: re.Match[str]) -> str:
        return "(" if found[0].startswith("(") else _POSTGRES.get(found[0], found[0])

    return re.sub(r"\\.|\(\?P?<\w+>", respell, pattern) if dialect == "postgres" else pattern


def _whole(pattern: str) -> str:
    """A pattern for the whole text. PostgreSQL takes its flags only at the very start."""
    flags = "(?i)" * pattern.startswith("(?i)")
    return f"{flags}^(?:{pattern.removeprefix(flags)})$"


def _threshold(rows: int) -> int:
    return min(KEYS * _EXAMPLES // rows, KEYS) if rows else 0


def _repeated(table: pa.Table, places: Ints, positions: list[int]) -> Ints:
    """Those of some rows whose cells at those positions an earlier one has, or else all."""
    keys = [tuple(row.values()) for row in table.take(places).select(positions).to_pylist()]
    again = [place for i, place in enumerate(places) if keys[i] in keys[:i]]
    return np.array(again, int) if again else places
