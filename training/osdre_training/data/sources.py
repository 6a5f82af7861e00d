"""The two ends of the path, as sources of encoded batches on the training device."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from osdre.arrays import Floats
from osdre_training.data.base import MISSING, Base
from osdre_training.data.encoding import Encoding
from osdre_training.data.holdout import MAX_HELD_OUT


@dataclass(frozen=True)
class Batch:
    """Encoded rows for one step of training."""

    exact: Tensor
    """Rows at which the log-ratio is wanted."""
    spread: Tensor
    """The same rows with their ties spread, since a path needs a density at each end."""


class Source(Protocol):
    """A distribution at one end of a path, from which encoded rows are drawn."""

    def draw(self, rows: int, generator: torch.Generator) -> Batch: ...

    def sample(self, generator: torch.Generator) -> Batch:
        """Rows to judge a model on, none of them twice."""


class Ties:
    """For each number, the stretch of the reference's ranks that a value is tied with."""

    def __init__(self, encoding: Encoding, reference: Floats) -> None:
        self._numbers = encoding.numbers
        self._sorted = [np.sort(x[~np.isnan(x)]) for x in reference.T[encoding.numbers]]

    def __call__(self, values: Floats) -> tuple[Floats, Floats]:
        """The middle and the length of each stretch in (0, 1). A gap ties with every value."""
        middle = np.full((len(values), len(self._numbers)), 0.5, dtype=np.float32)
        length = np.ones_like(middle)
        for i, ranked in enumerate(self._sorted):
            column = values[:, self._numbers[i]]
            present = ~np.isnan(column)
            low, high = (ranked.searchsorted(column[present], side) for side in ("left", "right"))
            middle[present, i] = (low + high + 1) / (2 * len(ranked) + 2)
            length[present, i] = np.maximum(high - low - 1, 0) / (len(ranked) + 1)
        return middle, length


class TableSource:
    """Rows of a table, drawn with replacement."""

    def __init__(
        self, values: Floats, encoding: Encoding, ties: Ties, device: torch.device, *, smooth: bool
    ) -> None:
        """With `smooth`, even the exact rows are spread: ties alone would tell them from a base."""
        self._encoded = torch.from_numpy(encoding(values)).to(device)
        self._middle, self._length = (torch.from_numpy(x).to(device) for x in ties(values))
        self._smooth = smooth

    def draw(self, rows: int, generator: torch.Generator) -> Batch:
        device = generator.device
        chosen = torch.randint(len(self._encoded), (rows,), generator=generator, device=device)
        return self._take(chosen, generator)

    def sample(self, generator: torch.Generator) -> Batch:
        order = torch.randperm(len(self._encoded), generator=generator, device=generator.device)
        return self._take(order[:MAX_HELD_OUT], generator)

    def _take(self, chosen: Tensor, generator: torch.Generator) -> Batch:
        exact, middle = self._encoded[chosen], self._middle[chosen]
        u = torch.rand(middle.shape, generator=generator, device=generator.device)
        rank = (middle + (u - 0.5) * self._length[chosen]).clamp(1e-6, 1 - 1e-6)
        spread = exact.clone()
        spread[:, : u.shape[1]] += torch.special.ndtri(rank) - torch.special.ndtri(middle)
        return Batch(spread if self._smooth else exact, spread)


class BaseSource:
    """Fresh draws from the base of a reference-only model."""

    def __init__(self, base: Base, encoding: Encoding, device: torch.device) -> None:
        self.numbers = len(encoding.numbers)
        columns = encoding.indicator_columns
        states = np.r_[encoding.category_codes, np.full(len(encoding.gap_columns), MISSING)]
        shares = np.exp(base.log_shares[base.offsets[columns] + states])
        # Each indicator owns a stretch of (0, 1), beside the others of its column.
        taken = np.zeros(len(base.sizes))
        starts = np.empty(len(columns))
        for i, (column, share) in enumerate(zip(columns, shares, strict=True)):
            starts[i] = taken[column]
            taken[column] += share
        self._starts, self._ends = torch.tensor(
            np.array([starts, starts + shares]), dtype=torch.float32, device=device
        )
        self._owners = torch.from_numpy(encoding.owners).to(device)
        self._columns = len(set(columns))
        self._reach = encoding.reach
        _, scores, flags = np.intersect1d(
            encoding.numbers, encoding.gap_columns, return_indices=True
        )
        flags += self.numbers + len(encoding.category_columns)
        self._gap_scores, self._gap_flags = torch.tensor(np.array([scores, flags]), device=device)

    def draw(self, rows: int, generator: torch.Generator) -> Batch:
        encoded = torch.cat([self._scores(rows, generator), self._states(rows, generator)], dim=1)
        return Batch(encoded, encoded)

    def sample(self, generator: torch.Generator) -> Batch:
        return self.draw(MAX_HELD_OUT, generator)

    def as_scored(self, drawn: Tensor) -> Tensor:
        """Draws as the encoding would give them: within its reach, and 0 for a missing number."""
        encoded = drawn.clamp(-self._reach, self._reach)
        encoded[:, self._gap_scores] *= 1 - encoded[:, self._gap_flags]
        return encoded

    def redraw_states(self, drawn: Tensor, size: float, generator: torch.Generator) -> Tensor:
        """A reversible step that keeps the base: a share `size` of the states is drawn anew."""
        scores, states = drawn.tensor_split([self.numbers], dim=1)
        chosen = self._uniforms(len(drawn), generator) < size
        states = torch.where(chosen, self._states(len(drawn), generator), states)
        return torch.cat([scores, states], dim=1)

    def _scores(self, rows: int, generator: torch.Generator) -> Tensor:
        return torch.randn(rows, self.numbers, generator=generator, device=generator.device)

    def _states(self, rows: int, generator: torch.Generator) -> Tensor:
        u = self._uniforms(rows, generator)
        return torch.logical_and(self._starts <= u, u < self._ends).float()

    def _uniforms(self, rows: int, generator: torch.Generator) -> Tensor:
        """(rows, indicators), of which a column's indicators share one."""
        u = torch.rand(rows, self._columns, generator=generator, device=generator.device)
        return u.index_select(1, self._owners)
