"""Losses whose minimum is the time score s(x, t) = ∂_t log p_t(x)."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import torch
from torch import Tensor

from osdre_training.method.network import Network
from osdre_training.method.pairs import Pairs

_TIMES = 4
"""For each pair. Large terms of a loss nearly cancel along a pair's own path."""


@dataclass(frozen=True)
class Objective(ABC):
    """A loss that a network minimises by matching the time score along a path."""

    normal_start: bool
    """Whether p0 is standard normal in the scores, as the base of a reference-only model is."""

    needs_noise = False
    """Whether the points must have a normal density around the pair that they come from."""
    uses_vectors = False
    """Whether the network needs its second head, which serves training alone."""

    @abstractmethod
    def __call__(self, network: Network, pairs: Pairs, generator: torch.Generator) -> Tensor:
        """The loss (times, pairs)."""


class TimeScoreMatching(Objective):
    """Time score matching (Choi et al., 2022, "Density Ratio Estimation via Infinitesimal
    Classification").

    It is equation 15 of the OS-DRE paper, with λ = t(1 − t), which removes its boundary terms:

        E[2 λ ∂_t s + 2 λ′ s + λ s²]

    ∂_t s comes from the frame in closed form.
    """

    def __call__(self, network: Network, pairs: Pairs, generator: torch.Generator) -> Tensor:
        t = spread_times(pairs, generator)
        return _time_score_loss(network, network(pairs.at(t)), t)


class JointScoreMatching(Objective):
    """Time score matching, plus sliced score matching of the data score s_x on the second head:

        E[λ ‖s_x‖² + 2 λ vᵀ ∇s_x v],    v of random signs

    This is the joint objective of Choi et al. (2022), and equation 49 of the OS-DRE paper with the
    λ s² that it omits. The head learns s_x + x, which is 0 where p_t is standard normal.
    """

    uses_vectors = True

    def __call__(self, network: Network, pairs: Pairs, generator: torch.Generator) -> Tensor:
        t = spread_times(pairs, generator)
        scores, states = pairs.at(t).tensor_split([network.numbers], dim=-1)
        scores = scores.clone().requires_grad_()
        h, vectors = network.with_vectors(torch.cat([scores, states], dim=-1), t)
        s_x = vectors - scores
        v = torch.empty_like(scores).bernoulli_(generator=generator) * 2 - 1
        (slope,) = torch.autograd.grad(s_x, scores, v, create_graph=True)
        sliced = (s_x.square() + 2 * v * slope).sum(-1)
        return _time_score_loss(network, h, t) + t * (1 - t) * sliced


class ConditionalTimeScoreMatching(Objective):
    """CTSM: a regression on the conditional time score, E[λ (Σ u_i − s)²].

    From Yu et al. (2025), "Density Ratio Estimation with Conditional Probability Paths".
    """

    needs_noise = True

    def __call__(self, network: Network, pairs: Pairs, generator: torch.Generator) -> Tensor:
        target = pairs.conditional(spread_times(pairs, generator), self.normal_start)
        s: Tensor = (network(target.x) * network.frame.value(target.t)).sum(-1)
        return target.weight * (target.total - s).square()


class VectorisedConditionalTimeScoreMatching(Objective):
    """CTSM-v: each of the d numbers has its own regression, E[λ Σ (u_i − s_i)²], and s = Σ s_i.

    The second head gives each s_i − s/d. So the first already holds their sum, and is exported.
    From Yu et al. (2025), like CTSM.
    """

    needs_noise = uses_vectors = True

    def __call__(self, network: Network, pairs: Pairs, generator: torch.Generator) -> Tensor:
        target = pairs.conditional(spread_times(pairs, generator), self.normal_start)
        h, vectors = network.with_vectors(target.x, target.t)
        s = (h * network.frame.value(target.t)).sum(-1)
        errors = target.numbers - vectors
        apart = (errors - errors.mean(-1, keepdim=True)).square().sum(-1)
        return target.weight * ((target.total - s).square() / max(network.numbers, 1) + apart)


OBJECTIVES: dict[str, type[Objective]] = {
    "tsm": TimeScoreMatching,
    "joint": JointScoreMatching,
    "ctsm": ConditionalTimeScoreMatching,
    "ctsm-v": VectorisedConditionalTimeScoreMatching,
}


def spread_times(pairs: Pairs, generator: torch.Generator) -> Tensor:
    """(times, pairs): two mirrored times in each equal stretch of [0, 1]."""
    x, stretches = pairs.x0, _TIMES // 2
    u = torch.rand(len(x), generator=generator, device=x.device, dtype=x.dtype)
    starts = torch.arange(stretches, device=x.device)[:, None]
    return torch.cat([starts + u, starts + 1 - u]) / stretches


def _time_score_loss(network: Network, h: Tensor, t: Tensor) -> Tensor:
    s = (h * network.frame.value(t)).sum(-1)
    ds_dt = (h * network.frame.derivative(t)).sum(-1)
    return t * (1 - t) * (2 * ds_dt + s.square()) + 2 * (1 - 2 * t) * s


def logistic_loss(log_ratio_0: Tensor, log_ratio_1: Tensor) -> Tensor:
    """The log loss of telling draws of p1 from as many of p0. The true log-ratio minimises it."""
    softplus = torch.nn.functional.softplus
    return (softplus(log_ratio_0).mean() + softplus(-log_ratio_1).mean()) / 2
