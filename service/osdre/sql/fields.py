"""Nested fields as columns of a query: those of structs, and paths into JSON."""

from collections.abc import Iterable, Iterator, Mapping

import ibis

from osdre.sql.hashing import call
from osdre.tables.names import fold
from osdre.tables.nested.paths import LENGTH, N_KEYS, parents_of

_MAX_DOTS = 3
"""A key may have dots of its own. Up to so many, each is tried both as that and as a step."""


def flat_columns(table: ibis.Table, dialect: str) -> dict[str, ibis.Value]:
    """A table's readable columns, with the fields of each struct in its place.

    JSON and maps stay whole, since only their rows show which keys they have.
    """
    found: dict[str, ibis.Value] = {}
    for name in table.columns:
        for path, column in _within(name, table[name], dialect):
            found[path] = found[path].coalesce(column) if path in found else column
    return found


def _within(name: str, column: ibis.Value, dialect: str) -> Iterator[tuple[str, ibis.Value]]:
    kind = column.type()
    if kind.is_struct():
        for field in kind.names:
            yield from _within(f"{name}.{field}", column[field], dialect)
    elif kind.is_array() and not kind.value_type.is_numeric():
        yield f"{name}.{LENGTH}", _length(column, dialect)
    elif kind.is_map() and dialect != "duckdb":  # some cannot hash one
        yield f"{name}.{N_KEYS}", column.length()
    elif not (kind.is_binary() or kind.is_geospatial()):
        yield name, column


def _length(column: ibis.Value, dialect: str) -> ibis.Value:
    return call("cardinality", column) if dialect == "postgres" else column.length()


def json_field(path: str, columns: Mapping[str, ibis.Value], dialect: str) -> ibis.Value | None:
    """The text at a path into a column of JSON, in a database that is known to give that."""
    by_name = {fold(name): column for name, column in columns.items()}
    root = next((x for x in reversed(parents_of(path)) if fold(x) in by_name), None)
    if root is None or path.rpartition(".")[2] == N_KEYS:
        return None
    column, parts = by_name[fold(root)], path[len(root) + 1 :].split(".")
    kind = column.type()
    if dialect == "postgres" and kind.is_json():
        found = [_in_postgres(column, keys) for keys in _readings(parts)]
    elif dialect == "duckdb" and (kind.is_json() or kind.is_string() or kind.is_map()):
        found = [_in_duckdb(column, keys) for keys in _readings(parts)]
    else:
        return None
    return ibis.coalesce(*found)


def _readings(parts: list[str]) -> Iterable[list[str]]:
    """The keys that the parts of a path may stand for."""
    if not 1 < len(parts) <= _MAX_DOTS + 1:
        return [parts]
    first, second, *rest = parts
    apart = ([first, *keys] for keys in _readings([second, *rest]))
    return [*apart, *_readings([f"{first}.{second}", *rest])]


def _in_postgres(column: ibis.Value, keys: list[str]) -> ibis.Value:
    document = call("to_jsonb", column, returns="jsonb")
    steps = [ibis.literal(key) for key in keys]
    text = call("jsonb_extract_path_text", document, *steps, returns="string")
    if keys[-1] != LENGTH:
        return text
    cell = (
        call("jsonb_extract_path", document, *steps[:-1], returns="jsonb") if keys[1:] else document
    )
    is_list = call("jsonb_typeof", cell, returns="string") == "array"
    return is_list.ifelse(call("jsonb_array_length", cell).cast("string"), text)


def _in_duckdb(column: ibis.Value, keys: list[str]) -> ibis.Value:
    if column.type().is_map():
        column = call("to_json", column, returns="string")
    document = ibis.cases((call("json_valid", column, returns="boolean"), column))
    text = call("json_extract_string", document, _pointer(keys), returns="string")
    if keys[-1] != LENGTH:
        return text
    is_list = call("json_type", document, _pointer(keys[:-1]), returns="string") == "ARRAY"
    length = call("json_array_length", document, _pointer(keys[:-1]))
    return is_list.ifelse(length.cast("string"), text)


def _pointer(keys: list[str]) -> ibis.Value:
    """As RFC 6901 writes a path."""
    steps = (f"/{key.replace('~', '~0').replace('/', '~1')}" for key in keys)
    return ibis.literal("".join(steps) or "$")
