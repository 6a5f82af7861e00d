"""The null distribution of any evidence: counted where there are draws, and fitted beyond them."""

import math

import numpy as np

from osdre.arrays import Floats
from osdre.stats.linear import ROUNDING

TAIL_SHARE, _TAIL_DRAWS = 0.2, 100
"""The fitted tail begins where this share of the draws lies above, or this many if that is less."""
_LEAST_EXCESS = 0.7
"""The tail of evidence falls as e^-x, and that of the best of several little faster."""


class NullDistribution:
    """What a statistic does without a change, from draws of it.

    Peaks over a threshold are taken to be exponential (Pickands, 1975). Few draws leave their rate
    in doubt, and averaging over that doubt gives a Lomax curve, so p-values hold on average.
    """

    def __init__(
        self, draws: Floats, repeats: float = 1, least_excess: float = _LEAST_EXCESS
    ) -> None:
        """Each event may be among the draws several times, and still tells of the tail once."""
        self._draws = np.sort(draws)
        count = math.ceil(min(TAIL_SHARE * len(draws), _TAIL_DRAWS * repeats))
        self._share = count / len(draws)
        self._threshold = float(self._draws[max(len(draws) - count - 1, 0)])
        self._excess = max(float(self._draws[-count:].mean()) - self._threshold, least_excess)
        self._shape = count / repeats

    def p_value(self, evidence: float) -> float:
        """How often a draw is as high. One that ties with it, but for rounding, counts."""
        if evidence <= self._threshold or math.isclose(evidence, self._threshold, rel_tol=ROUNDING):
            lower = self._draws.searchsorted(min(evidence, self._threshold))
            return 1 - float(lower) / len(self._draws)
        excess = (evidence - self._threshold) / self._excess
        return float(self._share * (1 + excess / self._shape) ** -self._shape)

    def level(self, p_value: float) -> float:
        """The evidence that has this p-value."""
        if p_value >= self._share:
            return float(np.quantile(self._draws, max(1 - p_value, 0)))
        excess = self._shape * ((self._share / p_value) ** (1 / self._shape) - 1)
        return float(self._threshold + self._excess * excess)
