"""Decide, once, which columns a model reads and as what."""

from collections.abc import Sequence

import pyarrow as pa

from osdre.errors import InputError
from osdre.tables.convert import lists
from osdre.tables.convert.binding import pick
from osdre.tables.convert.categories import Labelled
from osdre.tables.convert.cells import is_opaque, simplify
from osdre.tables.convert.numeric import to_numbers
from osdre.tables.convert.times import parse_times, time_unit
from osdre.tables.gaps import noting_marks
from osdre.tables.infer.caller import TRAINING, Caller
from osdre.tables.infer.column import as_categories, infer_column, is_read_as_list
from osdre.tables.limits import check_columns
from osdre.tables.messages import listed, quoted, within
from osdre.tables.names import fold, locate
from osdre.tables.schema import Column, Schema

MAX_BY_COLUMNS = 4
"""Each adds up to 33 segments to every window's work and record."""


def infer_schema(
    reference: pa.Table,
    target: pa.Table | None = None,
    *,
    ignore: Sequence[str] = (),
    categorical: Sequence[str] = (),
    numeric: Sequence[str] = (),
    text: Sequence[str] = (),
    time: str | None = None,
    ordered: bool | None = None,
    by: Sequence[str] = (),
    caller: Caller = TRAINING,
) -> tuple[Schema, list[str]]:
    """The schema of a training table, and notices about what was decided for the user."""
    check_columns(reference.num_columns)
    if not reference.num_rows:
        raise InputError(f"{caller.table} has no rows; give a table with rows below its header")
    names = [name.strip() for name in reference.column_names]
    options = {"ignore": ignore, "categorical": categorical, "numeric": numeric, "text": text}
    declared = declared_options(names, options | {"time": [] if time is None else [time]}, caller)
    time = next((name for name, option in declared.items() if option == "time"), None)
    by = _by_columns(reference, names, by, declared, caller)
    declared |= dict.fromkeys(by, "categorical")

    columns: list[Column] = []
    left_out, notices = [], []
    for name, cells in zip(names, reference.columns, strict=True):
        if declared.get(name) in ("ignore", "time"):
            left_out.append(name)
        elif is_read_as_list(name, cells, declared.get(name)) and (
            elements := lists.elements(name, cells, caller.to_drop(name))
        ):
            columns += elements
        else:
            found, notice = infer_column(name, cells, declared.get(name), caller)
            columns += found
            left_out += [] if found else [name]
            notices += [notice] if notice else []
    if not columns:
        reasons = notices[0] if notices else "keep at least one"
        raise InputError(
            f"none of the columns ({listed(names)}) is left to {caller.purpose}; {reasons}"
        )
    notices += [
        f"column {quoted(column.name)} is all missing in {caller.table}, "
        "so any value in it will count as drift"
        for column in columns
        if caller.has_later_rows and column.kind == "categorical" and not column.categories
    ]

    check_columns(len(columns))
    as_given = list(dict.fromkeys(column.group for column in columns))
    columns.sort(key=lambda column: column.measure is not None)  # see `Schema.without_texts`
    columns = noting_marks(columns, reference)
    kept = list(dict.fromkeys(column.group for column in columns))
    locate(kept, names, known=left_out)
    unit = day_first = None
    if time is not None:
        day_first = parse_times(reference, time, unit := time_unit(reference, time)).day_first
    if unit == "days" and caller.has_later_rows:
        notices.append(
            f"the times in column {quoted(time)} are read as a spreadsheet's day numbers, in which "
            '45322 is 2024-01-31; if they count something else, name the column "step"'
        )
    if target is not None:
        columns = _with_target(columns, reference, target, left_out, caller)
        known = {*map(fold, names), *(fold(column.name) for column in columns)}
        if extra := [name for name in target.column_names if fold(name) not in known]:
            notices.append(f"columns that only the target has are left out: {listed(extra)}")
    schema = Schema(
        columns=tuple(columns),
        table_order=() if as_given == kept else tuple(as_given),
        left_out=tuple(left_out),
        time=time,
        time_unit=unit,
        day_first=day_first,
        ordered=bool(ordered) or time is not None,
        by=by,
    )
    return schema, notices


def declared_options(
    names: list[str], options: dict[str, Sequence[str]], caller: Caller
) -> dict[str, str]:
    """For each column that an option names, that option."""
    declared: dict[str, str] = {}
    for option, given in options.items():
        for name in [given] if isinstance(given, str) else map(str, given):
            found = [name] if name in names else [n for n in names if fold(n) == fold(name)]
            if len(found) != 1:
                raise InputError(
                    f"{caller.option(option)} names {quoted(name)}, which is not a column of "
                    f"{caller.table}; choose from {listed(found or names)}",
                    code="missing_column",
                    column=name,
                )
            if (other := declared.setdefault(found[0], option)) != option:
                raise InputError(
                    f"column {quoted(name)} is given to both {caller.option(other)} and "
                    f"{caller.option(option)}; choose one",
                    column=name,
                )
    return declared


def _by_columns(
    reference: pa.Table,
    names: list[str],
    given: Sequence[str],
    declared: dict[str, str],
    caller: Caller,
) -> tuple[str, ...]:
    """The columns that `given` names, if each can be a categorical feature."""
    by, option = tuple(declared_options(names, {"by": given}, caller)), caller.option("by")
    if len(by) > MAX_BY_COLUMNS:
        raise InputError(
            f"{option} names {len(by)} columns ({listed(by)}) and the limit is {MAX_BY_COLUMNS}; "
            "keep those whose values could break apart from each other"
        )
    for name in by:
        if (other := declared.get(name, "categorical")) != "categorical":
            raise InputError(
                f"column {quoted(name)} is given to both {caller.option(other)} and {option}, "
                "which reads it as categories; choose one",
                column=name,
            )
        cells = reference.column(names.index(name))
        if is_opaque(cells.type) or is_read_as_list(name, cells, None):
            raise InputError(
                f"{option} names {quoted(name)}, which holds lists or objects; give a column with "
                "one category in each row",
                column=name,
            )
    return by


def _with_target(
    columns: list[Column],
    reference: pa.Table,
    target: pa.Table,
    left_out: list[str],
    caller: Caller,
) -> list[Column]:
    """Check the target against the columns, and add its categories to theirs."""
    schema = Schema(columns=tuple(columns), left_out=tuple(left_out))
    in_reference, merged = pick(reference, schema), list(columns)
    with within("the target"):
        for name, (own, cells) in pick(target, schema).items():
            column = columns[own[0]]
            if name in schema.texts:
                simplify(name, cells)
            elif name in schema.lists:
                remedy = f"correct it, or {caller.to_drop(name)}"
                lists.to_matrix(name, cells, len(own), "the reference's", remedy)
            elif column.kind == "numeric":
                to_numbers(name, simplify(name, cells), caller.to_correct(name))
            elif column.categories:
                sides = in_reference[name][1], cells
                first, second = (Labelled.read(name, side).counts() for side in sides)
                both = as_categories(name, first + second, caller).categories
                merged[own[0]] = column.model_copy(update={"categories": both})
    return merged
