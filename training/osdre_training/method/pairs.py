"""Draws from both ends of a path, and the points and conditional time scores between them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from osdre_training.method.paths import Path

_MARGIN = 1e-5
"""Conditional scores are infinite at an end without noise, so times stay this far inside."""
_TICK = 1e-7
"""Half the span of a central difference in time, in float64."""


@dataclass(frozen=True)
class Conditional:
    """∂_t log p_t(x | pair), whose mean given x is the time score. All are (…, pairs, ·)."""

    t: Tensor
    x: Tensor
    numbers: Tensor
    """Each number's term u_i."""
    total: Tensor
    """Their sum, with the terms of the categories."""
    weight: Tensor
    """The poster's λ(t), with c = 1: the reciprocal of the variance of one u_i."""


@dataclass(frozen=True)
class Pairs:
    """Independent draws from both ends, as encoded rows: scores, then indicators."""

    path: Path
    x0: Tensor
    x1: Tensor
    noise: Tensor
    """ε, (pairs, numbers)."""
    owners: Tensor
    """For each indicator, which of the columns that have indicators it belongs to."""
    turns: Tensor
    """(pairs, such columns), uniform on [0, 1). A column jumps to x1 when its turn comes."""

    @classmethod
    def join(
        cls, path: Path, x0: Tensor, x1: Tensor, owners: Tensor, generator: torch.Generator
    ) -> Self:
        turns = x0.new_empty(len(x0), len(set(owners.tolist()))).uniform_(generator=generator)
        noise = x0.new_zeros(len(x0), x0.shape[1] - len(owners))
        if path.is_noisy:
            noise.normal_(generator=generator)
        return cls(path, x0, x1, noise, owners, turns)

    def at(self, t: Tensor) -> Tensor:
        """The points (…, pairs, width) at times (…, pairs)."""
        (z0, states0), (z1, states1) = self._ends()
        t = t[..., None]
        a, b = self.path.weights(t)
        scores = a * z0 + b * z1 + self.path.noise(t) * self.noise
        jumped = (self.path.jumped_share(t) > self.turns)[..., self.owners].to(scores.dtype)
        return torch.cat([scores, torch.lerp(states0, states1, jumped)], dim=-1)

    def conditional(self, t: Tensor, normal_start: bool) -> Conditional:
        """For x_t = m + σ ε, a number's term is u = (σ′ (ε² − 1) + m′ ε) / σ.

        With `normal_start` x0 is standard normal, so it counts as noise and only x1 is given.
        Otherwise both ends are given, and the path has to bring noise of its own.
        """
        (z0, _), (z1, _) = self._ends()
        path, t = self.path, t.clamp(_MARGIN, 1 - _MARGIN)
        exact = t.double()[..., None]
        deviation = path.spread if normal_start else path.noise
        values = (
            path.weights(exact)[0],
            path.noise(exact),
            deviation(exact),
            _rate(deviation, exact),
            *_rate(lambda t: torch.stack(path.weights(t)), exact),
        )
        a, gamma, sigma, d_sigma, d_a, d_b = (value.to(t.dtype) for value in values)
        epsilon = self.noise
        if normal_start:
            epsilon, d_a = (a * z0 + gamma * self.noise) / sigma, torch.zeros_like(d_a)
        terms = (d_sigma * (epsilon.square() - 1) + (d_a * z0 + d_b * z1) * epsilon) / sigma
        weight = sigma.square() / (2 * d_sigma.square() + d_a.square() + d_b.square())
        total = terms.sum(-1) + self._jump_score(exact).to(t.dtype)
        return Conditional(t, self.at(t), terms, total, weight[..., 0])

    def _jump_score(self, t: Tensor) -> Tensor:
        """∂_t of the log-probability that each column whose ends differ is where it is."""
        (_, states0), (_, states1) = self._ends()
        differ = torch.zeros_like(self.turns).index_add(1, self.owners, (states1 - states0).abs())
        share, rate = self.path.jumped_share(t), _rate(self.path.jumped_share, t)
        terms = torch.where(share > self.turns, rate / share, -rate / (1 - share))
        return (terms * (differ > 0)).sum(-1)

    def _ends(self) -> list[tuple[Tensor, ...]]:
        return [x.tensor_split([self.noise.shape[1]], dim=1) for x in (self.x0, self.x1)]


def _rate(function: Callable[[Tensor], Tensor], t: Tensor) -> Tensor:
    return (function(t + _TICK) - function(t - _TICK)) / (2 * _TICK)
