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
from osdre.stats.clusters import FIT_ROWS
from osdre.stats.evidence import luck

MIN_CURRENT_ROWS = 50

_REFERENCE_PER_ROW = 8
"""Weights are asked for seldom, and are worth more time than a window is."""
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


def weigh(baseline: Baseline, rows: Floats, current: Floats) -> Weights:
    if len(current) < MIN_CURRENT_ROWS:
        raise InputError(
            f"weights need at least {MIN_CURRENT_ROWS} current rows, and there are {len(current)}",
            code="too_few_rows",
        )
    if not len(rows):
        raise InputError("the table has no rows to weight", code="too_few_rows")
    encoded = baseline.encoder(sampled(current, most_rows(current)))
    ratio = BoundedRatio(DensityRatio(baseline.design, encoded, _REFERENCE_PER_ROW))
    parts = np.split(rows, range(FIT_ROWS, len(rows), FIT_ROWS))
    weights = np.concatenate([ratio(baseline.design(baseline.encoder(part))) for part in parts])
    effective = float(weights.sum() ** 2 / np.square(weights).sum())
    warnings = ratio.outside_warning("weights cannot repair that, so collect rows from there")
    if effective < _FEW_EFFECTIVE * len(rows):
        warnings.append(
            f"the {len(rows):,} weighted rows count for only {effective:,.0f}, so what is fitted "
            "with these weights will be noisy"
        )
    mean, error = float(weights.mean()), ratio.at_reference.std() / np.sqrt(len(rows))
    if abs(mean - 1) > _UNLIKE + luck(0) * error:
        warnings.append(
            f"the mean weight is {mean:.3g} and not 1, so these rows are not like the reference, "
            "and weighted they may not be like current traffic"
        )
    return Weights(
        weights=weights,
        effective_sample_size=effective,
        clipped_share=float(np.mean(weights >= ratio.cap)),
        max_weight=ratio.cap,
        outside_share=ratio.outside_share,
        current_rows=len(current),
        warnings=warnings,
    )
