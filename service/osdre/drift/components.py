"""Principal components of a wide table, taken within each list column and not across them."""

from collections.abc import Sequence

import numpy as np

from osdre.arrays import Bools, Floats, Ints
from osdre.drift.linear import principal_axes

WIDE = 64
"""With more numeric columns than this, features are built on principal components."""

_COMPONENTS = 32
_LIST_COMPONENTS = 96
"""Shared by all the lists. Each component costs five features, and a window their cube."""


def block_axes(spare: Floats, lists: Sequence[Ints]) -> Floats:
    """(columns, components), orthonormal. Each component lies within one list, or outside all.

    A few ordinary columns stay as they are: among hundreds of others they would not be heard.
    """
    ordinary = np.setdiff1d(np.arange(spare.shape[1]), np.concatenate([[], *lists]))
    share = int(np.clip(_LIST_COMPONENTS // max(len(lists), 1), 1, _COMPONENTS))
    blocks = [(ordinary, _COMPONENTS if len(ordinary) > WIDE else WIDE)]
    parts = []
    for own, most in blocks + [(own, share) for own in lists]:
        within = np.eye(len(own)) if len(own) <= most else principal_axes(spare[:, own], most)
        parts.append(np.zeros((spare.shape[1], within.shape[1]), np.float32))
        parts[-1][own] = within
    return np.hstack(parts)


def reduced_blocks(axes: Floats) -> list[Ints]:
    """The components of each block that has fewer of them than it has columns."""
    support = (axes != 0).astype(np.float32)
    mixed = np.flatnonzero(support.sum(axis=0) > 1)
    if not len(mixed):
        return []
    first = (support[:, mixed].T @ support[:, mixed] > 0).argmax(axis=0)
    return [mixed[first == block] for block in np.unique(first)]


def unreduced_columns(axes: Floats) -> Bools:
    """Those that are components themselves."""
    return np.asarray(axes[:, np.count_nonzero(axes, axis=0) == 1].any(axis=1))
