"""How far apart the two segments beside a point are, in all and in each column."""

import numpy as np

from osdre.arrays import Floats
from osdre.drift.baseline import Baseline, sample_rows
from osdre.drift.comparison import Comparison
from osdre.schemas.drift import ColumnDrift
from osdre.stats.clusters import FIT_ROWS
from osdre.tables.schema import Schema

_NULL_WINDOWS = 32
"""Enough for the size of the noise. The search has already given the p-value."""


def contrast(before: Floats, after: Floats, schema: Schema) -> tuple[float, list[ColumnDrift]]:
    """KL(after ‖ before), less what chance would show, and the columns that moved."""
    rng = np.random.default_rng(0)
    before, after = (
        side[sample_rows(side, schema.ordered, rng, FIT_ROWS)] for side in (before, after)
    )
    baseline = Baseline(before, schema, _NULL_WINDOWS)
    comparison = Comparison(baseline, baseline.encoder(after), changed=True)
    columns = comparison.moved()
    return max(comparison.kl, columns[0].kl), columns
