"""The columns behind an alarm, from the few rows between the change and the alarm."""

import numpy as np
from scipy.special import rel_entr

from osdre.arrays import Floats, Ints
from osdre.drift.baseline import Baseline
from osdre.drift.result import ColumnDrift
from osdre.tables.schema import Schema

MAX_BLAMED = 10

_MARGIN = 5.5
"""Nats of evidence, beyond the log of the number of columns, that chance seldom reaches."""
_SHARE_OF_BEST = 0.4


def blame(baseline: Baseline, schema: Schema, values: Floats) -> list[ColumnDrift]:
    """The columns that moved most clearly, each with a rough KL."""
    reference, levels, rows = baseline.reference, baseline.encoder.levels, baseline.encoder(values)
    ours, theirs = (
        np.split(counts, levels.starts[1:-1])
        for counts in (levels.count(rows.levels), reference.counts)
    )
    kl = np.array(
        [_coarse_kl(*column) for column in zip(ours, theirs, levels.numeric, strict=True)]
    )
    ranked = np.argsort(-kl, kind="stable")[:MAX_BLAMED]
    chance = (np.log(len(kl)) + _MARGIN) / len(values)
    clear = ranked[kl[ranked] > max(chance, _SHARE_OF_BEST * kl.max())].tolist()
    blamed = clear or reference.most_changed_pair(baseline.features(rows)) or ranked[:1]
    return [ColumnDrift(name=schema.columns[i].name, kl=kl[i]) for i in blamed]


def _coarse_kl(window: Ints, reference: Ints, numeric: bool) -> float:
    """The largest KL of one yes-or-no question about a column, or of a move in its mean.

    A few rows cannot fill a histogram, but they can all fall on one side of a cut.
    """
    q, p = window / window.sum(), (reference + 0.5 / len(reference)) / (reference.sum() + 0.5)
    shift = 0.0
    if numeric:
        bins = np.arange(len(p) - 1)
        mean = np.average(bins, weights=p[:-1])
        variance = np.average((bins - mean) ** 2, weights=p[:-1]) + 1
        shift = (q[:-1] @ (bins - mean)) ** 2 / variance / 2
        q, p = _questions(q), _questions(p)
    return max(float(np.max(rel_entr(q, p) + rel_entr((1 - q).clip(0), 1 - p))), shift)


def _questions(shares: Floats) -> Floats:
    """The shares that are missing, below each cut, and within each distance of the middle."""
    bins, middle = shares[:-1], (len(shares) - 1) // 2
    below = bins.cumsum()
    within = below[middle:] - np.append(below[middle - 1 :: -1], 0)
    return np.concatenate([shares[-1:], below, within])
