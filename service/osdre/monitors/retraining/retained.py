"""A monitor's retained rows, as one side of a training."""

import logging
from bisect import bisect_left
from dataclasses import dataclass

import pyarrow as pa

from osdre.client import Client, monitor_schema, rows_after, rows_before, windows_before
from osdre.errors import BusyError, InputError
from osdre.model.manifest import Manifest
from osdre.monitors.retraining.remote import Address, find_monitor
from osdre.schemas.drift import MIN_REFERENCE_ROWS
from osdre.schemas.monitors import Alarm, Monitor, Window
from osdre.tables import bind
from osdre.tables.messages import quoted

MIN_ROWS = {"target": (50, 50), "reference": (MIN_REFERENCE_ROWS[False], MIN_REFERENCE_ROWS[True])}
"""Of independent and of ordered rows: what training needs, and what calibrates a baseline."""
_PROBED_ROWS = 200
"""Rows that came under one model all have the same columns, so a few speak for the rest."""

logger = logging.getLogger("osdre")


@dataclass(frozen=True)
class Retained:
    """Rows fetched from a monitor, with the monitor and its model as they then were."""

    monitor: Monitor
    model: Manifest
    table: pa.Table
    """The model's columns, and its time column if every row came with a time."""
    start: int
    """The first row that was asked for."""

    def check_enough(self, side: str, ordered: bool) -> None:
        monitor, needed = self.monitor, MIN_ROWS[side][ordered]
        if len(self.table) >= needed:
            return
        since = f" from row {self.start:,} on" if self.start else ""
        remedy = "send it more"
        if monitor.retain_rows < needed:
            remedy = f"raise its retain_rows from {monitor.retain_rows}, and send it more"
        raise InputError(
            f"the {side} needs at least {needed} rows, and the monitor {quoted(monitor.name)} "
            f"retains {len(self.table)}{since}; {remedy}",
            code="too_few_rows",
        )


def fetch(address: Address, side: str, since_change: bool) -> Retained:
    """The rows that `address` names, with notices of which they are and of what lies in them."""
    monitor, name = find_monitor(address.service, address.name), address.name
    with Client(address.service) as client:
        model, alarms = monitor_schema(client, name), client.alarms(name)
        start = max(address.after + 1, _last_change(name, alarms) if since_change else 0)
        table, span = rows_after(client, name, start - 1)
        windows = _windows_since(client, monitor, span.start) if span else []
        readable = _first_readable(client, name, model, span, _suspects(windows, monitor, span))
        if readable > span.start:
            start = readable
            logger.warning(
                f"rows before {start:,} are left out: they came under an earlier model, with "
                "other columns"
            )
            table, span = rows_after(client, name, start - 1)
        if client.monitor(name).version != monitor.version:
            raise BusyError("the monitor has just changed its model; try again")
    if span:
        logger.info(
            f"The {side} is {len(table):,} rows of the monitor {quoted(name)}, from row "
            f"{span[0]:,} to row {span[-1]:,}."
        )
        _warn_of_changes(alarms, span, _calm_rows(windows, monitor))
    return Retained(monitor, model, _own_columns(table, model), start)


def _last_change(name: str, alarms: list[Alarm]) -> int:
    if not alarms:
        raise InputError(
            f"--since-change needs an alarm, and the monitor {quoted(name)} has raised none; "
            "leave it out, or add ?after=ROW to the address"
        )
    return alarms[-1].change_row


def _windows_since(client: Client, monitor: Monitor, row: int) -> list[Window]:
    """The windows that have rows from `row` on, and one before those. The latest is first."""
    found = []
    for window in windows_before(client, monitor.name, monitor.rows_seen):
        found.append(window)
        if window.end_row <= row:
            break
    return found


def _suspects(windows: list[Window], monitor: Monitor, span: range) -> set[int]:
    """Rows that may have come under another model than the present one.

    A window that is open at a move is judged under the new model, so windows show only roughly
    where a move was, and none shows a model that judged no window.
    """
    found = {span.start, span.start + _PROBED_ROWS - 1}
    later_version = monitor.version
    for window in windows:
        if window.version != later_version:
            found |= {window.start_row, window.end_row - 1, window.end_row}
        later_version = window.version
    return {row for row in found if row in span}


def _first_readable(
    client: Client, name: str, model: Manifest, span: range, suspects: set[int]
) -> int:
    """The row from which on the model can read the rows. It is sought after the last bad suspect.

    Stacked with later rows, a column that earlier ones lack would seem missing. So the rows are
    probed in small pages, and a page with none of the later ones shows what it lacks.
    """

    def fits(end: int, count: int = _PROBED_ROWS) -> bool:
        count = min(count, end - span.start)
        page = rows_before(client, name, end, count)
        while not len(page) and count < end - span.start:  # replaced rows leave a gap
            count = min(2 * count, end - span.start)
            page = rows_before(client, name, end, count)
        try:
            bind(page, model)
        except InputError:
            return False
        return True

    misfit = next((row for row in sorted(suspects, reverse=True) if not fits(row + 1)), None)
    if misfit is None:
        return span.start
    later = range(misfit + 2, span.stop + 1)
    end = misfit + 1 + bisect_left(later, True, key=fits)
    # One cell of the wrong type spoils a page, so the last rows of this one may be sound.
    counts = range(1, min(_PROBED_ROWS, end - span.start))
    return end - bisect_left(counts, True, key=lambda count: not fits(end, count))


def _calm_rows(windows: list[Window], monitor: Monitor) -> set[int]:
    """Where windows without drift end, except those beside a change of model."""
    versions = [monitor.version, *(window.version for window in windows)]
    return {
        window.end_row
        for later, window, earlier in zip(versions, windows, versions[2:], strict=False)
        if later == window.version == earlier and not window.drifted
    }


def _warn_of_changes(alarms: list[Alarm], span: range, calm_rows: set[int]) -> None:
    if inside := [alarm.change_row for alarm in alarms if alarm.change_row in span[1:]]:
        which = "an alarm's change" if len(inside) == 1 else f"the last of {len(inside)} changes"
        logger.warning(
            f"{which} lies among them, at row {inside[-1]:,}, so they mix traffic from before and "
            f"after it; for the latter alone, add --since-change, or ?after={inside[-1] - 1} to "
            "the address"
        )
    # A change of model resolves an alarm too, though the stream goes on as it was.
    ended = calm_rows.intersection(alarm.resolved_row for alarm in alarms)
    if (row := max(ended, default=0)) > span.start:
        logger.warning(
            f"the stream was normal again by row {row:,}, so they hold a drift that has passed"
        )


def _own_columns(table: pa.Table, model: Manifest) -> pa.Table:
    """Without those that only an earlier model read."""
    if not len(table):
        return pa.table({name: [] for name in [*model.groups, model.time] if name is not None})
    names = [*model.groups, *(name for name in table.column_names if name == model.model_version)]
    if model.time in table.column_names and not table[model.time].null_count:
        names.append(model.time)
    return table.select(names)
