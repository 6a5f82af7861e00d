"""Paths x_t = a(t) x0 + b(t) x1 + γ(t) ε, which lead from p0 at t = 0 to p1 at t = 1."""

import math
from abc import ABC, abstractmethod
from functools import cached_property

import torch
from torch import Tensor


class Path(ABC):
    """An interpolation between draws from two distributions, given by its weights and noise.

    These are the stochastic interpolants of Albergo, Boffi and Vanden-Eijnden (2023).
    """

    @abstractmethod
    def weights(self, t: Tensor) -> tuple[Tensor, Tensor]:
        """a(t), which falls from 1 to 0, and b(t), which rises from 0 to 1."""

    def noise(self, t: Tensor) -> Tensor:
        """γ(t), which is 0 at both ends."""
        return torch.zeros_like(t)

    @cached_property
    def is_noisy(self) -> bool:
        return bool(self.noise(torch.tensor(0.5)) > 0)

    def spread(self, t: Tensor) -> Tensor:
        """The standard deviation of x_t given x1, where x0 is standard normal."""
        return torch.hypot(self.weights(t)[0], self.noise(t))

    def jumped_share(self, t: Tensor) -> Tensor:
        """Categories have no in-between. By time t, this share of them has jumped to x1."""
        a, b = self.weights(t)
        return b.square() / (a.square() + b.square())


class Linear(Path):
    """a = 1 − t and b = t. Half way, independent ends have half their variance."""

    def weights(self, t: Tensor) -> tuple[Tensor, Tensor]:
        return 1 - t, t


class Bridge(Linear):
    """The Schrödinger bridge of independent ends: a line, with noise γ² = σ² t(1 − t).

    σ² = 2 keeps their variance. From a standard normal, it is x_t = t x1 + √(1 − t²) ε.
    """

    def noise(self, t: Tensor) -> Tensor:
        return torch.sqrt(2 * t * (1 - t))


class Rotation(Path):
    """a = cos(πt/2) and b = sin(πt/2), which keep the variance of independent ends."""

    def weights(self, t: Tensor) -> tuple[Tensor, Tensor]:
        return torch.cos(math.pi / 2 * t), torch.sin(math.pi / 2 * t)


class VariancePreserving(Path):
    """The diffusion schedule a = exp(−½ ∫β), b = √(1 − a²), with β rising from 0.1 to 20.

    In Song et al. (2021) it stops at a(1) = 0.0066, short of p1, so it is rescaled to end at 0.
    """

    beta_0, beta_1 = 0.1, 20.0

    def weights(self, t: Tensor) -> tuple[Tensor, Tensor]:
        b_squared = self._progress(t) / self._progress(torch.ones_like(t))
        return (1 - b_squared).clamp(min=0).sqrt(), b_squared.sqrt()

    def _progress(self, t: Tensor) -> Tensor:
        return -torch.expm1(-self.beta_0 * t - (self.beta_1 - self.beta_0) / 2 * t.square())


PATHS: dict[str, Path] = {
    "rotation": Rotation(),
    "linear": Linear(),
    "vp": VariancePreserving(),
    "bridge": Bridge(),
}
