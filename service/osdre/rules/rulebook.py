"""Some rules beside a model's columns: how tables are read for them, and what rows fail."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, lru_cache
from typing import TypeVar

import pyarrow as pa

from osdre.arrays import Bools, Ints
from osdre.model.manifest import Manifest
from osdre.model.versions import reading_versions
from osdre.rules.cells import Cells
from osdre.rules.keys import Keys, combined
from osdre.rules.records import MAX_CELLS, record_of
from osdre.rules.tally import Tally
from osdre.schemas.columns import ColumnOptions
from osdre.schemas.rules import BOUNDS, LENGTHS, Breach, Constraint, Rule, constraints
from osdre.tables import Column, Schema
from osdre.tables.convert.cells import MISSING
from osdre.tables.convert.sizes import check_cells
from osdre.tables.names import find, fold
from osdre.tables.nested.flatten import flatten_by
from osdre.tables.nested.marks import UNSENT, has_records, with_unsent
from osdre.tables.nested.paths import Paths

SchemaT = TypeVar("SchemaT", bound=Schema)

NO_COLUMNS = Schema(columns=())
"""Stands in where there is no model yet."""


@lru_cache(maxsize=256)
def _constraints(rules: tuple[Rule, ...]) -> list[Constraint]:
    """A monitor's rules are read anew for each batch, and their keys take a while to make."""
    return constraints(rules)


def unreadable_key(bound: Constraint) -> str:
    """The key under which a tally has the cells that a bound cannot test."""
    return f"not_{'times' if isinstance(bound.value, datetime) else 'numbers'}_{bound.column}"


@dataclass(frozen=True)
class Examined:
    """Which rows of one table fail each constraint, from which any part of it can be tallied."""

    table: pa.Table
    failing: dict[str, tuple[Constraint, Bools]]
    """By key, and only where some row does."""
    hashes: dict[str, Ints]
    absent: list[str]
    unsent: list[str]

    def tally(self, places: Ints | slice, numbers: Ints) -> Tally:
        """That of the rows at some places, which have those `numbers`."""
        if not len(numbers):
            return Tally()
        breaches = {}
        for key, (constraint, fails) in self.failing.items():
            if rows := int((own := fails[places]).sum()):
                first = int(own.argmax())
                place = (
                    range(len(fails))[places][first] if isinstance(places, slice) else places[first]
                )
                example = record_of(self.table, int(place), constraint.columns)
                breaches[key] = Breach(rows=rows, example=example, row=int(numbers[first]))
        keys = {key: Keys.of(hashes[places], numbers) for key, hashes in self.hashes.items()}
        absent, unsent = (dict.fromkeys(x, len(numbers)) for x in (self.absent, self.unsent))
        return Tally(breaches, absent, keys, unsent=unsent)


