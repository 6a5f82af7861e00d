import math

import pytest
import torch

from osdre_training.method.frame import Frame
from osdre_training.method.kernels import KERNELS
from osdre_training.method.objectives import OBJECTIVES
from osdre_training.method.pairs import Pairs
from osdre_training.method.paths import PATHS

SHIFT, ROWS = 1.5, 10_000
NO_INDICATORS = torch.empty(0, dtype=torch.long)


class Quadratic(torch.nn.Module):
    """Coefficients that are quadratic in x, as the time score between two Gaussians is."""

    def __init__(self, numbers):
        super().__init__()
        self.numbers = numbers
        self.frame = Frame(KERNELS["gaussian"], 6).double().requires_grad_(False)
        self.weight = torch.nn.Parameter(torch.zeros(2, 3, 6, dtype=torch.float64))

    def forward(self, x, head=0):
        return torch.cat([torch.ones_like(x), x, x * x], dim=-1) @ self.weight[head]

    def with_vectors(self, x, t):
        vectors = (self(x, head=1) * self.frame.value(t)).sum(-1, keepdim=True)
        return self(x), vectors[..., : self.numbers]


def minimum(objective, pairs):
    network = Quadratic(pairs.noise.shape[1])
    optimiser = torch.optim.LBFGS([network.weight], max_iter=50, line_search_fn="strong_wolfe")

    def loss():
        optimiser.zero_grad()
        value = objective(network, pairs, torch.Generator().manual_seed(1)).mean()
        value.backward()
        return value

    optimiser.step(loss)
    return network.requires_grad_(False)


def shifted_normals(path):
    generator = torch.Generator().manual_seed(0)
    normal = torch.special.ndtri((torch.arange(ROWS, dtype=torch.float64) + 0.5) / ROWS)[:, None]
    shuffled = normal[torch.randperm(ROWS, generator=generator)]
    return Pairs.join(PATHS[path], normal, shuffled + SHIFT, NO_INDICATORS, generator)


@pytest.mark.parametrize(
    ("objective", "path", "normal_start"),
    [(objective, "bridge", False) for objective in OBJECTIVES]
    + [(objective, path, True) for objective in ("tsm", "ctsm") for path in PATHS],
)
def test_the_minimum_alone_gives_the_true_log_ratio(objective, path, normal_start):
    network = minimum(OBJECTIVES[objective](normal_start), shifted_normals(path))
    x = torch.linspace(-0.5, 2, 11, dtype=torch.float64)
    error = network(x[:, None]) @ network.frame.g_bar() - (SHIFT * x - SHIFT**2 / 2)
    assert math.sqrt(error.square().mean()) < 0.15


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_the_minimum_gives_the_log_ratio_of_a_category(objective):
    generator = torch.Generator().manual_seed(0)
    shares = torch.tensor([0.2, 0.7], dtype=torch.float64)
    x0, x1 = (torch.rand(2, ROWS, 1, generator=generator) < shares[:, None, None]).double()
    pairs = Pairs.join(PATHS["bridge"], x0, x1, torch.tensor([0]), generator)
    network = minimum(OBJECTIVES[objective](normal_start=False), pairs)
    log_ratio = network(torch.tensor([[0.0], [1.0]]).double()) @ network.frame.g_bar()
    assert log_ratio.tolist() == pytest.approx([math.log(0.3 / 0.8), math.log(3.5)], abs=0.15)


def test_the_joint_objective_finds_the_data_score():
    network = minimum(OBJECTIVES["joint"](normal_start=False), shifted_normals("bridge"))
    x = torch.linspace(0, 1.5, 4, dtype=torch.float64)[:, None]
    _, vectors = network.with_vectors(x, torch.full((4,), 0.5))
    assert vectors.flatten().tolist() == pytest.approx([SHIFT / 2] * 4, abs=0.1)
