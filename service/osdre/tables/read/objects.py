"""Whatever Python gives as a table. Its libraries are recognised, never imported."""

import os
import sys
from collections.abc import Collection, Mapping, Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from osdre.errors import InputError
from osdre.tables.limits import check_columns
from osdre.tables.messages import reading
from osdre.tables.names import by_position, fold
from osdre.tables.nested.flatten import flatten
from osdre.tables.nested.paths import Paths
from osdre.tables.read.files import read_file, read_whole
from osdre.tables.read.folders import Needs, every, with_parents
from osdre.tables.read.formats.npy import from_numpy
from osdre.tables.read.formats.records import from_columns, from_rows, to_column
from osdre.tables.read.libraries import scan_of
from osdre.tables.read.locations import locate
from osdre.tables.read.sources import FileName, Loaded, Scanned, Source, Stored
from osdre.tables.read.spark import Distributed, is_spark
from osdre.tables.read.totals import check_no_total, is_total_label
from osdre.tables.schema import Schema


class ArrowStream(Protocol):
    """An Arrow table, or a pandas or Polars data frame."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


class LazyTable(Protocol):
    """An Ibis table, an Arrow dataset, a Polars `LazyFrame`, or a Delta or an Iceberg table."""

    @property
    def schema(self) -> Any: ...


TableLike: TypeAlias = (
    ArrowStream
    | LazyTable
    | NDArray[Any]
    | Sequence[Any]
    | Mapping[Any, Any]
    | str
    | os.PathLike[str]
    | FileName
    | Source
)


def as_table(data: TableLike, schema: Schema | None = None) -> pa.Table:
    """An Arrow table of a data frame, an array, a list of rows, a dict of columns or a file.

    With a `schema`, the nested fields that it reads are columns. Otherwise objects stay whole.
    """
    if isinstance(data, str | os.PathLike):
        return read_file(data, schema)
    if isinstance(data, FileName):
        return read_whole(locate(data.address, data.dialect.format), schema, data.dialect)
    if scan := scan_of(data):
        return flatten(scan.whole(), schema)
    with reading(f"the {type(data).__name__}", "give columns of numbers or text, of equal length"):
        table = _convert(data, schema)
    check_columns(table.num_columns)
    check_no_total(table, schema)
    return flatten(table, schema)


def as_source(
    data: TableLike,
    schema: Schema | None = None,
    needs: Needs = every,
    categories: Collection[str] = (),
) -> Source:
    """The same, without reading all of a file, a query or a Spark DataFrame at once.

    The columns that are known to hold `categories` may come as dictionaries.
    """
    if isinstance(data, Source):
        return data
    if isinstance(data, str | os.PathLike | FileName):
        name = data if isinstance(data, FileName) else FileName(data)
        return Stored(name, schema, needs, categories)
    if scan := scan_of(data):
        return Scanned(scan, needs, schema)
    if not is_spark(data):
        return Loaded(as_table(data, schema))
    source = Distributed(data, with_parents(needs, schema))
    return source.flattened(Paths.of(schema)) if schema else source


def _convert(data: Any, schema: Schema | None) -> pa.Table:
    pandas, polars = sys.modules.get("pandas"), sys.modules.get("polars")
    if isinstance(data, pa.Table):
        return data
    if pandas and isinstance(data, pandas.DataFrame | pandas.Series):
        return _from_pandas(pandas.DataFrame(data), schema)
    if polars and isinstance(data, polars.DataFrame | polars.Series):
        return polars.DataFrame(data).to_arrow()
    if is_spark(data):
        return data.toArrow()
    if isinstance(data, np.ndarray):
        return from_numpy(data, schema)
    if isinstance(data, Mapping):
        return from_columns(data, schema)
    if isinstance(data, list | tuple):
        return from_rows(data, None, schema)
    if hasattr(data, "__arrow_c_stream__"):
        return pa.table(data)
    raise InputError(
        f"a {type(data).__name__} is not a table; give a pandas, Polars or Arrow table, "
        "a query, a lake table, a NumPy array, a list of records, a dict of columns or a path"
    )


def _from_pandas(frame: Any, schema: Schema | None) -> pa.Table:
    names = [str(label) for label in frame.columns]
    needed = {fold(name) for name in [*schema.groups, schema.time] if name} if schema else set()
    is_unlabelled = list(frame.columns) == list(range(len(names)))
    if schema and is_unlabelled and needed.isdisjoint(names):
        names = by_position(len(names), schema)
    columns = [to_column(_unwrapped(series)) for _, series in frame.items()]

    # An index is no measurement, but it is where pandas users keep the time.
    for level, label in enumerate(frame.index.names):
        if label is not None and str(label) not in names:
            index = frame.index.get_level_values(level)
            if index.dtype.kind == "M" or fold(str(label)) in needed:
                names = [*names, str(label)]
                columns.append(to_column(index))
    table = pa.table(columns, names=names)
    if len(frame) and is_total_label(frame.index[-1]):  # as from frame.loc["Total"] = frame.sum()
        check_no_total(table.append_column("", pa.array(list(map(str, frame.index)))), schema)
    return table


def _unwrapped(series: Any) -> Any:
    """Arrow spends longer on inspecting a series than on converting its numbers."""
    is_numpy = isinstance(series.dtype, np.dtype) and series.dtype.kind in "fiub"
    return series.to_numpy() if is_numpy else series
