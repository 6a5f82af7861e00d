"""Recognise columns that say which row this is, or when it came, and measure nothing.

Their future values are always new, so a model that read them would see drift in every window.
Each function answers with what the column looks like, in words for a notice, or with None.
"""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from osdre.arrays import Floats
from osdre.tables.convert.cells import share_matching
from osdre.tables.convert.numeric import EXACT_INTEGERS
from osdre.tables.convert.spellings import Spellings
from osdre.tables.infer import time_columns
from osdre.tables.names import words

TIMESTAMP = "a date or a time"
COUNTER = "a row counter"
IDENTIFIER = "an identifier"
FREE_TEXT = "free text"

_MIN_ROWS = 10
"""In fewer rows, all values may differ by chance."""
_FEW_ROWS = 200
"""In so few rows, half of the values of a real category, such as a zone, may come only once."""
_NEARLY_ALL = 0.9
_MIN_NEIGHBOURS = 20
"""Measured integers tie about half as often as they differ by 1, so ten ties would be expected."""
_TIES_PER_NEIGHBOUR = 0.02
"""Allows for some repeated rows, and is far below the 0.5 of measurements."""
_LONGEST_CYCLE = 366
"""Hours and days of the year also rise by 1 from row to row, but they come round again."""
_MANY_VALUES = 1_000
"""A column named as an identifier with fewer values, such as a store's, is a useful category."""
_SENTENCE_WORDS = 6
_MANY_SENTENCES = 100
"""More than the answers that a form offers."""

_ID_WORDS = {"id", "uid", "uuid", "guid", "key", "hash", "serial", "rowid", "userid"}
_JOINED_ID = re.compile(
    r"(?!.*(?:paid|valid|bid|grid|humid|liquid|solid|acid|fluid|lipid|oid)$).+id"
)
"""A name such as `storeid`, and not a word such as `unpaid`."""
_FEW_CODES = 10
"""More values may be a measurement, or name ever new things."""
_KNOWN_CODES = 0.98
"""In a closed set, so many of the later rows have a value that the earlier ones had."""
_UUID = r"(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"


def among_numbers(name: str, values: Floats) -> str | None:
    values = values[~np.isnan(values)]
    if time_columns.among_numbers(name, values):
        return TIMESTAMP
    if len(values) < _MIN_ROWS or (values != np.floor(values)).any():
        return None

    distinct, steps = np.unique(values), np.diff(values)
    if steps[0] != 0 and (steps == steps[0]).all():
        return COUNTER
    if len(distinct) > _LONGEST_CYCLE and np.mean(steps == 1) > _NEARLY_ALL:
        return COUNTER
    if _named_as_identifier(name, len(distinct), len(values)) or _avoid_ties(values, distinct):
        return IDENTIFIER
    return None


def is_mostly_new(cells: Spellings) -> bool:
    """The share of rows with a value of their own is the chance of a new value (Good, 1953)."""
    return bool(np.sum(cells.counts == 1) > _most_of(cells.rows))


def among_text(name: str, cells: Spellings) -> str | None:
    if time_columns.among_text(cells):
        return TIMESTAMP
    if (rows := cells.rows) < _MIN_ROWS:
        return None

    counts, spaces = cells.counts, np.asarray(pc.count_substring(cells.text, " "))
    sentences = spaces @ counts / rows + 1 >= _SENTENCE_WORDS
    mostly_new = is_mostly_new(cells)
    if sentences and (mostly_new or len(counts) > _MANY_SENTENCES):
        return FREE_TEXT
    if mostly_new:
        return f"{IDENTIFIER} or {FREE_TEXT}"
    many_uuids = len(counts) > _MANY_SENTENCES and cells.share(_UUID) > _NEARLY_ALL
    return IDENTIFIER if many_uuids or _named_as_identifier(name, len(counts), rows) else None


def are_codes(name: str, values: Floats) -> bool:
    """Whether the numbers are whole, and by their column's name stand for shops or the like.

    Many values are codes only if they are a closed set. Customers keep arriving, and as categories
    each new one would be drift.
    """
    *others, last = words(name) or [""]
    if "per" in others or (last not in _ID_WORDS and not _JOINED_ID.fullmatch(last)):
        return False
    values = values[~np.isnan(values)]
    if (values % 1).any():
        return False
    if len(np.unique(values)) <= _FEW_CODES:
        return True
    earlier, later = np.array_split(values, 2)
    return last in _ID_WORDS and bool(np.isin(later, earlier).mean() > _KNOWN_CODES)


def are_long_identifiers(cells: pa.Array, values: Floats) -> bool:
    """Nothing is measured to 16 digits and then stored as a whole number."""
    return bool(
        np.mean(np.abs(values) >= EXACT_INTEGERS) > 0.5
        and share_matching(cells.cast(pa.large_string()), r"-?\d+") == 1
    )


def _avoid_ties(values: Floats, distinct: Floats) -> bool:
    """Whether integers lie so close together that, were they measured, some would be equal."""
    ties, neighbours = len(values) - len(distinct), np.sum(np.diff(distinct) == 1)
    enough = min(_MIN_NEIGHBOURS, len(values) - 1)
    return bool(neighbours >= enough and ties <= _TIES_PER_NEIGHBOUR * neighbours)


def _named_as_identifier(name: str, distinct: int, rows: int) -> bool:
    return not _ID_WORDS.isdisjoint(words(name)[-1:]) and distinct > min(
        _MANY_VALUES, _most_of(rows)
    )


def _most_of(rows: int) -> float:
    return rows * (0.5 if rows > _FEW_ROWS else _NEARLY_ALL)
