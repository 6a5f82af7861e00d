"""A table → the matrix that a model reads."""

from collections import Counter
from functools import lru_cache

import numpy as np
import pyarrow as pa

from osdre.tables.categories import Labelled, most_frequent_first
from osdre.tables.cells import simplify
from osdre.tables.limits import MAX_COLUMNS
from osdre.tables.names import locate
from osdre.tables.numeric import to_numbers
from osdre.tables.schema import UNSEEN, Rows, Schema

UNSEEN_NAMED = 5
"""Enough new categories to recognise the change, and few enough for one line of a warning."""


def bind(table: pa.Table, schema: Schema) -> Rows:
    """Pick the schema's columns by name, and code their cells. Other columns are not read."""
    positions = locate(schema.names, table.column_names, known=schema.left_out)
    values = np.empty((table.num_rows, len(positions)))
    unseen = {}
    for i, (column, position) in enumerate(zip(schema.columns, positions, strict=True)):
        cells = simplify(column.name, table.column(position))
        if column.kind == "numeric":
            values[:, i] = to_numbers(column.name, cells)
            continue
        labelled, known = Labelled.of(cells), _codes(column.categories)
        codes = [known.get(label, UNSEEN) for label in labelled.labels]
        values[:, i] = np.array(codes)[labelled.indices]
        if UNSEEN in codes:
            new = Counter({k: rows for k, rows in labelled.counts().items() if k not in known})
            unseen[column.name] = most_frequent_first(new)[:UNSEEN_NAMED]
    return Rows(values, unseen)


@lru_cache(maxsize=MAX_COLUMNS)
def _codes(categories: tuple[str, ...]) -> dict[str | None, float]:
    codes: dict[str | None, float] = {label: code for code, label in enumerate(categories)}
    if codes.keys() <= {"true", "false"}:
        # A float matrix has no other way to hold a flag.
        codes |= {str(int(label == "true")): code for label, code in codes.items()}
    return codes | {None: np.nan}
