"""Numbers as spreadsheets write them: decimal commas, and marks between the thousands."""

import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from osdre.errors import InputError
from osdre.tables.convert.cells import distinct, first_row, matches, share_matching
from osdre.tables.convert.numeric import EXACT_INTEGERS, NUMBER
from osdre.tables.convert.spellings import Spellings
from osdre.tables.messages import cell_error, quoted
from osdre.tables.names import fold
from osdre.tables.schema import Column, Schema
from osdre.tables.spaces import ODD_SPACES

DecimalMark = Literal[".", ","]

_SPACERS = f" '’{ODD_SPACES}"
_GROUP_MARKS = {".": f"[,{_SPACERS}]", ",": f"[.{_SPACERS}]"}
_SPELLINGS = {
    mark: rf"[+−-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)"
    r"(?:[eE][+-]?\d+)?"
    for mark, group in _GROUP_MARKS.items()
}
_EITHER = "|".join(_SPELLINGS.values())
_POINTED_THOUSANDS = r"[+−-]?[1-9]\d{0,2}\.\d{3}"
_POINTED_DATE = r"\d\d?\.\d\d?\.\d{4}(?: .*)?"


@dataclass
class Marks:
    """What the pieces of a file so far have shown of each column's decimal mark."""

    proven: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    assumed: set[str] = field(default_factory=set)
    """Columns in which a point was taken for it, for want of proof."""

    def settle(self, name: str, cells: pa.Array, is_needed: bool) -> set[str]:
        marks = self.proven[name] or set().union(*self.proven.values())
        if not marks and pc.any(pc.match_substring(cells, ".")).as_py():
            self.assumed.add(name)
        if marks == {","} and name in self.assumed and is_needed:
            raise InputError(
                f"the points in column {quoted(name)} were read as decimal marks, and later rows "
                'have decimal commas; discard the output, and run again with --decimal ","',
                column=name,
            )
        return marks


def with_numbers(
    names: list[str],
    columns: list[pa.Array],
    schema: Schema | None,
    decimal: DecimalMark | None,
    earlier: Marks | None = None,
    separator: str = ",",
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
    if schema and schema.model_version:  # 1.10 is not 1.1
        text = {i: text[i] for i in text if fold(names[i]) != fold(schema.model_version)}
    typed = {i: _typed(column) for i, column in text.items()}
    unusual = {i for i in text if typed[i] is text[i] and _are_numbers(text[i])}

    is_in_doubt = decimal is None and _suggests_commas(separator, list(typed.values()), columns)

    if unusual or decimal == "," or earlier or is_in_doubt:
        seen = earlier or Marks()
        is_plain = {
            i: pa.types.is_integer(typed[i].type) or seen.proven[names[i]] == {"."} for i in text
        }
        numbers = [i for i in text if i in unusual or not (typed[i] is text[i] or is_plain[i])]
        for i in numbers:
            seen.proven[names[i]] |= _proven_marks(text[i])
        for i in numbers:
            is_needed = fold(names[i]) in known
            marks: set[str] = {decimal} if decimal else seen.settle(names[i], text[i], is_needed)
            if is_in_doubt and not marks and (is_needed or schema is None):
                _check_points(names[i], text[i])
            typed[i] = _typed(_respelled(text[i], marks))
    return [typed.get(i, column) for i, column in enumerate(columns)]


def _suggests_commas(separator: str, typed: list[pa.Array], columns: list[pa.Array]) -> bool:
    """Whether a table with points in its numbers is written as it is where commas are decimal."""
    if not any(pa.types.is_floating(column.type) for column in typed):
        return False
    if separator == ",":
        return False
    return separator == ";" or any(share_matching(c[:1], _POINTED_DATE) for c in columns)


def _check_points(name: str, text: pa.Array) -> None:
    if (row := first_row(matches(text, _POINTED_THOUSANDS))) >= 0:
        raise cell_error(
            name,
            row,
            f"{quoted(text[row].as_py())} has a point that could mark decimals or thousands; "
            'name the decimal mark with --decimal (?decimal= over HTTP), as "," or "."',
        )


def _are_numbers(text: pa.Array) -> bool:
    return Spellings.of(*distinct("", pa.chunked_array([text]))).share(_EITHER) > 0.5


def _holds_words(column: Column | None) -> bool:
    if column is not None and column.measure:
        return True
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
