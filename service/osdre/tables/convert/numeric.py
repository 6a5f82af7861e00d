"""Cells → float64."""

import re
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from osdre.arrays import Bools, Floats
from osdre.tables.convert.cells import (
    TEXT,
    distinct,
    is_number,
    is_shared_text,
    matches,
    simplify,
    with_ordinary_spaces,
    without_gaps,
)
from osdre.tables.messages import BadRowError, cell_error, quoted

NUMBER = r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
NUMBER_OR_INFINITY = rf"{NUMBER}|[+-]?(?i:inf|infinity)"
SPACED = r"[+-]?[1-9][0-9]{0,2}(?: [0-9]{3})+(?:[.,][0-9]*)?"
"""A number with spaces between its thousands."""
EXACT_INTEGERS = 2.0**53
"""From here on, neighbouring integers share a float64."""

LARGEST = float(np.finfo(np.float32).max)
_CORRECT_IT = "correct it or leave it empty"
_ARROW_READS = rf"{NUMBER_OR_INFINITY}|[+-]?(?i:nan)"
_WITH_COMMA = re.compile(r"[+-]?[0-9.]*,[0-9.,]+")


def usable_numbers(cells: pa.Array) -> tuple[Floats, Bools]:
    """Simplified cells as float64, and which of them are bad. Those and the missing ones are NaN.

    The values may be a read-only view of the cells.
    """
    numbers, bad = (cells, np.zeros(len(cells), bool)) if is_number(cells) else _parse(cells)
    values: Floats = numbers.to_numpy(zero_copy_only=False).astype(np.float64, copy=False)
    if not is_in_range(values):
        bad |= np.abs(values) > LARGEST
        values = np.where(bad, np.nan, values)
    return values, bad


def to_numbers(name: str, cells: pa.Array, remedy: str = _CORRECT_IT) -> Floats:
    """`usable_numbers`, with an error for the first bad cell."""
    values, bad = usable_numbers(cells)
    if bad.any():
        row = int(bad.argmax())
        raise cell_error(name, row, _problem(cells.slice(row, 1), remedy))
    return values


def read_numbers(name: str, column: pa.ChunkedArray) -> Floats:
    """`to_numbers` of a column as it came. Text that rows share is parsed once."""
    if not is_shared_text(column):
        return to_numbers(name, simplify(name, column))
    values, indices = distinct(name, column)
    try:
        return to_numbers(name, values)[indices]
    except BadRowError as error:
        error.row = int(np.argmax(indices == error.row))
        raise


def _without_spaces(text: pa.Array) -> pa.Array:
    """A space between thousands, unlike a comma or a point, can mean nothing else."""
    seen = without_gaps(with_ordinary_spaces(text))
    return pc.if_else(matches(seen, SPACED), pc.replace_substring(seen, " ", ""), seen)


def _parse(cells: pa.Array) -> tuple[pa.Array, Bools]:
    """Text as floats, with null for each cell that is not a number, and which those are."""
    text = without_gaps(cells.cast(TEXT))
    with suppress(pa.ArrowInvalid):  # It is far faster than a pattern, but names no row.
        return text.cast(pa.float64()), np.zeros(len(text), bool)
    text = _without_spaces(text)
    bad = ~np.asarray(matches(text, _ARROW_READS).fill_null(True))
    return pc.if_else(bad, None, text).cast(pa.float64()), bad


def _problem(cell: pa.Array, remedy: str) -> str:
    """What is wrong with the one bad cell in an array, and what to do."""
    text = cell.cast(TEXT)
    shown, written = quoted(text[0].as_py()), _without_spaces(text)[0].as_py()
    if re.fullmatch(NUMBER_OR_INFINITY, written):
        return f"{shown} is not a finite number within ±{LARGEST:.1e}; {_CORRECT_IT}"
    if _WITH_COMMA.fullmatch(written):
        return (
            f"{shown} has a comma that could mark decimals or thousands; "
            'name the decimal mark with --decimal (?decimal= over HTTP), as "," or "."'
        )
    return f"{shown} is not a number; {remedy}"


def is_in_range(values: Floats) -> bool:
    """Whether each is missing or within ±`LARGEST`."""
    lowest, highest = (find.reduce(values, axis=None, initial=0) for find in (np.fmin, np.fmax))
    return bool(lowest >= -LARGEST and highest <= LARGEST)
