"""What the page shows of one window or alarm: what moved, the rows to blame, and distributions."""

from functools import reduce
from operator import add
from typing import Literal, NamedTuple

import pyarrow as pa

from osdre.engines.engine import Engine
from osdre.errors import NotFoundError
from osdre.http.dashboard.history import bounds_of, history_of
from osdre.monitors.queries import retained_among
from osdre.monitors.service import Monitors
from osdre.monitors.state import State
from osdre.monitors.store import tables
from osdre.monitors.store.history import PLACE_LIMIT, History, Mark
from osdre.monitors.store.repository import Repository
from osdre.profiles.periods import Periods
from osdre.schemas.monitors import Alarm, Page, Window
from osdre.schemas.verdicts import verdict_of
from osdre.snapshots.brief import Json
from osdre.snapshots.distribution import distribution
from osdre.snapshots.excerpts import excerpt
from osdre.snapshots.histograms import Counts
from osdre.tables.convert.stacking import stack

Kind = Literal["window", "period", "alarm"]
"""What a key names: a window by its first row, a window by its start in milliseconds, which holds
when its rows are replaced, or an alarm by the row that raised it."""

_CURRENT_ROWS = 1000
"""The latest windows are added up to about this many, since a short one is mostly noise."""
_MAX_WINDOWS = 50


class Counted(NamedTuple):
    """Some rows in the bins of a distribution."""

    counts: Counts
    is_sample: bool = False


def record_of(repository: Repository, kind: Kind, key: int) -> Window | Alarm:
    if kind == "period":
        mark = History(repository.connection, repository.id, by_time=True).window_at(key)
        if mark is None or mark.place != key:
            raise NotFoundError("no window begins at that time")
        key = mark.row
    table = tables.alarms if kind == "alarm" else tables.windows
    if not (found := repository.records(table, Page(limit=1), [key])[0]):
        raise NotFoundError(f"there is no {kind} at row {key:,}")
    return (Alarm if kind == "alarm" else Window).model_validate_json(found[0])


def name_of(history: History, window: Mark | None) -> str | None:
    """A window's kind and key, as the page's address has them."""
    if window is None:
        return None
    return f"period-{window.place}" if history.by_time else f"window-{window.row}"


def blame(monitors: Monitors, name: str, kind: Kind, key: int) -> Json:
    """What moved in a window or an alarm, and those of its rows to blame that are still kept."""

    def read(repository: Repository) -> tuple[Window | Alarm, State]:
        record = record_of(repository, kind, key)
        if isinstance(record, Window):
            (record,) = repository.with_latest([record])
        return record, repository.state

    record, state = monitors.read(name, read)
    if isinstance(record, Window):
        is_earlier = record.version != state.version
        # What leads in a window without drift is noise.
        moved = [column for column in record.columns if column.change and record.drifted]
    else:
        is_earlier = record.row < state.baseline_row
        moved = [column for column in record.columns if column.change]

    found = retained_among(monitors, name, record.blamed_rows)
    if len(found) < len(record.blamed_rows):
        found = monitors.read(name, lambda it: _in_sample(it, record)) | found
    numbers = [number for number in record.blamed_rows if number in found]
    rows = stack([found[number] for number in numbers]) if numbers else None
    lost = set(record.blamed_rows) - found.keys()
    return {
        "record": record.model_copy(update={"columns": moved}),
        "verdict": verdict_of(record, timezone=state.settings.timezone)._asdict(),
        "earlier_model": is_earlier,
        "rows": rows and excerpt(rows, numbers, [column.name for column in moved]),
        "were_replaced": any(number >= state.retained_row for number in lost),
    }


def compared(
    repository: Repository,
    engine: Engine,
    column: str | None,
    kind: Kind | None,
    key: int,
    end: int | None = None,
) -> Json:
    """A column of a window, an alarm or else the last rows, beside the reference of that time.

    The last rows are those before the place `end`, or the latest.
    """
    record = record_of(repository, kind, key) if kind else None
    counted = _of_record(repository, record) if record else _of_latest(repository, end)
    if counted:
        binnings = repository.archive.binnings(counted.counts.version)
    else:
        binnings = engine.histograms.binnings
        counted = None if record or end is not None else _of_first_rows(repository, engine)
    names = [bins.column for bins in binnings]
    leading = record or repository.state.last_window
    wanted = [column, *(each.name for each in (leading.columns if leading else ()) if each.change)]
    wanted += [name for name in names if name not in engine.manifest.given]
    i = next((names.index(each) for each in wanted if each in names), 0)
    found = {"columns": names, "column": names[i], "distribution": None}
    if counted is None:
        return found
    counts = counted.counts
    unseen = counts.unseen.get(names[i], ()), counts.least_unseen.get(names[i], 0)
    drawn = distribution(binnings[i], counts.columns[i], *unseen)
    is_earlier = counts.version != repository.state.version
    return found | {"distribution": drawn, "is_sample": counted.is_sample, "is_earlier": is_earlier}


def _in_sample(repository: Repository, record: Window | Alarm) -> dict[int, pa.Table]:
    """The rows to blame that their period still holds, as it waits for late ones.

    A large window has many more rows than are retained, so most can only be found there.
    """
    settings = repository.state.settings
    periods = Periods.of(settings)
    if periods is None or not settings.retain_rows:
        return {}
    time = record.start_time if isinstance(record, Window) else record.change_time
    # A window's start is stored to the microsecond, which may be just before its period's.
    number, wanted, found = periods.number(time.timestamp() + 1e-4), set(record.blamed_rows), {}
    for part in repository.periods.profiles(number, 0, float("inf")):
        rows = part.sample.without_answers()
        for place, row in enumerate(rows.numbers.tolist()):
            if row in wanted:
                found[row] = rows.table.take([place])
    return found


def _of_record(repository: Repository, record: Window | Alarm) -> Counted | None:
    """The counts that were stored with a window, or with an alarm of the rows that raised it."""
    if isinstance(record, Window):
        counts = repository.archive.counts(tables.windows, record.start_row)
        return Counted(counts, record.sampled_rows is not None) if counts else None
    counts = repository.archive.counts(tables.alarms, record.row)
    return Counted(counts) if counts else None


def _of_latest(repository: Repository, end: int | None) -> Counted | None:
    """The sum of the last windows before the place `end`, or of the latest."""
    places = range(-PLACE_LIMIT, bounds_of(repository).latest if end is None else end)
    windows = history_of(repository).counted_windows(places, _MAX_WINDOWS)
    found, rows = [], 0
    for window, counts in windows:
        found.append(Counted(counts, window.sampled_rows is not None))
        if (rows := rows + window.rows) >= _CURRENT_ROWS:
            break
    return _total(found)


def _total(parts: list[Counted]) -> Counted | None:
    """The sum of the parts that are in the same bins as the first."""
    alike = [each for each in parts if each.counts.version == parts[0].counts.version]
    if not alike:
        return None
    return Counted(reduce(add, (x.counts for x in alike)), any(x.is_sample for x in alike))


def _of_first_rows(repository: Repository, engine: Engine) -> Counted | None:
    """The latest retained rows of a monitor that has judged no window yet."""
    state = repository.state
    start = max(state.rows_seen - _CURRENT_ROWS, state.retained_row, state.baseline_row)
    if state.version != engine.bundle.version:
        return None
    rows = repository.rows(start, state.rows_seen)
    return Counted(engine.histograms(rows.bound(engine.manifest))) if len(rows) else None
