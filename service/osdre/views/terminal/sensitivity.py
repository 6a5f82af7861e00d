"""A backtest's planted faults, for a terminal."""

from collections.abc import Sequence

from rich import box
from rich.table import Column, Table
from rich.text import Text

from osdre.schemas.backtests import Sensitivity
from osdre.views.sensitivity import summary, weakest_first
from osdre.views.terminal.text import literal_console, printable

_MOST_LINES = 50


def print_sensitivity(found: Sequence[Sensitivity]) -> None:
    """A line for each fault that was missed at least once."""
    if not found:
        return
    console = literal_console()
    console.print(summary(found), soft_wrap=True)
    faults = (each for own in weakest_first(found).values() for each in own)
    missed = [each for each in faults if each.caught < each.tried]
    if missed:
        console.print(_table(missed[:_MOST_LINES]))
    more = f"{len(missed) - _MOST_LINES:,} more were missed. " * (len(missed) > _MOST_LINES)
    console.print(f"{more}--json and --html list every fault.", soft_wrap=True)


def _table(missed: list[Sensitivity]) -> Table:
    column, fault = Column("Column", overflow="fold"), Column("Missed fault", overflow="fold")
    caught = Column("Caught", justify="right", no_wrap=True)
    table = Table(column, fault, caught, box=box.SIMPLE_HEAD, pad_edge=False)
    named = set()
    for each in missed:
        name = "(whole rows)" if each.column is None else printable(each.column)
        count = Text(f"{each.caught} of {each.tried}", "yellow" if each.caught else "red")
        table.add_row("" if each.column in named else name, printable(each.fault), count)
        named.add(each.column)
    return table
