"""The training loop: averaged weights, of which held-out rows choose the best."""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from osdre_training.network import Network
from osdre_training.objectives import Objective, logistic_loss
from osdre_training.paths import Pairs, Path
from osdre_training.sources import ColumnUniforms, Source

_BATCH = 256
_PAIRS = 128
_LEARNING_RATE = 3e-3
_WEIGHT_DECAY = 0.1
_LOGISTIC_WEIGHT = 10.0
_MAX_GRADIENT = 5.0
_CHECK_ROWS = 4096
_CHECKS = 30


@dataclass(frozen=True)
class Loss:
    """An objective along a path, plus the logistic loss of the log-ratio at the path's ends."""

    objective: Objective
    path: Path
    turns: ColumnUniforms

    def __call__(
        self, network: Network, ends: tuple[Source, Source], rows: int, generator: torch.Generator
    ) -> Tensor:
        p0, p1 = (end.draw(rows, generator) for end in ends)
        count = rows * _PAIRS // _BATCH
        pairs = Pairs(p0.spread[:count], p1.spread[:count], self.turns(count, generator))
        along = self.objective(network, self.path, pairs, generator).mean()
        at_ends = logistic_loss(*network.log_ratio(torch.stack([p0.exact, p1.exact])))
        return along + _LOGISTIC_WEIGHT * at_ends


def default_steps(rows: int) -> int:
    return int(min(max(20 * math.sqrt(rows), 400), 2500))


def optimise(
    network: Network,
    loss: Loss,
    training: tuple[Source, Source],
    held_out: tuple[Source, Source],
    steps: int,
    generator: torch.Generator,
    advance: Callable[[], None],
) -> tuple[Network, int]:
    """The averaged network with the lowest held-out loss, and the step that it dates from."""
    optimiser = torch.optim.AdamW(
        network.parameters(), _LEARNING_RATE, weight_decay=_WEIGHT_DECAY, fused=True
    )
    average = copy.deepcopy(network).requires_grad_(False)

    def check() -> float:
        same_draws = torch.Generator(generator.device).manual_seed(0)
        return float(loss(average, held_out, _CHECK_ROWS, same_draws))

    best, best_step, best_loss = copy.deepcopy(average), 0, check()
    for step in range(1, steps + 1):
        warm_up, cool_down = step / 20, 2.05 - 2 * step / steps
        optimiser.param_groups[0]["lr"] = _LEARNING_RATE * min(1, warm_up, cool_down)
        optimiser.zero_grad()
        loss(network, training, _BATCH, generator).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), _MAX_GRADIENT, foreach=True)
        optimiser.step()
        with torch.no_grad():
            for mean, new in zip(average.parameters(), network.parameters(), strict=True):
                mean.lerp_(new, 10 / (step + 9))
        if (steps - step) % max(steps // _CHECKS, 10) == 0 and (now := check()) < best_loss:
            best, best_step, best_loss = copy.deepcopy(average), step, now
        advance()
    return best, best_step
