"""Annealed Langevin dynamics: draws from base · r, and the log of that density's integral.

With R_t(x) = ⟨h(x), ∫₀ᵗ g⟩, the densities base · exp(R_t) lead from the base to base · r. Each
stage raises t, resamples the particles by their importance weights, and moves them by Metropolis
steps that keep that stage's density. This is sequential Monte Carlo, so modes that the steps cannot
cross still get their shares, and the weights' means multiply to E_base[r].

See Del Moral, Doucet and Jasra (2006), "Sequential Monte Carlo Samplers".
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from osdre_training.data.sources import BaseSource
from osdre_training.method.potential import Potential, TimeScore

_KEPT_SHARE = 0.7
"""t rises each time until the weights' effective sample is this share of the particles."""
_MAX_STAGES = 100
_MOVES = 4
"""Of each kind in a sweep. Langevin moves in a row share their gradients."""
_LANGEVIN_ACCEPTANCE, _REDRAW_ACCEPTANCE = 0.57, 0.35
"""The size of each kind of move is tuned to its rate, near which it mixes fastest."""
_SIZE_RANGE = 1.5
"""Each Langevin step is up to e^this shorter than the tuned size: modes differ in width."""


@dataclass(frozen=True)
class Annealed:
    """The draws at the end of annealing, and the normaliser that their weights gave."""

    particles: Tensor
    """Of equal weight, in random order, and as the base draws them."""
    log_normaliser: float
    """An estimate of log E_base[r]."""


@torch.no_grad()
def anneal(
    network: TimeScore,
    start: Tensor,
    generator: torch.Generator,
    base: BaseSource | None = None,
    *,
    sweeps: int = 3,
    last_sweeps: int = 0,
    max_stages: int = _MAX_STAGES,
) -> Annealed:
    """Lead `start`, (particles, width) draws from the base, to base · r.

    Without `base` it is standard normal. Each stage has `sweeps`, and the one at t = 1 has
    `last_sweeps`, which part the copies that resampling makes and leave the normaliser as it is.
    """
    potential = Potential(network, base)
    mover = _Mover(potential, generator)
    x, t, total = start, 0.0, 0.0
    while t < 1:
        h, max_stages = potential.coefficients(x), max_stages - 1
        later = _next_time(potential, h, t) if max_stages > 0 else 1.0
        log_weights = h @ (potential.integral(later, h) - potential.integral(t, h))
        total += float(log_weights.logsumexp(0)) - math.log(len(x))
        x, t = x[_resample(log_weights, generator)], later
        for _ in range(sweeps if t < 1 else last_sweeps):
            x = mover.langevin(mover.redraw(x, t), t)
    order = torch.randperm(len(x), generator=generator, device=generator.device)
    return Annealed(x[order], total)


def _next_time(potential: Potential, h: Tensor, t: float) -> float:
    now, later = potential.integral(t, h), 1.0
    while True:
        weights = torch.softmax(h @ (potential.integral(later, h) - now), 0)
        if not weights.square().sum() * len(h) > 1 / _KEPT_SHARE:
            return later
        later = t + 0.8 * (later - t)


def _resample(log_weights: Tensor, generator: torch.Generator) -> Tensor:
    """Systematically, which gives each particle its expected number of copies to within one."""
    count, device = len(log_weights), generator.device
    ends = torch.softmax(log_weights, 0).cumsum(0) * count
    marks = torch.arange(count, device=device) + torch.rand((), generator=generator, device=device)
    return torch.searchsorted(ends, marks).clamp(max=count - 1)


class _Mover:
    """Metropolis moves that keep base · exp(R_t). Their sizes adapt from move to move."""

    def __init__(self, potential: Potential, generator: torch.Generator) -> None:
        self._potential, self._generator = potential, generator
        self._step, self._share = 0.7, 0.3

    def langevin(self, x: Tensor, t: float) -> Tensor:
        """z′ = ρ z + (1 − ρ) ∇R_t + √(1 − ρ²) ξ: the diffusion along the space score −z + ∇R_t.

        Its −z is integrated exactly, so that width alone does not shorten the steps.
        """
        z, states = self._potential.split(x)
        if not z.numel():
            return x
        value, slope = self._potential.with_slope(z, states, t)
        for _ in range(_MOVES):
            size = self._step * torch.exp(-_SIZE_RANGE * self._uniforms(z))[:, None]
            size = size.clamp(max=1)
            kept = (1 - size.square()).sqrt()
            noise = torch.empty_like(z).normal_(generator=self._generator)
            new = kept * z + (1 - kept) * slope + size * noise
            new_value, new_slope = self._potential.with_slope(new, states, t)
            back = (z - kept * new - (1 - kept) * new_slope) / size
            squares = z.square() - new.square() + noise.square() - back.square()
            accepted = self._uniforms(z).log() < new_value - value + squares.sum(1) / 2
            z = torch.where(accepted[:, None], new, z)
            slope = torch.where(accepted[:, None], new_slope, slope)
            value = torch.where(accepted, new_value, value)
            self._step = _tuned(self._step, accepted, _LANGEVIN_ACCEPTANCE, math.exp(_SIZE_RANGE))
        return torch.cat([z, states], dim=1)

    def redraw(self, x: Tensor, t: float) -> Tensor:
        """Some categories and gaps come anew from the base, so only R_t enters the test."""
        base = self._potential.base
        if base is None or base.numbers == x.shape[1]:
            return x
        value = self._potential(x, t)
        for _ in range(_MOVES):
            new = base.redraw_states(x, self._share, self._generator)
            new_value = self._potential(new, t)
            accepted = self._uniforms(x).log() < new_value - value
            x = torch.where(accepted[:, None], new, x)
            value = torch.where(accepted, new_value, value)
            self._share = _tuned(self._share, accepted, _REDRAW_ACCEPTANCE, 1.0)
        return x

    def _uniforms(self, x: Tensor) -> Tensor:
        return x.new_empty(len(x)).uniform_(generator=self._generator)


def _tuned(size: float, accepted: Tensor, wanted: float, most: float) -> float:
    return min(most, size * math.exp(float(accepted.float().mean()) - wanted))
