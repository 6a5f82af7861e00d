"""log E_base[r], which turns a reference-only model's ratio into a density that integrates to 1.

A plain mean over draws from the base misses the reference once its columns depend strongly on
each other. So draws are led there by annealing, whose weights give the mean.
"""

import math

import numpy as np
import torch

from osdre_training.annealing import anneal
from osdre_training.potential import TimeScore
from osdre_training.sources import BaseSource

_RUNS = 4
"""Independent estimates, whose spread gives the error."""
_PARTICLES = 512


def log_normaliser(
    network: TimeScore, base: BaseSource, generator: torch.Generator
) -> tuple[float, float]:
    """The estimate and its standard error, in nats."""
    starts = (base.draw(_PARTICLES, generator).exact for _ in range(_RUNS))
    runs = np.array([anneal(network, x, generator, base).log_normaliser for x in starts])
    mean = np.logaddexp.reduce(runs) - math.log(_RUNS)
    return float(mean), float(runs.std(ddof=1) / math.sqrt(_RUNS))
