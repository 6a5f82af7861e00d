"""Both samplers, on exact time scores in place of trained ones."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from osdre.tables.schema import Column, Schema
from osdre_training.data.base import Base
from osdre_training.data.encoding import Encoding
from osdre_training.data.sources import BaseSource
from osdre_training.method.paths import PATHS
from osdre_training.sampling.annealing import anneal
from osdre_training.sampling.flow import flow

MEAN, DEVIATION = 2.0, 0.3


class Normal:
    """R_t on a path from N(0, I) to N(MEAN, DEVIATION² I), in the terms x², x and 1."""

    def __init__(self, path):
        self.frame, self.path = self, path

    def forward(self, x):
        return torch.stack([x.square(), x, torch.ones_like(x)], dim=-1).sum(1)

    def integral(self, t):
        b = self.path.weights(t)[1]
        mean, variance = b * MEAN, self.path.spread(t) ** 2 + (b * DEVIATION) ** 2
        constant = -(mean**2 / variance + variance.log()) / 2
        return torch.stack([(1 - 1 / variance) / 2, mean / variance, constant])


def along(log_ratio):
    """A network whose R_t is t log r."""
    frame = SimpleNamespace(integral=lambda t: t[None])
    return SimpleNamespace(frame=frame, forward=lambda x: log_ratio(x)[:, None])


@pytest.fixture
def generator():
    return torch.Generator().manual_seed(0)


@pytest.mark.parametrize("path", PATHS.values(), ids=PATHS)
def test_the_flow_between_normals_is_the_affine_map(path):
    start = torch.linspace(-3, 3, 12, dtype=torch.float64).reshape(6, 2)
    np.testing.assert_allclose(flow(Normal(path), path, start), MEAN + DEVIATION * start, atol=0.02)


def test_annealing_reaches_a_far_normal_and_finds_that_it_integrates_to_one(generator):
    start = torch.randn(2000, 6, generator=generator)
    result = anneal(Normal(PATHS["rotation"]), start, generator, last_sweeps=3)
    assert result.particles.mean() == pytest.approx(MEAN, abs=0.02)
    assert result.particles.std() == pytest.approx(DEVIATION, abs=0.01)
    assert result.log_normaliser == pytest.approx(0, abs=0.2)
    assert len(result.particles.unique(dim=0)) == len(start)


def test_annealing_shares_out_modes_that_no_step_can_cross(generator):
    def log_ratio(x):
        left, right = (-((x[:, 0] - centre) ** 2) / 0.02 for centre in (-2, 2))
        return torch.logaddexp(left, right + math.log(4)) + x[:, 0] ** 2 / 2

    result = anneal(along(log_ratio), torch.randn(4000, 1, generator=generator), generator)
    assert (result.particles > 0).float().mean() == pytest.approx(0.8, abs=0.04)
    assert result.log_normaliser == pytest.approx(math.log(5 * 0.1), abs=0.15)


def test_annealing_couples_categories_with_numbers(rng, generator):
    """Category "a" has its odds multiplied by 3, and its number moved to 2."""
    coin = Column(name="coin", kind="categorical", categories=("a", "b"))
    schema = Schema(columns=[Column(name="x", kind="numeric"), coin])
    rows = np.c_[rng.normal(size=100), np.arange(100) % 2]
    base = BaseSource(Base.fit(schema, rows), Encoding.fit(schema, [rows]), torch.device("cpu"))
    network = along(lambda x: x[:, 1] * (2 * x[:, 0] - 2 + math.log(3)))
    result = anneal(network, base.draw(4000, generator).exact, generator, base, last_sweeps=3)
    x, a, b = result.particles.T
    assert torch.equal(a + b, torch.ones(4000))
    assert a.mean() == pytest.approx(0.75, abs=0.03)
    assert [x[a > 0].mean(), x[b > 0].mean()] == pytest.approx([2, 0], abs=0.1)
    assert result.log_normaliser == pytest.approx(math.log(2), abs=0.05)
