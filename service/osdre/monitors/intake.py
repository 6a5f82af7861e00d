"""A table as it came → the rows that a monitor takes, in the order in which it takes them."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from osdre.arrays import Floats, Ints
from osdre.errors import OsdreError
from osdre.model.manifest import Manifest
from osdre.model.mismatches import extra_columns
from osdre.monitors.ordering import sorting
from osdre.monitors.periods import Periods
from osdre.profiles.batch import Batch
from osdre.schemas.monitors import MonitorSettings
from osdre.tables import Rows, as_table, bind
from osdre.tables.convert.calendar import YEARS_2_TO_9998
from osdre.tables.convert.coercion import Faults, coerce, coerce_times
from osdre.tables.convert.labels import (
    check_probabilities,
    improbable,
    optional_column,
    read_labels,
    spelled_ids,
    spelled_labels,
    usable_labels,
)
from osdre.tables.convert.times import Times, parse_times
from osdre.tables.messages import cell_error
from osdre.tables.names import is_among


@dataclass(frozen=True)
class Intake:
    """A batch that has been read by a monitor's settings, and what was wrong with it."""

    batch: Batch
    """A row without a time of its own has NaN."""
    rows: Rows
    places: Ints
    """Of each row, in the table as it came. `faults` counts by these."""
    extra: list[str]
    faults: Faults
    day_first: bool | None
    """The order of dates such as 01/12/2024, as known after this batch."""

    @classmethod
    def of(
        cls,
        table: pa.Table,
        schema: Manifest,
        settings: MonitorSettings,
        day_first: bool | None = None,
        sent_at: Floats | None = None,
    ) -> Self:
        """`day_first` is what the stream has shown so far. The reference's order wins over it.

        `sent_at` dates the rows of a model that has no time column.
        """
        table, periods = as_table(table, schema), Periods.of(settings)
        keeps = settings.on_bad_rows == "keep"
        usable, faults = coerce(table, schema) if keeps else (table, Faults())
        rows = bind(usable, schema)
        beside = _beside(table, rows, schema, faults if keeps else None)
        places: Ints = np.arange(len(table))

        day_first = day_first if schema.day_first is None else schema.day_first
        times = None if schema.time else sent_at
        if schema.time and len(rows) and (periods or is_among(schema.time, table.column_names)):
            given = table, schema.time, schema.time_unit, day_first
            found = coerce_times(*given, faults) if keeps else parse_times(*given)
            times, day_first = _in_calendar(schema.time, found), found.day_first
        batch = Batch.of(usable, rows, schema, times, beside)
        # Row windows are the sender's own stretches, whatever their times.
        if periods and (order := sorting(batch.times, periods.far)) is not None:
            batch, rows, places = batch.take(order), Rows(rows.values[order], rows.unseen), order
        # Where no column is the model's, the header is likely a row, whose cells name nothing.
        has_header = not set(schema.groups).issubset(faults.absent)
        extra = extra_columns(table.column_names, schema) if has_header else []
        return cls(batch, rows, places, extra, faults, day_first)


def _beside(
    table: pa.Table, rows: Rows, schema: Manifest, faults: Faults | None
) -> dict[str, pa.Array]:
    """The ids, labels and outcomes that came. With `faults`, a bad cell counts as missing."""
    if faults is None:
        check_probabilities(rows.values, schema)
    else:
        for name, bad in improbable(rows.values, schema).items():
            rows.values[bad, schema.groups[name][0]] = np.nan
            faults.note(name, optional_column(table, name, schema), bad)
    found = {}
    if schema.id and (ids := optional_column(table, schema.id, schema)) is not None:
        found[schema.id] = spelled_ids(schema.id, ids)
    label = schema.label if schema.predictions else None
    if label and (cells := optional_column(table, label, schema)) is not None:
        if faults is None:
            labels = read_labels(cells, schema)
        else:
            labels, bad = usable_labels(cells, schema)
            faults.note(label, cells, bad)
        found[label] = spelled_labels(labels, schema)
    for name in (outcome.name for outcome in schema.outcomes):
        with suppress(OsdreError):  # only a rebase reads them, so they never cost a batch
            if (cells := optional_column(table, name, schema)) is not None:
                found[name] = spelled_ids(name, cells)
    return found


def _in_calendar(name: str, times: Times) -> Floats:
    outside = (times.seconds < YEARS_2_TO_9998[0]) | (times.seconds > YEARS_2_TO_9998[1])
    if outside.any():
        problem = "the time is outside the calendar; correct it or remove the row"
        raise cell_error(name, int(outside.argmax()), problem)
    return times.seconds
