"""A watched model's versions side by side, on the labels of one window or of several.

A version's loss is a difference in differences: how far its errors lie above a yardstick's in its
rows, less the same for the other versions in theirs. So a bad day for all is no loss, and nor is
harder traffic. No yardstick is perfect, so several are tried, and the mildest verdict holds.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from osdre.arrays import Bools, Floats, Ints
from osdre.performance.losses import MIN_LABELS, Gap, judged_metrics
from osdre.performance.yardstick import Difficulty, decided_classes
from osdre.schemas.metrics import errors_of
from osdre.stats.linear import TINY

_LEAST_OF_CLASS = MIN_LABELS // 2
"""With fewer rows on one side, an AUROC's variance is not known."""


class Standoff(NamedTuple):
    """One version's labels in one window, beside the others' or else beside the reference's."""

    rows: int
    errors: float
    losses: list[float]
    variances: list[float]
    """Of the loss by each yardstick."""
    shared_variance: float
    """That of the reference's own luck, which further windows do not average out."""

    @property
    def is_alone(self) -> bool:
        """Whether no other version had labels, so that it stands beside the reference's."""
        return self.shared_variance > 0


class _Scored(NamedTuple):
    """Each row's part in one version's errors, and how far that is above two yardsticks."""

    errors: Floats
    over_guess: Floats
    over_par: Floats


@dataclass(frozen=True)
class Lineup:
    """The version and the difficulty of each row that has a prediction."""

    values: list[str]
    codes: Ints
    oldest: str | None
    described: str | None
    """The version whose predictions the reference has. It says nothing of how sure others are."""
    difficulty: Difficulty

    def rows(self, value: str | None) -> Bools:
        return np.asarray(self.codes == (self.values.index(value) if value in self.values else -1))

    def standoffs(
        self, predictions: Floats, labels: Floats, classes: int
    ) -> dict[str, dict[str, Standoff]]:
        """By version and metric. NaN is a label that has not come."""
        found: dict[str, dict[str, Standoff]] = {}
        for metric in (name for name in judged_metrics(classes, labels) if name != "f1"):
            scored = {}
            for value in self.values:
                rows = self.rows(value) & ~np.isnan(labels)
                if own := self._scored(metric, predictions, labels, classes, rows):
                    scored[value] = own
            for value, own in scored.items():
                others = [each for name, each in scored.items() if name != value]
                # With no labels in the reference, a version can only be set beside an older one.
                if self.difficulty.is_known or (value != self.oldest and _are_enough(others, own)):
                    found.setdefault(value, {})[metric] = self._standoff(value, own, others)
        return found

    def _scored(
        self, metric: str, predictions: Floats, labels: Floats, classes: int, rows: Bools
    ) -> _Scored | None:
        if (
            rows.sum() < 2
            or (errors := _row_errors(metric, predictions[rows], labels[rows])) is None
        ):
            return None
        if not self.difficulty.is_known:
            return _Scored(errors, errors, errors)
        par = self.difficulty.par(metric, classes, rows)
        guessed = _row_errors(metric, self.difficulty.guesses[rows], labels[rows])
        if par is None or guessed is None:
            return None
        return _Scored(errors, errors - guessed, errors - par)

    def _standoff(self, value: str, own: _Scored, others: list[_Scored]) -> Standoff:
        rows, errors = len(own.errors), float(own.errors.mean())
        # Rows that happen to vary little are no proof that they must.
        spread = max(float(each.errors.var()) for each in [own, *others]) + TINY
        from_reference = float(own.over_par.mean()), spread / rows
        shared = 0.0
        if _are_enough(others, own):
            rest = _Scored(*map(np.concatenate, zip(*others, strict=True)))
            paired = _difference(own.over_guess, rest.over_guess)
            unpaired = _difference(own.over_par, rest.over_par)
            # A better successor does not make the oldest version worse than it was.
            verdicts = [paired, unpaired, from_reference if value == self.oldest else unpaired]
        else:
            verdicts, shared = [from_reference] * 3, spread / self.difficulty.reference_rows
        losses, variances = map(list, zip(*verdicts, strict=True))
        return Standoff(rows, errors, losses, variances, shared)


def pooled_gap(metric: str, standoffs: Sequence[Standoff]) -> Gap:
    """One version's gap over some windows, by the yardstick that shows the least loss."""
    rows, errors, losses, variances, shared = map(np.array, zip(*standoffs, strict=True))
    weights = rows / rows.sum()
    losses, variances = weights @ losses, weights**2 @ variances + weights @ shared
    least, made = int(losses.argmin()), float(weights @ errors)
    realised, expected = errors_of(metric, made), errors_of(metric, made - float(losses[least]))
    return Gap(metric, realised, expected, float(variances[least]) ** 0.5, int(rows.sum()))


def _are_enough(others: list[_Scored], own: _Scored) -> bool:
    """Whether the other versions have enough labels for one to be set beside them."""
    return sum(len(each.errors) for each in others) >= min(MIN_LABELS, len(own.errors))


def _difference(ours: Floats, theirs: Floats) -> tuple[float, float]:
    """That of two means, and its variance."""
    spread = max(float(ours.var()), float(theirs.var())) + TINY
    return float(ours.mean() - theirs.mean()), spread / len(ours) + spread / len(theirs)


def _row_errors(metric: str, predictions: Floats, labels: Floats) -> Floats | None:
    """Terms whose mean is a metric's errors, and whose variance gives that of their mean."""
    if metric == "mae":
        return np.asarray(np.abs(labels - predictions[:, 0]))
    if metric == "accuracy":
        return np.asarray(decided_classes(predictions) != labels, float)
    by_class = [
        _misranked(scores, labels == code)
        for code, scores in enumerate(predictions.T, start=int(predictions.shape[1] == 1))
        if _LEAST_OF_CLASS <= np.sum(labels == code) <= len(labels) - _LEAST_OF_CLASS
    ]
    return np.asarray(np.mean(by_class, axis=0)) if by_class else None


def _misranked(scores: Floats, is_positive: Bools) -> Floats:
    """Pseudo-values of 1 − AUROC, from the placement values of DeLong et al. (1988)."""
    placements = np.empty(len(scores))
    for side, sign in (is_positive, -1), (~is_positive, 1):
        rivals, own = np.sort(sign * scores[~side]), sign * scores[side]
        passed = rivals.searchsorted(own, "left") + rivals.searchsorted(own, "right")
        placements[side] = passed / 2 / len(rivals)
    value, share = placements[is_positive].mean(), is_positive.mean()
    return np.asarray(value + (placements - value) / np.where(is_positive, share, 1 - share))
