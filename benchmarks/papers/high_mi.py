"""Table 4 of the OS-DRE paper: the mutual information of Gaussians, from 10 to 40 nats."""

import numpy as np
import torch

from benchmarks.common import print_table
from benchmarks.papers.gaussians import NUMBERS_PER_NAT, ends, errors, fresh_rows
from benchmarks.papers.recipe import Recipe, options
from osdre_training.method.paths import PATHS
from osdre_training.mutual_information.divergence import along_path
from osdre_training.mutual_information.shuffles import ShuffledSource

_STEPS_PER_NUMBER = 200
_RATE_TIMES_NUMBERS = 0.24
"""Gradients get noisier as d grows, so the steps grow in count and shrink in length."""


def solved_again(network, x, seed):
    """The figure as `osdre mi` takes it, with the functions of time solved in closed form."""
    numbers = x.shape[1]
    shuffled = ShuffledSource(ends(numbers)[1], torch.arange(numbers) >= numbers // 2)
    no_categories, generator = torch.zeros(0, dtype=torch.long), torch.Generator().manual_seed(seed)
    return along_path(network, x, shuffled, PATHS[Recipe.path], no_categories, generator).nats


def measure(nats, args):
    numbers, found = NUMBERS_PER_NAT * nats, []
    recipe = Recipe(
        steps=args.steps or _STEPS_PER_NUMBER * numbers,
        rate=args.rate or _RATE_TIMES_NUMBERS / numbers,
        pairs=args.pairs,
    )
    for seed in range(args.seeds):
        trained, x = recipe.train(numbers, seed), fresh_rows(numbers, args.rows, seed)
        mean, _, rmse = errors(trained.log_ratio(x), x)
        seconds = trained.step_ms * recipe.steps / 1000
        found.append((mean, solved_again(trained.network, x, seed), rmse, seconds))
    *estimates, rmse, seconds = np.array(found).T
    cells = []
    for each in estimates:
        cells += [", ".join(f"{mi:.2f}" for mi in each), np.square(each - nats).mean()]
    return nats, *cells, rmse.mean(), round(seconds.mean())


if __name__ == "__main__":
    parser = options(__doc__, steps=None, seeds=3, rows=100_000, pairs=512)
    parser.add_argument("--nats", type=int, nargs="+", default=[10, 20, 30, 40], help="true MIs")
    parser.add_argument("--rate", type=float, help="top learning rate; by default it follows d")
    args = parser.parse_args()
    estimates = "Mean log-ratio", "Squared error", "Solved again", "Squared error"
    print_table(
        ["MI", *estimates, "Row RMSE", "CPU seconds to train"],
        (measure(nats, args) for nats in args.nats),
    )
