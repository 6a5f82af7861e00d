"""A step or a bend at every row of a window, by generalised least squares.

Each is the same shape wherever it begins, so one backward filter gives its products with any
vector at all rows.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import orth

from osdre.arrays import Floats
from osdre.changepoints.series.likelihood import LEAST_VARIANCE
from osdre.changepoints.series.noise import SeriesNoise
from osdre.schemas.changepoints import Kind

_ROUNDING = 1e-11


class Shape(NamedTuple):
    """A kind of change, and the sum of squares that it leaves if it comes at each row."""

    kind: Kind
    terms: int
    """Its coefficients, beside the first level."""
    left: Floats


class WhitenedSpan:
    """Some whitened cells, and the whitened shapes that may explain them."""

    EASED_TERMS = 4

    def __init__(self, y: Floats, noise: SeriesNoise) -> None:
        self._time = time = np.arange(len(y), dtype=float)
        self._noise, self._least = noise, len(y) * LEAST_VARIANCE
        self._z, self._step, self._bend = noise.whitened(np.array([y - y[0], time**0, time]))
        # What the noise remembered of earlier rows is unknown, and fades in this way.
        self._fading = [noise.decay**time] if noise.pull else []
        level = [self._step, *self._fading]
        self._bases = [_orthonormal(level), _orthonormal([*level, self._bend])]
        self._rests = [self._z - (basis @ self._z) @ basis for basis in self._bases]
        self.unchanged = [float(rest @ rest) + self._least for rest in self._rests]
        """The sums of squares that a level leaves, and a line."""

    def shapes(self) -> Iterator[Shape]:
        """A step between levels, a step on a line, a bend, and a step with a bend."""
        step, bend = self._step, self._bend
        own = np.cumsum([step * step, step * bend, bend * bend], axis=1)[:, ::-1]
        for is_sloped, (basis, rest) in enumerate(zip(self._bases, self._rests, strict=True)):
            steps, bends = self._products(np.vstack([rest, basis]))
            ss = np.maximum(own[0] - (steps[1:] ** 2).sum(axis=0), _ROUNDING * own[0])
            stepped = rest @ rest - steps[0] ** 2 / ss
            yield self._shape("level", 1 + is_sloped, stepped)
        bb = np.maximum(own[2] - (bends[1:] ** 2).sum(axis=0), _ROUNDING * (1 + own[2]))
        yield self._shape("slope", 2, rest @ rest - bends[0] ** 2 / bb)
        sb = own[1] - (steps[1:] * bends[1:]).sum(axis=0)
        apart = np.maximum(bb - sb**2 / ss, _ROUNDING * (1 + own[2]))
        yield self._shape("level", 3, stepped - (bends[0] - sb / ss * steps[0]) ** 2 / apart)

    def residuals(self, cut: int, eased: bool = False) -> Floats:
        """Whitened, of a line on each side. If `eased`, each is neared as the noise forgets."""
        shapes = [self._time**0, self._time, *self._fading] if eased else [self._step, self._bend]
        begun = [np.r_[np.zeros(cut), shape[:-cut]] for shape in shapes]
        basis = _orthonormal([*(shapes if eased else self._bases[1]), *begun])
        return np.asarray(self._z - (basis @ self._z) @ basis)

    def _shape(self, kind: Kind, terms: int, left: Floats) -> Shape:
        return Shape(kind, terms, left.clip(0) + self._least)

    def _products(self, vectors: Floats) -> tuple[Floats, Floats]:
        """With a whitened step, and a whitened bend, that begins at each row."""
        steps = self._noise.whitened(vectors[:, ::-1]).cumsum(axis=1)
        return steps[:, ::-1], (steps.cumsum(axis=1) - steps)[:, ::-1]


def _orthonormal(vectors: list[Floats]) -> Floats:
    return np.asarray(orth(np.array([v / np.linalg.norm(v) for v in vectors]).T).T)
