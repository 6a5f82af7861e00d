"""Figures of rows that lack a target, if the target given the columns has not changed.

A regression m(x) is fitted on the reference, and its residuals e are weighted by the ratio w:

    mean = mean of m over the current rows + Σ w e / Σ w

This is doubly robust: it is right if either m or w is. Any other figure is taken of m, and
corrected likewise with each residual times the figure's slope. Where the reference has gaps in the
target, each row that has it also stands for the like rows that do not.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from osdre.arrays import Floats, Ints, chosen
from osdre.drift.baseline import Baseline
from osdre.drift.divergence.design import DesignRows
from osdre.drift.divergence.terms import RowRegression, Term
from osdre.drift.testing.calibration import MIN_STRETCHES
from osdre.reweighting.bounded import BoundedRatio
from osdre.reweighting.forms import Numbers
from osdre.schemas.drift import OutcomeEstimate
from osdre.stats.dependence import variance_inflation
from osdre.stats.linear import RIDGE
from osdre.stats.regression import LOGISTIC, NORMAL, POISSON, Family

_Z_90 = 1.645
_SAMPLED_ROWS = 20_000


class Linearised(NamedTuple):
    """A figure of some rows, and how it moves with their targets."""

    value: float
    influence: Callable[[Floats], Floats]
    """Gives (rows, targets) slopes for any rows' predictions, times the number of rows."""


class Expected(NamedTuple):
    """The targets that a model expects of some rows."""

    values: Floats
    """(rows, targets)"""
    sample: Ints
    designs: list[Floats]
    """For each regression, the slope of each sampled row's target in each coefficient."""


class TargetError(NamedTuple):
    """What the reference says of a figure that was taken of expected targets."""

    correction: float
    variance: float
    """Of the corrected figure, from that of the rows' true targets."""
    spread: float
    """The variance of one row's part in it."""
    reach: float
    """One over the number of reference rows that it rests on."""
    inflation: float
    """Of variances, by the dependence of neighbouring rows."""


class _Target:
    """One target's regression, which is of a standardised response unless that is 0 or 1."""

    def __init__(
        self,
        baseline: Baseline,
        rows: DesignRows,
        values: Floats,
        family: Family,
        leading: Sequence[Term],
    ) -> None:
        self._family = family = family if np.ptp(values) else NORMAL
        mean = float(np.clip(values.mean(), values.min(), values.max()))
        self._centre, self._unit, self._most = 0.0, 1.0, float(values.max())
        if family is NORMAL:
            self._centre, self._unit, self._most = mean, _scale(values), np.inf
        elif family is POISSON:  # in this unit the variance equals the mean
            self._unit = _scale(values) ** 2 / mean
        response = (values - self._centre) / self._unit
        self._regression = RowRegression(baseline.encoder, rows, response, family, leading)
        self.left_out, self.design = self._valued(self._regression.left_out), self(rows)[1]
        errors = self._regression.fit.design * ((values - self.left_out) / self._unit).astype("f4")
        # Huber's sandwich, since the errors' spread differs from row to row.
        bread = self._regression.fit.covariance
        self.covariance = bread @ (errors @ errors.T) @ bread

    def __call__(self, rows: DesignRows) -> tuple[Floats, Floats]:
        """Each row's expected target, and its slopes in the coefficients."""
        design = self._regression.design(rows)
        values = self._valued(self._regression.fit.predict(design))
        return values, design * self._slopes(values).astype(np.float32)

    def _valued(self, predicted: Floats) -> Floats:
        return np.minimum(self._centre + self._unit * self._family.mean(predicted), self._most)

    def _slopes(self, values: Floats) -> Floats:
        return self._unit * self._family.curvature((values - self._centre) / self._unit)


