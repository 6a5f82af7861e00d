"""A first baseline of rows that have been accepted already, and so cannot be refused any more."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from osdre.errors import InputError
from osdre.model.mismatches import optional_keys
from osdre.model.versions import Versions
from osdre.monitors.first_rows import STRAY_ROWS, Started, start_from, without_label
from osdre.preparation.flattening import flattened
from osdre.profiles.batch import Batch
from osdre.schemas.columns import ColumnOptions
from osdre.tables import Column, Schema
from osdre.tables.convert.cells import is_opaque
from osdre.tables.convert.coercion import coerce
from osdre.tables.convert.lists import holds_numbers, width
from osdre.tables.convert.stacking import stack
from osdre.tables.messages import listed, quoted
from osdre.tables.names import is_among
from osdre.tables.nested.marks import has_records, with_unsent

_SENT_SHARE = 0.9
"""A column that fewer of the rows came with is no feature, since later batches would lack it."""


def joined(batches: Sequence[Batch], time: str | None) -> Batch:
    """Batches as they came, as one. If they write their `time` in several ways, it has one."""
    tables, times = [each.table for each in batches], np.concatenate([x.times for x in batches])
    table = _stacked(tables)
    if len({x.field(time).type for x in tables if time in x.column_names}) > 1:
        stamps = pa.array(np.rint(times * 1e6).astype(np.int64), pa.timestamp("us"))
        table = table.set_column(table.column_names.index(time), time, stamps)
    return Batch(table, times, np.arange(len(times)))


def _stacked(tables: Sequence[pa.Table]) -> pa.Table:
    """Of single values and lists of numbers in one column, the rarer kind is missing."""
    balance = Counter[str]()
    for table in tables:
        for field, cells in zip(table.schema, table.columns, strict=True):
            balance[field.name] += _side(cells) * (len(cells) - cells.null_count)

    def alike(table: pa.Table) -> pa.Table:
        for i, field in enumerate(table.schema):
            if _side(table.column(i)) == (-1 if balance[field.name] > 0 else 1):
                gaps = pa.nulls(len(table))
                table = table.set_column(i, field.with_type(gaps.type).with_nullable(True), gaps)
        return table

    return stack(list(map(alike, tables)))


def _side(cells: pa.ChunkedArray) -> int:
    """1 for lists of numbers, -1 for single values, and 0 for what is read beside either."""
    if not is_opaque(cells.type):
        return -1
    return int(holds_numbers(cells) and width(cells) > 1)


def seldom_sent(batches: Sequence[Batch], model_version: str | None) -> list[str]:
    """The columns that many rows of each version came without, and keys that hardly any had."""
    schema = Schema(columns=(), model_version=model_version)
    rows, of_keys, sent = Counter[str](), Counter[str](), defaultdict[str, Counter[str]](Counter)
    for table in (batch.table for batch in batches):
        rows.update(counts := Versions.of(table, schema).counts())
        keys = optional_keys(table, table.column_names)
        of_keys.update({name: int(has.sum()) for name, has in keys.items()})
        for name in table.column_names:
            sent[name].update({} if name in keys else counts)
    least = {version: _SENT_SHARE * count for version, count in rows.items()}
    rare = [name for name in sent if of_keys[name] <= STRAY_ROWS]
    return [name for name in rare if all(sent[name][each] < least[each] for each in least)]


def start_tolerantly(table: pa.Table, columns: ColumnOptions) -> Started:
    """As `start_from`, but a few bad numbers are missing, and an unusable column is left out."""
    table, columns, strays = _flat(table, columns)
    notices, mended = list[str](), set[str]()
    if strays:
        notices.append(f"fields that hardly any row has are left out: {listed(strays)}")
    while True:
        try:
            baseline, decided = start_from(table, columns)
            return Started(baseline, [*notices, *decided])
        except InputError as error:
            name = error.column if error.column in table.column_names else None
            if name and name not in mended and (numbers := _mostly_numbers(table, name)):
                mended.add(name)
                table = table.set_column(table.column_names.index(name), name, numbers)
                notices.append(f"the cells of {quoted(name)} that are no numbers count as missing")
            elif name and not is_among(name, [*columns.ignore, *columns.named]):
                columns = replace(columns, ignore=[*columns.ignore, name])
                notices.append(f"column {quoted(name)} is left out, since it cannot be read")
            elif columns.label:
                columns = without_label(columns, table)
                columns = columns if columns.model_version else replace(columns, prediction=())
                notices.append(
                    f"it estimates no performance ({error}); for that, post a table with labels to "
                    "its `reference`"
                )
            else:
                raise


def _flat(table: pa.Table, columns: ColumnOptions) -> tuple[pa.Table, ColumnOptions, list[str]]:
    """A flat table, options that fit it, and the fields that they leave out for being strays."""
    flat, _, columns = flattened(table, columns)
    fields = set(flat.column_names).difference(table.column_names, columns.named, columns.ignore)
    counts = {x: len(flat) - flat[x].null_count for x in flat.column_names if x in fields}
    strays = [name for name, count in counts.items() if 0 < count <= STRAY_ROWS]
    if has_records(table):
        typed = [*columns.only, *columns.categorical, *columns.numeric, *columns.text]
        flat = with_unsent(flat, typed)
    ignore = [name for name in columns.ignore if is_among(name, flat.column_names)]
    return flat, replace(columns, ignore=[*ignore, *strays]), strays


def _mostly_numbers(table: pa.Table, name: str) -> pa.ChunkedArray | None:
    """A column as numbers, unless most of its cells are none."""
    schema = Schema(columns=(Column(name=name, kind="numeric"),))
    coerced, faults = coerce(table.select([name]), schema)
    bad = faults.bad[name].mask.sum() if faults.bad else 0
    return coerced[name] if 0 < 2 * bad < len(table) - table[name].null_count else None
