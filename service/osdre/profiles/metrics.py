"""What is counted in a column. Each measure sorts rows into levels, whose shares are then watched.

Weather moves a whole distribution smoothly. A fault leaves a spike, a hole, new digits or a broken
link, so most measures are of such shapes, and stay calm on a wild day.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from typing import ClassVar, NamedTuple

import numpy as np

from osdre.arrays import Bools, Floats, Ints, sampled
from osdre.drift.explain.changes import numbers, shares_text
from osdre.drift.features.segments import MAX_SEGMENTS
from osdre.profiles.relations import Relations
from osdre.profiles.repeats import among_remembered
from osdre.schemas.incidents import Kind
from osdre.schemas.naming import new_categories
from osdre.stats.clusters import FIT_ROWS
from osdre.stats.linear import FEW_ROWS, TINY
from osdre.tables.messages import listed, quoted
from osdre.tables.schema import UNSEEN, Schema

_QUANTILES = 0, 0.01, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 0.99, 1
_BEYOND = np.array([1, 30])
"""Cuts past each end of the reference, in widths of its middle 98%."""
_BUCKET_BITS = 5
_GOLDEN = np.uint32(2654435769)
"""2³² / φ, for multiplicative hashing (Knuth)."""
_USUALLY_LATE = 0.03
"""A reference is sorted, and cannot say."""
_COMMON_SHARE, _MAX_COMMON, _RARE_LEVELS = 0.002, 2 * MAX_SEGMENTS, 8


class Sample(NamedTuple):
    """Some rows of a window or of the reference, with what is known of each."""

    values: Floats
    at_odds: Ints
    repeated: Bools
    stray: Bools
    unseen: dict[str, list[str]]

    def where(self, rows: Bools) -> "Sample":
        parts = self.values, self.at_odds, self.repeated, self.stray
        return Sample(*(part[rows] for part in parts), self.unseen)  # type: ignore[call-arg, arg-type]


class Change(NamedTuple):
    """A measure's shares in some rows, beside those that were expected."""

    expected: Floats
    observed: Floats
    lead: int
    """The share that stands out most."""
    rows: Sample
    reference: Sample
    counted: float
    """The part of the rows that the shares are of. It leaves out the gaps."""

    @property
    def shares(self) -> str:
        return self.of_all_rows(self.expected[self.lead], self.observed[self.lead])

    def of_all_rows(self, before: float, now: float) -> str:
        """Two shares in words, as shares of all rows, which is how a distribution draws them."""
        return shares_text(self.counted * before, self.counted * now)


class Measure(ABC):
    """One way to sort rows into levels. A row of which it cannot tell has the level -1."""

    kind: ClassVar[Kind]
    is_cumulative: ClassVar[bool] = True
    """Whether share j is of the levels above j, and not of level j alone."""
    rises_only: ClassVar[bool] = False
    """Whether a fall in it is never a fault."""
    size: int = 1
    """How many shares it has."""
    alarming: tuple[int, ...] = ()
    """Shares that need no history: far more of them than the reference has is a fault."""
    column: str | None
    words: str

    @abstractmethod
    def levels(self, rows: Sample) -> Ints: ...

    def quantity(self, change: Change) -> str:
        """What the leading share is of."""
        return self.words

    def describe(self, change: Change) -> str:
        return f"{self.quantity(change)} {change.shares}"

    @property
    def family(self) -> Hashable:
        """One fault upsets several measures of a column's values. Its gaps and links are apart."""
        return self.column or self

    def usual(self, share: Floats, rows: int) -> Floats:
        """What to expect of its first share in a stream, given that in so many reference rows."""
        return share

    def members(self, rows: Sample, share: int) -> Bools:
        levels = self.levels(rows)
        return np.asarray(levels > share if self.is_cumulative else levels == share)


class _OfColumn(Measure):
    """A measure of one of the schema's columns."""

    def __init__(self, schema: Schema, position: int) -> None:
        self.position, self.column = position, schema.columns[position].group

    def _cells(self, rows: Sample) -> Floats:
        return rows.values[:, self.position]


class Missing(_OfColumn):
    """The share of a column that is empty."""

    kind, alarming, words = "missing", (0,), "missing"

    @property
    def family(self) -> Hashable:
        return self

    def levels(self, rows: Sample) -> Ints:
        return np.isnan(self._cells(rows)).astype(int)


