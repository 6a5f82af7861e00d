"""Text for a person at a terminal."""

import logging
import sys


def printable(text: str) -> str:
    """Users' text with its control characters spelled out, so that it cannot steer a terminal."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


class Notices(logging.Handler):
    """Writes to standard error as it is at that moment: a progress bar stands in for it."""

    def emit(self, record: logging.LogRecord) -> None:
        print(printable(record.getMessage()), file=sys.stderr)
