"""The solver baselines: a time score with no frame, which has to be integrated numerically."""

import torch
from torch import nn

from osdre_training.method.kernels import KERNELS
from osdre_training.method.network import Network
from osdre_training.method.objectives import Objective, spread_times

_GATE_UNITS = 16
_GATE_SLOPE = 4.0
"""The gate's units start as steps of about a quarter of the path, and not as straight lines."""


class TimeNetwork(Network):
    """s(x, t) from the product's trunk, with t as one more input.

    A small network of t also scales the trunk's outputs. Without it the weight of each squared
    projection could not change along the path, and the baselines would lose for that alone.
    """

    def __init__(self, numbers, shape, generator, vectors):
        super().__init__(numbers, 1, KERNELS["gaussian"], shape, generator)
        del self.frame
        features = self.head.in_features
        self.head = nn.Linear(features, numbers if vectors else 1)
        self.gate = nn.Sequential(
            nn.Linear(1, _GATE_UNITS), nn.Tanh(), nn.Linear(_GATE_UNITS, features)
        )
        for layer, bound in ((self.head, 0), (self.gate[0], _GATE_SLOPE), (self.gate[2], 0.25)):
            for parameter in layer.parameters():
                nn.init.uniform_(parameter, -bound, bound, generator=generator)

    def forward(self, x, t):
        """Terms (…, 1) or (…, numbers), whose sum is the time score at t (…)."""
        centred = 2 * t[..., None] - 1
        trunk = self._trunk(torch.cat([x, centred.expand(*x.shape[:-1], 1)], dim=-1))
        return self.head(trunk * (1 + self.gate(centred)))

    def log_ratio(self, x, evaluations):
        """The trapezoid rule over [0, 1], as in the paper."""
        times = torch.linspace(0, 1, evaluations)
        return torch.trapezoid(torch.stack([self(x, t).sum(-1) for t in times], dim=-1), times)


class PlainTimeScoreMatching(Objective):
    """The product's loss and λ = t(1 − t), with ∂_t s from autograd."""

    def __call__(self, network, pairs, generator):
        t = spread_times(pairs, generator)
        x = pairs.at(t)
        s = network(x, t.requires_grad_()).sum(-1)
        (ds_dt,) = torch.autograd.grad(s.sum(), t, create_graph=True)
        t = t.detach()
        return t * (1 - t) * (2 * ds_dt + s.square()) + 2 * (1 - 2 * t) * s


class PlainVectorisedConditional(Objective):
    """CTSM-v as the poster has it: one output for each number."""

    uses_vectors = True

    def __call__(self, network, pairs, generator):
        target = pairs.conditional(spread_times(pairs, generator), self.normal_start)
        return target.weight * (target.numbers - network(target.x, target.t)).square().sum(-1)


PLAIN_OBJECTIVES = {"tsm": PlainTimeScoreMatching, "ctsm-v": PlainVectorisedConditional}
