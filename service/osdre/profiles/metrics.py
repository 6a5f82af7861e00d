"""What is counted in a column. Each metric sorts rows into levels, whose shares are then watched.

Weather moves a whole distribution smoothly. A fault leaves a spike, a hole, new digits or a broken
link, so most metrics are of such shapes, and stay calm on a wild day.
"""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator
from operator import itemgetter
from typing import ClassVar, Literal, NamedTuple, Self, cast

import numpy as np

from osdre.arrays import Bools, Floats, Ints, sampled
from osdre.drift.features.segments import MAX_SEGMENTS
from osdre.model.manifest import Manifest
from osdre.profiles.relations import Relations
from osdre.profiles.repeats import among_remembered
from osdre.schemas.change import Change, numbers
from osdre.schemas.incidents import Kind
from osdre.schemas.naming import new_categories
from osdre.stats.clusters import FIT_ROWS
from osdre.stats.linear import FEW_ROWS, TINY
from osdre.tables.messages import listed, quoted
from osdre.tables.schema import UNSEEN

_QUANTILES = 0, 0.01, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 0.99, 1
_BEYOND = np.array([1, 30])
"""Cuts past each end of the reference, in widths of its middle 98%."""
_BUCKET_BITS = 5
_GOLDEN = np.uint32(2654435769)
"""2³² / φ, for multiplicative hashing (Knuth)."""
_USUALLY_LATE = 0.03
"""A reference is sorted, and cannot say."""
_COMMON_SHARE, _MAX_COMMON, _RARE_LEVELS = 0.002, 2 * MAX_SEGMENTS, 8
BINNINGS = "binnings"
"""Among the settings of a basis."""

ColumnType = Literal["number", "category", "vector"]


class Basis(NamedTuple):
    """The rows from which metrics take their bins and their relations."""

    schema: Manifest
    values: Floats
    relations: Relations

    def columns(self, *types: ColumnType) -> Iterator[tuple[str, int]]:
        """The name and the first position of each column that has one of those types."""
        for name, own in self.schema.groups.items():
            is_number = self.schema.columns[own[0]].kind == "numeric"
            scalar: ColumnType = "number" if is_number else "category"
            if ("vector" if name in self.schema.lists else scalar) in types:
                yield name, own[0]


class MetricRows(NamedTuple):
    """Some rows of a window or of the reference, with what is known of each."""

    values: Floats
    at_odds: Ints
    repeated: Bools
    stray: Bools
    unseen: dict[str, list[str]]

    def where(self, rows: Bools) -> "MetricRows":
        parts = self.values, self.at_odds, self.repeated, self.stray
        return MetricRows(*(part[rows] for part in parts), self.unseen)  # type: ignore[call-arg, arg-type]


class Deviation(NamedTuple):
    """A metric's shares in some rows, beside those that were expected."""

    expected: Floats
    observed: Floats
    lead: int
    """The share that stands out most."""
    rows: MetricRows
    reference: MetricRows
    counted: float
    """The part of the rows that the shares are of. It leaves out the gaps."""

    def change(self, quantity: str, shares: tuple[float, float] | None = None) -> Change:
        """The leading share, or other `shares`, of all rows, which is how a chart draws them."""
        before, now = shares or (self.expected[self.lead], self.observed[self.lead])
        return Change(quantity, self.counted * before, self.counted * now, "share")


