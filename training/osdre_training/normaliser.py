"""log E_base[r], which turns a reference-only model's ratio into a density that integrates to 1.

A plain mean over draws from the base misses the reference once its columns depend strongly on
each other. So draws are led there through base · r^β, as β rises: sequential Monte Carlo.
"""

import math

import numpy as np
import torch
from torch import Tensor

from osdre_training.network import Network
from osdre_training.sources import BaseSource

_RUNS = 4
"""Independent estimates, whose spread gives the error."""
_PARTICLES = 512
_KEPT_SHARE = 0.6
"""β rises each time until the weights' effective sample is this share of the particles."""
_MAX_STAGES = 40
_MOVES = 32
"""For each stage. Draws that lag behind β cost more accuracy than few draws do."""
_ACCEPTANCE = 0.35
"""The size of a move is tuned to this rate, near which a random walk mixes fastest."""


def log_normaliser(
    network: Network, base: BaseSource, generator: torch.Generator
) -> tuple[float, float]:
    """The estimate and its standard error, in nats."""
    runs = np.array([_anneal(network, base, generator) for _ in range(_RUNS)])
    mean = np.logaddexp.reduce(runs) - math.log(_RUNS)
    return float(mean), float(runs.std(ddof=1) / math.sqrt(_RUNS))


def _anneal(network: Network, base: BaseSource, generator: torch.Generator) -> float:
    particles = base.draw(_PARTICLES, generator).spread
    log_ratio = network.log_ratio(base.as_scored(particles))
    beta, total = 0.0, 0.0
    sizes = {base.nudge_scores: 0.7, base.redraw_states: 0.3}
    for _ in range(_MAX_STAGES):
        rise = _rise(log_ratio, 1 - beta)
        if rise == 1 - beta:
            break
        beta += rise
        total += _log_mean_exp(rise * log_ratio)
        weights = torch.softmax(rise * log_ratio, 0)
        chosen = torch.multinomial(weights, _PARTICLES, replacement=True, generator=generator)
        particles, log_ratio = particles[chosen], log_ratio[chosen]
        for move in base.moves * _MOVES:
            # Each move leaves the base unchanged, so only r^β enters the Metropolis test.
            proposal = move(particles, sizes[move], generator)
            proposed = network.log_ratio(base.as_scored(proposal))
            u = torch.rand(_PARTICLES, generator=generator, device=generator.device)
            accepted = u.log() < beta * (proposed - log_ratio)
            particles = torch.where(accepted[:, None], proposal, particles)
            log_ratio = torch.where(accepted, proposed, log_ratio)
            rate = float(accepted.float().mean())
            sizes[move] = min(1.0, sizes[move] * math.exp(rate - _ACCEPTANCE))
    return total + _log_mean_exp((1 - beta) * log_ratio)


def _rise(log_ratio: Tensor, remaining: float) -> float:
    rise = remaining
    while torch.softmax(rise * log_ratio, 0).square().sum() * _PARTICLES > 1 / _KEPT_SHARE:
        rise *= 0.8
    return rise


def _log_mean_exp(x: Tensor) -> float:
    return float(x.logsumexp(0)) - math.log(len(x))
