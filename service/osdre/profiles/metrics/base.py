"""What every metric is, and the rows that it is made from and given."""

import json
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Mapping
from typing import ClassVar, Literal, NamedTuple, Self, cast

import numpy as np
import pyarrow as pa

from osdre.arrays import Bools, Floats, Ints
from osdre.drift.features.segments import MAX_SEGMENTS
from osdre.model.manifest import Manifest
from osdre.profiles.relations import Relations
from osdre.schemas.change import Change
from osdre.schemas.incidents import Kind
from osdre.schemas.sources import Recipe
from osdre.stats.linear import FEW_ROWS
from osdre.tables.convert.text.vocabulary import Vocabulary
from osdre.tables.convert.text.words import Terms

_COMMON_SHARE, _MAX_COMMON = 0.002, 2 * MAX_SEGMENTS
BINNINGS = "binnings"
"""Among the settings of a basis."""

ColumnType = Literal["number", "category", "vector", "text"]


class Basis(NamedTuple):
    """The rows from which metrics take their bins and their relations."""

    schema: Manifest
    values: Floats
    relations: Relations
    words: Mapping[str, Vocabulary]
    """Of each text column."""

    def columns(self, *types: ColumnType) -> Iterator[tuple[str, int]]:
        """The name and the first position of each column that has one of those types."""
        for name, own in self.schema.groups.items():
            is_number = self.schema.columns[own[0]].kind == "numeric"
            scalar: ColumnType = "number" if is_number else "category"
            grouped: ColumnType = "text" if name in self.schema.texts else "vector"
            if (scalar if self.schema.columns[own[0]].part_of is None else grouped) in types:
                yield name, own[0]


class MetricRows(NamedTuple):
    """Some rows of a window or of the reference, with what is known of each."""

    values: Floats
    at_odds: Ints
    repeated: Bools
    stray: Bools
    unseen: dict[str, list[str]]
    terms: Mapping[str, Terms]
    texts: Mapping[str, pa.Array]
    """Both are by text column. A reference has only the terms."""

    def where(self, rows: Bools) -> "MetricRows":
        return MetricRows(
            self.values[rows],
            self.at_odds[rows],
            self.repeated[rows],
            self.stray[rows],
            self.unseen,
            {name: terms.take(rows) for name, terms in self.terms.items()},
            {name: texts.filter(rows) for name, texts in self.texts.items()},
        )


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

    @property
    def gain(self) -> float:
        """How far the leading share, or its complement, has risen."""
        return float(abs(self.observed[self.lead] - self.expected[self.lead]))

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
    is_segmented: ClassVar[bool] = True
    """Whether it is counted in each segment too."""
    comes_in_bursts: ClassVar[bool] = True
    """Whether a run of rows in one of its shares may be one harmless event."""
    memory: ClassVar[float] = 5
    """About so many windows make its forecast."""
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

    def recipe(self) -> Recipe | None:
        """How a database can count an exact metric, if it can do so cheaply."""
        return None

    def quantity(self, deviation: Deviation) -> str:
        """What the leading share is of, or its complement, in words for a sentence and a chart."""
        return self.words

    def is_complement(self, deviation: Deviation) -> bool:
        """Whether the `quantity` is of the rows that are not in the leading share."""
        return False

    def describe(self, deviation: Deviation) -> Change:
        """The change in the `quantity`, or in one that says more of the same rows."""
        before, now = deviation.expected[deviation.lead], deviation.observed[deviation.lead]
        shares = (1 - before, 1 - now) if self.is_complement(deviation) else (before, now)
        return deviation.change(self.quantity(deviation), shares)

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


def binnings_of(schema: Manifest) -> dict[str, int]:
    """How often each column of a basis has been given new bins."""
    return dict(cast(dict[str, int], schema.settings.get(BINNINGS, {})))


def without_gaps(cells: Floats) -> Floats:
    return np.asarray(cells[~np.isnan(cells)])


def count_common(counts: Ints) -> int:
    least = max(_COMMON_SHARE * counts.sum(), FEW_ROWS)
    return min(int(np.sum(counts > least)), _MAX_COMMON)


def mode(cells: Floats) -> float | None:
    values, counts = np.unique(cells, return_counts=True)
    return float(values[counts.argmax()]) if len(values) else None
