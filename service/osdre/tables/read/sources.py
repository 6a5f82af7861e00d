"""A table of any size, as pieces whose summaries add up."""

import logging
import os
import tempfile
import time
import weakref
from abc import ABC, abstractmethod
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property, partial, reduce
from itertools import count, islice
from operator import add
from typing import IO, Any, NamedTuple, TypeVar, cast

import pyarrow as pa
import pyarrow.dataset as ds

from osdre.tables.messages import counting_from, quoted, without_secrets
from osdre.tables.nested.flatten import flatten, flatten_by
from osdre.tables.nested.paths import Paths
from osdre.tables.read.files import Dialect, read_whole
from osdre.tables.read.folders import Needs, Parts, every, with_parents
from osdre.tables.read.formats.arrow import write_arrow
from osdre.tables.read.libraries import scan_lake
from osdre.tables.read.locations import File, Folder, Lake, locate
from osdre.tables.read.pieces import is_small, read_pieces
from osdre.tables.read.scannable import as_reader, examples_of, parquet_dataset
from osdre.tables.read.scans import Scan
from osdre.tables.read.totals import RunningTotals
from osdre.tables.schema import Schema

_THREADS = min(os.cpu_count() or 1, 4)
"""Each holds a piece in memory."""
_PROGRESS_SECONDS = 5
_UNMERGED = 4

logger = logging.getLogger("osdre")


Summary = TypeVar("Summary")
"""The sum of two is that of the first one's rows, followed by the second's."""


class Place(NamedTuple):
    """Where a piece lies."""

    first: int
    """Its first row, in its partition."""
    partition: int = 0
    offset: int = 0
    """The rows of earlier partitions. It is known from a source's second pass on."""
    total: int = 0
    """The rows of all partitions, if there are several."""


class Source(ABC):
    """A table that can be gone through, piece by piece, more than once."""

    @abstractmethod
    def pieces(self) -> Iterator[pa.Table]:
        """At least one. An error of reading counts rows from the start of the table."""

    @cached_property
    def small(self) -> pa.Table | None:
        """The table, if it is one piece."""
        first, *more = islice(self.pieces(), 2)
        return None if more else first

    def flattened(self, paths: Paths) -> "Source":
        """The same rows, with a column for each of some nested fields."""
        return Changed(self, partial(flatten_by, paths=paths))

    def each(self, work: Callable[[pa.Table], Any]) -> Iterator[Any]:
        """What `work` makes of each piece, with its errors counted from the start."""
        for first, piece in numbered(self.pieces()):
            with counting_from(first):
                done = work(piece)
            yield done

    def total(self, summarise: Callable[[pa.Table, Place], Summary]) -> Summary:
        """The sum of the pieces' summaries."""
        return reduce(add, self._summaries(summarise))

    def total_by(
        self,
        summarise: Callable[[pa.Table, Place], dict[float, Summary]],
        merge: Callable[[float, list[Summary]], Summary],
    ) -> dict[float, Summary]:
        """For each key that the pieces' summaries have, what `merge` makes of them all.

        It must follow a `total`, which has found any errors, and the places of the pieces.
        """
        return merged_by_key(self._summaries(summarise), merge)

    def _summaries(self, summarise: Callable[[pa.Table, Place], Summary]) -> Iterator[Summary]:
        """Each piece's summary, in order. They are made on several threads, while more are read."""

        def work(first: int, piece: pa.Table) -> Summary:
            with counting_from(first):
                return summarise(piece, Place(first))

        with ThreadPoolExecutor(_THREADS) as pool:
            pending: deque[Future[Summary]] = deque()
            for each in numbered(self.pieces()):
                pending.append(pool.submit(work, *each))
                if len(pending) > _THREADS:
                    yield pending.popleft().result()
            yield from (future.result() for future in pending)


def merged_by_key(
    summaries: Iterable[dict[float, Summary]], merge: Callable[[float, list[Summary]], Summary]
) -> dict[float, Summary]:
    """A few are merged at a time, so that they neither pile up nor are copied again and again."""
    parts: dict[float, list[Summary]] = defaultdict(list)
    for each in summaries:
        for key, part in each.items():
            parts[key].append(part)
            if len(parts[key]) > _UNMERGED:
                parts[key] = [merge(key, parts[key])]
    return {key: merge(key, parts.pop(key)) for key in list(parts)}


def numbered(pieces: Iterable[pa.Table]) -> Iterator[tuple[int, pa.Table]]:
    first = 0
    for piece in pieces:
        yield first, piece
        first += len(piece)


class Loaded(Source):
    """A table that is in memory, and so is never cut."""

    def __init__(self, table: pa.Table) -> None:
        self._table = table

    def pieces(self) -> Iterator[pa.Table]:
        yield self._table


