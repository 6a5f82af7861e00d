"""All that drift needs to know of a reference. It is fitted at training, and kept in the bundle."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from osdre.arrays import Bools, Floats, Ints
from osdre.drift.components import WIDE, reduced_blocks
from osdre.drift.features import Encoded, Encoder, Features
from osdre.drift.lists import ListReference
from osdre.drift.null import Null
from osdre.drift.reference import Reference
from osdre.drift.regions import Regions
from osdre.errors import InputError
from osdre.tables.schema import Schema

_MIN_ROWS = {False: 100, True: 200}
"""For independent and for ordered rows."""
_MAX_ROWS = 50_000
_MAX_CELLS = 20_000_000
"""Past these a reference is sampled: more would cost memory, and hardly move a result."""
_STRETCHES = 10
_MIN_SPARE_ROWS, _MAX_SPARE_ROWS = 10, 2000
"""For a wide table's principal components. Without them it would have five features a column."""
_LARGE_SWING = 1.0


@dataclass(frozen=True)
class Baseline:
    values: Floats
    """Reference rows: in their order if that matters, and otherwise shuffled."""
    ordered: bool
    seen: Bools
    """(categorical columns, codes): whether the whole reference has that category."""
    encoder: Encoder
    features: Features
    null: Null

    @classmethod
    def fit(cls, values: Floats, schema: Schema, seed: int = 0) -> Self:
        rng = np.random.default_rng(seed)
        numeric = np.array([column.kind == "numeric" for column in schema.columns])
        seen = _seen(values[:, ~numeric], max(len(c.categories) for c in schema.columns))
        values = values[sample_rows(values, schema.ordered, rng)]
        spare = min(len(values) // 4, _MAX_SPARE_ROWS) if numeric.sum() > WIDE else 0
        if len(values) - spare < _MIN_ROWS[schema.ordered]:
            spare = min(spare, max(len(values) - _MIN_ROWS[schema.ordered], _MIN_SPARE_ROWS))
        encoder = Encoder.fit(values[spare:], numeric, values[:spare], schema.lists.values())
        encoder = encoder.remembering(values[spare:], values[:spare])
        rows = encoder.of_reference(values[spare:])
        features = Features.fit(rows, encoder.levels, rng)
        reference = Reference(rows, features, encoder.levels)
        null = Null.fit(reference, _regions(encoder, rows), schema.ordered, rng)
        return cls(values[spare:], schema.ordered, seen, encoder, features, null)

    def rows_among(self, values: Floats, seed: int) -> Ints:
        """Where our rows lie among those that `fit` was given, with that seed."""
        return sample_rows(values, self.ordered, np.random.default_rng(seed))[-len(self.values) :]

    @property
    def calibrated(self) -> bool:
        return len(self.values) >= _MIN_ROWS[self.ordered]

    def check_calibrated(self) -> None:
        if not self.calibrated:
            raise InputError(self.warnings()[0], code="too_few_rows")

    def warnings(self) -> list[str]:
        """Why this reference is a poor one to measure drift from."""
        if not self.calibrated:
            return [
                f"drift needs a reference of at least {_MIN_ROWS[self.ordered]} rows to be "
                f"calibrated, and this model's has {len(self.values)}; train on more rows"
            ]
        swing = self.null.noise(self.null.sizes[-1], len(self.values))[0].mean
        if self.ordered and swing > _LARGE_SWING:
            return [
                f"a tenth of the reference differs from the rest by {swing:.1f} nats on average, "
                "so smaller drift will pass for normal; give it several turns of each cycle, or "
                "--ignore the columns that follow the calendar"
            ]
        return []

    @cached_property
    def reference(self) -> Reference:
        return Reference(self.encoder.of_reference(self.values), self.features, self.encoder.levels)

    @cached_property
    def regions(self) -> Regions | None:
        """Only a wide table has them, and only if its test was calibrated with them."""
        return _regions(self.encoder, self.reference.rows) if self.null.has_crowding else None

    def list_reference(self, positions: list[int]) -> ListReference:
        if positions[0] not in self._lists:
            self._lists[positions[0]] = ListReference(self.encoder, self.reference.rows, positions)
        return self._lists[positions[0]]

    @cached_property
    def _lists(self) -> dict[int, ListReference]:
        return {}


def sample_rows(values: Floats, ordered: bool, rng: np.random.Generator) -> Ints:
    """As many rows as are worth keeping: at random, or as stretches spread over the whole span."""
    rows, columns = values.shape
    kept = min(rows, _MAX_ROWS, _MAX_CELLS // columns)
    if not ordered:
        return rng.permutation(rows)[:kept]
    if kept == rows:
        return np.arange(rows)
    length = kept // _STRETCHES
    starts = np.linspace(0, rows - length, _STRETCHES).astype(int)
    return np.ravel(starts[:, None] + np.arange(length))


def _regions(encoder: Encoder, rows: Encoded) -> Regions | None:
    if not (blocks := reduced_blocks(encoder.axes)):
        return None
    return Regions(rows.coordinates, blocks, 1 / np.linalg.norm(encoder.axes, axis=0)) or None


def _seen(codes: Floats, most: int) -> Bools:
    seen = np.zeros((codes.shape[1], most + 1), bool)
    seen[np.arange(codes.shape[1]), np.nan_to_num(codes, nan=-1).astype(int)] = True
    return seen[:, :most]
