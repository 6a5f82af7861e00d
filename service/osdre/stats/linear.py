"""Moments, standardising and whitening."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import lapack

from osdre.arrays import Floats

FEATURE_LIMIT = 4
"""In standard deviations. A sample cannot tell how often wilder values are due."""
RIDGE = 0.01
"""Added to the variances of standardised features, many of which are nearly redundant."""
TINY = 1e-9
"""Keeps 0 / 0 at 0."""
ROUNDING = 1e-5
"""A share that outweighs the error of sums in float32."""
FEW_ROWS = 3
"""So many rows, or fewer, may be anything."""
_FOLDS = 10


class Estimate(NamedTuple):
    """A figure, and its standard error."""

    value: float
    error: float

    @property
    def least(self) -> float:
        return self.value - self.error

    @classmethod
    def mean_of(cls, terms: Floats) -> Self:
        return cls(float(terms.mean()), float(terms.std() / np.sqrt(len(terms))))


@dataclass(frozen=True)
class Moments:
    """The mean and the covariance of some rows."""

    rows: int
    mean: Floats
    covariance: Floats

    @classmethod
    def of(cls, features: Floats) -> Self:
        mean = features.mean(axis=0, dtype=float)
        centred = features - mean.astype(features.dtype)
        return cls(len(features), mean, (centred.T @ centred).astype(float) / len(features))

    def __sub__(self, part: "Moments") -> "Moments":
        """The moments of the rows that are left without `part` of them."""
        gain, step = part.rows / (self.rows - part.rows), self.mean - part.mean
        change = self.covariance - part.covariance - (1 + gain) * np.outer(step, step)
        return Moments(
            self.rows - part.rows, self.mean + gain * step, self.covariance + gain * change
        )

    def whitening(self, ridge: float) -> Floats:
        """(covariance + ridge · I)^(-1/2), which stays closest to the original axes (ZCA)."""
        values, vectors = np.linalg.eigh(self.covariance)
        return np.asarray((vectors / np.sqrt(values.clip(0) + ridge)) @ vectors.T, np.float32)


class Standardiser:
    """Gives features the mean 0 and a variance of up to 1 on a sample, and bounds them."""

    def __init__(self, sample: Floats) -> None:
        self._mean = sample.mean(axis=0, dtype=float).astype(np.float32)
        # What the sample never shows may still come once in as many rows.
        self._scale = np.sqrt(np.square(sample - self._mean).mean(axis=0) + 1 / len(sample))
        self._offset = np.zeros_like(self._mean)
        self._offset += self(sample).mean(axis=0, dtype=float)

    def __call__(self, features: Floats) -> Floats:
        result: Floats = features - self._mean
        result /= self._scale
        result.clip(-FEATURE_LIMIT, FEATURE_LIMIT, out=result)
        result -= self._offset
        return result


def column_sums(features: Floats) -> Floats:
    """As a product, which is several times quicker than NumPy's sum down the rows."""
    return (np.ones(len(features), np.float32) @ features).astype(float)


def inverse_root(matrix: Floats) -> Floats:
    """R, such that RᵀR is the inverse of a positive definite matrix."""
    return np.asarray(lapack.dtrtri(np.linalg.cholesky(matrix), lower=True)[0])


def effective_size(rows: float, reference_rows: float) -> float:
    """The variance of a difference of two means is that of one row, over this."""
    return 1 / (1 / rows + 1 / reference_rows)


def folds(rows: int) -> list[slice]:
    """Contiguous parts for cross-fitting, so that dependent neighbours stay together."""
    return [slice(*ends) for ends in pairwise(np.unique(np.arange(_FOLDS + 1) * rows // _FOLDS))]
