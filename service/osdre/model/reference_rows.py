"""What a bundle keeps of its reference, and under which keys."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from osdre.arrays import Arrays, Bools, Floats
from osdre.model.manifest import FORMAT_VERSION


class _Keys(NamedTuple):
    """The names of the reference's arrays in `arrays.npz`. A released format's never change."""

    values: str
    seen: str
    outcomes: str


_KEYS = {
    # Format 1 also has a fitted calibration, under `drift/` and `detector/`, which is not read.
    1: _Keys("drift/values", "drift/seen", "outcomes"),
    2: _Keys("reference/values", "reference/seen", "reference/outcomes"),
}


@dataclass(frozen=True)
class ReferenceRows:
    """The rows that drift is measured from. Nothing here is fitted, so it outlives any method."""

    values: Floats
    """(rows, columns), coded as `Rows` are: in their order if that matters, or else shuffled."""
    seen: Bools
    """(categorical columns, codes): whether the whole reference, kept or not, has that category."""
    outcomes: Floats | None = None
    """(rows, the manifest's outcomes), with NaN where one is unknown."""

    @classmethod
    def read(cls, arrays: Mapping[str, Any], format_version: int) -> Self:
        keys = _KEYS[format_version]
        return cls(arrays[keys.values], arrays[keys.seen], arrays.get(keys.outcomes))

    def arrays(self) -> Arrays:
        """In the present format."""
        keys = _KEYS[FORMAT_VERSION]
        outcomes = {} if self.outcomes is None else {keys.outcomes: self.outcomes}
        return {keys.values: self.values, keys.seen: self.seen, **outcomes}
