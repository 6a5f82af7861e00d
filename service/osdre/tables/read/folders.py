"""Parquet in pieces: one file, or a folder of parts as Spark and Arrow write it."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from osdre.errors import UnreadableError
from osdre.tables.limits import check_columns
from osdre.tables.messages import listed, quoted, reading
from osdre.tables.nested.paths import Paths
from osdre.tables.read.lakes import check_holds_no_lake
from osdre.tables.read.locations import Folder
from osdre.tables.schema import Schema

PIECE_CELLS = 2**21
_NULL_KEY = "__HIVE_DEFAULT_PARTITION__"
_PLAIN_TEXTS, _CODED_TEXT = (pa.string(), pa.large_string()), pa.dictionary(pa.int32(), pa.string())
_FIRST_ROWS = 1024
"""Of a table with lists, until it is known how long they are."""

Needs = Callable[[str], bool]
"""Whether a column is to be read. One that is not keeps its name, and is all missing."""


def every(_: str) -> bool:
    return True


def with_parents(needs: Needs, schema: Schema | None) -> Needs:
    """The same columns, and those that hold the nested fields of a schema."""
    if schema is None:
        return needs
    paths = Paths.of(schema)
    return lambda name: needs(name) or paths.is_parent(name)


def parquet_pieces(
    stream: Any, needs: Needs = every, coded: list[str] | None = None
) -> Iterator[pa.Table]:
    """At least one, though it have no rows. The `coded` columns of text come as dictionaries."""
    file = pq.ParquetFile(stream, buffer_size=2**20, pre_buffer=False, read_dictionary=coded)
    check_columns(file.metadata.num_columns)
    fields, rows = file.schema_arrow, file.metadata.num_rows
    if not rows:
        yield fields.empty_table()
        return
    is_picked = len(set(fields.names)) == len(fields) and not any("." in n for n in fields.names)
    names = [name for name in fields.names if needs(name)] if is_picked else None
    cells = len(names or fields.names)
    if any(pa.types.is_nested(field.type) for field in fields):
        first = next(file.iter_batches(_FIRST_ROWS, columns=names))
        cells = max(cells, first.nbytes // 8 // len(first))
    for batch in file.iter_batches(max(PIECE_CELLS // cells, 1), columns=names):
        batch.validate(full=True)
        table = pa.Table.from_batches([batch])
        yield table if names is None else with_absent(table, fields.names, len(batch))


def with_absent(table: pa.Table, header: list[str], rows: int) -> pa.Table:
    present = set(table.column_names)
    return pa.table([table[n] if n in present else pa.nulls(rows) for n in header], names=header)


class Parts:
    """The Parquet files of a folder, with the columns that folders such as `day=3` give them."""

    def __init__(self, folder: Folder) -> None:
        self._system = folder.system
        with reading(f"the folder {quoted(folder.name)}", "give it only Parquet files"):
            self._root = self._system.normalize_path(folder.path).rstrip("/")
            check_holds_no_lake(folder.name, self._root, self._system)
            # Given a schema, Arrow opens no part. `_check` does, and names one that is bad.
            found = ds.dataset(self._root, pa.schema([]), "parquet", self._system)
        self._paths = sorted(found.files, key=_naturally)
        if not self._paths:
            raise UnreadableError(f"the folder {quoted(folder.name)} has no Parquet files")
        self._keys = _partition_keys([path.removeprefix(self._root) for path in self._paths])
        self._stored_types: dict[tuple[str, pa.DataType], None] = {}
        """Each column's name with each type that a part has for it, in the order of the parts."""
        self.rows = self._check()

    def pieces(self, needs: Needs = every, categories: Collection[str] = ()) -> Iterator[pa.Table]:
        """Small parts come several to a piece.

        Text in the columns of `categories` stays a dictionary, as Parquet has stored it. To write
        it out, and then to hash each cell again, is slow.
        """
        held: list[pa.Table] = []
        for table in self._each(needs, categories):
            if held and sum(each.nbytes for each in [*held, table]) > 8 * PIECE_CELLS:
                yield pa.concat_tables(held)
                held = []
            held.append(table)
        yield pa.concat_tables(held)

    def dataset(self) -> ds.Dataset | None:
        """The parts as Arrow scans them, or None if it cannot give them all the same types."""
        fields = {field.name: field.type for field in _plain(self._fields)}
        for name, stored in self._stored_types:
            if fields[name] == pa.null():
                fields[name] = stored
            try:
                pa.nulls(0, stored).cast(fields[name])
            except pa.ArrowException:
                return None
        keys = {name: values for name, values in self._keys.items() if name not in fields}
        return ds.FileSystemDataset.from_paths(
            self._paths,
            pa.schema(fields | {name: values.type for name, values in keys.items()}),
            ds.ParquetFileFormat(),
            self._system,
            [partition_of(keys, number) for number in range(len(self._paths))],
        )

    def _each(self, needs: Needs, categories: Collection[str]) -> Iterator[pa.Table]:
        coded = [x.name for x in self._fields if x.name in categories and x.type in _PLAIN_TEXTS]
        fields = [x.with_type(_CODED_TEXT) if x.name in coded else x for x in self._fields]
        for number, path in enumerate(self._paths):
            with self._opened(path) as stream:
                for piece in parquet_pieces(stream, needs, coded):
                    columns = {
                        field.name: piece[field.name].cast(field.type)
                        if needs(field.name) and piece[field.name].null_count < len(piece)
                        else pa.nulls(len(piece), field.type if needs(field.name) else pa.null())
                        for field in fields
                    }
                    for name, values in self._keys.items():
                        columns.setdefault(name, pa.repeat(values[number], len(piece)))
                    yield pa.table(columns)

    def _check(self) -> int:
        """Every footer is read first, so that a bad part stops a run before it starts."""
        rows, first = 0, ""
        for path in self._paths:
            with self._opened(path) as stream:
                file = pq.ParquetFile(stream)
                fields, rows = _fields_of(file), rows + file.metadata.num_rows
            names = set(fields.names)
            stored = (each for each in _plain(file.schema_arrow) if each.name in names)
            self._stored_types |= dict.fromkeys((each.name, each.type) for each in stored)
            if not first:
                first, self._fields = path, fields
            elif difference := _difference(fields, self._fields):
                raise UnreadableError(
                    f"the part {self._name(path)} has another schema than {self._name(first)}: "
                    f"{difference}; write it again, or move it out of the folder"
                )
            self._fields = _unified(self._fields, fields) if path != first else fields
        return rows

    @contextmanager
    def _opened(self, path: str) -> Iterator[Any]:
        remedy = "check that it is whole and is Parquet, or move it out of the folder"
        with (
            reading(f"the part {self._name(path)}", remedy),
            self._system.open_input_file(path) as stream,
        ):
            yield stream

    def _name(self, path: str) -> str:
        return f'"{path.removeprefix(self._root).lstrip("/")}"'