class TargetModel:
    """Regressions on the reference, for augmented inverse probability weighting."""

    def __init__(
        self, baseline: Baseline, targets: Floats, form: Numbers, leading: Sequence[Term] = ()
    ) -> None:
        """`targets` are (the baseline's rows, ·), with NaN in the rows that have none."""
        self._ordered, self._form = baseline.schema.ordered, form
        self.every, is_known = baseline.design.rows, ~np.isnan(targets.sum(axis=1))
        self.known = np.flatnonzero(is_known)
        rows, self.targets = self.every.take(self.known), targets[self.known]
        self._fits = [
            _best([_Target(baseline, rows, y, each, leading) for each in form.families], y)
            for y in form.regressed(self.targets).T
        ]
        form.settle(self.targets, fitted := np.column_stack([fit.left_out for fit in self._fits]))
        self._left_out, self._scales = form.expected(fitted), list(map(_scale, self.targets.T))
        self._stands_for = np.ones(len(rows))
        if not is_known.all():  # the gaps may depend on the columns
            log_odds = RowRegression(baseline.encoder, self.every, is_known.astype(float), LOGISTIC)
            self._stands_for += np.exp(-log_odds(rows).clip(-np.log(len(self.every)) / 2))

    def expected(self, parts: Iterable[DesignRows], rows: int) -> Expected:
        """The parts have so many `rows` in all."""
        sample, start, values, designs = chosen(rows, _SAMPLED_ROWS), 0, [], []
        for part in parts:
            own = sample[(sample >= start) & (sample < start + len(part))] - start
            found = [fit(part) for fit in self._fits]
            values.append(self._form.expected(np.column_stack([each for each, _ in found])))
            designs.append([design[:, own] for _, design in found])
            start += len(part)
        return Expected(np.vstack(values), sample, list(map(np.hstack, zip(*designs, strict=True))))

    def shares(self, ratio: BoundedRatio | None) -> Floats:
        """For each row with a target, the part of the current rows that it stands for."""
        weights = self._stands_for * (ratio.at_reference[self.known] if ratio else 1)
        return np.asarray(weights / weights.sum())

    def error(self, current: Expected, shares: Floats, ours: Floats, theirs: Floats) -> TargetError:
        """`ours` are a figure's slopes at the current rows, and `theirs` at the known ones."""
        rows, terms = len(current.values), (theirs * (self.targets - self._left_out)).sum(axis=1)
        # What never happened in the reference may still come once in as many rows.
        squares = terms**2 + np.square(theirs * self._scales).sum(axis=1) / len(terms)
        # The current rows' own luck, the reference's, and the part of the move left to m alone.
        variance = (shares / rows + shares**2) @ squares
        now = self._form.slopes(ours, current.values)[current.sample] / len(current.sample)
        before = self._form.slopes(theirs, self._left_out) * shares[:, None]
        for k, (fit, design) in enumerate(zip(self._fits, current.designs, strict=True)):
            unmatched = design @ now[:, k] - fit.design @ before[:, k]
            variance += unmatched @ fit.covariance @ unmatched
        length = min(rows, len(terms) // (2 * MIN_STRETCHES))
        inflation = variance_inflation(terms, length) if self._ordered else 1
        return TargetError(
            correction=float(shares @ terms),
            variance=float(variance * inflation),
            spread=float(shares @ squares),
            reach=float(shares @ shares),
            inflation=inflation,
        )


class OutcomeModel:
    """The mean of one outcome, on any mix of the reference's rows."""

    def __init__(self, baseline: Baseline, values: Floats) -> None:
        """`values` has the outcome of each of the baseline's rows, or NaN."""
        self._model = model = TargetModel(baseline, values[:, None], Numbers())
        known = model.targets[:, 0]
        self._range = (
            0 if known.min() >= 0 else -np.inf,
            1 if np.isin(known, (0, 1)).all() else np.inf,
        )
        self._reference = float(np.clip(known.mean(), known.min(), known.max()))
        if len(known) < len(values):
            self._reference = self._mean(model.every, None)[0]

    def estimate(self, ratio: BoundedRatio) -> OutcomeEstimate:
        estimate, low, high = self._mean(ratio.current, ratio)
        return OutcomeEstimate(reference=self._reference, estimate=estimate, interval=(low, high))

    def _mean(self, rows: DesignRows, ratio: BoundedRatio | None) -> list[float]:
        """With the ends of its interval."""
        model = self._model
        expected, slopes = (
            model.expected([rows], len(rows)),
            (np.ones((n, 1)) for n in (len(rows), len(model.known))),
        )
        error = model.error(expected, model.shares(ratio), *slopes)
        mean = np.clip(expected.values.mean(), expected.values.min(), expected.values.max())
        margins = _Z_90 * error.variance**0.5 * np.array([0, -1, 1])
        return list(map(float, np.clip(mean + error.correction + margins, *self._range)))


def _best(fits: list[_Target], sizes: Floats) -> _Target:
    """By Poisson's deviance on left-out rows, which a few huge sizes do not decide."""
    if len(fits) == 1 or not sizes.any():
        return fits[0]
    means = [fit.left_out.clip(RIDGE * sizes.mean()) for fit in fits]
    return fits[int(np.argmin([np.sum(each - sizes * np.log(each)) for each in means]))]


def _scale(values: Floats) -> float:
    return float(values.std()) if np.ptp(values) else abs(float(values[0])) or 1.0
