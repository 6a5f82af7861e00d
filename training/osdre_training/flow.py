"""The probability-flow ODE, which carries standard normal draws along the path to p1."""

import torch
from torch import Tensor

from osdre_training.paths import Path
from osdre_training.potential import Potential, TimeScore
from osdre_training.sources import BaseSource

_STEPS = 32
"""On trained models, draws then lie about 0.001 from where 400 steps put them."""


@torch.no_grad()
def flow(
    network: TimeScore,
    path: Path,
    start: Tensor,
    base: BaseSource | None = None,
    *,
    steps: int = _STEPS,
) -> Tensor:
    """Carry `start`, (rows, numbers), from t = 0 to 1 by the midpoint rule: two gradients a step.

    With x_t = b x1 + σ ε and the space score v = −x + ∇R_t,

        dx = d(b²) / (2 b²) · (x + σ² v) − d(σ²) / 2 · v

    Where b² + σ² = 1 this is dx = (db / b) ∇R_t. Squares are differenced since b′ or σ′ is infinite
    at an end of some paths, and b is read only in the middle of a step since b(0) = 0.
    """
    potential = Potential(network, base)
    times = torch.linspace(0, 1, 2 * steps + 1, dtype=torch.float64)
    signal, noise = path.weights(times)[1].square(), path.spread(times).square()
    growth = (signal[::2].diff() / (2 * signal[1::2])).tolist()
    variance, shrink = noise[1::2].tolist(), (noise[::2].diff() / 2).tolist()

    def change(x: Tensor, step: int) -> Tensor:
        score = potential.with_slope(*potential.split(x), (step + 0.5) / steps)[1] - x
        dx: Tensor = growth[step] * (x + variance[step] * score) - shrink[step] * score
        return dx

    x = start
    for step in range(steps):
        x = x + change(x + change(x, step) / 2, step)
    return x
