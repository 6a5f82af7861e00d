"""KL of shifts too large for the mixture path, along the log-ratio of fitted normals.

In normal scores that log-ratio ranks rows well from "like the reference" to "like the window", but
its values are right only if both sides really are normal. So wherever the reference has rows, the
density ratio is counted, in bins of that ranking. The fitted values are believed only for window
rows that rank above nearly the whole reference, where there is nothing to count.
"""

import numpy as np
from scipy.linalg import eigh
from scipy.special import ndtr

from osdre.arrays import Floats
from osdre.stats.clusters import find_modes, members
from osdre.stats.evidence import log_count_ratio
from osdre.stats.linear import FEW_ROWS, RIDGE, Estimate, Moments

_SHRINKAGE = (0.001, 0.01, 0.03, 0.1, 0.3, 0.6, 1.0)
"""How far the window's covariance may be drawn toward the reference's."""
_SHARES_ABOVE = ndtr(np.linspace(2, -4, 24))
"""Of the reference, above each edge of a bin."""
_MAX_EXTRAPOLATION = 150
"""Nats that the fit may add to a row, times the window's share in the last bin. A few wild rows
then add next to nothing, while a window that has moved as a whole is followed far."""


class Normals:
    """A normal for each mode of the reference, and its rows."""

    def __init__(self, reference: Floats) -> None:
        self._centres = find_modes(reference)
        self._modes = [_Mode(reference[group]) for group in members(reference, self._centres)]

    def kl(self, window: Floats) -> Estimate:
        total = sum(mode.moments.rows for mode in self._modes)
        ours, theirs = [], []
        for mode, group in zip(self._modes, members(window, self._centres), strict=True):
            expected = len(window) * mode.moments.rows / total
            at_window, at_reference = mode.log_ratios(window[group])
            ours.append(at_window + np.log(max(len(group) - 1, 0.5) / expected))
            theirs.append(at_reference + np.log(max(len(group), 0.5) / expected))
        return Estimate.mean_of(_recount(np.concatenate(ours), np.concatenate(theirs)))


class _Mode:
    """One lump of the reference's rows."""

    def __init__(self, rows: Floats) -> None:
        self.moments = Moments.of(rows)
        self._ridge = RIDGE**2 * np.eye(rows.shape[1])  # for a column that froze, or copies another
        self._centred = rows - self.moments.mean.astype(np.float32)
        white = self._centred @ self.moments.whitening(RIDGE**2)
        self._log_p = _left_out(white, np.ones(rows.shape[1]), 1)

    def log_ratios(self, window: Floats) -> tuple[Floats, Floats]:
        """The fitted log-ratio at each side's rows, none of which helps to fit its own value."""
        if min(len(window), self.moments.rows) <= FEW_ROWS:
            return np.zeros(len(window)), np.zeros(self.moments.rows)
        own, base = Moments.of(window), self.moments
        spectrum, basis = eigh(own.covariance + self._ridge, base.covariance + self._ridge)
        delta = (own.mean - base.mean) @ basis
        x, y = (window - own.mean) @ basis, self._centred @ basis.astype(np.float32)

        fits = [(_left_out(x, (1 - s) * spectrum + s, 1 - s), s) for s in _SHRINKAGE]
        log_q, shrinkage = max(fits, key=lambda fit: fit[0].mean())
        variances = (1 - shrinkage) * spectrum + shrinkage
        log_p = -np.square(x + delta).sum(axis=1) / 2
        # The reference's rows have a part in q as well, where it borrows their covariance.
        theirs = _log_density(y, delta, variances, shrinkage / (len(y) - 1))
        return log_q - log_p, theirs - self._log_p


def _recount(ours: Floats, theirs: Floats) -> Floats:
    """The window's log-ratios, corrected by how many rows of each side rank where they do."""
    n, m = len(ours), len(theirs)
    above = np.rint(m * _SHARES_ABOVE).clip(FEW_ROWS, m).astype(int)
    theirs = np.sort(theirs)
    edges = np.unique(theirs[m - above])
    bins = np.searchsorted(edges, ours, "right")
    found = np.bincount(bins)[bins]
    expected = np.diff(np.r_[0, np.searchsorted(theirs, edges), m])[bins]
    counted = log_count_ratio(found, expected) - log_count_ratio(n, m)

    top = bins == len(edges)
    if top.any():
        # A last edge above the counted ratio shows by how much the fit overstates.
        excess = ours[top] - np.maximum(edges[-1], counted[top])
        excess = np.minimum(excess, _MAX_EXTRAPOLATION * top.mean())
        counted[top] += excess * (excess.mean() > 0)
    return counted


def _left_out(x: Floats, variances: Floats, share: float) -> Floats:
    """Log-density of centred rows under a normal fitted to the others.

    `share` is the part of the covariance that was estimated from these rows.
    """
    n = max(len(x), FEW_ROWS)
    return _log_density(x * (n / (n - 1)), 0 * variances, variances, share * (n - 1) / n**2)


def _log_density(x: Floats, mean: Floats, variances: Floats, weight: float) -> Floats:
    """Of each row, once `weight` · x xᵀ has been taken out of the covariance (Sherman–Morrison)."""
    slope = mean / variances
    own, along = x**2 @ (1 / variances).astype(x.dtype), x @ slope.astype(x.dtype)
    kept = np.maximum(1 - weight * own, RIDGE**2)
    distance = own - 2 * along + float(mean @ slope) + weight * (own - along) ** 2 / kept
    return np.asarray(-(distance + np.log(kept) + float(np.log(variances).sum())) / 2)
