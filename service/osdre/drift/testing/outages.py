"""Stretches of an ordered reference in which a column was plainly broken.

One of them would make anything that is less odd pass for normal.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from osdre.drift.features.encoder import Encoder
from osdre.drift.testing.battery import Battery
from osdre.drift.testing.marginal import Histogram, Missingness, Spike
from osdre.schemas.drift import MIN_WINDOW_ROWS

_BLOCKS = 40
_CONTRAST = 4
"""An outage is this many times as far from the rest as any other stretch is, and as much shorter
than the reference. What comes back, or comes on gradually, is a season."""


class Outage(NamedTuple):
    """Rows from `start` up to `end`, in which a column was at least a nat from its usual self."""

    column: int
    start: int
    end: int


def find_outages(encoder: Encoder) -> list[Outage]:
    # A slow column can swing far by itself, so how far it has moved is left out.
    battery, rows = Battery(encoder, (Histogram, Missingness, Spike)), encoder.reference
    count = min(_BLOCKS, len(rows) // MIN_WINDOW_ROWS)
    if count < 2 * _CONTRAST:
        return []
    total, edges = battery.summarise(rows), np.arange(count + 1) * len(rows) // count
    parts = (battery.summarise(rows[start:end]) for start, end in pairwise(edges))
    kl = np.array([battery.compare(part, total - part).kl for part in parts])
    found = {}
    for component in np.flatnonzero(kl.max(axis=0) > 1):
        own = kl[:, component]
        odd = np.flatnonzero(own > own.max() / 2)
        # The blocks on both sides may hold a part of it.
        first, last = max(odd[0] - 1, 0), min(odd[-1] + 2, count)
        is_one_stretch = len(odd) == odd[-1] + 1 - odd[0] <= count / _CONTRAST
        has_ended = odd[-1] + 1 < count  # or it may be how things are now
        others = np.r_[0, own[:first], own[last:]].max()
        if is_one_stretch and has_ended and own.max() > _CONTRAST * others:
            found[int(battery.columns[component])] = int(edges[first]), int(edges[last])
    return [Outage(column, *span) for column, span in found.items()]
