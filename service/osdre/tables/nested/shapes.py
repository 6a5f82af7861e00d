"""What a reference shows of a column: fields or ever new keys, embeddings or other lists."""

import re
from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from osdre.tables.convert import lists
from osdre.tables.convert.cells import SPELLED, TEXT, TEXTS, is_opaque, share_matching, without_gaps
from osdre.tables.infer.column import is_read_as_list
from osdre.tables.limits import MAX_RARE_FIELDS
from osdre.tables.nested.values import Cells, Values, holds_text

_RARE_SHARE = 0.05
"""Of the rows. A key that fewer of them have is rare."""
_STEADY_SHARE = 0.9
"""Of the objects. A key that so many of them have is a field, whatever the other keys are."""
_DATE = re.compile(r"(?<!\d)(?:(?:19|20)\d\d[-/.]?[01]\d|\d\d?[-/.]\d\d?[-/.]\d\d|1\d{9})")
_ID = re.compile(r"\d{3}|^\d+$")
_FEW_IDS = 10
"""So few keys with numbers in them may well be names, such as `sha256` or `status_404`."""
_ODD_SHARE = 0.05
"""Lists of fractions of which so few have another length are embeddings, and those are faults."""
_PROBED_ROWS = 64
_WRITTEN = r"""(?s)\s*(?:\{\s*(?:["'].*)?\}|\[\s*(?:["'{\[].*)?\])\s*"""
"""An object, or a list that is not of numbers, in a cell of text."""
_NUMBERS = r"\[[-+0-9.eE, ]*\]"


def fields_of_map(keys: Mapping[str, int], objects: int, rows: int) -> list[str] | None:
    """None if all the keys of some objects are fields. Otherwise they are a map, and these are.

    A map's keys are data, such as ids, dates or products, so later rows will bring new ones.
    """
    dates = {key for key in keys if _DATE.search(key)}
    steady = {key for key, n in keys.items() if n >= _STEADY_SHARE * objects} - dates
    rare = {key for key, n in keys.items() if n < _RARE_SHARE * rows} - steady
    ids = [key for key in keys if key not in steady and _ID.search(key)]
    has_dates = 2 * len(dates) > len(keys) - len(steady) and 2 * len(dates) >= len(steady)
    if keys and not has_dates and len(rare) <= MAX_RARE_FIELDS and len(ids) <= _FEW_IDS:
        return None
    return [key for key in keys if key in steady or not (key in rare or re.search(r"\d", key))]


def may_be_nested(cells: Cells) -> bool:
    """Whether a column of a reference is worth a closer look."""
    if pa.types.is_primitive(cells.type):
        return False
    is_json = isinstance(cells.type, pa.BaseExtensionType) and cells.type.storage_type in TEXTS
    return is_json or is_opaque(cells.type) or _spells_nested(cells) or _has_number_lists("", cells)


def _spells_nested(cells: Cells) -> bool:
    """Whether most of the first cells are text that spells objects, or lists but no embeddings."""
    if not holds_text(cells) or cells.null_count == len(cells):
        return False
    head = _filled(cells[:_PROBED_ROWS])
    head = head if len(head) else _filled(cells)[:_PROBED_ROWS]
    if share_matching(head, _WRITTEN) > 0.5:
        return True
    # Lists of numbers that all have one length are embeddings, or bands such as "[18, 25]".
    is_ragged = len(pc.unique(pc.count_substring_regex(head, r"[^\[\], ]+"))) > 1
    return is_ragged and share_matching(head, _NUMBERS) > 0.5


def _has_number_lists(name: str, cells: Cells) -> bool:
    """Whether it holds lists of numbers, as such or written out."""
    is_possible = is_opaque(cells.type) or holds_text(cells)
    return is_possible and is_read_as_list(name, pa.chunked_array(cells), None)


def is_embedding(name: str, values: Values) -> bool:
    """Whether a column's lists are of numbers, and are meant to have one length."""
    cells = values.whole()
    if cells.type == SPELLED or not _has_number_lists(name, cells):
        return False
    found = values.opened().lengths()
    if found is None or found.null_count == len(found):
        return True  # written in a way that only the reader of embeddings knows
    lengths, counts = np.unique(found.drop_null(), return_counts=True)
    usual, odd = int(lengths[counts.argmax()]), counts.sum() - counts.max()
    if not odd or usual < 2:
        return not odd and usual > 0
    numbers = lists.usable_matrix(pa.chunked_array(cells)[:_PROBED_ROWS], usual)[0]
    return bool(odd <= max(_ODD_SHARE * counts.sum(), 1) and (numbers % 1 > 0).any())


def _filled(cells: Cells) -> pa.Array:
    return without_gaps(pa.chunked_array(cells).cast(TEXT).combine_chunks()).drop_null()
