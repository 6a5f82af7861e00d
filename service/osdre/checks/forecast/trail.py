"""The last few windows beside their forecasts, since no one knows which share will break next."""

from collections.abc import Iterator

import numpy as np

from osdre.arrays import Arrays
from osdre.checks.check import Blobs
from osdre.checks.forecast.residuals import Residuals, angle
from osdre.profiles.counts import VOLUME
from osdre.snapshots.evidence import Reading
from osdre.tables.packing import pack, unpack

NAMES = [f"trail {number}" for number in range(48)]
_DEVIATIONS = 3
"""The half-width of the range that is called usual."""


class Trail:
    """A ring of windows among a monitor's blobs, so that each window writes only its own."""

    def __init__(self, shape: tuple[int, ...], blobs: Blobs) -> None:
        self._shape, self._blobs = shape, blobs
        self._last: Arrays = {}

    def add(self, number: int, row: int, time: float, window: Residuals) -> None:
        observed = np.where(window.counted.trials > 0, window.observed, np.nan)
        layers = np.array([observed, window.expected, window.spread], np.float32)
        self._last = {"place": np.array([row, time]), "layers": layers}
        self._blobs[NAMES[number % len(NAMES)]] = pack(self._last)

    def readings(self, cell: tuple[int, int], *, only_last: bool) -> list[Reading]:
        """One share in each window, beside its forecast and its usual range."""
        found = []
        for window in [self._last] if only_last else self._windows():
            observed, expected, spread = window["layers"].reshape(3, *self._shape)[:, *cell]
            margins = _DEVIATIONS * spread * np.array([-1, 1])
            if cell[1] == VOLUME:
                observed, expected = np.exp([observed, expected])
                low, high = (np.sqrt(expected) + margins).clip(0) ** 2
            else:
                low, high = np.sin((angle(expected) + margins).clip(0, np.pi / 2)) ** 2
            if not np.isnan(observed):
                row, time = window["place"]
                figures = float(observed), float(expected), float(low), float(high)
                found.append(Reading(int(row), float(time), *figures))
        return sorted(found)

    def _windows(self) -> Iterator[Arrays]:
        return filter(None, (unpack(self._blobs[name]) for name in NAMES))
