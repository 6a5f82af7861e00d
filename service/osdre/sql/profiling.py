"""Periods of a table, each as all its rows or as exact counts and a sample."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

import ibis
import numpy as np
import pyarrow as pa

from osdre.schemas.rules import Breach, Constraint
from osdre.schemas.sources import CountingPlan
from osdre.sql.breaches import BreachCounts
from osdre.sql.table import ChangedError, Fetch, Share, TimedTable
from osdre.sql.totals import MetricTotals

_MAX_CELLS = 1_500_000
"""Of the rows that one query gives. A driver may hold each cell as an object of Python."""
_MAX_PERIODS = 200


class ReadPeriod(NamedTuple):
    """What has left a database of one period. Counts come only with a sample."""

    number: float
    rows: int
    sample: pa.Table
    totals: Mapping[str, list[list[int]]] = {}
    breaches: Mapping[str, Breach] = {}


class DatabaseProfiler:
    """Reads a few periods at a time: small ones in one query, and large ones in two."""

    def __init__(
        self, table: TimedTable, fetch: Fetch, plan: CountingPlan, constraints: Sequence[Constraint]
    ) -> None:
        self._table, self._fetch, self._plan, self._constraints = table, fetch, plan, constraints

    def read(self, rows: Mapping[float, int]) -> Iterator[ReadPeriod]:
        """Those periods in order, by their numbers and the rows that a survey has found in each."""
        for is_large, run in groupby(sorted(rows), lambda x: rows[x] > self._plan.whole_rows):
            wanted = {x: self._plan.sample_rows if is_large else rows[x] for x in run}
            for numbers in self._batches(wanted):
                shares = [Share(self._table.periods.bounds(x), rows[x], wanted[x]) for x in numbers]
                yield from (self._counted if is_large else self._whole)(numbers, shares)

    def _batches(self, wanted: Mapping[float, int]) -> Iterator[list[float]]:
        batch, cells = list[float](), 0
        for number, rows in wanted.items():
            cells += (own := rows * len(self._table.names))
            if batch and (cells > _MAX_CELLS or len(batch) == _MAX_PERIODS):
                yield batch
                batch, cells = [], own
            batch.append(number)
        yield batch

    def _whole(self, numbers: list[float], shares: list[Share]) -> Iterator[ReadPeriod]:
        found = self._table.sample(self._fetch, shares)
        for number in numbers:
            sample = found.rows.filter(found.periods == number)
            yield ReadPeriod(number, len(sample), sample)

    def _counted(self, numbers: list[float], shares: list[Share]) -> Iterator[ReadPeriod]:
        metrics = MetricTotals(self._table, self._plan)
        rules = BreachCounts(self._table, self._constraints)
        groups = self._fetch(self._totals_query(shares, metrics, rules))
        places = np.asarray(groups["period"], int)
        of_periods = [groups.filter(places == place) for place in range(len(numbers))]
        sizes = [int(np.asarray(each["rows"], np.int64).sum()) for each in of_periods]
        if sizes != [share.rows for share in shares]:
            raise ChangedError
        found = self._table.sample(self._fetch, shares, rules.marks(of_periods))
        for number, rows, own in zip(numbers, sizes, of_periods, strict=True):
            sample = found.rows.filter((found.periods == number) & found.is_sampled)
            breaches = rules.breaches(own, found, number)
            yield ReadPeriod(number, rows, sample, metrics.totals(own), breaches)

    def _totals_query(
        self, shares: list[Share], metrics: MetricTotals, rules: BreachCounts
    ) -> ibis.Table:
        """Counts for each period and each combination of segments, in two parts that add up.

        One has the rows and the nulls. The other tests only the rows that are odd in some way,
        which takes half as long as it would for all.
        """
        stretches = [share.stretch for share in shares]
        rows = self._table.rows_within(stretches)
        period = self._table.time.by_stretch(stretches, range(len(stretches)))
        keys, conditions = (
            {"period": period, **metrics.groups},
            metrics.conditions | rules.conditions,
        )

        every = rows.select(**keys, **metrics.nullable)
        nulls = {name: every.count() - every[name].count() for name in metrics.nullable}
        groups = _sums(every, keys, {"rows": every.count(), **nulls}, zeros=conditions)
        if conditions:
            odd = rows.filter(ibis.or_(*metrics.broadest, *rules.conditions.values()))
            odd = odd.select(**keys, **conditions)
            met = {name: odd[name].ifelse(1, 0).sum() for name in conditions}
            of_odd = _sums(odd, keys, met, zeros=["rows", *nulls])
            groups = groups.union(of_odd.select(groups.columns))
        return rules.joined(groups, rows, period)


def _sums(
    rows: ibis.Table, keys: Iterable[str], sums: Mapping[str, ibis.Value], zeros: Iterable[str]
) -> ibis.Table:
    zero = ibis.literal(0, "int64")
    return rows.group_by(list(keys)).aggregate(**sums).mutate(**dict.fromkeys(zeros, zero))
