"""Moments and linear algebra that several statistics share."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from osdre.arrays import Floats


@dataclass(frozen=True)
class Moments:
    rows: int
    mean: Floats
    covariance: Floats

    @classmethod
    def of(cls, features: Floats) -> Self:
        mean = features.mean(axis=0, dtype=float)
        centred = features - mean.astype(features.dtype)
        return cls(len(features), mean, (centred.T @ centred).astype(float) / len(features))


def effective_size(rows: float, reference_rows: int) -> float:
    """The variance of a difference of two means is that of one row, over this."""
    return 1 / (1 / rows + 1 / reference_rows)


def inverse_root(covariance: Floats, ridge: float) -> Floats:
    """(covariance + ridge · I)^(-1/2), the whitening that stays closest to the original axes."""
    values, vectors = np.linalg.eigh(covariance.astype(float))
    return np.asarray((vectors / np.sqrt(values.clip(0) + ridge)) @ vectors.T)


def principal_axes(rows: Floats, count: int) -> Floats:
    """(columns, count) orthonormal directions of most variance."""
    return np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False).Vh[:count].T
