"""The mean of an outcome on rows that lack it, if the outcome given the columns has not changed.

A regression m(x) is fitted on the reference, and its residuals e are weighted by the ratio w:

    estimate = mean of m over the current rows + Σ w e / Σ w

This is doubly robust: it is right if either m or w is. Where the reference has gaps in the outcome,
each row that has it also stands for the like rows that do not.
"""

import numpy as np

from osdre.arrays import Floats
from osdre.drift.baseline import Baseline
from osdre.drift.divergence.terms import RowRegression
from osdre.drift.testing.calibration import MIN_STRETCHES
from osdre.reweighting.bounded import BoundedRatio
from osdre.schemas.drift import OutcomeEstimate
from osdre.stats.dependence import variance_inflation
from osdre.stats.regression import LOGISTIC, NORMAL

_Z_90 = 1.645


class OutcomeModel:
    """An outcome's regression on the reference, by augmented inverse probability weighting."""

    def __init__(self, baseline: Baseline, values: Floats) -> None:
        """`values` has the outcome of each of the baseline's rows, or NaN."""
        self._ordered = baseline.schema.ordered
        every, is_known = baseline.design.rows, ~np.isnan(values)
        self._known = np.flatnonzero(is_known)
        rows, values = every.take(self._known), values[self._known]
        self._mean = self._reference = float(np.clip(values.mean(), values.min(), values.max()))
        self._scale = float(values.std()) if np.ptp(values) else abs(self._mean) or 1.0
        is_binary = np.isin(values, (0, 1)).all()
        self._range = 0 if values.min() >= 0 else -np.inf, 1 if is_binary else np.inf
        response = (values - self._mean) / self._scale
        self._regression = RowRegression(baseline.encoder, rows, response, NORMAL)
        self._design = self._regression.design(rows)
        self._residuals = response - self._regression.left_out

        self._stands_for = np.ones(len(values))
        if not is_known.all():  # the gaps may depend on the columns
            log_odds = RowRegression(baseline.encoder, every, is_known.astype(float), LOGISTIC)
            self._stands_for += np.exp(-log_odds(rows).clip(-np.log(len(every)) / 2))
            shift = self._regression(every).mean()
            shift += np.average(self._residuals, weights=self._stands_for)
            self._reference = float(np.clip(self._mean + self._scale * shift, *self._range))

    def estimate(self, ratio: BoundedRatio) -> OutcomeEstimate:
        regression, residuals, rows = self._regression, self._residuals, len(ratio.current)
        shares = ratio.at_reference[self._known] * self._stands_for
        shares /= shares.sum()
        mean_design = regression.design(ratio.current).mean(axis=1, dtype=float)
        standardised = regression.fit.coefficients @ mean_design + shares @ residuals

        # The current rows' own luck, the reference's, and the part of the move left to m alone.
        # What never happened in the reference may still come once in as many rows.
        unmatched = mean_design - self._design @ shares
        variance = (shares / rows + shares**2) @ (residuals**2 + 1 / len(residuals))
        variance += unmatched @ regression.fit.covariance @ unmatched * residuals.var()
        if self._ordered:
            length = min(rows, len(residuals) // (2 * MIN_STRETCHES))
            variance *= variance_inflation(residuals, length)
        margin = _Z_90 * np.sqrt(variance)
        estimate, low, high = np.clip(
            self._mean + self._scale * (standardised + np.array([0, -margin, margin])), *self._range
        )
        return OutcomeEstimate(reference=self._reference, estimate=estimate, interval=(low, high))
