"""The bound in bytes on the rows that a monitor keeps. A count of rows bounds no long text."""

import numpy as np
from pydantic import BaseModel

from osdre.arrays import Ints

MAX_KEPT_BYTES = 256 * 2**20
"""Room for the default 20,000 retained rows, with an embedding of 1,536 numbers in each."""
MAX_WINDOW_BYTES = MAX_KEPT_BYTES // 2
"""The open window's rows are never dropped, so it closes well within the bound."""
_BYTES_PER_RETAINED_ROW = 1024
"""Whoever asks to retain millions of rows gets room for so many ordinary ones."""
_STEP_BYTES = MAX_KEPT_BYTES // 32


class Footprint(BaseModel):
    """How the bytes of a stream's kept rows add up, to the nearest step."""

    steps: list[int] = []
    """The rows at which each further step of bytes was full, oldest first."""
    rest: int = 0
    """The bytes since the last of them."""
    first_row: int = 0
    """Rows before this one no longer fit within the bound."""

    def add(self, numbers: Ints, sizes: Ints, retain_rows: int) -> None:
        """Count the rows with those `numbers`, which have those `sizes`."""
        totals = self.rest + np.cumsum(sizes)
        full, self.rest = divmod(self.rest + int(sizes.sum()), _STEP_BYTES)
        ends = 1 + numbers[totals.searchsorted(_STEP_BYTES * np.arange(1, full + 1))]
        self.steps += ends.tolist()
        # The rest is under one step, and counts as a whole one.
        allowed = max(MAX_KEPT_BYTES, _BYTES_PER_RETAINED_ROW * retain_rows) // _STEP_BYTES - 1
        if len(self.steps) > allowed:
            self.first_row = self.steps[-allowed - 1]
            self.steps = self.steps[-allowed:]
