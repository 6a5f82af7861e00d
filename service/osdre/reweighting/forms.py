"""Forms of targets: which of them are regressed, and how all follow from those."""

import numpy as np

from osdre.arrays import Floats
from osdre.stats.linear import TINY
from osdre.stats.regression import LOGISTIC, NORMAL, POISSON, Family


class Numbers:
    """Each target by itself. All arrays are (rows, ·)."""

    families: tuple[Family, ...] = (NORMAL,)
    """Of these, each regression takes the one that predicts left-out rows best."""

    def regressed(self, targets: Floats) -> Floats:
        return targets

    def settle(self, targets: Floats, fitted: Floats) -> None:
        """Learn what else is needed, once the regressions are made."""

    def expected(self, fitted: Floats) -> Floats:
        return fitted

    def slopes(self, influence: Floats, expected: Floats) -> Floats:
        """A figure's slopes in the regressed targets, from those in all."""
        return influence


class Classes(Numbers):
    """The indicators of several classes, each against the rest."""

    families = (LOGISTIC,)

    def expected(self, fitted: Floats) -> Floats:
        return np.asarray(fitted / (fitted.sum(axis=1, keepdims=True) + TINY))


class TwoClasses(Numbers):
    """Those of two, of which the first follows from the second."""

    families = (LOGISTIC,)

    def regressed(self, targets: Floats) -> Floats:
        return targets[:, 1:]

    def expected(self, fitted: Floats) -> Floats:
        return np.hstack([1 - fitted, fitted])

    def slopes(self, influence: Floats, expected: Floats) -> Floats:
        return np.diff(influence, axis=1)


class Sizes(Numbers):
    """An error's size and its square. Squares are too wild to regress, and follow the sizes'."""

    families, _factor = (POISSON, NORMAL), 1.0

    def regressed(self, targets: Floats) -> Floats:
        return targets[:, :1]

    def settle(self, targets: Floats, fitted: Floats) -> None:
        weights = 1 / (abs(fitted[:, 0]) + (abs(fitted).mean() or 1))  # so that no few rows decide
        self._factor = float(weights @ targets[:, 1] / (weights @ fitted[:, 0] ** 2 or 1))

    def expected(self, fitted: Floats) -> Floats:
        return np.hstack([sizes := fitted.clip(0), self._factor * sizes**2])

    def slopes(self, influence: Floats, expected: Floats) -> Floats:
        return np.asarray(influence[:, :1] + influence[:, 1:] * 2 * self._factor * expected[:, :1])
