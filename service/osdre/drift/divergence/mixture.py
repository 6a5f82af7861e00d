"""KL by time score matching along the mixture path p_t = (1 − t) p + t q, in closed form.

The loss is quadratic in the weights of a time score that is linear in Φ. With δ the difference of
the two sides' means of Φ, and C₀ and C₁ their covariances, its minimum gives

    A(t) = δᵀ ((1 − t) C₀ + t C₁)⁻¹ δ        KL(q ‖ p) ≥ ∫₀¹ (1 − t) A / (1 + t (1 − t) A) dt

The bound is tight while the two sides overlap well, and flattens beyond about 2 nats.
"""

import numpy as np
from scipy.linalg import eigh
from scipy.special import expit

from osdre.arrays import Floats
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
        centred = window - mean.astype(np.float32)
        covariance = (centred.T @ centred / n + self._ridge).astype(np.float32)
        # In this basis C₀ is the identity and C₁ is diagonal, so every t costs next to nothing.
        spectrum, rotation = eigh(whitening @ covariance @ whitening.T, driver="evd")
        basis = whitening.T @ rotation
        delta, residuals = (mean - reference.mean) @ basis, centred @ basis

        # Even steps in logit t follow the integrand down to where the reference has no more rows.
        logits, step = np.linspace(-np.log(reference.rows) - _REACH, _REACH, _NODES, retstep=True)
        t = expit(logits)
        inverse = 1 / (1 - t + t * spectrum[:, None])  # (features, nodes)
        terms = _left_out(
            a=(delta**2 @ inverse).astype(np.float32),
            b=residuals @ (delta[:, None] * inverse).astype(np.float32),
            h=residuals**2 @ inverse.astype(np.float32),
            t=t.astype(np.float32),
        )
        reference_noise = (1 - self._ridge.diagonal() @ basis**2) @ inverse / reference.rows
        a = column_sums(terms) / n - reference_noise

        weights = step * t * (1 - t) ** 2
        damping = 1 / (1 + t * (1 - t) * a.clip(0))
        # A row moves A through both of its δs, hence the 2.
        influence = 2 * terms @ (weights * damping**2)
        return Estimate(float(a * damping @ weights), float(influence.std() / np.sqrt(n)))


def _left_out(a: Floats, b: Floats, h: Floats, t: Floats) -> Floats:
    """Each row's term of A(t), with δ and C₁ taken from the other rows (Sherman–Morrison).

    Rows that are valued with their own help show drift where there is none. With M the mixed
    covariance and r a row's residual, a = δᵀM⁻¹δ, b = δᵀM⁻¹r and h = rᵀM⁻¹r.
    """
    k = 1 / (len(b) - 1)
    return np.asarray(a + b - k * (b + h) + t * k * (b - k * h) * (b + h) / (1 - t * k * h))
