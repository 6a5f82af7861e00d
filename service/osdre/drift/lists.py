"""The KL of a list column as a whole, which can be large while no element has moved much."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from osdre.arrays import Bools, Floats, Ints
from osdre.drift.estimate import Estimate
from osdre.drift.features import Encoded, Encoder, Features
from osdre.drift.levels import BINS, Levels
from osdre.drift.reference import Reference
from osdre.tables.schema import Schema

_ONE_NUMBER = Levels(np.ones(1, bool), np.array([0, BINS + 1]), np.zeros((0, 1), np.int16))


class ListReference:
    """The reference as it would be if the table had only this list."""

    def __init__(self, encoder: Encoder, rows: Encoded, positions: Sequence[int]) -> None:
        self.coordinates = np.flatnonzero(np.isin(encoder.owners, positions))
        self._first, self._start = positions[0], encoder.levels.starts[positions[0]]
        own = self._own(rows)
        features = Features.fit(own, _ONE_NUMBER, np.random.default_rng(0))
        self._reference = Reference(own, features, _ONE_NUMBER)

    def kl(self, window: Encoded) -> Estimate:
        own = self._own(window)
        return self._reference.joint_kl(own, self._reference.features(own))

    def _own(self, rows: Encoded) -> Encoded:
        """The first element's level tells whether the list is missing."""
        levels = rows.levels[:, [self._first]] - self._start
        return Encoded(np.ascontiguousarray(rows.coordinates[:, self.coordinates]), levels)


def largest_in_groups(values: Floats, schema: Schema) -> Floats:
    """From a value for each of the schema's columns, one for each of the user's."""
    return np.maximum.reduceat(values, [own[0] for own in schema.groups.values()])


def empty_groups(empty: Bools, schema: Schema) -> set[str]:
    """The user's columns of which all of the schema's are `empty`."""
    whole = np.logical_and.reduceat(empty, [own[0] for own in schema.groups.values()])
    return set(compress(schema.groups, whole))


def group_names(positions: Sequence[int] | Ints, schema: Schema) -> list[str]:
    """The user's columns that those of the schema belong to, each once."""
    return list(dict.fromkeys(schema.columns[i].group for i in positions))
