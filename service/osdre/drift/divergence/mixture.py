"""KL by time score matching along the mixture path p_t = (1 − t) p + t q, in closed form.

The loss is quadratic in the weights of a time score that is linear in Φ. With δ the difference of
the two sides' means of Φ, and C₀ and C₁ their covariances, its minimum gives

    A(t) = δᵀ ((1 − t) C₀ + t C₁)⁻¹ δ        KL(q ‖ p) ≥ ∫₀¹ (1 − t) A / (1 + t (1 − t) A) dt

The bound is tight while the two sides overlap well, and flattens beyond about 2 nats.
"""

import numpy as np
from scipy.linalg import eigh
from scipy.special import expit

from osdre.arrays import Floats, row_blocks
from osdre.stats.linear import RIDGE, Estimate, Moments, column_sums, inverse_root

_NODES = 20
_REACH = 4
"""In logits of t. Past t = 0.98 the integrand is too small to matter."""


class MixturePath:
    """Estimates KL from a reference's moments of standardised features."""

    def __init__(self, reference: Moments) -> None:
        self.reference, self._ridge = reference, 2 * RIDGE * np.eye(len(reference.mean))
        self._whitening = inverse_root(reference.covariance + self._ridge).astype(np.float32)

    def kl(self, window: Floats) -> Estimate:
        """Of a window's (rows, features)."""
        reference, whitening, n = self.reference, self._whitening, len(window)
        mean = column_sums(window) / n
        centre, blocks = mean.astype(np.float32), row_blocks(n, window[0].nbytes)
        scatter = np.zeros(self._ridge.shape, np.float32)
        for rows in blocks:
            centred = window[rows] - centre
            scatter += centred.T @ centred
        covariance = (scatter / n + self._ridge).astype(np.float32)
        # In this basis C₀ is the identity and C₁ is diagonal, so every t costs next to nothing.
        white = whitening @ covariance @ whitening.T
        spectrum, rotation = eigh(white, driver="evd", check_finite=False)
        basis = whitening.T @ rotation
        delta = (mean - reference.mean) @ basis

        # Even steps in logit t follow the integrand down to where the reference has no more rows.
        logits, step = np.linspace(-np.log(reference.rows) - _REACH, _REACH, _NODES, retstep=True)
        t = expit(logits)
        inverse = 1 / (1 - t + t * spectrum[:, None])  # (features, nodes)
        to_a, to_b, to_h, nodes = (
            x.astype(np.float32) for x in (delta**2 @ inverse, delta[:, None] * inverse, inverse, t)
        )
        terms = np.empty((n, _NODES), np.float32)
        for rows in blocks:
            residuals = (window[rows] - centre) @ basis
            b = residuals @ to_b
            h = np.square(residuals, out=residuals) @ to_h
            terms[rows] = _left_out(to_a, b, h, nodes, n)
        reference_noise = (1 - self._ridge.diagonal() @ basis**2) @ inverse / reference.rows
        a = column_sums(terms) / n - reference_noise

        weights = step * t * (1 - t) ** 2
        damping = 1 / (1 + t * (1 - t) * a.clip(0))
        # A row moves A through both of its δs, hence the 2.
        influence = terms @ (2 * weights * damping**2).astype(np.float32)
        return Estimate(float(a * damping @ weights), Estimate.mean_of(influence).error)


def _left_out(a: Floats, b: Floats, h: Floats, t: Floats, rows: int) -> Floats:
    """Each row's term of A(t), with δ and C₁ from the other `rows` (Sherman–Morrison).

    Rows that are valued with their own help show drift where there is none. With M the mixed
    covariance and r a row's residual, a = δᵀM⁻¹δ, b = δᵀM⁻¹r and h = rᵀM⁻¹r.
    """
    k = 1 / (rows - 1)
    return np.asarray(a + b - k * (b + h) + t * k * (b - k * h) * (b + h) / (1 - t * k * h))
