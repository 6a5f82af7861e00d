"""A table → the matrix that a model reads."""

from collections import Counter
from dataclasses import replace
from functools import lru_cache

import numpy as np
import pyarrow as pa

from osdre.arrays import Floats
from osdre.tables.convert.categories import Labelled, most_frequent_first, seen_label
from osdre.tables.convert.cells import MISSING, TEXTS, distinct, is_text, without_gaps
from osdre.tables.convert.labels import check_probabilities, optional_column, read_labels
from osdre.tables.convert.lists import to_matrix
from osdre.tables.convert.numeric import read_numbers
from osdre.tables.convert.sizes import check_cells
from osdre.tables.convert.text.characters import read_texts
from osdre.tables.convert.text.shape import shapes
from osdre.tables.convert.times import read_times
from osdre.tables.limits import MAX_COLUMNS
from osdre.tables.names import is_among, locate
from osdre.tables.schema import UNSEEN, Column, Rows, Schema

UNSEEN_NAMED = 5
"""Enough new categories to recognise the change, and few enough for one line of a warning."""
UNSEEN_LETTERS = 200
"""Of a new category's name. Windows and incidents store it, for as long as they are kept."""
_SLICE_BYTES = 2**24
"""So much text is coded at once, since cleaning and hashing copy it several times."""


def bind(table: pa.Table, schema: Schema, *, by_column: bool = False) -> Rows:
    """Pick the schema's columns by name, and code their cells. Other columns are not read.

    With `by_column` each column is contiguous, which is faster for work that only counts.
    """
    values = np.empty((table.num_rows, len(schema.columns)), order="F" if by_column else "C")
    unseen, texts = {}, {}
    for name, (own, found) in _located(table, schema).items():
        i, column = own[0], schema.columns[own[0]]
        if name in schema.texts:
            texts[name] = read_texts(name, found)
            values[:, i : i + len(own)] = shapes(texts[name])
            continue
        if name == column.part_of:
            values[:, i : i + len(own)] = to_matrix(name, found, len(own))
            continue
        if column.kind == "numeric":
            values[:, i] = read_numbers(column.name, found)
            continue
        new = _write_codes(name, found, _codes(column.categories, column.is_literal), values[:, i])
        if new:
            unseen[column.name] = [label[:UNSEEN_LETTERS] for label in most_frequent_first(new)]
    return Rows(values, unseen, texts=texts)


def _write_codes(
    name: str, cells: pa.ChunkedArray, known: dict[str | None, float], out: Floats
) -> Counter[str]:
    """Code a column into `out`, and count the rows of each new category."""
    new, step = Counter[str](), max(len(cells), 1)
    if is_text(cells):
        step = max(step // (1 + cells.nbytes // _SLICE_BYTES), 1)
    for start in range(0, len(cells), step):
        labelled = Labelled.read(name, cells.slice(start, step), known)
        codes = [_code(label, known) for label in labelled.labels]
        # Every index is in range. In its default mode, `take` would write to a copy first.
        np.array(codes, float).take(labelled.indices, out=out[start : start + step], mode="clip")
        if UNSEEN in codes:
            new.update({k: rows for k, rows in labelled.counts().items() if k not in known})
    return new


def bind_for_drift(table: pa.Table, schema: Schema, *, by_column: bool = False) -> Rows:
    """With the times that a context needs, and any labels."""
    rows, times, labels = bind(table, schema, by_column=by_column), None, None
    if schema.time and schema.needs_times:
        times = read_times(table, schema.time, schema.time_unit, schema.day_first)
    if schema.predictions:
        check_probabilities(rows.values, schema)
        if (column := optional_column(table, schema.label, schema)) is not None:
            labels = read_labels(column, schema)
    return replace(rows, times=times, labels=labels)


def pick(table: pa.Table, schema: Schema) -> dict[str, tuple[list[int], pa.ChunkedArray]]:
    """For each column that is read, its places in the schema and its cells.

    Among categories, a word such as `NA` is null where `bind` takes it for missing.
    """
    return {
        name: (own, _with_nulls(schema.columns[own[0]], cells))
        for name, (own, cells) in _located(table, schema).items()
    }


def _located(table: pa.Table, schema: Schema) -> dict[str, tuple[list[int], pa.ChunkedArray]]:
    header = table.column_names
    wanted = wanted_columns(header, schema)
    positions = locate(list(wanted), header, known=schema.left_out)
    found = {}
    for (name, own), position in zip(wanted.items(), positions, strict=True):
        check_cells(name, cells := table.column(position))
        found[name] = own, cells
    return found


def _with_nulls(column: Column, cells: pa.ChunkedArray) -> pa.ChunkedArray:
    has_words = is_text(cells) or cells.type in TEXTS
    if column.kind != "categorical" or column.is_literal or not has_words:
        return cells
    values, indices = distinct(column.name, cells)
    kept = without_gaps(values, column.categories)
    return cells if kept is values else pa.chunked_array([kept.take(indices)])


def wanted_columns(header: list[str], schema: Schema) -> dict[str, list[int]]:
    """A list comes as one column or, as from a matrix, as a column for each element."""
    wanted = dict(schema.groups)
    for name, own in schema.lists.items():
        if not is_among(name, header) and is_among(schema.columns[own[0]].name, header):
            del wanted[name]
            wanted |= {schema.columns[i].name: [i] for i in own}
    return wanted


def _code(label: str | None, known: dict[str | None, float]) -> float:
    """The code of a label, whose odd spaces are cleaned only if it is not known as it is."""
    if label is None or label in known:
        return known[label]
    return known.get(seen_label(label), UNSEEN)


@lru_cache(maxsize=MAX_COLUMNS)
def _codes(categories: tuple[str, ...], is_literal: bool) -> dict[str | None, float]:
    codes: dict[str | None, float] = {label: code for code, label in enumerate(categories)}
    if codes.keys() <= {"true", "false"}:
        # A float matrix has no other way to hold a flag.
        codes |= {str(int(label == "true")): code for label, code in codes.items()}
    gaps: dict[str | None, float] = {} if is_literal else dict.fromkeys(MISSING, np.nan)
    return gaps | codes | {None: np.nan}
