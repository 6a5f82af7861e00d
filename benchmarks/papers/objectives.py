"""Each objective's error and time for a step as the dimension grows, and each path's error."""

from dataclasses import replace

import numpy as np

from benchmarks.common import print_table
from benchmarks.papers.gaussians import NUMBERS_PER_NAT, errors, fresh_rows
from benchmarks.papers.recipe import Recipe, options
from benchmarks.papers.time_network import PLAIN_OBJECTIVES
from osdre_training.method.objectives import OBJECTIVES
from osdre_training.method.paths import PATHS

_EVALUATIONS = 20
"""For the plain networks. On the rotation path the trapezoid rule has converged by then."""


def cell(recipe, nats, args):
    numbers, found = NUMBERS_PER_NAT * nats, []
    evaluations = (_EVALUATIONS,) if recipe.plain else ()
    for seed in range(args.seeds):
        trained, x = recipe.train(numbers, seed), fresh_rows(numbers, args.rows, seed)
        mi, _, rmse = errors(trained.log_ratio(x, *evaluations), x)
        found.append((mi, rmse, trained.step_ms))
    return "{:.2f} / {:.2f} / {:.1f}".format(*np.mean(found, axis=0))


def variants(base):
    for name in OBJECTIVES:
        yield name, replace(base, objective=name)
    for name in PLAIN_OBJECTIVES:
        yield f"{name}, plain network", replace(base, objective=name, plain=True)
    for name in PATHS:
        if name != base.path:
            yield f"{base.objective}, {name} path", replace(base, path=name)


if __name__ == "__main__":
    parser = options(__doc__, steps=1000, seeds=1, rows=10_000)
    parser.add_argument("--nats", type=int, nargs="+", default=[2, 10, 20], help="true MIs")
    parser.add_argument("--rate", type=float, default=5e-3, help="top learning rate")
    args = parser.parse_args()
    base = Recipe(frame=4, steps=args.steps, pairs=args.pairs, rate=args.rate)
    print("A cell is the estimate of the MI / the rows' RMSE / CPU ms for a step.")
    print_table(
        ["Objective", *(f"d = {NUMBERS_PER_NAT * nats}, MI {nats}" for nats in args.nats)],
        ((name, *(cell(each, nats, args) for nats in args.nats)) for name, each in variants(base)),
    )