class Metric(ABC):
    """One way to sort rows into levels. A row of which it cannot tell has the level -1."""

    kind: ClassVar[Kind]
    is_cumulative: ClassVar[bool] = True
    """Whether share j is of the levels above j, and not of level j alone."""
    rises_only: ClassVar[bool] = False
    """Whether a fall in it is never a fault."""
    is_exact: ClassVar[bool] = False
    """Whether every row is counted, and not only a sample. Its levels may then use only values."""
    has_bins: ClassVar[bool] = False
    """Whether its levels depend on the basis, so that its history ends when that changes."""
    size: int = 1
    """How many shares it has."""
    alarming: tuple[int, ...] = ()
    """Shares that need no history: far more of them than the reference has is a fault."""
    column: str | None
    words: str

    @classmethod
    def of(cls, basis: Basis) -> Iterator[Self]:
        """The metrics of this class that suit a basis."""
        yield cls()

    @abstractmethod
    def levels(self, rows: MetricRows) -> Ints: ...

    @property
    def name(self) -> str:
        """What tells it from the other metrics of its column. It is stored, so it never changes."""
        return type(self).__name__

    def key(self, basis: Basis) -> str:
        """That under which a monitor keeps its history."""
        binning = binnings_of(basis.schema).get(self.column or "", 0) if self.has_bins else 0
        return json.dumps([self.column, self.name, self.size, binning])

    def quantity(self, deviation: Deviation) -> str:
        """What the leading share is of."""
        return self.words

    def describe(self, deviation: Deviation) -> Change:
        return deviation.change(self.quantity(deviation))

    @property
    def family(self) -> Hashable:
        """One fault upsets several metrics of a column's values. Its gaps and links are apart."""
        return self.column or self

    def usual(self, share: Floats, rows: int) -> Floats:
        """What to expect of its first share in a stream, given that in so many reference rows."""
        return share

    def members(self, rows: MetricRows, share: int) -> Bools:
        levels = self.levels(rows)
        return np.asarray(levels > share if self.is_cumulative else levels == share)


class ColumnMetric(Metric):
    """A metric of one of the schema's columns."""

    types: ClassVar[tuple[ColumnType, ...]]
    """Each column of these types gets one."""

    def __init__(self, basis: Basis, position: int) -> None:
        self.position, self.column = position, basis.schema.columns[position].group

    @classmethod
    def of(cls, basis: Basis) -> Iterator[Self]:
        return (cls(basis, position) for _, position in basis.columns(*cls.types))

    def _cells(self, rows: MetricRows) -> Floats:
        return rows.values[:, self.position]


class Missing(ColumnMetric):
    """The share of a column that is empty."""

    kind, alarming, words = "missing", (0,), "missing"
    types, is_exact = ("number", "category", "vector"), True

    @property
    def family(self) -> Hashable:
        return self

    def levels(self, rows: MetricRows) -> Ints:
        return np.isnan(self._cells(rows)).view(np.int8)


