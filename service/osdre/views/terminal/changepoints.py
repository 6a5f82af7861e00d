"""Change points, for a terminal."""

from rich import box
from rich.table import Column, Table

from osdre.schemas.changepoints import ChangePoint, ChangePoints
from osdre.schemas.verdicts import p_value_figure, verdict_of
from osdre.views.terminal.text import literal_console, print_verdict, printable

_NAMED_COLUMNS = 3


def print_changepoints(result: ChangePoints) -> None:
    console = literal_console()
    print_verdict(console, verdict_of(result))
    if result.changepoints:
        console.print(_table(result.changepoints))
    for warning in result.warnings:
        console.print(f"Note: {printable(warning)}", soft_wrap=True)


def _table(points: list[ChangePoint]) -> Table:
    timed = points[0].time is not None
    row, kl, p = (Column(name, justify="right", no_wrap=True) for name in ("Row", "KL", "p"))
    columns = Column("Columns that moved (KL)", overflow="fold")
    headers = [
        row,
        *[Column("Time", no_wrap=True)] * timed,
        Column("Kind", no_wrap=True),
        kl,
        p,
        columns,
    ]
    table = Table(*headers, box=box.SIMPLE_HEAD, pad_edge=False)
    for point in points:
        table.add_row(
            f"{point.row:,}",
            *[printable(str(point.time))] * timed,
            point.kind,
            f"{point.kl:.2f}",
            p_value_figure(point.p_value),
            _moved(point),
        )
    return table


def _moved(point: ChangePoint) -> str:
    named = [f"{printable(c.name)} ({c.kl:.2f})" for c in point.columns[:_NAMED_COLUMNS]]
    rest = len(point.columns) - len(named)
    return ", ".join(named) + (f" and {rest} more" if rest else "")
