"""Questions about a monitor's retained rows."""

from collections.abc import Callable, Sequence

import pyarrow as pa

from osdre.engines.engine import Engine
from osdre.errors import BusyError, InputError, NotFoundError
from osdre.monitors.service import Monitors
from osdre.reweighting.weights import MIN_CURRENT_ROWS, Weights
from osdre.schemas.monitors import RowPage
from osdre.tables import Rows
from osdre.tables.convert.stacking import stack
from osdre.tables.limits import MAX_BODY_CELLS
from osdre.tables.messages import quoted

_MOST_ROWS = 20_000


def weights_toward(
    monitors: Monitors, name: str, read: Callable[[Engine], Rows], last_rows: int | None
) -> Weights:
    """Unless `last_rows` says otherwise, an open alarm's change is where current traffic begins."""
    monitor, engine = monitors.get(name), monitors.engine(name)
    changed = monitor.rows_seen - (monitor.open_alarm.change_row if monitor.open_alarm else 0)
    wanted = last_rows or min(max(changed, MIN_CURRENT_ROWS), _MOST_ROWS)
    current = monitors.latest(name, min(wanted, MAX_BODY_CELLS // len(engine.manifest.columns)))
    if monitors.get(name).version != engine.bundle.version:
        raise BusyError("the monitor has just changed its model; try again")
    if len(current) < MIN_CURRENT_ROWS:
        raise InputError(
            f"weights need at least {MIN_CURRENT_ROWS} retained rows, and the monitor "
            f"{quoted(name)} has {len(current)} under its present model; send it more, or raise "
            "retain_rows",
            code="too_few_rows",
        )
    result = engine.weights(read(engine), current)
    if monitor.open_alarm and changed < len(current):
        result.warnings.append(
            f"only {changed:,} of the {len(current):,} current rows came after the alarm's change"
        )
    return result


def rows_numbered(monitors: Monitors, name: str, numbers: Sequence[int]) -> pa.Table:
    """Retained rows, in the order of `numbers`."""
    found = retained_among(monitors, name, numbers)
    if gone := [row for row in numbers if row not in found]:
        raise NotFoundError(
            f"the monitor {quoted(name)} does not retain row {max(gone):,}; it keeps as many of "
            "the latest rows as retain_rows says",
            code="unknown_row",
        )
    return stack([found[row] for row in numbers]).combine_chunks()


def retained_among(monitors: Monitors, name: str, numbers: Sequence[int]) -> dict[int, pa.Table]:
    """Read from the latest back, since the oldest rows are forgotten first."""
    found: dict[int, pa.Table] = {}
    left = set(numbers)
    while left:
        span = min(max(left) + 1 - min(left), _MOST_ROWS)
        page = RowPage(after=max(left) + 1, limit=span, order="desc")
        table, shown, more = monitors.rows(name, page)
        found |= {row: table.take([place]) for place, row in enumerate(shown) if row in left}
        left = {row for row in left if more is not None and row < more}
    return found
