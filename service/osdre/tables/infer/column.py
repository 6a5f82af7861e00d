"""Decide what one column is: numbers, categories, text, or nothing that a model should read."""

import re
from collections import Counter
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from osdre.errors import OsdreError, TooLargeError
from osdre.tables.convert import lists
from osdre.tables.convert.categories import Labelled, most_frequent_first
from osdre.tables.convert.cells import (
    distinct,
    holds_bytes,
    is_number,
    is_opaque,
    simplify,
    without_gaps,
)
from osdre.tables.convert.numeric import NUMBER_OR_INFINITY, SPACED, to_numbers
from osdre.tables.convert.spellings import Spellings
from osdre.tables.convert.text.shape import text_columns
from osdre.tables.convert.times import parse_times, time_unit
from osdre.tables.infer import codes, id_columns
from osdre.tables.infer.caller import Caller
from osdre.tables.infer.text_columns import holds_sentences
from osdre.tables.limits import MAX_CATEGORIES
from osdre.tables.messages import quoted, without_row
from osdre.tables.schema import Column

_UNNAMED = re.compile(r"|Unnamed: \d+(\.\d+)?|__index_level_\d+__")
"""What pandas calls an index that it has written to CSV, read back, or written to Parquet."""
_AMOUNT = rf"(?:\d+|[\d.]*\d(?:,\d+)+)(?:\.\d+)?|{SPACED}"
_MEANT_AS_NUMBER = rf"{NUMBER_OR_INFINITY}|\(?[+-]?[$€£¥]? ?-?(?:{_AMOUNT})\)? ?[%$€£¥]?"
"""Amounts and percentages too: as categories they would quietly lose their order."""
_WITH_UNIT = rf"[+-]?(?:{_AMOUNT}) ?[A-Za-zµ°/²³]{{1,5}}"
_MAX_SIZES = 20
"""So few amounts with a unit, such as "16 GB" and "32 GB", are meant as categories."""
_MAX_BANDS = 100
"""Text such as "[18, 25]" that recurs, in so few forms, is a category and not a list."""


class Decision(NamedTuple):
    """What a column is read as, which is nothing if it is left out, and what to tell the user."""

    columns: list[Column]
    notice: str | None = None


def is_read_as_list(name: str, column: pa.ChunkedArray, declared: str | None) -> bool:
    if declared is not None:
        return declared == "numeric" and lists.is_list(column)
    if is_opaque(column.type) or not lists.is_list(column):
        return lists.holds_numbers(column)
    counts = Spellings.of(*distinct(name, column)).counts
    return bool(len(counts) > _MAX_BANDS or counts.mean() < 2)


def infer_column(
    name: str, column: pa.ChunkedArray, declared: str | None, caller: Caller
) -> Decision:
    """`declared` is the kind that the user gave the column, if any."""
    if declared == "numeric":
        to_numbers(name, simplify(name, column))
        return Decision([Column(name=name, kind="numeric")])
    if declared == "categorical":
        return Decision([as_categories(name, Labelled.read(name, column).counts(), caller)])
    if declared == "text":
        simplify(name, column)  # which refuses lists and objects
        return Decision(text_columns(name))
    if _UNNAMED.fullmatch(name):
        return _left_out(name, "it has no name, like a data frame's index; name it to keep it")
    if is_opaque(column.type):
        reason = "it holds objects, or lists that are not of numbers"
        return _left_out(name, f"{reason}; give each part a column to keep it")
    if holds_bytes(column):
        return _left_out(name, f"it holds binary data; {caller.to_keep(name, 'categorical')}")
    if is_number(column) and not _all_missing(column):
        return _infer_numeric(name, column, caller)
    return _infer_from_cells(name, column, caller)


def as_categories(name: str, counts: Counter[str], caller: Caller) -> Column:
    if len(counts) > MAX_CATEGORIES:
        raise TooLargeError(
            f"column {quoted(name)} has {len(counts):,} categories and the limit is "
            f"{MAX_CATEGORIES:,}; group them, or {caller.to_drop(name)}",
            column=name,
        )
    return Column(name=name, kind="categorical", categories=tuple(most_frequent_first(counts)))


