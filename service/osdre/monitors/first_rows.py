"""Which of a stream's first rows make the baseline of a monitor that was given no model."""

from contextlib import suppress
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa

from osdre.arrays import Floats
from osdre.errors import InputError
from osdre.model.bundle import Bundle
from osdre.monitors.inherited_columns import of_kind
from osdre.monitors.unlabelled import are_too_few, awaiting_labels, column_of, label_counts
from osdre.preparation.prepare import prepare_baseline
from osdre.schemas.columns import ColumnOptions
from osdre.schemas.drift import MIN_REFERENCE_ROWS
from osdre.tables import Schema
from osdre.tables.convert.calendar import DAY
from osdre.tables.convert.coercion import Faults, coerce_times
from osdre.tables.convert.stacking import stack
from osdre.tables.convert.times import time_unit
from osdre.tables.infer.roles import NO_PERFORMANCE
from osdre.tables.names import is_among, locate_one
from osdre.tables.nested.flatten import flatten_by
from osdre.tables.nested.paths import Paths
from osdre.tables.read.sources import Source

FIRST_SECONDS, FIRST_ROWS = 14 * DAY, 50_000
"""Two weeks have each weekday twice. So many rows are all that a baseline keeps."""
LEAST_ROWS = MIN_REFERENCE_ROWS[True]
STRAY_ROWS = 20
"""So few may come from a wrong clock. They neither begin the two weeks nor end them."""


class Started(NamedTuple):
    """A baseline of first rows, and what was decided for the user about their columns."""

    baseline: Bundle
    notices: list[str]


def start_from(table: pa.Table, columns: ColumnOptions) -> Started:
    """The baseline of a table. Rows that lack their time are left out.

    Labels may come long after their rows. Without enough of them, it estimates no performance.
    """
    if columns.time and len(table):
        table = table.filter(~np.isnan(times_of(table, columns.time)))
    label = columns.label if columns.prediction else None
    if label and are_too_few(seen := label_counts(table, label)):
        prepared = prepare_baseline(table, without_label(columns, table), seed=0)
        values, notices = prepared.reference.values, list(prepared.notices)
        manifest, notice = awaiting_labels(prepared.manifest, values, columns, list(seen))
        notices[notices.index(NO_PERFORMANCE)] = notice
    else:
        prepared = prepare_baseline(table, columns, seed=0)
        manifest, notices = prepared.manifest, prepared.notices
    return Started(Bundle.build(manifest, b"", prepared.reference.arrays()), notices)


def without_label(columns: ColumnOptions, table: pa.Table) -> ColumnOptions:
    """Options under which a table's label, if it has one, is left out."""
    label, ignore = str(columns.label), list(columns.ignore)
    if column_of(table, label) is not None and not is_among(label, ignore):
        ignore.append(label)
    categorical = [name for name in columns.categorical if not is_among(name, [label])]
    return replace(columns, label=None, ignore=ignore, categorical=categorical)


def times_of(table: pa.Table, name: str) -> Floats:
    """Each row's time, or NaN, where no model has yet said how times are written."""
    table = flatten_by(table, Paths(optional=(name,)))
    column = table.column_names[locate_one(name, table.column_names)]
    present, unit = table.select([column]).drop_null(), None
    with suppress(InputError):  # from a cell that is no time
        unit = time_unit(present, column) if len(present) else None
    return coerce_times(table, column, unit, None, Faults()).seconds


def count_first(times: Floats) -> int | None:
    """How many of the rows with these sorted times make a baseline. None if more are to come."""
    if len(times) < LEAST_ROWS:
        return None
    within = int(times.searchsorted(times[STRAY_ROWS] + FIRST_SECONDS))
    if len(times) - within <= STRAY_ROWS and len(times) < FIRST_ROWS:
        return None
    return min(max(within, LEAST_ROWS), FIRST_ROWS)


def with_known_types(columns: ColumnOptions, schema: Schema, header: list[str]) -> ColumnOptions:
    """Column options under which each column that they do not name keeps its type in a schema."""
    named = [*columns.ignore, *columns.categorical, *columns.numeric, *columns.by, *columns.outcome]
    named += columns.text
    named += filter(None, [columns.time, columns.id, columns.label, columns.model_version])

    def kept(kind: Literal["numeric", "categorical", "text"]) -> list[str]:
        names = (name for name in of_kind(schema, kind) if is_among(name, columns.only or header))
        return [name for name in names if not is_among(name, named)]

    categorical = [*columns.categorical, *kept("categorical")]
    numeric, text = [*columns.numeric, *kept("numeric")], [*columns.text, *kept("text")]
    return replace(columns, categorical=categorical, numeric=numeric, text=text)


def first_rows(source: Source, columns: ColumnOptions) -> pa.Table:
    """The rows of a table that a monitor would make its baseline of, wherever in it they lie.

    Of a table that ends before they do, it takes the earlier half, and so leaves rows to judge.
    """
    held: list[pa.Table] = []
    times = np.empty(0)
    for piece in source.pieces():
        times = np.r_[times, _sort_keys(piece, columns)]
        order = np.argsort(times, kind="stable")[:FIRST_ROWS]
        held, times = [stack([*held, piece]).take(order)], times[order]
        if columns.time is None and len(times) == FIRST_ROWS:
            break
    return held[0][: count_first(times) or max(len(times) // 2, LEAST_ROWS)]


def _sort_keys(table: pa.Table, columns: ColumnOptions) -> Floats:
    if columns.time is None or not len(table):
        return np.zeros(len(table))
    return np.nan_to_num(times_of(table, columns.time), nan=np.inf)
