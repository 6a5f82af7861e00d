"""What the statistics need of some rows, in a size that does not grow with the rows."""

import io
from dataclasses import dataclass
from typing import Self

import numpy as np

from osdre.arrays import Arrays, Floats


@dataclass(frozen=True)
class Summary:
    """Named sums over rows. That of two sets of rows is the sum of theirs."""

    rows: int
    sums: Arrays

    def __add__(self, other: "Summary") -> "Summary":
        return Summary(self.rows + other.rows, {k: v + other.sums[k] for k, v in self.sums.items()})

    def __sub__(self, other: "Summary") -> "Summary":
        return Summary(self.rows - other.rows, {k: v - other.sums[k] for k, v in self.sums.items()})

    def mean(self, name: str) -> Floats:
        return np.asarray(self.sums[name] / self.rows)

    def pack(self) -> bytes:
        """As an .npz file. It has a meaning only beside the baseline that made it."""
        file = io.BytesIO()
        np.savez_compressed(file, allow_pickle=False, rows=self.rows, **self.sums)
        return file.getvalue()

    @classmethod
    def unpack(cls, content: bytes) -> Self:
        sums = dict(np.load(io.BytesIO(content), allow_pickle=False))
        return cls(int(sums.pop("rows")), sums)
