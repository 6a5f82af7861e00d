"""What a bundle keeps of its reference, and under which keys."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

from osdre.arrays import Arrays, Bools, Floats
from osdre.tables.schema import Rows

_KEYS = {name: f"reference/{name}" for name in ("values", "seen", "outcomes", "labels", "times")}
"""The key in `arrays.npz` of each field. Saved bundles have these, so none may change."""


@dataclass(frozen=True)
class ReferenceRows:
    """The rows that drift is measured from. Nothing here is fitted, so it outlives any method."""

    values: Floats
    """(rows, columns), coded as `Rows` are: in their order if that matters, or else shuffled."""
    seen: Bools
    """(categorical columns, codes): whether the whole reference, kept or not, has that category."""
    outcomes: Floats | None = None
    """(rows, the manifest's outcomes), with NaN where one is unknown."""
    labels: Floats | None = None
    times: Floats | None = None
    """If the context has a part of the calendar."""

    @property
    def rows(self) -> Rows:
        return Rows(self.values, times=self.times)

    @classmethod
    def read(cls, array_at: Callable[[str], Any]) -> Self:
        """`array_at` gives the array under a key, or None."""
        return cls(**{name: array_at(key) for name, key in _KEYS.items()})

    def arrays(self) -> Arrays:
        return {_KEYS[name]: array for name, array in vars(self).items() if array is not None}
