"""The clearest split of a sequence of blocks, and how often shuffled blocks show one as clear.

A split (start, cut, end) compares the mean features of the blocks on the two sides of its cut.
The splits lie on a grid that is as fine as they are short, so there are about as many as blocks.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from osdre.arrays import Floats, Ints
from osdre.stats.evidence import chi_square, satterthwaite
from osdre.stats.linear import FEATURE_LIMIT, ROUNDING
from osdre.stats.null import NullDistribution

_CUTS = 128
"""Splits of one length are packed more densely than two to a side while there are fewer."""
_HANDICAP = 1.25
"""Times the log of how short a split is. Short ones are many, and their sums have long tails."""
_DISTRUST = 1.5
"""On a variance taken from neighbours' differences, which leftover dependence makes too small."""
_SHUFFLES = (8, 24, 64, 160, 400)
"""The test stops at the first of these after which its verdict is plain."""
_PLAINLY_CHANCE = 4
"""Shuffles that matched the observed evidence."""
_PLAINLY_BELOW = 0.02
"""As a share of the level of the test."""


class Split(NamedTuple):
    """Two adjacent ranges, which meet at the cut."""

    start: int
    cut: int
    end: int


class Scan:
    """A scan statistic over splits of all lengths, with its permutation test."""

    def __init__(self, blocks: Floats, starts: Ints, shortest: int) -> None:
        """`starts` has each group's first feature, and a side has at least `shortest` blocks."""
        # One odd block would set the maximum of every shuffle, and hide all else.
        # Dependence widens a block's spread beyond 1. Rare features are not blown up to match.
        blocks = (blocks / np.maximum(blocks.std(axis=0), 1)).clip(-FEATURE_LIMIT, FEATURE_LIMIT)
        self._blocks = blocks - blocks.mean(axis=0, dtype=float).astype(np.float32)
        self._shortest = shortest
        self._sums = np.zeros((len(blocks) + 1, blocks.shape[1]), np.float32)
        self._starts, (self._means, self._freedom) = starts, satterthwaite(self._blocks, starts)
        self._splits = _splits(len(blocks), shortest)
        self._contrasts = _contrasts(self._splits, len(blocks))
        self._handicap = _HANDICAP * np.log(len(blocks) / np.diff(self._splits, axis=0).min(axis=0))
        self._energy = np.einsum("ij,ij->j", self._blocks, self._blocks)
        self._observed = self._scan(self._blocks)

    def clearest(self) -> tuple[int, int]:
        """The start and the end of the split with the most evidence."""
        start, _, end = self._splits[:, self._observed.argmax()]
        return int(start), int(end)

    def best_cut(self, start: int, end: int) -> tuple[Split, Floats]:
        """The best of all cuts between two blocks, and each feature's squared z-score there."""
        cuts = np.arange(start + self._shortest, end - self._shortest + 1)
        splits = np.array(np.broadcast_arrays(start, cuts, end))
        squares = self._squares(_contrasts(splits, len(self._blocks)), self._blocks)
        best = self._evidence(squares).argmax()
        return Split(start, int(cuts[best]), end), squares[best]

    def test(self, level: float, rng: np.random.Generator) -> tuple[float, int]:
        """The p-value of "no change anywhere", most exact near `level`, and the shuffles made."""
        observed, null = self._observed.max(), list[float]()
        for shuffles in _SHUFFLES:
            while len(null) < shuffles:
                null.append(self._scan(self._blocks[rng.permutation(len(self._blocks))]).max())
            matched = int(np.sum(np.array(null) >= observed - np.sqrt(ROUNDING)))
            if matched >= _PLAINLY_CHANCE and matched > 2 * level * len(null):
                return matched / shuffles, shuffles
            p_value = max(NullDistribution(np.array(null)).p_value(observed), matched / len(null))
            if p_value < _PLAINLY_BELOW * level and shuffles > _SHUFFLES[0]:
                break
        return p_value, shuffles

    def _scan(self, blocks: Floats) -> Floats:
        """The evidence for each split of the blocks in this order."""
        squares = self._squares(self._contrasts, blocks)
        # Many changes in a feature pass for its noise, but hardly widen the steps between blocks.
        steps = self._energy - np.einsum("ij,ij->j", blocks[1:], blocks[:-1])
        gain = self._energy / (_DISTRUST * steps + np.sqrt(ROUNDING))
        steady = (squares[:, gain > 1] * gain[gain > 1]).max(axis=1, initial=0)
        evidence = np.maximum(self._evidence(squares), steady / 2 - np.log(len(gain)))
        return np.asarray(evidence - self._handicap)

    def _squares(self, contrasts: csr_array, blocks: Floats) -> Floats:
        """(splits, features) squared z-scores."""
        np.cumsum(blocks, axis=0, out=self._sums[1:])
        z: Floats = contrasts @ self._sums
        return np.square(z, out=z)

    def _evidence(self, squares: Floats) -> Floats:
        """About −ln p of each split: by its best feature or its best group, whichever says more."""
        count = len(self._blocks)
        explained = np.minimum(squares.max(axis=1) / count, 1 - 0.1 / count)
        sparse = -(count - 2) / 2 * np.log1p(-explained) - np.log(squares.shape[1])
        ratios = np.add.reduceat(squares, self._starts, axis=1) / self._means
        dense = chi_square(ratios, self._freedom)
        return np.asarray(np.maximum(sparse, dense.max(axis=1)))


def _splits(count: int, shortest: int) -> Ints:
    """(3, splits): equal sides of each doubling length, and cuts of the whole sequence."""
    near_end = np.geomspace(shortest, count / 2, _CUTS // 4)
    cuts = np.r_[near_end, count - near_end, np.linspace(shortest, count - shortest, _CUTS)]
    found = [np.array(np.broadcast_arrays(0, np.unique(cuts.round().astype(int)), count))]
    side = shortest
    while 2 * side < count:
        cuts = np.arange(shortest, count - shortest + 1, max(min(side // 2, count // _CUTS), 1))
        found.append(np.array([cuts - side, cuts, cuts + side]).clip(0, count))
        side *= 2
    return np.hstack(found)


def _contrasts(splits: Ints, count: int) -> csr_array:
    """The matrix that takes cumulative sums to each split's standardised difference of means."""
    left, right = np.diff(splits, axis=0)
    weights = np.array([1 / left, -1 / left - 1 / right, 1 / right]) / np.sqrt(1 / left + 1 / right)
    entries = weights.T.ravel().astype(np.float32), splits.T.ravel(), 3 * np.arange(len(left) + 1)
    return csr_array(entries, shape=(len(left), count + 1))
