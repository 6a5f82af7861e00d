"""A drift, for a terminal."""

from rich import box
from rich.console import Console
from rich.table import Column, Table

from osdre.model.manifest import Manifest
from osdre.schemas.drift import MIN_WINDOW_ROWS, Drift, SegmentDrift
from osdre.schemas.verdicts import p_value_in_words, verdict_of
from osdre.snapshots.excerpts import for_python
from osdre.tables.names import locate
from osdre.tables.read.samples import Drawn
from osdre.views.terminal.performance import performance_table
from osdre.views.terminal.text import literal_console, print_verdict, printable
from osdre.views.terminal.versions import print_versions

_MAX_COLUMNS = 20
_SHOWN_ROWS, _SHOWN_CELLS, _STATEMENTS = 5, 4, 5
_MAX_SEGMENTS = 10
_BAR_CELLS = 24
_SMALLEST_FULL_BAR = 0.1
"""In nats, so that noise does not draw long bars."""


def print_drift(drift: Drift, alpha: float, rows: Drawn, model: Manifest) -> None:
    console = literal_console()
    segments = [each for each in drift.segments if each.drifted]
    print_verdict(console, verdict_of(drift, alpha=alpha))
    _print_broken_rules(console, drift)
    _print_estimates(console, drift, model)

    table = Table("Column", Column("KL", justify="right"), "", box=box.SIMPLE_HEAD, pad_edge=False)
    full = max(drift.columns[0].kl, _SMALLEST_FULL_BAR)
    block = "#" if console.options.ascii_only else "█"
    for column in drift.columns[:_MAX_COLUMNS]:
        bar = block * round(_BAR_CELLS * column.kl / full)
        table.add_row(printable(column.name), f"{column.kl:.3f}", bar)
    if len(drift.columns) > _MAX_COLUMNS:
        table.add_row(f"and {len(drift.columns) - _MAX_COLUMNS} more")
    console.print(table)
    for column in drift.columns[:_STATEMENTS]:
        if column.change:
            console.print(printable(f"{column.name}: {column.change}"), soft_wrap=True)
    if more := sum(column.kl > 0 for column in drift.columns[_STATEMENTS:]) * drift.drifted:
        console.print(f"and {more:,} more")
    print_versions(console, drift.versions)
    if model.by:
        _print_segments(console, segments, judged=len(drift.segments))
    if drift.blamed_rows:
        console.print("\nRows most typical of the change, counted from 0:")
        console.print(_blamed(drift, rows, model))
    for warning in drift.warnings:
        console.print(f"Note: {printable(warning)}", soft_wrap=True)


def _print_broken_rules(console: Console, drift: Drift) -> None:
    if (
        len(drift.broken_rules) == 1
        and drift.broken_rules[0].change == drift.broken_rules[0].summary
    ):
        return  # the verdict has said it all
    for broken in drift.broken_rules:
        console.print(f"Broken: {printable(broken.change)}", soft_wrap=True)


def _print_estimates(console: Console, drift: Drift, model: Manifest) -> None:
    if drift.context_kl is not None:
        given = printable(", ".join(model.given))
        console.print(f"That is given {given}, whose own KL is {drift.context_kl:.3f} nats")
    if drift.performance:
        console.print(performance_table(drift.performance))
    if drift.mean_log_ratio is not None:
        console.print(f"Mean log-ratio of target to reference {drift.mean_log_ratio:.3f}")
    for outcome in model.outcomes:
        found, name = drift.outcomes[outcome.name], outcome.name
        subject = f"Share of {name} = {outcome.label}" if outcome.label else f"Mean of {name}"
        console.print(
            "{}: {:.4g} in the reference, about {:.4g} here ({:.4g} to {:.4g})".format(
                printable(subject), found.reference, found.estimate, *found.interval
            ),
            soft_wrap=True,
        )


def _print_segments(console: Console, drifted: list[SegmentDrift], judged: int) -> None:
    if not judged:
        console.print(f"\nNo segment has the {MIN_WINDOW_ROWS} rows that it needs to be judged.")
        return
    console.print(f"\nSegments that have drifted: {len(drifted) or 'none'} of {judged}")
    for each in drifted[:_MAX_SEGMENTS]:
        figures = f"KL {each.kl:.3f} nats, {p_value_in_words(each.p_value)}, {each.rows:,} rows"
        lines = [f"  {each.column} {each.value}: {figures}"]
        lines += [f"    {column.name}: {column.change}" for column in each.columns if column.change]
        console.print("\n".join(map(printable, lines)), soft_wrap=True)
    if len(drifted) > _MAX_SEGMENTS:
        console.print(f"  and {len(drifted) - _MAX_SEGMENTS} more")


def _blamed(drift: Drift, rows: Drawn, model: Manifest) -> Table:
    """The first few, in the columns that have moved and in those that may name a row."""
    scalars = model.groups.keys() - model.lists.keys()
    header = [name.strip() for name in rows.table.column_names]
    names = [column.name for column in drift.columns if column.change and column.name in scalars]
    left_out = sorted(model.left_out, key=lambda name: name != model.id)
    naming = [*list(model.texts)[:1], *(name for name in left_out if header.count(name) == 1)]
    names = list(dict.fromkeys([*names[:_SHOWN_CELLS], *naming[:2]]))
    names = names or [c.name for c in drift.columns if c.name in scalars][:_SHOWN_CELLS]
    columns = [
        for_python(rows.table.column(i))
        for i in locate(names, header, known=[*scalars, *model.left_out])
    ]
    table = Table("Row", *map(printable, names), box=box.SIMPLE_HEAD, pad_edge=False)
    for row in drift.blamed_rows[:_SHOWN_ROWS]:
        cells = (column[int(rows.numbers.searchsorted(row))].as_py() for column in columns)
        table.add_row(
            str(row), *("" if cell is None else printable(str(cell)[:80]) for cell in cells)
        )
    return table
