"""From draws in the network's terms back to a table in its own columns and units."""

import numpy as np
import pyarrow as pa
from scipy.special import ndtri

from osdre.arrays import Floats, Ints
from osdre.tables.convert.lists import from_matrix
from osdre.tables.convert.numeric import EXACT_INTEGERS
from osdre.tables.schema import Schema
from osdre_training.data.base import Base
from osdre_training.data.encoding import Encoding

_MAX_DECIMALS = 12
"""A column that needs more was never rounded."""


class Decoder:
    """Turns encoded rows back into a table in the reference's own units and categories."""

    def __init__(self, schema: Schema, encoding: Encoding, base: Base, reference: Floats) -> None:
        self._schema, self._encoding, self._base = schema, encoding, base
        maps = zip(encoding.numbers, encoding.scores.knots, encoding.scores.scores, strict=True)
        self._numbers = [_Number(reference[:, i], knots, scores) for i, knots, scores in maps]

    def __call__(self, encoded: Floats, rng: np.random.Generator) -> pa.Table:
        encoding = self._encoding
        ends = np.cumsum([len(encoding.numbers), len(encoding.category_columns)])
        scores, flags, gaps = np.split(encoded, ends, axis=1)
        missing = np.zeros((len(self._schema.columns), len(encoded)), bool)
        missing[encoding.gap_columns] = gaps.T > 0
        cells = {
            i: pa.array(number(z), mask=missing[i])
            for i, number, z in zip(encoding.numbers, self._numbers, scores.T, strict=True)
        }
        for i in self._schema.positions("categorical"):
            labels = pa.array(self._schema.columns[i].categories, pa.string())
            cells[i] = pa.nulls(len(encoded), pa.string())
            if len(labels):
                cells[i] = labels.take(pa.array(self._codes(i, flags, rng), mask=missing[i]))
        columns = {name: cells[own[0]] for name, own in self._schema.groups.items()}
        for name, own in self._schema.lists.items():
            columns[name] = from_matrix(np.array([np.asarray(cells[i]) for i in own], float).T)
        return pa.table(columns)

    def _codes(self, column: int, flags: Floats, rng: np.random.Generator) -> Ints:
        """Categories without an indicator look alike to the network, so their shares decide."""
        own = self._encoding.category_columns == column
        flagged, flags = self._encoding.category_codes[own], flags[:, own]
        others = np.setdiff1d(np.arange(self._base.sizes[column]), flagged)
        others = others if len(others) else flagged
        shares = np.exp(self._base.log_shares[self._base.offsets[column] + others])
        codes = rng.choice(others, len(flags), p=shares / shares.sum())
        rows, which = flags.nonzero()
        codes[rows] = flagged[which]
        return codes


class _Number:
    """Undoes a column's normal scores, and the spreading of its ties in training."""

    def __init__(self, reference: Floats, knots: Floats, scores: Floats) -> None:
        values = np.sort(reference[~np.isnan(reference)])
        if not len(values):
            values = np.array([np.interp(0, scores, knots)])
        low, high = (values.searchsorted(values, side) for side in ("left", "right"))
        rank, middle = np.arange(1, len(values) + 1), (low + high + 1) / 2
        spread = ndtri(rank / (len(values) + 1)) - ndtri(middle / (len(values) + 1))
        # Neighbouring ties can overlap once spread. Sorting keeps the share of each.
        self._scores = np.sort(np.interp(values, knots, scores) + spread)
        self._values, self._tied = values, high - low > 1
        self._decimals = _decimals(values)
        self._whole = self._decimals == 0 and np.abs(values).max() < EXACT_INTEGERS

    def __call__(self, scores: Floats) -> Floats | Ints:
        """Between two ties the nearer is taken: a column of 0, 10 and 20 never gives 13."""
        place = np.interp(scores, self._scores, np.arange(len(self._values)))
        between_ties = (
            self._tied[np.floor(place).astype(int)] & self._tied[np.ceil(place).astype(int)]
        )
        place = np.where(between_ties, place.round(), place)
        values: Floats = np.interp(place, np.arange(len(self._values)), self._values)
        if self._decimals is not None:
            values = values.round(self._decimals) + 0.0  # the sum turns −0 into 0
        return values.astype(np.int64) if self._whole else values


def _decimals(values: Floats) -> int | None:
    """The fewest that give the values back, in the precision that they were stored in."""
    stored = np.float32 if np.array_equal(values.astype(np.float32), values) else np.float64
    counts = range(_MAX_DECIMALS + 1)
    return next((d for d in counts if np.array_equal(values.round(d).astype(stored), values)), None)
