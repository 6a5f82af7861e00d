"""Reference rows, summarised so that a window can be compared with them quickly."""

from functools import cached_property
from itertools import pairwise

import numpy as np

from osdre.arrays import Floats
from osdre.drift.estimate import Estimate
from osdre.drift.features import Encoded, Features
from osdre.drift.interactions import Interactions
from osdre.drift.levels import Levels
from osdre.drift.linear import Moments, inverse_root
from osdre.drift.mixture import RIDGE, mixture_kl
from osdre.drift.normal import Normals

_VARIANCE_FLOOR = 1e-3
"""Keeps a feature that the reference hardly ever shows from becoming huge once standardised."""
_TEST_LIMIT = 4
"""Tests clip standardised features here: a reference cannot tell how often wilder ones are due."""
_SMALL_KL = 0.1
"""Below this the mixture path is tight, and the estimate for large shifts would add only noise."""


class Reference:
    def __init__(self, rows: Encoded, features: Features, levels: Levels) -> None:
        self.rows, self.features, self.levels = rows, features, levels
        self.counts = levels.count(rows.levels)
        raw = features(rows)
        self._mean = raw.mean(axis=0, dtype=float).astype(np.float32)
        self._scale = np.sqrt(raw.var(axis=0, dtype=float) + _VARIANCE_FLOOR).astype(np.float32)
        self._phi = self._standardise(raw)
        self._moments = Moments.of(self._phi)
        self._normals = Normals.of(rows.coordinates, features.modes)
        self._sources = features.sources(levels)
        self._first_bounded = raw.shape[1] - len(self._sources)
        self.bounded = self.bounded_part(raw).copy()
        self.interactions = Interactions.of(self.bounded, self._sources)

    def __len__(self) -> int:
        return len(self._phi)

    def without(self, start: int, end: int) -> "Reference":
        rest = self.rows.take(np.r_[:start, end : len(self)])
        return Reference(rest, self.features, self.levels)

    def bounded_part(self, raw: Floats) -> Floats:
        """The steps and indicators within Φ."""
        return raw[:, self._first_bounded :]

    def joint_kl(self, window: Encoded, raw: Floats) -> Estimate:
        """KL of a window, given its Φ. Both estimates err low, so the larger is the better."""
        estimate = mixture_kl(*self._with_interactions(raw))
        if estimate.kl > _SMALL_KL and window.coordinates.size:
            return max(estimate, self._normals.kl(window.coordinates))
        return estimate

    def column_kl(self, window: Encoded) -> Floats:
        return self.levels.kl(self.levels.count(window.levels), self.counts)

    def most_changed_pair(self, raw: Floats) -> list[int]:
        """The two columns whose dependence has changed most clearly, if any two have."""
        features = [
            side[0] for side in self.interactions.changed(self.bounded_part(raw)) if len(side)
        ]
        pair = self._sources[features]
        return sorted(pair.tolist()) if (pair < len(self.levels.numeric)).all() else []

    def distance(self, raw: Floats) -> float:
        """The squared norm of the whitened difference between a window's mean Φ and ours."""
        return float(np.sum((self.centred(raw).mean(axis=0, dtype=float) @ self._whitener[1]) ** 2))

    def centred(self, raw: Floats) -> Floats:
        """Φ as tests read it: standardised, clipped, and with mean 0 on our rows."""
        return _clip(self._standardise(raw)) - self._whitener[0].astype(np.float32)

    def own_centred(self) -> Floats:
        return _clip(self._phi) - self._whitener[0].astype(np.float32)

    def cross_whitened(self, folds: int) -> Floats:
        """Our rows' Φ as `distance` would see it if they were new: whitened by the other folds."""
        centred = self.own_centred()
        total = centred.T @ centred
        for start, end in pairwise(np.linspace(0, len(self), folds + 1).astype(int)):
            fold = centred[start:end]
            covariance = (total - fold.T @ fold) / (len(self) - len(fold))
            fold[:] = fold @ inverse_root(covariance, self._test_ridge).astype(np.float32)
        centred -= centred.mean(axis=0, dtype=float)
        return centred

    @property
    def _test_ridge(self) -> float:
        """What the reference never shows may still come once in as many rows."""
        return RIDGE + _TEST_LIMIT**2 / len(self)

    @cached_property
    def _whitener(self) -> tuple[Floats, Floats]:
        moments = Moments.of(_clip(self._phi))
        return moments.mean, inverse_root(moments.covariance, self._test_ridge)

    def _standardise(self, raw: Floats) -> Floats:
        return np.asarray((raw - self._mean) / self._scale)

    def _with_interactions(self, raw: Floats) -> tuple[Floats, Moments]:
        """Both sides' standardised Φ, widened by the products whose means have moved."""
        phi, bounded = self._standardise(raw), self.bounded_part(raw)
        pairs = self.interactions.changed(bounded)
        if not len(pairs[0]):
            return phi, self._moments
        products = self.interactions.products(self.bounded, pairs)
        own, cross = Moments.of(products), self._phi.T @ products / len(self)
        moments = Moments(
            len(self),
            np.r_[self._moments.mean, own.mean],
            np.block([[self._moments.covariance, cross], [cross.T, own.covariance]]),
        )
        return np.c_[phi, self.interactions.products(bounded, pairs)], moments


def _clip(phi: Floats) -> Floats:
    return phi.clip(-_TEST_LIMIT, _TEST_LIMIT)
