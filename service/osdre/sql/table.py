"""A table with a time column, as the queries that look at its periods and sample them."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import ibis
import numpy as np
import pyarrow as pa

from osdre.arrays import Bools, Floats, Ints
from osdre.profiles.periods import Periods
from osdre.sql.cells import simplified
from osdre.sql.fields import flat_columns, json_field
from osdre.sql.hashing import KEYS, row_key
from osdre.sql.times import Stretch, TimeColumn
from osdre.tables.names import find, is_among, locate_one

Fetch = Callable[[ibis.Table], pa.Table]

_SPARE_ROWS = 1000
"""A query gives up to twice the rows that are expected of it, and so many more."""
_SAMPLE_DEVIATIONS, _MAX_COPIES = 8, 4
"""An even sample misses its size by fewer standard deviations, and has fewer copies of a row."""


class ChangedError(Exception):
    """A table has changed between two queries, as it does while it is being loaded."""


class Fingerprint(NamedTuple):
    """A period's number of rows, and the sum of their keys. Nearly any change shows in it."""

    rows: int = 0
    keys: int = 0


class Share(NamedTuple):
    """A stretch of time, its rows, and how many of them are wanted."""

    stretch: Stretch
    rows: int
    wanted: int

    @property
    def threshold(self) -> int:
        """Rows whose keys lie under this are about so many."""
        return min(KEYS * self.wanted // max(self.rows, 1), KEYS)


class Fetched(NamedTuple):
    """Rows of some periods, in the order of their periods and their keys."""

    table: pa.Table
    periods: Floats
    keys: Ints
    is_sampled: Bools
    """The others have come only for their marks."""
    marks: dict[str, Bools]
    own: int
    """How many of the columns are the table's. The rest are paths into its JSON."""

    @property
    def rows(self) -> pa.Table:
        """As a monitor is given them, which finds such paths itself."""
        return self.table.select(range(self.own))


class Mark(NamedTuple):
    """Rows of which a few are to come with a sample, however rare they are."""

    condition: ibis.Value
    thresholds: list[int]
    """For each stretch, the key under which such a row comes."""


class TimedTable:
    """Some columns of an Ibis table, whose rows are cut into `periods` by the column `time`."""

    def __init__(
        self,
        table: ibis.Table,
        dialect: str,
        names: Sequence[str],
        time: str,
        periods: Periods,
        ruled: Sequence[str] = (),
    ) -> None:
        """`names` are among its `flat_columns`. The `time`, and what is `ruled`, may be in JSON."""
        self.dialect, self.periods, self.names = dialect, periods, list(names)
        flat = flat_columns(table, dialect)
        self._table, self._own = table, {name: flat[name] for name in names}
        self.columns = list(map(simplified, self._own.values()))
        for path in (time, *ruled):
            if self.position(path) is None and (field := self.field(path)) is not None:
                self.names.append(path)
                self.columns.append(field)
        self.time = TimeColumn(self.columns[locate_one(time, self.names)], time, dialect, periods)

    def position(self, name: str) -> int | None:
        return find([name], self.names, known=self.names if name in self.names else ())[0]

    def column(self, name: str) -> ibis.Column | None:
        position = self.position(name)
        return self.field(name) if position is None else self.columns[position]

    def field(self, path: str) -> ibis.Column | None:
        """The text at a path into JSON, unless that is the name of a column."""
        return (
            None if is_among(path, list(self._own)) else json_field(path, self._own, self.dialect)
        )

    @cached_property
    def key(self) -> ibis.Value:
        return row_key(self.columns[: len(self._own)], self.dialect)

    def rows_within(self, stretches: Sequence[Stretch]) -> ibis.Table:
        return self._table.filter(self.time.within(stretches))

    def latest_time(self, fetch: Fetch, before: float) -> float | None:
        rows = self._table.filter(self.time.before(before))
        found = fetch(rows.aggregate(latest=self.time.latest()))["latest"].drop_null()
        return float(self.time.seconds(found)[0]) if len(found) else None

    def survey(self, fetch: Fetch, stretch: Stretch, hashes: bool) -> dict[float, Fingerprint]:
        """The fingerprint of each period that has rows in a stretch, by its number. One query.

        Without `hashes` only the time column is read, and only rows are counted.
        """
        columns = {"bucket": self.time.bucket()} | ({"key": self.key} if hashes else {})
        rows = self.rows_within([stretch]).select(**columns)
        sums = {"rows": rows.count()} | ({"keys": rows.key.sum()} if hashes else {})
        found = fetch(rows.group_by("bucket").aggregate(**sums))
        counts, keys = Counter[float](), Counter[float]()
        numbers = self.periods.numbers(self.time.seconds(found["bucket"])).tolist()
        for number, row in zip(numbers, found.to_pylist(), strict=True):
            counts[number] += int(row["rows"])
            keys[number] += int(row.get("keys", 0))
        return {number: Fingerprint(counts[number], keys[number]) for number in sorted(counts)}

    def sample(
        self, fetch: Fetch, shares: Sequence[Share], marks: Mapping[str, Mark] | None = None
    ) -> Fetched:
        """The wanted rows of some stretches, and a few with each mark. It is repeatable.

        It takes one query. Equal rows have one key, so where they are so many that the sample is
        uneven, a second query numbers them first.
        """
        found = self._fetched(fetch(self._sample_query(shares, marks or {}, self.key)), marks or {})
        if not self._is_even(found, shares):
            place = ibis.row_number().over(group_by=self.key, order_by=self.key)
            query = self._sample_query(
                shares, marks or {}, row_key([self.key, place], self.dialect)
            )
            found = self._fetched(fetch(query), marks or {})
        if len(found.table) >= _most_rows(shares):
            raise ChangedError
        return found

    def _sample_query(
        self, shares: Sequence[Share], marks: Mapping[str, Mark], key: ibis.Value
    ) -> ibis.Table:
        """Columns go by their positions, so that none can have the name of one of ours."""
        stretches = [share.stretch for share in shares]

        def is_under(thresholds: list[int]) -> ibis.Value:
            return key < self.time.by_stretch(stretches, thresholds)

        flags = {"is_sampled": is_under([share.threshold for share in shares])}
        flags |= {name: mark.condition & is_under(mark.thresholds) for name, mark in marks.items()}
        rows = self.rows_within(stretches).select(
            **{f"c{i}": column for i, column in enumerate(self.columns)},
            **{name: flag.ifelse(1, 0) for name, flag in flags.items()},
            bucket=self.time.bucket(),
            key=key,
        )
        if any(share.threshold < KEYS for share in shares):
            rows = rows.filter(ibis.or_(*(rows[name] == 1 for name in flags)))
        return rows.limit(_most_rows(shares))

    def _fetched(self, found: pa.Table, marks: Mapping[str, Mark]) -> Fetched:
        periods = self.periods.numbers(self.time.seconds(found["bucket"]))
        keys = np.asarray(found["key"], np.int64)
        found = found.take(order := np.lexsort([keys, periods]))
        table = found.select(range(len(self.names))).rename_columns(self.names)
        flags = {name: np.asarray(found[name], bool) for name in ("is_sampled", *marks)}
        return Fetched(
            table, periods[order], keys[order], flags.pop("is_sampled"), flags, len(self._own)
        )

    def _is_even(self, found: Fetched, shares: Sequence[Share]) -> bool:
        """Whether a sample has about the rows that were wanted, and not copies of a few."""
        sampled = [share for share in shares if share.threshold < KEYS]
        if not sampled:
            return True
        expected = sum(min(share.wanted, share.rows) for share in shares)
        _, copies = np.unique(found.keys[found.is_sampled], return_counts=True)
        is_near = abs(copies.sum() - expected) <= _SAMPLE_DEVIATIONS * np.sqrt(expected)
        return bool(is_near and copies @ copies <= _MAX_COPIES * copies.sum())


def _most_rows(shares: Sequence[Share]) -> int:
    return 2 * sum(min(share.wanted, share.rows) for share in shares) + _SPARE_ROWS * len(shares)
