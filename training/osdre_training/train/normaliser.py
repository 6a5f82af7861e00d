"""log E_base[r], which turns a reference-only model's ratio into a density that integrates to 1.

A plain mean over draws from the base misses the reference once its columns depend strongly on
each other. Then draws are led there by annealing, whose weights give the mean.
"""

import math

import numpy as np
import torch

from osdre_training.data.sources import BaseSource
from osdre_training.method.potential import Potential, TimeScore
from osdre_training.sampling.annealing import anneal

_RUNS = 4
"""Independent estimates, whose spread gives the error."""
_PARTICLES = 64, 512
_PARTICLE_CELLS = 100_000
"""A wide table gets fewer particles, or annealing would take longer than training."""
_ROWS_PER_PARTICLE = 4
"""So does a short one, whose density is far less certain than its normaliser."""
_PLAIN_BATCHES, _PLAIN_ROWS = 32, 2048
_PLAIN_ERROR = 0.02
"""Where the plain mean is this precise, it is better than annealing's."""


def log_normaliser(
    network: TimeScore, base: BaseSource, generator: torch.Generator, rows: float = math.inf
) -> tuple[float, float]:
    """The estimate and its standard error, in nats. `rows` are those that trained the network."""
    potential = Potential(network, base)
    batches = (base.draw(_PLAIN_ROWS, generator).exact for _ in range(_PLAIN_BATCHES))
    log_ratios = torch.cat([potential(x, 1.0) for x in batches])
    error = float(log_ratios.softmax(0).std()) * math.sqrt(len(log_ratios))
    if error < _PLAIN_ERROR:
        return float(log_ratios.logsumexp(0)) - math.log(len(log_ratios)), error

    affordable = min(_PARTICLE_CELLS / max(base.numbers, 1), rows / _ROWS_PER_PARTICLE)
    particles = int(np.clip(affordable, *_PARTICLES))
    starts = (base.draw(particles, generator).exact for _ in range(_RUNS))
    runs = np.array([anneal(network, x, generator, base).log_normaliser for x in starts])
    mean = np.logaddexp.reduce(runs) - math.log(_RUNS)
    return float(mean), float(runs.std(ddof=1) / math.sqrt(_RUNS))
