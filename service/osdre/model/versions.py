"""Which version of the watched model answered each row, and which columns versions share.

A version's *own* columns are its predictions, and any that only some versions have. Those are
compared only within a version. All other columns are compared in all rows alike.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from osdre.arrays import Bools, Floats, Ints
from osdre.model.manifest import Manifest
from osdre.tables import Column, Schema
from osdre.tables.convert.binding import wanted_columns
from osdre.tables.convert.categories import most_frequent_first
from osdre.tables.convert.cells import TEXT, distinct
from osdre.tables.convert.labels import optional_column, spelled_ids
from osdre.tables.messages import listed, quoted
from osdre.tables.names import is_among

MAX_VERSIONS = 10
"""Of one table. Any rarer ones count as one, `OTHERS`."""
COUNTED_VERSIONS = 4 * MAX_VERSIONS
"""So many are counted apart while the pieces of a table are added up."""
MAX_OWN_COLUMNS = 100
"""Of those that the model lacks, one version may bring so many."""
OTHERS, NO_VERSION = "(other)", "(none)"
_LETTERS = 80


@dataclass(frozen=True)
class Versions:
    """The versions of some rows."""

    values: list[str]
    """The most common first."""
    codes: Ints
    """For each row, a place among the `values`."""
    lacks: Mapping[str, list[str]] = field(default_factory=dict)
    """The model's columns that each version does not send."""
    oldest: str | None = None
    """The one of them that the others have come to replace."""

    @classmethod
    def of(cls, table: pa.Table, schema: Schema) -> Self:
        """A table without the version's column has one version, `NO_VERSION`."""
        cells = optional_column(table, schema.model_version, schema)
        if cells is None or not len(table):
            return cls([NO_VERSION][: len(table)], np.zeros(len(table), int))
        written, indices = distinct(str(schema.model_version), cells)
        names = spelled_versions(str(schema.model_version), pa.chunked_array([written]))
        encoded = names.fill_null(NO_VERSION).dictionary_encode()
        spelled, codes = encoded.dictionary.to_pylist(), encoded.indices.to_numpy()[indices]
        counts = np.bincount(codes, minlength=len(spelled)).tolist()
        values = list(commonest(dict(zip(spelled, counts, strict=True))))
        places = {value: place for place, value in enumerate(values)}
        recoded = np.array([places.get(name, places.get(OTHERS, 0)) for name in spelled])
        return cls(values, recoded[codes])

    def __iter__(self) -> Iterator[tuple[str, Bools]]:
        """Each version, with which rows are its own."""
        return ((value, self.codes == code) for code, value in enumerate(self.values))

    def rows_of(self, values: Collection[str]) -> Bools:
        """Which rows are of one of some versions."""
        return np.asarray(np.array([each in values for each in self.values], bool)[self.codes])

    def warnings(self, omitted: Collection[str]) -> list[str]:
        """Why some inputs are `omitted` from a drift."""
        return [
            f"version {quoted(value)} does not send {listed(columns)}, which is therefore compared "
            "only within the versions that do"
            for value, lacks in self.lacks.items()
            if (columns := [name for name in lacks if name in omitted])
        ]

    def counts(self, places: Ints | slice = slice(None)) -> dict[str, int]:
        """The rows of each version that is among some of the rows."""
        rows = np.bincount(self.codes[places], minlength=len(self.values)).tolist()
        return {value: count for value, count in zip(self.values, rows, strict=True) if count}

    def beside_reference(self, values: Floats, model: Manifest) -> Self:
        """With what a table alone can tell of its versions. `values` are its rows, bound."""
        known, empty = model.versions, empty_columns(self, values, model)
        lacks = {}
        for value in self.values:
            others = [*known.values(), *(empty[each] for each in self.values if each != value)]
            columns = [x for x in empty[value] if any(x not in each for each in others)]
            lacks[value] = [x for x in columns if value not in known or x in known[value]]
        in_order = [each for each in known if each in self.values] + self.values
        return replace(self, lacks=lacks, oldest=next(iter(in_order), None))


def spelled_versions(name: str, column: pa.ChunkedArray) -> pa.Array:
    """As text, in which 2, 2.0 and "2" are one, and "1.1" and "1.10" are two."""
    text = pc.utf8_slice_codeunits(spelled_ids(name, column).cast(TEXT), 0, _LETTERS)
    return text.cast(pa.string())


def reading_versions(model_version: str | None) -> Schema | None:
    """The schema to give a reader of text where there is no model, so that 1.10 is not 1.1."""
    if model_version is None:
        return None
    column = Column(name=model_version, kind="categorical", categories=("",))
    return Schema(columns=(column,), left_out=(model_version,))


def unsent_columns(table: pa.Table, schema: Schema) -> list[str]:
    """The inputs that a table lacks, if it names its versions, and so may be one's that drops them.

    A table that lacks them all is no version's.
    """
    header = table.column_names
    if not (schema.model_version and is_among(schema.model_version, header)):
        return []
    inputs = [name for name in wanted_columns(header, schema) if name not in schema.answers]
    absent = [name for name in inputs if not is_among(name, header)]
    return absent if len(absent) < len(inputs) else []


def with_unsent_columns(table: pa.Table, schema: Schema) -> pa.Table:
    """A table in which its `unsent_columns` are missing in every row."""
    for name in unsent_columns(table, schema):
        table = table.append_column(name, pa.nulls(len(table), TEXT))
    return table


def commonest(counts: Mapping[str, int], most: int = MAX_VERSIONS) -> dict[str, int]:
    """The rows of so many versions, the most common first, and last those of all `OTHERS`."""
    named = Counter({value: rows for value, rows in counts.items() if rows and value != OTHERS})
    kept = {value: named[value] for value in most_frequent_first(named)[:most]}
    rest = sum(counts.values()) - sum(kept.values())
    return kept | ({OTHERS: rest} if rest else {})


def empty_columns(versions: Versions, values: Floats, schema: Schema) -> dict[str, list[str]]:
    """For each version, the inputs that are missing in all its rows."""
    inputs = [name for name in schema.groups if name not in schema.answers]
    is_missing = np.isnan(values[:, [schema.groups[name][0] for name in inputs]])
    return {
        value: [inputs[i] for i in np.flatnonzero(is_missing[rows].all(axis=0))]
        for value, rows in versions
    }


def versions_in(table: pa.Table, values: Floats, schema: Schema) -> dict[str, list[str]]:
    """A manifest's `versions`, from a reference and its bound `values`. A training set has none."""
    if optional_column(table, schema.model_version, schema) is None:
        return {}
    return empty_columns(Versions.of(table, schema), values, schema)


def described_version(model: Manifest) -> str | None:
    """The version whose predictions the reference has, if it is known to be only one."""
    known = list(model.versions)
    return known[0] if len(known) == 1 else None


def own_columns(model: Manifest, lacks: Iterable[list[str]] = ()) -> frozenset[str]:
    """The predictions, with the columns that a version in the reference, or another, `lacks`."""
    if not model.model_version:
        return frozenset()
    return frozenset(model.answers).union(*model.versions.values(), *lacks)
