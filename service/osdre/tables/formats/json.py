"""JSON bodies and JSON Lines files."""

import io
import json
from contextlib import suppress
from typing import Any

import orjson
import pyarrow as pa

from osdre.errors import InputError, TooLargeError, UnreadableError
from osdre.tables.formats.records import from_columns, from_rows
from osdre.tables.limits import MAX_BODY_CELLS, MAX_BODY_ROWS, MAX_JSON_DEPTH, check_body
from osdre.tables.messages import reading
from osdre.tables.schema import Schema

_FORMS = 'send records, [{"age": 39}], or {"columns": ["age"], "data": [[39]]}'
_TOO_DEEP = f"the JSON is nested more than {MAX_JSON_DEPTH} levels deep; flatten it into columns"

_AS_BRACKETS = bytes.maketrans(b"{}", b"[]")
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))
_AS_DIGITS = bytes(ord("0") if c in b"0123456789" else c if c in b'."' else 32 for c in range(256))
_LONG_INTEGER = b" " + b"0" * 19


def read_json(text: str, schema: Schema | None) -> pa.Table:
    with reading("the JSON", _FORMS):
        content = text.encode()
        # Python's objects are many times the size of their text, so they are counted first.
        check_body(content.count(b","), MAX_BODY_CELLS, "cells")
        check_body(
            content.count(b"[") + content.count(b"{"), 2 * MAX_BODY_ROWS, "lists and objects"
        )
        return _to_table(_parse(content), schema)


def read_json_lines(text: str, schema: Schema | None) -> pa.Table:
    rows = []
    for number, line in enumerate(io.StringIO(text, newline=None), start=1):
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
    if b"[" * (MAX_JSON_DEPTH + 1) in content.translate(_AS_BRACKETS, _NOT_BRACKETS):
        raise TooLargeError(_TOO_DEEP)


def _parse(content: bytes) -> Any:
    check_depth(content)
    # orjson is the faster, but it rounds integers past 64 bits and refuses Python's NaN.
    if _LONG_INTEGER not in content.translate(_AS_DIGITS):
        with suppress(orjson.JSONDecodeError):
            return orjson.loads(content)
    try:
        return json.loads(content)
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
