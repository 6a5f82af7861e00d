"""Bytes → text, in the encoding that the caller names."""

import codecs

from osdre.errors import UnreadableError, UnsupportedFormatError
from osdre.tables.messages import quoted

_REMEDY = (
    "save the table as UTF-8 text, or name its encoding with --encoding "
    "(charset= in Content-Type over HTTP)"
)
_NOT_FOR_FILES = ("idna", "punycode", "unicode-escape", "raw-unicode-escape")
"""Python's codecs for other uses. The first two take quadratic time."""


def decode(content: bytes, encoding: str) -> str:
    try:
        if codecs.lookup(encoding).name in _NOT_FOR_FILES:
            raise LookupError(encoding)
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise UnreadableError(f"line {line} is not {encoding} text; {_REMEDY}") from error
    except (LookupError, ValueError) as error:
        raise UnsupportedFormatError(
            f"{quoted(encoding)} is not a known encoding; name one such as utf-8, utf-16 or cp1252"
        ) from error
    if "\0" in text:
        raise UnreadableError(f"the table has zero bytes, so it is not {encoding} text; {_REMEDY}")
    return text.removeprefix("\ufeff")
