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
    console.print(Text(printable(verdict.headline), _STYLES[verdict.tone]), soft_wrap=True)
    for line in filter(None, [*verdict.findings[1:], verdict.detail]):
        console.print(printable(line), soft_wrap=True)
