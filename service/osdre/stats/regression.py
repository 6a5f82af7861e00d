"""Regressions that choose their own terms, by automatic relevance determination (MacKay, 1992).

Each term's coefficients have a normal prior, whose precision α follows from the evidence:

    α = (γ + 1) / ‖β‖²        γ = Σ (1 − α Σ_jj), the number of them that the rows determine

The added 1 drops a term that chance explains: a lone feature needs a z-score of 2.4. So a change
in one column costs the noise of one column, and not that of all.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit, logit

from osdre.arrays import Bools, Floats, Ints, row_blocks
from osdre.stats.evidence import bonferroni_threshold
from osdre.stats.linear import RIDGE, ROUNDING, TINY, inverse_root

_START_PRECISION = 4
_NEGLIGIBLE = 0.03
"""A γ that drops its term, and a root mean square change in the prediction that ends the fit."""
_MAX_STEPS, _EVIDENCE_STEPS = 12, 3
_OVERSHOT = 0.8
"""Half of the step to a parabola's top gains three quarters as much. More shows an overshoot."""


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


def _bounded_exp(f: Floats) -> Floats:
    return np.asarray(np.exp(f.clip(-40, 40)))


LOGISTIC = Family(
    expit, lambda m: m * (1 - m), lambda f: f.clip(0) + np.log1p(np.exp(-abs(f))), logit
)
POISSON = Family(_bounded_exp, lambda m: m, _bounded_exp, np.log)
"""For a size, on which columns act by factors."""
NORMAL = Family(lambda f: f, np.ones_like, lambda f: f * f / 2, float)
"""For a response with a variance of 1. What the terms explain makes it cautious."""


@dataclass(frozen=True)
class Regression:
    """A generalised linear model. Its terms are (features, rows) blocks, kept or dropped whole."""

    family: Family
    response: Floats
    design: Floats
    """(features, rows). The intercept is first."""
    terms: Ints
    """For each feature, the number of its term among all that were offered, or -1."""
    coefficients: Floats
    precisions: Floats
    covariance: Floats

    @classmethod
    def flat(cls, family: Family, response: Floats) -> Self:
        """With the intercept alone."""
        ones, level = np.ones((1, len(response)), np.float32), family.link(float(response.mean()))
        return cls(
            family, response, ones, np.array([-1]), np.array([level]), np.zeros(1), np.eye(1)
        )

    def with_terms(self, blocks: Sequence[Floats | Bools], first: int = 0) -> Self:
        """Fitted again with more terms, numbered from `first`, by Newton's method from here."""
        family, y = self.family, self.response
        x = np.vstack([self.design, *blocks], dtype=np.float32)
        added = np.repeat(first + np.arange(len(blocks)), list(map(len, blocks)))
        terms, beta = np.r_[self.terms, added], np.r_[self.coefficients, 0 * added]
        alpha, f = np.r_[self.precisions, _START_PRECISION + 0 * added], self.predict(self.design)
        for _ in range(_MAX_STEPS):
            mean = family.mean(f)
            gram = _gram(x, family.curvature(mean))
            moment = gram @ beta + _times(y - mean, x.T)
            kept, alpha, covariance = relevance(gram, moment, terms + 1, alpha)
            if len(kept) < len(x):
                x, terms = x[kept], terms[kept]
            before = f
            beta, f = _step(x, y, family, alpha, beta[kept], covariance @ moment[kept])
            if np.std(f - before) < _NEGLIGIBLE:
                break
        return type(self)(family, y, x, terms, beta, alpha, covariance)

    def lacks(self, blocks: Sequence[Floats | Bools]) -> bool:
        """Whether any of these features passes Rao's score test. It costs far less than a fit."""
        features = np.vstack(blocks, dtype=np.float32)
        return bool(np.any(self.evidence(features) > bonferroni_threshold(len(features))))

    def evidence(self, features: Floats) -> Floats:
        """Of each of these (features, rows), that the fit lacks it: half of Rao's statistic."""
        mean = self.family.mean(self.predict(self.design))
        weighted = features * self.family.curvature(mean).astype(np.float32)
        shared = weighted @ self.design.T
        whole = (weighted * features).sum(axis=1)
        variance = whole - (shared @ self.covariance * shared).sum(axis=1)
        score = _times(self.response - mean, features.T)
        return np.asarray(score**2 / 2 / np.maximum(variance, ROUNDING * whole + TINY))

    def predict(self, design: Floats) -> Floats:
        return _times(self.coefficients, design)

    def residuals(self) -> Floats:
        return self.response - self.family.mean(self.predict(self.design))

    def left_out(self) -> Floats:
        """For each row that was fitted, what the others predict of it."""
        x, f = self.design, self.predict(self.design)
        mean = self.family.mean(f)
        spread = np.einsum("ij,ij->j", self.covariance.astype(x.dtype) @ x, x)
        others = (1 - spread * self.family.curvature(mean)).clip(np.sqrt(RIDGE))
        return np.asarray(f - spread * (self.response - mean) / others)


