"""The columns that say how a watched model does: ids, labels and predictions."""

import hashlib

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from osdre.arrays import Bools, Floats, Ints
from osdre.errors import InputError
from osdre.tables.convert.categories import Labelled, seen_label
from osdre.tables.convert.cells import (
    MISSING,
    TEXT,
    first_row,
    simplify,
    with_ordinary_spaces,
    without_gaps,
)
from osdre.tables.convert.numeric import to_numbers, usable_numbers
from osdre.tables.convert.sizes import check_cells
from osdre.tables.messages import cell_error, listed, quoted
from osdre.tables.names import find, locate
from osdre.tables.schema import Column, Schema

NO_ID = 0
OTHER_CLASS = "(other)"
"""The class of any other label, where only that of the one probability is known."""
TALLY = "Labels that matched a row: {matched:,}; none: {unmatched:,}. Repeated ids: {repeated:,}."
_ROUNDING = 1e-6
_INTEGER = r"^(?:\+|(-))?0*([0-9]+)(?:\.0*)?$"


def optional_column(table: pa.Table, name: str | None, schema: Schema) -> pa.ChunkedArray | None:
    known = [*schema.groups, *schema.left_out]
    (position,) = find([name], table.column_names, known=known) if name else [None]
    return None if position is None else table.column(position)


def spelled_ids(name: str, column: pa.ChunkedArray) -> pa.Array:
    """As text, in which 7, 7.0 and "7" are one."""
    check_cells(name, column)
    cells = without_gaps(simplify(name, column))
    if pa.types.is_floating(cells.type):
        exact = 2 ** (np.finfo(f"f{cells.type.byte_width}").nmant + 1)
        if (row := first_row(pc.greater(pc.abs(cells), float(exact)))) >= 0:
            problem = f"{cells[row]} is too large for a float to hold as an id"
            raise cell_error(name, row, f"{problem}; send ids as text or as integers")
        labelled = Labelled.of(cells)
        return pa.array(labelled.labels, pa.string()).take(labelled.indices)
    text = with_ordinary_spaces(cells.cast(TEXT))
    return pc.replace_substring_regex(text, _INTEGER, r"\1\2").cast(pa.string())


def id_keys(ids: pa.Array | pa.ChunkedArray) -> Ints:
    """64 bits of each spelled id's hash. A missing one gets `NO_ID`."""
    texts = ids.cast(pa.binary()).to_pylist()
    digests = (hashlib.blake2b(x, digest_size=8).digest() if x else bytes(8) for x in texts)
    return np.frombuffer(b"".join(digests), "<i8")


def usable_labels(column: pa.ChunkedArray, schema: Schema) -> tuple[Floats, Bools]:
    """Each label as a number or as its place among the classes, or NaN; and which were bad."""
    name = str(schema.label)
    if not schema.classes:
        return usable_numbers(simplify(name, column))
    labelled = Labelled.read(name, column)
    codes = {label.casefold(): code for code, label in enumerate(schema.classes)}
    for flag, number in ("false", "0"), ("true", "1"):
        if {*codes} <= {"false", "true", "0", "1"}:
            codes[flag] = codes[number] = codes.get(flag, codes.get(number, -1))
    spellings = (text and seen_label(text) for text in labelled.labels)
    found = np.array([_class_of(text, codes) for text in spellings], float)
    labels = found[labelled.indices]
    return np.where(labels < 0, np.nan, labels), labels < 0


def _class_of(label: str | None, codes: dict[str, int]) -> float:
    """NaN if it is missing, and -1 if it is no class."""
    if label is None:
        return np.nan
    return codes.get(label.casefold(), np.nan if label in MISSING else codes.get(OTHER_CLASS, -1))


def read_labels(column: pa.ChunkedArray, schema: Schema) -> Floats:
    name = str(schema.label)
    if not schema.classes:
        return to_numbers(name, simplify(name, column))
    labels, bad = usable_labels(column, schema)
    if bad.any():
        cell = simplify(name, column)[row := int(bad.argmax())]
        known = listed(schema.classes)
        raise cell_error(name, row, f"{quoted(cell)} is not one of the reference's labels, {known}")
    return labels


