"""The row at which a change most likely came, given roughly where it lies."""

import numpy as np

from osdre.arrays import Floats, chosen
from osdre.changepoints.scan import Split
from osdre.changepoints.segment import EncodedSegment
from osdre.drift.features.components import WIDE
from osdre.stats.clusters import FIT_ROWS
from osdre.stats.linear import TINY
from osdre.stats.regression import LOGISTIC, Regression

_REACH = 200
"""How many blocks the exact row may lie from the best cut between blocks."""
_MAX_CORRELATION = 0.9
"""Nearer to 1, the largest jump between two rows would win wherever it lay."""


def place(
    segment: EncodedSegment, rough: Split, squares: Floats, margin: int, block: int, ordered: bool
) -> int:
    """The first row after the change: near the rough cut, and `margin` from its ends.

    A log-ratio of the two sides is fitted on the features whose squared z-scores stand out. The
    likelihood of a change at a row is then the sum of that log-ratio from there on. Rows within
    a `block` of the cut may be of either side, and are left out of the fit.
    """
    start, cut, end = rough
    bar = min(2 * np.log(len(squares)), squares.max() / 2)
    moved = np.argsort(-squares)[: min(np.sum(squares >= bar), WIDE)]
    before, after = (chosen(side - block + 1, FIT_ROWS) for side in (cut - start, end - cut))
    rows = np.r_[start + before, end - 1 - after]
    even = Regression.flat(LOGISTIC, 1.0 * (rows >= cut))
    fit = even.with_terms([segment.features(rows)[:, moved].T])
    slopes = np.resize(fit.coefficients[1:], len(moved))  # all 0, if the term was dropped

    first, last = max(start, cut - _REACH * block), min(end, cut + _REACH * block)
    parts = [phi[:, moved] @ slopes for _, phi in segment.chunks(first, last)]
    log_ratio = np.concatenate(parts) + fit.coefficients[0] - even.coefficients[0]
    likelihood = _likelihood(log_ratio, _correlation(log_ratio, cut - first) if ordered else 0)
    return first + margin + int(likelihood[margin : len(likelihood) - margin + 1].argmax())


def _likelihood(log_ratio: Floats, correlation: float) -> Floats:
    """Of a change at each row, up to scale, if the log-ratio is AR(1) around each side's mean.

    Where neighbours are alike, a jump between two of them says as much as many rows do.
    """
    jumps = np.diff(log_ratio, prepend=log_ratio[0])
    return np.asarray(log_ratio[::-1].cumsum()[::-1] + correlation / (1 - correlation) ** 2 * jumps)


def _correlation(series: Floats, cut: int) -> float:
    """Between neighbours, around the mean of each side."""
    centred = np.concatenate([side - side.mean() for side in np.split(series, [cut])])
    correlation = centred[1:] @ centred[:-1] / (centred @ centred + TINY)
    return float(np.clip(correlation, 0, _MAX_CORRELATION))