class Quantiles(Metric):
    """The shares of a number that lie above the reference's quantiles, and far past its ends."""

    kind, is_exact, has_bins = "values", True, True

    def __init__(
        self, column: str, number: Callable[[Floats], Floats], reference: Floats, name: str = ""
    ) -> None:
        """`number` gives it from rows' values. It has a `name` if it is not the column itself."""
        self.column, self._number, self._name = column, number, name
        present = _present(number(reference))
        cuts = np.quantile(present if len(present) else [0], _QUANTILES, method="lower")
        beyond = _BEYOND * (float(cuts[-2] - cuts[1]) or float(np.abs(cuts).max()) or 1)
        with np.errstate(over="ignore"):
            ends = np.r_[cuts[0] - beyond, cuts[-1] + beyond].astype(np.float32)
        least = np.nextafter(np.float32(cuts[0]), np.float32(-np.inf))
        self._cuts = np.unique(np.r_[ends, least, cuts].astype(np.float32))
        self.size, self.alarming = len(self._cuts), (1, len(self._cuts) - 2)

    @classmethod
    def of(cls, basis: Basis) -> Iterator[Self]:
        for name, position in basis.columns("number"):
            yield cls(name, itemgetter((slice(None), position)), basis.values)
        for name, first in basis.columns("vector"):
            own = slice(first, basis.schema.groups[name][-1] + 1)
            for words, number in _numbers_of_list(own, basis.values).items():
                yield cls(name, number, basis.values, words)

    @property
    def name(self) -> str:
        return f"{self._name}{super().name}"

    def levels(self, rows: MetricRows) -> Ints:
        # In float32, so that it does not matter in which precision a value on a cut was sent.
        cells = self._number(rows.values).astype(np.float32)
        levels = -np.isnan(cells).view(np.int8)
        for cut in self._cuts:  # which for so few is several times as fast as a search
            levels += (cells > cut).view(np.int8)
        return np.asarray(levels)

    def quantity(self, deviation: Deviation) -> str:
        return "{}above {}".format(self._name, *numbers(float(self._cuts[deviation.lead])))

    def describe(self, deviation: Deviation) -> Change:
        now, before = (
            _present(self._number(x.values)) for x in (deviation.rows, deviation.reference)
        )
        expected, observed = deviation.expected, deviation.observed
        if (usual := self._expected_median(expected, np.sort(before))) is not None:
            passed = abs(np.mean(now > usual) - np.mean(now < usual)) / 2
            median = float(np.median(now))
            if median != usual and passed > np.clip(
                np.abs(observed - expected).max() / 2, 0.125, 0.4
            ):
                return Change(f"{self._name}median", usual, median)
        was, has = expected[deviation.lead], observed[deviation.lead]
        (cut,) = numbers(float(self._cuts[deviation.lead]))
        if was > 1 / 2:
            below = "below" if deviation.lead <= len(_BEYOND) else "up to"
            return deviation.change(f"{self._name}{below} {cut}", (1 - was, 1 - has))
        return super().describe(deviation)

    def _expected_median(self, above: Floats, before: Floats) -> float | None:
        """The shares say between which cuts it lies, and the reference where between them."""
        cut = int(np.sum(above > 1 / 2))
        if not 0 < cut < self.size:
            return None
        low, high = before.astype(np.float32).searchsorted(self._cuts[cut - 1 : cut + 1], "right")
        part = (above[cut - 1] - 1 / 2) / (above[cut - 1] - above[cut] + TINY)
        return (
            float(before[low + int(np.clip(part, 0, 1) * (high - low - 1))]) if high > low else None
        )


class WholeNumbers(ColumnMetric):
    """The share of a column's values that have no fraction."""

    kind, words, types = "values", "whole numbers", ("number",)

    def levels(self, rows: MetricRows) -> Ints:
        cells = self._cells(rows)
        return np.where(np.isnan(cells), -1, cells == np.rint(cells))


class Spikes(ColumnMetric):
    """The share of each common value, and of buckets into which the others are hashed.

    Only one value can fill one bucket, so that shows a spike at a value that nobody foresaw.
    """

    kind, is_cumulative = "stuck", False
    types, is_exact, has_bins = ("number",), True, True

    def __init__(self, basis: Basis, position: int) -> None:
        super().__init__(basis, position)
        present = _present(basis.values[:, position]).astype(np.float32)
        values, counts = np.unique(present, return_counts=True)
        common = np.argsort(-counts, kind="stable")[: _count_common(counts)]
        self._common = np.append(np.sort(values[common]), np.float32(np.inf))
        self.size = len(common) + 2**_BUCKET_BITS

    def levels(self, rows: MetricRows) -> Ints:
        cells = self._cells(rows).astype(np.float32) + np.float32(0)  # -0 is 0
        bits = cells.view(np.uint32) * _GOLDEN
        levels = ((bits ^ (bits >> 16)) * _GOLDEN >> (32 - _BUCKET_BITS)).view(np.int32)
        if len(self._common) > 1:
            places = self._common[:-1].searchsorted(cells)
            levels = np.where(self._common[places] == cells, places + 2**_BUCKET_BITS, levels)
        levels[np.isnan(cells)] = -1
        return np.asarray(levels)

    def _value(self, deviation: Deviation) -> float | None:
        has_risen = deviation.observed[deviation.lead] > deviation.expected[deviation.lead]
        side = deviation.rows if has_risen else deviation.reference
        return _mode(self._cells(side)[self.members(side, deviation.lead)])

    def quantity(self, deviation: Deviation) -> str:
        if (value := self._value(deviation)) is None:
            return "some values"
        others = "" if deviation.lead >= 2**_BUCKET_BITS else " and a few others"
        return f"value {value + 0:.8g}{others}"

    def describe(self, deviation: Deviation) -> Change:
        cells, was = self._cells(deviation.rows), deviation.expected[deviation.lead]
        rise = deviation.observed[deviation.lead] - was
        if (value := self._value(deviation)) is None:
            return deviation.change("some values")
        had, has = (_share_of(value, x) for x in (self._cells(deviation.reference), cells))
        is_common = deviation.lead >= 2**_BUCKET_BITS
        if not is_common and abs(has - had) < abs(rise) / 2:
            return deviation.change(f"some values, such as {value + 0:.8g},")
        return deviation.change(f"value {value + 0:.8g}", (was if is_common else had, has))


