"""The nine 2-D shapes: each density, its integral, and the draws of both samplers."""

import argparse
from collections.abc import Iterator
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from scipy.spatial import KDTree
from scipy.special import digamma

from benchmarks.common import print_table
from benchmarks.papers.shape_data import SHAPES
from osdre.model.session import Session
from osdre_training import fit
from osdre_training.sampling.sample import sample

SAMPLERS = {"langevin": "Langevin", "ode": "ODE"}
_AXIS, _STEP = np.linspace(-6, 6, 481, retstep=True)
_NEIGHBOUR = 3


def entropy(rows: np.ndarray) -> float:
    """Kozachenko and Leonenko's estimate, in two dimensions."""
    radius = KDTree(rows).query(rows, [_NEIGHBOUR + 1])[0].clip(1e-9)
    return digamma(len(rows)) - digamma(_NEIGHBOUR) + np.log(np.pi * radius**2).mean()


def off_the_shape(draws: np.ndarray, rows: np.ndarray) -> float:
    """The share of draws that are further from the true rows than 99% of those are."""
    tree = KDTree(rows)
    usual = np.quantile(tree.query(rows, [_NEIGHBOUR + 1])[0], 0.99)
    return float((tree.query(draws, [_NEIGHBOUR])[0] > usual).mean())


def results(options: argparse.Namespace, panels: np.ndarray) -> Iterator[tuple]:
    grid = np.stack(np.meshgrid(_AXIS, _AXIS), axis=-1)
    for name, column in zip(options.shapes, panels.T, strict=True):
        rng = np.random.default_rng(options.seed)
        rows, fresh = (SHAPES[name](options.rows, rng) for _ in range(2))
        bundle = fit(rows, objective=options.objective, seed=options.seed, progress=False)
        session = Session(bundle.graph)
        on_grid, on_fresh = (
            session.run(x.reshape(-1, 2), ["log_density"])[0] for x in (grid, fresh)
        )
        density = np.exp(on_grid).reshape(grid.shape[:2])
        draws = [np.column_stack(sample(bundle, options.draws, x).columns) for x in SAMPLERS]

        column[0].set_title(name)
        column[1].imshow(density, origin="lower", extent=(-6, 6, -6, 6), cmap="Greys")
        for panel, points in zip(column[[0, 2, 3]], [rows[: options.draws], *draws], strict=True):
            panel.plot(*points.T, ",k")
        own = entropy(fresh[: options.draws])
        judged = (f"{off_the_shape(x, fresh):.1%} / {entropy(x) - own:+.2f}" for x in draws)
        yield name, float(density.sum() * _STEP**2), -on_fresh.mean() - entropy(fresh), *judged


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--objective", default="tsm")
    parser.add_argument("--rows", type=int, default=20_000)
    parser.add_argument("--draws", type=int, default=4096)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--picture", type=Path, default="docs/images/shapes.png")
    options = parser.parse_args()

    count = len(options.shapes)
    figure, panels = plt.subplots(
        4, count, figsize=(1.6 * count, 6.6), squeeze=False, layout="constrained"
    )
    print("A sampler's cell is its draws off the shape / their entropy beyond that of true rows.")
    print_table(("Shape", "Integral", "KL, nats", *SAMPLERS.values()), results(options, panels))
    plt.setp(panels, xlim=(-4.3, 4.3), ylim=(-4.3, 4.3), xticks=[], yticks=[], aspect="equal")
    for panel, label in zip(panels[:, 0], ("Rows", "Density", *SAMPLERS.values()), strict=True):
        panel.set_ylabel(label)
    figure.savefig(options.picture, dpi=90)


if __name__ == "__main__":
    main()