class Rulebook:
    """The rules of a comparison or of a monitor, whose model has this `schema`."""

    def __init__(self, rules: Sequence[Rule], schema: Schema) -> None:
        self.rules, self.schema = rules, schema
        self.constraints = _constraints(tuple(rules))
        self.names = list(dict.fromkeys(name for rule in rules for name in rule.names))
        """The columns that rules read, as they spell them."""

    @cached_property
    def others(self) -> list[str]:
        """Those of its columns that the model reads in no role."""
        taken, found = set(map(fold, self._roles)), []
        for name in self.names:
            if fold(name) not in taken:
                taken.add(fold(name))
                found.append(name)
        return found

    def excerpt(self, table: pa.Table) -> pa.Table:
        """The columns that rules read, under their names, and others to show in an example.

        Those are the model's, so that no example has a column that nothing was asked to keep.
        """
        if self._paths.below and not set(self.names).issubset(table.column_names):
            table = flatten_by(table, self._paths)
        table = with_unsent(table, self.names) if has_records(table) else table
        header, columns = table.column_names, {}
        shown = [name for name in self._roles[:MAX_CELLS] if name in header]
        for name, position in self._positions(header).items():
            check_cells(name, table.column(position))
            columns[name] = position
        read = set(columns.values())
        columns |= {name: at for name in shown if (at := header.index(name)) not in read}
        names = sorted(columns, key=columns.__getitem__)
        table = table.select([columns[name] for name in names])
        fields = [field.with_name(name) for field, name in zip(table.schema, names, strict=True)]
        return pa.table(table.columns, schema=pa.schema(fields)) if names else table

    def examine(self, excerpt: pa.Table, *, with_keys: bool = True) -> Examined:
        """Test every row of an `excerpt`. Without keys, `unique` is left to the caller."""
        present, numeric = set(excerpt.column_names), self._numeric
        cells = {x: Cells(x, excerpt[x], fold(x) in numeric) for x in self.names if x in present}
        failing: dict[str, tuple[Constraint, Bools]] = {}
        hashes, bounded = {}, set()
        for each in self.constraints:
            if not present.issuperset(each.columns):
                continue
            if each.test == "unique":
                if with_keys:
                    hashes[each.key] = combined([cells[name].hashes for name in each.columns])
                continue
            found = {each.key: cells[each.column].failing(each)}
            if each.test in BOUNDS and (key := unreadable_key(each)) not in bounded:
                bounded.add(key)
                found[key] = cells[each.column].unreadable(isinstance(each.value, datetime))
            failing |= {key: (each, fails) for key, fails in found.items() if fails.any()}
        absent = [name for name in self.names if name not in present]
        unsent = [x for x in self.others if x in present and excerpt.field(x).metadata == UNSENT]
        return Examined(excerpt, failing, hashes, absent, unsent)

    def _positions(self, header: list[str]) -> dict[str, int]:
        """A column's exact name wins over one that differs in case."""
        found = {}
        for name in self.names:
            position = header.index(name) if name in header else find([name], header)[0]
            if position is not None:
                found[name] = position
        return found

    @cached_property
    def _paths(self) -> Paths:
        return Paths(left_out=tuple(self.names))

    @cached_property
    def _roles(self) -> list[str]:
        schema = self.schema
        return list(filter(None, [schema.id, schema.time, schema.label, *schema.groups]))

    @cached_property
    def _numeric(self) -> set[str]:
        columns = self.schema.without_texts().columns
        return {fold(each.group) for each in columns if each.kind == "numeric"}


def reading_schema(schema: SchemaT, rules: Iterable[Rule]) -> SchemaT:
    """The schema to give a reader of text, so that rules see their columns as they were written.

    A reader would make 01234 a number and `NA` a gap, but for a column whose categories hold a
    word. Here each such column has the empty word, and those that its rules name. Nothing may be
    bound to this schema.
    """
    rules = tuple(rules)
    own = {fold(column.group): column for column in schema.columns}
    roles = set(map(fold, filter(None, [schema.time, schema.label])))
    changed: dict[str, Column] = {}
    for each in _constraints(rules):
        words = MISSING.intersection(each.value) if isinstance(each.value, tuple) else set()
        for name in each.columns:
            column = changed.get(fold(name)) or own.get(fold(name))
            is_number = column is not None and column.kind == "numeric"
            is_of_text = each.test in ("pattern", *LENGTHS) or (
                each.test == "unique" and not is_number
            )
            has_codes = each.test == "values" and words and not is_number
            if (is_of_text or has_codes) and fold(name) not in roles:
                column = column or Column(name=name, kind="categorical")
                categories = (*column.categories, "", *sorted(words if has_codes else ()))
                changed[fold(name)] = column.model_copy(update={"categories": categories})
    # Naming a nested field, or an object whose fields are read, makes a reader keep it.
    paths, ruled = Paths.of(schema), [x for each in _constraints(rules) for x in each.columns]
    nested = [x for x in ruled if ("." in x or paths.is_parent(x)) and fold(x) not in paths.known]
    if not (changed or nested):
        return schema
    columns = [x if x.part_of else changed.get(fold(x.name), x) for x in schema.columns]
    added = [column for name, column in changed.items() if name not in own]
    left_out = tuple(dict.fromkeys([*schema.left_out, *(column.name for column in added), *nested]))
    return schema.model_copy(update={"columns": (*columns, *added), "left_out": left_out})


def reading_schema_without_model(
    rules: Iterable[Rule], columns: ColumnOptions | None = None
) -> Schema | None:
    """The same where no model names the columns. None leaves them all to the reader."""
    versions = reading_versions(columns.model_version) if columns else None
    schema = reading_schema(versions or NO_COLUMNS, rules)
    return schema if schema.columns else None


def needed_columns(model: Manifest, rules: Iterable[Rule]) -> Callable[[str], bool]:
    """Whether a model or one of some rules reads a column, by its name."""
    reads, names = model.reads(), {fold(name) for rule in rules for name in rule.names}
    return lambda name: reads(name) or fold(name) in names
