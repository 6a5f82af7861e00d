"""Incidents and backtests, for a terminal."""

from collections.abc import Sequence
from zoneinfo import ZoneInfo

from rich import box
from rich.table import Column, Table

from osdre.schemas.backtests import Backtest
from osdre.schemas.incidents import Incident
from osdre.schemas.verdicts import verdict_of
from osdre.views.terminal.sensitivity import print_sensitivity
from osdre.views.terminal.text import literal_console, print_verdict, printable

_ENDINGS = {
    "recovered": "",
    "expected": "expected",
    "lasted": "became normal",
    "new_baseline": "new baseline",
    "deleted": "deleted",
}


def print_backtest(result: Backtest, timezone: str | None) -> None:
    """Without a `timezone` the rows have no times, and their numbers are shown."""
    print_verdict(literal_console(), verdict_of(result, timezone=timezone))
    print_incidents(result.incidents, timezone)
    print_sensitivity(result.sensitivity)


def print_incidents(incidents: Sequence[Incident], timezone: str | None) -> None:
    if not incidents:
        return
    began = Column(f"Began ({timezone})" if timezone else "From row", no_wrap=True)
    change = Column("Change", overflow="fold")
    number, kind = Column("Id", justify="right"), Column("Kind", no_wrap=True)
    table = Table(number, began, kind, change, box=box.SIMPLE_HEAD, pad_edge=False)
    for each in incidents:
        local = each.start_time.astimezone(ZoneInfo(timezone or "UTC"))
        start = f"{local:%Y-%m-%d %H:%M}" if timezone else f"{each.start_row:,}"
        table.add_row(str(each.id), start, each.kind, sentence(each))
    literal_console().print(table)


def sentence(incident: Incident) -> str:
    """Its change, and how it stands if that is not simply repaired."""
    marks = [
        _ENDINGS.get(incident.ending) if incident.ending else "open",
        "muted" * incident.muted,
        "acknowledged" * (incident.acknowledged and incident.ending != "expected"),
        incident.acknowledged_by and f"by {incident.acknowledged_by}",
        incident.note,
    ]
    standing = ", ".join(filter(None, marks))
    return printable(incident.change + f" ({standing})" * bool(standing))
