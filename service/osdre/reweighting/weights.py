"""Importance weights, which make any rows stand for current traffic."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import GetPydanticSchema

from osdre.arrays import Floats, sampled
from osdre.drift.baseline import Baseline, most_rows
from osdre.drift.divergence.ratio import DensityRatio
from osdre.errors import InputError
from osdre.reweighting.bounded import BoundedRatio
from osdre.reweighting.refined import REFERENCE_PER_ROW, RefinedRatio
from osdre.schemas.naming import new_categories
from osdre.snapshots.histograms import joined_names
from osdre.stats.clusters import FIT_ROWS
from osdre.stats.evidence import bonferroni_threshold
from osdre.tables.messages import quoted
from osdre.tables.schema import Rows

MIN_CURRENT_ROWS = 50

_FEW_EFFECTIVE = 0.05
"""Of the weighted rows."""
_UNLIKE = 0.2
"""How far from 1 their mean weight may lie, beyond its sampling error."""


@dataclass(frozen=True)
class Weights:
    """A weight for each of some rows, and how far they can be trusted."""

    weights: Annotated[Floats, GetPydanticSchema(lambda _, handler: handler(list[float]))]
    """For each row, its density under current traffic over that under the reference."""
    effective_sample_size: float
    """(Σ w)² / Σ w²: as many unweighted rows would give a mean as precise."""
    clipped_share: float
    """Of the rows, those whose weight was cut down to `max_weight`."""
    max_weight: float
    outside_share: float
    """Of the current rows, those that lie where the reference has none."""
    current_rows: int
    warnings: list[str]


class Weigher:
    """Weights toward some current rows. It adds up all that it has weighed, for its report."""

    def __init__(self, baseline: Baseline, current: Rows) -> None:
        if len(current) < MIN_CURRENT_ROWS:
            raise InputError(
                f"weights need at least {MIN_CURRENT_ROWS} current rows, and there are "
                f"{len(current)}",
                code="too_few_rows",
            )
        encoded = baseline.encoder(sampled(current.values, most_rows(current.values)))
        ratio = DensityRatio(baseline.design, encoded, REFERENCE_PER_ROW)
        self._ratio = BoundedRatio(ratio, RefinedRatio(ratio))
        self._baseline, self._current, self._sums = baseline, current, np.zeros(4)
        self._unseen: dict[str, list[str]] = {}

    def __call__(self, rows: Rows) -> Floats:
        baseline, ratio = self._baseline, self._ratio
        parts = (rows.values[start : start + FIT_ROWS] for start in range(0, len(rows), FIT_ROWS))
        found = [ratio(baseline.design(baseline.encoder(part))) for part in parts]
        weights = np.concatenate(found) if found else np.zeros(0)
        self._sums += np.sum([weights**0, weights, weights**2, weights >= ratio.cap], axis=1)
        self._unseen = joined_names(self._unseen, rows.unseen)
        return weights

    def report(self, weights: Floats) -> Weights:
        """Its figures are of all the rows that were weighed, whichever `weights` it is to hold."""
        (rows, total, squares, clipped), ratio = self._sums.tolist(), self._ratio
        if not rows:
            raise InputError("the table has no rows to weight", code="too_few_rows")
        effective = total**2 / squares
        warnings = ratio.outside_warning("weights cannot repair that, so collect rows from there")
        if effective < _FEW_EFFECTIVE * rows:
            warnings.append(
                f"the {rows:,.0f} weighted rows count for only {effective:,.0f}, so what is fitted "
                "with these weights will be noisy"
            )
        mean, error = total / rows, ratio.at_reference.std() / np.sqrt(rows)
        if abs(mean - 1) > _UNLIKE + bonferroni_threshold(0) * error:
            warnings.append(
                f"the mean weight is {mean:.3g} and not 1, so these rows are not like the "
                "reference, and weighted they may not be like current traffic"
            )
        warnings.extend(
            f"column {quoted(name)} of the {side} rows has categories not in the reference: "
            + new_categories(labels)
            for side, unseen in (("current", self._current.unseen), ("weighted", self._unseen))
            for name, labels in unseen.items()
        )
        return Weights(
            weights=weights,
            effective_sample_size=effective,
            clipped_share=clipped / rows,
            max_weight=ratio.cap,
            outside_share=ratio.outside_share,
            current_rows=len(self._current),
            warnings=warnings,
        )
