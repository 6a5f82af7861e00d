"""The nine 2-D shapes that density estimators are usually shown on, each within about ±4."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from sklearn.datasets import make_circles, make_moons, make_swiss_roll


def _polar(radius: np.ndarray | float, angle: np.ndarray) -> np.ndarray:
    return np.c_[radius * np.cos(angle), radius * np.sin(angle)]


def _state(rng: Generator) -> int:
    return int(rng.integers(2**31))


def swissroll(rows: int, rng: Generator) -> np.ndarray:
    return make_swiss_roll(rows, noise=1.0, random_state=_state(rng))[0][:, [0, 2]] / 5


def circles(rows: int, rng: Generator) -> np.ndarray:
    return 3 * make_circles(rows, factor=0.5, noise=0.08, random_state=_state(rng))[0]


def rings(rows: int, rng: Generator) -> np.ndarray:
    radius = 0.75 * rng.integers(1, 5, rows)
    return rng.normal(_polar(radius, rng.uniform(0, 2 * np.pi, rows)), 0.08)


def moons(rows: int, rng: Generator) -> np.ndarray:
    return 2 * make_moons(rows, noise=0.1, random_state=_state(rng))[0] - [1, 0.2]


def eight_gaussians(rows: int, rng: Generator) -> np.ndarray:
    return rng.normal(_polar(4, np.pi / 4 * rng.integers(8, size=rows)), 0.5) / np.sqrt(2)


def pinwheel(rows: int, rng: Generator) -> np.ndarray:
    along, across = rng.normal(1, 0.3, rows), rng.normal(0, 0.1, rows)
    angle = 2 * np.pi / 5 * rng.integers(5, size=rows) - 0.25 * np.exp(along)
    return 2 * (_polar(along, angle) + _polar(across, angle + np.pi / 2))


def two_spirals(rows: int, rng: Generator) -> np.ndarray:
    turn = 3 * np.pi * np.sqrt(rng.random(rows))
    arm = _polar(turn, np.pi - turn) + rng.uniform(0, 0.5, (rows, 2))
    return rng.normal(rng.choice([-1, 1], (rows, 1)) * arm / 3, 0.1)


def checkerboard(rows: int, rng: Generator) -> np.ndarray:
    column = rng.integers(4, size=rows)
    row = 2 * rng.integers(2, size=rows) + column % 2
    return 2 * (np.c_[column, row] + rng.random((rows, 2))) - 4


def tree(rows: int, rng: Generator) -> np.ndarray:
    """A trunk that forks four times. Each fork is shorter and thinner than the one before."""
    starts, angles = np.array([[0.0, -3.5]]), np.array([np.pi / 2])
    branches = []
    for level in range(5):
        length = 2.4 * 0.72**level
        ends = starts + _polar(length, angles)
        branches.append(np.c_[starts, ends, np.tile([length, 0.12 * 0.8**level], (len(ends), 1))])
        starts, angles = np.tile(ends, (2, 1)), np.r_[angles - 0.55, angles + 0.55]
    table = np.concatenate(branches)
    chosen = rng.choice(table, rows, p=table[:, 4] / table[:, 4].sum())
    along = chosen[:, :2] + rng.random((rows, 1)) * (chosen[:, 2:4] - chosen[:, :2])
    return rng.normal(along, chosen[:, 5:])


SHAPES: dict[str, Callable[[int, Generator], np.ndarray]] = {
    "swissroll": swissroll,
    "circles": circles,
    "rings": rings,
    "moons": moons,
    "8gaussians": eight_gaussians,
    "pinwheel": pinwheel,
    "2spirals": two_spirals,
    "checkerboard": checkerboard,
    "tree": tree,
}