class Distribution(Measure):
    """The shares of a number that lie above the reference's quantiles, and far past its ends."""

    kind = "values"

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

    def levels(self, rows: Sample) -> Ints:
        # In float32, so that it does not matter in which precision a value on a cut was sent.
        cells = self._number(rows.values).astype(np.float32)
        return np.where(np.isnan(cells), -1, self._cuts.searchsorted(cells))

    def quantity(self, change: Change) -> str:
        return "{}above {}".format(self._name, *numbers(float(self._cuts[change.lead])))

    def describe(self, change: Change) -> str:
        now, before = (_present(self._number(x.values)) for x in (change.rows, change.reference))
        expected, observed = change.expected, change.observed
        if (usual := self._expected_median(expected, np.sort(before))) is not None:
            passed = abs(np.mean(now > usual) - np.mean(now < usual)) / 2
            median = float(np.median(now))
            if median != usual and passed > np.clip(
                np.abs(observed - expected).max() / 2, 0.125, 0.4
            ):
                return "{}median {} → {}".format(self._name, *numbers(usual, median))
        was, has = expected[change.lead], observed[change.lead]
        (cut,) = numbers(float(self._cuts[change.lead]))
        if was > 1 / 2:
            below = "below" if change.lead <= len(_BEYOND) else "up to"
            return f"{self._name}{below} {cut}: {change.of_all_rows(1 - was, 1 - has)}"
        return f"{self.quantity(change)}: {change.of_all_rows(was, has)}"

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


class WholeNumbers(_OfColumn):
    """The share of a column's values that have no fraction."""

    kind, words = "values", "whole numbers"

    def levels(self, rows: Sample) -> Ints:
        cells = self._cells(rows)
        return np.where(np.isnan(cells), -1, cells == np.rint(cells))


class Spikes(_OfColumn):
    """The share of each common value, and of buckets into which the others are hashed.

    Only one value can fill one bucket, so that shows a spike at a value that nobody foresaw.
    """

    kind, is_cumulative = "stuck", False

    def __init__(self, schema: Schema, position: int, reference: Floats) -> None:
        super().__init__(schema, position)
        present = _present(reference[:, position]).astype(np.float32)
        values, counts = np.unique(present, return_counts=True)
        common = np.argsort(-counts, kind="stable")[: _count_common(counts)]
        self._common = np.append(np.sort(values[common]), np.float32(np.inf))
        self.size = len(common) + 2**_BUCKET_BITS

    def levels(self, rows: Sample) -> Ints:
        cells = self._cells(rows).astype(np.float32) + np.float32(0)  # -0 is 0
        bits = cells.view(np.uint32) * _GOLDEN
        buckets = ((bits ^ (bits >> 16)) * _GOLDEN >> (32 - _BUCKET_BITS)).astype(int)
        places = self._common[:-1].searchsorted(cells)
        levels = np.where(self._common[places] == cells, places + 2**_BUCKET_BITS, buckets)
        return np.where(np.isnan(cells), -1, levels)

    def _value(self, change: Change) -> float | None:
        has_risen = change.observed[change.lead] > change.expected[change.lead]
        side = change.rows if has_risen else change.reference
        return _mode(self._cells(side)[self.members(side, change.lead)])

    def quantity(self, change: Change) -> str:
        if (value := self._value(change)) is None:
            return "some values"
        others = "" if change.lead >= 2**_BUCKET_BITS else " and a few others"
        return f"value {value + 0:.8g}{others}"

    def describe(self, change: Change) -> str:
        cells, was = self._cells(change.rows), change.expected[change.lead]
        rise = change.observed[change.lead] - was
        if (value := self._value(change)) is None:
            return f"some values {change.shares}"
        had, has = (_share_of(value, x) for x in (self._cells(change.reference), cells))
        is_common = change.lead >= 2**_BUCKET_BITS
        if not is_common and abs(has - had) < abs(rise) / 2:
            return f"some values, such as {value + 0:.8g}, {change.shares}"
        return f"value {value + 0:.8g}: {change.of_all_rows(was if is_common else had, has)}"


class NewCategories(_OfColumn):
    """The share of a column's values that the reference lacks."""

    kind, alarming, rises_only, words = "categories", (0,), True, "new categories"

    def __init__(self, schema: Schema, position: int, reference: Floats) -> None:
        super().__init__(schema, position)
        self._names = schema.columns[position].categories
        counts = _code_counts(reference[:, position], len(self._names))
        self._is_new = np.append(counts == 0, True)
        self._singles = float(np.sum(counts == 1) / max(counts.sum(), 1))

    def usual(self, share: Floats, rows: int) -> Floats:
        """New ones are due as often as the reference has one only once (Good and Turing)."""
        return share + self._singles

    def levels(self, rows: Sample) -> Ints:
        cells = self._cells(rows)
        return np.where(np.isnan(cells), -1, self._is_new[_codes(cells)])

    def describe(self, change: Change) -> str:
        names = change.rows.unseen.get(str(self.column), [])
        return f"new ({new_categories(names)}) {change.shares}" if names else f"new {change.shares}"


