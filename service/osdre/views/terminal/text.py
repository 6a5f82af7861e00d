"""What the reports for a terminal share."""

from rich.console import Console
from rich.text import Text

from osdre.schemas.verdicts import Verdict

_STYLES = {"good": "bold green", "warn": "bold yellow", "bad": "bold red"}


def printable(text: str) -> str:
    """Users' text with its control characters spelled out, so that it cannot steer a terminal."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def literal_console() -> Console:
    """One that reads no markup into users' text."""
    return Console(markup=False, emoji=False, highlight=False)


def print_verdict(console: Console, verdict: Verdict) -> None:
    """Each finding on a line that is never folded, so that a program can look for its start."""
    headline, *others = (printable(each.removesuffix(".")) for each in verdict.findings)
    console.print(Text(headline, _STYLES[verdict.tone]), soft_wrap=True)
    for line in filter(None, [*others, verdict.detail]):
        console.print(line, soft_wrap=True)
