"""Labels that come before a monitor has a baseline, and so are kept as they were spelled."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from osdre.errors import InputError
from osdre.monitors.unlabelled import column_of
from osdre.schemas.columns import ColumnOptions
from osdre.tables import Column, Schema
from osdre.tables.convert.labels import spelled_ids
from osdre.tables.names import is_among, locate

ID, LABEL = "id", "label"
"""The columns of a table of held labels, whatever the monitor calls them."""


def reading_schema(columns: ColumnOptions) -> Schema:
    """That by which a table of ids and labels is read."""
    if not (columns.id and columns.label and columns.prediction):
        raise InputError(
            "labels that come apart from their rows need `id`, `label` and `prediction` among the "
            "monitor's `columns`",
            code="needs_labels",
        )
    names = columns.id, columns.label
    return Schema(columns=tuple(Column(name=name, kind="categorical") for name in names))


def spelled(table: pa.Table, columns: ColumnOptions) -> pa.Table:
    """The ids and the labels of a table, as text."""
    names = reading_schema(columns).names
    cells = map(table.column, locate(names, table.column_names))
    return pa.table(list(map(spelled_ids, names, cells)), names=[ID, LABEL])


def joined_labels(tables: Sequence[pa.Table]) -> pa.Table:
    """All the held labels that have an id, in the order in which they came."""
    none = pa.table(dict.fromkeys([ID, LABEL], pa.array([], pa.string())))
    return pa.concat_tables([none, *tables]).drop_null()


def with_held_labels(rows: pa.Table, labels: pa.Table, columns: ColumnOptions) -> pa.Table:
    """Rows with their labels. The last one that is held for an id wins, also over a row's own."""
    id, label = columns.id, columns.label
    if not (id and label and len(labels)) or (ids := column_of(rows, id)) is None:
        return rows
    latest_first = labels[::-1].combine_chunks()
    found = latest_first[LABEL].take(pc.index_in(spelled_ids(id, ids), latest_first[ID]))
    if (own := column_of(rows, label)) is not None:
        if not is_among(label, rows.column_names):  # a field, which may not be given both ways
            return rows
        found = pc.coalesce(found, spelled_ids(label, own))
        rows = rows.remove_column(locate([label], rows.column_names)[0])
    return rows.append_column(label, found)
