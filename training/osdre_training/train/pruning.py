"""Dropping the features that a trained network can do without, which makes its graph faster."""

import copy
from collections.abc import Callable

from osdre_training.method.network import Network

_WAVE_MARGINS = (32, 16, 8, 4, 2)
_TOLERANCE = 0.02
"""Of the held-out loss. It is about a hundredth of a nat, well within the noise of a training."""


def pruned(network: Network, held_out_loss: Callable[[Network], float]) -> Network:
    """Without its idle features, and without as many faint waves as held-out rows do not miss.

    A wave is the dearest feature to serve, and the penalty leaves most of them small but alive.
    """
    network.switch_off_idle()
    if network.waves:
        most = held_out_loss(network) + _TOLERANCE
        for margin in _WAVE_MARGINS:
            (leaner := copy.deepcopy(network)).switch_off_idle(margin)
            if held_out_loss(leaner) <= most:
                return leaner
    return network
