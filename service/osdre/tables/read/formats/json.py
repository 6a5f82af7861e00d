"""JSON bodies and JSON Lines files."""

import json
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import chain, islice
from typing import Any

import numpy as np
import orjson
import pyarrow as pa

from osdre.errors import InputError, TooLargeError, UnreadableError
from osdre.tables.convert.stacking import stack
from osdre.tables.limits import (
    MAX_BODY_CELLS,
    MAX_BODY_ROWS,
    MAX_JSON_DEPTH,
    check_body,
    check_shape,
)
from osdre.tables.messages import counting_from, reading
from osdre.tables.read.formats.json_slices import column_slices, row_slices
from osdre.tables.read.formats.records import from_columns, from_rows, to_column
from osdre.tables.schema import Schema

_FORMS = 'send records, [{"age": 39}], or {"columns": ["age"], "data": [[39]]}'
_TOO_DEEP = f"the JSON is nested more than {MAX_JSON_DEPTH} levels deep; flatten it into columns"

_TEXT = re.compile(rb'"(?:[^"\\]++|\\.)*+"?')
_AS_BRACKETS = bytes.maketrans(b"{}", b"[]")
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))
_AS_DIGITS = bytes(ord("0") if c in b"0123456789" else c if c in b'."' else 32 for c in range(256))
_LONG_INTEGER = b" " + b"0" * 19

_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_TWO_RECORDS = re.compile(r"\s*\{[^\n]*\}[ \r]*\n\s*\{")
_SLICE_LINES = 20_000


def read_json(text: str, schema: Schema | None) -> pa.Table:
    with reading("the JSON", _FORMS):
        _check_size(content := text.encode())
        del text
        return _in_slices(content, schema, is_body=True)


def read_json_file(text: str, schema: Schema | None) -> pa.Table:
    """Spark names JSON Lines so too, and pandas by default nests the cells under their labels."""
    if _TWO_RECORDS.match(text):
        return read_json_lines(text, schema)
    with reading("the JSON", _FORMS):
        return _in_slices(text.encode(), schema, is_body=False)


def read_json_lines(
    text: str, schema: Schema | None, first_line: int = 1, *, is_body: bool = False
) -> pa.Table:
    if is_body:
        check_body(text.count("\n"), MAX_BODY_ROWS, "lines")
        check_body(text.count(","), MAX_BODY_CELLS, "cells")
    lines = enumerate((found[0] for found in _LINE.finditer(text)), start=first_line)
    parts = chain([[]], iter(lambda: list(islice(lines, _SLICE_LINES)), []))
    return _stacked(parts, lambda part: _from_lines(part, schema, is_body), is_body)


def _from_lines(lines: list[tuple[int, str]], schema: Schema | None, is_body: bool) -> pa.Table:
    rows = []
    for number, line in lines:
        if line.strip():
            try:
                rows.append(_parse(line.encode()))
            except ValueError as error:
                cause = getattr(error, "msg", error)
                raise UnreadableError(
                    f"line {number} is not JSON ({cause}); write one whole record on each line"
                ) from error
    with reading("the JSON Lines", "write one record of numbers and text on each line"):
        return from_rows(rows, None, schema, is_body=is_body)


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
    # orjson is the faster, but it rounds integers past 64 bits and refuses Python's NaN.
    if _LONG_INTEGER not in content.translate(_AS_DIGITS):
        with suppress(orjson.JSONDecodeError):
            return orjson.loads(content)
    try:
        return json.loads(content.decode())
    except RecursionError as error:
        raise TooLargeError(_TOO_DEEP) from error


def _in_slices(content: bytes, schema: Schema | None, *, is_body: bool) -> pa.Table:
    if documents := row_slices(content, _parse):
        return _stacked(documents, lambda rows: _to_table(rows, schema, is_body), is_body)
    if parts := column_slices(content, _parse):
        columns = {key: _packed(key, cells) for part in parts for key, cells in part.items()}
        return _to_table(columns, schema, is_body)
    return _to_table(_parse(content), schema, is_body)


def _stacked(parts: Iterable[Any], convert: Callable[[Any], pa.Table], is_body: bool) -> pa.Table:
    tables, rows, names = [], 0, set[str]()
    for part in parts:
        with counting_from(rows):
            tables.append(table := convert(part))
        rows, names = rows + len(table), names.union(table.column_names)
        check_shape(rows, len(names), is_body=is_body)
    return stack([each for each in tables if len(each)] or tables[:1])


def _packed(key: str, cells: Any) -> Any:
    return to_column(cells) if isinstance(cells, list) and key not in ("data", "columns") else cells


def _to_table(document: Any, schema: Schema | None, is_body: bool) -> pa.Table:
    match document:
        case list():
            return from_rows(document, None, schema, is_body=is_body)
        case {"data": list(rows), "columns": list(names)}:
            return from_rows(rows, list(map(str, names)), schema, is_body=is_body)
        case {"data": list(rows)} if document.get("columns") is None:
            return from_rows(rows, None, schema, is_body=is_body)
        case dict() if not is_body and _is_nested(document):
            if all(map(str.isdigit, document)):
                return from_rows(list(document.values()), None, schema, is_body=False)
            return from_columns({k: list(v.values()) for k, v in document.items()}, is_body=False)
        case dict() if "columns" not in document:
            return from_columns(document, is_body=is_body)
    raise InputError(f"the JSON is not a table; {_FORMS}")


def _is_nested(document: dict[str, Any]) -> bool:
    """Whether its values are objects that have the same keys, in the same order."""
    inner = [list(each) if isinstance(each, dict) else None for each in document.values()]
    return bool(inner and inner[0]) and all(each == inner[0] for each in inner)
