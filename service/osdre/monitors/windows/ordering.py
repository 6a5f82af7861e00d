"""Whether a batch is plainly out of order, and not just a stream with some strays in it."""

import numpy as np

from osdre.arrays import Floats, Ints
from osdre.monitors.windows.cutting import AGREEING_ROWS

_FAR_SHARE = 0.1
"""Of a batch. Sorting moves a few strays further than this, but the other rows by far less."""


def sorting(times: Floats, far: float) -> Ints | None:
    """The order in which to take the rows, unless it is the one that they came in.

    Rows are sorted if they are newest first, or if sorting moves most of them a long way. Those
    that a gap of `far` seconds parts are sorted each among their own places, so that a wrong clock
    stays where it struck. Rows without a time stay too.
    """
    if (times[1:] >= times[:-1]).all():
        return None
    places = np.flatnonzero(~np.isnan(times))
    known, order = times[places], np.arange(len(times))
    steps = np.diff(known)
    if (steps >= 0).all():
        return None
    if (steps <= 0).all() and (steps < 0).sum() > (steps < -far).sum():
        order[places] = places[::-1]
        return order
    rising = np.argsort(known, kind="stable")
    clocks = np.empty(len(known), int)
    clocks[rising] = np.r_[0, np.cumsum(np.diff(known[rising]) > far)]
    slots = np.argsort(clocks, kind="stable")
    moved = np.abs(rising - slots) > max(_FAR_SHARE * len(known), AGREEING_ROWS)
    if moved.mean() <= 0.5:
        return None
    order[places[slots]] = places[rising]
    return order
