"""The columns that a model was trained on, and rows bound to them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Self

import numpy as np
import pyarrow as pa
from pydantic import BaseModel, Field

from osdre.arrays import Bools, Floats, Ints

UNSEEN = -1
"""The code of a category that is not in the schema."""

TimeUnit = Literal["seconds", "days", "months", "dates"]
"""Epoch seconds, a spreadsheet's day numbers such as 45322, months such as 202401, or real dates.

A spreadsheet may turn those dates into day numbers in a later table.
"""
Groups = Mapping[str, list[int]]


class Column(BaseModel, frozen=True):
    """One column that a model reads: a number, or a category from a fixed list."""

    name: str
    kind: Literal["numeric", "categorical"]
    categories: tuple[str, ...] = ()
    """Every category seen in training, most frequent first. Its position is its code."""
    part_of: str | None = Field(default=None, exclude_if=lambda name: name is None)
    """The list of which this is one element, or the text of which it is one measure."""
    measure: str | None = Field(default=None, exclude_if=lambda name: name is None)
    """Which measure of a text's shape this is."""
    is_literal: bool = Field(default=False, exclude_if=lambda flag: not flag)
    """Whether the reference wrote no gap as a word. Then a later `NA` is a new category."""

    @property
    def group(self) -> str:
        """The name of the user's column that this is, or is a part of."""
        return self.name if self.part_of is None else self.part_of


class _Grouping(NamedTuple):
    """The user's columns, and those of them that have parts."""

    groups: Groups
    lists: Groups
    texts: Groups


class Schema(BaseModel, frozen=True):
    """The columns that a model reads, in order, and what is known of the rows' order."""

    # Pydantic copies, compares and pickles __dict__ but not slots, so this cache cannot go stale.
    __slots__ = ("_grouped",)

    columns: tuple[Column, ...]
    table_order: tuple[str, ...] = Field(default=(), exclude_if=lambda names: not names)
    """The user's columns as the training table had them, if a text was not among the last."""
    left_out: tuple[str, ...] = ()
    """Columns of the training table that the model does not read."""
    time: str | None = None
    time_unit: TimeUnit | None = Field(default=None, exclude_if=lambda unit: unit is None)
    """What the reference's times count, where a few of them could pass for something else."""
    day_first: bool | None = Field(default=None, exclude_if=lambda order: order is None)
    """The order of dates such as 01/12/2024, if the reference showed it."""
    ordered: bool = False
    """Whether neighbouring rows may depend on each other. Always true with a time column."""
    by: tuple[str, ...] = Field(default=(), exclude_if=lambda names: not names)
    """Categorical columns, each of whose common values is judged apart as well."""
    given: tuple[str, ...] = Field(default=(), exclude_if=lambda names: not names)
    """The context: columns, or else parts of the calendar. Drift is of the others, given it."""
    id: str | None = Field(default=None, exclude_if=lambda name: name is None)
    label: str | None = Field(default=None, exclude_if=lambda name: name is None)
    predictions: tuple[str, ...] = Field(default=(), exclude_if=lambda names: not names)
    """The watched model's output: a number, the later class's probability, or each class's."""
    outputs: tuple[str, ...] = Field(default=(), exclude_if=lambda names: not names)
    """Every column that was given as its output, also where there is no label."""
    classes: tuple[str, ...] = Field(default=(), exclude_if=lambda labels: not labels)
    """The label's values, unless it is a number."""
    model_version: str | None = Field(default=None, exclude_if=lambda name: name is None)
    """The column that says which version of the watched model answered. It is no feature."""

    @property
    def answers(self) -> tuple[str, ...]:
        """The outputs, if they are of several versions and so are compared only within each."""
        return self.outputs if self.model_version else ()

    @property
    def in_roles(self) -> list[str]:
        """The columns that are read though they are no features."""
        return list(filter(None, [self.time, self.id, self.label, self.model_version]))

    @property
    def needs_times(self) -> bool:
        return any(name not in self.groups for name in self.given)

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def categorical_names(self) -> list[str]:
        return [column.name for column in self.columns if column.kind == "categorical"]

    @property
    def groups(self) -> Groups:
        """The columns as the user's table has them, each with its one position or its parts'."""
        return self._grouping().groups

    @property
    def groups_as_given(self) -> list[str]:
        """The names of `groups` in the order of the training table."""
        known = [name for name in self.table_order if name in self.groups]
        return list(dict.fromkeys([*known, *self.groups]))

    @property
    def lists(self) -> Groups:
        """The groups that are list columns. Each one's positions are consecutive."""
        return self._grouping().lists

    @property
    def texts(self) -> Groups:
        """The groups that are free text, each with the positions of its shape. They come last."""
        return self._grouping().texts

    def without_texts(self) -> Self:
        """What a network reads. The other columns keep their positions."""
        if not self.texts:
            return self
        columns = tuple(column for column in self.columns if column.measure is None)
        left_out = (*self.left_out, *self.texts)
        return self.model_copy(update={"columns": columns, "left_out": left_out})

    def _grouping(self) -> _Grouping:
        grouped: _Grouping | None = getattr(self, "_grouped", None)
        if grouped is None:
            groups: dict[str, list[int]] = {}
            for i, column in enumerate(self.columns):
                groups.setdefault(column.group, []).append(i)
            grouped = _Grouping(groups, lists := {}, texts := {})
            for name, own in groups.items():
                if self.columns[own[0]].measure is not None:
                    texts[name] = own
                elif self.columns[own[0]].part_of is not None:
                    lists[name] = own
            object.__setattr__(self, "_grouped", grouped)
        return grouped

    @property
    def numeric(self) -> Bools:
        """For each column, whether it holds numbers."""
        return np.array([column.kind == "numeric" for column in self.columns])

    def positions(self, kind: Literal["numeric", "categorical"]) -> list[int]:
        return [i for i, column in enumerate(self.columns) if column.kind == kind]


@dataclass(frozen=True)
class Rows:
    """A table in a schema's terms."""

    values: Floats
    """The graph's input: float64 (rows, columns), with category codes, and NaN for missing."""
    unseen: dict[str, list[str]] = field(default_factory=dict)
    """For each column that has any, its categories coded `UNSEEN`, the most frequent first."""
    times: Floats | None = None
    labels: Floats | None = None
    """Numbers, or places among the classes. NaN is unknown."""
    numbers: Ints | None = None
    """Where they lie in a stream."""
    texts: Mapping[str, pa.Array] = field(default_factory=dict)
    """The cells of each text column. Without them, only its shape in `values` is judged."""

    @property
    def places(self) -> Ints:
        return np.arange(len(self)) if self.numbers is None else self.numbers

    def take(self, rows: Ints | Bools | slice) -> "Rows":
        times, labels = (None if x is None else x[rows] for x in (self.times, self.labels))
        texts = {name: cells.take(np.arange(len(self))[rows]) for name, cells in self.texts.items()}
        return Rows(self.values[rows], self.unseen, times, labels, self.places[rows], texts)

    def __len__(self) -> int:
        return len(self.values)
