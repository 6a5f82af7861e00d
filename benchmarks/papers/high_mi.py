"""Table 4 of the OS-DRE paper: the mutual information of Gaussians, from 10 to 40 nats."""

import numpy as np

from benchmarks.common import print_table
from benchmarks.papers.gaussians import NUMBERS_PER_NAT, errors, fresh_rows
from benchmarks.papers.recipe import Recipe, options

_STEPS_PER_NUMBER = 50
_RATE_TIMES_NUMBERS = 0.24
"""Gradients get noisier as d grows, so the steps grow in count and shrink in length."""


def measure(nats, args):
    numbers, found, step_ms = NUMBERS_PER_NAT * nats, [], []
    recipe = Recipe(
        steps=args.steps or _STEPS_PER_NUMBER * numbers,
        rate=args.rate or _RATE_TIMES_NUMBERS / numbers,
        pairs=args.pairs,
    )
    for seed in range(args.seeds):
        trained, x = recipe.train(numbers, seed), fresh_rows(numbers, args.rows, seed)
        found.append(errors(trained.log_ratio(x), x))
        step_ms.append(trained.step_ms)
    _, squared, rmse = np.mean(found, axis=0)
    by_seed = ", ".join(f"{each.mi:.2f}" for each in found)
    return nats, numbers, by_seed, squared, rmse, round(np.mean(step_ms) * recipe.steps / 1000)


if __name__ == "__main__":
    parser = options(__doc__, steps=None, seeds=3, rows=100_000)
    parser.add_argument("--nats", type=int, nargs="+", default=[10, 20, 30, 40], help="true MIs")
    parser.add_argument("--rate", type=float, help="top learning rate; by default it follows d")
    args = parser.parse_args()
    print_table(
        ["MI", "d", "Estimate, by seed", "Squared error", "Row RMSE", "CPU seconds to train"],
        (measure(nats, args) for nats in args.nats),
    )
