"""The metrics of a column of any type: its gaps, and its links to the others."""

from collections.abc import Hashable, Iterator
from typing import Self

import numpy as np

from osdre.arrays import Ints
from osdre.profiles.metrics.base import Basis, ColumnMetric, MetricRows
from osdre.schemas.sources import Recipe
from osdre.tables.messages import listed


class Missing(ColumnMetric):
    """The share of a column that is empty."""

    kind, alarming, words = "missing", (0,), "missing"
    types, is_exact = ("number", "category", "vector", "text"), True

    @property
    def family(self) -> Hashable:
        return self

    def levels(self, rows: MetricRows) -> Ints:
        return np.isnan(self._cells(rows)).view(np.int8)

    def recipe(self) -> Recipe:
        return Recipe(column=str(self.column))


class AtOdds(ColumnMetric):
    """The share of a column's values that the other columns speak against."""

    kind, size, rises_only = "relation", 2, True

    def __init__(self, basis: Basis, position: int) -> None:
        super().__init__(basis, position)
        self._place = basis.relations.columns.tolist().index(position)
        self.partners = [basis.schema.columns[i].name for i in basis.relations.partners(position)]
        self.words = f"rows at odds with {listed(self.partners)}"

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
