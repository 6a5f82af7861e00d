"""Arrow's many column types reduced to a few."""

from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from osdre.arrays import Floats, Ints
from osdre.tables.messages import cell_error, quoted, reading
from osdre.tables.spaces import INVISIBLE, ODD_SPACES

MISSING = frozenset(
    {"", "?", "NA", "N/A", "n/a", "#N/A", "#NA", "<NA>", "NaT", "None", "NULL", "Null", "null"}
    | {"NaN", "nan", "NAN", "-NaN", "-nan", "\\N"}
)
"""Words for a gap, as pandas, R, spreadsheets, databases and UCI files write it.

Among numbers or times each means missing. Among categories, one may be a category.
"""

TEXT = pa.large_string()
TEXTS = (pa.string(), pa.large_string(), pa.string_view())
SPELLED = pa.struct({"as text": TEXT})
"""A column of records in which some cells are objects. Only those are valid, so that a refusal
names one of them, but the field has the text of every cell, for a reader that keeps the rest."""

_MISSING = pa.array(sorted(MISSING), TEXT)
_NULL, _EMPTY = pa.scalar(None, TEXT), pa.scalar("", TEXT)
_BINARIES = (pa.binary(), pa.large_binary(), pa.binary_view())
_TICKS_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


def simplify(name: str, column: pa.ChunkedArray) -> pa.Array:
    """A column as integers, floats, timestamps, or trimmed text in which empty is null."""
    if is_number(column):
        return _joined(column)
    with reading(f"column {quoted(name)}", "give it as numbers or UTF-8 text", name):
        if is_opaque(column.type):
            return _only_nulls(name, column)
        if pa.types.is_dictionary(column.type):
            parts = [
                simplify(name, pa.chunked_array([chunk.dictionary])).take(chunk.indices)
                for chunk in column.chunks
            ]
            return _joined(pa.chunked_array(parts)) if parts else pa.array([], TEXT)
        return _simplify_values(name, _joined(column))


def distinct(name: str, column: pa.ChunkedArray) -> tuple[pa.Array, Ints]:
    """`simplify` of a column's distinct values, and for each row a position among them.

    Text mostly repeats, and hashing a cell costs far less than cleaning or matching it. Values that
    cleaning makes equal stay apart.
    """
    if is_text(column):
        written, indices = distinct_text(column)
        return clean_text(written.cast(TEXT)), indices
    encoded = simplify(name, column).dictionary_encode(null_encoding="encode")
    return encoded.dictionary, np.asarray(encoded.indices)


def distinct_text(column: pa.ChunkedArray) -> tuple[pa.Array, Ints]:
    """The texts that some row has, uncleaned and in the order in which they first come.

    With them comes, for each row, a position among them.
    """
    if not is_shared_text(column):
        encoded = _joined(column).dictionary_encode(null_encoding="encode")
        return encoded.dictionary, np.asarray(encoded.indices)
    parts, indices, count = [], [np.zeros(0, np.int32)], 0
    for chunk in column.chunks:  # Arrow cannot join all dictionaries, such as those with a null
        used = chunk.indices.dictionary_encode(null_encoding="encode")
        parts.append(chunk.dictionary.take(used.dictionary))
        indices.append(np.asarray(used.indices) + count)
        count += len(used.dictionary)
    written, positions = distinct_text(pa.chunked_array(parts, column.type.value_type))
    return written, positions.take(np.concatenate(indices))


def is_text(column: pa.ChunkedArray) -> bool:
    """Whether it is plain text or a dictionary of text, and so needs no conversion."""
    return column.type in (pa.string(), TEXT) or is_shared_text(column)


def is_shared_text(column: pa.ChunkedArray) -> bool:
    """Whether it is a dictionary of text, which may take far more room when written out."""
    return pa.types.is_dictionary(column.type) and column.type.value_type in (pa.string(), TEXT)


def is_number(cells: pa.Array | pa.ChunkedArray) -> bool:
    kind = cells.type
    return bool(pa.types.is_integer(kind) or pa.types.is_float64(kind) or pa.types.is_float32(kind))


