"""The probability-flow ODE, which carries standard normal draws along the path to p1.

See Song et al. (2021), "Score-Based Generative Modeling through Stochastic Differential Equations".
"""

import torch
from torch import Tensor

from osdre_training.data.sources import BaseSource
from osdre_training.method.paths import Path
from osdre_training.method.potential import Potential, TimeScore

_STEPS = 32
"""On trained models, draws then lie about 0.001 from where 400 steps put them."""
_BLUR = 0.5
"""In units of σ. With much less, draws still gather on the network's ripples."""


@torch.no_grad()
def flow(
    network: TimeScore,
    path: Path,
    start: Tensor,
    base: BaseSource | None = None,
    *,
    steps: int = _STEPS,
    blur: torch.Generator | None = None,
) -> Tensor:
    """Carry `start`, (rows, numbers), from t = 0 to 1 by the midpoint rule.

    With x_t = b x1 + σ ε and the space score v = −x + ∇R_t,

        dx = d(b²) / (2 b²) · (x + σ² v) − d(σ²) / 2 · v

    Where b² + σ² = 1 this is dx = (db / b) ∇R_t. Squares are differenced since b′ or σ′ is infinite
    at an end of some paths, and b is read only in the middle of a step since b(0) = 0.

    The true R_t has no detail finer than σ, but a network that resolves thin shapes at t = 1 has
    ripples at every t, whose gradients trap the draws. With `blur`, ∇R_t is the mean at two
    opposite points around x, which that generator draws. For a normal p_t this changes nothing.
    """
    potential = Potential(network, base)
    times = torch.linspace(0, 1, 2 * steps + 1, dtype=torch.float64)
    signal, noise = path.weights(times)[1].square(), path.spread(times).square()
    growth = (signal[::2].diff() / (2 * signal[1::2])).tolist()
    variance, shrink = noise[1::2].tolist(), (noise[::2].diff() / 2).tolist()

    def slope(x: Tensor, step: int) -> Tensor:
        return potential.with_slope(*potential.split(x), (step + 0.5) / steps)[1]

    def change(x: Tensor, step: int) -> Tensor:
        if blur:
            aside = torch.empty_like(x).normal_(0, _BLUR * variance[step] ** 0.5, generator=blur)
            score = (slope(x + aside, step) + slope(x - aside, step)) / 2 - x
        else:
            score = slope(x, step) - x
        dx: Tensor = growth[step] * (x + variance[step] * score) - shrink[step] * score
        return dx

    x = start
    for step in range(steps):
        x = x + change(x + change(x, step) / 2, step)
    return x
