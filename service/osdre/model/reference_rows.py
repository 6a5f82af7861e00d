"""What a bundle keeps of its reference, and under which keys."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from osdre.arrays import Arrays, Bools, Floats
from osdre.model.manifest import FORMAT_VERSION
from osdre.tables.schema import Rows


class _Keys(NamedTuple):
    """The names of the reference's arrays in `arrays.npz`. A released format's never change."""

    values: str
    seen: str
    outcomes: str
    labels: str = "reference/labels"
    times: str = "reference/times"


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
    labels: Floats | None = None
    times: Floats | None = None
    """If the context has a part of the calendar."""

    @property
    def rows(self) -> Rows:
        return Rows(self.values, times=self.times)

    @classmethod
    def read(cls, arrays: Mapping[str, Any], format_version: int) -> Self:
        keys = _KEYS[format_version]
        return cls(arrays[keys.values], arrays[keys.seen], *map(arrays.get, keys[2:]))

    def arrays(self) -> Arrays:
        """In the present format."""
        arrays = zip(_KEYS[FORMAT_VERSION], vars(self).values(), strict=True)
        return {key: array for key, array in arrays if array is not None}
