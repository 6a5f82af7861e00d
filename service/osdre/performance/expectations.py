"""What was expected of some rows' labels, and how far those that have come are from it.

Labels are rarely of a random part of the rows, so they are set against the estimate for those very
rows. What is left is concept drift.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from pydantic import BaseModel
from scipy.special import ndtr

from osdre.arrays import Bools, Floats, Ints
from osdre.performance.lineup import Lineup, pooled_gap
from osdre.performance.losses import Gap, judged_metrics
from osdre.performance.metrics import metrics_of, targets_of
from osdre.schemas.drift import Performance, VersionDrift
from osdre.schemas.metrics import errors_of
from osdre.stats.linear import TINY
from osdre.tables.schema import Schema

_Z_90 = 1.645
_MOST_SELECTIVE = 3
"""Labels that are of a third of the rows may be of one corner of them. Fewer count as no worse."""


class Expectation(BaseModel, frozen=True):
    """What the reference adds to one metric of some rows' expected targets. See `TargetError`."""

    reference: float | None
    correction: float
    variance: float
    spread: float
    reach: float
    inflation: float


@dataclass(frozen=True)
class Expectations:
    """All that is needed to judge some rows' labels, whenever they come."""

    classes: int
    metrics: dict[str, Expectation]
    places: Ints
    """Of the rows that have a prediction, of which the two arrays are."""
    predictions: Floats
    targets: Floats
    lineup: Lineup | None = None
    """If the watched model has versions."""

    @classmethod
    def without_estimates(cls, values: Floats, schema: Schema) -> Self | None:
        """Those of some rows whose reference has no labels. None if no row has a prediction."""
        predictions = values[:, [schema.groups[name][0] for name in schema.predictions]]
        places = np.flatnonzero(~np.isnan(predictions).any(axis=1))
        if not (schema.predictions and len(places)):
            return None
        targets = np.full((len(places), 1), np.nan, np.float32)
        return cls(len(schema.classes), {}, places, predictions[places], targets)

    def estimates(self) -> dict[str, Performance]:
        found, most = {}, 1 if self.classes else np.inf
        for name, metric in metrics_of(self.classes).items():
            own, estimate, interval = self.metrics.get(name), None, None
            if own and (each := metric(self.predictions, self.targets)):
                margins = _Z_90 * own.variance**0.5 * np.array([0, -1, 1])
                estimate, *interval = (each.value + own.correction + margins).clip(0, most).tolist()
            figures = {
                "reference": own and own.reference,
                "estimate": estimate,
                "interval": interval,
            }
            found[name] = Performance.model_validate(figures)
        return found

    def realised(
        self, estimates: dict[str, Performance], labels: Floats, among: Bools | bool = True
    ) -> dict[str, Performance]:
        """`labels` are of the rows at `places`, with NaN for each that has not come."""
        found, labelled = {}, int(np.sum(~np.isnan(labels) & among))
        judged = judged_metrics(self.classes, labels)
        for name, before in estimates.items():
            gap = self.gap(name, labels, among)
            figures = {
                "labelled_rows": labelled,
                "realised": gap.realised if gap else self._realised(name, labels, among),
                "concept_change": gap and gap.realised - gap.expected,
                "concept_p_value": gap and 2 * float(ndtr(-abs(gap.z))),
                "loss_p_value": gap.loss_p_value(len(judged)) if gap and name in judged else None,
            }
            found[name] = before.model_copy(update=figures)
        return found

    def realised_versions(self, versions: list[VersionDrift], labels: Floats) -> list[VersionDrift]:
        """Each version with what its labels show. Its loss is measured from the other versions."""
        if not self.lineup:
            return versions
        standoffs, found = self.lineup.standoffs(self.predictions, labels, self.classes), []
        tests = sum(map(len, standoffs.values()))
        for version in versions:
            figures = self.realised(version.performance, labels, self.lineup.rows(version.value))
            own = standoffs.get(version.value, {})
            if version.value == self.lineup.described and all(x.is_alone for x in own.values()):
                own = {}  # the whole's loss is its own
            for name, each in figures.items():
                p_value = pooled_gap(name, [own[name]]).loss_p_value(tests) if name in own else None
                figures[name] = each.model_copy(update={"loss_p_value": p_value})
            found.append(version.model_copy(update={"performance": figures}))
        return found

    def gap(self, name: str, labels: Floats, among: Bools | bool = True) -> Gap | None:
        """None where the metric is not defined."""
        rows, metric = ~np.isnan(labels) & among, metrics_of(self.classes)[name]
        if not (count := int(rows.sum())) or not (own := self.metrics.get(name)):
            return None
        predictions, targets = self.predictions[rows], self.targets[rows]
        true = targets_of(predictions, labels[rows], self.classes)
        realised, expected = metric(predictions, true), metric(predictions, targets)
        if not (realised and expected):
            return None
        # A root's slope changes much between two errors that are far apart.
        halfway = (
            expected if self.classes else metric(predictions, (true + targets) / 2) or expected
        )
        # Rows that happen to vary little are no proof that they must.
        terms = (halfway.influence(predictions) * (true - targets)).sum(axis=1)
        spread = max(float(terms.var()), own.spread, TINY)
        selective = min(len(labels) / count, _MOST_SELECTIVE)
        error = (spread * own.inflation * (1 / count + selective * own.reach)) ** 0.5
        figure = self._fair(name, expected.value + own.correction, rows)
        return Gap(name, realised.value, figure, error, count)

    def _realised(self, name: str, labels: Floats, among: Bools | bool) -> float | None:
        """A metric by itself, for which it needs no estimate."""
        if not (rows := ~np.isnan(labels) & among).any():
            return None
        true = targets_of(predictions := self.predictions[rows], labels[rows], self.classes)
        found = metrics_of(self.classes)[name](predictions, true)
        return found.value if found else None

    def _fair(self, name: str, expected: float, rows: Bools) -> float:
        """A new version may sound surer than the reference's, and is not held to more for that."""
        lineup = self.lineup
        if not lineup or lineup.rows(lineup.described)[rows].all():
            return expected
        par = lineup.difficulty.par(name, self.classes, rows)
        return expected if par is None else errors_of(name, max(errors_of(name, expected), par))
