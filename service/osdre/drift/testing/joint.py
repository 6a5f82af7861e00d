"""Statistics of how columns go together."""

import numpy as np

from osdre.arrays import Floats
from osdre.drift.features.encoder import EncodedRows, Encoder
from osdre.drift.testing.statistic import Statistic, TestStatistics
from osdre.drift.testing.summary import Summary
from osdre.stats.clusters import FIT_ROWS
from osdre.stats.evidence import bernstein, chi_square, satterthwaite
from osdre.stats.linear import column_sums, effective_size


class MeanEmbedding(Statistic):
    """The distance between the two means of each group of Φ, for many small moves at once.

    It is the maximum mean discrepancy (Gretton et al., 2012) of the kernel that they span.
    """

    is_marginal = False

    def __init__(self, encoder: Encoder) -> None:
        self._starts, self.columns = encoder.starts, np.full(len(encoder.starts), -1)
        _, self._freedom = satterthwaite(encoder.reference.phi[:FIT_ROWS], self._starts)
        self.sums = {"phi": phi_moments}

    def compare(self, window: Summary, reference: Summary) -> TestStatistics:
        size = effective_size(window.rows, reference.rows)
        change, variance = _standard_change(window, reference)
        distance, expected = np.add.reduceat([change**2, variance], self._starts, axis=1)
        ratio = size * distance / expected.clip(1)
        return TestStatistics(
            self._freedom * (ratio - 1) / (2 * size), chi_square(ratio, self._freedom)
        )


class Interaction(Statistic):
    """For each column, the clearest change in how one of its factors goes with another column's."""

    is_marginal = False

    def __init__(self, encoder: Encoder) -> None:
        owners = encoder.factor_owners
        self._order, self._centre = owners.argsort(), encoder.reference.factors.mean(axis=0)
        self.columns, self._starts = np.unique(owners[self._order], return_index=True)
        self._apart = owners[:, None] != owners
        self._log_tries = np.log(np.bincount(owners, self._apart.sum(axis=1))[self.columns] + 1)
        self.sums = {"products": lambda rows: products(rows.factors - self._centre)}

    def compare(self, window: Summary, reference: Summary) -> TestStatistics:
        size = effective_size(window.rows, reference.rows)
        evidence = covariance_evidence(window.sums["products"], reference.sums["products"])
        evidence *= self._apart
        best = np.maximum.reduceat(evidence.max(axis=1, initial=0)[self._order], self._starts)
        evidence = (best - self._log_tries).clip(0)
        return TestStatistics(evidence / size, evidence)


def products(factors: Floats) -> Floats:
    """Of every two centred factors, and of their squares. A first factor of 1 gives sums."""
    x = np.ones((len(factors), factors.shape[1] + 1), np.float32)
    x[:, 1:] = factors
    plain = x.T @ x
    return np.array([plain, np.square(x, out=x).T @ x])


def covariance_evidence(ours: Floats, theirs: Floats) -> Floats:
    """That each two factors' covariance differs, from two sides' `products` or stacks of them."""
    n, m = (side[..., 0, :1, :1].clip(1) for side in (ours, theirs))
    means = ours[..., 0, :, :] / n, theirs[..., 0, :, :] / m
    first, second = (x[..., 1:, 1:] - x[..., 1:, :1] * x[..., :1, 1:] for x in means)
    mean, square = np.moveaxis((ours + theirs)[..., 1:, 1:], -3, 0) / (n + m)
    return bernstein(first - second, (square - mean**2).clip(0), n * m / (n + m), reach=1)


def phi_moments(rows: EncodedRows) -> Floats:
    return np.array([column_sums(rows.phi), column_sums(rows.phi**2)])


def _standard_change(window: Summary, reference: Summary) -> Floats:
    """In each feature's mean. Both sides give its spread, since the reference's own may be luck."""
    rows = window.rows + reference.rows
    mean, square = (window.sums["phi"] + reference.sums["phi"]) / rows
    change = window.mean("phi")[0] - reference.mean("phi")[0]
    variance = square - mean**2
    return np.array([change / np.sqrt(variance.clip(1)), variance.clip(max=1)])
