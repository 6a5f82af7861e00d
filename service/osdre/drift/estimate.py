"""What every estimator of KL returns."""

from typing import NamedTuple, Self

import numpy as np

from osdre.arrays import Floats


class Estimate(NamedTuple):
    kl: float
    error: float
    """The standard error that the spread of the rows' own terms gives it."""

    @classmethod
    def mean_of(cls, terms: Floats) -> Self:
        return cls(float(terms.mean()), float(terms.std() / np.sqrt(len(terms))))