def _infer_from_cells(name: str, column: pa.ChunkedArray, caller: Caller) -> Decision:
    values, indices = distinct(name, column)
    if _all_missing(values):
        return Decision([as_categories(name, Counter(), caller)])
    if pa.types.is_timestamp(values.type):
        return _looks_like(id_columns.TIMESTAMP, name, column, "categorical", caller)

    cells, code = Spellings.of(values, indices), None
    # A dictionary is how pandas, Polars and Parquet say that a column holds categories.
    is_coded = pa.types.is_dictionary(column.type)
    if not is_coded and (is_number(values) or cells.share(_MEANT_AS_NUMBER) > 0.5):
        if (code := codes.example_code(name, cells)) is None:
            return _infer_numeric(name, column, caller)
        if codes.are_serial(name, cells):
            return _looks_like(id_columns.IDENTIFIER, name, column, "categorical", caller)
    kind = id_columns.among_text(name, cells)
    may_be_text = caller.reads_text and kind != id_columns.TIMESTAMP
    if may_be_text and holds_sentences(cells, id_columns.is_mostly_new(cells)):
        return Decision(text_columns(name))
    if kind:
        return _looks_like(kind, name, column, "categorical", caller)
    notice = code and (
        f"column {quoted(name)} is read as categories: it is mostly digits, but has codes such as "
        f"{quoted(code)}; if it measures something, correct those cells"
    )
    counts = Labelled.taken(values, indices).counts()
    if not is_coded and not notice and len(counts) > _MAX_SIZES and cells.share(_WITH_UNIT) > 0.5:
        notice = (
            f"column {quoted(name)} is read as categories: its cells have a unit or a letter after "
            "the number; if it measures something, remove the unit"
        )
    return Decision([as_categories(name, counts, caller)], notice)


def _infer_numeric(name: str, column: pa.ChunkedArray, caller: Caller) -> Decision:
    cells = simplify(name, column)
    values = to_numbers(name, cells, caller.to_correct(name))
    if kind := id_columns.among_numbers(name, values):
        return _looks_like(kind, name, column, "numeric", caller)
    if id_columns.are_long_identifiers(cells, values):
        return _looks_like(id_columns.IDENTIFIER, name, column, "categorical", caller)
    if id_columns.are_codes(name, values):
        return Decision([as_categories(name, Labelled.of(without_gaps(cells)).counts(), caller)])
    return Decision([Column(name=name, kind="numeric")])


def _all_missing(cells: pa.Array | pa.ChunkedArray) -> bool:
    return bool(pc.all(cells.is_null(nan_is_null=True)).as_py())


def _looks_like(
    what: str, name: str, column: pa.ChunkedArray, kind: str, caller: Caller
) -> Decision:
    """The notice offers only those options that would take the column."""
    advice = []
    if kind == "numeric" or len(distinct(name, column)[0]) <= MAX_CATEGORIES:
        advice.append(caller.to_keep(name, kind))
    if id_columns.FREE_TEXT in what and "text" in caller.options:
        advice.append(f"read its words with --text {quoted(name)}")
    fault = None
    if what == id_columns.TIMESTAMP and "time" in caller.options:
        fault = _fault_as_time(name, column)
        advice += [] if fault else [f"declare the rows' order with --time {quoted(name)}"]
    reason = "; ".join(filter(None, [f"it looks like {what}", ", or ".join(advice)]))
    return _left_out(name, f"{reason}. It cannot order the rows: {fault}" if fault else reason)


def _fault_as_time(name: str, column: pa.ChunkedArray) -> str | None:
    table = pa.table([column], names=[name])
    try:
        parse_times(table, name, time_unit(table, name))
    except OsdreError as error:
        return without_row(error).removeprefix(f"column {quoted(name)}: ")
    return None


def _left_out(name: str, reason: str) -> Decision:
    return Decision([], f"column {quoted(name)} is left out: {reason}")
