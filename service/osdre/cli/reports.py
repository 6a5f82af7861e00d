"""Results laid out for a person."""

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from osdre.cli.terminal import printable
from osdre.drift.result import Drift

_MAX_COLUMNS = 20
_BAR_CELLS = 24
_SMALLEST_FULL_BAR = 0.1
"""In nats, so that noise does not draw long bars."""


def print_drift(drift: Drift, alpha: float) -> None:
    console = Console(markup=False, emoji=False, highlight=False)
    low, high = drift.kl_interval
    p_value = f"p = {drift.p_value:.2g}" if drift.p_value >= 1e-6 else "p < 0.000001"
    if drift.drifted:
        verdict = Text("Drifted", "bold red")
    else:
        aside = ": a real change, but too small to matter" if drift.p_value < alpha else ""
        verdict = Text.assemble(("Not drifted", "bold green"), aside)
    console.print(verdict)
    console.print(
        f"KL {drift.kl:.3f} nats ({low:.3f} to {high:.3f}), {p_value}, {drift.rows:,} rows"
    )
    if drift.mean_log_ratio is not None:
        console.print(f"Mean log-ratio of target to reference {drift.mean_log_ratio:.3f}")

    table = Table("Column", Column("KL", justify="right"), "", box=box.SIMPLE_HEAD, pad_edge=False)
    full = max(drift.columns[0].kl, _SMALLEST_FULL_BAR)
    block = "#" if console.options.ascii_only else "█"
    for column in drift.columns[:_MAX_COLUMNS]:
        bar = block * round(_BAR_CELLS * column.kl / full)
        table.add_row(printable(column.name), f"{column.kl:.3f}", bar)
    if len(drift.columns) > _MAX_COLUMNS:
        table.add_row(f"and {len(drift.columns) - _MAX_COLUMNS} more")
    console.print(table)
    for warning in drift.warnings:
        console.print(f"Note: {printable(warning)}", soft_wrap=True)
