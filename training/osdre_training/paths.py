"""Paths x_t = a(t) x0 + b(t) x1, which lead from p0 at t = 0 to p1 at t = 1."""

import math
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor


class Path(Protocol):
    def weights(self, t: Tensor) -> tuple[Tensor, Tensor]:
        """a(t), which falls from 1 to 0, and b(t), which rises from 0 to 1."""


class Linear:
    """a = 1 − t and b = t. Half way, independent ends have half their variance."""

    def weights(self, t: Tensor) -> tuple[Tensor, Tensor]:
        return 1 - t, t


class Rotation:
    """a = cos(πt/2) and b = sin(πt/2), which keep the variance of independent ends."""

    def weights(self, t: Tensor) -> tuple[Tensor, Tensor]:
        return torch.cos(math.pi / 2 * t), torch.sin(math.pi / 2 * t)


class VariancePreserving:
    """The diffusion schedule a = exp(−½ ∫β), b = √(1 − a²), with β rising from 0.1 to 20.

    As published it stops at a(1) = 0.0066, short of p1, so it is rescaled to end at 0.
    """

    beta_0, beta_1 = 0.1, 20.0

    def weights(self, t: Tensor) -> tuple[Tensor, Tensor]:
        b_squared = self._progress(t) / self._progress(torch.ones_like(t))
        return (1 - b_squared).clamp(min=0).sqrt(), b_squared.sqrt()

    def _progress(self, t: Tensor) -> Tensor:
        return -torch.expm1(-self.beta_0 * t - (self.beta_1 - self.beta_0) / 2 * t.square())


PATHS: dict[str, Path] = {"rotation": Rotation(), "linear": Linear(), "vp": VariancePreserving()}


@dataclass(frozen=True)
class Pairs:
    """Independent draws from both ends of a path, as encoded rows: scores, then indicators."""

    x0: Tensor
    x1: Tensor
    turns: Tensor
    """(pairs, indicators), uniform on [0, 1). Indicators of one column share their number."""

    def at(self, path: Path, t: Tensor) -> Tensor:
        """The points (…, pairs, width) at times (…, pairs).

        Categories have no in-between, so each column jumps from x0 to x1 when its turn comes.
        """
        a, b = path.weights(t[..., None])
        numbers = self.x0.shape[1] - self.turns.shape[1]
        scores = a * self.x0[:, :numbers] + b * self.x1[:, :numbers]
        jumped = (b.square() / (a.square() + b.square()) > self.turns).to(scores.dtype)
        indicators = torch.lerp(self.x0[:, numbers:], self.x1[:, numbers:], jumped)
        return torch.cat([scores, indicators], dim=-1)
