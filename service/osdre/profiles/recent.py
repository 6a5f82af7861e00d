"""A stream's latest rows, wherever they are: in the store, or in the batch at hand."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from osdre.arrays import Floats, chosen
from osdre.profiles.batch import Batch
from osdre.profiles.profiler import MAX_SAMPLE_CELLS
from osdre.tables import Schema

LOOK_BACK_ROWS = 1000
"""How far before an alarm its change is looked for. The longest memory has long forgotten them."""


@dataclass
class Recent:
    """Reads stretches of a stream, one stored part at a time. Rows that are gone are left out."""

    stored: Callable[[int, int], Iterable[Batch]]
    """Gives the rows from a first up to an end, in parts of any size."""
    first_new: int
    new: Callable[[int, int], Batch] = lambda start, end: Batch.empty()
    """Gives those from `first_new` on, which are not stored yet."""

    def whole(self, start: int, end: int) -> Batch:
        return Batch.join(list(self._parts(start, end)))

    def sample(self, start: int, end: int, schema: Schema) -> tuple[Batch, Floats]:
        """As many of a stretch's rows as fit in memory, and the times of all of them.

        Which rows are sampled depends only on the length of the stretch.
        """
        wanted = np.zeros(max(end - start, 0), bool)
        wanted[chosen(len(wanted), MAX_SAMPLE_CELLS // len(schema.columns))] = True
        parts, times = [], list[Floats]([np.empty(0)])
        for part in self._parts(start, end):
            parts.append(part.where(wanted[part.numbers - start]))
            times.append(part.times.copy())  # or it would hold the whole part in memory
        return Batch.join(parts), np.concatenate(times)

    def _parts(self, start: int, end: int) -> Iterator[Batch]:
        if start < min(end, self.first_new):
            yield from self.stored(start, min(end, self.first_new))
        if end > max(start, self.first_new):
            yield self.new(max(start, self.first_new), end)
