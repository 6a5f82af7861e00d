"""The columns that a reference's objects, maps and lists become."""

from collections.abc import Iterator, Sequence

import pyarrow as pa

from osdre.errors import TooLargeError
from osdre.tables.limits import MAX_JSON_DEPTH
from osdre.tables.messages import quoted
from osdre.tables.names import fold
from osdre.tables.nested.columns import Found, Marks, joined, reading_column
from osdre.tables.nested.flatten import known_columns
from osdre.tables.nested.marks import KEY
from osdre.tables.nested.paths import LENGTH, N_KEYS, Paths, path_of
from osdre.tables.nested.shapes import fields_of_map, is_embedding, may_be_nested
from osdre.tables.nested.values import Values, values_of


def flatten_reference(
    table: pa.Table,
    typed: Sequence[str] = (),
    ignored: Sequence[str] = (),
    wanted: Sequence[str] = (),
) -> pa.Table:
    """A table with a column for each of its fields, and for the size of each list and map.

    What the user has `typed` as one column, or has `ignored`, stays whole. A key that is typed or
    `wanted` gets a column even if it is a map's.
    """
    if not any(map(may_be_nested, table.columns)):
        return table
    paths = Paths(tuple(wanted), tuple(typed), tuple(ignored))

    def each() -> Iterator[Found]:
        for field, cells in zip(table.schema, table.columns, strict=True):
            with reading_column(field.name):
                yield from _columns(field.name, values_of(cells), field.metadata, paths, 1)

    flat = joined(each())
    return table if flat.schema == table.schema else flat


def _columns(name: str, values: Values, marks: Marks, paths: Paths, depth: int) -> Iterator[Found]:
    """Those that one column, or one field, becomes."""
    if fold(name) in paths.closed:
        yield from known_columns(name, values, marks, paths)
        return
    is_typed = fold(name) in map(fold, paths.optional) and not paths.is_parent(name)
    if is_typed or not _is_taken_apart(name, values):
        yield Found(name, values.whole(), marks)
        return
    if depth > MAX_JSON_DEPTH:
        raise TooLargeError(
            f"the field {quoted(name)} is nested more than {MAX_JSON_DEPTH} levels deep; "
            "flatten it into columns, or leave its column out"
        )
    values = values.opened()
    if (singles := values.singles()) is not None:
        yield Found(name, singles, marks)
    if (lengths := values.lengths()) is not None:
        yield Found(f"{name}.{LENGTH}", lengths, marks)
    if not values.has_objects:
        return
    keys = list(counts := values.keys())
    if (fields := fields_of_map(counts, values.objects, len(values))) is not None:
        yield Found(f"{name}.{N_KEYS}", values.key_counts(), marks)
        keys = list(dict.fromkeys([*fields, *paths.known_keys(name, keys)]))
    own = KEY if values.is_ragged else marks
    for key in keys:
        yield from _columns(path_of(name, key), values.field(key), own, paths, depth + 1)


def _is_taken_apart(name: str, values: Values) -> bool:
    if values.is_surely_nested:
        return True
    if not may_be_nested(values.whole()) or is_embedding(name, values):
        return False
    return values.opened().has_objects or values.opened().lengths() is not None
