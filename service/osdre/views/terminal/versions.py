"""The versions of a watched model, side by side, for a terminal."""

from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Column, Table

from osdre.schemas.drift import Performance, VersionDrift
from osdre.views.terminal.performance import figure
from osdre.views.terminal.text import printable


def print_versions(console: Console, versions: Sequence[VersionDrift]) -> None:
    if not versions:
        return
    metrics = list(dict.fromkeys(name for each in versions for name in each.performance))
    heads = ["Rows", "KL", *["Labels"] * bool(metrics), *metrics]
    columns = (Column(head, justify="right") for head in heads)
    table = Table("Version", *columns, box=box.SIMPLE_HEAD, pad_edge=False, padding=(0, 0, 0, 1))
    for each in versions:
        cells = [f"{each.rows:,}", "" if each.kl is None else f"{each.kl:.3f}"]
        if metrics:
            labels = max((metric.labelled_rows for metric in each.performance.values()), default=0)
            cells += [f"{labels:,}", *(_metric(each.performance.get(name)) for name in metrics)]
        table.add_row(printable(each.value), *cells)
    console.print(table)
    for each in versions:
        for column in each.columns:
            if column.change:
                line = f"In version {each.value}, {column.name}: {column.change}"
                console.print(printable(line), soft_wrap=True)


def _metric(metric: Performance | None) -> str:
    """The metric on the labels or, without any, its estimate."""
    if metric is None or (metric.realised is None and metric.estimate is None):
        return ""
    return f"~{figure(metric.estimate)}" if metric.realised is None else figure(metric.realised)
