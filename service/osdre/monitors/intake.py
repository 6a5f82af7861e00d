"""A table as it came → the rows that a monitor takes, in the order in which it takes them."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa

from osdre.arrays import Bools, Floats, Ints
from osdre.checks.events import Arrival
from osdre.errors import OsdreError
from osdre.model.manifest import Manifest
from osdre.model.mismatches import extra_columns, optional_keys
from osdre.model.versions import (
    MAX_OWN_COLUMNS,
    Versions,
    spelled_versions,
    unsent_columns,
    with_unsent_columns,
)
from osdre.monitors.ruled_rows import RuledRows, keepable
from osdre.monitors.whole_dates import in_own_days
from osdre.monitors.windows.ordering import sorting
from osdre.profiles.batch import Batch, kept_table
from osdre.profiles.counts import MetricSet
from osdre.profiles.periods import Periods
from osdre.profiles.profile import Extent, Profile, Totals
from osdre.profiles.profiler import Profiler
from osdre.profiles.violations import SchemaViolations
from osdre.rules.rulebook import Rulebook, reading_schema
from osdre.rules.tally import Tally
from osdre.schemas.monitors import MonitorSettings
from osdre.schemas.offsets import SENT_AT
from osdre.tables import Rows, as_table, bind
from osdre.tables.convert.calendar import YEARS_2_TO_9998
from osdre.tables.convert.cells import without_gaps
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
from osdre.tables.convert.numeric import read_numbers
from osdre.tables.convert.times import Times, parse_times
from osdre.tables.messages import cell_error
from osdre.tables.names import is_among

_FEW_ROWS = 2000
"""Up to so many take less room than their totals would."""
_CLEANED_ROWS = 25_000
"""A batch of up to so many rows is cleaned whole. Of a larger one, only what is kept."""

Places = Ints | slice
"""Some rows of an intake, in order."""


@dataclass(frozen=True)
class Intake:
    """A batch that has been read by a monitor's settings, and what was wrong with it."""

    schema: Manifest
    table: pa.Table
    """With the schema's columns, in which every cell is usable."""
    rows: Rows
    own_times: Floats | None
    """If the rows came with any. One that has none has NaN."""
    beside: dict[str, pa.Array]
    places: Ints
    """Of each row, in the table as it came. `faults` counts by these."""
    extra: list[str]
    faults: Faults
    day_first: bool | None
    """The order of dates such as 01/12/2024, as known after this batch."""
    times: Floats
    """The `own_times`, until `placed` gives every row one."""
    first_row: int = 0
    is_mixed: bool = True
    """False for rows of only some partitions, which the detector would take for a change."""
    ruled: RuledRows | None = None
    """The same rows as the monitor's rules see them, if any rule reads a column."""
    versions: Versions | None = None
    is_unwatched: Bools | None = None
    """Of each row, whether its version lacks a column that the detector reads."""
    _totals: dict[tuple[int, int], Totals] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        table: pa.Table,
        schema: Manifest,
        settings: MonitorSettings,
        day_first: bool | None = None,
        sent_at: Floats | None = None,
    ) -> Self:
        """Read a table. The reference's order of dates wins over `day_first`, the stream's so far.

        `sent_at` dates the rows of a model that has no time column.
        """
        table = as_table(table, reading_schema(schema, settings.rules))
        periods = Periods.of(settings)
        keeps = settings.on_bad_rows == "keep"
        if keeps:
            usable, faults = coerce(table, schema)
        else:  # only the monitor can tell whether these rows' versions have ever sent those
            usable, faults = (
                with_unsent_columns(table, schema),
                Faults(unsent_columns(table, schema)),
            )
        rows = bind(usable, schema, by_column=len(table) > _FEW_ROWS)
        beside = _beside(table, rows, schema, faults if keeps else None)
        places: Ints = np.arange(len(table))
        ruled = RuledRows.of(table, Rulebook(settings.rules, schema), faults)

        day_first = day_first if schema.day_first is None else schema.day_first
        own = None if schema.time else sent_at
        if schema.time and len(rows) and (periods or is_among(schema.time, table.column_names)):
            given = table, schema.time, schema.time_unit, day_first
            found = coerce_times(*given, faults) if keeps else parse_times(*given)
            own, day_first = _in_calendar(schema.time, found), found.day_first
            own = in_own_days(table, schema.time, own, settings.timezone)
        # Where no column is the model's, the header is likely a row, whose cells name nothing.
        has_header = not set(schema.groups).issubset(faults.absent)
        extra = extra_columns(table.column_names, schema) if has_header else []
        if ruled:
            extra = [name for name in extra if not is_among(name, ruled.book.names)]
        faults.keys = optional_keys(table, extra)
        versions = Versions.of(table, schema) if schema.model_version else None
        for name in extra[:MAX_OWN_COLUMNS] if versions else ():
            beside[name] = _own_column(name, table.column(table.column_names.index(name)))
        # Row windows are the sender's own stretches, whatever their times.
        if periods and own is not None and (order := sorting(own, periods.far)) is not None:
            usable, own, places = usable.take(order), own[order], order
            texts = {name: cells.take(order) for name, cells in rows.texts.items()}
            rows = Rows(_taken(rows.values, order), rows.unseen, texts=texts)
            beside = {name: cells.take(order) for name, cells in beside.items()}
            ruled = ruled and ruled.take(order)
            versions = versions and replace(versions, codes=versions.codes[order])
        times = np.full(len(rows), np.nan) if own is None else own
        return cls(
            schema,
            usable,
            rows,
            own,
            beside,
            places,
            extra,
            faults,
            day_first,
            times,
            ruled=ruled,
            versions=versions,
        )

    def __len__(self) -> int:
        return len(self.times)

    def placed(self, first_row: int, times: Floats) -> Self:
        """The same rows, with their numbers in a stream, and a time for each."""
        return replace(self, first_row=first_row, times=times)

    @cached_property
    def numbers(self) -> Ints:
        return np.arange(self.first_row, self.first_row + len(self))

    @cached_property
    def whole(self) -> Batch:
        return self._cleaned(slice(None))

    def batch(self, places: Places) -> Batch:
        """Some of the rows, as a monitor keeps them."""
        if len(self) > _CLEANED_ROWS and "whole" not in vars(self):
            return self._cleaned(places)
        return self.whole[places] if isinstance(places, slice) else self.whole.take(places)

    def between(self, start: int, end: int) -> Batch:
        """The rows with those numbers."""
        return self.batch(slice(start - self.first_row, end - self.first_row))

    def bound(self, places: Places) -> Rows:
        """Some of the rows, without the names of new categories, which are the whole batch's."""
        values = _taken(self.rows.values, places)
        texts = {name: _of_arrow(cells, places) for name, cells in self.rows.texts.items()}
        return Rows(values, times=self.times[places], numbers=self.numbers[places], texts=texts)

    def watched(self, places: Places) -> Rows:
        """Those of some `bound` rows that the detector can read."""
        rows = self.bound(places)
        return rows if self.is_unwatched is None else rows.take(~self.is_unwatched[places])

    def violations(self, places: Places) -> SchemaViolations:
        versions = self.versions.counts(places) if self.versions else None
        return SchemaViolations.of(self.extra, self.faults, self.places[places], versions)

    def arrival(self, places: Places, is_live: bool, is_late: bool = False) -> Arrival:
        """What checks are told of some of the rows."""
        numbers, times, own = self.numbers[places], self.times[places], self.places[places]
        violations = self.violations(places)
        first = 0
        if violations.bad and not (violations.absent or violations.extra):
            first = min(int(self.faults.bad[name].mask[own].argmax()) for name in violations.bad)
        span = int(numbers[0]), int(numbers[-1]) + 1, float(times[0])
        return Arrival(*span, is_live, is_late, violations, int(numbers[first]), times[first])

    def profile(self, places: Places, profiler: Profiler, rate: float) -> Profile:
        """The profile of some of the rows, which are sampled at that `rate` unless they are few."""
        numbers, times = self.numbers[places], self.times[places]
        extent = Extent(
            rows=len(numbers),
            first_row=int(numbers[0]),
            end_row=int(numbers[-1]) + 1,
            earliest=times.min(),
            latest=times.max(),
        )
        violations = self.violations(places)
        if rate >= 1 or len(numbers) <= _FEW_ROWS:
            return Profile(extent, self.batch(places), 1, {}, violations, self.tally(places))
        ids = self.beside.get(self.schema.id or "")
        keys = profiler.keys(numbers, None if ids is None else _of_arrow(ids, places))
        sample = self.batch(numbers[keys < rate] - self.first_row)
        totals = self.totals(places, profiler.metrics)
        return Profile(extent, sample, rate, totals, violations, self.tally(places))

    def tally(self, places: Places) -> Tally:
        """What the monitor's rules count in some of the rows."""
        return self.ruled.examined.tally(places, self.numbers[places]) if self.ruled else Tally()

    def totals(self, places: Places, metrics: MetricSet) -> Totals:
        """The totals of some of the rows. A stretch's are kept, so they can be made ahead."""
        stretch = (places.start, places.stop) if isinstance(places, slice) else None
        if stretch and stretch in self._totals:
            return self._totals[stretch]
        if metrics.schema.columns == self.schema.columns:
            totals = metrics.totals(_taken(self.rows.values, places))
        else:
            totals = metrics.totals_of_batch(self.batch(places))
        if stretch:
            self._totals[stretch] = totals
        return totals

    def _cleaned(self, places: Places) -> Batch:
        own = None if self.own_times is None else self.own_times[places]
        beside = {name: _of_arrow(cells, places) for name, cells in self.beside.items()}
        values = _taken(self.rows.values, places)
        table = kept_table(_of_arrow(self.table, places), values, self.schema, own, beside)
        if self.ruled:
            table = self.ruled.kept_beside(table, places)
        return Batch(table, self.times[places], self.numbers[places])


