"""CSV and TSV. Every cell is read as text first, so that no guess at a type can lose anything."""

import csv
import io
import re
from dataclasses import dataclass, field, replace
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from osdre.tables.convert.cells import TEXT
from osdre.tables.gaps import marked
from osdre.tables.limits import check_body_shape
from osdre.tables.messages import UnreadableRowError, quoted, reading
from osdre.tables.read.formats.decimals import DecimalMark, Marks, with_numbers
from osdre.tables.read.formats.layout import Layout, find_layout
from osdre.tables.read.formats.words import read_words, unescape_formulas
from osdre.tables.schema import Schema

_BLOCK_BYTES = 32 * 2**20
"""A row must fit in a block, and each block costs some work for every column."""
_LINE_END = re.compile(r"\r\n|\r|\n")


@dataclass
class Conventions:
    """What the pieces of a file so far have shown of how it is written."""

    marks: Marks = field(default_factory=Marks)
    coded: dict[str, bool] = field(default_factory=dict)
    """For each column in which that is known, whether `NA` is a code."""


def read_csv(
    text: str,
    schema: Schema | None,
    decimal: DecimalMark | None,
    *,
    is_body: bool = False,
    earlier: Conventions | None = None,
) -> pa.Table:
    with reading("the CSV", "check its quotes and separators"):
        layout = find_layout(text, schema)
        if decimal == layout.separator and len(layout.names) == 1:
            # A lone column has no separator, so the commas that were found are decimal marks.
            layout = replace(layout, separator=";")
        if is_body:
            lines = max(text.count(end, layout.start) for end in "\n\r")
            check_body_shape(lines, len(layout.names))
        table = _parse(text, layout)
    if '"' in text and any(pc.any(pc.match_substring(c, "\n")).as_py() for c in table.columns):
        _check_quotes(text, layout)

    texts = [column.combine_chunks() for column in _without_blank_rows(table).columns]
    columns = read_words(layout.names, texts, schema, earlier.coded if earlier else {})
    if "'" in text:
        columns = unescape_formulas(layout.names, columns, schema)
    kept = [
        i for i, name in enumerate(layout.names) if name or columns[i].null_count < len(columns[i])
    ]
    names = [layout.names[i] for i in kept]
    marks = earlier.marks if earlier else None
    typed = with_numbers(
        names, [columns[i] for i in kept], schema, decimal, marks, layout.separator
    )
    worded = {
        layout.names[i]
        for i, cells in zip(kept, typed, strict=True)
        if cells.null_count and _has_words_for_gaps(texts[i], columns[i])
    }
    return marked(pa.table(typed, names=names), worded)


def _has_words_for_gaps(written: pa.Array, read: pa.Array) -> bool:
    gaps = pc.utf8_trim_whitespace(written.filter(read.is_null()))
    return bool(pc.max(pc.binary_length(gaps)).as_py())


def _parse(text: str, layout: Layout) -> pa.Table:
    ragged, blank = [], []

    def skip_if_blank(row: arrow_csv.InvalidRow) -> str:
        if row.text.strip(f'{layout.separator}" \t'):
            ragged.append(row)
            return "error"
        blank.append(row.number)
        return "skip"

    # Positions stand in for the names, which may repeat.
    positions = [str(i) for i in range(len(layout.names))]
    rows = text[layout.start :]
    try:
        return arrow_csv.read_csv(
            pa.py_buffer((rows if rows.endswith(("\n", "\r")) else f"{rows}\n").encode()),
            # Rows are numbered only when one thread reads them.
            arrow_csv.ReadOptions(
                column_names=positions, use_threads=False, block_size=_BLOCK_BYTES
            ),
            arrow_csv.ParseOptions(
                delimiter=layout.separator,
                newlines_in_values=True,
                ignore_empty_lines=len(positions) > 1 or not _has_blank_cells(rows),
                invalid_row_handler=skip_if_blank,
            ),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(positions, TEXT)),
        )
    except pa.ArrowInvalid as error:
        if not ragged:
            raise
        row = ragged[0]
        raise UnreadableRowError(
            f"({quoted(row.text)}) has {row.actual_columns} cells and the "
            f"header has {row.expected_columns}; give it one for each column, "
            f"with quotes around any that holds {quoted(layout.separator)}",
            row=row.number - 1 - len(blank),
        ) from error


def _has_blank_cells(rows: str) -> bool:
    """Whether the blank lines of a lone column are its missing cells, as databases write them.

    They are not if they only end the text, or if one comes before every value.
    """
    is_blank = [not line for line in _LINE_END.split(rows.rstrip("\r\n"))]
    is_double_spaced = all(is_blank[::2]) and not any(is_blank[1::2])
    return any(is_blank) and not is_double_spaced


def _check_quotes(text: str, layout: Layout) -> None:
    """PyArrow lets a stray quote swallow the rows below it, as one cell with line breaks."""
    stream = io.StringIO(text[layout.start :], newline="")
    row = 0
    try:
        for cells in csv.reader(stream, delimiter=layout.separator, strict=True):
            row += any(cells)
    except csv.Error as error:
        raise UnreadableRowError(
            "opens a quote that does not close at the end of a cell; "
            'close it, and write a quote inside a cell as ""',
            row=row,
        ) from error


def _without_blank_rows(table: pa.Table) -> pa.Table:
    if table.num_columns == 1:
        return table  # whose empty cells are missing values

    def is_filled(column: pa.ChunkedArray) -> pa.ChunkedArray:
        return pc.not_equal(pc.utf8_trim_whitespace(column), "")

    if pc.all(is_filled(table.column(0))).as_py():
        return table
    return table.filter(reduce(pc.or_, map(is_filled, table.columns)))
