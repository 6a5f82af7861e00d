"""Questions about a monitor's retained rows."""

from collections.abc import Callable, Sequence

import pyarrow as pa

from osdre.drift.reweighting.weights import MIN_CURRENT_ROWS, Weights
from osdre.engine import Engine
from osdre.errors import BusyError, InputError, NotFoundError
from osdre.monitors.service import Monitors
from osdre.records import RowPage
from osdre.tables import Rows
from osdre.tables.limits import MAX_BODY_CELLS
from osdre.tables.messages import quoted
from osdre.tables.stacking import stack

_MOST_ROWS, _LEAST_ROWS = 20_000, 200
"""Of current traffic. An alarm can come a few rows after its change, and those are too few."""


def weights_toward(
    monitors: Monitors, name: str, read: Callable[[Engine], Rows], last_rows: int | None
) -> Weights:
    """Unless `last_rows` says otherwise, an open alarm's change is where current traffic begins."""
    monitor, engine = monitors.get(name), monitors.engine(name)
    if last_rows is None:
        began = monitor.open_alarm.change_row if monitor.open_alarm else 0
        last_rows = min(max(monitor.rows_seen - began, _LEAST_ROWS), _MOST_ROWS)
    current = monitors.latest(name, min(last_rows, MAX_BODY_CELLS // len(engine.manifest.columns)))
    if monitors.get(name).version != engine.bundle.version:
        raise BusyError("the monitor has just changed its model; try again")
    if len(current) < MIN_CURRENT_ROWS:
        raise InputError(
            f"weights need at least {MIN_CURRENT_ROWS} retained rows, and the monitor "
            f"{quoted(name)} has {len(current)} under its present model; send it more, or raise "
            "retain_rows",
            code="too_few_rows",
        )
    return engine.weights(read(engine), current)


def rows_numbered(monitors: Monitors, name: str, numbers: Sequence[int]) -> pa.Table:
    """Retained rows, in the order of `numbers`."""
    found: dict[int, pa.Table] = {}
    while left := sorted(set(numbers) - found.keys()):
        page = RowPage(after=left[0] - 1, limit=min(left[-1] + 1 - left[0], _MOST_ROWS))
        table, shown, _ = monitors.rows(name, page)
        if left[0] not in shown:
            raise NotFoundError(
                f"the monitor {quoted(name)} does not retain row {left[0]:,}; it keeps as many of "
                "the latest rows as retain_rows says",
                code="unknown_row",
            )
        found |= {row: table.take([shown.index(row)]) for row in left if row in shown}
    return stack([found[row] for row in numbers]).combine_chunks()
