"""The training loop: averaged weights, of which held-out rows choose the best."""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from osdre_training.data.noise import Noise
from osdre_training.data.sources import Batch, Source
from osdre_training.method.network import Network
from osdre_training.method.objectives import Objective, logistic_loss
from osdre_training.method.pairs import Pairs
from osdre_training.method.paths import Path

Ends = tuple[Source, Source]

_CHECK_PAIRS = (256, 2048)
"""Fewest and most. Between them, each held-out row is in about three."""
_CHECKS = 25
_STEPS = (400, 4000)
"""Fewest and most. At the most, a table of any length trains in about half a minute."""
_WARM_UP_STEPS = 20
_MAX_GRADIENT = 1e3
"""Only against accidents. A limit that most steps reach biases large log-ratios."""
_SPARSITY = 3.0
"""Over √rows, as sampling noise falls. It halves the error when few columns matter."""
_SPARSITY_RAMP = 0.3
"""The share of the steps over which that penalty sets in, once features have shown their use."""
_AVERAGING = 10
"""The average of the weights looks back over about one part in this many of the steps so far."""


@dataclass(frozen=True)
class Loss:
    """An objective along a path, plus the logistic loss of the log-ratio at the path's ends."""

    objective: Objective
    path: Path
    owners: Tensor
    """As in `Pairs`."""
    pairs: int = 128
    """For each step. Each is visited at several times, so the logistic loss gets twice the rows."""
    logistic_weight: float = 10.0
    """That loss is the less noisy where the sides overlap, and vanishes where they do not."""
    noise: Noise | None = None
    """What takes the place of p0 in that loss, if p0 is a base."""

    def of_batch(self, network: Network, ends: Ends, generator: torch.Generator) -> Tensor:
        p0, p1 = (end.draw(2 * self.pairs, generator) for end in ends)
        along = self._along(network, p0, p1, self.pairs, generator)
        return along + self._logistic(network, p0.exact, p1.exact)

    def of_all(self, network: Network, ends: Ends, pairs: int, device: torch.device) -> float:
        """Always on the same draws, so that two networks differ only by themselves."""
        generator = torch.Generator(device).manual_seed(0)
        p0, p1 = (end.draw(pairs, generator) for end in ends)
        rows = [end.sample(generator).exact[: 4 * pairs] for end in ends]
        along = self._along(network, p0, p1, pairs, generator)
        return float(along.detach() + self._logistic(network, *rows))

    def _logistic(self, network: Network, x0: Tensor, x1: Tensor) -> Tensor:
        rows = torch.cat([self.noise.of_base(x0) if self.noise else x0, x1])
        logits = network.log_ratio(rows) - (self.noise.log_ratio(rows) if self.noise else 0)
        return self.logistic_weight * logistic_loss(*logits.tensor_split([len(x0)]))

    def _along(
        self, network: Network, p0: Batch, p1: Batch, count: int, generator: torch.Generator
    ) -> Tensor:
        pairs = Pairs.join(self.path, p0.spread[:count], p1.spread[:count], self.owners, generator)
        return self.objective(network, pairs, generator).mean()


@dataclass(frozen=True)
class Schedule:
    """How long training runs, and its learning rate and penalties along the way."""

    steps: int
    full_sparsity: float
    top_rate: float = 1e-2
    weight_decay: float = 0.1
    check_pairs: int = _CHECK_PAIRS[1]

    @classmethod
    def of(cls, rows: int, max_steps: int | None) -> Self:
        steps = min(max(int(20 * math.sqrt(rows)), _STEPS[0]), _STEPS[1])
        pairs = min(max(rows // 2, _CHECK_PAIRS[0]), _CHECK_PAIRS[1])
        steps = min(steps, int(max_steps or steps))
        return cls(steps, _SPARSITY / math.sqrt(rows), check_pairs=pairs)

    def learning_rate(self, step: int) -> float:
        """Up, level, and over the second half down to nothing."""
        return self.top_rate * min(1, step / _WARM_UP_STEPS, 2 - 2 * (step - 1) / self.steps)

    def sparsity(self, step: int) -> float:
        return self.full_sparsity * min(1, step / (_SPARSITY_RAMP * self.steps))

    def is_check(self, step: int) -> bool:
        return (self.steps - step) % max(self.steps // _CHECKS, _WARM_UP_STEPS) == 0


class _AdamW:
    """torch's AdamW by its functional form. The class imports a compiler, which takes a second."""

    def __init__(self, weights: list[nn.Parameter], decay: float) -> None:
        self._weights: list[Tensor] = [weight for weight in weights if weight.requires_grad]
        self._means, self._squares = ([*map(torch.zeros_like, self._weights)] for _ in range(2))
        self._steps = [weight.new_zeros(()) for weight in self._weights]
        self._decay = decay

    @torch.no_grad()
    def step(self, loss: Tensor, rate: float) -> None:
        gradients = torch.autograd.grad(loss, self._weights, materialize_grads=True)
        norm = torch.cat([gradient.flatten() for gradient in gradients]).norm()
        kept = (_MAX_GRADIENT / norm).clamp(max=1)
        adamw(
            self._weights,
            [kept * gradient for gradient in gradients],
            self._means,
            self._squares,
            [],
            self._steps,
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=rate,
            weight_decay=self._decay,
            eps=1e-8,
            maximize=False,
        )


def optimise(
    network: Network,
    loss: Loss,
    training: Ends,
    held_out: Ends,
    schedule: Schedule,
    generator: torch.Generator,
    advance: Callable[[], None],
) -> tuple[Network, int]:
    """The averaged network with the lowest held-out loss, and the step that it dates from."""
    average = copy.deepcopy(network).requires_grad_(False)
    weights, means = list(network.parameters()), list(average.parameters())
    optimiser = _AdamW(weights, schedule.weight_decay)
    best, best_step = copy.deepcopy(average), 0
    best_loss = loss.of_all(average, held_out, schedule.check_pairs, generator.device)
    for step in range(1, schedule.steps + 1):
        penalty = schedule.sparsity(step) * network.feature_use()
        optimiser.step(
            loss.of_batch(network, training, generator) + penalty, schedule.learning_rate(step)
        )
        for mean, new in zip(means, weights, strict=True):
            mean.lerp_(new.detach(), _AVERAGING / (step + _AVERAGING - 1))
        if schedule.is_check(step):
            now = loss.of_all(average, held_out, schedule.check_pairs, generator.device)
            if now < best_loss:
                best, best_step, best_loss = copy.deepcopy(average), step, now
        advance()
    return best, best_step
