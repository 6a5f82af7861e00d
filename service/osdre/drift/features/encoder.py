"""A table's values, encoded once for every statistic, estimator and regression."""

from collections.abc import Iterator, Mapping
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from osdre.arrays import Floats, Ints, row_blocks
from osdre.drift.features.components import Components, Projection, wide_blocks
from osdre.drift.features.levels import Levels
from osdre.drift.features.phi import STEPS, LevelFeatures, NumberFeatures
from osdre.drift.features.scores import BoundedScores
from osdre.drift.features.terms import TermPlaces
from osdre.stats.clusters import FIT_ROWS
from osdre.stats.linear import Standardiser
from osdre.tables.convert.text.vocabulary import Vocabulary
from osdre.tables.convert.text.words import Terms
from osdre.tables.schema import Schema

_HELD_OUT_SHARE = 0.25
"""Of a wide table's rows, for its principal components."""
_FEW_BLOCKS = 4
"""Up to so many, the copy that joins blocks of rows costs more than the cache saves."""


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
    remainder: Floats
    """In a wide table, the direction of what each block's components omit."""
    terms: Mapping[str, Terms] = field(default_factory=dict)
    """Of each text column whose cells are known, with places for hashes."""

    @property
    def _arrays(self) -> list[Any]:
        return [self.levels, self.scores, self.coordinates, self.factors, self.phi, self.remainder]

    def __len__(self) -> int:
        return len(self.levels)

    def __getitem__(self, rows: Ints | slice) -> "EncodedRows":
        terms = {name: own.take(rows) for name, own in self.terms.items()}
        return replace(EncodedRows(*(part[rows] for part in self._arrays)), terms=terms)

    def __setitem__(self, rows: slice, other: "EncodedRows") -> None:
        for ours, theirs in zip(self._arrays, other._arrays, strict=True):
            ours[rows] = theirs

    def empty_like(self, rows: int) -> "EncodedRows":
        """Room for so many rows of the same encoder."""
        parts: list[Any] = [np.empty((rows, part.shape[1]), part.dtype) for part in self._arrays]
        return EncodedRows(*parts)


class Block(NamedTuple):
    """A wide block, and its places in encoded rows."""

    components: Components
    column: int
    """The first of its list, or -1 for ordinary columns, none of which stands for them all."""
    coordinates: Ints
    clusters: Ints
    """In Φ."""
    remainder: slice


