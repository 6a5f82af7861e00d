"""Cells → category labels, spelled one way whatever the format that they came in."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Container
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from osdre.arrays import Ints
from osdre.tables.convert.cells import (
    TEXT,
    clean_text,
    distinct,
    distinct_text,
    is_shared_text,
    is_text,
)
from osdre.tables.convert.numeric import NUMBER
from osdre.tables.spaces import as_seen

_INTEGER = re.compile(r"([+-]?)([0-9]+)(?:\.0*)?")
_NUMBER = re.compile(NUMBER)
_TIMESTAMP = re.compile(r"(\d{4}-\d\d-\d\d)[ T](\d\d:\d\d:\d\d)(?:\.0+)?(?:Z|\+00:?00)?")


@dataclass(frozen=True)
class Labelled:
    """A column as its distinct values, so that Python looks at each of them only once."""

    labels: list[str | None]
    """None is missing. A label may come twice, where it is spelled in two ways, or have no row."""
    indices: Ints
    """For each row, a position in `labels`."""

    @classmethod
    def of(cls, cells: pa.Array) -> Self:
        encoded = cells.dictionary_encode(null_encoding="encode")
        # Arrow writes a float32 0.1 as "0.1", where Python would add the digits of its error.
        spellings = encoded.dictionary.cast(TEXT).to_pylist()
        gaps = np.asarray(encoded.dictionary.is_null(nan_is_null=True)).tolist()
        labels = [
            label(text) if text and not is_gap else None
            for text, is_gap in zip(spellings, gaps, strict=True)
        ]
        return cls(labels, encoded.indices.to_numpy())

    @classmethod
    def read(cls, name: str, column: pa.ChunkedArray, known: Container[str | None] = ()) -> Self:
        """The labels of a column as it came. Text that is `known` to be a label is not cleaned."""
        if not is_text(column):
            return cls.taken(*distinct(name, column))
        written, indices = _own_dictionary(column) or distinct_text(column)
        labels = written.to_pylist()
        if others := [i for i, text in enumerate(labels) if text is not None and text not in known]:
            cleaned = clean_text(written.take(others).cast(TEXT)).to_pylist()
            for i, text in zip(others, cleaned, strict=True):
                labels[i] = text and label(text)
        return cls(labels, indices)

    @classmethod
    def taken(cls, values: pa.Array, indices: Ints) -> Self:
        """From what `distinct` gives."""
        own = cls.of(values)
        return cls(own.labels, own.indices.take(indices))

    def counts(self) -> Counter[str]:
        """The rows of each label. Labels that look the same count as one."""
        counts: Counter[str] = Counter()
        tally = np.bincount(self.indices, minlength=len(self.labels)).tolist()
        for spelled, rows in zip(self.labels, tally, strict=True):
            if rows and spelled is not None and (name := seen_label(spelled)) is not None:
                counts[name] += rows
        return counts


def _own_dictionary(column: pa.ChunkedArray) -> tuple[pa.Array, Ints] | None:
    """A column's dictionary and indices, if reading all of that costs less than hashing its rows.

    A slice of a long column keeps the whole dictionary, of which its rows may use little.
    """
    if not is_shared_text(column) or not column.num_chunks:
        return None
    written = column.chunk(0).dictionary
    if written.nbytes * column.num_chunks > len(column):
        return None
    if not all(chunk.dictionary.equals(written) for chunk in column.chunks[1:]):
        return None
    indices = pa.chunked_array([chunk.indices for chunk in column.chunks]).cast(pa.int32())
    if indices.null_count:
        indices = indices.fill_null(len(written))
        written = pa.concat_arrays([written, pa.nulls(1, written.type)])
    return written, indices.to_numpy()


def label(text: str) -> str:
    """The one spelling of a value: 1, 1.0 and "01" give "1", and "TRUE" gives "true"."""
    if integer := _INTEGER.fullmatch(text):
        digits = integer[2].lstrip("0")
        return integer[1].lstrip("+") + digits if digits else "0"
    if _NUMBER.fullmatch(text) and math.isfinite(number := float(text)):
        return str(int(number)) if number.is_integer() else repr(number)
    if stamp := _TIMESTAMP.fullmatch(text):
        return f"{stamp[1]} {stamp[2]}".removesuffix(" 00:00:00")
    return text.lower() if text.lower() in ("true", "false") else unicodedata.normalize("NFC", text)


def seen_label(name: str) -> str | None:
    """A label with ordinary spaces and nothing invisible. None if nothing is left."""
    if (seen := as_seen(name)) == name:
        return name
    return label(seen) if seen else None


def most_frequent_first(counts: Counter[str]) -> list[str]:
    """Ties go by label, so that the order of the rows does not matter."""
    return sorted(counts, key=lambda name: (-counts[name], name))
