"""A file in the forms that a query engine scans: a dataset, or batches of one schema."""

from collections.abc import Iterable, Iterator

import pyarrow as pa
import pyarrow.dataset as ds

from osdre.tables.convert.cells import SPELLED
from osdre.tables.convert.stacking import stack
from osdre.tables.messages import quoted, reading
from osdre.tables.read.locations import File


def parquet_dataset(file: File) -> ds.Dataset | None:
    """The file as a dataset, if it is Parquet that Arrow can open where it lies."""
    if file.format != "parquet" or file.origin is None:
        return None
    system, path = file.origin
    with reading(f"the file {quoted(file.name)}", "check that it is whole and rightly named"):
        return ds.dataset([path], format="parquet", filesystem=system)


def examples_of(pieces: Iterable[pa.Table]) -> pa.Table:
    """A few rows, whose types can hold every piece. In text, each piece has types of its own."""
    return _objects_as_text(stack([_first_values(_objects_as_text(piece)) for piece in pieces]))


def as_reader(examples: pa.Table, pieces: Iterable[pa.Table]) -> pa.RecordBatchReader:
    """The pieces, each with the columns and the types of their `examples`."""

    def batches() -> Iterator[pa.RecordBatch]:
        for piece in pieces:
            widened = _objects_as_text(stack([examples, _objects_as_text(piece)])).slice(
                len(examples)
            )
            yield from widened.cast(examples.schema).to_batches()

    return pa.RecordBatchReader.from_batches(examples.schema, batches())


def _objects_as_text(table: pa.Table) -> pa.Table:
    """With JSON in the place of the objects of records, as a database would have them."""
    for i, field in enumerate(table.schema):
        if field.type == SPELLED:
            table = table.set_column(i, field.name, table.column(i).combine_chunks().field(0))
    return table


def _first_values(piece: pa.Table) -> pa.Table:
    """One row, with a value in each column that has any."""
    columns = [
        pa.nulls(1, each.type) if each.null_count == len(each) else each.drop_null().take([0])
        for each in piece.columns
    ]
    return pa.table(columns, names=piece.column_names)
