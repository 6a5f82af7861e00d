"""A Spark DataFrame as a source. Executors summarise it, and the driver adds up what they send."""

import copy
import pickle
import shutil
import sys
import weakref
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial, reduce
from itertools import accumulate
from operator import add
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import pyarrow as pa

from osdre.errors import InputError, OsdreError
from osdre.tables.messages import counting_from
from osdre.tables.nested.flatten import flatten_by
from osdre.tables.nested.paths import Paths
from osdre.tables.read.folders import PIECE_CELLS, Needs, every
from osdre.tables.read.formats.arrow import write_arrow
from osdre.tables.read.sources import Place, Source, Summary, merged_by_key, numbered

_ANSWER = "answer binary"


def is_spark(data: object) -> bool:
    spark = sys.modules.get("pyspark.sql")
    return spark is not None and isinstance(data, spark.DataFrame)


def quoted_column(name: str) -> str:
    return "`{}`".format(name.replace("`", "``"))


def struct_fields(struct: Any) -> Iterator[tuple[str, str]]:
    """The path of each column of a schema and of each of its fields, and how Spark quotes that."""
    for field in struct.fields:
        name, quoted = field.name, quoted_column(field.name)
        yield name, quoted
        if field.dataType.typeName() == "struct":
            yield from ((f"{name}.{x}", f"{quoted}.{y}") for x, y in struct_fields(field.dataType))


def empty_table(frame: Any) -> pa.Table:
    """A DataFrame's columns, with no rows. It evaluates nothing, so it also takes a stream."""
    return frame.sparkSession.createDataFrame([], frame.schema).limit(0).toArrow()


def in_utc(table: pa.Table) -> pa.Table:
    """Spark labels instants with its session's zone, which may have a name that only Java knows."""
    for i, field in enumerate(table.schema):
        if pa.types.is_timestamp(field.type) and field.type.tz:
            instants = table.column(i).cast(pa.timestamp(field.type.unit, "UTC"))
            table = table.set_column(i, field.name, instants)
    return table


def joined(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    """Spark's batches, several to a piece, since each piece has a cost whatever its rows."""
    held: list[pa.RecordBatch] = []
    for batch in batches:
        held.append(batch)
        if sum(each.nbytes for each in held) > 4 * PIECE_CELLS:
            yield pa.Table.from_batches(held)
            held = []
    if held:
        yield pa.Table.from_batches(held)


class Distributed(Source):
    """Its rows are in the order of its partitions."""

    def __init__(self, frame: Any, needs: Needs = every) -> None:
        from pyspark.sql.functions import lit

        if frame.isStreaming:
            raise InputError(
                "a streaming DataFrame can only be scored; to watch it, send each batch to a "
                "monitor in foreachBatch"
            )
        self._frame = frame.select(
            [quoted_column(n) if needs(n) else lit(None).alias(n) for n in frame.columns]
        )
        self._offsets: dict[int, int] = {}
        self._paths = Paths()

    def flattened(self, paths: Paths) -> "Distributed":
        """Executors flatten their own pieces."""
        source = copy.copy(self)
        source._paths = paths
        return source

    @cached_property
    def small(self) -> None:
        return None

    def has_timestamps(self, column: str) -> bool:
        if (quoted := dict(struct_fields(self._frame.schema)).get(column)) is None:
            return False
        return str(self._frame.select(quoted).dtypes[0][1]).startswith(("timestamp", "date"))

    def pieces(self) -> Iterator[pa.Table]:
        """All are of one evaluation, since the next might give other rows, or another order."""
        paths = sorted(self._copy.iterdir(), key=lambda path: int(path.name))
        for path in paths:
            yield _flat(pa.ipc.open_stream(path.read_bytes()).read_all(), self._paths)
        if not paths:
            yield _flat(empty_table(self._frame), self._paths)

    @cached_property
    def _copy(self) -> Path:
        """A file for each piece. They come to the driver one partition at a time."""

        def packed(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            return (_answer(write_arrow(in_utc(piece))) for piece in joined(batches))

        folder = mkdtemp(prefix="osdre-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        for number, row in enumerate(self._frame.mapInArrow(packed, _ANSWER).toLocalIterator(True)):
            Path(folder, str(number)).write_bytes(row.answer)
        return Path(folder)

    def total(self, summarise: Callable[[pa.Table, Place], Summary]) -> Summary:
        summarise = partial(_of_flat, summarise, self._paths)
        none = summarise(empty_table(self._frame), Place(0))  # which finds an absent column
        work = _Task(summarise, self._offsets, self._rows)
        rows = self._frame.mapInArrow(lambda batches: work(batches), _ANSWER).collect()
        answers = sorted((pickle.loads(row.answer) for row in rows), key=lambda each: each[0])
        firsts = list(accumulate((count for _, count, _ in answers), initial=0))
        self._offsets = {each[0]: first for each, first in zip(answers, firsts, strict=False)}
        for (_, _, found), first in zip(answers, firsts, strict=False):
            if isinstance(found, OsdreError):
                with counting_from(first):
                    raise found
        return reduce(add, (found for _, _, found in answers)) if answers else none

    def total_by(
        self,
        summarise: Callable[[pa.Table, Place], dict[float, Summary]],
        merge: Callable[[float, list[Summary]], Summary],
    ) -> dict[float, Summary]:
        """The executors merge by key among themselves, so the driver gets one summary for each."""
        offsets, summarise = self._offsets, partial(_of_flat, summarise, self._paths)

        def of_partition(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            number = _partition()
            pieces = numbered(joined(batches))
            found = (
                summarise(x, Place(first, number, offsets.get(number, 0))) for first, x in pieces
            )
            for key, summary in merged_by_key(found, merge).items():
                yield _answer(pickle.dumps(summary)).append_column("key", pa.array([key]))

        def of_key(answers: pa.Table) -> pa.Table:
            key = answers["key"][0].as_py()
            parts = ({key: pickle.loads(answer.as_py())} for answer in answers["answer"])
            return pa.table(_answer(pickle.dumps(merged_by_key(parts, merge))))

        parts = self._frame.mapInArrow(of_partition, f"{_ANSWER}, key double")
        rows = parts.groupBy("key").applyInArrow(of_key, _ANSWER).collect()
        return {key: found for row in rows for key, found in pickle.loads(row.answer).items()}

    @cached_property
    def _rows(self) -> int:
        return int(self._frame.count())


class _Task:
    """Gives a partition's number, its rows, and its summary or else the error that it met."""

    def __init__(self, summarise: Callable[..., Any], offsets: dict[int, int], total: int) -> None:
        self._summarise, self._offsets, self._total = summarise, offsets, total

    def __call__(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        number, rows, found = _partition(), 0, None
        try:
            for first, piece in numbered(joined(batches)):
                place = Place(first, number, self._offsets.get(number, 0), self._total)
                with counting_from(first):
                    own = self._summarise(piece, place)
                rows, found = first + len(piece), own if found is None else found + own
        except OsdreError as error:
            found = error
        if found is not None:
            yield _answer(pickle.dumps((number, rows, found)))


def _flat(piece: pa.Table, paths: Paths) -> pa.Table:
    return in_utc(flatten_by(piece, paths))


def _of_flat(
    summarise: Callable[[pa.Table, Place], Summary], paths: Paths, piece: pa.Table, place: Place
) -> Summary:
    return summarise(_flat(piece, paths), place)


def _partition() -> int:
    from pyspark import TaskContext

    context = TaskContext.get()
    return context.partitionId() if context else 0


def _answer(content: bytes) -> pa.RecordBatch:
    return pa.record_batch([pa.array([content], pa.binary())], names=["answer"])
