"""Least squares on many blocks of features, of which each response takes the few that it needs."""

from collections.abc import Sequence

import numpy as np

from osdre.arrays import Bools, Floats, Ints
from osdre.stats.evidence import bonferroni_threshold, chi_square
from osdre.stats.linear import ROUNDING, TINY, inverse_root
from osdre.stats.regression import relevance

FOLDS, STRETCHES = 8, 32
"""Stretches are dealt to the folds: neighbours stay together, and each fold sees all seasons."""
_MAX_FEATURES, _MAX_FAILURES = 400, 3


def stretch_folds(rows: int) -> Ints:
    return np.arange(rows) * STRETCHES // rows % FOLDS


class Blocks:
    """Centred features of some rows, (features, rows), in blocks that are taken or left whole."""

    def __init__(self, features: Floats, sizes: Sequence[int], folds: Ints | None = None) -> None:
        """`folds` has each row's fold. By default stretches are dealt to them."""
        self.features, self.sizes = features, np.array(sizes)
        self.places = np.split(np.arange(len(features)), self.sizes.cumsum()[:-1])
        self.folds = stretch_folds(features.shape[1]) if folds is None else folds
        grams = ((features[own] @ features[own].T).astype(float) for own in self.places)
        self._roots = [inverse_root(g + np.diag(1 + ROUNDING * g.diagonal())) for g in grams]

    def evidence(self, residuals: Floats, variance: float) -> Floats:
        """Of each block, that it explains some of the residuals."""
        moments = self.features @ residuals.astype(np.float32)
        pairs = zip(self._roots, self.places, strict=True)
        squares = np.array([np.square(root @ moments[own]).sum() for root, own in pairs])
        return chi_square(squares / (variance + TINY) / self.sizes, self.sizes.astype(float))


class Stepwise:
    """Forward selection, in which a block stays only if it helps on held-out stretches."""

    def __init__(self, blocks: Blocks, response: Floats, known: Bools) -> None:
        """The response counts only in the rows where it is `known`."""
        self._mean, self._scale = response[known].mean(), response[known].std() + TINY
        self._y = np.where(known, (response - self._mean) / self._scale, 0).astype(np.float32)
        self._blocks, self._known = blocks, known
        self._places: Ints = np.zeros(0, int)
        self._of_folds: Floats = np.zeros((FOLDS + 1, 1))
        self._fitted: Floats = np.zeros(len(response))
        self._held_out: Floats = np.zeros(len(response))
        untried, failures = np.ones(len(blocks.sizes), bool), 0
        while failures < _MAX_FAILURES:
            residuals = known * (self._y - self._fitted)
            variance = float(np.square(residuals).sum() / known.sum())
            fits = blocks.sizes + len(self._places) <= _MAX_FEATURES
            evidence = blocks.evidence(residuals, variance) * (untried & fits)
            if evidence.max() < bonferroni_threshold(0):
                break
            untried[best := evidence.argmax()] = False
            failures += not self._try(np.r_[self._places, blocks.places[best]], variance)

    def __bool__(self) -> bool:
        """Whether any feature tells of the response."""
        return bool(len(self._places))

    def __call__(self, features: Floats, folds: Ints) -> Floats:
        """Each row by the fit that left out one fold, so that it fares as the fitted rows have.

        The fold `FOLDS` stands for the fit that left out none.
        """
        slopes = self._of_folds[:, 1:].astype(np.float32)
        each = self._of_folds[:, :1] + slopes @ features[self._places]
        return np.asarray(self._mean + self._scale * each[folds, np.arange(len(folds))])

    @property
    def held_out(self) -> Floats:
        """For each row that was fitted, what the other folds predict of it."""
        return np.asarray(self._mean + self._scale * self._held_out)

    def _try(self, places: Ints, variance: float) -> bool:
        blocks, y = self._blocks, self._y
        x = np.vstack([np.ones(len(y), np.float32), blocks.features[places]])
        folds = [np.flatnonzero(self._known & (blocks.folds == fold)) for fold in range(FOLDS)]
        parts = [x[:, rows] for rows in folds]
        weight = 1 / (variance + ROUNDING)
        grams = np.array([part @ part.T for part in parts], float) * weight
        moments = np.array([p @ y[rows] for p, rows in zip(parts, folds, strict=True)]) * weight
        terms = np.r_[0, 1 + blocks.sizes.cumsum().searchsorted(places, "right")]
        gram, moment = grams.sum(axis=0), moments.sum(axis=0, dtype=float)
        kept, alpha, covariance = relevance(gram, moment, terms, np.sign(terms).astype(float))

        prior, x = np.diag(alpha + ROUNDING * gram.diagonal()[kept]), x[kept]
        others = (gram - grams)[:, kept[:, None], kept] + prior
        of_folds = np.linalg.solve(others, (moment - moments)[:, kept, None])[..., 0]
        held_out = (of_folds.astype(np.float32) @ x)[blocks.folds, np.arange(len(y))]
        errors = (np.square((y - each)[self._known]).sum() for each in (held_out, self._held_out))
        if is_better := next(errors) < next(errors):
            self._places, self._held_out = places[kept[1:] - 1], held_out
            whole = covariance @ moment[kept]
            self._of_folds, self._fitted = np.vstack([of_folds, whole]), whole @ x
        return bool(is_better)
