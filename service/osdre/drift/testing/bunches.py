"""Texts that come in bunches of copies, as with retries. A bunch is one event, and not many."""

import numpy as np

from osdre.arrays import Ints
from osdre.tables.convert.text.words import Hashes

_BUNCHED = 1.5
"""Independent rows repeat a rare text by chance too, but stay under so many copies."""


def without_copies(window: Hashes, reference: Hashes) -> tuple[Ints, Ints] | None:
    """From the rows' fingerprints: each side's rows with one of each bunch, if there are bunches.

    They show on both sides, among the texts that the other side lacks. A stock phrase is on both
    sides, and a fixed message that is new makes a bunch on only one, so neither counts as one.
    """
    kept = []
    for ours, theirs in (window, reference), (reference, window):
        texts, firsts, rows = np.unique(ours, return_index=True, return_counts=True)
        is_own = ~np.isin(texts, theirs) & (texts != 0)
        # The copies of the average row's text, which is Kish's design effect.
        if rows[is_own] @ rows[is_own] <= _BUNCHED * rows[is_own].sum():
            return None
        is_kept = ~np.isin(ours, texts[is_own])
        is_kept[firsts] = True
        kept.append(np.flatnonzero(is_kept))
    return kept[0], kept[1]
