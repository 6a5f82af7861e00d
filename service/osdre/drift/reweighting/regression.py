"""Regressions that choose their own terms, by automatic relevance determination (MacKay).

Each term's coefficients have a normal prior, whose precision α follows from the evidence:

    α = (γ + 1) / ‖β‖²        γ = Σ (1 − α Σ_jj), the number of them that the rows determine

The added 1 drops a term that chance explains: a lone feature needs a z-score of 2.4. So a change
in one column costs the noise of one column, and not that of all.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from scipy.linalg import inv
from scipy.special import expit

from osdre.arrays import Bools, Floats, Ints
from osdre.drift.baseline import Baseline
from osdre.drift.reweighting.terms import Term, Terms
from osdre.drift.reweighting.view import View

_START_PRECISION = 4.0
_LEAST_PRECISION = 0.01
"""Keeps coefficients finite where the two sides do not overlap."""
_IDLE = 0.02
"""A term with a smaller γ is dropped."""
_NEWTON_STEPS, _EVIDENCE_STEPS, _HALVINGS = 12, 3, 10
_SETTLED = 0.03
"""The root mean square of a step's change in the prediction."""


@dataclass(frozen=True)
class Family:
    """A likelihood, as functions of the prediction f."""

    mean: Callable[[Floats], Floats]
    curvature: Callable[[Floats], Floats]
    """Of the mean."""
    cumulant: Callable[[Floats], Floats]
    link: Callable[[float], float]

    def log_likelihood(self, y: Floats, f: Floats) -> float:
        return float(y @ f - self.cumulant(f).sum())


LOGISTIC = Family(
    expit, lambda m: m * (1 - m), lambda f: np.logaddexp(0, f), lambda m: np.log(m / (1 - m))
)
NORMAL = Family(lambda f: f, np.ones_like, lambda f: f * f / 2, float)
"""For a response with a variance of 1. What the terms explain makes it cautious."""


@dataclass(frozen=True)
class Regression:
    terms: list[Term]
    coefficients: Floats
    """The intercept is first."""
    precisions: Floats
    covariance: Floats
    left_out: Floats
    """For each row that was fitted, what the others predict of it."""

    @classmethod
    def fit(cls, baseline: Baseline, view: View, response: Floats, family: Family) -> Self:
        """Coarse terms first, and then the fine ones and the pairs that the residuals call for."""
        offer, level = Terms(baseline), family.link(float(response.mean()))
        flat = cls([], np.array([level]), np.zeros(1), np.zeros((1, 1)), np.empty(0))
        fit = flat._with([*offer.coarse(view)], view, response, family)
        for more in (partial(offer.fine, view, response), partial(offer.pairs, view)):
            if new := [*more(response - family.mean(fit(view)))]:
                fits = fit, fit._with(new, view, response, family)
                fit = max(fits, key=lambda each: family.log_likelihood(response, each.left_out))
        return fit

    def design(self, view: View) -> Floats:
        return _stacked([term(view) for term in self.terms], len(view))

    def __call__(self, view: View) -> Floats:
        return _times(self.coefficients, self.design(view))

    def _with(self, new: list[Term], view: View, y: Floats, family: Family) -> Self:
        """Fitted again with more terms, by Newton's method from where this one stands."""
        terms = self.terms + new
        blocks = [term(view) for term in terms]
        x = _stacked(blocks, len(view))
        owner = np.repeat(np.arange(len(terms) + 1), [1, *map(len, blocks)])
        added = len(x) - len(self.coefficients)
        beta = np.r_[self.coefficients, np.zeros(added)]
        alpha = np.r_[self.precisions, np.full(added, _START_PRECISION)]
        f = _times(beta, x)
        for _ in range(_NEWTON_STEPS):
            mean = family.mean(f)
            curvature = family.curvature(mean)
            scaled = x * np.sqrt(curvature, dtype=np.float32)
            gram = (scaled @ scaled.T).astype(float)
            moment = gram @ beta + _times(y - mean, x.T)
            kept, alpha, covariance = _relevance(gram, moment, owner, alpha)
            x, owner, before = x[kept], owner[kept], f
            beta, f = _step(x, y, family, alpha, beta[kept], covariance @ moment[kept])
            if np.std(f - before) < _SETTLED:
                break
        mean = family.mean(f)
        spread = np.einsum("ij,ij->j", covariance.astype(np.float32) @ x, x)
        own_share = (spread * family.curvature(mean)).clip(max=0.9)
        left_out = f - spread * (y - mean) / (1 - own_share)
        terms = [terms[i - 1] for i in np.unique(owner)[1:]]
        return type(self)(terms, beta, alpha, covariance, left_out)


def _stacked(blocks: list[Floats | Bools], rows: int) -> Floats:
    return np.vstack([np.ones(rows), *blocks], dtype=np.float32)


def _times(vector: Floats, design: Floats) -> Floats:
    """Without the float64 copy of the design that NumPy would make."""
    return (vector.astype(np.float32) @ design).astype(float)


def _relevance(
    gram: Floats, moment: Floats, owner: Ints, alpha: Floats
) -> tuple[Ints, Floats, Floats]:
    """The features that stay, their precisions, and their posterior covariance."""
    kept = np.arange(len(gram))
    for _ in range(_EVIDENCE_STEPS):
        covariance, term = _inverse(gram[np.ix_(kept, kept)], alpha), owner[kept]
        gamma = np.bincount(term, 1 - alpha * covariance.diagonal())[term]
        norm = np.bincount(term, (covariance @ moment[kept]) ** 2)[term]
        alpha = np.where(term > 0, ((gamma + 1) / (norm + 1e-12)).clip(_LEAST_PRECISION), 0)
        kept, alpha = kept[gamma > _IDLE], alpha[gamma > _IDLE]
    return kept, alpha, _inverse(gram[np.ix_(kept, kept)], alpha)


def _inverse(gram: Floats, alpha: Floats) -> Floats:
    """The small share of the diagonal outweighs the rounding of a float32 Gram matrix."""
    return np.asarray(inv(gram + np.diag(alpha + 1e-5 * gram.diagonal() + 1e-9)))


def _step(
    x: Floats, y: Floats, family: Family, alpha: Floats, beta: Floats, target: Floats
) -> tuple[Floats, Floats]:
    """As far toward `target` as raises the posterior: the coefficients, and their prediction."""

    def posterior(beta: Floats, f: Floats) -> float:
        return family.log_likelihood(y, f) - float(alpha @ beta**2) / 2

    f, moved = _times(beta, x), _times(target, x)
    floor = posterior(beta, f)
    for _ in range(_HALVINGS):
        if posterior(target, moved) >= floor:
            break
        target, moved = (beta + target) / 2, (f + moved) / 2
    return target, moved
