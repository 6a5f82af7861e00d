"""A watched model's metrics, from its predictions and from *targets*: what labels say of each row.

Of a classifier they are indicators of the classes, and of a regression each error's size and its
square. True targets give a metric itself, and expected ones its estimate.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from osdre.arrays import Floats
from osdre.reweighting.outcomes import Linearised

Metric = Callable[[Floats, Floats], Linearised | None]
"""Of (rows, ·) predictions and targets. None where it is not defined."""


def metrics_of(classes: int) -> dict[str, Metric]:
    """The first is the one by which a loss is judged. With no classes it is a regression."""
    if not classes:
        return {"mae": _mae, "rmse": _rmse}
    of_class = {"precision": _precision, "recall": _recall, "f1": _f1, "roc_auc": _roc_auc}
    return {"accuracy": _accuracy} | {k: partial(_averaged, f) for k, f in of_class.items()}


def targets_of(predictions: Floats, labels: Floats, classes: int) -> Floats:
    """NaN where a label is."""
    if classes:
        return np.where(np.isnan(labels[:, None]), np.nan, labels[:, None] == np.arange(classes))
    return np.asarray(np.abs(labels[:, None] - predictions) ** [1, 2])


def _mae(_: Floats, targets: Floats) -> Linearised:
    return Linearised(float(targets[:, 0].mean()), lambda rows: np.tile([1, 0], (len(rows), 1)))


def _rmse(_: Floats, targets: Floats) -> Linearised:
    value = max(float(targets[:, 1].mean()), 0) ** 0.5
    slopes = [0, 1 / (2 * value) if value else 0]
    return Linearised(value, lambda rows: np.tile(slopes, (len(rows), 1)))


def _decided(predictions: Floats) -> Floats:
    """Indicators of the class that is predicted. The later of two is from 0.5."""
    if predictions.shape[1] == 1:
        return np.hstack([predictions < 1 / 2, predictions >= 1 / 2]).astype(float)
    return np.asarray(np.eye(predictions.shape[1])[predictions.argmax(axis=1)])


def _accuracy(predictions: Floats, targets: Floats) -> Linearised:
    return Linearised(float((_decided(predictions) * targets).sum(axis=1).mean()), _decided)


class _OfOneClass(NamedTuple):
    """A metric of one class against the rest."""

    value: float
    slopes: Callable[[Floats, Floats], Floats]
    """At any scores and decisions."""
    chance: float
    """That it is defined."""


OfClass = Callable[[Floats, Floats, Floats], _OfOneClass | None]
"""Of one class's scores, decisions and targets."""


def _averaged(metric: OfClass, predictions: Floats, targets: Floats) -> Linearised | None:
    """That of the later of two classes, or else the mean over those for which it is defined.

    Of expected targets, a class counts by the chance that true ones would define it.
    """
    found = {k: metric(scores, said, targets[:, k]) for k, scores, said in _by_class(predictions)}
    defined = {k: each for k, each in found.items() if each}
    if not (total := sum(each.chance for each in defined.values())):
        return None

    def influence(rows: Floats) -> Floats:
        slopes = np.zeros((len(rows), targets.shape[1]))
        for k, scores, decided in _by_class(rows):
            if own := defined.get(k):
                slopes[:, k] = own.slopes(scores, decided) * own.chance / total
        return slopes

    return Linearised(sum(each.value * each.chance for each in defined.values()) / total, influence)


def _by_class(predictions: Floats) -> Iterator[tuple[int, Floats, Floats]]:
    decided = _decided(predictions)
    for k, scores in enumerate(predictions.T, start=int(predictions.shape[1] == 1)):
        yield k, scores, decided[:, k]


def _chance_of_any(true: Floats) -> float:
    return float(1 - np.prod(1 - true.astype(float)))


def _share_of_hits(of_decided: float, of_true: float) -> OfClass:
    """Hits, over a weighted mean of the rows that are said to be of a class and those that are."""

    def metric(_: Floats, decided: Floats, true: Floats) -> _OfOneClass | None:
        if not (total := float(of_decided * decided.mean() + of_true * true.mean())):
            return None
        value = float(np.mean(decided * true)) / total
        chance = 1 if of_decided and decided.any() else _chance_of_any(true)
        return _OfOneClass(value, lambda _, said: (said - of_true * value) / total, chance)

    return metric


_precision, _recall, _f1 = _share_of_hits(1, 0), _share_of_hits(0, 1), _share_of_hits(0.5, 0.5)


def _roc_auc(scores: Floats, _: Floats, true: Floats) -> _OfOneClass | None:
    """Its slopes are DeLong's placement values (1988)."""
    if not 0 < (share := float(true.mean())) < 1:
        return None
    order = scores.argsort()
    ranked, sums = scores[order], np.r_[0, true[order].cumsum()]

    def below(points: Floats) -> tuple[Floats, Floats]:
        """The shares of the class's rows, and of the others. Ties count half."""
        left, right = (ranked.searchsorted(points, side) for side in ("left", "right"))
        ours = (sums[left] + sums[right]) / 2
        return ours / sums[-1], ((left + right) / 2 - ours) / (len(ranked) - sums[-1])

    value = float(below(scores)[1] @ true / sums[-1])

    def slopes(points: Floats, _: Floats) -> Floats:
        ours, theirs = below(points)
        return (theirs - value) / share - (1 - ours - value) / (1 - share)

    return _OfOneClass(value, slopes, _chance_of_any(true))
