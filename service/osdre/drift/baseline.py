"""All that drift knows of a reference. It is fitted from the rows alone, each part at first use."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from osdre.arrays import Floats, Ints
from osdre.drift.divergence.design import ReferenceDesign
from osdre.drift.divergence.joint import JointDivergence, ListDivergence
from osdre.drift.divergence.remainder import RemainderDivergence
from osdre.drift.features.encoder import EncodedRows, Encoder
from osdre.drift.testing.battery import Battery
from osdre.drift.testing.calibration import (
    MIN_STRETCHES,
    WINDOWS,
    Calibration,
    Noise,
    longest_window,
    null_windows,
)
from osdre.drift.testing.outages import find_outages
from osdre.drift.testing.summary import Summary
from osdre.drift.testing.words import LEAST_ROWS
from osdre.schemas.drift import MIN_WINDOW_ROWS
from osdre.tables.convert.text.vocabulary import Vocabulary
from osdre.tables.messages import quoted
from osdre.tables.schema import Schema

_MAX_ROWS, _MAX_CELLS = 50_000, 20_000_000
"""Past these a table is sampled: more would cost memory, and hardly move a result."""


class Null(NamedTuple):
    """What windows of about one size show without drift."""

    test: Calibration
    joint: Noise
    remainders: list[Noise]
    """Of each wide block."""


class Baseline:
    """A reference, ready for windows to be compared with it."""

    def __init__(
        self,
        values: Floats,
        schema: Schema,
        windows: int = WINDOWS,
        words: Mapping[str, Vocabulary] | None = None,
    ) -> None:
        """`values` are as `sample_rows` picks them. The null of a size takes so many `windows`.

        `words` are those of the same rows. Without them, a text is judged by its shape alone.
        """
        self._words = words or {}
        self.schema, self._windows, self._given = schema, windows, len(values)
        self._fit(values, np.arange(len(values)))
        self._outages = []
        if schema.ordered:
            for column, start, end in find_outages(self.encoder):
                self._outages.append((schema.columns[column].group, self.kept[start:end]))
        if self._outages:
            broken = np.concatenate([rows for _, rows in self._outages])
            whole = np.setdiff1d(np.arange(len(values)), broken)
            if len(whole) > len(values) / 2:  # or being broken is what is normal here
                self._fit(values, whole)
            else:
                self._outages.clear()
        self._nulls: dict[float, Null] = {}
        self._sorted: dict[int, Floats] = {}

    def _fit(self, values: Floats, rows: Ints) -> None:
        self.values = values
        """All that were given."""
        words = self._words
        if len(rows) < len(values):
            values, words = values[rows], {name: own.take(rows) for name, own in words.items()}
        self.encoder = Encoder(values, self.schema, words)
        self.kept = rows[self.encoder.held_out :]
        """Where the encoder's reference rows lie among those that were given."""
        self.battery = Battery(self.encoder)
        self.summary = self.battery.summarise(self.encoder.reference)

    def __len__(self) -> int:
        return len(self.kept)

    @property
    def longest_window(self) -> int:
        return longest_window(len(self), self.schema.ordered)

    def null(self, rows: int) -> Null:
        """It is found when it is first asked for."""
        if (size := null_size(rows, self.longest_window)) not in self._nulls:
            windows = null_windows(len(self), size, self._windows, self.schema.ordered)
            test = Calibration(*self._of_null, windows)
            if self.encoder.blocks and not self.schema.ordered:
                # So many features need most of the rows, or the rest would add noise of its own.
                short = min(size, len(self) / MIN_STRETCHES)
                windows = null_windows(len(self), short, self._windows, ordered=False)
            remainders = [each.noise(windows) for each in self.remainders]
            self._nulls[size] = Null(test, self.divergence.noise(windows), remainders)
        return self._nulls[size]

    @cached_property
    def _of_null(self) -> tuple[Battery, EncodedRows, Summary]:
        """A term that is too rare to count in the reference counts in no part of it either."""
        if not self.encoder.terms:
            return self.battery, self.encoder.reference, self.summary
        battery = Battery(encoder := self.encoder.of_common_terms(LEAST_ROWS))
        return battery, encoder.reference, battery.summarise(encoder.reference)

    @cached_property
    def divergence(self) -> JointDivergence:
        encoder = self.encoder
        # A text's measures are mostly flags and zeros, which normals misjudge as they do codes.
        is_rough = encoder.levels.coded | [bool(each.measure) for each in self.schema.columns]
        smooth = ~is_rough[encoder.owners] | np.isin(encoder.owners, encoder.reduced)
        return JointDivergence(encoder.reference.phi, encoder.reference.coordinates, smooth)

    @cached_property
    def remainders(self) -> list[RemainderDivergence]:
        """Of each wide block."""
        rows, blocks = self.encoder.reference, self.encoder.blocks
        return [RemainderDivergence(rows.phi, rows.remainder[:, each.remainder]) for each in blocks]

    @cached_property
    def lists(self) -> dict[str, ListDivergence]:
        z, owners = self.encoder.reference.coordinates, self.encoder.owners
        lists = self.schema.lists.items()
        return {
            name: ListDivergence(z, np.flatnonzero(np.isin(owners, own))) for name, own in lists
        }

    @cached_property
    def design(self) -> ReferenceDesign:
        return ReferenceDesign(self.encoder)

    def sorted_column(self, column: int, among: Ints | None = None) -> Floats:
        """Of all rows, or `among` some. Missing values are last."""
        if among is not None:
            return np.sort(self.values[self.kept[among], column])
        if column not in self._sorted:
            self._sorted[column] = np.sort(self.values[self.kept, column])
        return self._sorted[column]

    def sample(self, most: int, among: Ints | None = None) -> Floats:
        """Some of the rows' values, evenly spaced."""
        rows = self.kept if among is None else self.kept[among]
        return self.values[rows[:: math.ceil(len(rows) / most)]]

    def warnings(self) -> list[str]:
        """Why this reference is a poor one to measure drift from."""
        found = [
            f"column {quoted(name)} is unlike its usual self in rows {rows[0]:,} to {rows[-1]:,} "
            f"of the {self._given:,} that the model keeps, as after an outage; drift is measured "
            "from the other rows"
            for name, rows in dict(self._outages).items()
        ]
        if self.schema.ordered:
            windows = null_windows(len(self), self.longest_window, self._windows, ordered=True)
            if (swing := self.divergence.noise(windows).mean / self.longest_window) > 1:
                found.append(
                    f"a long stretch of the reference differs from the rest by {swing:.1f} nats on "
                    "average, so smaller drift will pass for normal; give it several turns of each "
                    "cycle, or --ignore the columns that follow the calendar"
                )
        return found


def null_size(rows: int, longest: int) -> float:
    """Windows within a factor of √2 share a null."""
    return min(2 ** (math.ceil(2 * math.log2(max(rows, MIN_WINDOW_ROWS))) / 2), float(longest))


def sample_rows(
    values: Floats, ordered: bool, rng: np.random.Generator, most: int | None = None
) -> Ints:
    """As many rows as are worth keeping: at random, or as stretches spread over the whole span."""
    rows, kept = len(values), min(most_rows(values), most or len(values))
    if not ordered:
        return rng.permutation(rows)[:kept]
    if kept == rows:
        return np.arange(rows)
    length = kept // MIN_STRETCHES
    starts = np.linspace(0, rows - length, MIN_STRETCHES).astype(int)
    return np.ravel(starts[:, None] + np.arange(length))


def most_rows(values: Floats) -> int:
    return min(len(values), _MAX_ROWS, _MAX_CELLS // values.shape[1])
