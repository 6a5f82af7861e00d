"""How hard each row is, judged by its inputs alone.

A version's own predictions cannot say that. A weak model that knows its weakness calls every row
hard, and is then just as good as it expects to be.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from osdre.arrays import Bools, Floats
from osdre.drift.baseline import Baseline
from osdre.performance.metrics import metrics_of, targets_of
from osdre.reweighting.forms import Classes, Numbers, Sizes, TwoClasses
from osdre.reweighting.outcomes import TargetModel
from osdre.schemas.metrics import errors_of
from osdre.stats.clusters import FIT_ROWS


@dataclass(frozen=True)
class Difficulty:
    """What the inputs of some rows say of their labels."""

    guesses: Floats
    """The predictions of a plain regression, in the form of the watched model's."""
    errors: Floats
    """The error that the reference's model is expected to make: its size, or its chance."""
    edges: dict[str, float]
    """By metric, how much less that model erred in the reference than its guesses promised."""
    reference_rows: int

    @classmethod
    def unknown(cls, rows: int) -> Self:
        """That of so many rows, if the reference has no labels."""
        return cls(np.zeros((rows, 1), np.float32), np.zeros(rows, np.float32), {}, 0)

    @property
    def is_known(self) -> bool:
        return self.reference_rows > 0

    def par(self, metric: str, classes: int, rows: Bools) -> float | None:
        """The errors that the reference's model would make in some rows, by the higher estimate."""
        found = [float(self.errors[rows].mean())] if metric in ("accuracy", "mae") else []
        promised = _promised_errors(metric, self.guesses[rows], classes)
        if promised is not None and metric in self.edges:
            found.append(promised - self.edges[metric])
        return max(found, default=None)


class Yardstick:
    """Two regressions on a reference's inputs: of the label, and of the watched model's error."""

    def __init__(self, inputs: Baseline, predictions: Floats, labels: Floats, classes: int) -> None:
        """`predictions` and `labels` are of the rows that `inputs` has kept."""
        self._inputs, self._classes = inputs, classes
        is_known = ~np.isnan(labels + predictions.sum(axis=1))
        labels, self._rows = np.where(is_known, labels, np.nan), int(is_known.sum())
        targets, self._edges = targets_of(predictions, labels, classes), dict[str, float]()
        if not classes:
            self._label = TargetModel(inputs, labels[:, None], Numbers())
            self._error = TargetModel(inputs, targets, Sizes())
            return
        self._label = TargetModel(inputs, targets, TwoClasses() if classes == 2 else Classes())
        wrong = np.where(is_known, decided_classes(predictions) != labels, np.nan)
        self._error = TargetModel(inputs, np.column_stack([1 - wrong, wrong]), TwoClasses())
        guesses = self(inputs.values[inputs.kept[is_known]]).guesses
        for name, metric in metrics_of(classes).items():
            promised = _promised_errors(name, guesses, classes)
            if promised is not None and (made := metric(predictions[is_known], targets[is_known])):
                self._edges[name] = promised - errors_of(name, made.value)

    def __call__(self, values: Floats) -> Difficulty:
        """`values` are rows of the inputs."""
        inputs, guesses, errors = self._inputs, [], []
        for part in np.split(values, range(FIT_ROWS, len(values), FIT_ROWS)):
            design = inputs.design(inputs.encoder(part))
            guesses.append(self._label.expected([design], len(part)).values)
            errors.append(self._error.expected([design], len(part)).values)
        own = np.vstack(guesses)[:, int(self._classes == 2) :].astype(np.float32)
        expected = np.vstack(errors)[:, int(self._classes > 0)].astype(np.float32)
        return Difficulty(own, expected, self._edges, self._rows)


def decided_classes(predictions: Floats) -> Floats:
    """The code of each row's likeliest class. The later of two is from 0.5."""
    if predictions.shape[1] == 1:
        return np.asarray(predictions[:, 0] >= 1 / 2, float)
    return np.asarray(predictions.argmax(axis=1), float)


def _promised_errors(metric: str, guesses: Floats, classes: int) -> float | None:
    """The errors of some guessed probabilities, were those right."""
    if not classes:
        return None
    chances = np.hstack([1 - guesses, guesses]) if classes == 2 else guesses
    found = metrics_of(classes)[metric](guesses, chances)
    return errors_of(metric, found.value) if found else None
