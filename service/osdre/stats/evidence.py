"""Evidence is about −ln p, had rows been independent. On that scale any two tests compare."""

import numpy as np
from scipy.special import digamma, expit, rel_entr

from osdre.arrays import Floats, Ints
from osdre.stats.linear import TINY

_MARGIN = 3
"""The best of many tests passes the threshold by this much about once in a hundred times."""
_TILTS = np.linspace(-6, 8, 200)
"""The exponents that Chernoff's bound tries, as logits of their share of the largest possible."""


def bonferroni_threshold(tests: int) -> float:
    """The evidence that the best of so many tests seldom reaches by chance: ln(tests / level).

    One test is added to their number, so that 0 gives the threshold of a test that stands alone.
    """
    return float(np.log(tests + 1)) + _MARGIN


def chi_square(ratio: Floats, freedom: Floats) -> Floats:
    """The evidence of a χ² that is `ratio` times its mean: the exponent of Chernoff's bound."""
    ratio = np.maximum(ratio, 1)
    return np.asarray(freedom / 2 * (ratio - 1 - np.log(ratio)))


def binomial(successes: Floats | Ints, trials: Floats | Ints, chance: Floats | float) -> Floats:
    """The same exponent for a count, on either side of its mean."""
    failures = rel_entr(trials - successes, trials * (1 - chance))
    return np.asarray(rel_entr(successes, trials * chance) + failures)


def bernstein(
    change: Floats, variance: Floats, size: Floats | float, reach: Floats | float
) -> Floats:
    """The same for a mean of `size` terms. A few rare ones, as far out as `reach`, prove little."""
    return np.asarray(size * change**2 / 2 / (variance + reach * np.abs(change) / 3 + TINY))


def log_count_ratio(ours: Ints | int, theirs: Ints | int) -> Floats:
    """Digammas for logarithms remove most of the bias of small counts, and keep zeros finite."""
    return np.asarray(digamma(np.maximum(ours, 1)) - digamma(theirs + 1))


class SumOfSquares:
    """The squared length of a standardised mean of correlated features, which is a weighted χ².

    Its evidence is Chernoff's exponent again. A plain χ² with the same mean and variance has too
    short a tail where one direction has much of the variance.
    """

    def __init__(self, features: Floats) -> None:
        """From a sample, (rows, features)."""
        weights = np.linalg.eigvalsh(_gram(features - features.mean(axis=0)).astype(float)).clip(0)
        # Features that never varied are given the variance of one that is standardised.
        weights[-1] += max(1 - weights.sum(), 0)
        self._tilts = expit(_TILTS) / (2 * weights[-1])
        self._cumulants = -np.log1p(-2 * np.outer(self._tilts, weights)).sum(axis=1) / 2

    def evidence(self, square: float) -> float:
        return float(np.max(self._tilts * square - self._cumulants, initial=0))


def satterthwaite(features: Floats, starts: Ints) -> tuple[Floats, Floats]:
    """The χ² that each group of centred features' sum of squares is like: its mean and freedom."""
    grams = map(_gram, np.split(features, starts[1:], axis=1))
    # The 1 keeps a group that holds nothing but rare events from counting them as huge.
    mean, square = np.maximum([[np.trace(gram), np.sum(gram**2)] for gram in grams], 1).T
    return mean, mean**2 / square


def _gram(features: Floats) -> Floats:
    """The smaller of the two, which have the same eigenvalues but for zeros."""
    rows, width = features.shape
    return np.asarray((features.T @ features if width < rows else features @ features.T) / rows)
