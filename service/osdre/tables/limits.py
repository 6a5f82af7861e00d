"""How large a table may be. A file has no limit on its rows."""

from osdre.errors import TooLargeError

MAX_BODY_BYTES = 128 * 2**20
"""The HTTP layer enforces this one, while the body arrives."""
MAX_BODY_ROWS = 2_000_000
"""About what MAX_BODY_BYTES holds of a narrow CSV table."""
MAX_BODY_CELLS = 25_000_000
"""200 MB as float64, and room for 6,000 rows of 4,096 columns."""
MAX_EXPANDED_BYTES = 4 * MAX_BODY_BYTES
"""A Parquet or Arrow body once it is decompressed, and its repeated text is written out."""
MAX_CELL_BYTES = 2**20
"""Of text, in a column that is read. A list of MAX_COLUMNS numbers fits, written out."""
MAX_WORDED_CHARACTERS = 1_000
"""The words of a text are read so far. Its shape is measured on all of it."""
MAX_BODY_TEXT_BYTES = MAX_BODY_BYTES
"""In the columns that a model reads. It is what CSV can carry, since a monitor writes it out."""
MAX_EXPANSION = 200
"""Past MAX_EXPANDED_BYTES, a compressed file may be so many times its size."""
MAX_COLUMNS = 8_192
"""Twice the widest embeddings in common use."""
MAX_JSON_DEPTH = 64
"""Of a document, and of the objects in a cell."""
MAX_RARE_FIELDS = 50
"""An object with more keys that few rows have is a map, whose keys do not become columns."""
MAX_CATEGORIES = 100_000
"""The manifest lists each one. Postal codes and product catalogues fit."""

SEND_LESS = "send the rows in smaller batches"


def check_columns(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise TooLargeError(
            f"the table has {columns:,} columns and the limit is {MAX_COLUMNS:,}; "
            "remove those that the model does not need"
        )


def check_body_shape(rows: int, columns: int) -> None:
    check_columns(columns)
    check_body(rows, MAX_BODY_ROWS, "rows")
    check_body(rows * columns, MAX_BODY_CELLS, "cells")


def check_expanded(size: int) -> None:
    check_body(size, MAX_EXPANDED_BYTES, "bytes once expanded")


def check_expansion(size: int, stored: int) -> None:
    if size > max(MAX_EXPANDED_BYTES, MAX_EXPANSION * stored):
        raise TooLargeError(
            f"the file expands to over {MAX_EXPANSION} times its size, and past "
            f"{MAX_EXPANDED_BYTES >> 20} MiB; if it is a table, unpack it first"
        )


def check_expanded_file(size: int) -> None:
    """Of a format that is read whole."""
    if size > MAX_EXPANDED_BYTES:
        raise TooLargeError(
            f"the file expands to over {MAX_EXPANDED_BYTES >> 20} MiB; save it as CSV or Parquet"
        )


def check_body(count: int, limit: int, unit: str) -> None:
    if count > limit:
        raise TooLargeError(
            f"the body has {count:,} {unit} and the limit is {limit:,}; {SEND_LESS}"
        )
