"""A column that may hold objects or lists, in each of the forms in which one comes."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping
from functools import cached_property
from itertools import chain
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from osdre.tables.convert.cells import MISSING, SPELLED, TEXT, TEXTS
from osdre.tables.nested.spelling import LISTS, parsed
from osdre.tables.read.formats.records import to_column

Cells: TypeAlias = pa.Array | pa.ChunkedArray
_LIST_TYPES = (
    pa.ListType | pa.LargeListType | pa.FixedSizeListType | pa.ListViewType | pa.LargeListViewType
)


class Values(ABC):
    """The cells of a column, or of one field of its objects."""

    is_ragged = True
    """Whether each object has keys of its own. A struct's type is a header for all of them."""

    @property
    def objects(self) -> int:
        """How many of the cells are objects."""
        return 0

    @property
    def has_objects(self) -> bool:
        return self.objects > 0

    @property
    def is_surely_nested(self) -> bool:
        """Whether it has objects that did not come as text."""
        return self.has_objects

    def __len__(self) -> int:
        return len(self.whole())

    @abstractmethod
    def whole(self) -> Cells:
        """The cells as they came."""

    def singles(self) -> Cells | None:
        """The cells that are neither objects nor lists, if there are any."""
        return None

    def lengths(self) -> Cells | None:
        """The length of each list, if there are any."""
        return None

    def keys(self) -> Mapping[str, int]:
        """For each key, the number of objects that have it."""
        return {}

    def field(self, key: str) -> "Values":
        raise KeyError(key)

    def key_counts(self) -> Cells:
        """For each object, how many of its keys have a value. A struct can tell no more."""
        return pa.nulls(len(self), pa.int64())

    def opened(self) -> "Values":
        """The same, with any text that spells an object or a list read as that."""
        return self


def values_of(cells: Cells) -> Values:
    kind = cells.type
    if isinstance(kind, pa.BaseExtensionType) and (
        kind.storage_type in TEXTS or pa.types.is_struct(kind.storage_type)
    ):
        return values_of(_joined(cells).storage)
    if kind == SPELLED:
        return _Written(cells)
    if pa.types.is_struct(kind):
        return _Structs(_joined(cells))
    return _Maps(_joined(cells)) if pa.types.is_map(kind) else _Plain(cells)


def holds_text(cells: Cells) -> bool:
    kind = cells.type
    return (kind.value_type if pa.types.is_dictionary(kind) else kind) in TEXTS


class _Plain(Values):
    """An Arrow column of single values, or of lists."""

    def __init__(self, cells: Cells) -> None:
        self._cells = cells

    def whole(self) -> Cells:
        return self._cells

    def singles(self) -> Cells | None:
        is_empty = self._cells.null_count == len(self._cells)
        return None if is_empty or isinstance(self._cells.type, _LIST_TYPES) else self._cells

    def lengths(self) -> Cells | None:
        if not isinstance(self._cells.type, _LIST_TYPES):
            return None
        return pc.list_value_length(self._cells).cast(pa.int64())

    def opened(self) -> Values:
        return self._opened

    @cached_property
    def _opened(self) -> Values:
        return _Written(self._cells) if holds_text(self._cells) else self


class _Typed(Values):
    """An Arrow column whose type is one of objects."""

    _cells: pa.Array

    @property
    def objects(self) -> int:
        return int(len(self._cells) - self._cells.null_count)

    @property
    def has_objects(self) -> bool:
        return True

    def whole(self) -> Cells:
        return self._cells


class _Structs(_Typed):
    is_ragged = False

    def __init__(self, cells: pa.StructArray) -> None:
        self._cells = cells
        # Unlike `field`, `flatten` makes the fields of a null object null.
        self._fields = dict(zip((each.name for each in cells.type), cells.flatten(), strict=True))

    def keys(self) -> Mapping[str, int]:
        return {key: len(cells) - cells.null_count for key, cells in self._fields.items()}

    def field(self, key: str) -> Values:
        return values_of(self._fields[key])

    def key_counts(self) -> Cells:
        counts = np.zeros(len(self._cells), np.int64)
        for cells in self._fields.values():
            counts += np.asarray(cells.is_valid())
        return pa.array(counts, mask=np.asarray(self._cells.is_null()))


