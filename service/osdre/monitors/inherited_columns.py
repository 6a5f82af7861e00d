"""What a monitor's retained rows cannot tell of their columns, and its model can."""

from typing import Literal

import pyarrow as pa

from osdre.tables import Schema
from osdre.tables.names import fold


def of_kind(model: Schema, kind: Literal["numeric", "categorical", "text"]) -> list[str]:
    """A model's columns of one type, but for any that was all missing, and so never showed it."""
    if kind == "text":
        return list(model.texts)
    columns = model.without_texts().columns
    known = (c for c in columns if c.kind == kind and (c.categories or kind == "numeric"))
    return list(dict.fromkeys(column.group for column in known))


def with_left_out(table: pa.Table, model: Schema) -> tuple[pa.Table, list[str]]:
    """The table with an empty column for each that the model left out, and their names.

    Senders go on sending those. A new model that ignores them too does not warn that they are new.
    """
    taken, added = set(map(fold, table.column_names)), []
    for name in model.left_out:
        if fold(name) not in taken:
            taken.add(fold(name))
            added.append(name)
            table = table.append_column(name, pa.nulls(len(table)))
    return table, added
