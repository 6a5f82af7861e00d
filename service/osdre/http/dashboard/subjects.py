"""What the page shows of one window or alarm: what moved, the rows to blame, and distributions."""

from functools import reduce
from operator import add
from typing import Literal

from osdre.engines.engine import Engine
from osdre.errors import NotFoundError
from osdre.monitors.queries import retained_among
from osdre.monitors.service import Monitors
from osdre.monitors.store import tables
from osdre.monitors.store.repository import Repository
from osdre.schemas.monitors import Alarm, Page, Window
from osdre.snapshots.brief import Json
from osdre.snapshots.distribution import distribution
from osdre.snapshots.excerpts import excerpt
from osdre.snapshots.histograms import Counts
from osdre.tables.convert.stacking import stack

Kind = Literal["window", "alarm"]

_CURRENT_ROWS = 1000
"""The latest windows are added up to about this many, since a short one is mostly noise."""
_MAX_WINDOWS = 50


def blame(monitors: Monitors, name: str, kind: Kind, row: int) -> Json:
    """Of the window that starts at `row`, or the alarm that it raised."""
    record, since = monitors.read(name, lambda it: (_record(it, kind, row), it.state.baseline_row))
    # What leads in a window without drift is noise.
    is_calm = isinstance(record, Window) and not record.drifted
    moved = [column for column in record.columns if column.change and not is_calm]
    found = retained_among(monitors, name, record.blamed_rows)
    numbers = [number for number in record.blamed_rows if number in found]
    rows = stack([found[number] for number in numbers]) if numbers else None
    return {
        "record": record.model_copy(update={"columns": moved}),
        "earlier_model": row < since,
        "rows": rows and excerpt(rows, numbers, [column.name for column in moved]),
    }


def compared(
    repository: Repository, engine: Engine, column: str | None, kind: Kind | None, row: int
) -> Json:
    """A column of a window, an alarm or else the latest rows, beside the reference of that time."""
    record = _record(repository, kind, row) if kind else None
    counts = _stored(repository, record)
    binnings = repository.archive.binnings(counts.version) if counts else engine.histograms.binnings
    counts = counts or _retained(repository, engine, record)
    names = [bins.column for bins in binnings]
    leading = record or repository.state.last_window
    wanted = [column, *(each.name for each in (leading.columns if leading else ()) if each.change)]
    wanted += [name for name in names if name not in engine.manifest.given]
    i = next((names.index(each) for each in wanted if each in names), 0)
    drawn = None
    if counts:
        unseen = counts.unseen.get(names[i], ()), counts.least_unseen.get(names[i], 0)
        drawn = distribution(binnings[i], counts.columns[i], *unseen)
    return {"columns": names, "column": names[i], "distribution": drawn}


def _record(repository: Repository, kind: Kind, row: int) -> Window | Alarm:
    table = tables.windows if kind == "window" else tables.alarms
    if not (found := repository.records(table, Page(limit=1), [row])[0]):
        raise NotFoundError(f"there is no {kind} at row {row:,}")
    return (Window if kind == "window" else Alarm).model_validate_json(found[0])


def _stored(repository: Repository, record: Window | Alarm | None) -> Counts | None:
    """An alarm has the rows that raised it, and the windows that began while it was open."""
    archive, last = repository.archive, repository.state.rows_seen
    if isinstance(record, Window):
        found = archive.counts(tables.windows, range(record.start_row, record.end_row))
    elif record:
        end = last if record.resolved_row is None else archive.window_at(record.resolved_row - 1)
        found = archive.counts(tables.alarms, range(record.row, record.row + 1))
        found += archive.counts(tables.windows, range(record.row + 1, end or 0), _MAX_WINDOWS)
    else:
        start = archive.window_at(repository.state.open_row - _CURRENT_ROWS) or 0
        start = max(start, archive.window_at(last, back=_MAX_WINDOWS - 1) or 0)
        found = archive.counts(tables.windows, range(start, last), _MAX_WINDOWS)[::-1]
    alike = [each for each in found if each.version == found[0].version]
    return reduce(add, alike) if alike else None


def _retained(
    repository: Repository, engine: Engine, record: Window | Alarm | None
) -> Counts | None:
    """For the rows before a first window, and for what an earlier release recorded."""
    state = repository.state
    start, end = state.rows_seen - _CURRENT_ROWS, state.rows_seen
    if isinstance(record, Window):
        start, end = record.start_row, record.end_row
    elif record:
        start, end = record.change_row, record.row + 1
    start = max(start, end - 20 * _CURRENT_ROWS, state.retained_row, state.baseline_row)
    if start >= end or state.version != engine.bundle.version:
        return None
    return engine.histograms(repository.rows(start, end).bound(engine.manifest))
