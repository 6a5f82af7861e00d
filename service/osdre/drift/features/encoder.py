"""A table's values, encoded once for every statistic, estimator and regression."""

from dataclasses import dataclass

import numpy as np

from osdre.arrays import Floats, Ints
from osdre.drift.features.components import Components, clipped, wide_blocks
from osdre.drift.features.levels import Levels
from osdre.drift.features.phi import STEPS, LevelFeatures, NumberFeatures
from osdre.stats.clusters import FIT_ROWS
from osdre.stats.linear import Standardiser
from osdre.tables.convert.scores import NormalScores
from osdre.tables.schema import Schema

_HELD_OUT_SHARE = 0.25
"""Of a wide table's rows, for its principal components."""


@dataclass(frozen=True)
class EncodedRows:
    """Rows in the forms that drift reads. Each array is (rows, ·)."""

    levels: Ints
    scores: Floats
    """The normal score of each number, clipped, and 0 where it is missing."""
    coordinates: Floats
    """The scores, or in a wide table their principal components."""
    factors: Floats
    """Soft steps of the coordinates, and indicators: what may be multiplied in pairs."""
    phi: Floats
    """Standardised on the reference, and bounded."""

    def __len__(self) -> int:
        return len(self.levels)

    def __getitem__(self, rows: Ints | slice) -> "EncodedRows":
        return EncodedRows(*(part[rows] for part in vars(self).values()))


class Encoder:
    """Encodes rows by what it has learnt of a reference.

    Any fit suits its own rows better than new ones, and a null that was cut from those rows would
    take the difference for drift. So `reference` has them as they would be if they were new.
    """

    def __init__(self, values: Floats, schema: Schema) -> None:
        numeric = np.array(schema.positions("numeric"), int)
        blocks = wide_blocks(numeric, schema.lists.values())
        self.held_out = min(int(_HELD_OUT_SHARE * len(values)), FIT_ROWS // 2) if blocks else 0
        """So many of the first rows fit the components, and are no part of `reference`."""
        held_out, values = np.split(values, [self.held_out])
        self.numeric, self._scores = numeric, NormalScores.fit(values[:, numeric])
        self._constant = np.fmin.reduce(values[:, numeric]) == np.fmax.reduce(values[:, numeric])
        self.levels = Levels(values, schema.numeric)
        self._blocks = [Components(held_out, values, *block) for block in blocks]
        self._unreduced = ~np.isin(numeric, np.concatenate([[], *(own for own, _ in blocks)]))

        scores, parts = self._scored(values), [block.reference for block in self._blocks]
        levels, z = self.levels(values, scores, own=True), self._coordinates(scores, parts)
        self._of_numbers = NumberFeatures(z, clustered=not blocks)
        self._of_levels = LevelFeatures(self.levels, levels)
        groups = self._groups(levels, z, parts, own=True)
        self._standardise = Standardiser(np.hstack(list(groups.values())))
        self.reference = self._rows(levels, scores, z, groups)

        ends = np.cumsum([group.shape[1] for group in groups.values()])
        self.groups = dict(zip(groups, np.split(np.arange(ends[-1]), ends[:-1]), strict=True))
        """The places in Φ of each group of like features."""
        self.starts = np.array([own[0] for own in self.groups.values() if len(own)])
        firsts = [np.full(len(b.reference.T), b.columns[0]) for b in self._blocks]
        self.owners = np.concatenate([numeric[self._unreduced], *firsts])
        """The column of each coordinate. That of a component is the first of its block."""
        self.factor_owners = np.r_[np.tile(self.owners, len(STEPS)), self._of_levels.columns]
        self.reduced = np.array([block.columns[0] for block in self._blocks], int)
        """The first column of each block."""

    def __call__(self, values: Floats) -> EncodedRows:
        scores, parts = self._scored(values), [block(values) for block in self._blocks]
        levels, z = self.levels(values, scores), self._coordinates(scores, parts)
        return self._rows(levels, scores, z, self._groups(levels, z, parts))

    def _scored(self, values: Floats) -> Floats:
        scores = clipped(self._scores(values[:, self.numeric]))
        scores[:, self._constant] = scores[:, self._constant].round()  # float32's error is no move
        return scores

    def _coordinates(self, scores: Floats, parts: list[Floats]) -> Floats:
        return np.hstack([scores[:, self._unreduced], *parts]) if parts else scores

    def _groups(
        self, levels: Ints, z: Floats, parts: list[Floats], own: bool = False
    ) -> dict[str, Floats]:
        groups = self._of_numbers(z, own) | self._of_levels(levels)
        for block, part in zip(self._blocks, parts, strict=True):
            memberships = [z[:, :0], *block.memberships(part)]
            groups[f"clusters of {block.columns[0]}"] = np.hstack(memberships)
        return groups

    def _rows(
        self, levels: Ints, scores: Floats, z: Floats, groups: dict[str, Floats]
    ) -> EncodedRows:
        factors = np.hstack([groups["steps"], groups["indicators"]])
        phi = self._standardise(np.hstack(list(groups.values())))
        return EncodedRows(levels, scores, z, factors, phi)
