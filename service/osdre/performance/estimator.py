"""A watched model's metrics on rows without labels, if labels given the columns have not changed.

As in PAPE (Białek et al., 2024), they follow from each row's expected label, which is corrected
by the reference's rows, weighted toward the current ones.
"""

import numpy as np
from scipy.special import logit

from osdre.arrays import Floats
from osdre.drift.baseline import Baseline
from osdre.drift.divergence.terms import Term
from osdre.performance.expectations import Expectation, Expectations
from osdre.performance.metrics import metrics_of, targets_of
from osdre.reweighting.bounded import BoundedRatio
from osdre.reweighting.forms import Classes, Sizes, TwoClasses
from osdre.reweighting.outcomes import TargetModel
from osdre.stats.clusters import FIT_ROWS
from osdre.tables.schema import Rows

_SUREST = 1e-4


class PerformanceModel:
    """What a reference's labels say of the watched model, in any mix of its rows."""

    def __init__(self, baseline: Baseline, labels: Floats) -> None:
        """`labels` are of the baseline's rows: codes of classes or numbers, or NaN."""
        self._baseline, schema = baseline, baseline.schema
        self._columns = [schema.groups[name][0] for name in schema.predictions]
        self._classes, self._metrics = len(schema.classes), metrics_of(len(schema.classes))
        predictions = baseline.values[baseline.kept][:, self._columns]
        labels = np.where(np.isnan(predictions).any(axis=1), np.nan, labels)
        targets = targets_of(predictions, labels, self._classes)
        if self._classes:
            pairs = zip(self._columns, predictions.T, strict=True)
            self._model = TargetModel(
                baseline,
                targets,
                TwoClasses() if self._classes == 2 else Classes(),
                [self._log_odds(*each) for each in pairs],
            )
        else:
            self._model = TargetModel(baseline, targets, Sizes())
        self._predictions = predictions[self._model.known]
        self._reference = self._in_reference(predictions, labels)

    def __call__(self, rows: Rows, ratio: BoundedRatio | None) -> Expectations | None:
        """Without a `ratio` the reference counts as it is. None if no row has a prediction."""
        predictions = rows.values[:, self._columns]
        if not len(usable := np.flatnonzero(~np.isnan(predictions).any(axis=1))):
            return None
        baseline, predictions = self._baseline, predictions[usable]
        parts = np.split(rows.values[usable], range(FIT_ROWS, len(usable), FIT_ROWS))
        designs = (baseline.design(baseline.encoder(part)) for part in parts)
        is_whole = ratio and len(ratio.current) == len(rows) == len(usable)
        targets = self._model.expected(
            [ratio.current] if ratio and is_whole else designs, len(usable)
        )
        shares, found = self._model.shares(ratio), {}
        for name, metric in self._metrics.items():
            if each := metric(predictions, targets.values):
                slopes = each.influence(predictions), each.influence(self._predictions)
                error = self._model.error(targets, shares, *slopes)
                found[name] = Expectation(reference=self._reference[name], **error._asdict())
        return Expectations(
            self._classes, found, usable, predictions, targets.values.astype(np.float32)
        )

    def _in_reference(self, predictions: Floats, labels: Floats) -> dict[str, float | None]:
        """Over all rows, though some lack a label."""
        model, usable = self._model, np.flatnonzero(~np.isnan(predictions).any(axis=1))
        is_whole = not np.isnan(labels[usable]).any()
        expected = None if is_whole else model.expected([model.every.take(usable)], len(usable))
        found: dict[str, float | None] = {}
        for name, metric in self._metrics.items():
            each = metric(predictions[usable], expected.values if expected else model.targets)
            found[name] = each.value if each else None
            if each and expected:
                slopes = each.influence(predictions[usable]), each.influence(self._predictions)
                found[name] = each.value + model.error(expected, model.shares(None), *slopes)[0]
        return found

    def _log_odds(self, column: int, probabilities: Floats) -> Term:
        """A model that is calibrated needs this term alone. Rows have only its normal score."""
        number = int(self._baseline.encoder.numeric.searchsorted(column))
        scores, present = self._baseline.design.rows.scores[number], ~np.isnan(probabilities)
        odds = logit(probabilities[present].clip(_SUREST, 1 - _SUREST))
        knots, first = np.unique(scores[present], return_index=True)
        return lambda rows: np.interp(rows.scores[number], knots, odds[first])[None]
