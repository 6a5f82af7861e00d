import math

import pytest
import torch

from osdre_training.frame import Frame
from osdre_training.kernels import KERNELS
from osdre_training.objectives import OBJECTIVES
from osdre_training.paths import PATHS, Pairs

SHIFT = 1.5


class Quadratic(torch.nn.Module):
    """Coefficients that are quadratic in x, as the time score between two Gaussians is."""

    def __init__(self):
        super().__init__()
        self.frame = Frame(KERNELS["gaussian"], 6).double().requires_grad_(False)
        self.weight = torch.nn.Parameter(torch.zeros(3, 6, dtype=torch.float64))

    def forward(self, x):
        return torch.cat([torch.ones_like(x), x, x * x], dim=-1) @ self.weight


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("objective", OBJECTIVES)
def test_the_minimum_alone_gives_the_true_log_ratio(objective, path):
    rows = 20_000
    normal = torch.special.ndtri((torch.arange(rows, dtype=torch.float64) + 0.5) / rows)[:, None]
    shuffled = normal[torch.randperm(rows, generator=torch.Generator().manual_seed(0))]
    pairs = Pairs(normal, shuffled + SHIFT, torch.empty(rows, 0))
    network = Quadratic()
    optimiser = torch.optim.LBFGS([network.weight], max_iter=60, line_search_fn="strong_wolfe")

    def loss():
        optimiser.zero_grad()
        generator = torch.Generator().manual_seed(1)
        value = OBJECTIVES[objective](network, PATHS[path], pairs, generator).mean()
        value.backward()
        return value

    optimiser.step(loss)
    x = torch.linspace(-0.5, 2, 11, dtype=torch.float64)
    log_ratio = network(x[:, None]).detach() @ network.frame.g_bar()
    error = log_ratio - (SHIFT * x - SHIFT**2 / 2)
    assert math.sqrt(error.square().mean()) < 0.15