def partition_of(keys: dict[str, pa.Array], number: int) -> ds.Expression:
    """What holds of each row of one part. `keys` has each key's value in every part."""
    holds = ds.scalar(True)
    for name, values in keys.items():
        value = values[number]
        holds &= ds.field(name) == value if value.is_valid else ds.field(name).is_null()
    return holds


def _partition_keys(paths: list[str]) -> dict[str, pa.Array]:
    """For each key of folders such as `day=3`, its value in each path: integers, or else text.

    Arrow's own inference refuses a key that the parts hold as well, as those of Polars do, and one
    that is always missing.
    """
    found = []
    for path in paths:
        pairs = (folder.split("=", 1) for folder in path.split("/")[:-1] if "=" in folder)
        found.append({unquote(k): None if v == _NULL_KEY else unquote(v) for k, v in pairs})
    keys = {}
    for name in dict.fromkeys(name for own in found for name in own):
        keys[name] = pa.array([own.get(name) for own in found], pa.string())
        with suppress(pa.ArrowInvalid):
            keys[name] = keys[name].cast(pa.int32())
    return keys


def _fields_of(file: pq.ParquetFile) -> pa.Schema:
    """Without pandas's row labels, and with no type for a column that is all missing."""
    missing = Counter[str]()
    for group in map(file.metadata.row_group, range(file.num_row_groups)):
        for chunk in map(group.column, range(group.num_columns)):
            missing[chunk.path_in_schema] += (
                chunk.is_stats_set and chunk.statistics.null_count
            ) or 0
    return pa.schema(
        (each.name, pa.null() if missing[each.name] == file.metadata.num_rows else each.type)
        for each in file.schema_arrow
        if not each.name.startswith("__index_level_")
    )


def _naturally(path: str) -> list[str | int]:
    """So that `day=2` comes before `day=10`."""
    return [int(x) if i % 2 else x for i, x in enumerate(re.split(r"([0-9]+)", path))]


def _unified(*schemas: pa.Schema) -> pa.Schema:
    return pa.unify_schemas(list(map(_plain, schemas)), promote_options="permissive")


def _plain(fields: pa.Schema) -> pa.Schema:
    """One writer's text is another's dictionary."""
    return pa.schema((each.name, _without_dictionary(each.type)) for each in fields)


def _without_dictionary(kind: pa.DataType) -> pa.DataType:
    return kind.value_type if pa.types.is_dictionary(kind) else kind


def _difference(ours: pa.Schema, theirs: pa.Schema) -> str | None:
    """Wider numbers, and columns in another order, are no difference."""
    if absent := [name for name in theirs.names if name not in ours.names]:
        return f"it lacks {listed(absent)}"
    if added := [name for name in ours.names if name not in theirs.names]:
        return f"it adds {listed(added)}"
    for field in () if ours.equals(theirs) else ours:
        try:
            _unified(pa.schema([field]), pa.schema([other := theirs.field(field.name)]))
        except pa.ArrowException:
            return f"{quoted(field.name)} is {field.type}, and not {other.type}"
    return None
