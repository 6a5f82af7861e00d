"""Text for a person at a terminal."""

import csv
import io
import logging
import signal
import sys
from contextlib import suppress

import pyarrow as pa
from pyarrow.csv import WriteOptions, write_csv

from osdre.arrays import Arrays
from osdre.views.terminal.text import printable

__all__ = ["Notices", "end_quietly_under_head", "printable", "write_columns"]


def end_quietly_under_head() -> None:
    """As other filters do, when the reader of their output has gone."""
    if hasattr(signal, "SIGPIPE"):
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)


def write_columns(columns: Arrays, *, with_header: bool) -> None:
    """As CSV. Arrow's own header would have quotes where none are needed."""
    if with_header:
        csv.writer(header := io.StringIO()).writerow(columns)
        sys.stdout.buffer.write(header.getvalue().removesuffix("\r\n").encode() + b"\n")
    write_csv(pa.table(columns), sys.stdout.buffer, WriteOptions(include_header=False))
    sys.stdout.flush()


class Notices(logging.Handler):
    """Writes to standard error as it is at that moment: a progress bar stands in for it."""

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):  # a full disk must not fail the work that is being logged
            print(printable(record.getMessage()), file=sys.stderr)