class Encoder:
    """Encodes rows by what it has learnt of a reference.

    Any fit suits its own rows better than new ones, and a null that was cut from those rows would
    take the difference for drift. So `reference` has them as they would be if they were new.
    """

    def __init__(
        self, values: Floats, schema: Schema, words: Mapping[str, Vocabulary] | None = None
    ) -> None:
        """`words` are of the same rows as `values`. Without them, a text is only its shape."""
        numeric = np.array(schema.positions("numeric"), int)
        blocks = wide_blocks(numeric, schema.lists.values())
        self.held_out = min(int(_HELD_OUT_SHARE * len(values)), FIT_ROWS // 2) if blocks else 0
        """So many of the first rows fit the components, and are no part of `reference`."""
        held_out, values = np.split(values, [self.held_out])
        self._set_aside = held_out
        self.numeric, self._scores = numeric, BoundedScores(values[:, numeric])
        self.levels = Levels(values, schema.numeric, schema.ordered)
        self._components = [
            Components(held_out, values, *block, schema.ordered) for block in blocks
        ]
        self._unreduced = ~np.isin(numeric, np.concatenate([[], *(own for own, _ in blocks)]))

        scores, parts = self._scored(values), [each.reference for each in self._components]
        levels, z = self.levels(values, scores, own=True), self._coordinates(scores, parts)
        self._of_numbers = NumberFeatures(z, clustered=not blocks)
        self._of_levels = LevelFeatures(self.levels, levels)
        groups = self._groups(levels, z, parts, own=True)
        self._standardise = Standardiser(np.hstack(list(groups.values())))
        self.terms = {
            name: TermPlaces(own.take(slice(self.held_out, None)), schema.texts[name][0])
            for name, own in (words or {}).items()
        }
        placed = {name: places.reference for name, places in self.terms.items()}
        self.reference = replace(self._rows(levels, scores, z, parts, groups), terms=placed)

        ends = np.cumsum([group.shape[1] for group in groups.values()])
        self.groups = dict(zip(groups, np.split(np.arange(ends[-1]), ends[:-1]), strict=True))
        """The places in Φ of each group of like features."""
        self.starts = np.array([own[0] for own in self.groups.values() if len(own)])
        self.reduced = np.array([own[0] for own, _ in blocks], int)
        """The first column of each block."""
        widths = np.array([part.coordinates.shape[1] for part in parts], int)
        self.owners = np.r_[numeric[self._unreduced], self.reduced.repeat(widths)]
        """The column of each coordinate. That of a component is the first of its block."""
        self.factor_owners = np.r_[np.tile(self.owners, len(STEPS)), self._of_levels.columns]
        self.blocks = list(self._placed(schema))

    def of_common_terms(self, least_rows: int) -> Self:
        """The same, but for the terms that fewer rows of the reference have. Those are most."""
        fewer = copy(self)
        fewer.terms = {name: own.common(least_rows) for name, own in self.terms.items()}
        placed = {name: places.reference for name, places in fewer.terms.items()}
        fewer.reference = replace(self.reference, terms=placed)
        return fewer

    def set_aside(self) -> EncodedRows:
        """The `held_out` rows, for whatever else may not be fitted on the reference."""
        return self(self._set_aside)

    def _placed(self, schema: Schema) -> Iterator[Block]:
        end = 0
        for first, components in zip(self.reduced.tolist(), self._components, strict=True):
            start, end = end, end + len(components.columns)
            yield Block(
                components,
                column=first if schema.columns[first].group in schema.lists else -1,
                coordinates=np.flatnonzero(self.owners == first),
                clusters=self.groups[f"clusters of {first}"],
                remainder=slice(start, end),
            )

    def __call__(self, values: Floats) -> EncodedRows:
        blocks = row_blocks(len(values), self.reference.phi[0].nbytes)
        if len(blocks) <= _FEW_BLOCKS:
            return self._encoded(values)
        encoded = self.reference.empty_like(len(values))
        for rows in blocks:
            encoded[rows] = self._encoded(values[rows])
        return encoded

    def _encoded(self, values: Floats) -> EncodedRows:
        scores, parts = self._scored(values), [each(values) for each in self._components]
        levels, z = self.levels(values, scores), self._coordinates(scores, parts)
        return self._rows(levels, scores, z, parts, self._groups(levels, z, parts))

    def _scored(self, values: Floats) -> Floats:
        return self._scores(values[:, self.numeric])

    def _coordinates(self, scores: Floats, parts: list[Projection]) -> Floats:
        reduced = [part.coordinates for part in parts]
        return np.hstack([scores[:, self._unreduced], *reduced]) if parts else scores

    def _groups(
        self, levels: Ints, z: Floats, parts: list[Projection], own: bool = False
    ) -> dict[str, Floats]:
        groups = self._of_numbers(z, own) | self._of_levels(levels)
        for block, part in zip(self._components, parts, strict=True):
            memberships = [z[:, :0], *block.memberships(part.coordinates)]
            groups[f"clusters of {block.columns[0]}"] = np.hstack(memberships)
        return groups

    def _rows(
        self,
        levels: Ints,
        scores: Floats,
        z: Floats,
        parts: list[Projection],
        groups: dict[str, Floats],
    ) -> EncodedRows:
        factors = np.hstack([groups["steps"], groups["indicators"]])
        phi = self._standardise(np.hstack(list(groups.values())))
        remainder = np.hstack([z[:, :0], *(part.remainder for part in parts)])
        return EncodedRows(levels, scores, z, factors, phi, remainder)