class NewCategories(ColumnMetric):
    """The share of a column's values that the reference lacks."""

    kind, alarming, rises_only, words = "categories", (0,), True, "new categories"
    types, is_exact, has_bins = ("category",), True, True

    def __init__(self, basis: Basis, position: int) -> None:
        super().__init__(basis, position)
        self._names = basis.schema.columns[position].categories
        counts = _code_counts(basis.values[:, position], len(self._names))
        self._is_new = np.append(counts == 0, True)
        self._singles = float(np.sum(counts == 1) / max(counts.sum(), 1))

    def usual(self, share: Floats, rows: int) -> Floats:
        """New ones are due as often as the reference has one only once (Good and Turing)."""
        return share + self._singles

    def levels(self, rows: MetricRows) -> Ints:
        cells = self._cells(rows)
        return np.where(np.isnan(cells), -1, self._is_new[_codes(cells)])

    def describe(self, deviation: Deviation) -> Change:
        names = deviation.rows.unseen.get(str(self.column), [])
        return deviation.change(f"new ({new_categories(names)})" if names else "new")


class Categories(ColumnMetric):
    """The share of each common category, and of a few levels that the rare ones share."""

    kind, is_cumulative = "categories", False
    types, is_exact, has_bins = ("category",), True, True

    def __init__(self, basis: Basis, position: int) -> None:
        super().__init__(basis, position)
        self._names = basis.schema.columns[position].categories
        counts = _code_counts(basis.values[:, position], len(self._names))
        ranks = np.argsort(np.argsort(-counts, kind="stable"))
        self._common = _count_common(counts)
        levels = np.where(ranks < self._common, ranks, self._common + ranks % _RARE_LEVELS)
        self._levels = np.append(np.where(counts, levels, -1), -1)
        self.size = max(int(self._levels.max()) + 1, 1)

    def levels(self, rows: MetricRows) -> Ints:
        return np.asarray(self._levels[_codes(self._cells(rows))])

    def category(self, share: int) -> str | None:
        """None if the share is that of several."""
        codes = np.flatnonzero(self._levels == share)
        return self._names[codes[0]] if len(codes) == 1 else None

    def quantity(self, deviation: Deviation) -> str:
        return (
            "some rare values" if (name := self.category(deviation.lead)) is None else quoted(name)
        )

    def describe(self, deviation: Deviation) -> Change:
        if self.category(deviation.lead) is not None:
            return super().describe(deviation)
        code = _mode(self._cells(deviation.rows)[self.members(deviation.rows, deviation.lead)])
        example = "" if code is None else f", most of all {quoted(self._names[int(code)])},"
        return deviation.change(f"some rare values{example}")


