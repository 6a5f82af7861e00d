"""The drift between two tables, in one step and with no bundle."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import pyarrow as pa

from osdre.errors import InputError
from osdre.model.manifest import Manifest
from osdre.prepare import ColumnOptions, check_seed, prepare_baseline, warn
from osdre.schemas.drift import MIN_WINDOW_ROWS, Drift
from osdre.tables import Schema
from osdre.tables.convert.binding import bind_for_drift
from osdre.tables.convert.labels import (
    LabelIndex,
    labels_schema,
    read_late_labels,
    with_labels,
)
from osdre.tables.messages import within

Source = TypeVar("Source")


class ComparedTables(NamedTuple):
    """A drift, with what a report needs to show the rows that it blames."""

    drift: Drift
    current: pa.Table
    manifest: Manifest


def compare_tables(
    reference: Source,
    current: Source,
    read: Callable[[Source, Schema | None], pa.Table],
    columns: ColumnOptions,
    *,
    seed: int,
    alpha: float,
    min_kl: float,
    labels: Source | None = None,
) -> ComparedTables:
    """`read` gives each table. The current one is read with the reference's columns in hand."""
    check_seed(seed)
    with within("the reference"):
        prepared = prepare_baseline(read(reference, None), columns, seed)
    warn([*prepared.notices, *prepared.manifest.diagnostics.warnings])
    with within("the current rows"):
        table = read(current, prepared.manifest)
    if labels is not None:
        table = labelled(table, labels, read, prepared.manifest)
    with within("the current rows"):
        rows = bind_for_drift(table, prepared.manifest)
        if len(rows) < MIN_WINDOW_ROWS:
            raise InputError(
                f"drift needs at least {MIN_WINDOW_ROWS} rows, and there are {len(rows)}",
                code="too_few_rows",
            )
    drift = prepared.engine.reported_drift(table, rows, alpha, min_kl)
    return ComparedTables(drift, table, prepared.manifest)


def labelled(
    table: pa.Table,
    labels: Source,
    read: Callable[[Source, Schema | None], pa.Table],
    model: Schema,
) -> pa.Table:
    """The table, with the labels of another that has its ids."""
    with within("the labels"):
        index = LabelIndex(*read_late_labels(read(labels, labels_schema(model)), model))
    table, notice = with_labels(table, index, model)
    warn([notice])
    return table
