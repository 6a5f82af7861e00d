"""Array types, ways to take some of many rows, and one to fill gaps."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Arrays = dict[str, NDArray[Any]]

_BLOCK_BYTES = 2**19
"""About half of a core's own cache."""
_LEAST_BLOCK_ROWS = 256
"""Fewer would not pay for Python's calls, nor for what a matrix product does to begin."""


def row_blocks(rows: int, row_bytes: int) -> list[slice]:
    """Parts of so many rows that stay in the cache, for work that reads each row several times."""
    size = max(_BLOCK_BYTES // max(row_bytes, 1), _LEAST_BLOCK_ROWS)
    return [slice(start, start + size) for start in range(0, rows, size)]


def strided(rows: Floats, most: int) -> Floats:
    """At most so many of the rows, evenly spaced."""
    return rows[:: math.ceil(len(rows) / most)]


def chosen(rows: int, most: int) -> Ints:
    """At most so many of the rows' places, in order. A stride could fall in step with a cycle."""
    if rows <= most:
        return np.arange(rows)
    return np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


def sampled(rows: Floats, most: int) -> Floats:
    """At most so many of the rows, chosen at random and always alike."""
    return rows if len(rows) <= most else rows[chosen(len(rows), most)]


def forward_filled(values: Floats) -> Floats:
    """Each NaN takes the last number before it, if there is one."""
    places = np.where(np.isnan(values), 0, np.arange(len(values)))
    return values[np.maximum.accumulate(places)]