class AtOdds(ColumnMetric):
    """The share of a column's values that the other columns speak against."""

    kind, size, rises_only = "relation", 2, True

    def __init__(self, basis: Basis, position: int) -> None:
        super().__init__(basis, position)
        self._place = basis.relations.columns.tolist().index(position)
        self.partners = [basis.schema.columns[i].name for i in basis.relations.partners(position)]
        self.words = f"at odds with {listed(self.partners)}"

    @classmethod
    def of(cls, basis: Basis) -> Iterator[Self]:
        positions = basis.relations.columns[basis.relations.predictable]
        return (cls(basis, position) for position in positions.tolist())

    @property
    def name(self) -> str:
        return " ".join([super().name, *sorted(self.partners)])

    @property
    def family(self) -> Hashable:
        return self

    def levels(self, rows: MetricRows) -> Ints:
        return rows.at_odds[:, self._place]


class Volume(Metric):
    """The number of rows in a period. It alone is no share, and is watched as its logarithm."""

    kind, column, is_cumulative, words = "volume", None, False, "rows"

    def levels(self, rows: MetricRows) -> Ints:
        return np.zeros(len(rows.values), int)

    def describe(self, deviation: Deviation) -> Change:
        return Change("rows", np.exp(deviation.expected[0]), np.exp(deviation.observed[0]), "count")


class Repeats(Metric):
    """The share of rows that have come before."""

    kind, column, alarming, rises_only, words = "volume", None, (0,), True, "repeated rows"

    def levels(self, rows: MetricRows) -> Ints:
        return rows.repeated.astype(int)

    def usual(self, share: Floats, rows: int) -> Floats:
        return among_remembered(share, rows)


class Strays(Metric):
    """The share of rows whose time lies outside their window."""

    kind, alarming, rises_only, words = "values", (0,), True, "late, or from a wrong clock"

    def __init__(self, time: str) -> None:
        self.column = time

    @classmethod
    def of(cls, basis: Basis) -> Iterator[Self]:
        if basis.schema.time:
            yield cls(basis.schema.time)

    def levels(self, rows: MetricRows) -> Ints:
        return rows.stray.astype(int)

    def usual(self, share: Floats, rows: int) -> Floats:
        return share + _USUALLY_LATE


METRICS: list[type[Metric]] = [
    Volume,
    Repeats,
    Strays,
    Missing,
    Quantiles,
    WholeNumbers,
    Spikes,
    NewCategories,
    Categories,
    AtOdds,
]
"""Every monitor counts these. The first two must stay in their places."""


def binnings_of(schema: Manifest) -> dict[str, int]:
    """How often each column of a basis has been given new bins."""
    return dict(cast(dict[str, int], schema.settings.get(BINNINGS, {})))


def _numbers_of_list(own: slice, reference: Floats) -> dict[str, Callable[[Floats], Floats]]:
    """A vector's length shows a change of scale, and its place one of the model that made it."""
    mean = np.nan_to_num(sampled(reference, FIT_ROWS)[:, own]).mean(axis=0)
    return {
        "length, ": lambda values: np.linalg.norm(values[:, own], axis=1),
        "distance from the usual, ": lambda values: np.linalg.norm(values[:, own] - mean, axis=1),
    }


def _present(cells: Floats) -> Floats:
    return np.asarray(cells[~np.isnan(cells)])


def _share_of(value: float, cells: Floats) -> float:
    present = _present(cells).astype(np.float32)
    return float(np.sum(present == np.float32(value)) / max(len(present), 1))


def _codes(cells: Floats) -> Ints:
    return np.where(np.isnan(cells), UNSEEN, cells).astype(int)


def _code_counts(cells: Floats, categories: int) -> Ints:
    return np.bincount(cells[cells >= 0].astype(int), minlength=categories)


def _count_common(counts: Ints) -> int:
    least = max(_COMMON_SHARE * counts.sum(), FEW_ROWS)
    return min(int(np.sum(counts > least)), _MAX_COMMON)


def _mode(cells: Floats) -> float | None:
    values, counts = np.unique(cells, return_counts=True)
    return float(values[counts.argmax()]) if len(values) else None
