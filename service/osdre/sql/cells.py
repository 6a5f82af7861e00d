"""Tests of a column's cells, as a database makes them."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import ibis
import pyarrow as pa
from ibis.expr.datatypes import Map, Struct, Unknown

from osdre.tables.convert.numeric import NUMBER

_INT64_DIGITS = 18


def spelled_types(schema: ibis.Schema) -> dict[str, Any]:
    """The columns' types, as JSON can hold them. One that is read as its text is empty."""
    return {name: _spelled(kind) for name, kind in schema.items()}


def _spelled(kind: Any) -> Any:
    """Ibis cannot parse all that it prints, such as a field's name with a space in it."""
    if kind.is_struct():
        return {name: _spelled(field) for name, field in kind.items()}
    if kind.is_array() and not kind.value_type.is_numeric():
        return "array<string>"  # of which only the length is read
    if kind.is_map():
        return [_spelled(kind.key_type), _spelled(kind.value_type)]
    is_known = _is_plain(kind) or kind.is_json() or kind.is_binary() or kind.is_geospatial()
    return str(kind) if is_known else ""


def as_schema(types: Mapping[str, Any]) -> ibis.Schema:
    """The reverse of `spelled_types`."""
    return ibis.schema({name: _parsed(kind) for name, kind in types.items()})


def _parsed(spelled: Any) -> Any:
    if isinstance(spelled, dict):
        return Struct({name: _parsed(field) for name, field in spelled.items()})
    if isinstance(spelled, list):
        return Map(*map(_parsed, spelled))
    return ibis.dtype(spelled) if spelled else Unknown()


def _is_plain(kind: Any) -> bool:
    is_time = kind.is_timestamp() or kind.is_date()
    is_number = kind.is_numeric() or kind.is_boolean()
    return bool(is_time or is_number or kind.is_string() or kind.is_array() or kind.is_map())


def simplified(column: ibis.Column) -> ibis.Column:
    """A column as numbers, flags, times, lists, maps or text, of which every driver knows."""
    kind = column.type()
    if kind.is_decimal():  # whole ones may be long ids, of which a float would lose digits
        is_whole = kind.scale == 0 and (kind.precision or 99) <= _INT64_DIGITS
        return column.cast("int64" if is_whole else "float64")
    return column if _is_plain(kind) else column.cast("string")


def as_number(column: ibis.Column) -> ibis.Value:
    """Null for a cell that is none."""
    if column.type().is_numeric():
        return column
    text = column.cast("string").strip()
    return ibis.cases((text.re_search(f"^(?:{NUMBER})$"), text)).cast("float64")


def is_written_gap(column: ibis.Column, dialect: str, words: Iterable[str] = ()) -> ibis.Value:
    """Whether a cell is NaN or, in a column of text, one of some `words`."""
    if column.type().is_floating() and dialect not in ("sqlite", "mysql"):  # which have no NaN
        return column.isnan()
    return is_among(column, words if column.type().is_string() else ())


def is_missing(column: ibis.Column, dialect: str) -> ibis.Value:
    """Whether a cell is null, NaN or blank, which is what a rule takes for missing."""
    if column.type().is_string():
        return column.isnull() | (column.strip() == "")
    return column.isnull() | is_written_gap(column, dialect)


def is_among(column: ibis.Column, labels: Iterable[str]) -> ibis.Value:
    """Whether a cell is one of some labels, which are compared in the column's own type."""
    values = list(labels)
    if not column.type().is_string():
        kind, texts, values = column.type().to_pyarrow(), values, []
        for text in texts:
            with suppress(pa.ArrowException):  # no cell of that type can be this label
                values.append(pa.scalar(text).cast(kind).as_py())
    return column.isin(values) if values else ibis.literal(False)
