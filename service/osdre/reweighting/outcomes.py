"""The mean of an outcome on rows that lack it, if the outcome given the columns has not changed.

A regression m(x) is fitted on the reference, and its residuals e are weighted by the ratio w:

    estimate = mean of m over the current rows + Σ w e / Σ w

This is doubly robust: it is right if either m or w is.
"""

import numpy as np

from osdre.arrays import Floats
from osdre.drift.reweighting.ratio import Ratio
from osdre.drift.reweighting.regression import NORMAL, Regression
from osdre.drift.reweighting.view import Standard
from osdre.schemas.drift import OutcomeEstimate

_Z_90 = 1.645
_STRETCHES = 10
"""The fewest from which the dependence of ordered rows is judged."""


class OutcomeModel:
    def __init__(self, standard: Standard, values: Floats) -> None:
        """`values` has the outcome of each of the reference's rows, or NaN."""
        self._ordered = standard.baseline.ordered
        self._known = np.flatnonzero(~np.isnan(values))
        rows, values = standard.rows.take(self._known), values[self._known]
        self._mean = float(np.clip(values.mean(), values.min(), values.max()))
        self._scale = float(values.std()) if np.ptp(values) else abs(self._mean) or 1.0
        is_binary = np.isin(values, (0, 1)).all()
        self._range = 0 if values.min() >= 0 else -np.inf, 1 if is_binary else np.inf
        response = (values - self._mean) / self._scale
        self._regression = Regression.fit(standard.baseline, rows, response, NORMAL)
        self._design = self._regression.design(rows)
        self._residuals = response - self._regression.left_out

    def estimate(self, ratio: Ratio) -> OutcomeEstimate:
        regression, residuals, rows = self._regression, self._residuals, len(ratio.current)
        shares = ratio.at_reference[self._known] / ratio.at_reference[self._known].sum()
        mean_design = regression.design(ratio.current).mean(axis=1, dtype=float)
        standardised = regression.coefficients @ mean_design + shares @ residuals

        # The current rows' own luck, the reference's, and the part of the move left to m alone.
        # What never happened in the reference may still come once in as many rows.
        unmatched = mean_design - self._design @ shares
        variance = (shares / rows + shares**2) @ (residuals**2 + 1 / len(residuals))
        variance += unmatched @ regression.covariance @ unmatched * residuals.var()
        margin = _Z_90 * np.sqrt(variance * self._dependence(rows))
        estimate, low, high = np.clip(
            self._mean + self._scale * (standardised + np.array([0, -margin, margin])), *self._range
        )
        return OutcomeEstimate(reference=self._mean, estimate=estimate, interval=(low, high))

    def _dependence(self, rows: int) -> float:
        """How much more the mean residual of so many neighbours varies than that of strangers."""
        residuals = self._residuals
        if not self._ordered or not residuals.var():
            return 1.0
        length = min(rows, len(residuals) // _STRETCHES)
        means = residuals[: len(residuals) // length * length].reshape(-1, length).mean(axis=1)
        return max(float(length * means.var(ddof=1) / residuals.var()), 1.0)