def is_opaque(kind: pa.DataType) -> bool:
    """Whether a cell of this type holds something other than one value."""
    if isinstance(kind, pa.BaseExtensionType):
        return is_opaque(kind.storage_type)
    return bool(pa.types.is_nested(kind) or pa.types.is_run_end_encoded(kind))


def holds_bytes(column: pa.ChunkedArray) -> bool:
    """Whether the cells are bytes that are not UTF-8. Some writers store text as bytes, too."""
    if not _is_binary(getattr(column.type, "value_type", column.type)):
        return False
    try:
        column.cast(TEXT)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return True
    return False


def with_ordinary_spaces(text: pa.Array) -> pa.Array:
    """`as_seen` for a column."""
    if pc.all(pc.string_is_ascii(text), min_count=0).as_py():
        return text
    text = pc.replace_substring_regex(text, f"[{INVISIBLE}]", "")
    return clean_text(pc.replace_substring_regex(text, f"[{ODD_SPACES}]", " "))


def clean_text(text: pa.Array) -> pa.Array:
    text = pc.utf8_trim_whitespace(text)
    return _without(text, pc.equal(text, _EMPTY))


def without_gaps(cells: pa.Array, known: Collection[str] = ()) -> pa.Array:
    """Simplified cells, with null for each word for a gap, unless that word is `known`."""
    if cells.type != TEXT:
        return cells
    gaps = _MISSING if MISSING.isdisjoint(known) else pa.array(MISSING.difference(known), TEXT)
    return _without(cells, pc.is_in(cells, gaps))


def matches(text: pa.Array, pattern: str) -> pa.Array:
    """Whether each whole cell matches. A missing cell gives null."""
    return pc.match_substring_regex(text, f"^(?:{pattern})$")


def share_matching(text: pa.Array, pattern: str) -> float:
    """The share of the cells that match, among those that are not missing."""
    return float(pc.mean(matches(text, pattern)).as_py() or 0)


def first_row(mask: pa.Array) -> int:
    """The first row where `mask` is true, or -1."""
    return int(pc.index(mask, True).as_py())


def in_seconds(cells: pa.Array) -> Floats:
    """Timestamps or durations as seconds, with NaN for missing."""
    ticks = cells.view(pa.int64()).to_numpy(zero_copy_only=False)
    return np.asarray(ticks / _TICKS_PER_SECOND[cells.type.unit])


def _without(text: pa.Array, mask: pa.Array) -> pa.Array:
    return pc.if_else(mask, _NULL, text) if pc.any(mask).as_py() else text


def _is_binary(kind: pa.DataType) -> bool:
    return kind in _BINARIES or pa.types.is_fixed_size_binary(kind)


def _decoded(cells: pa.Array) -> pa.Array:
    """Bytes as text. Binary keys can be declared categorical, so other bytes are spelled out."""
    try:
        return cells.cast(TEXT)
    except pa.ArrowInvalid:
        spelled = (
            b if b is None else b.decode(errors="backslashreplace") for b in cells.to_pylist()
        )
        return pa.array(spelled, TEXT)


def _joined(column: pa.ChunkedArray) -> pa.Array:
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def _simplify_values(name: str, cells: pa.Array) -> pa.Array:
    kind = cells.type
    if isinstance(kind, pa.UuidType):
        return pa.array([value and str(value) for value in cells.to_pylist()], TEXT)
    if isinstance(kind, pa.BaseExtensionType):
        return simplify(name, pa.chunked_array([cells.storage]))
    if pa.types.is_float16(kind):
        return cells.cast(pa.float32())
    if pa.types.is_duration(kind):
        return pa.array(in_seconds(cells), from_pandas=True)
    if pa.types.is_timestamp(kind):
        # The stored instants are UTC already, and the zone's name may be unknown on this host.
        return cells.view(pa.timestamp(kind.unit))
    return clean_text(_decoded(cells) if _is_binary(kind) else cells.cast(TEXT))


def _only_nulls(name: str, column: pa.ChunkedArray) -> pa.Array:
    if column.null_count < len(column):
        raise cell_error(
            name,
            first_row(column.is_valid()),
            "a list or an object is not a single value; give each of its parts a column",
        )
    return pa.nulls(len(column), TEXT)
