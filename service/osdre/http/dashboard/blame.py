"""The rows that a window or an alarm blames, cut down to what a page can show."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal

import pyarrow as pa
from pydantic import BaseModel

from osdre.errors import NotFoundError
from osdre.monitors.queries import retained_among
from osdre.monitors.service import Monitors
from osdre.schemas.drift import ColumnDrift
from osdre.schemas.monitors import Alarm, Page, Window
from osdre.tables.messages import quoted

Kind = Literal["window", "alarm"]

_MAX_COLUMNS = 30
"""A model may have thousands, and those that moved come first."""
_MAX_LETTERS = 200
_LIST_HEAD = 3


class ListCell(BaseModel, frozen=True):
    """The first elements of a list, and how many it has."""

    head: list[float | None]
    length: int


Cell = float | str | ListCell | None


class Blame(BaseModel, frozen=True):
    """A window or an alarm, with the cells of the rows that it blames."""

    record: Window | Alarm
    """With only the columns that have a statement, and none if it is a window without drift."""
    earlier_model: bool
    columns: list[str]
    more_columns: int
    rows: list[tuple[int, list[Cell]]]
    """The number and the cells of each blamed row that is still retained."""


def blame(monitors: Monitors, name: str, kind: Kind, row: int) -> Blame:
    """Of the window that starts at `row`, or the alarm that it raised."""
    record = _record(monitors, name, kind, row)
    window = record if isinstance(record, Window) else _window_of(monitors, name, row)
    moved = _moved(record)
    found = retained_among(monitors, name, record.blamed_rows)
    stored = next(iter(found.values())).column_names if found else []
    first = [column.name for column in moved if column.name in stored]
    columns = list(dict.fromkeys([*first, *stored]))[:_MAX_COLUMNS]
    return Blame(
        record=record.model_copy(update={"columns": moved}),
        earlier_model=window is not None and window.version != monitors.get(name).version,
        columns=columns,
        more_columns=len(stored) - len(columns),
        rows=[
            (number, [_cell(found[number], column) for column in columns])
            for number in record.blamed_rows
            if number in found
        ],
    )


def _record(monitors: Monitors, name: str, kind: Kind, row: int) -> Window | Alarm:
    page = Page(after=row - 1, limit=1)
    found: Sequence[Window | Alarm] = (
        [one for one in monitors.windows(name, page).windows if one.start_row == row]
        if kind == "window"
        else [one for one in monitors.alarms(name, page).alarms if one.row == row]
    )
    if not found:
        raise NotFoundError(f"the monitor {quoted(name)} has no {kind} at row {row:,}")
    return found[0]


def _window_of(monitors: Monitors, name: str, row: int) -> Window | None:
    """None for the open window, which is always of the present model."""
    page = monitors.windows(name, Page(after=row + 1, limit=1, order="desc"))
    return next((window for window in page.windows if row < window.end_row), None)


def _moved(record: Window | Alarm) -> list[ColumnDrift]:
    if isinstance(record, Window) and not record.drifted:
        return []  # what leads in such a window is noise
    return [column for column in record.columns if column.change]


def _cell(row: pa.Table, column: str) -> Cell:
    value = row[column][0].as_py() if column in row.column_names else None
    if isinstance(value, list):
        return ListCell(head=value[:_LIST_HEAD], length=len(value))
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, str) and len(value) > _MAX_LETTERS:
        return f"{value[:_MAX_LETTERS]}…"
    return value if value is None or isinstance(value, str) else float(value)
