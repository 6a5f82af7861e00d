"""A search for a kind of row that has become more common: a topic of texts, a class of images.

Among many components such a change is a small move of many means, which a test of all features
hardly sees. It is a large move in the share of one cluster, if some cluster holds that kind.
"""

import warnings
from collections.abc import Sequence

import numpy as np
from scipy.cluster.vq import kmeans2, vq
from scipy.special import logsumexp, softmax

from osdre.arrays import Floats, Ints, strided
from osdre.drift.linear import effective_size

_COUNTS = (4, 6, 8, 10, 12, 16, 24, 32)
"""Nothing says how many kinds there are, so the rows are divided in several ways."""
_ROWS_PER_REGION = 25
_FIT_ROWS = 5000
_ROUNDS = 15
_SOFTNESS = 2.5
"""Times the variance around a centre. Hard borders would count rows near them as noise."""
_POOLING = 0.7
"""Under 1, so that several regions that agree count for more than one that is a little higher."""
_TILTS = np.geomspace(0.02, 4, 40, dtype=np.float32)


class Regions:
    """Soft clusters of the directions in which rows lie, within each block of components.

    The fit draws no random numbers, so a bundle need not keep it. Stored calibrations rest on it,
    though: a change to the fit needs a new bundle format.
    """

    def __init__(self, reference: Floats, blocks: Sequence[Ints], spreads: Floats) -> None:
        """`spreads` are those that the components had before they were scaled to 1."""
        self._middle = reference.mean(axis=0)
        # Halfway to their own scales: leading components say most about kinds, but not all.
        self._weights = np.sqrt(spreads).astype(np.float32)
        sample = strided(reference, _FIT_ROWS)
        counts = [count for count in _COUNTS if count * _ROWS_PER_REGION <= len(sample)]
        self._divisions = [
            (block, *_divide(self._directions(sample, block), count))
            for block in blocks
            for count in counts
        ]
        self.components = np.array([b[0] for b, centres, _ in self._divisions for _ in centres])
        """For each region, the first component of its block."""
        raw = self._memberships(reference)
        self._mean, self._scale = raw.mean(axis=0), np.sqrt(raw.var(axis=0) + 1 / len(raw))
        self.own = (raw - self._mean) / self._scale
        """The reference's memberships, standardised."""

    def __len__(self) -> int:
        return len(self.components)

    def gains(self, coordinates: Floats) -> Floats:
        """The change in each region's share, in standard deviations of one row."""
        return np.asarray((self._memberships(coordinates).mean(axis=0) - self._mean) / self._scale)

    def kl(self, gains: Floats, rows: float, among: Ints) -> float:
        """Donsker and Varadhan's bound from the best of some regions, less the luck of choosing."""
        if not len(among):
            return 0.0
        best = among[gains[among].argmax()]
        tilted = logsumexp(_TILTS[:, None] * self.own[:, best], axis=1) - np.log(len(self.own))
        bound = float(np.max(_TILTS * gains[best] - tilted))
        luck = np.log(len(self)) / effective_size(rows, len(self.own))
        return bound - luck**2 / bound if bound > luck else 0.0

    def _directions(self, coordinates: Floats, block: Ints) -> Floats:
        centred = (coordinates[:, block] - self._middle[block]) * self._weights[block]
        return np.asarray(centred / (np.linalg.norm(centred, axis=1, keepdims=True) + 1e-9))

    def _memberships(self, coordinates: Floats) -> Floats:
        parts = [np.empty((len(coordinates), 0), np.float32)]
        for block, centres, sharpness in self._divisions:
            closeness = self._directions(coordinates, block) @ centres.T - (centres**2).sum(1) / 2
            parts.append(softmax(sharpness * closeness, axis=1))
        return np.hstack(parts)


def crowding(gains: Floats, size: float) -> float:
    """About the largest z²/2 of a region that has gained, given the effective size."""
    return float(logsumexp(_POOLING * size * gains.clip(0) ** 2 / 2))


def _divide(directions: Floats, count: int) -> tuple[Floats, float]:
    """Centres by k-means, and the sharpness of their borders."""
    starts = directions[np.linspace(0, len(directions) - 1, count).astype(int)]
    with warnings.catch_warnings(action="ignore"):  # of empty clusters, which do no harm
        centres, _ = kmeans2(directions, starts, _ROUNDS, minit="matrix")
    variance = max(float(np.mean(vq(directions, centres)[1] ** 2)), 0.01) / directions.shape[1]
    return centres, 1 / (_SOFTNESS * variance)
