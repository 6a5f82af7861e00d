"""The parts of a table that are judged apart: one for each common value of a `by` column."""

from collections.abc import Sequence

import numpy as np

from osdre.arrays import Floats, Ints
from osdre.schemas.drift import MIN_WINDOW_ROWS, Segment
from osdre.tables.schema import Schema

MAX_SEGMENTS = 32
"""Of one column, beside the one that its other values share."""
OTHER = "(other)"
_LEAST_SHARE = 0.005


class Segments:
    """The segments of all `by` columns, numbered through.

    Each column's last one holds its rare, new and missing values.
    """

    def __init__(
        self,
        reference: Floats,
        schema: Schema,
        most: int = MAX_SEGMENTS,
        columns: Sequence[str] | None = None,
    ) -> None:
        """Other categorical `columns` may take the place of the schema's `by` columns."""
        columns = schema.by if columns is None else columns
        self.positions = [schema.groups[name][0] for name in columns]
        """Of the `by` columns, among the schema's."""
        self.names: list[Segment] = []
        self.others: dict[str, int] = {}
        """The number of each column's last segment."""
        self._of_codes: list[Ints] = []
        for position in self.positions:
            column, codes = schema.columns[position], reference[:, position]
            counts = np.bincount(codes[codes >= 0].astype(int), minlength=len(column.categories))
            common = np.argsort(-counts, kind="stable")[: min(most, MAX_SEGMENTS)]
            common = common[counts[common] >= max(_LEAST_SHARE * len(codes), MIN_WINDOW_ROWS)]
            of_codes = np.full(len(counts) + 1, len(self.names) + len(common))
            of_codes[common] = len(self.names) + np.arange(len(common))
            self._of_codes.append(of_codes)
            values = [column.categories[code] for code in common]
            other = OTHER
            while other in values:
                other = f"({other})"
            self.names += [Segment(column=column.name, value=value) for value in [*values, other]]
            self.others[column.name] = len(self.names) - 1

    def __len__(self) -> int:
        return len(self.names)

    def __call__(self, values: Floats) -> Ints:
        """(`by` columns, rows): the number of each row's segment."""
        codes = np.nan_to_num(values[:, self.positions].T, nan=-1).astype(int)
        found = [of_codes[own] for of_codes, own in zip(self._of_codes, codes, strict=True)]
        return np.array(found, int).reshape(codes.shape)
