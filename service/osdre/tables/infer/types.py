"""Decide, once, which columns a model reads and as what."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from osdre.errors import InputError, TooLargeError
from osdre.tables.convert import lists
from osdre.tables.convert.binding import pick
from osdre.tables.convert.categories import Labelled, most_frequent_first
from osdre.tables.convert.cells import is_number, is_opaque, share_matching, simplify
from osdre.tables.convert.numeric import NUMBER_OR_INFINITY, to_numbers
from osdre.tables.convert.times import read_times
from osdre.tables.infer import id_columns
from osdre.tables.limits import MAX_CATEGORIES, check_columns
from osdre.tables.messages import listed, quoted, within
from osdre.tables.names import fold, locate
from osdre.tables.schema import Column, Schema

_UNNAMED = re.compile(r"|Unnamed: \d+(\.\d+)?|__index_level_\d+__")
"""What pandas calls an index that it has written to CSV, read back, or written to Parquet."""
_MEANT_AS_NUMBER = (
    rf"{NUMBER_OR_INFINITY}|\(?[+-]?[$€£¥]? ?-?(?:\d+|[\d.]*\d(?:,\d+)+)(?:\.\d+)?\)? ?[%$€£¥]?"
)
"""Amounts and percentages too: as categories they would quietly lose their order."""
_MAX_BANDS = 100
"""Text such as "[18, 25]" that recurs, in so few forms, is a category and not a list."""


@dataclass(frozen=True)
class LeftOut:
    reason: str


def infer_schema(
    reference: pa.Table,
    target: pa.Table | None = None,
    *,
    ignore: Sequence[str] = (),
    categorical: Sequence[str] = (),
    numeric: Sequence[str] = (),
    time: str | None = None,
    ordered: bool = False,
) -> tuple[Schema, list[str]]:
    """The schema of a training table, and notices about what was decided for the user."""
    check_columns(reference.num_columns)
    if not reference.num_rows:
        raise InputError("the reference has no rows; give a table with rows below its header")
    names = [name.strip() for name in reference.column_names]
    options = {"ignore": ignore, "categorical": categorical, "numeric": numeric}
    declared = _declared(names, options | {"time": [] if time is None else [time]})
    time = next((name for name, option in declared.items() if option == "time"), None)

    columns, left_out, notices = [], [], []
    for name, cells in zip(names, reference.columns, strict=True):
        if declared.get(name) in ("ignore", "time"):
            left_out.append(name)
        elif elements := _list_elements(name, cells, declared.get(name)):
            columns += elements
        elif isinstance(column := infer_column(name, cells, declared.get(name)), LeftOut):
            left_out.append(name)
            notices.append(f"column {quoted(name)} is left out: {column.reason}")
        else:
            columns.append(column)
    if not columns:
        reasons = notices[0] if notices else "keep at least one"
        raise InputError(f"none of the columns ({listed(names)}) is left to model; {reasons}")
    notices += [
        f"column {quoted(column.name)} is all missing in the reference, "
        "so any value in it will count as drift"
        for column in columns
        if column.kind == "categorical" and not column.categories
    ]

    check_columns(len(columns))
    kept = list(dict.fromkeys(column.group for column in columns))
    locate(kept, names, known=left_out)
    if time is not None:
        read_times(reference, time)
    if target is not None:
        columns = _with_target(columns, reference, target, left_out)
        known = {*map(fold, names), *(fold(column.name) for column in columns)}
        if extra := [name for name in target.column_names if fold(name) not in known]:
            notices.append(f"columns that only the target has are left out: {listed(extra)}")
    schema = Schema(
        columns=tuple(columns),
        left_out=tuple(left_out),
        time=time,
        ordered=ordered or time is not None,
    )
    return schema, notices


def _declared(names: list[str], options: dict[str, Sequence[str]]) -> dict[str, str]:
    """For each column that an option names, that option."""
    declared: dict[str, str] = {}
    for option, given in options.items():
        for name in [given] if isinstance(given, str) else map(str, given):
            found = [name] if name in names else [n for n in names if fold(n) == fold(name)]
            if len(found) != 1:
                raise InputError(
                    f"--{option} names {quoted(name)}, which is not a column of the reference; "
                    f"choose from {listed(found or names)}",
                    code="missing_column",
                )
            if (other := declared.setdefault(found[0], option)) != option:
                raise InputError(
                    f"column {quoted(name)} is given to both --{other} and --{option}; choose one"
                )
    return declared


def is_read_as_list(name: str, column: pa.ChunkedArray, declared: str | None) -> bool:
    if declared is not None:
        return declared == "numeric" and lists.is_list(column)
    if is_opaque(column.type) or not lists.is_list(column):
        return lists.holds_numbers(column)
    counts = np.asarray(simplify(name, column).drop_null().value_counts().field("counts"))
    return bool(len(counts) > _MAX_BANDS or counts.mean() < 2)


def _list_elements(name: str, column: pa.ChunkedArray, declared: str | None) -> list[Column]:
    if not is_read_as_list(name, column, declared):
        return []
    return lists.elements(name, column, f"correct it, or pass --ignore {quoted(name)}")


def infer_column(name: str, column: pa.ChunkedArray, declared: str | None) -> Column | LeftOut:
    if declared is None and _UNNAMED.fullmatch(name):
        return LeftOut("it has no name, like a data frame's index; name it to keep it")
    if declared is None and is_opaque(column.type):
        return LeftOut(
            "it holds objects, or lists that are not of numbers; give each part a column to keep it"
        )
    cells = simplify(name, column)
    if declared == "numeric":
        to_numbers(name, cells)
        return Column(name=name, kind="numeric")
    if declared == "categorical" or pc.all(cells.is_null(nan_is_null=True)).as_py():
        return _categorical(name, Labelled.of(cells).counts())
    if pa.types.is_timestamp(cells.type):
        return _looks_like(id_columns.TIMESTAMP, name, "categorical")

    # A dictionary is how pandas, Polars and Parquet say that a column holds categories.
    is_coded = pa.types.is_dictionary(column.type)
    if not is_coded and (is_number(cells) or share_matching(cells, _MEANT_AS_NUMBER) > 0.5):
        return _infer_numeric(name, cells)
    if kind := id_columns.among_text(name, cells.cast(pa.large_string())):
        return _looks_like(kind, name, "categorical")
    return _categorical(name, Labelled.of(cells).counts())


def _infer_numeric(name: str, cells: pa.Array) -> Column | LeftOut:
    remedy = f"correct it, or pass --categorical {quoted(name)} or --ignore {quoted(name)}"
    values = to_numbers(name, cells, remedy)
    if kind := id_columns.among_numbers(name, values):
        return _looks_like(kind, name, "numeric")
    if id_columns.are_long_identifiers(cells, values):
        return _looks_like(id_columns.IDENTIFIER, name, "categorical")
    return Column(name=name, kind="numeric")


def _looks_like(kind: str, name: str, option: str) -> LeftOut:
    reason = f"it looks like {kind}; keep it with --{option} {quoted(name)}"
    if kind == id_columns.TIMESTAMP:
        reason += f", or declare the rows' order with --time {quoted(name)}"
    return LeftOut(reason)


def _categorical(name: str, counts: Counter[str]) -> Column:
    if len(counts) > MAX_CATEGORIES:
        raise TooLargeError(
            f"column {quoted(name)} has {len(counts):,} categories and the limit is "
            f"{MAX_CATEGORIES:,}; group them, or pass --ignore {quoted(name)}"
        )
    return Column(name=name, kind="categorical", categories=tuple(most_frequent_first(counts)))


def _with_target(
    columns: list[Column], reference: pa.Table, target: pa.Table, left_out: list[str]
) -> list[Column]:
    """Check the target against the columns, and add its categories to theirs."""
    schema = Schema(columns=tuple(columns), left_out=tuple(left_out))
    in_reference, merged = pick(reference, schema), list(columns)
    with within("the target"):
        for name, (own, cells) in pick(target, schema).items():
            column = columns[own[0]]
            if name == column.part_of:
                remedy = f"correct it, or pass --ignore {quoted(name)}"
                lists.to_matrix(name, cells, len(own), "the reference's", remedy)
            elif column.kind == "numeric":
                remedy = f"correct it, or pass --categorical {quoted(name)}"
                to_numbers(name, simplify(name, cells), remedy)
            elif column.categories:
                sides = in_reference[name][1], cells
                first, second = (Labelled.of(simplify(name, side)).counts() for side in sides)
                merged[own[0]] = _categorical(name, first + second)
    return merged
