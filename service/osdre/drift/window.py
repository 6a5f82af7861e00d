"""KL(window ‖ reference), with its interval, its p-value and each column's share."""

import math

import numpy as np

from osdre.arrays import Floats, Ints
from osdre.drift.baseline import Baseline, sample_rows
from osdre.drift.features import SCORE_LIMIT, Encoded
from osdre.drift.linear import effective_size
from osdre.drift.lists import largest_in_groups
from osdre.drift.null import Noise, Signs
from osdre.drift.regions import crowding
from osdre.drift.remarks import hidden_change, remarks
from osdre.errors import InputError
from osdre.schemas.drift import ALPHA, MIN_KL, MIN_WINDOW_ROWS, ColumnDrift, Drift
from osdre.tables.schema import Rows, Schema

_METHOD_ERROR = 0.04
"""The estimators' own error as a share of KL, which more rows do not remove."""
_Z_95 = 1.96
_HIDDEN_SHARE = 0.2
"""Where the columns' own KLs add up to less of the whole, they do not explain it."""


def window_drift(
    baseline: Baseline, schema: Schema, rows: Rows, alpha: float = ALPHA, min_kl: float = MIN_KL
) -> Drift:
    _check(baseline, len(rows), alpha, min_kl)
    values = rows.values[sample_rows(rows.values, False, np.random.default_rng(0))]
    reference, n = baseline.reference, len(values)
    scores = baseline.encoder.scores(values[:, baseline.encoder.levels.numeric])
    window = baseline.encoder.of_scores(values, scores)
    phi = baseline.features(window)
    # A larger window than the reference would mostly test what the reference happens to lack.
    tested = slice(len(reference))
    p_value = _p_value(baseline, window.take(tested), phi[tested])

    joint_noise, column_noise = baseline.null.noise(n, len(reference))
    estimate = reference.joint_kl(window, phi)
    counted = reference.column_kl(window)
    by_column = np.array([np.maximum(counted[0], _far_shift(baseline, scores)), counted[1]])
    # No column's KL exceeds the whole's, but the largest of many is easily luck.
    sure_by_column = _denoise(by_column, column_noise, 1 + np.sqrt(2 * np.log(counted.size)))
    joint = float(_denoise(np.array(estimate.kl), joint_noise, 1))
    kl = max(joint, float(sure_by_column.max()), _region_kl(baseline, window))
    by_column = _denoise(by_column, column_noise, 1).max(axis=0)
    for own in schema.lists.values():
        whole = kl if len(own) == len(by_column) else list_kl(baseline, own, window)
        by_column[own] = max(whole, sure_by_column[:, own].max())
    names, by_column = list(schema.groups), np.minimum(largest_in_groups(by_column, schema), kl)

    # Dependent rows widen the error by as much as they widen the noise.
    error = estimate.error * baseline.null.dependence(n)
    margin = _Z_95 * math.hypot(error, float(joint_noise.spread), _METHOD_ERROR * kl)
    drifted = p_value < alpha and kl >= min_kl
    warnings = remarks(baseline, schema, rows, kl)
    if drifted and by_column.sum() < _HIDDEN_SHARE * kl:
        warnings.insert(0, hidden_change(schema, reference.most_changed_pair(phi)))
    return Drift(
        rows=len(rows),
        kl=kl,
        kl_interval=(max(kl - margin, 0), kl + margin),
        p_value=p_value,
        drifted=drifted,
        columns=[
            ColumnDrift(name=names[i], kl=by_column[i])
            for i in np.lexsort([-largest_in_groups(counted[0], schema), -by_column])
        ],
        warnings=warnings,
    )


def list_kl(baseline: Baseline, positions: list[int], window: Encoded, spreads: float = 1) -> float:
    """A list column's KL, less the noise of the whole table's, which is at least its own."""
    own = baseline.list_reference(positions)
    noise, _ = baseline.null.noise(len(window.levels), len(baseline.reference))
    kl = float(_denoise(np.array(own.kl(window).kl), noise, spreads))
    return max(kl, _region_kl(baseline, window, own.coordinates))


def _region_kl(baseline: Baseline, window: Encoded, coordinates: Ints | None = None) -> float:
    """A bound that has little noise, from all regions or from those of some coordinates."""
    if not (regions := baseline.regions):
        return 0.0
    rows, chosen = len(window.levels), regions.components if coordinates is None else coordinates
    among = np.flatnonzero(np.isin(regions.components, chosen))
    independent = rows / baseline.null.dependence(rows) ** 2
    return regions.kl(regions.gains(window.coordinates), independent, among)


def _p_value(baseline: Baseline, window: Encoded, phi: Floats) -> float:
    reference, regions = baseline.reference, baseline.regions
    size = effective_size(len(phi), len(reference))
    signs = Signs(
        size * reference.distance(phi),
        size * reference.column_kl(window),
        reference.interactions.surprise(reference.bounded_part(phi)).max(initial=0),
        crowding(regions.gains(window.coordinates), size) if regions else None,
    )
    return baseline.null.p_value(signs, len(phi))


def _check(baseline: Baseline, rows: int, alpha: float, min_kl: float) -> None:
    if not 0 < alpha < 1:
        raise InputError(f"alpha must lie between 0 and 1, not {alpha}", code="bad_parameter")
    if not 0 <= min_kl < np.inf:
        raise InputError(f"min_kl must be finite and 0 or more, not {min_kl}", code="bad_parameter")
    baseline.check_calibrated()
    if rows < MIN_WINDOW_ROWS:
        raise InputError(
            f"drift needs a window of at least {MIN_WINDOW_ROWS} rows, and this one has {rows}",
            code="too_few_rows",
        )


def _far_shift(baseline: Baseline, scores: Floats) -> Floats:
    """A bound on each column's KL that goes on growing once the window has left the last bin.

    Against a standard normal, a mean μ and a variance v imply KL ≥ (μ² + v − 1 − ln v) / 2. Ties
    lower the reference's variance, so only an excess counts.
    """
    numeric = baseline.encoder.levels.numeric
    scores = scores.clip(-SCORE_LIMIT, SCORE_LIMIT)
    present = np.maximum((~np.isnan(scores)).sum(axis=0), 1)
    mean = np.nansum(scores, axis=0) / present
    variance = np.maximum(np.nansum(scores**2, axis=0) / present - mean**2, 1)
    bound = np.full(len(numeric), -np.inf)
    bound[numeric] = present / len(scores) * (mean**2 + variance - 1 - np.log(variance)) / 2
    return np.where(bound > 1, bound, -np.inf)


def _denoise(kl: Floats, noise: Noise, spreads: float) -> Floats:
    """Zero within `spreads` of the noise, and less and less changed above it (a garrote)."""
    excess, threshold = kl - noise.mean, spreads * noise.spread
    return np.where(excess > threshold, excess - threshold**2 / np.maximum(excess, threshold), 0)
