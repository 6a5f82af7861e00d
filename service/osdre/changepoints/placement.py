"""The row at which a change most likely came, given roughly where it lies."""

import numpy as np
from scipy.special import expit

from osdre.arrays import Bools, Floats, Ints
from osdre.changepoints.scan import Split
from osdre.changepoints.segment import Segment

_FIT_ROWS = 3000
"""Of each side."""
_MAX_FEATURES = 64
_RIDGE = 1.0
_NEWTON_STEPS = 8
_MAX_CORRELATION = 0.9
"""Nearer to 1, the largest jump between two rows would win wherever it lay."""


def place(
    segment: Segment, rough: Split, squares: Floats, margin: int, reach: int, ordered: bool
) -> int:
    """The first row after the change: within `reach` of the rough cut, and `margin` from its ends.

    A log-ratio of the two sides is fitted on the features whose squared z-scores stand out. The
    likelihood of a change at a row is then the sum of that log-ratio from there on.
    """
    start, cut, end = rough
    bar = min(2 * np.log(len(squares)), squares.max() / 2)
    moved = np.argsort(-squares)[: min(np.sum(squares >= bar), _MAX_FEATURES)]
    rows = np.r_[_spread(start, cut), _spread(cut, end)]
    weights = _log_ratio_weights(segment.features(rows)[:, moved], rows >= cut)

    first, last = max(start, cut - reach), min(end, cut + reach)
    parts = [phi[:, moved] @ weights[1:] for _, phi in segment.chunks(first, last)]
    log_ratio = np.concatenate(parts) + weights[0]
    likelihood = _likelihood(log_ratio, _correlation(log_ratio, cut - first) if ordered else 0)
    return first + margin + int(likelihood[margin : len(likelihood) - margin + 1].argmax())


def _spread(start: int, end: int) -> Ints:
    """Rows from all along a range. An even stride could fall in step with a cycle."""
    count = min(end - start, _FIT_ROWS)
    return start + np.random.default_rng(0).choice(end - start, count, replace=False)


def _log_ratio_weights(phi: Floats, after: Bools) -> Floats:
    """Logistic regression in which both sides weigh the same. The intercept comes first."""
    x = np.c_[np.ones(len(phi)), phi]
    sizes = np.bincount(after)
    share = sizes.min() / sizes[after.astype(int)]
    ridge = np.diag(np.r_[1e-3, np.full(phi.shape[1], _RIDGE)])
    weights = np.zeros(x.shape[1])
    for _ in range(_NEWTON_STEPS):
        p = expit(x @ weights)
        gradient = x.T @ (share * (after - p)) - ridge @ weights
        weights += np.linalg.solve((x.T * (share * p * (1 - p))) @ x + ridge, gradient)
    return weights


def _likelihood(log_ratio: Floats, correlation: float) -> Floats:
    """Of a change at each row, up to scale, if the log-ratio is AR(1) around each side's mean.

    Where neighbours are alike, a jump between two of them says as much as many rows do.
    """
    jumps = np.diff(log_ratio, prepend=log_ratio[0])
    return np.asarray(log_ratio[::-1].cumsum()[::-1] + correlation / (1 - correlation) ** 2 * jumps)


def _correlation(series: Floats, cut: int) -> float:
    """Between neighbours, around the mean of each side."""
    centred = np.concatenate([side - side.mean() for side in np.split(series, [cut])])
    correlation = centred[1:] @ centred[:-1] / (centred @ centred + 1e-12)
    return float(np.clip(correlation, 0, _MAX_CORRELATION))
