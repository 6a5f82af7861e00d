"""JSON bodies and JSON Lines files."""

import io
import json
import re
from contextlib import suppress
from typing import Any

import numpy as np
import orjson
import pyarrow as pa

from osdre.errors import InputError, TooLargeError, UnreadableError
from osdre.tables.limits import MAX_BODY_CELLS, MAX_BODY_ROWS, MAX_JSON_DEPTH, check_body
from osdre.tables.messages import reading
from osdre.tables.read.formats.records import from_columns, from_rows
from osdre.tables.schema import Schema

_FORMS = 'send records, [{"age": 39}], or {"columns": ["age"], "data": [[39]]}'
_TOO_DEEP = f"the JSON is nested more than {MAX_JSON_DEPTH} levels deep; flatten it into columns"

_TEXT = re.compile(rb'"(?:[^"\\]++|\\.)*+"?')
_AS_BRACKETS = bytes.maketrans(b"{}", b"[]")
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))
_AS_DIGITS = bytes(ord("0") if c in b"0123456789" else c if c in b'."' else 32 for c in range(256))
_LONG_INTEGER = b" " + b"0" * 19


def read_json(text: str, schema: Schema | None) -> pa.Table:
    with reading("the JSON", _FORMS):
        return _to_table(parse_body(text.encode()), schema)


def read_json_lines(text: str, schema: Schema | None, first_line: int = 1) -> pa.Table:
    rows = []
    for number, line in enumerate(io.StringIO(text, newline=None), start=first_line):
        if line.strip():
            try:
                rows.append(_parse(line.encode()))
            except ValueError as error:
                cause = getattr(error, "msg", error)
                raise UnreadableError(
                    f"line {number} is not JSON ({cause}); write one whole record on each line"
                ) from error
    with reading("the JSON Lines", "write one record of numbers and text on each line"):
        return from_rows(rows, None, schema, is_body=False)


def check_depth(content: bytes) -> None:
    """Taking the texts out is slow, so it is done only before a refusal."""
    brackets = content.translate(_AS_BRACKETS, _NOT_BRACKETS)
    if len(brackets) > MAX_JSON_DEPTH and _deepest(brackets) > MAX_JSON_DEPTH:
        structure = _TEXT.sub(b"", content).translate(_AS_BRACKETS, _NOT_BRACKETS)
        if _deepest(structure) > MAX_JSON_DEPTH:
            raise TooLargeError(_TOO_DEEP)


def parse_body(content: bytes) -> Any:
    # Python's objects are many times the size of their text, so they are counted first.
    if len(content) > 2 * MAX_BODY_ROWS:
        check_body(content.count(b","), MAX_BODY_CELLS, "cells")
        containers = content.count(b"[") + content.count(b"{")
        check_body(containers, 2 * MAX_BODY_ROWS, "lists and objects")
    return _parse(content)


def _deepest(brackets: bytes) -> int:
    steps = 92 - np.frombuffer(brackets, np.int8)  # "[" is 91, and "]" is 93
    return int(steps.cumsum(dtype=np.int32).max(initial=0))


def _parse(content: bytes) -> Any:
    check_depth(content)
    # orjson is the faster, but it rounds integers past 64 bits and refuses Python's NaN.
    if _LONG_INTEGER not in content.translate(_AS_DIGITS):
        with suppress(orjson.JSONDecodeError):
            return orjson.loads(content)
    try:
        return json.loads(content.decode())
    except RecursionError as error:
        raise TooLargeError(_TOO_DEEP) from error


def _to_table(document: Any, schema: Schema | None) -> pa.Table:
    match document:
        case list():
            return from_rows(document, None, schema, is_body=True)
        case {"data": list(rows), "columns": list(names)}:
            return from_rows(rows, list(map(str, names)), schema, is_body=True)
        case {"data": list(rows)} if document.get("columns") is None:
            return from_rows(rows, None, schema, is_body=True)
        case dict() if "columns" not in document:
            return from_columns(document, is_body=True)
    raise InputError(f"the JSON is not a table; {_FORMS}")
