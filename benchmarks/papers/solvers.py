"""One pass against time scores that a solver integrates: DRE-∞, D³RE and plain CTSM-v."""

import time
from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np

from benchmarks.common import print_table
from benchmarks.papers.gaussians import NUMBERS_PER_NAT, errors, fresh_rows
from benchmarks.papers.recipe import Recipe, options

METHODS = {
    "osdre": Recipe(),
    "DRE-∞": Recipe(plain=True),
    "D³RE": Recipe(path="bridge", plain=True),
    "CTSM-v": Recipe(objective="ctsm-v", path="bridge", plain=True),
}
_TUNING_SEED = 100
_TIMED_PASSES = 20
"""Cheap settings are repeated up to about this many passes, so that their time is as steady."""


def score(trained, x, evaluations):
    """The MI, its squared error, the rows' RMSE, and CPU microseconds for a row."""
    arguments = (evaluations,) if evaluations > 1 else ()
    repeats, start = max(_TIMED_PASSES // evaluations, 1), time.process_time()
    for _ in range(repeats):
        log_ratios = trained.log_ratio(x, *arguments)
    seconds = (time.process_time() - start) / repeats
    return *errors(log_ratios, x), 1e6 * seconds / len(x)


def measure(recipe, args):
    """The learning rate, and for each count of evaluations the figures of `score` by seed."""
    numbers = NUMBERS_PER_NAT * args.nats
    recipe = replace(recipe, steps=args.steps, pairs=args.pairs)
    recipe = recipe.tuned(numbers, args.rates, _TUNING_SEED)
    found = {count: [] for count in (args.evaluations if recipe.plain else [1])}
    for seed in range(args.seeds):
        trained, x = recipe.train(numbers, seed), fresh_rows(numbers, args.rows, seed)
        for count, figures in found.items():
            figures.append(score(trained, x, count))
    return recipe.rate, found


def compare(args, panels):
    for name, recipe in METHODS.items():
        rate, found = measure(recipe, args)
        _, squared, rmse, cost = np.mean(list(found.values()), axis=1).T
        for panel, error in zip(panels, (squared, rmse), strict=True):
            panel.loglog(cost, error, "o-" if recipe.plain else "k*", label=name)
        for (count, figures), *means in zip(found.items(), squared, rmse, cost, strict=True):
            by_seed = ", ".join(f"{mi:.2f}" for mi, *_ in figures)
            yield name, rate, count, by_seed, f"{means[0]:.4f}", *means[1:]


if __name__ == "__main__":
    parser = options(__doc__, steps=1500, seeds=3, rows=20_000)
    parser.add_argument("--nats", type=int, default=10, help="the true MI")
    parser.add_argument(
        "--evaluations", type=int, nargs="+", default=[2, 5, 10, 50], help="of each solver"
    )
    parser.add_argument(
        "--rates", type=float, nargs="+", default=[2e-3, 1e-2], help="for each method to try"
    )
    parser.add_argument("--plot", default="docs/images/solvers.png", help="where to save it")
    args = parser.parse_args()
    if min(args.evaluations) < 2:
        parser.error("the trapezoid rule needs 2 evaluations or more")
    figure, panels = plt.subplots(1, 2, figsize=(9, 3.4), layout="constrained")
    header = ["Method", "Rate", "Evaluations", "MI, by seed", "Squared error", "Row RMSE"]
    print_table([*header, "µs a row"], compare(args, panels))
    labels = "Squared error of the MI", "RMSE of a row's log-ratio"
    for panel, label in zip(panels, labels, strict=True):
        panel.set(xlabel="CPU µs a row", ylabel=label)
        panel.tick_params(axis="x", which="minor", labelbottom=False)
    panels[1].legend(frameon=False)
    counts = ", ".join(map(str, args.evaluations))
    figure.suptitle(f"MI of {args.nats} nats: one pass, and solvers at {counts} evaluations")
    figure.savefig(args.plot, dpi=90)