def spelled_labels(labels: Floats, schema: Schema) -> pa.Array:
    """As a table has them."""
    cells = pa.array(labels, from_pandas=True)
    return pa.array(schema.classes).take(cells.cast(pa.int32())) if schema.classes else cells


def improbable(values: Floats, schema: Schema) -> dict[str, Bools]:
    """For each column of probabilities that has any, the rows outside 0 to 1."""
    cells = {name: values[:, schema.groups[name][0]] for name in schema.predictions}
    found = {name: np.abs(own - 1 / 2) > 1 / 2 + _ROUNDING for name, own in cells.items()}
    return {name: rows for name, rows in found.items() if schema.classes and rows.any()}


def check_probabilities(values: Floats, schema: Schema) -> None:
    for name, rows in improbable(values, schema).items():
        value = values[row := int(rows.argmax()), schema.groups[name][0]]
        raise cell_error(name, row, f"{value:g} is not a probability; give one from 0 to 1")


def read_late_labels(table: pa.Table, schema: Schema) -> tuple[Ints, Floats]:
    """The keys and the labels of a table that has the id and the label."""
    if not (schema.id and schema.label and schema.predictions):
        raise InputError(
            "labels that come apart from their rows need a model that was made with --id, --label "
            "and --prediction",
            code="needs_labels",
        )
    ids, labels = map(table.column, locate([schema.id, schema.label], table.column_names))
    return id_keys(spelled_ids(schema.id, ids)), read_labels(labels, schema)


def labels_schema(schema: Schema) -> Schema | None:
    """That by which a table of ids and labels is read."""
    kinds = {schema.id: "categorical", schema.label: "categorical" if schema.classes else "numeric"}
    columns = [Column.model_validate({"name": k, "kind": v}) for k, v in kinds.items() if k]
    if not columns:
        return None
    return Schema(columns=tuple(columns), label=schema.label, classes=schema.classes)


class LabelIndex:
    """Labels by the keys of their ids. Of several for one id, the last holds."""

    def __init__(self, keys: Ints, labels: Floats) -> None:
        usable = np.flatnonzero((keys != NO_ID) & ~np.isnan(labels))[::-1]
        self.keys, last, self._counts = np.unique(keys[usable], True, return_counts=True)
        self.labels, self._rows = labels[usable[last]], len(keys)
        self._labels = np.append(self.labels, np.nan)
        # Most keys that are looked for are absent, and this says so far faster than a search.
        self._sieve = np.zeros(1 + 16 * len(self.keys), bool)
        self._sieve[self.keys % len(self._sieve)] = True

    def __call__(self, keys: Ints) -> Floats:
        """The label of each, or NaN."""
        return np.asarray(self._labels[self._places(keys)])

    def among(self, keys: Ints) -> Ints:
        """The places of its own keys that are among these."""
        return (places := self._places(keys))[places >= 0]

    def tally(self, matched: Ints | Bools) -> dict[str, int]:
        rows, repeated = int(self._counts[matched].sum()), int(np.sum(self._counts - 1))
        return {"matched": rows, "unmatched": self._rows - rows, "repeated": repeated}

    def _places(self, keys: Ints) -> Ints:
        places, maybe = np.full(len(keys), -1), np.flatnonzero(self._sieve[keys % len(self._sieve)])
        found = self.keys.searchsorted(keys[maybe]).clip(max=len(self.keys) - 1)
        places[maybe] = np.where(self.keys[found] == keys[maybe], found, -1)
        return places


def with_labels(table: pa.Table, index: LabelIndex, schema: Schema) -> tuple[pa.Table, Ints]:
    """Those of the index win over the table's own. With the places of those that met a row."""
    (position,) = locate([str(schema.id)], table.column_names, known=schema.left_out)
    found = index(keys := id_keys(spelled_ids(str(schema.id), table.column(position))))
    (own,) = find([str(schema.label)], table.column_names, known=schema.left_out)
    if own is not None:
        found = np.where(np.isnan(found), read_labels(table.column(own), schema), found)
        table = table.remove_column(own)
    return table.append_column(schema.label, spelled_labels(found, schema)), index.among(keys)
