"""Terms of a regression on rows: small groups of features, which are kept or dropped together."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from osdre.arrays import Bools, Floats, Ints
from osdre.drift.baseline import Baseline
from osdre.drift.reweighting.view import View

_DETAILED = 8
"""Columns that get fine terms, of those whose levels tell the most."""
_KNOTS = 24
_MAX_CATEGORIES, _MIN_CATEGORY_ROWS = 512, 4
"""The cost of a fit grows with the cube of the first."""
_MAX_PAIRS = 16
_MARGIN = 4
"""Above the 2 ln(candidates) that a squared z-score reaches by chance."""


Term = Callable[[View], Floats | Bools]
"""It gives (features, rows). Their coefficients share one prior variance."""


class Terms:
    """The terms that a reference offers."""

    def __init__(self, baseline: Baseline) -> None:
        self._levels = baseline.encoder.levels
        self._scores = len(baseline.features.whitening)
        sources = baseline.features.sources(self._levels)
        self._sources = np.r_[sources[: self._scores], sources]
        """The column of each factor."""
        self._first_indicator = len(self._sources) - int(baseline.features.indicator.max()) - 1

    def coarse(self, view: View) -> Iterator[Term]:
        """A slope and a curve for each number, the common categories, and the signs of a row."""
        # Small moves of many scores are significant only together.
        yield _factors(range(self._scores))
        for i in range(self._scores):
            yield _factors([i])
            yield _curve(i, range(i + self._scores, self._first_indicator, self._scores))
        indicated = self._sources[self._first_indicator :]
        for column in np.unique(indicated):
            yield _factors(self._first_indicator + np.flatnonzero(indicated == column))
        yield from map(_sign, range(len(view.signs)))
        yield lambda view: view.clusters

    def fine(self, view: View, response: Floats, residual: Floats) -> Iterator[Term]:
        """For the column that tells most of the response, and those that tell of what is left."""
        for column in np.union1d(self._telling(view, response)[:1], self._telling(view, residual)):
            if self._levels.numeric[column]:
                yield _ramps(view, column)
                yield _best_cut(view, column, response)
                yield _best_cut(view, column, residual)
            else:
                yield _categories(view, column)

    def pairs(self, view: View, residual: Floats) -> Iterator[Term]:
        """Products of two factors that explain what is left, and the best one with sharp edges."""
        centred = view.factors - view.factors.mean(axis=1, keepdims=True)
        weighted = centred * residual.astype(np.float32)
        variance = weighted**2 @ (centred**2).T + residual.var() + 1e-12
        surprise = (weighted @ centred.T) ** 2 / variance * (self._sources[:, None] < self._sources)
        best = np.argsort(-surprise, axis=None)[:_MAX_PAIRS]
        best = best[surprise.flat[best] > 2 * np.log(surprise.size + 1) + _MARGIN]
        for rank, (i, j) in enumerate(zip(*np.unravel_index(best, surprise.shape), strict=True)):
            first, second = _factors([i]), _factors([j])
            yield _product(view, first, second)
            if rank == 0:
                first = self._sharpened(view, i, residual * centred[j])
                second = self._sharpened(view, j, residual * (first(view) - first(view).mean())[0])
                yield from (first, second, _product(view, first, second))

    def _sharpened(self, view: View, factor: int, response: Floats) -> Term:
        column = self._sources[factor]
        is_number = factor < self._first_indicator and column < len(view.values)
        return _best_cut(view, column, response) if is_number else _factors([factor])

    def _telling(self, view: View, response: Floats) -> Ints:
        """The columns whose levels explain more of the response than chance would, best first."""
        size, levels = self._levels.starts[-1], view.levels.ravel()
        centred = response - response.mean()
        counts = np.bincount(levels, minlength=size)
        sums = np.bincount(levels, np.tile(centred, len(view.levels)), size)
        explained = sums**2 / np.maximum(counts * centred.var(), 1e-30)
        chi2, freedom = np.add.reduceat([explained, counts > 0], self._levels.starts[:-1], axis=1)
        z = (chi2 - freedom) / np.sqrt(2 * freedom)
        return np.argsort(-z, kind="stable")[: min(_DETAILED, int(np.sum(z > _MARGIN)))]


def _factors(rows: Sequence[int] | Ints) -> Term:
    return lambda view: view.factors[rows]


def _sign(row: int) -> Term:
    return lambda view: view.signs[[row]]


def _curve(score: int, steps: range) -> Term:
    return lambda view: np.vstack([view.factors[score] ** 2 / 4, view.factors[steps]])


def _ramps(view: View, column: int) -> Term:
    """Any broken line through the column's quantiles. It is level beyond its ends."""
    knots = np.unique(np.nanquantile(view.values[column], np.linspace(0.005, 0.995, _KNOTS)))
    starts, widths = knots[:-1, None], np.diff(knots)[:, None]
    return lambda view: np.fmin(np.fmax((view.values[column] - starts) / widths, 0), 1)


def _best_cut(view: View, column: int, response: Floats) -> Term:
    """Whether a value lies above the cut that parts the response most clearly."""
    values, place, counts = np.unique(
        np.nan_to_num(view.values[column], nan=-np.inf, neginf=-np.inf),
        return_inverse=True,
        return_counts=True,
    )
    below = counts.cumsum()
    sums = np.bincount(place, response - response.mean()).cumsum()
    cut = values[np.argmax(sums**2 / (below * (len(view) - below) + 1))]
    return lambda view: view.values[[column]] > cut


def _categories(view: View, column: int) -> Term:
    """New categories and gaps are among the coarse terms."""
    codes, counts = np.unique(view.values[column][view.values[column] >= 0], return_counts=True)
    count = min(_MAX_CATEGORIES, int(np.sum(counts >= _MIN_CATEGORY_ROWS)))
    common = codes[np.argsort(-counts, kind="stable")[:count], None]
    return lambda view: view.values[column] == common


def _product(view: View, first: Term, second: Term) -> Term:
    first_mean, second_mean = first(view).mean(), second(view).mean()
    return lambda view: (first(view) - first_mean) * (second(view) - second_mean)
