"""The two ends for mutual information: rows as they are, and with their groups shuffled apart."""

from dataclasses import dataclass

import torch
from torch import Tensor

from osdre_training.data.holdout import MAX_HELD_OUT
from osdre_training.data.sources import Batch, Source, TableSource


class JointSource(TableSource):
    """The table's own rows, which keep the dependence between the two groups."""

    def in_order(self, generator: torch.Generator) -> Batch:
        return self._take(torch.arange(len(self._encoded)), generator)


@dataclass(frozen=True)
class ShuffledSource:
    """The product of the two marginals, paired afresh for each batch."""

    joint: Source
    in_y: Tensor
    """For each encoded column, whether it belongs to the second group."""

    def draw(self, rows: int, generator: torch.Generator) -> Batch:
        x, y = self.joint.draw(rows, generator), self.joint.draw(rows, generator)
        return Batch(self.join(x.exact, y.exact), self.join(x.spread, y.spread))

    def sample(self, generator: torch.Generator) -> Batch:
        """There are rows² pairs, so that even a small table seldom gives one twice."""
        return self.draw(MAX_HELD_OUT, generator)

    def join(self, x: Tensor, y: Tensor) -> Tensor:
        return torch.where(self.in_y, y, x)
