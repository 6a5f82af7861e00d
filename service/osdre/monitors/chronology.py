"""A table of any size, oldest row first."""

import tempfile
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa

from osdre.arrays import Floats, forward_filled
from osdre.errors import OsdreError
from osdre.model.manifest import Manifest
from osdre.monitors.intake import Intake
from osdre.monitors.windows.cutting import MAX_WINDOWS_PER_BATCH
from osdre.profiles.batch import Batch
from osdre.profiles.periods import Periods
from osdre.schemas.monitors import MonitorSettings
from osdre.tables.convert.calendar import DAY
from osdre.tables.convert.times import parse_times
from osdre.tables.names import is_among, locate_one
from osdre.tables.nested.marks import KEY, with_name_only
from osdre.tables.read.sources import Source
from osdre.tables.read.spark import Distributed

_RUN_BYTES = 64 * 2**20
"""About so much is sorted in memory at once."""
_MARK_BYTES = _RUN_BYTES // 64
"""One time is noted for so many bytes, to cut the table into runs by."""


class OutOfOrderError(Exception):
    """A piece of a table has rows of a period that earlier ones had passed, or of very many."""


def in_order(source: Source, schema: Manifest, settings: MonitorSettings) -> Iterator[pa.Table]:
    """All rows are read before the first is given, so that a bad one stops a run at its start."""
    if source.small is not None:
        return iter([_sorted(_Reader(schema, settings)(source.small))])
    day_first = order_of_dates(source, schema)
    marks, is_sorted, latest = [], True, -np.inf
    for batch in filter(len, source.each(_Reader(schema, settings, day_first))):
        times = batch.times
        is_sorted &= bool(times[0] >= latest and (times[1:] >= times[:-1]).all())
        step, latest = max(len(batch) * _MARK_BYTES // max(batch.table.nbytes, 1), 1), times[-1]
        marks.append(np.sort(times)[::step].copy())
    batches = source.each(_Reader(schema, settings, day_first))
    if is_sorted:
        return (batch.table for batch in batches)
    cuts = np.sort(np.concatenate(marks))[:: _RUN_BYTES // _MARK_BYTES]
    return _sorted_on_disk(batches, np.unique(cuts))


def in_order_of_periods(
    source: Source, schema: Manifest, settings: MonitorSettings
) -> Iterator[Intake]:
    """A table's rows in one pass, if it is small, or its pieces follow one another in time.

    Otherwise it raises `OutOfOrderError`, when it gets there.
    """
    periods = Periods(settings.window_seconds or DAY, settings.timezone)
    if source.small is not None:
        table = _sorted(_Reader(schema, settings)(source.small))
        for start in range(0, len(table), MAX_WINDOWS_PER_BATCH):
            yield Intake.of(table.slice(start, MAX_WINDOWS_PER_BATCH), schema, settings)
        return
    day_first, latest = order_of_dates(source, schema), -np.inf
    for intake in source.each(lambda piece: Intake.of(piece, schema, settings, day_first)):
        if not np.isnan(intake.times).all():
            first, last = (
                periods.number(float(end(intake.times))) for end in (np.nanmin, np.nanmax)
            )
            if first < latest or last - first >= MAX_WINDOWS_PER_BATCH:
                raise OutOfOrderError
            latest = last
        yield intake


def order_of_dates(source: Source, schema: Manifest) -> bool | None:
    """The order of dates such as 01/12/2024, which the first pieces may leave in doubt."""
    if not schema.time or schema.day_first is not None:
        return None

    def order(piece: pa.Table, _: object = None) -> list[bool | None]:
        """Nothing, if the piece cannot be read by itself."""
        with suppress(OsdreError):
            return [parse_times(piece, str(schema.time), schema.time_unit).day_first]
        return []

    if isinstance(source, Distributed):  # whose pieces are not to come to the driver
        found = [] if source.has_timestamps(schema.time) else source.total(order)
        return next((each for each in found if each is not None), None)
    return next(chain.from_iterable(map(order, source.pieces())), None)


class _Reader:
    """Checks pieces, one after another. A row without a time takes that of the one before it."""

    def __init__(
        self, schema: Manifest, settings: MonitorSettings, day_first: bool | None = None
    ) -> None:
        self._schema, self._settings, self._last = schema, settings, -np.inf
        self._day_first = day_first

    def __call__(self, table: pa.Table) -> Batch:
        schema = self._schema
        intake = Intake.of(table, schema, self._settings, self._day_first)
        checked, times = intake.whole.table, np.r_[self._last, intake.times]
        # The monitor is to see bad cells and report them, and its rules the cells as they came.
        if self._settings.on_bad_rows == "keep" or intake.ruled:
            checked = table.take(intake.places)
            if schema.time and len(table) and is_among(schema.time, table.column_names):
                position = locate_one(schema.time, table.column_names)
                checked = checked.set_column(position, schema.time, intake.whole.table[schema.time])
        else:
            for name in dict.fromkeys(intake.extra):  # of these it needs only the names
                has = intake.faults.keys.get(name)
                if name in intake.beside:  # but this may be a version's own
                    cells = checked[name]
                    field = pa.field(name, cells.type, metadata=None if has is None else KEY)
                    checked = checked.drop_columns(name).append_column(field, cells)
                else:
                    own = None if has is None else has[intake.places]
                    checked = with_name_only(checked, name, own)
        times = forward_filled(times)
        self._last, self._day_first = times[-1], intake.day_first
        return Batch(checked, times[1:], intake.numbers)


def _sorted(batch: Batch) -> pa.Table:
    return batch.table.take(np.argsort(batch.times, kind="stable"))


def _sorted_on_disk(batches: Iterator[Batch], cuts: Floats) -> Iterator[pa.Table]:
    """A distribution sort. The rows at a cut, however many, are a run that needs no sorting."""
    with tempfile.TemporaryDirectory(prefix="osdre-") as folder:
        files = [Path(folder, str(run)) for run in range(2 * len(cuts) + 1)]
        for batch in batches:
            runs = cuts.searchsorted(batch.times) + cuts.searchsorted(batch.times, "right")
            order = np.argsort(runs, kind="stable")
            found, starts = np.unique(runs[order], return_index=True)
            for run, places in zip(found, np.split(order, starts[1:]), strict=False):
                _append(files[run], batch.take(places))
        for run, file in enumerate(files):
            if run % 2:
                yield from (batch.table for batch in _read(file))
            elif file.exists():
                yield _sorted(Batch.join(list(_read(file))))
            file.unlink(missing_ok=True)


def _append(file: Path, batch: Batch) -> None:
    """Each batch is an Arrow stream of its own, since a file's pieces may differ in their types."""
    with file.open("ab") as stream:
        stream.write(batch.pack())


def _read(file: Path) -> Iterator[Batch]:
    """The batches that `_append` has written, in that order."""
    if not file.exists():
        return
    with pa.OSFile(str(file)) as stream:
        while stream.tell() < stream.size():
            yield Batch.unpack(stream)
