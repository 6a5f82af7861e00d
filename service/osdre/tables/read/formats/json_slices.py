"""A large JSON table as several small documents, since Python's objects take many times its size.

A cut is tried wherever one may lie. One within a text or a cell leaves no valid document.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

SLICE_BYTES = 2**21

_NAMES = re.compile(rb'"columns"\s*:\s*\[(?:[^\]"]|"(?:[^"\\]|\\.)*+")*+\]')
_ROWS = re.compile(rb'\s*(?:\{\s*(?:%s\s*,\s*)?"data"\s*:\s*)?\[(?=\s*[\[{])' % _NAMES.pattern)
_COLUMNS = re.compile(rb'\s*\{(?=\s*"(?!data"|columns"))')
_BETWEEN_ROWS = re.compile(rb"[\]}]\s*,(?=\s*[\[{])")
_BETWEEN_COLUMNS = re.compile(rb'\]\s*,(?=\s*")')
_TRIES = 20

Parse = Callable[[bytes], Any]


def row_slices(content: bytes, parse: Parse) -> Iterator[Any] | None:
    """Each is a table of the same form, with some of the rows. None if that is not its form."""
    if len(content) <= SLICE_BYTES or not (found := _ROWS.match(content)):
        return None
    head, is_object = found[0], b"{" in found[0]
    # The columns' names may follow the rows, and every slice needs them.
    if is_object and (start := content.rfind(b'"columns"', found.end())) > 0:
        names = _NAMES.match(content, start)
        if not names or content[names.end() :].strip() != b"}":
            return None
        head = b'{%s,"data":[' % names[0]

    def rows(text: bytes) -> Any:
        document = parse(text + (b"]}" if is_object else b"]"))
        if is_object and document.keys() - {"columns", "data"}:
            raise ValueError("the cut lies past the rows")
        return document

    return _slices(content, found.end(), head, _BETWEEN_ROWS, rows, parse)


def column_slices(content: bytes, parse: Parse) -> Iterator[dict[str, Any]] | None:
    """Each has some of an object's keys."""
    if len(content) <= SLICE_BYTES or not (found := _COLUMNS.match(content)):
        return None
    return _slices(content, found.end(), b"{", _BETWEEN_COLUMNS, lambda x: parse(x + b"}"), parse)


def _slices(
    content: bytes, start: int, head: bytes, between: re.Pattern[bytes], part: Parse, last: Parse
) -> Iterator[Any]:
    while True:
        for cut in islice(between.finditer(content, start + SLICE_BYTES), _TRIES):
            with suppress(ValueError):
                document = part(head + content[start : cut.end() - 1])
                break
        else:
            yield last(head + content[start:])
            return
        yield document
        start = cut.end()
