"""A search for pairs of columns whose dependence has changed."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from osdre.arrays import Bools, Floats, Ints
from osdre.drift.linear import Moments, effective_size

_MAX_PAIRS = 24
_MARGIN = 4
"""Above the 2 ln(candidates) that chance reaches, so that it passes about once in a hundred."""


@dataclass(frozen=True)
class Interactions:
    """The reference's moments of the product of every two bounded features."""

    moments: Moments
    variance: Floats
    """Of each product."""
    candidates: Bools
    """Each pair of features of different columns, once."""

    @classmethod
    def of(cls, bounded: Floats, sources: Ints) -> Self:
        moments = Moments.of(bounded)
        variance = _mean_square(bounded, moments.mean) - moments.covariance**2
        return cls(moments, variance.clip(0), sources[:, None] < sources)

    def surprise(self, window: Floats) -> Floats:
        """For each candidate, the squared z-score of the change in its covariance."""
        n, total = len(window), len(window) + self.moments.rows
        own = _mean_square(window, self.moments.mean)
        pooled = (n * own + (total - n) * self.variance) / total
        return self._score(window, pooled, effective_size(n, total - n), gain=1)

    def surprise_of_own(self, window: Floats) -> Floats:
        """The same for some of the reference's own rows, against the rest of them."""
        rest = self.moments.rows - len(window)
        size = effective_size(len(window), rest)
        return self._score(window, self.variance, size, gain=self.moments.rows / rest)

    def changed(self, window: Floats) -> tuple[Ints, Ints]:
        """The pairs that stand out more than the best of so many would by chance."""
        surprise = self.surprise(window)
        best = np.argsort(-surprise)[:_MAX_PAIRS]
        best = best[surprise[best] > 2 * np.log(len(surprise) + 1) + _MARGIN]
        first, second = np.nonzero(self.candidates)
        return first[best], second[best]

    def products(self, bounded: Floats, pairs: tuple[Ints, Ints]) -> Floats:
        """The pairs' products as standardised features."""
        first, second = (bounded[:, i] - self.moments.mean[i] for i in pairs)
        centred = first * second - self.moments.covariance[pairs]
        return np.asarray(centred / np.sqrt(self.variance[pairs] + 1e-3), np.float32)

    def _score(self, window: Floats, variance: Floats, size: float, gain: float) -> Floats:
        # The variance grows with the change, as in Bernstein's inequality, so that a handful of
        # rows with a rare combination do not pass for a discovery.
        change = Moments.of(window).covariance - self.moments.covariance
        change = gain * np.abs(change[self.candidates])
        return size * change**2 / (variance[self.candidates] + change / 2 + 1e-9)


def _mean_square(bounded: Floats, mean: Floats) -> Floats:
    squares = (bounded - mean.astype(np.float32)) ** 2
    return squares.T @ squares / len(bounded)
