"""The command that finds where a file's rows changed, and its report for a person."""

from pathlib import Path
from typing import Annotated

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text
from typer import Option

from osdre.changepoints.find import find_changepoints
from osdre.changepoints.sequence import with_time
from osdre.cli.options import Decimal, Encoding, Json, Ordered, TableFile, Time
from osdre.cli.terminal import printable
from osdre.model.bundle import Bundle
from osdre.schemas.changepoints import ChangePoint, ChangePoints
from osdre.tables import read_file

_NAMED_COLUMNS = 3
_SMALLEST_P = 1e-4


def changepoints(
    file: TableFile,
    model: Annotated[
        Path | None,
        Option(
            "--model", metavar="MODEL", help="A bundle's folder, whose columns and order are used."
        ),
    ] = None,
    time: Time = None,
    ordered: Ordered = False,
    json: Json = False,
    encoding: Encoding = "utf-8",
    decimal: Decimal = None,
) -> None:
    """Find the rows at which a file's distribution changed, and the columns that moved."""
    schema = None if model is None else Bundle.load(model).manifest
    table = read_file(file, schema and with_time(schema, time), encoding=encoding, decimal=decimal)
    result = find_changepoints(table, schema, time=time, ordered=ordered)
    if json:
        print(result.model_dump_json(ensure_ascii=True))
    else:
        _print_report(result)


def _print_report(result: ChangePoints) -> None:
    console = Console(markup=False, emoji=False, highlight=False)
    count = len(result.changepoints)
    verdict = f"{count or 'No'} change point{'s' * (count != 1)}"
    rows = f" in {result.rows:,} {'ordered ' * result.ordered}rows"
    console.print(Text.assemble((verdict, "bold red" if count else "bold green"), rows))
    if count:
        console.print(_table(result.changepoints))
    for warning in result.warnings:
        console.print(f"Note: {printable(warning)}", soft_wrap=True)


def _table(points: list[ChangePoint]) -> Table:
    timed = points[0].time is not None
    row, kl, p = (Column(name, justify="right", no_wrap=True) for name in ("Row", "KL", "p"))
    columns = Column("Columns that moved (KL)", overflow="fold")
    headers = [row, *[Column("Time", no_wrap=True)] * timed, kl, p, columns]
    table = Table(*headers, box=box.SIMPLE_HEAD, pad_edge=False)
    for point in points:
        table.add_row(
            f"{point.row:,}",
            *[printable(str(point.time))] * timed,
            f"{point.kl:.2f}",
            f"{point.p_value:.4f}" if point.p_value >= _SMALLEST_P else f"< {_SMALLEST_P}",
            _moved(point),
        )
    return table


def _moved(point: ChangePoint) -> str:
    named = [f"{printable(c.name)} ({c.kl:.2f})" for c in point.columns[:_NAMED_COLUMNS]]
    rest = len(point.columns) - len(named)
    return ", ".join(named) + (f" and {rest} more" if rest else "")
