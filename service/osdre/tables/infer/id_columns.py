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
from osdre.tables.convert.times import compact_dates, epoch_seconds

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
_EPOCH_1980, _EPOCH_2010, _EPOCH_2040 = 3.15e8, 1.26e9, 2.21e9
_SHEET_1980, _SHEET_2040 = 29_221, 51_136
"""Spreadsheets count dates in days since 1900."""
_MIN_EPOCH_SPAN = 600
"""Seconds. Large values that lie closer together are a measurement with an offset."""

_ID_WORDS = {"id", "uid", "uuid", "guid", "key", "hash", "serial", "rowid", "userid"}
_TIME_WORDS = {"time", "timestamp", "ts", "date", "datetime", "epoch", "unix", "at", "created"}
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_CLOCK = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)? ?(?:[ap]m)?(?: ?[a-z]{1,4})?(?: ?[+-]\d\d:?(?:\d\d)?)?"
_DATES = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?",
    r"(?:19|20)\d\d[-/](?:0[1-9]|1[0-2])",
    r"\d\d?[-/.]\d\d?[-/.]\d{4}",
    r"\d\d?/\d\d?/\d\d|\d\d[-.]\d\d[-.]\d\d",
    rf"(?:[a-z]+, )?\d\d?[-/ ]{_MONTH}[-/ ,]+\d{{2,4}}",
    rf"(?:[a-z]+,? )?{_MONTH} \d\d?,? \d{{4}}",
)
_DATE_OR_TIME = rf"(?i)(?:{'|'.join(_DATES)})(?:[t ,:]+{_CLOCK})?|\d\d?:\d\d:\d\d(?:\.\d+)?"
_UUID = r"(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"


def among_numbers(name: str, values: Floats) -> str | None:
    values = values[~np.isnan(values)]
    if _are_times(name, values):
        return TIMESTAMP
    if len(values) < _MIN_ROWS or (values % 1).any():
        return None

    distinct, steps = np.unique(values), np.diff(values)
    if steps[0] != 0 and (steps == steps[0]).all():
        return COUNTER
    if len(distinct) > _LONGEST_CYCLE and np.mean(steps == 1) > _NEARLY_ALL:
        return COUNTER
    if _named_as_identifier(name, len(distinct), len(values)) or _avoid_ties(values, distinct):
        return IDENTIFIER
    return None


def among_text(name: str, text: pa.Array) -> str | None:
    text = text.drop_null()
    if is_time(text):
        return TIMESTAMP
    if len(text) < _MIN_ROWS:
        return None

    counts = np.asarray(text.value_counts().field("counts"))
    sentences = pc.mean(pc.count_substring(text, " ")).as_py() + 1 >= _SENTENCE_WORDS
    # Good and Turing: the share of rows with a value of their own is the chance of a new value.
    mostly_new = np.sum(counts == 1) > _most_of(len(text))
    if sentences and (mostly_new or len(counts) > _MANY_SENTENCES):
        return FREE_TEXT
    if mostly_new:
        return f"{IDENTIFIER} or {FREE_TEXT}"
    many_uuids = len(counts) > _MANY_SENTENCES and share_matching(text, _UUID) > _NEARLY_ALL
    return IDENTIFIER if many_uuids or _named_as_identifier(name, len(counts), len(text)) else None


def are_long_identifiers(cells: pa.Array, values: Floats) -> bool:
    """Nothing is measured to 16 digits and then stored as a whole number."""
    return bool(
        np.mean(np.abs(values) >= EXACT_INTEGERS) > 0.5
        and share_matching(cells.cast(pa.large_string()), r"-?\d+") == 1
    )


def is_time(text: pa.Array) -> bool:
    return share_matching(text, _DATE_OR_TIME) > _NEARLY_ALL


def _are_times(name: str, values: Floats) -> bool:
    named = not _TIME_WORDS.isdisjoint(_words(name))
    if compact_dates(values) is not None:
        return named or len(values) >= _MIN_ROWS
    if "date" in _words(name) and _SHEET_1980 <= values.min() <= values.max() <= _SHEET_2040:
        return True
    seconds = epoch_seconds(values)
    if seconds.min() < (_EPOCH_1980 if named else _EPOCH_2010) or seconds.max() > _EPOCH_2040:
        return False
    whole_or_rising = not (values % 1).any() or (np.diff(values) >= 0).all()
    return named or bool(np.ptp(seconds) >= _MIN_EPOCH_SPAN and whole_or_rising)


def _avoid_ties(values: Floats, distinct: Floats) -> bool:
    """Whether integers lie so close together that, were they measured, some would be equal."""
    ties, neighbours = len(values) - len(distinct), np.sum(np.diff(distinct) == 1)
    enough = min(_MIN_NEIGHBOURS, len(values) - 1)
    return bool(neighbours >= enough and ties <= _TIES_PER_NEIGHBOUR * neighbours)


def _named_as_identifier(name: str, distinct: int, rows: int) -> bool:
    words = _words(name)
    return bool(words) and words[-1] in _ID_WORDS and distinct > min(_MANY_VALUES, _most_of(rows))


def _most_of(rows: int) -> float:
    return rows * (0.5 if rows > _FEW_ROWS else _NEARLY_ALL)


def _words(name: str) -> list[str]:
    """The words of `user_id`, `userId` or `UserID`."""
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]