class _Maps(_Typed):
    def __init__(self, cells: pa.MapArray) -> None:
        self._cells = cells
        offsets = np.asarray(cells.offsets) if len(cells) else np.zeros(1, int)
        rows = np.repeat(np.arange(len(cells)), np.diff(offsets))
        is_used = np.asarray(cells.is_valid())[rows]
        keys, self._items = cells.values[offsets[0] : offsets[-1]].filter(is_used).flatten()
        self._keys, self._rows = keys.cast(TEXT), rows[is_used]

    def keys(self) -> Mapping[str, int]:
        keys, counts = pc.value_counts(self._keys).flatten()
        return dict(zip(keys.to_pylist(), counts.to_pylist(), strict=True))

    def field(self, key: str) -> Values:
        entries = np.flatnonzero(pc.equal(self._keys, key))
        places = np.full(len(self._cells), -1)
        places[self._rows[entries]] = entries
        return values_of(self._items.take(pa.array(places, mask=places < 0)))

    def key_counts(self) -> Cells:
        rows = self._rows[np.asarray(self._items.is_valid())]
        counts = np.bincount(rows, minlength=len(self._cells))
        return pa.array(counts, mask=np.asarray(self._cells.is_null()))


class _Parsed(Values):
    """Python's values, as JSON gives them."""

    def __init__(self, cells: list[Any]) -> None:
        self._cells = cells

    def __len__(self) -> int:
        return len(self._cells)

    @cached_property
    def _kinds(self) -> set[type]:
        return set(map(type, self._cells))

    @cached_property
    def _objects(self) -> list[dict[Any, Any]]:
        return [cell for cell in self._cells if type(cell) is dict] if dict in self._kinds else []

    @property
    def objects(self) -> int:
        return len(self._objects)

    def whole(self) -> Cells:
        return self._whole

    @cached_property
    def _whole(self) -> Cells:
        return to_column(self._cells)

    def singles(self) -> Cells | None:
        if self._kinds <= {dict, list, type(None)}:
            return None
        cells = [None if isinstance(x, (dict, *LISTS)) else x for x in self._cells]
        is_empty = all(cell is None or str(cell).strip() in MISSING for cell in cells)
        return None if is_empty else to_column(cells)

    def lengths(self) -> Cells | None:
        if list not in self._kinds:
            return None
        return pa.array([len(x) if type(x) is list else None for x in self._cells], pa.int64())

    def keys(self) -> Mapping[str, int]:
        return Counter(chain.from_iterable(self._objects))

    def field(self, key: str) -> Values:
        return _Parsed([x.get(key) if type(x) is dict else None for x in self._cells])

    def key_counts(self) -> Cells:
        counts = [
            len(x) - list(x.values()).count(None) if type(x) is dict else None for x in self._cells
        ]
        return pa.array(counts, pa.int64())

    def opened(self) -> Values:
        if str not in self._kinds:
            return self
        return _Parsed([parsed(x) if type(x) is str else x for x in self._cells])


class _Written(_Parsed):
    """A column of text, or a `SPELLED` one, which is parsed once that is needed."""

    def __init__(self, column: Cells) -> None:
        self._column = column

    @cached_property
    def _cells(self) -> list[Any]:  # type: ignore[override]
        text = _joined(self._column).field(0) if self._column.type == SPELLED else self._column
        return list(map(parsed, text.to_pylist()))

    def whole(self) -> Cells:
        return self._column

    def opened(self) -> Values:
        return self


def _joined(cells: Cells) -> pa.Array:
    return cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
