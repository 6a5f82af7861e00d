"""Training on fresh rows with the product's network and loop, and the options that set it."""

import argparse
import time
from dataclasses import dataclass, replace

import numpy as np
import torch

from benchmarks.papers.gaussians import ends
from benchmarks.papers.time_network import PLAIN_OBJECTIVES, TimeNetwork
from osdre_training.method.kernels import KERNELS
from osdre_training.method.network import Network, Shape
from osdre_training.method.objectives import OBJECTIVES
from osdre_training.method.pairs import Pairs
from osdre_training.method.paths import PATHS
from osdre_training.train.optimise import Loss, Schedule, optimise

_SQUARES_PER_NUMBER = 1.5
"""A quadratic form in d numbers needs d squares, and is found sooner with some to spare."""
_CHECK_BATCHES = 32
_CHECK_SEED = 2**31
_SCORING_BATCH = 2000


class ScoreLoss(Loss):
    """The objective alone. A logistic loss would need a solver inside each step of a baseline."""

    def of_batch(self, network, ends, generator):
        x0, x1 = (end.draw(self.pairs, generator).exact for end in ends)
        pairs = Pairs.join(self.path, x0, x1, self.owners, generator)
        return self.objective(network, pairs, generator).mean()

    def of_all(self, network, ends, pairs, device):
        generator = torch.Generator(device).manual_seed(_CHECK_SEED)
        losses = (self.of_batch(network, ends, generator).item() for _ in range(_CHECK_BATCHES))
        return sum(losses) / _CHECK_BATCHES


class ToTheEnd(Schedule):
    """Fresh rows cannot be overfitted, so no earlier step competes with the last."""

    def is_check(self, step):
        return step == self.steps


@dataclass(frozen=True)
class Trained:
    network: Network
    held_out_loss: float
    step_ms: float
    """The median CPU time of a step, with the drawing of its rows."""

    def log_ratio(self, x, *evaluations):
        """A `TimeNetwork` needs its number of evaluations."""
        batches = x.split(_SCORING_BATCH)
        return torch.cat([self.network.log_ratio(batch, *evaluations) for batch in batches])


@dataclass(frozen=True)
class Recipe:
    objective: str = "tsm"
    path: str = "rotation"
    kernel: str = "gaussian"
    frame: int = 10
    """With 6, even the best fit to these Gaussians has a mean that is 1% low."""
    steps: int = 4000
    pairs: int = 256
    rate: float = 2e-3
    plain: bool = False
    """Whether a `TimeNetwork` takes the place of the frame."""

    def train(self, numbers, seed):
        generator = torch.Generator().manual_seed(seed)
        objectives = PLAIN_OBJECTIVES if self.plain else OBJECTIVES
        objective = objectives[self.objective](normal_start=True)
        network = self._network(numbers, generator, objective.uses_vectors)
        loss = ScoreLoss(objective, PATHS[self.path], torch.zeros(0, dtype=torch.long), self.pairs)
        # Weight decay guards a finite table, and on fresh rows only shrinks the log-ratio.
        schedule = ToTheEnd(self.steps, full_sparsity=0.0, top_rate=self.rate, weight_decay=0.0)
        fresh, ticks = ends(numbers), []

        def tick():
            ticks.append(time.process_time())

        network, _ = optimise(network, loss, fresh, fresh, schedule, generator, tick)
        held_out_loss = loss.of_all(network, fresh, schedule.check_pairs, generator.device)
        return Trained(network, held_out_loss, 1000 * float(np.median(np.diff(ticks))))

    def tuned(self, numbers, rates, seed):
        """With the rate whose held-out loss is lowest. The truth has no say."""
        recipes = [replace(self, rate=rate) for rate in rates]
        if len(recipes) == 1:
            return recipes[0]
        return min(recipes, key=lambda recipe: recipe.train(numbers, seed).held_out_loss)

    def _network(self, numbers, generator, vectors):
        # Soft steps serve thresholds, and here only add noise and time.
        shape = Shape(frame=self.frame, squares=int(_SQUARES_PER_NUMBER * numbers), steps=0)
        if self.plain:
            return TimeNetwork(numbers, shape, generator, vectors)
        return Network(numbers, 0, KERNELS[self.kernel], shape, generator, vectors)


def options(description, *, steps, seeds, rows, pairs=Recipe.pairs):
    """The sizes that every benchmark here lets a longer run raise."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("--steps", type=int, default=steps, help="of training")
    parser.add_argument("--pairs", type=int, default=pairs, help="fresh pairs for each step")
    parser.add_argument("--seeds", type=int, default=seeds, help="how many, counted from 0")
    parser.add_argument("--rows", type=int, default=rows, help="fresh rows to value a model on")
    return parser
