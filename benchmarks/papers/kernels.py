"""Error and cost for each kernel, and for frames of K = 4 to 800 functions."""

import time
from dataclasses import replace

import numpy as np

from benchmarks.common import print_table
from benchmarks.papers.gaussians import NUMBERS_PER_NAT, errors, fresh_rows
from benchmarks.papers.recipe import Recipe, options
from osdre_training.method.kernels import KERNELS


def measure(recipe, numbers, rows, seed):
    """The MI, the rows' RMSE, CPU ms for a step, and CPU µs to score a row."""
    trained, x = recipe.train(numbers, seed), fresh_rows(numbers, rows, seed)
    start = time.process_time()
    log_ratios = trained.log_ratio(x)
    seconds = time.process_time() - start
    mi, _, rmse = errors(log_ratios, x)
    return mi, rmse, trained.step_ms, 1e6 * seconds / rows


def row(base, size, args):
    numbers, cells, scoring = NUMBERS_PER_NAT * args.nats, [], []
    for kernel in KERNELS:
        recipe = replace(base, kernel=kernel, frame=size)
        found = [measure(recipe, numbers, args.rows, seed) for seed in range(args.seeds)]
        mi, rmse, step_ms, row_us = np.mean(found, axis=0)
        cells.append(f"{mi:.2f} / {rmse:.2f} / {step_ms:.1f}")
        scoring.append(row_us)
    return size, *cells, f"{np.mean(scoring):.1f}"


if __name__ == "__main__":
    parser = options(__doc__, steps=600, seeds=1, rows=50_000, pairs=128)
    parser.add_argument("--nats", type=int, default=4, help="the true MI")
    parser.add_argument(
        "--frames", type=int, nargs="+", default=[4, 8, 16, 100, 400, 800], help="values of K"
    )
    parser.add_argument("--rate", type=float, default=5e-3, help="top learning rate")
    args = parser.parse_args()
    base = Recipe(steps=args.steps, pairs=args.pairs, rate=args.rate)
    print("A cell is the estimate of the MI / the rows' RMSE / CPU ms for a step.")
    print_table(
        ["K", *KERNELS, "µs to score a row"], (row(base, size, args) for size in args.frames)
    )
