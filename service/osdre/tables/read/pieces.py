"""A file as a run of tables, so that it need not fit in memory."""

import io
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO

import pyarrow as pa

from osdre.errors import TooLargeError
from osdre.tables.read.files import Dialect
from osdre.tables.read.folders import Needs, parquet_pieces
from osdre.tables.read.formats.arrow import arrow_batches
from osdre.tables.read.formats.decimals import DecimalMark
from osdre.tables.read.formats.delimited import Conventions, read_csv
from osdre.tables.read.formats.json import read_json_lines
from osdre.tables.read.formats.layout import find_layout
from osdre.tables.read.formats.npy import npy_pieces
from osdre.tables.read.formats.text import check_text, decoding
from osdre.tables.read.locations import File
from osdre.tables.read.scans import evened
from osdre.tables.schema import Schema

PIECE_BYTES = 16 * 2**20

_MAX_LINE_LETTERS = 32 * 2**20
_WITHIN = r"[^,;\t|\r\n]"
_CLOSED = re.compile(rf'(?:[^"]++|(?<={_WITHIN})"|"[^"]*+(?:""[^"]*+)*+")*+')
"""A quote within a cell, as in 5" nail, opens nothing."""


def is_small(file: File) -> bool:
    """Whether it is read whole. Two formats have no other way, and Parquet's size says little."""
    is_short = file.size is not None and file.size <= PIECE_BYTES and not file.compression
    return file.format in ("json", "xlsx") or (is_short and file.format not in ("parquet", "arrow"))


def read_pieces(
    file: File, schema: Schema | None, dialect: Dialect, needs: Needs
) -> Iterator[pa.Table]:
    """The rows that `read_whole` gives. Errors count rows from the start of their piece."""
    texts = partial(_texts, file, dialect.encoding)
    if file.format == "csv":
        yield from _csv(texts(quotes=True), schema, dialect.decimal)
    elif file.format == "jsonl" and schema:
        yield from _json_lines(texts(quotes=False), schema)
    elif file.format == "jsonl":
        lines = lambda: _json_lines(texts(quotes=False), schema)  # noqa: E731
        yield from _with_every_key(lines, can_reread=file.size is not None)
    else:
        with file.open() as stream:
            if file.format == "parquet":
                yield from parquet_pieces(stream, needs)
            elif file.format == "arrow":
                yield from evened(arrow_batches(stream), PIECE_BYTES)
            else:
                yield from npy_pieces(stream, schema, PIECE_BYTES)


def _texts(file: File, encoding: str, *, quotes: bool) -> Iterator[str]:
    """Whole lines. With `quotes`, a piece runs on until its quotes are closed."""
    with file.open() as stream, decoding(encoding):
        lines = io.TextIOWrapper(stream, encoding, newline="")
        while start := lines.read(PIECE_BYTES):
            piece, closed = check_text(start, encoding) + _line(lines), 0
            while quotes and (closed := _closed(piece, closed)) < len(piece):
                if len(piece) > 2 * PIECE_BYTES or not (more := _rest_of_cell(lines)):
                    break
                piece += more
            yield check_text(piece, encoding)


def _rest_of_cell(lines: IO[str]) -> str:
    """Up to the next line that has a quote."""
    found, room = [], PIECE_BYTES
    while room > 0 and (line := _line(lines)):
        found.append(line)
        room = 0 if '"' in line else room - len(line)
    return "".join(found)


def _closed(text: str, start: int) -> int:
    """Where a quote opens a cell that does not close, or else the end."""
    found = _CLOSED.match(text, start)
    return found.end() if found else start


def _line(lines: IO[str]) -> str:
    if len(line := lines.readline(_MAX_LINE_LETTERS)) == _MAX_LINE_LETTERS:
        raise TooLargeError(
            f"a line is over {_MAX_LINE_LETTERS >> 20} MiB long; write one row on each line"
        )
    return line


def _csv(
    texts: Iterator[str], schema: Schema | None, decimal: DecimalMark | None
) -> Iterator[pa.Table]:
    """Arrow parses each piece, but its streaming reader does not cut them.

    That reader lets a stray quote swallow the rows below it without an error, and gives no text in
    which to check for one. It also reads some 32 blocks ahead, and a block must hold a whole row.
    """
    first, seen = next(texts, ""), Conventions()
    yield read_csv(first, schema, decimal, earlier=seen)
    header = first[: find_layout(first, schema).start]
    for text in texts:
        yield read_csv(header + text, schema, decimal, earlier=seen)


def _json_lines(texts: Iterator[str], schema: Schema | None) -> Iterator[pa.Table]:
    lines = 0
    for text in texts:
        yield read_json_lines(text, schema, first_line=lines + 1)
        lines += text.count("\n")
    if not lines:
        yield read_json_lines("", schema)


def _with_every_key(read: Callable[[], Iterator[pa.Table]], can_reread: bool) -> Iterator[pa.Table]:
    """A record may leave out a missing value, and so may all the records of a piece."""
    seen: set[str] = set()
    for table in read() if can_reread else ():
        seen |= {*table.column_names}
    for table in read():
        seen |= {*table.column_names}
        for name in sorted(seen - {*table.column_names}):
            table = table.append_column(name, pa.nulls(len(table)))
        yield table
