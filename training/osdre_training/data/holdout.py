"""Which rows are kept from training, to choose its best step and to judge the result."""

import numpy as np

from osdre.arrays import Bools, Floats, Ints

_SHARE = 0.15
_MIN_HELD_OUT = 15
MAX_HELD_OUT = 8192
"""Rows of one side. More would slow each check, and tell little more."""
_STRETCHES = 5
"""Held-out stretches of ordered rows: long, so that few rows border on a training row."""
_MAX_COPIES = 8
"""A row with more copies is a common value of a discrete table, and not a duplicate."""
_BY_CHANCE = 0.01
"""Nor is one of which independent columns would give this many copies, on average."""


def hold_out(sides: list[Floats], ordered: bool, rng: np.random.Generator) -> list[Bools]:
    """For each side, a mask of its held-out rows."""
    keys = [_stretch_keys(len(side)) for side in sides] if ordered else _twin_keys(sides, rng)
    masks = []
    for key in keys:
        mask = np.zeros(len(key), dtype=bool)
        count = int(np.clip(_SHARE * len(key), _MIN_HELD_OUT, MAX_HELD_OUT))
        mask[np.argsort(key, kind="stable")[:count]] = True
        masks.append(mask)
    return masks


def copies_of(rows: Floats) -> tuple[Ints, Ints]:
    """For each row, the place of the first that equals it, and the number that do."""
    rows = np.ascontiguousarray(rows)
    whole = rows.view(np.dtype((np.void, rows.strides[0]))).ravel()
    _, first, kind, count = np.unique(
        whole, return_index=True, return_inverse=True, return_counts=True
    )
    return first[kind], count[kind]


def originals(rows: Floats) -> Ints:
    """For each row, the place of the one that it duplicates, or else its own."""
    first, copies = copies_of(rows)
    is_duplicate = (copies > 1) & (copies <= _MAX_COPIES)
    if is_duplicate.any():
        expected = np.full(len(rows), float(len(rows)))
        for bits in rows.view(f"i{rows.itemsize}").T:  # integers sort faster than bytes
            _, kind, count = np.unique(bits, return_inverse=True, return_counts=True)
            expected *= count[kind] / len(rows)
        is_duplicate &= expected < _BY_CHANCE
    return np.where(is_duplicate, first, np.arange(len(rows)))


def _stretch_keys(rows: int) -> Floats:
    """Lowest at the middle of each equal part of the rows."""
    return np.abs((np.arange(rows) + 0.5) * _STRETCHES / rows % 1 - 0.5)


def _twin_keys(sides: list[Floats], rng: np.random.Generator) -> list[Floats]:
    """Random keys that copies of a row share, within a side and across sides.

    A held-out row with a twin in training is not held out. If the twin is on the other side, it
    even looks like evidence against whatever the network has learned.
    """
    places = originals(np.concatenate(sides))
    # A stream of their own, or rows that were generated from the same seed would be their keys.
    keys = rng.spawn(1)[0].random(len(places))[places]
    return np.split(keys, np.cumsum([len(side) for side in sides])[:-1])
