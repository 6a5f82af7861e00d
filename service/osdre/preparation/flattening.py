"""A reference's nested fields as columns, and the column options in terms of those."""

from dataclasses import fields, replace
from numbers import Integral

import pyarrow as pa

from osdre.schemas.columns import ColumnOptions
from osdre.tables.names import is_among
from osdre.tables.nested.marks import has_records
from osdre.tables.nested.paths import Paths, with_fields
from osdre.tables.nested.reference import flatten_reference


def flattened(
    reference: pa.Table, columns: ColumnOptions
) -> tuple[pa.Table, Paths | None, ColumnOptions]:
    """The flat table; the paths that give other rows its columns, if they need any; and options
    in which `ignore` and `only` of an object name its fields."""
    columns = _as_lists(columns)
    ignored, typed = list(columns.ignore), list(map(str, replace(columns, only=()).named))
    table = flatten_reference(reference, typed, ignored, columns.only)
    header, paths = table.column_names, None
    if table is not reference or has_records(table):
        paths = Paths(tuple(x for x in header if not is_among(x, ignored)), (), tuple(ignored))

    # What an option says of a field wins over what one says of its object.
    ignore = with_fields(ignored, header, but=[*typed, *columns.only])
    only = with_fields(columns.only, header, but=ignore)
    return table, paths, replace(columns, ignore=ignore, only=only)


def _as_lists(columns: ColumnOptions) -> ColumnOptions:
    """Python may give one name in the place of several, and a number for a name."""
    several = {x.name: getattr(columns, x.name) for x in fields(columns) if x.default == ()}
    for option, given in several.items():
        several[option] = list(map(str, [given] if isinstance(given, str | Integral) else given))
    return replace(columns, **several)
