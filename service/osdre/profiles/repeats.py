"""Which rows have come before, as when a batch is sent twice."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from osdre.arrays import Bools, Floats

Hashes = NDArray[np.uint64]

_ONE_IN, _KEPT = 8, 4096
"""Of earlier windows only some rows are remembered: by their hash, so that repeats are too."""
REMEMBERED_ROWS = _ONE_IN * _KEPT


def repeated(values: Floats, times: Floats | None, recent: Hashes) -> tuple[Bools, Hashes]:
    """Which rows repeat one of this window or a `recent` one; and what is recent after them."""
    hashes = row_hashes(values if times is None else np.column_stack([values, times]))
    found = np.ones(len(hashes), bool)
    found[np.unique(hashes, return_index=True)[1]] = False
    kept = np.flatnonzero(~found & (hashes % _ONE_IN == 0))
    if len(kept) and len(recent):
        # Rows are sent again in runs, so each is taken to be like the last one that can be checked.
        nearest = (kept.searchsorted(np.arange(len(hashes)), "right") - 1).clip(0)
        known = np.sort(recent)
        found |= (known.take(known.searchsorted(hashes[kept]), mode="clip") == hashes[kept])[
            nearest
        ]
    return found, np.r_[recent, hashes[kept]][-_KEPT:]


def made_alike(values: Floats, reference: Floats, columns: Sequence[int]) -> Bools:
    """Which rows one of those `columns` no longer tells apart, as when it is emptied or stuck.

    Such a row has a value whose odds are over twice those in the reference, both its own and a
    typical value's. Rows that differ elsewhere must have it too, or copies have made it common.
    """
    found = np.zeros(len(values), bool)
    if not columns:
        return found
    distinct = np.unique(row_hashes(values), return_index=True)[1]
    for column in columns:
        cells = np.r_[values[:, column], reference[:, column]]
        known, codes = np.unique(cells, return_inverse=True)
        own, usual = codes[: len(values)], codes[len(values) :]
        shares = np.bincount(own, minlength=len(known)) / len(own)
        usual_shares = np.bincount(usual, minlength=len(known)) / len(usual)
        chance_of_a_tie = np.sum(usual_shares[~np.isnan(known)] ** 2)
        before = np.maximum(usual_shares, chance_of_a_tie)
        is_common = shares * (1 - before) > 2 * before * (1 - shares)
        is_shared = np.bincount(own[distinct], minlength=len(known)) > 1
        is_alone = values.shape[1] == 1
        found |= (is_common & (is_shared | is_alone))[own]
    return found


def chance_of_repeat(reference: Floats, without: Sequence[int]) -> float:
    """How often a row equals a remembered one by chance, if some columns tell nothing."""
    blinded = reference.copy()
    blinded[:, without] = 0
    share = 1 - len(np.unique(row_hashes(blinded))) / len(blinded)
    return float(among_remembered(np.array(share), len(blinded)))


def among_remembered(share: Floats, rows: int) -> Floats:
    """The `share` of repeats in so many rows, for a stream: it has more rows to be equal to."""
    return 1 - (1 - share) ** max(2 * REMEMBERED_ROWS / rows, 1)


def share_of_tied_times(values: Floats, times: Floats) -> float:
    """Among distinct rows, the share whose time does not tell them apart, as a date does not."""
    distinct = np.unique(row_hashes(np.column_stack([values, times])), return_index=True)[1]
    return 1 - len(np.unique(times[distinct])) / len(distinct)


def row_hashes(values: Floats) -> Hashes:
    """Multilinear hashing (Carter and Wegman, 1979) of each row's bits."""
    if not np.isfinite(values).all():
        values = np.nan_to_num(values, nan=np.inf)
    words = np.add(values, 0.0, order="C").view(np.uint32)  # -0 is 0
    hashes: Hashes = np.einsum("ij,j->i", words, _keys(words.shape[1]), dtype=np.uint64)
    turned = (hashes >> 32) | (hashes << 32)  # the low bits of such a sum are the worst
    return np.asarray(turned, np.uint64)


@cache
def _keys(words: int) -> Hashes:
    return np.asarray(np.random.PCG64(0).random_raw(words), np.uint64)
