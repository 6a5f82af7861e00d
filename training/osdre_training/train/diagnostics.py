"""Figures from held-out rows, and the warnings that follow from them."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import expit
from scipy.stats import rankdata

from osdre.arrays import Floats
from osdre.model.manifest import Diagnostics

_FEW_ROWS = 500
"""Under this, fewer than 75 rows are held out, and the AUC is only known to about ±0.1."""
_NO_OVERLAP = 0.01
_SLOPES = (0.6, 1.6)
"""Calibration slopes outside these mean log-ratios that are far too large or too small."""
_OVERFIT_GAP = 0.1
"""In nats of log loss. A seventh of all that there is to learn."""
_NORMALISER_ERROR = 0.25
_SURE = 2.0
"""Standard errors by which a figure has to pass its limit."""

LogRatios = tuple[Floats, Floats]
"""Log-ratios of rows from p0 and from p1."""


def diagnose_pair(training: LogRatios, held_out: LogRatios, rows: int) -> Diagnostics:
    """`rows` is the size of the smaller side."""
    log_normaliser = np.logaddexp.reduce(held_out[0]) - math.log(len(held_out[0]))
    figures = _figures(training, held_out, log_normaliser=float(log_normaliser))
    warnings = (*_few_rows(rows), *_pair_warnings(figures, held_out), *_overfit(figures, held_out))
    return figures.model_copy(update={"warnings": warnings})


def diagnose_density(
    training: LogRatios,
    held_out: LogRatios,
    rows: int,
    log_density: Floats,
    normaliser: tuple[float, float],
) -> Diagnostics:
    """Independent columns, or no overlap with the base, do a density no harm: neither warns."""
    estimate, error = normaliser
    figures = _figures(
        training,
        held_out,
        log_normaliser=estimate,
        log_normaliser_error=error,
        median_log_density=float(np.median(log_density)),
    )
    warnings = [*_few_rows(rows), *_overfit(figures, held_out)]
    if error > _NORMALISER_ERROR:
        warnings.append(
            f"The density's normaliser is uncertain by {error:.1f} nats or more. log_density still "
            "ranks rows, but do not compare it with another model's."
        )
    return figures.model_copy(update={"warnings": tuple(warnings)})


def _figures(training: LogRatios, held_out: LogRatios, **more: Any) -> Diagnostics:
    p0, p1 = held_out
    ranks = rankdata(np.r_[p0, p1])[len(p0) :]
    overlap = _overlap(held_out)
    return Diagnostics(
        held_out_rows=len(p1),
        mean_log_ratio=float(p1.mean()),
        mean_log_ratio_error=float(p1.std(ddof=1) / math.sqrt(len(p1))),
        auc=float((ranks.mean() - (len(p1) + 1) / 2) / len(p0)),
        overlap=overlap,
        log_loss=_log_loss(held_out)[0],
        training_log_loss=_log_loss(training)[0],
        calibration_slope=_slope(held_out)[0] if overlap > _NO_OVERLAP else None,
        **more,
    )


def _overlap(ends: LogRatios) -> float:
    """∫ min(p0, p1), as the least sum of the two sides' error rates over all thresholds."""
    p0, p1 = np.sort(ends[0]), np.sort(ends[1])
    errors = 1 - p0.searchsorted(p1) / len(p0) + p1.searchsorted(p1) / len(p1)
    return float(errors.min())


def _log_loss(ends: LogRatios) -> tuple[float, float]:
    """With its standard error. The sides count equally, so that guessing scores ln 2."""
    losses = np.logaddexp(0, ends[0]), np.logaddexp(0, -ends[1])
    variance = sum(loss.var() / len(loss) for loss in losses)
    return float(sum(loss.mean() for loss in losses) / 2), math.sqrt(variance) / 2


def _slope(ends: LogRatios) -> tuple[float | None, float]:
    """The slope of a logistic regression of the side on the log-ratio, and its standard error."""
    x = np.concatenate(ends)
    if x.std() < 1e-3:
        return None, math.inf
    design = np.c_[np.ones(len(x)), x]
    side = np.repeat([0, 1], [len(end) for end in ends])
    weight = (min(map(len, ends)) / np.array([len(end) for end in ends]))[side]
    fitted = np.zeros(2)
    for _ in range(25):  # Newton's method
        p = expit(design @ fitted)
        covariance = np.linalg.inv((design.T * weight * p * (1 - p)) @ design + 1e-6 * np.eye(2))
        fitted += covariance @ (design.T @ (weight * (side - p)))
    return float(fitted[1]), math.sqrt(covariance[1, 1])


def _few_rows(rows: int) -> Iterator[str]:
    if rows < _FEW_ROWS:
        yield (
            f"With only {rows} rows, scores are rough and the held-out checks can miss faults. "
            f"Train on at least {_FEW_ROWS} rows if you can."
        )


def _pair_warnings(figures: Diagnostics, held_out: LogRatios) -> Iterator[str]:
    if figures.overlap <= _NO_OVERLAP:
        yield (
            "The reference and the target have almost no overlap: held-out rows are told apart "
            "nearly without error. Trust the sign of a log-ratio, but not its size, and do not use "
            "it as a weight. Look for a column that gives the side away, such as a date."
        )
        return
    n0, n1 = map(len, held_out)
    if figures.auc < 0.5 + _SURE * math.sqrt((n0 + n1 + 1) / (12 * n0 * n1)):
        yield (
            f"The model is no better than chance on held-out rows (AUC {figures.auc:.2f}). The "
            "target may not differ from the reference, or more rows are needed to see how."
        )
        return
    slope, error = _slope(held_out)
    if slope is not None and not _SLOPES[0] - _SURE * error < slope < _SLOPES[1] + _SURE * error:
        yield (
            f"Log-ratios are miscalibrated: on held-out rows they should be {slope:.2f} times as "
            "large. They still rank rows, but make poor weights. More rows or steps may help."
        )


def _overfit(figures: Diagnostics, held_out: LogRatios) -> Iterator[str]:
    loss, error = _log_loss(held_out)
    if loss - figures.training_log_loss > max(_OVERFIT_GAP, _SURE * error):
        yield (
            f"The model overfits: its log loss is {figures.training_log_loss:.2f} on training rows "
            f"and {loss:.2f} on held-out ones. Give it more rows or fewer columns."
        )
