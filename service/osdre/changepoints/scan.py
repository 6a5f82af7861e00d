"""The clearest split of a sequence of blocks, and how often shuffled blocks show one as clear.

A split (start, cut, end) compares the mean features of the blocks on the two sides of its cut.
The splits lie on a grid that is as fine as they are short, so there are about as many as blocks.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from osdre.arrays import Floats, Ints

_BLOCK_LIMIT = 4
"""One odd block would otherwise set the maximum of every shuffle, and hide all else."""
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
_TAIL = 0.25
"""The share of the shuffles to which a curve is fitted, for p-values too small to count."""


class Split(NamedTuple):
    start: int
    cut: int
    end: int


class Scan:
    def __init__(self, blocks: Floats, groups: Ints, shortest: int) -> None:
        """`groups` numbers each feature's group, and a side has at least `shortest` blocks."""
        # Dependence widens a block's spread beyond 1. Rare features are not blown up to match.
        blocks = (blocks / np.maximum(blocks.std(axis=0), 1)).clip(-_BLOCK_LIMIT, _BLOCK_LIMIT)
        self._blocks = blocks - blocks.mean(axis=0, dtype=float).astype(np.float32)
        self._shortest = shortest
        self._sums = np.zeros((len(blocks) + 1, len(groups)), np.float32)
        self._to_means, self._freedom = _chi_squares(self._blocks, groups)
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
            matched = int(np.sum(np.array(null) >= observed - 1e-3))
            if matched >= _PLAINLY_CHANCE and matched > 2 * level * len(null):
                return matched / shuffles, shuffles
            p_value = max(_tail_share(np.array(null), observed), matched / len(null))
            if p_value < _PLAINLY_BELOW * level and shuffles > _SHUFFLES[0]:
                break
        return p_value, shuffles

    def _scan(self, blocks: Floats) -> Floats:
        """The evidence for each split of the blocks in this order."""
        squares = self._squares(self._contrasts, blocks)
        # Many changes in a feature pass for its noise, but hardly widen the steps between blocks.
        steps = self._energy - np.einsum("ij,ij->j", blocks[1:], blocks[:-1])
        gain = self._energy / (_DISTRUST * steps + 1e-3)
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
        ratio = np.maximum(squares @ self._to_means, 1)
        dense = self._freedom / 2 * (ratio - 1 - np.log(ratio))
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


def _chi_squares(blocks: Floats, groups: Ints) -> tuple[Floats, Floats]:
    """Satterthwaite's χ² for each group's sum of squares: weights to mean 1, and its freedom."""
    weights = np.zeros((len(groups), groups.max() + 1), np.float32)
    freedom = np.zeros(weights.shape[1], np.float32)
    for group in range(len(freedom)):
        own = blocks[:, groups == group]
        gram = (own.T @ own if own.shape[1] < len(own) else own @ own.T) / (len(own) - 1)
        # The 1 keeps a group that holds nothing but rare events from counting them as huge.
        total = max(float(np.trace(gram)), 1)
        weights[groups == group, group] = 1 / total
        freedom[group] = total**2 / max(float(np.sum(gram**2)), 1)
    return weights, freedom


def _tail_share(null: Floats, observed: float) -> float:
    """An exponential tail, averaged over the doubt in its rate, which makes it a Lomax curve."""
    seen = int(_TAIL * len(null))
    threshold, *tail = np.sort(null)[-seen - 1 :]
    excess = max(observed - threshold, 0) / max(np.sum(tail) - seen * threshold, 0.5 * seen)
    return float(_TAIL * (1 + excess) ** -seen)