class Categories(_OfColumn):
    """The share of each common category, and of a few levels that the rare ones share."""

    kind, is_cumulative = "categories", False

    def __init__(self, schema: Schema, position: int, reference: Floats) -> None:
        super().__init__(schema, position)
        self._names = schema.columns[position].categories
        counts = _code_counts(reference[:, position], len(self._names))
        ranks = np.argsort(np.argsort(-counts, kind="stable"))
        self._common = _count_common(counts)
        levels = np.where(ranks < self._common, ranks, self._common + ranks % _RARE_LEVELS)
        self._levels = np.append(np.where(counts, levels, -1), -1)
        self.size = max(int(self._levels.max()) + 1, 1)

    def levels(self, rows: Sample) -> Ints:
        return np.asarray(self._levels[_codes(self._cells(rows))])

    def category(self, share: int) -> str | None:
        """None if the share is that of several."""
        codes = np.flatnonzero(self._levels == share)
        return self._names[codes[0]] if len(codes) == 1 else None

    def quantity(self, change: Change) -> str:
        return "some rare values" if (name := self.category(change.lead)) is None else quoted(name)

    def describe(self, change: Change) -> str:
        if self.category(change.lead) is not None:
            return super().describe(change)
        code = _mode(self._cells(change.rows)[self.members(change.rows, change.lead)])
        example = "" if code is None else f", most of all {quoted(self._names[int(code)])},"
        return f"some rare values{example} {change.shares}"


class AtOdds(_OfColumn):
    """The share of a column's values that the other columns speak against."""

    kind, size, rises_only = "relation", 2, True

    def __init__(self, schema: Schema, relations: Relations, place: int) -> None:
        super().__init__(schema, int(relations.columns[place]))
        self._place = place
        self.partners = [schema.columns[i].name for i in relations.partners(self.position)]
        self.words = f"at odds with {listed(self.partners)}"

    @property
    def family(self) -> Hashable:
        return self

    def levels(self, rows: Sample) -> Ints:
        return rows.at_odds[:, self._place]


class Volume(Measure):
    """The number of rows in a period. It alone is no share, and is watched as its logarithm."""

    kind, column, is_cumulative, words = "volume", None, False, "rows"

    def levels(self, rows: Sample) -> Ints:
        return np.zeros(len(rows.values), int)

    def describe(self, change: Change) -> str:
        return "rows {:,.0f} → {:,.0f}".format(*np.exp([change.expected[0], change.observed[0]]))


class Repeats(Measure):
    """The share of rows that have come before."""

    kind, column, alarming, rises_only, words = "volume", None, (0,), True, "repeated rows"

    def levels(self, rows: Sample) -> Ints:
        return rows.repeated.astype(int)

    def usual(self, share: Floats, rows: int) -> Floats:
        return among_remembered(share, rows)


class Strays(Measure):
    """The share of rows whose time lies outside their window."""

    kind, alarming, rises_only, words = "values", (0,), True, "late, or from a wrong clock"

    def __init__(self, time: str) -> None:
        self.column = time

    def levels(self, rows: Sample) -> Ints:
        return rows.stray.astype(int)

    def usual(self, share: Floats, rows: int) -> Floats:
        return share + _USUALLY_LATE


def measures_of(schema: Schema, reference: Floats, relations: Relations) -> list[Measure]:
    found: list[Measure] = [Volume(), Repeats(), *([Strays(schema.time)] if schema.time else [])]
    for name, own in schema.groups.items():
        i = own[0]
        found.append(Missing(schema, i))
        if name in schema.lists:
            found += _of_list(name, slice(i, own[-1] + 1), reference)
        elif schema.columns[i].kind == "numeric":
            cells = lambda values, i=i: values[:, i]  # noqa: E731
            found += [Distribution(name, cells, reference), WholeNumbers(schema, i)]
            found.append(Spikes(schema, i, reference))
        else:
            found += [NewCategories(schema, i, reference), Categories(schema, i, reference)]
    return found + [AtOdds(schema, relations, int(place)) for place in relations.predictable]


def _of_list(name: str, own: slice, reference: Floats) -> list[Measure]:
    """A vector's length shows a change of scale, and its place one of the model that made it."""
    vectors = np.nan_to_num(sampled(reference, FIT_ROWS)[:, own])
    mean = vectors.mean(axis=0)
    derived: dict[str, Callable[[Floats], Floats]] = {
        "length, ": lambda values: np.linalg.norm(values[:, own], axis=1),
        "distance from the usual, ": lambda values: np.linalg.norm(values[:, own] - mean, axis=1),
    }
    return [Distribution(name, number, reference, words) for words, number in derived.items()]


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
