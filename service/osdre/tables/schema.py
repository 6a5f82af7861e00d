"""The columns that a model was trained on, and rows bound to them."""

from dataclasses import dataclass, field
from typing import Literal

from pydantic import BaseModel, Field

from osdre.arrays import Floats

UNSEEN = -1
"""The code of a category that is not in the schema."""


class Column(BaseModel, frozen=True):
    name: str
    kind: Literal["numeric", "categorical"]
    categories: tuple[str, ...] = ()
    """Every category seen in training, most frequent first. Its position is its code."""
    part_of: str | None = Field(default=None, exclude_if=lambda name: name is None)
    """The list column of which this is one element."""

    @property
    def group(self) -> str:
        """The name of the user's column that this is, or is an element of."""
        return self.name if self.part_of is None else self.part_of


class Schema(BaseModel, frozen=True):
    columns: tuple[Column, ...]
    left_out: tuple[str, ...] = ()
    """Columns of the training table that the model does not read."""
    time: str | None = None
    ordered: bool = False
    """Whether neighbouring rows may depend on each other. Always true with a time column."""

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def groups(self) -> dict[str, list[int]]:
        """The columns as the user's table has them, each with its one position or its elements'."""
        groups: dict[str, list[int]] = {}
        for i, column in enumerate(self.columns):
            groups.setdefault(column.group, []).append(i)
        return groups

    @property
    def lists(self) -> dict[str, list[int]]:
        """The groups that are list columns. Each one's positions are consecutive."""
        groups = self.groups.items()
        return {name: own for name, own in groups if self.columns[own[0]].part_of is not None}

    def positions(self, kind: Literal["numeric", "categorical"]) -> list[int]:
        return [i for i, column in enumerate(self.columns) if column.kind == kind]


@dataclass(frozen=True)
class Rows:
    """A table in a schema's terms."""

    values: Floats
    """The graph's input: float64 (rows, columns), with category codes, and NaN for missing."""
    unseen: dict[str, list[str]] = field(default_factory=dict)
    """For each column that has any, the most frequent few of its categories coded `UNSEEN`."""

    def __len__(self) -> int:
        return len(self.values)
