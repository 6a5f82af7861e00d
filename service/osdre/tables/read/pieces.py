"""A file as a run of tables, so that it need not fit in memory."""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from osdre.tables.limits import check_columns
from osdre.tables.messages import RowError, quoted, reading
from osdre.tables.names import fold
from osdre.tables.read.files import format_of, read_file
from osdre.tables.read.formats.decimals import DecimalMark, Marks
from osdre.tables.read.formats.delimited import read_csv
from osdre.tables.read.formats.json import read_json_lines
from osdre.tables.read.formats.layout import find_layout
from osdre.tables.read.formats.npy import from_numpy
from osdre.tables.read.formats.text import check_text, decoding
from osdre.tables.schema import Schema

PIECE_BYTES = 16 * 2**20

_MOST_COMPRESSED = 16
"""A file that is this many times smaller than a piece is simply read whole."""


def read_pieces(
    path: Path, schema: Schema, *, encoding: str = "utf-8", decimal: DecimalMark | None = None
) -> Iterator[pa.Table]:
    """The rows that `read_file` gives. Errors count rows from the start of their piece."""
    suffix, compression = format_of(path)
    is_large = path.is_file() and path.stat().st_size > PIECE_BYTES // _MOST_COMPRESSED
    is_text = suffix not in (".parquet", ".npy")
    # A binary file is read out of order, which neither a pipe nor compression allows.
    if not (is_large and (is_text or not compression)) and not (is_text and path.is_fifo()):
        yield read_file(path, schema, encoding=encoding, decimal=decimal)
        return
    with reading(f"the file {quoted(path.name)}", "check that it is whole and rightly named"):
        if suffix == ".parquet":
            yield from _parquet(path, schema)
        elif suffix == ".npy":
            yield from _npy(path, schema)
        elif suffix == ".jsonl":
            texts = partial(_texts, path, compression, encoding, quotes=False)
            yield from _with_every_key(lambda: _json_lines(texts(), schema), schema, path.is_file())
        else:
            yield from _csv(_texts(path, compression, encoding, quotes=True), schema, decimal)


@contextmanager
def counting_from(first: int) -> Iterator[None]:
    """Make an error about a piece name the row of the whole file."""
    try:
        yield
    except RowError as error:
        error.row += first
        raise


def _texts(path: Path, compression: str | None, encoding: str, *, quotes: bool) -> Iterator[str]:
    """Whole lines. With `quotes`, a piece runs on until its quotes are closed."""
    with path.open("rb") as file, decoding(encoding):
        stream = pa.input_stream(file, compression) if compression else file
        lines = io.TextIOWrapper(stream, encoding, newline="")
        while piece := lines.readlines(PIECE_BYTES):
            is_open, room = quotes and "".join(piece).count('"') % 2, PIECE_BYTES
            while is_open and room > 0 and (line := lines.readline()):
                piece.append(line)
                is_open, room = not line.count('"') % 2, room - len(line)
            yield check_text("".join(piece), encoding)


def _csv(texts: Iterator[str], schema: Schema, decimal: DecimalMark | None) -> Iterator[pa.Table]:
    """Arrow parses each piece, but its streaming reader does not cut them.

    That reader lets a stray quote swallow the rows below it without an error, and gives no text in
    which to check for one. It also reads some 32 blocks ahead, and a block must hold a whole row.
    """
    first, marks = next(texts, ""), Marks()
    yield read_csv(first, schema, decimal, is_body=False, earlier=marks)
    header = first[: find_layout(first, schema).start]
    for text in texts:
        yield read_csv(header + text, schema, decimal, is_body=False, earlier=marks)


def _json_lines(texts: Iterator[str], schema: Schema) -> Iterator[pa.Table]:
    lines = 0
    for text in texts:
        yield read_json_lines(text, schema, first_line=lines + 1)
        lines += text.count("\n")
    if not lines:
        yield read_json_lines("", schema)


def _with_every_key(
    read: Callable[[], Iterator[pa.Table]], schema: Schema, can_reread: bool
) -> Iterator[pa.Table]:
    """A record may leave out a missing value, and so may all the records of a piece."""
    seen: set[str] = set()
    for table in read() if can_reread else ():
        seen |= {*table.column_names}
        if {*map(fold, schema.groups)} <= {*map(fold, seen)}:
            break
    for table in read():
        seen |= {*table.column_names}
        for name in sorted(seen - {*table.column_names}):
            table = table.append_column(name, pa.nulls(len(table)))
        yield table


def _parquet(path: Path, schema: Schema) -> Iterator[pa.Table]:
    with pq.ParquetFile(path, buffer_size=2**16, pre_buffer=False) as file:
        check_columns(file.metadata.num_columns)
        cells = max(file.metadata.num_columns, len(schema.columns))  # a list is one column
        for batch in file.iter_batches(max(PIECE_BYTES // 8 // cells, 1)):
            batch.validate(full=True)
            yield pa.Table.from_batches([batch])


def _npy(path: Path, schema: Schema) -> Iterator[pa.Table]:
    array = np.load(path, mmap_mode="r", allow_pickle=False)
    step = max(PIECE_BYTES // array[:1].nbytes, 1)
    for start in range(0, len(array), step):
        yield from_numpy(np.asarray(array[start : start + step]), schema)
