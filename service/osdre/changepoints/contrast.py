"""How far apart the two segments beside a point are, in all and in each column."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from osdre.arrays import Bools, Floats, Ints
from osdre.changepoints.segment import component_rows
from osdre.drift.features import Encoded, Encoder, Features
from osdre.drift.levels import Levels
from osdre.drift.linear import effective_size
from osdre.drift.lists import ListReference
from osdre.drift.reference import Reference

_MAX_ROWS = 5000
_MAX_CELLS = 1_000_000
"""Of each side. More would hardly move a KL."""
_DEALS = 24
_SPREADS = 4
"""Beyond the √(2 ln columns) spreads of noise that the luckiest column reaches."""
_LIST_ERRORS = 3
"""Standard errors from which the KL of a whole list counts as a move."""


class Contrast(NamedTuple):
    kl: float
    columns: dict[int, float]
    """The KL of each column that moved, largest first."""


def contrast(
    before: Floats, after: Floats, numeric: Bools, lists: Collection[list[int]], block_rows: int
) -> Contrast:
    """KL(after ‖ before), less what two such sets of rows would show without a change."""
    rng = np.random.default_rng(0)
    most = min(_MAX_ROWS, _MAX_CELLS // len(numeric))
    first, second = (rng.permutation(len(side))[:most] for side in (before, after))
    # Principal components fit their own rows too well, so those take no part in the comparison.
    i, j = (min(len(side) // 4, component_rows(numeric) // 2) for side in (first, second))
    spare, first, second = np.r_[before[first[:i]], after[second[:j]]], first[i:], second[j:]
    encoder = Encoder.fit(before[first], numeric, spare, lists)
    earlier = encoder(before[first])
    features = Features.fit(earlier, encoder.levels, rng)
    reference = Reference(earlier, features, encoder.levels)
    window = encoder(after[second])
    phi = features(window)
    kl = reference.joint_kl(window, phi).kl

    # Blocks of both sides are dealt into two like hands, between which any KL is noise.
    both = encoder(np.r_[before[first], after[second]])
    blocks = [rows // min(block_rows, len(rows) // 2) for rows in (first, second)]
    hands = [np.concatenate([_deal(side, rng) for side in blocks]) for _ in range(_DEALS)]
    size = effective_size(len(first), len(second))
    joint_noise = 0.0
    if block_rows > 1:
        joint_noise = max(_joint_noise(both, hands[0], features, encoder.levels), 0) / size
    kl -= joint_noise
    noise = np.array([_column_noise(both.levels, hand, encoder.levels) for hand in hands])

    by_column = reference.column_kl(window)[0] - noise.mean(axis=0) / size
    spreads = by_column * size / np.maximum(noise.std(axis=0), 1)
    moved = np.flatnonzero(spreads > _SPREADS + np.sqrt(2 * np.log(len(numeric)))).tolist()
    for own in lists:
        whole = ListReference(encoder, reference.rows, own).kl(window)
        by_column[own] = np.maximum(by_column[own], min(whole.kl - joint_noise, kl))
        if whole.kl - joint_noise > _LIST_ERRORS * whole.error:
            moved.append(own[0])
    moved = moved or reference.most_changed_pair(phi) or [int(spreads.argmax())]
    columns = {i: max(float(by_column[i]), 0) for i in sorted(moved, key=lambda i: -by_column[i])}
    return Contrast(max(kl, *columns.values()), columns)


def _deal(blocks: Ints, rng: np.random.Generator) -> Bools:
    """The rows of a random half of the blocks."""
    kinds, block = np.unique(blocks, return_inverse=True)
    return np.asarray(rng.permutation(len(kinds))[block] % 2 == 1)


def _joint_noise(rows: Encoded, hand: Bools, features: Features, levels: Levels) -> float:
    """The KL between two hands, times their effective size."""
    ours, theirs = (rows.take(np.flatnonzero(side)) for side in (hand, ~hand))
    kl = Reference(theirs, features, levels).joint_kl(ours, features(ours)).kl
    return kl * effective_size(int(hand.sum()), int((~hand).sum()))


def _column_noise(cells: Ints, hand: Bools, levels: Levels) -> Floats:
    """The same for each column."""
    kl: Floats = levels.kl(levels.count(cells[hand]), levels.count(cells[~hand]))[0]
    return kl * effective_size(int(hand.sum()), int((~hand).sum()))
