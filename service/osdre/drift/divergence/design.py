"""Encoded rows as a regression's terms read them."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from osdre.arrays import Floats, Ints, chosen, row_blocks
from osdre.drift.features.encoder import EncodedRows, Encoder
from osdre.stats.linear import FEATURE_LIMIT, RIDGE, Moments

_USUAL = 0.95
"""The share of the reference that counts as not strange at all."""


@dataclass(frozen=True)
class DesignRows:
    """Some rows, with each array (·, rows), so that a term reads whole lines of memory."""

    scores: Floats
    levels: Ints
    factors: Floats
    """Coordinates, their soft steps and indicators."""
    clusters: Floats
    oddities: Floats
    """How far out a row lies, whether it has anything unheard of, and how strange it is."""

    def __len__(self) -> int:
        return int(self.levels.shape[1])

    def take(self, rows: Ints) -> "DesignRows":
        return DesignRows(*(part.take(rows, axis=1) for part in vars(self).values()))

    def __add__(self, other: "DesignRows") -> "DesignRows":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return DesignRows(*map(np.hstack, pairs))


class ReferenceDesign:
    """The reference's design rows, and the way to make those of any others.

    A strange row has a large Mahalanobis distance in the factors. That is how a broken rule between
    columns shows, such as a code with another's name, where each combination is too rare to count.
    """

    def __init__(self, encoder: Encoder) -> None:
        self.encoder = encoder
        factors = _factors(encoder.reference)
        moments = Moments.of(factors.T)
        self._mean = moments.mean.astype(np.float32)[:, None]
        # Small beside the variance of a rare category, or a rule that it breaks would not show.
        self._whitening = moments.whitening(RIDGE**1.5)
        # Each row's distance from the others, or new rows would all look stranger than these.
        distance = self._distance(factors)
        distance /= np.maximum(1 - distance / moments.rows, RIDGE)
        self._usual = float(np.quantile(distance, _USUAL))
        self.rows = rows = self._rows(encoder.reference, factors, distance)
        self.sample = lru_cache(1)(lambda most: rows.take(chosen(len(rows), most)))
        """At most so many of the rows. One window after another asks for the same."""

    def __call__(self, rows: EncodedRows) -> DesignRows:
        factors = _factors(rows)
        return self._rows(rows, factors, self._distance(factors))

    def _distance(self, factors: Floats) -> Floats:
        distance = np.empty(factors.shape[1], np.float32)
        for rows in row_blocks(len(distance), row_bytes=8 * len(factors)):
            white = self._whitening @ (factors[:, rows] - self._mean)
            distance[rows] = np.square(white, out=white).sum(axis=0)
        return distance

    def _rows(self, rows: EncodedRows, factors: Floats, distance: Floats) -> DesignRows:
        groups = self.encoder.groups
        clusters = np.concatenate([own for name, own in groups.items() if "clusters" in name])
        oddities = (
            np.log1p(np.square(rows.coordinates).sum(axis=1)),
            rows.phi[:, groups["novel"][0]] > 0,
            np.log((distance + 1) / (self._usual + 1)).clip(0, FEATURE_LIMIT),
        )
        return DesignRows(
            rows.scores.T.copy(),
            rows.levels.T.copy(),
            factors,
            rows.phi.T[clusters] / FEATURE_LIMIT,
            np.array(oddities, np.float32),
        )


def _factors(rows: EncodedRows) -> Floats:
    """Clipped, so that no weight is extrapolated from one wild cell."""
    bounded = rows.coordinates.clip(-FEATURE_LIMIT, FEATURE_LIMIT)
    width = bounded.shape[1]
    factors = np.empty((width + rows.factors.shape[1], len(rows)), np.float32)
    for block in row_blocks(len(rows), row_bytes=8 * len(factors)):
        factors[:width, block], factors[width:, block] = bounded[block].T, rows.factors[block].T
    return factors
