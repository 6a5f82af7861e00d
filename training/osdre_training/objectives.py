"""Losses whose minimum is the time score s(x, t) = ∂_t log p_t(x)."""

from typing import Protocol

import torch
from torch import Tensor

from osdre_training.network import Network
from osdre_training.paths import Pairs, Path


class Objective(Protocol):
    def __call__(
        self, network: Network, path: Path, pairs: Pairs, generator: torch.Generator
    ) -> Tensor:
        """The loss of each pair."""


class TimeScoreMatching:
    """Equation 15 of the OS-DRE paper, with λ = t(1 − t), which removes its boundary terms:

        E[2 λ ∂_t s + 2 λ′ s + λ s²]

    ∂_t s comes from the frame in closed form. The first two terms are large and nearly cancel
    along each pair's own path, so every pair is visited at several evenly spread times.
    """

    times = 4

    def __call__(
        self, network: Network, path: Path, pairs: Pairs, generator: torch.Generator
    ) -> Tensor:
        t = self._times(pairs.x0, generator)
        h = network(pairs.at(path, t))
        s = (h * network.frame.value(t)).sum(-1)
        ds_dt = (h * network.frame.derivative(t)).sum(-1)
        return torch.mean(t * (1 - t) * (2 * ds_dt + s.square()) + 2 * (1 - 2 * t) * s, dim=0)

    def _times(self, x: Tensor, generator: torch.Generator) -> Tensor:
        """(times, pairs): two mirrored times in each equal stretch of [0, 1]."""
        stretches = self.times // 2
        u = torch.rand(len(x), generator=generator, device=x.device, dtype=x.dtype)
        starts = torch.arange(stretches, device=x.device)[:, None]
        return torch.cat([starts + u, starts + 1 - u]) / stretches


OBJECTIVES: dict[str, Objective] = {"tsm": TimeScoreMatching()}


def logistic_loss(log_ratio_0: Tensor, log_ratio_1: Tensor) -> Tensor:
    """The log loss of telling draws of p1 from as many of p0. The true log-ratio minimises it."""
    softplus = torch.nn.functional.softplus
    return (softplus(log_ratio_0).mean() + softplus(-log_ratio_1).mean()) / 2
