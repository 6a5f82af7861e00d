"""Text for a person at a terminal."""

import logging
import signal
import sys
from contextlib import suppress


def printable(text: str) -> str:
    """Users' text with its control characters spelled out, so that it cannot steer a terminal."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def end_quietly_under_head() -> None:
    """As other filters do, when the reader of their output has gone."""
    if hasattr(signal, "SIGPIPE"):
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)


class Notices(logging.Handler):
    """Writes to standard error as it is at that moment: a progress bar stands in for it."""

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):  # a full disk must not fail the work that is being logged
            print(printable(record.getMessage()), file=sys.stderr)
