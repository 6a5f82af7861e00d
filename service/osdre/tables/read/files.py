"""Read a whole file, in the format that its name gives."""

import os
from dataclasses import dataclass

import pyarrow as pa

from osdre.tables.convert.stacking import stack
from osdre.tables.nested.flatten import flatten
from osdre.tables.read.folders import Parts
from osdre.tables.read.formats.arrow import arrow_batches
from osdre.tables.read.formats.decimals import DecimalMark
from osdre.tables.read.formats.delimited import read_csv
from osdre.tables.read.formats.excel import sheet_as_csv
from osdre.tables.read.formats.json import read_json_file, read_json_lines
from osdre.tables.read.formats.npy import read_npy
from osdre.tables.read.formats.parquet import read_parquet
from osdre.tables.read.formats.text import decode
from osdre.tables.read.libraries import scan_lake
from osdre.tables.read.locations import File, Folder, Lake, locate
from osdre.tables.read.totals import check_no_total
from osdre.tables.schema import Schema


@dataclass(frozen=True)
class Dialect:
    """What a user says of a file, where it cannot say so itself."""

    encoding: str = "utf-8"
    decimal: DecimalMark | None = None
    format: str | None = None


def read_file(
    path: str | os.PathLike[str],
    schema: Schema | None = None,
    *,
    encoding: str = "utf-8",
    decimal: DecimalMark | None = None,
    format: str | None = None,
) -> pa.Table:
    """`encoding` is for text, `decimal` for CSV, and `format` for a name that does not say it."""
    return read_whole(locate(path, format), schema, Dialect(encoding, decimal))


def read_whole(place: File | Folder | Lake, schema: Schema | None, dialect: Dialect) -> pa.Table:
    if isinstance(place, Lake):
        return flatten(scan_lake(place).whole(), schema)
    if isinstance(place, Folder):
        return flatten(stack(list(Parts(place).pieces())), schema)
    table = _read(place, schema, dialect)
    check_no_total(table, schema)
    return flatten(table, schema)


def _read(file: File, schema: Schema | None, dialect: Dialect) -> pa.Table:
    with file.open() as stream:
        content = stream.read()
        match file.format:
            case "parquet":
                return read_parquet(content)
            case "npy":
                return read_npy(content, schema)
            case "arrow":
                return stack(list(arrow_batches(pa.BufferReader(content))))
            case "xlsx":
                return read_csv(sheet_as_csv(content), schema, dialect.decimal)
    text = decode(content, dialect.encoding)
    del content  # A large file is better not held twice while it is parsed.
    if file.format == "csv":
        return read_csv(text, schema, dialect.decimal)
    return (read_json_lines if file.format == "jsonl" else read_json_file)(text, schema)
