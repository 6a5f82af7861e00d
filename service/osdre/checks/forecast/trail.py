"""The last few windows beside their forecasts, since no one knows which share will break next."""

from collections.abc import Callable, Iterator

import numpy as np

from osdre.arrays import Arrays
from osdre.checks.forecast.residuals import Surprise, angle
from osdre.profiles.counts import VOLUME
from osdre.tables.packing import pack, unpack

WINDOWS = 48
_DEVIATIONS = 3
"""The half-width of the range that is called usual."""


class Trail:
    """A ring of windows in a store of named blobs, so that each window writes only its own."""

    def __init__(self, shape: tuple[int, ...], stored: Callable[[str], bytes | None]) -> None:
        self._shape, self._stored = shape, stored
        self._new: dict[str, Arrays] = {}
        self._last: Arrays = {}

    def add(self, number: int, row: int, time: float, window: Surprise) -> None:
        observed = np.where(window.tally.trials > 0, window.observed, np.nan)
        layers = np.array([observed, window.expected, window.spread], np.float32)
        self._last = {"place": np.array([row, time]), "layers": layers}
        self._new[_key(number)] = self._last

    def readings(
        self, cell: tuple[int, int], *, only_last: bool
    ) -> list[tuple[int, float, float, float, float, float]]:
        """Each window's first row and time, what came, what was expected, and the usual range."""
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
                found.append((int(row), float(time), *figures))
        return sorted(found)

    def blobs(self) -> dict[str, bytes]:
        return {key: pack(window) for key, window in self._new.items()}

    def _windows(self) -> Iterator[Arrays]:
        keys = map(_key, range(WINDOWS))
        return filter(None, (self._new.get(key) or unpack(self._stored(key)) for key in keys))


def _key(number: int) -> str:
    return f"trail {number % WINDOWS}"
