"""The task of the OS-DRE paper's table 4: correlated pairs of normals, against independent ones."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import torch

from osdre_training.data.sources import Batch

RHO = math.sqrt(1 - 1 / math.e)
"""Each pair then holds half a nat, so MI = d/4. The paper's ρ = 0.5 does not give its own MIs."""
NUMBERS_PER_NAT = 4
_TEST_SEEDS = 1_000_000
"""Test rows come from seeds above this, which no training run has."""


@dataclass(frozen=True)
class Normals:
    """Fresh rows, in which number i has correlation `rho` with number i + d/2."""

    numbers: int
    rho: float

    def draw(self, rows, generator):
        x = torch.randn(rows, self.numbers, generator=generator)
        first, second = x.chunk(2, dim=1)
        second.mul_(math.sqrt(1 - self.rho**2)).add_(first, alpha=self.rho)
        return Batch(x, x)

    def sample(self, generator):
        return self.draw(2048, generator)


def ends(numbers):
    return Normals(numbers, 0.0), Normals(numbers, RHO)


def fresh_rows(numbers, rows, seed):
    generator = torch.Generator().manual_seed(_TEST_SEEDS + seed)
    return Normals(numbers, RHO).draw(rows, generator).exact


def true_log_ratio(x):
    first, second = x.double().chunk(2, dim=1)
    residual = (second - RHO * first).square() / (1 - RHO**2)
    return (second.square() - residual - math.log(1 - RHO**2)).sum(1) / 2


class Errors(NamedTuple):
    mi: float
    squared: float
    """Of the MI."""
    rmse: float
    """Of each row's log-ratio."""


def errors(log_ratios, x):
    mi = float(log_ratios.double().mean())
    rmse = float((log_ratios - true_log_ratio(x)).square().mean().sqrt())
    return Errors(mi, (mi - x.shape[1] / NUMBERS_PER_NAT) ** 2, rmse)
