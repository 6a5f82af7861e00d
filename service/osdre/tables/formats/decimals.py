"""Numbers as spreadsheets write them: decimal commas, and marks between the thousands."""

import re
from contextlib import suppress
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from osdre.errors import InputError
from osdre.tables.cells import matches, share_matching
from osdre.tables.messages import quoted
from osdre.tables.names import fold
from osdre.tables.numeric import EXACT_INTEGERS, NUMBER
from osdre.tables.schema import Column, Schema

DecimalMark = Literal[".", ","]

_SPACERS = " '’\u00a0\u2009\u202f"
_GROUP_MARKS = {".": f"[,{_SPACERS}]", ",": f"[.{_SPACERS}]"}
_SPELLINGS = {
    mark: rf"[+−-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)"
    r"(?:[eE][+-]?\d+)?"
    for mark, group in _GROUP_MARKS.items()
}
_EITHER = "|".join(_SPELLINGS.values())


def with_numbers(
    names: list[str], columns: list[pa.Array], schema: Schema | None, decimal: DecimalMark | None
) -> list[pa.Array]:
    """Give text columns of numbers a number type.

    A cell that stays in doubt stays text. It is refused later, and only if a model needs it.
    """
    if decimal not in (None, ".", ","):
        raise InputError(f'the decimal mark cannot be {quoted(decimal)}; give "." or ","')
    known = {fold(column.name): column for column in schema.columns} if schema else {}
    text = {
        i: columns[i] for i, name in enumerate(names) if not _holds_words(known.get(fold(name)))
    }
    typed = {i: _typed(column) for i, column in text.items()}
    unusual = {i for i in text if typed[i] is text[i] and share_matching(text[i], _EITHER) > 0.5}

    if unusual or decimal == ",":
        numbers = [i for i in text if i in unusual or typed[i] is not text[i]]
        proven = {i: _proven_marks(text[i]) for i in numbers}
        in_table = set().union(*proven.values())
        for i in numbers:
            marks: set[str] = {decimal} if decimal else proven[i] or in_table
            typed[i] = _typed(_respelled(text[i], marks))
    return [typed.get(i, column) for i, column in enumerate(columns)]


def _holds_words(column: Column | None) -> bool:
    return column is not None and not all(re.fullmatch(NUMBER, c) for c in column.categories)


def _typed(text: pa.Array) -> pa.Array:
    """The column as numbers where that is exact, or else the same object."""
    # A failed cast costs a message for every cell, so the first few are tried alone.
    with suppress(pa.ArrowInvalid):
        text[:8].cast(pa.float64())
        floats = text.cast(pa.float64())
        if pc.all(pc.equal(pc.floor(floats), floats)).as_py():
            with suppress(pa.ArrowInvalid):
                text[:8].cast(pa.int64())
                return text.cast(pa.int64())
        if (pc.max(pc.abs(floats)).as_py() or 0) < EXACT_INTEGERS:
            return floats
    return text


def _proven_marks(text: pa.Array) -> set[str]:
    """The decimal marks that some cell needs: "1,5" needs a comma, and "1,234" needs neither."""
    point, comma = matches(text, _SPELLINGS["."]), matches(text, _SPELLINGS[","])
    only = {".": pc.and_not(point, comma), ",": pc.and_not(comma, point)}
    return {mark for mark, cells in only.items() if pc.any(cells).as_py()}


def _respelled(text: pa.Array, marks: set[str]) -> pa.Array:
    """Rewrite numbers as Python does. Unless there is one mark, those with commas stay."""
    mark = next(iter(marks)) if len(marks) == 1 else "."
    fits = matches(text, _SPELLINGS[mark])
    if len(marks) != 1:
        fits = pc.and_not(fits, pc.match_substring(text, ","))
    plain = pc.replace_substring_regex(text, _GROUP_MARKS[mark], "")
    plain = pc.replace_substring(pc.replace_substring(plain, ",", "."), "−", "-")
    return pc.if_else(fits, plain, text)
