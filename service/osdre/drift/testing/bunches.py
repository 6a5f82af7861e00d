"""Texts that come in bunches of copies, as with retries. A bunch is one event, and not many."""

import numpy as np

from osdre.arrays import Ints
from osdre.schemas.naming import MIN_NAMED_ROWS
from osdre.stats.evidence import bonferroni_threshold
from osdre.tables.convert.text.words import Hashes


def copies(window: Hashes, reference: Hashes) -> tuple[Ints, Ints]:
    """From the rows' fingerprints: each side's rows that only repeat an earlier row of their bunch.

    A stock phrase is on both sides, and is no bunch. Neither is a fixed message that has come or
    gone, which has more rows than any bunch of the other side, and than its own side's would reach.
    """
    ours, theirs = _own_texts(window, reference), _own_texts(reference, window)
    return _copies(window, *ours, theirs[1]), _copies(reference, *theirs, ours[1])


def _own_texts(ours: Hashes, theirs: Hashes) -> tuple[Ints, Ints]:
    """Of each text that the other side lacks: its first row, and how many rows have it."""
    texts, firsts, rows = np.unique(ours, return_index=True, return_counts=True)
    is_own = ~np.isin(texts, theirs) & (texts != 0)
    return firsts[is_own], rows[is_own]


def _copies(texts: Hashes, firsts: Ints, rows: Ints, others: Ints) -> Ints:
    # Bunches are taken to be geometric: each copy is as likely as the first. Laplace's rule of
    # succession gives that chance.
    again = (np.sum(rows > 1) + 1) / (len(rows) + 2)
    usual = 1 + bonferroni_threshold(len(rows)) / -np.log(again)
    bunches = firsts[(rows > 1) & (rows <= max(usual, MIN_NAMED_ROWS, others.max(initial=0)))]
    is_copy = np.isin(texts, texts[bunches])
    is_copy[bunches] = False
    return np.flatnonzero(is_copy)
