"""The rows that fitted a wide table's components, and so lie closer to them than any others do.

They come back whenever the reference is weighted, replayed or compared with itself.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
from scipy.spatial import KDTree
from scipy.stats import rankdata

from osdre.arrays import Floats, Ints

_SAME_ROW = 0.01
"""In standard deviations. It allows for the rounding of a row that was saved again."""


@dataclass(frozen=True)
class SpareRows:
    coordinates: Floats = field(default_factory=lambda: np.empty((0, 0)))
    """Their components, and last the size of what those leave out."""
    excess: Floats = field(default_factory=lambda: np.empty((0, 0)))
    """What each of these owes to the fit."""

    @classmethod
    def of(cls, own: Floats, others: Floats, fitted: Ints) -> Self:
        """Each `fitted` component, and the last coordinate, takes the others' value of like rank.

        Fitting moves no component's mean, so those stay: in a time series they may truly differ.
        """
        excess = np.zeros_like(own)
        for i in [*fitted, -1]:
            ranks = (rankdata(own[:, i]) - 0.5) / len(own)
            excess[:, i] = own[:, i] - np.quantile(others[:, i], ranks)
        excess[:, :-1] -= excess[:, :-1].mean(axis=0)
        return cls(own, excess)

    def as_if_new(self, coordinates: Floats) -> Floats:
        """Rows that are none of ours stay as they are."""
        if not self.coordinates.size:
            return coordinates
        distance, nearest = self._tree.query(coordinates, distance_upper_bound=_SAME_ROW)
        excess = self.excess.take(nearest, axis=0, mode="clip")
        return np.asarray(coordinates - np.isfinite(distance)[:, None] * excess)

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.coordinates)
