"""JSON and JSON Lines.

Files and bodies go to Pydantic's parser. Unlike orjson, it keeps integers of any length exact and
takes the NaN that Python writes, and it is three times as fast as the standard library's.
"""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
from pydantic_core import from_json

from osdre.errors import InputError, TooLargeError, UnreadableError
from osdre.tables.convert.stacking import stack
from osdre.tables.limits import (
    MAX_BODY_CELLS,
    MAX_BODY_ROWS,
    MAX_JSON_DEPTH,
    check_body,
    check_body_shape,
    check_columns,
)
from osdre.tables.messages import counting_from, reading
from osdre.tables.nested.paths import Paths
from osdre.tables.read.formats.records import from_columns, from_rows, keys_of
from osdre.tables.schema import Schema

_FORMS = 'send records, [{"age": 39}], or {"columns": ["age"], "data": [[39]]}'
_TOO_DEEP = f"the JSON is nested more than {MAX_JSON_DEPTH} levels deep; flatten it into columns"

_TEXT = re.compile(rb'"(?:[^"\\]++|\\.)*+"?')
_AS_BRACKETS = bytes.maketrans(b"{}", b"[]")
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))

_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_TWO_RECORDS = re.compile(r"\s*\{[^\n]*\}[ \r]*\n\s*\{")
_SLICE_LINES = 20_000


def read_json_body(text: str, schema: Schema | None) -> pa.Table:
    with reading("the JSON", _FORMS):
        content = text.encode()
        del text  # A large body is better not held once more while it is parsed.
        document = parse_body(content)
        del content
        rows = document.get("data") if isinstance(document, dict) else document
        if isinstance(rows, list):
            # Records need not share keys, so their table may be far larger than their text.
            check_body_shape(len(rows), len(keys_of(rows, schema)))
        return _to_table(document, schema)


def read_json_file(text: str, schema: Schema | None) -> pa.Table:
    """Spark names JSON Lines so too, and pandas by default nests the cells under their labels."""
    if _TWO_RECORDS.match(text):
        return read_json_lines(text, schema)
    with reading("the JSON", _FORMS):
        document = _parse(text.encode())
        if not (isinstance(document, dict) and _is_nested(document)) or _is_row(document, schema):
            return _to_table(document, schema)
        if all(map(str.isdigit, document)):
            return from_rows(list(document.values()), None, schema)
        return from_columns({name: list(cells.values()) for name, cells in document.items()})


def read_json_lines(
    text: str, schema: Schema | None, first_line: int = 1, *, is_body: bool = False
) -> pa.Table:
    """One row a line. Only some lines at a time are held as Python's objects."""
    if is_body:
        check_body(text.count("\n"), MAX_BODY_ROWS, "lines")
        check_body(text.count(","), MAX_BODY_CELLS, "cells")
    tables, done, keys = [], 0, set[str]()
    parsed = _parsed_lines(text, first_line)
    while rows := list(islice(parsed, _SLICE_LINES)):
        keys.update(keys_of(rows, schema))
        check_columns(len(keys))
        if is_body:
            check_body_shape(done + len(rows), len(keys))
        remedy = "write one record of numbers and text on each line"
        with counting_from(done), reading("the JSON Lines", remedy):
            tables.append(from_rows(rows, None, schema))
        done += len(rows)
    return stack(tables) if tables else from_rows([], None, schema)


def _parsed_lines(text: str, first_line: int) -> Iterator[Any]:
    for number, found in enumerate(_LINE.finditer(text), start=first_line):
        if not (line := found[0].strip()):
            continue
        try:
            yield _parse(line.encode())
        except ValueError as error:
            cause = str(error).replace("line 1 ", "")
            raise UnreadableError(
                f"line {number} is not JSON ({cause}); write one whole record on each line"
            ) from error


def check_depth(content: bytes) -> None:
    """Taking the texts out is slow, so it is done only before a refusal."""
    brackets = content.translate(_AS_BRACKETS, _NOT_BRACKETS)
    if len(brackets) > MAX_JSON_DEPTH and _deepest(brackets) > MAX_JSON_DEPTH:
        structure = _TEXT.sub(b"", content).translate(_AS_BRACKETS, _NOT_BRACKETS)
        if _deepest(structure) > MAX_JSON_DEPTH:
            raise TooLargeError(_TOO_DEEP)


def parse_body(content: bytes) -> Any:
    _check_size(content)
    return _parse(content)


def parse_message(content: bytes) -> Any:
    """A stream's message, which cannot be corrected and sent again.

    Producers that shorten a text may cut an emoji in half. Only the standard library's parser
    takes that, so that a field which the model does not read costs no row.
    """
    _check_size(content)
    check_depth(content)
    try:
        return json.loads(content.decode())
    except RecursionError as error:
        raise TooLargeError(_TOO_DEEP) from error


def _check_size(content: bytes) -> None:
    """Python's objects are many times the size of their text, so they are counted first."""
    if len(content) > 2 * MAX_BODY_ROWS:
        check_body(content.count(b","), MAX_BODY_CELLS, "cells")
        containers = content.count(b"[") + content.count(b"{")
        check_body(containers, 2 * MAX_BODY_ROWS, "lists and objects")


def _deepest(brackets: bytes) -> int:
    steps = 92 - np.frombuffer(brackets, np.int8)  # "[" is 91, and "]" is 93
    return int(steps.cumsum(dtype=np.int32).max(initial=0))


def _parse(content: bytes) -> Any:
    check_depth(content)
    return from_json(content, allow_inf_nan=True)


def _to_table(document: Any, schema: Schema | None) -> pa.Table:
    match document:
        case dict() if _is_row(document, schema):
            return from_columns(document, schema)
        case list():
            return from_rows(document, None, schema)
        case {"data": list(rows), "columns": list(names)}:
            return from_rows(rows, list(map(str, names)), schema)
        case {"data": list(rows)} if document.get("columns") is None:
            return from_rows(rows, None, schema)
        case dict() if "columns" not in document:
            return from_columns(document, schema)
    raise InputError(f"the JSON is not a table; {_FORMS}")


def _is_row(document: dict[str, Any], schema: Schema | None) -> bool:
    """Whether a model's columns show that it is one record, whatever other form it could be."""
    if schema is None:
        return False
    paths = Paths.of(schema)
    if isinstance(document.get("data"), list) and not paths.knows("data"):
        return False
    objects = {key: cell for key, cell in document.items() if isinstance(cell, dict)}
    if any(key in schema.groups and not paths.is_parent(key) for key in objects):
        return False  # pandas has put that column's cells under their labels
    singles = (key for key, cell in document.items() if not isinstance(cell, list))
    return any(map(paths.knows, singles))


def _is_nested(document: dict[str, Any]) -> bool:
    """Whether its values are objects that have the same keys, in the same order."""
    inner = [list(each) if isinstance(each, dict) else None for each in document.values()]
    return bool(inner and inner[0]) and all(each == inner[0] for each in inner)