def _gram(design: Floats, weights: Floats) -> Floats:
    """The weighted sums of products of every two features of a (features, rows) design."""
    roots, gram = np.sqrt(weights, dtype=np.float32), np.zeros((len(design), len(design)))
    for rows in row_blocks(len(weights), row_bytes=4 * len(design)):
        scaled = design[:, rows] * roots[rows]
        gram += scaled @ scaled.T
    return gram


def _times(vector: Floats, design: Floats) -> Floats:
    """Without the float64 copy of the design that NumPy would make."""
    return (vector.astype(np.float32) @ design).astype(float)


def relevance(
    gram: Floats, moment: Floats, terms: Ints, alpha: Floats
) -> tuple[Ints, Floats, Floats]:
    """The features that stay, their precisions, and their posterior covariance."""
    kept = np.arange(len(gram))
    for _ in range(_EVIDENCE_STEPS):
        root, term = _posterior_root(gram, alpha), terms[kept]
        gamma = np.bincount(term, 1 - alpha * np.square(root).sum(axis=0))[term]
        norm = np.bincount(term, (root @ moment[kept] @ root) ** 2)[term]
        # The floor keeps coefficients finite where the two sides of a logistic fit do not overlap.
        alpha, stays = (term > 0) * ((gamma + 1) / (norm + TINY)).clip(RIDGE), gamma > _NEGLIGIBLE
        kept, alpha, gram = kept[stays], alpha[stays], gram[stays][:, stays]
    root = _posterior_root(gram, alpha)
    return kept, alpha, root.T @ root


def _posterior_root(gram: Floats, alpha: Floats) -> Floats:
    """R, with the posterior covariance RᵀR."""
    return inverse_root(gram + np.diag(alpha + ROUNDING * gram.diagonal() + TINY))


def _step(
    x: Floats, y: Floats, family: Family, alpha: Floats, beta: Floats, target: Floats
) -> tuple[Floats, Floats]:
    """Toward `target`, but not past the top: the coefficients, and their prediction.

    That a step gains is not enough. Where the two sides of a logistic fit do not overlap, it can
    end so far out that the rows seem to determine nothing (Hauck and Donner, 1977).
    """
    f, moved = _times(beta, x), _times(target, x)
    start = family.log_likelihood(y, f) - alpha @ beta**2 / 2

    def gain(beta: Floats, f: Floats) -> float:
        return float(family.log_likelihood(y, f) - alpha @ beta**2 / 2 - start)

    whole = gain(target, moved)
    for _ in range(_MAX_STEPS):
        halfway = (beta + target) / 2, (f + moved) / 2
        if (half := gain(*halfway)) <= _OVERSHOT * whole and whole >= 0:
            break
        whole, (target, moved) = half, halfway
    return target, moved
