"""Dropping the features that a trained density can do without, which makes its graph faster."""

import copy
from collections.abc import Callable

from osdre_training.method.network import Network

_MARGINS = (32, 16, 8, 4, 2)
_TOLERANCE = 0.02
"""Of the held-out loss. It is little to a density, but too much for a ratio of two tables."""


def pruned(network: Network, held_out_loss: Callable[[Network], float]) -> Network:
    """The network without as many of its faintest steps and waves as held-out rows do not miss.

    The penalty leaves most of them small but alive, and each costs as much to serve as any other.
    """
    most = held_out_loss(network) + _TOLERANCE
    for margin in _MARGINS:
        (leaner := copy.deepcopy(network)).switch_off_idle(margin)
        if held_out_loss(leaner) <= most:
            return leaner
    return network
