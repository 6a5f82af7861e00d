"""Each column's share of a row's score: what the score would be with an ordinary cell there."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import softmax

from osdre.arrays import Floats
from osdre.model.manifest import Manifest

Run = Callable[[Floats], list[Floats]]
"""From rows to a graph's scores: first the log-ratio, and last the one that is to be explained."""

STAND_INS = 32
"""For each column. So a row's shares take up to this many scores for each of its columns."""
_CELLS = 1 << 21
"""Of the changed rows that are scored at once."""


@dataclass(frozen=True)
class StandIns:
    """Cells of the reference that stand for one column's distribution."""

    positions: list[int]
    cells: Floats
    """(stand-ins, positions). A list column has a position for each of its elements."""
    weights: Floats

    @classmethod
    def of(cls, reference: Floats, positions: list[int]) -> Self:
        """Every distinct cell if they are few, and otherwise evenly spaced ranks."""
        ranked = reference[:, positions][reference[:, positions[0]].argsort()]
        for cells in ranked, ranked[(2 * np.arange(STAND_INS) + 1) * len(ranked) // STAND_INS // 2]:
            differs = np.nan_to_num(cells[1:], nan=np.inf) != np.nan_to_num(cells[:-1], nan=np.inf)
            if len(starts := np.flatnonzero(np.r_[True, differs.any(axis=1)])) <= STAND_INS:
                break
        return cls(positions, cells[starts], np.diff(starts, append=len(cells)) / len(cells))

    def put_into(self, values: Floats) -> Floats:
        """Each row, once with each stand-in."""
        changed = np.repeat(values[:, None], len(self.cells), axis=1)
        changed[:, :, self.positions] = self.cells
        return changed.reshape(-1, values.shape[1])


class Explainer:
    """Gives each column the nats by which its cell moves a row's score from what is expected.

    A pair model's shares are of `log_ratio`, against the reference's cells. A reference-only
    model's are of `outlier_score`, against the cells that the rest of the row makes likely,
    so that a cell is also blamed for not fitting its row.

    With a score that `saturates`, one wild cell would hide the next. So a column's share is then
    taken with the row's other numbers brought into their ranges.
    """

    def __init__(
        self, manifest: Manifest, reference: Floats, run: Run, saturates: bool = False
    ) -> None:
        self._is_pair, self._run = manifest.kind == "pair", run
        self._columns = {name: StandIns.of(reference, own) for name, own in manifest.groups.items()}
        ranges = np.fmin.reduce(reference), np.fmax.reduce(reference)
        is_limited = saturates & manifest.numeric & ~np.isnan(ranges[0])
        self._ranges = np.where(is_limited, ranges, [[-np.inf], [np.inf]])

    def __call__(self, values: Floats, score: Floats) -> dict[str, Floats]:
        """`score` is the rows' `outlier_score`, or else their `log_ratio`."""
        shares = np.empty((len(self._columns), len(values)), np.float32)
        step = max(_CELLS // (STAND_INS * values.shape[1]), 1)
        for start in range(0, len(values), step):
            rows = slice(start, start + step)
            for share, column in zip(shares, self._columns.values(), strict=True):
                share[rows] = self._share(values[rows], score[rows], column)
        return dict(zip(self._columns, shares, strict=True))

    def _share(self, values: Floats, score: Floats, column: StandIns) -> Floats:
        tamed = values.clip(*self._ranges)
        tamed[:, column.positions] = values[:, column.positions]
        if not np.array_equal(tamed, values, equal_nan=True):
            score = self._run(tamed)[-1]
        outputs = self._run(column.put_into(tamed))
        scores = np.reshape(outputs, (len(outputs), len(values), -1))
        if self._is_pair:
            return np.asarray(score - scores[0] @ column.weights)
        # The log-ratio is over independent columns, so it tilts a cell toward the rest of its row.
        given_rest = softmax(scores[0] + np.log(column.weights), axis=1)
        return np.asarray(score - (given_rest * scores[-1]).sum(axis=1))
