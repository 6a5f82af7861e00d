"""What the reports for a terminal share."""

from rich.console import Console


def printable(text: str) -> str:
    """Users' text with its control characters spelled out, so that it cannot steer a terminal."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def literal_console() -> Console:
    """One that reads no markup into users' text."""
    return Console(markup=False, emoji=False, highlight=False)
