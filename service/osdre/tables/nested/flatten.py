"""The one step that gives a model its nested fields as columns, whatever a table came from.

The reference has decided which columns there are, and their names say all that is needed here.
"""

from collections.abc import Iterator
from dataclasses import replace
from heapq import nlargest

import pyarrow as pa

from osdre.tables.convert.binding import wanted_columns
from osdre.tables.convert.cells import TEXT, is_opaque
from osdre.tables.names import fold
from osdre.tables.nested.columns import Found, Marks, joined, reading_column
from osdre.tables.nested.marks import KEY, UNSENT, WHOLE, has_records, with_unsent
from osdre.tables.nested.paths import LENGTH, N_KEYS, Paths, path_of
from osdre.tables.nested.spelling import spelled
from osdre.tables.nested.values import Values, values_of
from osdre.tables.schema import Schema

_NEW_KEYS = 20
"""Of an object's keys that the reference lacked, the commonest are kept, so as to be named."""


def flatten(table: pa.Table, schema: Schema | None) -> pa.Table:
    """A table with a column for each path that a model reads. With no model it stays as it is."""
    if schema is None:
        return table
    paths = Paths.of(schema)
    if schema.lists and has_records(table):  # a list may have come as a key for each element
        wanted = wanted_columns(table.column_names, schema)
        paths = replace(paths, needed=tuple(x for x in wanted if x not in schema.left_out))
    return flatten_by(table, paths)


def flatten_by(table: pa.Table, paths: Paths) -> pa.Table:
    """A table with a column for each of some paths. A key that all its records lack is missing.

    Records that have none of the needed columns get none, so that they are refused for that.
    """
    is_filled = has_records(table) and paths.has_any(table.column_names)
    if paths.below and any(map(paths.is_parent, table.column_names)):
        table = joined(_columns(table, paths))
    if paths.untyped:
        table = _untyped_as_text(table, paths)
    return with_unsent(table, paths.needed) if is_filled else table


def _columns(table: pa.Table, paths: Paths) -> Iterator[Found]:
    header = set(map(fold, table.column_names))
    for field, cells in zip(table.schema, table.columns, strict=True):
        below = paths.below.get(name := fold(field.name), ())
        # Flat columns may be named `price` and `price.1`.
        is_flat = name in paths.known and header.issuperset(map(fold, below))
        if not below or field.metadata == WHOLE or (is_flat and not is_opaque(cells.type)):
            yield Found(field.name, cells, field.metadata)
            continue
        with reading_column(field.name):
            yield from known_columns(field.name, values_of(cells), field.metadata, paths)


def known_columns(name: str, values: Values, marks: Marks, paths: Paths) -> Iterator[Found]:
    """The columns that are known within one column or field, and a few that are new."""
    if not paths.is_parent(name):
        yield Found(name, values.whole(), marks)
        return
    opened, is_closed = values.opened(), fold(name) in paths.closed
    if is_closed:
        yield Found(name, values.whole(), WHOLE)
    elif (singles := opened.singles()) is not None:
        yield Found(name, singles, KEY)
    elif fold(name) in paths.known:
        yield Found(name, pa.nulls(len(values), TEXT), KEY)

    found = [x for x in _within(name, opened, paths) if not is_closed or paths.knows(x.name)]
    yield from found
    if opened.is_ragged:
        present, gaps = {each.name for each in found}, pa.nulls(len(values), TEXT)
        for path in paths.below[fold(name)]:
            if path not in present and path not in paths.optional:
                yield Found(path, gaps, UNSENT)


def _within(name: str, values: Values, paths: Paths) -> Iterator[Found]:
    if (lengths := values.lengths()) is not None:
        yield Found(f"{name}.{LENGTH}", lengths, KEY)
    if is_map := paths.knows(f"{name}.{N_KEYS}"):
        yield Found(f"{name}.{N_KEYS}", values.key_counts(), KEY)
        if len(paths.below[fold(name)]) == 1:
            return
    keys, marks = values.keys(), KEY if values.is_ragged else None
    known = paths.known_keys(name, keys)
    for key in known:
        yield from known_columns(path_of(name, key), values.field(key), marks, paths)
    if not (is_map or fold(name) in paths.closed) and len(known) < len(keys):
        new = sorted(keys.keys() - set(known), key=str)
        for key in nlargest(_NEW_KEYS, new, key=keys.__getitem__):
            yield Found(path_of(name, key), values.field(key).whole(), marks)


def _untyped_as_text(table: pa.Table, paths: Paths) -> pa.Table:
    """Where the reference never had a value, an object or a list is a new one like any other."""
    untyped = set(map(fold, paths.untyped))
    for i, field in enumerate(table.schema):
        if is_opaque(field.type) and fold(field.name) in untyped:
            text = spelled(table.column(i)).combine_chunks().field(0)
            table = table.set_column(i, field.with_type(TEXT), text)
    return table
