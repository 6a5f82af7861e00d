"""The columns behind an alarm, from the few rows between the change and the alarm."""

import numpy as np
from scipy.special import rel_entr

from osdre.arrays import Floats, Ints
from osdre.drift.baseline import Baseline
from osdre.drift.lists import group_names
from osdre.drift.window import list_kl
from osdre.schemas.drift import MIN_WINDOW_ROWS, ColumnDrift
from osdre.tables.schema import Schema

MAX_BLAMED = 10

_MARGIN = 5.5
"""Nats of evidence, beyond the log of the number of columns, that chance seldom reaches."""
_SHARE_OF_BEST = 0.4
_LIST_SPREADS = 3
"""By which the KL of a whole list has to pass its noise."""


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
    chance = (np.log(len(kl)) + _MARGIN) / len(values)
    is_clear = kl > chance
    for own in schema.lists.values() if len(values) >= MIN_WINDOW_ROWS else ():
        if whole := list_kl(baseline, own, rows, _LIST_SPREADS):
            kl[own], is_clear[own] = max(whole, kl[own].max()), True
    ranked = np.argsort(-kl, kind="stable")
    clear = ranked[is_clear[ranked] & (kl[ranked] > _SHARE_OF_BEST * kl.max())].tolist()
    blamed = clear or reference.most_changed_pair(baseline.features(rows)) or ranked[:1]
    groups = schema.groups
    names = group_names(blamed, schema)[:MAX_BLAMED]
    return [ColumnDrift(name=name, kl=kl[groups[name]].max()) for name in names]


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