def without_sent_at(table: pa.Table) -> tuple[pa.Table, Floats | None]:
    """A table's own columns, and the times that its sender has put beside them."""
    if table.column_names.count(SENT_AT) != 1:
        return table, None
    return table.drop_columns(SENT_AT), read_numbers(SENT_AT, table[SENT_AT])


def _taken(values: Floats, places: Places) -> Floats:
    """Some rows of a matrix. If its columns are contiguous, they stay so."""
    if isinstance(places, slice) or values.flags.c_contiguous:
        return values[places]
    return values.T.take(places, axis=1).T


def _of_arrow(cells: pa.Table | pa.Array, places: Places) -> pa.Table | pa.Array:
    return cells[places] if isinstance(places, slice) else cells.take(places)


def _beside(
    table: pa.Table, rows: Rows, schema: Manifest, faults: Faults | None
) -> dict[str, pa.Array]:
    """The ids, versions, labels and outcomes that came. With `faults`, a bad cell is missing."""
    if faults is None:
        check_probabilities(rows.values, schema)
    else:
        for name, bad in improbable(rows.values, schema).items():
            rows.values[bad, schema.groups[name][0]] = np.nan
            faults.note(name, optional_column(table, name, schema), bad)
    found = {}
    if schema.id and (ids := optional_column(table, schema.id, schema)) is not None:
        found[schema.id] = spelled_ids(schema.id, ids)
    if (versions := optional_column(table, schema.model_version, schema)) is not None:
        found[str(schema.model_version)] = spelled_versions(str(schema.model_version), versions)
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


def _own_column(name: str, column: pa.ChunkedArray) -> pa.Array:
    """A column that may be a version's own. Of lists, only which rows have one is kept."""
    if (cells := keepable(name, column)) is not None:
        return without_gaps(cells)
    return pa.array(np.ones(len(column), bool), mask=np.asarray(column.is_null()))


def _in_calendar(name: str, times: Times) -> Floats:
    outside = (times.seconds < YEARS_2_TO_9998[0]) | (times.seconds > YEARS_2_TO_9998[1])
    if outside.any():
        problem = "the time is outside the calendar; correct it or remove the row"
        raise cell_error(name, int(outside.argmax()), problem)
    return times.seconds
