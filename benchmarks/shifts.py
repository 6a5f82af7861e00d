"""Generated shifts of ten columns whose KL is known."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import stats
from scipy.optimize import brentq
from scipy.special import logsumexp

COLUMNS = 10


@dataclass(frozen=True)
class Mixture:
    """A mixture of normals with one covariance, and perhaps an increasing map of each column."""

    means: np.ndarray
    covariance: np.ndarray
    weights: np.ndarray
    shape: Callable[[np.ndarray], np.ndarray] = np.asarray

    def latent(self, rows, rng):
        noise = rng.normal(size=(rows, COLUMNS)) @ np.linalg.cholesky(self.covariance).T
        return self.means[rng.choice(len(self.weights), rows, p=self.weights)] + noise

    def sample(self, rows, rng):
        return self.shape(self.latent(rows, rng))

    def log_density(self, x):
        parts = [stats.multivariate_normal(mean, self.covariance).logpdf(x) for mean in self.means]
        return logsumexp(parts, b=self.weights[:, None], axis=0)

    def kl(self, other):
        x = self.latent(100_000, np.random.default_rng(0))
        return np.mean(self.log_density(x) - other.log_density(x))


@dataclass(frozen=True)
class SkewNormal:
    """Independent skew-normal columns."""

    skew: float
    scale: float

    def sample(self, rows, rng):
        return stats.skewnorm(self.skew, scale=self.scale).rvs((rows, COLUMNS), random_state=rng)

    def kl(self, other):
        x = np.linspace(-40, 40, 80_001)
        q, p = (stats.skewnorm(side.skew, scale=side.scale).logpdf(x) for side in (self, other))
        return COLUMNS * np.trapezoid(np.exp(q) * (q - p), x)


def normal(mean=0.0, variance=1.0, correlation=0.0, shape=np.asarray):
    covariance = variance * ((1 - correlation) * np.eye(COLUMNS) + correlation)
    return Mixture(np.full((1, COLUMNS), mean), covariance, np.ones(1), shape)


def clusters(tilt=0.0, move=0.0):
    centres = 2 * np.random.default_rng(7).normal(size=(10, COLUMNS))
    weights = np.exp(-tilt * np.arange(len(centres)))
    return Mixture(centres + move, np.eye(COLUMNS), weights / weights.sum())


# Each family maps a size to a distribution, up to the size given. Size 0 is the reference.
FAMILIES = {
    "mean": (lambda size: normal(mean=size), 3),
    "mean, one column": (lambda size: normal(mean=size * np.eye(COLUMNS)[0]), 7),
    "mean, correlated columns": (lambda size: normal(mean=size, correlation=0.7), 7),
    "variance up": (lambda size: normal(variance=1 + size), 8),
    "variance down": (lambda size: normal(variance=np.exp(-size)), 6),
    "correlation appears": (lambda size: normal(correlation=size), 0.999),
    "correlation breaks": (lambda size: normal(correlation=0.9 - size), 0.9),
    "skewed: log-normal, up": (lambda size: normal(mean=size, shape=np.exp), 3),
    "skewed: log-normal, down": (lambda size: normal(mean=-size, shape=np.exp), 3),
    "skewed: normal to skew-normal": (lambda size: SkewNormal(size, 1 + size / 5), 10),
    "clustered: weights": (lambda size: clusters(tilt=size), 6),
    "clustered: centres move": (lambda size: clusters(move=size), 6),
}


def shift(family, kl):
    """The reference and a distribution `kl` nats from it, or None if the family has none."""
    make, largest = FAMILIES[family]
    reference = make(0.0)
    if make(largest).kl(reference) < kl:
        return None
    size = brentq(lambda size: make(size).kl(reference) - kl, 0, largest, rtol=1e-3)
    return reference, make(size)
