"""Read a file, in the format that its name gives."""

import os
from pathlib import Path

import pyarrow as pa

from osdre.errors import UnreadableError, UnsupportedFormatError
from osdre.tables.messages import quoted, reading
from osdre.tables.read.formats.decimals import DecimalMark
from osdre.tables.read.formats.delimited import read_csv
from osdre.tables.read.formats.json import read_json_lines
from osdre.tables.read.formats.npy import read_npy
from osdre.tables.read.formats.parquet import read_parquet
from osdre.tables.read.formats.text import decode
from osdre.tables.read.totals import check_no_total
from osdre.tables.schema import Schema

_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
_NOT_READ = {
    *(".arrow", ".feather", ".h5", ".json", ".npz", ".ods", ".pickle", ".pkl"),
    *(".xls", ".xlsx", ".xz", ".zip"),
}
"""Formats that users may try. Any other name, a pipe's included, is read as CSV."""


def read_file(
    path: str | os.PathLike[str],
    schema: Schema | None = None,
    *,
    encoding: str = "utf-8",
    decimal: DecimalMark | None = None,
) -> pa.Table:
    """Read CSV, TSV, Parquet, JSON Lines or .npy. `encoding` is for text, `decimal` for CSV."""
    table = _read(Path(path), schema, encoding, decimal)
    check_no_total(table, schema)
    return table


def _read(
    path: Path, schema: Schema | None, encoding: str, decimal: DecimalMark | None
) -> pa.Table:
    suffix, compression = format_of(path)
    content = _content(path, compression)
    if suffix == ".parquet":
        return read_parquet(content, is_body=False)
    if suffix == ".npy":
        return read_npy(content, schema, is_body=False)
    text = decode(content, encoding)
    del content  # A large file is better not held twice while it is parsed.
    if suffix == ".jsonl":
        return read_json_lines(text, schema)
    return read_csv(text, schema, decimal, is_body=False)


def format_of(path: Path) -> tuple[str, str | None]:
    """The usual suffix of a file's format, and its compression."""
    compression = _COMPRESSIONS.get(path.suffix.lower())
    suffix = Path(path.stem if compression else path.name).suffix.lower()
    if suffix in _NOT_READ:
        raise UnsupportedFormatError(
            f"{quoted(path.name)} is a {suffix} file; "
            "save the table as CSV, TSV, Parquet, JSON Lines (.jsonl) or .npy"
        )
    return {".pq": ".parquet", ".ndjson": ".jsonl"}.get(suffix, suffix), compression


def _content(path: Path, compression: str | None) -> bytes:
    with reading(f"the file {quoted(path.name)}", "check that it is whole and rightly named"):
        try:
            content = path.read_bytes()
        except OSError as error:
            raise UnreadableError(
                f'"{path}" cannot be opened ({error.strerror}); give the path of a table\'s file'
            ) from error
        if compression:
            content = pa.input_stream(pa.py_buffer(content), compression).read()
        return content
