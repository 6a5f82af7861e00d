"""A regression on rows, which is offered ever finer terms where its residuals call for them."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from osdre.arrays import Bools, Floats, Ints, row_blocks
from osdre.drift.divergence.design import DesignRows
from osdre.drift.features.encoder import Encoder
from osdre.drift.features.phi import STEPS
from osdre.stats.evidence import bonferroni_threshold, chi_square
from osdre.stats.linear import FEATURE_LIMIT, TINY
from osdre.stats.regression import Family, Regression

_OFFERED = 12
"""The most columns that get fine terms, and the most pairs."""
_KNOTS = np.linspace(0.005, 0.995, 24)
"""Quantiles."""

Term = Callable[[DesignRows], Floats | Bools]
"""It gives (features, rows). Their coefficients share one prior variance."""


class RowRegression:
    """A response as a function of a row: coarse terms first, then fine ones, and then pairs."""

    def __init__(
        self,
        encoder: Encoder,
        rows: DesignRows,
        response: Floats,
        family: Family,
        leading: Sequence[Term] = (),
    ) -> None:
        """`leading` terms are offered with the coarse ones."""
        self._encoder, self._rows, self._terms = encoder, rows, list[Term]()
        self._owners = np.r_[encoder.owners, encoder.factor_owners]
        self._first_indicator = len(encoder.owners) * (1 + len(STEPS))
        self.fit = self._with(Regression.flat(family, response), [*leading, *self._coarse()])
        self.left_out = self.fit.left_out()
        """For each row that was fitted, what the others predict of it."""
        for offer in (self._fine, self._pairs):
            if terms := [*offer(self.fit.residuals())]:
                fit = self._with(self.fit, terms)
                left_out = fit.left_out()
                new, old = (family.log_likelihood(response, f) for f in (left_out, self.left_out))
                if new > old:
                    self.fit, self.left_out = fit, left_out

    def __call__(self, rows: DesignRows) -> Floats:
        return self.fit.predict(self.design(rows))

    def design(self, rows: DesignRows) -> Floats:
        blocks = [self._terms[i](rows) for i in np.unique(self.fit.terms)[1:]]
        return np.vstack([np.ones(len(rows)), *blocks], dtype=np.float32)

    def _with(self, fit: Regression, terms: list[Term]) -> Regression:
        self._terms += terms
        return fit.with_terms([term(self._rows) for term in terms], len(self._terms) - len(terms))

    def _coarse(self) -> Iterator[Term]:
        """A slope and a curve for each number, the common categories, and how odd a row is."""
        width, indicated = len(self._encoder.owners), self._owners[self._first_indicator :]
        # Small moves of many scores are significant only together.
        yield _factors(range(width))
        for i in range(width):
            yield _factors([i])
            yield _curve(i, slice(i + width, self._first_indicator, width))
        for column in np.unique(indicated):
            yield _factors(self._first_indicator + np.flatnonzero(indicated == column))
        yield from map(_oddity, range(len(self._rows.oddities)))
        yield lambda rows: rows.clusters

    def _fine(self, residual: Floats) -> Iterator[Term]:
        """For the column that tells most of the response, and those that tell of what is left."""
        levels, response, rows = self._encoder.levels, self.fit.response, self._rows
        left = self._telling(residual)
        for column in np.union1d(self._telling(response)[:1], left):
            if levels.coded[column]:
                yield _codes(rows, column, levels.first[column], levels.missing[column])
            if levels.numeric[column]:
                number = self._number(column)
                cuts = (_best_cut(rows, number, each) for each in (response, residual))
                terms = [_ramps(rows, number), *cuts]
                if column in left or self.fit.lacks([term(rows) for term in terms]):
                    yield from terms

    def _pairs(self, residual: Floats) -> Iterator[Term]:
        """Products of two factors that explain what is left, and the best one with sharp edges."""
        rows, owners = self._rows, self._owners
        means, weights = rows.factors.mean(axis=1, keepdims=True), residual.astype(np.float32)
        score, variance = np.zeros((2, len(owners), len(owners)))
        for block in row_blocks(len(rows), row_bytes=8 * len(owners)):
            centred = rows.factors[:, block] - means
            weighted = centred * weights[block]
            score += weighted @ centred.T
            variance += np.square(weighted, out=weighted) @ np.square(centred, out=centred).T
        variance += residual.var() + TINY
        # The components of a wide block share an owner, but each is a variable of its own.
        apart = (owners[:, None] != owners) | np.isin(owners, self._encoder.reduced)
        evidence = np.triu(score**2 / variance * apart, 1) / 2
        best = np.argsort(-evidence, axis=None)[:_OFFERED]
        best = best[evidence.flat[best] > bonferroni_threshold(evidence.size // 2)]
        for rank, (i, j) in enumerate(zip(*np.unravel_index(best, evidence.shape), strict=True)):
            yield _product(rows, _factors([i]), _factors([j]))
            if rank == 0:
                second = _factors([j])
                for _ in range(2):  # each edge is found better once the other is sharp
                    first = self._sharpened(i, residual * _centred(second, rows))
                    second = self._sharpened(j, residual * _centred(first, rows))
                yield from (first, second, _product(rows, first, second))

    def _sharpened(self, factor: int, response: Floats) -> Term:
        column = self._owners[factor]
        if factor >= self._first_indicator or column in self._encoder.reduced:
            return _factors([factor])
        return _best_cut(self._rows, self._number(column), response)

    def _number(self, column: int) -> int:
        return int(self._encoder.numeric.searchsorted(column))

    def _telling(self, response: Floats) -> Ints:
        """The columns whose bins explain more of the response than chance would, best first."""
        levels, cells = self._encoder.levels, self._rows.levels
        centred = np.tile(response - response.mean(), len(cells))
        counts, sums = (
            np.add.reduceat(np.bincount(cells.ravel(), each, levels.size), levels.bins)
            for each in (None, centred)
        )
        explained = sums**2 / np.maximum(counts * response.var(), TINY)
        chi2, freedom = np.add.reduceat([explained, counts > 0], levels.first_bin, axis=1)
        evidence = chi_square(chi2 / freedom, freedom)
        clear = np.sum(evidence > bonferroni_threshold(0))
        return np.argsort(-evidence, kind="stable")[: min(_OFFERED, clear)]


def _factors(places: Sequence[int] | Ints) -> Term:
    return lambda rows: rows.factors[places]


def _oddity(place: int) -> Term:
    return lambda rows: rows.oddities[[place]]


def _curve(score: int, steps: slice) -> Term:
    return lambda rows: np.vstack([rows.factors[score] ** 2 / FEATURE_LIMIT, rows.factors[steps]])


def _ramps(fitted: DesignRows, number: int) -> Term:
    """Any broken line through the column's quantiles. It is level beyond its ends."""
    knots = np.unique(np.sort(fitted.scores[number])[(_KNOTS * len(fitted)).astype(int)])
    starts, widths = knots[:-1, None], np.diff(knots)[:, None]
    return lambda rows: ((rows.scores[number] - starts) / widths).clip(0, 1)


def _best_cut(fitted: DesignRows, number: int, response: Floats) -> Term:
    """Whether a value lies above the cut that parts the response most clearly."""
    order, below = fitted.scores[number].argsort(), 1 + np.arange(len(fitted))
    scores, sums = fitted.scores[number, order], (response - response.mean())[order].cumsum()
    is_last = np.diff(scores, append=np.inf) > 0
    cut = scores[np.argmax(is_last * sums**2 / (below * (len(fitted) - below) + 1))]
    return lambda rows: rows.scores[[number]] > cut


def _codes(fitted: DesignRows, column: int, new: int, missing: int) -> Term:
    """New codes and gaps are among the coarse terms."""
    common = np.flatnonzero(np.bincount(fitted.levels[column]) > 2)
    common = common[(common != new) & (common != missing), None]
    return lambda rows: rows.levels[column] == common


def _centred(term: Term, rows: DesignRows) -> Floats:
    return np.asarray(term(rows)[0] - term(rows).mean())


def _product(fitted: DesignRows, first: Term, second: Term) -> Term:
    first_mean, second_mean = first(fitted).mean(), second(fitted).mean()
    return lambda rows: (first(rows) - first_mean) * (second(rows) - second_mean)