class Changed(Source):
    """Another source, with a change to each piece."""

    def __init__(self, source: Source, change: Callable[[pa.Table], pa.Table]) -> None:
        self._source, self._change = source, change

    def pieces(self) -> Iterator[pa.Table]:
        if self._source.small is None:
            return self._source.each(self._change)
        return iter([self._change(self._source.small)])


class Scanned(Source):
    """A table that another library reads. Every pass has the same rows in the same order.

    Where the library does not promise that, the table is read once, into a temporary file.
    """

    def __init__(
        self, scan: Scan, needs: Needs = every, schema: Schema | None = None, *, once: bool = False
    ) -> None:
        """A table that is gone through only `once` needs no copy."""
        self.scan, self._schema, self._once = scan, schema, once
        self._needs = with_parents(needs, schema)

    def pieces(self) -> Iterator[pa.Table]:
        return (flatten(piece, self._schema) for piece in self._as_stored())

    def _as_stored(self) -> Iterator[pa.Table]:
        if self.scan.is_repeatable or self._once:
            yield from self.scan.pieces(self._needs)
            return
        copy, sizes = self._copy
        with pa.OSFile(copy.name) as stream:
            for size in sizes:
                yield pa.ipc.open_stream(stream.read_buffer(size)).read_all()

    @cached_property
    def _copy(self) -> tuple[IO[bytes], list[int]]:
        """A file that lasts as long as the source, and the size of each piece in it."""
        copy = tempfile.NamedTemporaryFile(prefix="osdre-")  # noqa: SIM115
        weakref.finalize(self, copy.close)
        sizes = [copy.write(write_arrow(piece)) for piece in self.scan.pieces(self._needs)]
        copy.flush()
        return copy, sizes


class FileName(NamedTuple):
    """A path, `-` or an address in a bucket, with what the user has said of it."""

    address: str | os.PathLike[str]
    dialect: Dialect = Dialect()

    def __repr__(self) -> str:
        return f"FileName({without_secrets(os.fspath(self.address))!r}, {self.dialect})"


class Stored(Source):
    """A file, a folder or a lake table. Of a large one, only the columns that it `needs` are read.

    A lake table stays at the snapshot that was current when the source was made.
    """

    def __init__(
        self,
        name: FileName,
        schema: Schema | None,
        needs: Needs = every,
        categories: Collection[str] = (),
        *,
        once: bool = False,
    ) -> None:
        """Unless it is gone through only `once`, a pipe is first copied to a temporary file."""
        self._schema, self._dialect = schema, name.dialect
        self._needs = needs = with_parents(needs, schema)
        self._categories = categories
        place = locate(name.address, name.dialect.format)
        if isinstance(place, File) and place.format in ("parquet", "arrow", "npy"):
            place = place.seekable()
        self._place = place.lasting() if isinstance(place, File) and not once else place
        self._parts = Parts(place) if isinstance(place, Folder) else None
        self._lake = (
            Scanned(scan_lake(place), needs, once=once) if isinstance(place, Lake) else None
        )

    @cached_property
    def small(self) -> pa.Table | None:
        if isinstance(place := self._place, File) and is_small(place):
            return read_whole(place, self._schema, self._dialect)
        return super().small

    def pieces(self) -> Iterator[pa.Table]:
        if isinstance(place := self._place, File) and is_small(place):
            yield self.small
            return
        pieces = self._read()
        done, told, last = 0, time.monotonic(), None
        totals = RunningTotals()
        for _ in count():
            with counting_from(done):
                piece = next(pieces, None)
                piece = None if piece is None else flatten(piece, self._schema)
            if isinstance(place, File):
                if piece is None:
                    totals.check(self._schema)
                else:
                    totals.add(piece)
            if last is not None:
                yield last
            if piece is None:
                return
            if time.monotonic() > told + _PROGRESS_SECONDS:
                told, of = time.monotonic(), f" of {self._parts.rows:,}" if self._parts else ""
                logger.info("%s: %s%s rows", quoted(place.name), f"{done:,}", of)
            last, done = piece, done + len(piece)

    def scannable(self) -> ds.Dataset | pa.RecordBatchReader:
        """The rows of `pieces`, for an engine such as DuckDB to run a query over.

        They are a dataset, which skips what a filter rules out, wherever one gives exactly those
        rows. Otherwise they are a new reader, which can be read once: call again for each query.
        """
        if self._lake:
            return self._lake.scan.scannable()
        dataset = None
        if self._parts:
            dataset = self._parts.dataset()
        elif isinstance(self._place, File):
            dataset = parquet_dataset(self._place)
        return as_reader(self._examples, self.pieces()) if dataset is None else dataset

    def _read(self) -> Iterator[pa.Table]:
        if self._lake:
            return self._lake.pieces()
        if self._parts:
            return self._parts.pieces(self._needs, self._categories)
        return read_pieces(cast(File, self._place), self._schema, self._dialect, self._needs)

    @cached_property
    def _examples(self) -> pa.Table:
        return examples_of(self.pieces())
