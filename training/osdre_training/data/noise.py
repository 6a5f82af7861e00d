"""Noise for the logistic loss that goes where the reference goes, and further.

Independent columns hardly ever stray far along a direction in which the reference's vary together.
With only the base to contrast with, nothing stops the density from rising again out there.
Noise-contrastive estimation allows any noise whose density is known.
"""

import math

import torch
from torch import Tensor
from torch.nn.functional import softplus

_AXES = 64
"""The longest. Along any others the noise is the base, so that a wide table pays little for it."""
_WIDENING, _LEAST_VARIANCE = 2.0, 0.2
"""The noise surrounds the rows along each axis, however thin they are there."""


class Noise:
    """Half the base, and half a widened normal along the principal axes of the normal scores."""

    def __init__(self, scores: Tensor) -> None:
        variances, axes = torch.linalg.eigh(scores.T @ scores / len(scores))
        self._variances = _WIDENING * variances[-_AXES:] + _LEAST_VARIANCE
        self._axes = axes[:, -_AXES:]

    def of_base(self, drawn: Tensor) -> Tensor:
        """Draws of the noise, from as many of the base."""
        mixed, half = drawn.clone(), drawn[::2]
        stretch = self._along(half) * (self._variances.sqrt() - 1)
        mixed[::2, : len(self._axes)] += stretch @ self._axes.T
        return mixed

    def log_ratio(self, encoded: Tensor) -> Tensor:
        """Of the noise's density over the base's."""
        squares = self._along(encoded).square() @ (1 - 1 / self._variances)
        return softplus((squares - self._variances.log().sum()) / 2) - math.log(2)

    def _along(self, encoded: Tensor) -> Tensor:
        projected: Tensor = encoded[:, : len(self._axes)] @ self._axes
        return projected
