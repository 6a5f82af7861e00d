"""The log-ratio and the KL of a text column's words."""

import numpy as np
import scipy

from osdre.arrays import Floats, Ints
from osdre.stats.evidence import binomial, log_count_ratio
from osdre.stats.linear import TINY
from osdre.tables.convert.text.words import Terms

_UNTELLING = 2
"""A term with less evidence says nothing of the side that a row is from."""
_LEAST_BIN_ROWS, _WIDENING = 10, 2
"""Bins of scores widen from each end, since a new topic is a few rows with the highest."""


class WordRatio:
    """How much likelier each current row's terms are now than in the reference.

    A row's score adds up the evidence of its terms, from the counts of all other rows. So no row
    vouches for itself, and the KL between the two sides' scores is a lower bound on that
    between their texts, which is about 0 without a change.
    """

    def __init__(self, reference: Terms, current: Terms, counts: tuple[Ints, Ints]) -> None:
        """The terms are placed, and `counts` are each side's `TermPlaces.count`, without copies."""
        theirs, ours = counts
        share = ours[-1] / (ours[-1] + theirs[-1])
        sides = (
            _scores(reference, _weights(ours, theirs - 1, share)),
            _scores(current, _weights(ours - 1, theirs, share)),
        )
        are_filled = [np.diff(side.offsets) > 0 for side in (reference, current)]
        before, now = (side[own] for side, own in zip(sides, are_filled, strict=True))
        edges = _rising(_edges(np.r_[before, now]), before, now)
        was, has = _binned(edges, before, now)
        ratios = log_count_ratio(has, was) - log_count_ratio(len(now), len(before))
        self.kl = max(float(has @ ratios) / len(current), 0)
        self.at_current: Floats = ratios[edges.searchsorted(sides[1])] * are_filled[1]


def _weights(ours: Ints, theirs: Ints, share: float) -> Floats:
    """Of each term: above 0 if it has gained. The last place is no term."""
    weights = np.zeros(len(ours))
    at = np.flatnonzero(((ours > 1) | (theirs > 1 / share)) & (np.minimum(ours, theirs) >= 0))
    at = at[at < len(ours) - 1]
    totals = ours[at] + theirs[at]
    excess = (binomial(ours[at], totals, share) - _UNTELLING).clip(0)
    ratio = np.log((ours[at] + share) / (theirs[at] + 1 - share) * (1 - share) / share)
    weights[at] = excess * ratio
    return weights


def _scores(placed: Terms, weights: Floats) -> Floats:
    return np.asarray(np.bincount(placed.rows, weights[placed.hashes], len(placed)), float)


def _binned(edges: Floats, *sides: Floats) -> Ints:
    return np.array([np.bincount(edges.searchsorted(x), minlength=len(edges) + 1) for x in sides])


def _rising(edges: Floats, before: Floats, now: Floats) -> Floats:
    """Those edges at which the share of current rows rises, by isotonic regression.

    Leaving a row out moves its score away from its own side. That is no sign of a change.
    """
    was, has = _binned(edges, before, now)
    rows = was + has + TINY
    return np.asarray(
        edges[scipy.optimize.isotonic_regression(has / rows, weights=rows).blocks[1:-1] - 1]
    )


def _edges(scores: Floats) -> Floats:
    from_end = _LEAST_BIN_ROWS * _WIDENING ** np.arange(len(scores).bit_length())
    from_end = from_end[from_end < len(scores) / 2]
    return np.unique(np.sort(scores)[np.r_[from_end, -1 - from_end]])
