"""Bytes → text, in the encoding that the caller names."""

import codecs
from collections.abc import Iterator
from contextlib import contextmanager

from osdre.errors import UnreadableError, UnsupportedFormatError
from osdre.tables.messages import quoted

_REMEDY = (
    "save the table as UTF-8 text, or name its encoding with --encoding "
    "(charset= in Content-Type over HTTP), or another format with --format"
)
_QUADRATIC = ("idna", "punycode")
"""Codecs for host names. They would spend minutes on a body that is far within the size limits."""


def decode(content: bytes, encoding: str) -> str:
    with decoding(encoding, content):
        return check_text(content.decode(encoding), encoding)


@contextmanager
def decoding(encoding: str, whole: bytes = b"") -> Iterator[None]:
    """Report bytes that are not in the encoding: by their line, if the `whole` text is given."""
    try:
        if codecs.lookup(encoding).name in _QUADRATIC:
            raise LookupError(encoding)
        " ".encode(encoding)  # fails for codecs that are not of text
    except (LookupError, ValueError) as error:
        raise UnsupportedFormatError(
            f"{quoted(encoding)} is not a known encoding; name one such as utf-8, utf-16 or cp1252"
        ) from error
    try:
        yield
    except UnicodeError as error:
        line = whole.count(b"\n", 0, getattr(error, "start", 0)) + 1
        where = f"line {line}" if whole else "the file"
        raise UnreadableError(f"{where} is not {encoding} text; {_REMEDY}") from error


def check_text(text: str, encoding: str) -> str:
    """UTF-16 with no byte-order mark is valid UTF-8, in which every other character is zero."""
    if "\0" in text:
        raise UnreadableError(f"the table has zero bytes, so it is not {encoding} text; {_REMEDY}")
    return text.removeprefix("\ufeff")
