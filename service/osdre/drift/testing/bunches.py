"""Texts that come in bunches of copies, as with retries. A bunch is one event, and not many."""

import numpy as np

from osdre.arrays import Ints
from osdre.stats.evidence import bonferroni_threshold
from osdre.tables.convert.text.words import Hashes


def copies(window: Hashes, reference: Hashes) -> tuple[Ints, Ints]:
    """From the rows' fingerprints: each side's rows that only repeat an earlier row of their bunch.

    A stock phrase is on both sides, and is no bunch. Neither is a fixed message that has come or
    gone, which stands clear of the bunches on both sides.
    """
    ours, theirs = _Bunches(window, reference), _Bunches(reference, window)
    return ours.copies(theirs), theirs.copies(ours)


class _Bunches:
    """The texts that one side has, and the other lacks."""

    def __init__(self, ours: Hashes, theirs: Hashes) -> None:
        texts, firsts, rows = np.unique(ours, return_index=True, return_counts=True)
        is_own = ~np.isin(texts, theirs) & (texts != 0)
        self._texts, self._firsts, self._rows = ours, firsts[is_own], rows[is_own]
        threshold = bonferroni_threshold(len(self._rows))
        # Each further copy is taken to be as likely as the first, by Laplace's rule of succession.
        again = (np.sum(self._rows > 1) + 1) / (len(self._rows) + 2)
        is_large = (self._rows - 1) * -np.log(again) > threshold
        # The rows of a stock phrase may all fall on one side by chance.
        is_one_sided = self._rows * np.log1p(len(theirs) / len(ours)) > threshold
        self._stands_out = is_large & is_one_sided
        self._has_long_tail = bool(self._stands_out.any() and is_large.sum() > 1)

    def copies(self, other: "_Bunches") -> Ints:
        is_message = self._stands_out & (not other._has_long_tail)
        bunches = self._firsts[(self._rows > 1) & ~is_message]
        is_copy = np.isin(self._texts, self._texts[bunches])
        is_copy[bunches] = False
        return np.flatnonzero(is_copy)
