"""The parts that messages about tables share. Each message stays one short line."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from osdre.errors import InputError, OsdreError, UnreadableError

_QUOTED_CHARACTERS = 60
_LISTED_NAMES = 8
_CAUSE_CHARACTERS = 160


def quoted(value: object) -> str:
    text = str(value)
    if len(text) > _QUOTED_CHARACTERS:
        text = text[:_QUOTED_CHARACTERS] + "…"
    return json.dumps(text.encode(errors="replace").decode(), ensure_ascii=False)


def listed(names: Sequence[str]) -> str:
    shown = ", ".join(map(quoted, names[:_LISTED_NAMES])) or "none"
    rest = len(names) - _LISTED_NAMES
    return f"{shown} and {rest:,} more" if rest > 0 else shown


class CellError(InputError):
    row: int
    problem: str


def cell_error(name: str, row: int, problem: str) -> InputError:
    error = CellError(f"column {quoted(name)}, row {row}: {problem}")
    error.row, error.problem = row, problem
    return error


@contextmanager
def reading(what: str, remedy: str) -> Iterator[None]:
    """Report a library's failure to read `what` as the caller's to put right.

    On damaged input PyArrow and NumPy raise a dozen unrelated types, so none is singled out.
    """
    try:
        yield
    except OsdreError:
        raise
    except Exception as error:
        words = "".join(c if c.isprintable() else " " for c in str(error)[:_CAUSE_CHARACTERS])
        cause = " ".join(words.split()).rstrip(".") or type(error).__name__
        raise UnreadableError(f"{what} cannot be read ({cause}); {remedy}") from error


@contextmanager
def within(table: str) -> Iterator[None]:
    """Say which of several tables an error is about."""
    try:
        yield
    except OsdreError as error:
        raise type(error)(f"in {table}, {error}", code=error.code) from error
